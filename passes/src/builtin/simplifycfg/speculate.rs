//! Rules that run a few cheap instructions on a path that did not need them, to save a branch.
//!
//! ```text
//!   br %c, %then, %join
//! then:
//!   %sum = add %x, 1                       %sum = add %x, 1
//!   br %join
//! join:
//!   %y = phi [ %sum, %then ], [ %x, .. ]   %y = select %c, %sum, %x
//! ```

use irpipe_ir::{Block, Function, FunctionEditor, Inst, Op, Opcode, Result, Type, Value};

use super::{
    Settings, has_large_phis, only_predecessor, phis_agree, set_weights, value_from, weights,
};
use crate::utilities::{branch_only_to, drop_conditional_facts, is_safe_to_speculate};

/// What the instructions of both arms may cost together, where the join has no other way in.
const ARMS_BUDGET: usize = 4;
/// How many phis may become selects.
const SELECT_LIMIT: usize = 3;
/// A branch that goes one way this many times as often as the other is well predicted, and cheaper than a select.
const PREDICTABLE_ODDS: u64 = 99;
/// Free instructions count towards no budget, but there has to be an end.
const LENGTH_LIMIT: usize = 10;

/// About how many cycles an instruction takes. There is no answer if it must not be speculated, or is slow.
fn cost(f: &Function, inst: Inst) -> Option<usize> {
    use Opcode::*;
    let is_constant_offset = || f.gep_indices(inst).all(Value::is_constant);
    let cost = match f.opcode(inst) {
        UDiv | SDiv | URem | SRem | FDiv | FRem | Load => return None,
        Trunc | BitCast | PtrToInt | IntToPtr | Freeze | ExtractValue => 0,
        ZExt if f.type_of(inst) == Type::I64 && f.type_of(f.operand(inst, 0)) == Type::I32 => 0,
        GetElementPtr if is_constant_offset() => 0,
        _ => 1,
    };
    is_safe_to_speculate(f, inst).then_some(cost)
}

/// The instructions of a block above its terminator, with their total cost, if all can be speculated.
fn speculated_code(f: &Function, block: Block) -> Option<(Vec<Inst>, usize)> {
    let code = f
        .instructions_in(block)
        .take_while(|&inst| !f.opcode(inst).is_terminator());
    let code = Vec::from_iter(code.take(LENGTH_LIMIT + 1));
    let total = code
        .iter()
        .map(|&inst| cost(f, inst))
        .sum::<Option<usize>>()?;
    (code.len() <= LENGTH_LIMIT).then_some((code, total))
}

fn is_predictable(f: &Function, branch: Inst) -> bool {
    weights(f, branch)
        .is_some_and(|it| it[0].max(it[1]) > it[0].min(it[1]).saturating_mul(PREDICTABLE_ODDS))
}

/// Moves code above a branch. A debugger must not show it on the path that did not have it.
fn hoist(f: &mut FunctionEditor, code: &[Inst], branch: Inst) -> Result<()> {
    for &inst in code {
        drop_conditional_facts(f, inst)?;
        f.set_location(
            inst,
            f.location_of(branch)
                .or(f.location_of(inst).filter(|_| f.opcode(inst).is_call())),
        )?;
        f.before(branch).move_here(inst)?;
    }
    Ok(())
}

/// An if-then or an if-then-else whose arms only compute values for the phis of their join.
pub(super) fn select_instead(
    f: &mut FunctionEditor,
    settings: &Settings,
    block: Block,
) -> Result<bool> {
    let Some(branch) = f.terminator(block).filter(|_| settings.speculates) else {
        return Ok(false);
    };
    let Op::CondBr {
        condition,
        if_true,
        if_false,
        ..
    } = f.op(branch)
    else {
        return Ok(false);
    };
    // For a target that is an arm: where it goes.
    let end_of = |target: Block| match f.op(f.terminator(target)?) {
        Op::Br { target: join, .. } if only_predecessor(f, target).is_some() => Some(join),
        _ => None,
    };
    // The join, and the block that it is entered from on each of the two ways.
    let (join, sources) = match (end_of(if_true), end_of(if_false)) {
        (Some(join), Some(other)) if join == other => (join, [if_true, if_false]),
        (Some(join), _) if join == if_false => (join, [if_true, block]),
        (_, Some(join)) if join == if_true => (join, [block, if_false]),
        _ => return Ok(false),
    };
    let arms = Vec::from_iter(sources.into_iter().filter(|&source| source != block));
    let Some(code) = arms
        .iter()
        .map(|&arm| speculated_code(f, arm))
        .collect::<Option<Vec<_>>>()
    else {
        return Ok(false);
    };
    if join == block || has_large_phis(f, join) || is_predictable(f, branch) {
        return Ok(false);
    }

    let with_choices = |phi| {
        Some((
            phi,
            [
                value_from(f, phi, sources[0])?,
                value_from(f, phi, sources[1])?,
            ],
        ))
    };
    let choices = Vec::from_iter(
        f.view()
            .phis(join)
            .filter_map(with_choices)
            .filter(|(_, [first, second])| first != second),
    );
    let total_cost: usize = code.iter().map(|(_, cost)| cost).sum();
    let code = Vec::from_iter(code.into_iter().flat_map(|(code, _)| code));
    // Where the join stays, less is gained, and one instruction is all that is worth it.
    let is_worth_it = match f.predecessors(join).nth(2) {
        None => total_cost <= ARMS_BUDGET && choices.len() <= SELECT_LIMIT,
        Some(_) => {
            arms.len() == 1
                && code.len() <= 1
                && choices.len() < SELECT_LIMIT
                && !settings.loop_headers.contains(&join)
        }
    };
    let has_pragmas = arms
        .iter()
        .filter_map(|&arm| f.terminator(arm))
        .any(|last| f.attachment(last, "llvm.loop").is_some());
    if !is_worth_it
        || has_pragmas
        || choices
            .iter()
            .any(|&(phi, _)| f.type_of(phi) == Type::TOKEN)
    {
        return Ok(false);
    }

    hoist(f, &code, branch)?;
    // Control keeps the first way. The second is dropped, and its phi entries with it.
    for (phi, [if_true, if_false]) in choices {
        let flags = f.flags(phi);
        let select = f
            .before(branch)
            .with_flags(flags)
            .select(condition, if_true, if_false)?;
        let weights = f.attachment(branch, "prof");
        select
            .as_inst()
            .map_or(Ok(()), |select| f.set_attachment(select, "prof", weights))?;
        let entry = f
            .incoming(phi)
            .position(|(_, from)| from == sources[0])
            .expect("it has that entry");
        f.set_operand(phi, 2 * entry, select)?;
    }
    branch_only_to(f, branch, if_true)?;
    // What the arms said of variables no longer depends on the way, and so is no longer true.
    for &arm in &arms {
        let records = f
            .terminator(arm)
            .into_iter()
            .flat_map(|last| f.records_before(last));
        Vec::from_iter(records)
            .into_iter()
            .try_for_each(|record| f.erase_record(record))?;
    }
    if sources[1] != block {
        f.erase_blocks(&[if_false])?;
    }
    super::erase_if_dead(f, condition).map(|()| true)
}

/// Two branches in a row with a target in common, as `a && b` and `a || b` give: one branch on both conditions will do.
pub(super) fn merge_conditions(
    f: &mut FunctionEditor,
    settings: &Settings,
    block: Block,
) -> Result<bool> {
    let Some(first) = f.terminator(block).filter(|_| settings.merges_conditions) else {
        return Ok(false);
    };
    let Op::CondBr {
        if_true, if_false, ..
    } = f.op(first)
    else {
        return Ok(false);
    };
    for (next, common) in [(if_true, if_false), (if_false, if_true)] {
        if let Some(code) = mergeable_code(f, settings, block, next, common) {
            merge_branches(f, first, next, common, &code)?;
            return Ok(true);
        }
    }
    Ok(false)
}

/// The code of `next`, if that block only decides between `common` and one other.
fn mergeable_code(
    f: &Function,
    settings: &Settings,
    block: Block,
    next: Block,
    common: Block,
) -> Option<Vec<Inst>> {
    only_predecessor(f, next)?;
    let second = f.terminator(next)?;
    let Op::CondBr {
        condition,
        if_true,
        if_false,
        ..
    } = f.op(second)
    else {
        return None;
    };
    let other = if common == if_true {
        if_false
    } else {
        Some(if_true).filter(|_| common == if_false)?
    };
    let (code, total_cost) = speculated_code(f, next)?;
    let condition_cost = condition
        .as_inst()
        .filter(|inst| code.contains(inst))
        .map_or(0, |_| 1);
    let first = f.terminator(block)?;
    let is_worth_it =
        total_cost <= settings.bonus_instructions + condition_cost && !is_predictable(f, first);
    let has_pragmas = f.attachment(first, "llvm.loop").is_some();
    (is_worth_it
        && !has_pragmas
        && other != common
        && other != next
        && phis_agree(f, common, block, next))
    .then_some(code)
}

fn merge_branches(
    f: &mut FunctionEditor,
    first: Inst,
    next: Block,
    common: Block,
    code: &[Inst],
) -> Result<()> {
    let second = f.terminator(next).expect("it ends in a branch");
    let goes_on_if_true = f.targets(first).next() == Some(next);
    let common_if_true = f.targets(second).next() == Some(common);
    let old_weights = [first, second].map(|branch| weights(f, branch));
    hoist(f, code, first)?;

    // A `select` does not look at the second condition where the first decides, so poison there does no harm.
    let [first_condition, second_condition] = [first, second].map(|branch| f.operand(branch, 0));
    let decided = f.bool(common_if_true);
    let [if_true, if_false] = if goes_on_if_true {
        [second_condition, decided]
    } else {
        [decided, second_condition]
    };
    let condition = f
        .before(first)
        .named("or.cond")
        .select(first_condition, if_true, if_false)?;
    f.set_operand(second, 0, condition)?;
    for record in Vec::from_iter(f.records_before(second)) {
        f.erase_record(record)?;
    }
    branch_only_to(f, first, next)?;

    if old_weights.iter().any(Option::is_some) {
        let [first, second] =
            old_weights.map(|it| it.map_or([1, 1], |it| [it[0].into(), it[1].into()]));
        let [onward, direct]: [u128; 2] = if goes_on_if_true {
            first
        } else {
            [first[1], first[0]]
        };
        let mut merged = second.map(|weight| weight * onward);
        merged[usize::from(!common_if_true)] += direct * (second[0] + second[1]);
        set_weights(f, f.terminator(next).expect("it ends in a branch"), &merged)?;
    }
    Ok(())
}
