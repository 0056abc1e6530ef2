//! Shrinks a module while a test of it holds.
//!
//! A *strategy* is an edit that can be made in many places. It asks a [`Choice`] at each, so one
//! function both counts the places and edits any run of them. The search is delta debugging (Zeller
//! and Hildebrandt, 2002): it tries all places at once, then halves, quarters and so on, and goes
//! round the strategies until none gains anything.
//!
//! Each candidate is printed, read again and verified before it is tested. So what passes the test
//! is exactly what a file would hold, a strategy may make mistakes, and the module's tables shrink
//! with its text.

mod control;
mod details;
mod globals;
mod metadata;
mod values;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::{ControlFlow, Range};

use irpipe_ir::{FunctionEditor, Global, Module, Result, Set, Source};

type Strategy = fn(&mut Module, &mut Choice) -> Result<()>;

/// Those that remove the most for one test come first.
const STRATEGIES: &[Strategy] = &[
    globals::remove_bodies,
    globals::remove_initializers,
    globals::remove_unused,
    metadata::remove_by_kind,
    control::remove_blocks,
    // Before instructions, whose loss can make a loop endless, and so every test of behaviour slow.
    control::remove_edges,
    values::remove_instructions,
    control::merge_blocks,
    control::bypass_blocks,
    values::forward_operands,
    values::turn_into_arguments,
    values::clear_operands,
    values::remove_arguments,
    globals::remove_unused,
    details::simplify_types,
    details::remove_attributes,
    metadata::remove_fields,
    metadata::remove_attachments,
    metadata::remove_elements,
];

/// The lines that the API has no way to remove.
const HEADERS: [&str; 5] = [
    "; ModuleID",
    "source_filename",
    "target datalayout",
    "target triple",
    "module asm",
];

/// Which of a strategy's places are to be edited.
struct Choice {
    chosen: Range<usize>,
    seen: usize,
}

impl Choice {
    fn of(chosen: Range<usize>) -> Self {
        Self { chosen, seen: 0 }
    }

    /// Whether to edit the next place.
    fn takes(&mut self) -> bool {
        let place = self.seen;
        self.seen += 1;
        self.chosen.contains(&place)
    }

    /// The chosen ones of these places.
    fn among<T>(&mut self, places: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut chosen = Vec::from_iter(places);
        chosen.retain(|_| self.takes());
        chosen
    }

    /// Those of these places that are not chosen.
    fn without_chosen<T>(&mut self, places: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut kept = Vec::from_iter(places);
        kept.retain(|_| !self.takes());
        kept
    }
}

fn defined_functions(module: &Module) -> Vec<Global> {
    module.functions().map(|f| f.as_global()).collect()
}

fn edit_each(
    module: &mut Module,
    mut edit: impl FnMut(&mut FunctionEditor) -> Result<()>,
) -> Result<()> {
    defined_functions(module)
        .into_iter()
        .try_for_each(|function| edit(&mut module.edit(function)?))
}

/// Finds a small module that is as interesting as `module`, which is taken to be.
///
/// Functions, globals, blocks, instructions, operands, attributes and metadata are removed.
/// `is_interesting` is given only valid modules, each freshly read from its
/// [`source`](Module::source), and ends the search early with [`ControlFlow::Break`]. The last that
/// it accepted is returned.
///
/// ```
/// use std::ops::ControlFlow;
///
/// let module: irpipe::Module = "
///     define void @f(i32 %x, ptr %p) {
///       %y = add i32 %x, 1
///       %z = udiv i32 %y, 7
///       store i32 %z, ptr %p
///       ret void
///     }".parse()?;
/// let small = irpipe::reduce(&module, |candidate| ControlFlow::Continue(candidate.to_string().contains("udiv")));
/// assert_eq!(small.to_string().trim(), "define void @f() {\n  %z = udiv i32 0, 7\n  ret void\n}");
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub fn reduce(
    module: &Module,
    mut is_interesting: impl FnMut(&Module) -> ControlFlow<(), bool>,
) -> Module {
    reduce_around(module, "", &mut is_interesting)
}

/// As [`reduce`], with a text whose `@name`s are a guess at the functions that matter.
pub(crate) fn reduce_around(module: &Module, suspects: &str, test: Test) -> Module {
    let allows_warnings = !module.verify().is_empty();
    let mut search = Search {
        best: module.clone(),
        test,
        tried: Set::default(),
        allows_warnings,
        gains: 0,
    };
    _ = search.run(suspects);
    search.best
}

type Test<'a> = &'a mut dyn FnMut(&Module) -> ControlFlow<(), bool>;

struct Search<'a> {
    best: Module,
    test: Test<'a>,
    /// The hash of every text so far. None is tested twice, so the search cannot go in circles
    /// either.
    tried: Set<u64>,
    /// Invalid debug info is only a warning, and must not creep in.
    allows_warnings: bool,
    /// How many candidates have been accepted.
    gains: usize,
}

impl Search<'_> {
    fn run(&mut self, suspects: &str) -> ControlFlow<()> {
        self.is_new(self.best.to_string().trim_start());
        if !suspects.is_empty() {
            self.try_edit(|module| globals::isolate(module, suspects))?;
        }
        loop {
            let gains = self.gains;
            STRATEGIES
                .iter()
                .try_for_each(|&strategy| self.sweep(strategy))?;
            self.remove_headers(&HEADERS)?;
            for header in HEADERS {
                self.remove_headers(&[header])?;
            }
            if self.gains == gains {
                return ControlFlow::Continue(());
            }
        }
    }

    fn remove_headers(&mut self, headers: &[&str]) -> ControlFlow<(), bool> {
        let text = self.best.to_string();
        let is_kept = |line: &&str| !headers.iter().any(|header| line.starts_with(header));
        self.try_text(
            &text
                .split_inclusive('\n')
                .filter(is_kept)
                .collect::<String>(),
        )
    }

    /// How many places a strategy has. It is run with none of them chosen, and so changes nothing.
    fn count(&mut self, strategy: Strategy) -> usize {
        let mut nothing = Choice::of(0..0);
        strategy(&mut self.best, &mut nothing).map_or(0, |()| nothing.seen)
    }

    /// Works from the end, so that users go before what they use, and the places still to try keep
    /// their numbers.
    fn sweep(&mut self, strategy: Strategy) -> ControlFlow<()> {
        let mut count = self.count(strategy);
        let mut size = count;
        while size > 0 {
            let mut end = count;
            while end > 0 {
                let start = end.saturating_sub(size);
                if self.try_edit(|module| strategy(module, &mut Choice::of(start..end)))? {
                    count = self.count(strategy);
                }
                end = start.min(count);
            }
            size = if size == 1 {
                0
            } else {
                size.min(count).div_ceil(2)
            };
        }
        ControlFlow::Continue(())
    }

    fn try_edit(&mut self, edit: impl FnOnce(&mut Module) -> Result<()>) -> ControlFlow<(), bool> {
        let mut candidate = self.best.clone();
        if edit(&mut candidate).is_err() {
            return ControlFlow::Continue(false);
        }
        candidate.remove_unused_definitions();
        self.try_text(&candidate.to_string())
    }

    fn is_new(&mut self, text: &str) -> bool {
        self.tried
            .insert(BuildHasherDefault::<DefaultHasher>::default().hash_one(text))
    }

    /// Tests a candidate, and keeps it if it is interesting. Returns whether it is.
    fn try_text(&mut self, text: &str) -> ControlFlow<(), bool> {
        let Some(candidate) = self.read_if_new_and_valid(text.trim_start()) else {
            return ControlFlow::Continue(false);
        };
        let is_interesting = (self.test)(&candidate)?;
        if is_interesting {
            self.best = candidate;
            self.gains += 1;
        }
        ControlFlow::Continue(is_interesting)
    }

    fn read_if_new_and_valid(&mut self, text: &str) -> Option<Module> {
        if !self.is_new(text) {
            return None;
        }
        let (candidate, _) =
            Module::parse(Source::new("reduced.ll", text), Some(self.best.release())).ok()?;
        let is_valid = candidate
            .verify()
            .iter()
            .all(|fault| self.allows_warnings && !fault.is_error());
        is_valid.then_some(candidate)
    }
}
