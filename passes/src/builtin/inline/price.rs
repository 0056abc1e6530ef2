//! About how much machine code one instruction becomes, on a usual 64-bit processor.

use irpipe_ir::{Attribute, AttributeKind, Function, Inst, Op, Opcode, Place, Type, Value};

use crate::utilities::intrinsic_kind;

/// The price of a plain instruction.
pub(super) const INSTRUCTION: i64 = 5;
/// What a call costs beyond its instruction and its arguments.
const CALL_PENALTY: i64 = 25;
/// A larger `byval` argument is copied by a call of `memcpy`.
const WORDS_COPIED_INLINE: u64 = 8;
/// With fewer cases, a switch becomes comparisons and not a table of jumps.
const LEAST_TABLE_CASES: i64 = 4;
/// A table of jumps may have this many entries for each case.
const TABLE_SPARSENESS: i64 = 10;

/// `is_constant` says which operands are constants after inlining.
pub(super) fn of(f: &Function, inst: Inst, op: Op, is_constant: impl Fn(Value) -> bool) -> i64 {
    let is_free = match op {
        Op::Call { .. } | Op::Invoke { .. } => match intrinsic_kind(f, inst) {
            Some(kind) => kind.leaves_no_code(),
            None => return of_plain_call(f, inst),
        },
        Op::CondBr {
            condition: value, ..
        }
        | Op::Switch { value, .. }
            if is_constant(value) =>
        {
            true
        }
        Op::Switch { .. } => return of_switch(f, inst),
        Op::Cast {
            opcode, value, to, ..
        } => is_free_cast(f, opcode, value, to),
        Op::GetElementPtr {
            source_type, base, ..
        } => fits_in_address(f, inst, source_type, base, is_constant),
        Op::Br { .. }
        | Op::Unreachable
        | Op::Phi { .. }
        | Op::ExtractValue { .. }
        | Op::Freeze { .. } => true,
        _ => false,
    };
    if is_free { 0 } else { INSTRUCTION }
}

fn of_plain_call(f: &Function, call: Inst) -> i64 {
    CALL_PENALTY + INSTRUCTION * (1 + f.call_arguments(call).len() as i64)
}

/// What is saved when a call goes. That includes a load and a store for each word of a `byval`
/// argument.
pub(super) fn of_call_site(f: &Function, call: Inst) -> i64 {
    let copying = |bytes: u64| {
        let words = bytes.div_ceil(8).min(WORDS_COPIED_INLINE);
        INSTRUCTION * (2 * words as i64 - 1)
    };
    of_plain_call(f, call) + copied_sizes(f, call).map(copying).sum::<i64>()
}

/// The size in bytes of each argument that is passed `byval`.
pub(super) fn copied_sizes(f: &Function, call: Inst) -> impl Iterator<Item = u64> {
    (0..f.call_arguments(call).len()).filter_map(move |position| {
        let attributes = f.call_attributes(call, Place::Parameter(position));
        f.alloc_size(
            attributes
                .get(AttributeKind::ByVal)
                .and_then(Attribute::as_type)?,
        )
    })
}

fn of_switch(f: &Function, switch: Inst) -> i64 {
    const COMPARE_AND_BRANCH: i64 = 2 * INSTRUCTION;
    let cases = f.cases(switch).len() as i64;
    let numbers = || f.cases(switch).filter_map(|(case, _)| f.as_int(case));
    let entries = numbers()
        .max()
        .unwrap_or(0)
        .saturating_sub(numbers().min().unwrap_or(0))
        .saturating_add(1);
    let default = f
        .targets(switch)
        .next()
        .and_then(|default| f.first_non_phi(default));
    let needs_no_check = default.is_some_and(|first| f.opcode(first) == Opcode::Unreachable);
    let checks = i64::from(!needs_no_check);
    if cases < LEAST_TABLE_CASES {
        COMPARE_AND_BRANCH * (cases - 1 + checks)
    } else if entries <= cases * TABLE_SPARSENESS {
        COMPARE_AND_BRANCH * (1 + checks) + INSTRUCTION * entries
    } else {
        // A binary search makes about this many comparisons in all.
        COMPARE_AND_BRANCH * (3 * cases / 2 - 1)
    }
}

/// An access can add a constant to its address, and one index that is scaled by a small power of
/// two.
fn fits_in_address(
    f: &Function,
    gep: Inst,
    source_type: Type,
    base: Value,
    is_constant: impl Fn(Value) -> bool,
) -> bool {
    let mut stepped = Some(source_type);
    let mut scaled = 0;
    for (position, index) in f.gep_indices(gep).enumerate() {
        if position > 0 {
            stepped =
                stepped.and_then(|outer| f.element_type(outer, f.as_unsigned(index).unwrap_or(0)));
        }
        if !is_constant(index) {
            scaled += 1;
            if scaled > 1 || !matches!(stepped.and_then(|ty| f.alloc_size(ty)), Some(1 | 2 | 4 | 8))
            {
                return false;
            }
        }
    }
    // A global's address is counted from the program counter, which leaves no room for an index.
    scaled == 0 || base.as_global().is_none()
}

/// Most processors narrow a register for nothing, and widen as they load.
fn is_free_cast(f: &Function, opcode: Opcode, value: Value, to: Type) -> bool {
    let is_loaded = value
        .as_inst()
        .is_some_and(|inst| f.opcode(inst) == Opcode::Load);
    match opcode {
        Opcode::Trunc | Opcode::BitCast | Opcode::PtrToInt | Opcode::IntToPtr => true,
        Opcode::ZExt => is_loaded || f.type_of(value) == Type::I32 && to == Type::I64,
        Opcode::SExt => is_loaded,
        _ => false,
    }
}
