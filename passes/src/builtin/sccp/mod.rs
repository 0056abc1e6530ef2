//! `sccp`: sparse conditional constant propagation (Wegman and Zadeck, "Constant propagation with
//! conditional branches", 1991), with ranges of integers.
//!
//! It starts from the hope that no block runs and no value is known to vary, and gives that up only
//! as far as it must. So it finds constants that a pessimistic pass cannot, such as one that a loop
//! would change only in a branch which is taken only if it has changed.
//!
//! `solver.rs` finds the facts. This file acts on them: first on values, and then on edges.

mod solver;

use irpipe_ir::{Block, Flags, Function, FunctionEditor, Inst, Op, Opcode, Result, Set, Value};

use crate::PassContext;
use crate::utilities::{
    ValueRange, branch_only_to, branch_weights, is_trivially_dead, only_incoming_value,
    remove_cases, remove_incoming_edge, remove_unreachable_blocks, set_branch_weights,
    simplify_instruction,
};
use solver::Solver;

crate::function_pass!(
    "sccp",
    "Propagates constants along the edges that can be taken",
    sccp
);

fn sccp(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let mut solver = Solver::solve(f);
    let (running, dead): (Vec<Block>, Vec<Block>) =
        f.blocks().partition(|&block| solver.runs(block));

    // What is known below a branch rests on the CFG and on the branch's condition, so the edges are
    // judged first.
    let terminators = running.iter().filter_map(|&block| f.terminator(block));
    let with_edges =
        terminators.map(|terminator| (terminator, solver.possible_edges(f, terminator)));
    let narrowed = Vec::from_iter(with_edges.filter(|(_, edges)| edges.contains(&false)));

    for &block in &running {
        for inst in f.instructions_in(block) {
            simplify(f, inst, &mut solver, context)?;
        }
    }

    let mut losing_edges = Set::from_iter(dead.iter().flat_map(|&block| f.successors(block)));
    let mut nowhere = None;
    for (terminator, edges) in narrowed {
        let targets = f.targets(terminator).zip(&edges);
        losing_edges
            .extend(targets.filter_map(|(target, is_possible)| (!is_possible).then_some(target)));
        keep_edges(f, terminator, &edges, &mut nowhere)?;
    }
    let removed = remove_unreachable_blocks(f)?;
    context.count("blocks removed", removed);
    for block in losing_edges {
        if !f.is_erased(block) {
            remove_phis_of_one_value(f, block)?;
        }
    }
    Ok(())
}

fn simplify(
    f: &mut FunctionEditor,
    inst: Inst,
    solver: &mut Solver,
    context: &mut PassContext,
) -> Result<()> {
    if let Some(constant) = solver.constant(inst).or_else(|| undefined_load(f, inst)) {
        let remark = std::fmt::from_fn(|out| write!(out, "this is always {}", f.display(constant)));
        context.remark(f, inst, remark);
        context.count("instructions found constant", 1);
        f.replace_uses(inst, constant)?;
        if is_trivially_dead(f, inst) {
            f.erase(inst)?;
        }
    } else if let Some(unmasked) = without_needless_mask(f, inst, solver) {
        context.count("masks removed", 1);
        f.replace_all(&[(inst, unmasked)])?;
    } else if let Some(opcode) = unsigned_opcode(f, inst, solver) {
        context.count("signed operations made unsigned", 1);
        let unsigned = with_opcode(f, inst, opcode)?;
        if let Some(unsigned) = unsigned.as_inst() {
            solver.inherit(inst, unsigned);
        }
        f.replace(inst, unsigned)?;
    }
    Ok(())
}

/// What a load of the padding of a constant gives. The solver does not take `undef` for a constant.
fn undefined_load(f: &Function, inst: Inst) -> Option<Value> {
    let reads_global = matches!(f.op(inst), Op::Load { pointer, .. } if pointer.is_constant());
    reads_global.then(|| simplify_instruction(f, inst))?
}

/// The operand of an `and` that clears only bits which are clear already.
fn without_needless_mask(f: &Function, inst: Inst, solver: &Solver) -> Option<Value> {
    let Op::And {
        lhs: value, rhs, ..
    } = f.op(inst)
    else {
        return None;
    };
    let mask = ValueRange::of_constant(f, rhs)?;
    solver
        .range_at(f, inst, value)?
        .is_kept_by(mask)
        .then_some(value)
}

/// For a signed operation on values that are never negative, the unsigned one, which later passes
/// and most processors like better.
fn unsigned_opcode(f: &Function, inst: Inst, solver: &Solver) -> Option<Opcode> {
    let (opcode, signed_operands) = match f.opcode(inst) {
        Opcode::SExt => (Opcode::ZExt, 1),
        Opcode::SIToFP => (Opcode::UIToFP, 1),
        Opcode::AShr => (Opcode::LShr, 1),
        Opcode::SDiv => (Opcode::UDiv, 2),
        Opcode::SRem => (Opcode::URem, 2),
        _ => return None,
    };
    let is_non_negative = |value| {
        solver
            .range_at(f, inst, value)
            .is_some_and(|range| range.signed_min() >= 0)
    };
    f.operands(inst)
        .take(signed_operands)
        .all(is_non_negative)
        .then_some(opcode)
}

/// Builds a cast or a binary operation again, with another opcode.
fn with_opcode(f: &mut FunctionEditor, inst: Inst, opcode: Opcode) -> Result<Value> {
    let exact = f.flags(inst) & Flags::EXACT;
    match f.op(inst) {
        Op::Cast { value, to, .. } => f.before(inst).cast(opcode, value, to),
        Op::SDiv { lhs, rhs, .. } | Op::SRem { lhs, rhs, .. } | Op::AShr { lhs, rhs, .. } => {
            f.before(inst).with_flags(exact).binary(opcode, lhs, rhs)
        }
        _ => unreachable!("no other operation has an unsigned form"),
    }
}

/// Removes the edges of a branch or a switch that are not possible. A switch must have a default,
/// so those that need none share one block, `nowhere`, that holds an `unreachable`.
fn keep_edges(
    f: &mut FunctionEditor,
    terminator: Inst,
    is_possible: &[bool],
    nowhere: &mut Option<Block>,
) -> Result<()> {
    let targets = f.targets(terminator).zip(is_possible);
    let kept =
        Set::from_iter(targets.filter_map(|(target, is_possible)| is_possible.then_some(target)));
    if kept.len() == 1 {
        return branch_only_to(f, terminator, kept[0]).map(drop);
    }
    let Op::Switch { default, .. } = f.op(terminator) else {
        return Ok(());
    };
    let mut cases = is_possible[1..].iter();
    remove_cases(f, terminator, |_, _| cases.next() == Some(&false))?;
    if !is_possible[0] {
        let source = f.block_of(terminator);
        if nowhere.is_none() {
            let block = f.add_block_after(source, "default.unreachable")?;
            f.at_end(block).unreachable()?;
            *nowhere = Some(block);
        }
        if let Some(mut weights) = branch_weights(f, terminator) {
            weights[0] = 0;
            set_branch_weights(f, terminator, &weights)?;
        }
        remove_incoming_edge(f, source, default)?;
        f.set_target(terminator, 0, nowhere.expect("it has just been made"))?;
    }
    Ok(())
}

fn remove_phis_of_one_value(f: &mut FunctionEditor, block: Block) -> Result<()> {
    for phi in f.phis(block) {
        if let Some(only) = only_incoming_value(f, phi) {
            f.replace_all(&[(phi, only)])?;
        }
    }
    Ok(())
}
