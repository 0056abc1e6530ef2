//! A range of text, and how a message quotes it.

use crate::Source;
use bstr::ByteSlice;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// A quoted line is cut to this many bytes on either side of where its span starts.
const REACH: usize = 160;

/// Bytes of a module's source, or of IR that was printed in order to be quoted.
#[derive(Clone)]
pub struct Span {
    source: Arc<Source>,
    range: Range<usize>,
    is_printed: bool,
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        self.range == other.range && self.source.name == other.source.name
    }
}

impl Eq for Span {}

impl fmt::Debug for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}[{:?}]", self.source.name, self.range)
    }
}

impl Span {
    pub(super) fn new(source: &Arc<Source>, range: Range<usize>, is_printed: bool) -> Self {
        let end = range.end.min(source.text.len());
        // The end of a file is shown on its last line, not on the empty one after it.
        let start = if range.start < source.text.len() {
            range.start
        } else {
            source.text.trim_ascii_end().len()
        };
        Self {
            source: Arc::clone(source),
            range: start..end.max(start),
            is_printed,
        }
    }

    /// The text that it is part of.
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// Its bytes in the [`source`](Self::source).
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// Whether the text was printed by irpipe, because the IR was built or changed in memory.
    #[doc(hidden)]
    pub fn is_printed(&self) -> bool {
        self.is_printed
    }

    /// The line and column where it starts, from 1.
    pub fn position(&self) -> (usize, usize) {
        let before = &self.source.text[..self.range.start];
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        (
            self.source.line_of(self.range.start),
            before[line_start..].chars().count() + 1,
        )
    }

    /// The line that it starts on, and its range in that text. A long line is cut short on either
    /// side, and bytes that are not printable UTF-8 are replaced.
    #[doc(hidden)]
    pub fn excerpt(&self) -> (String, Range<usize>) {
        let (text, Range { start, end }) = (&self.source.text, self.range());
        let before = &text[start.saturating_sub(REACH)..start];
        let (before, dots) = match before.rsplit_once_str("\n") {
            Some((_, line)) => (line, ""),
            None => (before, if start > REACH { "..." } else { "" }),
        };
        let (rest, more) = first_line(&text[start..]);
        let (inside, after) = rest.split_at(rest.len().min(end - start));
        let [before, inside, after] = [before, inside, after].map(printable);
        let start = dots.len() + before.len();
        (
            format!("{dots}{before}{inside}{after}{more}"),
            start..start + inside.len(),
        )
    }

    /// The line after the one that it starts on, cut short like an [`excerpt`](Self::excerpt).
    pub fn next_line(&self) -> String {
        let rest = self.source.text[self.range.start..]
            .split_once_str("\n")
            .map_or(&[][..], |parts| parts.1);
        let (line, more) = first_line(rest);
        printable(line) + more
    }
}

/// The start of the first line, and dots if there is more of it.
fn first_line(text: &[u8]) -> (&[u8], &'static str) {
    let near = &text[..text.len().min(REACH)];
    match near.split_once_str("\n") {
        Some((line, _)) => (line.strip_suffix(b"\r").unwrap_or(line), ""),
        None => (near, if text.len() > REACH { "..." } else { "" }),
    }
}

fn printable(bytes: &[u8]) -> String {
    bytes
        .chars()
        .map(|letter| {
            if letter.is_control() && letter != '\t' {
                char::REPLACEMENT_CHARACTER
            } else {
                letter
            }
        })
        .collect()
}
