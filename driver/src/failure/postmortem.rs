//! What is worked out after a pass has failed.
//!
//! A run keeps no copy of the IR, so that success costs nothing. The pipeline is run again up to
//! the faulty pass, the module is printed and read back, and that pass runs on it alone. A loaded
//! plugin sees its input that way too, so the report does not depend on how a pass was brought in.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use irpipe_ir::{Diagnostic, Label, Module, Severity, Source};
use irpipe_passes::{Blame, Failure, Fault, Level, Options, Pipeline, Step};

use super::reduce::reduce_around;
use crate::DiagnosticFormat;
use crate::external::is_opt;
use crate::render::diff::{Change, Listing, Row, excerpt, rows};
use crate::render::{Message, first_messages, messages, points_at, with_others};

/// A pass's failure with all that is needed to mend the pass: the IR before and after it, their
/// difference, and a small module that fails in the same way.
///
/// ```
/// use irpipe::prelude::*;
/// use irpipe::{Options, Postmortem};
///
/// irpipe::function_pass!("hasty", "Erases the last instruction", |f: &mut FunctionEditor| {
///     f.instructions().last().map_or(Ok(()), |last| f.erase(last))
/// });
///
/// let text = "define i8 @f(i8 %x) {\n  %y = add i8 %x, 1\n  ret i8 %y\n}";
/// let (pipeline, options) = ("dce,hasty".parse::<Pipeline>()?, Options::default());
/// let failure = pipeline.run_with(&mut text.parse()?, &options, &[]).into_result().unwrap_err();
///
/// let postmortem = Postmortem::new(text.parse()?, &pipeline, &options, &failure).unwrap();
/// assert!(postmortem.diff().contains("-   ret i8 %y"));
/// let reduced = postmortem.reduce(std::time::Duration::from_secs(5));
/// assert_eq!(reduced.to_string().trim(), "define i8 @f() {\n  ret i8 0\n}");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Postmortem {
    failure: Failure,
    blame: Blame,
    /// The faulty pass alone.
    pass: Pipeline,
    options: Options,
    input_name: String,
    before: Module,
    after: Option<Arc<Source>>,
    diff: String,
    recurs: bool,
}

/// Whether a second failure has the same cause, as far as can be told without regard to names.
fn is_alike(first: &Failure, second: &Failure) -> bool {
    fn cause(failure: &Failure) -> Option<impl PartialEq> {
        let blame = failure.blame()?;
        let fault = failure.diagnostics().first()?;
        // All that is known of a crash is how the process ended.
        let ending = (blame.fault() == Fault::Crashed).then(|| fault.message());
        Some((blame.fault(), blame.rust_location(), fault.code(), ending))
    }
    cause(first) == cause(second)
}

impl Postmortem {
    /// Looks into the `failure` of a run of `pipeline`. `input` is the module as it was before that
    /// run: read it again, or keep a clone.
    ///
    /// There is none if no pass is to blame, or if the passes before the faulty one now fail.
    pub fn new(
        input: Module,
        pipeline: &Pipeline,
        options: &Options,
        failure: &Failure,
    ) -> Option<Self> {
        let position = failure.blame()?.position();
        let culprit = pipeline
            .steps()
            .iter()
            .find(|step| step.position() == position)?;
        // LLVM's passes in a row share an `opt`, and with it their analyses.
        let so_far = pipeline
            .steps()
            .iter()
            .rev()
            .skip_while(|step| step.position() > position);
        let first_in_opt = so_far.take_while(|step| is_opt(step)).last();
        let same_run = first_in_opt.unwrap_or(culprit).position()..=position;
        let is_in_turns =
            |step: &Step| same_run.contains(&step.position()) || step.takes_turns_with(culprit);
        let has_company = pipeline
            .steps()
            .iter()
            .filter(|step| is_in_turns(step))
            .count()
            > 1;
        let spare = has_company.then(|| input.clone());

        let alone = Self::of_steps(
            input,
            pipeline,
            |step| step.position() == position,
            options,
            failure,
        );
        // A pass that takes turns with others may fail only on what they have made of an inner loop
        // or of a callee.
        match spare {
            Some(input) if alone.as_ref().is_none_or(|alone| !alone.recurs) => {
                Self::of_steps(input, pipeline, is_in_turns, options, failure)
            }
            _ => alone,
        }
    }

    /// Runs the pipeline up to the first step that `is_replayed`, and then those steps by
    /// themselves.
    fn of_steps(
        mut input: Module,
        pipeline: &Pipeline,
        is_replayed: impl Fn(&Step) -> bool,
        options: &Options,
        failure: &Failure,
    ) -> Option<Self> {
        let blame = failure.blame()?.clone();
        let input_name = input
            .source()
            .map_or("<module>", |source| source.name())
            .to_owned();
        let first = pipeline
            .steps()
            .iter()
            .find(|step| is_replayed(step))?
            .position();
        // Passes that take a shared reference run too, since they can declare and define globals.
        let earlier = pipeline
            .select(|step| step.position() < first && step.pass().level() != Level::Analysis);
        if !earlier.steps().is_empty() {
            earlier
                .run_with(&mut input, &options.clone().check_behavior(None), &[])
                .into_result()
                .ok()?;
        }
        let source = Source::new(
            format!("{input_name}, before {}", blame.pass()),
            input.to_string(),
        );
        let (before, _) = Module::parse(source, Some(input.release())).ok()?;

        let mut postmortem = Self {
            failure: failure.clone(),
            blame,
            pass: pipeline.select(|step| is_replayed(step)),
            options: options.clone(),
            input_name,
            before,
            after: failure.output().cloned(),
            diff: String::new(),
            recurs: true,
        };
        // Waiting for a second time-out would tell nothing new.
        if postmortem.blame.fault() != Fault::TimedOut {
            postmortem.replay();
        }
        postmortem.diff = postmortem.describe_changes().unwrap_or_default();
        Some(postmortem)
    }

    /// The pass, with any others that it has to take turns with in order to fail.
    #[cfg(feature = "cli")]
    pub(crate) fn pipeline_text(&self) -> String {
        match self.pass.steps() {
            [only] => only.to_string(),
            _ => self.pass.to_string(),
        }
    }

    /// Runs the faulty pass alone, and takes over the diagnostics and the output of that run if it
    /// fails alike.
    fn replay(&mut self) {
        let mut module = self.before.clone();
        let report = self.pass.run_with(&mut module, &self.options, &[]);
        let Some(again) = report
            .failure()
            .filter(|again| is_alike(&self.failure, again))
        else {
            self.recurs = false;
            return;
        };
        self.after = match again.output() {
            Some(output) => Some(output.clone()),
            None if self.blame.fault() == Fault::Crashed => None,
            None => Some(Source::new("after.ll", module.to_string())),
        };
        self.failure = Failure::new(Some(self.blame.clone()), again.diagnostics().to_vec());
    }

    /// The blamed function's changes or, if it has none, those of the first few globals that have.
    fn describe_changes(&self) -> Option<String> {
        const MOST_GLOBALS: usize = 3;
        let before = String::from_utf8_lossy(self.before.source()?.text());
        let after = String::from_utf8_lossy(self.after.as_ref()?.text());
        let before = Listing::new(&before);
        let after = Listing::new(&after);
        let describe =
            |name: &str| self.describe_global(name, &rows(&before.lines(name), &after.lines(name)));
        if let Some(changes) = self.blame.function().and_then(describe) {
            return Some(changes);
        }
        let changed = before
            .names_with(&after)
            .into_iter()
            .filter(|name| before.globals.get(name) != after.globals.get(name));
        let descriptions: Vec<_> = changed.filter_map(describe).take(MOST_GLOBALS).collect();
        Some(descriptions.join("\n"))
    }

    /// A heading and an excerpt of the diff of one global, unless nothing in it has changed.
    fn describe_global(&self, name: &str, rows: &[Row]) -> Option<String> {
        if !rows.iter().any(Row::is_changed) {
            return None;
        }
        let focus = if self.blame.function() == Some(name) {
            self.row_of_fault(rows)
        } else {
            None
        };
        Some(format!(
            "{name}, before and after `{}`:\n{}",
            self.blame.pass(),
            excerpt(rows, focus)
        ))
    }

    /// The row with the line that the first diagnostic points at.
    fn row_of_fault(&self, rows: &[Row]) -> Option<usize> {
        rows.iter().position(|row| {
            row.change != Change::Removed && points_at(self.diagnostics(), &row.text)
        })
    }

    /// The pass at fault.
    pub fn blame(&self) -> &Blame {
        &self.blame
    }

    /// What is wrong. Labels point into [`before`](Self::before), or into what the pass made of
    /// that.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        self.failure.diagnostics()
    }

    /// Whether the pass failed in the same way when it was run again. If not, it depends on more
    /// than its input.
    pub fn recurs(&self) -> bool {
        self.recurs
    }

    /// The module that the pass was given.
    pub fn before(&self) -> &Module {
        &self.before
    }

    /// What the pass left, which may not parse. There is nothing after a crash or a time-out.
    pub fn after(&self) -> Option<&Source> {
        self.after.as_deref()
    }

    /// What the pass changed near the fault, with no line that differs only by renumbering. It may
    /// be empty.
    pub fn diff(&self) -> &str {
        &self.diff
    }

    /// A valid module on which the pass alone fails in the same way: the smallest found when
    /// `budget` has passed.
    pub fn reduce(&self, budget: Duration) -> Module {
        let start = Instant::now();
        self.reduce_with(|candidate| {
            if start.elapsed() < budget {
                ControlFlow::Continue(self.fails_on(candidate))
            } else {
                ControlFlow::Break(())
            }
        })
    }

    pub(crate) fn reduce_with(
        &self,
        mut test: impl FnMut(&Module) -> ControlFlow<(), bool>,
    ) -> Module {
        let headline = self.diagnostics().first().map_or("", Diagnostic::message);
        reduce_around(
            &self.before,
            &format!("{} {headline}", self.blame.function().unwrap_or_default()),
            &mut test,
        )
    }

    /// Whether the pass fails in the same way on a module that is as it was read.
    pub(crate) fn fails_on(&self, candidate: &Module) -> bool {
        let report = self
            .pass
            .run_with(&mut candidate.clone(), &self.options, &[]);
        report
            .failure()
            .is_some_and(|again| is_alike(&self.failure, again))
    }

    pub(crate) fn messages(&self) -> Vec<Message> {
        let mut messages = failure_messages(&self.failure, &self.input_name);
        if let Some(first) = messages.first_mut() {
            first.diff = Some(self.diff.clone()).filter(|diff| !diff.is_empty());
            let note = "the pass did not fail in this way when it was run again alone, so it depends on more than its input";
            first.notes.extend((!self.recurs).then(|| note.to_owned()));
        }
        messages
    }

    /// The report, as `irpipe` prints it.
    pub fn render(&self, format: DiagnosticFormat) -> String {
        self.messages()
            .iter()
            .map(|message| message.render(format))
            .collect()
    }
}

/// For `irpipe bisect`, which finds both sides of a pass by itself.
#[cfg(feature = "cli")]
impl Postmortem {
    /// The postmortem of a pass that has made `after` of `before`, which is as it was read. Nothing
    /// is run.
    pub(crate) fn between(
        before: Module,
        after: Option<Arc<Source>>,
        pass: Pipeline,
        failure: Failure,
    ) -> Self {
        let mut postmortem = Self {
            blame: failure.blame().expect("a pass has been found").clone(),
            failure,
            pass,
            options: Options::default(),
            input_name: String::new(),
            before,
            after,
            diff: String::new(),
            recurs: true,
        };
        postmortem.diff = postmortem.describe_changes().unwrap_or_default();
        postmortem
    }

    pub(crate) fn pass(&self) -> &Pipeline {
        &self.pass
    }

    /// Adds to the first diagnostic the lines of C++ that made its instructions, if `opt` broke the
    /// IR.
    pub(crate) fn name_lines_of_cpp(&mut self, opt: &crate::external::opt::Opt) {
        let steps = self.pass.steps();
        if self.blame.fault() != Fault::BrokeIr || !steps.iter().all(is_opt) {
            return;
        }
        let passes = Vec::from_iter(steps.iter().filter_map(Step::argument)).join(",");
        let mut diagnostics = self.diagnostics().to_vec();
        let (Some(finding), Some(first)) =
            (opt.watch(&passes, &self.before), diagnostics.first_mut())
        else {
            return;
        };
        // From text alone, the function that owns a foreign value can only be guessed.
        if finding.diagnostic.code() == irpipe_ir::Code::ForeignValue {
            *first = first
                .clone()
                .note(format!("in memory, {}", finding.diagnostic.message()));
        }
        *first = finding
            .origins
            .into_iter()
            .fold(first.clone(), Diagnostic::note);
        self.failure = Failure::new(Some(self.blame.clone()), diagnostics);
    }

    pub(crate) fn is_like(&self, failure: &Failure) -> bool {
        is_alike(&self.failure, failure)
    }

    /// Moves the blame to `pass`, which ran inside this one, was given `before` and ended in
    /// `failure`.
    ///
    /// Run alone, LLVM's pass lacks the parameters and analyses that it had in its pipeline. If it
    /// does not fail then, the modules and the command to reproduce stay those of the whole.
    pub(crate) fn narrowed(
        self,
        before: &Module,
        after: Option<Arc<Source>>,
        pass: Pipeline,
        failure: Failure,
        note: String,
    ) -> Self {
        let text = Source::new(&self.input_name, before.to_string());
        let Ok((before, _)) = Module::parse(text, Some(before.release())) else {
            return self;
        };
        let alone = Self::new(before.clone(), &pass, &self.options, &failure).filter(|alone| {
            alone.recurs
                && alone.diagnostics().first().and_then(Diagnostic::function)
                    == alone.blame.function()
        });
        let mut narrowed = alone.unwrap_or_else(|| {
            let inner = Self::between(before, after, pass, failure);
            Self {
                failure: inner.failure,
                blame: inner.blame,
                diff: inner.diff,
                ..self
            }
        });
        let mut diagnostics = narrowed.diagnostics().to_vec();
        diagnostics[0] = diagnostics[0].clone().note(note);
        narrowed.failure = Failure::new(Some(narrowed.blame.clone()), diagnostics);
        narrowed
    }
}

/// The first message names the pass at fault, and IR that this pass changed is labelled as its
/// output. `input` is the name of the module's file.
pub(crate) fn failure_messages(failure: &Failure, input: &str) -> Vec<Message> {
    /// One mistake in a pass shows in many places, and more of them would only push the first off
    /// the screen.
    const MOST_SHOWN: usize = 2;
    let Some(blame) = failure.blame() else {
        return messages(failure.diagnostics());
    };
    let mut messages = first_messages(failure.diagnostics(), MOST_SHOWN);
    name_changed_ir(&mut messages, failure, blame, input);
    for message in &mut messages {
        message.notes.dedup();
    }
    if let Some(first) = messages.first_mut() {
        first.severity = Severity::Error.to_string();
        first.message = format!("{blame}: {}", first.message);
        first.caller = blame.rust_location().map(String::from);
    }
    messages
}

/// Gives quotes of IR that the pass has changed a file name like `input.ll, after dce`, linked or
/// loaded.
fn name_changed_ir(messages: &mut [Message], failure: &Failure, blame: &Blame, input: &str) {
    let quotes = messages.iter_mut().flat_map(|message| &mut message.labels);
    let spans = with_others(failure.diagnostics())
        .flat_map(Diagnostic::labels)
        .filter_map(Label::span);
    let plugin_output = crate::external::plugin::output_name(blame.pass());
    for (quote, span) in quotes.zip(spans) {
        // A plugin's output was read back as a whole, where a linked pass's function is printed by
        // itself. So its lines are counted from the function's first.
        if quote.file == plugin_output && span.source().name() == plugin_output {
            let lines_upwards =
                span.source().text()[..span.range().end].rsplit(|&byte| byte == b'\n');
            quote.line = 1 + lines_upwards
                .take_while(|line| !line.starts_with(b"define "))
                .count();
            quote.printed = true;
        }
        if quote.printed {
            quote.file = format!("{input}, after {}", blame.pass());
        }
    }
}
