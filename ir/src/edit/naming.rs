//! Giving values names that are unique in their function.

use super::{Birth, FunctionEditor};
use crate::diagnostic::{Code, Result};
use crate::function::{Body, Name};
use crate::handle::{Raw, Tag};
use crate::hash::hash_of;
use crate::{Flags, Type, Value};
use hashbrown::HashTable;

#[derive(Default)]
pub(super) struct Names {
    /// The values that have been given a name, built when a first one is needed. Erasing and renaming leave their
    /// entries behind, where they match nothing.
    table: Option<HashTable<(u32, Raw)>>,
    /// The last suffix that was tried. As in LLVM, a function has one counter for all names.
    suffix: u32,
}

impl Names {
    pub fn release(&mut self) {
        self.table = None;
    }
}

fn widen(short: u32) -> u64 {
    u64::from(short) * 0x1_0000_0001
}

fn enter(table: &mut HashTable<(u32, Raw)>, text: &[u8], value: Raw) {
    let short = hash_of(text) as u32;
    table.insert_unique(widen(short), (short, value), |entry| widen(entry.0));
}

fn table_of(body: &Body) -> HashTable<(u32, Raw)> {
    let mut table = HashTable::with_capacity(body.arena.names().len() / 8);
    for value in body.locals() {
        if let Some((text, _)) = body.name_of(value).read(body.arena.names()) {
            enter(&mut table, text, value);
        }
    }
    table
}

fn is_taken(table: &HashTable<(u32, Raw)>, body: &Body, text: &[u8]) -> bool {
    let is_live = |value: Raw| match value.tag() {
        Tag::Inst => !body.inst(value.payload()).header.flags.contains(Flags::ERASED),
        Tag::Block => !body.block(value.payload()).erased,
        _ => true,
    };
    let short = hash_of(text) as u32;
    table
        .find(widen(short), |&(other, value)| {
            other == short && body.text_of(body.name_of(value)) == text && is_live(value)
        })
        .is_some()
}

impl FunctionEditor<'_> {
    /// Names an instruction, argument or block. Where the name is taken, a number is appended; an empty name leaves the
    /// value to be numbered.
    #[track_caller]
    pub fn set_name(&mut self, value: impl Into<Value>, name: impl AsRef<[u8]>) -> Result<()> {
        let (value, name) = (self.live(value)?, name.as_ref());
        let problem = match () {
            () if !value.is_local() => "only instructions, arguments and blocks are named here",
            () if self.type_of_raw(value) == Type::VOID && !name.is_empty() => {
                "an instruction without a result has no name"
            }
            () => {
                self.rename(value, name);
                return Ok(());
            }
        };
        Err(self.refusal(Code::InvalidEdit, format!("cannot name {}", self.describe(self.value(value)))).help(problem))
    }

    /// LLVM cannot read a name with a zero byte, so those are left out.
    pub(super) fn rename(&mut self, value: Raw, name: &[u8]) {
        let body = self.body_mut();
        *body.name_mut(value) = Name::NONE;
        body.touch();
        let mut text: smallvec::SmallVec<[u8; 64]> = name.iter().copied().filter(|&byte| byte != 0).collect();
        if !text.is_empty() {
            let mut table = self.names.table.take().unwrap_or_else(|| table_of(self.body()));
            let stem = text.len();
            while is_taken(&table, self.body(), &text) {
                self.names.suffix += 1;
                text.truncate(stem);
                text.extend_from_slice(itoa::Buffer::new().format(self.names.suffix).as_bytes());
            }
            enter(&mut table, &text, value);
            self.names.table = Some(table);
            let body = self.body_mut();
            *body.name_mut(value) = Name::store(&text, |bytes| body.arena.add_names(bytes));
        }
        if self.is_new {
            let birth = Birth { value, name: text[..].into(), author: self.made_by(self.value(value)) };
            crate::intern::lock(&self.slot(self.global).births).push(birth);
        }
    }
}
