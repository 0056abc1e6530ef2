//! A pipeline's report in the words that the user sees.

use irpipe_ir::{Code, Diagnostic, Severity};
use irpipe_passes::{Event, Report};

use super::behavior::CheckBehavior;
use super::postmortem::failure_messages;
use crate::Postmortem;
use crate::render::{Message, messages};

/// One piece of what goes to stderr.
pub(crate) enum Piece<'a> {
    Text(&'a str),
    Message(Box<Message>),
}

/// The events, the notes on `optnone` and behaviour, and the failure. `input` is the name of the
/// module's file.
pub(crate) fn transcript<'a>(
    report: &'a Report,
    input: &str,
    postmortem: Option<&Postmortem>,
) -> Vec<Piece<'a>> {
    let mut closing = Vec::new();
    closing.extend(optnone_note(report));
    match (postmortem, report.failure()) {
        (Some(postmortem), _) => closing.extend(postmortem.messages()),
        (None, Some(failure)) => closing.extend(failure_messages(failure, input)),
        (None, None) => {}
    }
    if let Some(tested) = CheckBehavior::summary(report) {
        if report.failure().is_none() {
            closing.extend(messages(&tested.warnings()));
        }
        let summary = Diagnostic::new(Severity::Note, Code::Behavior, tested.to_string());
        closing.push(Message::from(&summary));
    }
    let mut pieces = event_pieces(report.events());
    pieces.extend(closing.into_iter().map(Piece::from));
    pieces
}

impl From<Message> for Piece<'_> {
    fn from(message: Message) -> Self {
        Self::Message(Box::new(message))
    }
}

/// A flood of warnings is cut short. Text and remarks were asked for, and are not.
fn event_pieces(events: &[Event]) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    for group in
        events.chunk_by(|first, second| warning(first).is_some() && warning(second).is_some())
    {
        match &group[0] {
            Event::Text(text) => pieces.push(Piece::Text(text)),
            Event::Diagnostic(remark) if remark.severity() == Severity::Note => {
                pieces.push(Message::from(remark).into())
            }
            _ => pieces.extend(
                messages(group.iter().filter_map(warning))
                    .into_iter()
                    .map(Piece::from),
            ),
        }
    }
    pieces
}

fn optnone_note(report: &Report) -> Option<Message> {
    let functions = match report.skipped_functions() {
        0 => return None,
        1 => "1 function that is".into(),
        count => format!("{count} functions that are"),
    };
    let passes =
        Vec::from_iter(report.skipping_passes().map(|name| format!("`{name}`"))).join(", ");
    let note = format!(
        "{passes} skipped {functions} marked `optnone`, as clang -O0 does; `-ignore-optnone` overrides that"
    );
    Some(Message::plain(Severity::Note, note))
}

fn warning(event: &Event) -> Option<&Diagnostic> {
    match event {
        Event::Diagnostic(diagnostic) if diagnostic.severity() != Severity::Note => {
            Some(diagnostic)
        }
        _ => None,
    }
}
