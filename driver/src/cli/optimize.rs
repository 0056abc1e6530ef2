//! The main job: read a module, run a pipeline, write the result.

use std::io::Write;
use std::mem::ManuallyDrop;
use std::process::ExitCode;
use std::sync::Arc;

use irpipe_ir::{Code, Diagnostic, Module, Site, Source};
use irpipe_passes::{Level, Options, Pipeline, Registry, Report};

use super::arguments::Optimize;
use super::{UsageError, bitcode, input, output};
use crate::render::emit;
use crate::transcript::{Entry, transcript};

/// The exit status when a pass is at fault.
const PASS_AT_FAULT: u8 = 2;

pub(super) fn run(arguments: &Optimize, mut registry: Registry) -> Result<ExitCode, UsageError> {
    let format = arguments.diagnostics_format;
    let threads = arguments.jobs.map(|jobs| usize::from(jobs.get()));
    if let Some(threads) = threads {
        crate::threads::configure(threads)
            .map_err(|cause| UsageError::new(format!("cannot start threads: {cause}")))?;
    }
    for path in irpipe_ir::Set::from_iter(&arguments.load_pass_plugin) {
        crate::plugin::load(path, threads, &mut registry)?;
    }
    if arguments.print_passes {
        return output::print(list_passes(&registry)).map(|()| ExitCode::SUCCESS);
    }
    let pipeline = match Pipeline::parse(&arguments.passes, &registry) {
        Ok(pipeline) => pipeline,
        Err(error) => {
            let fault = Diagnostic::error(Code::InvalidPass, error.to_string()).label(Site::Source(error.span()), "");
            let fault = error.help().into_iter().fold(fault, Diagnostic::help);
            emit([&fault.locate_in(&Source::new("-passes", arguments.passes.as_str()))], format);
            return Ok(ExitCode::FAILURE);
        }
    };
    if arguments.print_pipeline_passes {
        return output::print(format!("{pipeline}\n")).map(|()| ExitCode::SUCCESS);
    }

    let input = input::read(&arguments.input, arguments.llvm_version)?;
    let source = Source::new(input.name, input.text);
    let mut module = match Module::parse(source.clone(), arguments.llvm_version) {
        Ok((module, warnings)) => {
            emit(&warnings, format);
            // The process is about to end, and freeing a large module takes as long as a pass.
            ManuallyDrop::new(module)
        }
        Err(errors) => {
            input::recognize_other_format(source.name(), source.text()).map_or(Ok(()), Err)?;
            emit(&errors, format);
            return Ok(ExitCode::FAILURE);
        }
    };

    let mut report = pipeline.run_with(&mut module, &options(arguments, &pipeline), &[]);
    if arguments.disable_verify && report.failure().is_some() {
        report = judge_input(&source, arguments.llvm_version).unwrap_or(report);
    }
    for entry in transcript(&report, source.name()) {
        match entry {
            Entry::Text(text) => output::tell(text),
            Entry::Message(message) => message.emit(format),
        }
    }
    if arguments.stats {
        output::tell(&list_statistics(&report));
    }
    match report.failure() {
        Some(failure) if failure.blame().is_some() => Ok(ExitCode::from(PASS_AT_FAULT)),
        Some(_) => Ok(ExitCode::FAILURE),
        None if arguments.disable_output => Ok(ExitCode::SUCCESS),
        None => write_module(&module, arguments).map(|()| ExitCode::SUCCESS),
    }
}

fn options(arguments: &Optimize, pipeline: &Pipeline) -> Options {
    let options = Options::default().verify(!arguments.disable_verify).ignore_optnone(arguments.ignore_optnone);
    let names = pipeline.steps().iter().map(|step| step.pass().name());
    names
        .filter(|name| arguments.pass_remarks.as_ref().is_some_and(|pattern| pattern.is_match(name)))
        .fold(options, Options::remarks_of)
}

/// The report on an input that was not verified and turns out to be invalid. No pass is to blame for failing on that.
fn judge_input(source: &Arc<Source>, release: Option<u32>) -> Option<Report> {
    let (mut module, _) = Module::parse(source.clone(), release).ok()?;
    Some(Pipeline::default().run(&mut module)).filter(|report| report.failure().is_some())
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
            let parameters =
                if pass.parameters().is_empty() { String::new() } else { format!("<{}>", pass.parameters()) };
            text += &format!("  {:28} {}\n", pass.name().to_owned() + &parameters, pass.description());
        }
    }
    text
}

/// In the layout of `opt -stats`.
fn list_statistics(report: &Report) -> String {
    let rule = format!("==={:-<73}===\n", "");
    let count_width = report.statistics().map(|row| row.2.to_string().len()).max().unwrap_or(0);
    let name_width = report.statistics().map(|row| row.0.len()).max().unwrap_or(0);
    let rows =
        report.statistics().map(|(pass, what, count)| format!("{count:count_width$} {pass:name_width$} - {what}\n"));
    format!("{rule}{:26}... Statistics Collected ...\n{rule}\n{}\n", "", rows.collect::<String>())
}
