//! The text of an open file, and the client's way of naming places in it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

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
    line_starts: Vec<usize>,
    encoding: Encoding,
}

impl Document {
    pub fn new(text: String, encoding: Encoding) -> Self {
        let bytes = text.as_bytes();
        let ends = memchr::memchr2_iter(b'\n', b'\r', bytes);
        let ends = ends.filter(|&at| !bytes[at..].starts_with(b"\r\n"));
        let line_starts = std::iter::once(0).chain(ends.map(|at| at + 1)).collect();
        Self {
            text,
            line_starts,
            encoding,
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn apply(&mut self, change: Change) {
        let range = change.range.map_or(0..self.text.len(), |range| {
            let start = self.offset(range.start);
            start..self.offset(range.end).max(start)
        });
        let mut text = std::mem::take(&mut self.text);
        text.replace_range(range, &change.text);
        *self = Self::new(text, self.encoding);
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
        let before = self.text[self.line_starts[line]..offset].chars();
        let character = before.map(|it| self.encoding.width(it)).sum();
        Position { line, character }
    }

    pub fn region(&self, bytes: Range<usize>) -> Region {
        Region {
            start: self.position(bytes.start),
            end: self.position(bytes.end),
        }
    }
}
