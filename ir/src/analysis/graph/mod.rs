//! Graph algorithms over dense node numbers, which know nothing of IR.
//!
//! Node 0 is the entry. Nothing here recurses, and everything takes near-linear time on any graph.

mod dominators;
mod frontiers;
mod loops;
#[cfg(test)]
mod tests;

pub(crate) use dominators::Dominators;
pub(crate) use frontiers::Frontiers;
pub(crate) use loops::LoopForest;

/// Stands for "no node" in dense tables.
pub(crate) const NONE: u32 = u32::MAX;

fn present(node: u32) -> Option<u32> {
    (node != NONE).then_some(node)
}

/// One list of nodes for each node, all in one array.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Adjacency {
    /// List `n` is `targets[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    targets: Vec<u32>,
}

impl Adjacency {
    #[inline]
    fn of(&self, node: u32) -> &[u32] {
        &self.targets[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    /// Every edge turned round, by a counting sort, so each list is in ascending order.
    fn reversed(&self) -> Self {
        let mut starts = vec![0; self.starts.len()];
        for &target in &self.targets {
            starts[target as usize] += 1;
        }
        let mut end = 0;
        for start in &mut starts {
            end += *start;
            *start = end;
        }
        let mut targets = vec![0; self.targets.len()];
        for source in (0..self.starts.len() as u32 - 1).rev() {
            for &target in self.of(source) {
                starts[target as usize] -= 1;
                targets[starts[target as usize] as usize] = source;
            }
        }
        Self { starts, targets }
    }

    /// Walks depth first from `root`. `enter(node, parent)` says whether the node is new, and
    /// `leave` follows once everything below a new node is done.
    #[inline]
    fn walk(&self, root: u32, mut enter: impl FnMut(u32, u32) -> bool, mut leave: impl FnMut(u32)) {
        let mut stack = smallvec::SmallVec::<[(u32, u32); 32]>::new();
        if enter(root, NONE) {
            stack.push((root, self.starts[root as usize]));
        }
        while let Some((node, edge)) = stack.last_mut() {
            if *edge == self.starts[*node as usize + 1] {
                leave(*node);
                stack.pop();
                continue;
            }
            let target = self.targets[*edge as usize];
            *edge += 1;
            if enter(target, *node) {
                stack.push((target, self.starts[target as usize]));
            }
        }
    }

    /// Appends, in postorder, the nodes that `root` reaches without passing through a seen one.
    fn extend_postorder(&self, root: u32, seen: &mut [bool], order: &mut Vec<u32>) {
        self.walk(
            root,
            |node, _| !std::mem::replace(&mut seen[node as usize], true),
            |node| order.push(node),
        );
    }
}

/// A directed graph. Parallel edges are kept, since a phi has an entry for each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Graph {
    successors: Adjacency,
    predecessors: Adjacency,
}

impl Graph {
    /// Builds a graph of `count` nodes from a function that appends the successors of one node.
    #[inline]
    pub(crate) fn new(count: usize, mut append_successors: impl FnMut(u32, &mut Vec<u32>)) -> Self {
        let mut starts = Vec::with_capacity(count + 1);
        let mut targets = Vec::with_capacity(2 * count.saturating_sub(1));
        starts.push(0);
        for node in 0..count as u32 {
            append_successors(node, &mut targets);
            starts.push(targets.len() as u32);
        }
        let successors = Adjacency { starts, targets };
        Self {
            predecessors: successors.reversed(),
            successors,
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.successors.starts.len() - 1
    }

    #[inline]
    pub(crate) fn successors(&self, node: u32) -> &[u32] {
        self.successors.of(node)
    }

    /// In ascending order, so parallel edges are adjacent.
    #[inline]
    pub(crate) fn predecessors(&self, node: u32) -> &[u32] {
        self.predecessors.of(node)
    }

    /// The nodes that the entry reaches, each after its successors except along back edges.
    pub(crate) fn postorder(&self) -> Vec<u32> {
        let mut order = Vec::with_capacity(self.len());
        if self.len() > 0 {
            self.successors
                .extend_postorder(0, &mut vec![false; self.len()], &mut order);
        }
        order
    }

    /// The graph whose dominators are this one's post-dominators: node `n` becomes `n + 1`, every
    /// edge is turned round, and a new entry leads to each of [`Self::exits`].
    pub(crate) fn reversed_from_exits(&self) -> Self {
        Self::new(self.len() + 1, |node, targets| match node.checked_sub(1) {
            None => targets.extend(self.exits().iter().map(|exit| exit + 1)),
            Some(node) => targets.extend(
                self.predecessors(node)
                    .iter()
                    .rev()
                    .map(|source| source + 1),
            ),
        })
    }

    /// The nodes without a successor, then one node of each cycle that can never be left.
    fn exits(&self) -> Vec<u32> {
        let nodes = 0..self.len() as u32;
        let mut exits: Vec<u32> = nodes
            .clone()
            .filter(|&node| self.successors(node).is_empty())
            .collect();
        let mut reaches_exit = vec![false; self.len()];
        let mut scratch = Vec::new();
        for &exit in &exits {
            self.predecessors
                .extend_postorder(exit, &mut reaches_exit, &mut scratch);
        }

        // As in Kosaraju's algorithm, the node that a backward walk finishes last is in a closed
        // component.
        let mut seen = reaches_exit.clone();
        let mut stuck = Vec::new();
        for node in nodes {
            self.predecessors
                .extend_postorder(node, &mut seen, &mut stuck);
        }
        let returning = exits.len();
        seen.fill(false);
        for &node in stuck.iter().rev() {
            if !reaches_exit[node as usize] {
                // The member that is found last stands for the end of the cycle, as it does in
                // LLVM.
                let mut furthest = node;
                let enter = |member: u32, _| {
                    let is_new = !std::mem::replace(&mut seen[member as usize], true);
                    furthest = if is_new { member } else { furthest };
                    is_new
                };
                self.successors.walk(node, enter, |_| ());
                self.predecessors
                    .extend_postorder(furthest, &mut reaches_exit, &mut scratch);
                exits.push(furthest);
            }
        }
        exits[returning..].sort_unstable();
        exits
    }
}
