//! `irpipe reduce`: shrinks a module on which a pass fails, or which a test program finds
//! interesting.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, ValueHint};
use irpipe_ir::{Module, Severity, Source};
use irpipe_passes::Registry;

use crate::Postmortem;
use crate::cli::job::{Job, JobArguments};
use crate::failure::supervise::{Progress, count_lines, supervise};
use crate::os::{SUCCESS, USER_AT_FAULT, UsageError, cleanup, input, output};
use crate::render::Message;

const DEFAULT_OUTPUT: &str = "reduced.ll";

#[derive(Debug, Args)]
pub(super) struct ReduceCommand {
    /// The module, as text or bitcode; `-` is stdin
    #[arg(value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    input: PathBuf,

    #[command(flatten)]
    pub(super) job: JobArguments,

    /// Where the result goes; `-` is stdout, and a `.bc` file gets bitcode [default: reduced.ll]
    #[arg(short, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,

    /// In place of a pipeline: a program that gets a file's name, and exits with 0 if that is
    /// interesting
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

impl ReduceCommand {
    pub(super) fn run(&self, registry: Registry) -> Result<u8, UsageError> {
        let job = Job::new(&self.job, registry)?;
        let pipeline = job.pipeline()?;
        let (source, mut module) = job.read(&self.input)?;
        let report = pipeline.run_with(&mut module, &job.options, &[]);
        if let Some(failure) = report.failure().filter(|failure| failure.blame().is_none()) {
            return Err(UsageError::invalid_input(failure.diagnostics()));
        }
        self.check_output()?;

        if let Some(program) = &self.test {
            return self.reduce_by_test(program, &source, &module);
        }
        let Some(failure) = report.failure() else {
            let message = format!(
                "no pass fails on `{}`, so there is nothing to keep",
                source.name()
            );
            return Err(UsageError::new(message).with_help(
                "for output that is valid but wrong, add `-check-behavior` or use `--test`",
            ));
        };
        let Some(postmortem) = job
            .postmortem(&source, &pipeline, failure)
            .filter(Postmortem::recurs)
        else {
            return Err(UsageError::new(
                "the failure did not happen again, so a pass depends on more than its input",
            )
            .with_help("use `--test` with a script that runs the pipeline several times"));
        };
        Ok(self.reduce_failure(&postmortem, &source))
    }

    /// Only a file that the user names with `-o` may be an input.
    fn check_output(&self) -> Result<(), UsageError> {
        let test_words = self
            .test
            .iter()
            .map(PathBuf::as_path)
            .chain(self.test_arg.iter().map(Path::new));
        test_words.for_each(output::protect);
        match self.output {
            Some(_) => Ok(()),
            None => output::refuse_input(Path::new(DEFAULT_OUTPUT)),
        }
    }

    fn reduce_failure(&self, postmortem: &Postmortem, input: &Source) -> u8 {
        let note = format!("{}; reducing the input of that pass", postmortem.blame());
        Message::plain(Severity::Note, note).emit(self.job.diagnostics_format);
        let release = postmortem.before().release();
        let start = postmortem.before().source().expect("it was parsed");
        supervise(
            Arc::clone(start),
            Duration::MAX,
            |candidate| postmortem.fails_on(candidate),
            |test| postmortem.reduce_with(test),
            |progress| self.save(progress, input, release),
        )
    }

    fn reduce_by_test(
        &self,
        program: &Path,
        input: &Source,
        module: &Module,
    ) -> Result<u8, UsageError> {
        let folder = cleanup::temporary_folder()
            .map_err(|cause| UsageError::cannot("write to", &std::env::temp_dir(), cause))?;
        let file = folder.inner.path().join("candidate.ll");
        // As for llvm-reduce, a bare name may be a script in this folder.
        let program = if program.is_file() {
            Path::new(".").join(program)
        } else {
            program.to_owned()
        };
        let run = |candidate: &Source| self.run_test(&program, &file, candidate);

        let start = Source::new("candidate.ll", module.to_string());
        let status =
            run(&start).map_err(|cause| UsageError::cannot("run the test", &program, cause))?;
        if !status.success() {
            return Err(UsageError::new(format!(
                "the input is not interesting: the test ended with {status}"
            ))
            .with_help("a test exits with 0 if the file that it is given shows the fault"));
        }
        let is_interesting = |candidate: &Module| {
            candidate
                .source()
                .is_some_and(|text| run(text).is_ok_and(|status| status.success()))
        };
        Ok(supervise(
            start,
            Duration::MAX,
            is_interesting,
            |test| crate::reduce(module, test),
            |progress| self.save(progress, input, module.release()),
        ))
    }

    fn run_test(&self, program: &Path, file: &Path, candidate: &Source) -> io::Result<ExitStatus> {
        std::fs::write(file, candidate.text())?;
        let mut command = Command::new(program);
        command.args(&self.test_arg).arg(file);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        cleanup::spawn(&mut command)?.inner.wait()
    }

    /// Writes the best module so far, and returns the exit status.
    fn save(&self, progress: &Progress, input: &Source, release: u32) -> u8 {
        let format = self.job.diagnostics_format;
        let path = self.output.as_deref().unwrap_or(Path::new(DEFAULT_OUTPUT));
        let written = if output::has_bitcode_name(path) {
            input::parse_source(Arc::clone(&progress.best), Some(release))
                .and_then(|best| output::write_bitcode(path, &best.module, format))
        } else {
            output::write_result(path, |file| file.write_all(progress.best.text()))
        };
        if let Err(error) = written {
            // The work is not lost to a full disk or a folder that has gone.
            error.emit(format);
            _ = output::print(progress.best.text());
            return USER_AT_FAULT;
        }
        let summary = format!(
            "{} from {} to {} lines in {} tests; wrote `{}`",
            if progress.is_cut_short {
                "interrupted: went"
            } else {
                "reduced"
            },
            count_lines(input),
            count_lines(&progress.best),
            progress.tests,
            path.display()
        );
        Message::plain(Severity::Note, summary).emit(format);
        SUCCESS
    }
}
