//! Dominators and post-dominators of blocks, and what follows for edges and values.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use super::Cfg;
use super::graph::{Dominators, Frontiers};
use crate::support::intern::lock;
use crate::{Block, Function, Inst, Opcode, Type, Value};

/// Which blocks lie on every path from the entry to which others. Whether one does is answered in
/// constant time.
///
/// As in LLVM, everything dominates an unreachable block, and an unreachable block dominates
/// nothing that is reachable.
#[derive(Clone, Debug)]
pub struct DominatorTree {
    cfg: Cfg,
    pub(super) tree: Arc<Dominators>,
    /// For each node, whether just one edge into it is not a back edge. Few functions need to know.
    has_one_way_in: OnceLock<Vec<bool>>,
}

impl PartialEq for DominatorTree {
    fn eq(&self, other: &Self) -> bool {
        (&self.cfg, &self.tree) == (&other.cfg, &other.tree)
    }
}

impl DominatorTree {
    /// Computes the tree.
    pub fn new(cfg: &Cfg) -> Self {
        Self {
            cfg: cfg.clone(),
            tree: Arc::new(Dominators::new(cfg.graph())),
            has_one_way_in: OnceLock::new(),
        }
    }

    /// The graph that it was computed from.
    #[inline]
    pub fn cfg(&self) -> &Cfg {
        &self.cfg
    }

    /// Whether any path leads from the entry to the block.
    #[inline]
    #[track_caller]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.tree.is_reachable(self.cfg.node(block))
    }

    /// Whether every path to `below` goes through `above`. A block dominates itself.
    #[inline]
    #[track_caller]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        self.node_dominates(self.cfg.node(above), self.cfg.node(below))
    }

    #[inline]
    fn node_dominates(&self, above: u32, below: u32) -> bool {
        self.tree.contains(above, below) || !self.tree.is_reachable(below)
    }

    /// A block's parent in the tree. The entry and unreachable blocks have none.
    #[inline]
    #[track_caller]
    pub fn immediate_dominator(&self, block: Block) -> Option<Block> {
        self.tree
            .parent(self.cfg.node(block))
            .map(|node| self.cfg.block(node))
    }

    /// The blocks whose immediate dominator this is.
    #[track_caller]
    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> {
        self.tree
            .children(self.cfg.node(block))
            .map(|node| self.cfg.block(node))
    }

    /// How many blocks lie above a block in the tree.
    #[inline]
    #[track_caller]
    pub fn depth(&self, block: Block) -> usize {
        self.tree.depth(self.cfg.node(block)) as usize
    }

    /// The reachable blocks, each before all that it dominates.
    pub fn preorder(&self) -> impl ExactSizeIterator<Item = Block> + DoubleEndedIterator + Clone {
        self.cfg.blocks(self.tree.preorder())
    }

    /// The positions in [`preorder`](Self::preorder) of a block and all below it; empty for an
    /// unreachable block.
    #[inline]
    #[track_caller]
    pub fn subtree(&self, block: Block) -> Range<usize> {
        let Range { start, end } = self.tree.subtree(self.cfg.node(block));
        start as usize..end as usize
    }

    /// The lowest block that dominates both, if both are reachable.
    #[track_caller]
    pub fn nearest_common_dominator(&self, first: Block, second: Block) -> Option<Block> {
        self.tree
            .common_ancestor(self.cfg.node(first), self.cfg.node(second))
            .map(|node| self.cfg.block(node))
    }

    /// Whether every path to `block` takes the edge from `from` to `to`. One of two parallel edges
    /// dominates nothing.
    #[track_caller]
    pub fn edge_dominates(&self, from: Block, to: Block, block: Block) -> bool {
        if !self.is_reachable(block) {
            return true;
        }
        let to = self.cfg.node(to);
        let comes_from_there = self.tree.parent(to) == Some(self.cfg.node(from));
        comes_from_there && self.has_one_way_in(to) && self.tree.contains(to, self.cfg.node(block))
    }

    /// Whether just one edge into a node is not a back edge.
    fn has_one_way_in(&self, node: u32) -> bool {
        let graph = self.cfg.graph();
        let count_ways_in = |node| {
            let sources = graph.predecessors(node).iter();
            sources
                .filter(|&&source| !self.node_dominates(node, source))
                .count()
        };
        let table = || {
            (0..graph.len() as u32)
                .map(|node| count_ways_in(node) == 1)
                .collect()
        };
        graph.predecessors(node).len() == 1 || self.has_one_way_in.get_or_init(table)[node as usize]
    }

    /// Whether the result of `definition` exists once `block` has run up to its terminator, or in
    /// another block than its own, already at the top. That of an `invoke` exists only past its
    /// normal edge.
    #[inline]
    #[track_caller]
    fn reaches(&self, function: &Function, definition: Inst, block: Block) -> bool {
        let home = function.block_of(definition);
        match function.result_target(definition) {
            Some(target) => self.edge_dominates(home, target, block),
            None => self.dominates(home, block),
        }
    }

    /// Whether a value has been computed on every path to the point just before `inst`. All but
    /// instructions always are.
    #[inline]
    #[track_caller]
    pub fn is_available_before(
        &self,
        function: &Function,
        value: impl Into<Value>,
        inst: Inst,
    ) -> bool {
        let Some(definition) = value.into().as_inst() else {
            return true;
        };
        let block = function.block_of(inst);
        if function.block_of(definition) == block {
            return !self.is_reachable(block) || function.comes_before(definition, inst);
        }
        self.reaches(function, definition, block)
    }

    /// Whether a value has been computed on every path to the edge from `from` to `to`, where a phi
    /// of `to` reads it.
    #[inline]
    #[track_caller]
    pub(crate) fn is_available_on_edge(
        &self,
        function: &Function,
        value: impl Into<Value>,
        from: Block,
        to: Block,
    ) -> bool {
        let Some(definition) = value.into().as_inst() else {
            return true;
        };
        self.reaches(function, definition, from)
            || function.block_of(definition) == from
                && function.result_target(definition) == Some(to)
    }

    /// Whether a value may be the operand at `position` of `user`. A phi reads on the edge from the
    /// incoming block.
    #[inline]
    #[track_caller]
    pub fn dominates_use(
        &self,
        function: &Function,
        value: impl Into<Value>,
        user: Inst,
        position: usize,
    ) -> bool {
        match (function.opcode(user) == Opcode::Phi)
            .then(|| function.operand(user, position | 1).as_block())
            .flatten()
        {
            Some(from) => self.is_available_on_edge(function, value, from, function.block_of(user)),
            None => self.is_available_before(function, value, user),
        }
    }

    /// The arguments and results that can be used just before `inst`, in the order in which they
    /// are computed.
    #[track_caller]
    pub fn values_available_before(&self, function: &Function, inst: Inst) -> Vec<Value> {
        let own = function.block_of(inst);
        let dominators: Vec<Block> =
            std::iter::successors(self.immediate_dominator(own), |&block| {
                self.immediate_dominator(block)
            })
            .collect();
        let above = dominators
            .into_iter()
            .rev()
            .flat_map(|block| function.instructions_in(block));
        let results = above
            .filter(|&definition| self.reaches(function, definition, own))
            .chain(
                function
                    .instructions_in(own)
                    .take_while(|&earlier| earlier != inst),
            )
            .filter(|&definition| function.type_of(definition) != Type::VOID);
        function
            .arguments()
            .chain(results.map(Value::from))
            .collect()
    }
}

impl Function<'_> {
    /// The dominator tree. It is computed on first need, and again after a change to the blocks or
    /// the edges.
    #[inline]
    pub fn dominator_tree(&self) -> &DominatorTree {
        self.body()
            .dominators
            .get_or_init(|| DominatorTree::new(&Cfg::new(self)))
    }

    /// The one successor in which the result of a terminator exists, if it does not exist in all.
    ///
    /// That is the normal target of an `invoke`, and before LLVM 17 also the default target of a
    /// `callbr`.
    #[inline]
    #[track_caller]
    pub fn result_target(&self, inst: Inst) -> Option<Block> {
        /// The first release in which the result of a `callbr` exists on its indirect edges.
        const RESULT_ON_ALL_EDGES: u32 = 17;

        match self.opcode(inst) {
            Opcode::Invoke => self.targets(inst).next(),
            Opcode::CallBr if self.release() < RESULT_ON_ALL_EDGES => self.targets(inst).next(),
            _ => None,
        }
    }
}

/// For each block, the joins where its dominance ends. They take linear space even where, written
/// out, they would not.
#[derive(Debug)]
pub struct DominanceFrontiers {
    tree: DominatorTree,
    /// Iterating marks the structure as it goes, and restores it.
    frontiers: Mutex<Frontiers>,
}

impl DominanceFrontiers {
    /// Computes the frontiers.
    pub fn new(tree: &DominatorTree) -> Self {
        Self {
            frontiers: Mutex::new(Frontiers::new(tree.cfg.graph(), &tree.tree)),
            tree: tree.clone(),
        }
    }

    fn blocks(&self, nodes: Vec<u32>) -> impl ExactSizeIterator<Item = Block> {
        nodes.into_iter().map(|node| self.tree.cfg.block(node))
    }

    /// The blocks that `block` does not strictly dominate although it dominates a predecessor, in
    /// the function's order.
    #[track_caller]
    pub fn of(&self, block: Block) -> impl ExactSizeIterator<Item = Block> {
        let node = self.tree.cfg.node(block);
        let mut nodes = lock(&self.frontiers).of(&self.tree.tree, node);
        nodes.sort_unstable();
        self.blocks(nodes)
    }

    /// The iterated frontier, in the function's order: where a variable that is set in these blocks
    /// may need a phi.
    #[doc(hidden)]
    pub fn iterated(
        &self,
        blocks: impl IntoIterator<Item = Block>,
    ) -> impl ExactSizeIterator<Item = Block> {
        let mut nodes = blocks
            .into_iter()
            .map(|block| self.tree.cfg.node(block))
            .collect();
        lock(&self.frontiers).iterate(&self.tree.tree, &mut nodes);
        self.blocks(nodes)
    }
}

/// Which blocks lie on every path from which others to the end of the function.
///
/// The ends are the blocks without a successor and, as in LLVM, one block of each loop that is
/// never left.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PostDominatorTree {
    cfg: Cfg,
    /// Node 0 stands for the end of the function, and the blocks follow.
    tree: Dominators,
    exits: Vec<u32>,
}

impl PostDominatorTree {
    /// Computes the tree.
    pub fn new(cfg: &Cfg) -> Self {
        let reversed = cfg.graph().reversed_from_exits();
        let exits = reversed.successors(0).iter().map(|node| node - 1).collect();
        Self {
            cfg: cfg.clone(),
            tree: Dominators::new(&reversed),
            exits,
        }
    }

    /// The blocks that count as an end of the function.
    pub fn exits(&self) -> impl ExactSizeIterator<Item = Block> {
        self.cfg.blocks(&self.exits)
    }

    /// Whether every path from `earlier` to an end goes through `later`. A block post-dominates
    /// itself.
    #[track_caller]
    pub fn post_dominates(&self, later: Block, earlier: Block) -> bool {
        self.tree
            .contains(self.cfg.node(later) + 1, self.cfg.node(earlier) + 1)
    }

    /// A block's parent in the tree; none where its paths to the ends have no other block in
    /// common.
    #[track_caller]
    pub fn immediate_post_dominator(&self, block: Block) -> Option<Block> {
        Some(
            self.cfg
                .block(self.tree.parent(self.cfg.node(block) + 1)?.checked_sub(1)?),
        )
    }

    /// How many blocks lie above a block in the tree.
    #[track_caller]
    pub fn depth(&self, block: Block) -> usize {
        self.tree.depth(self.cfg.node(block) + 1) as usize - 1
    }

    /// All blocks, each before all that it post-dominates.
    pub fn preorder(&self) -> impl ExactSizeIterator<Item = Block> {
        self.tree.preorder()[1..]
            .iter()
            .map(|node| self.cfg.block(node - 1))
    }
}
