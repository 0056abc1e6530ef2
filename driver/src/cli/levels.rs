//! `--allow` and `--deny`: which warnings are shown, and which fail the run.

use clap::{ArgAction, Args};
use irpipe_ir::{Code, Diagnostic, Severity};
use irpipe_passes::Report;

/// How alike a code must be to what was typed to be offered for it, from 0 to 1.
const LEAST_LIKENESS: f64 = 0.8;

#[derive(Debug, Args)]
pub(super) struct LevelArguments {
    /// Do not show the warnings with this code; may be repeated, or a list
    #[arg(long, value_name = "CODE", value_parser = code, value_delimiter = ',', action = ArgAction::Append)]
    allow: Vec<Code>,

    /// Make errors of the warnings with this code, even if it is allowed too
    #[arg(long, value_name = "CODE", value_parser = code, value_delimiter = ',', action = ArgAction::Append)]
    deny: Vec<Code>,
}

fn code(word: &str) -> Result<Code, String> {
    Code::from_keyword(word).ok_or_else(|| {
        let likeness = |code: &&Code| strsim::jaro_winkler(word, code.keyword());
        let nearest = Code::ALL
            .iter()
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        match nearest.filter(|code| likeness(code) >= LEAST_LIKENESS) {
            Some(code) => format!("there is no such code; did you mean `{code}`?"),
            None => {
                "there is no such code; each message gives its own, as in `warning[out-of-bounds]`"
                    .into()
            }
        }
    })
}

impl LevelArguments {
    /// The diagnostic as it is to be shown, if it is. An error stays one, whatever is allowed.
    pub(super) fn apply(&self, diagnostic: Diagnostic) -> Option<Diagnostic> {
        let code = diagnostic.code();
        if diagnostic.severity() != Severity::Warning {
            Some(diagnostic)
        } else if self.deny.contains(&code) {
            Some(
                diagnostic
                    .into_error()
                    .note(format!("this is an error because of `--deny={code}`")),
            )
        } else {
            (!self.allow.contains(&code)).then_some(diagnostic)
        }
    }

    /// Applies the levels to what passes have said, and returns whether any warning was denied.
    pub(super) fn apply_to_report(&self, report: &mut Report) -> bool {
        let mut is_denied = false;
        report.change_diagnostics(|diagnostic| {
            is_denied |= diagnostic.severity() == Severity::Warning
                && self.deny.contains(&diagnostic.code());
            self.apply(diagnostic)
        });
        is_denied
    }
}
