//! Simplified form, in which a loop has one place for each kind of code that a pass may want to
//! add.
//!
//! ```text
//!   a   b                a   b
//!    \ /                  \ /
//!   header <-+-+        preheader         runs once before the loop
//!    |   |   | |            |
//!    c   d --+ |          header <---+
//!    |\________|           |   |     |
//!    |                     c   d     |
//!    |                     |\  |     |
//!   join <- e              | latch --+    runs before each further iteration
//!                         exit            runs once after the loop
//!                          |
//!                         join <- e
//! ```

use std::fmt;

use irpipe_ir::analysis::{Loop, Loops};
use irpipe_ir::{Block, Function, FunctionEditor, Inst, Map, Result, Set};

use super::predecessors::split_in_groups;
use super::{end_with_unreachable, is_convergent, split_predecessors};
use crate::PassContext;

/// Why a loop is not in simplified form. It displays as a clause: "it has no preheader".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LoopDefect {
    /// It is entered from several blocks, or from one that may also go elsewhere.
    NoPreheader,
    /// Several edges go back to its header.
    SeveralLatches,
    /// A block that it leaves to is also reached from outside it.
    SharedExit,
}

impl fmt::Display for LoopDefect {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::NoPreheader => "it has no preheader",
            Self::SeveralLatches => "it has more than one back edge",
            Self::SharedExit => "one of its exit blocks is also reached from outside it",
        })
    }
}

/// The header of each loop that is not in simplified form, with one reason.
pub fn unsimplified_loops(f: &Function, loops: &Loops) -> Map<Block, LoopDefect> {
    let mut defects = Map::default();
    for found in loops.iter() {
        if !has_preheader(f, found) {
            defects.insert(found.header(), LoopDefect::NoPreheader);
        } else if found.latches().nth(1).is_some() {
            defects.insert(found.header(), LoopDefect::SeveralLatches);
        }
    }
    for exit in shared_exits(f, loops) {
        // The edges may leave loops further out too. The exit is theirs alone only if they hold all
        // its predecessors.
        let is_shared = |found: &Loop| {
            !found.contains(exit.block) && f.predecessors(exit.block).any(|it| !found.contains(it))
        };
        for found in
            std::iter::successors(Some(exit.left), |found| found.parent()).take_while(is_shared)
        {
            defects
                .entry(found.header())
                .or_insert(LoopDefect::SharedExit);
        }
    }
    defects
}

/// Code cannot be put at the end of a block that ends in a `catchret` or the like.
fn has_preheader(f: &Function, found: Loop) -> bool {
    let branch = found
        .preheader()
        .and_then(|preheader| f.terminator(preheader));
    branch.is_some_and(|branch| f.opcode(branch) == irpipe_ir::Opcode::Br)
}

/// A block that a loop leaves to, and that has other predecessors too.
struct SharedExit<'l> {
    block: Block,
    left: Loop<'l>,
    /// The predecessors whose innermost loop is `left`.
    sources: Vec<Block>,
}

/// Finds shared exits from the side of the exit, since listing the exits of each loop is quadratic
/// in a deep nest.
fn shared_exits<'l>(f: &Function, loops: &'l Loops) -> Vec<SharedExit<'l>> {
    let cfg = f.dominator_tree().cfg();
    let mut exits = Vec::new();
    for block in f
        .blocks()
        .filter(|&block| cfg.predecessors(block).len() > 1)
    {
        let mut by_loop = Map::<Block, SharedExit>::default();
        for source in cfg.predecessors(block) {
            if let Some(left) = loops
                .innermost(source)
                .filter(|found| !found.contains(block))
            {
                let exit = by_loop.entry(left.header()).or_insert(SharedExit {
                    block,
                    left,
                    sources: Vec::new(),
                });
                exit.sources.push(source);
            }
        }
        exits.extend(
            by_loop
                .into_values()
                .filter(|exit| exit.sources.len() < cfg.predecessors(block).len()),
        );
    }
    exits
}

/// Puts every loop in simplified form, and returns how many blocks that took.
///
/// A loop stays as it is where an edge cannot be [split](split_predecessors);
/// [`unsimplified_loops`] names those.
///
/// ```
/// use irpipe::{Module, PassContext};
/// use irpipe::utilities::simplify_loops;
///
/// let mut module: Module = "
///     define void @f(i1 %c) {
///     entry:
///       br i1 %c, label %spin, label %done
///     spin:
///       br i1 %c, label %spin, label %done
///     done:
///       ret void
///     }".parse()?;
/// let mut f = module.edit(module.find_global("f").unwrap())?;
/// assert_eq!(simplify_loops(&mut f, &mut PassContext::default())?, 2);
/// assert!(f.find("spin.preheader").is_some() && f.find("done.loopexit").is_some());
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[track_caller]
pub fn simplify_loops(f: &mut FunctionEditor, context: &mut PassContext) -> Result<usize> {
    cut_side_entries(f, &context.analysis(f))?;
    let blocks_before = f.block_capacity();
    // Each step changes only edges that the others of its kind do not look at, so one analysis
    // serves all of a kind.
    for found in context.analysis::<Loops>(f).iter() {
        if !has_preheader(f, found) {
            let entering = f
                .predecessors(found.header())
                .filter(|&source| !is_old_member(found, source, blocks_before));
            let entering = Vec::from_iter(entering);
            split_predecessors(f, found.header(), &entering, ".preheader")?;
        }
    }
    while separate_nested_loops(f, &context.analysis(f))? {}
    let loops = context.analysis::<Loops>(f);
    for found in loops.iter() {
        unify_latches(f, &loops, found)?;
    }
    dedicate_exits(f, &context.analysis(f))?;
    Ok(f.block_capacity() - blocks_before)
}

/// Only a block that cannot be reached can lead into a loop past its header. It loses its edges, so
/// that no loop pass meets a phi entry from outside its loop.
#[track_caller]
fn cut_side_entries(f: &mut FunctionEditor, loops: &Loops) -> Result<()> {
    if loops.iter().len() == 0 {
        return Ok(());
    }
    let is_inside = |target| {
        let innermost = loops.innermost(target);
        innermost.is_some_and(|found| found.header() != target || found.parent().is_some())
    };
    let tree = f.dominator_tree();
    let entering = f
        .view()
        .blocks()
        .filter(|&block| !tree.is_reachable(block) && f.successors(block).any(is_inside));
    for last in Vec::from_iter(entering.filter_map(|block| f.terminator(block))) {
        if !f.opcode(last).is_pad() {
            end_with_unreachable(f, last)?;
        }
    }
    Ok(())
}

/// Gives each loop exits that only it leads to.
#[track_caller]
fn dedicate_exits(f: &mut FunctionEditor, loops: &Loops) -> Result<()> {
    /// Up to this many loops leave a landing pad one by one, which gives the blocks that LLVM's
    /// pass does. That moves the pad's other edges each time, so more leave it together.
    const FEW_LOOPS: usize = 8;

    let exits = shared_exits(f, loops);
    for sharing in exits.chunk_by(|first, second| first.block == second.block) {
        let groups = Vec::from_iter(sharing.iter().map(|exit| &exit.sources[..]));
        let mut block = sharing[0].block;
        let is_pad = f
            .first_non_phi(block)
            .is_some_and(|first| f.opcode(first).is_pad());
        if is_pad && groups.len() > FEW_LOOPS {
            split_in_groups(f, block, &groups, ".loopexit")?;
            continue;
        }
        for sources in groups {
            // The edges that were left have moved to a new pad.
            if is_pad && !f.successors(sources[0]).any(|target| target == block) {
                block = f
                    .successors(sources[0])
                    .next_back()
                    .expect("it unwinds to a pad");
            }
            let is_shared_still = f.predecessors(block).nth(sources.len()).is_some();
            if is_shared_still {
                split_predecessors(f, block, sources, ".loopexit")?;
            }
        }
    }
    Ok(())
}

/// Whether a block that the analysis knows is in the loop. Those from index `known` on are newer,
/// and in none.
fn is_old_member(found: Loop, block: Block, known: usize) -> bool {
    block.index() < known && found.contains(block)
}

/// Two loops that share a header look like one with two latches. A phi that some back edges leave
/// unchanged gives them away: those edges are the inner loop's. This gives the outer loop a header
/// of its own, as LLVM does.
#[track_caller]
fn separate_nested_loops(f: &mut FunctionEditor, loops: &Loops) -> Result<bool> {
    /// With more back edges than this, a loop is more likely an interpreter's than a nest.
    const LATCH_LIMIT: usize = 7;

    let mut splits = Vec::new();
    for found in loops
        .iter()
        .filter(|found| (2..=LATCH_LIMIT).contains(&found.latches().count()))
    {
        let keeps_its_value = |&phi: &Inst| f.incoming(phi).any(|(value, _)| value == phi);
        let changes_in_loop = |&phi: &Inst| {
            f.incoming(phi)
                .any(|(value, from)| value != phi && found.contains(from))
        };
        let Some(phi) = f
            .view()
            .phis(found.header())
            .filter(keeps_its_value)
            .find(changes_in_loop)
        else {
            continue;
        };
        // Which threads run a convergent call together depends on the loops round it.
        let mut code = found
            .blocks()
            .flat_map(|block| f.view().instructions_in(block));
        if has_preheader(f, found) && !code.any(|inst| is_convergent(f, inst)) {
            let outer = f
                .incoming(phi)
                .filter(|&(value, _)| value != phi)
                .map(|(_, from)| from);
            splits.push((found.header(), Vec::from_iter(outer)));
        }
    }
    let mut has_changed = false;
    for (header, outer) in splits {
        has_changed |= split_predecessors(f, header, &outer, ".outer")?.is_some();
    }
    Ok(has_changed)
}

#[track_caller]
fn unify_latches(f: &mut FunctionEditor, loops: &Loops, found: Loop) -> Result<()> {
    if found.latches().nth(1).is_none() {
        return Ok(());
    }
    let latches = Vec::from_iter(Set::from_iter(found.latches()));
    let Some(latch) = split_predecessors(f, found.header(), &latches, ".backedge")? else {
        return Ok(());
    };
    // The loop's hints belong on the branch that goes back to its header. A branch of an inner loop
    // has that loop's.
    let is_own = |&old: &Block| {
        loops
            .innermost(old)
            .is_some_and(|it| it.header() == found.header())
    };
    let mut hints = None;
    for branch in Vec::from_iter(
        latches
            .into_iter()
            .filter(is_own)
            .filter_map(|old| f.terminator(old)),
    ) {
        hints = hints.or(f.attachment(branch, "llvm.loop"));
        f.set_attachment(branch, "llvm.loop", None)?;
    }
    f.terminator(latch).map_or(Ok(()), |branch| {
        f.set_attachment(branch, "llvm.loop", hints)
    })
}
