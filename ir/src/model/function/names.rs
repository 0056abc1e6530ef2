//! The names and numbers of local values.

use super::body::Body;
use crate::Type;
use crate::model::handle::{Raw, Tag};
use crate::support::scan::{self, ByteClass, Short};

/// No name; or the number that a nameless value had in the source; or a place in the body's table
/// of names.
///
/// An entry of that table is a length, doubled and plus one if the name needs quotes, and then the
/// bytes. The length takes one byte, or `LONG` and four more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Name(u32);

const LONG: u8 = u8::MAX;

impl Name {
    pub const NONE: Self = Self(0);
    const NUMBER: u32 = 1 << 31;

    #[inline]
    pub fn numbered(number: u32) -> Self {
        if number < Self::NUMBER {
            Self(Self::NUMBER | number)
        } else {
            Self::NONE
        }
    }

    /// `append` adds bytes to the table and returns the index of the first.
    #[inline]
    pub fn store(text: &[u8], mut append: impl FnMut(&[u8]) -> u32) -> Self {
        let length = (text.len() as u32) << 1 | u32::from(crate::support::name::needs_quotes(text));
        let start = append(&[length.min(LONG.into()) as u8]);
        if length >= LONG.into() {
            append(&length.to_le_bytes());
        }
        append(text);
        Self(start + 1)
    }

    #[inline(always)]
    pub fn store_short(text: Short, table: &mut Vec<u8>) -> Self {
        let start = table.len();
        let length = text.len();
        let is_quoted = !text.is_all(ByteClass::Plain) | text.starts_with_digit();
        let entry = text.0 << 8 | (length as u128) << 1 | u128::from(is_quoted);
        table.extend_from_slice(&entry.to_le_bytes());
        table.truncate(start + 1 + length);
        Self(start as u32 + 1)
    }

    /// A name that needs no quotes and has at most fifteen bytes, with whatever follows it; and its
    /// length.
    #[inline(always)]
    pub fn read_short(self, table: &[u8]) -> Option<(u128, usize)> {
        let entry = u128::from_le_bytes(scan::window(table, self.0 as usize - 1));
        (entry as u8 & !0b11110 == 0).then_some((entry >> 8, usize::from(entry as u8 >> 1)))
    }

    #[inline]
    pub fn is_text(self) -> bool {
        (self.0 as i32) > 0
    }

    pub fn source_number(self) -> Option<u32> {
        self.0.checked_sub(Self::NUMBER)
    }

    /// The text, and whether it needs quotes.
    #[inline(always)]
    pub fn read(self, table: &[u8]) -> Option<(&[u8], bool)> {
        if !self.is_text() {
            return None;
        }
        let (&short, rest) = table[self.0 as usize - 1..].split_first()?;
        let (length, rest) = match short {
            LONG => rest
                .split_first_chunk()
                .map(|(length, rest)| (u32::from_le_bytes(*length), rest))?,
            _ => (short.into(), rest),
        };
        Some((&rest[..length as usize >> 1], length & 1 != 0))
    }
}

/// The numbers that nameless values are printed with.
#[derive(Default)]
pub(crate) struct Numbering {
    /// For instructions, arguments and blocks, in the order of [`Tag`].
    tables: [Vec<u32>; 3],
}

impl Numbering {
    /// The number of what is not in the function any more.
    pub const DETACHED: u32 = u32::MAX;

    pub fn compute(&mut self, body: &Body) {
        let arena = &body.arena;
        for (table, size) in self.tables.iter_mut().zip(body.local_counts()) {
            table.clear();
            table.resize(size, Self::DETACHED);
        }
        let [instructions, arguments, blocks] = &mut self.tables;
        let mut next = 0;
        // A value that has a name gets the next number too, without using it up. That saves a
        // branch.
        let mut number = |slot: &mut u32, wanted: bool| {
            *slot = next;
            next += u32::from(wanted);
        };
        for (slot, argument) in arguments.iter_mut().zip(arena.arguments()) {
            number(slot, !argument.name.is_text());
        }
        for (id, block) in body.block_rows() {
            number(&mut blocks[id.index()], !block.name.is_text());
            for (id, data) in body.rows_from(block.first) {
                number(
                    &mut instructions[id.index()],
                    !data.name.is_text() & (data.header.ty != Type::VOID.id),
                );
            }
        }
    }

    #[inline]
    pub fn of(&self, local: Raw) -> u32 {
        self.tables[local.tag() as usize][local.payload() as usize]
    }
}

impl Body {
    #[inline(always)]
    pub fn name_of(&self, local: Raw) -> Name {
        match local.tag() {
            Tag::Inst => self.inst(local.row()).name,
            Tag::Argument => self.arena.arguments()[local.payload() as usize].name,
            _ => self.block(local.block()).name,
        }
    }

    pub fn name_mut(&mut self, local: Raw) -> &mut Name {
        match local.tag() {
            Tag::Inst => &mut self.inst_mut(local.row()).name,
            Tag::Argument => &mut self.arena.arguments_mut()[local.payload() as usize].name,
            _ => &mut self.block_mut(local.block()).name,
        }
    }

    #[inline]
    pub fn text_of(&self, name: Name) -> &[u8] {
        name.read(self.arena.names()).map_or(&[], |(text, _)| text)
    }

    pub fn numbering(&self) -> &Numbering {
        self.numbering.get_or_init(|| {
            let mut numbering = Box::<Numbering>::default();
            numbering.compute(self);
            numbering
        })
    }

    /// Every argument, block and instruction that is in the function, in order.
    pub fn locals(&self) -> impl Iterator<Item = Raw> {
        let arguments =
            (0..self.arena.arguments().len() as u32).map(|id| Raw::new(Tag::Argument, id));
        arguments.chain(self.block_rows().flat_map(|(id, block)| {
            let instructions = self.rows_from(block.first).map(|(id, _)| id.raw());
            [id.raw()].into_iter().chain(instructions)
        }))
    }
}
