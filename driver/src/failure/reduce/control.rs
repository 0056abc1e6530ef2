//! Strategies that remove blocks and edges. Taking edges away never breaks dominance.

use irpipe_ir::analysis::Cfg;
use irpipe_ir::{Block, FunctionEditor, Map, Module, Op, Opcode, Result, Set, Type};

use super::values::discard;
use super::{Choice, edit_each};

/// Removes from a block's terminator the edges that `is_cut` picks by number and target. With none
/// left, it returns.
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
    // Only an `invoke` may go to a pad, so a plain branch needs another target.
    let first_ordinary = kept.iter().copied().find(|&to| !is_pad(to));
    match (f.op(terminator), first_ordinary) {
        (Op::Switch { default, .. }, Some(first)) if kept.len() > 1 => {
            // Where the default goes, the first case that stays takes its place.
            let mut needs_default = is_cut(0, default);
            let mut edge = 0;
            f.retain_cases(terminator, |_, to| {
                edge += 1;
                !is_cut(edge, to) && !std::mem::take(&mut needs_default)
            })?;
            f.set_target(terminator, 0, first)?;
        }
        (Op::IndirectBr { address, .. }, _) if kept.len() > 1 => {
            discard(f, terminator)?;
            f.at_end(block).indirect_br(address, &kept)?;
        }
        (_, Some(first)) => {
            discard(f, terminator)?;
            f.at_end(block).br(first)?;
        }
        (_, None) => {
            discard(f, terminator)?;
            return_zero(f, block)?;
        }
    }
    Ok(())
}

fn return_zero(f: &mut FunctionEditor, block: Block) -> Result<()> {
    if f.return_type() == Type::VOID {
        f.at_end(block).ret_void()?;
    } else {
        let zero = f.zero(f.return_type());
        f.at_end(block).ret(zero)?;
    }
    Ok(())
}

/// Drops the entries of phis whose edges are gone.
fn mend_phis(f: &mut FunctionEditor) -> Result<()> {
    for block in f.blocks() {
        for phi in f.phis(block) {
            // A block may have several edges here, and the phi keeps one entry for each.
            let mut edges = Map::<Block, usize>::default();
            for from in f.predecessors(block) {
                *edges.entry(from).or_default() += 1;
            }
            f.retain_incoming(phi, |_, from| match edges.get_mut(&from) {
                Some(left @ 1..) => {
                    *left -= 1;
                    true
                }
                _ => false,
            })?;
            if f.incoming(phi).len() == 0 {
                discard(f, phi)?;
            }
        }
    }
    Ok(())
}

/// Cuts edges, and erases `doomed` and what can no longer be reached. What was unreachable before
/// may be the very thing that matters, and stays.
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
    for from in f.blocks() {
        cut(f, from, |edge, to| {
            doomed.contains(&to) || edges.contains(&(from, edge))
        })?;
    }
    doomed.extend(before.difference(&reachable(f)));
    // Blocks that were unreachable all along may still lead to the newly doomed.
    for from in f.blocks() {
        cut(f, from, |_, to| doomed.contains(&to))?;
    }
    for &block in &doomed {
        for inst in f.instructions_in(block).rev() {
            discard(f, inst)?;
        }
        f.at_end(block).unreachable()?;
    }
    mend_phis(f)?;
    doomed.retain(|&block| !f.is_address_taken(block));
    f.erase_blocks(&Vec::from_iter(doomed))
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
            for phi in f.phis(block) {
                f.replace(phi, f.operand(phi, 0))?;
            }
            if let Some(branch) = f.terminator(host) {
                f.erase(branch)?;
            }
            for inst in f.instructions_in(block) {
                f.at_end(host).move_here(inst)?;
            }
            // What still names the block are the phis of its successors.
            for entry in f.uses(block) {
                f.set_operand(entry.user(), entry.position(), host)?;
            }
            f.erase_blocks(&[block])?;
        }
        Ok(())
    })
}

/// Sends the edges into a block that only branches straight to where that goes.
pub(super) fn bypass_blocks(module: &mut Module, choice: &mut Choice) -> Result<()> {
    let destination = |f: &FunctionEditor, block| {
        if f.instructions_in(block).len() != 1 || f.is_address_taken(block) {
            return None;
        }
        only_successor(f, block)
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
                    let entry = |wanted| f.incoming(phi).find(|&(_, from)| from == wanted);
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
