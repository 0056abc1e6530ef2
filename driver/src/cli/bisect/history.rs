//! A pipeline as one row of invocations, with the means to get the module after any number of them.
//!
//! One search over the whole row takes fewer tests than one for the step and another inside it.

use irpipe_ir::Module;
use irpipe_passes::{Failure, Options, Pipeline, Registry, Report, Step};

use super::invocation::{Culprit, Invocation};
use crate::cli::UsageError;
use crate::limit::PassLimit;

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
    /// Empty for a program or an older plugin that cannot be limited, which counts as one.
    invocations: Vec<Invocation>,
}

impl Segment {
    fn len(&self) -> usize {
        self.invocations.len().max(1)
    }
}

/// Runs `steps` on a copy of `input`, up to their invocation number `limit`.
pub(super) fn run_limited(
    steps: &Pipeline,
    input: &Module,
    options: &Options,
    limit: i64,
) -> (Module, Report) {
    let mut module = input.clone();
    let report = if steps.steps().iter().all(Step::is_linked) {
        steps.run_with(&mut module, options, &[&PassLimit::new(limit)])
    } else {
        steps.run_with(&mut module, &options.clone().bisect_limit(Some(limit)), &[])
    };
    (module, report)
}

impl History {
    /// Runs the whole pipeline once.
    pub fn record(input: &Module, pipeline: &Pipeline, options: &Options) -> Result<Self, Failure> {
        let mut history = Self {
            segments: Vec::new(),
            result: input.clone(),
            options: options.clone(),
        };
        let is_opt = |step: &Step| step.pass().name() == "opt";
        let go_together = |first: &Step, second: &Step| {
            first.takes_turns_with(second) || is_opt(first) && is_opt(second)
        };
        for mut steps in pipeline.steps().chunk_by(go_together) {
            while !steps.is_empty() {
                steps = &steps[history.add_longest(steps)?..];
            }
        }
        // Behaviour has been compared, if that was asked for, and need not be in each probe.
        history.options = history.options.check_behavior(None);
        Ok(history)
    }

    /// Adds as many of the steps as can run together, and returns how many. `opt` refuses some rows of passes.
    fn add_longest(&mut self, steps: &[Step]) -> Result<usize, Failure> {
        let mut length = steps.len();
        loop {
            let steps = Pipeline::from_iter(steps[..length].iter().cloned());
            let (result, report) = run_limited(&steps, &self.result, &self.options, NO_LIMIT);
            match report.failure() {
                Some(failure) if failure.blame().is_none() && length > 1 => length -= 1,
                Some(failure) => return Err(failure.clone()),
                None => {
                    self.segments.push(Segment {
                        steps,
                        input: std::mem::replace(&mut self.result, result),
                        invocations: Invocation::all_in(&report),
                    });
                    return Ok(length);
                }
            }
        }
    }

    /// The number of invocations.
    pub fn len(&self) -> usize {
        self.segments.iter().map(Segment::len).sum()
    }

    /// The segment that goes on after `count` invocations, and how many of its own those include.
    fn position(&self, mut count: usize) -> Option<(&Segment, usize)> {
        for segment in &self.segments {
            if count < segment.len() {
                return Some((segment, count));
            }
            count -= segment.len();
        }
        None
    }

    pub fn module_after(&self, count: usize) -> Result<Module, UsageError> {
        let (segment, limit) = match self.position(count) {
            None => return Ok(self.result.clone()),
            Some((segment, 0)) => return Ok(segment.input.clone()),
            Some(position) => position,
        };
        let (module, report) =
            run_limited(&segment.steps, &segment.input, &self.options, limit as i64);
        match report.failure() {
            None => Ok(module),
            Some(failure) => Err(UsageError::invalid_input(failure.diagnostics()).with_help(format!(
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
        let last = match segment.invocations.get(index) {
            Some(Invocation { pass, unit }) => format!("{pass} on {unit}"),
            None => segment.steps.to_string(),
        };
        format!(
            "the module after {count} of {} runs of a pass ({last})",
            self.len()
        )
    }

    /// The invocation with this number, which counts from 1.
    pub fn culprit(&self, number: usize, registry: &Registry) -> Culprit<'_> {
        let (segment, index) = self
            .position(number - 1)
            .expect("the number is at most `len`");
        Culprit::new(
            segment.steps.steps(),
            segment.invocations.get(index),
            index + 1,
            registry,
        )
    }
}
