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

use super::{Settings, has_large_phis, only_predecessor, phis_agree};
use crate::utilities::{
    branch_only_to, branch_weights, drop_conditional_facts, has_only_known_attachments,
    is_safe_to_speculate, set_branch_weights,
};

/// What the instructions of both arms may cost together, where the join has no other way in.
const ARMS_BUDGET: usize = 4;
/// How many phis may become selects.
const SELECT_LIMIT: usize = 3;
/// A branch that goes one way this many times as often as the other is well predicted, and cheaper
/// than a select.
const PREDICTABLE_ODDS: u64 = 99;
/// Free instructions count towards no budget, but there has to be an end.
const LENGTH_LIMIT: usize = 10;

/// About how many cycles an instruction takes. There is no answer if it must not be speculated, or
/// is slow.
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

/// The instructions of a block above its terminator, with their total cost, if all can be
/// speculated.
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

/// Whether a branch should not become a `select`: it is well predicted, or means more than a
/// choice.
fn must_stay(f: &Function, branch: Inst) -> bool {
    let is_lopsided =
        |it: Vec<u64>| it[0].max(it[1]) >= it[0].min(it[1]).max(1).saturating_mul(PREDICTABLE_ODDS);
    let is_predictable = branch_weights(f, branch).is_some_and(is_lopsided)
        && f.attachment(branch, "unpredictable").is_none();
    is_predictable || !has_only_known_attachments(f, branch)
}

/// Moves code above a branch. A debugger must not show it on the path that did not have it.
fn hoist(f: &mut FunctionEditor, code: &[Inst], branch: Inst) -> Result<()> {
    for &inst in code {
        drop_conditional_facts(f, inst)?;
        // A call must keep some location.
        if f.location_of(branch).is_some() || !f.opcode(inst).is_call() {
            f.set_location(inst, f.location_of(branch))?;
        }
        f.before(branch).move_here(inst)?;
    }
    Ok(())
}

/// An if-then or an if-then-else.
struct Diamond {
    branch: Inst,
    join: Block,
    /// The block that the join is entered from if the condition holds, and if it does not.
    sources: [Block; 2],
    /// Those of the two that are not the branch's own block.
    arms: Vec<Block>,
}

/// A phi of the join, with the different values that it gets from the two sources.
type Choice = (Inst, [Value; 2]);

impl Diamond {
    fn starting_at(f: &Function, block: Block) -> Option<Self> {
        let branch = f.terminator(block)?;
        let Op::CondBr {
            if_true, if_false, ..
        } = f.op(branch)
        else {
            return None;
        };
        // For a target that is an arm: where it goes.
        let end_of = |target: Block| match f.op(f.terminator(target)?) {
            Op::Br { target: join, .. } if only_predecessor(f, target).is_some() => Some(join),
            _ => None,
        };
        let (join, sources) = match (end_of(if_true), end_of(if_false)) {
            (Some(join), Some(other)) if join == other => (join, [if_true, if_false]),
            (Some(join), _) if join == if_false => (join, [if_true, block]),
            (_, Some(join)) if join == if_true => (join, [block, if_false]),
            _ => return None,
        };
        let arms = sources
            .into_iter()
            .filter(|&source| source != block)
            .collect();
        (join != block).then_some(Self {
            branch,
            join,
            sources,
            arms,
        })
    }

    fn choices(&self, f: &Function) -> Vec<Choice> {
        let choice = |phi| {
            let [first, second] = self.sources.map(|source| f.incoming_value(phi, source));
            (first != second).then_some((phi, [first?, second?]))
        };
        f.phis(self.join).filter_map(choice).collect()
    }

    /// The code to hoist and the selects to make, if that is allowed and worth it.
    fn plan(&self, f: &Function, settings: &Settings) -> Option<(Vec<Inst>, Vec<Choice>)> {
        let mut code = Vec::new();
        let mut total_cost = 0;
        for &arm in &self.arms {
            let (instructions, cost) = speculated_code(f, arm)?;
            code.extend(instructions);
            total_cost += cost;
        }
        let mut ends = self.arms.iter().filter_map(|&arm| f.terminator(arm));
        let has_hints = ends.any(|last| f.attachment(last, "llvm.loop").is_some());
        if has_hints || has_large_phis(f, self.join) || must_stay(f, self.branch) {
            return None;
        }
        let choices = self.choices(f);
        let join_stays = f.predecessors(self.join).nth(2).is_some();
        let is_worth_it = if join_stays {
            // Less is gained, and one instruction is all that is worth it.
            self.arms.len() == 1
                && code.len() <= 1
                && choices.len() < SELECT_LIMIT
                && !settings.keeps_loop_at(self.join)
        } else {
            total_cost <= ARMS_BUDGET && choices.len() <= SELECT_LIMIT
        };
        is_worth_it.then_some((code, choices))
    }

    /// Gives the phi a select for its entry from the first source, which is the one that stays.
    fn make_select(
        &self,
        f: &mut FunctionEditor,
        (phi, [if_true, if_false]): Choice,
    ) -> Result<()> {
        let condition = f.operand(self.branch, 0);
        let flags = f.flags(phi);
        let select = f
            .before(self.branch)
            .with_flags(flags)
            .select(condition, if_true, if_false)?;
        if let Some(select) = select.as_inst() {
            for name in ["prof", "unpredictable"] {
                f.set_attachment(select, name, f.attachment(self.branch, name))?;
            }
        }
        let entry = f
            .incoming(phi)
            .position(|(_, from)| from == self.sources[0]);
        f.set_operand(phi, 2 * entry.expect("it has that entry"), select)
    }
}

/// An if-then or an if-then-else whose arms only compute values for the phis of their join.
pub(super) fn select_instead(
    f: &mut FunctionEditor,
    settings: &Settings,
    block: Block,
) -> Result<bool> {
    if !settings.speculates {
        return Ok(false);
    }
    let Some(diamond) = Diamond::starting_at(f, block) else {
        return Ok(false);
    };
    let Some((code, choices)) = diamond.plan(f, settings) else {
        return Ok(false);
    };
    hoist(f, &code, diamond.branch)?;
    for choice in choices {
        diamond.make_select(f, choice)?;
    }
    // Control keeps the first way. The second is dropped, and its phi entries with it.
    let condition = f.operand(diamond.branch, 0);
    let first_target = f.targets(diamond.branch).next().expect("it has two");
    branch_only_to(f, diamond.branch, first_target)?;
    // What the arms said of variables no longer depends on the way, and so is no longer true.
    let ends = diamond.arms.iter().filter_map(|&arm| f.terminator(arm));
    for record in Vec::from_iter(ends.flat_map(|last| f.records_before(last))) {
        f.erase_record(record)?;
    }
    if diamond.sources[1] != block {
        f.erase_blocks(&[diamond.sources[1]])?;
    }
    super::erase_if_dead(f, condition).map(|()| true)
}

/// Two branches in a row with a target in common, as `a && b` and `a || b` give: one branch on both
/// conditions will do.
pub(super) fn merge_conditions(
    f: &mut FunctionEditor,
    settings: &Settings,
    block: Block,
) -> Result<bool> {
    if !settings.merges_conditions {
        return Ok(false);
    }
    let Some(first) = f.terminator(block) else {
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
    let other = match common {
        _ if common == if_true => if_false,
        _ if common == if_false => if_true,
        _ => return None,
    };
    let (code, total_cost) = speculated_code(f, next)?;
    let condition_cost = condition
        .as_inst()
        .filter(|inst| code.contains(inst))
        .map_or(0, |_| 1);
    let first = f.terminator(block)?;
    let is_worth_it =
        total_cost <= settings.bonus_instructions + condition_cost && !must_stay(f, first);
    let has_hints = f.attachment(first, "llvm.loop").is_some();
    (is_worth_it
        && !has_hints
        && has_only_known_attachments(f, second)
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
    let old_weights = [first, second].map(|branch| branch_weights(f, branch));
    hoist(f, code, first)?;

    // A `select` does not look at the second condition where the first decides, so poison there
    // does no harm.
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
        let [mut first, second] = old_weights.map(|it| it.map_or([1, 1], |it| [it[0], it[1]]));
        if !goes_on_if_true {
            first.reverse();
        }
        let [onward, direct] = first;
        let mut merged = second.map(|weight| weight.saturating_mul(onward));
        let to_common = &mut merged[usize::from(!common_if_true)];
        let total = second[0].saturating_add(second[1]);
        *to_common = to_common.saturating_add(direct.saturating_mul(total));
        set_branch_weights(f, f.terminator(next).expect("it ends in a branch"), &merged)?;
    }
    Ok(())
}
