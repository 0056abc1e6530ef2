//! Unrolls in full each small loop whose trip count is a constant.

use irpipe::prelude::*;
use irpipe::utilities::{ScalarEvolution, end_with_unreachable, form_lcssa};
use irpipe::utilities::{remove_unreachable_blocks, simplify_loops};

irpipe::loop_pass!("unroll", "Unrolls small loops in full", run);

/// How many instructions an unrolled loop may have.
const SIZE_LIMIT: u64 = 400;

fn run(l: &mut LoopEditor, context: &mut PassContext) -> Result<()> {
    let evolution = context.analysis::<ScalarEvolution>(l);
    let Some(trips) = evolution.trip_count(l.header()) else {
        return Ok(());
    };
    let size = trips.saturating_mul(l.instructions().len() as u64);
    if size > SIZE_LIMIT || l.has_hint("llvm.loop.unroll.disable") {
        return Ok(());
    }
    for _ in 0..trips {
        if l.peel()?.is_none() {
            return Ok(());
        }
    }
    // All iterations now come before the loop, so nothing enters that.
    let entering = l.terminator(l.preheader()).expect("it ends in a branch");
    end_with_unreachable(l, entering)?;
    remove_unreachable_blocks(l)?;
    // What led only there is no longer part of an outer loop.
    simplify_loops(l, context)?;
    form_lcssa(l, context)?;
    context.count("loops unrolled", 1);
    Ok(())
}
