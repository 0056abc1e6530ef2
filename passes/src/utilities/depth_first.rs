//! A depth-first walk of the CFG, in the order in which LLVM's `mem2reg` renames.
//!
//! That order shows in the result: it is the order of a phi's entries, and it picks the stores
//! whose source locations the phi gets.

use std::ops::Range;

use irpipe_ir::analysis::Cfg;
use irpipe_ir::{Block, Function};

use crate::{Analysis, Definition};

/// Each table is indexed by [`Block::index`].
pub(super) struct DepthFirstTree {
    intervals: Vec<Range<u32>>,
    /// Each block's part of `sources`.
    arrivals: Vec<Range<u32>>,
    sources: Vec<Block>,
    first_mentions: Vec<u32>,
}

impl Analysis for DepthFirstTree {
    const DEFINITION: Definition<Self> =
        Definition::new(|f, _| Self::new(f, f.dominator_tree().cfg())).depends_only_on_cfg(true);
}

/// What the walk has yet to do.
enum Task {
    Follow { source: Block, target: Block },
    Leave(Block),
}

impl DepthFirstTree {
    fn new(f: &Function, cfg: &Cfg) -> Self {
        let mut tree = Self {
            intervals: vec![0..0; f.block_capacity()],
            arrivals: vec![0..0; f.block_capacity()],
            sources: Vec::with_capacity(2 * f.block_capacity()),
            first_mentions: first_mentions(f, cfg),
        };
        // Each block gets room for all its edges. The walk overwrites that with the reachable ones.
        for block in f.blocks() {
            let start = tree.sources.len() as u32;
            tree.arrivals[block.index()] = start..start;
            tree.sources.extend(cfg.predecessors(block));
        }
        tree.walk(f, cfg);
        tree
    }

    fn walk(&mut self, f: &Function, cfg: &Cfg) {
        let mut tasks = Vec::with_capacity(64);
        let mut time = 1;
        let mut entering = f.blocks().next();
        let mut targets = Vec::new();
        let mut last_edge_to = vec![0; f.block_capacity()];
        loop {
            if let Some(source) = entering.take() {
                self.intervals[source.index()].start = time;
                time += 1;
                targets.extend(cfg.successors(source));
                // The parallel edges of a switch are taken together, at the place of the last of
                // them.
                if targets.len() > 2 {
                    for (edge, target) in targets.iter().enumerate() {
                        last_edge_to[target.index()] = edge;
                    }
                    targets.sort_unstable_by_key(|target| last_edge_to[target.index()]);
                }
                tasks.push(Task::Leave(source));
                tasks.extend(
                    targets
                        .drain(..)
                        .rev()
                        .map(|target| Task::Follow { source, target }),
                );
            }
            match tasks.pop() {
                None => return,
                Some(Task::Leave(block)) => self.intervals[block.index()].end = time,
                Some(Task::Follow { source, target }) => {
                    let arrivals = &mut self.arrivals[target.index()];
                    self.sources[arrivals.end as usize] = source;
                    arrivals.end += 1;
                    let is_new = self.interval(target).start == 0;
                    entering = is_new.then_some(target);
                }
            }
        }
    }

    /// The preorder times of a block and of all below it. Time starts at 1, and an unreachable
    /// block has `0..0`.
    pub(super) fn interval(&self, block: Block) -> Range<u32> {
        self.intervals[block.index()].clone()
    }

    /// Where a block's reachable edges come from, in the order in which they were taken. The first
    /// is its parent.
    pub(super) fn sources(&self, block: Block) -> &[Block] {
        let Range { start, end } = self.arrivals[block.index()];
        &self.sources[start as usize..end as usize]
    }

    /// A block's turn as labels and branches mention them. LLVM numbers blocks so as it reads them,
    /// and names the phis of a variable in that order.
    pub(super) fn first_mention(&self, block: Block) -> u32 {
        self.first_mentions[block.index()]
    }
}

fn first_mentions(f: &Function, cfg: &Cfg) -> Vec<u32> {
    let mut mentions = vec![0; f.block_capacity()];
    let mut count = 0;
    for block in f.blocks() {
        for mentioned in [block].into_iter().chain(cfg.successors(block)) {
            if mentions[mentioned.index()] == 0 {
                count += 1;
                mentions[mentioned.index()] = count;
            }
        }
    }
    mentions
}
