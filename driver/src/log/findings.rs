//! The result of checking a module or a log.

use irpipe_ir::Diagnostic;

use crate::render::{self, DiagnosticFormat};

/// What there is to say of one file.
#[derive(Default)]
pub(crate) struct Findings {
    pub diagnostics: Vec<Diagnostic>,
    /// What stands before the first one's message, to say which dump of a series it is about.
    pub headline: Option<String>,
    /// What changed on the way to the first one.
    pub diff: Option<String>,
}

impl From<Vec<Diagnostic>> for Findings {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        Self {
            diagnostics,
            ..Self::default()
        }
    }
}

impl Findings {
    pub fn has_error(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    pub fn emit(self, format: DiagnosticFormat) {
        let mut messages = render::messages(&self.diagnostics);
        if let Some(first) = messages.first_mut() {
            first.diff = self.diff;
            if let Some(headline) = self.headline {
                first.message = format!("{headline}: {}", first.message);
            }
        }
        messages.iter().for_each(|message| message.emit(format));
    }
}
