//! Which types values can have, and which operands make a constant.

use crate::{Module, Type, TypeKind, Value};

/// Whether a value can have this type: it is not `void` or a function type.
#[inline]
pub(crate) fn is_first_class(module: &Module, ty: Type) -> bool {
    ty.is_scalar()
        || ty != Type::VOID && (ty.table_index().is_none() || module.signature(ty).is_none())
}

/// Whether memory can hold this type. It may still have no size, if it contains an opaque struct.
#[inline]
pub(crate) fn is_storable(module: &Module, ty: Type) -> bool {
    is_first_class(module, ty) && !matches!(ty, Type::LABEL | Type::METADATA | Type::TOKEN)
}

/// Whether `ty` is a floating-point type, a vector or nest of arrays of one, or a literal struct of
/// like ones.
pub(crate) fn holds_only_floats(module: &Module, mut ty: Type) -> bool {
    if let TypeKind::Struct {
        fields: [first, rest @ ..],
        ..
    } = module.type_kind(ty)
    {
        return module.struct_name(ty).is_none()
            && rest.iter().all(|field| field == first)
            && module.scalar_type(*first).is_float();
    }
    while let TypeKind::Array { element, .. } = module.type_kind(ty) {
        ty = element;
    }
    module.scalar_type(ty).is_float()
}

/// Why elements of these types do not make a constant of type `ty`, if they do not.
pub(crate) fn aggregate_fault(
    module: &Module,
    ty: Type,
    elements: impl ExactSizeIterator<Item = Type>,
) -> Option<String> {
    let length = match module.type_kind(ty) {
        TypeKind::Struct { fields, .. } => fields.len() as u64,
        TypeKind::Array { length, .. } => length,
        TypeKind::Vector {
            length,
            scalable: false,
            ..
        } => length.into(),
        _ => {
            return Some(format!(
                "a constant of type {} is not a list of elements",
                module.display_type(ty)
            ));
        }
    };
    if length != elements.len() as u64 {
        return Some(format!(
            "{} has {length} elements, but {} are given",
            module.display_type(ty),
            elements.len()
        ));
    }
    let (at, given) = elements
        .enumerate()
        .find(|&(at, given)| module.element_type(ty, at as u64) != Some(given))?;
    let [ty, wanted, given] =
        [ty, module.element_type(ty, at as u64)?, given].map(|ty| module.display_type(ty));
    Some(format!(
        "element {at} of {ty} must be {wanted}, not {given}"
    ))
}

/// Whether these constants, each with its type, make a `ptrauth` of type `ty`: a pointer and a key,
/// then optionally a discriminator and two pointers.
pub(crate) fn are_ptrauth_operands(module: &Module, ty: Type, operands: &[(Value, Type)]) -> bool {
    let fits = |(at, &(operand, given)): (usize, &(Value, Type))| match at {
        0 => given == ty && ty.is_pointer(),
        1 => given == Type::I32 && module.as_int(operand).is_some(),
        2 => given == Type::I64 && module.as_int(operand).is_some(),
        _ => given.is_pointer(),
    };
    (2..=5).contains(&operands.len()) && operands.iter().enumerate().all(fits)
}
