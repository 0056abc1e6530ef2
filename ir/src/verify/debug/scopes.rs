//! The subprogram that a scope, variable or location belongs to.

use crate::model::metadata::MetadataId;
use crate::verify::facts::Facts;
use crate::{Field, Metadata, Module, Node, NodeKind};
use smallvec::SmallVec;

/// The word for a node that has not been looked at.
const NOT_YET: u32 = 0;
/// The word for a node that leads to no subprogram.
const NOWHERE: u32 = u32::MAX;

/// Follows scopes, and for a location first its `inlinedAt`, up to a subprogram. Each step is taken
/// once per module.
#[inline]
pub(super) fn subprogram_of(module: &Module, facts: &Facts, node: Metadata) -> Option<Metadata> {
    let word = match facts.owners.get(module, node) {
        NOT_YET => climb(module, facts, node),
        known => known,
    };
    (word != NOWHERE).then(|| module.metadata_handle(MetadataId(word)))
}

/// Finds the word for `start`, and gives it to every node on the way, as union-find compresses a
/// path.
#[cold]
fn climb(module: &Module, facts: &Facts, start: Metadata) -> u32 {
    let mut path = SmallVec::<[Metadata; 16]>::new();
    let mut next = Some(start);
    let mut word = NOWHERE;
    // A path that is longer than there are nodes has gone round a cycle.
    while let Some(current) = next.filter(|_| path.len() <= module.node_capacity()) {
        let known = facts.owners.get(module, current);
        if known != NOT_YET {
            word = known;
            break;
        }
        let Some(node) = module.as_node(current) else {
            break;
        };
        path.push(current);
        if node.kind() == NodeKind::Subprogram {
            word = current.stored().0;
        }
        next = enclosing(node);
    }
    for node in path {
        facts.owners.set(module, node, word);
    }
    word
}

/// The next node on the way up to a subprogram.
fn enclosing(node: Node<'_>) -> Option<Metadata> {
    match node.kind() {
        NodeKind::Location => node
            .reference(Field::InlinedAt)
            .or(node.reference(Field::Scope)),
        NodeKind::LexicalBlock
        | NodeKind::LexicalBlockFile
        | NodeKind::LocalVariable
        | NodeKind::Label => node.reference(Field::Scope),
        _ => None,
    }
}
