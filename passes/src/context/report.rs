//! What a run of a pipeline has to say, as data.

use std::fmt;
use std::sync::Arc;

use irpipe_ir::{Diagnostic, Map, Set, Source};
use serde::{Deserialize, Serialize};

use crate::Verdict;

/// Something that a pass said.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// Printed text.
    Text(String),
    /// A warning or remark.
    Diagnostic(Diagnostic),
}

/// What a pass did wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Fault {
    /// Its output does not verify.
    BrokeIr,
    /// It returned an error, such as that of a refused edit.
    ReturnedError,
    /// It panicked.
    Panicked,
    /// Its output behaves differently, or an [`Observer`](crate::Observer) refused it.
    Rejected,
    /// It is a program, and ended with a signal, with a status other than 0, or without output.
    Crashed,
    /// It is a program, and was stopped for taking too long.
    TimedOut,
}

/// The pass that a failure is laid to. It displays as the start of a headline: "pass `a` (2 of 4)
/// broke @f".
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blame {
    pub(crate) pass: String,
    pub(crate) position: usize,
    pub(crate) pipeline_length: usize,
    pub(crate) fault: Fault,
    pub(crate) function: Option<String>,
    pub(crate) rust_location: Option<String>,
}

impl Blame {
    /// The pass as the pipeline writes it, with its parameters.
    pub fn pass(&self) -> &str {
        &self.pass
    }

    /// Its place in the pipeline, from 1.
    pub fn position(&self) -> usize {
        self.position
    }

    /// What it did wrong.
    pub fn fault(&self) -> Fault {
        self.fault
    }

    /// The function, as `@name`, unless the fault is in none.
    pub fn function(&self) -> Option<&str> {
        self.function.as_deref()
    }

    /// Where the pass panicked or made a refused call, as `file:line:column`.
    pub fn rust_location(&self) -> Option<&str> {
        self.rust_location.as_deref()
    }
}

impl fmt::Display for Blame {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.fault {
            Fault::BrokeIr => "broke",
            Fault::ReturnedError => "failed on",
            Fault::Panicked => "panicked on",
            Fault::Rejected => "miscompiled",
            Fault::Crashed => "gave no result for",
            Fault::TimedOut => "timed out on",
        };
        let unit = self.function().unwrap_or("the module");
        write!(
            formatter,
            "pass `{}` ({} of {}) {verb} {unit}",
            self.pass, self.position, self.pipeline_length
        )
    }
}

/// Why a pipeline stopped: the input is invalid, a pass has found a [mistake of its
/// user](crate::user_error), or a pass is at fault.
#[derive(Clone)]
pub struct Failure {
    blame: Option<Box<Blame>>,
    diagnostics: Vec<Diagnostic>,
    output: Option<Arc<Source>>,
}

impl Failure {
    /// The failure that [`blame`](Self::blame) and [`diagnostics`](Self::diagnostics) give back.
    pub fn new(blame: Option<Blame>, diagnostics: Vec<Diagnostic>) -> Self {
        Self {
            blame: blame.map(Box::new),
            diagnostics,
            output: None,
        }
    }

    /// Sets the line of Rust, for a panic.
    #[must_use]
    pub(crate) fn raised_at(mut self, rust_location: Option<String>) -> Self {
        if let Some(blame) = &mut self.blame {
            blame.rust_location = rust_location.or(blame.rust_location.take());
        }
        self
    }

    /// Sets [`output`](Self::output).
    #[must_use]
    #[doc(hidden)]
    pub fn with_output(self, output: Arc<Source>) -> Self {
        Self {
            output: Some(output),
            ..self
        }
    }

    /// The text that an [`External`](crate::External) pass left, which did not replace the module
    /// and may not parse.
    #[doc(hidden)]
    pub fn output(&self) -> Option<&Arc<Source>> {
        self.output.as_ref()
    }

    /// The pass at fault; none if the input is.
    pub fn blame(&self) -> Option<&Blame> {
        self.blame.as_deref()
    }

    /// What is wrong.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.blame() {
            Some(blame) => write!(formatter, "{blame}")?,
            None => formatter.write_str("the input is invalid")?,
        }
        self.diagnostics
            .iter()
            .try_for_each(|diagnostic| write!(formatter, "\n{diagnostic}"))
    }
}

impl fmt::Debug for Failure {
    /// As `Display`, so that `unwrap` and a `main` that returns the error are readable.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for Failure {}

/// The outcome of a run. `Display` gives its events and its failure in plain text.
#[derive(Clone, Debug, Default)]
#[must_use = "a pipeline may have failed"]
pub struct Report {
    pub(crate) events: Vec<Event>,
    statistics: Map<(String, String), u64>,
    skipped_functions: usize,
    pub(crate) skipping_passes: Set<String>,
    pub(crate) verdicts: Option<Vec<Verdict>>,
    pub(crate) failure: Option<Failure>,
}

impl Report {
    /// What the passes said, in order.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Each pass's name, what it counted, and how many; in alphabetical order and without zeros.
    pub fn statistics(&self) -> impl Iterator<Item = (&str, &str, u64)> {
        let mut rows: Vec<_> = self
            .statistics
            .iter()
            .map(|((pass, what), &count)| (&**pass, &**what, count))
            .collect();
        rows.sort_unstable();
        rows.into_iter().filter(|row| row.2 > 0)
    }

    /// How many functions a transform left alone because they are `optnone`.
    pub fn skipped_functions(&self) -> usize {
        self.skipped_functions
    }

    /// The passes that did so, in the order of the pipeline. A module pass skips nothing.
    #[doc(hidden)]
    pub fn skipping_passes(&self) -> impl Iterator<Item = &str> {
        self.skipping_passes.iter().map(String::as_str)
    }

    /// What the [check of behaviour](crate::Options::check_behavior) said of each change; none if
    /// there was no check.
    #[doc(hidden)]
    pub fn verdicts(&self) -> Option<&[Verdict]> {
        self.verdicts.as_deref()
    }

    /// Why the pipeline stopped, if it did. The module is then left as it was at that moment, and
    /// may be invalid.
    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    /// The failure as an error.
    pub fn into_result(mut self) -> Result<(), Failure> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Replaces each diagnostic among the events by what `change` makes of it, for `--allow` and
    /// `--deny`.
    #[doc(hidden)]
    pub fn change_diagnostics(&mut self, mut change: impl FnMut(Diagnostic) -> Option<Diagnostic>) {
        let events = std::mem::take(&mut self.events).into_iter();
        self.events.extend(events.filter_map(|event| match event {
            Event::Diagnostic(diagnostic) => change(diagnostic).map(Event::Diagnostic),
            text => Some(text),
        }));
    }

    /// Adds an event. This and the next three are for an [`External`](crate::External).
    #[doc(hidden)]
    pub fn push(&mut self, event: Event) {
        self.events.push(event);
    }

    /// Adds to a statistic.
    #[doc(hidden)]
    pub fn count(&mut self, pass: &str, what: &str, amount: u64) {
        *self
            .statistics
            .entry((pass.to_owned(), what.to_owned()))
            .or_default() += amount;
    }

    /// Notes how many `optnone` functions one pass left alone. Passes skip the same ones, so these
    /// do not add up.
    #[doc(hidden)]
    pub fn skip(&mut self, functions: usize) {
        self.skipped_functions = self.skipped_functions.max(functions);
    }

    /// Sets the failure.
    #[doc(hidden)]
    pub fn fail(&mut self, failure: Failure) {
        self.failure = Some(failure);
    }

    /// Takes over all that another report says, and returns its failure.
    pub(crate) fn absorb(&mut self, mut other: Self) -> Result<(), Failure> {
        self.events.append(&mut other.events);
        other
            .statistics()
            .for_each(|(pass, what, amount)| self.count(pass, what, amount));
        self.skip(other.skipped_functions);
        other.into_result()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for event in &self.events {
            match event {
                Event::Text(text) => formatter.write_str(text)?,
                Event::Diagnostic(diagnostic) => writeln!(formatter, "{diagnostic}")?,
            }
        }
        self.failure
            .iter()
            .try_for_each(|failure| writeln!(formatter, "{failure}"))
    }
}
