//! The natural loops of a function.

use super::graph::LoopForest;
use super::{Cfg, DominatorTree};
use crate::Block;

/// The loops of a function. As in LLVM, a cycle that can be entered at two blocks is not one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loops {
    cfg: Cfg,
    forest: LoopForest,
}

impl Loops {
    /// Finds the loops.
    pub fn new(tree: &DominatorTree) -> Self {
        Self {
            forest: LoopForest::new(tree.cfg().graph(), &tree.tree),
            cfg: tree.cfg().clone(),
        }
    }

    /// Every loop, each before those inside it.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Loop<'_>> + DoubleEndedIterator {
        (0..self.forest.len() as u32)
            .rev()
            .map(|index| Loop { loops: self, index })
    }

    /// The smallest loop that holds a block.
    #[track_caller]
    pub fn innermost(&self, block: Block) -> Option<Loop<'_>> {
        self.forest
            .innermost(self.cfg.node(block))
            .map(|index| Loop { loops: self, index })
    }
}

/// One of [`Loops`]. Its header tells it from the others.
#[derive(Clone, Copy, Debug)]
pub struct Loop<'a> {
    loops: &'a Loops,
    index: u32,
}

impl<'a> Loop<'a> {
    /// The block that every iteration starts in.
    pub fn header(self) -> Block {
        self.loops.cfg.block(self.loops.forest.header(self.index))
    }

    /// The smallest loop round this one.
    pub fn parent(self) -> Option<Self> {
        self.loops
            .forest
            .parent(self.index)
            .map(|index| Self { index, ..self })
    }

    /// 1 for a loop that is in no other.
    pub fn depth(self) -> usize {
        self.loops.forest.depth(self.index) as usize
    }

    /// Its blocks, with those of inner loops, the header first.
    pub fn blocks(self) -> impl ExactSizeIterator<Item = Block> + 'a {
        self.loops.cfg.blocks(self.loops.forest.members(self.index))
    }

    /// Whether a block is in it, or in a loop inside it.
    #[track_caller]
    pub fn contains(self, block: Block) -> bool {
        self.loops
            .forest
            .contains(self.index, self.loops.cfg.node(block))
    }

    /// Whether a block of the loop goes back to the header.
    #[track_caller]
    pub fn is_latch(self, block: Block) -> bool {
        self.contains(block)
            && self
                .loops
                .cfg
                .successors(block)
                .any(|target| target == self.header())
    }

    /// Whether a block of the loop can leave it.
    #[track_caller]
    pub fn is_exiting(self, block: Block) -> bool {
        self.contains(block)
            && self
                .loops
                .cfg
                .successors(block)
                .any(|target| !self.contains(target))
    }
}
