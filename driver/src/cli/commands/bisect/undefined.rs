//! Looks for undefined behaviour before the pass that a test points at. If there is any, the pass
//! may do as it likes.

use std::io::sink;

use irpipe_interpret::{Compare, Run};
use irpipe_ir::{Code, Diagnostic, Module};

use super::history::History;
use crate::cli::job::Job;

/// `main` is interpreted for this many instructions, which takes about a second.
const MOST_STEPS: u64 = 10_000_000;

/// The lints that find undefined behaviour or poison, and not just waste or a doubt.
const UNDEFINED: [Code; 16] = [
    Code::AbiMismatch,
    Code::CallMismatch,
    Code::DivisionByZero,
    Code::FormatMismatch,
    Code::GepLeadingZero,
    Code::InvalidAddress,
    Code::Misaligned,
    Code::OutOfBounds,
    Code::Overlap,
    Code::ReturnedAlloca,
    Code::ShiftAmount,
    Code::TailCallAlloca,
    Code::UndefinedControl,
    Code::UndefinedValue,
    Code::Uninitialized,
    Code::WriteToConstant,
];

/// What the lints find in `function`, or else what a run of `main` runs into. `before` is what the
/// pass was given.
pub(super) fn find(input: &Module, before: &Module, function: Option<&str>) -> Vec<Diagnostic> {
    let lints = |module: &Module| {
        let mut found = module.lint();
        found.retain(|lint| {
            UNDEFINED.contains(&lint.code()) && function.is_some() && lint.function() == function
        });
        found
    };
    let found = lints(before);
    if !found.is_empty() {
        // The user's own file is the better place to show it, if it is there too.
        let mut in_input = lints(input);
        in_input.retain(|lint| found.iter().any(|other| other.code() == lint.code()));
        return if in_input.is_empty() { found } else { in_input };
    }
    let outcome = Run::new().max_steps(MOST_STEPS).run(before, sink(), sink());
    Vec::from_iter(
        outcome
            .err()
            .filter(|error| error.code() == Code::UndefinedBehavior),
    )
}

/// Names the run of a pass, among the first `count`, after which [`find`] first has an answer.
///
/// A pass may also lay bare what was there before, so the behaviour check must bear that out.
pub(super) fn origin(
    history: &History,
    count: usize,
    function: Option<&str>,
    job: &Job,
) -> Option<Diagnostic> {
    let module_after = |count| history.module_after(count).ok();
    let is_undefined = |module: Module| !find(&module, &module, function).is_empty();
    if is_undefined(module_after(0)?) {
        return None;
    }
    let (mut good, mut bad) = (0_usize, count);
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        if is_undefined(module_after(middle)?) {
            bad = middle;
        } else {
            good = middle;
        }
    }
    let check = job.arguments.behavior.check().ok()?;
    let comparison = check.run(Compare::new(), &module_after(good)?, &module_after(bad)?);
    let difference = comparison.differences().first()?.clone();
    let culprit = history.culprit(bad, job);
    let step = &culprit.pass.steps()[0];
    Some(difference.note(format!(
        "the earlier pass `{step}` ({} of {}) brought this in",
        step.position(),
        step.pipeline_length()
    )))
}
