//! A fault of the command line or its files, which has no place in any IR.

use std::fmt::Display;
use std::path::Path;

/// What went wrong, and what to do about it. It ends the run with status 1.
#[derive(Debug)]
pub(crate) struct UsageError {
    pub(crate) message: String,
    pub(crate) help: Option<String>,
}

impl UsageError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None }
    }

    /// "cannot ACTION `PATH`: CAUSE"
    pub(crate) fn cannot(action: &str, path: &Path, cause: impl Display) -> Self {
        Self::new(format!("cannot {action} `{}`: {cause}", path.display()))
    }

    pub(crate) fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}
