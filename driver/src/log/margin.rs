//! Finds and removes what stands before each line: timestamps, the names of jobs, mail quoting,
//! line numbers.
//!
//! There is no list of such margins. A line in which IR or a message starts some way in shows what
//! the margin is like, and the same is then taken off all the others:
//!
//! ```text
//! [  98s] define void @f() {        shows the margin `[`, a number, `]`
//! [ 101s] }                         has it too
//! ```

use std::collections::BTreeMap;

use super::causes;
use super::line::{self, NAME, TYPE, pattern};

/// A margin is looked for this far into a line.
const WIDEST: usize = 200;
/// A log has few kinds of margin, and each line is held against all of them.
const MOST_KINDS: usize = 32;

/// A word or a punctuation mark of a margin. Words with a digit in them change from line to line,
/// and are all alike.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Token {
    Number,
    Fixed(String),
}

/// Splits off the first token, and returns it with the text after it.
fn next_token(text: &str) -> Option<(Token, &str)> {
    let text = text.trim_start();
    let first = text.chars().next()?;
    let word_length = text
        .find(|letter: char| !letter.is_alphanumeric())
        .unwrap_or(text.len());
    let (token, rest) = text.split_at(word_length.max(first.len_utf8()));
    if token.contains(|letter: char| letter.is_ascii_digit()) {
        Some((Token::Number, rest))
    } else {
        Some((Token::Fixed(token.into()), rest))
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Margin(Vec<Token>);

impl Margin {
    fn new(text: &str) -> Self {
        let tokens = std::iter::successors(next_token(text), |(_, rest)| next_token(rest));
        Self(tokens.map(|(token, _)| token).collect())
    }

    /// The line without this margin, if it has it.
    fn strip<'a>(&self, line: &'a str) -> Option<&'a str> {
        let mut rest = line;
        for wanted in &self.0 {
            rest = next_token(rest).filter(|(token, _)| token == wanted)?.1;
        }
        // The label `3:` has no line number.
        if self.0.last() == Some(&Token::Number) && rest.starts_with(':') {
            return None;
        }
        Some(rest.strip_prefix([' ', '\t']).unwrap_or(rest))
    }
}

/// What stands before the IR or the message in a line, if that is anything.
fn margin_of(line: &str) -> Option<&str> {
    let head = &line[..line.floor_char_boundary(WIDEST)];
    let starts = pattern!(
        r"; ModuleID|(?:; )?\*\*\* IR |LLVM ERROR|\b(?:define|declare) .*@|[%@!]{NAME} = |(?:tail )?\b(?:ret|br|store|call|invoke|switch) (?:{TYPE}|label)"
    );
    let ir = starts.find(head).map(|found| found.start());
    let message = causes::find(head).map(|(at, _)| at);
    let margin = &line[..ir.into_iter().chain(message).min()?];
    // The verifier prints a type with no newline after it, and that is evidence, not margin.
    let glued_type = pattern!(r"(?:^|\s){TYPE}\s*$").find(margin);
    let margin = &margin[..glued_type.map_or(margin.len(), |found| found.start())];
    let is_ir = margin.contains(';') || margin.starts_with("@@ -");
    (!is_ir && !margin.trim().is_empty()).then_some(margin)
}

/// The margins that at least two lines have, the longest first.
fn find_margins(lines: &[String]) -> Vec<Margin> {
    let mut found = BTreeMap::<Margin, usize>::new();
    for line in lines.iter().filter(|line| !line::is_plain_ir(line.trim())) {
        let is_known = |margin: &Margin| {
            margin
                .strip(line)
                .is_some_and(|rest| line::is_plain_ir(rest.trim()))
        };
        if found.len() < MOST_KINDS && !found.keys().any(is_known) {
            found.extend(margin_of(line).map(|text| (Margin::new(text), 0)));
        }
    }
    for (margin, count) in &mut found {
        *count = lines
            .iter()
            .filter_map(|line| margin.strip(line))
            .take(2)
            .count();
    }
    // The sign of a diff is not part of the margin before it.
    let ends_in_sign = |margin: &Margin| match margin.0.split_last() {
        Some((Token::Fixed(sign), rest)) if sign == "+" || sign == "-" => {
            rest.is_empty() || found.contains_key(&Margin(rest.to_vec()))
        }
        _ => false,
    };
    let repeated = found
        .iter()
        .filter(|&(margin, &count)| count > 1 && !ends_in_sign(margin));
    let mut margins = Vec::from_iter(repeated.map(|(margin, _)| margin.clone()));
    margins.sort_by_key(|margin| std::cmp::Reverse(margin.0.len()));
    margins
}

/// Takes the margins off, and returns whether a function has lost one on its first line and on its
/// last.
pub(super) fn remove(lines: &mut [String]) -> bool {
    let margins = find_margins(lines);
    let mut has_opened = false;
    let mut has_closed = false;
    for line in lines
        .iter_mut()
        .filter(|line| !line::is_plain_ir(line.trim()))
    {
        if let Some(rest) = margins.iter().find_map(|margin| margin.strip(line)) {
            has_opened |= line::is_definition(rest.trim());
            has_closed |= has_opened && rest.trim() == "}";
            *line = rest.to_owned();
        }
        // A logger writes its margin once for a whole dump.
        if line.ends_with('{')
            && !line.starts_with(['+', '-'])
            && let Some(rest) = margin_of(line).map(|margin| &line[margin.len()..])
            && line::is_definition(rest)
        {
            *line = rest.to_owned();
        }
    }
    has_closed
}
