//! Strategies that remove blocks and edges. Taking edges away never breaks dominance.

use irpipe_ir::analysis::Cfg;
use irpipe_ir::{Block, FunctionEditor, Map, Module, Op, Opcode, Result, Set, Type};

use super::values::discard;
use super::{Choice, edit_each};

/// Removes from a block's terminator the edges that `is_cut` picks by number and target. With none left, it returns.
fn cut(f: &mut FunctionEditor, block: Block, is_cut: impl Fn(usize, Block) -> bool) -> Result<()> {
    let Some(terminator) = f.terminator(block) else {
        return Ok(());
    };
    let targets: Vec<Block> = f.targets(terminator).collect();
    let kept: Vec<Block> = (0..)
        .zip(&targets)
        .filter(|&(edge, &to)| !is_cut(edge, to))
        .map(|(_, &to)| to)
        .collect();
    if kept.len() == targets.len() {
        return Ok(());
    }
    let is_pad = |block| {
        f.first_non_phi(block)
            .is_some_and(|first| f.opcode(first).is_pad())
    };
    match (
        f.op(terminator),
        kept.iter().copied().find(|&to| !is_pad(to)),
    ) {
        (Op::Switch { default, .. }, Some(first)) if kept.len() > 1 => {
            // Where the default goes, the first case that stays takes its place.
            let mut edge = 0;
            let mut is_promoted = is_cut(0, default);
            f.retain_cases(terminator, |_, to| {
                edge += 1;
                !is_cut(edge, to) && !std::mem::take(&mut is_promoted)
            })?;
            f.set_target(terminator, 0, first)?;
        }
        (op, first) => {
            discard(f, terminator)?;
            match (op, first, f.return_type()) {
                (Op::IndirectBr { address, .. }, ..) if kept.len() > 1 => {
                    f.at_end(block).indirect_br(address, &kept)?
                }
                (_, Some(first), _) => f.at_end(block).br(first)?,
                (_, None, Type::VOID) => f.at_end(block).ret_void()?,
                (_, None, ty) => {
                    let zero = f.zero(ty);
                    f.at_end(block).ret(zero)?
                }
            };
        }
    }
    Ok(())
}

/// Drops the entries of phis whose edges are gone.
fn mend_phis(f: &mut FunctionEditor) -> Result<()> {
    for block in f.blocks() {
        for phi in f.phis(block) {
            let mut edges = Map::<Block, isize>::default();
            f.predecessors(block)
                .for_each(|from| *edges.entry(from).or_default() += 1);
            f.retain_incoming(phi, |_, from| {
                *edges
                    .entry(from)
                    .and_modify(|left| *left -= 1)
                    .or_insert(-1)
                    >= 0
            })?;
            if f.incoming(phi).len() == 0 {
                discard(f, phi)?;
            }
        }
    }
    Ok(())
}

/// Cuts edges, and erases `doomed` and what can no longer be reached. What was unreachable before may be the very
/// thing that matters, and stays.
fn prune(
    f: &mut FunctionEditor,
    mut doomed: Set<Block>,
    edges: &Set<(Block, usize)>,
) -> Result<()> {
    if doomed.is_empty() && edges.is_empty() {
        return Ok(());
    }
    let reachable = |f: &FunctionEditor| Set::from_iter(Cfg::new(f).reverse_postorder());
    let before = reachable(f);
    f.blocks().try_for_each(|from| {
        cut(f, from, |edge, to| {
            doomed.contains(&to) || edges.contains(&(from, edge))
        })
    })?;
    doomed.extend(before.difference(&reachable(f)));
    f.blocks()
        .try_for_each(|from| cut(f, from, |_, to| doomed.contains(&to)))?;
    for &block in &doomed {
        f.instructions_in(block)
            .rev()
            .try_for_each(|inst| discard(f, inst))?;
        f.at_end(block).unreachable()?;
    }
    mend_phis(f)?;
    f.erase_blocks(&Vec::from_iter(
        doomed
            .into_iter()
            .filter(|&block| !f.is_address_taken(block)),
    ))
}

pub(super) fn remove_blocks(module: &mut Module, choice: &mut Choice) -> Result<()> {
    edit_each(module, |f| {
        prune(
            f,
            Set::from_iter(choice.among(f.blocks().skip(1))),
            &Set::default(),
        )
    })
}

pub(super) fn remove_edges(module: &mut Module, choice: &mut Choice) -> Result<()> {
    edit_each(module, |f| {
        let edges = f
            .blocks()
            .flat_map(|from| (0..f.successors(from).count()).map(move |edge| (from, edge)));
        prune(f, Set::default(), &Set::from_iter(choice.among(edges)))
    })
}

/// Where a block goes, if it ends in a plain branch to another.
fn only_successor(f: &FunctionEditor, block: Block) -> Option<Block> {
    match f.op(f.terminator(block)?) {
        Op::Br { target, .. } if target != block => Some(target),
        _ => None,
    }
}

/// Appends a block to its only predecessor.
pub(super) fn merge_blocks(module: &mut Module, choice: &mut Choice) -> Result<()> {
    let host = |f: &FunctionEditor, block| match Vec::from_iter(f.predecessors(block).take(2))[..] {
        [from] if only_successor(f, from) == Some(block) && !f.is_address_taken(block) => {
            Some(from)
        }
        _ => None,
    };
    edit_each(module, |f| {
        for block in choice.among(f.blocks().filter(|&block| host(f, block).is_some())) {
            let Some(host) = host(f, block) else { continue };
            f.phis(block)
                .try_for_each(|phi| f.replace(phi, f.operand(phi, 0)))?;
            f.terminator(host)
                .into_iter()
                .try_for_each(|branch| f.erase(branch))?;
            f.instructions_in(block)
                .try_for_each(|inst| f.at_end(host).move_here(inst))?;
            f.uses(block)
                .try_for_each(|entry| f.set_operand(entry.user(), entry.position(), host))?;
            f.erase_blocks(&[block])?;
        }
        Ok(())
    })
}

/// Sends the edges into a block that only branches straight to where that goes.
pub(super) fn bypass_blocks(module: &mut Module, choice: &mut Choice) -> Result<()> {
    let destination = |f: &FunctionEditor, block| {
        only_successor(f, block)
            .filter(|_| f.instructions_in(block).len() == 1 && !f.is_address_taken(block))
    };
    edit_each(module, |f| {
        for block in choice.among(
            f.blocks()
                .skip(1)
                .filter(|&block| destination(f, block).is_some()),
        ) {
            let Some(destination) = destination(f, block) else {
                continue;
            };
            let branches: Vec<_> = f
                .uses(block)
                .filter(|found| f.opcode(found.user()) != Opcode::Phi)
                .collect();
            for branch in branches {
                let from = f.block_of(branch.user());
                for phi in f.phis(destination) {
                    // All entries for one block must agree.
                    let entry = |wanted| f.incoming(phi).find(|entry| entry.1 == wanted);
                    if let Some((value, _)) = entry(from).or(entry(block)) {
                        f.add_incoming(phi, value, from)?;
                    }
                }
                f.set_operand(branch.user(), branch.position(), destination)?;
            }
            f.erase_blocks(&[block])?;
        }
        Ok(())
    })
}
