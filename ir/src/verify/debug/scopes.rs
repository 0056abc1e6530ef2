//! The subprogram that a scope, variable or location belongs to.

use crate::model::metadata::MetadataId;
use crate::verify::facts::Facts;
use crate::{Field, Metadata, Module, NodeKind};
use smallvec::SmallVec;

/// The word for a node that leads to no subprogram.
const NOWHERE: u32 = u32::MAX;

/// Follows scopes, and for a location first its `inlinedAt`, up to a subprogram. Each step is taken once per module.
#[inline(always)]
pub(super) fn subprogram_of(module: &Module, facts: &Facts, node: Metadata) -> Option<Metadata> {
    let word = match facts.owners.get(module, node) {
        0 => climb(module, facts, node),
        known => known,
    };
    module
        .metadata(MetadataId(word))
        .filter(|_| word != NOWHERE)
}

#[inline(never)]
fn climb(module: &Module, facts: &Facts, start: Metadata) -> u32 {
    let mut path = SmallVec::<[Metadata; 16]>::new();
    let mut current = start;
    // A path that is longer than there are nodes has gone round a cycle.
    let word = loop {
        let known = facts.owners.get(module, current);
        let Some(node) = module
            .as_node(current)
            .filter(|_| known == 0 && path.len() <= module.node_capacity())
        else {
            break if known == 0 { NOWHERE } else { known };
        };
        path.push(current);
        let above = match node.kind() {
            NodeKind::Subprogram => break current.id,
            NodeKind::Location => node
                .reference(Field::InlinedAt)
                .or(node.reference(Field::Scope)),
            NodeKind::LexicalBlock
            | NodeKind::LexicalBlockFile
            | NodeKind::LocalVariable
            | NodeKind::Label => node.reference(Field::Scope),
            _ => None,
        };
        let Some(above) = above else { break NOWHERE };
        current = above;
    };
    path.into_iter()
        .for_each(|node| facts.owners.set(module, node, word));
    word
}
