//! What an instruction does besides giving a result. "May" always errs towards yes.

use irpipe_ir::{
    AttributeKind, Constant, Flags, Function, Inst, Intrinsic, IntrinsicKind, MemoryAccess,
    MemoryLocation, Op, Opcode, Ordering, Place, Type, Value,
};

/// The target-independent intrinsic that an instruction calls.
#[inline]
pub(crate) fn intrinsic(f: &Function, inst: Inst) -> Option<Intrinsic> {
    f.global(f.called_global(inst)?).intrinsic()
}

/// Which intrinsic an instruction calls, unless it is one of a target's.
pub fn intrinsic_kind(f: &Function, inst: Inst) -> Option<IntrinsicKind> {
    intrinsic(f, inst).map(Intrinsic::kind)
}

/// Whether an instruction calls `llvm.lifetime.start` or `llvm.lifetime.end`.
pub fn is_lifetime_marker(f: &Function, inst: Inst) -> bool {
    matches!(
        intrinsic_kind(f, inst),
        Some(IntrinsicKind::LifetimeStart | IntrinsicKind::LifetimeEnd)
    )
}

/// Whether a value can be named and used. The `i1` that `llvm.coro.end` once returned cannot, since LLVM 22 reads that
/// call as one without a result.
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

/// Whether a value is the constant `undef` or `poison`.
pub fn is_undef_or_poison(f: &Function, value: Value) -> bool {
    matches!(f.constant(value), Some(Constant::Undef | Constant::Poison))
}

/// Whether a load or store is neither volatile nor atomic.
pub fn is_plain_access(f: &Function, inst: Inst) -> bool {
    !f.flags(inst).contains(Flags::VOLATILE) && f.ordering(inst).is_none()
}

/// Whether an instruction is a `memcpy`, `memmove` or `memset` that is not volatile. Its operands are the callee, the
/// destination, the source or the byte, and the size.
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

/// Whether a load or store keeps its order with other accesses, and so counts as both reading and writing.
fn is_ordered(f: &Function, access: Inst) -> bool {
    f.flags(access).contains(Flags::VOLATILE)
        || f.ordering(access)
            .is_some_and(|order| order != Ordering::Unordered)
}

/// Whether an instruction may write memory, or do something else that keeps it in order with writes.
pub fn may_write(f: &Function, inst: Inst) -> bool {
    use Opcode::*;
    match f.opcode(inst) {
        Store | Fence | CmpXchg | AtomicRmw | VaArg | CatchPad | CatchRet => true,
        Load => is_ordered(f, inst),
        Call | Invoke | CallBr => CallEffects::anywhere(f, inst).writes,
        _ => false,
    }
}

/// Whether an instruction may read memory, or do something else that keeps it in order with reads.
pub fn may_read(f: &Function, inst: Inst) -> bool {
    use Opcode::*;
    match f.opcode(inst) {
        Load | Fence | CmpXchg | AtomicRmw | VaArg | CatchPad | CatchRet => true,
        Store => is_ordered(f, inst),
        Call | Invoke | CallBr => {
            CallEffects::anywhere(f, inst).reads || copies_an_argument(f, inst)
        }
        _ => false,
    }
}

/// The caller makes the copy for a `byval` argument, so the callee's `memory` attribute says nothing about it.
fn copies_an_argument(f: &Function, call: Inst) -> bool {
    let mut positions = 0..f.call_arguments(call).len();
    positions.any(|at| f.call_has(call, Place::Parameter(at), AttributeKind::ByVal))
}

/// What a call may do to some part of memory.
#[derive(Clone, Copy)]
pub(crate) struct CallEffects {
    pub(crate) reads: bool,
    pub(crate) writes: bool,
}

impl CallEffects {
    const ANY: Self = Self {
        reads: true,
        writes: true,
    };

    fn anywhere(f: &Function, call: Inst) -> Self {
        Self::new(f, call, None)
    }

    pub(crate) fn at(f: &Function, call: Inst, location: MemoryLocation) -> Self {
        Self::new(f, call, Some(location))
    }

    /// Both the call and the callee may limit it. A bundle adds effects of its own to the callee's.
    fn new(f: &Function, call: Inst, location: Option<MemoryLocation>) -> Self {
        let allowed_by = |attributes: &irpipe_ir::Attributes| -> MemoryAccess {
            location.map_or_else(
                || attributes.memory(),
                |location| attributes.memory_at(location),
            )
        };
        let mut callee = Self::ANY;
        if let Some(global) = f.called_global(call) {
            let declared = allowed_by(f.global(global).attributes(Place::Function));
            callee = Self {
                reads: declared.reads(),
                writes: declared.writes(),
            };
        }
        if let Some(intrinsic) = intrinsic(f, call) {
            // What LLVM knows of an intrinsic overrides its declaration, which may have no attributes at all.
            let is_limited = location.is_some();
            callee.reads = intrinsic.may_read_memory() && (callee.reads || !is_limited);
            callee.writes = intrinsic.may_write_memory() && (callee.writes || !is_limited);
        }
        for (tag, _) in f.bundles(call) {
            match &**tag {
                b"ptrauth" | b"kcfi" | b"convergencectrl" => {}
                b"funclet" | b"deopt" => callee.reads = true,
                _ => callee = Self::ANY,
            }
        }
        let site = allowed_by(f.call_attributes(call, Place::Function));
        Self {
            reads: site.reads() && callee.reads,
            writes: site.writes() && callee.writes,
        }
    }
}

/// Whether a call, an `invoke` or an instruction that passes an exception on may throw.
pub fn may_throw(f: &Function, inst: Inst) -> bool {
    match f.opcode(inst) {
        Opcode::Resume => true,
        Opcode::CleanupRet | Opcode::CatchSwitch => matches!(
            f.op(inst),
            Op::CleanupRet { unwind: None, .. } | Op::CatchSwitch { unwind: None, .. }
        ),
        Opcode::Call | Opcode::Invoke => {
            !f.call_has(inst, Place::Function, AttributeKind::NoUnwind)
                && intrinsic(f, inst).is_none_or(Intrinsic::may_unwind)
        }
        _ => false,
    }
}

/// Whether control always goes on to the next instruction, or to a successor.
pub fn always_continues(f: &Function, inst: Inst) -> bool {
    use Opcode::*;
    let comes_back = || {
        f.call_has(inst, Place::Function, AttributeKind::WillReturn)
            || intrinsic(f, inst).is_some_and(Intrinsic::will_return)
    };
    match f.opcode(inst) {
        Ret | Unreachable | Resume | CatchPad => false,
        CleanupRet | CatchSwitch => !may_throw(f, inst),
        Store => !f.flags(inst).contains(Flags::VOLATILE),
        Call => comes_back() && !may_throw(f, inst),
        Invoke | CallBr => comes_back(),
        _ => true,
    }
}

/// Whether an instruction may write memory, throw, or not come back.
pub fn has_side_effects(f: &Function, inst: Inst) -> bool {
    may_write(f, inst) || !always_continues(f, inst)
}

/// Whether a call may come back a second time, as `setjmp` does after a `longjmp`.
pub fn may_return_twice(f: &Function, call: Inst) -> bool {
    /// Front ends other than clang often leave the attribute off these.
    const KNOWN_BY_NAME: [&[u8]; 6] = [
        b"setjmp",
        b"setjmp3",
        b"sigsetjmp",
        b"savectx",
        b"vfork",
        b"getcontext",
    ];

    let has_such_a_name = |callee| {
        let name: &[u8] = f.global(callee).name();
        let underscores = name.iter().take_while(|&&byte| byte == b'_').count();
        KNOWN_BY_NAME.contains(&&name[underscores..]) || name == b"llvm.eh.sjlj.setjmp"
    };
    f.opcode(call).is_call()
        && (f.call_has(call, Place::Function, AttributeKind::ReturnsTwice)
            || f.called_global(call).is_some_and(has_such_a_name))
}

/// Whether a function is a coroutine that has not been split yet. This reads the whole function.
///
/// Its stack slots will move to a frame on the heap, which may be gone at points where a stack slot would still be
/// there, and it may go on in another thread after each suspension.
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

/// Whether control can move in a function along no edge of its CFG: it is a [coroutine](is_coroutine), or calls
/// something that [returns twice](may_return_twice). This reads the whole function.
///
/// Reasoning about what lies between two instructions does not hold there.
pub fn has_hidden_control_flow(f: &Function) -> bool {
    is_coroutine(f) || f.instructions().any(|inst| may_return_twice(f, inst))
}
