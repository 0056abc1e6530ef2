//! What an instruction does besides giving a result. "May" always errs towards yes.

use super::libc;
use crate::model::meaning::{Effects, Meaning, Role, Traits};
use crate::{
    AttributeKind, Attributes, Constant, Flags, Function, GlobalInfo, GlobalKind, Inst,
    IntrinsicKind, MemoryAccess, MemoryLocation, Op, Opcode, Ordering, Place, TailKind, Type,
    Value,
};

/// Which intrinsic an instruction calls, unless it is one of a target's.
#[inline]
pub fn intrinsic_kind(f: &Function, inst: Inst) -> Option<IntrinsicKind> {
    Some(f.global(f.called_global(inst)?).intrinsic()?.kind())
}

/// Whether a global is an intrinsic, known or not. LLVM gives such a function the attributes of its
/// own definition, so what the declaration says counts for nothing.
pub(crate) fn is_reserved(info: &GlobalInfo) -> bool {
    info.kind() == GlobalKind::Function && info.name().starts_with(b"llvm.")
}

pub(super) fn calls_reserved(f: &Function, call: Inst) -> bool {
    f.called_global(call)
        .is_some_and(|callee| is_reserved(f.global(callee)))
}

/// The row of an instruction's opcode, or that of the intrinsic which it calls.
#[inline]
pub(super) fn meaning(f: &Function, inst: Inst) -> Meaning {
    match f.opcode(inst) {
        Opcode::Call | Opcode::Invoke | Opcode::CallBr => {
            intrinsic_kind(f, inst).map_or(Meaning::UNKNOWN, IntrinsicKind::meaning)
        }
        opcode => opcode.meaning(),
    }
}

/// The function attributes that a call's callee can be taken at its word for.
fn declared_attributes<'f>(f: &'f Function, call: Inst) -> &'f Attributes {
    match f.called_global(call).map(|callee| f.global(callee)) {
        Some(callee) if !is_reserved(callee) => callee.attributes(Place::Function),
        _ => Attributes::EMPTY,
    }
}

/// Whether a call, or the declaration of its callee, makes this promise.
pub(super) fn promises(f: &Function, call: Inst, kind: AttributeKind) -> bool {
    f.call_attributes(call, Place::Function).has(kind) || declared_attributes(f, call).has(kind)
}

/// Whether an instruction calls an intrinsic that claims to touch memory only so that it stays in
/// its place, as `llvm.assume` does.
pub fn is_marker(f: &Function, inst: Inst) -> bool {
    meaning(f, inst).traits.contains(Traits::MARKER)
}

/// Whether an instruction calls `llvm.lifetime.start` or `llvm.lifetime.end`.
pub fn is_lifetime_marker(f: &Function, inst: Inst) -> bool {
    matches!(
        intrinsic_kind(f, inst),
        Some(IntrinsicKind::LifetimeStart | IntrinsicKind::LifetimeEnd)
    )
}

/// Whether a value can be named and used. The `i1` that `llvm.coro.end` once returned cannot, since
/// LLVM 22 reads that call as one without a result.
pub fn has_result(f: &Function, value: impl Into<Value>) -> bool {
    let value = value.into();
    let ends_coroutine = |inst| {
        matches!(
            intrinsic_kind(f, inst),
            Some(IntrinsicKind::CoroEnd | IntrinsicKind::CoroEndAsync)
        )
    };
    match f.type_of(value) {
        Type::VOID => false,
        Type::I1 => !value.as_inst().is_some_and(ends_coroutine),
        _ => true,
    }
}

/// Whether a load or store is neither volatile nor atomic.
pub fn is_plain_access(f: &Function, inst: Inst) -> bool {
    !f.flags(inst).contains(Flags::VOLATILE) && f.ordering(inst).is_none()
}

/// Whether an instruction is a `memcpy`, `memmove` or `memset` that is not volatile. Its operands
/// are the callee, the destination, the source or the byte, and the size.
pub fn is_plain_transfer(f: &Function, inst: Inst) -> bool {
    use IntrinsicKind::{Memcpy, Memmove, Memset};
    f.opcode(inst) == Opcode::Call
        && matches!(intrinsic_kind(f, inst), Some(Memcpy | Memmove | Memset))
        && f.call_arguments(inst)
            .next_back()
            .and_then(|volatile| f.as_bool(volatile))
            == Some(false)
        && f.bundles(inst).all(|(tag, _)| tag == "funclet")
}

/// Whether a load or store keeps its order with other accesses, and so counts as both reading and
/// writing.
fn is_ordered(f: &Function, access: Inst) -> bool {
    f.flags(access).contains(Flags::VOLATILE)
        || f.ordering(access)
            .is_some_and(|order| order != Ordering::Unordered)
}

/// Whether an instruction may write memory, or do something else that keeps it in order with
/// writes.
#[inline]
pub fn may_write(f: &Function, inst: Inst) -> bool {
    match f.opcode(inst) {
        Opcode::Load => is_ordered(f, inst),
        opcode if opcode.is_call() => access_of_call(f, inst, None).writes(),
        opcode => opcode.meaning().effects.contains(Effects::WRITES),
    }
}

/// Whether an instruction may read memory, or do something else that keeps it in order with reads.
#[inline]
pub fn may_read(f: &Function, inst: Inst) -> bool {
    match f.opcode(inst) {
        Opcode::Store => is_ordered(f, inst),
        opcode if opcode.is_call() => {
            access_of_call(f, inst, None).reads() || copies_an_argument(f, inst)
        }
        opcode => opcode.meaning().effects.contains(Effects::READS),
    }
}

/// The caller makes the copy for a `byval` argument, so the callee's `memory` says nothing about
/// it.
fn copies_an_argument(f: &Function, call: Inst) -> bool {
    let mut positions = 0..f.call_arguments(call).len();
    positions.any(|at| f.call_has(call, Place::Parameter(at), AttributeKind::ByVal))
}

/// What a call may do to one part of memory.
pub fn call_access(f: &Function, call: Inst, location: MemoryLocation) -> MemoryAccess {
    access_of_call(f, call, Some(location))
}

/// With no location, what the call may do anywhere. Both the call and the callee may limit it.
fn access_of_call(f: &Function, call: Inst, location: Option<MemoryLocation>) -> MemoryAccess {
    let allowed_by = |attributes: &Attributes| match location {
        Some(location) => attributes.memory_at(location),
        None => attributes.memory(),
    };
    let mut by_callee = match intrinsic_kind(f, call).map(|kind| kind.meaning().effects) {
        Some(effects) => MemoryAccess::new(
            effects.contains(Effects::READS),
            effects.contains(Effects::WRITES),
        ),
        None => allowed_by(declared_attributes(f, call)),
    };
    // A bundle adds effects of its own to the callee's.
    for (tag, _) in f.bundles(call) {
        by_callee = by_callee.union(match &**tag {
            b"ptrauth" | b"kcfi" | b"convergencectrl" => MemoryAccess::NONE,
            b"funclet" | b"deopt" => MemoryAccess::new(true, false),
            _ => MemoryAccess::ANY,
        });
    }
    let access = by_callee.intersection(allowed_by(f.call_attributes(call, Place::Function)));
    // Before a second return the function's own code has run, whatever the callee does.
    let is_overruled = || assembly_has(f, call, Flags::SIDE_EFFECT) || may_return_twice(f, call);
    if access != MemoryAccess::ANY && is_overruled() {
        return MemoryAccess::ANY;
    }
    access
}

/// The flags of the inline assembly that a call runs, if it runs any.
fn assembly_flags(f: &Function, call: Inst) -> Option<Flags> {
    match f.constant(f.operand(call, 0))? {
        Constant::InlineAsm(assembly) => Some(assembly.flags()),
        _ => None,
    }
}

fn assembly_has(f: &Function, call: Inst, flag: Flags) -> bool {
    assembly_flags(f, call).is_some_and(|flags| flags.contains(flag))
}

/// Whether a call, an `invoke` or an instruction that passes an exception on may throw.
pub fn may_throw(f: &Function, inst: Inst) -> bool {
    if !meaning(f, inst).effects.contains(Effects::UNWINDS) {
        return false;
    }
    match f.op(inst) {
        Op::CleanupRet { unwind, .. } | Op::CatchSwitch { unwind, .. } => unwind.is_none(),
        Op::Call { .. } | Op::Invoke { .. } | Op::CallBr { .. } => {
            !promises(f, inst, AttributeKind::NoUnwind)
                && assembly_flags(f, inst).is_none_or(|flags| flags.contains(Flags::UNWIND))
        }
        _ => true,
    }
}

/// Whether LLVM allows an `invoke` of this function. It does not for most intrinsics.
pub(crate) fn is_invokable(callee: &GlobalInfo) -> bool {
    /// The only intrinsics of a target that can be invoked.
    const OF_TARGETS: [&str; 2] = ["llvm.wasm.throw", "llvm.wasm.rethrow"];
    match callee.intrinsic() {
        _ if !is_reserved(callee) => true,
        Some(known) => known.kind().meaning().traits.contains(Traits::INVOKABLE),
        None => OF_TARGETS.iter().any(|name| callee.name() == name),
    }
}

/// Whether a `call` could be an `invoke`.
pub fn can_be_invoked(f: &Function, call: Inst) -> bool {
    f.called_global(call)
        .is_none_or(|callee| is_invokable(f.global(callee)))
}

/// Whether control always goes on to the next instruction, or to a successor.
#[inline]
pub fn always_continues(f: &Function, inst: Inst) -> bool {
    let opcode = f.opcode(inst);
    let may_stall = meaning(f, inst).effects.contains(Effects::STALLS)
        && !(opcode.is_call() && promises(f, inst, AttributeKind::WillReturn));
    match opcode {
        _ if may_stall => false,
        // A store to a device may stop the machine.
        Opcode::Store | Opcode::CmpXchg | Opcode::AtomicRmw => {
            !f.flags(inst).contains(Flags::VOLATILE)
        }
        // Its exceptions go to one of its successors.
        Opcode::Invoke => true,
        _ => !may_throw(f, inst),
    }
}

/// Whether an instruction is a call that is known not to come back, though it may throw.
pub fn never_returns(f: &Function, call: Inst) -> bool {
    f.opcode(call).is_call()
        && (promises(f, call, AttributeKind::NoReturn)
            || meaning(f, call).traits.contains(Traits::NO_RETURN))
}

/// Whether it may matter to a call which other threads make it at the same time.
pub fn is_convergent(f: &Function, call: Inst) -> bool {
    let is_unknown_intrinsic = calls_reserved(f, call) && intrinsic_kind(f, call).is_none();
    is_unknown_intrinsic
        || f.call_has(call, Place::Function, AttributeKind::Convergent)
        || f.bundles(call).any(|(tag, _)| tag == "convergencectrl")
}

/// Whether something about a call, other than its effects, ties it to its place.
pub(super) fn is_pinned_call(f: &Function, call: Inst) -> bool {
    let of_site = f.call_site(call).into_iter();
    let mut attributes = of_site
        .flat_map(|site| site.attributes.sets())
        .chain([declared_attributes(f, call)])
        .flat_map(Attributes::iter);
    attributes.any(|attribute| attribute.role() == Role::Pinning)
        || f.tail_kind(call) == Some(TailKind::MustTail)
        || f.bundles(call).next().is_some()
}

/// Whether an instruction may write memory, throw, or not come back.
pub fn has_side_effects(f: &Function, inst: Inst) -> bool {
    may_write(f, inst) || !always_continues(f, inst)
}

/// Whether a call may come back a second time, as `setjmp` does after a `longjmp`.
pub fn may_return_twice(f: &Function, call: Inst) -> bool {
    if !f.opcode(call).is_call() {
        return false;
    }
    if let Some(kind) = intrinsic_kind(f, call) {
        return kind == IntrinsicKind::EhSjljSetjmp;
    }
    // Front ends other than clang often leave the attribute off.
    let is_known_by_name = |callee| {
        let function = libc::find(f.global(callee).name());
        function.is_some_and(|it| it.behavior == libc::Behavior::ReturnsTwice)
    };
    promises(f, call, AttributeKind::ReturnsTwice)
        || f.called_global(call).is_some_and(is_known_by_name)
}

/// Whether a function is a coroutine that has not been split yet. This reads the whole function.
///
/// Its stack slots will move to a frame on the heap, which may be gone at points where a stack slot
/// would still be there, and it may go on in another thread after each suspension.
pub fn is_coroutine(f: &Function) -> bool {
    use IntrinsicKind::{CoroId, CoroIdAsync, CoroIdRetcon, CoroIdRetconOnce, CoroSuspend};
    // A split coroutine keeps its `llvm.coro.id`, and counting it as well does no harm.
    let marks_one = |inst| {
        f.opcode(inst) == Opcode::Call
            && matches!(f.type_of(inst), Type::TOKEN | Type::I8)
            && matches!(
                intrinsic_kind(f, inst),
                Some(CoroId | CoroIdAsync | CoroIdRetcon | CoroIdRetconOnce | CoroSuspend)
            )
    };
    f.info()
        .attributes(Place::Function)
        .has(AttributeKind::PresplitCoroutine)
        || f.instructions().any(marks_one)
}

/// Whether control can move in a function along no edge of its CFG: it is a
/// [coroutine](is_coroutine), or calls something that [returns twice](may_return_twice). This reads
/// the whole function.
///
/// Reasoning about what lies between two instructions does not hold there.
pub fn has_hidden_control_flow(f: &Function) -> bool {
    is_coroutine(f) || f.instructions().any(|inst| may_return_twice(f, inst))
}
