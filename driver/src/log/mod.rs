//! Explains a pasted log: LLVM's messages, with whatever IR stands round them.
//!
//! | Step | File |
//! | --- | --- |
//! | take off what build servers, mail and other programs have added | `clean.rs`, `margin.rs` |
//! | find LLVM's messages and the dumps | `split.rs`, with the table in `causes.rs` |
//! | check each dump, as far as it is whole | `dump.rs`, `stubs.rs` |
//! | in a series of dumps, find the first that is invalid | `series.rs` |
//! | explain each message that no dump's fault accounts for | `explain.rs`, `in_memory.rs` |
//!
//! An explanation claims only what was checked. "The dump is valid" is said of a dump that was
//! verified and that holds the instruction which LLVM quotes. Where the text cannot tell, the help
//! says what to print next.

mod causes;
mod clean;
mod dump;
mod explain;
mod findings;
mod in_memory;
mod line;
mod margin;
mod series;
mod split;
mod stubs;

use irpipe_ir::{Code, Diagnostic, Set, Severity, Source};

use dump::Verdict;
use split::Log;

pub(crate) use dump::explain_mixed_operands;
pub(crate) use findings::Findings;

/// Whether the text holds dumps from `-print-after-all` or the like.
pub(crate) fn has_banner(text: &[u8]) -> bool {
    memchr::memmem::find(text, split::BANNER.as_bytes()).is_some()
}

/// What is wrong according to a log. There is no answer for a text that shows no sign of being one.
pub(crate) fn explain(source: &Source, release: Option<u32>) -> Option<Findings> {
    let log = Log::read(source);
    let is_surely_log = log.is_decorated
        || !log.complaints.is_empty()
        || log.dumps.iter().any(|dump| dump.banner.is_some())
        || log.is_only_prose();
    if !is_surely_log && !log.has_prose {
        return None;
    }
    let verdicts = Vec::from_iter(log.dumps.iter().map(|dump| log.check(dump, release)));
    let mut findings = series::faults(&log, &verdicts, release);
    if !is_surely_log {
        // Words round a sound module may be a comment that has lost its semicolon, and that is the
        // parser's to report.
        return findings.has_error().then_some(findings);
    }

    let mut said = Set::default();
    let mut explanations =
        explain::unexplained(&log, &verdicts, &mut findings.diagnostics, release);
    explanations.retain(|it| said.insert(it.message().to_owned()));
    let is_explained_by_dump = findings.has_error();
    let at = if is_explained_by_dump {
        findings.diagnostics.len()
    } else {
        0
    };
    findings.diagnostics.splice(at..at, explanations);
    if !findings.has_error() {
        findings.diagnostics.push(summary(&verdicts));
    }
    Some(findings)
}

/// Explains what LLVM's verifier has said of a module whose text is valid.
pub(crate) fn explain_complaint(log: &Source, release: u32) -> Vec<Diagnostic> {
    let findings = explain(log, Some(release)).unwrap_or_default();
    let diagnostics = findings.diagnostics.into_iter();
    diagnostics.filter(Diagnostic::is_error).collect()
}

/// What was checked, in a log with no message and no fault.
fn summary(verdicts: &[Verdict]) -> Diagnostic {
    let is_valid = |verdict: &&Verdict| matches!(verdict, Verdict::Valid { .. });
    let valid = verdicts.iter().filter(is_valid).count();
    let limits = verdicts.iter().find_map(Verdict::limits);
    let summary = if valid == 0 {
        let message =
            "this text holds no message of LLVM's that irpipe knows, and no IR that can be checked";
        Diagnostic::error(Code::LlvmMessage, message).help(explain::HOW_TO_DUMP)
    } else {
        let message = match verdicts.len() {
            1 => "found no fault in the IR of this text, and no message of LLVM's".into(),
            all => format!(
                "found no fault in the {valid} of {all} dumps that could be checked, and no message of LLVM's"
            ),
        };
        Diagnostic::new(Severity::Note, Code::LlvmMessage, message)
    };
    limits.into_iter().fold(summary, Diagnostic::note)
}
