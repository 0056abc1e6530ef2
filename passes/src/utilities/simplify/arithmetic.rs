//! Identities of integer arithmetic.

use irpipe_ir::{Flags, Function, Inst, Opcode, Value};

use crate::utilities::pattern::{Capture, Pattern, add, and, any, cast, not, or, sub, xor};
use crate::utilities::{KnownBits, base_and_offset, splat_int};

pub(super) fn simplify(f: &Function, inst: Inst) -> Option<Value> {
    let ty = f.type_of(inst);
    let opcode = f.opcode(inst);
    let lhs = f.operand(inst, 0);
    let rhs = f.operand(inst, 1);
    if !f.scalar_type(ty).is_int() {
        return None;
    }
    if lhs == f.poison(ty) || rhs == f.poison(ty) {
        return Some(f.poison(ty));
    }
    let swapped = || {
        opcode
            .is_commutative()
            .then(|| identity(f, opcode, rhs, lhs))
            .flatten()
    };
    identity(f, opcode, lhs, rhs)
        .or_else(swapped)
        .or_else(|| by_known_bits(f, inst, lhs, rhs))
}

/// The rules for one order of the operands.
fn identity(f: &Function, opcode: Opcode, lhs: Value, rhs: Value) -> Option<Value> {
    use Opcode::*;
    let ty = f.type_of(lhs);
    let number = |number| Some(f.int(ty, number));
    let x = Capture::default();
    match (opcode, splat_int(f, lhs), splat_int(f, rhs)) {
        (Add | Sub | Or | Xor | Shl | LShr | AShr, _, Some(0))
        | (Mul | UDiv | SDiv, _, Some(1))
        | (And, _, Some(-1)) => Some(lhs),
        (Mul | And, _, Some(0)) | (Or, _, Some(-1)) => Some(rhs),
        (Shl | LShr | AShr | UDiv | SDiv | URem | SRem, Some(0), _) | (AShr, Some(-1), _) => {
            Some(lhs)
        }
        (URem | SRem, _, Some(1)) | (SRem, _, Some(-1)) => number(0),
        (And | Or, ..) if lhs == rhs => Some(lhs),
        (Sub | Xor | URem | SRem, ..) if lhs == rhs => number(0),
        (UDiv | SDiv, ..) if lhs == rhs => number(1),

        (And, ..) if not(rhs).matches(f, lhs) => number(0),
        (Or | Xor | Add, ..) if not(rhs).matches(f, lhs) => number(-1),
        (And, ..) if or(rhs, any()).matches(f, lhs) => Some(rhs),
        (Or, ..) if and(rhs, any()).matches(f, lhs) => Some(rhs),
        (And, ..) if and(rhs, any()).matches(f, lhs) => Some(lhs),
        (Or, ..) if or(rhs, any()).matches(f, lhs) => Some(lhs),
        (Xor, ..) if xor(rhs, &x).matches(f, lhs) => Some(x.get()),
        (Add, ..) if sub(&x, rhs).matches(f, lhs) => Some(x.get()),
        (Sub, ..) if add(&x, rhs).matches(f, lhs) || sub(lhs, &x).matches(f, rhs) => Some(x.get()),
        (Sub, ..) => pointer_difference(f, lhs, rhs).and_then(number),
        (LShr | AShr, ..) => {
            // A shift left that lost nothing is undone by the same shift right.
            let needed = if opcode == LShr {
                Flags::NUW
            } else {
                Flags::NSW
            };
            let shift = lhs
                .as_inst()
                .filter(|&it| f.opcode(it) == Shl && f.flags(it).contains(needed))?;
            (f.operand(shift, 1) == rhs).then(|| f.operand(shift, 0))
        }
        _ => None,
    }
}

/// The distance between two addresses that are constant offsets from one pointer.
fn pointer_difference(f: &Function, lhs: Value, rhs: Value) -> Option<i64> {
    let [first, second] = Capture::several();
    if !cast(Opcode::PtrToInt, &first).matches(f, lhs)
        || !cast(Opcode::PtrToInt, &second).matches(f, rhs)
    {
        return None;
    }
    let index_bits = f
        .data_layout()
        .index_bits(f.type_of(first.get()).address_space()?);
    let (first_base, first_offset) = base_and_offset(f, first.get());
    let (second_base, second_offset) = base_and_offset(f, second.get());
    (first_base == second_base && f.type_of(lhs).int_bits()? <= index_bits)
        .then_some(first_offset - second_offset)
}

/// Masks and shifts that change nothing, or that leave nothing.
fn by_known_bits(f: &Function, inst: Inst, lhs: Value, rhs: Value) -> Option<Value> {
    use Opcode::{And, LShr, Or, UDiv, URem};
    let opcode = f.opcode(inst);
    let constant = u128::from(f.as_unsigned(rhs)?);
    if !matches!(opcode, And | Or | LShr | UDiv | URem) || !f.type_of(lhs).is_int() {
        return None;
    }
    let bits = KnownBits::of(f, lhs)?;
    let zero = || Some(f.zero(f.type_of(inst)));
    match opcode {
        And if bits.max() & !constant == 0 => Some(lhs),
        And if bits.max() & constant == 0 => zero(),
        Or if constant & !bits.ones() == 0 => Some(lhs),
        LShr if bits.max().unbounded_shr(constant.try_into().ok()?) == 0 => zero(),
        UDiv if bits.max() < constant => zero(),
        URem if bits.max() < constant => Some(lhs),
        _ => None,
    }
}
