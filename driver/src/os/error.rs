//! The exit statuses, and the errors that are the fault of the command line or its files.

use std::fmt::Display;
use std::path::Path;

use irpipe_ir::{Diagnostic, Severity};

use crate::render::{DiagnosticFormat, Message, messages};

pub(crate) const SUCCESS: u8 = 0;
/// The exit status when the input or the command line is at fault.
pub(crate) const USER_AT_FAULT: u8 = 1;
/// The exit status when a pass is at fault, or `compare` has found a difference.
pub(crate) const PASS_AT_FAULT: u8 = 2;

/// What went wrong, and what to do about it. It ends the run with status 1.
#[derive(Debug)]
pub(crate) struct UsageError(Vec<Message>);

impl UsageError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(vec![Message::plain(Severity::Error, message)])
    }

    /// "cannot ACTION `PATH`: CAUSE"
    pub(crate) fn cannot(action: &str, path: &Path, cause: impl Display) -> Self {
        Self::new(format!("cannot {action} `{}`: {cause}", path.display()))
    }

    /// The faults of an input, with their codes and the lines that they quote.
    pub(crate) fn invalid_input(faults: &[Diagnostic]) -> Self {
        Self(messages(faults))
    }

    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        if let Some(first) = self.0.first_mut() {
            first.help.push(help.into());
        }
        self
    }

    /// Writes it to stderr.
    pub(crate) fn emit(self, format: DiagnosticFormat) {
        for message in self.0 {
            message.emit(format);
        }
    }
}

impl Display for UsageError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.0.first().map_or("", |first| &first.message))
    }
}

/// For an error that has no place in any IR, such as that of a pass that is registered twice.
impl From<Diagnostic> for UsageError {
    fn from(error: Diagnostic) -> Self {
        let plain = Self::new(error.message());
        match error.helps().first() {
            Some(help) => plain.with_help(help),
            None => plain,
        }
    }
}
