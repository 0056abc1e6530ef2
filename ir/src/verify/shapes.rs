//! The shapes of the instructions that have been found valid.
//!
//! Apart from its place, most of what is asked of an instruction depends only on its header, the
//! types of its local operands and the identity of the others. A program has few such shapes, so
//! the rules run once for each, and every other instruction costs one look-up. A shape is compared
//! in full, never by its hash alone.

use super::facts::Facts;
use crate::model::function::{Body, Header};
use crate::model::handle::{Raw, Tag};
use crate::model::types::TypeId;
use crate::{Opcode, Type};
use std::cell::Cell;

/// The table has `1 << SLOT_BITS` shapes.
const SLOT_BITS: u32 = 12;
/// 2^64 divided by the golden ratio, the multiplier of Fibonacci hashing.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// A word for each of an instruction's operands: its type where that is all that counts, and else
/// the operand itself.
#[derive(Clone, Copy)]
pub(super) struct OperandWords(u128);

impl OperandWords {
    /// No word of this is a type or a value.
    pub const NONE: Self = Self(u128::MAX);
    /// Further words push the first ones out.
    pub const CAPACITY: usize = (u128::BITS / u32::BITS) as usize;

    #[inline]
    fn push(&mut self, word: u32) {
        self.0 = self.0 << u32::BITS | u128::from(word);
    }

    #[inline]
    pub fn push_type(&mut self, ty: TypeId) {
        self.push(ty.0);
    }

    /// Adds an operand that is not an instruction.
    #[inline]
    pub fn push_value(&mut self, body: &Body, opcode: Opcode, operand: Raw) {
        self.push(match operand.tag() {
            Tag::Block => Type::LABEL.id.0,
            Tag::Argument => body.local_type(operand).0,
            Tag::SmallInt
                if opcode.is_binary() || matches!(opcode, Opcode::Store | Opcode::ICmp) =>
            {
                let (ty, _) = operand.small_int();
                ty.id.0
            }
            _ => operand.0,
        });
    }
}

#[derive(Clone, Copy)]
pub(super) struct Shape([u64; 4]);

#[inline]
fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << u32::BITS
}

impl Shape {
    /// What an empty slot holds. No header has this opcode.
    const EMPTY: Self = Self([u64::MAX; 4]);

    #[inline]
    pub fn new(header: &Header, operands: OperandWords) -> Self {
        let kind = u32::from_le_bytes([
            header.variant,
            header.align,
            header.modes,
            header.opcode as u8,
        ]);
        Self([
            pair(header.flags.0, header.ty.0),
            pair(header.detail, kind),
            operands.0 as u64,
            (operands.0 >> u64::BITS) as u64,
        ])
    }

    /// An attachment, with all of its instruction that decides whether it may stand there.
    #[inline]
    pub fn of_attachment(
        opcode: Opcode,
        ty: TypeId,
        operand_count: usize,
        [name, node]: [u32; 2],
    ) -> Self {
        // No instruction has all flags, so this is not the shape of one.
        let all_flags = u32::MAX;
        Self([
            pair(all_flags, ty.0),
            opcode as u64,
            operand_count as u64,
            pair(node, name),
        ])
    }

    /// Compares word by word, since a vector compare would wait for the words to go through memory.
    #[inline]
    fn is(self, other: &Self) -> bool {
        let differences = self
            .0
            .iter()
            .zip(other.0)
            .map(|(ours, theirs)| ours ^ theirs);
        differences.fold(0, |all, bits| all | bits) == 0
    }

    #[inline]
    fn slot(self) -> usize {
        let [a, b, c, d] = self.0;
        // The rotations keep equal words from cancelling.
        let mixed = a ^ b.rotate_left(11) ^ c.rotate_left(23) ^ d.rotate_left(41);
        (mixed.wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - SLOT_BITS)) as usize
    }
}

/// A direct-mapped cache of valid shapes: each slot has the latest shape that hashed to it.
pub(super) struct Shapes {
    /// The [`Facts`] under which the shapes were found valid.
    facts_id: u64,
    valid: Box<[Shape; 1 << SLOT_BITS]>,
}

thread_local! {
    static SHAPES: Cell<Option<Shapes>> = const { Cell::new(None) };
}

impl Shapes {
    fn new(facts_id: u64) -> Self {
        // Going through a `Vec` keeps the array off the stack.
        let valid = vec![Shape::EMPTY; 1 << SLOT_BITS].try_into().ok();
        Self {
            facts_id,
            valid: valid.expect("it has this length"),
        }
    }

    /// Lends this thread's table.
    pub fn with<R>(facts: &Facts, work: impl FnOnce(&mut Self) -> R) -> R {
        let mut shapes = SHAPES.take().unwrap_or_else(|| Self::new(facts.id));
        if shapes.facts_id != facts.id {
            shapes.facts_id = facts.id;
            shapes.valid.fill(Shape::EMPTY);
        }
        let result = work(&mut shapes);
        SHAPES.set(Some(shapes));
        result
    }

    /// Runs `check` unless the shape is known to be valid, and remembers the shape if `check`
    /// returns true.
    #[inline]
    pub fn check(&mut self, shape: Option<Shape>, check: impl FnOnce() -> bool) {
        let entry = shape.map(|shape| (shape, &mut self.valid[shape.slot()]));
        let is_known = entry.as_ref().is_some_and(|(shape, slot)| shape.is(slot));
        if !is_known
            && check()
            && let Some((shape, slot)) = entry
        {
            *slot = shape;
        }
    }
}
