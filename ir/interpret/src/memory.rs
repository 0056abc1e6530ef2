//! Memory: separate objects of bytes, each byte with what is known of it and which object it points
//! into.
//!
//! This is the block-and-offset model of CompCert and Alive2. A pointer carries its object as its
//! provenance, so an access past the end is caught even where another object lies. Objects have
//! addresses too, for `ptrtoint`.

use std::collections::VecDeque;
use std::ops::Range;

use irpipe_ir::internal::HashMap;
use irpipe_ir::semantics::fold::Integer;
use irpipe_ir::{Block, Global, Metadata, Value};
use smallvec::SmallVec;

use super::value::{Definedness, Origin, Scalar, Word};
use super::{Limit, ProgramPoint, Result, Stop};

/// A *local* object belongs to one machine. A *shared* one is part of the
/// [environment](super::environment), and has the same number and address in the old code and the
/// new.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ObjectId(u32);

/// The number of a shared object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct SharedId(pub usize);

const SHARED_BIT: u32 = 1 << 31;

impl ObjectId {
    /// The provenance of a plain number.
    pub const NONE: Self = Self(0);

    #[inline]
    pub fn as_shared(self) -> Option<SharedId> {
        self.0
            .checked_sub(SHARED_BIT)
            .map(|index| SharedId(index as usize))
    }

    #[inline]
    pub fn is_local(self) -> bool {
        (1..SHARED_BIT).contains(&self.0)
    }
}

impl From<SharedId> for ObjectId {
    fn from(SharedId(index): SharedId) -> Self {
        Self(SHARED_BIT | index as u32)
    }
}

/// The place of a byte. The offset may be negative, as a pointer from outside may point into the
/// middle of something.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Location {
    pub object: ObjectId,
    pub offset: i64,
}

impl Location {
    pub fn start_of(object: ObjectId) -> Self {
        Self { object, offset: 0 }
    }

    #[inline]
    pub fn plus(self, bytes: i64) -> Self {
        Self {
            offset: self.offset + bytes,
            ..self
        }
    }
}

/// Eight bits of a [`Scalar`]. A poison byte has no bits, and keeps its [`Origin`] in their place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Byte {
    pub value: u8,
    pub unknown: u8,
    pub definedness: Definedness,
    /// Which byte of an address this is, in the order of memory.
    pub part: u8,
    pub object: ObjectId,
}

pub(super) type Bytes = SmallVec<[Byte; 16]>;

impl Byte {
    pub const UNDEF: Self = Self {
        unknown: u8::MAX,
        definedness: Definedness::Undef,
        ..Self::known(0)
    };

    pub const fn poison(Origin(origin): Origin) -> Self {
        let [value, part] = origin.to_le_bytes();
        Self {
            definedness: Definedness::Poison,
            part,
            ..Self::known(value)
        }
    }

    /// Where it was made, if it is poison.
    pub fn origin(&self) -> Option<Origin> {
        (self.definedness == Definedness::Poison)
            .then(|| Origin(u16::from_le_bytes([self.value, self.part])))
    }

    pub const fn known(value: u8) -> Self {
        Self {
            value,
            unknown: 0,
            definedness: Definedness::Known,
            part: 0,
            object: ObjectId::NONE,
        }
    }
}

/// A scalar as `size` bytes in the order of memory.
#[inline]
pub(super) fn encode(scalar: &Scalar, size: u32, is_big_endian: bool) -> Bytes {
    if scalar.is_poison() {
        return Bytes::from_elem(Byte::poison(scalar.origin), size as usize);
    }
    let byte = |part: u32| {
        let shift = 8 * if is_big_endian { size - 1 - part } else { part };
        let unknown = scalar.unknown_bits().shr(shift).low() as u8;

        Byte {
            value: scalar.bits.shr(shift).low() as u8,
            unknown,
            definedness: if unknown == 0 {
                Definedness::Known
            } else {
                scalar.definedness
            },
            part: if scalar.object == ObjectId::NONE {
                0
            } else {
                part as u8
            },
            object: scalar.object,
        }
    };
    (0..size).map(byte).collect()
}

/// What the bytes of an object are until they are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unwritten {
    Undef,
    Zero,
    /// Whatever the environment holds for this shared object now.
    Environment,
    /// Whatever the environment holds under this key: an unknown function has overwritten a local
    /// object.
    Clobbered(u64),
    /// Not to be had: it is a variable that another module of the program defines.
    Elsewhere,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ObjectKind {
    Alloca(ProgramPoint),
    /// A `byval` argument, or the variadic arguments of a call.
    StackCopy,
    Heap,
    Global(Global),
    /// What a `blockaddress` points to.
    Block(Block),
    /// A variable or function of the C library's own, with its name.
    Library(&'static str),
    /// Behind a pointer that came from outside.
    External,
}

/// The `!tbaa` tags under which a byte was last written, and last read since then.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct TypeTags {
    pub written: Option<Metadata>,
    pub read: Option<Metadata>,
}

const PAGE_SIZE: usize = 32;
/// Objects up to this size are one array. Larger ones, and those of unknown size, are paged.
const LARGEST_DENSE: u64 = 512;

pub(super) struct Object {
    pub base: u64,
    /// None where the environment decides it.
    pub size: Option<u64>,
    pub kind: ObjectKind,
    pub unwritten: Unwritten,
    /// The initializer of a global, until it is first needed.
    pub pending_initializer: Option<Value>,
    pub is_live: bool,
    pub is_constant: bool,
    /// Whether it has been written since it was last compared.
    pub is_dirty: bool,
    /// How many local objects were made before it. It is zero for those that a function cannot call
    /// its own.
    pub serial: u64,
    /// For an object on the stack, the index of its frame.
    pub frame: Option<u32>,
    /// The instruction that ended it.
    pub ended_at: Option<ProgramPoint>,
    /// By offset. Only the old code of a comparison keeps these.
    pub type_tags: HashMap<i64, TypeTags>,
    /// What the bytes spell, if the last write was of one word over all of them. Most loads of
    /// unoptimised code are of such a variable, and then need not look at each byte.
    whole: Option<Word>,
    dense: SmallVec<[Option<Byte>; 8]>,
    pages: HashMap<i64, Box<[Option<Byte>; PAGE_SIZE]>>,
}

/// Copies as many bytes as there is room for.
#[inline]
fn fill(storage: &mut [Option<Byte>], bytes: &[Byte]) {
    for (slot, byte) in storage.iter_mut().zip(bytes) {
        *slot = Some(*byte);
    }
}

/// The number of an offset's page, and its position there.
#[inline]
fn page_of(offset: i64) -> (i64, usize) {
    (
        offset.div_euclid(PAGE_SIZE as i64),
        offset.rem_euclid(PAGE_SIZE as i64) as usize,
    )
}

impl Object {
    pub fn new(base: u64, size: Option<u64>, kind: ObjectKind, unwritten: Unwritten) -> Self {
        Self {
            base,
            size,
            kind,
            unwritten,
            pending_initializer: None,
            is_live: true,
            is_constant: false,
            is_dirty: true,
            serial: 0,
            frame: None,
            ended_at: None,
            type_tags: HashMap::default(),
            whole: None,
            dense: SmallVec::new(),
            pages: HashMap::default(),
        }
    }

    /// The byte that was written at this offset, if one was.
    #[inline]
    pub fn get(&self, offset: i64) -> Option<Byte> {
        if let Some(byte) = self.dense.get(offset as usize) {
            return *byte;
        }
        let (page, position) = page_of(offset);
        self.pages.get(&page)?[position]
    }

    /// The storage of some bytes, if it is there in one piece.
    #[inline]
    pub fn stored(&self, offset: i64, size: usize) -> Option<&[Option<Byte>]> {
        if !self.dense.is_empty() {
            return self.dense.get(offset as usize..)?.get(..size);
        }
        let (page, position) = page_of(offset);
        self.pages.get(&page)?.get(position..position + size)
    }

    #[inline]
    fn stored_mut(&mut self, offset: i64, size: usize) -> Option<&mut [Option<Byte>]> {
        if !self.dense.is_empty() {
            return self.dense.get_mut(offset as usize..)?.get_mut(..size);
        }
        let (page, position) = page_of(offset);
        self.pages
            .get_mut(&page)?
            .get_mut(position..position + size)
    }

    #[inline]
    fn is_all(&self, offset: i64, size: usize) -> bool {
        offset == 0 && size == self.dense.len()
    }

    /// The little-endian word at an offset, if its bytes are known and are one number or the start
    /// of one address.
    #[inline]
    pub fn word(&self, offset: i64, size: usize) -> Option<Word> {
        if self.whole.is_some() && self.is_all(offset, size) {
            return self.whole;
        }
        let bytes = self.stored(offset, size)?;
        let object = bytes[0]?.object;
        let mut bits = 0;
        for (byte, part) in bytes.iter().zip(0..) {
            let byte = (*byte)?;
            let is_in_place = object == ObjectId::NONE || byte.part == part;
            if byte.definedness != Definedness::Known || byte.object != object || !is_in_place {
                return None;
            }
            bits |= u64::from(byte.value) << (8 * part);
        }
        Some(Word { bits, object })
    }

    fn put(&mut self, mut offset: i64, mut bytes: &[Byte]) {
        self.is_dirty = true;
        self.whole = None;
        if let Some(size @ ..=LARGEST_DENSE) = self.size {
            if self.dense.is_empty() {
                self.dense = SmallVec::from_elem(None, size as usize);
            }
            fill(
                self.dense.get_mut(offset as usize..).unwrap_or(&mut []),
                bytes,
            );
            return;
        }
        while !bytes.is_empty() {
            let (page, position) = page_of(offset);
            let page = self
                .pages
                .entry(page)
                .or_insert_with(|| Box::new([None; PAGE_SIZE]));
            fill(&mut page[position..], bytes);
            let count = bytes.len().min(PAGE_SIZE - position);
            bytes = &bytes[count..];
            offset += count as i64;
        }
    }

    /// How many bytes it has storage for.
    fn footprint(&self) -> usize {
        self.dense.len() + self.pages.len() * PAGE_SIZE
    }

    /// The offsets that have been written, in no order.
    pub fn written(&self) -> impl Iterator<Item = i64> {
        let dense = self.dense.iter().zip(0..);
        let paged = self
            .pages
            .iter()
            .flat_map(|(page, bytes)| bytes.iter().zip(page * PAGE_SIZE as i64..));
        dense
            .chain(paged)
            .filter_map(|(byte, offset)| byte.map(|_| offset))
    }

    #[inline]
    pub fn offset_of(&self, address: &Integer) -> i128 {
        address.low() as i128 - i128::from(self.base)
    }

    pub fn extent(&self) -> Option<Range<i128>> {
        self.size.map(|size| 0..size.into())
    }

    /// Whether an address lies in it or just past it. One of unknown size may reach anywhere.
    pub fn may_reach(&self, address: &Integer) -> bool {
        self.size
            .is_none_or(|size| (0..=size.into()).contains(&self.offset_of(address)))
    }
}

/// How many objects must have died before the number of the first is used again.
const QUARANTINE: usize = 1 << 12;
/// What an object counts for against the limit before any byte is written.
const OBJECT_OVERHEAD: usize = 16;
/// The bytes that are left free after each object.
const RED_ZONE: u64 = 16;

/// Where a machine puts its objects. A program whose output is the same under both does not depend
/// on that.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Placement {
    /// At rising addresses, each a multiple of its alignment and of nothing higher, so that a claim
    /// of more is caught.
    #[default]
    Upwards,
    /// At falling addresses that are very round.
    Downwards,
}

/// The objects of one machine.
pub(super) struct Memory {
    /// The first is a placeholder for [`ObjectId::NONE`].
    locals: Vec<Object>,
    shared: Vec<Option<Object>>,
    pub placement: Placement,
    /// Whether memory that was never written holds zeros, where it would be undefined.
    pub zeroes_unwritten: bool,
    lowest_address: u64,
    /// The addresses that no object has had yet.
    unused: Range<u64>,
    /// How many local objects have been made.
    pub allocations: u64,
    /// Dead objects, oldest first. Their addresses are never used again, so a pointer to one stays
    /// invalid.
    freed: VecDeque<ObjectId>,
    /// The bytes of storage in use, and the most that may be.
    used: usize,
    limit: usize,
}

impl Memory {
    /// Local objects lie in the second quarter of the address space, above the shared ones and
    /// below the sign bit.
    pub fn new(pointer_bits: u32, limit: usize) -> Self {
        let placeholder = Object {
            is_live: false,
            ..Object::new(0, Some(0), ObjectKind::Heap, Unwritten::Undef)
        };
        let lowest_address = 1 << (pointer_bits.clamp(8, 48) - 2);
        Self {
            locals: vec![placeholder],
            shared: Vec::new(),
            placement: Placement::default(),
            zeroes_unwritten: false,
            lowest_address,
            unused: lowest_address..(1 << (pointer_bits.clamp(8, 64) - 1)) - 1,
            allocations: 0,
            freed: VecDeque::new(),
            used: 0,
            limit,
        }
    }

    /// Takes the addresses for an object, and returns the first.
    fn place(&mut self, size: u64, align: u64) -> Option<u64> {
        const ROUND_ALIGNMENT: u64 = 256;
        let room = size.checked_add(RED_ZONE)?;
        let base = match self.placement {
            Placement::Upwards => {
                let base = self.unused.start.checked_next_multiple_of(2 * align)? + align;
                self.unused.start = base.checked_add(room)?;
                base
            }
            Placement::Downwards => {
                self.unused.end =
                    self.unused.end.checked_sub(room)? & !(align.max(ROUND_ALIGNMENT) - 1);
                self.unused.end
            }
        };
        (!self.unused.is_empty()).then_some(base)
    }

    #[inline]
    pub fn allocate(
        &mut self,
        size: u64,
        align: u64,
        kind: ObjectKind,
        unwritten: Unwritten,
    ) -> Result<Scalar> {
        self.add_local(size, align, kind, unwritten)
            .map(Scalar::from)
    }

    /// Returns the address as a word, which is much cheaper to hand back than a scalar.
    fn add_local(
        &mut self,
        size: u64,
        align: u64,
        kind: ObjectKind,
        unwritten: Unwritten,
    ) -> Result<Word> {
        self.used += OBJECT_OVERHEAD;
        self.allocations += 1;
        let Some(base) = self.place(size, align).filter(|_| self.used <= self.limit) else {
            return Err(Stop::Limit(Limit::Memory));
        };
        let mut object = Object::new(base, Some(size), kind, unwritten);
        // A global is made when it is first needed, but has been there all along.
        if !matches!(kind, ObjectKind::Global(_) | ObjectKind::Block(_)) {
            object.serial = self.allocations;
        }
        let id = if self.freed.len() > QUARANTINE
            && let Some(id) = self.freed.pop_front()
        {
            self.locals[id.0 as usize] = object;
            id
        } else {
            self.locals.push(object);
            ObjectId(self.locals.len() as u32 - 1)
        };
        Ok(Word {
            bits: base,
            object: id,
        })
    }

    /// Enters this machine's copy of a shared object.
    pub fn add_shared(&mut self, SharedId(index): SharedId, object: Object) {
        if index >= self.shared.len() {
            self.shared.resize_with(index + 1, || None);
        }
        self.shared[index] = Some(object);
    }

    /// A shared object is absent until this machine first meets it.
    #[inline]
    pub fn find(&self, id: ObjectId) -> Option<&Object> {
        match id.as_shared() {
            Some(SharedId(index)) => self.shared.get(index)?.as_ref(),
            None => self.locals.get(id.0 as usize),
        }
    }

    #[inline]
    pub fn find_mut(&mut self, id: ObjectId) -> Option<&mut Object> {
        match id.as_shared() {
            Some(SharedId(index)) => self.shared.get_mut(index)?.as_mut(),
            None => self.locals.get_mut(id.0 as usize),
        }
    }

    /// The shared objects that this machine has met.
    pub fn shared_ids(&self) -> impl Iterator<Item = ObjectId> {
        let met = self
            .shared
            .iter()
            .enumerate()
            .filter(|(_, object)| object.is_some());
        met.map(|(index, _)| SharedId(index).into())
    }

    #[inline]
    pub fn write(&mut self, at: Location, bytes: &[Byte]) -> Result<()> {
        if let Some(object) = self.find_mut(at.object) {
            let before = object.footprint();
            object.put(at.offset, bytes);
            self.used += object.footprint() - before;
        }
        if self.used > self.limit {
            Err(Stop::Limit(Limit::Memory))
        } else {
            Ok(())
        }
    }

    /// Stores the lowest `size` bytes of a word, little-endian.
    #[inline]
    pub fn write_word(&mut self, at: Location, word: Word, size: usize) -> Result<()> {
        let byte = |part: usize| Byte {
            part: if word.object == ObjectId::NONE {
                0
            } else {
                part as u8
            },
            object: word.object,
            ..Byte::known((word.bits >> (8 * part)) as u8)
        };
        if let Some(object) = self.find_mut(at.object)
            && let Some(storage) = object.stored_mut(at.offset, size)
        {
            for (part, slot) in storage.iter_mut().enumerate() {
                *slot = Some(byte(part));
            }
            object.is_dirty = true;
        } else {
            let bytes: [Byte; size_of::<u64>()] = std::array::from_fn(byte);
            self.write(at, &bytes[..size])?;
        }
        if let Some(object) = self.find_mut(at.object) {
            object.whole = object.is_all(at.offset, size).then_some(word);
        }
        Ok(())
    }

    /// Forgets all that was written to an object.
    pub fn reset(&mut self, id: ObjectId, unwritten: Unwritten) {
        let Some(object) = self.find_mut(id) else {
            return;
        };
        let footprint = object.footprint();
        object.whole = None;
        object.dense = SmallVec::new();
        object.type_tags = HashMap::default();
        object.pages = HashMap::default();
        object.unwritten = unwritten;
        object.pending_initializer = None;
        self.used -= footprint;
    }

    /// Ends an object for good.
    pub fn release(&mut self, id: ObjectId, at: Option<ProgramPoint>) {
        self.reset(id, Unwritten::Undef);
        if let Some(object) = self.find_mut(id) {
            object.is_live = false;
            object.ended_at = at;
        }
        if id.is_local() {
            self.freed.push_back(id);
            self.used -= OBJECT_OVERHEAD;
        }
    }

    /// How many of the low bits of an object's address its alignment fixes.
    pub fn alignment_bits(&self, id: ObjectId) -> u32 {
        const OF_LARGEST_ALIGNMENT: u32 = 32;
        self.find(id).map_or(0, |object| {
            object.base.trailing_zeros().min(OF_LARGEST_ALIGNMENT)
        })
    }

    /// The live local object that an address lies in, or just past.
    pub fn local_at(&self, address: &Integer) -> Option<ObjectId> {
        if address.low() < self.lowest_address.into() {
            return None;
        }
        let index = self
            .locals
            .iter()
            .rposition(|object| object.is_live && object.may_reach(address))?;
        Some(ObjectId(index as u32))
    }

    /// Whether two values differ wherever their objects are placed, so that comparing them for
    /// equality is safe.
    pub fn are_apart(&self, a: &Scalar, b: &Scalar) -> bool {
        self.keeps_clear_of(a, b) && self.keeps_clear_of(b, a)
    }

    fn keeps_clear_of(&self, value: &Scalar, other: &Scalar) -> bool {
        if value.object == ObjectId::NONE {
            return value.bits.is_zero();
        }
        let Some(object) = self.find(value.object).filter(|_| value.object.is_local()) else {
            return true;
        };
        // No object ends at null, though one may end where another starts; and equal constants may
        // be merged.
        if other.object == ObjectId::NONE {
            return object.may_reach(&value.bits);
        }
        let is_inside = object
            .extent()
            .is_some_and(|extent| extent.contains(&object.offset_of(&value.bits)));
        object.is_live && !object.is_constant && is_inside
    }
}
