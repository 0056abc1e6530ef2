//! Checks one dump, as far as it is whole.

use irpipe_ir::{Code, Diagnostic, Module, Site, Source};

use super::causes::Speaker;
use super::line::{self, MixedOperands};
use super::split::{Dump, Log};
use super::stubs;

/// What is known of a dump. It holds no module, since a log may have thousands of dumps.
pub(super) enum Verdict {
    Faulty,
    /// `limits` says what was not checked, if anything.
    Valid {
        limits: Option<String>,
    },
    /// With the reason.
    Unchecked(String),
}

impl Verdict {
    pub fn limits(&self) -> Option<&String> {
        match self {
            Self::Faulty => None,
            Self::Valid { limits } => limits.as_ref(),
            Self::Unchecked(reason) => Some(reason),
        }
    }
}

/// A dump that has been parsed and verified.
pub(super) struct Reading {
    pub module: Option<Module>,
    /// The faults and warnings that are sure to be the dump's own.
    pub found: Vec<Diagnostic>,
    /// Whether stand-ins were needed.
    pub is_completed: bool,
    /// The first error that may be due to what the log lacks.
    doubt: Option<Diagnostic>,
}

impl Log {
    pub fn check(&self, dump: &Dump, release: Option<u32>) -> Verdict {
        let first = dump.lines.first().copied().unwrap_or_default();
        let reading = self.read_from(first, dump, release);
        if reading.found.iter().any(Diagnostic::is_error) {
            return Verdict::Faulty;
        }
        let cut = dump.cut_functions.first().map(|lines| {
            let name = line::global_defined(self.lines[lines.start].trim()).unwrap_or("a function");
            format!("a part of {name} is missing from the log, so it was not checked")
        });
        if let Some(doubt) = reading.doubt {
            let span = doubt.labels().first().and_then(|label| label.span());
            let line = first + span.map_or(1, |span| span.position().0);
            return Verdict::Unchecked(format!(
                "the dump was not checked, as line {line} is damaged, or needs what the log lacks"
            ));
        }
        if reading
            .module
            .is_none_or(|module| module.functions().next().is_none() && cut.is_some())
            || dump.lines.is_empty()
        {
            let reason =
                "a dump that is no whole function, such as that of a loop, was not checked";
            return Verdict::Unchecked(cut.unwrap_or(reason.into()));
        }
        let lacks = "the log lacks declarations, types or metadata, so what depends on them was not checked";
        Verdict::Valid {
            limits: cut.or(reading.is_completed.then(|| lacks.into())),
        }
    }

    /// Reads a dump so that its messages have the log's line numbers.
    pub fn read_dump(&self, dump: &Dump, release: Option<u32>) -> Reading {
        self.read_from(0, dump, release)
    }

    /// The dump's lines at their distances from the log's line `first`, with empty ones between.
    pub fn text_from(&self, first: usize, dump: &Dump) -> String {
        let mut text = String::new();
        let mut next = first;
        for &number in &dump.lines {
            text += &"\n".repeat(number - next);
            let line = &self.lines[number];
            // Whatever was printed next may be on the line of a closing brace.
            text += if line.trim_start().starts_with('}') {
                "}"
            } else {
                line
            };
            next = number;
        }
        text + "\n"
    }

    fn read_from(&self, first: usize, dump: &Dump, release: Option<u32>) -> Reading {
        let text = self.text_from(first, dump);
        let has_speaker = |speaker| self.complaints.iter().any(|it| it.speaker == speaker);
        let was_printed = has_speaker(Speaker::Verifier) || dump.banner.is_some();
        let mut reading = self.parse_and_verify(&text, release, was_printed);
        // If LLVM's parser refused the text too, then what it lacks is the fault.
        let is_parser_input = has_speaker(Speaker::Parser) && dump.cut_functions.is_empty();
        let is_about_names = self
            .complaints
            .iter()
            .any(|it| it.wording.contains("undefined"));
        if reading.module.is_none() && !(is_parser_input && is_about_names) {
            reading = self.parse_and_verify(&stubs::complete(&text), release, was_printed);
            reading.is_completed = true;
            // LLVM prints nothing that is wrong in syntax, so such a line was damaged on its way
            // here.
            let is_spelling =
                |code| matches!(code, Code::Syntax | Code::OldSyntax | Code::Redefinition);
            let is_real = |fault: &Diagnostic| {
                stubs::is_real(fault) || !was_printed && is_spelling(fault.code())
            };
            let (real, doubtful): (Vec<_>, Vec<_>) = reading.found.into_iter().partition(is_real);
            reading.found = real;
            reading.doubt = doubtful.into_iter().find(Diagnostic::is_error);
        }
        reading
            .found
            .extend(self.mixed_operands_in_cut_functions(dump));
        reading
    }

    /// `was_printed` says that the text is of a module in memory, and was not written by a person
    /// or a front end.
    fn parse_and_verify(&self, text: &str, release: Option<u32>, was_printed: bool) -> Reading {
        let (module, found) = match Module::parse(Source::new(self.source.name(), text), release) {
            Ok((module, mut warnings)) => {
                if was_printed {
                    // Read from text, code after a terminator is a block of its own. In memory it
                    // was not.
                    let lints = module.lint().into_iter();
                    let misplaced = lints.filter(|lint| lint.code() == Code::CodeAfterTerminator);
                    warnings.extend(misplaced.map(Diagnostic::into_error));
                }
                warnings.extend(module.verify());
                (Some(module), warnings)
            }
            Err(errors) => (
                None,
                errors.into_iter().map(explain_mixed_operands).collect(),
            ),
        };
        Reading {
            module,
            found,
            is_completed: false,
            doubt: None,
        }
    }

    /// This fault shows in one line, so it needs no whole function.
    fn mixed_operands_in_cut_functions(&self, dump: &Dump) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        for lines in &dump.cut_functions {
            let name = line::global_defined(self.lines[lines.start].trim()).unwrap_or_default();
            for number in lines.clone() {
                let text = self.lines[number].trim();
                errors.extend(mixed_operands(text).map(|(error, range)| {
                    let start = self.range_of(number).start;
                    let site = Site::Source(start + range.start..start + range.end);
                    error
                        .label(site, "")
                        .locate_in(&self.source)
                        .in_function(name.into())
                }));
            }
        }
        errors
    }
}

/// The error for a line like `%1 = sub i16 %0, i64 1`, and the range of its second operand.
fn mixed_operands(line: &str) -> Option<(Diagnostic, std::ops::Range<usize>)> {
    let MixedOperands {
        opcode,
        left_type,
        right_type,
        right,
    } = MixedOperands::of(line)?;
    if left_type == right_type {
        return None;
    }
    let subject = line::result_of(line.trim()).unwrap_or("an instruction");
    let message = format!(
        "the `{opcode}` of {subject} has operands of two types, {left_type} and {right_type}"
    );
    let operand = line[right.clone()][right_type.len()..].trim();
    let help = if operand.starts_with('%') {
        format!("convert {operand} to {left_type} first, or the other operand to {right_type}")
    } else {
        format!("make the constant {operand} with the type of the other operand, {left_type}")
    };
    let error = Diagnostic::error(Code::TypeMismatch, message)
        .note("LLVM prints a type before each operand only where the two differ");
    Some((error.help(help), right))
}

/// The parser takes LLVM's way of printing operands of two types for a slip of syntax. This says
/// what it means.
pub(crate) fn explain_mixed_operands(error: Diagnostic) -> Diagnostic {
    let better = || {
        if error.code() != Code::Syntax {
            return None;
        }
        let span = error.labels().first()?.span()?;
        let (line, highlight) = span.excerpt();
        let (better, range) =
            mixed_operands(&line).filter(|(_, range)| range.start == highlight.start)?;
        let start = span.range().start;
        let better = better.label_in(span.source(), start..start + range.len(), false, "");
        // The parser's only note on such a line is where in the source program it comes from.
        let better = error.notes().iter().fold(better, Diagnostic::note);
        Some(
            error
                .function()
                .into_iter()
                .map(String::from)
                .fold(better, Diagnostic::in_function),
        )
    };
    better().unwrap_or(error)
}
