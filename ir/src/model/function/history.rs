//! Who made and who last changed each instruction and block.
//!
//! This is what lets a report say "created by `my-pass` at src/lib.rs:12". It is written at every
//! edit, so a row holds only two small numbers, which index a list of the lines of Rust that have
//! edited the body.

use std::fmt;
use std::panic::Location;

use super::index::{BlockId, RowId};
use super::uses::grown;
use crate::model::handle::{Raw, Tag};

/// A call of the editor: the pass that was running, and the line of Rust that made the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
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

    /// A test for equality that compares addresses only. It may miss an equal author, which does no
    /// harm.
    #[inline]
    fn is_identical_to(&self, other: &Self) -> bool {
        std::ptr::eq(self.location, other.location)
            && self.pass.map(str::as_ptr) == other.pass.map(str::as_ptr)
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

/// A value that a builder made, as another builder needs to know it while the body is out of reach.
pub(crate) struct NewValue {
    pub value: Raw,
    pub name: Box<[u8]>,
    pub author: Option<Author>,
}

/// A place in the list of authors, counted from 1. The default is nobody.
#[derive(Clone, Copy, Default)]
pub(crate) struct AuthorId(u16);

/// The authors of one instruction or block.
#[derive(Clone, Copy, Default)]
pub(crate) struct Authorship {
    pub made: AuthorId,
    /// Who last changed, moved or erased it.
    pub changed: AuthorId,
}

/// An edge that an editor added.
#[derive(Clone, Copy)]
pub(crate) struct NewEdge {
    pub from: BlockId,
    pub to: BlockId,
    pub author: AuthorId,
}

#[derive(Clone, Default)]
pub(crate) struct History {
    authors: Vec<Author>,
    /// Rows past the end of these two are as the source has them.
    instructions: Vec<Authorship>,
    blocks: Vec<Authorship>,
    pub edges: Vec<NewEdge>,
}

impl History {
    /// How many of the latest authors are searched before one is added. A pass works from a few
    /// lines.
    const RECENT_AUTHORS: usize = 64;

    /// The number of an author. Once the list is full, further authors are recorded as nobody.
    #[inline]
    pub fn identify(&mut self, author: Author) -> AuthorId {
        let count = self.authors.len();
        let recent = &self.authors[count.saturating_sub(Self::RECENT_AUTHORS)..];
        if let Some(age) = recent
            .iter()
            .rev()
            .position(|known| known.is_identical_to(&author))
        {
            return AuthorId((count - age) as u16);
        }
        let Ok(id) = u16::try_from(count + 1) else {
            return AuthorId::default();
        };
        self.authors.push(author);
        AuthorId(id)
    }

    pub fn author(&self, id: AuthorId) -> Option<Author> {
        self.authors.get(usize::from(id.0).checked_sub(1)?).copied()
    }

    #[inline]
    pub fn of_instruction(&mut self, id: RowId) -> &mut Authorship {
        grown(&mut self.instructions, id.index(), Authorship::default())
    }

    pub fn of_block(&mut self, id: BlockId) -> &mut Authorship {
        grown(&mut self.blocks, id.index(), Authorship::default())
    }

    /// The authors of any value. Only instructions and blocks have any.
    pub fn of(&self, value: Raw) -> Authorship {
        let table: &[Authorship] = match value.tag() {
            Tag::Inst => &self.instructions,
            Tag::Block => &self.blocks,
            _ => &[],
        };
        table
            .get(value.payload() as usize)
            .copied()
            .unwrap_or_default()
    }

    /// Keeps the rows of these instructions, in this order.
    pub fn keep_instructions(&mut self, kept: impl Iterator<Item = RowId>) {
        self.instructions = kept.map(|id| self.of(id.raw())).collect();
    }
}
