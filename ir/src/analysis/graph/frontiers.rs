//! Dominance frontiers in linear space, with queries that cost in proportion to their answer.
//!
//! Written out, frontiers are quadratic on nested loops, and the usual way round that, walking the
//! dominator tree below each definition, is quadratic on a long row of branches. So neither is done
//! here.
//!
//! A join `y` is in the frontier of the nodes on the tree paths from its predecessors up to, but
//! without, its immediate dominator. Taking the predecessors in preorder, and ending each path
//! where it meets an earlier one, cuts that set into disjoint *stems*, at most one for each edge. A
//! stem passes through `x` when its foot is in the subtree of `x` and its top is no deeper than
//! `x`. Sorted by foot, that is a range query on a tree of minimums.

use smallvec::SmallVec;

use super::{Dominators, Graph, NONE};

#[derive(Clone, Debug)]
pub(crate) struct Frontiers {
    /// For each position in the dominator tree's preorder, the first stem whose foot is there or
    /// later.
    first_stem: Vec<u32>,
    /// The join that each stem belongs to.
    joins: Vec<u32>,
    /// A binary heap of minimums. Its second half holds the depth of each stem's top.
    tops: Vec<u32>,
    /// For each node, the least depth of the tops of the stems below it, which spares most queries
    /// that find nothing.
    highest: Vec<u32>,
}

impl Frontiers {
    pub(crate) fn new(graph: &Graph, tree: &Dominators) -> Self {
        let mut first_stem = Vec::with_capacity(tree.preorder().len() + 1);
        let mut joins = Vec::with_capacity(graph.len());
        let mut depths = Vec::with_capacity(graph.len());
        // For each join, the position of the last predecessor seen.
        let mut last_foot = vec![NONE; graph.len()];
        // The positions of the current node's ancestors, by depth.
        let mut ancestors = SmallVec::<[u32; 32]>::new();
        for (position, &node) in (0..).zip(tree.preorder()) {
            first_stem.push(joins.len() as u32);
            ancestors.truncate(tree.depth(node) as usize);
            ancestors.push(position);
            for &join in graph.successors(node) {
                let top = match std::mem::replace(&mut last_foot[join as usize], position) {
                    NONE => tree.depth(join) as usize,
                    previous => ancestors.partition_point(|&ancestor| ancestor <= previous),
                };
                if top < ancestors.len() {
                    joins.push(join);
                    depths.push(top as u32);
                }
            }
        }
        first_stem.push(joins.len() as u32);
        let mut highest = vec![NONE; graph.len()];
        for (position, &node) in tree.preorder().iter().enumerate().rev() {
            let own = &depths[first_stem[position] as usize..first_stem[position + 1] as usize];
            let top = own.iter().copied().fold(highest[node as usize], u32::min);
            for above in tree.parent(node).into_iter().chain([node]) {
                highest[above as usize] = top.min(highest[above as usize]);
            }
        }
        let mut tops = depths.repeat(2);
        for slot in (1..joins.len()).rev() {
            tops[slot] = tops[2 * slot].min(tops[2 * slot + 1]);
        }
        Self {
            first_stem,
            joins,
            tops,
            highest,
        }
    }

    /// The frontier of `node`, each member once.
    pub(crate) fn of(&self, tree: &Dominators, node: u32) -> Vec<u32> {
        let mut stems = Vec::new();
        self.stems_through(tree, node, &mut stems);
        stems
            .iter()
            .map(|&stem| self.joins[stem as usize])
            .collect()
    }

    /// Replaces `nodes` by their iterated frontier, in ascending order. `self` is as before on
    /// return.
    pub(crate) fn iterate(&mut self, tree: &Dominators, nodes: &mut Vec<u32>) {
        // A stem that has been followed is hidden, or nested loops would find it again from every
        // level.
        let mut hidden = SmallVec::<[(u32, u32); 32]>::new();
        let mut stems = SmallVec::<[u32; 16]>::new();
        while let Some(node) = nodes.pop() {
            self.stems_through(tree, node, &mut stems);
            for stem in stems.drain(..) {
                hidden.push((stem, self.set_top(stem, NONE)));
                nodes.push(self.joins[stem as usize]);
            }
        }
        for (stem, top) in hidden {
            self.set_top(stem, top);
            nodes.push(self.joins[stem as usize]);
        }
        nodes.sort_unstable();
        nodes.dedup();
    }

    fn stems_through(&self, tree: &Dominators, node: u32, found: &mut impl Extend<u32>) {
        if self.highest[node as usize] > tree.depth(node) {
            return;
        }
        let count = self.joins.len();
        let subtree = tree.subtree(node);
        let depth = tree.depth(node);
        let mut low = count + self.first_stem[subtree.start as usize] as usize;
        let mut high = count + self.first_stem[subtree.end as usize] as usize;
        let mut slots = SmallVec::<[usize; 32]>::new();
        let consider = |slot: usize, slots: &mut SmallVec<_>| {
            if self.tops[slot] <= depth {
                slots.push(slot);
            }
        };
        while low < high {
            if low % 2 == 1 {
                consider(low, &mut slots);
            }
            if high % 2 == 1 {
                consider(high - 1, &mut slots);
            }
            low = low.div_ceil(2);
            high /= 2;
        }
        while let Some(slot) = slots.pop() {
            if slot >= count {
                found.extend([(slot - count) as u32]);
            } else {
                consider(2 * slot, &mut slots);
                consider(2 * slot + 1, &mut slots);
            }
        }
    }

    /// Returns the depth that the stem's top had.
    fn set_top(&mut self, stem: u32, top: u32) -> u32 {
        let mut slot = self.joins.len() + stem as usize;
        let old = std::mem::replace(&mut self.tops[slot], top);
        while slot > 1 {
            let least = self.tops[slot].min(self.tops[slot ^ 1]);
            slot /= 2;
            if std::mem::replace(&mut self.tops[slot], least) == least {
                break;
            }
        }
        old
    }
}
