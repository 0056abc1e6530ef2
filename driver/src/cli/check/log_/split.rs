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
    let mut splitter = Splitter::default();
    let mut module = text.to_vec();
    let mut start = 0;
    for bytes in text.split_inclusive(|&byte| byte == b'\n') {
        let range = start..start + bytes.trim_ascii_end().len();
        start += bytes.len();
        let line = String::from_utf8_lossy(bytes);
        if !splitter.is_part_of_dump(line.trim()) {
            module[range.clone()].fill(b' ');
            splitter.read_message(line.trim(), range);
        }
    }
    let mut complaints = splitter.complaints;
    if complaints.is_empty() {
        complaints.push(splitter.epilogue?);
    }
    Some(Log { module, complaints })
}

/// Goes through a log line by line.
#[derive(Default)]
struct Splitter {
    in_function: bool,
    /// Whether the lines that follow are IR that the last complaint quotes.
    in_message: bool,
    complaints: Vec<Complaint>,
    epilogue: Option<Complaint>,
}

impl Splitter {
    fn is_part_of_dump(&mut self, line: &str) -> bool {
        // A message quotes metadata and instructions, so only a blank line or the start of a dump ends it.
        let is_quoted_module = line.starts_with("; ModuleID = ") && self.expects_module_name();
        if (line.is_empty() || opens_dump(line)) && !is_quoted_module {
            self.in_message = false;
        }
        let is_dump = self.in_function || line.is_empty() || !self.in_message && is_top_level(line);
        if is_dump {
            self.in_function =
                (self.in_function || line.starts_with("define ")) && !closes_function(line);
        }
        is_dump
    }

    /// A complaint about two modules names each by its first line.
    fn expects_module_name(&self) -> bool {
        let Some(last) = self.complaints.last() else {
            return false;
        };
        let named = last
            .quoted
            .iter()
            .filter(|line| line.starts_with("; ModuleID"));
        last.topic == Topic::OtherModule && named.count() < 2
    }

    fn read_message(&mut self, line: &str, range: Range<usize>) {
        let complaint = |topic| Complaint {
            topic,
            wording: line.into(),
            range,
            quoted: Vec::new(),
        };
        if EPILOGUES.iter().any(|words| line.contains(words)) {
            self.in_message = false;
            self.epilogue = Some(complaint(Topic::Unknown));
        } else if let Some(topic) = topic_of(line) {
            self.in_message = true;
            self.complaints.push(complaint(topic));
        } else if self.in_message
            && let Some(last) = self.complaints.last_mut()
        {
            last.quoted.push(line.into());
        }
    }
}

/// What a line complains of, if it is a complaint. Most of the verifier's are sentences that end in `!`.
fn topic_of(line: &str) -> Option<Topic> {
    let known = WORDINGS.iter().find(|(words, _)| line.contains(words));
    let is_exclamation =
        line.ends_with('!') && line.starts_with(|first: char| first.is_ascii_uppercase());
    known
        .map(|&(_, topic)| topic)
        .or(is_exclamation.then_some(Topic::Unknown))
}

fn closes_function(line: &str) -> bool {
    line.starts_with('}') || line.starts_with("define ") && line.ends_with('}')
}
