//! What an instruction does besides giving a result.

use irpipe_ir::{
    AttributeKind, Constant, Flags, Function, Inst, Intrinsic, Op, Opcode, Ordering, Place, Type,
    Value,
};

/// The target-independent intrinsic that an instruction calls.
pub(crate) fn intrinsic(f: &Function, inst: Inst) -> Option<Intrinsic> {
    Intrinsic::find(f.global(f.called_global(inst)?).name())
}

/// Its name without `llvm.` and types, or nothing.
pub(crate) fn intrinsic_name(f: &Function, inst: Inst) -> &'static str {
    intrinsic(f, inst).map_or("", Intrinsic::name)
}

pub(crate) fn is_lifetime_marker(f: &Function, inst: Inst) -> bool {
    f.called_global(inst)
        .is_some_and(|callee| f.global(callee).name().starts_with(b"llvm.lifetime."))
}

/// Whether a value can be named and used. The `i1` that `llvm.coro.end` once returned cannot, since LLVM 22 reads that
/// call as one without a result.
pub(crate) fn has_result(f: &Function, value: Value) -> bool {
    let ends_coroutine = |inst| intrinsic_name(f, inst).starts_with("coro.end");
    f.type_of(value) != Type::VOID
        && !(f.type_of(value) == Type::I1 && value.as_inst().is_some_and(ends_coroutine))
}

pub(crate) fn is_undef_or_poison(f: &Function, value: Value) -> bool {
    matches!(f.constant(value), Some(Constant::Undef | Constant::Poison))
}

/// Whether a load or store is neither volatile nor atomic.
pub(crate) fn is_plain_access(f: &Function, inst: Inst) -> bool {
    !f.flags(inst).contains(Flags::VOLATILE) && f.ordering(inst).is_none()
}

/// Whether it may write memory, or do something else that keeps it in order with writes.
pub(crate) fn may_write(f: &Function, inst: Inst) -> bool {
    use Opcode::*;
    match f.opcode(inst) {
        Store | Fence | CmpXchg | AtomicRmw | VaArg | CatchPad | CatchRet => true,
        Load => {
            f.flags(inst).contains(Flags::VOLATILE)
                || f.ordering(inst)
                    .is_some_and(|order| order != Ordering::Unordered)
        }
        Call | Invoke | CallBr => {
            let is_inert = |tag: &[u8]| {
                matches!(
                    tag,
                    b"funclet" | b"deopt" | b"ptrauth" | b"kcfi" | b"convergencectrl"
                )
            };
            let callee_writes = match intrinsic(f, inst) {
                Some(intrinsic) => intrinsic.may_write_memory(),
                None => f.called_global(inst).is_none_or(|callee| {
                    f.global(callee)
                        .attributes(Place::Function)
                        .memory()
                        .writes()
                }),
            };
            f.call_attributes(inst, Place::Function).memory().writes()
                && (callee_writes || f.bundles(inst).any(|(tag, _)| !is_inert(tag)))
        }
        _ => false,
    }
}

/// Whether control always goes on to the next instruction, or to a successor.
pub(crate) fn always_continues(f: &Function, inst: Inst) -> bool {
    let has = |kind| f.call_has(inst, Place::Function, kind);
    match f.op(inst) {
        Op::Ret { .. } | Op::Unreachable | Op::Resume { .. } | Op::CatchPad { .. } => false,
        Op::CleanupRet { unwind, .. } | Op::CatchSwitch { unwind, .. } => unwind.is_some(),
        Op::Store { .. } => !f.flags(inst).contains(Flags::VOLATILE),
        Op::Call { .. } | Op::Invoke { .. } | Op::CallBr { .. } => {
            let known = intrinsic(f, inst);
            let stays = f.opcode(inst) != Opcode::Call
                || has(AttributeKind::NoUnwind)
                || known.is_some_and(|known| !known.may_unwind());
            stays && (has(AttributeKind::WillReturn) || known.is_some_and(Intrinsic::will_return))
        }
        _ => true,
    }
}

/// Whether an instruction may write memory, throw, or not come back.
pub fn has_side_effects(f: &Function, inst: Inst) -> bool {
    may_write(f, inst) || !always_continues(f, inst)
}

/// Whether an instruction is unused and can be erased with no other change, by LLVM's rules.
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
    let last = f.call_arguments(call).next_back();
    let is_true = |value: Option<Value>| {
        value
            .and_then(|value| f.as_int(value))
            .is_some_and(|value| value != 0)
    };
    let Some(intrinsic) = intrinsic(f, call) else {
        return is_needless_allocation(f, call);
    };
    match intrinsic.name() {
        "lifetime.start" | "lifetime.end" => last.is_some_and(|pointer| {
            let is_alloca = pointer
                .as_inst()
                .is_some_and(|inst| f.opcode(inst) == Opcode::Alloca);
            is_undef_or_poison(f, pointer)
                || is_alloca
                    && f.uses(pointer)
                        .all(|found| is_lifetime_marker(f, found.user()))
        }),
        "assume" => is_true(last) && f.bundles(call).all(|(tag, _)| tag == "ignore"),
        "experimental.guard" => is_true(f.call_arguments(call).next()),
        name if name.starts_with("experimental.constrained.") => last
            .and_then(|mode| f.as_string(mode.as_metadata()?))
            .is_some_and(|mode| mode != "fpexcept.strict"),
        _ => intrinsic.is_removable_when_unused(),
    }
}

/// An allocation whose result is unused, or the release of a null pointer.
fn is_needless_allocation(f: &Function, call: Inst) -> bool {
    let has = |kind| f.call_has(call, Place::Function, kind);
    let is_nothing = |pointer: Value| {
        is_undef_or_poison(f, pointer) || f.constant(pointer) == Some(Constant::Zero)
    };
    let mut arguments = f.call_arguments(call).enumerate();
    if has(AttributeKind::AllocKind) {
        let released = arguments.find(|&(at, _)| {
            f.call_has(call, Place::Parameter(at), AttributeKind::AllocatedPointer)
        });
        return released
            .is_none_or(|(_, pointer)| !f.type_of(call).is_pointer() && is_nothing(pointer));
    }
    let is_library = !has(AttributeKind::NoBuiltin) || has(AttributeKind::Builtin);
    is_library
        && f.called_global(call)
            .is_some_and(|callee| match &**f.global(callee).name() {
                b"_Znwm" | b"_Znam" | b"_Znwj" | b"_Znaj" | b"strdup" | b"strndup" => {
                    f.type_of(call).is_pointer()
                }
                b"_ZdlPv" | b"_ZdaPv" | b"_ZdlPvm" | b"_ZdaPvm" => {
                    arguments.next().is_some_and(|first| is_nothing(first.1))
                }
                _ => false,
            })
}
