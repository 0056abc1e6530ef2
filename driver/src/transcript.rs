//! A pipeline's report in the words that the user sees.

use irpipe_ir::{Code, Diagnostic, Severity};
use irpipe_passes::{Event, Report};

use crate::Postmortem;
use crate::postmortem::failure_messages;
use crate::render::{Message, messages};

/// One piece of what goes to stderr.
pub(crate) enum Entry<'a> {
    Text(&'a str),
    Message(Box<Message>),
}

/// The events, the notes on `optnone` and behaviour, and the failure. `input` is the name of the module's file.
pub(crate) fn transcript<'a>(
    report: &'a Report,
    input: &str,
    postmortem: Option<&Postmortem>,
) -> Vec<Entry<'a>> {
    let boxed = |message| Entry::Message(Box::new(message));
    // A flood of warnings is cut short. Text and remarks were asked for, and are not.
    let mut entries = Vec::new();
    for run in report
        .events()
        .chunk_by(|first, second| warning(first).is_some() && warning(second).is_some())
    {
        match &run[0] {
            Event::Text(text) => entries.push(Entry::Text(text)),
            Event::Diagnostic(remark) if warning(&run[0]).is_none() => {
                entries.push(boxed(remark.into()))
            }
            _ => entries.extend(
                messages(run.iter().filter_map(warning))
                    .into_iter()
                    .map(boxed),
            ),
        }
    }
    if let count @ 1.. = report.skipped_functions() {
        let functions = if count == 1 {
            "function that is"
        } else {
            "functions that are"
        };
        let note = format!(
            "skipped {count} {functions} marked `optnone`, as clang -O0 does; `-ignore-optnone` overrides that"
        );
        entries.push(boxed(Message::plain(Severity::Note, note)));
    }
    let failure = || {
        report
            .failure()
            .map(|failure| failure_messages(failure, input))
    };
    entries.extend(
        postmortem
            .map(Postmortem::messages)
            .or_else(failure)
            .into_iter()
            .flatten()
            .map(boxed),
    );
    let summary = report
        .comparison()
        .map(|tested| Diagnostic::new(Severity::Note, Code::Behavior, tested.to_string()));
    entries.extend(summary.iter().map(|summary| boxed(summary.into())));
    entries
}

fn warning(event: &Event) -> Option<&Diagnostic> {
    match event {
        Event::Diagnostic(diagnostic) if diagnostic.severity() != Severity::Note => {
            Some(diagnostic)
        }
        _ => None,
    }
}
