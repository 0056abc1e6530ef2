//! A random control-flow graph.
//!
//! Blocks are numbered so that each one that can be reached has an edge from a lower number. Its
//! dominators then have lower numbers too, and are filled in before it.

use fastrand::Rng;

use super::weights::{self, happens};
use super::{Feature, Style, pick};

#[derive(Clone, Default)]
pub(super) struct Node {
    /// Once for each edge. An edge that goes back comes first.
    pub targets: Vec<usize>,
    /// Whether it ends in an `invoke`, whose second target is a pad.
    pub is_invoke: bool,
    pub is_pad: bool,
}

pub(super) struct Graph {
    pub nodes: Vec<Node>,
}

/// A set of blocks, with a bit for each.
type Blocks = u32;

impl Graph {
    pub fn new(random: &mut Rng, style: &Style, is_small: bool) -> Self {
        let sizes: &[usize] = if is_small {
            &[1, 1, 2, 3, 4]
        } else {
            &[1, 2, 3, 3, 4, 4, 5, 6, 7, 9]
        };
        let mut graph = Self {
            nodes: vec![Node::default(); pick(random, sizes)],
        };
        let most_targets = if style.has(Feature::Switches) { 4 } else { 2 };
        graph.add_tree(random, most_targets);
        graph.add_joins(random, most_targets);
        if style.has(Feature::Loops) {
            graph.add_back_edges(random);
        }
        if style.has(Feature::UnreachableCode) {
            graph.add_unreachable_blocks(random);
        }
        if style.has(Feature::Invokes) {
            graph.add_invokes(random);
        }
        graph
    }

    fn add_tree(&mut self, random: &mut Rng, most_targets: usize) {
        for block in 1..self.nodes.len() {
            let parent = block.saturating_sub(pick(random, &[1, 1, 2, 2, 3]));
            let parent = if self.nodes[parent].targets.len() < most_targets {
                parent
            } else {
                block - 1
            };
            self.nodes[parent].targets.push(block);
        }
    }

    /// Leads most ends of the tree, and some other blocks, on to a later block. An edge may repeat
    /// one that is there.
    fn add_joins(&mut self, random: &mut Rng, most_targets: usize) {
        let last = self.nodes.len() - 1;
        for (block, node) in self.nodes[..last].iter_mut().enumerate() {
            let mut percent = if node.targets.is_empty() {
                weights::EDGE_FROM_LEAF
            } else {
                weights::FURTHER_EDGE
            };
            while node.targets.len() < most_targets && happens(random, percent) {
                let is_repeat = |target| node.targets.contains(&target);
                let mut draw = || (block + pick(random, &[1, 2, 2, 3, 4])).min(last);
                let target = Some(draw())
                    .filter(|&target| !is_repeat(target))
                    .unwrap_or_else(draw);
                node.targets.push(target);
                percent = weights::FURTHER_EDGE;
            }
            random.shuffle(&mut node.targets);
        }
    }

    /// An edge back to a block that does not dominate its source makes a loop with two entries.
    fn add_back_edges(&mut self, random: &mut Rng) {
        for (block, node) in self.nodes.iter_mut().enumerate().skip(1) {
            if node.targets.len() == 1 && happens(random, weights::BACK_EDGE) {
                let header = block
                    .saturating_sub(pick(random, &[0, 0, 1, 1, 2, 3, 4]))
                    .max(1);
                node.targets.insert(0, header);
            }
        }
    }

    fn add_unreachable_blocks(&mut self, random: &mut Rng) {
        for _ in 0..pick(random, &[1, 1, 2]) {
            let targets = Vec::from_iter(1..=self.nodes.len());
            self.nodes.push(Node {
                targets: (0..pick(random, &[1, 2]))
                    .map(|_| pick(random, &targets))
                    .collect(),
                ..Node::default()
            });
        }
    }

    /// Turns some plain branches into `invoke`s. Their pads may be shared, and resume or go on at a
    /// later block.
    fn add_invokes(&mut self, random: &mut Rng) {
        let ordinary = self.nodes.len();
        let reachable = self.reachable_without(None);
        for block in 0..ordinary {
            if self.nodes[block].targets.len() != 1 || !happens(random, weights::INVOKE) {
                continue;
            }
            if self.nodes.len() == ordinary || random.bool() {
                let later = (block + 1..ordinary).filter(|later| reachable >> later & 1 != 0);
                let mut targets = Vec::from_iter(random.choice(Vec::from_iter(later)));
                if !targets.is_empty() && !happens(random, weights::PAD_GOES_ON) {
                    targets.clear();
                }
                self.nodes.push(Node {
                    targets,
                    is_pad: true,
                    ..Node::default()
                });
            }
            let pad = self.nodes.len() - 1;
            self.nodes[block].targets.push(pad);
            self.nodes[block].is_invoke = true;
        }
    }

    /// Once for each edge.
    pub fn predecessors(&self, block: usize) -> Vec<usize> {
        let edges = self
            .nodes
            .iter()
            .enumerate()
            .flat_map(|(from, node)| node.targets.iter().map(move |&to| (from, to)));
        edges
            .filter(|&(_, to)| to == block)
            .map(|(from, _)| from)
            .collect()
    }

    fn reachable_without(&self, avoided: Option<usize>) -> Blocks {
        let mut reached: Blocks = 0;
        let mut pending = vec![0];
        while let Some(block) = pending.pop() {
            if Some(block) != avoided && reached >> block & 1 == 0 {
                reached |= 1 << block;
                pending.extend(&self.nodes[block].targets);
            }
        }
        reached
    }

    pub fn is_reachable(&self, block: usize) -> bool {
        self.reachable_without(None) >> block & 1 != 0
    }

    /// The nearest block that every path to this one goes through. For one that nothing reaches,
    /// the entry will do.
    pub fn immediate_dominator(&self, block: usize) -> Option<usize> {
        if !self.is_reachable(block) {
            return Some(0);
        }
        (0..block).rfind(|&earlier| self.reachable_without(Some(earlier)) >> block & 1 == 0)
    }
}
