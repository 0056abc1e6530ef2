//! Separates what LLVM said from the module that it dumped, in a pasted log.

use std::ops::Range;

/// What kind of thing LLVM found in the wrong place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Topic {
    /// Quotes a definition, then its use. Older releases say this of a value of another function too.
    Dominance,
    Instruction,
    Argument,
    Block,
    OtherModule,
    Detached,
    Unknown,
}

/// Parts of the verifier's messages that have stayed the same across releases.
const WORDINGS: [(&str, Topic); 9] = [
    ("does not dominate all uses", Topic::Dominance),
    ("an instruction in another function", Topic::Instruction),
    ("an argument in another function", Topic::Argument),
    ("a basic block in another function", Topic::Block),
    ("in another module", Topic::OtherModule),
    ("in a different module", Topic::OtherModule),
    ("not embedded in a basic block", Topic::Detached),
    ("parentless instruction", Topic::Detached),
    ("does not have terminator", Topic::Unknown),
];

/// How a run of the verifier ends. These say that something is wrong, but not what.
const EPILOGUES: [&str; 3] = [
    "Broken module found",
    "Broken function found",
    "input module is broken",
];

/// One message of LLVM's verifier.
pub(super) struct Complaint {
    pub(super) topic: Topic,
    pub(super) wording: String,
    /// The wording's bytes in the log.
    pub(super) range: Range<usize>,
    /// The lines of IR that follow it, trimmed.
    pub(super) quoted: Vec<String>,
}

pub(super) struct Log {
    /// The log with all but the dump turned to spaces, so that positions in the two agree.
    pub(super) module: Vec<u8>,
    pub(super) complaints: Vec<Complaint>,
}

fn starts_with_any(line: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| line.starts_with(prefix))
}

fn opens_dump(line: &str) -> bool {
    starts_with_any(
        line,
        &[
            "; ModuleID",
            "; Function Attrs",
            "source_filename",
            "target datalayout",
            "target triple",
            "define ",
            "declare ",
        ],
    )
}

fn is_top_level(line: &str) -> bool {
    opens_dump(line)
        || starts_with_any(line, &[";", "attributes #", "module asm", "uselistorder"])
        || line.starts_with(['@', '$', '!', '^']) && line.contains(" = ")
        || line.starts_with('%') && line.contains(" = type ")
}

/// Splits a text in which LLVM's verifier speaks. Any other text gives `None`.
pub(super) fn split(text: &[u8]) -> Option<Log> {
    let mut log = Log {
        module: text.to_vec(),
        complaints: Vec::new(),
    };
    let mut start = 0;
    let mut in_function = false;
    let mut in_message = false;
    let mut epilogue = None;
    for bytes in text.split_inclusive(|&byte| byte == b'\n') {
        let whole = String::from_utf8_lossy(bytes);
        let range = start..start + bytes.trim_ascii_end().len();
        start += bytes.len();
        let line = whole.trim();
        // A message quotes metadata and instructions, so only a blank line or the start of a dump ends it.
        in_message &= !line.is_empty() && !opens_dump(line)
            || line.starts_with("; ModuleID = ") && quotes_modules(&log);
        if in_function || line.is_empty() || !in_message && is_top_level(line) {
            in_function = (in_function || line.starts_with("define ")) && !closes_function(line);
            continue;
        }
        log.module[range.clone()].fill(b' ');
        let known = WORDINGS
            .iter()
            .find(|wording| line.contains(wording.0))
            .map(|wording| wording.1);
        let complaint = |topic| Complaint {
            topic,
            wording: line.into(),
            range: range.clone(),
            quoted: Vec::new(),
        };
        if EPILOGUES.iter().any(|words| line.contains(words)) {
            in_message = false;
            epilogue = Some(complaint(Topic::Unknown));
        } else if known.is_some()
            || line.ends_with('!') && line.starts_with(|first: char| first.is_ascii_uppercase())
        {
            log.complaints
                .push(complaint(known.unwrap_or(Topic::Unknown)));
            in_message = true;
        } else if let Some(last) = log.complaints.last_mut().filter(|_| in_message) {
            last.quoted.push(line.into());
        }
    }
    log.complaints
        .extend(epilogue.filter(|_| log.complaints.is_empty()));
    (!log.complaints.is_empty()).then_some(log)
}

/// A complaint about two modules names each by its first line.
fn quotes_modules(log: &Log) -> bool {
    log.complaints.last().is_some_and(|last| {
        last.topic == Topic::OtherModule
            && last
                .quoted
                .iter()
                .filter(|line| line.starts_with("; ModuleID"))
                .count()
                < 2
    })
}

fn closes_function(line: &str) -> bool {
    line.starts_with('}') || line.starts_with("define ") && line.ends_with('}')
}
