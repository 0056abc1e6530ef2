//! Runs function passes: all steps of a stage back to back on each function, while it is in the
//! processor's cache, and many functions at once. Call-graph passes share the part that spreads
//! work over threads and gathers the results.

use std::sync::atomic::{AtomicUsize, Ordering};

use irpipe_ir::internal::{batches, map_in_parallel, map_largest_first, prefetch};
use irpipe_ir::{Diagnostic, Function, FunctionEditor, Global, Module, Site};

use super::{Manager, Stage};
use crate::context::panic;
use crate::context::{BATCH, Position};
use crate::registry::Action;
use crate::utilities::remove_unused_globals;
use crate::{Failure, PassContext, Report, Unit};

/// What one thread gathers while it runs one batch.
pub(super) struct Worker {
    pub(super) context: PassContext,
    /// The failure of the first step, and then the first unit.
    failure: Option<(Position, Failure)>,
    pub(super) declarations: Vec<Declaration>,
    pub(super) skipped_functions: usize,
}

impl Worker {
    /// Does `work` on the function or component with this index.
    pub(super) fn on_unit(&mut self, index: usize, work: impl FnOnce(&mut Self)) {
        self.context.position.unit = index;
        work(self);
        self.context.cache.clear();
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    pub(super) fn fail(&mut self, failure: Failure) {
        let position = self.context.position;
        if self
            .failure
            .as_ref()
            .is_none_or(|(earlier, _)| position < *earlier)
        {
            self.failure = Some((position, failure));
        }
    }

    /// Notes that the running step has declared what `f` has from its declaration number `first`
    /// on.
    pub(super) fn note_declarations(&mut self, f: &FunctionEditor, first: usize) {
        let step = self.context.position.step;
        self.declarations.extend(
            f.declarations()[first..]
                .iter()
                .map(|&global| Declaration { step, global }),
        );
    }
}

/// A global, and the step that declared it.
pub(super) struct Declaration {
    step: usize,
    global: Global,
}

/// What the passes of a stage have done or asked for beyond their own bodies. It is dealt with when
/// the stage ends.
pub(super) struct Deferred {
    /// The module's change count when the stage began.
    pub(super) frozen_at: u64,
    interface: (u64, usize),
    declarations: Vec<Declaration>,
    removal_requests: Vec<Global>,
    /// For each run of steps, by its first, how many functions it has skipped.
    skipped_functions: irpipe_ir::Map<Stage, usize>,
}

impl Deferred {
    pub(super) fn new(module: &Module) -> Self {
        Self {
            frozen_at: module.change_count(),
            interface: interface_version(module),
            declarations: Vec::new(),
            removal_requests: Vec::new(),
            skipped_functions: Default::default(),
        }
    }
}

/// This differs once a global has been added or described anew.
fn interface_version(module: &Module) -> (u64, usize) {
    (module.revision(), module.global_capacity())
}

impl Manager<'_> {
    /// Runs function and loop passes on those of `functions` that have a body.
    pub(super) fn run_on_functions(
        &self,
        stage: Stage,
        functions: &[Global],
        module: &mut Module,
        deferred: &mut Deferred,
        report: &mut Report,
    ) -> Result<(), Failure> {
        let parts = self.parts_of(stage.clone());
        let first_failing_step = AtomicUsize::new(usize::MAX);
        // An observer, and the caller after the last pass, are to see the handles that a pass left.
        let may_compact = self.observers.is_empty() && stage.end < self.steps.len();
        let workers = module.edit_together(functions, |editors| {
            let run = |mut f: FunctionEditor, worker: &mut Worker| {
                let revision = f.revision();
                prefetch(&f);
                self.run_parts(&parts, &mut f, &first_failing_step, worker);
                if may_compact && f.revision() != revision && !worker.has_failed() {
                    f.compact_for_storage();
                }
            };
            self.spread(
                editors,
                |f| f.instruction_capacity(),
                deferred.frozen_at,
                run,
            )
        });
        self.gather(stage, workers, deferred, report)
    }

    /// Cuts a stage into *parts*: each is one step, or the steps of one `loop(...)`.
    pub(super) fn parts_of(&self, stage: Stage) -> Vec<Stage> {
        self.split(stage, |first, second| {
            first.nesting.loops.is_some() && first.nesting.loops == second.nesting.loops
        })
    }

    /// Runs each part of a stage on one function.
    pub(super) fn run_parts(
        &self,
        parts: &[Stage],
        f: &mut FunctionEditor,
        first_failing_step: &AtomicUsize,
        worker: &mut Worker,
    ) {
        let mut steps = parts.iter().cloned().flatten();
        worker.skipped_functions += usize::from(steps.any(|step| self.skips(step, f)));
        for part in parts {
            // Steps up to the first that fails run on every function, so which failure is the first
            // is never in doubt.
            if part.start > first_failing_step.load(Ordering::Relaxed) {
                return;
            }
            worker.context.position.step = part.start;
            let outcome = match self.step(part.start).entry.action {
                Action::Loop(..) => self.run_on_loops(part.clone(), f, worker),
                _ if self.skips(part.start, f) => Ok(()),
                _ => self.run_on_function(part.start, f, worker),
            };
            if let Err(failure) = outcome {
                first_failing_step.fetch_min(worker.context.position.step, Ordering::Relaxed);
                return worker.fail(failure);
            }
        }
    }

    fn run_on_function(
        &self,
        step: usize,
        f: &mut FunctionEditor,
        worker: &mut Worker,
    ) -> Result<(), Failure> {
        let context = &mut worker.context;
        // An observer is to see the handles that the pass gets.
        if !self.step(step).pass().is_read_only() {
            f.compact();
        }
        if !self.before(step, Unit::Function(f), context) {
            return Ok(());
        }
        let revision = f.revision();
        let declared = f.declarations().len();

        let outcome = match self.step(step).entry.action {
            Action::Function(run, name) => f.run_as(name, |f| panic::catch(|| run(f, context))),
            Action::Analysis(analysis, verb) => panic::catch(|| analysis.apply(verb, f, context)),
            _ => unreachable!("other passes are in stages of their own"),
        };
        outcome.map_err(|stop| self.failure(step, Unit::Function(f), stop))?;
        forget_location(f);
        worker.note_declarations(f, declared);

        let has_changed = f.revision() != revision;
        if self.must_verify(step, has_changed) {
            self.judge(step, f.verify())?;
        }
        self.after(step, Unit::Function(f), has_changed, &mut worker.context)
    }

    /// Calls `run` on each unit, in batches on all threads. `size` is about how many instructions a
    /// unit has.
    pub(super) fn spread<U: Send>(
        &self,
        units: Vec<U>,
        size: impl Fn(&U) -> usize,
        frozen_at: u64,
        run: impl Fn(U, &mut Worker) + Sync,
    ) -> Vec<Worker> {
        let sizes = Vec::from_iter(units.iter().map(size));
        let is_shared = !self.is_sequential && sizes.iter().sum::<usize>() > BATCH;
        let batch_size = if is_shared { BATCH } else { usize::MAX };
        let mut units = units.into_iter().enumerate();
        let take_batch = |sizes: &[usize]| {
            let members = Vec::from_iter(units.by_ref().take(sizes.len()));
            (members, sizes.iter().sum())
        };
        let batches = batches(&sizes, batch_size, |size| size + 1);
        let batches = batches.into_iter().map(take_batch).collect();

        let run_batch = |(): &mut (), (members, _): (Vec<_>, usize)| {
            let mut worker = self.worker(frozen_at);
            for (index, unit) in members {
                worker.on_unit(index, |worker| run(unit, worker));
            }
            worker
        };
        map_largest_first(batches, is_shared, |&(_, size)| size, || (), run_batch)
    }

    pub(super) fn worker(&self, frozen_at: u64) -> Worker {
        Worker {
            context: PassContext::new(&self.run, Some(frozen_at)),
            failure: None,
            declarations: Vec::new(),
            skipped_functions: 0,
        }
    }

    /// Puts what the workers have found in order, and returns the first failure.
    pub(super) fn gather(
        &self,
        stage: Stage,
        mut workers: Vec<Worker>,
        deferred: &mut Deferred,
        report: &mut Report,
    ) -> Result<(), Failure> {
        let failures = workers
            .iter_mut()
            .filter_map(|worker| worker.failure.take());
        let first_failure = failures.min_by_key(|(position, _)| *position);
        let last_step = first_failure
            .as_ref()
            .map_or(usize::MAX, |(position, _)| position.step);
        self.collect(
            workers.iter_mut().map(|worker| &mut worker.context),
            last_step,
            report,
        );
        if let Some((_, failure)) = first_failure {
            return Err(failure);
        }
        for worker in workers {
            deferred.declarations.extend(worker.declarations);
            deferred
                .removal_requests
                .extend(worker.context.removal_requests);
            *deferred.skipped_functions.entry(stage.clone()).or_default() +=
                worker.skipped_functions;
        }
        Ok(())
    }

    /// Verifies the globals that a stage has declared, and removes those that it has asked to be
    /// rid of.
    pub(super) fn settle(
        &self,
        stage: Stage,
        deferred: Deferred,
        module: &mut Module,
        report: &mut Report,
    ) -> Result<(), Failure> {
        let last = stage.end - 1;
        for (steps, count) in deferred.skipped_functions {
            self.note_skipped(steps, count, report);
        }
        if self.options().verifies && interface_version(module) != deferred.interface {
            let faults = module.verify_interface();
            let sites = || {
                faults
                    .iter()
                    .flat_map(Diagnostic::labels)
                    .map(|label| label.site())
            };
            let is_faulty = |global| sites().any(|site| *site == Site::Global(global));
            // The first step that declared a faulty global is the culprit, or else the first that
            // declared any.
            let culprit = deferred
                .declarations
                .iter()
                .min_by_key(|it| (!is_faulty(it.global), it.step));
            self.judge(culprit.map_or(last, |declaration| declaration.step), faults)?;
        }
        let outcome =
            panic::catch(|| remove_unused_globals(module, &deferred.removal_requests).map(drop));
        outcome.map_err(|stop| self.failure(last, Unit::Module(module), stop))
    }
}

/// A location that one pass has set for its new instructions must not carry over to the next.
pub(super) fn forget_location(f: &mut FunctionEditor) {
    f.set_current_location(None)
        .expect("only a location can be refused");
}

/// The faults of each function.
pub(super) fn verify_each(functions: &[&Function]) -> Vec<Vec<Diagnostic>> {
    let size: usize = functions.iter().map(|f| f.instruction_capacity()).sum();
    map_in_parallel(functions, size > BATCH, |f| f.verify())
}
