//! A fault of the command line or its files, which has no place in any IR.

use std::fmt::Display;
use std::path::Path;

use irpipe_ir::{Diagnostic, Severity};

use crate::render::{DiagnosticFormat, Message};

/// What went wrong, and what to do about it. It ends the run with status 1.
#[derive(Debug)]
pub(crate) struct UsageError {
    message: String,
    help: Option<String>,
}

impl UsageError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            help: None,
        }
    }

    /// "cannot ACTION `PATH`: CAUSE"
    pub(crate) fn cannot(action: &str, path: &Path, cause: impl Display) -> Self {
        Self::new(format!("cannot {action} `{}`: {cause}", path.display()))
    }

    pub(crate) fn with_help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    /// Writes it to stderr.
    pub(crate) fn emit(self, format: DiagnosticFormat) {
        Message {
            help: Vec::from_iter(self.help),
            ..Message::plain(Severity::Error, self.message)
        }
        .emit(format);
    }
}

impl Display for UsageError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl From<Diagnostic> for UsageError {
    fn from(error: Diagnostic) -> Self {
        Self {
            message: error.message().to_owned(),
            help: error.helps().first().cloned(),
        }
    }
}
