//! Explains each message of LLVM's that no fault of a dump accounts for.

use irpipe_ir::{Code, Diagnostic, Site};

use super::causes::{Hidden, Speaker};
use super::dump::Verdict;
use super::in_memory::ValidDump;
use super::line::{self, MixedOperands, NAME, TYPE, pattern};
use super::split::{Complaint, Dump, Log, Quote};

pub(super) const HOW_TO_DUMP: &str = "print the whole module just before it is verified (`M.print(errs(), nullptr)`, or `-print-after-all` in a pipeline), and check that log";

/// Explaining a message takes a search of the log, so only this many get one.
const MOST_EXPLAINED: usize = 50;

/// `found` is what the dumps themselves show. A warning among it that LLVM has refused the module
/// for becomes an error.
pub(super) fn unexplained(
    log: &Log,
    verdicts: &[Verdict],
    found: &mut [Diagnostic],
    release: Option<u32>,
) -> Vec<Diagnostic> {
    let mut explanations = Vec::new();
    for complaint in log.complaints.iter().take(MOST_EXPLAINED) {
        let codes = complaint.cause.map_or(&[][..], |cause| cause.codes);
        let is_vague = complaint.cause.is_none() || complaint.quoted.is_empty() && codes.is_empty();
        let mut is_explained = false;
        for fault in found.iter_mut() {
            if codes.contains(&fault.code()) || is_vague && fault.is_error() {
                *fault = fault.clone().into_error();
                is_explained = true;
            }
        }
        if !is_explained {
            explanations.push(explain(log, verdicts, complaint, release));
        }
    }
    explanations
}

fn explain(
    log: &Log,
    verdicts: &[Verdict],
    complaint: &Complaint,
    release: Option<u32>,
) -> Diagnostic {
    let mut quoted = complaint.quoted.iter().rev().map(|quote| &quote.text);
    let instruction = quoted.find(|text| line::is_instruction(text));
    let shows_it = |dump: &Dump| instruction.is_none_or(|it| log.has_line_like(dump, it));
    let dumps = log.dumps.iter().zip(verdicts);
    let relevant = dumps.rev().find(|(dump, _)| shows_it(dump));
    // Reading a dump makes all pointers one type, and so hides a fault that is about two of them.
    let is_about_pointee = complaint
        .cause
        .is_some_and(|cause| matches!(cause.hidden, Hidden::Context | Hidden::CallType))
        && complaint
            .quoted
            .iter()
            .any(|quote| quote.text.contains('*'));

    let reason = match relevant {
        _ if matches!(complaint.speaker, Speaker::Assertion | Speaker::Tool) => None,
        None if log.dumps.is_empty() => Some("the log has no dump, so this is from the message alone".into()),
        None => {
            let unchecked = verdicts.iter().filter(|it| matches!(it, Verdict::Unchecked(_)));
            let limits = unchecked.rev().find_map(Verdict::limits);
            let absent = "no whole function in the log has the instruction that LLVM quotes, so this is from the message alone";
            Some(limits.map_or(absent.into(), String::clone))
        }
        Some(_) if is_about_pointee => Some("irpipe reads every pointer as `ptr`, so it cannot check what they point to".into()),
        Some((_, Verdict::Faulty)) => return from_message(log, complaint),
        Some((_, Verdict::Unchecked(reason))) => Some(reason.clone()),
        Some((_, Verdict::Valid { .. })) if complaint.speaker == Speaker::Parser => {
            Some("irpipe can read the IR in this log, so that LLVM is of another release, or was given another text".into())
        }
        Some((dump, Verdict::Valid { limits })) => {
            // A message that quotes no instruction may be about a part that the log lacks.
            let is_in_sight = limits.is_none() || instruction.is_some() && !is_about_debug_info(complaint);
            match log.read_dump(dump, release).module {
                Some(module) if is_in_sight => return ValidDump::new(&module, log).explain(complaint, limits.as_deref()),
                _ => limits.clone(),
            }
        }
    };
    let error = from_message(log, complaint);
    match (reason, complaint.speaker) {
        (None, _) => error,
        (Some(reason), _) if is_about_pointee => error.note(reason),
        (Some(reason), Speaker::Parser) => error
            .note(reason)
            .help("`irpipe check` on the text that LLVM was given says more"),
        (Some(reason), _) => error
            .note(reason)
            .help(format!("to learn more, {HOW_TO_DUMP}")),
    }
}

fn is_about_debug_info(complaint: &Complaint) -> bool {
    complaint
        .cause
        .is_none_or(|cause| cause.codes.contains(&Code::DebugInfo))
}

/// An instruction without what a dump and a message may spell differently: pointer types, quotes,
/// alignment, attributes and metadata.
pub(super) fn gist(line: &str) -> String {
    let line = with_opaque_pointers(line);
    let tails = [
        ", align ", ", !", ") ", " ;", " cleanup", " catch ", " filter ",
    ];
    let cut = tails.iter().filter_map(|tail| line.find(tail)).min();
    line::unquoted(
        line[..cut.unwrap_or(line.len())]
            .trim()
            .trim_end_matches(')'),
    )
}

/// A line with `ptr` for each typed pointer. Parsing it would need its whole function, and old
/// releases differ in no more.
fn with_opaque_pointers(line: &str) -> String {
    let words = line.split(' ').map(|word| match word.strip_suffix(',') {
        Some(ty) if ty.ends_with('*') => "ptr,",
        None if word.ends_with('*') => "ptr",
        _ => word,
    });
    words.collect::<Vec<_>>().join(" ")
}

impl Log {
    fn has_line_like(&self, dump: &Dump, instruction: &str) -> bool {
        // The cases of a `switch` are on lines of their own in a dump.
        let wanted = gist(
            instruction
                .split_inclusive(" [ i")
                .next()
                .unwrap_or(instruction)
                .trim_end_matches(" i"),
        );
        dump.lines
            .iter()
            .any(|&number| gist(&self.lines[number]) == wanted)
    }
}

/// What the message says by itself.
pub(super) fn from_message(log: &Log, complaint: &Complaint) -> Diagnostic {
    let mut error = match complaint.cause {
        Some(cause) => Diagnostic::error(Code::LlvmMessage, fill(cause.headline, complaint))
            .help(fill(cause.help, complaint)),
        None => Diagnostic::error(
            Code::LlvmMessage,
            format!("LLVM said: \"{}\"", complaint.wording),
        )
        .note("irpipe does not know the usual causes of this message"),
    };
    error = error.label(Site::Source(log.range_of(complaint.line)), "LLVM's message");
    for quote in complaint
        .quoted
        .iter()
        .filter(|quote| quote.line != complaint.line && line::is_instruction(&quote.text))
    {
        error = error.label(Site::Source(log.range_of(quote.line)), "");
    }
    if complaint
        .quoted
        .iter()
        .any(|quote| quote.text.contains("<badref>"))
    {
        error = error.note("`<badref>` is a nameless value that is in no block of this function: it was never inserted, was removed, or is another function's");
    }
    if let Some(pass) = &log.failed_pass {
        error = error.note(format!("LLVM's own check failed after `{pass}`"));
    }
    let function = complaint.function.clone();
    function
        .into_iter()
        .fold(error.locate_in(&log.source), Diagnostic::in_function)
}

/// Puts what LLVM has printed into a text from the table.
fn fill(template: &str, complaint: &Complaint) -> String {
    let quoted = |index: usize| complaint.quoted.get(index);
    let in_apostrophes = |index: usize| {
        let parts = pattern!(r"\B'([^']*)'")
            .captures_iter(&complaint.wording)
            .nth(index)?;
        Some(parts.get(1)?.as_str().to_owned())
    };
    let captured = |regex: &regex_lite::Regex| {
        let parts = complaint
            .quoted
            .iter()
            .rev()
            .find_map(|quote| regex.captures(&quote.text))?;
        Some(parts[1].to_owned())
    };
    let two_types = || {
        let mixed = MixedOperands::of(&quoted(0)?.text)?;
        Some(if mixed.left_type == mixed.right_type {
            format!(
                ", which both print as {}, so they were made in different contexts",
                mixed.left_type
            )
        } else {
            format!(": {} and {}", mixed.left_type, mixed.right_type)
        })
    };
    let replace = |placeholder: &regex_lite::Captures| match &placeholder[1] {
        "0" => quoted(0).map_or("something".into(), Quote::name),
        "1" => quoted(1).map_or("something else".into(), Quote::name),
        "2" => quoted(2).map_or("something else".into(), Quote::name),
        "callee" => captured(pattern!(r"\b(?:call|invoke) .*?([@%]{NAME})\("))
            .unwrap_or("a function".into()),
        "returned" => captured(pattern!(r"^ret ({TYPE})")).unwrap_or("a value".into()),
        "types" => two_types().unwrap_or_default(),
        part => part[1..]
            .parse()
            .ok()
            .and_then(in_apostrophes)
            .unwrap_or("something".into()),
    };
    pattern!(r"\{{('?\w+)\}}")
        .replace_all(template, replace)
        .into_owned()
}

impl Quote {
    /// How a sentence refers to it: an instruction by its result or opcode, a block or global by
    /// its name.
    fn name(&self) -> String {
        let text = self.text.as_str();
        let last_word = text.rsplit(' ').next().unwrap_or(text);
        match line::result_of(text) {
            Some(result) => result.into(),
            None if line::is_instruction(text) => {
                format!("the `{}`", text.split(' ').next().unwrap_or(text))
            }
            None if text.starts_with("label ") || last_word.starts_with('@') => last_word.into(),
            None => text.into(),
        }
    }
}
