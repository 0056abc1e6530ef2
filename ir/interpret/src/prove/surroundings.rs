//! The changes to a module that the text of its functions does not show.
//!
//! No proof covers these, so each is listed as unproved.

use irpipe_ir::internal;
use irpipe_ir::{Function, Global, Map, Module, Set};

use super::describe;
use crate::Sides;

/// What the metadata of a function says, without the numbers of the nodes, which shift when another
/// function changes.
pub(crate) fn metadata_of(f: &Function<'_>) -> Vec<String> {
    let mut seen = Set::default();
    let nodes = f.instructions().flat_map(|inst| {
        let attachments = f.attachments(inst).filter(|(name, _)| *name != "prof");
        let operands = f.operands(inst).filter_map(|it| it.as_metadata());
        attachments.map(|(_, node)| node).chain(operands)
    });
    nodes
        .filter_map(|node| describe::metadata(f, node, &mut seen).ok())
        .collect()
}

/// The names of the parts that differ, apart from the bodies of named functions.
pub(crate) fn changes_outside_functions(modules: Sides<&Module>) -> Vec<String> {
    let Sides { old, new } = modules.map(parts);
    let is_changed = |name: &String, part: &Part, other: &Map<String, Part>| match other.get(name) {
        Some(other) => other.description != part.description,
        None => part.must_be_in_both,
    };
    let mut names = Set::default();
    for (ours, theirs) in [(&old, &new), (&new, &old)] {
        let changed = ours
            .iter()
            .filter(|(name, part)| is_changed(name, part, theirs));
        names.extend(changed.map(|(name, _)| name.clone()));
    }
    names.into_iter().collect()
}

struct Part {
    description: String,
    /// If not, it only matters through its users, and it may come and go with them.
    must_be_in_both: bool,
}

fn parts(module: &Module) -> Map<String, Part> {
    let mut parts = Map::default();
    let mut add = |name: String, description, must_be_in_both| {
        let part = Part {
            description,
            must_be_in_both,
        };
        parts.insert(name, part);
    };
    let target = format!("{:?} {:?}", module.triple(), module.data_layout());
    add("the target".into(), target, true);
    let assembly = format!("{:?}", Vec::from_iter(module.assembly()));
    add("the module's assembly".into(), assembly, true);
    for ty in internal::used_structs(module) {
        add(module.display_type(ty), describe::ty(module, ty), false);
    }
    let mut unnamed = 0..;
    for global in module.globals() {
        let info = module.global(global);
        let name = if info.name().is_empty() {
            format!("@{}", unnamed.next().unwrap_or(0))
        } else {
            module.display(global)
        };
        let is_exported = !module.is_declaration(global) && !info.linkage().is_local();
        add(name, describe_global(module, global), is_exported);
    }
    parts
}

/// The attributes and the initial value of a named global are left to the plan of the comparison.
fn describe_global(module: &Module, global: Global) -> String {
    let info = module.global(global);
    let place = (info.align(), info.address_space(), info.thread_local());
    let mut text = format!("{} {place:?}", describe::symbol(info));
    if info.name().is_empty() {
        text.extend(info.initializer().map(|value| module.display(value)));
        if let Some(f) = module.function(global) {
            text += &format!("{f} {:?}", metadata_of(&f));
        }
    }
    text
}
