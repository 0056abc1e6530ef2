//! Runs a pipeline, and verifies after each pass what that pass changed.
//!
//! Function passes in a row form a stage. They run back to back on each function, while it is in the cache, and
//! functions run in parallel. Threads cannot show: what is said is sorted afterwards, and the failure that is reported
//! is that of the first pass and then the first function, not the first to happen.

pub(crate) mod context;
pub(crate) mod observer;
pub(crate) mod options;
mod panic;
pub(crate) mod report;

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use irpipe_ir::interpret::Compare;
use irpipe_ir::{
    AttributeKind, Code, Diagnostic, Function, FunctionEditor, Global, Map, Module, Place, Site,
    Type,
};
use rayon::prelude::*;

use crate::analysis::Version;
use crate::manager::options::stale_calls;
use crate::registry::Action;
use crate::{
    Event, Failure, Fault, Observer, Options, PassContext, Pipeline, Report, Schedule, Step, Unit,
};

/// About how many instructions a thread takes at a time. A module of one such batch starts no threads.
const BATCH: usize = 2000;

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
        let compares = options.behavior_seed.is_some();
        let mut schedules = observers.iter().map(|observer| observer.schedule());
        let mut manager = Manager {
            run: Arc::new((
                self.steps().to_vec(),
                options.clone().verify(options.verifies || compares),
            )),
            observers,
            schedule: schedules
                .clone()
                .chain(compares.then_some(Schedule::PassByPass))
                .max()
                .unwrap_or_default(),
            is_sequential: schedules.any(|schedule| schedule == Schedule::Sequential),
            input_has_warnings: false,
            input_needs_repair: false,
        };
        let mut report = Report::default();
        report.comparison = compares.then(<_>::default);
        report.failure = manager.run_all(module, &mut report).err();
        report
    }
}

struct Manager<'a> {
    run: Arc<(Vec<Step>, Options)>,
    observers: &'a [&'a dyn Observer],
    schedule: Schedule,
    is_sequential: bool,
    /// Invalid debug info is a pass's fault only if the input's was sound.
    input_has_warnings: bool,
    input_needs_repair: bool,
}

/// What became of one batch of functions in one stage. Steps and functions are given by their index.
struct Outcome {
    context: PassContext,
    failure: Option<((usize, usize), Failure)>,
    declared: Vec<(usize, Global)>,
    skipped: usize,
}

impl Manager<'_> {
    fn steps(&self) -> &[Step] {
        &self.run.0
    }

    fn options(&self) -> &Options {
        &self.run.1
    }

    fn run_all(&mut self, module: &mut Module, report: &mut Report) -> Result<(), Failure> {
        if self.options().verifies {
            self.verify_input(module, report)?;
        }
        let is_one_stage =
            |first: &Step, second: &Step| match (&first.entry.action, &second.entry.action) {
                _ if self.schedule == Schedule::PassByPass => false,
                (Action::External(first), Action::External(second)) => Arc::ptr_eq(first, second),
                (first, second) => first.is_on_functions() && second.is_on_functions(),
            };
        let mut start = 0;
        for steps in self.steps().chunk_by(is_one_stage) {
            let stage = start..start + steps.len();
            start = stage.end;
            if steps[0].entry.action.is_on_functions() && self.schedule != Schedule::PassByPass {
                self.run_on_functions(stage, module, report)?;
            } else {
                self.run_on_module(stage, module, report)?;
            }
        }
        Ok(())
    }

    fn verify_input(&mut self, module: &Module, report: &mut Report) -> Result<(), Failure> {
        let mut faults = module.verify();
        if self
            .steps()
            .first()
            .is_some_and(|first| first.pass().accepts_broken_dominance)
        {
            self.input_needs_repair = faults
                .extract_if(.., |fault| fault.code() == Code::Dominance)
                .count()
                > 0;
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

    /// Lays what the verifier found after a step to that step.
    fn judge(&self, step: usize, mut faults: Vec<Diagnostic>) -> Result<(), Failure> {
        faults.retain(|fault| {
            fault.code() != Code::DebugInfo || fault.is_error() || !self.input_has_warnings
        });
        if faults.is_empty() {
            Ok(())
        } else if step == 0
            && self.input_needs_repair
            && faults.iter().all(|fault| fault.code() == Code::Dominance)
        {
            let note = format!("`{}` cannot mend this", self.steps()[step]);
            Err(Failure::new(
                None,
                faults.into_iter().map(|fault| fault.note(&note)).collect(),
            ))
        } else {
            Err(Failure::of_pass(
                &self.steps()[step],
                Fault::BrokeIr,
                faults,
            ))
        }
    }

    /// Whether what a step leaves has to be verified.
    fn must_verify(&self, step: usize, changed: bool) -> bool {
        self.options().verifies && (changed || step == 0 && self.input_needs_repair)
    }

    fn failure(&self, step: usize, unit: Unit, stop: panic::Stop) -> Failure {
        let error = match unit {
            Unit::Module(module) => module.locate(stop.error),
            Unit::Function(f) => f.locate(stop.error),
        };
        Failure::of_pass(&self.steps()[step], stop.fault, vec![error]).raised_at(stop.raised_at)
    }

    /// Every observer is asked, whatever the others say.
    fn before(&self, step: usize, unit: Unit, context: &mut PassContext) -> bool {
        self.observers
            .iter()
            .filter(|observer| !observer.before(&self.steps()[step], unit, context))
            .count()
            == 0
    }

    fn after(
        &self,
        step: usize,
        unit: Unit,
        changed: bool,
        context: &mut PassContext,
    ) -> Result<(), Failure> {
        let outcome = self
            .observers
            .iter()
            .try_for_each(|observer| observer.after(&self.steps()[step], unit, changed, context));
        outcome.map_err(|error| {
            self.failure(
                step,
                unit,
                panic::Stop {
                    fault: Fault::Rejected,
                    error,
                    raised_at: None,
                },
            )
        })
    }

    /// Moves what was said up to the step `last` into the report, by function and then by step.
    fn collect<'c>(
        &self,
        contexts: impl Iterator<Item = &'c mut PassContext>,
        last: usize,
        report: &mut Report,
    ) {
        let mut events = Vec::new();
        for context in contexts {
            events.extend(
                context
                    .events
                    .drain(..)
                    .filter(|&((step, _), _)| step <= last),
            );
            for (step, what, amount) in context.counts.drain(..).filter(|&(step, ..)| step <= last)
            {
                report.count(self.steps()[step].pass().name(), what, amount);
            }
        }
        events.sort_by_key(|&((_, function), _)| function);
        report
            .events
            .extend(events.into_iter().map(|(_, event)| event));
    }

    /// Runs a stage that observers see as one change to the whole module.
    fn run_on_module(
        &self,
        stage: Range<usize>,
        module: &mut Module,
        report: &mut Report,
    ) -> Result<(), Failure> {
        let first = stage.start;
        let last = stage.end - 1;
        let mut context = PassContext::new(&self.run);
        context.place = (first, 0);
        let is_wanted = self.before(first, Unit::Module(module), &mut context);
        self.collect([&mut context].into_iter(), last, report);
        if !is_wanted {
            return Ok(());
        }
        let is_read_only = self.steps()[stage.clone()]
            .iter()
            .all(|step| step.pass().is_read_only());
        let before = (!is_read_only).then(|| Snapshot::new(module));
        // Invalid IR has no behaviour to keep.
        let is_comparable = !is_read_only && (first > 0 || !self.input_needs_repair);
        let original = self
            .options()
            .behavior_seed
            .filter(|_| is_comparable)
            .map(|seed| (module.clone(), seed));
        let outcome = match &self.steps()[first].entry.action {
            Action::Module(run) => match panic::catch(|| run(module, &mut context)) {
                Ok(()) => before
                    .as_ref()
                    .map_or(Ok(()), |before| self.verify_changes(first, before, module)),
                Err(stop) => Err(self.failure(first, Unit::Module(module), stop)),
            },
            Action::External(external) => {
                report.absorb(external.run(&self.steps()[stage], module, self.options()))
            }
            _ => self.run_on_functions(stage, module, report),
        };
        let outcome = match original {
            Some((original, seed)) => {
                outcome.and_then(|()| self.compare(first, &original, module, seed, report))
            }
            None => outcome,
        };
        let changed = || {
            !self.observers.is_empty()
                && before.is_some_and(|before| before != Snapshot::new(module))
        };
        let outcome =
            outcome.and_then(|()| self.after(last, Unit::Module(module), changed(), &mut context));
        self.collect([&mut context].into_iter(), last, report);
        outcome
    }

    fn compare(
        &self,
        step: usize,
        before: &Module,
        after: &Module,
        seed: u64,
        report: &mut Report,
    ) -> Result<(), Failure> {
        let step = &self.steps()[step];
        let progress = |done, total| {
            self.observers
                .iter()
                .for_each(|observer| observer.tested(step, done, total))
        };
        let comparison = Compare::new()
            .seed(seed)
            .progress(&progress)
            .run(before, after);
        let differences = comparison.differences().to_vec();
        report.comparison.get_or_insert_default().merge(comparison);
        if differences.is_empty() {
            Ok(())
        } else {
            Err(Failure::of_pass(step, Fault::Rejected, differences))
        }
    }

    fn verify_changes(
        &self,
        step: usize,
        before: &Snapshot,
        module: &Module,
    ) -> Result<(), Failure> {
        if !self.options().verifies {
            return Ok(());
        }
        let after = Snapshot::new(module);
        if self.must_verify(
            step,
            after.revision != before.revision || !after.globals.keys().eq(before.globals.keys()),
        ) {
            self.judge(step, module.verify())?;
            let is_retyped = |global| {
                before
                    .globals
                    .get(&global)
                    .is_some_and(|old| old.0 != after.globals[&global].0)
            };
            return self.judge(step, stale_calls(module, is_retyped));
        }
        let changed: Vec<Function> = module
            .functions()
            .filter(|f| before.globals[&f.as_global()].1 != Some(Version::of(f)))
            .collect();
        let faults = match changed
            .iter()
            .map(Function::instruction_capacity)
            .sum::<usize>()
            > BATCH
        {
            true => changed.par_iter().flat_map_iter(Function::verify).collect(),
            false => changed.iter().flat_map(Function::verify).collect(),
        };
        self.judge(step, faults)
    }

    fn run_on_functions(
        &self,
        stage: Range<usize>,
        module: &mut Module,
        report: &mut Report,
    ) -> Result<(), Failure> {
        let globals = module.globals().count();
        let first_failing_step = AtomicUsize::new(usize::MAX);
        let mut outcomes: Vec<Outcome> = module.edit_functions(|editors| {
            let run = |batch| self.run_on_batch(stage.clone(), batch, &first_failing_step);
            let editors: Vec<_> = editors.into_iter().enumerate().collect();
            let size: usize = editors.iter().map(|(_, f)| f.instruction_capacity()).sum();
            if size <= BATCH || self.is_sequential {
                vec![run(editors)]
            } else {
                batches(editors).par_bridge().map(run).collect()
            }
        });

        self.collect(
            outcomes.iter_mut().map(|outcome| &mut outcome.context),
            first_failing_step.into_inner(),
            report,
        );
        let failures = outcomes
            .iter_mut()
            .filter_map(|outcome| outcome.failure.take());
        if let Some((_, failure)) = failures.min_by_key(|&(place, _)| place) {
            return Err(failure);
        }
        report.skip(outcomes.iter().map(|outcome| outcome.skipped).sum());

        if self.options().verifies && module.globals().count() != globals {
            let faults = module.verify_interface();
            let is_faulty = |global| {
                faults
                    .iter()
                    .flat_map(Diagnostic::labels)
                    .any(|label| *label.site() == Site::Global(global))
            };
            let declared = outcomes.iter().flat_map(|outcome| &outcome.declared);
            let culprit = declared.min_by_key(|&&(step, global)| (!is_faulty(global), step));
            self.judge(culprit.map_or(stage.end - 1, |&(step, _)| step), faults)?;
        }
        Ok(())
    }

    fn run_on_batch(
        &self,
        stage: Range<usize>,
        batch: Vec<(usize, FunctionEditor)>,
        first_failing_step: &AtomicUsize,
    ) -> Outcome {
        let mut outcome = Outcome {
            context: PassContext::new(&self.run),
            failure: None,
            declared: Vec::new(),
            skipped: 0,
        };
        for (function, mut f) in batch {
            let is_optnone = !self.options().ignores_optnone
                && f.info()
                    .attributes(Place::Function)
                    .has(AttributeKind::OptimizeNone);
            let skips = |step: usize| is_optnone && !self.steps()[step].pass().required;
            outcome.skipped += usize::from(stage.clone().any(skips));
            // Steps up to the first that fails run on every function, so which failure is the first is never in doubt.
            for step in stage
                .clone()
                .take_while(|&step| step <= first_failing_step.load(Ordering::Relaxed))
            {
                outcome.context.place = (step, function);
                let declared = f.declarations().len();
                let result = if skips(step) {
                    Ok(())
                } else {
                    self.run_on_function(step, &mut f, &mut outcome.context)
                };
                outcome.declared.extend(
                    f.declarations()[declared..]
                        .iter()
                        .map(|&global| (step, global)),
                );
                if let Err(failure) = result {
                    first_failing_step.fetch_min(step, Ordering::Relaxed);
                    if outcome
                        .failure
                        .as_ref()
                        .is_none_or(|(earlier, _)| (step, function) < *earlier)
                    {
                        outcome.failure = Some(((step, function), failure));
                    }
                }
            }
            outcome.context.cache.clear();
        }
        outcome
    }

    fn run_on_function(
        &self,
        step: usize,
        f: &mut FunctionEditor,
        context: &mut PassContext,
    ) -> Result<(), Failure> {
        if !self.before(step, Unit::Function(f), context) {
            return Ok(());
        }
        let outcome = match self.steps()[step].entry.action {
            Action::Function(run, name) => {
                if !self.steps()[step].pass().is_read_only() {
                    f.compact();
                }
                f.set_pass(Some(name));
                let before = f.revision();
                panic::catch(|| run(f, context).and_then(|()| f.set_current_location(None)))
                    .map(|()| f.revision() != before)
            }
            Action::Analysis(analysis, verb) => {
                panic::catch(|| analysis.apply(verb, f, context)).map(|()| false)
            }
            Action::Module(_) | Action::External(_) => {
                unreachable!("a stage holds passes of one kind")
            }
        };
        let changed = outcome.map_err(|stop| self.failure(step, Unit::Function(f), stop))?;
        if self.must_verify(step, changed) {
            self.judge(step, f.verify())?;
        }
        self.after(step, Unit::Function(f), changed, context)
    }
}

/// Large functions come first, so that none is left to run alone at the end. Small ones keep their order in memory.
fn batches(
    mut editors: Vec<(usize, FunctionEditor)>,
) -> impl Iterator<Item = Vec<(usize, FunctionEditor)>> + Send {
    let mut large: Vec<_> = editors
        .extract_if(.., |(_, f)| f.instruction_capacity() >= BATCH)
        .collect();
    large.sort_by_key(|(_, f)| Reverse(f.instruction_capacity()));
    let mut editors = large.into_iter().chain(editors);
    std::iter::from_fn(move || {
        let mut batch = Vec::new();
        let mut size = 0;
        while size < BATCH
            && let Some(next) = editors.next()
        {
            size += next.1.instruction_capacity() + 1;
            batch.push(next);
        }
        (!batch.is_empty()).then_some(batch)
    })
}

/// Enough of a module to tell afterwards what has changed.
#[derive(PartialEq, Eq)]
struct Snapshot {
    revision: u64,
    globals: Map<Global, (Type, Option<Version>)>,
}

impl Snapshot {
    fn new(module: &Module) -> Self {
        let version = |global| {
            (
                global,
                (
                    module.global(global).value_type(),
                    module.function(global).as_ref().map(Version::of),
                ),
            )
        };
        Self {
            revision: module.revision(),
            globals: module.globals().map(version).collect(),
        }
    }
}
