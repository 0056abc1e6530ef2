//! Which pointers cannot be null, by the way in which they were made.

use super::Gep;
use crate::{AttributeKind, Flags, Function, GlobalKind, Linkage, Op, Place, Type, Value};

/// How many instructions deep the operands are followed.
const DEPTH_LIMIT: u32 = 6;

/// Whether no object of this function can lie at the null pointer of this type.
pub fn null_is_invalid(f: &Function, pointer_type: Type) -> bool {
    let attributes = f.info().attributes(Place::Function);
    pointer_type == Type::PTR && !attributes.has(AttributeKind::NullPointerIsValid)
}

/// Whether a pointer is known not to be null, or else to be poison, wherever it is used.
pub fn is_never_null(f: &Function, pointer: Value) -> bool {
    never_null(f, pointer, 0)
}

fn never_null(f: &Function, pointer: Value, depth: u32) -> bool {
    let objects_avoid_null = null_is_invalid(f, f.type_of(pointer));
    let is_promised = |has: &dyn Fn(AttributeKind) -> bool| {
        has(AttributeKind::NonNull) || objects_avoid_null && has(AttributeKind::Dereferenceable)
    };
    let inner = |pointer| depth < DEPTH_LIMIT && never_null(f, pointer, depth + 1);

    if let Some(global) = pointer.as_global() {
        let info = f.global(global);
        return objects_avoid_null
            && matches!(info.kind(), GlobalKind::Variable | GlobalKind::Function)
            && info.linkage() != Linkage::ExternWeak
            && info.attachment("absolute_symbol").is_none();
    }
    if let Some(position) = pointer.as_argument() {
        let attributes = f.info().attributes(Place::Parameter(position));
        return is_promised(&|kind| attributes.has(kind));
    }
    if let Some(gep) = Gep::of(f, pointer) {
        // With these flags the address does not wrap round, so it can be null only by adding
        // nothing.
        let moves = || gep.offset(f).is_some_and(|offset| offset != 0);
        return objects_avoid_null
            && gep.flags.intersects(Flags::IN_BOUNDS | Flags::NUW)
            && (moves() || inner(gep.base));
    }
    pointer.as_inst().is_some_and(|inst| match f.op(inst) {
        Op::Alloca { .. } => objects_avoid_null,
        Op::Load { .. } => f.attachment(inst, "nonnull").is_some(),
        Op::Select {
            if_true, if_false, ..
        } => inner(if_true) && inner(if_false),
        _ => is_promised(&|kind| f.call_has(inst, Place::Result, kind)),
    })
}
