//! Runs a pipeline of function and loop passes from text to text, a function at a time.
//!
//! Each body is read, verified, run through the passes and printed while it is in the processor's
//! cache. This path handles success alone. At any fault or warning it gives up, and the caller
//! starts again with the whole module, so that only one path ever decides who is to blame.

use std::io;
use std::ops::ControlFlow;
use std::sync::atomic::AtomicUsize;

use irpipe_ir::FunctionEditor;
use irpipe_ir::internal::Stream;

use super::functions::{Deferred, Worker};
use super::{Manager, Stage};
use crate::{Options, Pipeline, Report, Step, TextJob, TextOutcome};

impl Pipeline {
    /// Does what [`Module::parse`](irpipe_ir::Module::parse) and [`run_with`](Self::run_with) do,
    /// without holding the whole module. Gives nothing if this pipeline cannot be run so, or if the
    /// run would not simply succeed. Passes may have run by then.
    #[doc(hidden)]
    pub fn run_on_text(&self, job: &TextJob) -> Option<TextOutcome> {
        if !self.may_run_on_text(job.options) {
            return None;
        }
        let fused = self.fused_with_plugins();
        let manager = Manager::new(fused.steps(), job.options, &[]);
        if let Some(plugin) = fused.only_plugin() {
            let mut outcome = plugin.run_on_text(fused.steps(), job)?;
            let skipped = outcome.report.skipped_functions();
            manager.note_skipped(0..fused.steps().len(), skipped, &mut outcome.report);
            return Some(outcome);
        }
        let stage = fused.only_stage(job.options)?;
        manager.stream(stage, Stream::open(job.source, job.release)?, job.prints)
    }

    /// Whether [`run_on_text`](Self::run_on_text) would make an attempt, here or in a plugin.
    #[doc(hidden)]
    pub fn may_run_on_text(&self, options: &Options) -> bool {
        options.behavior.is_none()
            && (self.can_stream(options) || self.fused_with_plugins().only_plugin().is_some())
    }

    /// Whether [`run_on_text`](Self::run_on_text) would carry each function through these passes.
    #[doc(hidden)]
    pub fn can_stream(&self, options: &Options) -> bool {
        self.only_stage(options).is_some()
    }

    /// The steps that have work to do, if they are linked function and loop passes in a row.
    fn only_stage(&self, options: &Options) -> Option<Stage> {
        let steps = self.steps();
        let is_idle = |step: &&Step| options.verifies && step.is_verify();
        let start = steps.iter().take_while(is_idle).count();
        let end = steps.len() - steps[start..].iter().rev().take_while(is_idle).count();
        let fits = |step: &Step| step.is_linked() && step.needs_one_function();
        steps[start..end].iter().all(fits).then_some(start..end)
    }
}

impl Manager<'_> {
    fn stream(&self, stage: Stage, stream: Stream, prints: bool) -> Option<TextOutcome> {
        let verifies_input = self.options().verifies_input();
        if verifies_input && !stream.module().verify_interface().is_empty() {
            return None;
        }

        let mut deferred = Deferred::new(stream.module());
        let parts = self.parts_of(stage.clone());
        let first_failing_step = AtomicUsize::new(usize::MAX);
        let run = |worker: &mut Worker, index: usize, f: &mut FunctionEditor| {
            if verifies_input && !f.verify().is_empty() {
                return ControlFlow::Break(());
            }
            worker.on_unit(index, |worker| {
                self.run_parts(&parts, f, &first_failing_step, worker)
            });
            // Whether a global may be removed depends on bodies that are gone.
            if worker.has_failed() || !worker.context.removal_requests.is_empty() {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        };
        let new_worker = || self.worker(deferred.frozen_at);
        let (mut streamed, workers) = stream.run(prints, new_worker, run)?;

        let mut report = Report::default();
        if !stage.is_empty() {
            self.gather(stage.clone(), workers, &mut deferred, &mut report)
                .ok()?;
            self.settle(stage, deferred, &mut streamed.module, &mut report)
                .ok()?;
        }
        let write = Box::new(move |out: &mut dyn io::Write| streamed.write_to(out));
        Some(TextOutcome { report, write })
    }
}
