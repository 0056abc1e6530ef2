//! Simplifies an inlined body for the arguments that it was given. The blocks that constants rule
//! out at once were never copied, and this drops those that take more to see.
//!
//! This happens while the body still stands apart, so the work is in proportion to the callee and
//! not to the caller. Nothing leads to the body yet, so nothing here may ask the caller's dominator
//! tree.

use irpipe_ir::{Block, FunctionEditor, Inst, Opcode, Result, Set, Value};

use crate::utilities::{
    fold_terminator, has_side_effects, merge_into_predecessor, only_incoming_value,
    simplify_instruction,
};

/// The first of `blocks` is the copy of the entry block. Those that go are taken off the list.
#[track_caller]
pub(super) fn prune(f: &mut FunctionEditor, blocks: &mut Vec<Block>) -> Result<()> {
    /// Each round reads the whole body, so a chain of phis that fall one by one is left to later
    /// passes.
    const MOST_ROUNDS: usize = 8;

    for _ in 0..MOST_ROUNDS {
        let reached = simplify_reachable(f, blocks[0])?;
        let dead = Vec::from_iter(
            blocks
                .iter()
                .copied()
                .filter(|block| !reached.contains(block)),
        );
        f.erase_blocks(&dead)?;
        for &block in reached.iter().skip(1) {
            merge_into_predecessor(f, block)?;
        }
        blocks.retain(|&block| !f.is_erased(block));
        // With the dead blocks go entries of phis, and so another round may find more.
        if dead.is_empty() {
            break;
        }
    }
    Ok(())
}

/// Simplifies each block that can be reached, before it looks where that block leads. Returns those
/// blocks.
#[track_caller]
fn simplify_reachable(f: &mut FunctionEditor, entry: Block) -> Result<Set<Block>> {
    let mut reached = Set::from_iter([entry]);
    let mut next = 0;
    while let Some(&block) = reached.get_index(next) {
        next += 1;
        for inst in f.instructions_in(block) {
            simplify(f, inst)?;
        }
        let chooser = f.terminator(block).and_then(|last| f.operands(last).next());
        if chooser.is_some_and(Value::is_constant) {
            fold_terminator(f, block)?;
        }
        reached.extend(f.successors(block));
    }
    Ok(reached)
}

#[track_caller]
fn simplify(f: &mut FunctionEditor, inst: Inst) -> Result<()> {
    let simpler = match f.opcode(inst) {
        Opcode::Phi => only_incoming_value(f, inst),
        _ => simplify_instruction(f, inst),
    };
    match simpler {
        Some(simpler) if has_side_effects(f, inst) => f.replace_uses(inst, simpler),
        Some(simpler) => f.replace_all(&[(inst, simpler)]),
        None => Ok(()),
    }
}
