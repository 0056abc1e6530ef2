//! The text of an open file, and the client's way of naming places in it.

use std::cell::OnceCell;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Some clients leave this at the start of the text, and count it as a character.
pub(super) const BYTE_ORDER_MARK: char = '\u{feff}';

/// What a client's columns count.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Utf8,
    Utf16,
}

impl Encoding {
    fn width(self, character: char) -> usize {
        match self {
            Self::Utf8 => character.len_utf8(),
            Self::Utf16 => character.len_utf16(),
        }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Position {
    line: usize,
    character: usize,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Region {
    start: Position,
    end: Position,
}

/// One edit. Without a range it replaces the whole text.
#[derive(Deserialize)]
pub(super) struct Change {
    range: Option<Region>,
    text: String,
}

pub(super) struct Document {
    text: String,
    /// See [`code`](Self::code). Most edits are followed by another, so it is made on first need.
    code: OnceCell<String>,
    line_starts: Vec<usize>,
    encoding: Encoding,
}

/// The starts of the lines that follow a line end among these bytes.
fn line_starts_after(text: &str, bytes: Range<usize>) -> impl Iterator<Item = usize> {
    let text = text.as_bytes();
    memchr::memchr2_iter(b'\n', b'\r', &text[bytes.clone()])
        .map(move |at| bytes.start + at)
        .filter(|&at| !text[at..].starts_with(b"\r\n"))
        .map(|at| at + 1)
}

/// The text with a space for each byte of a comment, but for its line ends. A string or a `/*` that
/// is not closed yet ends with its line, so that the rest of a half-typed file still counts.
fn without_comments(text: &str) -> String {
    let mut code = String::with_capacity(text.len());
    let last_closer = text.rfind("*/");
    while let Some(skipped) = text[code.len()..].find(['"', ';', '/']) {
        let start = code.len() + skipped;
        code.push_str(&text[code.len()..start]);
        let rest = &text[start..];
        let end_before = |ends: &[char]| rest[1..].find(ends).map_or(rest.len(), |at| at + 1);
        let comment = match rest.as_bytes() {
            [b'/', b'*', ..] if last_closer >= Some(start + 2) => {
                rest[2..].find("*/").map_or(rest.len(), |at| at + 4)
            }
            [b'/', b'*', ..] | [b';', ..] => end_before(&['\r', '\n']),
            [b'"', ..] => {
                let end = end_before(&['"', '\r', '\n']);
                code.push_str(&rest[..rest.len().min(end + 1)]);
                continue;
            }
            _ => {
                code.push('/');
                continue;
            }
        };
        code.extend(rest[..comment].bytes().map(|byte| match byte {
            b'\r' | b'\n' => char::from(byte),
            _ => ' ',
        }));
    }
    code.push_str(&text[code.len()..]);
    code
}

impl Document {
    pub fn new(text: String, encoding: Encoding) -> Self {
        let later = line_starts_after(&text, 0..text.len());
        let line_starts = std::iter::once(0).chain(later).collect();
        Self {
            text,
            code: OnceCell::new(),
            line_starts,
            encoding,
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The text with its comments blanked out. All else is at the same offset.
    pub fn code(&self) -> &str {
        self.code.get_or_init(|| without_comments(&self.text))
    }

    /// As [`line`](Self::line), in the [`code`](Self::code).
    pub fn code_line(&self, number: usize) -> (usize, &str) {
        let (start, line) = self.line(number);
        (start, &self.code()[start..start + line.len()])
    }

    pub fn apply(&mut self, change: Change) {
        self.code.take();
        let range = change.range.map_or(0..self.text.len(), |range| {
            let start = self.offset(range.start);
            start..self.offset(range.end).max(start)
        });
        self.text.replace_range(range.clone(), &change.text);

        // The byte before the change is read again, since a `\r` may have gained or lost its `\n`.
        let new_end = range.start + change.text.len();
        let reread = range.start.saturating_sub(1)..new_end;
        let stale = self.line_of(reread.start) + 1..self.line_of(range.end) + 1;
        for start in &mut self.line_starts[stale.end..] {
            *start = *start - range.end + new_end;
        }
        self.line_starts
            .splice(stale, line_starts_after(&self.text, reread));
    }

    pub fn line_count(&self) -> usize {
        self.line_starts.len()
    }

    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) - 1
    }

    /// Where a line starts, and its text without its end. Past the last there is an empty one.
    pub fn line(&self, number: usize) -> (usize, &str) {
        let start_of = |number| {
            self.line_starts
                .get(number)
                .copied()
                .unwrap_or(self.text.len())
        };
        let start = start_of(number);
        let text = &self.text[start..start_of(number.saturating_add(1))];
        (start, text.trim_end_matches(['\r', '\n']))
    }

    /// A column past the end of its line stands for that end.
    pub fn offset(&self, position: Position) -> usize {
        let (start, text) = self.line(position.line);
        let mut column = 0;
        for (at, character) in text.char_indices() {
            if column >= position.character {
                return start + at;
            }
            column += self.encoding.width(character);
        }
        start + text.len()
    }

    fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.line_of(offset);
        let before = &self.text[self.line_starts[line]..offset];
        // A table can fill a megabyte of one line, and have thousands of places to report.
        let character = if before.is_ascii() {
            before.len()
        } else {
            before.chars().map(|it| self.encoding.width(it)).sum()
        };
        Position { line, character }
    }

    pub fn region(&self, bytes: Range<usize>) -> Region {
        Region {
            start: self.position(bytes.start),
            end: self.position(bytes.end),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tries each edit of a text that has all three kinds of line end.
    #[test]
    fn an_edit_leaves_the_lines_that_the_new_text_has() {
        let text = "\na\r\n\rb\n\r\né\r";
        for (start, _) in text.char_indices() {
            for end in start..=text.len() {
                for inserted in ["", "x", "\n", "\r", "\r\n", "\nx\r"] {
                    let mut document = Document::new(text.into(), Encoding::Utf16);
                    document.apply(Change {
                        range: Some(document.region(start..end)),
                        text: inserted.into(),
                    });
                    let fresh = Document::new(document.text.clone(), Encoding::Utf16);
                    assert_eq!(document.line_starts, fresh.line_starts, "{:?}", fresh.text);
                }
            }
        }
    }
}
