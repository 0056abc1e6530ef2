//! `hoist-allocas`: moves allocas to the entry block, where they are part of the frame and `mem2reg` sees them.

use irpipe_ir::{FunctionEditor, Inst, Result};

use crate::PassContext;
use crate::analysis::components::Components;
use crate::analysis::pointers::{Access, Trace, fixed_size};
use crate::utilities::points::Point;

crate::function_pass!(
    "hoist-allocas",
    "Moves fixed-size allocas to the entry block where that is safe",
    hoist_allocas
);

fn hoist_allocas(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let later = f
        .view()
        .blocks()
        .skip(1)
        .flat_map(|block| f.view().instructions_in(block));
    let mut allocas: Vec<Inst> = later
        .filter(|&inst| fixed_size(f, inst).is_some())
        .collect();
    allocas.retain(|&alloca| {
        // An alloca in a cycle makes a new slot each time. One will do only if no old address can still be at hand.
        let is_safe = !context
            .analysis::<Components>(f)
            .can_repeat(f.block_of(alloca))
            || Trace::new(f, alloca, usize::MAX).is_some_and(|trace| !trace.has(Access::Escape));
        if !is_safe {
            context.remark(
                f,
                alloca,
                "not hoisted: its address may be kept from one iteration to the next",
            );
        }
        is_safe
    });
    context.count("allocas hoisted", allocas.len());
    let mut builder = Point::below_entry_allocas(f).builder(f);
    allocas
        .into_iter()
        .try_for_each(|alloca| builder.move_here(alloca))
}
