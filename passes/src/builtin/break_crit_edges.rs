//! `break-crit-edges`: gives each edge from a fork to a join a block, where code can run on that
//! edge alone.

use irpipe_ir::{FunctionEditor, Result};

use crate::PassContext;
use crate::utilities::split_critical_edges;

crate::function_pass!(
    "break-crit-edges",
    "Splits every critical edge that can be split",
    break_critical_edges
);

fn break_critical_edges(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    context.count("edges split", split_critical_edges(f)?);
    Ok(())
}
