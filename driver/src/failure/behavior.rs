//! The interpreter as the pass manager's check of behaviour.

use std::fmt;
use std::sync::Arc;

use irpipe_interpret::{Compare, Comparison};
use irpipe_ir::{Code, Diagnostic, Module};
use irpipe_passes::{BehaviorCheck, Change, Report, Verdict};
use regex_lite::Regex;

/// Tests each function that a pass has changed, and tries to prove it, as `-check-behavior` does.
///
/// ```
/// use irpipe::{CheckBehavior, Module, Options, Pipeline};
///
/// let mut module: Module = "define i8 @f(i8 %x) {\n  %y = add i8 %x, 0\n  ret i8 %y\n}".parse()?;
/// let options = Options::default().check_behavior(CheckBehavior::default().seed(7).budget(0.5).into());
/// let report = "instsimplify".parse::<Pipeline>()?.run_with(&mut module, &options, &[]);
/// assert_eq!(CheckBehavior::summary(&report).unwrap().proved(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct CheckBehavior {
    seed: u64,
    budget: f64,
    pub(crate) insists_on_proof: bool,
    /// What is overlooked besides what the passes declare.
    pub(crate) hooks: Vec<Regex>,
    pub(crate) counters: Vec<Regex>,
    pub(crate) solver: Option<Arc<Solver>>,
}

type Solver = dyn Fn(&str) -> Option<String> + Send + Sync;

impl fmt::Debug for CheckBehavior {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("CheckBehavior");
        fields
            .field("seed", &self.seed)
            .field("budget", &self.budget)
            .finish_non_exhaustive()
    }
}

impl Default for CheckBehavior {
    fn default() -> Self {
        Self {
            seed: 0,
            budget: 1.0,
            insists_on_proof: false,
            hooks: Vec::new(),
            counters: Vec::new(),
            solver: None,
        }
    }
}

impl CheckBehavior {
    /// Chooses the inputs. The default is 0.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Multiplies the number of inputs that are tried, and the work of the solver. The default
    /// is 1.
    #[must_use]
    pub fn budget(self, budget: f64) -> Self {
        Self { budget, ..self }
    }

    /// Compares two modules under these settings, and any others that `compare` has.
    pub(crate) fn run(&self, compare: Compare<'_>, before: &Module, after: &Module) -> Comparison {
        let matches = |patterns: &[Regex], name: &str| patterns.iter().any(|it| it.is_match(name));
        let is_hook = |name: &str| matches(&self.hooks, name);
        let is_counter = |name: &str| matches(&self.counters, name);
        let mut compare = compare
            .seed(self.seed)
            .budget(self.budget)
            .insist_on_proof(self.insists_on_proof);
        if !self.hooks.is_empty() || !self.counters.is_empty() {
            compare = compare.ignore_calls(&is_hook).ignore_globals(&is_counter);
        }
        if let Some(solver) = &self.solver {
            compare = compare.solver(&**solver);
        }
        compare.run(before, after)
    }

    /// A sentence on what has changed and was not proved, if anything.
    #[cfg(any(feature = "cli", feature = "testing"))]
    pub(crate) fn lack_of_proof(comparison: &Comparison) -> Option<String> {
        const MOST_NAMED: usize = 10;
        let names = irpipe_ir::Set::from_iter(comparison.unproved().iter().map(String::as_str));
        let shown = Vec::from_iter(names.iter().copied().take(MOST_NAMED)).join(", ");
        match names.len() {
            0 => None,
            1..=MOST_NAMED => Some(format!("no proof was found for {shown}")),
            all => Some(format!(
                "no proof was found for {shown} and {} more",
                all - MOST_NAMED
            )),
        }
    }

    /// What was tested in a run, over all passes; none if behaviour was not checked.
    pub fn summary(report: &Report) -> Option<Comparison> {
        let mut sum = Comparison::default();
        for verdict in report.verdicts()? {
            sum.merge(verdict.details.downcast_ref::<Comparison>()?.clone());
        }
        Some(sum)
    }
}

impl From<CheckBehavior> for Option<Arc<dyn BehaviorCheck>> {
    fn from(check: CheckBehavior) -> Self {
        Some(Arc::new(check))
    }
}

impl BehaviorCheck for CheckBehavior {
    fn compare(&self, change: &Change<'_>, progress: &(dyn Fn(usize, usize) + Sync)) -> Verdict {
        let mut check = self.clone();
        let mut differences = Vec::new();
        for (patterns, declared) in [
            (&mut check.hooks, &change.ignored_calls),
            (&mut check.counters, &change.ignored_globals),
        ] {
            for text in declared {
                match Regex::new(text) {
                    Ok(pattern) => patterns.push(pattern),
                    Err(cause) => differences.push(Diagnostic::error(
                        Code::InvalidPass,
                        format!(
                            "the pass declares `{text}`, which is no regular expression: {cause}"
                        ),
                    )),
                }
            }
        }
        let compare = Compare::new()
            .progress(progress)
            .within_functions(change.is_within_functions);
        let comparison = check.run(compare, change.before, change.after);
        differences.extend_from_slice(comparison.differences());
        Verdict {
            differences,
            details: Arc::new(comparison),
        }
    }
}
