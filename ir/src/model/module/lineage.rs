//! Which handles a module accepts once it has been cloned.
//!
//! A handle into a module is an index into one of its tables. A clone starts with copies of those
//! tables, so the handles that exist at that moment mean the same in both. After that each copy
//! fills its tables by itself, and the same index comes to mean two things:
//!
//! ```text
//! index      0    1    2        3
//! original   a    b    1 << 40  c       stamp S for all
//! clone      a    b    1 << 50          stamp S for 0 and 1, stamp T from 2 on
//! ```
//!
//! So a clone begins a new *generation*, and stamps what it adds with that generation's stamp. Each
//! copy then refuses what the other has made since, and both accept what is older.

use crate::model::handle::{Raw, Stamp, Tag};
use crate::model::metadata::MetadataId;
use crate::{Module, Value};

/// A table of the module that handles point into, and that can grow.
#[derive(Clone, Copy)]
pub(crate) enum Table {
    Types,
    Constants,
    Globals,
    MadeNodes,
    Strings,
}

/// The length of each [`Table`].
type Lengths = [usize; 5];

/// What a module has added since one cloning, up to the next.
#[derive(Clone, Copy)]
pub(crate) struct Generation {
    first_indices: Lengths,
    stamp: Stamp,
}

impl Module {
    /// The generations of a clone that is made now.
    pub(super) fn generations_of_clone(&self) -> Vec<Generation> {
        let first_indices = [
            self.types.len(),
            self.constants.len(),
            self.globals.capacity(),
            self.metadata.made.len(),
            self.strings.len(),
        ];
        let mut generations = self.generations.clone();
        // A generation that added nothing is dropped, so that cloning a clone again and again stays
        // cheap.
        generations.pop_if(|last| last.first_indices == first_indices);
        generations.push(Generation {
            first_indices,
            stamp: Stamp::fresh(),
        });
        generations
    }

    /// The stamp that handles to this entry of a table carry.
    #[inline]
    pub(crate) fn stamp_of_entry(&self, table: Table, index: u32) -> Stamp {
        if self.generations.is_empty() {
            self.stamp
        } else {
            self.stamp_in_clone(table, index)
        }
    }

    #[cold]
    fn stamp_in_clone(&self, table: Table, index: u32) -> Stamp {
        let has_begun =
            |generation: &Generation| generation.first_indices[table as usize] <= index as usize;
        let begun = self.generations.partition_point(has_begun);
        self.generations[..begun]
            .last()
            .map_or(self.stamp, |generation| generation.stamp)
    }

    /// The stamp that handles to a constant, global or piece of metadata carry.
    #[inline]
    pub(crate) fn stamp_of(&self, value: Raw) -> Stamp {
        if self.generations.is_empty() {
            self.stamp
        } else {
            self.stamp_of_value_in_clone(value)
        }
    }

    #[cold]
    fn stamp_of_value_in_clone(&self, value: Raw) -> Stamp {
        let entry = match value.tag() {
            Tag::Global => Some((Table::Globals, value.payload())),
            Tag::Constant => Some((Table::Constants, value.payload())),
            Tag::Metadata => MetadataId(value.payload()).growing_entry(),
            // The zero of a type is as old as the type.
            Tag::Uniform => self
                .type_of_raw(value)
                .table_index()
                .map(|index| (Table::Types, index)),
            Tag::SmallInt | Tag::Inst | Tag::Argument | Tag::Block => None,
        };
        entry.map_or(self.stamp, |(table, index)| {
            self.stamp_in_clone(table, index)
        })
    }

    /// Whether a constant, global or piece of metadata is this module's.
    #[inline]
    pub(crate) fn holds(&self, value: impl Into<Value>) -> bool {
        let value = value.into();
        value.owner == self.stamp_of(value.raw)
    }
}
