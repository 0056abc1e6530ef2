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
        let mut loops = Vec::<Loop>::new();
        let mut innermost = vec![NONE; graph.len()];
        // A union-find forest that leads from a loop to the outermost one found round it so far.
        let mut outermost = Vec::new();
        let mut pending = Vec::new();
        for &header in tree.preorder().iter().rev() {
            pending.extend(
                graph
                    .predecessors(header)
                    .iter()
                    .filter(|&&latch| tree.contains(header, latch)),
            );
            if pending.is_empty() {
                continue;
            }
            let current = loops.len() as u32;
            outermost.push(current);
            innermost[header as usize] = current;
            let mut size = 1;
            while let Some(mut node) = pending.pop() {
                if innermost[node as usize] == NONE {
                    innermost[node as usize] = current;
                    size += 1;
                } else {
                    let inner = find(&mut outermost, innermost[node as usize]);
                    if inner == current {
                        continue;
                    }
                    outermost[inner as usize] = current;
                    let inner = &mut loops[inner as usize];
                    inner.parent = current;
                    size += inner.size;
                    node = inner.header;
                }
                pending.extend(
                    graph
                        .predecessors(node)
                        .iter()
                        .filter(|&&source| tree.is_reachable(source)),
                );
            }
            loops.push(Loop {
                header,
                parent: NONE,
                depth: 1,
                start: 0,
                size,
            });
        }

        // Each loop is given a range inside its parent's when its header comes up, which is before its other members.
        let mut members = Vec::new();
        let mut next_free = vec![0; loops.len()];
        for &node in tree.preorder() {
            let Some(index) = present(innermost[node as usize]).map(|index| index as usize) else {
                continue;
            };
            let Loop {
                header,
                parent,
                size,
                ..
            } = loops[index];
            if header == node {
                if parent == NONE {
                    next_free[index] = members.len() as u32;
                    members.resize(members.len() + size as usize, NONE);
                } else {
                    next_free[index] = next_free[parent as usize];
                    next_free[parent as usize] += size;
                    loops[index].depth += loops[parent as usize].depth;
                }
                loops[index].start = next_free[index];
            }
            members[next_free[index] as usize] = node;
            next_free[index] += 1;
        }
        Self {
            loops,
            innermost,
            members,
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
