//! The CFG and the dominator tree of a function, as `figure.js` draws them.

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{Block, Function, Inst, Map, Op};
use serde::Serialize;

/// An edge that several cases of a switch share names only this many.
const MOST_CASES_NAMED: usize = 3;

/// Blocks are given by their position.
#[derive(Serialize)]
pub(super) struct Graph {
    names: Vec<String>,
    successors: Vec<Vec<usize>>,
    /// For each successor, when control goes there.
    labels: Vec<Vec<String>>,
    dominators: Vec<Option<usize>>,
    bypass: Option<Bypass>,
}

/// A way to the use of a value that avoids its definition.
#[derive(Serialize)]
struct Bypass {
    value: String,
    definition: usize,
    path: Vec<usize>,
}

impl Graph {
    pub(super) fn new(f: &Function, is_broken: bool) -> Self {
        let tree = f.dominator_tree();
        let position = |block: Block| tree.cfg().position(block);
        let bypass = |(value, path): (_, Vec<Block>)| Bypass {
            value: f.display(value),
            definition: position(f.block_of(value)),
            path: path.into_iter().map(position).collect(),
        };
        let edges_of = |block| {
            let edges = labelled_edges(f, block).into_iter();
            edges
                .map(|(target, label)| (position(target), label))
                .unzip()
        };
        let (successors, labels) = f.blocks().map(edges_of).unzip();
        let dominator = |block| tree.immediate_dominator(block).map(position);
        Self {
            names: f.blocks().map(|block| f.display(block)).collect(),
            successors,
            labels,
            dominators: f.blocks().map(dominator).collect(),
            bypass: is_broken
                .then(|| first_bypass(f, tree))
                .flatten()
                .map(bypass),
        }
    }
}

/// Each successor of a block once, with the labels of all edges that go there.
fn labelled_edges(f: &Function, block: Block) -> Vec<(Block, String)> {
    let mut labels = f
        .terminator(block)
        .map_or_else(Vec::new, |last| edge_labels(f, last))
        .into_iter();
    let mut by_target = Map::<Block, Vec<String>>::default();
    for target in f.successors(block) {
        by_target.entry(target).or_default().extend(labels.next());
    }
    let joined = |(target, mut labels): (Block, Vec<String>)| {
        if labels.len() > MOST_CASES_NAMED {
            labels.splice(MOST_CASES_NAMED.., ["…".to_owned()]);
        }
        (target, labels.join(", "))
    };
    by_target.into_iter().map(joined).collect()
}

/// In the order of the terminator's targets.
fn edge_labels(f: &Function, terminator: Inst) -> Vec<String> {
    match f.op(terminator) {
        Op::CondBr { .. } => vec!["true".into(), "false".into()],
        Op::Invoke { .. } => vec!["normal".into(), "unwind".into()],
        Op::Switch { .. } => {
            let cases = f.cases(terminator).map(|(case, _)| f.display(case));
            std::iter::once("default".into()).chain(cases).collect()
        }
        _ => Vec::new(),
    }
}

/// The first value that is used where it may not have been computed, and the path that shows it.
fn first_bypass(f: &Function, tree: &DominatorTree) -> Option<(Inst, Vec<Block>)> {
    for user in f.instructions() {
        for (position, value) in f.operands(user).enumerate() {
            if let Some(definition) = value.as_inst()
                && !tree.dominates_use(f, value, user, position)
            {
                // A phi has two operands for each entry, and reads its value in the block that the
                // entry names.
                let block = f
                    .incoming(user)
                    .nth(position / 2)
                    .map_or(f.block_of(user), |(_, from)| from);
                let path = tree
                    .cfg()
                    .shortest_path(block, |from, _| from != f.block_of(definition));
                return Some((definition, path));
            }
        }
    }
    None
}
