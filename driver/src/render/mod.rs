//! Shows diagnostics: as text in the manner of rustc, or as JSON. Diffs and the page of
//! `-report` are in the folders below.

#[cfg(feature = "demangle")]
pub(crate) mod demangle;
pub(crate) mod diff;
mod message;
#[cfg(feature = "cli")]
pub(crate) mod page;
mod text;

use irpipe_ir::{Diagnostic, Severity};

pub(crate) use message::Message;
pub(crate) use text::mentions;

/// Past this many messages, the rest are only counted.
const MOST_SHOWN: usize = 50;

/// How diagnostics are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum DiagnosticFormat {
    /// Text that quotes the IR
    #[default]
    Text,
    /// The same text with ANSI colours
    #[cfg_attr(feature = "cli", value(skip))]
    Colored,
    /// One JSON object on each line
    Json,
}

/// Renders diagnostics as `irpipe` prints them. Errors get the room first, and a flood ends in a
/// count.
///
/// ```
/// use irpipe::{DiagnosticFormat, Module};
///
/// let module: Module = "define i8 @f() {\n  %x = add i8 %x, 1\n  ret i8 %x\n}".parse()?;
/// let text = irpipe::render(&module.verify(), DiagnosticFormat::Text);
/// assert!(text.starts_with("error[dominance]: in @f: %x is computed from itself"));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub fn render<'a>(
    diagnostics: impl IntoIterator<Item = &'a Diagnostic>,
    format: DiagnosticFormat,
) -> String {
    messages(diagnostics)
        .iter()
        .map(|message| message.render(format))
        .collect()
}

/// The diagnostics that are to be shown, with their [`others`](Diagnostic::others), and then a
/// count of the rest.
pub(crate) fn messages<'a>(diagnostics: impl IntoIterator<Item = &'a Diagnostic>) -> Vec<Message> {
    first_messages(diagnostics, MOST_SHOWN)
}

/// As [`messages`], with room for `most`.
pub(crate) fn first_messages<'a>(
    diagnostics: impl IntoIterator<Item = &'a Diagnostic>,
    most: usize,
) -> Vec<Message> {
    let all: Vec<_> = with_others(diagnostics).collect();
    let errors = all
        .iter()
        .filter(|diagnostic| diagnostic.is_error())
        .count();

    // Errors get the room first, and what is shown keeps its order.
    let mut room_for_errors = most;
    let mut room_for_others = most.saturating_sub(errors);
    let mut shown = Vec::new();
    for &diagnostic in &all {
        let room = if diagnostic.is_error() {
            &mut room_for_errors
        } else {
            &mut room_for_others
        };
        if *room > 0 {
            *room -= 1;
            shown.push(Message::from(diagnostic));
        }
    }
    if shown.len() < all.len() {
        shown.push(count_hidden(
            all.len() - shown.len(),
            errors.saturating_sub(most),
        ));
    }
    shown
}

fn count_hidden(hidden: usize, errors: usize) -> Message {
    let count = if hidden == 1 {
        "1 more message is not shown".into()
    } else if errors == hidden {
        format!("{hidden} more errors are not shown")
    } else if errors == 0 {
        format!("{hidden} more warnings are not shown")
    } else {
        format!("{hidden} more messages are not shown, {errors} of them errors")
    };
    Message::plain(Severity::Note, count)
}

/// Each diagnostic, followed by the [`others`](Diagnostic::others) that it carries.
pub(crate) fn with_others<'a>(
    diagnostics: impl IntoIterator<Item = &'a Diagnostic>,
) -> impl Iterator<Item = &'a Diagnostic> {
    diagnostics
        .into_iter()
        .flat_map(|first| std::iter::once(first).chain(first.others()))
}

/// Whether the first diagnostic quotes this line.
pub(crate) fn points_at(diagnostics: &[Diagnostic], line: &str) -> bool {
    // A message spells attachments in its own way, so they are left out of the comparison.
    fn code(line: &str) -> &str {
        line.split_once(", !").map_or(line, |(code, _)| code).trim()
    }
    let label = diagnostics.first().and_then(|fault| fault.labels().first());
    label
        .and_then(|label| label.span())
        .is_some_and(|span| code(&span.excerpt().0) == code(line))
}

impl Message {
    /// Ends in a newline; text also has a blank line after it, unless it is one line.
    pub(crate) fn render(&self, format: DiagnosticFormat) -> String {
        match format {
            DiagnosticFormat::Json => {
                serde_json::to_string(self).expect("a message is plain data") + "\n"
            }
            _ => {
                let text = text::render(self, format == DiagnosticFormat::Colored);
                let gap = if text.contains('\n') { "\n\n" } else { "\n" };
                text + gap
            }
        }
    }

    /// Writes to stderr, in colour where that is a terminal and `NO_COLOR` is not set. A closed
    /// stderr is ignored.
    #[cfg(feature = "cli")]
    pub(crate) fn emit(&self, format: DiagnosticFormat) {
        use std::io::Write;
        let format = if format == DiagnosticFormat::Text {
            DiagnosticFormat::Colored
        } else {
            format
        };
        _ = anstream::stderr().write_all(self.render(format).as_bytes());
    }
}

/// [`Message::emit`] for each of the [`messages`].
#[cfg(feature = "cli")]
pub(crate) fn emit<'a>(
    diagnostics: impl IntoIterator<Item = &'a Diagnostic>,
    format: DiagnosticFormat,
) {
    for message in messages(diagnostics) {
        message.emit(format);
    }
}
