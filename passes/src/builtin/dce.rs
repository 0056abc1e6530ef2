//! `dce`: erases instructions whose result is unused and that do nothing else.

use irpipe_ir::{FunctionEditor, Result};

use crate::PassContext;
use crate::utilities::{is_trivially_dead, salvage_debug_info};

crate::function_pass!("dce", "Erases unused instructions that have no effect", dce);

fn dce(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let mut pending = Vec::new();
    for inst in f.instructions() {
        pending.push(inst);
        while let Some(inst) = pending.pop() {
            if !f.is_erased(inst) && is_trivially_dead(f, inst) {
                pending.extend(f.operands(inst).filter_map(|operand| operand.as_inst()));
                salvage_debug_info(f, inst)?;
                f.erase(inst)?;
                context.count("instructions erased", 1);
            }
        }
    }
    Ok(())
}
