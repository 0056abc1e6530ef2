//! The control-flow graph, and the link between blocks and the nodes that the algorithms work on.

use std::collections::VecDeque;
use std::sync::Arc;

use super::graph::{Graph, NONE};
use crate::model::function::BlockId;
use crate::model::handle::Stamp;
use crate::{Block, Function};

/// The blocks of a function and the edges between them. A clone shares the data.
///
/// # Panics
/// This and every other analysis panics when asked about a block of another function, or one that
/// is newer than itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cfg(Arc<Data>);

/// A block's node is its position in the function, so no result depends on the order in which
/// blocks were made.
#[derive(Debug, PartialEq, Eq)]
struct Data {
    owner: Stamp,
    block_of_node: Vec<BlockId>,
    node_of_block: Vec<u32>,
    graph: Graph,
}

impl Cfg {
    /// Reads the terminators. A block without one has no successors.
    pub fn new(function: &Function) -> Self {
        let mut node_of_block = vec![NONE; function.block_capacity()];
        let mut block_of_node = Vec::with_capacity(node_of_block.len());
        for block in function.blocks() {
            node_of_block[block.index()] = block_of_node.len() as u32;
            block_of_node.push(block.id);
        }
        let graph = Graph::new(block_of_node.len(), |node, targets| {
            let successors =
                function.successors(function.block_handle(block_of_node[node as usize]));
            targets.extend(
                successors
                    .map(|target| node_of_block[target.index()])
                    .filter(|&target| target != NONE),
            );
        });
        Self(Arc::new(Data {
            owner: function.body().stamp,
            block_of_node,
            node_of_block,
            graph,
        }))
    }

    /// A shortest path from the entry to `end` over the edges that `is_open` accepts; just `end` if
    /// there is none.
    #[track_caller]
    #[doc(hidden)]
    pub fn shortest_path(&self, end: Block, is_open: impl Fn(Block, Block) -> bool) -> Vec<Block> {
        let start = self.block(0);
        let mut came_from = vec![None; self.0.block_of_node.len()];
        let mut queue = VecDeque::from([start]);
        while let Some(from) = queue.pop_front().filter(|&from| from != end) {
            for to in self
                .successors(from)
                .filter(|&to| to != start && is_open(from, to))
            {
                came_from[self.position(to)].get_or_insert_with(|| {
                    queue.push_back(to);
                    from
                });
            }
        }
        let mut path: Vec<_> =
            std::iter::successors(Some(end), |&block| came_from[self.position(block)]).collect();
        path.reverse();
        path
    }

    #[inline]
    pub(super) fn graph(&self) -> &Graph {
        &self.0.graph
    }

    #[inline]
    #[track_caller]
    pub(super) fn node(&self, block: Block) -> u32 {
        assert!(
            block.owner == self.0.owner,
            "this analysis is of another function than the block that it is asked about"
        );
        match self.0.node_of_block.get(block.index()) {
            Some(&node) if node != NONE => node,
            _ => panic!(
                "this block was not in the function when the analysis was made; ask for the analysis again"
            ),
        }
    }

    #[inline]
    pub(super) fn block(&self, node: u32) -> Block {
        Block {
            owner: self.0.owner,
            id: self.0.block_of_node[node as usize],
        }
    }

    #[inline]
    pub(super) fn blocks<'a>(
        &'a self,
        nodes: &'a [u32],
    ) -> impl ExactSizeIterator<Item = Block> + DoubleEndedIterator + Clone + 'a {
        nodes.iter().map(|&node| self.block(node))
    }

    /// A block's place in the function, from 0.
    #[inline]
    #[track_caller]
    pub fn position(&self, block: Block) -> usize {
        self.node(block) as usize
    }

    /// The targets of a block's terminator, in its order, once for each edge.
    #[inline]
    #[track_caller]
    pub fn successors(
        &self,
        block: Block,
    ) -> impl ExactSizeIterator<Item = Block> + DoubleEndedIterator + Clone {
        self.blocks(self.graph().successors(self.node(block)))
    }

    /// The blocks that go to a block, in the function's order, once for each edge. Unreachable ones
    /// count.
    #[inline]
    #[track_caller]
    pub fn predecessors(
        &self,
        block: Block,
    ) -> impl ExactSizeIterator<Item = Block> + DoubleEndedIterator + Clone {
        self.blocks(self.graph().predecessors(self.node(block)))
    }

    /// The reachable blocks, each before its successors except along the back edges of loops.
    pub fn reverse_postorder(&self) -> Vec<Block> {
        self.blocks(&self.graph().postorder()).rev().collect()
    }
}
