//! Moves what is the same in every iteration, and harmless, in front of the loop.

use irpipe::prelude::*;
use irpipe::utilities::{AliasAnalysis, MemoryRange};
use irpipe::utilities::{drop_conditional_facts, is_safe_to_speculate};

irpipe::loop_pass!("simple-licm", "Hoists invariant code", run);

fn run(l: &mut LoopEditor, context: &mut PassContext) -> Result<()> {
    let end_of_preheader = l.terminator(l.preheader()).expect("it ends in a branch");
    let mut aliases = AliasAnalysis::default();
    for inst in l.instructions() {
        if !is_safe_to_speculate(l, inst) || !l.operands(inst).all(|it| l.is_invariant(it)) {
            continue;
        }
        if let Some(read) = MemoryRange::of(l, inst)
            && l.instructions().any(|it| aliases.may_modify(l, it, &read))
        {
            continue;
        }
        drop_conditional_facts(l, inst)?;
        l.before(end_of_preheader).move_here(inst)?;
        context.count("instructions hoisted", 1);
    }
    Ok(())
}
