//! `irpipe bisect`: finds the first run of a pass after which the user's own test fails.

mod history;
mod test;
mod undefined;

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueHint};
use irpipe_ir::{Code, Diagnostic, Module, Severity, Source};
use irpipe_passes::{Failure, Fault, Pipeline, Registry, Report};

use crate::Postmortem;
use crate::cli::job::{FailureArguments, Job, JobArguments};
use crate::failure::folder;
use crate::failure::postmortem::failure_messages;
use crate::os::{PASS_AT_FAULT, UsageError};
use crate::render::{Message, emit};
use history::History;
use test::{Test, TestArguments, Verdict};

#[derive(Debug, Args)]
pub(super) struct BisectCommand {
    /// The module, as text or bitcode; `-` is stdin
    #[arg(value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    input: PathBuf,

    #[command(flatten)]
    test: TestArguments,

    #[command(flatten)]
    pub(super) job: JobArguments,

    #[command(flatten)]
    failure: FailureArguments,
}

/// A module that the test has judged.
struct Probe {
    /// How many invocations of passes it has been through.
    count: usize,
    text: String,
    verdict: Verdict,
}

impl BisectCommand {
    pub(super) fn run(&self, registry: Registry) -> Result<u8, UsageError> {
        let job = Job::new(&self.job, registry)?;
        let pipeline = job.pipeline()?;
        if pipeline.steps().is_empty() {
            return Err(UsageError::new("there are no passes to bisect")
                .with_help("name them, as in `-passes='opt<default<O2>>'`"));
        }
        let mut test = Test::new(&self.test)?;
        let (source, input) = job.read(&self.input)?;
        let history = match History::record(&input, &pipeline, &job) {
            Ok(history) => history,
            Err(failure) => return self.report_failed_pass(&job, &source, &pipeline, &failure),
        };
        let (good, bad) = self.search(&history, &mut test)?;
        self.report(&job, &history, &test, &input, good, bad)?;
        Ok(PASS_AT_FAULT)
    }

    /// The last good module, and the bad one after it.
    fn search(&self, history: &History, test: &mut Test) -> Result<(Probe, Probe), UsageError> {
        let mut probe = |count| {
            let text = history.module_after(count)?.to_string();
            let runs_before = test.runs();
            let verdict = test.judge(&text)?;
            if test.runs() > runs_before {
                self.tell(format!(
                    "test {}: {} is {verdict}",
                    test.runs(),
                    history.describe(count)
                ));
            }
            Ok::<_, UsageError>(Probe {
                count,
                text,
                verdict,
            })
        };
        let mut good = probe(0)?;
        if let Verdict::Bad(ending) = &good.verdict {
            return Err(UsageError::new(format!(
                "the input is bad before any pass has run: the test {ending}"
            ))
            .with_help("a test gets the path of a module, and exits with 0 if that is good"));
        }
        let mut bad = probe(history.len())?;
        if bad.verdict.is_good() {
            return Err(UsageError::new(
                "the result of the whole pipeline is good, so there is nothing to find",
            )
            .with_help(
                "a test must exit with a status other than 0 on a module that shows the fault",
            ));
        }
        while bad.count - good.count > 1 {
            let middle = probe(good.count.midpoint(bad.count))?;
            if middle.verdict.is_good() {
                good = middle;
            } else {
                bad = middle;
            }
        }
        test.confirm([&good.text, &bad.text])?;
        Ok((good, bad))
    }

    fn tell(&self, progress: String) {
        Message::plain(Severity::Note, progress).emit(self.job.diagnostics_format);
    }

    fn report(
        &self,
        job: &Job,
        history: &History,
        test: &Test,
        input: &Module,
        good: Probe,
        bad: Probe,
    ) -> Result<(), UsageError> {
        let culprit = history.culprit(bad.count, job);
        let step = &culprit.pass.steps()[0];
        let input_name = input.source().map_or("<module>", |source| source.name());
        let before = Source::new(format!("{input_name}, before {step}"), good.text);
        let (before, _) = Module::parse(before, Some(input.release()))
            .map_err(|errors| UsageError::invalid_input(&errors))?;
        let function = culprit.function(&before, &bad.text);
        let mut undefined = undefined::find(input, &before, function.as_deref());
        if !undefined.is_empty() {
            undefined.extend(undefined::origin(
                history,
                good.count,
                function.as_deref(),
                job,
            ));
        }

        let mut error = Diagnostic::error(
            Code::TestFailed,
            format!("the test {}", bad.verdict.ending()),
        );
        error = function
            .iter()
            .cloned()
            .fold(error, Diagnostic::in_function);
        error = culprit.note.iter().fold(error, Diagnostic::note);
        error = error.note(format!(
            "the test was run {} times, and gave the same answers again on both sides of this pass",
            test.runs()
        ));
        if let Some(first) = undefined.first() {
            let place = first.function().unwrap_or("the program");
            error = error
                .note(format!("{place} had undefined behaviour before this pass, so the pass may be right: {}", first.message()))
                .help("mend that first; it is shown below");
        }
        let failure = Failure::of_pass(step, Fault::Rejected, vec![error.clone()]);
        let postmortem = Postmortem::between(
            before,
            Some(Source::new("after.ll", bad.text)),
            culprit.pass.clone(),
            failure,
        );

        // A test cannot show that the pass is wrong, so this does not say "miscompiled".
        let mut message = Message::from(&error);
        message.message = format!(
            "pass `{step}` ({} of {}) on {} is the first after which {}",
            step.position(),
            step.pipeline_length(),
            function.as_deref().unwrap_or("the module"),
            message.message
        );
        if let Some(output) = bad.verdict.output() {
            message.notes.push(format!("its output:\n{output}"));
        }
        message.diff = Some(postmortem.diff().to_owned()).filter(|diff| !diff.is_empty());
        message.emit(job.format());
        emit(&undefined, job.format());
        if let Some(folder) = self.failure.folder() {
            folder::write_for_test(folder, &postmortem, test.command(), job.format());
        }
        Ok(())
    }

    /// A pass that breaks the IR or crashes needs no test, and is reported as in any run.
    fn report_failed_pass(
        &self,
        job: &Job,
        source: &Arc<Source>,
        pipeline: &Pipeline,
        failure: &Failure,
    ) -> Result<u8, UsageError> {
        // In one piece, the run says which of several passes in an `opt` it was.
        let again = job
            .read_again(source)
            .map(|mut module| pipeline.run_with(&mut module, &job.options, &[]));
        let failure = again.as_ref().and_then(Report::failure).unwrap_or(failure);
        if failure.blame().is_none() {
            return Err(UsageError::invalid_input(failure.diagnostics()));
        }
        let postmortem = job.postmortem(source, pipeline, failure);
        let messages = postmortem.as_ref().map_or_else(
            || failure_messages(failure, source.name()),
            Postmortem::messages,
        );
        messages
            .iter()
            .for_each(|message| message.emit(job.format()));
        if let Some((postmortem, folder)) = postmortem.zip(self.failure.folder()) {
            job.write_failure_folder(folder, &postmortem);
        }
        Ok(PASS_AT_FAULT)
    }
}
