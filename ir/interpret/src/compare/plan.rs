//! Deciding what to test, and how much of the module around it to take for unknown.
//!
//! A function is best tested alone, with any arguments and with its callees unknown. But a pass
//! that looks across functions may rightly rely on what a callee does or on what all callers pass.
//! So the two modules are searched for traces of that, and as much of the module as they point to
//! is run for real:
//!
//! | Trace | The pass may have | So |
//! | --- | --- | --- |
//! | A callee has fewer calls, or fewer used results | inlined or evaluated it | that callee is run |
//! | None | relied on what all callers of an internal function pass | see `callers` |
//! | A definition has a new interface or initial value, or an internal function is emptied | relied on anything | every defined function is run |
//!
//! In the last case the module is tested as other modules see it. Only the functions that those can
//! call are entered from outside, and internal variables are judged by what later calls make of
//! them.

use std::sync::Arc;

use irpipe_ir::internal::{self, AttributeList, HashMap, map_in_parallel};
use irpipe_ir::{Attributes, Global, GlobalKind, Linkage, Map, Module, Set};

use super::Sides;
use super::callers::{Callers, Passed};
use super::changes::{ChangedFunction, counterpart, has_new_initializer, has_new_interface};
use super::references::{References, address_taken};
use crate::libc::{is_known_to_llvm, is_library_name, may_be_rewritten};
use crate::machine::KnownGlobals;
use crate::process::{constructors, find_function};

/// How many globals are looked at from one function, so that planning stays linear in a module of
/// any shape.
const MOST_FOLLOWED: usize = 2000;
/// How many internal variables of a function count, and how many other functions for each.
const MOST_VARIABLES: usize = 8;
const MOST_COMPANIONS: usize = 8;

/// How much of the module a pass may have looked at when it changed a function.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Reach {
    /// Not at its callers.
    OneFunction,
    /// That is to be told from the traces.
    #[default]
    Unknown,
    WholeModule,
}

/// One function to enter from outside.
pub(super) struct Subject {
    pub function: Sides<Global>,
    /// Whether a difference may come of a rewritten library call.
    pub has_library_rewrites: bool,
    /// What its callers pass for each parameter. Where nothing is said, any value will do.
    pub passed: Vec<Passed>,
    /// Whether it depends on internal variables that the constructors may set.
    pub needs_constructors: bool,
    /// The functions that share internal variables with it. One may be called before it, and one
    /// after.
    pub companions: Vec<Sides<Global>>,
    /// Its blocks, and its share of those that can only be tested through their callers.
    pub blocks: usize,
}

#[derive(Default)]
pub(super) struct Plan {
    pub known: KnownGlobals,
    pub is_interprocedural: bool,
    /// The old functions that have changed or gone into their callers, each with why it cannot be
    /// entered, if so.
    pub changed: Map<Global, Option<&'static str>>,
    pub subjects: Vec<Subject>,
    /// The names of the other globals that have changed.
    pub other_changes: Vec<String>,
    /// The variables that other modules can see, and that may start with other contents.
    pub variables: Vec<Sides<Global>>,
    pub constructors: Sides<Vec<Global>>,
    /// `main`, if it is to be run as a whole program.
    pub main: Option<Subject>,
}

/// The functions that differ between the `given` modules count as changed, even if they are alike
/// in `modules`, which lack any instrumentation.
pub(super) fn plan(modules: Sides<&Module>, given: Sides<&Module>, reach: Reach) -> Plan {
    let old = modules.old;
    let named: Vec<Global> = old
        .globals()
        .filter(|&global| !old.global(global).name().is_empty())
        .collect();
    let changes = map_in_parallel(&named, internal::is_large(old), |&global| {
        ChangedFunction::find(modules, given, global)
    });
    let changes: Map<Global, ChangedFunction> = changes
        .into_iter()
        .flatten()
        .map(|change| (change.function.old, change))
        .collect();
    let select = |test: fn(Sides<&Module>, Global) -> bool| -> Set<Global> {
        named
            .iter()
            .copied()
            .filter(|&global| test(modules, global))
            .collect()
    };
    let new_initializers = select(has_new_initializer);
    let new_interfaces = select(has_new_interface);
    let constructors = modules.map(constructors);
    let has_new_constructor = constructors.new.len() > constructors.old.len();
    if changes.is_empty()
        && new_initializers.is_empty()
        && new_interfaces.is_empty()
        && !has_new_constructor
    {
        return Plan::default();
    }
    let is_internal_state = |&global: &Global| {
        let info = old.global(global);
        !info.is_constant() && (info.linkage().is_local() || info.linkage() == Linkage::Appending)
    };
    let planner = Planner {
        modules,
        references: References::of(old),
        address_taken: modules.map(address_taken),
        reach,
        is_interprocedural: reach == Reach::WholeModule
            || reach == Reach::Unknown && changes.values().any(|change| change.is_hollowed)
            || new_interfaces
                .iter()
                .any(|&global| !old.is_declaration(global))
            || new_initializers.iter().any(is_internal_state),
        changes,
        new_initializers,
        new_interfaces,
    };
    planner.plan(constructors)
}

struct Planner<'m> {
    modules: Sides<&'m Module>,
    /// Those of the old module.
    references: References,
    address_taken: Sides<Set<Global>>,
    reach: Reach,
    is_interprocedural: bool,
    changes: Map<Global, ChangedFunction>,
    new_initializers: Set<Global>,
    /// Declarations are among these.
    new_interfaces: Set<Global>,
}

impl Planner<'_> {
    fn plan(&self, constructors: Sides<Vec<Global>>) -> Plan {
        let old = self.modules.old;
        let known = self.known_globals();
        let entries = self.entries();
        // A rewrite in a function that is run for real may show in any of its callers.
        let is_run = |change: &&ChangedFunction| {
            known
                .functions
                .contains(&**old.global(change.function.old).name())
        };
        let callees_have_rewrites = self
            .changes
            .values()
            .filter(is_run)
            .any(|change| change.has_library_rewrites);
        let subject = |&function| self.subject(function, callees_have_rewrites);
        let mut subjects: Vec<Subject> = entries.iter().map(subject).collect();
        if self.is_interprocedural {
            self.share_out_internals(&mut subjects, &known, !constructors.old.is_empty());
        }
        // A new constructor may restore what the pass has changed, as when it encrypts strings.
        if constructors.new.len() > constructors.old.len() {
            subjects
                .iter_mut()
                .for_each(|subject| subject.needs_constructors = true);
        }
        let reached = self
            .references
            .reachable(entries.iter().map(|entry| entry.old), |_| true);
        let has_gone = |global| {
            self.is_interprocedural
                && reached.contains(&global)
                && counterpart(self.modules, global).is_none()
        };
        let functions = old.functions().map(|f| f.as_global());
        let changed =
            functions.filter(|&global| self.changes.contains_key(&global) || has_gone(global));
        Plan {
            is_interprocedural: self.is_interprocedural,
            changed: changed
                .map(|global| (global, self.obstacle(global)))
                .collect(),
            subjects,
            other_changes: self.other_changes(&constructors),
            variables: self.public_variables(&constructors),
            constructors,
            main: self.main(),
            known,
        }
    }

    /// The functions to enter from outside: those that have changed, and those that show a change
    /// in something else.
    fn entries(&self) -> Vec<Sides<Global>> {
        let old = self.modules.old;
        let is_entry = |global| self.can_be_entered(global);
        let declarations = self
            .new_interfaces
            .iter()
            .filter(|&&global| old.is_declaration(global));
        let changed = self
            .changes
            .keys()
            .chain(&self.new_initializers)
            .chain(declarations)
            .copied();
        let affected = self
            .references
            .reaching(changed, |global| !is_entry(global));
        let in_order = old
            .globals()
            .filter(|&global| affected.contains(&global) && is_entry(global));
        in_order
            .filter_map(|global| counterpart(self.modules, global))
            .collect()
    }

    fn can_be_entered(&self, global: Global) -> bool {
        self.modules.old.function(global).is_some() && self.obstacle(global).is_none()
    }

    /// Why a function cannot be entered from outside, if it cannot.
    fn obstacle(&self, function: Global) -> Option<&'static str> {
        const UNREACHED: &str = "an internal function that no test of its callers reached";
        let Sides { old, new } = self.modules;
        let Some(pair) =
            counterpart(self.modules, function).filter(|pair| !new.is_declaration(pair.new))
        else {
            return Some(UNREACHED);
        };
        let info = new.global(pair.new);
        // While its address is taken a function may have any caller, so no pass can have relied on
        // those that it saw.
        let has_only_known_callers =
            info.linkage().is_local() && !self.address_taken.new.contains(&pair.new);
        if self.is_interprocedural && has_only_known_callers {
            Some(UNREACHED)
        } else if old.display_type(old.global(function).value_type())
            != new.display_type(info.value_type())
        {
            Some("a changed signature")
        } else {
            None
        }
    }

    /// Whether the old module shows all that is ever done with a global.
    fn has_only_visible_uses(&self, global: Global) -> bool {
        self.modules.old.global(global).linkage().is_local()
            && !self.address_taken.old.contains(&global)
    }

    fn known_globals(&self) -> KnownGlobals {
        let Sides { old, new } = self.modules;
        let mut known = KnownGlobals {
            library_attributes: self.library_attributes(),
            ..KnownGlobals::default()
        };
        for (module, other) in [(old, new), (new, old)] {
            for global in module
                .globals()
                .filter(|&global| !module.is_declaration(global))
            {
                let info = module.global(global);
                // What the pass has added, by outlining say, has no counterpart to be compared
                // with.
                let is_added =
                    std::ptr::eq(module, new) && other.find_global(info.name()).is_none();
                let is_known = self.is_interprocedural || is_added;
                let is_never_written =
                    std::ptr::eq(module, old) && self.has_only_visible_uses(global);
                match info.kind() {
                    GlobalKind::Function if is_known => {
                        _ = known.functions.insert(info.name().to_vec().into())
                    }
                    GlobalKind::Variable
                        if is_known && info.linkage().is_local() || is_never_written =>
                    {
                        known.variables.insert(info.name().to_vec().into());
                    }
                    _ => {}
                }
            }
        }
        let run = self
            .seen_through()
            .into_iter()
            .filter(|&callee| old.function(callee).is_some());
        known
            .functions
            .extend(run.map(|callee| old.global(callee).name().to_vec().into()));
        known
    }

    /// The callees that a pass may have looked into. Where it may have inlined one, that goes for
    /// the callee's own too.
    fn seen_through(&self) -> Set<Global> {
        let callees_where = |may_have_inlined| {
            let changes = self
                .changes
                .values()
                .filter(move |change| change.may_have_inlined == may_have_inlined);
            changes.flat_map(|change| change.seen_through.iter().copied())
        };
        let mut callees = self.references.reachable(callees_where(true), |_| true);
        callees.extend(callees_where(false));
        callees
    }

    fn library_attributes(&self) -> HashMap<Box<[u8]>, Arc<AttributeList>> {
        let new = self.modules.new;
        // A type or a constant belongs to its module, so attributes that hold one stay behind.
        let portable = |set: &Attributes| {
            set.filter(|attribute| attribute.as_type().is_none() && attribute.as_range().is_none())
        };
        let pairs = self
            .new_interfaces
            .iter()
            .filter_map(|&global| counterpart(self.modules, global));
        let is_of_library = |pair: &Sides<Global>| {
            let info = new.global(pair.new);
            let name = str::from_utf8(info.name()).unwrap_or_default();
            if new.is_declaration(pair.new) {
                is_known_to_llvm(name)
            } else {
                // LLVM finds an internal definition too, when it turns `printf` into a call of
                // `puts`.
                is_library_name(name) && (!info.linkage().is_local() || may_be_rewritten(name))
            }
        };
        let of_library = pairs.filter(is_of_library).map(|pair| new.global(pair.new));
        of_library
            .map(|info| {
                let attributes = AttributeList {
                    function: portable(&internal::attributes_of(info).function),
                    result: portable(&internal::attributes_of(info).result),
                    parameters: internal::attributes_of(info)
                        .parameters
                        .iter()
                        .map(portable)
                        .collect(),
                };
                (info.name().to_vec().into(), Arc::new(attributes))
            })
            .collect()
    }

    fn subject(&self, function: Sides<Global>, callees_have_rewrites: bool) -> Subject {
        let change = self.changes.get(&function.old);
        Subject {
            function,
            has_library_rewrites: callees_have_rewrites
                || change.is_some_and(|change| change.has_library_rewrites),
            passed: self.passed(function.old),
            needs_constructors: false,
            companions: Vec::new(),
            blocks: self.count_blocks(function.old),
        }
    }

    fn count_blocks(&self, global: Global) -> usize {
        self.modules
            .old
            .function(global)
            .map_or(0, |f| f.blocks().count())
    }

    /// Tells each subject of the internal functions and variables that it is to test.
    fn share_out_internals(
        &self,
        subjects: &mut [Subject],
        known: &KnownGlobals,
        has_constructors: bool,
    ) {
        let old = self.modules.old;
        let is_state = |&global: &Global| {
            !old.global(global).is_constant()
                && known.variables.contains(&**old.global(global).name())
        };
        let entries: Set<Global> = old
            .globals()
            .filter(|&global| self.can_be_entered(global))
            .collect();
        let nearby = |start: Global| {
            let mut followed = 0..MOST_FOLLOWED;
            let entries = &entries;
            move |global| global == start || !entries.contains(&global) && followed.next().is_some()
        };
        let internals_of = |subject: &Subject| {
            let mut found = self
                .references
                .reachable([subject.function.old], nearby(subject.function.old));
            found.retain(|global| !entries.contains(global));
            found
        };
        let internals: Vec<Set<Global>> = subjects.iter().map(internals_of).collect();
        let mut sharers = HashMap::<Global, usize>::default();
        for &global in internals.iter().flatten() {
            *sharers.entry(global).or_default() += 1;
        }
        let stateful = self
            .references
            .reaching(old.globals().filter(is_state), |_| true);
        let mut users = HashMap::<Global, Vec<Sides<Global>>>::default();
        for (subject, internals) in subjects.iter_mut().zip(&internals) {
            subject.needs_constructors =
                has_constructors && stateful.contains(&subject.function.old);
            subject.blocks += internals
                .iter()
                .map(|&global| self.count_blocks(global).div_ceil(sharers[&global]))
                .sum::<usize>();
            for variable in internals
                .iter()
                .copied()
                .filter(is_state)
                .take(MOST_VARIABLES)
            {
                let users = users.entry(variable).or_insert_with(|| {
                    let found = self
                        .references
                        .reaching([variable], nearby(variable))
                        .into_iter();
                    let found = found
                        .filter(|global| entries.contains(global))
                        .take(MOST_COMPANIONS);
                    found
                        .filter_map(|global| counterpart(self.modules, global))
                        .collect()
                });
                subject.companions.extend(&*users);
            }
        }
    }

    /// What the pass may know of each argument of a function.
    fn passed(&self, function: Global) -> Vec<Passed> {
        let (Some(f), Some(change)) = (
            self.modules.old.function(function),
            self.changes.get(&function),
        ) else {
            return Vec::new();
        };
        if self.reach == Reach::OneFunction {
            return Vec::new();
        }
        let callers = Callers {
            module: self.modules.old,
            references: &self.references,
            is_changed: &|global| self.changes.contains_key(&global),
            has_only_visible_uses: &|global| self.has_only_visible_uses(global),
        };
        let positions = 0..f.arguments().len();
        positions
            .map(|position| callers.passed(&f, position, change.loses_argument))
            .collect()
    }

    fn other_changes(&self, constructors: &Sides<Vec<Global>>) -> Vec<String> {
        let changed = self
            .new_initializers
            .union(&self.new_interfaces)
            .filter(|&&global| {
                !self.changes.contains_key(&global) && counterpart(self.modules, global).is_some()
            });
        let mut names = Set::from_iter(changed.map(|&global| self.modules.old.display(global)));
        if constructors.old.len() != constructors.new.len() {
            names.insert("@llvm.global_ctors".into());
        }
        names.into_iter().collect()
    }

    fn public_variables(&self, constructors: &Sides<Vec<Global>>) -> Vec<Sides<Global>> {
        let Sides { old, new } = self.modules;
        let is_data = |global| old.global(global).kind() != GlobalKind::Function;
        let mut suspects = self
            .references
            .reaching(self.new_initializers.iter().copied(), is_data);
        if constructors.old.len() != constructors.new.len() {
            suspects.extend(
                self.references
                    .reachable(constructors.old.iter().copied(), |_| true),
            );
            let used_by_new = constructors
                .new
                .iter()
                .flat_map(|&it| new.referenced_globals(it));
            suspects.extend(used_by_new.filter_map(|it| old.find_global(new.global(it).name())));
        }
        let is_public = |module: &Module, global| {
            let info = module.global(global);
            info.kind() == GlobalKind::Variable
                && info.initializer().is_some()
                && !info.linkage().is_local()
                && info.linkage() != Linkage::Appending
        };
        let pairs = old.globals().filter(|global| suspects.contains(global));
        let pairs = pairs.filter_map(|global| counterpart(self.modules, global));
        pairs
            .filter(|pair| is_public(old, pair.old) && is_public(new, pair.new))
            .collect()
    }

    fn main(&self) -> Option<Subject> {
        let main = self
            .modules
            .map(|module| Some(find_function(module, "main")?.as_global()));
        let function = Sides {
            old: main.old?,
            new: main.new?,
        };
        Some(
            self.subject(
                function,
                self.changes
                    .values()
                    .any(|change| change.has_library_rewrites),
            ),
        )
    }
}
