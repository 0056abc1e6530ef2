//! Metadata and debug info.
//!
//! Numbered nodes of the source sit in one dense table and are not merged, since LLVM has already
//! merged what it prints. Nodes that are written inline or made later are interned, through
//! `&self`. No number is stored: the printer numbers nodes as it reaches them, as LLVM does, so
//! scheduling cannot show.

mod complete;
pub(crate) mod debug;
mod dwarf;
mod entry;
mod expression;
mod make;
mod node;
mod rules;
mod schema;

use crate::model::handle::{Raw, Tag};
use crate::model::module::Table;
use crate::support::intern::Interner;
use crate::{Metadata, Module, Value};
use bstr::BStr;

pub use dwarf::DebugKeyword;
pub(crate) use dwarf::Family;
pub(crate) use dwarf::{operation, subprogram_flag};
pub(crate) use entry::Entry;
pub(crate) use expression::expression_elements;
pub use node::Node;
pub use schema::{Field, NodeKind};
pub(crate) use schema::{FieldRow, FieldType};

/// Metadata as it is stored: a two-bit class above an index. All zeros is `null`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MetadataId(pub u32);

impl MetadataId {
    pub const NULL: Self = Self(0);
    pub const INDEX_BITS: u32 = 27;
    const PARSED: u32 = 1;
    const MADE: u32 = 2;
    const STRING: u32 = 3;

    #[inline]
    fn new(class: u32, index: u32) -> Self {
        assert!(
            index >> Self::INDEX_BITS == 0,
            "a module holds at most 134,217,728 metadata nodes or strings"
        );
        Self(class << Self::INDEX_BITS | index)
    }

    #[inline]
    pub fn parsed(index: u32) -> Self {
        Self::new(Self::PARSED, index)
    }

    #[inline]
    fn class(self) -> u32 {
        self.0 >> Self::INDEX_BITS
    }

    #[inline]
    fn index(self) -> u32 {
        self.0 & ((1 << Self::INDEX_BITS) - 1)
    }

    #[inline]
    pub fn as_parsed(self) -> Option<u32> {
        (self.class() == Self::PARSED).then_some(self.index())
    }

    /// The number of the string in the module's table, if this is a string.
    #[inline]
    pub fn as_string(self) -> Option<u32> {
        (self.class() == Self::STRING).then_some(self.index())
    }

    /// Fails if a module cannot hold so many nodes.
    #[inline]
    pub fn check_count(count: usize) -> Result<(), &'static str> {
        if count >> Self::INDEX_BITS == 0 {
            Ok(())
        } else {
            Err("a module holds at most 134,217,728 metadata nodes")
        }
    }

    #[inline]
    pub fn is_made(self) -> bool {
        self.class() == Self::MADE
    }

    /// The table and index that it points at, unless it is null or one of the source's nodes.
    pub fn growing_entry(self) -> Option<(Table, u32)> {
        match self.class() {
            Self::MADE => Some((Table::MadeNodes, self.index())),
            Self::STRING => Some((Table::Strings, self.index())),
            _ => None,
        }
    }

    #[inline]
    pub fn raw(self) -> Raw {
        Raw::new(Tag::Metadata, self.0)
    }
}

impl Metadata {
    #[inline]
    pub(crate) fn stored(self) -> MetadataId {
        MetadataId(self.id)
    }
}

/// What a piece of metadata is.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum MetadataKind<'m> {
    /// `!"text"`
    String(&'m BStr),
    /// A constant, such as `i32 7` or `ptr @f`.
    Value(Value),
    /// A tuple or a debug-info node.
    Node(Node<'m>),
}

/// A field or element of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FieldValue {
    /// `null`
    Null,
    /// A node, string or constant.
    Metadata(Metadata),
    /// `true` or `false`
    Bool(bool),
    /// A number, or the bits of a set of flags.
    Int(i128),
    /// A number of more than 128 bits, as an integer constant.
    WideInt(Value),
    /// A named number.
    Keyword(DebugKeyword),
}

impl FieldValue {
    /// The node, string or constant.
    #[inline]
    pub fn as_metadata(self) -> Option<Metadata> {
        if let Self::Metadata(metadata) = self {
            Some(metadata)
        } else {
            None
        }
    }

    /// The number, also where it was written as a name or as `true`.
    #[inline]
    pub fn as_int(self) -> Option<i128> {
        match self {
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) => Some(value),
            Self::Keyword(keyword) => Some(keyword.number().into()),
            _ => None,
        }
    }
}

macro_rules! field_values {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for FieldValue {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

field_values!(Metadata => Metadata, bool => Bool, DebugKeyword => Keyword, i32 => Int, u32 => Int, i64 => Int, u64 => Int);

impl From<Option<Metadata>> for FieldValue {
    fn from(metadata: Option<Metadata>) -> Self {
        metadata.map_or(Self::Null, Self::Metadata)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NodeData {
    /// A `DILocation` with only the usual fields. Three nodes in four are one.
    Location {
        distinct: bool,
        column: u16,
        line: u32,
        scope: MetadataId,
        inlined_at: MetadataId,
    },
    General {
        distinct: bool,
        kind: NodeKind,
        entries: Box<[Entry]>,
    },
    /// No node, but a constant used as metadata.
    Value(Raw),
}

impl NodeData {
    #[inline]
    pub fn is_distinct(&self) -> bool {
        match *self {
            Self::Location { distinct, .. } | Self::General { distinct, .. } => distinct,
            Self::Value(_) => false,
        }
    }

    /// Replaces every reference to other metadata.
    pub fn map_references(&mut self, map: impl Fn(MetadataId) -> MetadataId) {
        match self {
            Self::Location {
                scope, inlined_at, ..
            } => {
                *scope = map(*scope);
                *inlined_at = map(*inlined_at);
            }
            Self::General { entries, .. } => {
                for entry in entries.iter_mut().filter(|entry| entry.is_metadata()) {
                    *entry = Entry::metadata(map(entry.reference())).ranked(entry.rank());
                }
            }
            Self::Value(_) => {}
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct MetadataStore {
    pub parsed: Vec<NodeData>,
    /// The number and source offset of each parsed node; none for bitcode.
    pub origins: Vec<(u32, u32)>,
    /// Parsed nodes that nothing in the source led to. They are printed all the same.
    pub unreferenced: Vec<MetadataId>,
    pub made: Interner<NodeData>,
    pub forwarding: complete::Forwarding,
    /// `!name = !{...}`
    pub named: crate::Map<Box<[u8]>, Vec<Metadata>>,
}

impl Module {
    #[inline]
    pub(crate) fn metadata(&self, id: MetadataId) -> Option<Metadata> {
        (id != MetadataId::NULL).then(|| self.metadata_handle(id))
    }

    #[inline]
    pub(crate) fn metadata_handle(&self, id: MetadataId) -> Metadata {
        Metadata {
            owner: self.stamp_of(id.raw()),
            id: id.0,
        }
    }

    #[inline]
    pub(crate) fn node_data(&self, id: MetadataId) -> Option<&NodeData> {
        match id.class() {
            MetadataId::PARSED => Some(&self.metadata.parsed[id.index() as usize]),
            MetadataId::MADE => Some(self.made_node(id)),
            _ => None,
        }
    }

    #[inline(never)]
    fn made_node(&self, id: MetadataId) -> &NodeData {
        &self.metadata.made[self.metadata.forwarding.latest(id.index())]
    }

    /// Whether it is a constant whose global has been removed. Nodes have `null` in its place.
    #[inline]
    pub(crate) fn is_lost_metadata(&self, id: MetadataId) -> bool {
        match self.node_data(id) {
            Some(&NodeData::Value(constant)) => self.mentions_removed_global(self.value(constant)),
            _ => false,
        }
    }

    /// A key for dense side tables, below [`node_capacity`](Self::node_capacity), unless `id` is
    /// null or a string.
    #[inline]
    pub(crate) fn node_index(&self, id: MetadataId) -> Option<usize> {
        match id.class() {
            MetadataId::PARSED => Some(id.index() as usize),
            MetadataId::MADE => Some(self.metadata.parsed.len() + id.index() as usize),
            _ => None,
        }
    }

    pub(crate) fn node_capacity(&self) -> usize {
        self.metadata.parsed.len() + self.metadata.made.len()
    }

    /// The number that a node had in the source text, and the offset of its definition there.
    pub(crate) fn node_origin(&self, metadata: Metadata) -> Option<(u32, u32)> {
        let index = metadata.stored().as_parsed()?;
        self.metadata.origins.get(index as usize).copied()
    }

    /// What a piece of metadata is.
    ///
    /// # Panics
    /// If it belongs to another module.
    #[inline]
    #[track_caller]
    pub fn metadata_kind(&self, metadata: Metadata) -> MetadataKind<'_> {
        assert!(
            self.holds(metadata),
            "this metadata belongs to another module"
        );
        match self.node_data(metadata.stored()) {
            Some(&NodeData::Value(raw)) => MetadataKind::Value(self.value(raw)),
            Some(data) => MetadataKind::Node(Node { module: self, data }),
            None => MetadataKind::String(BStr::new(&self.strings[metadata.stored().index()])),
        }
    }

    /// The metadata as a node, if it is one.
    #[inline]
    #[track_caller]
    pub fn as_node(&self, metadata: Metadata) -> Option<Node<'_>> {
        assert!(
            self.holds(metadata),
            "this metadata belongs to another module"
        );
        let data = self
            .node_data(metadata.stored())
            .filter(|data| !matches!(data, NodeData::Value(_)))?;
        Some(Node { module: self, data })
    }

    /// The metadata as a string, if it is one.
    #[inline]
    #[track_caller]
    pub fn as_string(&self, metadata: Metadata) -> Option<&BStr> {
        if let MetadataKind::String(text) = self.metadata_kind(metadata) {
            Some(text)
        } else {
            None
        }
    }

    /// The constant that the metadata wraps, if it wraps one.
    #[inline]
    #[track_caller]
    pub fn as_value(&self, metadata: Metadata) -> Option<Value> {
        if let MetadataKind::Value(value) = self.metadata_kind(metadata) {
            Some(value)
        } else {
            None
        }
    }

    /// The nodes of `!name = !{...}`; none where there is no such list.
    pub fn named_metadata(&self, name: impl AsRef<[u8]>) -> &[Metadata] {
        self.metadata
            .named
            .get(name.as_ref())
            .map_or(&[], |nodes| nodes)
    }

    /// The names of all such lists.
    pub fn metadata_names(&self) -> impl Iterator<Item = &BStr> {
        self.metadata.named.keys().map(BStr::new)
    }
}
