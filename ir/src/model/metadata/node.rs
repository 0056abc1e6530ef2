//! Reading the fields and elements of a node.

use super::{Entry, Field, FieldValue, MetadataId, NodeData, NodeKind};
use crate::{Metadata, Module};
use bstr::BStr;

/// A view of a tuple or debug-info node.
#[derive(Clone, Copy)]
pub struct Node<'m> {
    pub(super) module: &'m Module,
    pub(crate) data: &'m NodeData,
}

impl<'m> Node<'m> {
    /// What kind of node it is.
    #[inline]
    pub fn kind(self) -> NodeKind {
        match self.data {
            NodeData::General { kind, .. } => *kind,
            _ => NodeKind::Location,
        }
    }

    /// Whether it is `distinct`, and so equal to no other node.
    #[inline]
    pub fn is_distinct(self) -> bool {
        self.data.is_distinct()
    }

    /// The stored fields or elements; none for a packed location.
    #[inline]
    pub(crate) fn entries(self) -> &'m [Entry] {
        if let NodeData::General { entries, .. } = self.data {
            entries
        } else {
            &[]
        }
    }

    #[inline]
    fn entry(self, field: Field) -> Option<Entry> {
        let rank = self.kind().rank(field)?;
        self.entries()
            .iter()
            .copied()
            .find(|entry| entry.rank() == rank)
    }

    /// The value of a field, unless it was left out.
    #[inline(always)]
    pub fn field(self, field: Field) -> Option<FieldValue> {
        let NodeData::Location {
            line,
            column,
            scope,
            inlined_at,
            ..
        } = *self.data
        else {
            return self.entry(field).map(|entry| self.module.unpack(entry));
        };
        match field {
            Field::Line => Some(line.into()),
            Field::Column => (column != 0).then(|| u32::from(column).into()),
            Field::Scope => self.module.metadata(scope).map(FieldValue::Metadata),
            Field::InlinedAt => self.module.metadata(inlined_at).map(FieldValue::Metadata),
            _ => None,
        }
    }

    /// The metadata that a field refers to.
    #[inline]
    pub fn reference(self, field: Field) -> Option<Metadata> {
        self.module.metadata(match (self.data, field) {
            (NodeData::Location { scope, .. }, Field::Scope) => *scope,
            (NodeData::Location { inlined_at, .. }, Field::InlinedAt) => *inlined_at,
            _ => self.entry(field)?.reference(),
        })
    }

    /// The number in a field.
    #[inline]
    pub fn int(self, field: Field) -> Option<i128> {
        self.field(field)?.as_int()
    }

    /// The string in a field.
    pub fn string(self, field: Field) -> Option<&'m BStr> {
        self.module.as_string(self.reference(field)?)
    }

    /// The named fields, in the order in which they are printed.
    pub fn fields(self) -> impl Iterator<Item = (Field, FieldValue)> + 'm {
        let rows = self.kind().rows();
        let packed = if matches!(self.data, NodeData::Location { .. }) {
            rows
        } else {
            &[]
        };
        let stored = self.entries().iter().filter_map(move |&entry| {
            Some((rows.get(entry.rank())?.field, self.module.unpack(entry)))
        });
        packed
            .iter()
            .filter_map(move |row| Some((row.field, self.field(row.field)?)))
            .chain(stored)
    }

    /// The elements of a tuple, `DIExpression` or `DIArgList`.
    pub fn elements(
        self,
    ) -> impl ExactSizeIterator<Item = FieldValue> + DoubleEndedIterator + Clone + 'm {
        let entries = if self.kind().is_list() {
            self.entries()
        } else {
            &[]
        };
        entries.iter().map(move |&entry| self.module.unpack(entry))
    }

    /// The metadata at this position of a tuple.
    pub fn element(self, at: usize) -> Option<Metadata> {
        self.module.metadata(
            self.entries()
                .get(at)
                .filter(|_| self.kind().is_list())?
                .reference(),
        )
    }

    /// All the metadata that it refers to directly.
    pub fn references(self) -> impl Iterator<Item = Metadata> + 'm {
        let packed = match *self.data {
            NodeData::Location {
                scope, inlined_at, ..
            } => [scope, inlined_at],
            _ => [MetadataId::NULL; 2],
        };
        let stored = self.entries().iter().map(|entry| entry.reference());
        packed
            .into_iter()
            .chain(stored)
            .filter_map(move |id| self.module.metadata(id))
    }
}
