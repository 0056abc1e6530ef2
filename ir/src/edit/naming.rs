//! Giving values names that are unique in their function.

use super::FunctionEditor;
use crate::diagnostic::{Code, Result};
use crate::model::function::{Body, Name, NewValue};
use crate::model::handle::{Raw, Tag};
use crate::support::hash::{hash_of, widen};
use crate::support::limits::MAX_LOCAL_NAME_BYTES;
use crate::{Type, Value};
use hashbrown::HashTable;

#[derive(Default)]
pub(super) struct Names {
    /// The values that have been given a name, by [`family`], each built when it is first needed.
    /// Erasing and renaming leave their entries behind, where they match nothing.
    tables: [Option<HashTable<(u32, Raw)>>; 2],
    /// The last suffix that was tried. As in LLVM, a function has one counter for all names.
    suffix: u32,
}

impl Names {
    pub fn release(&mut self) {
        self.tables = <_>::default();
    }

    /// Enters the name for this value, unless another has it.
    fn claim(&mut self, body: &Body, text: &[u8], value: Raw) -> bool {
        let table = self.tables[family(text)].get_or_insert_with(|| table_of(body, family(text)));
        if is_taken(table, body, text) {
            return false;
        }
        // A name that is given and erased again and again would otherwise pile up under one hash.
        let short = hash_of(text) as u32;
        let is_stale = |&(other, holder): &(u32, Raw)| {
            let hash_now = || hash_of(body.text_of(body.name_of(holder))) as u32;
            other == short && (!is_live(body, holder) || hash_now() != short)
        };
        match table.find_mut(widen(short), is_stale) {
            Some(entry) => entry.1 = value,
            None => enter(table, text, value),
        }
        true
    }
}

/// Which table a name is in: one for a name such as `x.0`, and zero for others. Passes number the
/// versions of a value so, and front ends seldom do, so most passes need only a small table.
#[inline]
fn family(text: &[u8]) -> usize {
    usize::from(text.iter().rfind(|byte| !byte.is_ascii_digit()) == Some(&b'.'))
}

fn enter(table: &mut HashTable<(u32, Raw)>, text: &[u8], value: Raw) {
    let short = hash_of(text) as u32;
    table.insert_unique(widen(short), (short, value), |entry| widen(entry.0));
}

fn table_of(body: &Body, wanted: usize) -> HashTable<(u32, Raw)> {
    let mut table = HashTable::new();
    let arena = &body.arena;
    let mut add = |tag, id, name: Name| match name.read(arena.names()) {
        Some((text, _)) if family(text) == wanted => enter(&mut table, text, Raw::new(tag, id)),
        _ => {}
    };
    for (index, data) in (0..).zip(arena.arguments()) {
        add(Tag::Argument, index, data.name);
    }
    for (index, data) in (0..).zip(arena.blocks()) {
        add(Tag::Block, index, data.name);
    }
    for (index, data) in (0..).zip(arena.instructions()) {
        add(Tag::Inst, index, data.name);
    }
    table
}

fn is_live(body: &Body, value: Raw) -> bool {
    match value.tag() {
        Tag::Inst => !body.inst(value.row()).is_erased(),
        Tag::Block => !body.block(value.block()).erased,
        _ => true,
    }
}

fn is_taken(table: &HashTable<(u32, Raw)>, body: &Body, text: &[u8]) -> bool {
    let short = hash_of(text) as u32;
    table
        .find(widen(short), |&(other, value)| {
            other == short && body.text_of(body.name_of(value)) == text && is_live(body, value)
        })
        .is_some()
}

impl FunctionEditor<'_> {
    /// Names an instruction, argument or block. Where the name is taken, a number is appended; an
    /// empty name leaves the value to be numbered. As in LLVM, a name is cut after 1,024 bytes.
    #[track_caller]
    pub fn set_name(&mut self, value: impl Into<Value>, name: impl AsRef<[u8]>) -> Result<()> {
        let value = self.live(value)?;
        let name = name.as_ref();
        let problem = if !value.is_local() {
            "only instructions, arguments and blocks are named here"
        } else if self.type_of_raw(value) == Type::VOID && !name.is_empty() {
            "an instruction without a result has no name"
        } else {
            self.rename(value, name);
            return Ok(());
        };
        Err(self
            .refusal(
                Code::InvalidEdit,
                format!("cannot name {}", self.describe(self.value(value))),
            )
            .help(problem))
    }

    /// LLVM cannot read a name with a zero byte, so those are left out.
    pub(super) fn rename(&mut self, value: Raw, name: &[u8]) {
        let body = self.body_mut();
        *body.name_mut(value) = Name::NONE;
        body.touch();
        let mut text: smallvec::SmallVec<[u8; 64]> = smallvec::SmallVec::from_slice(name);
        if text.contains(&0) {
            text.retain(|byte| *byte != 0);
        }
        text.truncate(MAX_LOCAL_NAME_BYTES);
        if !text.is_empty() {
            let stem = text.len();
            while !self.names.claim(self.function.body(), &text, value) {
                self.names.suffix += 1;
                let mut digits = itoa::Buffer::new();
                let number = digits.format(self.names.suffix);
                text.truncate(stem.min(MAX_LOCAL_NAME_BYTES - number.len()));
                text.extend_from_slice(number.as_bytes());
            }

            let body = self.body_mut();
            *body.name_mut(value) = Name::store(&text, |bytes| body.arena.add_names(bytes));
        }
        if self.is_new {
            let made = NewValue {
                value,
                name: text[..].into(),
                author: self.made_by(self.value(value)),
            };
            crate::support::intern::lock(&self.slot(self.global).new_values).push(made);
        }
    }
}
