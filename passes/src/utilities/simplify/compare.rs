//! Comparisons of integers and pointers whose outcome is known, or is a condition that is there
//! already.

use std::cmp::Ordering;

use irpipe_ir::{Function, Inst, Op, Opcode, Predicate, Type, Value};

use crate::utilities::pattern::{Capture, Pattern, cast, icmp};
use crate::utilities::{KnownBits, base_and_offset, is_never_null};

pub(super) fn simplify(
    f: &Function,
    inst: Inst,
    predicate: Predicate,
    lhs: Value,
    rhs: Value,
) -> Option<Value> {
    if f.type_of(inst) != Type::I1 {
        return None;
    }
    // The rules below expect a constant on the right.
    let (predicate, lhs, rhs) = if lhs.is_constant() && !rhs.is_constant() {
        (predicate.swapped(), rhs, lhs)
    } else {
        (predicate, lhs, rhs)
    };
    let outcome = if lhs == rhs {
        Some(holds(predicate, Ordering::Equal))
    } else if f.type_of(lhs).is_pointer() {
        compare_pointers(f, predicate, lhs, rhs)
    } else {
        compare_ranges(f, predicate, lhs, rhs)
    };
    let outcome = outcome.or_else(|| implied_by_branch(f, inst, predicate, lhs, rhs));
    outcome
        .map(|outcome| f.bool(outcome))
        .or_else(|| original_condition(f, predicate, lhs, rhs))
}

/// Whether a predicate holds for operands that compare so, in the signedness of that predicate.
fn holds(predicate: Predicate, order: Ordering) -> bool {
    use Predicate::*;
    match predicate {
        Eq => order.is_eq(),
        Sgt | Ugt => order.is_gt(),
        Sge | Uge => order.is_ge(),
        Slt | Ult => order.is_lt(),
        Sle | Ule => order.is_le(),
        _ => order.is_ne(),
    }
}

/// C turns each condition into an `int` and back: `icmp ne (zext i1 %c), 0` is `%c`.
fn original_condition(f: &Function, predicate: Predicate, lhs: Value, rhs: Value) -> Option<Value> {
    let inner = Capture::default();
    let (condition, truth) = if cast(Opcode::ZExt, &inner).matches(f, lhs) {
        (inner.get(), 1)
    } else {
        (lhs, -1)
    };
    let asks_for_truth = match (predicate, f.as_int(rhs)?) {
        (Predicate::Ne | Predicate::Ugt, 0) => true,
        (Predicate::Sgt, 0) => truth == 1,
        (Predicate::Eq, number) => number == truth,
        _ => false,
    };
    (asks_for_truth && f.type_of(condition) == Type::I1).then_some(condition)
}

fn compare_ranges(f: &Function, predicate: Predicate, lhs: Value, rhs: Value) -> Option<bool> {
    use Predicate::{Eq, Ne, Sge, Sgt, Sle, Slt};
    if !rhs.is_constant() || !f.type_of(rhs).is_int() {
        return None;
    }
    let right = KnownBits::of(f, rhs)?;
    let left = KnownBits::of(f, lhs)?;
    let bounds = match predicate {
        Eq | Ne => {
            let must_differ = left.ones() & right.zeros() != 0 || left.zeros() & right.ones() != 0;
            return must_differ.then_some(predicate == Ne);
        }
        Sgt | Sge | Slt | Sle => {
            let ((left_min, left_max), (right_min, right_max)) =
                (left.signed_range(), right.signed_range());
            [left_min.cmp(&right_max), left_max.cmp(&right_min)]
        }
        _ => [left.ones().cmp(&right.max()), left.max().cmp(&right.ones())],
    };
    // An inequality that holds at both extremes holds in between.
    let [at_least, at_most] = bounds.map(|order| holds(predicate, order));
    (at_least == at_most).then_some(at_least)
}

fn compare_pointers(f: &Function, predicate: Predicate, lhs: Value, rhs: Value) -> Option<bool> {
    if !matches!(predicate, Predicate::Eq | Predicate::Ne) {
        return None;
    }
    let (left_base, left_offset) = base_and_offset(f, lhs);
    let (right_base, right_offset) = base_and_offset(f, rhs);
    let are_equal = if left_base == right_base {
        left_offset == right_offset
    } else if rhs == f.zero(f.type_of(rhs)) && is_never_null(f, lhs) {
        false
    } else {
        return None;
    };
    Some(are_equal == (predicate == Predicate::Eq))
}

/// The outcome, where the only way into the block is a branch on the same comparison. `Conditions`
/// sees further, but needs the dominator tree.
fn implied_by_branch(
    f: &Function,
    inst: Inst,
    predicate: Predicate,
    lhs: Value,
    rhs: Value,
) -> Option<bool> {
    let block = f.block_of(inst);
    let mut sources = f.predecessors(block);
    let source = sources
        .next()
        .filter(|&source| source != block && sources.next().is_none())?;
    let Op::CondBr {
        condition, if_true, ..
    } = f.op(f.terminator(source)?)
    else {
        return None;
    };
    if icmp(predicate, lhs, rhs).matches(f, condition) {
        Some(block == if_true)
    } else {
        icmp(predicate.icmp_inverse(), lhs, rhs)
            .matches(f, condition)
            .then_some(block != if_true)
    }
}
