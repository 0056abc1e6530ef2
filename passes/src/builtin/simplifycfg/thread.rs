//! Rules that use what one branch says about the next.

use irpipe_ir::{Block, Function, FunctionEditor, Inst, Op, Opcode, Predicate, Result, Value};

use super::tidy::{phis_stay_local, simplify_phis, value_through};
use super::{Settings, add_edge_like, erase_if_dead, has_large_phis, only_predecessor, phis_agree};
use crate::utilities::{
    branch_only_to, branch_weights, has_only_known_attachments, set_branch_weights,
};

/// Each case that joins a switch is held against those that are there, so a switch grows only this
/// far.
const CASE_LIMIT: usize = 128;

/// A `switch` with one case is a conditional branch.
pub(super) fn shorten_switch(f: &mut FunctionEditor, _: &Settings, block: Block) -> Result<bool> {
    let Some(switch) = f.terminator(block) else {
        return Ok(false);
    };
    let Op::Switch { value, default, .. } = f.op(switch) else {
        return Ok(false);
    };
    let (1, Some((case, target))) = (f.cases(switch).len(), f.cases(switch).next()) else {
        return Ok(false);
    };
    // A default that cannot be reached leaves nothing to test.
    if f.first_non_phi(default)
        .is_some_and(|first| f.opcode(first) == Opcode::Unreachable)
    {
        branch_only_to(f, switch, target)?;
        return erase_if_dead(f, value).map(|()| true);
    }
    let weights = branch_weights(f, switch);
    let attachments = Vec::from_iter(
        f.attachments(switch)
            .map(|(name, node)| (name.to_vec(), node)),
    );
    let mut b = f.before(switch);
    let is_case = b.named("cond").icmp(Predicate::Eq, value, case)?;
    let branch = b.cond_br(is_case, target, default)?;
    f.erase(switch)?;
    for (name, node) in attachments {
        f.set_attachment(branch, name, Some(node))?;
    }
    if let Some(weights) = weights {
        set_branch_weights(f, branch, &[weights[1], weights[0]])?;
    }
    Ok(true)
}

/// A terminator that compares one integer with constants, read as a switch.
struct Dispatch {
    terminator: Inst,
    value: Value,
    cases: Vec<(Value, Block)>,
    default: Block,
}

impl Dispatch {
    fn of(f: &Function, block: Block) -> Option<Self> {
        // Weights and pragmas would have to be merged too.
        let terminator = f
            .terminator(block)
            .filter(|&last| f.attachments(last).len() == 0)?;
        match f.op(terminator) {
            Op::Switch { value, default, .. } if f.cases(terminator).len() < CASE_LIMIT => {
                Some(Self {
                    terminator,
                    value,
                    cases: f.cases(terminator).collect(),
                    default,
                })
            }
            Op::CondBr {
                condition,
                if_true,
                if_false,
                ..
            } => {
                let comparison = condition
                    .as_inst()
                    .filter(|&inst| f.uses(inst).nth(1).is_none())?;
                let Op::ICmp {
                    predicate,
                    lhs,
                    rhs,
                    ..
                } = f.op(comparison)
                else {
                    return None;
                };
                let (equal, default) = match predicate {
                    Predicate::Eq => (if_true, if_false),
                    Predicate::Ne => (if_false, if_true),
                    _ => return None,
                };
                f.as_int(rhs).map(|_| Self {
                    terminator,
                    value: lhs,
                    cases: vec![(rhs, equal)],
                    default,
                })
            }
            _ => None,
        }
    }
}

/// `if (x == 1) ... else if (x == 2) ...` is one switch.
pub(super) fn join_comparisons(f: &mut FunctionEditor, _: &Settings, block: Block) -> Result<bool> {
    let Some(first) = Dispatch::of(f, block) else {
        return Ok(false);
    };
    let next = first.default;
    let Some(second) = only_predecessor(f, next).and_then(|_| Dispatch::of(f, next)) else {
        return Ok(false);
    };
    let only_decides = f.view().instructions_in(next).all(|inst| {
        inst == second.terminator
            || f.opcode(second.terminator) == Opcode::Br && f.operand(second.terminator, 0) == inst
    });
    let is_safe = |target| target != next && phis_agree(f, target, block, next);
    if second.value != first.value
        || first.value.is_constant()
        || !only_decides
        || !f.successors(next).all(is_safe)
    {
        return Ok(false);
    }

    let mut cases = first.cases;
    let known = cases.len();
    for (case, target) in second.cases {
        if cases[..known].iter().all(|&(earlier, _)| earlier != case) {
            add_edge_like(f, target, block, next)?;
            cases.push((case, target));
        }
    }
    add_edge_like(f, second.default, block, next)?;
    let old_condition = f.operand(first.terminator, 0);
    f.before(first.terminator)
        .switch(first.value, second.default, &cases)?;
    f.erase(first.terminator)?;
    f.erase_blocks(&[next])?;
    erase_if_dead(f, old_condition).map(|()| true)
}

/// A block that only branches on one of its phis: where that phi gets a constant, the outcome is
/// known on the way in.
pub(super) fn thread_constant_phi(
    f: &mut FunctionEditor,
    settings: &Settings,
    block: Block,
) -> Result<bool> {
    let Some(branch) = f.first_non_phi(block) else {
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
    let Some(phi) = condition
        .as_inst()
        .filter(|&inst| f.block_of(inst) == block)
    else {
        return Ok(false);
    };
    // Threading past the header of a loop would give the loop a second way in.
    let is_in_the_way = [block, if_true, if_false]
        .iter()
        .any(|&it| has_large_phis(f, it))
        || settings.keeps_loop_at(block)
        || [if_true, if_false].contains(&block)
        || f.attachment(branch, "llvm.loop").is_some()
        || !has_only_known_attachments(f, branch);
    if is_in_the_way || !phis_stay_local(f, block, branch) {
        return Ok(false);
    }
    let is_plain_branch = |source| {
        f.terminator(source)
            .is_some_and(|last| f.opcode(last) == Opcode::Br)
    };
    let movable = f
        .incoming(phi)
        .filter(|&(value, source)| value.is_constant() && is_plain_branch(source));
    let known = movable
        .filter_map(|(value, source)| Some((f.as_bool(value)?, source)))
        .next();
    let Some((truth, source)) = known else {
        return Ok(false);
    };
    let target = if truth { if_true } else { if_false };
    bypass(f, source, block, target)?;
    if f.predecessors(block).next().is_some() {
        simplify_phis(f, block)?;
    }
    Ok(true)
}

/// Sends the edge from `source` to `block` straight on to `target`.
fn bypass(f: &mut FunctionEditor, mut source: Block, block: Block, target: Block) -> Result<()> {
    let edge_from = |f: &Function, source| {
        let terminator = f.terminator(source).expect("it has an edge");
        (
            terminator,
            f.targets(terminator)
                .position(|it| it == block)
                .expect("it goes to the block"),
        )
    };
    // A source that goes to the target already, or here twice, needs an edge that the phis can tell
    // apart.
    if f.successors(source)
        .filter(|&it| it == target || it == block)
        .nth(1)
        .is_some()
    {
        let (terminator, edge) = edge_from(f, source);
        source = f.split_edge(terminator, edge, "")?;
    }
    for later in f.phis(target) {
        let value = value_through(f, later, block, source);
        f.add_incoming(later, value, source)?;
    }
    for own in f.phis(block) {
        f.remove_incoming(own, &[source])?;
    }
    let (terminator, edge) = edge_from(f, source);
    f.set_target(terminator, edge, target)
}
