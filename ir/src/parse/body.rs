//! Reading a function body: its blocks, and the names and numbers of its values.
//!
//! A value that is used before its definition is stored as a placeholder, and all are patched at the end. An undefined
//! name or a wrong type does not end the reading, so that one run reports them all.

use super::cursor::{Key, name_end};
use super::globals::BodyStart;
use super::{Reader, Typed};
use crate::Type;
use crate::diagnostic::{Code, Result};
use crate::function::{ArgumentData, BlockData, Body, Draft, NONE, Name, UseListOrder};
use crate::handle::{Raw, Tag};
use crate::keyword::same_bytes;
use crate::types::TypeId;
use hashbrown::HashTable;
use std::borrow::Cow;
use std::ops::{Deref, DerefMut};

/// Marks the index of a [`Forward`] among instruction indices, which never get this large.
const FORWARD: u32 = 1 << 28;

/// A use that came before its definition.
pub(super) struct Forward<'t> {
    pub key: Key<'t>,
    pub ty: TypeId,
    pub start: u32,
}

/// A definition: the value, its type, and where it stands in the source.
#[derive(Clone, Copy)]
pub(super) struct Local {
    pub raw: Raw,
    pub ty: TypeId,
    pub start: u32,
}

/// Reads the bodies of one run of functions, reusing its tables.
pub(super) struct BodyReader<'a> {
    reader: Reader<'a>,
    pub draft: Draft,
    /// Each name's hash, and its index in `named`.
    by_name: HashTable<(u32, u32)>,
    pub named: Vec<(Cow<'a, [u8]>, Local)>,
    /// In rising order; without gaps, a number is its own index.
    pub numbered: Vec<(u32, Local)>,
    forwards: Vec<Forward<'a>>,
    /// Whether a `,` was taken that turned out to lead to attached metadata.
    pub comma_taken: bool,
    pub is_variadic: bool,
    /// The values that an error has been reported for. One cause gives one message.
    pub reported: crate::Set<Key<'a>>,
}

impl<'a> Deref for BodyReader<'a> {
    type Target = Reader<'a>;

    #[inline(always)]
    fn deref(&self) -> &Reader<'a> {
        &self.reader
    }
}

impl<'a> DerefMut for BodyReader<'a> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Reader<'a> {
        &mut self.reader
    }
}

/// A hash that reads a short name in two loads.
#[inline(always)]
fn hash_name(name: &[u8]) -> u32 {
    let mixed = match (name.first_chunk::<4>(), name.last_chunk::<4>(), name.first_chunk::<8>(), name.last_chunk::<8>())
    {
        _ if name.len() > 16 => return crate::hash::hash_of(name) as u32,
        (_, _, Some(first), Some(last)) => (u64::from_le_bytes(*first), u64::from_le_bytes(*last)),
        (Some(first), Some(last), ..) => (u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into()),
        _ => (name.iter().fold(0, |all, &byte| all << 8 | u64::from(byte)), 0),
    };
    let product = u128::from(mixed.0 ^ 0x243f_6a88_85a3_08d3)
        * u128::from(mixed.1 ^ 0x9e37_79b9_7f4a_7c15 ^ (name.len() as u64) << 56);
    let folded = product as u64 ^ (product >> 64) as u64;
    (folded ^ folded >> 32) as u32
}

#[inline(always)]
fn widen(hash: u32) -> u64 {
    u64::from(hash) * 0x1_0000_0001
}

impl<'a> BodyReader<'a> {
    pub fn new(reader: Reader<'a>) -> Self {
        let (draft, by_name, named, numbered, forwards, reported) = <_>::default();
        Self { reader, draft, by_name, named, numbered, forwards, comma_taken: false, is_variadic: false, reported }
    }

    pub fn into_reader(self) -> Reader<'a> {
        self.reader
    }

    #[inline(always)]
    fn find_name(&self, name: &[u8], hash: u32) -> Option<Local> {
        let found = self
            .by_name
            .find(widen(hash), |&(other, at)| other == hash && same_bytes(&self.named[at as usize].0, name));
        found.map(|&(_, at)| self.named[at as usize].1)
    }

    #[inline(always)]
    pub fn find(&self, key: &Key<'_>) -> Option<Local> {
        match *key {
            Key::Text(ref name) => self.find_name(name, hash_name(name)),
            Key::Number(number) => match self.numbered.get(number as usize) {
                Some(&(found, local)) if found == number => Some(local),
                _ if number >= self.next_number() => None,
                _ => self.numbered.binary_search_by_key(&number, |entry| entry.0).ok().map(|at| self.numbered[at].1),
            },
        }
    }

    #[inline(always)]
    pub fn next_number(&self) -> u32 {
        self.numbered.last().map_or(0, |last| last.0.saturating_add(1))
    }

    /// Enters a definition. One without a name takes the next number.
    #[inline(always)]
    pub fn define(&mut self, key: Option<Key<'a>>, local: Local) -> Result<Name> {
        let number = match key {
            Some(Key::Text(name)) if !name.is_empty() => return self.define_name(name, local),
            Some(Key::Number(number)) if number < self.next_number() => return Err(self.number_taken(number, local)),
            Some(Key::Number(number)) => number,
            _ => self.next_number(),
        };
        self.numbered.push((number, local));
        Ok(Name::numbered(number))
    }

    #[inline]
    fn define_name(&mut self, name: Cow<'a, [u8]>, local: Local) -> Result<Name> {
        let hash = hash_name(&name);
        if let Some(first) = self.find_name(&name, hash) {
            return Err(self.defined_twice(&Key::Text(name).spell('%'), first.start as usize, local.start as usize));
        }
        let names = &mut self.draft.names;
        let stored = Name::store(&name, crate::print::needs_quotes(&name), |bytes| {
            if let [byte] = bytes {
                names.push(*byte)
            } else {
                names.extend_from_slice(bytes)
            }
            (names.len() - bytes.len()) as u32
        });
        self.by_name.insert_unique(widen(hash), (hash, self.named.len() as u32), |entry| widen(entry.0));
        self.named.push((name, local));
        Ok(stored)
    }

    /// An operand of this type.
    #[inline]
    pub fn value(&mut self, ty: Type) -> Result<Raw> {
        if self.peek() == b'%' { self.local(ty) } else { self.constant(ty) }
    }

    /// The value that is defined already under the plain name or number at `start`, and the end of that.
    #[inline(always)]
    fn known_at(&self, start: usize) -> Option<(Local, usize)> {
        if let Some((number, end)) = self.digits(start) {
            return self
                .numbered
                .get(usize::try_from(number).ok()?)
                .filter(|entry| u64::from(entry.0) == number)
                .map(|entry| (entry.1, end));
        }
        let end = name_end(self.text, start);
        let name =
            self.text.get(start..end).filter(|name| name.first().is_some_and(|first| !first.is_ascii_digit()))?;
        Some((self.find_name(name, hash_name(name))?, end))
    }

    #[inline(always)]
    pub fn local(&mut self, ty: Type) -> Result<Raw> {
        // Most targets lie ahead, so they are not looked for yet.
        if ty != Type::LABEL
            && let Some((local, end)) = self.known_at(self.at + 1)
            && local.ty == ty.id
        {
            self.finish(end);
            return Ok(local.raw);
        }
        self.forward(ty)
    }

    /// A use that is settled when the whole body has been read.
    #[inline(never)]
    fn forward(&mut self, ty: Type) -> Result<Raw> {
        let start = self.at;
        let (key, end) = self.key_at(start + 1)?;
        self.finish(end);
        self.forwards.push(Forward { key, ty: ty.id, start: start as u32 });
        Ok(Raw::new(Tag::Inst, FORWARD | (self.forwards.len() as u32 - 1)))
    }

    #[inline(always)]
    pub fn typed(&mut self) -> Result<Typed> {
        let (ty, start) = (self.ty()?, self.at);
        Ok(Typed { raw: self.value(ty)?, ty, start })
    }

    /// Takes `name:` or `7:`, if that is next.
    #[inline(always)]
    fn label(&mut self) -> Result<Option<Key<'a>>> {
        let start = self.at;
        let end = match self.peek() {
            b'%' => return Ok(None),
            _ if matches!(self.rest(), [b's', b't', b'o', b'r', b'e', b' ', ..] | [b'b', b'r', b' ', ..]) => {
                return Ok(None);
            }
            b'"' => self.string_at(start)?.1,
            _ => name_end(self.text, start),
        };
        if end == start || self.byte(end) != b':' {
            return Ok(None);
        }
        let key = match self.key_at(start)? {
            (key, key_end) if key_end == end => key,
            _ => Key::Text(Cow::Borrowed(&self.text[start..end])),
        };
        self.finish(end + 1);
        Ok(Some(key))
    }

    fn open_block(&mut self, label: Option<Key<'a>>, start: usize) -> Result<()> {
        let (id, labelled) = (self.draft.blocks.len() as u32, label.is_some());
        if let Some(previous) = self.draft.blocks.last_mut() {
            previous.next = id;
        }
        let block =
            BlockData { previous: id.wrapping_sub(1), offset: start as u32, labelled, ..BlockData::new(Name::NONE) };
        self.draft.blocks.push(block);
        let local = Local { raw: Raw::new(Tag::Block, id), ty: Type::LABEL.id, start: start as u32 };
        self.draft.blocks[id as usize].name = self.define(label, local)?;
        Ok(())
    }

    /// Reads from the `{` to the `}`. There is no body where an error was logged.
    pub fn body(&mut self, start: &BodyStart<'a>, function_type: Type) -> Result<Option<Body>> {
        self.draft.clear();
        // Clearing costs as much as the table is large, so a large one is not kept for the small functions after it.
        if self.by_name.capacity() > 1024 + 16 * self.named.len() {
            self.by_name = HashTable::new()
        } else {
            self.by_name.clear()
        }
        self.named.clear();
        self.numbered.clear();
        self.forwards.clear();
        self.reported.clear();
        let errors = self.log.error_count();
        let (_, parameters, variadic) = self.module.signature(function_type).expect("a function has a function type");
        (self.is_variadic, self.comma_taken) = (variadic, false);
        for ((key, start), (parameter, id)) in start.arguments.iter().zip(parameters.iter().zip(0..)) {
            let name = self.define(
                key.clone(),
                Local { raw: Raw::new(Tag::Argument, id), ty: parameter.id, start: *start as u32 },
            )?;
            self.draft.arguments.push(ArgumentData { ty: parameter.id, name });
        }

        self.expect(b'{')?;
        let mut is_open = false;
        loop {
            let start = self.at;
            let label = self.label()?;
            let is_end =
                label.is_none() && (matches!(self.peek(), b'}' | 0) || !is_open && self.at_word("uselistorder"));
            if is_open && (is_end || label.is_some()) && (self.peek() != 0 || label.is_some()) {
                let error = self.missing_terminator(label.as_ref(), start);
                self.log.errors.push(error);
            }
            if is_end {
                break;
            }
            if label.is_some() || !is_open {
                is_open = true;
                let is_labelled = label.is_some();
                self.open_block(label, start)?;
                if is_labelled {
                    continue;
                }
            }
            is_open = !self.row()?.is_terminator();
        }
        let mut orders = Vec::new();
        while self.eat_word("uselistorder") {
            let value = self.typed()?.raw;
            orders.push(UseListOrder { value, of_block: false, indexes: self.use_list_indexes()? });
        }
        if self.draft.blocks.is_empty() && self.peek() == b'}' {
            return Err(self
                .error(Code::MissingTerminator, self.at, "this body is empty")
                .help("add a `ret`, or write `declare` without braces"));
        }
        if !self.eat(b'}') {
            return Err(self.expected("`}`").help("close the function's body"));
        }
        self.patch_forwards(&mut orders);
        Ok((self.log.error_count() == errors).then(|| Body { use_list_orders: orders, ..Body::new(&self.draft) }))
    }

    fn patch_forwards(&mut self, orders: &mut [UseListOrder]) {
        let forwards = std::mem::take(&mut self.forwards);
        let resolve = |forward: &Forward<'a>| match self.find(&forward.key) {
            Some(local) if local.ty == forward.ty && (local.ty != Type::LABEL.id || local.raw.tag() != Tag::Inst) => {
                local.raw
            }
            found => {
                self.report_use(forward, found);
                Raw(NONE)
            }
        };
        let resolved: Vec<Raw> = forwards.iter().map(resolve).collect();
        for operand in self.draft.operands.iter_mut().chain(orders.iter_mut().map(|order| &mut order.value)) {
            if let Some(&value) = resolved.get((operand.0 ^ Raw::new(Tag::Inst, FORWARD).0) as usize) {
                *operand = value;
            }
        }
        self.forwards = forwards;
    }
}
