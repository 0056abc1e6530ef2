//! `mem2reg`: promotes the allocas of the entry block to SSA values.

use irpipe_ir::{FunctionEditor, Inst, Opcode, Result};

use crate::PassContext;
use crate::utilities::Promoter;

crate::function_pass!("mem2reg", "Promotes stack slots to SSA values", mem2reg);

fn mem2reg(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let entry = f.view().instructions_in(f.entry());
    let mut candidates: Vec<Inst> = entry
        .filter(|&inst| f.opcode(inst) == Opcode::Alloca)
        .collect();
    let mut promoter = Promoter::default();
    // A slot whose address was kept in another is free to go once that one has.
    while !candidates.is_empty() {
        candidates = promoter.promote(f, context, candidates)?;
    }
    Ok(())
}
