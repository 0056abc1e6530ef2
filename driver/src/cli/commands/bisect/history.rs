//! A pipeline as one row of invocations, with the means to get the module after any number of them.
//!
//! One search over the whole row takes fewer tests than one for the step and another inside it.

use irpipe_ir::Module;
use irpipe_passes::{Failure, Options, Pipeline, Report, Step};

use crate::cli::job::Job;
use crate::external::is_opt;
use crate::failure::invocation::{Culprit, Invocation, run_limited};
use crate::os::UsageError;

/// The limit under which every invocation runs and is numbered.
const NO_LIMIT: i64 = -1;

pub(super) struct History {
    segments: Vec<Segment>,
    result: Module,
    options: Options,
}

/// Steps that have to run in one go.
struct Segment {
    steps: Pipeline,
    input: Module,
    /// Never empty. The last one ends where the steps do.
    stretches: Vec<Stretch>,
}

/// The work of a segment between two points at which it can be stopped.
enum Stretch {
    /// The invocation with this number, which counts from 1.
    Numbered(usize, Invocation),
    /// The passes that LLVM runs under any limit, with the classes of those from a plugin.
    Required(Vec<String>),
    /// All that is left, with the reason why it cannot be divided if that is worth a note.
    Rest(Option<String>),
}

impl Stretch {
    fn all_in(report: &Report) -> Vec<Self> {
        let numbered = (1..).zip(Invocation::all_in(report));
        let mut stretches = Vec::from_iter(numbered.map(|(number, it)| Self::Numbered(number, it)));
        if stretches.is_empty() {
            stretches.push(Self::Rest(None));
        }
        stretches
    }

    /// The limit that stops a run right after it.
    fn limit(&self) -> i64 {
        match self {
            Self::Numbered(number, _) => *number as i64,
            Self::Required(_) => 0,
            Self::Rest(_) => NO_LIMIT,
        }
    }
}

fn quoted(classes: &[String]) -> String {
    Vec::from_iter(classes.iter().map(|class| format!("`{class}`"))).join(", ")
}

fn or_failure((module, report): (Module, Report)) -> Result<Module, Failure> {
    report.into_result().map(|()| module)
}

impl History {
    /// Runs the whole pipeline once.
    pub fn record(input: &Module, pipeline: &Pipeline, job: &Job) -> Result<Self, Failure> {
        let mut history = Self {
            segments: Vec::new(),
            result: input.clone(),
            options: job.options.clone(),
        };
        let go_together = |first: &Step, second: &Step| {
            first.takes_turns_with(second) || is_opt(first) && is_opt(second)
        };
        for steps in pipeline.steps().chunk_by(go_together) {
            if is_opt(&steps[0]) {
                history.add_llvm_row(steps, job)?;
            } else {
                let steps = Pipeline::from_iter(steps.iter().cloned());
                let (result, report) = run_limited(&steps, &history.result, &job.options, NO_LIMIT);
                let stretches = Stretch::all_in(&report);
                report.into_result()?;
                history.add(steps, stretches, result);
            }
        }
        // Behaviour has been compared, if that was asked for, and need not be in each probe.
        history.options = history.options.check_behavior(None);
        Ok(history)
    }

    fn add(&mut self, steps: Pipeline, stretches: Vec<Stretch>, result: Module) {
        self.segments.push(Segment {
            steps,
            input: std::mem::replace(&mut self.result, result),
            stretches,
        });
    }

    /// Each of LLVM's steps is a segment, as no limit would stop a required one. Its result comes
    /// from the row up to there, in which the steps share analyses.
    fn add_llvm_row(&mut self, row: &[Step], job: &Job) -> Result<(), Failure> {
        let input = self.result.clone();
        for (index, step) in row.iter().enumerate() {
            let so_far = Pipeline::from_iter(row[..=index].iter().cloned());
            let mut result = input.clone();
            so_far
                .run_with(&mut result, &job.options, &[])
                .into_result()?;
            let alone = Pipeline::from_iter([step.clone()]);
            let stretches = self.divide(&alone, &result, job);
            self.add(alone, stretches, result);
        }
        Ok(())
    }

    /// The stretches of one step of LLVM's, which leads from the last result to `result`.
    fn divide(&self, step: &Pipeline, result: &Module, job: &Job) -> Vec<Stretch> {
        let input = &self.result;
        let options = job.options.clone().check_behavior(None);
        let (alone, report) = run_limited(step, input, &options, NO_LIMIT);
        let mut stretches = Stretch::all_in(&report);
        // A step that does something else by itself depends on the analyses of those before it.
        let is_independent = report.failure().is_none() && alone.to_string() == result.to_string();
        if !is_independent || matches!(stretches[..], [Stretch::Rest(_)]) {
            return vec![Stretch::Rest(None)];
        }
        let passes = step.steps()[0].argument().unwrap_or_default();
        let required = job.opt.required_plugin_passes(passes, input);
        if !required.is_empty() {
            let reason = format!(
                "no pass inside is named, since LLVM runs {} under any limit; give each pass a step of its own",
                quoted(&required)
            );
            return vec![Stretch::Required(required), Stretch::Rest(Some(reason))];
        }
        let (only_required, _) = run_limited(step, input, &options, 0);
        if only_required.to_string() != input.to_string() {
            stretches.insert(0, Stretch::Required(required));
        }
        stretches
    }

    /// The number of invocations.
    pub fn len(&self) -> usize {
        self.segments.iter().map(|it| it.stretches.len()).sum()
    }

    /// The segment that goes on after `count` invocations, and how many of its own those include.
    fn position(&self, mut count: usize) -> Option<(&Segment, usize)> {
        for segment in &self.segments {
            if count < segment.stretches.len() {
                return Some((segment, count));
            }
            count -= segment.stretches.len();
        }
        None
    }

    pub fn module_after(&self, count: usize) -> Result<Module, UsageError> {
        let (segment, limit) = match self.position(count) {
            None => return Ok(self.result.clone()),
            Some((segment, 0)) => return Ok(segment.input.clone()),
            Some((segment, done)) => (segment, segment.stretches[done - 1].limit()),
        };
        match or_failure(run_limited(&segment.steps, &segment.input, &self.options, limit)) {
            Ok(module) => Ok(module),
            Err(failure) => Err(UsageError::invalid_input(failure.diagnostics()).with_help(format!(
                "this happened with `{}` stopped after {limit} runs of its passes, though all of it had run well",
                segment.steps
            ))),
        }
    }

    /// "the module after 7 of 300 (gvn on main)"
    pub fn describe(&self, count: usize) -> String {
        let Some((segment, index)) = count
            .checked_sub(1)
            .and_then(|earlier| self.position(earlier))
        else {
            return "the input".into();
        };
        let last = match &segment.stretches[index] {
            Stretch::Numbered(_, Invocation { pass, unit }) => format!("{pass} on {unit}"),
            Stretch::Required(_) => format!("the required passes of {}", segment.steps),
            Stretch::Rest(_) => segment.steps.to_string(),
        };
        format!(
            "the module after {count} of {} runs of a pass ({last})",
            self.len()
        )
    }

    /// The invocation with this number, which counts from 1.
    pub fn culprit(&self, number: usize, job: &Job) -> Culprit<'_> {
        let (segment, index) = self
            .position(number - 1)
            .expect("the number is at most `len`");
        let steps = segment.steps.steps();
        match &segment.stretches[index] {
            Stretch::Numbered(number, invocation) => Culprit::new(
                steps,
                invocation,
                *number,
                &job.opt,
                &job.registry,
                segment.input.release(),
            ),
            Stretch::Required(classes) => {
                let mut note = "only the passes that LLVM never skips had run".to_owned();
                if !classes.is_empty() {
                    note += &format!(", among them {}", quoted(classes));
                }
                Culprit::whole(&steps[0], Some(note))
            }
            Stretch::Rest(reason) => Culprit::whole(&steps[0], reason.clone()),
        }
    }
}
