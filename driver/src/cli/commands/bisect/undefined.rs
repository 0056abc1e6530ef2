//! Looks for undefined behaviour before the pass that a test points at. If there is any, the pass
//! may do as it likes.

use std::io::sink;

use irpipe_interpret::Run;
use irpipe_ir::{Code, Diagnostic, Module};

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
