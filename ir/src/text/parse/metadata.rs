//! Reading metadata.

use super::Reader;
use super::lexical::{name_end, skip_trivia};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::metadata::{Entry, MetadataId, NodeData};
use crate::support::hash::HashMap;
use crate::support::scan;
use crate::{Metadata, NodeKind};
use smallvec::SmallVec;
use std::sync::atomic::{AtomicBool, Ordering};

type Entries = SmallVec<[Entry; 16]>;

/// From the numbers of the source's nodes to their places in the module's table.
#[derive(Default)]
pub(super) struct NodeIndex {
    /// The nodes up to here are numbered 0, 1, 2 and so on, as LLVM numbers all.
    in_sequence: u32,
    others: HashMap<u32, u32>,
    referenced: Vec<AtomicBool>,
}

impl NodeIndex {
    #[inline]
    pub fn get(&self, number: u32) -> Option<u32> {
        if number < self.in_sequence {
            Some(number)
        } else {
            self.others.get(&number).copied()
        }
    }

    /// As [`get`](Self::get), for a reference to the node.
    #[inline]
    fn refer_to(&self, number: u32) -> Option<MetadataId> {
        let place = self.get(number)?;
        // Every thread refers to the same few scopes and files, and a store would take their cache
        // line from the others.
        if !self.referenced[place as usize].load(Ordering::Relaxed) {
            self.referenced[place as usize].store(true, Ordering::Relaxed);
        }
        Some(MetadataId::parsed(place))
    }

    /// The nodes that nothing has referred to.
    pub fn unreferenced(&self) -> impl Iterator<Item = MetadataId> {
        let places = (0..).zip(&self.referenced);
        places
            .filter(|(_, referenced)| !referenced.load(Ordering::Relaxed))
            .map(|(place, _)| MetadataId::parsed(place))
    }

    /// Adds the next node, unless its number is taken by the one returned.
    #[inline]
    pub fn add(&mut self, number: u32) -> Option<u32> {
        let place = self.referenced.len() as u32;
        let taken = self.get(number);
        self.referenced.push(AtomicBool::new(false));
        if number == place && place == self.in_sequence {
            self.in_sequence += 1;
        } else if taken.is_none() {
            self.others.insert(number, place);
        }
        taken
    }
}

impl Reader<'_> {
    /// The number of `!7`, or of `! 7`.
    #[inline(always)]
    pub fn node_number(&mut self) -> Result<u32> {
        if self.peek() == b'!'
            && let Some((number, count)) = scan::small_number(self.shared.text, self.at + 1)
            && self.byte(self.at + 1 + count) != b'.'
        {
            self.finish(self.at + 1 + count);
            return Ok(number);
        }
        self.expect(b'!')?;
        self.number()
    }

    #[inline(always)]
    fn numbered_node(&mut self) -> Result<MetadataId> {
        let start = self.at;
        let number = self.node_number()?;
        self.directory
            .nodes
            .refer_to(number)
            .ok_or_else(|| self.undefined_node(number, start))
    }

    /// A node: by number, or written in place.
    #[inline(always)]
    pub fn node(&mut self) -> Result<MetadataId> {
        if self.byte(self.at + 1).is_ascii_digit() {
            self.numbered_node()
        } else {
            self.unusual_node()
        }
    }

    /// The first byte of the token after the `!` that is next.
    fn after_mark(&self) -> u8 {
        self.byte(skip_trivia(self.text, self.at + 1))
    }

    fn unusual_node(&mut self) -> Result<MetadataId> {
        if self.peek() == b'!' && self.after_mark().is_ascii_digit() {
            return self.numbered_node();
        }
        self.nested(|this| this.node_contents(false))
            .map(|data| self.module.add_node(data))
    }

    pub fn node_handle(&mut self) -> Result<Metadata> {
        self.node().map(|id| Metadata {
            owner: self.module.stamp,
            id: id.0,
        })
    }

    /// A node, a string or a constant.
    #[inline(always)]
    pub fn metadata(&mut self) -> Result<MetadataId> {
        if self.peek() == b'!' && self.byte(self.at + 1).is_ascii_digit() {
            self.numbered_node()
        } else {
            self.other_metadata()
        }
    }

    fn other_metadata(&mut self) -> Result<MetadataId> {
        if self.peek() != b'!' {
            if self.at_word("metadata") {
                return Err(self.old_metadata_syntax());
            }
            return self
                .typed_constant()
                .map(|constant| self.module.wrap_constant(constant.raw).stored());
        }
        if self.after_mark() == b'"' {
            self.finish(self.at + 1);
            return self
                .string()
                .map(|text| self.module.metadata_string(text).stored());
        }
        self.unusual_node()
    }

    /// `!name = !{nodes}`
    pub fn named_metadata(&mut self) -> Result<(Box<[u8]>, Vec<Metadata>)> {
        let name = self.metadata_name()?.into();
        self.expect(b'=')?;
        self.expect(b'!')?;
        self.expect(b'{')?;
        let mut nodes = Vec::new();
        self.list(b'}', |this| {
            nodes.push(this.node_handle()?);
            Ok(())
        })?;
        Ok((name, nodes))
    }

    /// `!7 = node`
    #[inline]
    pub fn node_definition(&mut self) -> Result<NodeData> {
        self.node_number()?;
        self.expect(b'=')?;

        let distinct = self.eat_word("distinct");
        match self.plain_location(distinct) {
            Some(location) => Ok(location),
            None => self.node_contents(distinct),
        }
    }

    /// A location exactly as LLVM prints it. Anything else is left to the general path, its errors
    /// too.
    #[inline]
    fn plain_location(&mut self, distinct: bool) -> Option<NodeData> {
        let mut at = self.at;
        let line = self.plain_field(&mut at, b"!DILocation(line: ")?;
        let column = self
            .plain_field(&mut at, b", column: ")
            .unwrap_or(0)
            .try_into()
            .ok()?;
        let scope = self.plain_field(&mut at, b", scope: !")?;
        let inlined_at = self.plain_field(&mut at, b", inlinedAt: !");
        let node = |number| self.directory.nodes.refer_to(number);
        let scope = node(scope)?;
        let inlined_at = inlined_at.map_or(Some(MetadataId::NULL), node)?;
        (self.byte(at) == b')').then(|| {
            self.finish(at + 1);
            NodeData::Location {
                distinct,
                column,
                line,
                scope,
                inlined_at,
            }
        })
    }

    /// The number after `prefix`, if both stand at `at`, which then moves past them.
    #[inline]
    fn plain_field<const N: usize>(&self, at: &mut usize, prefix: &[u8; N]) -> Option<u32> {
        self.text
            .get(*at..)?
            .first_chunk()
            .filter(|&next| next == prefix)?;
        let (number, count) = scan::small_number(self.shared.text, *at + N)?;
        *at += N + count;
        Some(number)
    }

    fn node_contents(&mut self, distinct: bool) -> Result<NodeData> {
        let start = self.at;
        let mut entries = Entries::new();
        if self.peek() != b'!' {
            return Err(if self.at_word("metadata") {
                self.old_metadata_syntax()
            } else {
                self.expected("a metadata node")
            });
        }
        if self.after_mark() == b'{' {
            self.finish(start + 1);
            return self.tuple(distinct);
        }
        let end = name_end(self.text, start + 1);
        let kind = NodeKind::from_keyword(&self.text[start + 1..end])
            .ok_or_else(|| self.unknown_node_kind(start))?;
        self.finish(end);
        self.expect(b'(')?;
        let mut seen = 0u32;
        self.list(b')', |this| {
            entries.push(match kind {
                NodeKind::Expression => this.expression_element()?,
                NodeKind::ArgList => Entry::metadata(
                    this.typed_constant()
                        .map(|value| this.module.wrap_constant(value.raw).stored())?,
                ),
                _ => this.field(kind, &mut seen)?,
            });
            Ok(())
        })?;
        match self.module.node_fault(kind, distinct, &entries) {
            Some((problem, help)) => Err(self
                .error(
                    Code::InvalidMetadata,
                    start,
                    format!("this !{kind} {problem}"),
                )
                .help(help)),
            None => Ok(NodeData::new(kind, distinct, &entries)),
        }
    }

    /// `{elements}`
    pub fn tuple(&mut self, distinct: bool) -> Result<NodeData> {
        let mut entries = Entries::new();
        self.expect(b'{')?;
        self.list(b'}', |this| {
            this.metadata_or_null()
                .map(|id| entries.push(Entry::metadata(id)))
        })?;
        Ok(NodeData::General {
            distinct,
            kind: NodeKind::Tuple,
            entries: entries.into_boxed_slice(),
        })
    }

    #[inline]
    pub fn metadata_or_null(&mut self) -> Result<MetadataId> {
        if self.eat_word("null") {
            Ok(MetadataId::NULL)
        } else {
            self.metadata()
        }
    }

    #[cold]
    fn undefined_node(&self, number: u32, start: usize) -> Diagnostic {
        let message = format!("!{number} is not defined");
        let help = format!(
            "add `!{number} = ...`; \
             a function copied from another module needs the metadata at that module's end"
        );
        self.error(Code::UndefinedName, start, message).help(help)
    }
}
