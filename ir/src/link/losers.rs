//! What becomes of a definition of ours that has lost, and of all that points into it.

use super::Linker;
use super::arrays::USED_LISTS;
use super::needed::Plan;
use super::symbols::Outcome;
use crate::diagnostic::Result;
use crate::edit::translate::Translator;
use crate::support::hash::close;
use crate::{Global, GlobalInfo, GlobalKind, GlobalText, Linkage, Module, Set, Value, Visibility};

impl Linker {
    /// Clears the way for their definitions.
    pub(super) fn retire_losers(&mut self, plan: &Plan) -> Result<()> {
        let (locals, mut losers): (Set<Global>, Set<Global>) = (plan.discarded.iter())
            .partition(|&&member| self.module.global(member).linkage.is_local());
        losers.extend(plan.outcomes.values().filter_map(|&outcome| match outcome {
            Outcome::Replace(ours) => Some(ours),
            _ => None,
        }));

        let mut block_addresses = Vec::new();
        for &loser in &losers {
            if self.module.is_declaration(loser) {
                continue;
            }
            let aliases = self.aliases_that_need(loser, &losers, plan);
            if plan.unnamed_ours.contains(&loser) {
                self.keep_copy(loser, Linkage::Private, &aliases, &mut block_addresses)?;
            } else if !aliases.is_empty() {
                self.keep_copy(loser, Linkage::Internal, &aliases, &mut block_addresses)?;
            } else {
                let module = &self.module;
                for address in addresses_in(module, loser) {
                    block_addresses
                        .push((address, module.dead_block_address(module.type_of(address))));
                }
            }
        }
        self.replace_constants(&block_addresses)?;

        // An alias cannot outlive its target, so a local one is left as a declaration too.
        let is_alias = |&&local: &&Global| self.module.global(local).kind == GlobalKind::Alias;
        losers.extend(locals.iter().filter(is_alias));
        for &loser in plan.discarded.intersection(&losers) {
            let declaration = declaration_of(&self.module, self.module.global(loser));
            self.module.remove_body(loser)?;
            *self.module.globals.slot_mut(loser.id).info = declaration;
        }
        self.local_losers.extend(locals);
        Ok(())
    }

    /// The aliases that stay, and would change their meaning with that of `loser`'s name.
    fn aliases_that_need(&self, loser: Global, losers: &Set<Global>, plan: &Plan) -> Vec<Global> {
        let linkage = self.module.global(loser).linkage;
        if matches!(linkage, Linkage::LinkOnceOdr | Linkage::WeakOdr)
            && !plan.discarded.contains(&loser)
        {
            return Vec::new();
        }
        let aliases = self.index.aliases_of(&self.module, loser);
        aliases
            .filter(|alias| !losers.contains(alias) && !plan.discarded.contains(alias))
            .collect()
    }

    /// Moves the definition of `loser` to a new local global, and points `aliases` to that.
    fn keep_copy(
        &mut self,
        loser: Global,
        linkage: Linkage,
        aliases: &[Global],
        block_addresses: &mut Vec<(Value, Value)>,
    ) -> Result<()> {
        let mut info = self.module.global(loser).clone();
        info.set_name(self.module.name_of_copy(info.name(), linkage, |_| false));
        make_local(&mut info, linkage);
        let copy = self.module.add_global(info);

        let module = &self.module;
        let mut translator = Translator::within(module, Box::new(|_, _| false));
        if let Some(function) = module.function(loser) {
            let body = translator.body(&function, copy);
            module.slot(copy).put_body(Box::new(body));
        }
        let moved = addresses_in(module, loser).into_iter();
        block_addresses.extend(moved.map(|address| (address, translator.value(address))));
        drop(translator);

        let mut translator = Translator::within(module, Box::new(|_, _| false));
        translator.enter(loser, copy);
        let infos = Vec::from_iter(aliases.iter().map(|&it| translator.info(module.global(it))));
        drop(translator);
        for (&alias, info) in aliases.iter().zip(infos) {
            *self.module.globals.slot_mut(alias.id).info = info;
            self.index.add(&self.module, alias);
        }
        self.index.add(&self.module, copy);
        Ok(())
    }

    /// Replaces constants in the whole module, which few links need.
    pub(super) fn replace_constants(&mut self, replacements: &[(Value, Value)]) -> Result<()> {
        if replacements.is_empty() {
            return Ok(());
        }
        self.arrays.write(&mut self.module)?;
        self.module.replace_constants(replacements)
    }

    /// Removes the local members of comdats that have lost, unless code outside still uses them.
    pub(super) fn remove_local_losers(&mut self) -> Result<()> {
        if self.local_losers.is_empty() {
            return Ok(());
        }
        let is_loser = |global: &Global| self.local_losers.contains(global);
        for list in USED_LISTS
            .iter()
            .filter_map(|name| self.module.find_global(name))
        {
            let elements = self.arrays.elements_mut(&self.module, list);
            elements.retain(|element| !element.as_global().is_some_and(|it| is_loser(&it)));
        }
        self.arrays.write(&mut self.module)?;

        let module = &self.module;
        let mut live: Set<Global> = module.globals().filter(|it| !is_loser(it)).collect();
        let mut seen = Set::default();
        close(&mut live, |global, live| {
            let body = module.function(global);
            live.extend(module.unseen_references(global, body.as_ref(), &mut seen));
        });
        let dead = Vec::from_iter(self.local_losers.difference(&live).copied());
        self.module.remove_globals(&dead)
    }
}

/// The `blockaddress` constants of a function.
fn addresses_in(module: &Module, function: Global) -> Vec<Value> {
    let Some(function) = module.function(function) else {
        return Vec::new();
    };
    let addresses = function.body().addresses.keys();
    addresses.map(|&raw| module.value(raw)).collect()
}

/// A declaration of what `info` defines. An alias is declared as a function or a variable, by its
/// type.
pub(super) fn declaration_of(module: &Module, info: &GlobalInfo) -> GlobalInfo {
    let mut declaration = info.clone();
    declaration.kind = match module.signature(info.value_type) {
        Some(_) => GlobalKind::Function,
        None => GlobalKind::Variable,
    };
    declaration
        .set_linkage(Linkage::External)
        .set_initializer(None)
        .set_text(GlobalText::Comdat, None);
    declaration.data.clear();
    declaration.attachments.clear();
    declaration
}

pub(super) fn make_local(info: &mut GlobalInfo, linkage: Linkage) {
    info.set_linkage(linkage)
        .set_visibility(Visibility::Default)
        .set_dll_storage(None)
        .set_dso_local(false);
}
