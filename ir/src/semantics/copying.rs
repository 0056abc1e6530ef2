//! Which instructions can be duplicated, or moved to a function of their own.

use super::effects::{is_convergent, may_return_twice, meaning};
use super::values::is_token_like;
use super::{ends_function, intrinsic_kind};
use crate::model::meaning::{Motion, OnInline};
use crate::{
    Attribute, AttributeKind, Attributes, Flags, Function, Inst, IntrinsicKind, Opcode, Place,
};

/// Whether an instruction could stand in two blocks of its function, each on some of its paths.
pub fn can_be_duplicated(f: &Function, inst: Inst) -> bool {
    is_free_of_its_place(f, inst)
        && !f.call_has(inst, Place::Function, AttributeKind::NoDuplicate)
        // Each copy would need scopes of its own.
        && intrinsic_kind(f, inst) != Some(IntrinsicKind::ExperimentalNoaliasScopeDecl)
}

/// Whether an instruction would do the same in a function that this one calls.
pub fn can_be_outlined(f: &Function, inst: Inst) -> bool {
    let is_about_function = match f.opcode(inst) {
        Opcode::Alloca | Opcode::Ret => true,
        // Each function numbers the types that it catches in its own way.
        Opcode::LandingPad => f.operands(inst).next().is_some(),
        _ => intrinsic_kind(f, inst).is_some_and(|kind| !works_in_any_function(kind)),
    };
    is_free_of_its_place(f, inst) && !is_about_function && f.bundles(inst).next().is_none()
}

fn works_in_any_function(kind: IntrinsicKind) -> bool {
    use IntrinsicKind::*;
    match kind {
        Assume | Debugtrap | Expect | LifetimeEnd | LifetimeStart | Memcpy | Memmove | Memset
        | Prefetch | Trap | Ubsantrap => true,
        _ => kind.meaning().motion == Motion::Moves,
    }
}

fn is_free_of_its_place(f: &Function, inst: Inst) -> bool {
    use Opcode::{CallBr, CatchRet, CleanupRet, IndirectBr};
    let opcode = f.opcode(inst);
    let has_special_operand = f.operands(inst).any(|operand| {
        let is_special_slot = |slot: Inst| {
            f.opcode(slot) == Opcode::Alloca
                && f.flags(slot)
                    .intersects(Flags::IN_ALLOCA | Flags::SWIFT_ERROR)
        };
        is_token_like(f, f.type_of(operand)) || operand.as_inst().is_some_and(is_special_slot)
    });
    let is_special_call = opcode.is_call()
        && (is_convergent(f, inst) || may_return_twice(f, inst) || ends_function(f, inst));
    meaning(f, inst).motion >= Motion::Stays
        && !matches!(opcode, CallBr | CatchRet | CleanupRet | IndirectBr)
        && !is_token_like(f, f.type_of(inst))
        && !has_special_operand
        && !is_special_call
}

/// The attributes of a function that code which is taken out of it must keep, since they say how
/// that is compiled. There are none to give if one is unknown, or is about the function's own
/// entry.
pub fn attributes_when_outlined(attributes: &Attributes) -> Option<Attributes> {
    let is_obstacle = |attribute: &Attribute| {
        !attribute.has_row()
            || matches!(attribute.on_inline(), OnInline::Deters | OnInline::Forbids)
    };
    let is_about_frames = |attribute: &Attribute| {
        attribute.kind() == Some(AttributeKind::UWTable)
            || attribute
                .as_string()
                .is_some_and(|(key, _)| key == "frame-pointer")
    };
    if attributes.iter().any(is_obstacle) {
        return None;
    }
    Some(attributes.filter(|attribute| {
        attribute.on_inline() != OnInline::Ignored || is_about_frames(attribute)
    }))
}
