//! What the names and numbers of one function body stand for.

use super::cursor::Key;
use crate::model::function::Name;
use crate::model::handle::Raw;
use crate::model::types::TypeId;
use crate::support::hash::hash_of;
use crate::support::scan::Short;
use std::borrow::Cow;

/// A local value's name or number, in the form that is quickest to look up.
pub(super) enum Mention<'t> {
    Number(u32),
    Short(Short),
    Long(Cow<'t, [u8]>),
    /// `%""`, which defines a value without a name, and finds none.
    Nothing,
}

impl<'t> From<Key<'t>> for Mention<'t> {
    fn from(key: Key<'t>) -> Self {
        match key {
            Key::Number(number) => Self::Number(number),
            Key::Text(text) if text.is_empty() => Self::Nothing,
            Key::Text(text) => Short::new(&text).map_or(Self::Long(text), Self::Short),
        }
    }
}

impl Mention<'_> {
    #[cold]
    pub fn key(&self) -> Key<'static> {
        Key::Text(Cow::Owned(match self {
            Self::Number(number) => return Key::Number(*number),
            Self::Short(short) => short.0.to_le_bytes()[..short.len()].to_vec(),
            Self::Long(text) => text.to_vec(),
            Self::Nothing => Vec::new(),
        }))
    }
}

/// A definition: the value, its type, and where it stands in the source.
#[derive(Clone, Copy)]
pub(super) struct Local {
    pub raw: Raw,
    pub ty: TypeId,
    pub start: u32,
}

struct Named {
    /// A short name itself. For a long one, its hash above a zero byte, which starts no name.
    key: u128,
    local: Local,
    name: Name,
}

#[derive(Default)]
pub(super) struct Scope {
    /// An open-addressed table of places in `named`, at most half full.
    slots: Vec<u32>,
    named: Vec<Named>,
    /// In rising order; without gaps, a number is its own index.
    numbered: Vec<(u32, Local)>,
}

const FREE: u32 = u32::MAX;

fn long_key(text: &[u8]) -> u128 {
    u128::from(hash_of(text)) << 8
}

impl Scope {
    /// Starts on a body of this many bytes.
    pub fn reset(&mut self, bytes: usize) {
        self.named.clear();
        self.numbered.clear();
        self.make_slots((bytes / 16).max(16).next_power_of_two());
    }

    fn make_slots(&mut self, count: usize) {
        self.slots.clear();
        self.slots.resize(count, FREE);
        for (at, named) in self.named.iter().enumerate() {
            let slot = self.search(named.key, |_| false).err().unwrap_or_default();
            self.slots[slot] = at as u32;
        }
    }

    /// The value under this key, or else the slot that it would get.
    #[inline(always)]
    fn search(&self, key: u128, is_same: impl Fn(Name) -> bool) -> Result<Local, usize> {
        // A huge table misses the cache, so there names that differ only in their last byte share a line.
        let (stem, last) = match self.slots.len() > 1 << 16 {
            true => Short(key).split_last(),
            false => (key, 0),
        };
        let product = u128::from(stem as u64 ^ 0x243f_6a88_85a3_08d3)
            * ((stem >> 64) ^ 0x9e37_79b9_7f4a_7c15);
        let mut slot =
            (product as u64 ^ (product >> 64) as u64).rotate_left(32) as usize ^ usize::from(last);
        loop {
            slot &= self.slots.len() - 1;
            match self.named.get(self.slots[slot] as usize) {
                None => return Err(slot),
                Some(named) if named.key == key && is_same(named.name) => return Ok(named.local),
                Some(_) => slot += 17,
            }
        }
    }

    #[inline(always)]
    pub fn find_short(&self, name: Short) -> Option<Local> {
        self.search(name.0, |_| true).ok()
    }

    #[inline(always)]
    pub fn find_number(&self, number: u32) -> Option<Local> {
        match self.numbered.get(number as usize) {
            Some(&(found, local)) if found == number => Some(local),
            _ if number >= self.next_number() => None,
            _ => self
                .numbered
                .binary_search_by_key(&number, |entry| entry.0)
                .ok()
                .map(|at| self.numbered[at].1),
        }
    }

    fn search_long(&self, key: u128, text: &[u8], names: &[u8]) -> Result<Local, usize> {
        self.search(key, |name| {
            name.read(names).is_some_and(|other| other.0 == text)
        })
    }

    /// `names` is the body's table of names.
    #[inline(always)]
    pub fn find(&self, mention: &Mention<'_>, names: &[u8]) -> Option<Local> {
        match mention {
            Mention::Number(number) => self.find_number(*number),
            Mention::Short(short) => self.find_short(*short),
            Mention::Long(text) => self.search_long(long_key(text), text, names).ok(),
            Mention::Nothing => None,
        }
    }

    #[inline(always)]
    pub fn next_number(&self) -> u32 {
        self.numbered
            .last()
            .map_or(0, |last| last.0.saturating_add(1))
    }

    /// Enters a definition, unless its name or number is taken. One that has neither takes the next number.
    #[inline(always)]
    pub fn define(
        &mut self,
        mention: &Mention<'_>,
        local: Local,
        names: &mut Vec<u8>,
    ) -> Option<Name> {
        let (key, slot, name) = match mention {
            Mention::Short(short) => (
                short.0,
                self.search(short.0, |_| true).err()?,
                Name::store_short(*short, names),
            ),
            Mention::Long(text) => {
                let key = long_key(text);
                let slot = self.search_long(key, text, names).err()?;
                let append = |bytes: &[u8]| {
                    names.extend_from_slice(bytes);
                    (names.len() - bytes.len()) as u32
                };
                (key, slot, Name::store(text, append))
            }
            &Mention::Number(number) if number < self.next_number() => return None,
            Mention::Number(_) | Mention::Nothing => {
                let number = if let Mention::Number(number) = *mention {
                    number
                } else {
                    self.next_number()
                };
                self.numbered.push((number, local));
                return Some(Name::numbered(number));
            }
        };
        self.slots[slot] = self.named.len() as u32;
        self.named.push(Named { key, local, name });
        if self.named.len() * 2 > self.slots.len() {
            self.make_slots(self.slots.len() * 4);
        }
        Some(name)
    }

    /// Every value that has a name.
    pub fn named(&self) -> impl Iterator<Item = (Name, Local)> {
        self.named.iter().map(|named| (named.name, named.local))
    }
}
