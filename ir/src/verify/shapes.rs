//! The shapes of the instructions that have been found valid.
//!
//! Apart from its place, most of what is asked of an instruction depends only on its header, the types of its local
//! operands and the identity of the others. A program has few such shapes, so the rules run once for each, and every
//! other instruction costs one look-up. A shape is compared in full, never by its hash alone.

use super::facts::Facts;
use crate::function::Header;
use crate::hash::hash_of;
use std::cell::Cell;

/// The most operands that a shape has room for.
pub(super) const OPERANDS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shape([u64; 4]);

impl Shape {
    /// What stands for an operand that is not there. It is no type and no value.
    pub const ABSENT: u32 = u32::MAX;

    #[inline(always)]
    pub fn new(header: &Header, operands: [u32; OPERANDS]) -> Self {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let kind = u32::from_le_bytes([header.opcode as u8, header.variant, header.align, header.modes]);
        let [a, b, c, d] = operands;
        Self([pair(kind, header.flags.0), pair(header.ty.0, header.detail), pair(a, b), pair(c, d)])
    }
}

/// The latest valid shape of each hash class, under one set of [`Facts`].
pub(super) struct Shapes {
    facts: u64,
    valid: [Shape; 4096],
}

thread_local! {
    static SHAPES: Cell<Option<Box<Shapes>>> = const { Cell::new(None) };
}

impl Shapes {
    /// Lends this thread's table.
    pub fn with<R>(facts: &Facts, work: impl FnOnce(&mut Self) -> R) -> R {
        // No header has this opcode.
        const NONE: Shape = Shape([u64::MAX; 4]);
        let mut shapes = SHAPES.take().unwrap_or_else(|| Box::new(Self { facts: facts.id, valid: [NONE; _] }));
        if std::mem::replace(&mut shapes.facts, facts.id) != facts.id {
            shapes.valid.fill(NONE);
        }
        let result = work(&mut shapes);
        SHAPES.set(Some(shapes));
        result
    }

    /// Where this shape is kept, if it is.
    #[inline(always)]
    pub fn slot(&mut self, shape: Shape) -> &mut Shape {
        let [a, b, c, d] = shape.0;
        let folded = (a ^ c.rotate_left(13)).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ b ^ d.rotate_left(29);
        let count = self.valid.len();
        &mut self.valid[hash_of(&folded) as usize % count]
    }
}
