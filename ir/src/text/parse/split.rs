//! Finding where each top-level definition starts, so that they can be parsed apart and in parallel.
//!
//! [`by_lines`] guesses from the layout that every printer uses, at the speed of `memchr`. A guess needs no proof of its
//! own: if each piece then parses and ends just where the next begins, it was right. Otherwise [`by_tokens`] is the
//! authority. It knows a definition by its first tokens alone, so a broken one does not swallow the next.

use super::cursor::{name_end, skip_trivia, token_end};
use crate::support::parallel;
use memchr::memmem::Finder;

/// About how much of the text a thread cuts at a time.
const PART_BYTES: usize = 512 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PieceKind {
    /// `target`, `source_filename` and `module asm`; also whatever stands before the first definition.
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
}

impl Piece {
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

struct Pieces(Vec<Piece>, u32);

impl Pieces {
    /// Text before the first definition becomes a piece too, so that it is reported.
    fn new(text: &[u8]) -> Self {
        Self(
            vec![Piece {
                kind: PieceKind::Directive,
                start: 0,
                end: text.len() as u32,
            }],
            text.len() as u32,
        )
    }

    #[inline]
    fn start(&mut self, kind: PieceKind, at: usize) {
        if let Some(last) = self.0.last_mut() {
            last.end = at as u32;
        }
        self.0.push(Piece {
            kind,
            start: at as u32,
            end: self.1,
        });
    }
}

pub(super) fn by_lines(text: &[u8]) -> Vec<Piece> {
    let next_line =
        |at: usize| memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |length| at + length + 1);
    let body_end = Finder::new(b"\n}");
    let past_body = |at: usize, end: usize| {
        body_end
            .find(&text[at..end])
            .map_or(end - 1, |length| at + length + 1)
    };
    // No line of a body starts as a function or a node does, so the text is cut there for threads to share.
    let mut starts = vec![0];
    while let mut at = starts[starts.len() - 1] + PART_BYTES
        && at < text.len()
    {
        at = next_line(at);
        while at < text.len()
            && !matches!(
                kind_at(text, at),
                Some(PieceKind::Function | PieceKind::Node)
            )
        {
            at = next_line(if text[at] == b' ' {
                past_body(at, text.len())
            } else {
                at
            });
        }
        starts.push(at);
    }
    let parts = Vec::from_iter(
        starts
            .iter()
            .copied()
            .zip(starts.iter().copied().skip(1).chain([text.len()])),
    );
    let found = parallel::map(&parts, parts.len() > 1, |&(start, end)| {
        let mut found = Vec::new();
        let mut at = start;
        while at < end {
            if let Some(kind) = kind_at(text, at) {
                found.push((kind, at as u32));
                if kind == PieceKind::Function && text[at..].starts_with(b"define") {
                    at = past_body(at, end);
                }
            }
            at = next_line(at);
        }
        found
    });
    let mut pieces = Pieces::new(text);
    pieces.0.reserve_exact(found.iter().map(Vec::len).sum());
    found
        .into_iter()
        .flatten()
        .for_each(|(kind, at)| pieces.start(kind, at as usize));
    pieces.0
}

pub(super) fn by_tokens(text: &[u8]) -> Vec<Piece> {
    let mut pieces = Pieces::new(text);
    let mut at = skip_trivia(text, 0);
    let mut braces = 0;
    let word_at = |at: usize| &text[at.min(text.len())..name_end(text, at)];
    while at < text.len() {
        let mut next = skip_trivia(text, token_end(text, at));
        let kind = kind_at(text, at);
        // `! 7 = ...` is as good as `!7 = ...`.
        let is_spaced_node = kind == Some(PieceKind::NamedMetadata)
            && token_end(text, at) == at + 1
            && text.get(next).is_some_and(u8::is_ascii_digit);
        if is_spaced_node {
            next = skip_trivia(text, token_end(text, next));
        }
        let is_assigned = text.get(next) == Some(&b'=');
        let starts = match kind {
            None => false,
            Some(PieceKind::Function | PieceKind::Group) => true,
            Some(PieceKind::Directive) => {
                is_assigned || matches!(word_at(next), b"triple" | b"datalayout" | b"asm")
            }
            Some(PieceKind::Type) => is_assigned && word_at(skip_trivia(text, next + 1)) == b"type",
            Some(PieceKind::UseListOrder) => braces <= 0,
            Some(_) => is_assigned,
        };
        if let Some(kind) = kind.filter(|_| starts) {
            pieces.start(
                if is_spaced_node {
                    PieceKind::Node
                } else {
                    kind
                },
                at,
            );
            braces = 0;
        }
        braces += i64::from(text[at] == b'{') - i64::from(text[at] == b'}');
        at = next;
    }
    pieces.0
}
