//! The shapes of the instructions that have been found valid.
//!
//! Apart from its place, most of what is asked of an instruction depends only on its header, the types of its local
//! operands and the identity of the others. A program has few such shapes, so the rules run once for each, and every
//! other instruction costs one look-up. A shape is compared in full, never by its hash alone.

use super::facts::Facts;
use crate::model::function::{Body, Header};
use crate::model::handle::{Raw, Tag};
use crate::model::types::TypeId;
use crate::{Opcode, Type};
use std::cell::Cell;

/// The most operands that a shape has room for.
pub(super) const OPERANDS: usize = 4;
const SLOT_BITS: u32 = 12;

#[derive(Clone, Copy)]
pub(super) struct Shape([u64; 4]);

impl Shape {
    /// The operands of an instruction that has none. No word of this is a type or a value.
    pub const NO_OPERANDS: u128 = u128::MAX;

    /// `operands` has a word for each.
    #[inline(always)]
    pub fn new(header: &Header, operands: u128) -> Self {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let kind = u32::from_le_bytes([
            header.variant,
            header.align,
            header.modes,
            header.opcode as u8,
        ]);
        Self([
            pair(header.flags.0, header.ty.0),
            pair(header.detail, kind),
            operands as u64,
            (operands >> 64) as u64,
        ])
    }

    /// An attachment, with all of its instruction that decides whether it may stand there.
    #[inline(always)]
    pub fn of_attachment(
        opcode: Opcode,
        ty: TypeId,
        operand_count: usize,
        [name, node]: [u32; 2],
    ) -> Self {
        // No instruction has all flags.
        Self([
            u64::from(ty.0) << 32 | u64::from(u32::MAX),
            opcode as u64,
            operand_count as u64,
            u64::from(name) << 32 | u64::from(node),
        ])
    }

    /// Word by word, since a vector compare would wait for the words to go through memory.
    #[inline(always)]
    fn is(self, other: &Self) -> bool {
        self.0
            .iter()
            .zip(other.0)
            .fold(0, |differences, (ours, theirs)| {
                differences | (ours ^ theirs)
            })
            == 0
    }
}

/// What stands in a shape for an operand that is not an instruction: its type where that is all that counts.
#[inline(always)]
pub(super) fn word_for(body: &Body, opcode: Opcode, operand: Raw) -> u32 {
    match operand.tag() {
        Tag::Block => Type::LABEL.id.0,
        Tag::Argument => body.local_type(operand).0,
        Tag::SmallInt if opcode.is_binary() || matches!(opcode, Opcode::Store | Opcode::ICmp) => {
            operand.small_int().0.id.0
        }
        _ => operand.0,
    }
}

/// The latest valid shape of each hash class, under one set of [`Facts`].
pub(super) struct Shapes {
    facts: u64,
    valid: Box<[Shape; 1 << SLOT_BITS]>,
}

thread_local! {
    static SHAPES: Cell<Option<Shapes>> = const { Cell::new(None) };
}

impl Shapes {
    /// Lends this thread's table.
    pub fn with<R>(facts: &Facts, work: impl FnOnce(&mut Self) -> R) -> R {
        // No header has this opcode.
        const NONE: Shape = Shape([u64::MAX; 4]);
        let mut shapes = SHAPES.take().unwrap_or_else(|| Self {
            facts: facts.id,
            valid: vec![NONE; 1 << SLOT_BITS]
                .try_into()
                .ok()
                .expect("it has this length"),
        });
        if std::mem::replace(&mut shapes.facts, facts.id) != facts.id {
            shapes.valid.fill(NONE);
        }
        let result = work(&mut shapes);
        SHAPES.set(Some(shapes));
        result
    }

    /// Runs `check` unless the shape is known to be valid. That returns whether it is.
    #[inline(always)]
    pub fn check(&mut self, shape: Option<Shape>, check: impl FnOnce() -> bool) {
        let slot = shape.map(|shape| (shape, self.slot(shape)));
        if slot.as_ref().is_none_or(|(shape, known)| !shape.is(known))
            && check()
            && let Some((shape, slot)) = slot
        {
            *slot = shape;
        }
    }

    #[inline(always)]
    fn slot(&mut self, shape: Shape) -> &mut Shape {
        let [a, b, c, d] = shape.0;
        let hash = (a ^ b.rotate_left(11) ^ c.rotate_left(23) ^ d.rotate_left(41))
            .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        &mut self.valid[(hash >> (64 - SLOT_BITS)) as usize]
    }
}
