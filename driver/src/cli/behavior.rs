//! The flags that `compare`, `stress` and `-check-behavior` share.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::RangedI64ValueParser;
use clap::{Args, ValueHint};
use irpipe_interpret::Comparison;
use regex_lite::Regex;

use crate::external::solver::Solver;
use crate::failure::behavior::CheckBehavior;
use crate::os::UsageError;

/// How behaviour is compared.
#[derive(Clone, Debug, Args)]
pub(super) struct BehaviorArguments {
    /// Chooses the inputs on which behaviour is compared
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(super) seed: u64,

    /// Multiplies the number of inputs that are tried, and the work of the solver [default: 1]
    #[arg(long, value_name = "FACTOR", value_parser = factor)]
    pub(super) budget: Option<f64>,

    /// Prove with cvc5, z3 or bitwuzla in place of the built-in solver
    #[arg(long, value_name = "PROGRAM", value_hint = ValueHint::ExecutablePath)]
    solver: Option<PathBuf>,

    /// Overlook the calls of functions whose name matches a regular expression, such as a pass's
    /// hooks
    #[arg(long, value_name = "PATTERN")]
    ignore_calls: Vec<Regex>,

    /// Overlook what is written to variables whose name matches, such as a pass's counters
    #[arg(long, value_name = "PATTERN")]
    ignore_globals: Vec<Regex>,
}

fn factor(text: &str) -> Result<f64, &'static str> {
    match text.parse::<f64>() {
        Ok(factor) if factor.is_finite() && factor > 0.0 => Ok(factor),
        _ => Err("give a number above 0, such as 0.5 or 10"),
    }
}

impl BehaviorArguments {
    pub(super) fn check(&self) -> Result<CheckBehavior, UsageError> {
        let budget = self.budget.unwrap_or(1.0);
        let mut check = CheckBehavior::default().seed(self.seed).budget(budget);
        check.hooks.clone_from(&self.ignore_calls);
        check.counters.clone_from(&self.ignore_globals);
        if let Some(program) = &self.solver {
            let solver = Solver::new(program, budget)?;
            check.solver = Some(Arc::new(move |script| solver.run(script).ok()));
        }
        Ok(check)
    }

    /// The flags that say the same.
    pub(super) fn flags(&self) -> Vec<OsString> {
        let mut flags = Vec::new();
        if self.seed != 0 {
            flags.push(format!("-seed={}", self.seed));
        }
        flags.extend(self.budget.map(|budget| format!("-budget={budget}")));
        flags.extend(
            self.ignore_calls
                .iter()
                .map(|it| format!("-ignore-calls={it}")),
        );
        flags.extend(
            self.ignore_globals
                .iter()
                .map(|it| format!("-ignore-globals={it}")),
        );
        let mut flags = Vec::from_iter(flags.into_iter().map(OsString::from));
        if let Some(program) = &self.solver {
            flags.push(OsString::from_iter([
                "-solver=".as_ref(),
                program.as_os_str(),
            ]));
        }
        flags
    }
}

/// How much a comparison must have shown, beyond finding no difference.
#[derive(Clone, Copy, Debug, Default, Args)]
pub(super) struct Demands {
    /// Exit with 1 if a smaller share of the changed blocks ran, of the functions that were not
    /// proved
    #[arg(long, value_name = "PERCENT", value_parser = percent())]
    min_coverage: Option<u8>,

    /// Exit with 1 unless all that has changed is proved
    #[arg(long)]
    require_proof: bool,
}

fn percent() -> RangedI64ValueParser<u8> {
    clap::value_parser!(u8).range(0..=100)
}

impl Demands {
    pub(super) fn apply(&self, mut check: CheckBehavior) -> CheckBehavior {
        check.insists_on_proof = self.require_proof;
        check
    }

    /// Where behaviour is not checked, a demand would be met without a word.
    pub(super) fn require_none(&self) -> Result<(), UsageError> {
        let flag = match self.min_coverage {
            Some(_) => "-min-coverage",
            None if self.require_proof => "-require-proof",
            None => return Ok(()),
        };
        Err(UsageError::new(format!("`{flag}` needs `-check-behavior`")))
    }

    /// Refuses a comparison that has shown less.
    pub(super) fn judge(&self, comparison: &Comparison) -> Result<(), UsageError> {
        if self.require_proof
            && let Some(message) = CheckBehavior::lack_of_proof(comparison)
        {
            let help = "a larger `-budget` or another `-solver` may prove more; docs/behavior.md says what can be proved";
            return Err(UsageError::new(message).with_help(help));
        }
        let (percent, least) = (comparison.percent_run(), self.min_coverage.unwrap_or(0));
        if percent >= least.into() {
            return Ok(());
        }
        let message =
            format!("{percent}% of the changed blocks ran, and `-min-coverage` asks for {least}%");
        Err(UsageError::new(message).with_help("a larger `-budget` tries more inputs"))
    }
}
