//! The numbered lists that records refer to, apart from values and metadata.

use super::InnerBlocks;
use super::attributes::{self, AttributeGroups};
use super::types;
use crate::bitcode::bitstream::Stream;
use crate::bitcode::codes::{block, record};
use crate::bitcode::encoding::FIXED_SYNC_SCOPES;
use crate::bitcode::problem::{Result, damaged, require};
use crate::model::attribute::AttributeList;
use crate::support::hash::HashMap;
use crate::{Module, Type};

#[derive(Default)]
pub(super) struct Tables {
    types: Vec<Type>,
    attribute_lists: Vec<AttributeGroups>,
    /// The name of each kind of attachment, as the number of a string of the module.
    metadata_kinds: HashMap<u64, u32>,
    bundle_tags: Vec<Box<[u8]>>,
    /// Each name as the number of a string of the module.
    sync_scopes: Vec<u32>,
}

/// The item that a record refers to by its number. `what` says what it is, as in "type".
#[inline]
pub(super) fn numbered<'t, T>(items: &'t [T], number: u64, what: &str) -> Result<&'t T> {
    #[cold]
    fn undefined<T>(what: &str, number: u64) -> Result<T> {
        Err(damaged(format!("{what} {number} is not defined")))
    }
    match usize::try_from(number).ok().and_then(|at| items.get(at)) {
        Some(item) => Ok(item),
        None => undefined(what, number),
    }
}

impl Tables {
    pub fn read(stream: &Stream<'_>, blocks: &InnerBlocks, module: &Module) -> Result<Self> {
        let mut tables = Self::default();
        if let Some(table) = blocks.of_kind(block::TYPES).next() {
            tables.types = types::read(stream, table, module)?;
        }
        tables.attribute_lists = attributes::read(stream, blocks, &tables, module)?;

        for kinds in blocks.of_kind(block::METADATA_KINDS) {
            stream.for_each_record(kinds, |mut entry| {
                require(
                    entry.code == record::METADATA_KIND,
                    "a kind of metadata was expected",
                )?;
                let number = entry.operands.take()?;
                let name = entry.operands.take_text();
                tables
                    .metadata_kinds
                    .insert(number, module.strings.intern_slice(&name));
                require(!name.is_empty(), "a kind of metadata has no name")
            })?;
        }
        tables.bundle_tags = read_names(stream, blocks, block::BUNDLE_TAGS)?;
        let mut scopes = read_names(stream, blocks, block::SYNC_SCOPES)?;
        if scopes.is_empty() {
            scopes.extend(FIXED_SYNC_SCOPES.map(Box::from));
        }
        tables
            .sync_scopes
            .extend(scopes.iter().map(|name| module.strings.intern_slice(name)));
        Ok(tables)
    }

    #[inline]
    pub fn ty(&self, number: u64) -> Result<Type> {
        numbered(&self.types, number, "type").copied()
    }

    /// A type that an instruction's result or operand may have.
    #[inline]
    pub fn value_type(&self, number: u64) -> Result<Type> {
        let ty = self.ty(number)?;
        require(
            !matches!(ty, Type::VOID | Type::LABEL | Type::METADATA),
            "a value has a type that none can have",
        )?;
        Ok(ty)
    }

    /// The attributes of a function or call with so many parameters. Lists count from 1, and 0 is
    /// none.
    pub fn attribute_list(&self, number: u64, parameter_count: usize) -> Result<AttributeList> {
        match number.checked_sub(1) {
            Some(index) => {
                numbered(&self.attribute_lists, index, "attribute list")?.spread(parameter_count)
            }
            None => Ok(AttributeList::default()),
        }
    }

    pub fn metadata_kind(&self, number: u64) -> Result<u32> {
        let name = self.metadata_kinds.get(&number).copied();
        name.ok_or_else(|| damaged(format!("metadata kind {number} is not defined")))
    }

    pub fn bundle_tag(&self, number: u64) -> Result<&[u8]> {
        Ok(numbered(&self.bundle_tags, number, "bundle tag")?)
    }

    pub fn sync_scope(&self, number: u64) -> Result<u32> {
        numbered(&self.sync_scopes, number, "sync scope").copied()
    }
}

/// The strings of a block whose every record is one.
fn read_names(stream: &Stream<'_>, blocks: &InnerBlocks, id: u64) -> Result<Vec<Box<[u8]>>> {
    let mut names = Vec::new();
    for list in blocks.of_kind(id) {
        stream.for_each_record(list, |mut entry| {
            names.push(entry.operands.take_text());
            Ok(())
        })?;
    }
    Ok(names)
}
