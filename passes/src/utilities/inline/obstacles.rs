//! When the blocks of a callee cannot be fitted into its caller. What attributes and intrinsics say
//! of that is in their tables, and whether it is worth it is for the pass to say.

use std::cell::LazyCell;

use irpipe_ir::semantics::Obstacle::{self, Doubt, Firm};
use irpipe_ir::{
    AttributeKind, Function, FunctionData, GlobalKind, Inst, IntrinsicKind, Op, Opcode, Paths,
    Place, TailKind, Value,
};

use super::bundles::bundle_operands;
use super::unwinding::funclet_of;
use crate::utilities::intrinsic_kind;

/// The tags of the bundles that inlining passes on, or that mean nothing on a direct call.
const KNOWN_BUNDLES: [&str; 4] = ["funclet", "deopt", "convergencectrl", "kcfi"];

pub(super) fn in_call(caller: &Function, call: Inst, callee: &Function) -> Option<Obstacle> {
    let (Op::Call { function_type, .. } | Op::Invoke { function_type, .. }) = caller.op(call)
    else {
        return Some(Firm("this is neither a `call` nor an `invoke`"));
    };
    if caller.called_global(call) != Some(callee.as_global()) {
        return Some(Firm("it is not what this instruction calls"));
    }
    if callee.as_global() == caller.as_global() {
        return Some(Firm("it is the caller itself"));
    }
    if function_type != callee.info().value_type() {
        return Some(Firm("the call has another type"));
    }
    if caller
        .bundles(call)
        .any(|(tag, _)| !KNOWN_BUNDLES.iter().any(|known| tag == known))
    {
        return Some(Firm("the call has an operand bundle"));
    }
    let stack = Some(caller.data_layout().alloca_address_space());
    for (position, argument) in caller.call_arguments(call).enumerate() {
        if !caller.call_has(call, Place::Parameter(position), AttributeKind::ByVal) {
            continue;
        }
        if caller.type_of(argument).address_space() != stack {
            return Some(Doubt(
                "an argument is copied outside the stack's address space",
            ));
        }
        // Back ends differ on whether a tail call can pass a copy that is in the frame which it
        // leaves.
        if caller.tail_kind(call) == Some(TailKind::MustTail) {
            return Some(Doubt("a `musttail` call copies an argument"));
        }
    }
    None
}

/// Why the blocks of `paths` cannot stand in the caller, if they cannot.
pub(super) fn in_blocks(
    caller: &Function,
    call: Inst,
    callee: &Function,
    paths: &Paths,
) -> Option<Obstacle> {
    for block in paths.blocks() {
        let last = callee.terminator(block).map(|last| callee.opcode(last));
        if callee.is_address_taken(block) || last == Some(Opcode::IndirectBr) {
            return Some(Firm("it uses the address of a block"));
        }
    }
    let firsts = paths
        .blocks()
        .filter_map(|block| callee.first_non_phi(block));
    let pads = Vec::from_iter(firsts.filter(|&first| callee.opcode(first).is_pad()));
    let firm = in_convergence(caller, call, callee, paths)
        .or_else(|| in_entry_block(caller, call, paths))
        .or_else(|| in_signed_calls(caller, call, callee, paths));
    firm.map(Firm)
        .or_else(|| in_pads(caller, call, callee, &pads))
}

/// What follows the call may end up in a later block, where some intrinsics cannot stand.
fn in_entry_block(caller: &Function, call: Inst, paths: &Paths) -> Option<&'static str> {
    const ONLY_IN_ENTRY: [&str; 2] = ["llvm.localescape", "llvm.experimental.convergence.entry"];

    if paths.blocks().len() == 1 || caller.block_of(call) != caller.entry() {
        return None;
    }
    let mut pinned = ONLY_IN_ENTRY
        .iter()
        .filter_map(|name| caller.find_global(name));
    let is_called_below = |intrinsic| {
        let mut below = std::iter::successors(caller.next(call), |&inst| caller.next(inst));
        below.any(|inst| caller.called_global(inst) == Some(intrinsic))
    };
    (pinned.any(is_called_below))
        .then_some("an intrinsic below the call must stay in the entry block")
}

/// A call with a `ptrauth` bundle must stay indirect.
fn in_signed_calls(
    caller: &Function,
    call: Inst,
    callee: &Function,
    paths: &Paths,
) -> Option<&'static str> {
    let is_function = |value: Value| {
        (value.as_global())
            .is_some_and(|global| caller.global(global).kind() == GlobalKind::Function)
    };
    let mut code = paths
        .blocks()
        .flat_map(|block| callee.instructions_in(block));
    let is_signed = |inst| bundle_operands(callee, inst, "ptrauth").is_some();
    (caller.call_arguments(call).any(is_function) && code.any(is_signed))
        .then_some("a signed call could become a direct one")
}

fn in_pads(caller: &Function, call: Inst, callee: &Function, pads: &[Inst]) -> Option<Obstacle> {
    /// A caller with pads mostly has one early, and each call cannot afford to read all of it.
    const BLOCK_LIMIT: usize = 1024;

    let &their_pad = pads.first()?;
    let handler = caller.targets(call).nth(1);
    let blocks = handler.into_iter().chain(caller.blocks().take(BLOCK_LIMIT));
    let mut firsts = blocks.filter_map(|block| caller.first_non_phi(block));
    let our_pad = firsts.find(|&first| caller.opcode(first).is_pad());
    let style = |f: &Function, pad| (f.opcode(pad) == Opcode::LandingPad, f.type_of(pad));
    if our_pad.is_some_and(|ours| style(caller, ours) != style(callee, their_pad)) {
        return Some(Firm("its exception pads are of another kind"));
    }
    let personality = caller.info().data(FunctionData::Personality);
    if our_pad.is_none() && personality.is_some() && caller.blocks().nth(BLOCK_LIMIT).is_some() {
        return Some(Doubt("the caller may have exception pads of another kind"));
    }

    let funclet = funclet_of(caller, call)?;
    let personality = personality.and_then(Value::as_global);
    let catches = pads
        .iter()
        .any(|&pad| callee.opcode(pad) == Opcode::CatchSwitch);
    let can_nest = match personality.map(|it| &**caller.global(it).name()) {
        Some(b"__gxx_wasm_personality_v0") => true,
        // This runtime cannot catch inside a destructor's funclet.
        Some(b"__CxxFrameHandler3") => caller.opcode(funclet) == Opcode::CatchPad || !catches,
        _ => false,
    };
    (!can_nest).then_some(Firm("its funclets cannot stand in this one"))
}

/// In one function, either all convergent calls have a token or none has.
fn in_convergence(
    caller: &Function,
    call: Inst,
    callee: &Function,
    paths: &Paths,
) -> Option<&'static str> {
    use IntrinsicKind::{ExperimentalConvergenceAnchor, ExperimentalConvergenceEntry};
    const SOURCES: [&str; 2] = [
        "llvm.experimental.convergence.entry",
        "llvm.experimental.convergence.anchor",
    ];

    let has_token = |f: &Function, call| bundle_operands(f, call, "convergencectrl").is_some();
    let is_controlled = has_token(caller, call);
    // Most modules have no tokens, and are spared the walk.
    let sources = Vec::from_iter(SOURCES.iter().filter_map(|name| caller.find_global(name)));
    if sources.is_empty() {
        return None;
    }
    let caller_has_tokens = LazyCell::new(|| sources.iter().any(|&source| caller.is_used(source)));
    let mut code = paths
        .blocks()
        .flat_map(|block| callee.instructions_in(block));
    let is_mixed = |inst| match intrinsic_kind(callee, inst) {
        Some(ExperimentalConvergenceEntry | ExperimentalConvergenceAnchor) => !is_controlled,
        _ => {
            callee.call_has(inst, Place::Function, AttributeKind::Convergent)
                && !has_token(callee, inst)
                && *caller_has_tokens
        }
    };
    (code.any(is_mixed)).then_some("only some of the convergent calls would have a token")
}
