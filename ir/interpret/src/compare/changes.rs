//! What differs between two modules, and the traces that a pass has left of having looked across
//! functions.

use irpipe_ir::internal::{self, HashMap, hash_of};
use irpipe_ir::{Attributes, Constant, Function, Global, GlobalInfo, GlobalKind, Inst, Module, Op};

use super::Sides;
use crate::libc::may_be_rewritten;
use crate::prove::{describe_attributes, metadata_of};

/// The global of the new module that has the name of one of the old, and is of its kind.
pub(super) fn counterpart(modules: Sides<&Module>, old: Global) -> Option<Sides<Global>> {
    let info = modules.old.global(old);
    let new = modules.new.find_global(info.name())?;
    (modules.new.global(new).kind() == info.kind()).then_some(Sides { old, new })
}

/// A function whose text differs between the modules.
pub(super) struct ChangedFunction {
    pub function: Sides<Global>,
    /// The callees that have lost calls or uses of their result, so that the pass may have looked
    /// into them.
    pub seen_through: Vec<Global>,
    /// Whether it has grown or calls something new, as it does when a callee has been inlined.
    pub may_have_inlined: bool,
    /// Whether its calls of functions that LLVM knows differ, so that a difference may come of a
    /// rewrite.
    pub has_library_rewrites: bool,
    pub loses_argument: bool,
    /// Whether it is internal and gives its callers nothing any more, as when they never reach it
    /// or have been given its result.
    pub is_hollowed: bool,
}

impl ChangedFunction {
    /// `given` are the modules with their instrumentation.
    pub fn find(modules: Sides<&Module>, given: Sides<&Module>, global: Global) -> Option<Self> {
        let function = counterpart(modules, global)?;
        let old = modules.old.function(function.old)?;
        let new = modules.new.function(function.new)?;
        let as_given = |module: &Module| {
            Some(fingerprint(
                &module.function(module.find_global(old.name())?)?,
            ))
        };
        if as_given(given.old) == as_given(given.new) {
            return None;
        }
        let old_counts = count_calls(&old);
        let new_counts = count_calls(&new);
        let has_fewer = |name: &[u8], was: &CallCount| {
            new_counts
                .get(name)
                .is_none_or(|is| is.calls < was.calls || is.used_results < was.used_results)
        };
        let seen_through = old_counts
            .iter()
            .filter(|(name, count)| has_fewer(name, count));
        let has_new_callee = new_counts.keys().any(|name| !old_counts.contains_key(name));
        let mut arguments = old.arguments().zip(new.arguments());
        Some(Self {
            function,
            seen_through: seen_through
                .filter_map(|(name, _)| modules.old.find_global(name))
                .collect(),
            may_have_inlined: has_new_callee
                || new.instructions().count() >= old.instructions().count(),
            has_library_rewrites: digest_of_library_calls(&old) != digest_of_library_calls(&new),
            is_hollowed: new.info().linkage().is_local()
                && gives_nothing(&new)
                && !gives_nothing(&old),
            loses_argument: arguments.any(|(was, is)| old.is_used(was) && !new.is_used(is)),
        })
    }
}

/// Whether a function is only `unreachable`, or returns only `undef` or poison.
fn gives_nothing(f: &Function<'_>) -> bool {
    let is_undefined =
        |value| matches!(f.constant(value), Some(Constant::Undef | Constant::Poison));
    let results = Vec::from_iter(f.instructions().filter_map(|inst| match f.op(inst) {
        Op::Ret { value, .. } => value,
        _ => None,
    }));
    f.instructions()
        .next()
        .is_some_and(|first| f.op(first) == Op::Unreachable)
        || !results.is_empty() && results.into_iter().all(is_undefined)
}

/// The text of a function. The numbers of metadata nodes mean nothing, and shift when another
/// function changes, so what the nodes say stands in their place.
fn fingerprint(f: &Function<'_>) -> (Vec<u8>, Vec<String>) {
    let mut is_in_number = false;
    let mut text = f.to_string().into_bytes();
    text.retain(|&byte| {
        let is_dropped = is_in_number && byte.is_ascii_digit();
        is_in_number = is_dropped || byte == b'!';
        !is_dropped
    });
    (text, metadata_of(f))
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
            let count = counts.entry(f.module().global(callee).name()).or_default();
            count.calls += 1;
            count.used_results += usize::from(f.is_used(inst));
        }
    }
    counts
}

/// A digest, in no order, of the calls that LLVM may rewrite.
fn digest_of_library_calls(f: &Function<'_>) -> u64 {
    let digests = f
        .instructions()
        .filter_map(|inst| digest_of_library_call(f, inst));
    digests.fold(0, u64::wrapping_add)
}

fn digest_of_library_call(f: &Function<'_>, inst: Inst) -> Option<u64> {
    let name = str::from_utf8(f.global(f.called_global(inst)?).name()).ok()?;
    // `llvm.sin.f64` is as `sin`. The memory intrinsics are modelled exactly, so no rewrite of
    // those needs an excuse.
    let function = match name.strip_prefix("llvm.") {
        Some(intrinsic) => intrinsic
            .split('.')
            .next()
            .filter(|stem| !stem.starts_with("mem"))?,
        None => name,
    };
    if !may_be_rewritten(function) {
        return None;
    }
    let sets = internal::call_site(f, inst)?.attributes.sets();
    let attributes: String = sets.map(|set| f.display_attributes(set)).collect();
    // A call may stay for what it does to `errno`, while its result is folded.
    Some(hash_of(&(name, attributes, f.is_used(inst))))
}

/// Whether a variable or an alias that both modules define starts with another value.
pub(super) fn has_new_initializer(modules: Sides<&Module>, global: Global) -> bool {
    let text = |module: &Module, global| {
        module
            .global(global)
            .initializer()
            .map(|value| module.display(value))
    };
    counterpart(modules, global).is_some_and(|pair| {
        let texts = [text(modules.old, pair.old), text(modules.new, pair.new)];
        matches!(texts, [Some(old), Some(new)] if old != new)
    })
}

/// Whether a global is gone, or has changed in something that its users can rely on.
pub(super) fn has_new_interface(modules: Sides<&Module>, global: Global) -> bool {
    let old = modules.old.global(global);
    let Some(pair) = counterpart(modules, global) else {
        // Dropping a constant that has lost its uses takes no view across functions.
        return !old.is_constant();
    };
    interface(modules.old, old) != interface(modules.new, modules.new.global(pair.new))
        || old.kind() == GlobalKind::Function
            && modules.old.is_declaration(global) != modules.new.is_declaration(pair.new)
}

/// What a user can rely on, in a form that can be compared between modules.
fn interface(module: &Module, info: &GlobalInfo) -> impl PartialEq + use<> {
    let without_strings = |set: &Attributes| set.filter(|attribute| attribute.kind().is_some());
    let attributes = describe_attributes(module, internal::attributes_of(info), without_strings);
    (
        module.display_type(info.value_type()),
        info.calling_convention(),
        info.is_constant(),
        info.linkage(),
        attributes,
    )
}
