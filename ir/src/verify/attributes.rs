//! Attributes against their place, their type and each other.

use super::{fail, require, string_attributes};
use crate::AttributeKind::{self, *};
use crate::diagnostic::Result;
use crate::model::attribute::{Argument, AttributeList};
use crate::model::typing::holds_only_floats;
use crate::{Attribute, Attributes, MemoryLocation, Module, Place, Type};
use bstr::ByteSlice;

/// At most one attribute of each group may stand on a parameter or result.
const EXCLUSIVE_ON_VALUES: &[&[AttributeKind]] = &[
    &[ByVal, InAlloca, Preallocated, StructRet, Nest, ByRef],
    &[ByVal, InAlloca, Preallocated, InReg, Nest, ByRef],
    &[InAlloca, ReadOnly],
    &[StructRet, Returned],
    &[ZExt, SExt],
    &[ReadNone, ReadOnly, WriteOnly],
    &[Writable, ReadNone, ReadOnly],
];

/// At most one attribute of each group may stand on a function or call.
const EXCLUSIVE_ON_FUNCTIONS: &[&[AttributeKind]] = &[
    &[NoInline, AlwaysInline],
    &[OptimizeNone, OptimizeForDebugging, OptimizeForSize],
    &[OptimizeNone, OptimizeForDebugging, MinSize],
    &[SanitizeRealtime, SanitizeRealtimeBlocking],
];

/// At most one parameter may have each of these.
const ON_ONE_PARAMETER: [AttributeKind; 6] =
    [Nest, Returned, StructRet, SwiftSelf, SwiftAsync, SwiftError];

fn describe(place: Place) -> String {
    match place {
        Place::Function => "a function or call".into(),
        Place::Result => "the result".into(),
        Place::Parameter(at) => format!("parameter {}", at + 1),
    }
}

/// Checks the attributes of a function or call that has these types.
pub(super) fn check_list(
    module: &Module,
    list: &AttributeList,
    result: Type,
    parameters: &[Type],
) -> Result<()> {
    check_on_value(module, &list.result, Place::Result, result)?;
    // Those past the last type are a call's variadic arguments.
    for (at, (set, &ty)) in list.parameters.iter().zip(parameters).enumerate() {
        if set.is_empty() {
            continue;
        }
        let number = at + 1;
        check_on_value(module, set, Place::Parameter(at), ty)?;
        for kind in ON_ONE_PARAMETER.into_iter().filter(|&kind| set.has(kind)) {
            require!(
                !list.parameters[..at]
                    .iter()
                    .any(|earlier| earlier.has(kind)),
                InvalidAttribute,
                "more than one parameter is `{kind}`",
                "remove it from parameter {number}"
            );
        }
        require!(
            !set.has(Returned) || is_same_bits(module, ty, result),
            InvalidAttribute,
            "parameter {number} is `returned`, but it is {ty} and the result is {result}",
            "remove `returned`",
            ty = module.display_type(ty),
            result = module.display_type(result)
        );
        require!(
            !set.has(StructRet) || at < 2,
            InvalidAttribute,
            "`sret` is on parameter {number}",
            "make it the first or second parameter"
        );
        require!(
            !set.has(InAlloca) || number == parameters.len(),
            InvalidAttribute,
            "`inalloca` is on parameter {number}",
            "make it the last parameter"
        );
        require!(
            !set.has(Writable) || list.function.memory_at(MemoryLocation::Argument).writes(),
            InvalidAttribute,
            "parameter {number} is `writable`, but the function may not write through its arguments",
            "remove `writable`, or allow `argmem: write`"
        );
    }
    let set = &list.function;
    set.check_once(Place::Function, || check_on_function(set))?;
    check_allocation_size(set, parameters)
}

/// Whether two types are equal, or are vectors of one size.
fn is_same_bits(module: &Module, from: Type, to: Type) -> bool {
    let bits = |ty| module.vector_shape(ty).and(module.size_in_bits(ty));
    from == to || bits(from).is_some() && bits(from) == bits(to)
}

/// Checks that each attribute may stand in this place, and beside the others.
fn check_place(set: &Attributes, place: Place, exclusive: &[&[AttributeKind]]) -> Result<()> {
    for attribute in set.iter() {
        if let Some(kind) = attribute.kind() {
            require!(
                kind.applies_to(place),
                InvalidAttribute,
                "`{kind}` does not apply to {place}",
                "remove it, or move it to where it applies",
                place = describe(place)
            );
        }
    }
    for group in exclusive.iter().filter(|_| set.iter().len() > 1) {
        let mut present = group.iter().filter(|&&kind| set.has(kind));
        if let (Some(first), Some(second)) = (present.next(), present.next()) {
            fail!(
                InvalidAttribute,
                "{place} cannot be both `{first}` and `{second}`",
                "keep one of them",
                place = describe(place)
            );
        }
    }
    Ok(())
}

/// Checks the attributes of a parameter or result of type `ty`.
pub(super) fn check_on_value(
    module: &Module,
    set: &Attributes,
    place: Place,
    ty: Type,
) -> Result<()> {
    if set.is_empty() {
        return Ok(());
    }
    set.check_once(place, || check_place(set, place, EXCLUSIVE_ON_VALUES))?;
    require!(
        !set.has(ImmArg) || set.iter().len() == 1 + usize::from(set.has(Range)),
        InvalidAttribute,
        "`immarg` is combined with other attributes",
        "keep only `immarg` and `range`"
    );
    for (attribute, kind) in set
        .iter()
        .filter_map(|attribute| Some((attribute, attribute.kind()?)))
    {
        if let Some(wanted) = unmet_type(module, attribute, kind, ty) {
            fail!(
                InvalidAttribute,
                "`{kind}` needs {wanted}, but {place} is {ty}",
                "remove `{kind}`, or change the type",
                place = describe(place),
                ty = module.display_type(ty)
            );
        }
        check_argument(module, attribute, kind)?;
    }
    Ok(())
}

/// What an attribute needs its value to be, if `ty` is not that.
fn unmet_type(
    module: &Module,
    attribute: &Attribute,
    kind: AttributeKind,
    ty: Type,
) -> Option<&'static str> {
    let (fits, wanted) = match kind {
        AllocAlign | SExt | ZExt => (ty.is_int() || ty.byte_bits().is_some(), "an integer"),
        NoAlias
        | NonNull
        | ReadNone
        | ReadOnly
        | Dereferenceable
        | DereferenceableOrNull
        | Writable
        | DeadOnUnwind
        | DeadOnReturn
        | Initializes
        | Captures
        | NoCapture
        | Nest
        | SwiftError
        | Preallocated
        | InAlloca
        | ByVal
        | StructRet
        | ByRef
        | ElementType
        | AllocatedPointer => (ty.is_pointer(), "a pointer"),
        Alignment => (
            module.scalar_type(ty).is_pointer(),
            "a pointer or a vector of them",
        ),
        NoFPClass => (holds_only_floats(module, ty), "a floating-point type"),
        NoUndef => (ty != Type::VOID, "a value"),
        Range => (
            module.type_of(attribute.as_range()?.0) == module.scalar_type(ty),
            "integers of its own width",
        ),
        _ => return None,
    };
    (!fits).then_some(wanted)
}

/// Checks what stands in the brackets of an attribute.
fn check_argument(module: &Module, attribute: &Attribute, kind: AttributeKind) -> Result<()> {
    match (kind, &attribute.argument) {
        (ByVal | ByRef | InAlloca | Preallocated, &Argument::Type(ty)) => {
            require!(
                module.is_sized(ty),
                InvalidAttribute,
                "`{kind}` passes {ty}, which has no size",
                "give the type a body",
                ty = module.display_type(ty)
            );
            require!(
                module.is_scalable(ty)
                    || module
                        .alloc_size(ty)
                        .is_some_and(|size| size <= u32::MAX.into()),
                InvalidAttribute,
                "`{kind}` passes 4 GiB or more",
                "pass a plain pointer"
            );
        }
        (Alignment | StackAlignment, &Argument::Int(bytes)) => super::check_alignment(bytes)?,
        (Initializes, Argument::Ranges(ranges)) => require!(
            !ranges.is_empty()
                && ranges
                    .iter()
                    .flat_map(|&(low, high)| [low, high])
                    .is_sorted_by(|a, b| a < b),
            InvalidAttribute,
            "the ranges of `initializes` are empty, out of order or touching",
            "list them in rising order, and merge neighbours"
        ),
        (Range, &Argument::Range(low, high)) => require!(
            low != high || module.as_int(low) == Some(0),
            InvalidAttribute,
            "`range` has equal bounds",
            "remove it, or write the empty range as 0, 0"
        ),
        _ => {}
    }
    Ok(())
}

fn check_on_function(set: &Attributes) -> Result<()> {
    check_place(set, Place::Function, EXCLUSIVE_ON_FUNCTIONS)?;
    require!(
        !set.has(OptimizeNone) || set.has(NoInline),
        InvalidAttribute,
        "`optnone` needs `noinline`",
        "add `noinline`, or remove `optnone`"
    );
    for attribute in set.iter() {
        match (attribute.kind(), &attribute.argument) {
            (Some(VScaleRange), &Argument::Pair(least, most)) => {
                let most = most.filter(|&most| most != 0).unwrap_or(least);
                require!(
                    least.is_power_of_two() && most.is_power_of_two() && least <= most,
                    InvalidAttribute,
                    "`vscale_range` runs from {least} to {most}",
                    "give two powers of two, the smaller first; a maximum of 0 is unbounded"
                );
            }
            (Some(AllocKind), Argument::Text(words)) => check_allocation_kind(words)?,
            (None, Argument::KeyValue(key, value)) => {
                string_attributes::check(set, key.as_bstr(), value.as_bstr())?
            }
            _ => {}
        }
    }
    Ok(())
}

fn check_allocation_size(set: &Attributes, parameters: &[Type]) -> Result<()> {
    let Some(&Argument::Pair(size, count)) = set.get(AllocSize).map(|it| &it.argument) else {
        return Ok(());
    };
    for position in count.into_iter().chain([size]) {
        require!(
            parameters
                .get(position as usize)
                .is_some_and(|ty| ty.is_int()),
            InvalidAttribute,
            "`allocsize` names position {position}, where there is no integer parameter",
            "count the parameters from 0"
        );
    }
    Ok(())
}

fn check_allocation_kind(words: &[u8]) -> Result<()> {
    const ACTIONS: [&str; 3] = ["alloc", "realloc", "free"];
    const MODIFIERS: [&str; 3] = ["uninitialized", "zeroed", "aligned"];
    let has = |word: &&str| words.split_str(",").any(|given| given == word.as_bytes());
    let known = words.split_str(",").all(|given| {
        ACTIONS
            .iter()
            .chain(&MODIFIERS)
            .any(|word| given == word.as_bytes())
    });
    require!(
        known && ACTIONS.into_iter().filter(has).count() == 1,
        InvalidAttribute,
        "`allockind` does not name exactly one kind of allocation",
        "give one of alloc, realloc and free, then any of uninitialized, zeroed and aligned"
    );
    require!(
        !(has(&"free") && MODIFIERS.iter().any(has) || has(&"zeroed") && has(&"uninitialized")),
        InvalidAttribute,
        "the words of `allockind` contradict each other",
        "`free` stands alone, and memory is either zeroed or uninitialized"
    );
    Ok(())
}
