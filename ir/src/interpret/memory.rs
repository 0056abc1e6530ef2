//! Memory: separate objects of bytes, each byte with what is known of it and which object it points into.

use super::value::{Scalar, State};
use super::word::Word;
use super::{Step, unknown};
use crate::support::hash::HashMap;
use crate::{Global, Inst, Value};
use std::collections::VecDeque;
use std::ops::Range;

/// A local object belongs to one machine. A shared one is part of the [world](super::world::World), and has the same
/// number and address in the old code and the new.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ObjectId(u32);

impl ObjectId {
    pub const NONE: Self = Self(0);
    const SHARED: u32 = 1 << 31;

    pub fn shared(index: usize) -> Self {
        Self(Self::SHARED | index as u32)
    }

    #[inline]
    pub fn as_shared(self) -> Option<usize> {
        self.0.checked_sub(Self::SHARED).map(|index| index as usize)
    }

    #[inline]
    pub fn is_local(self) -> bool {
        (self.0 as i32) > 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Byte {
    pub value: u8,
    pub loose: u8,
    pub state: State,
    /// Which byte of an address this is, in the order of memory.
    pub part: u8,
    pub object: ObjectId,
}

impl Byte {
    pub const UNDEF: Self = Self {
        loose: 0xff,
        state: State::Undef,
        ..Self::known(0)
    };

    pub const fn known(value: u8) -> Self {
        Self {
            value,
            loose: 0,
            state: State::Known,
            part: 0,
            object: ObjectId::NONE,
        }
    }
}

/// What the bytes of an object are until they are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fill {
    Undef,
    Zero,
    /// Whatever the world holds for this shared object now.
    World,
    /// Whatever the world holds under this key: an unknown function wrote it.
    Input(u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Stack(Option<(Global, Inst)>),
    Heap,
    Global(Global),
    /// Behind a pointer that came from outside.
    Input,
}

const PAGE: usize = 32;
/// Objects up to this size are one array. Larger ones, and those of unknown size, are paged.
const DENSE: u64 = 512;

pub(super) struct Object {
    pub base: u64,
    /// None where the world decides it.
    pub size: Option<u64>,
    pub kind: Kind,
    pub fill: Fill,
    /// The initializer, until it is first needed.
    pub pending: Option<Value>,
    pub is_live: bool,
    pub is_constant: bool,
    /// Whether it has been written since it was last compared.
    pub is_dirty: bool,
    dense: Vec<Option<Byte>>,
    pages: HashMap<i64, Box<[Option<Byte>; PAGE]>>,
}

impl Object {
    pub fn new(base: u64, size: Option<u64>, kind: Kind, fill: Fill) -> Self {
        let (dense, pages) = <_>::default();
        Self {
            base,
            size,
            kind,
            fill,
            pending: None,
            is_live: true,
            is_constant: false,
            is_dirty: true,
            dense,
            pages,
        }
    }

    fn is_dense(&self) -> bool {
        self.size.is_some_and(|size| size <= DENSE)
    }

    /// The byte that was written at this offset, if one was.
    #[inline]
    pub fn get(&self, offset: i64) -> Option<Byte> {
        match self.dense.get(offset as usize) {
            Some(byte) => *byte,
            None => self.pages.get(&offset.div_euclid(PAGE as i64))?
                [offset.rem_euclid(PAGE as i64) as usize],
        }
    }

    /// Returns by how many bytes the storage grew.
    #[inline]
    fn put(&mut self, offset: i64, bytes: &[Byte]) -> usize {
        let before = self.footprint();
        self.is_dirty = true;
        if self.is_dense() {
            self.dense.resize(self.size.unwrap_or(0) as usize, None);
            self.dense
                .iter_mut()
                .skip(offset as usize)
                .zip(bytes)
                .for_each(|(slot, byte)| *slot = Some(*byte));
        } else {
            for (byte, offset) in bytes.iter().zip(offset..) {
                let page = self
                    .pages
                    .entry(offset.div_euclid(PAGE as i64))
                    .or_insert_with(|| Box::new([None; PAGE]));
                page[offset.rem_euclid(PAGE as i64) as usize] = Some(*byte);
            }
        }
        self.footprint() - before
    }

    fn footprint(&self) -> usize {
        self.dense.len() + self.pages.len() * PAGE
    }

    /// The offsets that have been written, in no order.
    pub fn written(&self) -> impl Iterator<Item = i64> {
        let paged = self
            .pages
            .iter()
            .flat_map(|(page, bytes)| bytes.iter().zip(page * PAGE as i64..));
        self.dense
            .iter()
            .zip(0..)
            .chain(paged)
            .filter(|(byte, _)| byte.is_some())
            .map(|(_, offset)| offset)
    }

    #[inline]
    pub fn offset(&self, address: &Word) -> i128 {
        address.low() as i128 - i128::from(self.base)
    }

    pub fn extent(&self) -> Option<Range<i128>> {
        self.size.map(|size| 0..size.into())
    }
}

pub(super) struct Memory {
    /// The first is a placeholder for [`ObjectId::NONE`].
    locals: Vec<Object>,
    shared: Vec<Option<Object>>,
    next_address: u64,
    last_address: u64,
    /// Dead objects, whose numbers are used again once many more have died. Addresses never are, so a pointer to such
    /// an object stays invalid.
    graves: VecDeque<ObjectId>,
    /// The bytes of storage in use, and the most that may be.
    used: usize,
    limit: usize,
}

impl Memory {
    const GRAVES: usize = 1 << 16;
    /// What an object costs before any byte is written, in the units of `used`.
    const OVERHEAD: usize = 16;

    pub fn new(pointer_bits: u32, limit: usize) -> Self {
        let first = 1 << (pointer_bits.clamp(8, 48) - 2);
        let nothing = Object {
            is_live: false,
            ..Object::new(0, Some(0), Kind::Heap, Fill::Undef)
        };
        let last_address = u64::MAX >> (65 - pointer_bits.clamp(8, 64));
        Self {
            locals: vec![nothing],
            shared: Vec::new(),
            next_address: first,
            last_address,
            graves: VecDeque::new(),
            used: 0,
            limit,
        }
    }

    /// The address is a multiple of `align` and of nothing higher, so that a claim of more is caught.
    pub fn allocate(&mut self, size: u64, align: u64, kind: Kind, fill: Fill) -> Step<Scalar> {
        const GAP: u64 = 16;
        let base = self.next_address.next_multiple_of(2 * align) + align;
        self.next_address = base.saturating_add(size).saturating_add(GAP);
        self.used += Self::OVERHEAD;
        if self.next_address > self.last_address || self.used > self.limit {
            return Err(unknown(super::MEMORY_LIMIT));
        }
        let object = Object::new(base, Some(size), kind, fill);
        let id = match self.graves.len() > Self::GRAVES {
            true => self
                .graves
                .pop_front()
                .inspect(|id| self.locals[id.0 as usize] = object),
            false => {
                self.locals.push(object);
                None
            }
        };
        Ok(Scalar::pointer(
            base,
            id.unwrap_or(ObjectId(self.locals.len() as u32 - 1)),
        ))
    }

    pub fn share(&mut self, index: usize, object: Object) {
        if index >= self.shared.len() {
            self.shared.resize_with(index + 1, || None);
        }
        self.shared[index] = Some(object);
    }

    /// A shared object is absent until this machine first meets it.
    #[inline]
    pub fn find(&self, id: ObjectId) -> Option<&Object> {
        match id.as_shared() {
            Some(index) => self.shared.get(index)?.as_ref(),
            None => self.locals.get(id.0 as usize),
        }
    }

    #[inline]
    pub fn find_mut(&mut self, id: ObjectId) -> Option<&mut Object> {
        match id.as_shared() {
            Some(index) => self.shared.get_mut(index)?.as_mut(),
            None => self.locals.get_mut(id.0 as usize),
        }
    }

    pub fn shared_ids(&self) -> impl Iterator<Item = ObjectId> {
        self.shared
            .iter()
            .enumerate()
            .filter(|(_, object)| object.is_some())
            .map(|(index, _)| ObjectId::shared(index))
    }

    #[inline]
    pub fn write(&mut self, id: ObjectId, offset: i64, bytes: &[Byte]) -> Step<()> {
        self.used += self
            .find_mut(id)
            .map_or(0, |object| object.put(offset, bytes));
        if self.used > self.limit {
            Err(unknown(super::MEMORY_LIMIT))
        } else {
            Ok(())
        }
    }

    /// Drops all that was written.
    pub fn refill(&mut self, id: ObjectId, fill: Fill) {
        let Some(object) = self.find_mut(id) else {
            return;
        };
        let freed = object.footprint();
        (object.dense, object.pages) = <_>::default();
        object.fill = fill;
        object.pending = None;
        self.used -= freed;
    }

    /// Ends an object for good.
    pub fn release(&mut self, id: ObjectId) {
        self.refill(id, Fill::Undef);
        self.find_mut(id)
            .into_iter()
            .for_each(|object| object.is_live = false);
        if id.is_local() {
            self.graves.push_back(id);
            self.used -= Self::OVERHEAD;
        }
    }

    pub fn alignment(&self, id: ObjectId) -> u64 {
        self.find(id)
            .map_or(1, |object| 1 << object.base.trailing_zeros().min(32))
    }

    /// The local object that an address lies in, or just past.
    pub fn local_at(&self, address: &Word) -> Option<ObjectId> {
        let holds = |object: &Object| {
            object.is_live
                && (0..=object.size.unwrap_or(0).into()).contains(&object.offset(address))
        };
        self.locals
            .iter()
            .rposition(holds)
            .map(|at| ObjectId(at as u32))
    }

    /// Whether two values differ wherever their objects are placed, so that comparing them for equality is safe.
    pub fn are_apart(&self, a: &Scalar, b: &Scalar) -> bool {
        let is_inside = |value: &Scalar, other: &Scalar| match self.find(value.object) {
            _ if value.object == ObjectId::NONE => value.bits.is_zero(),
            Some(object) if value.object.is_local() => {
                // No object ends at null, though one may end where another starts; and equal constants may be merged.
                let offset = object.offset(&value.bits);
                let size = i128::from(object.size.unwrap_or(0));
                if other.object == ObjectId::NONE {
                    (0..=size).contains(&offset)
                } else {
                    object.is_live && !object.is_constant && (0..size).contains(&offset)
                }
            }
            _ => true,
        };
        is_inside(a, b) && is_inside(b, a)
    }
}
