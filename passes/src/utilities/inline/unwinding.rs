//! Exceptions in an inlined body.
//!
//! Whatever left the callee by unwinding went to the pad of the `invoke`, and must go there still. Calls that may throw
//! become `invoke`s. With landing pads, a `resume` becomes a branch to just after the caller's pad. With funclets,
//! each "unwind to caller" becomes an edge to that pad.

use irpipe_ir::{Block, Flags, Function, FunctionEditor, Inst, Map, Op, Result, Set, Value};

use super::InlinedBody;
use crate::utilities::{intrinsic_kind, may_throw, suffixed};

/// The pad of the funclet that a call is made in.
fn funclet_of(f: &Function, call: Inst) -> Option<Inst> {
    let (_, positions) = f.bundles(call).find(|(tag, _)| *tag == "funclet")?;
    f.operand(call, positions.start).as_inst()
}

/// Whether a call is of an intrinsic that needs no funclet. Those of Objective-C become calls of its runtime.
fn leaves_no_call(f: &Function, call: Inst) -> bool {
    let is_of_objective_c = f
        .called_global(call)
        .is_some_and(|callee| f.global(callee).name().starts_with(b"llvm.objc."));
    intrinsic_kind(f, call).is_some() && !may_throw(f, call) && !is_of_objective_c
}

/// Where the call is made in a funclet, all that the callee did outside its own funclets is now done in that one.
#[track_caller]
pub(super) fn join_funclet(f: &mut FunctionEditor, body: &InlinedBody) -> Result<()> {
    let Some(funclet) = funclet_of(f, body.call) else {
        return Ok(());
    };
    for inst in body.instructions(f) {
        match f.op(inst) {
            Op::CatchSwitch { parent, .. } | Op::CleanupPad { parent, .. }
                if parent.is_constant() =>
            {
                f.set_operand(inst, 0, funclet)?;
            }
            Op::Call { .. } if leaves_no_call(f, inst) => {}
            Op::Call { .. } | Op::Invoke { .. } if funclet_of(f, inst).is_none() => {
                let operands = |positions: std::ops::Range<usize>| {
                    Vec::from_iter(positions.map(|at| f.operand(inst, at)))
                };
                let mut bundles = Vec::from_iter(
                    f.bundles(inst)
                        .map(|(tag, positions)| (tag.to_vec(), operands(positions))),
                );
                bundles.push((b"funclet".to_vec(), vec![funclet.into()]));
                f.set_bundles(
                    inst,
                    &Vec::from_iter(bundles.iter().map(|(tag, values)| (&tag[..], &values[..]))),
                )?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// The block that the inlined `invoke` unwinds to.
struct Handler {
    block: Block,
    pad: Inst,
    /// Each of its phis, with the value that it has for the `invoke`.
    phis: Vec<(Inst, Value)>,
}

impl Handler {
    #[track_caller]
    fn add_edge_from(&self, f: &mut FunctionEditor, source: Block) -> Result<()> {
        self.phis
            .iter()
            .try_for_each(|&(phi, value)| f.add_incoming(phi, value, source))
    }
}

/// Sends the exceptions that leave the body to the pad of the `invoke`. For a plain call there is nothing to do.
///
/// Returns each call that has become an `invoke`, with that `invoke`.
#[track_caller]
pub(super) fn forward_exceptions(
    f: &mut FunctionEditor,
    body: &mut InlinedBody,
) -> Result<Map<Value, Inst>> {
    let mut invokes = Map::default();
    let Op::Invoke { unwind, .. } = f.op(body.call) else {
        return Ok(invokes);
    };
    let head = f.block_of(body.call);
    let value_for_invoke = |phi| Some((phi, f.incoming(phi).find(|&(_, from)| from == head)?.0));
    let handler = Handler {
        block: unwind,
        pad: f
            .first_non_phi(unwind)
            .expect("an `invoke` unwinds to a pad"),
        phis: f.view().phis(unwind).filter_map(value_for_invoke).collect(),
    };

    let instructions = body.instructions(f);
    let contained = funclets_that_unwind_within(f, &instructions);
    let may_leave = |f: &Function, funclet: Option<Inst>| {
        !enclosing_pads(f, funclet).any(|pad| contained.contains(&pad))
    };
    let mut resumes = Vec::new();
    // Going backwards, each split of a block moves only the code up to the one before.
    for &inst in instructions.iter().rev() {
        match f.op(inst) {
            Op::Call { .. } if can_become_invoke(f, inst) && may_leave(f, funclet_of(f, inst)) => {
                let invoke = make_invoke(f, inst, &handler)?;
                body.blocks.extend(f.result_target(invoke));
                invokes.insert(inst.into(), invoke);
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
    forward_resumes(f, &resumes, &handler)?;
    Ok(invokes)
}

fn can_become_invoke(f: &Function, call: Inst) -> bool {
    let callee = f.operand(call, 0);
    let is_quiet_assembly = matches!(f.constant(callee), Some(irpipe_ir::Constant::InlineAsm(asm)) if !asm.flags().contains(Flags::UNWIND));
    // A target's intrinsic may be declared without `nounwind`, but LLVM knows better, and refuses to invoke it.
    let is_of_target = callee
        .as_global()
        .is_some_and(|it| f.global(it).name().starts_with(b"llvm."))
        && intrinsic_kind(f, call).is_none();
    may_throw(f, call) && !is_quiet_assembly && !is_of_target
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

/// The unwinder stops at a landing pad only for what it lists, so an inner one must list the caller's clauses too.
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

/// Only an unwind edge may lead to a landing pad. So the handler is split after its pad, and each `resume` goes there.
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
    let sources = Vec::from_iter(resumes.iter().map(|&resume| f.block_of(resume)));
    let exceptions = Vec::from_iter(resumes.iter().map(|&resume| f.operand(resume, 0)));
    let mut merge = |original: Inst, values: Vec<Value>| {
        let name = suffixed(f, original, ".lpad-body");
        let ty = f.type_of(original);
        let phi = f.at_top(rest).named(name).phi(
            ty,
            &Vec::from_iter(values.into_iter().zip(sources.iter().copied())),
        )?;
        f.replace_uses(original, phi)?;
        f.add_incoming(phi, original, handler.block)
    };
    merge(handler.pad, exceptions)?;
    for &(phi, value) in &handler.phis {
        merge(phi, vec![value; resumes.len()])?;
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
/// All unwind edges that leave a funclet must go to one place. So what "unwinds to caller" inside one of these cannot in
/// fact throw, and must not be sent to the caller's pad.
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
        let Some(target_pad) = f.first_non_phi(target).filter(|_| source.is_some()) else {
            continue;
        };
        let common_parent = f.operand(target_pad, 0).as_inst();
        contained.extend(enclosing_pads(f, source).take_while(|&pad| Some(pad) != common_parent));
    }
    contained
}
