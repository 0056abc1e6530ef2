//! Finds the members of a comdat and the aliases of a global without a walk through the module.

use bstr::BStr;

use crate::support::hash::close;
use crate::{Global, GlobalKind, GlobalText, Map, Module, Set, Value};

/// Entries are never taken out, so each is checked against the module when it is asked for.
#[derive(Default)]
pub(super) struct Index {
    comdats: Map<Box<[u8]>, Vec<Global>>,
    /// The aliases and ifuncs whose target names a global.
    aliases: Map<Global, Vec<Global>>,
}

impl Index {
    pub fn of(module: &Module) -> Self {
        let mut index = Self::default();
        for global in module.globals() {
            index.add(module, global);
        }
        index
    }

    /// Enters a global that is new, or has a new description.
    pub fn add(&mut self, module: &Module, global: Global) {
        if let Some(name) = comdat_of(module, global) {
            let members = self.comdats.entry(name.to_vec().into()).or_default();
            members.push(global);
        }
        for target in targets(module, global) {
            self.aliases.entry(target).or_default().push(global);
        }
    }

    pub fn comdat_names(&self) -> impl Iterator<Item = &BStr> {
        self.comdats.keys().map(BStr::new)
    }

    pub fn has_comdat(&self, name: &BStr) -> bool {
        self.comdats.contains_key(&**name)
    }

    /// The members of a comdat. An alias is in the comdat of what it points to.
    pub fn members(&self, module: &Module, name: &BStr) -> Set<Global> {
        let entered = self.comdats.get(&**name).into_iter().flatten().copied();
        let mut members: Set<Global> = entered
            .filter(|&member| comdat_of(module, member) == Some(name))
            .collect();
        close(&mut members, |member, members| {
            let is_alias = |&user: &Global| module.global(user).kind == GlobalKind::Alias;
            members.extend(self.aliases_of(module, member).filter(is_alias));
        });
        members
    }

    /// The aliases and ifuncs that point straight to a global.
    pub fn aliases_of(&self, module: &Module, target: Global) -> impl Iterator<Item = Global> {
        let entered = self.aliases.get(&target).into_iter().flatten().copied();
        entered.filter(move |&alias| targets(module, alias).contains(&target))
    }
}

pub(super) fn comdat_of(module: &Module, global: Global) -> Option<&BStr> {
    module.global(global).text(GlobalText::Comdat)
}

/// The globals that an alias or ifunc points to; none for any other global.
pub(super) fn targets(module: &Module, global: Global) -> Vec<Global> {
    let info = module.global(global);
    match info.kind {
        GlobalKind::Alias | GlobalKind::IFunc => globals_in(module, info.initializer),
        GlobalKind::Function | GlobalKind::Variable => Vec::new(),
    }
}

/// The globals that these constants name, at any depth.
pub(super) fn globals_in(module: &Module, roots: impl IntoIterator<Item = Value>) -> Vec<Global> {
    let parts = module.constant_parts(roots);
    parts.into_iter().filter_map(Value::as_global).collect()
}
