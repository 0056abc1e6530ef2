//! `mem2reg`: promotes the allocas of the entry block to SSA values.

use irpipe_ir::{FunctionEditor, Inst, Opcode, Result};

use crate::PassContext;
use crate::analysis::pointers::base_of;
use crate::utilities::is_promotable;
use crate::utilities::points::order_in_block;
use crate::utilities::promote::Promoter;

crate::function_pass!("mem2reg", "Promotes stack slots to SSA values", mem2reg);

fn mem2reg(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let entry = f.entry();
    let mut promoter = Promoter::default();
    let mut candidates: Vec<Inst> = f
        .view()
        .instructions_in(entry)
        .filter(|&inst| f.opcode(inst) == Opcode::Alloca)
        .collect();
    loop {
        candidates.retain(|&alloca| is_promotable(f, alloca));
        if candidates.is_empty() {
            return Ok(());
        }
        // A slot whose address was kept in a promoted one may be promotable now. No other has changed.
        let released = promoter.promote(f, context, candidates)?;
        let bases = released
            .into_iter()
            .filter_map(|pointer| base_of(f, pointer).as_inst());
        candidates = bases
            .filter(|&inst| f.opcode(inst) == Opcode::Alloca && f.block_of(inst) == entry)
            .collect();
        candidates.retain(|&alloca| !f.is_erased(alloca));
        candidates.sort_unstable_by(|&first, &second| order_in_block(f, first, second));
        candidates.dedup();
    }
}
