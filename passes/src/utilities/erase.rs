//! Erasing what has become needless: dead code, and one of two equal instructions.

use irpipe_ir::{Attributes, FunctionEditor, Inst, Opcode, Place, Result};

use super::{is_trivially_dead, salvage_debug_info};

/// Erases an instruction if it is [trivially dead](is_trivially_dead), and then each operand that is dead without it.
/// Debug records are salvaged. Returns how many instructions went.
#[track_caller]
pub fn erase_dead_code(f: &mut FunctionEditor, inst: Inst) -> Result<usize> {
    let mut pending = smallvec::SmallVec::<[Inst; 8]>::from_elem(inst, 1);
    let mut count = 0;
    while let Some(inst) = pending.pop() {
        if !f.is_erased(inst) && is_trivially_dead(f, inst) {
            pending.extend(f.operands(inst).filter_map(|operand| operand.as_inst()));
            salvage_debug_info(f, inst)?;
            f.erase(inst)?;
            count += 1;
        }
    }
    Ok(count)
}

/// Replaces `gone` by `kept`, which computes the same and dominates its uses, and erases it.
///
/// `kept` now serves both, so it keeps only the flags, attachments and result attributes that both had. Otherwise an
/// `nsw` on one could make the users of the other see poison.
#[track_caller]
pub fn merge_into(f: &mut FunctionEditor, gone: Inst, kept: Inst) -> Result<()> {
    let common_flags = f.flags(kept) & f.flags(gone);
    if common_flags != f.flags(kept) {
        f.set_flags(kept, common_flags)?;
    }

    // `!noundef` is about where `kept` stands, which does not change. With it, the facts on the result are promises too.
    let has_promised = f.attachment(kept, "noundef").is_some();
    let stays = |name: &irpipe_ir::BStr| match &**name {
        b"noundef" | b"DIAssignID" | b"dereferenceable" | b"dereferenceable_or_null" => true,
        b"range" | b"nonnull" | b"align" => has_promised,
        _ => false,
    };
    let differing = f
        .attachments(kept)
        .filter(|&(name, node)| !stays(name) && f.attachment(gone, name) != Some(node));
    for name in Vec::from_iter(differing.map(|(name, _)| name.to_owned())) {
        f.set_attachment(kept, name, None)?;
    }

    if f.opcode(kept) == Opcode::Call && f.opcode(gone) == Opcode::Call {
        let count = f.call_arguments(kept).len();
        for place in (0..count).map(Place::Parameter).chain([Place::Result]) {
            let theirs = f.call_attributes(gone, place);
            if theirs != f.call_attributes(kept, place) {
                let common: Attributes = f
                    .call_attributes(kept, place)
                    .filter(|it| theirs.iter().any(|other| other == it));
                f.set_call_attributes(kept, place, common)?;
            }
        }
    }
    f.replace_all(&[(gone, kept.into())])
}
