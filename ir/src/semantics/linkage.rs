//! What the linker and the loader may do with a global.

use bstr::BStr;

use crate::{Global, GlobalKind, GlobalText, Linkage, Module};

/// Whether a global may be dropped if this module does not use it, since no other can be relying on
/// it.
pub fn is_discardable(module: &Module, global: Global) -> bool {
    use Linkage::{AvailableExternally, LinkOnce, LinkOnceOdr};
    let linkage = module.global(global).linkage();
    linkage.is_local()
        || matches!(linkage, LinkOnce | LinkOnceOdr | AvailableExternally)
        || module.is_declaration(global)
}

/// Whether the linker or the loader may put a different definition in the place of a global's, so
/// that nothing can be concluded from the one that is here.
pub fn is_interposable(module: &Module, global: Global) -> bool {
    use Linkage::{Common, ExternWeak, LinkOnce, Weak};
    let info = module.global(global);
    if matches!(info.linkage(), Weak | LinkOnce | Common | ExternWeak) {
        return true;
    }
    let binds_locally = info.is_dso_local() || info.is_implicitly_dso_local();
    !binds_locally && module_flag(module, "SemanticInterposition").is_some_and(|on| on != 0)
}

/// The name of the comdat that a global stays or goes with. For an alias, it is that of the object
/// which the alias points into.
pub fn comdat_of(module: &Module, global: Global) -> Option<&BStr> {
    /// Aliases of aliases are rare, and in invalid IR they may form a cycle.
    const STEP_LIMIT: usize = 256;

    let mut target = global.into();
    for _ in 0..STEP_LIMIT {
        let info = crate::Value::as_global(target).map(|global| module.global(global));
        target = match info {
            Some(info) if info.kind() == GlobalKind::Alias => info.initializer()?,
            Some(info) => return info.text(GlobalText::Comdat),
            None => module.constant_operands(target).next()?,
        };
    }
    None
}

/// The value of a module flag that is an integer.
pub(crate) fn module_flag(module: &Module, name: &str) -> Option<i64> {
    module
        .named_metadata("llvm.module.flags")
        .iter()
        .find_map(|&flag| {
            // A flag is `!{behaviour, key, value}`.
            let flag = module.as_node(flag)?;
            if module.as_string(flag.element(1)?)? != name {
                return None;
            }
            module.as_int(module.as_value(flag.element(2)?)?)
        })
}
