//! Keeps a copy of each named value of a loop in a stack slot: first as it is often written, and then right.

use irpipe::prelude::*;
use irpipe::utilities::can_be_stored;

irpipe::loop_pass!(
    "copy-loop-values-early",
    "Stores them before they are computed",
    wrong
);
irpipe::loop_pass!(
    "copy-loop-values",
    "Stores each named value of a loop",
    right
);

/// Stores everything in the loop's first block. Most of the values have not been computed there.
fn wrong(l: &mut LoopEditor) -> Result<()> {
    let header = l.header();
    for inst in named_values(l) {
        let ty = l.type_of(inst);
        let slot = l.entry_alloca(ty, "copy")?;
        l.at_start(header).store(inst, slot)?;
    }
    Ok(())
}

/// Stores each value as soon as it exists.
fn right(l: &mut LoopEditor) -> Result<()> {
    for inst in named_values(l) {
        let ty = l.type_of(inst);
        let slot = l.entry_alloca(ty, "copy")?;
        l.after_definition(inst)?.store(inst, slot)?;
    }
    Ok(())
}

/// An inner loop has had its own turn. The result of an `invoke` may exist only outside the loop.
fn named_values(l: &LoopEditor) -> Vec<Inst> {
    let own = l.own_blocks().flat_map(|block| l.instructions_in(block));
    own.filter(|&inst| {
        !l.name_of(inst).is_empty() && can_be_stored(l, inst) && !l.opcode(inst).is_terminator()
    })
    .collect()
}
