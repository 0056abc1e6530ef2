//! `reg2mem`: the reverse of `mem2reg`. Afterwards the CFG can be changed without a thought for SSA form.

use irpipe_ir::{Function, FunctionEditor, Inst, Opcode, Result, Type};

use super::break_crit_edges::break_critical_edges;
use crate::PassContext;
use crate::utilities::demote::{can_be_stored, demote_uses};
use crate::utilities::demote_phis;
use crate::utilities::points::{Point, Starts, is_dispatch};

crate::function_pass!(
    "reg2mem",
    "Demotes phis, and values that leave their block, to stack slots",
    reg2mem
);

fn reg2mem(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    break_critical_edges(f, context)?;
    // LLVM leaves this marker below the new slots, and tools that read its output look for it.
    let zero = f.int(Type::I32, 0);
    Point::below_entry_allocas(f)
        .builder(f)
        .named("reg2mem alloca point")
        .located(None)
        .bitcast(zero, Type::I32)?;

    let escaping: Vec<Inst> = f
        .view()
        .instructions()
        .filter(|&inst| leaves_its_block(f, inst))
        .collect();
    let mut starts = Starts::default();
    for &inst in escaping.iter().rev() {
        let uses: Vec<_> = f.uses(inst).collect();
        demote_uses(f, context, &mut starts, inst, &uses, ".reg2mem")?;
    }
    context.count("values demoted", escaping.len());

    let phis: Vec<Inst> = f
        .blocks()
        .rev()
        .flat_map(|block| f.phis(block).rev())
        .filter(|&phi| can_be_stored(f, phi.into()))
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
        && can_be_stored(f, inst.into())
}
