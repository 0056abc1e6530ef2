//! Looks for a module on which a pipeline fails.
//!
//! Each *case* is a small valid module that follows from its seed alone: one that is
//! [generated](generate), or a [variation](vary) of an example. The pipeline runs on it with
//! verification and the check of behaviour.

mod generate;
mod vary;

use std::fmt;
use std::ops::Range;

use irpipe_interpret::Comparison;
use irpipe_ir::internal::map_in_parallel;
use irpipe_ir::{Module, Source};
use irpipe_passes::{Failure, Options, Pipeline, Step};

use super::behavior::CheckBehavior;

/// A fault that shows at all mostly shows on the first few inputs, so time is better spent on more
/// modules.
pub(crate) const BEHAVIOR_BUDGET: f64 = 0.1;

pub(crate) struct Stress<'s> {
    pub pipeline: &'s Pipeline,
    /// These must ask for the check of behaviour.
    pub options: &'s Options,
    /// Valid modules on which the passes are known to have something to do.
    pub examples: &'s [Module],
    /// The LLVM release that must be able to read each case.
    pub release: u32,
}

/// A case on which the pipeline has failed.
pub(crate) struct FailedCase {
    pub seed: u64,
    pub input: Module,
    pub failure: Failure,
}

/// What has been tried so far. `Display` gives the summary.
#[derive(Default)]
pub(crate) struct Tally {
    pub cases: u64,
    /// The cases in which the pipeline changed anything.
    pub changed: u64,
    pub(crate) comparison: Comparison,
}

/// What came of one case.
struct Outcome {
    is_changed: bool,
    comparison: Option<Comparison>,
    failed: Option<FailedCase>,
}

impl Stress<'_> {
    /// The case with this seed. Where there are examples, every other case is a variation of one.
    pub fn case(&self, seed: u64) -> Module {
        let mut random = fastrand::Rng::with_seed(seed);
        let (text, release) = match random.choice(self.examples) {
            Some(example) if seed.is_multiple_of(2) => (
                vary::variation(example, &mut random).to_string(),
                example.release(),
            ),
            _ => (generate::module(&mut random, self.release), self.release),
        };
        let parsed = Module::parse(Source::new(format!("seed-{seed}.ll"), text), Some(release));
        parsed.expect("a case is valid IR").0
    }

    /// Runs some cases, and returns the first that fails. `watch` is given each seed, and holds
    /// what it returns while that case runs.
    pub fn run<W>(
        &self,
        seeds: Range<u64>,
        tally: &mut Tally,
        watch: impl Fn(u64) -> W + Sync,
    ) -> Option<FailedCase> {
        let run_case = |seed| {
            let _watched = watch(seed);
            self.run_case(seed)
        };
        // A plugin or another program need not expect to be run twice at once.
        let outcomes: Box<dyn Iterator<Item = Outcome>> =
            if self.pipeline.steps().iter().all(Step::is_linked) {
                let seeds = Vec::from_iter(seeds);
                Box::new(map_in_parallel(&seeds, true, |&seed| run_case(seed)).into_iter())
            } else {
                Box::new(seeds.map(run_case))
            };
        for outcome in outcomes {
            tally.cases += 1;
            tally.changed += u64::from(outcome.is_changed);
            tally
                .comparison
                .merge(outcome.comparison.unwrap_or_default());
            if outcome.failed.is_some() {
                return outcome.failed;
            }
        }
        None
    }

    fn run_case(&self, seed: u64) -> Outcome {
        let input = self.case(seed);
        let mut module = input.clone();
        let report = self.pipeline.run_with(&mut module, self.options, &[]);
        let failure = report.failure().cloned();
        Outcome {
            is_changed: failure.is_some() || without_header(&module) != without_header(&input),
            comparison: CheckBehavior::summary(&report),
            failed: failure.map(|failure| FailedCase {
                seed,
                input,
                failure,
            }),
        }
    }
}

/// The text of a module without the lines that name its file, which another program writes anew.
fn without_header(module: &Module) -> String {
    let names_file =
        |line: &&str| line.starts_with("; ModuleID") || line.starts_with("source_filename");
    module
        .to_string()
        .lines()
        .filter(|line| !names_file(line))
        .collect()
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.cases == 1 { "" } else { "s" };
        let percent = 100 * self.changed / self.cases.max(1);
        write!(
            formatter,
            "tried {} module{plural}; the passes changed {} of them ({percent}%)",
            self.cases, self.changed
        )?;
        if self.comparison.functions() > 0 {
            write!(
                formatter,
                "; {} of {} changed functions were proved, and {}% of the others' blocks ran",
                self.comparison.proved(),
                self.comparison.functions(),
                self.comparison.percent_run()
            )?;
        }
        Ok(())
    }
}
