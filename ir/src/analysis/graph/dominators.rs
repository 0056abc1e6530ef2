//! Dominators by Lengauer and Tarjan's algorithm with path compression, in O(m log n).
//!
//! The Semi-NCA variant is a little shorter, but quadratic on a long chain of fall-through cases.

use smallvec::SmallVec;

use super::{Graph, NONE, present};

/// A node's place in the tree. Its descendants are `preorder[enter..enter + size]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Place {
    parent: u32,
    enter: u32,
    size: u32,
    depth: u32,
}

const UNREACHABLE: Place = Place {
    parent: NONE,
    enter: NONE,
    size: 0,
    depth: 0,
};

/// The dominator tree of the nodes that the entry reaches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Dominators {
    places: Vec<Place>,
    preorder: Vec<u32>,
}

/// What the algorithm keeps for one node. It is indexed by depth-first number, and so is every link
/// in it.
#[derive(Clone, Copy)]
struct Vertex {
    node: u32,
    /// Starts as the parent in the depth-first tree, and moves up as paths are compressed.
    ancestor: u32,
    semidominator: u32,
    /// The vertex with the least semidominator on the compressed path to `ancestor`.
    best: u32,
    dominator: u32,
    /// The vertices whose semidominator this is, as a linked list.
    bucket: u32,
    next_in_bucket: u32,
}

impl Dominators {
    pub(crate) fn new(graph: &Graph) -> Self {
        let mut places = vec![UNREACHABLE; graph.len()];
        if places.is_empty() {
            return Self {
                places,
                preorder: Vec::new(),
            };
        }

        // Until the tree is known, `enter` holds the depth-first number.
        let mut vertices = SmallVec::<[Vertex; 16]>::with_capacity(graph.len());
        let enter = |node: u32, parent: u32| {
            let is_new = places[node as usize].enter == NONE;
            if is_new {
                let number = vertices.len() as u32;
                let ancestor = places.get(parent as usize).map_or(0, |place| place.enter);
                places[node as usize] = Place {
                    enter: number,
                    size: 1,
                    ..UNREACHABLE
                };
                vertices.push(Vertex {
                    node,
                    ancestor,
                    semidominator: ancestor,
                    best: number,
                    dominator: 0,
                    bucket: NONE,
                    next_in_bucket: NONE,
                });
            }
            is_new
        };
        graph.successors.walk(0, enter, |_| ());
        let vertices = vertices.as_mut_slice();
        find_dominators(graph, &places, vertices);

        // A dominator is numbered before what it dominates, so two sweeps lay the tree out without
        // another walk. The first leaves in `enter` the distance from the end of the parent's
        // range.
        for vertex in vertices[1..].iter().rev() {
            let node = vertex.node as usize;
            let parent = vertices[vertex.dominator as usize].node;
            places[parent as usize].size += places[node].size;
            places[node] = Place {
                parent,
                enter: places[parent as usize].size - 1,
                ..places[node]
            };
        }
        let mut preorder = vec![0; vertices.len()];
        for vertex in &vertices[1..] {
            let parent = places[places[vertex.node as usize].parent as usize];
            let place = &mut places[vertex.node as usize];
            place.enter = parent.enter + parent.size - place.enter;
            place.depth = parent.depth + 1;
            preorder[place.enter as usize] = vertex.node;
        }
        Self { places, preorder }
    }

    #[inline]
    pub(crate) fn is_reachable(&self, node: u32) -> bool {
        self.places[node as usize].enter != NONE
    }

    /// Whether both are in the tree and `above` is `below` or an ancestor of it.
    #[inline]
    pub(crate) fn contains(&self, above: u32, below: u32) -> bool {
        let above = self.places[above as usize];
        self.places[below as usize].enter.wrapping_sub(above.enter) < above.size
    }

    #[inline]
    pub(crate) fn parent(&self, node: u32) -> Option<u32> {
        present(self.places[node as usize].parent)
    }

    #[inline]
    pub(crate) fn depth(&self, node: u32) -> u32 {
        self.places[node as usize].depth
    }

    /// The reachable nodes, each before all that it dominates.
    #[inline]
    pub(crate) fn preorder(&self) -> &[u32] {
        &self.preorder
    }

    /// The positions in [`Self::preorder`] of the nodes that `node` dominates.
    #[inline]
    pub(crate) fn subtree(&self, node: u32) -> std::ops::Range<u32> {
        let place = self.places[node as usize];
        place.enter..place.enter + place.size
    }

    pub(crate) fn children(&self, node: u32) -> impl Iterator<Item = u32> {
        let subtree = self.subtree(node);
        let child_at =
            move |position: u32| (position < subtree.end).then(|| self.preorder[position as usize]);
        std::iter::successors(child_at(subtree.start.saturating_add(1)), move |&child| {
            child_at(self.subtree(child).end)
        })
    }

    /// The deepest node that dominates both, if both are reachable.
    pub(crate) fn common_ancestor(&self, first: u32, second: u32) -> Option<u32> {
        std::iter::successors(Some(first), |&node| self.parent(node))
            .find(|&node| self.contains(node, second))
    }
}

fn find_dominators(graph: &Graph, places: &[Place], vertices: &mut [Vertex]) {
    let mut path = SmallVec::new();
    for number in (0..vertices.len() as u32).rev() {
        let mut waiting = vertices[number as usize].bucket;
        while waiting != NONE {
            let best = evaluate(vertices, waiting, number, &mut path);
            let is_bypassed = vertices[best as usize].semidominator < number;
            vertices[waiting as usize].dominator = if is_bypassed { best } else { number };
            waiting = vertices[waiting as usize].next_in_bucket;
        }
        if number == 0 {
            break;
        }
        let Vertex {
            node,
            ancestor: parent,
            mut semidominator,
            ..
        } = vertices[number as usize];
        for &source in graph.predecessors(node) {
            let candidate = match places[source as usize].enter {
                NONE => continue,
                source if source <= number => source,
                source => {
                    vertices[evaluate(vertices, source, number, &mut path) as usize].semidominator
                }
            };
            semidominator = semidominator.min(candidate);
        }
        vertices[number as usize].semidominator = semidominator;
        if semidominator == parent {
            vertices[number as usize].dominator = parent;
        } else {
            let first = std::mem::replace(&mut vertices[semidominator as usize].bucket, number);
            vertices[number as usize].next_in_bucket = first;
        }
    }
    for number in 1..vertices.len() {
        let Vertex {
            dominator,
            semidominator,
            ..
        } = vertices[number];
        if dominator != semidominator {
            vertices[number].dominator = vertices[dominator as usize].dominator;
        }
    }
}

/// The vertex with the least semidominator on the tree path from `start` up through vertices
/// numbered above `done`.
#[inline]
fn evaluate(vertices: &mut [Vertex], start: u32, done: u32, path: &mut SmallVec<[u32; 16]>) -> u32 {
    let mut top = start;
    while vertices[top as usize].ancestor > done {
        path.push(top);
        top = vertices[top as usize].ancestor;
    }
    let Vertex {
        ancestor: root,
        mut best,
        ..
    } = vertices[top as usize];
    while let Some(below) = path.pop() {
        let own = vertices[below as usize].best;
        if vertices[own as usize].semidominator <= vertices[best as usize].semidominator {
            best = own;
        }
        vertices[below as usize].best = best;
        vertices[below as usize].ancestor = root;
    }
    best
}
