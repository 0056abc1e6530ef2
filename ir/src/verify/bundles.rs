//! The operand bundles that LLVM gives a meaning. Any other tag may have any operands.

use super::calls::Call;
use super::{intrinsic, require};
use crate::diagnostic::Result;
use crate::{AttributeKind, Function, IntrinsicKind, Opcode, Place, Type, Value};

/// A test of the operands of a bundle on a call.
type Form = fn(&Call<'_>, &[Value]) -> bool;

/// The form that the operands for a tag must have, and that form in words.
fn required_form(tag: &[u8]) -> Option<(Form, &'static str)> {
    Some(match tag {
        b"deopt" | b"gc-transition" | b"gc-live" => (|_, _| true, "any operands"),
        b"funclet" => (is_funclet, "one `catchpad` or `cleanuppad`"),
        b"cfguardtarget" => (|_, operands| operands.len() == 1, "one operand"),
        b"kcfi" => (is_type_hash, "one i32 constant"),
        b"ptrauth" => (
            is_signing_key,
            "an i32 constant and an i64, on an indirect call",
        ),
        b"preallocated" => (
            is_preallocation,
            "the token of one `llvm.call.preallocated.setup`",
        ),
        b"convergencectrl" => (
            is_convergence_control,
            "the token of one convergence intrinsic, on a `convergent` call",
        ),
        b"clang.arc.attachedcall" => (
            is_attached_call,
            "one of the Objective-C functions that retain or claim a result, on a call that returns a pointer",
        ),
        _ => return None,
    })
}

pub(super) fn check(call: &Call<'_>) -> Result<()> {
    let f = call.function;
    for (tag, positions) in f.bundles(call.inst) {
        let Some((has_form, wanted)) = required_form(tag) else {
            continue;
        };
        let is_repeated = f
            .bundles(call.inst)
            .filter(|&(other, _)| other == tag)
            .nth(1)
            .is_some();
        require!(
            !is_repeated,
            InvalidCall,
            "the call has more than one \"{tag}\" bundle",
            "keep one"
        );
        let operands: Vec<_> = positions
            .map(|position| f.operand(call.inst, position))
            .collect();
        require!(
            has_form(call, &operands),
            InvalidCall,
            "the \"{tag}\" bundle is malformed",
            "it takes {wanted}"
        );
    }
    Ok(())
}

fn is_i32_constant(f: &Function<'_>, value: Value) -> bool {
    f.type_of(value) == Type::I32 && f.as_int(value).is_some()
}

fn is_funclet(call: &Call<'_>, operands: &[Value]) -> bool {
    let [pad] = operands else { return false };
    matches!(
        pad.as_inst().map(|pad| call.function.opcode(pad)),
        Some(Opcode::CatchPad | Opcode::CleanupPad)
    )
}

fn is_type_hash(call: &Call<'_>, operands: &[Value]) -> bool {
    matches!(operands, &[hash] if is_i32_constant(call.function, hash))
}

fn is_signing_key(call: &Call<'_>, operands: &[Value]) -> bool {
    let &[key, discriminator] = operands else {
        return false;
    };
    let f = call.function;
    call.target.is_none() && is_i32_constant(f, key) && f.type_of(discriminator) == Type::I64
}

fn is_preallocation(call: &Call<'_>, operands: &[Value]) -> bool {
    let &[token] = operands else { return false };
    intrinsic::called_by(call.function, token) == Some(IntrinsicKind::CallPreallocatedSetup)
}

fn is_convergence_control(call: &Call<'_>, operands: &[Value]) -> bool {
    use IntrinsicKind::{
        ExperimentalConvergenceAnchor, ExperimentalConvergenceEntry, ExperimentalConvergenceLoop,
    };
    let &[token] = operands else { return false };
    let f = call.function;
    let is_control_token = matches!(
        intrinsic::called_by(f, token),
        Some(
            ExperimentalConvergenceEntry
                | ExperimentalConvergenceAnchor
                | ExperimentalConvergenceLoop
        )
    );
    // LLVM knows which intrinsics are convergent, whatever their declarations say.
    is_control_token
        && (f.call_has(call.inst, Place::Function, AttributeKind::Convergent)
            || call.calls_intrinsic())
}

fn is_attached_call(call: &Call<'_>, operands: &[Value]) -> bool {
    const RUNTIME_FUNCTIONS: [&[u8]; 3] = [
        b"retainAutoreleasedReturnValue",
        b"claimAutoreleasedReturnValue",
        b"unsafeClaimAutoreleasedReturnValue",
    ];
    let f = call.function;
    let &[function] = operands else { return false };
    let Some(name) = function.as_global().map(|global| f.global(global).name()) else {
        return false;
    };
    let stem = name
        .strip_prefix(b"llvm.objc.")
        .or(name.strip_prefix(b"objc_"));
    let never_returns = call.result == Type::VOID
        && f.call_has(call.inst, Place::Function, AttributeKind::NoReturn);
    stem.is_some_and(|stem| RUNTIME_FUNCTIONS.contains(&stem))
        && (call.result.is_pointer() || never_returns)
}
