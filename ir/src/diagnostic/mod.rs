//! Diagnostics, as data.

mod code;

use crate::{Block, Global, Inst, Metadata};
use std::fmt;
use std::ops::Range;
use std::panic::Location;

pub use code::Code;

/// The result of a call that can be refused.
pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// How bad a diagnostic is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Severity {
    /// The IR or the call is invalid.
    Error,
    /// LLVM accepts it, but it is probably a mistake.
    Warning,
    /// For information.
    Note,
}

/// What a label points at.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Site {
    /// Bytes of the source.
    Source(Range<usize>),
    /// An instruction.
    Inst(Inst),
    /// The operand at this position of an instruction.
    Operand(Inst, usize),
    /// A block's label.
    Block(Block),
    /// A global's definition.
    Global(Global),
    /// A node's definition.
    Metadata(Metadata),
}

/// A fault, with its place, cause and cure.
#[derive(Clone, PartialEq, Eq)]
pub struct Diagnostic(pub(crate) Box<Data>);

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Data {
    pub severity: Severity,
    pub code: Code,
    pub message: String,
    pub function: Option<String>,
    /// The first is the primary one.
    pub labels: Vec<(Site, String)>,
    pub notes: Vec<String>,
    pub helps: Vec<String>,
    /// The line of Rust whose call was refused.
    pub caller: Option<&'static Location<'static>>,
}

impl Diagnostic {
    #[cold]
    fn new(severity: Severity, code: Code, message: String) -> Self {
        let (function, labels, notes, helps, caller) = <_>::default();
        Self(Box::new(Data { severity, code, message, function, labels, notes, helps, caller }))
    }

    /// An error.
    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message.into())
    }

    /// A warning.
    pub fn warning(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message.into())
    }

    /// Adds a label. The first one is the primary one.
    #[must_use]
    pub fn label(mut self, site: Site, text: impl Into<String>) -> Self {
        self.0.labels.push((site, text.into()));
        self
    }

    /// Adds a fact that explains the fault.
    #[must_use]
    pub fn note(mut self, text: impl Into<String>) -> Self {
        self.0.notes.push(text.into());
        self
    }

    /// Adds what to change.
    #[must_use]
    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.0.helps.push(text.into());
        self
    }

    /// Names the function, as `@name`.
    #[must_use]
    pub(crate) fn in_function(mut self, name: String) -> Self {
        self.0.function = Some(name);
        self
    }

    /// Records the line of the user's Rust that made the refused call.
    #[must_use]
    #[track_caller]
    pub(crate) fn called_here(mut self) -> Self {
        self.0.caller = Some(Location::caller());
        self
    }

    /// How bad it is.
    pub fn severity(&self) -> Severity {
        self.0.severity
    }

    /// What kind of fault it is.
    pub fn code(&self) -> Code {
        self.0.code
    }

    /// The headline.
    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}[{}]: {}", self.0.severity, self.0.code, self.0.message)?;
        self.0.function.iter().try_for_each(|function| write!(formatter, " (in {function})"))?;
        self.0.caller.iter().try_for_each(|caller| write!(formatter, "\n --> {caller}"))?;
        self.0.labels.iter().try_for_each(|(site, text)| write!(formatter, "\n  {site:?}: {text}"))?;
        self.0.notes.iter().try_for_each(|note| write!(formatter, "\n  = note: {note}"))?;
        self.0.helps.iter().try_for_each(|help| write!(formatter, "\n  = help: {help}"))
    }
}

impl fmt::Debug for Diagnostic {
    /// As `Display`, so that `unwrap` and a `main` that returns the error are readable.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for Diagnostic {}
