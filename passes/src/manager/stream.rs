//! Runs a pipeline from text to text, with its first stage a function at a time.
//!
//! Each body is read, verified and run through the leading function and loop passes while it is in
//! the processor's cache. If those are all, it is printed then too. Otherwise it joins the module
//! that the later stages get.
//!
//! This path handles success alone. At any fault or warning it gives up, and the caller starts
//! again with the whole module, so that only one path ever decides who is to blame.

use std::io;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::AtomicUsize;

use irpipe_ir::FunctionEditor;
use irpipe_ir::internal::{Destination, Stream, Streamed};

use super::functions::{Deferred, Worker};
use super::{Manager, Stage};
use crate::{Options, Pipeline, Report, Step, TextJob, TextOutcome};

impl Pipeline {
    /// Does what [`Module::parse`](irpipe_ir::Module::parse) and [`run_with`](Self::run_with) do,
    /// without holding the whole input. Gives nothing if this pipeline cannot be run so, or if the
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
        manager.stream(Stream::open(job.source, job.release)?, job.prints)
    }

    /// Whether [`run_on_text`](Self::run_on_text) would make an attempt, here or in a plugin.
    #[doc(hidden)]
    pub fn may_run_on_text(&self, options: &Options) -> bool {
        // Whoever starts with a repair has an invalid input, on which the attempt would be wasted.
        let first = self.steps().first();
        let starts_with_repair = first.is_some_and(|step| step.pass().accepts_broken_dominance);
        options.behavior.is_none()
            && !starts_with_repair
            && (self.is_linked() || self.fused_with_plugins().only_plugin().is_some())
    }

    /// Whether all of its passes are part of this program.
    #[doc(hidden)]
    pub fn is_linked(&self) -> bool {
        self.steps().iter().all(Step::is_linked)
    }
}

impl Manager<'_> {
    /// The leading function and loop passes, and the steps after them. Neither starts with a step
    /// that has nothing to do.
    fn first_stage_and_rest(&self) -> (Stage, Range<usize>) {
        let is_idle = |step: &Step| self.options().verifies && step.is_verify();
        let skip = |start: usize, is_skipped: &dyn Fn(&Step) -> bool| {
            let skipped = self.steps[start..].iter().take_while(|it| is_skipped(it));
            start + skipped.count()
        };
        let start = skip(0, &is_idle);
        let end = skip(start, &Step::needs_one_function);
        (start..end, skip(end, &is_idle)..self.steps.len())
    }

    fn stream(&self, stream: Stream, prints: bool) -> Option<TextOutcome> {
        let (stage, rest) = self.first_stage_and_rest();
        let destination = match (rest.is_empty(), prints) {
            (true, true) => Destination::Text,
            (true, false) => Destination::Nowhere,
            (false, _) => Destination::Module,
        };
        let mut report = Report::default();
        let mut streamed = self.stream_stage(stage, stream, destination, &mut report)?;
        self.run_stages(rest, &mut streamed.module, &mut report)
            .ok()?;
        let write = Box::new(move |out: &mut dyn io::Write| streamed.write_to(out));
        Some(TextOutcome { report, write })
    }

    /// Verifies the input and runs one stage, as each body is read.
    fn stream_stage(
        &self,
        stage: Stage,
        stream: Stream,
        destination: Destination,
        report: &mut Report,
    ) -> Option<Streamed> {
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
            // Whether a global may be removed depends on all bodies.
            let misses_bodies =
                destination != Destination::Module && !worker.context.removal_requests.is_empty();
            if worker.has_failed() || misses_bodies {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        };
        let new_worker = || self.worker(deferred.frozen_at);
        let (mut streamed, workers) = stream.run(destination, new_worker, run)?;

        if !stage.is_empty() {
            self.gather(stage.clone(), workers, &mut deferred, report)
                .ok()?;
            self.settle(stage, deferred, &mut streamed.module, report)
                .ok()?;
        }
        Some(streamed)
    }
}
