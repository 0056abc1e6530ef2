//! Lints on globals, apart from the code of functions.

use super::layout;
use crate::diagnostic::{Code, Diagnostic, Site};
use crate::{Field, Function, GlobalKind, Metadata, Module, NodeKind, Set};

/// The warnings on global variables.
pub(super) fn check(module: &Module) -> Vec<Diagnostic> {
    let warnings = layout::check_variables(module)
        .into_iter()
        .chain(unlisted_debug_info(module));
    // The bodies may be out of sight, and these labels need none.
    warnings.map(|it| module.locate(it)).collect()
}

pub(super) fn unnamed_function(f: &Function<'_>) -> Option<Diagnostic> {
    (f.name().is_empty() && !f.info().linkage().is_local()).then(|| {
        let message = format!("{} has no name, but is not local", f.display(f.as_global()));
        Diagnostic::warning(Code::UnnamedFunction, message)
            .label(Site::Global(f.as_global()), "")
            .note("LLVM makes up a symbol such as `__unnamed_1`, which clashes with that of any other such module")
            .help("give it a name, or make it `internal`")
    })
}

/// LLVM writes the debug info of the variables that a unit lists, whatever is attached to the
/// variables themselves.
fn unlisted_debug_info(module: &Module) -> Vec<Diagnostic> {
    let field = |node: Metadata, field| module.as_node(node)?.reference(field);
    let units = module.named_metadata("llvm.dbg.cu");
    // A pass that splits a global gives each piece a new expression, so it is the variable that
    // must be listed.
    let listed: Set<Metadata> = units
        .iter()
        .filter_map(|&unit| module.as_node(field(unit, Field::Globals)?))
        .flat_map(|list| list.references())
        .filter_map(|expression| field(expression, Field::Var))
        .collect();
    let is_unlisted = |attached| {
        let kind = module.as_node(attached).map(|node| node.kind());
        kind == Some(NodeKind::GlobalVariableExpression)
            && field(attached, Field::Var).is_some_and(|variable| !listed.contains(&variable))
    };
    let warn = |global| {
        let info = module.global(global);
        let is_defined = info.kind() == GlobalKind::Variable && info.initializer().is_some();
        if !is_defined {
            return None;
        }
        let attached = info.attachment("dbg")?;
        is_unlisted(attached).then(|| {
            let name = module.display(global);
            let message = format!("no compile unit lists the debug info of {name}");
            Diagnostic::warning(Code::UnlistedGlobal, message)
                .label(Site::Global(global), "")
                .note(format!("LLVM describes only the variables that a unit lists, so a debugger will not know {name}"))
                .help("add its !DIGlobalVariableExpression to `globals:` of the !DICompileUnit")
        })
    };
    module.globals().filter_map(warn).collect()
}
