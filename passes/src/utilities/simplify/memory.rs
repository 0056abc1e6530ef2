//! Loads from constant globals.

use irpipe_ir::{Constant, Function, GlobalKind, Module, Type, TypeKind, Value};

use crate::utilities::{base_and_offset, field_at, is_interposable, underlying_object};

/// What a load of `ty` gives, if the pointer is a known place in a constant global whose
/// initializer is final.
pub fn fold_load(f: &Function, ty: Type, pointer: Value) -> Option<Value> {
    let global = underlying_object(f, pointer).as_global()?;
    let info = f.global(global);
    let is_final = info.kind() == GlobalKind::Variable
        && info.is_constant()
        && !info.is_externally_initialized();
    if !is_final || is_interposable(f, global) || f.is_scalable(ty) {
        return None;
    }
    let (base, offset) = base_and_offset(f, pointer);
    if base != global {
        return None;
    }
    read(f, info.initializer()?, offset.try_into().ok()?, ty)
}

/// The value of type `ty` that lies `offset` bytes into a constant, if it lies within one of its
/// members.
fn read(module: &Module, constant: Value, offset: u64, ty: Type) -> Option<Value> {
    let own_type = module.type_of(constant);
    let end = offset.checked_add(module.store_size(ty)?)?;
    if offset == 0 && own_type == ty {
        return Some(constant);
    }
    if end > module.store_size(own_type)? {
        return None;
    }
    let is_scalar = ty.is_int() || ty.is_float() || ty == Type::PTR;
    match (module.constant(constant)?, module.type_kind(own_type)) {
        (Constant::Zero, TypeKind::Array { .. } | TypeKind::Struct { .. }) if is_scalar => {
            Some(module.zero(ty))
        }
        (Constant::Undef, _) => Some(module.undef(ty)),
        (Constant::Bytes(bytes), _) if ty.int_bits().is_some_and(|bits| bits % 8 == 0) => {
            let mut bytes = bytes[offset as usize..end as usize].to_vec();
            if module.data_layout().is_big_endian() {
                bytes.reverse();
            }
            Some(module.wide_int(ty, &bytes))
        }
        (Constant::Aggregate(elements), TypeKind::Array { element, .. }) => {
            let stride = module.alloc_size(element)?;
            read(
                module,
                *elements.get(offset.checked_div(stride)? as usize)?,
                offset % stride,
                ty,
            )
        }
        (Constant::Aggregate(fields), TypeKind::Struct { .. }) => {
            let field = field_at(module, own_type, offset)?;
            let start = module.field_offset(own_type, field)?;
            read(module, fields[field], offset - start, ty)
        }
        _ => None,
    }
}
