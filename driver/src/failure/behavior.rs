//! The interpreter as the pass manager's check of behaviour.

use std::sync::Arc;

use irpipe_interpret::{Compare, Comparison};
use irpipe_ir::Module;
use irpipe_passes::{BehaviorCheck, Report, Verdict};

/// Runs each function that a pass changed before and after, as `-check-behavior` does.
///
/// ```
/// use irpipe::{CheckBehavior, Module, Options, Pipeline};
///
/// let mut module: Module = "define i8 @f(i8 %x) {\n  %y = add i8 %x, 0\n  ret i8 %y\n}".parse()?;
/// let options = Options::default().check_behavior(CheckBehavior::default().into());
/// let report = "instsimplify".parse::<Pipeline>()?.run_with(&mut module, &options, &[]);
/// assert_eq!(CheckBehavior::summary(&report).unwrap().functions(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct CheckBehavior {
    /// Chooses the inputs.
    pub seed: u64,
    /// Multiplies the number of inputs that are tried.
    pub budget: f64,
}

impl Default for CheckBehavior {
    fn default() -> Self {
        Self {
            seed: 0,
            budget: 1.0,
        }
    }
}

impl CheckBehavior {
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
    fn compare(
        &self,
        before: &Module,
        after: &Module,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Verdict {
        let compare = Compare::new().seed(self.seed).budget(self.budget);
        let comparison = compare.progress(progress).run(before, after);
        Verdict {
            differences: comparison.differences().to_vec(),
            details: Arc::new(comparison),
        }
    }
}
