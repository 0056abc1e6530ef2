//! Everything outside the function under test: its arguments, the memory behind them, and what
//! unknown functions return.
//!
//! This is lazy initialisation, as in under-constrained execution (Ramos and Engler, 2015), with
//! random values in place of symbols. Nothing is made up until the old code asks for it, which
//! tells its type and place. Each answer is kept under a key that says what was asked, so the new
//! code gets the same answer however it asks, and a later run can keep all answers but one.

use std::ops::Range;
use std::rc::Rc;

use irpipe_ir::internal::{HashMap, from_f64, hash_of};
use irpipe_ir::semantics::fold::Integer;
use irpipe_ir::{FloatKind, Map, Module};

use super::memory::{Byte, Bytes, Location, ObjectId, SharedId, Unwritten, encode};
use super::random::Random;
use super::value::{Definedness, RuntimeType, RuntimeValue, Scalar};
use super::{Limit, Result, Stop, not_modelled};

/// The regions below this one hold no object, so that small numbers are no valid addresses.
const FIRST_REGION: u64 = 16;
/// So many regions fit below the machines' own objects with 32-bit pointers.
const MOST_OBJECTS: usize = 900;

/// One decision of the environment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Choice {
    Bits(Integer),
    /// A pointer to an object of its own, this many bytes past a very round address.
    Fresh {
        misalignment: u64,
    },
    /// A pointer into the object that was made under another key.
    Alias {
        key: u64,
        offset: u64,
    },
    /// The address of the function at this place in the list of the [`InputSpace`].
    Function(usize),
    Undef,
    Poison,
}

/// Decisions by their key: a hash of what was asked, such as "argument 2" or "byte 8 of this
/// object".
pub(super) type Choices = Map<u64, Choice>;

/// The key of the choice for one scalar, of this many bits, in the value that goes by `key`.
pub(super) fn key_of_lane(key: u64, lane: usize, bits: u32) -> u64 {
    hash_of(&(hash_of(&(key, Some(lane as u64))), bits))
}

/// The key of the choice for what a load finds in the object of a pointer, before any call has
/// written there. `pointer` is the key of the choice of that pointer.
pub(super) fn key_of_memory(pointer: u64, offset: i64, bits: u32) -> u64 {
    key_in_contents(key_of_contents(pointer, 0), offset, bits)
}

/// What an object holds since the call with this number, or from the start for zero.
fn key_of_contents(object: u64, last_call: u64) -> u64 {
    hash_of(&(object, last_call))
}

fn key_in_contents(contents: u64, offset: i64, bits: u32) -> u64 {
    hash_of(&(hash_of(&(contents, offset)), bits))
}

/// The key of the decision whether objects end where the old code's accesses do.
pub(super) fn key_of_tight_objects() -> u64 {
    hash_of("tight objects")
}

/// What is required of a value that is made up.
#[derive(Clone, Copy, Default)]
pub(super) struct Constraints {
    pub may_be_undefined: bool,
    /// Unknown code cannot reach a pointer's object until it is given the pointer.
    pub is_private: bool,
    /// A pointer must have an object of its own.
    pub is_unaliased: bool,
    /// Though it has one, it may equal another pointer. Its object is then empty, and ends where
    /// the other's starts.
    pub may_share_address: bool,
    /// The size of a pointer's object, where that is not left to grow.
    pub size: Option<u64>,
}

/// An object that the old code and the new both see.
pub(super) struct SharedObject {
    key: u64,
    pub base: u64,
    /// The name of the global that it is.
    pub name: Option<Rc<[u8]>>,
    /// The offsets that the old code has needed.
    extent: Range<i128>,
    pub constraints: Constraints,
    /// Whether unknown functions leave it alone.
    pub is_read_only: bool,
    /// Whether a second pointer into it has been made up.
    pub is_aliased: bool,
    /// The number of the last call that overwrote this object in particular, or zero.
    pub clobbered_by: u64,
}

/// What the values for one function are drawn from.
#[derive(Default)]
pub(super) struct InputSpace {
    /// The constants of the function, which a fuzzer would call its dictionary.
    pub integers: Vec<Integer>,
    pub floats: Vec<f64>,
    /// The names of the functions that `!callees` says an indirect call may reach.
    pub callees: Vec<Box<[u8]>>,
    pub may_alias: bool,
    pub pointer_bits: u32,
    pub is_big_endian: bool,
}

/// A value that has been made up, for the report.
pub(super) struct Input {
    /// None for an argument or result.
    pub source: Option<MemorySource>,
    pub key: u64,
    pub ty: RuntimeType,
    pub value: Scalar,
}

#[derive(Clone, Copy)]
pub(super) struct MemorySource {
    pub location: Location,
    pub is_written_by_call: bool,
}

#[derive(Default)]
pub(super) struct Environment {
    space: Rc<InputSpace>,
    seed: u64,
    /// The decisions of an earlier run, which stand unless they no longer fit.
    inherited: Choices,
    /// Those of this run, in the order in which they were needed.
    pub choices: Choices,
    pub inputs: Vec<Input>,
    values: HashMap<u64, Scalar>,
    objects: Vec<SharedObject>,
    object_by_key: HashMap<u64, SharedId>,
    /// By the key of an object's contents, and the offset.
    bytes: HashMap<(u64, i64), Byte>,
    /// The number of the last call that overwrote all memory within its reach, or zero.
    pub clobbered_by: u64,
}

impl Environment {
    pub fn new(space: Rc<InputSpace>, seed: u64, inherited: Choices) -> Self {
        Self {
            space,
            seed,
            inherited,
            ..Self::default()
        }
    }

    /// Goes back to before the first call, keeping every answer.
    pub fn rewind(&mut self) {
        self.clobbered_by = 0;
        for object in &mut self.objects {
            object.clobbered_by = 0;
        }
    }

    pub fn object(&self, id: SharedId) -> &SharedObject {
        &self.objects[id.0]
    }

    pub fn object_mut(&mut self, id: SharedId) -> &mut SharedObject {
        &mut self.objects[id.0]
    }

    /// Each object lies in the middle of a region of this size, so that it can grow both ways.
    fn region_size(&self) -> u64 {
        if self.space.pointer_bits >= 48 {
            1 << 32
        } else {
            1 << 20
        }
    }

    fn add_object(
        &mut self,
        key: u64,
        name: Option<&[u8]>,
        misalignment: u64,
        constraints: Constraints,
    ) -> Result<SharedId> {
        if let Some(&known) = self.object_by_key.get(&key) {
            return Ok(known);
        }
        let is_too_large = constraints
            .size
            .is_some_and(|size| size > self.region_size() / 4);
        if self.objects.len() == MOST_OBJECTS || self.space.pointer_bits < 32 || is_too_large {
            return Err(Stop::Limit(Limit::Memory));
        }
        let id = SharedId(self.objects.len());
        let region = (FIRST_REGION + id.0 as u64) * self.region_size();
        self.object_by_key.insert(key, id);
        self.objects.push(SharedObject {
            key,
            base: region + self.region_size() / 2 + misalignment,
            name: name.map(Rc::from),
            extent: 0..0,
            constraints,
            is_read_only: false,
            is_aliased: false,
            clobbered_by: 0,
        });
        self.grow(id, 0..constraints.size.unwrap_or(0).into());
        Ok(id)
    }

    /// The object of the global with this name, which has at least `size` bytes.
    pub fn global(&mut self, name: &[u8], size: u64) -> Result<SharedId> {
        let constraints = Constraints {
            is_unaliased: true,
            ..Constraints::default()
        };
        let id = self.add_object(hash_of(&("global", name)), Some(name), 0, constraints)?;
        self.grow(id, 0..size.into());
        if self.covers(id, 0..size.into()) {
            Ok(id)
        } else {
            Err(Stop::Limit(Limit::Memory))
        }
    }

    /// `@name` for a global, and `mem1`, `mem2` and so on for the others.
    pub fn name_of(&self, id: ObjectId) -> String {
        let Some(id) = id.as_shared() else {
            return "a local".into();
        };
        if let Some(name) = &self.object(id).name {
            return irpipe_ir::internal::spell_name('@', name);
        }
        let nameless = self.objects[..=id.0]
            .iter()
            .filter(|object| object.name.is_none());
        format!("mem{}", nameless.count())
    }

    /// The object in whose region an address lies.
    pub fn object_at(&self, address: &Integer) -> Option<ObjectId> {
        let index =
            (address.low() / u128::from(self.region_size())).checked_sub(FIRST_REGION.into())?;
        (index < self.objects.len() as u128).then(|| SharedId(index as usize).into())
    }

    /// Has an object cover these offsets, unless they come near the edge of its region.
    pub fn grow(&mut self, id: SharedId, range: Range<i128>) {
        let limit = i128::from(self.region_size() / 4);
        let room = match self.object(id).constraints.size {
            Some(size) => 0..limit.min(size.into()),
            None => -limit..limit,
        };
        if room.start <= range.start && range.end <= room.end {
            let extent = &mut self.object_mut(id).extent;
            *extent = extent.start.min(range.start)..extent.end.max(range.end);
        }
    }

    /// Whether an object ends short of these offsets, which the old code computes but may never
    /// access. It does so in a few runs, to see what comes of an `inbounds` that is broken.
    pub fn ends_before(&mut self, id: SharedId, range: Range<i128>) -> bool {
        const PERCENT_TIGHT: usize = 4;
        !self.covers(id, range) && self.decide(key_of_tight_objects(), PERCENT_TIGHT)
    }

    /// The object that starts at address zero, if an address is low enough to lie in it.
    pub fn low_memory(&mut self, address: &Integer) -> Result<Option<SharedId>> {
        if address.low() >= (self.region_size() / 4).into() {
            return Ok(None);
        }
        let constraints = Constraints {
            is_unaliased: true,
            ..Constraints::default()
        };
        let id = self.add_object(hash_of("low memory"), None, 0, constraints)?;
        self.object_mut(id).base = 0;
        Ok(Some(id))
    }

    /// Whether an unknown function has overwritten an object.
    pub fn is_clobbered(&self, id: SharedId) -> bool {
        self.contents_key(id.into(), Unwritten::Environment).1
    }

    pub fn covers(&self, id: SharedId, range: Range<i128>) -> bool {
        let extent = &self.object(id).extent;
        extent.start <= range.start && range.end <= extent.end
    }

    /// Each key has a generator of its own, so an answer does not depend on what was asked before.
    fn random_for(&self, key: u64) -> Random {
        Random::with_seed(key ^ self.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    /// A decision that comes out true `percent` times in a hundred.
    pub fn decide(&mut self, key: u64, percent: usize) -> bool {
        let drawn = Choice::Bits((self.random_for(key).below(100) < percent).into());
        let choice = self.inherited.get(&key).cloned().unwrap_or(drawn);
        *self.choices.entry(key).or_insert(choice) != Choice::Bits(Integer::ZERO)
    }

    /// A decision among `count` things.
    pub fn index_below(&mut self, key: u64, count: usize) -> usize {
        let drawn = Choice::Bits((self.random_for(key).below(count) as u64).into());
        let choice = self.inherited.get(&key).cloned().unwrap_or(drawn);
        match self.choices.entry(key).or_insert(choice) {
            Choice::Bits(index) => index.low() as usize % count,
            _ => 0,
        }
    }

    /// The ranges are chances out of a hundred.
    fn draw(&self, key: u64, ty: &RuntimeType, constraints: Constraints) -> Choice {
        let mut random = self.random_for(key);
        match (ty, random.below(100)) {
            (_, 0..3) if constraints.may_be_undefined => Choice::Poison,
            (_, 3..6) if constraints.may_be_undefined => Choice::Undef,
            (RuntimeType::Float(kind), _) => {
                Choice::Bits(self.space.draw_float(*kind, &mut random))
            }
            (RuntimeType::Pointer(_), 6..10) => Choice::Bits(Integer::ZERO),
            (RuntimeType::Pointer(_), 10..13) => Choice::Fresh {
                misalignment: random.among([1, 2, 4, 8, 16, 32]),
            },
            (RuntimeType::Pointer(_), 26..28) if constraints.may_be_undefined => {
                // The function's own constants may say how it expects a pointer to be misaligned.
                let offset = random
                    .pick(&self.space.integers)
                    .map_or(0, |number| number.wrap(6).low());
                Choice::Fresh {
                    misalignment: offset as u64,
                }
            }
            (RuntimeType::Pointer(_), 13..20) if !self.objects.is_empty() => Choice::Alias {
                key: self.objects[random.below(self.objects.len())].key,
                offset: random.among([0, 0, 4, 16, 64]),
            },
            (RuntimeType::Pointer(_), 20..26) if constraints.may_be_undefined => {
                Choice::Fresh { misalignment: 1 }
            }
            (RuntimeType::Pointer(_), 60..) if !self.space.callees.is_empty() => {
                Choice::Function(random.below(self.space.callees.len()))
            }
            (RuntimeType::Pointer(_), _) => Choice::Fresh { misalignment: 0 },
            _ => Choice::Bits(self.space.draw_integer(ty.bits(), &mut random)),
        }
    }

    /// The inherited choice for a key if it suits what is asked now, and otherwise a new one.
    fn choose(&self, key: u64, ty: &RuntimeType, constraints: Constraints) -> Choice {
        let suits = |choice: &&Choice| match choice {
            Choice::Bits(bits) => !ty.is_pointer() || bits.is_zero(),
            Choice::Fresh { .. } | Choice::Alias { .. } | Choice::Function(_) => ty.is_pointer(),
            Choice::Undef | Choice::Poison => constraints.may_be_undefined,
        };
        let inherited = self.inherited.get(&key).filter(suits);
        inherited
            .cloned()
            .unwrap_or_else(|| self.draw(key, ty, constraints))
    }

    /// The value that a choice stands for. A pointer's object is made if need be.
    fn realize(
        &mut self,
        key: u64,
        choice: &Choice,
        ty: &RuntimeType,
        constraints: Constraints,
    ) -> Result<Scalar> {
        let (id, offset) = match *choice {
            Choice::Bits(ref bits) => return Ok(Scalar::new(bits.wrap(ty.bits()))),
            Choice::Undef => return Ok(Scalar::unknown(ty.bits(), Definedness::Undef)),
            Choice::Poison => return Ok(Scalar::POISON),
            _ if ty.bits() != self.space.pointer_bits => {
                return Err(not_modelled("pointers of several widths"));
            }
            Choice::Function(_) if constraints.is_unaliased => {
                (self.add_object(key, None, 0, constraints)?, 0)
            }
            Choice::Function(index) => (self.global(&self.space.callees[index].clone(), 1)?, 0),
            Choice::Fresh { misalignment } => {
                (self.add_object(key, None, misalignment, constraints)?, 0)
            }
            Choice::Alias { key: other, offset } => match self.aliasable(other, constraints) {
                Some(id) => {
                    self.object_mut(id).is_aliased = true;
                    (id, offset)
                }
                None => (self.add_neighbor(key, other, constraints)?, 0),
            },
        };
        self.grow(id, 0..offset.into());
        Ok(Scalar::pointer(self.object(id).base + offset, id.into()))
    }

    /// An object of its own for a pointer that was to be an alias: at the other's address, where
    /// that is allowed.
    fn add_neighbor(&mut self, key: u64, other: u64, constraints: Constraints) -> Result<SharedId> {
        let other = self.object_by_key.get(&other).map(|&id| self.object(id));
        let Some(other) = other.filter(|other| {
            other.name.is_none()
                && (constraints.may_share_address || other.constraints.may_share_address)
        }) else {
            return self.add_object(key, None, 0, constraints);
        };
        let base = other.base;
        // The one of the two that may share an address is the empty one, so no byte has two
        // objects.
        if !constraints.may_share_address {
            if !other.extent.is_empty() {
                return self.add_object(key, None, 0, constraints);
            }
            let other = self.object_by_key[&other.key];
            self.object_mut(other).constraints.size = Some(0);
        }
        let size = if constraints.may_share_address {
            Some(0)
        } else {
            constraints.size
        };
        let id = self.add_object(
            key,
            None,
            0,
            Constraints {
                size,
                ..constraints
            },
        )?;
        self.object_mut(id).base = base;
        Ok(id)
    }

    /// The object of this key, if a new pointer under these constraints may point into it.
    fn aliasable(&self, key: u64, constraints: Constraints) -> Option<SharedId> {
        let id = *self.object_by_key.get(&key)?;
        let is_allowed = self.space.may_alias
            && !constraints.is_unaliased
            && !self.object(id).constraints.is_unaliased;
        is_allowed.then_some(id)
    }

    fn scalar(
        &mut self,
        key: u64,
        ty: &RuntimeType,
        constraints: Constraints,
        source: Option<MemorySource>,
    ) -> Result<Scalar> {
        if let Some(known) = self.values.get(&key) {
            return Ok(known.clone());
        }
        let choice = self.choose(key, ty, constraints);
        let value = self.realize(key, &choice, ty, constraints)?;
        self.choices.insert(key, choice);
        self.values.insert(key, value.clone());
        self.inputs.push(Input {
            source,
            key,
            ty: ty.clone(),
            value: value.clone(),
        });
        Ok(value)
    }

    /// The argument or result that goes by this key.
    pub fn value(
        &mut self,
        key: u64,
        ty: &RuntimeType,
        constraints: Constraints,
    ) -> Result<RuntimeValue> {
        let mut lanes = 0..;
        ty.fill(&mut |lane| {
            let key = key_of_lane(key, lanes.next().unwrap_or(0), lane.bits());
            self.scalar(key, lane, constraints, None)
        })
    }

    /// The key under which an object's unwritten bytes stand at present, and whether a call has put
    /// them there.
    fn contents_key(&self, id: ObjectId, unwritten: Unwritten) -> (u64, bool) {
        match (unwritten, id.as_shared()) {
            (Unwritten::Environment, Some(id)) => {
                let object = self.object(id);
                let is_out_of_reach = object.is_read_only || object.constraints.is_private;
                let last_call = object.clobbered_by.max(if is_out_of_reach {
                    0
                } else {
                    self.clobbered_by
                });
                (key_of_contents(object.key, last_call), last_call != 0)
            }
            (Unwritten::Clobbered(key), _) => (key, true),
            _ => (0, false),
        }
    }

    /// Bytes that the machine has not written. `read_as` is the type of the load, if it is a load
    /// that asks.
    pub fn bytes(
        &mut self,
        start: Location,
        unwritten: Unwritten,
        size: u64,
        read_as: Option<&RuntimeType>,
    ) -> Result<Bytes> {
        let (contents, is_written_by_call) = self.contents_key(start.object, unwritten);
        let range = start.offset..start.offset + size as i64;
        let mut bytes = Bytes::with_capacity(size as usize);
        for offset in range.clone() {
            if !self.bytes.contains_key(&(contents, offset)) {
                let ty = self.type_to_make_up(contents, offset, &range, read_as);
                let source = MemorySource {
                    location: Location { offset, ..start },
                    is_written_by_call,
                };
                let value = self.scalar(
                    key_in_contents(contents, offset, ty.bits()),
                    &ty,
                    Constraints::default(),
                    Some(source),
                )?;
                let encoded = encode(&value, ty.size() as u32, self.space.is_big_endian);
                for (byte, offset) in encoded.into_iter().zip(offset..) {
                    self.bytes.entry((contents, offset)).or_insert(byte);
                }
            }
            bytes.push(self.bytes[&(contents, offset)]);
        }
        Ok(bytes)
    }

    /// What to put at an offset within the range `read`: the type that is loaded, if none of it is
    /// taken yet. A `memcpy` tells no type, so there each aligned word of a small copy is a pointer
    /// or a number by chance.
    fn type_to_make_up(
        &mut self,
        contents: u64,
        offset: i64,
        read: &Range<i64>,
        read_as: Option<&RuntimeType>,
    ) -> RuntimeType {
        const LOOKAHEAD: i64 = 16;
        const LARGEST_COPY_WITH_POINTERS: i64 = 256;
        const PERCENT_POINTERS: usize = 50;
        let size = read.end - read.start;
        let ahead = offset..read.end.min(offset + LOOKAHEAD);
        let free = ahead
            .take_while(|&next| !self.bytes.contains_key(&(contents, next)))
            .count() as i64;
        let has_room_for = |bytes: i64| free >= bytes && offset % bytes == 0;
        let pointer_bits = self.space.pointer_bits;
        match read_as {
            Some(ty) if offset == read.start && free == size.min(LOOKAHEAD) => ty.clone(),
            None if has_room_for((pointer_bits / 8).into())
                && size <= LARGEST_COPY_WITH_POINTERS
                && self.decide(hash_of(&(contents, offset)), PERCENT_POINTERS) =>
            {
                RuntimeType::Pointer(pointer_bits)
            }
            _ if has_room_for(4) => RuntimeType::Int(32),
            _ => RuntimeType::Int(8),
        }
    }

    /// The choice that puts a pointer `distance` bytes past this one.
    pub fn alias_of(&self, pointer: &Scalar, distance: u64) -> Option<Choice> {
        const FURTHEST: u64 = 4096;
        let object = self.object(pointer.object.as_shared()?);
        let offset = u64::try_from(pointer.bits.low())
            .ok()?
            .checked_sub(object.base)?;
        (offset < FURTHEST).then_some(Choice::Alias {
            key: object.key,
            offset: offset + distance,
        })
    }
}

impl InputSpace {
    /// With no constants to draw from.
    pub fn of_target(module: &Module) -> Self {
        let layout = module.data_layout();
        Self {
            pointer_bits: layout.pointer_bits(0),
            is_big_endian: layout.is_big_endian(),
            ..Self::default()
        }
    }

    /// Mostly small numbers and the function's own constants. The ranges are chances out of twenty.
    fn draw_integer(&self, bits: u32, random: &mut Random) -> Integer {
        let near = |value: &Integer, random: &mut Random| value + &random.nudge().into();
        let number = match random.below(20) {
            0..3 => Integer::ZERO,
            3..5 => Integer::ONE,
            5..10 => (random.below(12) as u32).into(),
            10..15 if !self.integers.is_empty() => {
                near(&self.integers[random.below(self.integers.len())], random)
            }
            15 => random.among([-1, -2]).into(),
            16 => &Integer::sign_bit(bits) + &random.among([0, 0, -1, -1, 1]).into(),
            17 => near(
                &Integer::ONE.shl(random.below(bits as usize) as u32),
                random,
            ),
            18 => (0..bits.div_ceil(u64::BITS)).fold(Integer::ZERO, |all, _| {
                &all.shl(u64::BITS) | &random.bits().into()
            }),
            _ => (random.below(256) as u32).into(),
        };
        number.wrap(bits)
    }

    fn draw_float(&self, kind: FloatKind, random: &mut Random) -> Integer {
        /// The last four are very large and subnormal, for `float` and for `double`.
        const EDGES: [f64; 12] = [
            0.0,
            0.0,
            1.0,
            0.5,
            2.0,
            0.1,
            f64::INFINITY,
            f64::NAN,
            1e30,
            1e300,
            1e-40,
            1e-310,
        ];
        const SIGNALLING_ONE_IN: usize = 50;
        if random.one_in(SIGNALLING_ONE_IN) && matches!(kind, FloatKind::Float | FloatKind::Double)
        {
            return (from_f64(kind, f64::INFINITY) | 1).into();
        }
        let magnitude = match random.below(4) {
            // A short fraction, on which arithmetic is exact.
            0 => random.below(2000) as f64 / 16.0,
            // A constant of the function, or else a number on which arithmetic rounds.
            1 => random
                .pick(&self.floats)
                .copied()
                .unwrap_or(random.bits() as f64 / 3e11),
            _ => random.among(EDGES),
        };
        from_f64(
            kind,
            if random.one_in(3) {
                -magnitude
            } else {
                magnitude
            },
        )
        .into()
    }
}
