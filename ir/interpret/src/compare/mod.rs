//! Testing that the functions of one module refine those of another.
//!
//! This is testing, not proof: it finds inputs on which they differ, and cannot show that there are none. What it
//! cannot model makes a run inconclusive, never a difference.

// `plan` picks what to test, from the `changes` and the `references`. `search` tries inputs on one function, and a `trial`
// runs both versions on one input. In that, `arguments` starts them, `unknown_calls` plays the callees, `escaped` finds the
// memory that those see, `ending` checks what is left at the end, and `refine` judges values and bytes.
// `startup` compares variables, and `program` whole runs of `main`. `report` words a difference.
mod arguments;
mod changes;
mod corpus;
mod ending;
mod escaped;
mod plan;
mod program;
mod references;
mod refine;
mod report;
mod search;
mod startup;
mod trial;
mod unknown_calls;

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use irpipe_ir::internal::{HashMap, map_in_parallel};
use irpipe_ir::{Block, Code, Diagnostic, Global, Map, Module, Set};

use super::decode::DecodedModule;
use plan::{Plan, Subject};

/// A comparison in which a smaller share of the changed blocks ran gets a warning.
const LEAST_PERCENT_WITHOUT_WARNING: usize = 50;

/// The effort that is shared among the functions of a comparison, and the most that one of them gets.
const TOTAL_EFFORT: usize = 400;
const MOST_EFFORT: usize = 40;

/// Something that the old code and the new each have one of.
#[derive(Clone, Copy, Default)]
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

/// What all tests of one comparison share.
struct Context<'c> {
    decoded: Sides<&'c DecodedModule<'c>>,
    plan: &'c Plan,
    seed: u64,
    /// The factor that the user has put on the work.
    budget: f64,
    /// Multiplies the number of runs of each function.
    effort: usize,
}

impl<'c> Context<'c> {
    fn modules(&self) -> Sides<&'c Module> {
        self.decoded.map(|decoded| decoded.module)
    }

    /// An amount of work, under the user's budget.
    fn scaled(&self, amount: u64) -> u64 {
        (amount as f64 * self.budget).ceil() as u64
    }
}

/// One piece of a comparison, which can run beside the others.
enum Test<'p> {
    Program(&'p Subject),
    Variable(Sides<Global>),
    Function(&'p Subject),
}

/// What one test found.
#[derive(Default)]
struct Finding {
    /// The old function or variable that was tested.
    subject: Option<Global>,
    difference: Option<Diagnostic>,
    /// Something that looks wrong, but is no proof.
    suspicion: Option<Diagnostic>,
    /// Why the test must count as inconclusive, if it must.
    obstacle: Option<String>,
    /// The blocks of old functions that ran in a run that told something.
    blocks_run: Set<(Global, Block)>,
}

/// The settings for comparing two versions of a module.
///
/// ```
/// use irpipe::{Module, interpret::Compare};
///
/// let function = |code: &str| format!("define i8 @f(i8 %a, i8 %b) {{\n  %r = {code}\n  ret i8 %r\n}}").parse::<Module>();
/// let before = function("sub nsw i8 %a, %b")?;
/// assert!(Compare::new().run(&before, &function("sub i8 %a, %b")?).differences().is_empty());
/// let swapped = Compare::new().run(&before, &function("sub nsw i8 %b, %a")?);
/// assert_eq!(swapped.differences()[0].message(), "@f returns another value");
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[derive(Clone, Copy, Default)]
pub struct Compare<'p> {
    seed: u64,
    budget: Option<f64>,
    progress: Option<&'p (dyn Fn(usize, usize) + Sync)>,
}

/// What a comparison found, and how much it covered. `Display` gives the summary.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    differences: Vec<Diagnostic>,
    suspicions: Vec<Diagnostic>,
    functions: usize,
    variables: usize,
    /// Why `main` could not be run as a whole program, if it could not.
    obstacle_to_main: Option<String>,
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

    /// Multiplies the number of inputs that are tried, and of steps that `main` may take. The default is 1.
    #[must_use]
    pub fn budget(self, factor: f64) -> Self {
        Self {
            budget: Some(factor),
            ..self
        }
    }

    /// Is told, from any thread, how many functions are done and how many there are.
    #[must_use]
    pub fn progress(self, progress: &'p (dyn Fn(usize, usize) + Sync)) -> Self {
        Self {
            progress: Some(progress),
            ..self
        }
    }

    /// Tests each function and variable that both modules define under one name, and that has changed or depends on
    /// something that has. Both modules must be valid.
    pub fn run(&self, before: &Module, after: &Module) -> Comparison {
        let modules = Sides {
            old: before,
            new: after,
        };
        let plan = plan::plan(modules);
        let decoded = modules.map(DecodedModule::new);
        let context = Context {
            decoded: Sides {
                old: &decoded.old,
                new: &decoded.new,
            },
            plan: &plan,
            seed: self.seed,
            budget: self.budget.unwrap_or(1.0),
            // Few functions get more runs each. The first runs are the same, so what is found among many is found alone too.
            effort: (TOTAL_EFFORT / plan.subjects.len().max(1)).clamp(1, MOST_EFFORT),
        };
        // The longest test starts first.
        let mut tests = Vec::from_iter(plan.main.as_ref().map(Test::Program));
        tests.extend(plan.variables.iter().copied().map(Test::Variable));
        tests.extend(plan.subjects.iter().map(Test::Function));

        let done = AtomicUsize::new(0);
        let mut findings = map_in_parallel(&tests, tests.len() > 1, |test| {
            let finding = match *test {
                Test::Program(main) => program::test(&context, main),
                Test::Variable(variable) => startup::test(&context, variable),
                Test::Function(subject) => search::test(&context, subject),
            };
            if let Some(progress) = self.progress {
                progress(done.fetch_add(1, Ordering::Relaxed) + 1, tests.len());
            }
            finding
        });
        let obstacle_to_main = plan.main.as_ref().and_then(|_| findings[0].obstacle.take());
        // A difference in the whole program says least about where the fault is, so it is told last.
        findings.rotate_left(plan.main.is_some().into());
        Comparison {
            obstacle_to_main,
            ..Comparison::sum_up(before, &plan, findings)
        }
    }
}

impl Comparison {
    fn sum_up(old: &Module, plan: &Plan, findings: Vec<Finding>) -> Self {
        let mut comparison = Self {
            functions: plan.changed.len(),
            variables: plan.variables.len(),
            ..Self::default()
        };
        let mut blocks_run = Set::default();
        let mut obstacles = HashMap::<Global, String>::default();
        let mut suspects = Set::default();
        let mut headlines = Set::default();
        for finding in findings {
            // One fault may show in the tests of several callers, or in two functions that share a variable.
            let difference = finding
                .difference
                .filter(|found| headlines.insert(found.message().to_owned()));
            comparison.differences.extend(difference);
            suspects.extend(finding.subject.filter(|_| finding.suspicion.is_some()));
            comparison.suspicions.extend(finding.suspicion);
            obstacles.extend(finding.subject.zip(finding.obstacle));
            blocks_run.extend(finding.blocks_run);
        }
        let mut reasons = Vec::from_iter(
            plan.variables
                .iter()
                .filter_map(|variable| obstacles.remove(&variable.old)),
        );
        for (&global, obstacle) in &plan.changed {
            let Some(f) = old.function(global) else {
                continue;
            };
            let count = f
                .blocks()
                .filter(|&block| blocks_run.contains(&(global, block)))
                .count();
            comparison.blocks += f.blocks().count();
            comparison.blocks_run += count;
            if count == 0 || suspects.contains(&global) {
                reasons.extend(obstacles.remove(&global).or(obstacle.map(String::from)));
            }
        }
        for reason in reasons {
            *comparison.inconclusive.entry(reason).or_default() += 1;
        }
        comparison
    }

    /// An error for each function or variable that differs, in order: with the inputs, both outcomes and where they part.
    pub fn differences(&self) -> &[Diagnostic] {
        &self.differences
    }

    /// What should make a user wary although it is no difference: new code that did not end, or that little was tested.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = self.suspicions.clone();
        if self.differences.is_empty() && self.percent_run() < LEAST_PERCENT_WITHOUT_WARNING {
            let message = format!(
                "only {}% of the changed blocks ran, so little was tested",
                self.percent_run()
            );
            let help = "a larger `-budget` tries more inputs; the summary says what made runs inconclusive";
            warnings.push(Diagnostic::warning(Code::Behavior, message).help(help));
        }
        warnings
    }

    /// [`coverage`](Self::coverage) as a percentage, rounded down. It is 100 if nothing changed.
    pub fn percent_run(&self) -> usize {
        (100 * self.blocks_run)
            .checked_div(self.blocks)
            .unwrap_or(100)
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
        self.suspicions.extend(other.suspicions);
        self.functions += other.functions;
        self.variables += other.variables;
        self.obstacle_to_main = self.obstacle_to_main.take().or(other.obstacle_to_main);
        self.blocks += other.blocks;
        self.blocks_run += other.blocks_run;
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// The rarer reasons would only make the line long.
        const MOST_REASONS: usize = 6;
        let counted = |count: usize, noun: &str| match count {
            0 => None,
            1 => Some(format!("1 changed {noun}")),
            _ => Some(format!("{count} changed {noun}s")),
        };
        let tested = [
            counted(self.functions, "function"),
            counted(self.variables, "variable"),
        ];
        let tested = match Vec::from_iter(tested.into_iter().flatten()).join(" and ") {
            tested if !tested.is_empty() => tested,
            _ if self.differences.is_empty() => {
                return formatter.write_str("no function changed, so none was tested");
            }
            _ => "the users of what changed".into(),
        };
        let inconclusive = self.inconclusive.values().sum::<usize>();
        let different = self.differences.len();
        write!(
            formatter,
            "tested {tested}: {different} different, {inconclusive} inconclusive"
        )?;
        if inconclusive > 0 {
            let reasons = self.inconclusive().into_iter();
            let mut reasons: Vec<_> = reasons
                .map(|(reason, count)| format!("{count}: {reason}"))
                .collect();
            if reasons.len() > MOST_REASONS {
                reasons.splice(MOST_REASONS.., ["...".to_owned()]);
            }
            write!(formatter, " ({})", reasons.join("; "))?;
        }
        if self.blocks > 0 {
            write!(
                formatter,
                "; {}% of their {} blocks ran",
                self.percent_run(),
                self.blocks
            )?;
        }
        if let Some(obstacle) = &self.obstacle_to_main {
            write!(formatter, "; the run of the whole program met {obstacle}")?;
        }
        Ok(())
    }
}
