//! Rules that remove blocks and edges which do nothing.

use irpipe_ir::{
    Block, Function, FunctionData, FunctionEditor, Inst, Op, Opcode, Result, Set, Value,
};

use super::{Settings, erase_if_dead, has_large_phis};
use crate::utilities::{
    end_with_unreachable, ends_function, fold_terminator, has_result, has_side_effects,
    is_lifetime_marker, may_throw, merge_into_predecessor, never_returns, remove_edge,
    simplify_instruction,
};

/// Ends each block after a call that does not return, and makes a `call` of each `invoke` that
/// cannot throw.
pub(super) fn cut_dead_ends(f: &mut FunctionEditor) -> Result<usize> {
    let mut count = 0;
    for block in f.blocks() {
        if let Some(invoke) = f
            .terminator(block)
            .filter(|&last| f.opcode(last) == Opcode::Invoke)
            && !may_throw(f, invoke)
            && catches_only_thrown(f)
        {
            remove_edge(f, invoke, 1)?;
            count += 1;
        }
        let ends_block = |&inst: &Inst| {
            f.opcode(inst) == Opcode::Call && never_returns(f, inst) && !ends_function(f, inst)
        };
        let dead = f
            .view()
            .instructions_in(block)
            .find(ends_block)
            .and_then(|call| f.next(call));
        if let Some(dead) = dead.filter(|&dead| f.opcode(dead) != Opcode::Unreachable) {
            end_with_unreachable(f, dead)?;
            count += 1;
        }
    }
    Ok(count)
}

/// Windows' structured exceptions also catch faults of the processor, which `nounwind` says nothing
/// of.
fn catches_only_thrown(f: &Function) -> bool {
    const THROWING_ONLY: [&[u8]; 5] = [
        b"__gxx_personality_v0",
        b"__gcc_personality_v0",
        b"__gxx_personality_seh0",
        b"__objc_personality_v0",
        b"rust_eh_personality",
    ];
    let personality = f
        .info()
        .data(FunctionData::Personality)
        .and_then(Value::as_global);
    personality.is_some_and(|personality| THROWING_ONLY.contains(&&**f.global(personality).name()))
}

/// Leads all `ret`s to one block, and all `resume`s to another, so that the ways to them can be
/// merged.
pub(super) fn unify_exits(f: &mut FunctionEditor) -> Result<()> {
    // Some calls must be followed by their own `ret`.
    let is_tied = |f: &Function, exit| {
        let mut earlier = std::iter::successors(f.previous(exit), |&inst| f.previous(inst)).take(2);
        earlier.any(|inst| ends_function(f, inst))
    };
    for opcode in [Opcode::Ret, Opcode::Resume] {
        let terminators = f.view().blocks().filter_map(|block| f.terminator(block));
        let exits = Vec::from_iter(
            terminators.filter(|&last| f.opcode(last) == opcode && !is_tied(f, last)),
        );
        let [first, _, ..] = exits[..] else { continue };
        let common = f.add_block(format!("common.{opcode}"));
        let entries = Vec::from_iter(
            exits
                .iter()
                .filter_map(|&exit| Some((f.operands(exit).next()?, f.block_of(exit)))),
        );
        let locations = exits.iter().map(|&exit| f.location_of(exit));
        let location = locations
            .reduce(|all, next| crate::utilities::merge_locations(f, all?, next?))
            .flatten();
        let exit = f.at_end(common).located(location).copy(first)?;
        if let Some(&(value, _)) = entries.first() {
            let ty = f.type_of(value);
            let phi = f
                .at_top(common)
                .named(format!("common.{opcode}.op"))
                .phi(ty, &entries)?;
            f.set_operand(exit, 0, phi)?;
        }
        for old in exits {
            f.before(old).br(common)?;
            f.erase(old)?;
        }
    }
    Ok(())
}

/// A branch on a constant, or one whose targets are all the same.
pub(super) fn fold_branch(f: &mut FunctionEditor, _: &Settings, block: Block) -> Result<bool> {
    let Some(terminator) = f.terminator(block) else {
        return Ok(false);
    };
    let (Op::CondBr { condition, .. }
    | Op::Switch {
        value: condition, ..
    }
    | Op::IndirectBr {
        address: condition, ..
    }) = f.op(terminator)
    else {
        return Ok(false);
    };
    let has_folded = fold_terminator(f, block)?;
    erase_if_dead(f, condition).map(|()| has_folded)
}

/// A branch to a block that has no other way in.
pub(super) fn absorb_successor(f: &mut FunctionEditor, _: &Settings, block: Block) -> Result<bool> {
    match f.terminator(block).map(|last| f.op(last)) {
        Some(Op::Br { target, .. }) => merge_into_predecessor(f, target),
        _ => Ok(false),
    }
}

/// A block that holds only phis and a branch: its predecessors can go straight to its target.
pub(super) fn bypass_empty_block(
    f: &mut FunctionEditor,
    settings: &Settings,
    block: Block,
) -> Result<bool> {
    /// With more edges than this, it pays to shorten the rest of their way first.
    const FEW_EDGES: usize = 8;

    if !can_bypass(f, settings, block) {
        return Ok(false);
    }
    // Along a chain of such blocks, the edges would gather and all move again at each step. From
    // the far end, each moves once.
    let mut chain = Set::from_iter([block]);
    if f.predecessors(block).nth(FEW_EDGES).is_some() {
        while let Some((_, next)) = only_branch(f, chain[chain.len() - 1])
            && chain.insert(next)
        {}
    }
    let mut has_changed = false;
    for &link in chain.iter().rev() {
        if link == block && !has_changed || can_bypass(f, settings, link) {
            bypass(f, link)?;
            has_changed = true;
        }
    }
    Ok(has_changed)
}

/// The branch of a block that has no other code, and its target.
fn only_branch(f: &Function, block: Block) -> Option<(Inst, Block)> {
    let branch = f.first_non_phi(block)?;
    match f.op(branch) {
        Op::Br { target, .. } => Some((branch, target)),
        _ => None,
    }
}

fn can_bypass(f: &Function, settings: &Settings, block: Block) -> bool {
    let Some((branch, target)) = only_branch(f, block) else {
        return false;
    };
    if block == f.entry()
        || block == target
        || has_large_phis(f, target)
        || f.is_address_taken(block)
    {
        return false;
    }
    let sources = Vec::from_iter(f.predecessors(block));
    // With several ways in, this may be a loop's preheader or its only latch.
    let shapes_a_loop =
        sources.len() > 1 && (settings.keeps_loop_at(block) || settings.keeps_loop_at(target));
    // A loop's hints pass to the sources, where they must not be taken for those of another loop.
    let has_hints = f.attachment(branch, "llvm.loop").is_some();
    let can_take_hints = |last| {
        let is_other_header = |it| it != target && settings.loop_headers.contains(&it);
        f.attachment(last, "llvm.loop").is_none() && !f.targets(last).any(is_other_header)
    };
    let can_redirect = |&source: &Block| {
        let last = f.terminator(source).expect("it has an edge");
        f.opcode(last) != Opcode::CallBr && (!has_hints || can_take_hints(last))
    };
    !shapes_a_loop
        && sources.iter().all(can_redirect)
        && phis_can_absorb(f, block, target, &sources)
}

fn bypass(f: &mut FunctionEditor, block: Block) -> Result<()> {
    let (branch, target) = only_branch(f, block).expect("the block is empty");
    let sources = Vec::from_iter(f.predecessors(block));
    for phi in f.phis(target) {
        let entry = |&source: &Block| (value_through(f, phi, block, source), source);
        let entries = Vec::from_iter(sources.iter().map(entry));
        f.remove_incoming(phi, &[block])?;
        f.extend_incoming(phi, &entries)?;
    }
    let hints = f.attachment(branch, "llvm.loop");
    for edge in f.uses(block) {
        if f.opcode(edge.user()) != Opcode::Phi {
            f.set_operand(edge.user(), edge.position(), target)?;
            if hints.is_some() {
                f.set_attachment(edge.user(), "llvm.loop", hints)?;
            }
        }
    }
    f.erase_blocks(&[block])
}

/// What a phi gets when control comes from `source` by way of `block`.
pub(super) fn value_through(f: &Function, phi: Inst, block: Block, source: Block) -> Value {
    let value = f
        .incoming_value(phi, block)
        .expect("the block goes to the phi");
    let own_phi = value.as_inst().filter(|&inst| f.block_of(inst) == block);
    own_phi
        .and_then(|inner| f.incoming_value(inner, source))
        .unwrap_or(value)
}

/// Whether the phis of `block` are used by nothing but the phis that it goes to, on its own edges,
/// and by `except`.
pub(super) fn phis_stay_local(f: &Function, block: Block, except: Inst) -> bool {
    let mut uses = f.phis(block).flat_map(|phi| f.uses(phi));
    uses.all(|it| {
        it.user() == except
            || crate::utilities::incoming_block(f, it.user(), it.position()) == Some(block)
    })
}

/// A block that goes to `target` directly too must give its phis the same on both ways.
fn phis_can_absorb(f: &Function, block: Block, target: Block, sources: &[Block]) -> bool {
    let branch = f.terminator(block).expect("it ends in a branch");
    let agrees = |phi| {
        sources.iter().all(|&source| {
            let direct = f.incoming_value(phi, source);
            direct.is_none_or(|value| value == value_through(f, phi, block, source))
        })
    };
    !has_large_phis(f, block) && phis_stay_local(f, block, branch) && f.phis(target).all(agrees)
}

/// A block that only leads to `unreachable` is never entered, so the branches to it have one choice
/// less.
pub(super) fn avoid_unreachable(
    f: &mut FunctionEditor,
    _: &Settings,
    block: Block,
) -> Result<bool> {
    let Some(end) = f
        .terminator(block)
        .filter(|&last| f.opcode(last) == Opcode::Unreachable)
    else {
        return Ok(false);
    };
    let mut has_changed = false;
    let is_pointless = |f: &Function, inst| {
        let is_used = has_result(f, inst) && f.is_used(inst);
        let is_needed = is_used || has_side_effects(f, inst) || f.opcode(inst).is_pad();
        !is_needed || is_lifetime_marker(f, inst)
    };
    while let Some(last) = f.previous(end).filter(|&last| is_pointless(f, last)) {
        f.erase(last)?;
        has_changed = true;
    }
    if f.previous(end).is_some() {
        return Ok(has_changed);
    }
    for source in Set::from_iter(f.predecessors(block)) {
        let branch = f.terminator(source).expect("it has an edge");
        if f.opcode(branch) == Opcode::Br {
            let condition = f.operand(branch, 0);
            let edge = f
                .targets(branch)
                .position(|target| target == block)
                .expect("it goes there");
            remove_edge(f, branch, edge)?;
            erase_if_dead(f, condition)?;
            has_changed = true;
        }
    }
    Ok(has_changed)
}

/// A landing pad that does nothing but unwind further: its `invoke`s can be calls.
pub(super) fn drop_empty_cleanup(
    f: &mut FunctionEditor,
    _: &Settings,
    block: Block,
) -> Result<bool> {
    let Some(pad) = f.first_non_phi(block) else {
        return Ok(false);
    };
    if f.opcode(pad) != Opcode::LandingPad || f.operands(pad).len() > 0 {
        return Ok(false);
    }
    let after_markers = |first| {
        std::iter::successors(first, |&inst| f.next(inst))
            .find(|&inst| !is_lifetime_marker(f, inst))
    };
    let resumed = match after_markers(f.next(pad)).map(|next| f.op(next)) {
        Some(Op::Resume { value, .. }) => Some(value),
        Some(Op::Br { target, .. }) => {
            match after_markers(f.first_non_phi(target)).map(|next| f.op(next)) {
                Some(Op::Resume { value, .. }) => value
                    .as_inst()
                    .filter(|&phi| f.block_of(phi) == target)
                    .and_then(|phi| f.incoming_value(phi, block)),
                _ => None,
            }
        }
        _ => None,
    };
    if resumed != Some(pad.into()) {
        return Ok(false);
    }
    for source in Vec::from_iter(f.predecessors(block)) {
        remove_edge(f, f.terminator(source).expect("it has an edge"), 1)?;
    }
    Ok(true)
}

/// Replaces the phis of a block that have come to merge one value.
pub(super) fn simplify_phis(f: &mut FunctionEditor, block: Block) -> Result<()> {
    for phi in f.phis(block) {
        let first = f.incoming(phi).next().map(|(value, _)| value);
        if f.incoming(phi).all(|(value, _)| Some(value) == first)
            && let Some(only) = simplify_instruction(f, phi)
        {
            f.replace_all(&[(phi, only)])?;
        }
    }
    Ok(())
}
