//! Whether an instruction may run where the program would not have run it.

use super::effects::{
    has_side_effects, is_lifetime_marker, is_pinned_call, is_plain_access, may_read, meaning,
    promises,
};
use super::{attachments, base_and_offset, fixed_size, has_only_known_attachments, splat_int};
use crate::model::meaning::{Motion, Role};
use crate::{
    Attribute, AttributeKind, Attributes, Function, GlobalKind, Inst, Linkage, Op, Place, Value,
};

/// Whether an instruction has no effect and cannot have undefined behaviour, wherever its operands
/// are available.
///
/// It may still give poison. A load that is safe may give another value elsewhere. Call
/// `drop_conditional_facts` on an instruction that is moved to where it runs more often.
pub fn is_safe_to_speculate(f: &Function, inst: Inst) -> bool {
    let is_safe = match f.op(inst) {
        Op::UDiv { rhs, .. } | Op::URem { rhs, .. } => {
            splat_int(f, rhs).is_some_and(|divisor| divisor != 0)
        }
        // The least number divided by -1 overflows.
        Op::SDiv { rhs, .. } | Op::SRem { rhs, .. } => {
            splat_int(f, rhs).is_some_and(|divisor| divisor != 0 && divisor != -1)
        }
        Op::Load { .. } => {
            is_plain_access(f, inst) && !is_sanitized(f) && is_always_readable(f, inst)
        }
        Op::Call { .. } => is_speculatable_call(f, inst),
        _ => meaning(f, inst).motion == Motion::Moves,
    };
    is_safe && has_only_known_attachments(f, inst)
}

/// A sanitizer would report a read that the program does not make.
fn is_sanitized(f: &Function) -> bool {
    let mut kinds = f
        .info()
        .attributes(Place::Function)
        .iter()
        .filter_map(Attribute::kind);
    kinds.any(|kind| kind.keyword().starts_with("sanitize_"))
}

fn is_speculatable_call(f: &Function, call: Inst) -> bool {
    let is_declared_so = || {
        promises(f, call, AttributeKind::Speculatable)
            && !super::effects::calls_reserved(f, call)
            && !has_side_effects(f, call)
            && !may_read(f, call)
            && is_called_as_declared(f, call)
    };
    let has_only_known_attributes = || {
        let sets = f
            .call_site(call)
            .into_iter()
            .flat_map(|site| site.attributes.sets());
        sets.flat_map(Attributes::iter).all(Attribute::has_row)
    };
    (meaning(f, call).motion == Motion::Moves || is_declared_so())
        && !is_pinned_call(f, call)
        && has_only_known_attributes()
}

/// A call with another type or convention than its callee's has undefined behaviour, and so has one
/// that breaks what the callee asks of its arguments. The call cannot be rid of those promises.
fn is_called_as_declared(f: &Function, call: Inst) -> bool {
    let (Some(callee), Some(site)) = (f.called_global(call), f.call_site(call)) else {
        return false;
    };
    let callee = f.global(callee);
    let of_values = callee
        .attributes
        .parameters
        .iter()
        .chain([&callee.attributes.result]);
    let forbids_poison = |set: &Attributes| {
        use AttributeKind::{Dereferenceable, DereferenceableOrNull, NoUndef};
        [NoUndef, Dereferenceable, DereferenceableOrNull]
            .iter()
            .any(|&kind| set.has(kind))
    };
    site.function_type == callee.value_type()
        && site.convention == callee.calling_convention()
        && !of_values.into_iter().any(forbids_poison)
}

/// Whether a load lies within an object that is there throughout the function, and is aligned as it
/// claims.
fn is_always_readable(f: &Function, load: Inst) -> bool {
    let Op::Load { ty, pointer, .. } = f.op(load) else {
        return false;
    };
    let (base, offset) = base_and_offset(f, pointer);
    let (Some((object_size, object_align)), Ok(offset)) = (extent(f, base), u64::try_from(offset))
    else {
        return false;
    };
    let align = f.align(load).or(f.align_of(ty)).unwrap_or(1);
    let fits = !f.is_scalable(ty)
        && f.store_size(ty)
            .is_some_and(|size| offset + size <= object_size);
    fits && object_align >= align && offset % align == 0
}

/// How many bytes from a pointer on can be read, and its alignment.
fn extent(f: &Function, base: Value) -> Option<(u64, u64)> {
    if let Some(global) = base.as_global() {
        let info = f.global(global);
        let ty = info.value_type();
        let is_there = info.kind() == GlobalKind::Variable && info.linkage() != Linkage::ExternWeak;
        if !is_there {
            return None;
        }
        return Some((f.store_size(ty)?, info.align().or(f.align_of(ty))?));
    }
    if let Some(position) = base.as_argument() {
        let attributes = f.info().attributes(Place::Parameter(position));
        let number = |kind| attributes.get(kind)?.as_int();
        return Some((
            number(AttributeKind::Dereferenceable)?,
            number(AttributeKind::Alignment).unwrap_or(1),
        ));
    }
    let alloca = base.as_inst()?;
    let Op::Alloca { ty, .. } = f.op(alloca) else {
        return None;
    };
    // Outside its lifetime a slot may be another's. LLVM lets it be read all the same, but a
    // checker would not.
    const USE_LIMIT: usize = 256;
    let is_marked = f
        .uses(alloca)
        .enumerate()
        .any(|(count, found)| count == USE_LIMIT || is_lifetime_marker(f, found.user()));
    if f.block_of(alloca) != f.entry() || is_marked {
        return None;
    }
    Some((fixed_size(f, alloca)?, f.align(alloca).or(f.align_of(ty))?))
}

fn holds_elsewhere(role: Role) -> bool {
    match role {
        Role::Hint | Role::Poison | Role::Binding | Role::Pinning => true,
        Role::Promise | Role::Aliasing => false,
    }
}

/// Whether the attachment of this name can stay on an instruction that is moved to where it runs
/// more often.
pub fn survives_speculation(name: &[u8]) -> bool {
    holds_elsewhere(attachments::role(name))
}

/// What is left of the attributes of a call's argument or result when the call is moved to where it
/// runs more often.
pub fn attributes_when_speculated(attributes: &Attributes) -> Attributes {
    attributes.filter(|attribute| holds_elsewhere(attribute.role()))
}
