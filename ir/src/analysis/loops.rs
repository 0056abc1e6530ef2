//! The natural loops of a function.

use super::graph::LoopForest;
use super::{Cfg, DominatorTree};
use crate::{Block, Function, Set, Value};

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

    /// Its blocks, with those of inner loops. The header is first, and each block comes after those
    /// that dominate it.
    pub fn blocks(self) -> impl ExactSizeIterator<Item = Block> + 'a {
        self.loops.cfg.blocks(self.loops.forest.members(self.index))
    }

    /// Its blocks without those of inner loops, the header first. This takes no longer for a deep
    /// nest inside it.
    pub fn own_blocks(self) -> impl Iterator<Item = Block> + 'a {
        self.parts()
            .filter(move |(_, innermost)| innermost.index == self.index)
            .map(|(block, _)| block)
    }

    /// The loops directly inside it.
    pub fn children(self) -> impl Iterator<Item = Self> + 'a {
        self.parts()
            .map(|(_, innermost)| innermost)
            .filter(move |innermost| innermost.index != self.index)
    }

    /// Each of its own blocks and the header of each child, with the smallest loop that holds that
    /// block.
    fn parts(self) -> impl Iterator<Item = (Block, Self)> + 'a {
        let Loops { cfg, forest } = self.loops;
        let mut rest = forest.members(self.index);
        std::iter::from_fn(move || {
            let &node = rest.first()?;
            let index = forest.innermost(node)?;
            // The members of a child stand together, after its header.
            let skipped = if index == self.index {
                1
            } else {
                forest.members(index).len()
            };
            rest = &rest[skipped..];
            Some((cfg.block(node), Self { index, ..self }))
        })
    }

    /// The blocks of the loop that go back to its header, once for each edge.
    pub fn latches(self) -> impl Iterator<Item = Block> + 'a {
        self.loops
            .cfg
            .predecessors(self.header())
            .filter(move |&source| self.contains(source))
    }

    /// The one block outside the loop that goes to its header, if there is just one and it goes
    /// nowhere else.
    pub fn preheader(self) -> Option<Block> {
        let cfg = &self.loops.cfg;
        let mut entering = cfg
            .predecessors(self.header())
            .filter(|&source| !self.contains(source));
        let only = entering.next().filter(|_| entering.next().is_none())?;
        (cfg.successors(only).len() == 1).then_some(only)
    }

    /// The blocks outside the loop that it can go to, each once.
    pub fn exits(self) -> Vec<Block> {
        let targets = self
            .blocks()
            .flat_map(|block| self.loops.cfg.successors(block));
        Set::from_iter(targets.filter(|&target| !self.contains(target)))
            .into_iter()
            .collect()
    }

    /// Whether a value is computed outside the loop, and so is the same in every iteration.
    #[track_caller]
    pub fn is_invariant(self, function: &Function, value: impl Into<Value>) -> bool {
        value
            .into()
            .as_inst()
            .is_none_or(|inst| !self.contains(function.block_of(inst)))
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
