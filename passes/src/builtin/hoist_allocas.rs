//! `hoist-allocas`: moves allocas to the entry block, where they are part of the frame and
//! `mem2reg` sees them.

use irpipe_ir::{FunctionEditor, Inst, IntrinsicKind, Result};

use crate::PassContext;
use crate::utilities::{
    Cycles, InsertPoint, PointerUse, PointerUses, fixed_size, has_only_known_attachments,
    intrinsic_kind, is_coroutine,
};

crate::function_pass!(
    "hoist-allocas",
    "Moves fixed-size allocas to the entry block where that is safe",
    hoist_allocas
);

/// A hoisted slot takes room on every call, also where its block never runs. So the frame grows by
/// no more than this many bytes.
const FRAME_GROWTH_LIMIT: u64 = 64 << 10;

fn hoist_allocas(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let later = f
        .view()
        .blocks()
        .skip(1)
        .flat_map(|block| f.view().instructions_in(block));
    let is_plain =
        |&inst: &Inst| fixed_size(f, inst).is_some() && has_only_known_attachments(f, inst);
    let allocas: Vec<Inst> = later.filter(is_plain).collect();
    // Where an alloca of a coroutine stands decides whether it moves to the coroutine's frame.
    if allocas.is_empty() || is_coroutine(f) {
        return Ok(());
    }
    let cycles = context.analysis::<Cycles>(f);
    let mut room = FRAME_GROWTH_LIMIT;
    let mut hoisted = Vec::new();
    for alloca in allocas {
        let Some(room_left) = fixed_size(f, alloca).and_then(|size| room.checked_sub(size)) else {
            context.remark(f, alloca, "not hoisted: the frame would grow too large");
            continue;
        };
        if cycles.can_repeat(f.block_of(alloca)) && !reuse_slot(f, alloca)? {
            context.remark(
                f,
                alloca,
                "not hoisted: its address may be kept from one iteration to the next",
            );
            continue;
        }
        room = room_left;
        hoisted.push(alloca);
    }
    context.count("allocas hoisted", hoisted.len());
    let mut builder = InsertPoint::below_entry_allocas(f).builder(f);
    hoisted
        .into_iter()
        .try_for_each(|alloca| builder.move_here(alloca))
}

/// An alloca in a cycle makes a new slot each time. This makes one slot fit to serve them all, and
/// returns whether it can: no old address may still be at hand.
fn reuse_slot(f: &mut FunctionEditor, alloca: Inst) -> Result<bool> {
    let Some(uses) = PointerUses::new(f, alloca, usize::MAX).filter(|uses| !uses.escapes()) else {
        return Ok(false);
    };
    // With no marker to start its life, only running the alloca again would undo one that ends it.
    let markers = uses.iter().filter(|&(_, kind)| kind == PointerUse::Marker);
    let markers = Vec::from_iter(markers.map(|(marker, _)| marker));
    let starts = |&marker: &Inst| intrinsic_kind(f, marker) == Some(IntrinsicKind::LifetimeStart);
    if !markers.iter().any(starts) {
        f.erase_all(&markers)?;
    }
    Ok(true)
}
