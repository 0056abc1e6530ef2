//! Finds LLVM's messages and the dumps in a log.

use std::ops::Range;
use std::sync::Arc;

use irpipe_ir::{Set, Source};

use super::causes::{self, Cause, Speaker};
use super::clean::clean;
use super::line::{self, pattern};

/// How the heading of a dump from `-print-after-all` starts.
pub(super) const BANNER: &str = "*** IR Dump ";

/// How a run of the verifier ends. These say that something is wrong, but not what.
const EPILOGUES: [&str; 4] = [
    "Broken module found",
    "Broken function found",
    "input module is broken",
    "does not verify as correct",
];

/// A line of this many words, with no sigil, is taken for English.
const WORDS_OF_PROSE: usize = 3;

/// The verifier quotes no more things than this for one message. More is somebody showing their
/// code.
const MOST_QUOTED: usize = 3;

pub(super) struct Log {
    /// The text once it is clean.
    pub source: Arc<Source>,
    pub lines: Vec<String>,
    pub complaints: Vec<Complaint>,
    pub dumps: Vec<Dump>,
    /// The pass that `-verify-each` names.
    pub failed_pass: Option<String>,
    pub is_decorated: bool,
    pub is_diff: bool,
    pub has_prose: bool,
}

/// One message of LLVM's.
pub(super) struct Complaint {
    /// None for one that is not in the table.
    pub cause: Option<&'static Cause>,
    pub speaker: Speaker,
    pub wording: String,
    pub line: usize,
    /// What LLVM printed after it: instructions, values and types.
    pub quoted: Vec<Quote>,
    /// The function that the log names for it, as `@name`.
    pub function: Option<String>,
}

pub(super) struct Quote {
    pub line: usize,
    /// Trimmed, and joined if it took several lines.
    pub text: String,
}

/// IR that was printed at one moment.
#[derive(Default)]
pub(super) struct Dump {
    pub banner: Option<Banner>,
    /// The lines of its whole definitions.
    pub lines: Vec<usize>,
    /// The functions of which a part is missing.
    pub cut_functions: Vec<Range<usize>>,
    /// The globals that it defines or declares, without quotes.
    pub globals: Set<String>,
}

/// `*** IR Dump After GVNPass on main ***`
pub(super) struct Banner {
    pub is_after: bool,
    pub pass: String,
    /// What the pass ran on, as LLVM puts it.
    pub unit: String,
}

impl Banner {
    fn of(line: &str) -> Option<Self> {
        let (_, title) = line.split_once(BANNER)?;
        let (moment, title) = title.split_once(' ')?;
        let title = title.split(" ***").next()?;
        let (pass, unit) = title.split_once(" on ").unwrap_or((title, ""));
        Some(Self {
            is_after: moment == "After",
            // `At Start` names no pass.
            pass: if moment == "At" {
                String::new()
            } else {
                pass.into()
            },
            unit: unit.into(),
        })
    }
}

impl Log {
    pub fn read(source: &Source) -> Self {
        let cleaned = clean(source.text());
        let suffix = if cleaned.is_unescaped {
            ", unescaped"
        } else {
            ""
        };
        let mut splitter = Splitter {
            lines: &cleaned.lines,
            at: 0,
            complaints: Vec::new(),
            strangers: Vec::new(),
            epilogue: None,
            last_words: None,
            dumps: Vec::new(),
            has_prose: false,
        };
        while splitter.at < cleaned.lines.len() {
            splitter.read_next();
        }
        let failed_pass = splitter.epilogue.and_then(|line| {
            let parts = pattern!(r#"after pass "?([^",]+)"#).captures(&cleaned.lines[line])?;
            Some(parts[1].to_owned())
        });
        Self {
            source: Source::new(
                format!("{}{suffix}", source.name()),
                cleaned.lines.join("\n"),
            ),
            complaints: splitter.take_complaints(),
            dumps: splitter.dumps,
            has_prose: splitter.has_prose,
            failed_pass,
            is_decorated: cleaned.is_decorated,
            is_diff: cleaned.is_diff,
            lines: cleaned.lines,
        }
    }

    /// Whether it has words and no trace of IR, so that a parser's complaint of its first word
    /// would not help.
    pub fn is_only_prose(&self) -> bool {
        let has_name = |line: &String| pattern!(r"[%@][\w.]+ ?[=(]").is_match(line);
        self.has_prose && self.dumps.is_empty() && !self.lines.iter().any(has_name)
    }

    /// The bytes of a line in [`source`](Self::source), without its indentation.
    pub fn range_of(&self, line: usize) -> Range<usize> {
        let start: usize = self.lines[..line].iter().map(|text| text.len() + 1).sum();
        let text = &self.lines[line];
        start + text.len() - text.trim_start().len()..start + text.len()
    }
}

/// Goes through a log from top to bottom.
struct Splitter<'a> {
    lines: &'a [String],
    /// The next line.
    at: usize,
    complaints: Vec<Complaint>,
    /// Lines that are not in the table, but that IR follows as it does a message.
    strangers: Vec<Complaint>,
    epilogue: Option<usize>,
    /// A fatal error or a failed assertion that is not in the table.
    last_words: Option<Complaint>,
    dumps: Vec<Dump>,
    has_prose: bool,
}

fn is_epilogue(line: &str) -> bool {
    EPILOGUES.iter().any(|words| line.contains(words))
}

/// What a line says after `LLVM ERROR`, or the condition of an assertion that has failed.
fn fatal_error_in(line: &str) -> Option<&str> {
    let starts = ["LLVM ERROR: ", "Assertion failed: ", ": Assertion "];
    let (_, wording) = starts.iter().find_map(|start| line.split_once(start))?;
    Some(wording)
}

/// Whether LLVM speaks in this trimmed line.
fn is_message(line: &str) -> bool {
    !line::is_plain_ir(line) && (is_epilogue(line) || causes::find(line).is_some())
}

/// Whether a trimmed line is something that the verifier prints after a message.
fn is_quotable(line: &str) -> bool {
    line::is_instruction(line) && !line::is_top_level(line)
        || line::starts_with_type(line) && !line::is_top_level(line)
        || line.starts_with('!')
        || line.starts_with("<0x")
}

impl<'a> Splitter<'a> {
    fn peek(&self) -> Option<&'a str> {
        self.lines.get(self.at).map(|line| line.trim())
    }

    fn read_next(&mut self) {
        let number = self.at;
        let line = self.lines[number].trim();
        self.at += 1;
        if let Some(banner) = Banner::of(line) {
            if !line.contains(" omitted because ") && !line.contains(" filtered out") {
                let banner = Some(banner);
                self.dumps.push(Dump {
                    banner,
                    ..Dump::default()
                });
            }
        } else if line.starts_with("; ModuleID") {
            if self.dumps.last().is_some_and(|dump| !dump.lines.is_empty()) {
                self.dumps.push(Dump::default());
            }
        } else if line::is_definition(line) {
            self.read_function(number);
        } else if line::is_top_level(line) {
            self.dump_for(line).lines.push(number);
        } else if !line::is_plain_ir(line) {
            self.read_words(number);
        }
    }

    /// The dump that a definition belongs to. A name that is defined again starts another.
    fn dump_for(&mut self, definition: &str) -> &mut Dump {
        let name = line::global_defined(definition).map(line::unquoted);
        let is_taken = |dump: &Dump| {
            name.as_ref()
                .is_some_and(|name| dump.globals.contains(name))
        };
        if self.dumps.last().is_none_or(is_taken) {
            self.dumps.push(Dump::default());
        }
        let dump = self.dumps.last_mut().expect("there is one now");
        dump.globals.extend(name);
        dump
    }

    fn read_function(&mut self, first: usize) {
        let header = self.lines[first].trim();
        let mut is_closed = header.ends_with('}');
        let mut has_gap = false;
        while !is_closed && let Some(line) = self.peek() {
            if line::is_top_level(line) || line.contains(BANNER) || is_message(line) {
                break;
            }
            has_gap |= line::is_ellipsis(line);
            is_closed = line.starts_with('}');
            self.at += 1;
        }
        let lines = first..self.at;
        let dump = self.dump_for(header);
        if is_closed && !has_gap {
            dump.lines.extend(lines);
        } else {
            dump.cut_functions.push(lines);
        }
    }

    /// Reads a line that is no IR.
    fn read_words(&mut self, number: usize) {
        let line = self.lines[number].trim();
        let parser_error = pattern!(r"(\S+):\d+:\d+: error: (.*)");
        let parsed = line
            .contains(": error: ")
            .then(|| parser_error.captures(line))
            .flatten();
        let is_about_ir = |file: &str| file.ends_with(".ll") || file.ends_with('>');
        let known = causes::find(line).filter(|(_, cause)| {
            // A C compiler has some of the parser's words too.
            cause.speaker != Speaker::Parser
                || parsed
                    .as_ref()
                    .is_none_or(|parts| !parts[1].ends_with(".c"))
        });
        let mut complaint = Complaint {
            cause: known.map(|(_, cause)| cause),
            speaker: known.map_or(Speaker::Verifier, |(_, cause)| cause.speaker),
            wording: line.into(),
            line: number,
            quoted: Vec::new(),
            function: None,
        };
        if let Some(parts) = parsed.filter(|parts| known.is_some() || is_about_ir(&parts[1])) {
            complaint.speaker = Speaker::Parser;
            complaint.wording = parts[2].into();
            complaint.quoted.extend(self.read_line_with_caret());
            self.complaints.push(complaint);
        } else if let Some((start, cause)) = known {
            self.read_known(complaint, start, cause);
        } else if is_epilogue(line) {
            self.epilogue = Some(number);
        } else if let Some(wording) = fatal_error_in(line) {
            complaint.speaker = Speaker::Tool;
            complaint.wording = wording.into();
            self.last_words = Some(complaint);
        } else if self.peek().is_some_and(is_quotable) && !line.ends_with(':') {
            self.read_quotes(&mut complaint);
            self.strangers.push(complaint);
        } else {
            self.has_prose |=
                line.split(' ').count() >= WORDS_OF_PROSE && !line.contains(['%', '@', '=']);
        }
    }

    /// The parser quotes a line of its input, with a caret under it.
    fn read_line_with_caret(&mut self) -> Option<Quote> {
        self.lines
            .get(self.at + 1)
            .filter(|next| next.trim().starts_with('^'))?;
        let quote = Quote {
            line: self.at,
            text: self.peek()?.into(),
        };
        self.at += 2;
        Some(quote)
    }

    fn read_known(&mut self, mut complaint: Complaint, start: usize, cause: &Cause) {
        let line = self.lines[complaint.line].trim();
        // Some programs join the message and what it quotes on one line.
        let (wording, after) = match line[start..].split_once("! ") {
            Some((wording, after)) if is_quotable(after.trim()) => {
                (format!("{wording}!"), after.trim())
            }
            _ => (line[start..].to_owned(), ""),
        };
        if cause.speaker == Speaker::Verifier && line[start..].starts_with(char::is_uppercase) {
            complaint.wording = wording;
        }
        complaint.quoted.extend((!after.is_empty()).then(|| Quote {
            line: complaint.line,
            text: after.into(),
        }));
        let function = pattern!("in function '([^']+)'").captures(line);
        complaint.function = function.map(|parts| format!("@{}", &parts[1]));
        self.read_quotes(&mut complaint);
        self.complaints.push(complaint);
    }

    fn read_quotes(&mut self, complaint: &mut Complaint) {
        // A message about two modules names each by its first line.
        let mut module_names = if complaint.wording.contains(" module") {
            2
        } else {
            0
        };
        while let Some(line) = self.peek() {
            // A type has no newline after it, so the next message may be on its line.
            let next_message = pattern!("LLVM ERROR|in function |fatal error")
                .find(line)
                .map(|found| found.start());
            let next_dump = line.find("; ModuleID").filter(|&start| start > 0);
            let end = next_message
                .or(next_dump)
                .or(causes::find(line).map(|(start, _)| start));
            let text = line[..end.unwrap_or(line.len())].trim();
            if let Some(last) = complaint.quoted.last_mut()
                && line::is_continuation(text)
            {
                last.text += &format!(" {text}");
            } else if is_quotable(text) {
                complaint
                    .quoted
                    .extend(split_type_from_instruction(text).map(|text| Quote {
                        line: self.at,
                        text: text.into(),
                    }));
            } else if text.starts_with("; ModuleID") && module_names > 0 {
                module_names -= 1;
            } else if end != Some(0) {
                break;
            }
            if let Some(end) = end {
                let function = line[end..].strip_prefix("in function ");
                complaint.function = complaint
                    .function
                    .take()
                    .or(function.map(|name| format!("@{name}")));
                break;
            }
            self.at += 1;
        }
    }

    /// The messages. Words that are not in the table count only where LLVM has given up, and the
    /// last word only if it is all that there is.
    fn take_complaints(&mut self) -> Vec<Complaint> {
        let mut complaints = std::mem::take(&mut self.complaints);
        let is_like_verifier = |stranger: &Complaint| {
            self.epilogue.is_some()
                || stranger.wording.ends_with('!') && stranger.quoted.len() <= MOST_QUOTED
        };
        complaints.extend(
            std::mem::take(&mut self.strangers)
                .into_iter()
                .filter(is_like_verifier),
        );
        complaints.sort_by_key(|complaint| complaint.line);
        if let Some(line) = self.epilogue
            && complaints.is_empty()
        {
            complaints.push(Complaint {
                cause: Some(&causes::NO_REASON),
                speaker: Speaker::Verifier,
                wording: self.lines[line].trim().into(),
                line,
                quoted: Vec::new(),
                function: None,
            });
        }
        if complaints.is_empty() {
            complaints.extend(self.last_words.take());
        }
        complaints
    }
}

/// The two things in ` i64  %r = call i32 @f(i32 1)`, where the verifier has printed a type and then an instruction.
fn split_type_from_instruction(text: &str) -> impl Iterator<Item = &str> {
    let glued = text
        .split_once("  ")
        .filter(|(ty, rest)| line::starts_with_type(ty) && line::is_instruction(rest.trim()));
    let (first, second) = glued.map_or((text, None), |(ty, rest)| (ty, Some(rest.trim())));
    std::iter::once(first).chain(second)
}
