//! A pipeline's report in the words that the user sees.

use irpipe_ir::{Diagnostic, Severity};
use irpipe_passes::{Event, Failure, Report};

use crate::render::{Message, messages};

/// One piece of what goes to stderr.
pub(crate) enum Entry<'a> {
    Text(&'a str),
    Message(Box<Message>),
}

/// The events, the note on `optnone`, and the failure. `input` is the name of the module's file.
pub(crate) fn transcript<'a>(report: &'a Report, input: &str) -> Vec<Entry<'a>> {
    let boxed = |message| Entry::Message(Box::new(message));
    // A flood of warnings is cut short. Text and remarks were asked for, and are not.
    let mut entries = Vec::new();
    for run in report.events().chunk_by(|first, second| warning(first).is_some() && warning(second).is_some()) {
        match &run[0] {
            Event::Text(text) => entries.push(Entry::Text(text)),
            Event::Diagnostic(remark) if warning(&run[0]).is_none() => entries.push(boxed(remark.into())),
            _ => entries.extend(messages(run.iter().filter_map(warning)).into_iter().map(boxed)),
        }
    }
    if let count @ 1.. = report.skipped_functions() {
        let functions = if count == 1 { "function that is" } else { "functions that are" };
        let note = format!(
            "skipped {count} {functions} marked `optnone`, as clang -O0 does; `-ignore-optnone` overrides that"
        );
        entries.push(boxed(Message::plain(Severity::Note, note)));
    }
    entries.extend(report.failure().into_iter().flat_map(|failure| failure_messages(failure, input)).map(boxed));
    entries
}

fn warning(event: &Event) -> Option<&Diagnostic> {
    match event {
        Event::Diagnostic(diagnostic) if diagnostic.severity() != Severity::Note => Some(diagnostic),
        _ => None,
    }
}

/// The first message names the pass at fault, and IR that this pass changed is labelled as its output.
fn failure_messages(failure: &Failure, input: &str) -> Vec<Message> {
    let mut messages = messages(failure.diagnostics());
    let Some(blame) = failure.blame() else { return messages };
    for quote in messages.iter_mut().flat_map(|message| &mut message.labels).filter(|quote| quote.printed) {
        quote.file = format!("{input}, after {}", blame.pass());
    }
    if let Some(first) = messages.first_mut() {
        first.severity = Severity::Error.to_string();
        first.message = format!("{blame}: {}", first.message);
        first.caller = blame.rust_location().map(String::from);
    }
    messages
}
