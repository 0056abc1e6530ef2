//! `hoist-allocas`: moves allocas to the entry block, where they are part of the frame and `mem2reg` sees them.

use irpipe_ir::{FunctionEditor, Inst, Result};

use crate::PassContext;
use crate::utilities::{
    Cycles, InsertPoint, PointerUses, fixed_size, has_only_known_attachments, is_coroutine,
};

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
    let is_plain =
        |&inst: &Inst| fixed_size(f, inst).is_some() && has_only_known_attachments(f, inst);
    let mut allocas: Vec<Inst> = later.filter(is_plain).collect();
    // Where an alloca of a coroutine stands decides whether it moves to the coroutine's frame.
    if allocas.is_empty() || is_coroutine(f) {
        return Ok(());
    }
    allocas.retain(|&alloca| {
        // An alloca in a cycle makes a new slot each time. One will do only if no old address can still be at hand.
        let is_safe = !context.analysis::<Cycles>(f).can_repeat(f.block_of(alloca))
            || PointerUses::new(f, alloca, usize::MAX).is_some_and(|uses| !uses.escapes());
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
    let mut builder = InsertPoint::below_entry_allocas(f).builder(f);
    allocas
        .into_iter()
        .try_for_each(|alloca| builder.move_here(alloca))
}
