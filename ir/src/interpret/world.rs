//! Everything outside the function under test: its arguments, the memory behind them, and what unknown functions return.
//!
//! Nothing is made up until the old code asks for it, which tells its type and place. Each answer is kept under a key
//! that says what was asked, so the new code gets the same answer however it asks, and a later run can keep all answers
//! but one.

use super::access::{Bytes, encode};
use super::memory::{Byte, Fill, ObjectId};
use super::value::{Scalar, Shape, State, Val};
use super::word::Word;
use super::{Step, unknown};
use crate::model::float;
use crate::support::hash::{HashMap, hash_of};
use crate::{FloatKind, Map};
use std::ops::Range;
use std::rc::Rc;

/// SplitMix64.
#[derive(Clone)]
pub(super) struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound.max(1) as u64) as usize
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len()))
    }
}

/// One decision of the world.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Choice {
    Bits(Word),
    /// A pointer to an object of its own, this many bytes past a very round address.
    Fresh(u64),
    /// A pointer this many bytes into the object that was made under that key.
    Alias(u64, u64),
    Undef,
    Poison,
}

pub(super) type Choices = Map<u64, Choice>;

/// What is asked of a value.
#[derive(Clone, Copy, Default)]
pub(super) struct Wishes {
    pub may_be_undefined: bool,
    /// A pointer must have an object of its own, which unknown code cannot reach until it is given the pointer.
    pub is_private: bool,
    /// A pointer must have an object of its own.
    pub is_apart: bool,
}

pub(super) struct Shared {
    key: u64,
    base: u64,
    /// The global that it is.
    name: Option<Rc<[u8]>>,
    extent: Range<i128>,
    pub wishes: Wishes,
    /// Whether unknown functions leave it alone.
    pub is_frozen: bool,
    /// The last call that overwrote this object in particular.
    pub epoch: u64,
}

/// What a world is made with.
#[derive(Default)]
pub(super) struct Recipe {
    /// The integer constants of the function.
    pub integers: Vec<Word>,
    pub reals: Vec<f64>,
    pub may_alias: bool,
    pub pointer_bits: u32,
    pub is_big_endian: bool,
}

/// A value that the world made up, for the report.
pub(super) struct Input {
    pub place: Option<(ObjectId, i64, bool)>,
    pub key: u64,
    pub shape: Shape,
    pub value: Scalar,
}

pub(super) struct World {
    recipe: Rc<Recipe>,
    seed: u64,
    /// The decisions of an earlier run, which stand unless they no longer fit.
    inherited: Choices,
    /// Those of this run, in the order in which they were needed.
    pub choices: Choices,
    pub inputs: Vec<Input>,
    values: HashMap<u64, Scalar>,
    pub objects: Vec<Shared>,
    by_key: HashMap<u64, usize>,
    bytes: HashMap<(u64, i64), Byte>,
    /// The last call that overwrote all memory within its reach.
    pub epoch: u64,
}

impl World {
    const MOST_OBJECTS: usize = 900;

    pub fn new(recipe: Rc<Recipe>, seed: u64, inherited: Choices) -> Self {
        let (choices, inputs, values, objects, by_key, bytes) = <_>::default();
        Self {
            recipe,
            seed,
            inherited,
            choices,
            inputs,
            values,
            objects,
            by_key,
            bytes,
            epoch: 0,
        }
    }

    /// Goes back to before the first call, keeping every answer.
    pub fn rewind(&mut self) {
        self.epoch = 0;
        self.objects.iter_mut().for_each(|object| object.epoch = 0);
    }

    /// Objects lie in the middle of regions of this size, below the machines' own.
    fn region(&self) -> u64 {
        if self.recipe.pointer_bits >= 48 {
            1 << 32
        } else {
            1 << 20
        }
    }

    fn add_object(
        &mut self,
        key: u64,
        name: Option<&[u8]>,
        skew: u64,
        wishes: Wishes,
    ) -> Step<usize> {
        if let Some(&known) = self.by_key.get(&key) {
            return Ok(known);
        }
        if self.objects.len() == Self::MOST_OBJECTS || self.recipe.pointer_bits < 32 {
            return Err(unknown(super::MEMORY_LIMIT));
        }
        let base = (self.objects.len() as u64 + 16) * self.region() + self.region() / 2 + skew;
        self.by_key.insert(key, self.objects.len());
        self.objects.push(Shared {
            key,
            base,
            name: name.map(Rc::from),
            extent: 0..0,
            wishes,
            is_frozen: false,
            epoch: 0,
        });
        Ok(self.objects.len() - 1)
    }

    /// The object of the global with this name, which has at least `size` bytes.
    pub fn global(&mut self, name: &[u8], size: u64) -> Step<(usize, u64)> {
        let index = self.add_object(
            hash_of(&("global", name)),
            Some(name),
            0,
            Wishes {
                is_apart: true,
                ..Wishes::default()
            },
        )?;
        if self.reach(index, 0..size.into(), true) {
            Ok((index, self.objects[index].base))
        } else {
            Err(unknown(super::MEMORY_LIMIT))
        }
    }

    pub fn identify(&self, index: usize) -> (u64, Option<Rc<[u8]>>) {
        (self.objects[index].base, self.objects[index].name.clone())
    }

    pub fn name_of(&self, id: ObjectId) -> String {
        let Some(index) = id.as_shared() else {
            return "a local".into();
        };
        match &self.objects[index].name {
            Some(name) => crate::text::print::spell_name('@', name),
            None => format!(
                "mem{}",
                1 + self.objects[..index]
                    .iter()
                    .filter(|object| object.name.is_none())
                    .count()
            ),
        }
    }

    pub fn object_at(&self, address: &Word) -> Option<ObjectId> {
        let index = (address.low() / u128::from(self.region())).checked_sub(16)?;
        (index < self.objects.len() as u128).then(|| ObjectId::shared(index as usize))
    }

    /// Whether the object covers these offsets, after growing to if it may.
    pub fn reach(&mut self, index: usize, range: Range<i128>, may_grow: bool) -> bool {
        let limit = i128::from(self.region() / 4);
        let extent = &mut self.objects[index].extent;
        if may_grow && -limit <= range.start && range.end <= limit {
            *extent = extent.start.min(range.start)..extent.end.max(range.end);
        }
        extent.start <= range.start && range.end <= extent.end
    }

    fn random_for(&self, key: u64) -> Random {
        Random(key ^ self.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    /// A decision that comes out true `percent` times in a hundred.
    pub fn decide(&mut self, key: u64, percent: usize) -> bool {
        let drawn = Choice::Bits((self.random_for(key).below(100) < percent).into());
        let choice = self.inherited.get(&key).cloned().unwrap_or(drawn);
        *self.choices.entry(key).or_insert(choice) != Choice::Bits(Word::ZERO)
    }

    fn draw_integer(&self, bits: u32, random: &mut Random) -> Word {
        let near = |random: &mut Random, value: &Word| {
            value + &Word::from([0, 0, 0, 1, -1][random.below(5)])
        };
        let top = Word::ONE.shl(bits - 1);
        match random.below(20) {
            0..3 => Word::ZERO,
            3..5 => Word::ONE,
            5..10 => (random.below(12) as u32).into(),
            10..15 if !self.recipe.integers.is_empty() => random
                .pick(&self.recipe.integers)
                .cloned()
                .map_or(Word::ZERO, |value| near(random, &value)),
            15 => (-1 - random.below(2) as i32).into(),
            16 => near(random, &top),
            17 => {
                let power = Word::ONE.shl(random.below(bits as usize) as u32);
                near(random, &power)
            }
            18 => (0..bits.div_ceil(64))
                .fold(Word::ZERO, |all, _| &all.shl(64) | &random.next().into()),
            _ => (random.below(256) as u32).into(),
        }
        .wrap(bits)
    }

    fn draw_real(&self, kind: FloatKind, random: &mut Random) -> Word {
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
        let magnitude = match random.below(4) {
            0 => random.below(2000) as f64 / 16.0,
            1 => random
                .pick(&self.recipe.reals)
                .copied()
                .unwrap_or(random.next() as f64 / 3e11),
            _ => EDGES[random.below(EDGES.len())],
        };
        float::from_f64(
            kind,
            if random.below(3) == 0 {
                -magnitude
            } else {
                magnitude
            },
        )
        .into()
    }

    fn draw(&self, key: u64, shape: &Shape, wishes: Wishes) -> Choice {
        let mut random = self.random_for(key);
        match (shape, random.below(100)) {
            (_, 0..3) if wishes.may_be_undefined => Choice::Poison,
            (_, 3..6) if wishes.may_be_undefined => Choice::Undef,
            (Shape::Float(kind), _) => Choice::Bits(self.draw_real(*kind, &mut random)),
            (Shape::Pointer(_), 6..10) => Choice::Bits(Word::ZERO),
            (Shape::Pointer(_), 10..13) => Choice::Fresh(1 << random.below(6)),
            (Shape::Pointer(_), 20..26) if wishes.may_be_undefined => Choice::Fresh(1),
            (Shape::Pointer(_), 13..20) if !self.objects.is_empty() => Choice::Alias(
                self.objects[random.below(self.objects.len())].key,
                [0, 0, 4, 16, 64][random.below(5)],
            ),
            (Shape::Pointer(_), _) => Choice::Fresh(0),
            _ => Choice::Bits(self.draw_integer(shape.bits(), &mut random)),
        }
    }

    fn scalar(
        &mut self,
        key: u64,
        shape: &Shape,
        wishes: Wishes,
        place: Option<(ObjectId, i64, bool)>,
    ) -> Step<Scalar> {
        let key = hash_of(&(key, shape.bits()));
        if let Some(known) = self.values.get(&key) {
            return Ok(known.clone());
        }
        let is_pointer = matches!(shape, Shape::Pointer(_));
        let fits = |choice: &&Choice| match choice {
            Choice::Bits(bits) => !is_pointer || bits.is_zero(),
            Choice::Fresh(_) | Choice::Alias(..) => is_pointer,
            Choice::Undef | Choice::Poison => wishes.may_be_undefined,
        };
        let choice = self
            .inherited
            .get(&key)
            .filter(fits)
            .cloned()
            .unwrap_or_else(|| self.draw(key, shape, wishes));
        let may_share = |other: &&usize| {
            self.recipe.may_alias && !wishes.is_apart && !self.objects[**other].wishes.is_apart
        };
        let (index, offset) = match choice {
            Choice::Fresh(_) | Choice::Alias(..) if shape.bits() != self.recipe.pointer_bits => {
                return Err(unknown("pointers of several widths"));
            }
            Choice::Alias(other, offset) => match self.by_key.get(&other).filter(may_share) {
                Some(&index) => (Some(index), offset),
                None => (Some(self.add_object(key, None, 0, wishes)?), 0),
            },
            Choice::Fresh(skew) => (Some(self.add_object(key, None, skew, wishes)?), 0),
            _ => (None, 0),
        };
        let value = match (&choice, index) {
            (_, Some(index)) => {
                self.reach(index, 0..offset.into(), true);
                Scalar::pointer(self.objects[index].base + offset, ObjectId::shared(index))
            }
            (Choice::Bits(bits), _) => Scalar::new(bits.wrap(shape.bits())),
            (Choice::Undef, _) => Scalar::wholly(shape.bits(), State::Undef),
            _ => Scalar::POISON,
        };
        self.choices.insert(key, choice);
        self.values.insert(key, value.clone());
        self.inputs.push(Input {
            place,
            key,
            shape: shape.clone(),
            value: value.clone(),
        });
        Ok(value)
    }

    /// The argument or result that goes by this key.
    pub fn value(&mut self, key: u64, shape: &Shape, wishes: Wishes) -> Step<Val> {
        let mut lanes = 0u64..;
        shape.fill(&mut |lane| self.scalar(hash_of(&(key, lanes.next())), lane, wishes, None))
    }

    /// The key under which a shared object's bytes stand at present.
    fn source(&self, id: ObjectId, fill: Fill) -> (u64, bool) {
        match (fill, id.as_shared().map(|index| &self.objects[index])) {
            (Fill::World, Some(object)) => {
                let epoch = object
                    .epoch
                    .max(if object.is_frozen || object.wishes.is_private {
                        0
                    } else {
                        self.epoch
                    });
                (hash_of(&(object.key, epoch)), epoch != 0)
            }
            (Fill::Input(key), _) => (key, true),
            _ => (0, false),
        }
    }

    /// Bytes that the machine has not written. Without a hint, each aligned word is a pointer or a number.
    pub fn bytes(
        &mut self,
        id: ObjectId,
        fill: Fill,
        offset: i64,
        size: u64,
        hint: Option<&Shape>,
    ) -> Step<Bytes> {
        let ((source, is_later), end, word) = (
            self.source(id, fill),
            offset + size as i64,
            i64::from(self.recipe.pointer_bits / 8),
        );
        let mut bytes = Bytes::with_capacity(size as usize);
        for at in offset..end {
            if !self.bytes.contains_key(&(source, at)) {
                let key = hash_of(&(source, at));
                let gap = (at..end.min(at + 16))
                    .take_while(|at| !self.bytes.contains_key(&(source, *at)))
                    .count() as i64;
                let shape = match hint {
                    Some(hint) if at == offset && gap == (size as i64).min(16) => hint.clone(),
                    None if gap >= word
                        && at % word == 0
                        && size <= 256
                        && self.decide(key, 50) =>
                    {
                        Shape::Pointer(self.recipe.pointer_bits)
                    }
                    _ => Shape::Int(if gap >= 4 && at % 4 == 0 { 32 } else { 8 }),
                };
                let value =
                    self.scalar(key, &shape, Wishes::default(), Some((id, at, is_later)))?;
                for (byte, at) in encode(&value, shape.size() as u32, self.recipe.is_big_endian)
                    .into_iter()
                    .zip(at..)
                {
                    self.bytes.entry((source, at)).or_insert(byte);
                }
            }
            bytes.push(self.bytes[&(source, at)]);
        }
        Ok(bytes)
    }

    /// The choice that makes a pointer equal to this one.
    pub fn alias_of(&self, pointer: &Scalar) -> Option<Choice> {
        let object = &self.objects[pointer.object.as_shared()?];
        Some(Choice::Alias(
            object.key,
            u64::try_from(pointer.bits.low())
                .ok()?
                .checked_sub(object.base)
                .filter(|&offset| offset < 4096)?,
        ))
    }
}
