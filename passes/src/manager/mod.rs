//! Runs a pipeline, and verifies after each pass what that pass changed.
//!
//! The pipeline is cut into *stages*, each of which is run by the file for its level:
//!
//! | Stage | File | Order |
//! | --- | --- | --- |
//! | one module pass, or a plugin's passes in a row | `modules.rs` | once |
//! | one `cgscc(...)` | `components.rs` | callees first, in parallel where neither calls the other |
//! | function and loop passes in a row | `functions.rs`, `loops.rs` | back to back on each function, in parallel |
//!
//! A first stage of the last kind can also run while a text is being read, in `stream.rs`.
//!
//! This file has what the levels share: calling a pass, telling the observers, and laying a fault
//! to a step. Threads cannot show. What is said is sorted afterwards, and the failure that is
//! reported is that of the first pass and then the first function, not the first to happen.

mod components;
mod functions;
mod loops;
mod modules;
pub(crate) mod observer;
mod stream;

use std::ops::Range;
use std::sync::Arc;

use irpipe_ir::{AttributeKind, Code, Diagnostic, Function, Module, Place};

use crate::context::RunState;
use crate::context::panic::Stop;
use crate::registry::Action;
use crate::{
    Event, Failure, Fault, Observer, Options, PassContext, Pipeline, Report, Schedule, Step, Unit,
};

impl Pipeline {
    /// Verifies the module, then runs the passes and verifies after each.
    pub fn run(&self, module: &mut Module) -> Report {
        self.run_with(module, &Options::default(), &[])
    }

    /// As [`run`](Self::run), with other options and with observers.
    pub fn run_with(
        &self,
        module: &mut Module,
        options: &Options,
        observers: &[&dyn Observer],
    ) -> Report {
        // Whoever watches or compares is to see each pass by itself.
        let is_watched = !observers.is_empty() || options.behavior.is_some();
        let fused = (!is_watched).then(|| self.fused_with_plugins());
        let steps = fused.as_ref().unwrap_or(self).steps();

        let mut report = Report::default();
        report.verdicts = options.behavior.is_some().then(Vec::new);
        report.failure = Manager::new(steps, options, observers)
            .run(module, &mut report)
            .err();
        report
    }
}

/// The indices of the steps of one stage.
type Stage = Range<usize>;

struct Manager<'a> {
    steps: &'a [Step],
    run: Arc<RunState>,
    observers: &'a [&'a dyn Observer],
    is_pass_by_pass: bool,
    is_sequential: bool,
    /// Invalid debug info is a pass's fault only if the input's was sound.
    input_has_warnings: bool,
    /// The input has faults of dominance, which the first pass has promised to mend.
    input_needs_repair: bool,
}

impl<'a> Manager<'a> {
    fn new(steps: &'a [Step], options: &Options, observers: &'a [&'a dyn Observer]) -> Self {
        // Behaviour is compared round each pass, and only valid IR has any.
        let compares = options.behavior.is_some();
        let options = options.clone().verify(options.verifies || compares);
        let is_asked_for = |schedule| {
            observers
                .iter()
                .any(|observer| observer.schedule() == schedule)
        };
        Self {
            steps,
            run: Arc::new(RunState {
                steps: steps.iter().map(Step::settings).collect(),
                options,
                ..RunState::default()
            }),
            observers,
            is_pass_by_pass: compares || is_asked_for(Schedule::PassByPass),
            is_sequential: is_asked_for(Schedule::Sequential),
            input_has_warnings: false,
            input_needs_repair: false,
        }
    }

    fn step(&self, index: usize) -> &Step {
        &self.steps[index]
    }

    fn options(&self) -> &Options {
        &self.run.options
    }

    fn run(&mut self, module: &mut Module, report: &mut Report) -> Result<(), Failure> {
        if self.options().verifies_input() {
            self.verify_input(module, report)?;
        }
        self.run_stages(0..self.steps.len(), module, report)
    }

    fn run_stages(
        &self,
        steps: Range<usize>,
        module: &mut Module,
        report: &mut Report,
    ) -> Result<(), Failure> {
        for stage in self.split(steps, |first, second| self.share_a_stage(first, second)) {
            let is_on_whole_module = matches!(
                self.step(stage.start).entry.action,
                Action::Module(_) | Action::External(_)
            );
            if is_on_whole_module || self.is_pass_by_pass {
                self.run_as_one_change(stage, module, report)?;
            } else {
                self.run_in_parallel(stage, module, report)?;
            }
        }
        Ok(())
    }

    /// Runs a stage of call-graph, function or loop passes.
    fn run_in_parallel(
        &self,
        stage: Stage,
        module: &mut Module,
        report: &mut Report,
    ) -> Result<(), Failure> {
        let mut deferred = functions::Deferred::new(module);
        if self.step(stage.start).nesting.cgscc.is_some() {
            self.run_on_call_graph(stage.clone(), module, &mut deferred, report)?;
        } else {
            let all = Vec::from_iter(module.globals());
            self.run_on_functions(stage.clone(), &all, module, &mut deferred, report)?;
        }
        self.settle(stage, deferred, module, report)
    }

    /// Cuts steps into runs in which each `belongs_with` the one before.
    fn split(&self, steps: Stage, belongs_with: impl Fn(&Step, &Step) -> bool) -> Vec<Stage> {
        let mut start = steps.start;
        let to_range = |run: &[Step]| {
            start += run.len();
            start - run.len()..start
        };
        self.steps[steps]
            .chunk_by(belongs_with)
            .map(to_range)
            .collect()
    }

    fn share_a_stage(&self, first: &Step, second: &Step) -> bool {
        let is_in_cgscc = first.nesting.cgscc.is_some() || second.nesting.cgscc.is_some();
        let may_be_fused = first.takes_turns_with(second) || !self.is_pass_by_pass;
        match (&first.entry.action, &second.entry.action) {
            (Action::External(first), Action::External(second)) => {
                may_be_fused && Arc::ptr_eq(first, second)
            }
            (Action::External(_), _) | (_, Action::External(_)) => false,
            _ if is_in_cgscc => first.nesting.cgscc == second.nesting.cgscc,
            (first, second) => may_be_fused && first.is_on_functions() && second.is_on_functions(),
        }
    }

    fn verify_input(&mut self, module: &Module, report: &mut Report) -> Result<(), Failure> {
        let mut faults = module.verify();
        if self
            .steps
            .first()
            .is_some_and(|first| first.pass().accepts_broken_dominance)
        {
            let count = faults.len();
            faults.retain(|fault| fault.code() != Code::Dominance);
            self.input_needs_repair = faults.len() < count;
        }
        if faults.iter().any(Diagnostic::is_error) {
            return Err(Failure::new(None, faults));
        }
        self.input_has_warnings = !faults.is_empty();
        report
            .events
            .extend(faults.into_iter().map(Event::Diagnostic));
        Ok(())
    }

    /// Whether what a step leaves has to be verified.
    fn must_verify(&self, step: usize, has_changed: bool) -> bool {
        let had_to_repair = step == 0 && self.input_needs_repair;
        self.options().verifies && (has_changed || had_to_repair)
    }

    /// Lays what the verifier found after a step to that step.
    fn judge(&self, step: usize, mut faults: Vec<Diagnostic>) -> Result<(), Failure> {
        let may_be_inherited =
            |fault: &Diagnostic| fault.code() == Code::DebugInfo && !fault.is_error();
        faults.retain(|fault| !(self.input_has_warnings && may_be_inherited(fault)));
        if faults.is_empty() {
            return Ok(());
        }
        if step == 0
            && self.input_needs_repair
            && faults.iter().all(|fault| fault.code() == Code::Dominance)
        {
            let note = format!("`{}` cannot mend this", self.step(step));
            return Err(Failure::new(
                None,
                faults.into_iter().map(|fault| fault.note(&note)).collect(),
            ));
        }
        Err(Failure::of_pass(self.step(step), Fault::BrokeIr, faults))
    }

    /// Whether a step leaves this function alone because it is `optnone`.
    fn skips(&self, step: usize, f: &Function) -> bool {
        !self.step(step).pass().required && !self.options().ignores_optnone && is_optnone(f)
    }

    /// The failure of a step that did not finish its work on `unit`.
    fn failure(&self, step: usize, unit: Unit, stop: Stop) -> Failure {
        let error = match unit {
            Unit::Module(module) => module.locate(stop.error),
            Unit::Function(f) | Unit::Loop(f, _) => f.locate(stop.error),
            Unit::Component(functions) => {
                let is_named =
                    |f: &&&Function| stop.error.function() == Some(&f.display(f.as_global()));
                functions
                    .iter()
                    .find(is_named)
                    .unwrap_or(&functions[0])
                    .locate(stop.error)
            }
        };
        if error.code() == Code::UserError {
            return Failure::new(
                None,
                vec![error.note(format!("`{}` says this", self.step(step)))],
            );
        }
        Failure::of_pass(self.step(step), stop.fault, vec![error]).raised_at(stop.raised_at)
    }

    /// Whether a step is to run. Every observer is asked, whatever the others say.
    fn before(&self, step: usize, unit: Unit, context: &mut PassContext) -> bool {
        let mut is_wanted = true;
        for observer in self.observers {
            is_wanted &= observer.before(self.step(step), unit, context);
        }
        is_wanted
    }

    fn after(
        &self,
        step: usize,
        unit: Unit,
        has_changed: bool,
        context: &mut PassContext,
    ) -> Result<(), Failure> {
        for observer in self.observers {
            if let Err(error) = observer.after(self.step(step), unit, has_changed, context) {
                return Err(self.failure(
                    step,
                    unit,
                    Stop {
                        fault: Fault::Rejected,
                        error,
                        raised_at: None,
                    },
                ));
            }
        }
        Ok(())
    }

    /// Moves what was said up to the step `last` into the report, by function and then by step.
    fn collect<'c>(
        &self,
        contexts: impl IntoIterator<Item = &'c mut PassContext>,
        last: usize,
        report: &mut Report,
    ) {
        let mut events = Vec::new();
        for context in contexts {
            events.extend(
                context
                    .events
                    .drain(..)
                    .filter(|(position, _)| position.step <= last),
            );
            for count in context.counts.drain(..).filter(|count| count.step <= last) {
                report.count(
                    self.step(count.step).pass().name(),
                    count.what,
                    count.amount,
                );
            }
        }
        events.sort_by_key(|(position, _)| position.unit);
        report
            .events
            .extend(events.into_iter().map(|(_, event)| event));
    }

    /// Notes that the steps of a stage which are not required have left `count` functions alone.
    fn note_skipped(&self, stage: Stage, count: usize, report: &mut Report) {
        report.skip(count);
        if count == 0 {
            return;
        }
        for step in &self.steps[stage] {
            if !step.pass().required && step.pass().level() != crate::Level::Module {
                report.skipping_passes.insert(step.pass().name().to_owned());
            }
        }
    }
}

fn is_optnone(f: &Function) -> bool {
    f.info()
        .attributes(Place::Function)
        .has(AttributeKind::OptimizeNone)
}
