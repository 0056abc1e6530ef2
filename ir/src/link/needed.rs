//! Which globals of theirs come along: those that other files can see, and all that they lead to.

use super::arrays::{self, USED_LISTS};
use super::index::{Index, globals_in, targets};
use super::symbols::{Outcome, Resolution};
use crate::model::metadata::MetadataId;
use crate::support::hash::close;
use crate::{Global, Linkage, Map, Metadata, MetadataKind, Module, Set, Type, Value};

/// What a link does to the globals.
pub(super) struct Plan {
    /// For each global of theirs that is needed, in their order.
    pub outcomes: Map<Global, Outcome>,
    /// The definitions of theirs that have lost their name and come along all the same, each with
    /// the local linkage that it gets.
    pub copies: Map<Global, Linkage>,
    /// The elements that each `appending` array of theirs brings.
    pub elements: Map<Global, Vec<Value>>,
    /// As in [`Resolution`].
    pub discarded: Set<Global>,
    pub unnamed_ours: Set<Global>,
    pub types: Map<Type, Type>,
}

/// What can be needed of a global of theirs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Need {
    /// Whatever has its name after the link.
    Symbol(Global),
    /// Their own definition, though it has lost. An alias stands for a place, and not for a name.
    Copy(Global),
}

struct Search<'a, 'm> {
    theirs: &'m Module,
    resolution: &'a Resolution<'m>,
    index: &'a Index,
    elements: Map<Global, Vec<Value>>,
    seen_constants: Set<Value>,
    seen_comdats: Set<&'m bstr::BStr>,
    /// None if no metadata names a global, as is usual.
    seen_metadata: Option<Set<Metadata>>,
}

pub(super) fn plan(resolution: Resolution<'_>, their_index: &Index) -> Plan {
    let theirs = resolution.theirs;
    let in_metadata = theirs.constants_in_metadata().map(|(_, constant)| constant);
    let metadata_names_globals = !globals_in(theirs, in_metadata).is_empty();
    let mut search = Search {
        theirs,
        resolution: &resolution,
        index: their_index,
        elements: Map::default(),
        seen_constants: Set::default(),
        seen_comdats: Set::default(),
        seen_metadata: metadata_names_globals.then(Set::default),
    };
    let roots = theirs.globals().filter(|&global| search.is_root(global));
    let mut needs: Set<Need> = roots.map(Need::Symbol).collect();
    needs.extend(resolution.unnamed_theirs.iter().copied().map(Need::Copy));
    close(&mut needs, |need, needs| search.follow(need, needs));

    let elements = search.elements;
    let mut copies = Map::default();
    for &need in &needs {
        match need {
            Need::Copy(global) if resolution.unnamed_theirs.contains(&global) => {
                copies.insert(global, Linkage::Private)
            }
            Need::Copy(global) => copies.insert(global, Linkage::Internal),
            Need::Symbol(_) => None,
        };
    }
    let mut outcomes = resolution.outcomes;
    outcomes.retain(|&global, _| needs.contains(&Need::Symbol(global)));
    Plan {
        outcomes,
        copies,
        elements,
        discarded: resolution.discarded,
        unnamed_ours: resolution.unnamed_ours,
        types: resolution.types,
    }
}

impl Search<'_, '_> {
    fn outcome(&self, global: Global) -> Outcome {
        self.resolution.outcomes[&global]
    }

    fn is_root(&self, global: Global) -> bool {
        use Linkage::*;
        let info = self.theirs.global(global);
        let is_discardable = matches!(
            info.linkage,
            Private | Internal | LinkOnce | LinkOnceOdr | AvailableExternally
        );
        // Debug records that are spelt as calls need these, but do not name them as operands.
        let is_wanted = !self.theirs.is_declaration(global) || info.name.starts_with(b"llvm.dbg.");
        match self.outcome(global) {
            Outcome::Add => is_wanted && !is_discardable,
            Outcome::Declare => false,
            // A declaration that nothing uses must not make a weak reference of ours a strong one.
            Outcome::Replace(_) => is_wanted,
            Outcome::Keep(_) | Outcome::Append(_) => true,
        }
    }

    fn follow(&mut self, need: Need, needs: &mut Set<Need>) {
        let global = match need {
            Need::Symbol(global) => match self.outcome(global) {
                Outcome::Keep(_) | Outcome::Declare => return,
                Outcome::Add | Outcome::Replace(_) | Outcome::Append(_) => global,
            },
            Need::Copy(global) => global,
        };
        let theirs = self.theirs;
        if theirs.global(global).linkage == Linkage::Appending {
            let elements = self.elements_of(global);
            let named = globals_in(theirs, elements.iter().copied());
            needs.extend(named.into_iter().map(Need::Symbol));
            self.elements.insert(global, elements);
        } else {
            let body = theirs.function(global);
            let named = theirs.unseen_references(global, body.as_ref(), &mut self.seen_constants);
            needs.extend(named.into_iter().map(Need::Symbol));
        }
        needs.extend(self.named_by_metadata(global).into_iter().map(Need::Symbol));
        for target in targets(theirs, global) {
            if !self.outcome(target).takes_theirs() && !theirs.is_declaration(target) {
                needs.insert(Need::Copy(target));
            }
        }
        // A comdat is linked whole or not at all.
        if let Some(&comdat) = self.resolution.comdats.get(&global)
            && !self.resolution.is_in_losing_comdat(global)
            && self.seen_comdats.insert(comdat)
        {
            needs.extend(
                self.index
                    .members(theirs, comdat)
                    .into_iter()
                    .map(Need::Symbol),
            );
        }
    }

    /// The elements that an `appending` array of theirs adds to ours.
    fn elements_of(&self, array: Global) -> Vec<Value> {
        let info = self.theirs.global(array);
        let mut elements = arrays::elements(self.theirs, info);
        if matches!(&*info.name, b"llvm.global_ctors" | b"llvm.global_dtors") {
            elements.retain(|&entry| !self.is_keyed_to_a_loser(entry));
        } else if USED_LISTS.contains(&&*info.name) {
            elements.retain(|&entry| !self.is_local_loser(entry));
        }
        elements
    }

    /// A constructor may name the variable that it initialises. If ours is the one that stays, so
    /// does our constructor, and theirs would initialise it a second time.
    fn is_keyed_to_a_loser(&self, constructor: Value) -> bool {
        const KEY_FIELD: usize = 2;
        let key = self.theirs.constant_operands(constructor).nth(KEY_FIELD);
        globals_in(self.theirs, key).into_iter().any(|key| {
            !self.outcome(key).takes_theirs()
                || self.theirs.is_declaration(key)
                || self.resolution.is_in_losing_comdat(key)
        })
    }

    /// A local member goes with its comdat, even if it is marked as used.
    fn is_local_loser(&self, entry: Value) -> bool {
        globals_in(self.theirs, [entry]).into_iter().any(|global| {
            self.theirs.global(global).linkage.is_local()
                && self.resolution.is_in_losing_comdat(global)
        })
    }

    /// The globals that the metadata of a global and of its body leads to, as `!associated` and
    /// `!callees` do.
    fn named_by_metadata(&mut self, global: Global) -> Vec<Global> {
        let theirs = self.theirs;
        let Some(seen) = &mut self.seen_metadata else {
            return Vec::new();
        };
        let mut unread = Vec::from_iter(theirs.global(global).attachments().map(|entry| entry.1));
        if let Some(function) = theirs.function(global) {
            let body = function.body();
            for (_, row) in body.rows() {
                let (location, others) = body.attachments_of(row);
                let attached = others.iter().map(|&[_, node]| MetadataId(node));
                unread.extend(
                    attached
                        .chain([location])
                        .filter_map(|id| theirs.metadata(id)),
                );
                let operands = body.operands_of(row).iter().filter(|raw| !raw.is_local());
                unread.extend(operands.filter_map(|&raw| theirs.value(raw).as_metadata()));
            }
        }
        let mut constants = Vec::new();
        while let Some(metadata) = unread.pop() {
            match theirs.metadata_kind(metadata) {
                MetadataKind::String(_) => {}
                _ if !seen.insert(metadata) => {}
                MetadataKind::Value(constant) => constants.push(constant),
                MetadataKind::Node(node) => unread.extend(node.references()),
            }
        }
        globals_in(theirs, constants)
    }
}
