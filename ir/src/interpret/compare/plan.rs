//! Deciding which functions to test, and how much of the module around them to take for unknown.
//!
//! A function is best tested alone, with any arguments and with its callees unknown. But a pass that looks across
//! functions may rightly rely on what a callee does or on what all callers pass. So the two modules are searched for
//! traces of that, and as much of the module as they point to is run for real.

use crate::interpret::library::is_known_to_llvm;
use crate::interpret::machine::Scope;
use crate::support::hash::{HashMap, hash_of};
use crate::{Function, Global, GlobalInfo, GlobalKind, Module, Op, Place, Set, Value};

/// One function to test.
pub(super) struct Subject {
    pub before: Global,
    pub after: Global,
    /// Why it cannot be tested, if so.
    pub obstacle: Option<&'static str>,
    /// Whether its calls of functions that LLVM knows differ, so that a difference may come of a rewrite.
    pub has_library_rewrites: bool,
    /// For each parameter, the constants that callers pass, where all do and no others can call.
    pub pinned: Vec<Vec<Value>>,
}

pub(super) struct Plan {
    pub scope: Scope,
    pub subjects: Vec<Subject>,
}

/// What a caller can rely on.
fn interface(module: &Module, info: &GlobalInfo) -> String {
    let attributes: Vec<_> = info
        .attributes
        .sets()
        .map(|set| module.display_attributes(&set.filter(|attribute| attribute.kind().is_some())))
        .collect();
    format!(
        "{} {} {} {:?} {}",
        module.display_type(info.value_type),
        info.calling_convention,
        info.is_constant,
        info.linkage,
        attributes.join("|").trim_end_matches('|')
    )
}

/// For each function that is called directly, its number of calls and how many of their results are used.
fn calls<'m>(f: &Function<'m>) -> HashMap<&'m [u8], (u32, u32)> {
    let mut counts = HashMap::<&[u8], (u32, u32)>::default();
    for (inst, callee) in f
        .instructions()
        .filter_map(|inst| Some((inst, f.called_global(inst)?)))
    {
        let count = counts.entry(&f.module().global(callee).name).or_default();
        *count = (count.0 + 1, count.1 + u32::from(f.is_used(inst)));
    }
    counts
}

/// A digest of the calls that LLVM may rewrite, and of the addresses of blocks, which it may renumber.
fn library_use(f: &Function<'_>) -> u64 {
    let digest = |inst| {
        let name = f
            .called_global(inst)
            .and_then(|callee| std::str::from_utf8(&f.global(callee).name).ok())?;
        let is_known = name.strip_prefix("llvm.").map_or_else(
            || is_known_to_llvm(name),
            |name| {
                !name.starts_with("mem") && is_known_to_llvm(name.split('.').next().unwrap_or(""))
            },
        );
        let attributes = f
            .call_site(inst)
            .filter(|_| is_known)?
            .attributes
            .sets()
            .map(|set| f.display_attributes(set));
        Some(hash_of(&(name, attributes.collect::<String>())))
    };
    let addresses = if f.body().addresses.is_empty() {
        0
    } else {
        hash_of(&f.to_string())
    };
    f.instructions()
        .filter_map(digest)
        .fold(addresses, u64::wrapping_add)
}

/// The text of a function without the numbers of its metadata, which mean nothing.
fn text(f: &Function<'_>) -> Vec<u8> {
    let mut is_number = false;
    let mut bytes = f.to_string().into_bytes();
    bytes.retain(|&byte| {
        let is_dropped = is_number && byte.is_ascii_digit();
        is_number = is_dropped || byte == b'!';
        !is_dropped
    });
    bytes
}

/// The globals that are used other than by being called or loaded from, and the arguments of each direct call.
fn survey(module: &Module) -> (Set<Global>, HashMap<Global, Vec<Vec<Value>>>) {
    let (mut exposed, mut sites) = (
        Set::<Value>::default(),
        HashMap::<Global, Vec<_>>::default(),
    );
    exposed.extend(
        module
            .globals()
            .flat_map(|global| module.global(global).constants()),
    );
    for f in module.functions() {
        for inst in f.instructions() {
            let is_plain = matches!(
                f.op(inst),
                Op::Load { .. } | Op::Call { .. } | Op::Invoke { .. }
            ) && f.operand(inst, 0).as_global().is_some();
            exposed.extend(
                f.operands(inst)
                    .skip(is_plain.into())
                    .filter(|operand| operand.is_constant()),
            );
            if let Some(callee) = f
                .called_global(inst)
                .filter(|&callee| f.global(callee).linkage.is_local())
            {
                sites
                    .entry(callee)
                    .or_default()
                    .push(f.call_arguments(inst).collect());
            }
        }
    }
    crate::support::hash::close(&mut exposed, |constant, exposed| {
        exposed.extend(module.constant_operands(constant))
    });
    (
        exposed
            .iter()
            .filter_map(|value| value.as_global())
            .collect(),
        sites,
    )
}

pub(super) fn plan(before: &Module, after: &Module, is_large: bool) -> Plan {
    let counterpart = |global: Global| after.find_global(before.global(global).name());
    let defined: Vec<Global> = before
        .globals()
        .filter(|&global| !before.is_declaration(global) && !before.global(global).name.is_empty())
        .collect();
    let changed = crate::support::parallel::map(&defined, is_large, |&global| {
        let old = before.function(global)?;
        let new = after.function(counterpart(global)?)?;
        let (old_calls, new_calls) =
            (text(&old) != text(&new)).then(|| (calls(&old), calls(&new)))?;
        // A callee with fewer calls may have been inlined, and one with fewer used results may have been evaluated.
        let is_seen_through = |(name, count): &(&&[u8], &(u32, u32))| {
            new_calls
                .get(**name)
                .is_none_or(|new| new.0 < count.0 || new.1 < count.1)
        };
        let seen_through: Vec<Box<[u8]>> = old_calls
            .iter()
            .filter(is_seen_through)
            .map(|(name, _)| (*name).into())
            .collect();
        let loses_argument = old
            .arguments()
            .zip(new.arguments())
            .any(|(was, is)| old.is_used(was) && !new.is_used(is));
        Some((
            global,
            new.as_global(),
            seen_through,
            library_use(&old) != library_use(&new),
            loses_argument,
        ))
    });
    let changed: Vec<_> = changed.into_iter().flatten().collect();
    if changed.is_empty() {
        return Plan {
            scope: Scope::default(),
            subjects: Vec::new(),
        };
    }

    let (exposed, sites) = survey(before);
    let differs = |&global: &Global| {
        let info = before.global(global);
        match counterpart(global) {
            None => !info.is_constant,
            Some(other) => interface(before, info) != interface(after, after.global(other)),
        }
    };
    let spans_functions = defined.iter().any(differs);
    let is_closed =
        |global: Global| before.global(global).linkage.is_local() && !exposed.contains(&global);
    let names = |keep: &dyn Fn(Global, &GlobalInfo) -> bool| -> Set<Box<[u8]>> {
        defined
            .iter()
            .filter(|&&global| keep(global, before.global(global)))
            .map(|&global| before.global(global).name.clone())
            .collect()
    };
    let mut entered = names(&|_, info| spans_functions && info.kind == GlobalKind::Function);
    entered.extend(changed.iter().flat_map(|row| row.2.iter().cloned()));
    entered.extend(
        after
            .functions()
            .filter(|f| before.find_global(f.name()).is_none())
            .map(|f| f.info().name.clone()),
    );
    let private = names(&|global, info| {
        info.kind == GlobalKind::Variable
            && (is_closed(global) || spans_functions && info.linkage.is_local())
    });

    let has_rewrites = |name: &[u8]| {
        changed.iter().any(|row| {
            row.3
                && (entered.contains(&before.global(row.0).name)
                    || *before.global(row.0).name == *name)
        })
    };
    let subject = |&(old, new, _, _, loses_argument): &(Global, Global, _, _, bool)| {
        let info = before.global(old);
        let other = after.global(new);
        let obstacle = match () {
            () if before.display_type(info.value_type) != after.display_type(other.value_type) => {
                Some("a changed signature")
            }
            () if spans_functions && info.linkage.is_local() => {
                Some("an internal function after a pass across functions; it runs when called")
            }
            () if info
                .attributes(Place::Function)
                .has(crate::AttributeKind::PresplitCoroutine) =>
            {
                Some("a coroutine")
            }
            () => None,
        };
        let calls = sites
            .get(&old)
            .filter(|_| is_closed(old) && loses_argument)
            .map_or(&[][..], Vec::as_slice);
        let constants = |at: usize| {
            calls
                .iter()
                .map(|call| call.get(at).copied().filter(|value| value.is_constant()))
                .collect::<Option<_>>()
                .unwrap_or_default()
        };
        let pinned = (0..before
            .signature(info.value_type)
            .map_or(0, |signature| signature.1.len()))
            .map(constants)
            .collect();
        Subject {
            before: old,
            after: new,
            obstacle,
            has_library_rewrites: has_rewrites(&info.name),
            pinned,
        }
    };
    Plan {
        subjects: changed.iter().map(subject).collect(),
        scope: Scope { entered, private },
    }
}
