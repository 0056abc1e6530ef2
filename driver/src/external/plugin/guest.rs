//! The plugin's side: answers the host with the passes that are linked into this library.

use std::error::Error;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use irpipe_ir::{Code, Diagnostic, Label, Map, Module, Source};
use irpipe_passes::{
    Event, Failure, Observer, Options, Pipeline, Registry, Report, TextJob, WriteText,
};

use super::wire::{self, Request, Response, RunRequest};
use crate::external::limit::PassLimit;
use crate::os::threads;

/// What a run on text has made. The host shows the report before it decides to have that written.
static UNWRITTEN: Mutex<Option<WriteText>> = Mutex::new(None);

/// Answers a request that came with `input`. The module that goes with the response is written to
/// `output`.
pub(super) fn respond(
    request: Request,
    input: &Arc<Source>,
    output: &mut dyn Write,
) -> Result<Response, Box<dyn Error>> {
    let registry = Registry::linked().map_err(|error| error.message().to_owned())?;
    let unwritten = || UNWRITTEN.lock().unwrap_or_else(PoisonError::into_inner);
    Ok(match request {
        Request::List => Response::Passes(registry.added_passes().cloned().collect()),
        Request::Run(request) => {
            let pipeline = prepare(&request, &registry, input)?;
            let report = run(&request, &pipeline, input, output)?;
            Response::Ran(ReportPacker::pack(&report, input))
        }
        Request::RunOnText(request, prints) => {
            let job = TextJob {
                source: input,
                release: request.release,
                options: &request.options,
                prints,
            };
            let Some(outcome) = prepare(&request, &registry, input)?.run_on_text(&job) else {
                return Ok(Response::GaveUp);
            };
            *unwritten() = Some(outcome.write);
            Response::Ran(ReportPacker::pack(&outcome.report, input))
        }
        Request::Write => {
            unwritten().as_ref().ok_or("it has not run")?(output)?;
            Response::Wrote
        }
    })
}

/// Starts the threads, and reads the pipeline.
fn prepare(
    request: &RunRequest,
    registry: &Registry,
    input: &Source,
) -> Result<Pipeline, Box<dyn Error>> {
    // A pool that starts by itself leaves this thread out, and so has one more than there are
    // cores.
    if request.threads.is_some() || input.text().len() as u64 >= threads::LARGE_INPUT {
        threads::start(request.threads)?;
    }
    let pipeline = Pipeline::parse(&request.pipeline, registry)?;
    Ok(pipeline.placed_at(request.position, request.pipeline_length))
}

fn run(
    request: &RunRequest,
    pipeline: &Pipeline,
    input: &Arc<Source>,
    output: &mut dyn Write,
) -> Result<Report, Box<dyn Error>> {
    let read = || match Module::read(input.clone(), request.release) {
        Ok((module, _)) => Ok(module),
        Err(errors) => Err(format!("it cannot read the module: {}", errors[0])),
    };

    // The host has verified the input, though it lets through the faults that a first pass promises
    // to mend.
    let first = pipeline.steps().first();
    let may_need_repair = first.is_some_and(|step| step.pass().accepts_broken_dominance());
    let trusts_input = request.options.verifies() && !may_need_repair;
    let mut attempt = Attempt::run(pipeline, read()?, &request.options, trusts_input);
    // A fault that the input had already, such as invalid debug info, is not to be laid to a pass.
    if trusts_input && attempt.report.failure().is_some() {
        let original = read()?;
        if !original.verify().is_empty() {
            attempt = Attempt::run(pipeline, original, &request.options, false);
        }
    }

    attempt.write_module(input, output)?;
    if request.options.verifies() {
        // The host has verified the same input, and has given these warnings.
        let unless_known = |it: Diagnostic| (it.code() != Code::DebugInfo).then_some(it);
        attempt.report.change_diagnostics(unless_known);
    }
    Ok(attempt.report)
}

/// One run of the passes, and the module as they left it.
struct Attempt {
    report: Report,
    module: Module,
    may_have_changed: bool,
}

impl Attempt {
    fn run(pipeline: &Pipeline, mut module: Module, options: &Options, trusts_input: bool) -> Self {
        let limit = options.wanted_bisect_limit().map(PassLimit::new);
        let observers = Vec::from_iter(limit.iter().map(|limit| limit as &dyn Observer));
        let options = options.clone().trust_input(trusts_input);

        // Even a pass that takes a shared reference can declare and define globals.
        let changes_before = module.change_count();
        let report = pipeline.run_with(&mut module, &options, &observers);
        let may_have_changed =
            super::may_change(pipeline.steps()) || module.change_count() != changes_before;
        Self {
            report,
            module,
            may_have_changed,
        }
    }

    /// Writes what the host needs of the module, in the format of the `input` where that can hold
    /// it.
    fn write_module(&self, input: &Source, output: &mut dyn Write) -> io::Result<()> {
        // Only text can show any module, however broken.
        let has_failed = self.report.failure().is_some();
        if !has_failed && !self.may_have_changed {
            return Ok(());
        }
        if !has_failed
            && input.is_bitcode()
            && let Some(bitcode) = super::as_bitcode(&self.module)
        {
            return output.write_all(&bitcode);
        }
        self.module.write_to(output)
    }
}

/// Turns a report into its wire form, with each text that a label points into sent once.
struct ReportPacker<'a> {
    input: &'a Arc<Source>,
    /// The texts that have been met so far, by address.
    sources: Map<*const Source, wire::Source>,
}

impl ReportPacker<'_> {
    fn pack(report: &Report, input: &Arc<Source>) -> wire::Report {
        let sources = Map::default();
        ReportPacker { input, sources }.report(report)
    }

    fn report(mut self, report: &Report) -> wire::Report {
        let events = report
            .events()
            .iter()
            .filter_map(|event| self.event(event))
            .collect();
        let statistics = report
            .statistics()
            .map(|(pass, what, count)| wire::Statistic(pass.into(), what.into(), count));
        wire::Report {
            events,
            statistics: statistics.collect(),
            skipped_functions: report.skipped_functions(),
            failure: report.failure().map(|failure| self.failure(failure)),
            sources: self.sources.into_values().collect(),
        }
    }

    fn event(&mut self, event: &Event) -> Option<wire::Event> {
        match event {
            Event::Text(text) => Some(wire::Event::Text(text.clone())),
            Event::Diagnostic(diagnostic) => {
                Some(wire::Event::Diagnostic(self.diagnostic(diagnostic)))
            }
            _ => None,
        }
    }

    fn failure(&mut self, failure: &Failure) -> wire::Failure {
        let diagnostics = crate::render::with_others(failure.diagnostics());
        wire::Failure(
            failure.blame().cloned(),
            diagnostics
                .map(|diagnostic| self.diagnostic(diagnostic))
                .collect(),
        )
    }

    fn diagnostic(&mut self, diagnostic: &Diagnostic) -> wire::Diagnostic {
        wire::Diagnostic {
            severity: diagnostic.severity().to_string(),
            code: diagnostic.code().to_string(),
            message: diagnostic.message().into(),
            function: diagnostic.function().map(String::from),
            labels: diagnostic
                .labels()
                .iter()
                .filter_map(|label| self.label(label))
                .collect(),
            notes: diagnostic.notes().to_vec(),
            helps: diagnostic.helps().to_vec(),
        }
    }

    fn label(&mut self, label: &Label) -> Option<wire::Label> {
        let span = label.span()?;
        Some(wire::Label {
            source: self.source_index(span.source()),
            range: span.range(),
            is_printed: span.is_printed(),
            text: label.text().into(),
        })
    }

    fn source_index(&mut self, source: &Arc<Source>) -> Option<usize> {
        if Arc::ptr_eq(source, self.input) {
            return None;
        }
        let entry = self.sources.entry(Arc::as_ptr(source));
        let index = entry.index();
        entry.or_insert_with(|| {
            wire::Source(
                source.name().into(),
                String::from_utf8_lossy(source.text()).into(),
            )
        });
        Some(index)
    }
}
