//! `break-crit-edges`: gives each edge from a fork to a join a block, where code can run on that edge alone.

use irpipe_ir::{FunctionEditor, Result};

use crate::PassContext;
use crate::utilities::points::split_edge;

crate::function_pass!(
    "break-crit-edges",
    "Splits every critical edge that can be split",
    break_critical_edges
);

pub(super) fn break_critical_edges(
    f: &mut FunctionEditor,
    context: &mut PassContext,
) -> Result<()> {
    // A split leaves the number of edges at both its ends as it was, so the old graph serves throughout.
    let cfg = f.dominator_tree().cfg().clone();
    for block in f.blocks() {
        let Some(terminator) = f
            .terminator(block)
            .filter(|_| cfg.successors(block).len() > 1)
        else {
            continue;
        };
        for (edge, target) in cfg.successors(block).enumerate() {
            if cfg.predecessors(target).len() > 1 && f.can_split_edge(terminator, edge) {
                split_edge(f, terminator, edge, target)?;
                context.count("edges split", 1);
            }
        }
    }
    Ok(())
}
