//! Which unused instructions can be erased.

use super::effects::{has_side_effects, intrinsic_kind, is_lifetime_marker, may_write};
use super::is_undef_or_poison;
use super::libc::{self, Behavior};
use crate::model::meaning::Traits;
use crate::{
    AttributeKind, Constant, Flags, Function, Inst, IntrinsicKind, Op, Opcode, Place, Use, Value,
};

/// Whether an instruction is unused and can be erased with no other change.
pub fn is_trivially_dead(f: &Function, inst: Inst) -> bool {
    let opcode = f.opcode(inst);
    if opcode.is_terminator() || opcode.is_pad() || f.is_used(inst) {
        return false;
    }
    match f.op(inst) {
        Op::Load { pointer, .. } if !f.flags(inst).contains(Flags::VOLATILE) => {
            !may_write(f, inst)
                || pointer
                    .as_global()
                    .is_some_and(|global| f.global(global).is_constant())
        }
        Op::Call { .. } => !has_side_effects(f, inst) || is_needless_call(f, inst),
        _ => !has_side_effects(f, inst),
    }
}

/// Calls that have an effect on paper, which nothing can observe.
fn is_needless_call(f: &Function, call: Inst) -> bool {
    let Some(kind) = intrinsic_kind(f, call) else {
        return is_needless_allocation(f, call);
    };
    let first = f.call_arguments(call).next();
    let last = f.call_arguments(call).next_back();
    let is_true = |value: Option<Value>| value.and_then(|value| f.as_bool(value)) == Some(true);
    match kind {
        IntrinsicKind::LifetimeStart | IntrinsicKind::LifetimeEnd => {
            last.is_some_and(|slot| is_never_accessed(f, slot))
        }
        IntrinsicKind::Assume => is_true(last) && f.bundles(call).all(|(tag, _)| tag == "ignore"),
        IntrinsicKind::ExperimentalGuard => is_true(first),
        // The last argument of each of these says whether the program may look at floating-point
        // exceptions.
        _ if kind.keyword().starts_with("experimental.constrained.") => last
            .and_then(|mode| f.as_string(mode.as_metadata()?))
            .is_some_and(|mode| mode != "fpexcept.strict"),
        _ => kind.meaning().traits.contains(Traits::REMOVABLE),
    }
}

fn is_never_accessed(f: &Function, slot: Value) -> bool {
    /// Each marker of a slot asks this, so a slot with more keeps them.
    const MARKER_LIMIT: usize = 256;

    let is_alloca = slot
        .as_inst()
        .is_some_and(|inst| f.opcode(inst) == Opcode::Alloca);
    let is_early_marker =
        |(count, found): (usize, Use)| count < MARKER_LIMIT && is_lifetime_marker(f, found.user());
    is_undef_or_poison(f, slot) || is_alloca && f.uses(slot).enumerate().all(is_early_marker)
}

/// What a call does to the heap, where that is all that it does.
enum HeapEffect {
    Allocates,
    Frees(Value),
}

/// An allocation whose result is unused, or the release of a null pointer.
fn is_needless_allocation(f: &Function, call: Inst) -> bool {
    if f.bundles(call).any(|(tag, _)| tag != "funclet") {
        return false;
    }
    match declared_heap_effect(f, call).or_else(|| library_heap_effect(f, call)) {
        Some(HeapEffect::Allocates) => true,
        Some(HeapEffect::Frees(pointer)) => {
            is_undef_or_poison(f, pointer) || f.constant(pointer) == Some(Constant::Zero)
        }
        None => false,
    }
}

/// What `allockind` says. A `realloc` frees too, so it is neither.
fn declared_heap_effect(f: &Function, call: Inst) -> Option<HeapEffect> {
    let callee = f
        .called_global(call)
        .map(|callee| f.global(callee).attributes(Place::Function));
    let mut sets = [f.call_attributes(call, Place::Function)]
        .into_iter()
        .chain(callee);
    let kinds = sets
        .find_map(|set| set.get(AttributeKind::AllocKind))?
        .as_text()?;
    let has_kind = |wanted: &[u8]| kinds.split(|&byte| byte == b',').any(|kind| kind == wanted);
    if has_kind(b"alloc") {
        return Some(HeapEffect::Allocates);
    }
    let is_freed = |&(at, _): &(usize, Value)| {
        f.call_has(call, Place::Parameter(at), AttributeKind::AllocatedPointer)
    };
    if !has_kind(b"free") {
        return None;
    }
    let (_, pointer) = f.call_arguments(call).enumerate().find(is_freed)?;
    Some(HeapEffect::Frees(pointer))
}

/// What the C or C++ library's function of that name does, if that is the function which is called.
fn library_heap_effect(f: &Function, call: Inst) -> Option<HeapEffect> {
    match libc::called_function(f, call)?.behavior {
        Behavior::Allocates => Some(HeapEffect::Allocates),
        Behavior::Frees => f.call_arguments(call).next().map(HeapEffect::Frees),
        Behavior::Other | Behavior::ReturnsTwice => None,
    }
}
