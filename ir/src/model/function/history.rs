//! Who made and who last changed each instruction and block.

use crate::model::handle::{Raw, Tag};
use std::fmt;
use std::panic::Location;

/// A call of the editor: the pass that was running, and the line of Rust that made the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Author {
    pub(crate) pass: Option<&'static str>,
    pub(crate) location: &'static Location<'static>,
}

impl Author {
    /// The pass; none for a front end.
    pub fn pass(self) -> Option<&'static str> {
        self.pass
    }

    /// The line of Rust. It stops at a closure or at a helper without `#[track_caller]`.
    pub fn location(self) -> &'static Location<'static> {
        self.location
    }
}

impl fmt::Display for Author {
    /// "by `pass` at file:line:column", or "at file:line:column".
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(pass) = self.pass {
            write!(formatter, "by `{pass}` ")?;
        }
        write!(formatter, "at {}", self.location)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Deed {
    Made,
    /// Also moved or erased.
    Changed,
}

/// A place in the list of authors, plus one. Zero is nobody.
pub(crate) type AuthorId = u16;

#[derive(Clone, Default)]
pub(crate) struct History {
    authors: Vec<Author>,
    /// By [`Deed`], for instructions and then blocks. Rows past the end are as the source has them.
    tables: [Vec<[AuthorId; 2]>; 2],
    /// Each edge that was added, with its author.
    pub edges: Vec<(u32, u32, AuthorId)>,
}

impl History {
    #[inline]
    pub fn identify(&mut self, author: Author) -> AuthorId {
        // Only the latest few are searched: a pass works from a few lines, and a repeated entry does no harm.
        let same = |known: &Author| {
            std::ptr::eq(known.location, author.location)
                && known.pass.map(str::as_ptr) == author.pass.map(str::as_ptr)
        };
        match self.authors[self.authors.len().saturating_sub(64)..]
            .iter()
            .rev()
            .position(same)
        {
            Some(age) => (self.authors.len() - age) as AuthorId,
            None if self.authors.len() == AuthorId::MAX.into() => 0,
            None => {
                self.authors.push(author);
                self.authors.len() as AuthorId
            }
        }
    }

    #[inline(always)]
    pub fn note(&mut self, local: Raw, deed: Deed, author: AuthorId) {
        let table = &mut self.tables[usize::from(local.tag() == Tag::Block)];
        super::uses::grown(table, local.payload(), [0; 2])[deed as usize] = author;
    }

    pub fn author(&self, id: AuthorId) -> Option<Author> {
        self.authors.get(usize::from(id).checked_sub(1)?).copied()
    }

    pub fn who(&self, local: Raw, deed: Deed) -> Option<Author> {
        let table = match local.tag() {
            Tag::Inst => &self.tables[0],
            Tag::Block => &self.tables[1],
            _ => return None,
        };
        self.author(table.get(local.payload() as usize)?[deed as usize])
    }

    /// Keeps the rows of these instructions, in this order.
    pub fn keep_instructions(&mut self, kept: impl Iterator<Item = u32>) {
        self.tables[0] = kept
            .map(|id| self.tables[0].get(id as usize).copied().unwrap_or_default())
            .collect();
    }
}
