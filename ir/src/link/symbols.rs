//! Which definition of each name wins.

use bstr::BStr;

use super::comdats::{self, Winner};
use super::index::Index;
use super::{Subject, arrays, intrinsics, releases};
use crate::diagnostic::{Diagnostic, Result, Site};
use crate::{
    Global, GlobalInfo, GlobalKind, Linkage, Map, Module, Set, Type, UnnamedAddr, Visibility,
};

/// What becomes of a global of theirs. The [`Global`] is ours of the same name.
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

    /// Whether their body or initializer is the one that counts.
    pub fn takes_theirs(self) -> bool {
        matches!(self, Self::Add | Self::Replace(_))
    }
}

/// All that is decided about the globals of two modules.
pub(super) struct Resolution<'m> {
    ours: &'m Module,
    pub theirs: &'m Module,
    /// The comdat of each global of theirs that is in one.
    pub comdats: Map<Global, &'m BStr>,
    /// For each comdat that both modules have.
    winners: Map<&'m BStr, Winner>,
    /// For each global of theirs, in their order.
    pub outcomes: Map<Global, Outcome>,
    /// The members of our comdats that have lost.
    pub discarded: Set<Global>,
    /// The variables of ours and of theirs that lose their name, but whose contents must stay,
    /// since their comdat is `nodeduplicate`.
    pub unnamed_ours: Set<Global>,
    pub unnamed_theirs: Set<Global>,
    /// The type of ours that a type of theirs must become.
    pub types: Map<Type, Type>,
}

impl<'m> Resolution<'m> {
    pub fn new(
        (ours, our_index): (&'m Module, &Index),
        (theirs, their_index): (&'m Module, &'m Index),
    ) -> Result<Self> {
        let mut resolution = Self {
            ours,
            theirs,
            comdats: Map::default(),
            winners: Map::default(),
            outcomes: Map::default(),
            discarded: Set::default(),
            unnamed_ours: Set::default(),
            unnamed_theirs: Set::default(),
            types: Map::default(),
        };
        for name in their_index.comdat_names() {
            for member in their_index.members(theirs, name) {
                resolution.comdats.insert(member, name);
            }
            if our_index.has_comdat(name) {
                let winner = comdats::choose(ours, theirs, name)?;
                if winner == Winner::Theirs {
                    resolution.discarded.extend(our_index.members(ours, name));
                }
                resolution.winners.insert(name, winner);
            }
        }
        for global in theirs.globals() {
            let outcome = resolution.resolve(global)?;
            resolution.outcomes.insert(global, outcome);
        }
        Ok(resolution)
    }

    fn winner(&self, their_global: Global) -> Option<Winner> {
        self.winners.get(self.comdats.get(&their_global)?).copied()
    }

    /// Whether a global of theirs is in a comdat that has lost.
    pub fn is_in_losing_comdat(&self, global: Global) -> bool {
        self.winner(global) == Some(Winner::Ours)
    }

    fn resolve(&mut self, global: Global) -> Result<Outcome> {
        let info = self.theirs.global(global);
        if info.linkage.is_local() || intrinsics::is_overloaded_on_struct(self.theirs, global) {
            return Ok(Outcome::Add);
        }
        let has_lost = self.is_in_losing_comdat(global);
        let is_visible = |&rival: &Global| !self.ours.global(rival).linkage.is_local();
        let Some(rival) = self.ours.find_global(info.name()).filter(is_visible) else {
            // No other file need define what is `linkonce`, so that stays if something uses it.
            let is_linkonce = matches!(info.linkage, Linkage::LinkOnce | Linkage::LinkOnceOdr);
            return Ok(if has_lost && !is_linkonce {
                Outcome::Declare
            } else {
                Outcome::Add
            });
        };
        releases::check_intrinsic((self.ours, rival), (self.theirs, global))?;
        if has_lost {
            return Ok(Outcome::Keep(rival));
        }

        let our_strength = if self.discarded.contains(&rival) {
            Strength::Declaration
        } else {
            strength(self.ours, rival)
        };
        let their_strength = strength(self.theirs, global);
        let are_both_defined = our_strength.min(their_strength) > Strength::Declaration;
        let linkages = [self.ours.global(rival).linkage, info.linkage];
        if are_both_defined && linkages.contains(&Linkage::Appending) {
            return self.append(rival, global);
        }
        if our_strength == Strength::Strong && their_strength == Strength::Strong {
            let error = self.conflict(global, "is defined in both");
            return Err(error.help("make one of them `static`, or only a declaration"));
        }
        let theirs_wins = their_strength > our_strength;
        if are_both_defined && self.winner(global) == Some(Winner::Both) {
            self.keep_contents_of_loser(rival, global, theirs_wins)?;
        }
        Ok(if theirs_wins {
            Outcome::Replace(rival)
        } else {
            Outcome::Keep(rival)
        })
    }

    fn append(&mut self, ours: Global, theirs: Global) -> Result<Outcome> {
        let our_array = (self.ours, self.ours.global(ours));
        let their_array = (self.theirs, self.theirs.global(theirs));
        let property = match arrays::difference(our_array.1, their_array.1) {
            Some(property) => property,
            None if arrays::pair_element_types(our_array, their_array, &mut self.types) => {
                return Ok(Outcome::Append(ours));
            }
            None => "type of elements",
        };
        let error = self.conflict(theirs, "is not the same kind of array in");
        Err(error.note(format!("the two differ in their {property}")))
    }

    /// Other members of a `nodeduplicate` comdat may find a variable by its place in a section.
    fn keep_contents_of_loser(
        &mut self,
        ours: Global,
        theirs: Global,
        theirs_wins: bool,
    ) -> Result<()> {
        let kind = if theirs_wins {
            self.unnamed_ours.insert(ours);
            self.ours.global(ours).kind
        } else {
            self.unnamed_theirs.insert(theirs);
            self.theirs.global(theirs).kind
        };
        if kind != GlobalKind::Variable {
            let error = self.conflict(theirs, "is defined in both");
            return Err(error.note("its comdat is `nodeduplicate`"));
        }
        Ok(())
    }

    /// "@GLOBAL WHAT OUR-FILE and THEIR-FILE", pointing at their definition.
    fn conflict(&self, global: Global, what: &str) -> Diagnostic {
        let name = self.theirs.global(global).name();
        let what = format!("{} {what}", self.theirs.display(global));
        let error = self
            .ours
            .conflict(self.theirs, Subject::Symbol, name, &what);
        self.theirs
            .locate(error.label(Site::Global(global), "the second definition"))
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
