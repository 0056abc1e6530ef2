//! When a call cannot be inlined. Whether it is worth it is for the pass to say.

use irpipe_ir::{
    AttributeKind, Attributes, Function, FunctionData, GlobalText, Inst, IntrinsicKind, Op, Opcode,
    Place, Set,
};

use crate::utilities::{intrinsic_kind, is_coroutine, is_interposable, may_return_twice};

/// Whether [`inline_call`](super::inline_call) can inline this call, and the callee allows it.
///
/// This is false also where the call or the callee is `noinline`, which is a wish and no obstacle.
pub fn can_inline(caller: &Function, call: Inst, callee: &Function) -> bool {
    !caller.call_has(call, Place::Function, AttributeKind::NoInline)
        && inlining_obstacle(caller, call, callee).is_none()
}

/// Why inlining this call would be wrong, if it would, as a clause: "the linker may replace it". This reads the callee.
pub fn inlining_obstacle(caller: &Function, call: Inst, callee: &Function) -> Option<&'static str> {
    obstacle_in_call(caller, call, callee)
        .or_else(|| obstacle_in_attributes(caller, callee))
        .or_else(|| obstacle_in_body(caller, call, callee))
}

fn obstacle_in_call(caller: &Function, call: Inst, callee: &Function) -> Option<&'static str> {
    use AttributeKind::{ByVal, InAlloca, Preallocated};
    let info = callee.info();
    let (Op::Call { function_type, .. } | Op::Invoke { function_type, .. }) = caller.op(call)
    else {
        return Some("this is neither a `call` nor an `invoke`");
    };
    let parameters = || (0..callee.arguments().len()).map(Place::Parameter);
    let is_on_stack =
        |place| info.attributes(place).has(InAlloca) || info.attributes(place).has(Preallocated);
    let disagrees =
        |place| caller.call_attributes(call, place).has(ByVal) != info.attributes(place).has(ByVal);
    let alloca_pointer = irpipe_ir::Type::pointer(caller.data_layout().alloca_address_space());
    let is_copied_elsewhere = |(place, argument)| {
        info.attributes(place).has(ByVal) && callee.type_of(argument) != alloca_pointer
    };
    Some(if caller.called_global(call) != Some(callee.as_global()) {
        "it is not what this instruction calls"
    } else if callee.as_global() == caller.as_global() {
        "it is the caller itself"
    } else if function_type != info.value_type()
        || caller.calling_convention(call) != Some(info.calling_convention())
    {
        "the call has another type or calling convention"
    } else if parameters().any(is_on_stack)
        || parameters().any(disagrees)
        || parameters()
            .zip(callee.arguments())
            .any(is_copied_elsewhere)
    {
        "an argument is passed in a special part of the stack"
    } else if caller.bundles(call).any(|(tag, _)| tag != "funclet") {
        "the call has an operand bundle"
    } else if is_interposable(caller, callee.as_global()) {
        "the linker may replace it"
    } else {
        return None;
    })
}

fn obstacle_in_attributes(caller: &Function, callee: &Function) -> Option<&'static str> {
    use AttributeKind::*;
    /// These change how all code of a function is compiled.
    const MUST_AGREE: [AttributeKind; 10] = [
        StrictFP,
        SanitizeAddress,
        SanitizeHWAddress,
        SanitizeMemory,
        SanitizeMemTag,
        SanitizeThread,
        SanitizeType,
        SafeStack,
        ShadowCallStack,
        DenormalFPEnv,
    ];
    const STRINGS_THAT_MUST_AGREE: [&str; 6] = [
        "denormal-fp-math",
        "denormal-fp-math-f32",
        "use-soft-float",
        "aarch64_pstate_sm_enabled",
        "aarch64_pstate_sm_body",
        "aarch64_new_za",
    ];

    let ours = caller.info().attributes(Place::Function);
    let theirs = callee.info().attributes(Place::Function);
    let personalities = [caller, callee].map(|f| f.info().data(FunctionData::Personality));
    let is_compiled_otherwise = || {
        MUST_AGREE
            .iter()
            .any(|&kind| ours.get(kind) != theirs.get(kind))
            || STRINGS_THAT_MUST_AGREE
                .iter()
                .any(|key| ours.string(key) != theirs.string(key))
            || theirs.has(NullPointerIsValid) && !ours.has(NullPointerIsValid)
            || theirs
                .iter()
                .filter_map(|it| it.as_string())
                .any(|(key, _)| key.starts_with(b"no-builtin") && ours.string(key).is_none())
    };
    Some(if theirs.has(Naked) || ours.has(Naked) {
        "one of the two is `naked`"
    } else if matches!(personalities, [Some(ours), Some(theirs)] if ours != theirs) {
        "it has another personality"
    } else if callee
        .info()
        .text(GlobalText::Gc)
        .is_some_and(|gc| Some(gc) != caller.info().text(GlobalText::Gc))
    {
        "it has another garbage collector"
    } else if ours != theirs && is_compiled_otherwise() {
        "it is compiled under other rules"
    } else if ours != theirs && !runs_wherever(theirs, ours) {
        "it needs features of the processor that the caller may lack"
    } else {
        return None;
    })
}

/// Whether code for the target of `callee` runs on every processor that code for the target of `caller` does.
fn runs_wherever(callee: &Attributes, caller: &Attributes) -> bool {
    let is_covered = |key: &str, covers: &dyn Fn(&[u8], &[u8]) -> bool| {
        let ours = caller.string(key).unwrap_or_default();
        callee
            .string(key)
            .is_none_or(|theirs| theirs == ours || covers(ours, theirs))
    };
    let has_features = |ours: &[u8], theirs: &[u8]| {
        let ours: Set<&[u8]> = ours.split(|&byte| byte == b',').collect();
        theirs
            .split(|&byte| byte == b',')
            .all(|feature| !feature.starts_with(b"+") || ours.contains(feature))
    };
    is_covered("target-cpu", &|_, theirs| {
        matches!(theirs, b"generic" | b"x86-64")
    }) && is_covered("target-features", &has_features)
}

fn obstacle_in_body(caller: &Function, call: Inst, callee: &Function) -> Option<&'static str> {
    use IntrinsicKind::*;
    // A funclet of the callee's can stand only in a handler that says where its exceptions go.
    let funclet = caller
        .bundles(call)
        .next()
        .and_then(|(_, positions)| caller.operand(call, positions.start).as_inst());
    let has_room_for_funclets = funclet.is_none_or(|pad| {
        caller.opcode(pad) == Opcode::CatchPad && caller.opcode(call) == Opcode::Invoke
    });
    let is_variadic = callee
        .signature(callee.info().value_type())
        .is_some_and(|(.., is_variadic)| is_variadic);

    for inst in callee.instructions() {
        let obstacle = match callee.opcode(inst) {
            Opcode::IndirectBr | Opcode::CallBr => "it jumps to the address of a block",
            Opcode::CatchSwitch | Opcode::CleanupPad if !has_room_for_funclets => {
                "its funclets cannot stand in this one"
            }
            Opcode::Call | Opcode::Invoke => match intrinsic_kind(callee, inst) {
                Some(VaStart) => "it reads variadic arguments",
                Some(
                    Localescape
                    | IcallBranchFunnel
                    | ExperimentalDeoptimize
                    | ExperimentalConvergenceEntry
                    | Gcroot,
                ) => "it calls an intrinsic that is tied to its frame",
                Some(CoroId | CoroIdAsync | CoroIdRetcon | CoroIdRetconOnce)
                    if is_coroutine(callee) =>
                {
                    "it is a coroutine"
                }
                _ if callee.call_has(inst, Place::Function, AttributeKind::NoDuplicate) => {
                    "it makes a `noduplicate` call"
                }
                _ if may_return_twice(callee, inst) => "it calls a function that returns twice",
                _ if is_variadic
                    && callee.tail_kind(inst) == Some(irpipe_ir::TailKind::MustTail) =>
                {
                    "it passes its variadic arguments on"
                }
                _ => continue,
            },
            _ => continue,
        };
        return Some(obstacle);
    }
    if callee
        .info()
        .attributes(Place::Function)
        .has(AttributeKind::PresplitCoroutine)
    {
        return Some("it is a coroutine");
    }
    callee
        .blocks()
        .any(|block| callee.is_address_taken(block))
        .then_some("the address of one of its blocks is taken")
}
