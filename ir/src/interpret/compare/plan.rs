//! Deciding which functions to test, and how much of the module around them to take for unknown.
//!
//! A function is best tested alone, with any arguments and with its callees unknown. But a pass that looks across
//! functions may rightly rely on what a callee does or on what all callers pass. So the two modules are searched for
//! traces of that, and as much of the module as they point to is run for real:
//!
//! | Trace | The pass may have | So |
//! | --- | --- | --- |
//! | A callee has fewer calls, or fewer used results | inlined or evaluated it | that callee is run |
//! | An internal function no longer uses an argument | propagated what its callers pass | it gets those constants |
//! | The interface of a definition has changed | relied on anything | every defined function is run |

use super::Sides;
use crate::interpret::libc::is_known_to_llvm;
use crate::interpret::machine::KnownGlobals;
use crate::support::hash::{HashMap, close, hash_of};
use crate::support::parallel;
use crate::{
    AttributeKind, Function, Global, GlobalInfo, GlobalKind, Inst, Module, Op, Place, Set, Value,
};

/// One function to test.
pub(super) struct Subject {
    pub function: Sides<Global>,
    /// Why it cannot be tested, if so.
    pub obstacle: Option<&'static str>,
    /// Whether its calls of functions that LLVM knows differ, so that a difference may come of a rewrite.
    pub has_library_rewrites: bool,
    /// For each parameter, the constants to choose from. Where there are none, any value will do.
    pub constant_arguments: Vec<Vec<Value>>,
}

#[derive(Default)]
pub(super) struct Plan {
    pub known: KnownGlobals,
    pub subjects: Vec<Subject>,
}

pub(super) fn plan(modules: Sides<&Module>) -> Plan {
    let old = modules.old;
    let is_named_definition =
        |&global: &Global| !old.is_declaration(global) && !old.global(global).name.is_empty();
    let definitions: Vec<Global> = old.globals().filter(is_named_definition).collect();
    let changes = parallel::map(&definitions, old.is_large(), |&global| {
        ChangedFunction::find(modules, global)
    });
    let changes: Vec<ChangedFunction> = changes.into_iter().flatten().collect();
    if changes.is_empty() {
        return Plan::default();
    }

    let planner = Planner {
        modules,
        uses: GlobalUses::of(old),
        is_interprocedural: definitions
            .iter()
            .any(|&global| has_new_interface(modules, global)),
    };
    let known = planner.known_globals(&definitions, &changes);
    // A rewrite in a function that is run for real may show in any of its callers.
    let is_run = |change: &ChangedFunction| {
        known
            .functions
            .contains(&old.global(change.function.old).name)
    };
    let has_rewrites_in_callees = changes
        .iter()
        .any(|change| change.has_library_rewrites && is_run(change));
    let subject = |change: &ChangedFunction| Subject {
        function: change.function,
        obstacle: planner.obstacle(change.function),
        has_library_rewrites: change.has_library_rewrites || has_rewrites_in_callees,
        constant_arguments: planner.constant_arguments(change),
    };
    Plan {
        subjects: changes.iter().map(subject).collect(),
        known,
    }
}

/// A function whose text differs between the modules, with the traces that the pass has left in it.
struct ChangedFunction {
    function: Sides<Global>,
    /// The names of the callees that the pass may have looked into.
    seen_through: Vec<Box<[u8]>>,
    has_library_rewrites: bool,
    loses_argument: bool,
}

impl ChangedFunction {
    fn find(modules: Sides<&Module>, global: Global) -> Option<Self> {
        let old = modules.old.function(global)?;
        let new = modules.new.function(modules.new.find_global(old.name())?)?;
        if text_without_metadata_numbers(&old) == text_without_metadata_numbers(&new) {
            return None;
        }
        let new_counts = count_calls(&new);
        let has_fewer = |name: &[u8], was: &CallCount| {
            new_counts
                .get(name)
                .is_none_or(|is| is.calls < was.calls || is.used_results < was.used_results)
        };
        let seen_through = count_calls(&old)
            .into_iter()
            .filter(|(name, count)| has_fewer(name, count));
        Some(Self {
            function: Sides {
                old: global,
                new: new.as_global(),
            },
            seen_through: seen_through.map(|(name, _)| name.into()).collect(),
            has_library_rewrites: digest_of_library_use(&old) != digest_of_library_use(&new),
            loses_argument: old
                .arguments()
                .zip(new.arguments())
                .any(|(was, is)| old.is_used(was) && !new.is_used(is)),
        })
    }
}

/// The numbers of metadata nodes mean nothing, and shift when another function changes.
fn text_without_metadata_numbers(f: &Function<'_>) -> Vec<u8> {
    let mut is_in_number = false;
    let mut bytes = f.to_string().into_bytes();
    bytes.retain(|&byte| {
        let is_dropped = is_in_number && byte.is_ascii_digit();
        is_in_number = is_dropped || byte == b'!';
        !is_dropped
    });
    bytes
}

#[derive(Default)]
struct CallCount {
    calls: usize,
    used_results: usize,
}

/// By the name of each function that is called directly.
fn count_calls<'m>(f: &Function<'m>) -> HashMap<&'m [u8], CallCount> {
    let mut counts = HashMap::<&[u8], CallCount>::default();
    for inst in f.instructions() {
        if let Some(callee) = f.called_global(inst) {
            let count = counts.entry(&f.module().global(callee).name).or_default();
            count.calls += 1;
            count.used_results += usize::from(f.is_used(inst));
        }
    }
    counts
}

/// A digest, in no order, of the calls that LLVM may rewrite and of the addresses of blocks, which it may renumber.
fn digest_of_library_use(f: &Function<'_>) -> u64 {
    let takes_addresses = f.blocks().any(|block| f.is_address_taken(block));
    let of_addresses = if takes_addresses {
        hash_of(&f.to_string())
    } else {
        0
    };
    f.instructions()
        .filter_map(|inst| digest_of_library_call(f, inst))
        .fold(of_addresses, u64::wrapping_add)
}

fn digest_of_library_call(f: &Function<'_>, inst: Inst) -> Option<u64> {
    let name = str::from_utf8(f.global(f.called_global(inst)?).name()).ok()?;
    // `llvm.sin.f64` is as `sin`. The memory intrinsics are modelled exactly, so no rewrite of those needs an excuse.
    let function = match name.strip_prefix("llvm.") {
        Some(intrinsic) => intrinsic
            .split('.')
            .next()
            .filter(|stem| !stem.starts_with("mem"))?,
        None => name,
    };
    if !is_known_to_llvm(function) {
        return None;
    }
    let attributes: String = f
        .call_site(inst)?
        .attributes
        .sets()
        .map(|set| f.display_attributes(set))
        .collect();
    Some(hash_of(&(name, attributes)))
}

/// Whether a definition is gone, or has changed in something that its users can rely on.
fn has_new_interface(modules: Sides<&Module>, global: Global) -> bool {
    let old = modules.old.global(global);
    match modules.new.find_global(old.name()) {
        // Dropping a constant that has lost its uses takes no view across functions.
        None => !old.is_constant,
        Some(new) => interface(modules.old, old) != interface(modules.new, modules.new.global(new)),
    }
}

/// What a user can rely on, in a form that can be compared between modules.
fn interface(module: &Module, info: &GlobalInfo) -> impl PartialEq + use<> {
    let without_strings =
        |set: &crate::Attributes| set.filter(|attribute| attribute.kind().is_some());
    let mut attributes: Vec<_> = info
        .attributes
        .sets()
        .map(|set| module.display_attributes(&without_strings(set)))
        .collect();
    while attributes.last().is_some_and(String::is_empty) {
        attributes.pop();
    }
    (
        module.display_type(info.value_type),
        info.calling_convention,
        info.is_constant,
        info.linkage,
        attributes,
    )
}

/// How the old module uses its globals.
struct GlobalUses {
    /// Those that are used other than by being called or loaded from.
    address_taken: Set<Global>,
    /// The arguments of each direct call of an internal function.
    calls: HashMap<Global, Vec<Vec<Value>>>,
}

impl GlobalUses {
    fn of(module: &Module) -> Self {
        let mut constants: Set<Value> = module
            .globals()
            .flat_map(|global| module.global(global).constants())
            .collect();
        let mut calls = HashMap::<Global, Vec<_>>::default();
        for f in module.functions() {
            for inst in f.instructions() {
                let is_direct = matches!(
                    f.op(inst),
                    Op::Load { .. } | Op::Call { .. } | Op::Invoke { .. }
                ) && f.operand(inst, 0).as_global().is_some();
                constants.extend(
                    f.operands(inst)
                        .skip(is_direct.into())
                        .filter(|operand| operand.is_constant()),
                );
                if let Some(callee) = f
                    .called_global(inst)
                    .filter(|&callee| f.global(callee).linkage.is_local())
                {
                    calls
                        .entry(callee)
                        .or_default()
                        .push(f.call_arguments(inst).collect());
                }
            }
        }
        close(&mut constants, |constant, found| {
            found.extend(module.constant_operands(constant))
        });
        Self {
            address_taken: constants
                .iter()
                .filter_map(|value| value.as_global())
                .collect(),
            calls,
        }
    }
}

struct Planner<'m> {
    modules: Sides<&'m Module>,
    uses: GlobalUses,
    /// Whether the interface of any definition has changed.
    is_interprocedural: bool,
}

impl Planner<'_> {
    /// Whether the module shows all that is ever done with a global.
    fn has_only_visible_uses(&self, global: Global) -> bool {
        self.modules.old.global(global).linkage.is_local()
            && !self.uses.address_taken.contains(&global)
    }

    fn known_globals(&self, definitions: &[Global], changes: &[ChangedFunction]) -> KnownGlobals {
        let Sides { old, new } = self.modules;
        let mut known = KnownGlobals::default();
        for &global in definitions {
            let info = old.global(global);
            let is_private = self.has_only_visible_uses(global)
                || self.is_interprocedural && info.linkage.is_local();
            match info.kind {
                GlobalKind::Function if self.is_interprocedural => {
                    _ = known.functions.insert(info.name.clone())
                }
                GlobalKind::Variable if is_private => _ = known.variables.insert(info.name.clone()),
                _ => {}
            }
        }
        known.functions.extend(
            changes
                .iter()
                .flat_map(|change| &change.seen_through)
                .cloned(),
        );
        // A function that the pass has added, by outlining say, has no counterpart for its calls to be compared with.
        let added = new
            .functions()
            .filter(|f| old.find_global(f.name()).is_none());
        known.functions.extend(added.map(|f| f.info().name.clone()));
        known
    }

    fn obstacle(&self, function: Sides<Global>) -> Option<&'static str> {
        let Sides { old, new } = self.modules;
        let info = old.global(function.old);
        if old.display_type(info.value_type)
            != new.display_type(new.global(function.new).value_type)
        {
            Some("a changed signature")
        } else if self.is_interprocedural && info.linkage.is_local() {
            Some("an internal function after a pass across functions; it runs when called")
        } else if info
            .attributes(Place::Function)
            .has(AttributeKind::PresplitCoroutine)
        {
            Some("a coroutine")
        } else {
            None
        }
    }

    /// For each parameter to which all callers pass constants, those constants, if the pass may have relied on them.
    fn constant_arguments(&self, change: &ChangedFunction) -> Vec<Vec<Value>> {
        let function = change.function.old;
        let count = self
            .modules
            .old
            .function(function)
            .map_or(0, |f| f.arguments().len());
        let may_be_specialised = change.loses_argument && self.has_only_visible_uses(function);
        let Some(calls) = self
            .uses
            .calls
            .get(&function)
            .filter(|_| may_be_specialised)
        else {
            return vec![Vec::new(); count];
        };
        let constants_at = |position: usize| {
            let arguments = calls.iter().map(|call| {
                call.get(position)
                    .copied()
                    .filter(|value| value.is_constant())
            });
            arguments.collect::<Option<_>>().unwrap_or_default()
        };
        (0..count).map(constants_at).collect()
    }
}
