//! Which definition of each name wins, and which globals of the other module are needed at all.

use bstr::BStr;

use super::Subject;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::{
    ComdatKind, Global, GlobalInfo, GlobalText, Linkage, Map, Module, Set, TypeKind, UnnamedAddr,
    Value, Visibility,
};

/// What becomes of a global of the other module. The [`Global`] is this module's one of the same name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    /// It is new here.
    Add,
    /// It is new here, but its comdat has lost, so it is only declared.
    Declare,
    Keep(Global),
    Replace(Global),
    /// Its elements follow ours.
    Append(Global),
}

impl Outcome {
    pub fn ours(self) -> Option<Global> {
        match self {
            Self::Add | Self::Declare => None,
            Self::Keep(ours) | Self::Replace(ours) | Self::Append(ours) => Some(ours),
        }
    }

    /// Whether the other module's body or initializer is the one that counts.
    pub fn takes_theirs(self) -> bool {
        matches!(self, Self::Add | Self::Replace(_))
    }
}

pub(super) struct Resolution {
    /// For each global of the other module that is needed, in that module's order.
    pub outcomes: Map<Global, Outcome>,
    /// The members of our comdats that have lost.
    pub discarded: Vec<Global>,
}

/// The members of each comdat.
type Comdats<'m> = Map<&'m BStr, Vec<Global>>;

fn comdat_of(module: &Module, global: Global) -> Option<&BStr> {
    module.global(global).text(GlobalText::Comdat)
}

fn comdats(module: &Module) -> Comdats<'_> {
    let mut comdats = Comdats::default();
    for global in module.globals() {
        if let Some(name) = comdat_of(module, global) {
            comdats.entry(name).or_default().push(global);
        }
    }
    comdats
}

/// Which side's members of a comdat are kept, where both have one of that name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Winner {
    Ours,
    Theirs,
    Both,
}

impl Resolution {
    pub fn new(ours: &Module, theirs: &Module) -> Result<Self> {
        let our_comdats = comdats(ours);
        let their_comdats = comdats(theirs);
        let mut winners = Map::default();
        let mut discarded = Vec::new();
        for &name in their_comdats.keys() {
            let Some(members) = our_comdats.get(name) else {
                continue;
            };
            let winner = choose_comdat(ours, theirs, name)?;
            if winner == Winner::Theirs {
                discarded.extend(
                    members
                        .iter()
                        .filter(|&&member| !ours.global(member).linkage.is_local()),
                );
            }
            winners.insert(name, winner);
        }

        let mut outcomes = Map::default();
        for global in theirs.globals() {
            let winner = comdat_of(theirs, global)
                .and_then(|name| winners.get(name))
                .copied();
            outcomes.insert(global, resolve(ours, theirs, global, winner)?);
        }
        let mut resolution = Self {
            outcomes,
            discarded,
        };
        let needed = resolution.needed(theirs, &their_comdats, &winners);
        resolution
            .outcomes
            .retain(|global, _| needed.contains(global));
        Ok(resolution)
    }

    /// The globals that must be linked, and all that those lead to. A comdat is linked whole or not at all.
    fn needed(
        &self,
        theirs: &Module,
        comdats: &Comdats,
        winners: &Map<&BStr, Winner>,
    ) -> Set<Global> {
        let is_root = |(&global, &outcome): (&Global, &Outcome)| {
            let info = theirs.global(global);
            let is_discardable = info.linkage.is_local()
                || matches!(
                    info.linkage,
                    Linkage::LinkOnce | Linkage::LinkOnceOdr | Linkage::AvailableExternally
                );
            // Debug records that are spelt as calls need these declarations, but do not name them as operands.
            let is_wanted = !theirs.is_declaration(global) || info.name.starts_with(b"llvm.dbg.");
            (outcome.ours().is_some() || outcome == Outcome::Add && is_wanted && !is_discardable)
                .then_some(global)
        };
        let mut needed: Set<Global> = self.outcomes.iter().filter_map(is_root).collect();
        let mut seen = Set::default();
        crate::support::hash::close(&mut needed, |global, needed| {
            let info = theirs.global(global);
            if info.linkage == Linkage::Appending {
                let mut parts = Set::from_iter(self.appended_elements(theirs, info));
                crate::support::hash::close(&mut parts, |part, parts| {
                    parts.extend(theirs.constant_operands(part))
                });
                needed.extend(parts.into_iter().filter_map(Value::as_global));
            } else if self.outcomes[&global].takes_theirs() {
                needed.extend(theirs.unseen_references(
                    global,
                    theirs.function(global).as_ref(),
                    &mut seen,
                ));
                let comdat = comdat_of(theirs, global)
                    .filter(|name| winners.get(name) != Some(&Winner::Ours));
                needed.extend(comdat.into_iter().flat_map(|name| &comdats[name]));
            }
        });
        needed
    }

    /// The elements that an appending array of the other module adds.
    ///
    /// A constructor may name the variable that it initialises. If ours is the one that stays, so does our constructor,
    /// and theirs would initialise it a second time.
    pub fn appended_elements(&self, theirs: &Module, info: &GlobalInfo) -> Vec<Value> {
        const KEY_FIELD: usize = 2;
        let is_constructor_list =
            matches!(&*info.name, b"llvm.global_ctors" | b"llvm.global_dtors");
        let mut elements = theirs.array_elements(info);
        elements.retain(|&element| {
            let key = theirs
                .constant_operands(element)
                .nth(KEY_FIELD)
                .and_then(Value::as_global);
            !is_constructor_list
                || key.is_none_or(|key| self.outcomes.get(&key).is_some_and(|it| it.takes_theirs()))
        });
        elements
    }
}

fn choose_comdat(ours: &Module, theirs: &Module, name: &BStr) -> Result<Winner> {
    use ComdatKind::*;
    let conflict = |what: &str| {
        let message = format!(
            "the comdat ${name} {what} in {} and {}",
            ours.file_of(Subject::Comdat, name),
            theirs.file_name()
        );
        Diagnostic::error(Code::LinkConflict, message)
    };
    // The global that has the comdat's name is the one that is measured.
    let size =
        |module: &Module| module.alloc_size(module.global(module.find_global(name)?).value_type);
    let contents = |module: &Module| {
        Some(module.display(module.global(module.find_global(name)?).initializer?))
    };
    match (
        ours.preamble.comdats[&**name],
        theirs.preamble.comdats[&**name],
    ) {
        (Any, Any) => Ok(Winner::Ours),
        (NoDeduplicate, NoDeduplicate) => Ok(Winner::Both),
        (Any | Largest, Any | Largest) if size(theirs) > size(ours) => Ok(Winner::Theirs),
        (Any | Largest, Any | Largest) => Ok(Winner::Ours),
        (SameSize, SameSize) if size(theirs) != size(ours) => Err(conflict("has different sizes")),
        (ExactMatch, ExactMatch) if contents(theirs) != contents(ours) => {
            Err(conflict("has different contents"))
        }
        (SameSize, SameSize) | (ExactMatch, ExactMatch) => Ok(Winner::Ours),
        _ => Err(conflict("is of different kinds")),
    }
}

/// How firmly a module holds on to a name. The stronger global wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    WeakDeclaration,
    Declaration,
    AvailableExternally,
    LinkOnce,
    Weak,
    /// Of two common variables, the larger wins.
    Common(Option<u64>),
    Strong,
}

fn strength(module: &Module, global: Global) -> Strength {
    let info = module.global(global);
    match info.linkage {
        Linkage::ExternWeak => Strength::WeakDeclaration,
        _ if module.is_declaration(global) => Strength::Declaration,
        Linkage::AvailableExternally => Strength::AvailableExternally,
        Linkage::LinkOnce | Linkage::LinkOnceOdr => Strength::LinkOnce,
        Linkage::Weak | Linkage::WeakOdr => Strength::Weak,
        Linkage::Common => Strength::Common(module.alloc_size(info.value_type)),
        _ => Strength::Strong,
    }
}

fn resolve(
    ours: &Module,
    theirs: &Module,
    global: Global,
    comdat: Option<Winner>,
) -> Result<Outcome> {
    let their_info = theirs.global(global);
    let name = their_info.name();
    let rival = ours
        .find_global(name)
        .filter(|&rival| !ours.global(rival).linkage.is_local());
    let Some(rival) = rival.filter(|_| !their_info.linkage.is_local()) else {
        let has_lost = comdat == Some(Winner::Ours) && !their_info.linkage.is_local();
        return Ok(if has_lost {
            Outcome::Declare
        } else {
            Outcome::Add
        });
    };

    let our_info = ours.global(rival);
    let conflict = |what: &str| {
        let files = format!(
            "{} and {}",
            ours.file_of(Subject::Symbol, name),
            theirs.file_name()
        );
        Diagnostic::error(
            Code::LinkConflict,
            format!("{} {what} {files}", theirs.display(global)),
        )
    };
    if our_info.address_space != their_info.address_space {
        return Err(conflict("is in different address spaces in"));
    }
    if our_info.linkage == Linkage::Appending || their_info.linkage == Linkage::Appending {
        let element = |module: &Module, info: &GlobalInfo| match module.type_kind(info.value_type) {
            TypeKind::Array { element, .. } if info.linkage == Linkage::Appending => {
                Some(module.display_type(element))
            }
            _ => None,
        };
        let agree = element(ours, our_info) == element(theirs, their_info);
        return if agree {
            Ok(Outcome::Append(rival))
        } else {
            Err(conflict("is not the same kind of array in"))
        };
    }
    match (comdat, strength(ours, rival), strength(theirs, global)) {
        (Some(Winner::Ours), ..) => Ok(Outcome::Keep(rival)),
        (Some(Winner::Theirs), ..) => Ok(Outcome::Replace(rival)),
        (_, Strength::Strong, Strength::Strong) => {
            Err(conflict("is defined in both")
                .help("make one of them `static`, or only a declaration"))
        }
        (_, our_strength, their_strength) if their_strength > our_strength => {
            Ok(Outcome::Replace(rival))
        }
        _ => Ok(Outcome::Keep(rival)),
    }
}

/// Makes the winner of a name keep what code on either side may rely on.
pub(super) fn reconcile(winner: &mut GlobalInfo, ours: &GlobalInfo, theirs: &GlobalInfo) {
    let strictness = |visibility: &Visibility| match visibility {
        Visibility::Hidden => 2,
        Visibility::Protected => 1,
        _ => 0,
    };
    winner.visibility = std::cmp::max_by_key(ours.visibility, theirs.visibility, strictness);
    let freedom = |unnamed_addr: &Option<UnnamedAddr>| match unnamed_addr {
        Some(UnnamedAddr::Everywhere) => 2,
        Some(_) => 1,
        None => 0,
    };
    winner.unnamed_addr = std::cmp::min_by_key(ours.unnamed_addr, theirs.unnamed_addr, freedom);
    if ours.linkage == Linkage::Common && theirs.linkage == Linkage::Common {
        winner.align = ours.align.max(theirs.align);
    }
    if ours.initializer.is_none() && theirs.initializer.is_none() {
        winner.is_constant = ours.is_constant && theirs.is_constant;
    }
}
