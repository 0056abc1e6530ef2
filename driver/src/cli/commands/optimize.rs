//! The main job: read a module, run a pipeline, write the result.

use std::io::IsTerminal;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Args, ValueHint};
use irpipe_ir::{Module, Source};
use irpipe_passes::{Level, Pipeline, Registry, TextJob, TextOutcome};

use crate::Postmortem;
use crate::cli::job::{Job, JobArguments};
use crate::cli::reporting::ReportingArguments;
#[cfg(target_os = "linux")]
use crate::os::mapping::Mapping;
use crate::os::threads::LARGE_INPUT;
use crate::os::{SUCCESS, USER_AT_FAULT, UsageError, input, output};
use crate::render::page::{FailedPass, Recorder};

#[derive(Debug, Args)]
pub(super) struct OptimizeCommand {
    /// The module, as text or bitcode; `-` is stdin
    #[arg(value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    input: PathBuf,

    #[command(flatten)]
    pub(super) job: JobArguments,

    /// Where the result goes; a name that ends in `.bc` gets bitcode
    #[arg(short, value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    output: PathBuf,

    /// Replace the target triple of the input
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,

    /// Write text, even to a `.bc` file
    #[arg(short = 'S')]
    text: bool,

    /// Write bitcode, whatever the output's name
    #[arg(long, conflicts_with = "text")]
    emit_bitcode: bool,

    /// Write bitcode even to a terminal
    #[arg(short = 'f')]
    force: bool,

    /// Write no module
    #[arg(long)]
    disable_output: bool,

    /// List the passes and analyses, and exit
    #[arg(long)]
    print_passes: bool,

    /// Print the pipeline as it would run, and exit
    #[arg(long)]
    print_pipeline_passes: bool,

    /// Write a page that shows each function after each pass
    #[arg(long, value_name = "FILE.html", value_hint = ValueHint::FilePath)]
    report: Option<PathBuf>,

    #[command(flatten)]
    reporting: ReportingArguments,
}

impl OptimizeCommand {
    pub(super) fn run(&self, registry: Registry) -> Result<u8, UsageError> {
        let mut job = Job::new(&self.job, registry)?;
        job.triple = self.mtriple.as_deref();
        let is_stdout =
            |path: &Path| path == "-" || path.starts_with("/dev") && path != "/dev/null";
        job.is_stdout_free = (self.disable_output || !is_stdout(&self.output))
            && !self.report.as_deref().is_some_and(is_stdout);
        if self.print_passes {
            output::print(list_passes(&job.registry))?;
            return Ok(SUCCESS);
        }
        let pipeline = job.pipeline()?;
        if self.print_pipeline_passes {
            output::print(format!("{pipeline}\n"))?;
            return Ok(SUCCESS);
        }
        self.reporting.configure(&mut job, &pipeline)?;
        self.refuse_bitcode_on_terminal()?;

        output::protect(&self.input);
        if self.needs_module() || !pipeline.may_run_on_text(&job.options) {
            return self.run_on_module(&job, &pipeline, input::read(&self.input)?);
        }
        #[cfg(target_os = "linux")]
        if let Some(mapping) = Mapping::open(&self.input, job.format()) {
            return self.run_on_mapping(&job, &pipeline, mapping);
        }
        let source = input::read(&self.input)?;
        match self.try_streaming(&job, &pipeline, &source) {
            Some(outcome) => self.deliver_text(&job, &source, outcome),
            None => self.run_on_module(&job, &pipeline, source),
        }
    }

    /// Only the quick way uses the mapping. The other may have to reproduce a failure from its
    /// input, and so takes a copy.
    #[cfg(target_os = "linux")]
    fn run_on_mapping(
        &self,
        job: &Job,
        pipeline: &Pipeline,
        mapping: Mapping,
    ) -> Result<u8, UsageError> {
        // A plugin that does the whole job has threads of its own.
        if pipeline.is_linked() {
            input::start_threads(None)?;
        }
        let outcome = self.try_streaming(job, pipeline, &mapping.source);
        mapping.check()?;
        if let Some(outcome) = outcome {
            return self.deliver_text(job, &mapping.source, outcome);
        }
        mapping.abandon();
        self.run_on_module(job, pipeline, input::read(&self.input)?)
    }

    /// Whether something other than the passes has to see the whole module.
    fn needs_module(&self) -> bool {
        self.report.is_some()
            || self.mtriple.is_some()
            || self.writes_bitcode() && !self.disable_output
            || self.reporting.is_watching()
    }

    /// The quick way, for a large text. It gives nothing unless the run succeeds.
    fn try_streaming(
        &self,
        job: &Job,
        pipeline: &Pipeline,
        source: &Arc<Source>,
    ) -> Option<TextOutcome> {
        // A small module stays in the cache anyway.
        if source.is_bitcode() || (source.text().len() as u64) < LARGE_INPUT {
            return None;
        }
        pipeline.run_on_text(&TextJob {
            source,
            release: self.job.llvm_version,
            options: &job.options,
            prints: !self.disable_output,
        })
    }

    fn deliver_text(
        &self,
        job: &Job,
        source: &Source,
        outcome: TextOutcome,
    ) -> Result<u8, UsageError> {
        let TextOutcome { report, write } = outcome;
        // The process is about to end, so nothing needs to be freed.
        let write = ManuallyDrop::new(write);
        let status = self.reporting.show_success(job, report, source);
        if status == SUCCESS && !self.disable_output {
            output::write_result(&self.output, |file| write(file))?;
        }
        Ok(status)
    }

    fn run_on_module(
        &self,
        job: &Job,
        pipeline: &Pipeline,
        source: Arc<Source>,
    ) -> Result<u8, UsageError> {
        let (source, module) = job.parse(source)?;
        // The process is about to end, and freeing a large module takes as long as a pass.
        let mut module = ManuallyDrop::new(module);
        let recorder = self
            .report
            .as_deref()
            .map(|path| self.start_report(path, &module))
            .transpose()?;
        let outcome =
            self.reporting
                .run(job, pipeline, &source, &mut module, recorder.as_ref(), "");

        // One file that cannot be written costs neither the others nor the report on a pass.
        let mut written = vec![outcome.dumps];
        if let (Some(recorder), Some(path)) = (recorder, &self.report)
            && outcome.status != USER_AT_FAULT
        {
            written.push(write_page(
                recorder,
                path,
                source.name(),
                outcome.postmortem.as_ref(),
            ));
        }
        if outcome.status == SUCCESS && !self.disable_output {
            written.push(self.write_module(&module));
        }
        let mut status = outcome.status;
        for error in written.into_iter().filter_map(Result::err) {
            error.emit(job.format());
            status = status.max(USER_AT_FAULT);
        }
        if let Some(postmortem) = &outcome.postmortem
            && let Some(folder) = self.reporting.failure.folder()
        {
            job.write_failure_folder(folder, postmortem);
        }
        Ok(status)
    }

    /// Refuses a bad place for the page before any pass has run.
    fn start_report(&self, path: &Path, module: &Module) -> Result<Recorder, UsageError> {
        output::refuse_input(path)?;
        if !self.disable_output && output::is_same_file(path, &self.output) {
            return Err(UsageError::cannot(
                "write",
                path,
                "both `-report` and `-o` name it",
            ));
        }
        Ok(Recorder::new(module))
    }

    fn writes_bitcode(&self) -> bool {
        self.emit_bitcode || output::has_bitcode_name(&self.output) && !self.text
    }

    /// Bitcode can leave a terminal in a mess, and nobody can read it there.
    fn refuse_bitcode_on_terminal(&self) -> Result<(), UsageError> {
        let is_to_terminal = self.output == Path::new("-") && std::io::stdout().is_terminal();
        if is_to_terminal && self.writes_bitcode() && !self.force && !self.disable_output {
            return Err(UsageError::new("bitcode is not written to a terminal")
                .with_help("redirect the output, name a file with `-o`, or insist with `-f`"));
        }
        Ok(())
    }

    fn write_module(&self, module: &Module) -> Result<(), UsageError> {
        let path = &self.output;
        if !self.writes_bitcode() {
            return output::write_result(path, |file| module.write_to(file));
        }
        output::write_bitcode(path, module, self.job.diagnostics_format)
    }
}

fn list_passes(registry: &Registry) -> String {
    let mut passes: Vec<_> = registry.passes().collect();
    passes.sort_by_key(|pass| (pass.level(), pass.name()));
    let mut text = String::new();
    for group in passes.chunk_by(|first, second| first.level() == second.level()) {
        text += match group[0].level() {
            Level::Module => "Module passes:\n",
            Level::Cgscc => "CGSCC passes:\n",
            Level::Function => "Function passes:\n",
            Level::Loop => "Loop passes:\n",
            _ => "Function analyses:\n",
        };
        for pass in group {
            let usage = match pass.parameters() {
                "" => pass.name().to_owned(),
                parameters => format!("{}<{parameters}>", pass.name()),
            };
            text += &format!("  {usage:28} {}\n", pass.description());
        }
    }
    text
}

/// Writes the page of `-report`. `input` names the module's file.
fn write_page(
    recorder: Recorder,
    path: &Path,
    input: &str,
    postmortem: Option<&Postmortem>,
) -> Result<(), UsageError> {
    let failed = postmortem.map(|found| FailedPass {
        blame: found.blame(),
        diagnostics: found.diagnostics(),
        after: found.after(),
        report: found.render(crate::DiagnosticFormat::Text),
    });
    output::write(path, |file| recorder.write(file, input, failed.as_ref()))
}
