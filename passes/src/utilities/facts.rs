//! Taking from an instruction the flags, metadata and attributes that no longer hold, once it has
//! been moved or serves for another.

use irpipe_ir::semantics::{attributes_when_speculated, survives_merging, survives_speculation};
use irpipe_ir::{
    Attributes, Code, Diagnostic, Function, FunctionEditor, Inst, Metadata, Place, Result,
};

use super::can_merge;

/// Drops the metadata and call attributes that may hold only where an instruction used to run, and
/// that would be undefined behaviour elsewhere. Those that only make its result poison stay.
#[track_caller]
pub fn drop_conditional_facts(f: &mut FunctionEditor, inst: Inst) -> Result<()> {
    retain_attachments(f, inst, |_, name, _| survives_speculation(name))?;
    for place in value_places(f, inst) {
        let left = attributes_when_speculated(f.call_attributes(inst, place));
        update_attributes(f, inst, place, left)?;
    }
    Ok(())
}

/// Replaces `gone` by `kept`, which computes the same and dominates its uses, and erases it. It is
/// an error unless they [can be merged](can_merge).
///
/// `kept` now serves both, so it keeps only the flags, attachments and attributes that both had.
/// Otherwise an `nsw` on one could make the users of the other see poison.
#[track_caller]
pub fn merge_into(f: &mut FunctionEditor, gone: Inst, kept: Inst) -> Result<()> {
    if !can_merge(f, gone, kept) {
        let message = format!(
            "cannot merge `{}` into `{}`",
            f.display_inst(gone),
            f.display_inst(kept)
        );
        let error = Diagnostic::error(Code::InvalidEdit, message);
        return Err(error.help("skip the pairs that `can_merge` refuses"));
    }
    let common_flags = f.flags(kept) & f.flags(gone);
    if common_flags != f.flags(kept) {
        f.set_flags(kept, common_flags)?;
    }
    retain_attachments(f, kept, |f, name, node| {
        f.attachment(gone, name) == Some(node) || survives_merging(f, kept, name)
    })?;
    for place in value_places(f, kept) {
        let theirs = f.call_attributes(gone, place);
        let ours = f.call_attributes(kept, place);
        if ours != theirs {
            let common = ours.filter(|attribute| theirs.iter().any(|it| it == attribute));
            update_attributes(f, kept, place, common)?;
        }
    }
    f.replace_all(&[(gone, kept.into())])
}

/// Keeps the attachments that `keep` accepts, given the name and the node. The location stays.
#[track_caller]
pub(super) fn retain_attachments(
    f: &mut FunctionEditor,
    inst: Inst,
    keep: impl Fn(&Function, &[u8], Metadata) -> bool,
) -> Result<()> {
    let dropped = f
        .attachments(inst)
        .filter(|&(name, node)| !keep(f, name, node));
    for name in Vec::from_iter(dropped.map(|(name, _)| name.to_owned())) {
        f.set_attachment(inst, name, None)?;
    }
    Ok(())
}

/// The places of a call's arguments and result; none for another instruction.
fn value_places(f: &Function, call: Inst) -> impl Iterator<Item = Place> + use<> {
    let arguments = (0..f.call_arguments(call).len()).map(Place::Parameter);
    arguments.chain(f.opcode(call).is_call().then_some(Place::Result))
}

#[track_caller]
fn update_attributes(
    f: &mut FunctionEditor,
    call: Inst,
    place: Place,
    new: Attributes,
) -> Result<()> {
    if new == *f.call_attributes(call, place) {
        return Ok(());
    }
    f.set_call_attributes(call, place, new)
}
