//! When one instruction can serve for another that has the same operands.

use super::attachments;
use super::effects::{has_result, is_pinned_call, may_write, meaning};
use crate::model::meaning::{Motion, Role, Traits};
use crate::{Attribute, AttributeKind, Attributes, Function, Inst, Opcode, Place, Type};

/// Whether the first two operands of an instruction, or the first two arguments of a call, can
/// change places.
pub fn is_commutative(f: &Function, inst: Inst) -> bool {
    meaning(f, inst).traits.contains(Traits::COMMUTATIVE)
}

/// Whether an instruction gives the same again for the same operands, and does nothing new. One
/// that [may read](super::may_read) does so only while memory stays as it is.
///
/// That does not hold of any call in a [coroutine](super::is_coroutine), which may change threads.
pub fn is_repeatable(f: &Function, inst: Inst) -> bool {
    if !has_result(f, inst) || f.type_of(inst) == Type::TOKEN || may_write(f, inst) {
        return false;
    }
    let is_call = f.opcode(inst) == Opcode::Call;
    let is_ordinary_call = is_call && !super::effects::calls_reserved(f, inst);
    if !is_ordinary_call && meaning(f, inst).motion < Motion::Merges {
        return false;
    }
    // Each call of an allocator gives other memory.
    let allocates = || f.call_has(inst, Place::Result, AttributeKind::NoAlias);
    !is_call || !is_pinned_call(f, inst) && !allocates()
}

/// Whether two instructions that are [repeatable](is_repeatable), and have the same opcode and
/// operands, differ only in what the one that stays could do without.
pub fn can_merge(f: &Function, first: Inst, second: Inst) -> bool {
    let has_bindings_of = |one: Inst, other: Inst| {
        let mut bindings = f
            .attachments(one)
            .filter(|(name, _)| attachments::role(name) == Role::Binding);
        bindings.all(|(name, node)| f.attachment(other, name) == Some(node))
    };
    let agree_at = |place| {
        let [first, second] = [first, second].map(|call| f.call_attributes(call, place));
        first == second
            || has_binding_attributes(first, second) && has_binding_attributes(second, first)
    };
    let parameters = (0..f.call_arguments(first).len()).map(Place::Parameter);
    has_bindings_of(first, second)
        && has_bindings_of(second, first)
        && f.calling_convention(first) == f.calling_convention(second)
        && parameters
            .chain([Place::Function, Place::Result])
            .all(agree_at)
}

/// Whether `other` has each attribute of `set` that cannot be dropped.
fn has_binding_attributes(set: &Attributes, other: &Attributes) -> bool {
    // With these, `align` says where the argument is put.
    let is_placed = set.has(AttributeKind::ByVal) || set.has(AttributeKind::ByRef);
    let is_binding = |attribute: &&Attribute| match attribute.role() {
        Role::Hint | Role::Poison | Role::Promise | Role::Aliasing => {
            is_placed && attribute.kind() == Some(AttributeKind::Alignment)
        }
        Role::Binding | Role::Pinning => true,
    };
    let mut bindings = set.iter().filter(is_binding);
    bindings.all(|attribute| other.iter().any(|it| it == attribute))
}

/// Whether `kept` can keep its attachment of this name when it comes to serve the users of another
/// instruction, which lacks it.
pub fn survives_merging(f: &Function, kept: Inst, name: &[u8]) -> bool {
    match attachments::role(name) {
        // It is about where `kept` stands, which does not change.
        Role::Promise | Role::Binding | Role::Pinning => true,
        // `!noundef` makes a promise of it.
        Role::Poison => name != b"fpmath" && f.attachment(kept, "noundef").is_some(),
        // Debug records name the instruction by this one.
        Role::Hint => name == b"DIAssignID",
        Role::Aliasing => false,
    }
}
