//! `reg2mem`: the reverse of `mem2reg`. Afterwards the CFG can be changed without a thought for SSA
//! form.

use irpipe_ir::{Function, FunctionEditor, Inst, Opcode, Result, Type};

use crate::PassContext;
use crate::utilities::{
    BlockStarts, InsertPoint, can_be_stored, demote_phis, demote_uses, is_coroutine, is_dispatch,
    split_critical_edges,
};

crate::function_pass!(
    "reg2mem",
    "Demotes phis, and values that leave their block, to stack slots",
    reg2mem
);

fn reg2mem(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    // A coroutine's slots move to a frame that may be gone by the time that a value is loaded
    // again.
    if is_coroutine(f) {
        return Ok(());
    }
    context.count("edges split", split_critical_edges(f)?);
    // LLVM leaves this marker below the new slots, and tools that read its output look for it.
    let zero = f.int(Type::I32, 0);
    InsertPoint::below_entry_allocas(f)
        .builder(f)
        .named("reg2mem alloca point")
        .located(None)
        .bitcast(zero, Type::I32)?;

    let escaping: Vec<Inst> = f
        .view()
        .instructions()
        .filter(|&inst| leaves_its_block(f, inst))
        .collect();
    let mut starts = BlockStarts::default();
    for &inst in escaping.iter().rev() {
        let uses: Vec<_> = f.uses(inst).collect();
        demote_uses(f, context, &mut starts, inst, &uses, ".reg2mem")?;
    }
    context.count("values demoted", escaping.len());

    let phis: Vec<Inst> = f
        .blocks()
        .rev()
        .flat_map(|block| f.phis(block).rev())
        .filter(|&phi| can_be_stored(f, phi))
        .collect();
    context.count("phis demoted", phis.len());
    demote_phis(f, context, &phis)
}

fn leaves_its_block(f: &Function, inst: Inst) -> bool {
    let block = f.block_of(inst);
    let is_exempt = match f.opcode(inst) {
        Opcode::Alloca => block == f.entry(),
        // `demote_phis` gives these a slot of this kind too.
        Opcode::Phi => is_dispatch(f, block),
        _ => false,
    };
    !is_exempt
        && f.uses(inst)
            .any(|found| f.block_of(found.user()) != block || f.opcode(found.user()) == Opcode::Phi)
        && can_be_stored(f, inst)
}
