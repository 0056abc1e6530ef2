//! Natural loops. A cycle with more than one way in is no loop, as in LLVM.

use super::{Dominators, Graph, NONE, present};

/// A loop's members, those of inner loops included, are `members[start..start + size]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Loop {
    header: u32,
    parent: u32,
    depth: u32,
    start: u32,
    size: u32,
}

/// The loops of a graph, numbered so that each comes after those inside it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LoopForest {
    loops: Vec<Loop>,
    innermost: Vec<u32>,
    members: Vec<u32>,
}

impl LoopForest {
    pub(crate) fn new(graph: &Graph, tree: &Dominators) -> Self {
        let mut forest = Self {
            loops: Vec::new(),
            innermost: vec![NONE; graph.len()],
            members: Vec::new(),
        };
        // A union-find forest that leads from a loop to the outermost one found round it so far.
        let mut outermost = Vec::new();
        let mut latches = Vec::new();
        // An inner header is further down the dominator tree than an outer one, so it comes first
        // here.
        for &header in tree.preorder().iter().rev() {
            let sources = graph.predecessors(header).iter();
            latches.extend(sources.filter(|&&source| tree.contains(header, source)));
            if !latches.is_empty() {
                forest.add_loop(graph, tree, header, &mut latches, &mut outermost);
            }
        }
        forest.list_members(tree);
        forest
    }

    /// Walks back from the latches, which are `pending`, to the header. An inner loop is crossed in
    /// one step.
    fn add_loop(
        &mut self,
        graph: &Graph,
        tree: &Dominators,
        header: u32,
        pending: &mut Vec<u32>,
        outermost: &mut Vec<u32>,
    ) {
        let current = self.loops.len() as u32;
        outermost.push(current);
        self.innermost[header as usize] = current;
        let mut size = 1;
        while let Some(mut node) = pending.pop() {
            if let Some(known) = self.innermost(node) {
                let inner = find(outermost, known);
                if inner == current {
                    continue;
                }
                outermost[inner as usize] = current;
                let inner = &mut self.loops[inner as usize];
                inner.parent = current;
                size += inner.size;
                node = inner.header;
            } else {
                self.innermost[node as usize] = current;
                size += 1;
            }
            let sources = graph.predecessors(node).iter();
            pending.extend(sources.filter(|&&source| tree.is_reachable(source)));
        }
        self.loops.push(Loop {
            header,
            parent: NONE,
            depth: 1,
            start: 0,
            size,
        });
    }

    /// Each loop is given a range inside its parent's when its header comes up, which is before its
    /// other members.
    fn list_members(&mut self, tree: &Dominators) {
        let mut next_free = vec![0; self.loops.len()];
        for &node in tree.preorder() {
            let Some(index) = self.innermost(node).map(|index| index as usize) else {
                continue;
            };
            let Loop {
                header,
                parent,
                size,
                ..
            } = self.loops[index];
            if header == node {
                if let Some(parent) = present(parent).map(|parent| parent as usize) {
                    next_free[index] = next_free[parent];
                    next_free[parent] += size;
                    self.loops[index].depth += self.loops[parent].depth;
                } else {
                    next_free[index] = self.members.len() as u32;
                    self.members
                        .resize(self.members.len() + size as usize, NONE);
                }
                self.loops[index].start = next_free[index];
            }
            self.members[next_free[index] as usize] = node;
            next_free[index] += 1;
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.loops.len()
    }

    pub(crate) fn innermost(&self, node: u32) -> Option<u32> {
        present(self.innermost[node as usize])
    }

    pub(crate) fn header(&self, index: u32) -> u32 {
        self.loops[index as usize].header
    }

    pub(crate) fn parent(&self, index: u32) -> Option<u32> {
        present(self.loops[index as usize].parent)
    }

    /// 1 for an outermost loop.
    pub(crate) fn depth(&self, index: u32) -> u32 {
        self.loops[index as usize].depth
    }

    /// The header first.
    pub(crate) fn members(&self, index: u32) -> &[u32] {
        let Loop { start, size, .. } = self.loops[index as usize];
        &self.members[start as usize..][..size as usize]
    }

    pub(crate) fn contains(&self, index: u32, node: u32) -> bool {
        let Loop { start, size, .. } = self.loops[index as usize];
        self.innermost(node)
            .is_some_and(|inner| self.loops[inner as usize].start.wrapping_sub(start) < size)
    }
}

fn find(links: &mut [u32], mut index: u32) -> u32 {
    while links[index as usize] != index {
        links[index as usize] = links[links[index as usize] as usize];
        index = links[index as usize];
    }
    index
}
