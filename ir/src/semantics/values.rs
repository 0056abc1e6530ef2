//! The values that cannot be kept in memory or merged by a phi, and the uses that take no stand-in.

use super::effects::{has_result, intrinsic_kind};
use crate::{
    AttributeKind, Flags, Function, Inst, IntrinsicKind, Module, Opcode, Place, TailKind, Type,
    TypeKind, Use, Value,
};

/// The name of each target's own type that is part of a type.
fn target_types(module: &Module, ty: Type) -> Vec<&[u8]> {
    if ty.is_scalar() {
        return Vec::new();
    }
    let name = |part| match module.type_kind(part) {
        TypeKind::Target { name, .. } => Some(&**name),
        _ => None,
    };
    module
        .parts_of(Some(ty))
        .into_iter()
        .filter_map(name)
        .collect()
}

/// Whether a type that has a size may be that of an alloca. Some targets have types for globals
/// only.
pub(crate) fn may_be_local(module: &Module, ty: Type) -> bool {
    const GLOBAL_ONLY: [&[u8]; 2] = [b"amdgcn.named.barrier", b"dx.Padding"];
    !target_types(module, ty)
        .iter()
        .any(|name| GLOBAL_ONLY.contains(name))
}

/// Whether a type is a token, or a handle of DirectX, which is like one from LLVM 22 on.
pub(crate) fn is_token_like(module: &Module, ty: Type) -> bool {
    const SINCE: u32 = 22;
    match module.type_kind(ty) {
        TypeKind::Token => true,
        TypeKind::Target { name, .. } => {
            module.release() >= SINCE && name.starts_with(b"dx.") && name != "dx.Padding"
        }
        _ => false,
    }
}

/// Whether a value is a `swifterror` or `inalloca` slot, which a call must be given itself.
fn is_special_slot(f: &Function, value: Value) -> bool {
    let is_swift_error = |position| {
        f.info()
            .attributes(Place::Parameter(position))
            .has(AttributeKind::SwiftError)
    };
    let is_flagged = |inst| {
        f.flags(inst)
            .intersects(Flags::SWIFT_ERROR | Flags::IN_ALLOCA)
    };
    value.as_inst().is_some_and(is_flagged) || value.as_argument().is_some_and(is_swift_error)
}

/// Whether an instruction is a call that only a `ret` of its result may follow, with at most a cast
/// in between.
pub fn ends_function(f: &Function, inst: Inst) -> bool {
    f.tail_kind(inst) == Some(TailKind::MustTail)
        || intrinsic_kind(f, inst) == Some(IntrinsicKind::ExperimentalDeoptimize)
}

/// Whether a value may be an operand of a phi or a `select`.
pub fn can_be_chosen(f: &Function, value: impl Into<Value>) -> bool {
    let value = value.into();
    !is_token_like(f, f.type_of(value)) && !is_special_slot(f, value)
}

/// Whether an argument or a result can be kept in a stack slot, with a store just after its
/// definition.
pub fn can_be_stored(f: &Function, value: impl Into<Value>) -> bool {
    let value = value.into();
    let ty = f.type_of(value);
    let has_no_room = |inst| match f.opcode(inst) {
        Opcode::BitCast => f.previous(inst).is_some_and(|call| ends_function(f, call)),
        // A pad stands right below the phis, so no load can take the place of one that it uses.
        Opcode::Phi => f.uses(inst).any(|found| f.opcode(found.user()).is_pad()),
        _ => ends_function(f, inst),
    };
    !value.is_constant()
        && has_result(f, value)
        && f.is_sized(ty)
        && ty != Type::X86_AMX
        && may_be_local(f, ty)
        && !is_special_slot(f, value)
        && !value.as_inst().is_some_and(has_no_room)
}

/// Whether a use needs the very instruction that it has, and no phi or load that gives the same.
pub fn needs_definition(f: &Function, operand: Use) -> bool {
    use IntrinsicKind::*;
    matches!(
        intrinsic_kind(f, operand.user()),
        Some(
            LifetimeStart | LifetimeEnd | Gcroot | Localescape | Stackprotector | CallbrLandingpad
        )
    )
}
