//! Testing that the functions of one module refine those of another.
//!
//! This is testing, not proof: it finds inputs on which they differ, and cannot show that there are none. What it
//! cannot model makes a run inconclusive, never a difference.

// `plan` picks the functions, `search` tries inputs on one of them, and a `trial` runs both versions on one input. In that,
// `unknown_calls` plays the callees, and `refine` judges values and memory. `report` words a difference.
mod plan;
mod refine;
mod report;
mod search;
mod trial;
mod unknown_calls;

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::parallel;
use crate::{Diagnostic, Map, Module};

/// The effort that is shared among the functions of a comparison, and the most that one of them gets.
const TOTAL_EFFORT: usize = 400;
const MOST_EFFORT: usize = 40;

/// Something that the old code and the new each have one of.
#[derive(Clone, Copy)]
struct Sides<T> {
    old: T,
    new: T,
}

impl<T> Sides<T> {
    fn both(self) -> [T; 2] {
        [self.old, self.new]
    }

    fn map<U>(self, change: impl FnMut(T) -> U) -> Sides<U> {
        let [old, new] = self.both().map(change);
        Sides { old, new }
    }
}

/// The settings for comparing two versions of a module.
///
/// ```
/// use irpipe_ir::{Module, interpret::Compare};
///
/// let function = |code: &str| format!("define i8 @f(i8 %a, i8 %b) {{\n  %r = {code}\n  ret i8 %r\n}}").parse::<Module>();
/// let before = function("sub nsw i8 %a, %b")?;
/// assert!(Compare::new().run(&before, &function("sub i8 %a, %b")?).differences().is_empty());
/// let swapped = Compare::new().run(&before, &function("sub nsw i8 %b, %a")?);
/// assert_eq!(swapped.differences()[0].message(), "@f returns another value");
/// # Ok::<(), irpipe_ir::Diagnostic>(())
/// ```
#[derive(Clone, Copy, Default)]
pub struct Compare<'p> {
    seed: u64,
    progress: Option<&'p (dyn Fn(usize, usize) + Sync)>,
}

/// What a comparison found, and how much it covered. `Display` gives the summary.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    differences: Vec<Diagnostic>,
    functions: usize,
    inconclusive: Map<String, usize>,
    blocks: usize,
    blocks_run: usize,
}

impl<'p> Compare<'p> {
    /// With seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same seed gives the same inputs, at any thread count.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Is told, from any thread, how many functions are done and how many there are.
    #[must_use]
    pub fn progress(self, progress: &'p (dyn Fn(usize, usize) + Sync)) -> Self {
        Self {
            progress: Some(progress),
            ..self
        }
    }

    /// Tests each function that both modules define under one name and with different text. Both must be valid.
    pub fn run(&self, before: &Module, after: &Module) -> Comparison {
        let modules = Sides {
            old: before,
            new: after,
        };
        let plan::Plan { known, subjects } = plan::plan(modules);
        // Few functions get more runs each. The first runs are the same, so what is found among many is found alone too.
        let effort = (TOTAL_EFFORT / subjects.len().max(1)).clamp(1, MOST_EFFORT);
        let settings = search::Settings {
            modules,
            known: &known,
            seed: self.seed,
            effort,
        };
        let done = AtomicUsize::new(0);
        let findings = parallel::map(&subjects, subjects.len() > 1, |subject| {
            let finding = search::test(&settings, subject);
            if let Some(progress) = self.progress {
                progress(done.fetch_add(1, Ordering::Relaxed) + 1, subjects.len());
            }
            finding
        });

        let mut comparison = Comparison {
            functions: subjects.len(),
            ..Comparison::default()
        };
        for finding in findings {
            comparison.differences.extend(finding.difference);
            if let Some(obstacle) = finding.obstacle {
                *comparison.inconclusive.entry(obstacle).or_default() += 1;
            }
            comparison.blocks += finding.blocks;
            comparison.blocks_run += finding.blocks_run;
        }
        comparison
    }
}

impl Comparison {
    /// An error for each function that differs, in order: with the inputs, both outcomes and where they part.
    pub fn differences(&self) -> &[Diagnostic] {
        &self.differences
    }

    /// How many functions had changed, and so were tested.
    pub fn functions(&self) -> usize {
        self.functions
    }

    /// Of how many of those no run told anything, by the reason, commonest first.
    pub fn inconclusive(&self) -> Vec<(&str, usize)> {
        let mut reasons: Vec<_> = self
            .inconclusive
            .iter()
            .map(|(reason, count)| (reason.as_str(), *count))
            .collect();
        reasons.sort_by_key(|&(reason, count)| (std::cmp::Reverse(count), reason));
        reasons
    }

    /// How many blocks of the old functions ran in a conclusive run, and how many there are.
    pub fn coverage(&self) -> (usize, usize) {
        (self.blocks_run, self.blocks)
    }

    /// Adds the findings of another comparison, such as that of the next pass.
    pub fn merge(&mut self, other: Self) {
        self.differences.extend(other.differences);
        for (reason, count) in other.inconclusive {
            *self.inconclusive.entry(reason).or_default() += count;
        }
        self.functions += other.functions;
        self.blocks += other.blocks;
        self.blocks_run += other.blocks_run;
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.functions == 0 {
            return formatter.write_str("no function changed, so none was tested");
        }
        let plural = if self.functions == 1 { "" } else { "s" };
        let inconclusive = self.inconclusive.values().sum::<usize>();
        write!(
            formatter,
            "tested {} changed function{plural}: {} different, {inconclusive} inconclusive",
            self.functions,
            self.differences.len()
        )?;
        if inconclusive > 0 {
            let reasons = self
                .inconclusive()
                .into_iter()
                .map(|(reason, count)| format!("{count}: {reason}"));
            write!(formatter, " ({})", reasons.collect::<Vec<_>>().join("; "))?;
        }
        let percent = 100 * self.blocks_run / self.blocks.max(1);
        write!(
            formatter,
            "; {percent}% of their {} blocks ran",
            self.blocks
        )
    }
}
