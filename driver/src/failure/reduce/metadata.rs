//! Strategies that remove metadata. A debug build has too many nodes to try one by one, so whole
//! kinds go first.

use irpipe_ir::{Field, FieldValue, Map, Metadata, Module, NodeKind, Result, Set};

use super::{Choice, edit_each};

/// Where metadata hangs on the IR.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    NamedList,
    Variable,
    Function,
    Instruction,
    Record,
}

/// Removes the named lists, attachments and debug records that `goes` picks by holder and name.
fn detach(module: &mut Module, mut goes: impl FnMut(Holder, &[u8]) -> bool) -> Result<()> {
    for name in Vec::from_iter(module.metadata_names().map(|name| name.to_vec())) {
        if goes(Holder::NamedList, &name) {
            module.set_named_metadata(name, &[])?;
        }
    }
    for global in Vec::from_iter(module.globals()) {
        let holder = if module.function(global).is_some() {
            Holder::Function
        } else {
            Holder::Variable
        };
        for name in Set::from_iter(
            module
                .global(global)
                .attachments()
                .map(|(name, _)| name.to_vec()),
        ) {
            if goes(holder, &name) {
                module.update_global(global, |info| _ = info.set_attachments(name, &[]))?;
            }
        }
    }
    edit_each(module, |f| {
        for record in f.records() {
            if goes(Holder::Record, b"") {
                f.erase_record(record)?;
            }
        }
        for inst in f.instructions() {
            let names = f.location_of(inst).map(|_| b"dbg".to_vec());
            let names = Vec::from_iter(
                names
                    .into_iter()
                    .chain(f.attachments(inst).map(|(name, _)| name.to_vec())),
            );
            for name in names
                .into_iter()
                .filter(|name| goes(Holder::Instruction, name))
            {
                f.set_attachment(inst, name, None)?;
            }
        }
        Ok(())
    })
}

pub(super) fn remove_by_kind(module: &mut Module, choice: &mut Choice) -> Result<()> {
    let mut verdicts = Map::default();
    detach(module, |holder, name| {
        *verdicts
            .entry((holder, name.to_vec()))
            .or_insert_with(|| choice.takes())
    })
}

pub(super) fn remove_attachments(module: &mut Module, choice: &mut Choice) -> Result<()> {
    detach(module, |_, _| choice.takes())
}

/// Every node that would be printed, nearest to the IR first.
fn nodes(module: &Module) -> Set<Metadata> {
    let mut found: Set<Metadata> = module
        .metadata_names()
        .flat_map(|name| module.named_metadata(name))
        .copied()
        .collect();
    found.extend(
        module
            .globals()
            .flat_map(|global| module.global(global).attachments())
            .map(|(_, node)| node),
    );
    for f in module.functions() {
        found.extend(f.instructions().flat_map(|inst| {
            f.attachments(inst)
                .map(|(_, node)| node)
                .chain(f.location_of(inst))
        }));
        found.extend(
            f.records()
                .flat_map(|record| [f.record_variable(record), f.record_location(record)])
                .flatten(),
        );
    }
    let mut next = 0;
    while let Some(&metadata) = found.get_index(next) {
        found.extend(
            module
                .as_node(metadata)
                .into_iter()
                .flat_map(|node| node.references()),
        );
        next += 1;
    }
    found
}

/// Removes a field from all nodes of a kind.
pub(super) fn remove_fields(module: &mut Module, choice: &mut Choice) -> Result<()> {
    let mut holders = Map::<(NodeKind, Field), Vec<Metadata>>::default();
    for (metadata, node) in nodes(module)
        .into_iter()
        .filter_map(|node| Some((node, module.as_node(node)?)))
    {
        // A location is known by its line.
        if node.kind() != NodeKind::Location && node.elements().len() == 0 {
            node.fields().for_each(|(field, _)| {
                holders
                    .entry((node.kind(), field))
                    .or_default()
                    .push(metadata)
            });
        }
    }
    for ((_, field), nodes) in choice.among(holders) {
        // A required field is refused, which need not cost the others their turn.
        _ = nodes
            .into_iter()
            .try_for_each(|node| module.set_field(node, field, None));
    }
    Ok(())
}

/// Removes elements of named lists and of tuples.
pub(super) fn remove_elements(module: &mut Module, choice: &mut Choice) -> Result<()> {
    for name in Vec::from_iter(module.metadata_names().map(|name| name.to_vec())) {
        let kept = choice.without_chosen(module.named_metadata(&name).iter().copied());
        if kept.len() < module.named_metadata(&name).len() {
            module.set_named_metadata(name, &kept)?;
        }
    }
    for tuple in nodes(module) {
        let Some(node) = module
            .as_node(tuple)
            .filter(|node| node.kind() == NodeKind::Tuple)
        else {
            continue;
        };
        // Only a node has a line of its own.
        let is_node = |element: FieldValue| {
            element
                .as_metadata()
                .and_then(|inner| module.as_node(inner))
                .is_some()
        };
        let kept: Vec<FieldValue> = node
            .elements()
            .filter(|&element| !(is_node(element) && choice.takes()))
            .collect();
        if kept.len() < node.elements().len() {
            module.set_elements(tuple, &kept)?;
        }
    }
    Ok(())
}
