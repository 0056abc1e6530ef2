//! `loop-simplify` and `lcssa`: the two forms that loop passes get their loops in, as passes of their own.

use irpipe_ir::analysis::Loops;
use irpipe_ir::{FunctionEditor, Result};

use crate::PassContext;
use crate::utilities::{form_lcssa, lcssa_violations, simplify_loops, unsimplified_loops};

crate::function_pass!(
    "loop-simplify",
    "Gives each loop a preheader, one latch and exits of its own",
    loop_simplify
);
crate::function_pass!(
    "lcssa",
    "Leads each value out of its loop through a phi",
    lcssa
);

fn loop_simplify(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let added = simplify_loops(f, context)?;
    context.count("blocks inserted", added);
    if context.wants_remarks() {
        for (header, defect) in unsimplified_loops(f, &context.analysis::<Loops>(f)) {
            let first = f.first_non_phi(header).expect("a block has a terminator");
            context.remark(
                f,
                first,
                format_args!("this loop has an edge that cannot be split, so {defect}"),
            );
        }
    }
    Ok(())
}

fn lcssa(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    if context.wants_remarks() {
        for (_, found) in lcssa_violations(f, &context.analysis::<Loops>(f)) {
            context.remark(f, found.user(), "this gets a value of a loop through a phi");
        }
    }
    let added = form_lcssa(f, context)?;
    context.count("phis inserted", added);
    Ok(())
}
