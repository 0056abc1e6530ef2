//! A `musttail` call reuses its caller's frame, so it must come last, and the two must pass their
//! arguments alike.

use super::calls::Call;
use super::{fail, require};
use crate::AttributeKind::{self, *};
use crate::diagnostic::Result;
use crate::{Attributes, Constant, Op, Opcode, Place, Value};

/// The attributes that change how an argument is passed.
const ABI_ATTRIBUTES: [AttributeKind; 10] = [
    StructRet,
    ByVal,
    InAlloca,
    InReg,
    StackAlignment,
    SwiftSelf,
    SwiftAsync,
    SwiftError,
    Preallocated,
    ByRef,
];
/// Those that a convention in which the callee pops its arguments cannot pass on.
const NOT_FOR_POPPING: [AttributeKind; 5] = [InAlloca, InReg, SwiftError, Preallocated, ByRef];

#[cold]
pub(super) fn check(call: &Call<'_>, is_assembly: bool) -> Result<()> {
    require!(
        !is_assembly,
        MustTail,
        "inline assembly cannot be called with `musttail`",
        "remove `musttail`"
    );
    require!(
        is_followed_by_return(call),
        MustTail,
        "a `musttail` call is not followed by a `ret` of its result",
        "return straight after it, or write `tail`"
    );
    if let Some(difference) = difference_from_caller(call) {
        fail!(
            MustTail,
            "the caller and callee of a `musttail` call differ in {difference}",
            "make them agree, or write `tail`"
        );
    }
    if callee_pops(call) {
        let caller = call.function.info();
        let is_variadic = call
            .module
            .signature(caller.value_type)
            .is_some_and(|(_, _, is_variadic)| is_variadic);
        let mut sets = caller
            .attributes
            .parameters
            .iter()
            .chain(&call.site.attributes.parameters);
        require!(
            !is_variadic && !sets.any(|set| NOT_FOR_POPPING.iter().any(|&kind| set.has(kind))),
            MustTail,
            "`musttail` with `{convention}` allows no `...`, `inalloca`, `inreg`, `swifterror`, `preallocated` or `byref`",
            "remove it from the caller and the call",
            convention = call.site.convention
        );
    }
    Ok(())
}

/// One `bitcast` of the result may stand between the call and the `ret`.
fn is_followed_by_return(call: &Call<'_>) -> bool {
    let f = call.function;
    let cast = f
        .next(call.inst)
        .filter(|&next| f.opcode(next) == Opcode::BitCast && f.operand(next, 0) == call.inst);
    let result = cast.unwrap_or(call.inst);
    let may_be_result = |value: Value| {
        value == result || matches!(f.constant(value), Some(Constant::Undef | Constant::Poison))
    };
    matches!(f.next(result).map(|next| f.op(next)), Some(Op::Ret { value }) if value.is_none_or(may_be_result))
}

/// Whether the convention lets the callee pop its own arguments, so that its parameters may differ
/// from the caller's.
fn callee_pops(call: &Call<'_>) -> bool {
    matches!(
        call.site.convention.keyword(),
        Some("tailcc" | "swifttailcc")
    )
}

fn difference_from_caller(call: &Call<'_>) -> Option<&'static str> {
    let caller = call.function.info();
    let (own_result, own_parameters, is_variadic) = call.module.signature(caller.value_type)?;
    let (result, parameters, calls_variadic) = call.module.signature(call.site.function_type)?;
    let mut places = (0..own_parameters.len()).map(Place::Parameter);
    if is_variadic != calls_variadic {
        Some("being variadic")
    } else if own_result != result {
        Some("their result types")
    } else if caller.calling_convention != call.site.convention {
        Some("their calling conventions")
    } else if callee_pops(call) {
        None
    } else if own_parameters != parameters && !call.calls_intrinsic() {
        Some("their parameter types")
    } else if !places
        .all(|place| are_passed_alike(caller.attributes(place), call.site.attributes.get(place)))
    {
        Some("the attributes that say how a parameter is passed")
    } else {
        None
    }
}

fn are_passed_alike(first: &Attributes, second: &Attributes) -> bool {
    // The alignment is part of the ABI only where the argument is passed in memory.
    let is_in_memory = first.has(ByVal) || first.has(ByRef);
    let agree_on = |kind| first.get(kind) == second.get(kind);
    ABI_ATTRIBUTES.into_iter().all(agree_on) && (!is_in_memory || agree_on(Alignment))
}
