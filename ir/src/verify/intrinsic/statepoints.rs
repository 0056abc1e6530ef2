//! Statepoints: calls during which a garbage collector may move objects.
//!
//! ```llvm
//! %token = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(
//!     i64 0, i32 0, ptr elementtype(i8 (i16)) @callee, i32 1, i32 0, i16 %argument, i32 0, i32 0) [ "gc-live"(ptr %p) ]
//! %result = call i8 @llvm.experimental.gc.result.i8(token %token)
//! %moved = call ptr @llvm.experimental.gc.relocate.p0(token %token, i32 0, i32 0)
//! ```
//!
//! The last two are *projections* of the statepoint.

use super::{Requirement, called_by, need};
use crate::IntrinsicKind::{
    self, ExperimentalGcRelocate, ExperimentalGcResult, ExperimentalGcStatepoint,
};
use crate::verify::calls::Call;
use crate::{AttributeKind, Function, Inst, Opcode, Place, Type, Value};

// The positions of a statepoint's arguments. The first is an id.
const PATCH_BYTES: usize = 1;
const CALLEE: usize = 2;
const ARGUMENT_COUNT: usize = 3;
const FLAGS: usize = 4;
const FIRST_ARGUMENT: usize = 5;
/// After the callee's arguments come the lengths of two lists that are now in bundles.
const TRAILING_ZEROS: usize = 2;

/// The signature of the function that a statepoint calls.
fn wrapped_signature<'m>(
    f: &'m Function<'_>,
    statepoint: Inst,
) -> Option<(Type, &'m [Type], bool)> {
    let attribute = f
        .call_attributes(statepoint, Place::Parameter(CALLEE))
        .get(AttributeKind::ElementType)?;
    f.signature(attribute.as_type()?)
}

pub(super) fn check_statepoint(call: &Call<'_>) -> Requirement {
    let f = call.function;
    let (result, parameters, is_variadic) =
        wrapped_signature(f, call.inst).ok_or("`elementtype` with the callee's function type")?;
    let given = usize::try_from(call.literal(ARGUMENT_COUNT))
        .ok()
        .filter(|&given| FIRST_ARGUMENT + given + TRAILING_ZEROS == call.count)
        .ok_or("its count of arguments, that many arguments, and then two zeros")?;
    let mut trailing = FIRST_ARGUMENT + given..call.count;
    need(
        trailing.all(|at| f.as_int(call.argument(at)) == Some(0)),
        "two zeros last; state goes in bundles",
    )?;
    need(
        call.literal(PATCH_BYTES) >= 0 && (0..=3).contains(&call.literal(FLAGS)),
        "a count of bytes that is not negative, and flags from 0 to 3",
    )?;

    let has_right_count = if is_variadic {
        given >= parameters.len() && result == Type::VOID
    } else {
        given == parameters.len()
    };
    let mut typed = parameters.iter().zip(FIRST_ARGUMENT..);
    need(
        has_right_count && typed.all(|(&ty, at)| call.ty(at) == ty),
        "arguments of the callee's types",
    )?;

    let is_projection = |user: Inst| {
        matches!(
            called_by(f, user.into()),
            Some(ExperimentalGcResult | ExperimentalGcRelocate)
        )
    };
    need(
        f.uses(call.inst).all(|found| is_projection(found.user())),
        "only `gc.result` and `gc.relocate` as users of its token",
    )
}

pub(super) fn check_projection(call: &Call<'_>, kind: IntrinsicKind) -> Requirement {
    let f = call.function;
    let statepoint =
        statepoint_of(f, call.argument(0), kind).ok_or("the token of one statepoint")?;
    if kind == ExperimentalGcRelocate {
        return check_relocation(call, statepoint);
    }
    let has_callee_type =
        wrapped_signature(f, statepoint).is_none_or(|(result, ..)| result == call.result);
    need(
        has_callee_type,
        "the result type of the statepoint's callee",
    )
}

/// Where a statepoint unwinds, the `landingpad` stands for its token. There are pointers to
/// relocate there, but no result.
fn statepoint_of(f: &Function<'_>, token: Value, kind: IntrinsicKind) -> Option<Inst> {
    let mut source = token.as_inst()?;
    if f.opcode(source) == Opcode::LandingPad && kind == ExperimentalGcRelocate {
        let mut predecessors = f.predecessors(f.block_of(source));
        let only = predecessors
            .next()
            .filter(|_| predecessors.next().is_none())?;
        source = f.terminator(only)?;
    }
    (called_by(f, source.into()) == Some(ExperimentalGcStatepoint)).then_some(source)
}

/// A relocation names a base pointer and one that is derived from it, by their indices among the
/// live pointers.
fn check_relocation(call: &Call<'_>, statepoint: Inst) -> Requirement {
    let f = call.function;
    // Without the bundle, the indices count the statepoint's own arguments.
    let live = match f.bundles(statepoint).find(|&(tag, _)| tag == "gc-live") {
        Some((_, positions)) => positions,
        None => 1..1 + f.call_arguments(statepoint).len(),
    };
    let position_at = |at| live.clone().nth(usize::try_from(call.literal(at)).ok()?);
    let (Some(_), Some(derived)) = (position_at(1), position_at(2)) else {
        return Err("indices into the statepoint's \"gc-live\" bundle");
    };
    let derived = f.type_of(f.operand(statepoint, derived));
    let space = |ty| f.scalar_type(ty).address_space();
    let is_vector = |ty| f.vector_shape(ty).is_some();
    need(
        space(derived).is_some()
            && space(derived) == space(call.result)
            && is_vector(derived) == is_vector(call.result),
        "the type of the pointer that it relocates",
    )
}
