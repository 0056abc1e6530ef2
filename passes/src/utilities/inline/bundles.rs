//! The operand bundles of an inlined call, which pass to the calls of its callee.

use irpipe_ir::{Function, FunctionEditor, Inst, IntrinsicKind, Result, Value};

use super::InlinedBody;
use crate::utilities::intrinsic_kind;

/// The operands of a call's bundle with this tag, if it has one.
pub(super) fn bundle_operands(f: &Function, call: Inst, tag: &str) -> Option<Vec<Value>> {
    let (_, positions) = f.bundles(call).find(|(other, _)| *other == tag)?;
    Some(positions.map(|at| f.operand(call, at)).collect())
}

/// Gives a call a bundle, in the place of any that it has with that tag.
#[track_caller]
pub(super) fn set_bundle(
    f: &mut FunctionEditor,
    call: Inst,
    tag: &str,
    operands: Vec<Value>,
) -> Result<()> {
    let mut bundles: Vec<(Vec<u8>, Vec<Value>)> = Vec::new();
    for (tag, positions) in f.bundles(call) {
        bundles.push((
            tag.to_vec(),
            positions.map(|at| f.operand(call, at)).collect(),
        ));
    }
    match bundles
        .iter_mut()
        .find(|(other, _)| other == tag.as_bytes())
    {
        Some((_, old)) => *old = operands,
        None => bundles.push((tag.into(), operands)),
    }
    let borrowed = bundles.iter().map(|(tag, values)| (&tag[..], &values[..]));
    f.set_bundles(call, &Vec::from_iter(borrowed))
}

/// To deoptimise in the callee's code is now to rebuild the caller's frame too, so that state comes
/// first.
#[track_caller]
pub(super) fn prepend_deopt_state(f: &mut FunctionEditor, body: &InlinedBody) -> Result<()> {
    let Some(outer) = bundle_operands(f, body.call, "deopt") else {
        return Ok(());
    };
    for inst in body.instructions(f) {
        if let Some(inner) = bundle_operands(f, inst, "deopt") {
            set_bundle(f, inst, "deopt", [&outer[..], &inner].concat())?;
        }
    }
    Ok(())
}

/// The threads that entered the callee together are those of the call's token.
#[track_caller]
pub(super) fn pass_convergence_token(f: &mut FunctionEditor, body: &InlinedBody) -> Result<()> {
    let Some(token) = bundle_operands(f, body.call, "convergencectrl") else {
        return Ok(());
    };
    for inst in f.instructions_in(body.blocks[0]) {
        if intrinsic_kind(f, inst) == Some(IntrinsicKind::ExperimentalConvergenceEntry) {
            f.replace_all(&[(inst, token[0])])?;
        }
    }
    Ok(())
}
