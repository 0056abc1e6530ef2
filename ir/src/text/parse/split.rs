//! Finding where each top-level definition starts, so that they can be parsed apart and in
//! parallel.
//!
//! [`by_lines`] guesses from the layout that every printer uses, at the speed of `memchr`. A guess
//! needs no proof of its own: if each piece then parses and ends just where the next begins, it was
//! right. Otherwise [`by_tokens`] is the authority. It knows a definition by its first tokens
//! alone, so a broken one does not swallow the next.

use super::lexical::{name_end, skip_trivia, token_end};
use crate::support::parallel;
use crate::support::scan::small_number;
use memchr::memmem::Finder;
use std::ops::Range;

/// About how much of the text a thread cuts at a time.
const PART_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PieceKind {
    /// `target`, `source_filename` and `module asm`; also whatever stands before the first
    /// definition.
    Directive,
    Type,
    Comdat,
    Group,
    /// A variable, alias or ifunc.
    Variable,
    Function,
    Node,
    NamedMetadata,
    UseListOrder,
    Summary,
}

#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub kind: PieceKind,
    pub start: u32,
    pub end: u32,
    /// The number of a node that starts as in `!7 =`. It is read while its line is in the cache.
    node_number: u32,
}

impl Piece {
    const NO_NUMBER: u32 = u32::MAX;

    /// It runs to the end of the text.
    #[inline]
    fn new(kind: PieceKind, text: &[u8], start: usize) -> Self {
        let node_number = match (kind, small_number(text, start + 1)) {
            (PieceKind::Node, Some((number, length)))
                if text.get(start + 1 + length) == Some(&b' ') =>
            {
                number
            }
            _ => Self::NO_NUMBER,
        };
        Self {
            kind,
            start: start as u32,
            end: text.len() as u32,
            node_number,
        }
    }

    /// The part from `start` on.
    pub fn rest_from(self, start: usize) -> Self {
        Self {
            start: start as u32,
            ..self
        }
    }

    #[inline]
    pub fn node_number(&self) -> Option<u32> {
        (self.node_number != Self::NO_NUMBER).then_some(self.node_number)
    }

    pub fn is_global(&self) -> bool {
        matches!(self.kind, PieceKind::Variable | PieceKind::Function)
    }
}

/// What a definition that starts with the token at `at` would be.
#[inline]
fn kind_at(text: &[u8], at: usize) -> Option<PieceKind> {
    Some(match text[at..] {
        [b'!', b'0'..=b'9', ..] => PieceKind::Node,
        [b'!', ..] => PieceKind::NamedMetadata,
        [b'@', ..] => PieceKind::Variable,
        [b'%', ..] => PieceKind::Type,
        [b'$', ..] => PieceKind::Comdat,
        [b'^', ..] => PieceKind::Summary,
        [b'a'..=b'z', ..] => match &text[at..name_end(text, at)] {
            word if text.get(at + word.len()) == Some(&b':') => return None,
            b"define" | b"declare" => PieceKind::Function,
            b"attributes" => PieceKind::Group,
            b"target" | b"source_filename" | b"module" => PieceKind::Directive,
            b"uselistorder" | b"uselistorder_bb" => PieceKind::UseListOrder,
            _ => return None,
        },
        _ => return None,
    })
}

/// The pieces found so far. The last one runs to the end of the text.
struct Pieces(Vec<Piece>);

impl Pieces {
    /// Text before the first definition becomes a piece too, so that it is reported.
    fn new(text: &[u8]) -> Self {
        Self(vec![Piece::new(PieceKind::Directive, text, 0)])
    }

    #[inline]
    fn add(&mut self, piece: Piece) {
        if let Some(last) = self.0.last_mut() {
            last.end = piece.start;
        }
        self.0.push(piece);
    }
}

pub(super) fn by_lines(text: &[u8]) -> Vec<Piece> {
    let lines = Lines {
        text,
        body_end: Finder::new(b"\n}"),
    };
    let parts = lines.parts();
    let mut pieces = Pieces::new(text);
    let find = |(): &mut (), part| lines.definitions_in(part);
    parallel::for_each(
        parts.iter(),
        parts.len() > 1,
        || (),
        find,
        |found| found.into_iter().for_each(|piece| pieces.add(piece)),
    );
    pieces.0
}

/// A text that is taken to start each definition, and to close each body, in the first column.
struct Lines<'t> {
    text: &'t [u8],
    body_end: Finder<'static>,
}

impl Lines<'_> {
    fn next_line(&self, at: usize) -> usize {
        memchr::memchr(b'\n', &self.text[at..]).map_or(self.text.len(), |length| at + length + 1)
    }

    /// The first closing brace of a body between `at` and `end`, or else the last byte there.
    fn closing_brace(&self, at: usize, end: usize) -> usize {
        self.body_end
            .find(&self.text[at..end])
            .map_or(end - 1, |length| at + length + 1)
    }

    /// Cuts the text for threads to share.
    fn parts(&self) -> Vec<Range<usize>> {
        let mut parts = Vec::new();
        let mut start = 0;
        while start + PART_BYTES < self.text.len() {
            let end = self.next_safe_cut(start + PART_BYTES);
            parts.push(start..end);
            start = end;
        }
        parts.push(start..self.text.len());
        parts
    }

    /// The next line that starts a function or a node, which no line of a body does.
    fn next_safe_cut(&self, from: usize) -> usize {
        let text = self.text;
        let mut at = self.next_line(from);
        while at < text.len()
            && !matches!(
                kind_at(text, at),
                Some(PieceKind::Function | PieceKind::Node)
            )
        {
            if text[at] == b' ' {
                at = self.closing_brace(at, text.len());
            }
            at = self.next_line(at);
        }
        at
    }

    fn definitions_in(&self, part: &Range<usize>) -> Vec<Piece> {
        let mut found = Vec::new();
        let mut at = part.start;
        while at < part.end {
            if let Some(kind) = kind_at(self.text, at) {
                found.push(Piece::new(kind, self.text, at));
                if kind == PieceKind::Function && self.text[at..].starts_with(b"define") {
                    at = self.closing_brace(at, part.end);
                }
            }
            at = self.next_line(at);
        }
        found
    }
}

pub(super) fn by_tokens(text: &[u8]) -> Vec<Piece> {
    let mut pieces = Pieces::new(text);
    let mut at = skip_trivia(text, 0);
    let mut open_braces = 0;
    while at < text.len() {
        let mut next = skip_trivia(text, token_end(text, at));
        let mut kind = kind_at(text, at);
        // `! 7 = ...` is as good as `!7 = ...`.
        let is_spaced_node = kind == Some(PieceKind::NamedMetadata)
            && token_end(text, at) == at + 1
            && text.get(next).is_some_and(u8::is_ascii_digit);
        if is_spaced_node {
            kind = Some(PieceKind::Node);
            next = skip_trivia(text, token_end(text, next));
        }
        if let Some(kind) = kind
            && is_confirmed(kind, text, next, open_braces > 0)
        {
            pieces.add(Piece::new(kind, text, at));
            open_braces = 0;
        }
        open_braces += i64::from(text[at] == b'{') - i64::from(text[at] == b'}');
        at = next;
    }
    pieces.0
}

/// Whether the second token, at `next`, shows that a definition of this kind really starts.
fn is_confirmed(kind: PieceKind, text: &[u8], next: usize, in_braces: bool) -> bool {
    let word_at = |at: usize| &text[at.min(text.len())..name_end(text, at)];
    let is_assigned = text.get(next) == Some(&b'=');
    match kind {
        PieceKind::Function | PieceKind::Group => true,
        PieceKind::Directive => {
            is_assigned || matches!(word_at(next), b"triple" | b"datalayout" | b"asm")
        }
        PieceKind::Type => is_assigned && word_at(skip_trivia(text, next + 1)) == b"type",
        PieceKind::UseListOrder => !in_braces,
        PieceKind::Comdat
        | PieceKind::Variable
        | PieceKind::Node
        | PieceKind::NamedMetadata
        | PieceKind::Summary => is_assigned,
    }
}
