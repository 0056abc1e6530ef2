//! The symbol table of one function body: what each `%name` and `%7` stands for.

use super::cursor::Key;
use crate::model::assembler::append;
use crate::model::function::Name;
use crate::model::handle::Raw;
use crate::model::types::TypeId;
use crate::support::hash::hash_of;
use crate::support::scan::Short;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use std::borrow::Cow;

/// A local value's name or number, in the form that is quickest to look up.
pub(super) enum LocalName<'t> {
    Number(u32),
    /// A name that fits in two words, as nearly all do.
    Short(Short),
    Long(Cow<'t, [u8]>),
    /// No name, or `%""`. A definition takes the next number, and a use finds nothing.
    Absent,
}

impl<'t> From<Key<'t>> for LocalName<'t> {
    fn from(key: Key<'t>) -> Self {
        match key {
            Key::Number(number) => Self::Number(number),
            Key::Text(text) if text.is_empty() => Self::Absent,
            Key::Text(text) => Short::new(&text).map_or(Self::Long(text), Self::Short),
        }
    }
}

impl LocalName<'_> {
    /// The same name in the form that messages use.
    #[cold]
    pub fn key(&self) -> Key<'static> {
        let text = match self {
            Self::Number(number) => return Key::Number(*number),
            Self::Short(short) => short.0.to_le_bytes()[..short.len()].to_vec(),
            Self::Long(text) => text.to_vec(),
            Self::Absent => Vec::new(),
        };
        Key::Text(Cow::Owned(text))
    }
}

/// An argument, block or instruction, with its type and where it is defined in the source.
#[derive(Clone, Copy)]
pub(super) struct Definition {
    pub raw: Raw,
    pub ty: TypeId,
    pub start: u32,
}

/// Two words that tell short names apart, and nearly always long ones.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Fingerprint(u128);

impl Fingerprint {
    fn of_short(name: Short) -> Self {
        Self(name.0)
    }

    /// The hash, after a zero byte. No short name starts with one.
    fn of_long(name: &[u8]) -> Self {
        Self(u128::from(hash_of(name)) << 8)
    }

    /// Multiplies the two words and folds the product. The constants keep a word of zeros from
    /// cancelling the other.
    #[inline]
    fn hash(self) -> u64 {
        let low = self.0 as u64 ^ 0x243f_6a88_85a3_08d3;
        let high = (self.0 >> 64) as u64 ^ 0x9e37_79b9_7f4a_7c15;
        let product = u128::from(low) * u128::from(high);
        product as u64 ^ (product >> 64) as u64
    }
}

struct NamedValue {
    fingerprint: Fingerprint,
    definition: Definition,
    name: Name,
}

#[derive(Default)]
pub(super) struct Scope {
    named: HashTable<NamedValue>,
    /// In rising order. Where no number is skipped, each is its own index.
    numbered: Vec<(u32, Definition)>,
}

impl Scope {
    /// Starts on a body of this many bytes of source.
    pub fn reset(&mut self, source_bytes: usize) {
        /// Clang's output defines a name in about this many bytes.
        const BYTES_PER_NAME: usize = 64;
        // Clearing takes time in proportion to the table, so a small body does not inherit a large
        // one.
        let expected = source_bytes / BYTES_PER_NAME;
        if self.named.capacity() > 16 * expected.max(64) {
            self.named = HashTable::new();
        }
        self.named.clear();
        self.numbered.clear();
    }

    #[inline]
    pub fn find_short(&self, name: Short) -> Option<Definition> {
        let wanted = Fingerprint::of_short(name);
        let found = self
            .named
            .find(wanted.hash(), |value| value.fingerprint == wanted)?;
        Some(found.definition)
    }

    fn find_long(&self, name: &[u8], names: &[u8]) -> Option<Definition> {
        let wanted = Fingerprint::of_long(name);
        let found = self.named.find(wanted.hash(), |value| {
            value.has_long_name(wanted, name, names)
        })?;
        Some(found.definition)
    }

    #[inline]
    pub fn find_number(&self, number: u32) -> Option<Definition> {
        match self.numbered.get(number as usize) {
            Some(&(found, definition)) if found == number => Some(definition),
            _ if number >= self.next_number() => None,
            _ => {
                let at = self
                    .numbered
                    .binary_search_by_key(&number, |&(number, _)| number);
                Some(self.numbered[at.ok()?].1)
            }
        }
    }

    /// `names` is the body's table of names.
    #[inline]
    pub fn find(&self, name: &LocalName<'_>, names: &[u8]) -> Option<Definition> {
        match name {
            LocalName::Number(number) => self.find_number(*number),
            LocalName::Short(short) => self.find_short(*short),
            LocalName::Long(text) => self.find_long(text, names),
            LocalName::Absent => None,
        }
    }

    /// The lowest number that a definition may still take.
    #[inline]
    pub fn next_number(&self) -> u32 {
        self.numbered
            .last()
            .map_or(0, |(last, _)| last.saturating_add(1))
    }

    /// Enters a definition and stores its name in `names`, unless the name or number is taken.
    #[inline(always)]
    pub fn define(
        &mut self,
        name: &LocalName<'_>,
        definition: Definition,
        names: &mut Vec<u8>,
    ) -> Option<Name> {
        match name {
            LocalName::Short(short) => self.define_short(*short, definition, names),
            LocalName::Long(text) => self.define_long(text, definition, names),
            LocalName::Number(number) if *number < self.next_number() => None,
            LocalName::Number(number) => Some(self.define_number(*number, definition)),
            LocalName::Absent => Some(self.define_number(self.next_number(), definition)),
        }
    }

    #[inline]
    fn define_number(&mut self, number: u32, definition: Definition) -> Name {
        self.numbered.push((number, definition));
        Name::numbered(number)
    }

    #[inline]
    fn define_short(
        &mut self,
        text: Short,
        definition: Definition,
        names: &mut Vec<u8>,
    ) -> Option<Name> {
        let fingerprint = Fingerprint::of_short(text);
        let is_same = |value: &NamedValue| value.fingerprint == fingerprint;
        let Entry::Vacant(entry) = self
            .named
            .entry(fingerprint.hash(), is_same, NamedValue::hash)
        else {
            return None;
        };
        let name = Name::store_short(text, names);
        entry.insert(NamedValue {
            fingerprint,
            definition,
            name,
        });
        Some(name)
    }

    fn define_long(
        &mut self,
        text: &[u8],
        definition: Definition,
        names: &mut Vec<u8>,
    ) -> Option<Name> {
        let fingerprint = Fingerprint::of_long(text);
        let is_same = |value: &NamedValue| value.has_long_name(fingerprint, text, names);
        let Entry::Vacant(entry) = self
            .named
            .entry(fingerprint.hash(), is_same, NamedValue::hash)
        else {
            return None;
        };
        let name = Name::store(text, |bytes| append(names, bytes));
        entry.insert(NamedValue {
            fingerprint,
            definition,
            name,
        });
        Some(name)
    }

    /// Every value that has a name, in no particular order.
    pub fn named(&self) -> impl Iterator<Item = (Name, Definition)> {
        self.named
            .iter()
            .map(|value| (value.name, value.definition))
    }
}

impl NamedValue {
    fn hash(&self) -> u64 {
        self.fingerprint.hash()
    }

    fn has_long_name(&self, fingerprint: Fingerprint, text: &[u8], names: &[u8]) -> bool {
        self.fingerprint == fingerprint && self.name.read(names).is_some_and(|(own, _)| own == text)
    }
}
