//! Control-flow flattening: every branch goes back to one dispatcher, and a variable says where to go from there.

use irpipe::prelude::*;
use irpipe::utilities::{demote_phis, demote_value, has_hidden_control_flow};

irpipe::function_pass!("flatten", "Leads every branch through one switch", run);

fn run(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    if !can_flatten(f) {
        return Ok(());
    }
    demote_all(f, context)?;

    let state = f.entry_alloca(Type::I32, "state")?;
    let blocks: Vec<Block> = f.blocks().collect();
    let number = |f: &Function, block: Block| f.int(Type::I32, block.index() as i64);
    let cases: Vec<_> = blocks[1..]
        .iter()
        .map(|&block| (number(f, block), block))
        .collect();
    let dispatcher = f.add_block("dispatch");
    let mut b = f.at_end(dispatcher);
    let next = b.load(Type::I32, state)?;
    b.switch(next, blocks[1], &cases[1..])?;

    for branch in blocks
        .iter()
        .filter_map(|&block| f.terminator(block))
        .collect::<Vec<_>>()
    {
        let mut b = f.before(branch);
        let next = match b.op(branch) {
            Op::Br { target, .. } => number(&b, target),
            Op::CondBr {
                condition,
                if_true,
                if_false,
                ..
            } => {
                let [if_true, if_false] = [if_true, if_false].map(|target| number(&b, target));
                b.select(condition, if_true, if_false)?
            }
            _ => continue,
        };
        b.store(next, state)?;
        b.br(dispatcher)?;
        f.erase(branch)?;
    }
    context.count("functions flattened", 1);
    Ok(())
}

/// An exception pad can be reached only by unwinding, and a late alloca must stay above its lifetime markers.
fn can_flatten(f: &Function) -> bool {
    let is_in_the_way = |inst| {
        f.opcode(inst).is_pad()
            || f.opcode(inst) == Opcode::CallBr
            || f.type_of(inst) == Type::TOKEN
            || f.opcode(inst) == Opcode::Alloca && f.block_of(inst) != f.entry()
    };
    f.blocks().count() > 2 && !f.instructions().any(is_in_the_way) && !has_hidden_control_flow(f)
}

/// Afterwards only the entry block dominates any other, so all that crosses from block to block must be in memory.
fn demote_all(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let phis: Vec<Inst> = f
        .instructions()
        .filter(|&inst| f.opcode(inst) == Opcode::Phi)
        .collect();
    demote_phis(f, context, &phis)?;
    for inst in f.instructions() {
        let home = f.block_of(inst);
        if home != f.entry() && f.uses(inst).any(|it| f.block_of(it.user()) != home) {
            demote_value(f, context, inst)?;
        }
    }
    Ok(())
}
