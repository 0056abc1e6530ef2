//! `irpipe reduce`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use clap::{Args, ValueHint};
use irpipe_ir::{Module, Severity, Source};
use irpipe_passes::{Pipeline, Registry};

use super::arguments::JobArguments;
use super::job::Job;
use super::supervise::{Progress, count_lines, supervise};
use super::{UsageError, output};
use crate::render::{Message, emit};

#[derive(Debug, Args)]
pub(crate) struct Reduce {
    #[command(flatten)]
    pub(super) job: JobArguments,

    /// Where the result goes; `-` is stdout
    #[arg(short, value_name = "FILE", default_value = "reduced.ll", value_hint = ValueHint::FilePath)]
    output: PathBuf,

    /// In place of a pipeline: a program that gets a file's name, and exits with 0 if that is interesting
    #[arg(long, value_name = "PROGRAM", value_hint = ValueHint::ExecutablePath)]
    #[arg(conflicts_with = "passes", required_unless_present = "passes")]
    test: Option<PathBuf>,

    /// An argument for the test, which goes before the file; may be repeated
    #[arg(
        long,
        value_name = "ARGUMENT",
        requires = "test",
        allow_hyphen_values = true
    )]
    test_arg: Vec<String>,
}

impl Reduce {
    pub(super) fn run(&self, registry: Registry) -> Result<ExitCode, UsageError> {
        let job = Job::new(&self.job, registry)?;
        let Some(pipeline) = job.pipeline() else {
            return Ok(ExitCode::FAILURE);
        };
        let Some((source, mut module)) = job.read()? else {
            return Ok(ExitCode::FAILURE);
        };
        let format = self.job.diagnostics_format;
        let report = pipeline.run_with(&mut module, &job.options, &[]);
        if let Some(failure) = report.failure().filter(|failure| failure.blame().is_none()) {
            emit(failure.diagnostics(), format);
            return Ok(ExitCode::FAILURE);
        }
        let conclude = |progress: &Progress| {
            if let Err(error) =
                output::write(&self.output, |file| file.write_all(progress.best.text()))
            {
                // The work is not lost to a full disk or a folder that has gone.
                error.emit(format);
                _ = output::print(progress.best.text());
                return 1;
            }
            let from = count_lines(&source);
            let to = count_lines(&progress.best);
            let tests = progress.tests;
            let verb = if progress.is_cut_short {
                "interrupted: went"
            } else {
                "reduced"
            };
            let summary = format!(
                "{verb} from {from} to {to} lines in {tests} tests; wrote `{}`",
                self.output.display()
            );
            Message::plain(Severity::Note, summary).emit(format);
            0
        };
        let status = match (&self.test, report.failure()) {
            (Some(program), _) => self.reduce_by_test(program, &module, conclude)?,
            (None, Some(failure)) => reduce_failure(&job, &source, &pipeline, failure, conclude)?,
            (None, None) => {
                let error = UsageError::new(format!(
                    "no pass fails on `{}`, so there is nothing to keep",
                    source.name()
                ));
                return Err(error.with_help(
                    "for output that is valid but wrong, add `-check-behavior` or use `--test`",
                ));
            }
        };
        Ok(ExitCode::from(status))
    }

    fn reduce_by_test(
        &self,
        program: &Path,
        module: &Module,
        conclude: impl Fn(&Progress) -> u8 + Sync,
    ) -> Result<u8, UsageError> {
        let folder = tempfile::tempdir()
            .map_err(|cause| UsageError::cannot("write to", &std::env::temp_dir(), cause))?;
        let file = folder.path().join("candidate.ll");
        // As for llvm-reduce, a bare name may be a script in this folder.
        let program = if program.is_file() {
            Path::new(".").join(program)
        } else {
            program.to_owned()
        };
        let run = |candidate: &Source| {
            std::fs::write(&file, candidate.text())?;
            let mut command = Command::new(&program);
            command
                .args(&self.test_arg)
                .arg(&file)
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status()
        };
        let start = Source::new("candidate.ll", module.to_string());
        let status =
            run(&start).map_err(|cause| UsageError::cannot("run the test", &program, cause))?;
        if !status.success() {
            let error = UsageError::new(format!(
                "the input is not interesting: the test ended with {status}"
            ));
            return Err(
                error.with_help("a test exits with 0 if the file that it is given shows the fault")
            );
        }
        let test = |candidate: &Module| {
            candidate
                .source()
                .is_some_and(|text| run(text).is_ok_and(|status| status.success()))
        };
        Ok(supervise(
            start,
            Duration::MAX,
            test,
            |test| crate::reduce(module, test),
            conclude,
        ))
    }
}

fn reduce_failure(
    job: &Job,
    source: &std::sync::Arc<Source>,
    pipeline: &Pipeline,
    failure: &irpipe_passes::Failure,
    conclude: impl Fn(&Progress) -> u8 + Sync,
) -> Result<u8, UsageError> {
    let postmortem = job
        .postmortem(source, pipeline, failure)
        .filter(crate::Postmortem::recurs);
    let Some((postmortem, start)) = postmortem
        .as_ref()
        .and_then(|found| Some((found, found.before().source()?)))
    else {
        let error = UsageError::new(
            "the failure did not happen again, so a pass depends on more than its input",
        );
        return Err(
            error.with_help("use `--test` with a script that runs the pipeline several times")
        );
    };
    let blame = postmortem.blame();
    let format = job.arguments.diagnostics_format;
    Message::plain(
        Severity::Note,
        format!("{blame}; reducing the input of that pass"),
    )
    .emit(format);
    let test = |candidate: &Module| postmortem.fails_on(candidate);
    Ok(supervise(
        start.clone(),
        Duration::MAX,
        test,
        |test| postmortem.reduce_with(test),
        conclude,
    ))
}
