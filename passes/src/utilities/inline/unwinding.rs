//! Exceptions in an inlined body.
//!
//! Whatever left the callee by unwinding went to the pad of the `invoke`, and must go there still.
//! Calls that may throw become `invoke`s. With landing pads, a `resume` becomes a branch to just
//! after the caller's pad. With funclets, each "unwind to caller" becomes an edge to that pad.

use irpipe_ir::{Block, Function, FunctionEditor, Inst, Map, Op, Result, Set, Value};

use irpipe_ir::semantics::can_be_invoked;

use super::InlinedBody;
use super::bundles::set_bundle;
use crate::utilities::{end_with_unreachable, may_throw, suffixed};

/// The pad of the funclet that a call is made in.
pub(super) fn funclet_of(f: &Function, call: Inst) -> Option<Inst> {
    let (_, positions) = f.bundles(call).find(|(tag, _)| *tag == "funclet")?;
    f.operand(call, positions.start).as_inst()
}

/// Whether a call is of an intrinsic that needs no funclet. Those of Objective-C become calls of
/// its runtime.
fn leaves_no_call(f: &Function, call: Inst) -> bool {
    let name = f.called_global(call).map(|callee| f.global(callee).name());
    let is_expanded =
        name.is_some_and(|it| it.starts_with(b"llvm.") && !it.starts_with(b"llvm.objc."));
    is_expanded && !can_become_invoke(f, call)
}

/// Where the call is made in a funclet, all that the callee did outside its own funclets is now
/// done in that one.
#[track_caller]
pub(super) fn join_funclet(f: &mut FunctionEditor, body: &InlinedBody) -> Result<()> {
    let Some(funclet) = funclet_of(f, body.call) else {
        return Ok(());
    };
    let is_plain_call = matches!(f.op(body.call), Op::Call { .. });
    for inst in body.instructions(f) {
        match f.op(inst) {
            // All exceptions that leave a funclet go to one place. Where that is a pad, a plain
            // call in the funclet has promised not to throw.
            Op::CleanupRet { unwind: None, .. }
                if is_plain_call && unwinds_to_a_pad(f, funclet) =>
            {
                end_with_unreachable(f, inst)?;
            }
            Op::CatchSwitch { parent, .. } | Op::CleanupPad { parent, .. }
                if parent.is_constant() =>
            {
                f.set_operand(inst, 0, funclet)?;
            }
            Op::Call { .. } if leaves_no_call(f, inst) => {}
            Op::Call { .. } | Op::Invoke { .. } if funclet_of(f, inst).is_none() => {
                set_bundle(f, inst, "funclet", vec![funclet.into()])?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// Whether the exceptions that leave a funclet of the caller go to another of its pads.
fn unwinds_to_a_pad(f: &Function, funclet: Inst) -> bool {
    // Whatever says where they go is among the users of the outermost pad, or of those within it.
    let mut inside = Set::from_iter(enclosing_pads(f, Some(funclet)).last());
    let mut next = 0;
    while let Some(&inst) = inside.get_index(next) {
        next += 1;
        if f.opcode(inst).is_pad() {
            inside.extend(f.uses(inst).map(|found| found.user()));
        }
    }
    let contained = funclets_that_unwind_within(f, &Vec::from_iter(inside));
    enclosing_pads(f, Some(funclet)).any(|pad| contained.contains(&pad))
}

/// The block that the inlined `invoke` unwinds to.
struct Handler {
    block: Block,
    pad: Inst,
    invoke: Inst,
}

impl Handler {
    /// What one of its phis gets when the `invoke` unwinds.
    fn value_of(&self, f: &Function, phi: Inst) -> Value {
        f.incoming_value(phi, f.block_of(self.invoke))
            .expect("the `invoke` has an edge there")
    }

    #[track_caller]
    fn add_edge_from(&self, f: &mut FunctionEditor, source: Block) -> Result<()> {
        for phi in f.phis(self.block) {
            f.add_incoming(phi, self.value_of(f, phi), source)?;
        }
        Ok(())
    }
}

/// Sends the exceptions that leave the body to the pad of the `invoke`. For a plain call there is
/// nothing to do.
///
/// Returns each call that has become an `invoke`, with that `invoke`.
#[track_caller]
pub(super) fn forward_exceptions(
    f: &mut FunctionEditor,
    body: &mut InlinedBody,
) -> Result<Map<Inst, Inst>> {
    let mut invokes = Map::default();
    let Op::Invoke { unwind, .. } = f.op(body.call) else {
        return Ok(invokes);
    };
    let handler = Handler {
        block: unwind,
        pad: f
            .first_non_phi(unwind)
            .expect("an `invoke` unwinds to a pad"),
        invoke: body.call,
    };

    let instructions = body.instructions(f);
    let contained = funclets_that_unwind_within(f, &instructions);
    let may_leave = |f: &Function, funclet: Option<Inst>| {
        !enclosing_pads(f, funclet).any(|pad| contained.contains(&pad))
    };
    let mut resumes = Vec::new();
    let mut rests_of_blocks = Map::<Block, Vec<Block>>::default();
    // Going backwards, each split of a block moves only the code up to the one before.
    for &inst in instructions.iter().rev() {
        match f.op(inst) {
            Op::Call { .. } if can_become_invoke(f, inst) && may_leave(f, funclet_of(f, inst)) => {
                let rests = rests_of_blocks.entry(f.block_of(inst)).or_default();
                let invoke = make_invoke(f, inst, &handler)?;
                rests.extend(f.result_target(invoke));
                invokes.insert(inst, invoke);
            }
            Op::LandingPad { .. } => add_clauses(f, inst, handler.pad)?,
            Op::Resume { .. } => resumes.push(inst),
            Op::CleanupRet {
                pad, unwind: None, ..
            } => {
                f.before(inst).cleanup_ret(pad, Some(handler.block))?;
                handler.add_edge_from(f, f.block_of(inst))?;
                f.erase(inst)?;
            }
            Op::CatchSwitch {
                parent,
                unwind: None,
                ..
            } if may_leave(f, parent.as_inst()) => {
                let block = f.block_of(inst);
                let handlers = Vec::from_iter(f.targets(inst));
                let switch =
                    f.before(inst)
                        .catch_switch(Some(parent), &handlers, Some(handler.block))?;
                f.replace(inst, switch)?;
                handler.add_edge_from(f, block)?;
            }
            _ => {}
        }
    }
    let with_rests = |block| {
        let rests = rests_of_blocks.swap_remove(&block).unwrap_or_default();
        std::iter::once(block).chain(rests.into_iter().rev())
    };
    body.blocks = body.blocks.iter().copied().flat_map(with_rests).collect();
    forward_resumes(f, &resumes, &handler)?;
    Ok(invokes)
}

fn can_become_invoke(f: &Function, call: Inst) -> bool {
    may_throw(f, call) && can_be_invoked(f, call)
}

/// The code after the call goes on in a new block.
#[track_caller]
fn make_invoke(f: &mut FunctionEditor, call: Inst, handler: &Handler) -> Result<Inst> {
    let block = f.block_of(call);
    let name = suffixed(f, call, ".noexc");
    let rest = f.split_block(f.next(call).expect("a call ends no block"), name)?;
    let branch = f.terminator(block).expect("the block was split");
    let invoke = f.before(branch).copy_as_invoke(call, rest, handler.block)?;
    f.erase(branch)?;
    f.replace(call, invoke)?;
    handler.add_edge_from(f, block)?;
    Ok(invoke)
}

/// The unwinder stops at a landing pad only for what it lists, so an inner one must list the
/// caller's clauses too.
#[track_caller]
fn add_clauses(f: &mut FunctionEditor, inner: Inst, outer: Inst) -> Result<()> {
    let clauses = Vec::from_iter(f.operands(inner).chain(f.operands(outer)));
    let flags = f.flags(inner) | f.flags(outer);
    if clauses.len() == f.operands(inner).len() {
        return f.set_flags(inner, flags);
    }
    let ty = f.type_of(inner);
    let wider = f
        .before(inner)
        .with_flags(flags)
        .landing_pad(ty, &clauses)?;
    f.replace(inner, wider)
}

/// Only an unwind edge may lead to a landing pad. So the handler is split after its pad, and each
/// `resume` goes there.
#[track_caller]
fn forward_resumes(f: &mut FunctionEditor, resumes: &[Inst], handler: &Handler) -> Result<()> {
    if resumes.is_empty() {
        return Ok(());
    }
    let name = suffixed(f, handler.block, ".body");
    let rest = f.split_block(
        f.next(handler.pad).expect("a landing pad ends no block"),
        name,
    )?;
    // Below the split, each value of the pad's block is one of several. The value that a phi has
    // for the `invoke` may itself be one of these, so all are replaced before any is read.
    let mut merges = Vec::new();
    for original in f.phis(handler.block).chain([handler.pad]) {
        let name = suffixed(f, original, ".lpad-body");
        let ty = f.type_of(original);
        let merged = f.at_top(rest).named(name).phi(ty, &[])?;
        f.replace_uses(original, merged)?;
        merges.push((original, merged));
    }
    for (original, merged) in merges {
        f.add_incoming(merged, original, handler.block)?;
        for &resume in resumes {
            let value = match f.op(resume) {
                Op::Resume { value, .. } if original == handler.pad => value,
                _ => handler.value_of(f, original),
            };
            f.add_incoming(merged, value, f.block_of(resume))?;
        }
    }
    for &resume in resumes {
        f.before(resume).br(rest)?;
        f.erase(resume)?;
    }
    Ok(())
}

/// A pad, and each that it stands in.
fn enclosing_pads(f: &Function, innermost: Option<Inst>) -> impl Iterator<Item = Inst> {
    std::iter::successors(innermost, |&pad| f.operand(pad, 0).as_inst())
}

/// The pads of the body whose exceptions go to another of its pads.
///
/// All unwind edges that leave a funclet must go to one place. So what "unwinds to caller" inside
/// one of these cannot in fact throw, and must not be sent to the caller's pad.
fn funclets_that_unwind_within(f: &Function, instructions: &[Inst]) -> Set<Inst> {
    let mut contained = Set::default();
    for &inst in instructions {
        let (source, target) = match f.op(inst) {
            Op::Invoke { unwind, .. } => (funclet_of(f, inst), unwind),
            Op::CleanupRet {
                pad,
                unwind: Some(unwind),
                ..
            } => (pad.as_inst(), unwind),
            Op::CatchSwitch {
                unwind: Some(unwind),
                ..
            } => (Some(inst), unwind),
            _ => continue,
        };
        let (Some(target_pad), Some(_)) = (f.first_non_phi(target), source) else {
            continue;
        };
        let common_parent = f.operand(target_pad, 0).as_inst();
        contained.extend(enclosing_pads(f, source).take_while(|&pad| Some(pad) != common_parent));
    }
    contained
}
