//! A diagnostic as plain data, as it is written in JSON. `docs/diagnostics.md` has the schema.
//!
//! Text is rendered from these types too, so the two formats cannot differ in content.

use irpipe_ir::{Diagnostic, Label};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Message {
    /// `error`, `warning` or `note`.
    pub(crate) severity: String,
    /// Absent only for a fault of the command line, and for the count that ends a flood.
    pub(crate) code: Option<String>,
    pub(crate) message: String,
    pub(crate) function: Option<String>,
    /// The line of Rust at fault, as `file:line:column`.
    pub(crate) caller: Option<String>,
    /// The primary one first.
    pub(crate) labels: Vec<Quote>,
    pub(crate) notes: Vec<String>,
    pub(crate) help: Vec<String>,
    /// What the pass at fault changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) diff: Option<String>,
}

/// A label, with the line of IR that it points into.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Quote {
    pub(crate) file: String,
    /// Whether `file` stands for IR that irpipe printed.
    pub(crate) printed: bool,
    pub(crate) line: usize,
    pub(crate) column: usize,
    pub(crate) label: String,
    /// The line, cut short if it is long.
    pub(crate) text: String,
    /// The bytes of `text` that the label is about.
    pub(crate) highlight: [usize; 2],
    pub(crate) next_line: String,
}

impl Message {
    /// A message with a headline and no code.
    pub(crate) fn plain(severity: irpipe_ir::Severity, message: impl Into<String>) -> Self {
        Self {
            severity: severity.to_string(),
            message: message.into(),
            ..Self::default()
        }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help.push(help.into());
        self
    }
}

impl From<&Diagnostic> for Message {
    fn from(diagnostic: &Diagnostic) -> Self {
        let notes = diagnostic.notes().iter().cloned();
        #[cfg(feature = "demangle")]
        let notes = notes.chain(diagnostic.function().and_then(super::demangle::note_on));
        Self {
            code: Some(diagnostic.code().to_string()),
            function: diagnostic.function().map(String::from),
            caller: diagnostic.caller().map(ToString::to_string),
            labels: diagnostic.labels().iter().filter_map(Quote::of).collect(),
            notes: notes.collect(),
            help: diagnostic.helps().to_vec(),
            ..Self::plain(diagnostic.severity(), diagnostic.message())
        }
    }
}

impl Quote {
    fn of(label: &Label) -> Option<Self> {
        let span = label.span()?;
        let (line, column) = span.position();
        let (text, highlight) = span.excerpt();
        Some(Self {
            file: span.source().name().into(),
            printed: span.is_printed(),
            line,
            column,
            label: label.text().into(),
            text,
            highlight: [highlight.start, highlight.end],
            next_line: span.next_line(),
        })
    }
}
