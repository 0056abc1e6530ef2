//! Intrinsics that are overloaded on a named struct, such as `llvm.ssa.copy.s_struct.As`.
//!
//! The struct may get another name in our module. The intrinsic's name must follow it, so which of
//! ours it is can be told only once its type has been translated.

use bstr::ByteSlice;

use super::Linker;
use super::needed::Plan;
use super::symbols::Outcome;
use crate::edit::translate::{Translator, direct_parts};
use crate::support::hash::close;
use crate::{Global, GlobalInfo, GlobalKind, Module, Set, Type};

/// A struct as the name of an intrinsic spells it.
fn spelling(module: &Module, ty: Type) -> Option<Vec<u8>> {
    Some([b"s_", &**module.struct_name(ty)?, b"s"].concat())
}

/// The type of a global, and all that it is made of.
fn types_in(module: &Module, global: Global) -> Set<Type> {
    let mut types = Set::from_iter([module.global(global).value_type]);
    close(&mut types, |ty, types| {
        types.extend(direct_parts(module.type_kind(ty)));
    });
    types
}

pub(super) fn is_overloaded_on_struct(module: &Module, global: Global) -> bool {
    let info = module.global(global);
    let is_intrinsic = info.kind == GlobalKind::Function
        && info.name.starts_with(b"llvm.")
        && module.is_declaration(global)
        && !module.slot(global).is_implicit;
    if !is_intrinsic {
        return false;
    }
    // LLVM mends the suffix of a name that it knows, so that may be wrong or missing.
    let takes_suffix = info
        .intrinsic()
        .is_some_and(|it| it.signature().is_overloaded());
    let mut structs = (types_in(module, global).into_iter()).filter_map(|ty| spelling(module, ty));
    structs.any(|spelt| takes_suffix || info.name.contains_str(spelt))
}

/// Replaces all old spellings at once, since a new one may be the old one of another struct.
fn respell(mut name: &[u8], spellings: &[(Vec<u8>, Vec<u8>)]) -> Vec<u8> {
    let mut result = Vec::new();
    while !name.is_empty() {
        let matches = spellings.iter().filter(|(old, _)| name.starts_with(old));
        let (taken, put) = match matches.max_by_key(|(old, _)| old.len()) {
            Some((old, new)) => (old.len(), &new[..]),
            None => (1, &name[..1]),
        };
        result.extend(put);
        name = &name[taken..];
    }
    result
}

impl Linker {
    /// Finds or makes the global of ours that each such intrinsic of theirs becomes.
    pub(super) fn resolve_intrinsics(&mut self, other: &Module, plan: &mut Plan) {
        for (&theirs, outcome) in &mut plan.outcomes {
            if !is_overloaded_on_struct(other, theirs) {
                continue;
            }
            let mut translator = Translator::between(other, &self.module, &mut self.struct_names);
            let mut spellings = Vec::new();
            for (&old, &new) in &plan.types {
                translator.enter_type(old, new);
            }
            for old in types_in(other, theirs) {
                let new = translator.ty(old);
                // A struct with no name would be a new one each time that it is translated.
                plan.types.insert(old, new);
                spellings.extend(spelling(other, old).zip(spelling(&self.module, new)));
            }
            drop(translator);
            let info = other.global(theirs);
            let (name, ty) = (
                respell(&info.name, &spellings),
                plan.types[&info.value_type],
            );

            let module = &mut self.module;
            let has_type = |&ours: &Global| module.global(ours).value_type == ty;
            *outcome = match module.find_global(&name).filter(has_type) {
                Some(ours) => Outcome::Keep(ours),
                // Structs with no name are all spelt alike, and LLVM too then adds a number.
                None => {
                    let is_reserved = |it: &[u8]| it != name && other.find_global(it).is_some();
                    let name = module.free_name(&name, is_reserved);
                    Outcome::Replace(module.add_global(GlobalInfo {
                        address_space: info.address_space,
                        ..GlobalInfo::function(&*name, ty)
                    }))
                }
            };
        }
    }
}
