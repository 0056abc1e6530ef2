//! The main job: read a module, run a pipeline, write the result.

use std::io::Write;
use std::mem::ManuallyDrop;
use std::process::ExitCode;

use indicatif::ProgressBar;
use irpipe_ir::Module;
use irpipe_passes::{Level, Observer, Options, Pipeline, Registry, Report, Step};

use super::arguments::Optimize;
use super::html::Recorder;
use super::job::Job;
use super::{PASS_AT_FAULT, UsageError, bitcode, output};
use crate::transcript::{Entry, transcript};

pub(super) fn run(arguments: &Optimize, registry: Registry) -> Result<ExitCode, UsageError> {
    let mut job = Job::new(&arguments.job, registry)?;
    let format = arguments.job.diagnostics_format;
    if arguments.print_passes {
        return output::print(list_passes(&job.registry)).map(|()| ExitCode::SUCCESS);
    }
    let Some(pipeline) = job.pipeline() else {
        return Ok(ExitCode::FAILURE);
    };
    if arguments.print_pipeline_passes {
        return output::print(format!("{pipeline}\n")).map(|()| ExitCode::SUCCESS);
    }
    job.options = options(job.options, arguments, &pipeline);
    let watcher = arguments.watch.watcher(&pipeline, &job.registry)?;
    let order = arguments.watch.order();
    let Some((source, module)) = job.read()? else {
        return Ok(ExitCode::FAILURE);
    };
    // The process is about to end, and freeing a large module takes as long as a pass.
    let mut module = ManuallyDrop::new(module);

    output::tell(&arguments.watch.opening(&module).unwrap_or_default());
    let recorder = arguments.report.as_ref().map(|_| Recorder::new(&module));
    let progress = arguments
        .job
        .check_behavior
        .then(|| TestProgress(super::testing_bar()));
    let observers = [
        observing(&watcher),
        observing(&order),
        observing(&recorder),
        observing(&progress),
    ];
    let mut report = pipeline.run_with(
        &mut module,
        &job.options,
        &Vec::from_iter(observers.into_iter().flatten()),
    );
    progress.inspect(|progress| progress.0.finish_and_clear());
    if arguments.disable_verify && report.failure().is_some() {
        // No pass is to blame for failing on an input that was not verified and turns out to be invalid.
        let verified = job
            .read_again(&source)
            .map(|mut input| Pipeline::default().run(&mut input));
        report = verified
            .filter(|verified| verified.failure().is_some())
            .unwrap_or(report);
    }

    let postmortem = report
        .failure()
        .and_then(|failure| job.postmortem(&source, &pipeline, failure));
    for entry in transcript(&report, source.name(), postmortem.as_ref()) {
        match entry {
            Entry::Text(text) => output::tell(text),
            Entry::Message(message) => message.emit(format),
        }
    }
    if arguments.stats {
        output::tell(&list_statistics(&report));
    }
    let is_input_at_fault = report
        .failure()
        .is_some_and(|failure| failure.blame().is_none());
    let page = recorder
        .zip(arguments.report.as_ref())
        .filter(|_| !is_input_at_fault);
    let written = [
        watcher.map(|watcher| watcher.finish()),
        page.map(|(recorder, path)| recorder.write(path, source.name(), postmortem.as_ref())),
        (report.failure().is_none() && !arguments.disable_output)
            .then(|| write_module(&module, arguments)),
    ];
    // One file that cannot be written costs neither the others nor the report on a pass.
    let errors = written
        .into_iter()
        .flatten()
        .filter_map(Result::err)
        .map(|error| error.emit(format))
        .count();
    postmortem.inspect(|postmortem| arguments.failure_folder.write(postmortem, &job));
    Ok(match report.failure() {
        Some(_) if !is_input_at_fault => ExitCode::from(PASS_AT_FAULT),
        None if errors == 0 => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    })
}

fn options(options: Options, arguments: &Optimize, pipeline: &Pipeline) -> Options {
    let names = pipeline.steps().iter().map(|step| step.pass().name());
    names
        .filter(|name| {
            arguments
                .pass_remarks
                .as_ref()
                .is_some_and(|pattern| pattern.is_match(name))
        })
        .fold(
            options.verify(!arguments.disable_verify),
            Options::remarks_of,
        )
}

fn observing(observer: &Option<impl Observer>) -> Option<&dyn Observer> {
    observer.as_ref().map(|observer| observer as _)
}

/// The progress of `-check-behavior`.
struct TestProgress(ProgressBar);

impl Observer for TestProgress {
    fn tested(&self, step: &Step, done: usize, total: usize) {
        self.0.set_length(total as u64);
        self.0.set_position(done as u64);
        self.0.set_message(step.to_string());
    }
}

fn write_module(module: &Module, arguments: &Optimize) -> Result<(), UsageError> {
    let path = &arguments.output;
    if arguments.text || path.extension().is_none_or(|extension| extension != "bc") {
        return output::write(path, |file| module.write_to(file));
    }
    let bitcode = bitcode::assemble(module.to_string().as_bytes(), path, module.release())?;
    output::write(path, |file| file.write_all(&bitcode))
}

fn list_passes(registry: &Registry) -> String {
    let mut passes: Vec<_> = registry.passes().collect();
    passes.sort_by_key(|pass| (pass.level(), pass.name()));
    let mut text = String::new();
    for group in passes.chunk_by(|first, second| first.level() == second.level()) {
        text += match group[0].level() {
            Level::Module => "Module passes:\n",
            Level::Function => "Function passes:\n",
            _ => "Function analyses:\n",
        };
        for pass in group {
            let parameters = if pass.parameters().is_empty() {
                String::new()
            } else {
                format!("<{}>", pass.parameters())
            };
            text += &format!(
                "  {:28} {}\n",
                pass.name().to_owned() + &parameters,
                pass.description()
            );
        }
    }
    text
}

/// In the layout of `opt -stats`.
fn list_statistics(report: &Report) -> String {
    let count_width = report
        .statistics()
        .map(|row| row.2.to_string().len())
        .max()
        .unwrap_or(0);
    let name_width = report
        .statistics()
        .map(|row| row.0.len())
        .max()
        .unwrap_or(0);
    let rows = report
        .statistics()
        .map(|(pass, what, count)| format!("{count:count_width$} {pass:name_width$} - {what}\n"));
    format!(
        "{}\n{}\n",
        output::banner("... Statistics Collected ..."),
        rows.collect::<String>()
    )
}
