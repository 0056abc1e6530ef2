//! Where control goes.

use crate::{Block, Constant, Function, Inst, Op, Value};

/// Where a conditional branch or a switch goes if the value that it looks at is `constant`. That is
/// known only for a plain number.
pub fn target_for(f: &Function, terminator: Inst, constant: Value) -> Option<Block> {
    match (f.op(terminator), f.constant(constant)?) {
        (Op::CondBr { if_false, .. }, Constant::Int(0)) => Some(if_false),
        (Op::CondBr { if_true, .. }, Constant::Int(_)) => Some(if_true),
        (Op::Switch { default, .. }, Constant::Int(_) | Constant::WideInt(_)) => {
            Some(case_target(f, terminator, constant).unwrap_or(default))
        }
        _ => None,
    }
}

fn case_target(f: &Function, switch: Inst, number: Value) -> Option<Block> {
    // The value and the default are the first pair of operands.
    let cases = &f.raw_operands(switch.id).as_chunks::<2>().0[1..];
    // Long switches are mostly sorted. A hit is right in any order, and only a miss needs the scan.
    let guess = cases.binary_search_by_key(&f.as_int(number), |&[case, _]| f.as_int(f.value(case)));
    let likely = guess.ok().map(|position| &cases[position]);
    let [_, target] = likely
        .into_iter()
        .chain(cases)
        .find(|[case, _]| *case == number.raw)?;
    Some(f.block_handle(target.block()))
}
