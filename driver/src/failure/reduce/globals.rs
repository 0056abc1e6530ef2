//! Strategies that remove functions and variables.

use irpipe_ir::{
    FunctionData, Global, GlobalInfo, GlobalKind, GlobalText, Linkage, Module, Result, Set,
};

use super::{Choice, defined_functions};
use crate::render::mentions;

/// Takes from a description what only a definition may have.
fn undefine(info: &mut GlobalInfo) {
    info.set_linkage(Linkage::External)
        .set_initializer(None)
        .set_text(GlobalText::Comdat, None)
        .set_dll_storage(None);
    for &which in FunctionData::ALL {
        info.set_data(which, None);
    }
    let names: Vec<_> = info.attachments().map(|(name, _)| name.to_vec()).collect();
    for name in names {
        info.set_attachments(name, &[]);
    }
}

fn is_initialized(module: &Module, global: Global) -> bool {
    module.global(global).kind() == GlobalKind::Variable && !module.is_declaration(global)
}

fn is_alias_or_ifunc(module: &Module, global: Global) -> bool {
    matches!(
        module.global(global).kind(),
        GlobalKind::Alias | GlobalKind::IFunc
    )
}

/// What aliases and ifuncs point at, which has to stay defined.
fn aliased(module: &Module) -> Set<Global> {
    module
        .globals()
        .filter(|&global| is_alias_or_ifunc(module, global))
        .flat_map(|alias| module.referenced_globals(alias))
        .collect()
}

fn declare_only(module: &mut Module, mut globals: Vec<Global>) -> Result<()> {
    // A table of a function's block addresses cannot outlive its body.
    let functions = globals.iter().filter_map(|&global| module.function(global));
    let addressed: Set<Global> = functions
        .filter(|f| f.blocks().any(|block| f.is_address_taken(block)))
        .map(|f| f.as_global())
        .collect();
    if !addressed.is_empty() {
        let is_table = |&table: &Global| {
            is_initialized(module, table)
                && module
                    .referenced_globals(table)
                    .iter()
                    .any(|used| addressed.contains(used))
        };
        globals.extend(module.globals().filter(is_table));
    }
    let aliased = aliased(module);
    for global in globals
        .into_iter()
        .filter(|global| !aliased.contains(global))
    {
        module.remove_body(global)?;
        module.update_global(global, undefine)?;
    }
    Ok(())
}

pub(super) fn remove_bodies(module: &mut Module, choice: &mut Choice) -> Result<()> {
    declare_only(module, choice.among(defined_functions(module)))
}

pub(super) fn remove_initializers(module: &mut Module, choice: &mut Choice) -> Result<()> {
    let chosen = choice.among(
        module
            .globals()
            .filter(|&global| is_initialized(module, global)),
    );
    declare_only(module, chosen)
}

/// All but the functions that have a body, which [`remove_bodies`] has found to matter.
fn unused(module: &Module) -> Vec<Global> {
    let others = |user| {
        module
            .referenced_globals(user)
            .into_iter()
            .filter(move |&used| used != user)
    };
    let used: Set<Global> = module.globals().flat_map(others).collect();
    module
        .globals()
        .filter(|&global| !used.contains(&global) && module.function(global).is_none())
        .collect()
}

pub(super) fn remove_unused(module: &mut Module, choice: &mut Choice) -> Result<()> {
    module.remove_globals(&choice.among(unused(module)))
}

/// Leaves the definitions that a text mentions, and declarations of what they use.
pub(super) fn isolate(module: &mut Module, text: &str) -> Result<()> {
    let others = module.globals().filter(|&global| {
        !module.is_declaration(global) && !mentions(text, &module.display(global))
    });
    let (aliases, others): (Vec<_>, Vec<_>) =
        others.partition(|&global| is_alias_or_ifunc(module, global));
    declare_only(module, others.clone())?;
    if !aliases.is_empty() {
        // What the unused ones pointed at is free to go only now.
        let unused = Set::from_iter(unused(module));
        module.remove_globals(&Vec::from_iter(
            aliases.into_iter().filter(|alias| unused.contains(alias)),
        ))?;
        declare_only(module, others)?;
    }
    module.remove_globals(&unused(module))
}
