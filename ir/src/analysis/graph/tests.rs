//! Each algorithm against its definition, on seeded random graphs, most of them irreducible.

use std::collections::BTreeSet;

use super::*;

fn from_lists(lists: &[Vec<u32>]) -> Graph {
    Graph::new(lists.len(), |node, targets| {
        targets.extend(&lists[node as usize])
    })
}

fn random_graphs() -> impl Iterator<Item = Graph> {
    (0..1500).map(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.u32(1..28);
        // Short edges make deep trees and nested loops, and long ones make tangles.
        let reach = random.u32(2..count + 2);
        Graph::new(count as usize, |node, targets| {
            let degree = random.choice([0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 4]).unwrap();
            targets.extend(
                (0..degree)
                    .map(|_| random.u32(node.saturating_sub(reach / 2)..count.min(node + reach))),
            );
        })
    })
}

fn nodes(graph: &Graph) -> std::ops::Range<u32> {
    0..graph.len() as u32
}

fn reached(graph: &Graph, from: u32, avoiding: u32) -> BTreeSet<u32> {
    let mut seen = BTreeSet::new();
    let mut pending = vec![from];
    while let Some(node) = pending.pop() {
        if node != avoiding && seen.insert(node) {
            pending.extend(graph.successors(node));
        }
    }
    seen
}

/// The reachable nodes that are cut off without `node`.
fn dominated(graph: &Graph, node: u32) -> BTreeSet<u32> {
    &reached(graph, 0, NONE) - &reached(graph, 0, node)
}

fn frontier(graph: &Graph, node: u32) -> BTreeSet<u32> {
    let below = dominated(graph, node);
    let targets = below
        .iter()
        .flat_map(|&source| graph.successors(source))
        .copied();
    targets
        .filter(|&target| target == node || !below.contains(&target))
        .collect()
}

#[test]
fn predecessors_mirror_successors() {
    for graph in random_graphs() {
        for target in nodes(&graph) {
            let edges = |source| {
                graph
                    .successors(source)
                    .iter()
                    .filter(|&&to| to == target)
                    .map(move |_| source)
            };
            assert_eq!(
                graph.predecessors(target),
                nodes(&graph).flat_map(edges).collect::<Vec<_>>()
            );
        }
    }
}

#[test]
fn dominators_match_their_definition() {
    for graph in random_graphs() {
        let tree = Dominators::new(&graph);
        for node in nodes(&graph) {
            let found: BTreeSet<u32> = nodes(&graph)
                .filter(|&below| tree.contains(node, below))
                .collect();
            assert_eq!(found, dominated(&graph, node), "node {node} of {graph:?}");
            let children: BTreeSet<u32> = nodes(&graph)
                .filter(|&child| tree.parent(child) == Some(node))
                .collect();
            assert_eq!(tree.children(node).collect::<BTreeSet<_>>(), children);
            for child in children {
                assert!(tree.contains(node, child) && tree.depth(child) == tree.depth(node) + 1);
            }
            let other = node / 2;
            let common = nodes(&graph)
                .filter(|&above| tree.contains(above, node) && tree.contains(above, other));
            assert_eq!(
                tree.common_ancestor(node, other),
                common.max_by_key(|&above| tree.depth(above))
            );
        }
    }
}

#[test]
fn every_node_reaches_an_exit_and_no_exit_another() {
    for graph in random_graphs() {
        let exits = BTreeSet::from_iter(graph.exits());
        for node in nodes(&graph) {
            let found = reached(&graph, node, NONE).intersection(&exits).count();
            assert!(
                if exits.contains(&node) {
                    found == 1
                } else {
                    found > 0
                },
                "node {node} of {graph:?}"
            );
        }
        assert_eq!(
            graph.reversed_from_exits().postorder().len(),
            graph.len() + 1
        );
    }
}

#[test]
fn frontiers_match_their_definition() {
    for graph in random_graphs() {
        let tree = Dominators::new(&graph);
        let mut frontiers = Frontiers::new(&graph, &tree);
        let expected: Vec<_> = nodes(&graph).map(|node| frontier(&graph, node)).collect();
        for node in nodes(&graph) {
            let mut found = frontiers.of(&tree, node);
            found.sort_unstable();
            assert_eq!(
                found,
                Vec::from_iter(expected[node as usize].clone()),
                "node {node} of {graph:?}"
            );

            let mut found = vec![node, node / 2];
            let mut closure = BTreeSet::new();
            let mut pending = found.clone();
            while let Some(next) = pending.pop() {
                pending.extend(
                    expected[next as usize]
                        .iter()
                        .filter(|&&join| closure.insert(join)),
                );
            }
            frontiers.iterate(&tree, &mut found);
            assert_eq!(found, Vec::from_iter(closure), "node {node} of {graph:?}");
        }
    }
}

#[test]
fn loops_match_their_definition() {
    for graph in random_graphs() {
        let forest = LoopForest::new(&graph, &Dominators::new(&graph));
        let indices = 0..forest.len() as u32;
        for header in nodes(&graph) {
            let below = dominated(&graph, header);
            let latches: BTreeSet<u32> =
                &BTreeSet::from_iter(graph.predecessors(header).iter().copied()) & &below;
            let index = indices
                .clone()
                .find(|&index| forest.header(index) == header);
            assert_eq!(
                index.is_some(),
                !latches.is_empty(),
                "node {header} of {graph:?}"
            );
            let Some(index) = index else { continue };
            let is_member = |&node: &u32| {
                node == header || !reached(&graph, node, header).is_disjoint(&latches)
            };
            let members: BTreeSet<u32> = below.into_iter().filter(is_member).collect();
            assert_eq!(forest.members(index)[0], header);
            assert_eq!(
                BTreeSet::from_iter(forest.members(index).iter().copied()),
                members
            );
            assert_eq!(
                BTreeSet::from_iter(nodes(&graph).filter(|&node| forest.contains(index, node))),
                members
            );
            let around: Vec<u32> = indices
                .clone()
                .filter(|&outer| forest.contains(outer, header))
                .collect();
            assert_eq!(
                (forest.depth(index), forest.parent(index)),
                (around.len() as u32, around.get(1).copied())
            );
        }
    }
}

#[test]
fn deeply_nested_loops_need_no_stack() {
    const DEPTH: u32 = 200_000;
    let last = 2 * DEPTH - 1;
    let latch = |node: u32| (node >= DEPTH).then(|| last - node);
    let lists: Vec<Vec<u32>> = (0..=last)
        .map(|node| {
            (node < last)
                .then_some(node + 1)
                .into_iter()
                .chain(latch(node))
                .collect()
        })
        .collect();
    let graph = from_lists(&lists);
    let tree = Dominators::new(&graph);
    assert_eq!(tree.depth(last), last);
    let forest = LoopForest::new(&graph, &tree);
    assert_eq!(
        forest.innermost(DEPTH).map(|index| forest.depth(index)),
        Some(DEPTH)
    );
    let mut joins = vec![DEPTH];
    Frontiers::new(&graph, &tree).iterate(&tree, &mut joins);
    assert_eq!(joins, Vec::from_iter(0..DEPTH));
}
