//! Numbering and writing the module's metadata.
//!
//! All nodes are written in the module's block. A body's block holds only the values that its debug
//! records wrap.

use super::nodes::{self, has_boxed_numbers};
use super::numbering::number_in;
use super::{Encoder, formats};
use crate::bitcode::bitstream::{BitWriter, RecordWriter};
use crate::bitcode::codes::metadata as code;
use crate::bitcode::encoding::STRING_LENGTH_CHUNK;
use crate::diagnostic::Result;
use crate::model::handle::Raw;
use crate::model::metadata::{MetadataId, NodeData};
use crate::support::parallel;
use crate::{GlobalInfo, Module, NodeKind};

/// So many nodes are worth handing to a thread.
const NODES_PER_BATCH: usize = 2048;

#[derive(Clone, Copy, Default, PartialEq)]
enum Mark {
    #[default]
    Unseen,
    /// Its number waits for those of the nodes that it refers to.
    Entered,
    /// Its position among the strings, or among the nodes.
    Numbered(u32),
}

enum NodeVisit {
    Enter(MetadataId),
    Leave(MetadataId),
}

/// The strings get the first numbers, and then the nodes and constants.
///
/// LLVM's reader is slow on a uniqued node that refers to a later one, since it cannot be uniqued
/// before that is read. A `distinct` node costs nothing. So a uniqued node is numbered after all
/// that it refers to, and a distinct one at first sight, which also breaks nearly every cycle.
#[derive(Default)]
pub(super) struct MetadataNumbering {
    strings: Vec<u32>,
    nodes: Vec<MetadataId>,
    string_marks: Vec<Mark>,
    node_marks: Vec<Mark>,
    stack: Vec<NodeVisit>,
    /// The distinct nodes whose references are still to be followed.
    postponed: Vec<MetadataId>,
}

/// An entry of a table that is lengthened on demand. Nodes are still being made while they are
/// numbered.
#[inline]
fn mark_at(marks: &mut Vec<Mark>, index: usize) -> &mut Mark {
    if index >= marks.len() {
        marks.resize(index + index / 8 + 1, Mark::Unseen);
    }
    &mut marks[index]
}

impl MetadataNumbering {
    /// Numbers a piece of metadata and all that it leads to.
    #[inline]
    pub fn add(&mut self, module: &Module, root: MetadataId) {
        self.enter(module, root);
        loop {
            match self.stack.pop() {
                Some(NodeVisit::Enter(id)) => self.enter(module, id),
                Some(NodeVisit::Leave(id)) => self.give_number(module, id),
                None => match self.postponed.pop() {
                    Some(distinct) => self.push_references(module, distinct),
                    None => return,
                },
            }
        }
    }

    #[inline]
    fn enter(&mut self, module: &Module, id: MetadataId) {
        if let Some(string) = id.as_string() {
            let mark = mark_at(&mut self.string_marks, string as usize);
            if *mark == Mark::Unseen {
                *mark = Mark::Numbered(self.strings.len() as u32);
                self.strings.push(string);
            }
            return;
        }
        let Some(index) = module.node_index(id) else {
            return;
        };
        let mark = mark_at(&mut self.node_marks, index);
        if *mark != Mark::Unseen {
            return;
        }
        *mark = Mark::Entered;
        if module.node_data(id).is_some_and(NodeData::is_distinct) {
            self.give_number(module, id);
            self.postponed.push(id);
        } else {
            self.stack.push(NodeVisit::Leave(id));
            self.push_references(module, id);
        }
    }

    fn give_number(&mut self, module: &Module, id: MetadataId) {
        if let Some(index) = module.node_index(id) {
            self.node_marks[index] = Mark::Numbered(self.nodes.len() as u32);
            self.nodes.push(id);
        }
    }

    fn push_references(&mut self, module: &Module, id: MetadataId) {
        let mut visit = |id: MetadataId| {
            // Most references lead to a node that has been seen, and those need not wait on the
            // stack.
            let mark = module
                .node_index(id)
                .and_then(|index| self.node_marks.get(index));
            if id != MetadataId::NULL && mark.is_none_or(|&mark| mark == Mark::Unseen) {
                self.stack.push(NodeVisit::Enter(id));
            }
        };
        match module.node_data(id) {
            Some(&NodeData::Location {
                scope, inlined_at, ..
            }) => [scope, inlined_at].into_iter().for_each(visit),
            Some(NodeData::General { kind, entries, .. }) => {
                entries.iter().for_each(|entry| visit(entry.reference()));
                if has_boxed_numbers(*kind, entries) {
                    nodes::boxed_numbers(module, *kind, entries).for_each(visit);
                }
            }
            Some(NodeData::Value(_)) | None => {}
        }
    }

    /// The constants that are used as metadata.
    pub fn constants(&self, module: &Module) -> impl Iterator<Item = Raw> {
        self.nodes
            .iter()
            .filter_map(|&id| match module.node_data(id)? {
                NodeData::Value(constant) => Some(*constant),
                _ => None,
            })
    }

    /// The number plus one, with zero for `null`.
    #[inline]
    pub fn number_or_zero(&self, module: &Module, id: MetadataId) -> u64 {
        let (mark, first) = match (id.as_string(), module.node_index(id)) {
            _ if module.is_lost_metadata(id) => return 0,
            (Some(string), _) => (self.string_marks[string as usize], 0),
            (_, Some(index)) => (self.node_marks[index], self.strings.len()),
            (None, None) => return 0,
        };
        let Mark::Numbered(position) = mark else {
            unreachable!("all metadata that is mentioned has a number")
        };
        first as u64 + u64::from(position) + 1
    }

    /// How many numbers the module uses. A body's own come after.
    pub fn count(&self) -> u64 {
        (self.strings.len() + self.nodes.len()) as u64
    }
}

impl Encoder<'_> {
    /// The number of metadata plus one, with zero for `null`.
    #[inline]
    pub fn reference(self, id: MetadataId) -> u64 {
        self.numbering.metadata.number_or_zero(self.module, id)
    }

    /// The number of metadata that is not `null`.
    #[inline]
    pub fn metadata_number(self, id: MetadataId) -> u64 {
        self.reference(id).wrapping_sub(1)
    }

    /// Pairs of the number of a kind of attachment and that of a node.
    pub fn global_attachments(self, info: &GlobalInfo) -> impl Iterator<Item = u64> {
        info.attachments().flat_map(move |(name, node)| {
            let kind = number_in(
                &self.numbering.attachment_kinds,
                &self.module.strings.intern_slice(name),
            );
            [kind, self.metadata_number(node.stored())]
        })
    }

    pub fn write_metadata(self, out: &mut RecordWriter) -> Result<()> {
        let module = self.module;
        let numbering = &self.numbering.metadata;
        if numbering.count() == 0 && module.metadata.named.is_empty() {
            return Ok(());
        }
        let batches = Vec::from_iter(numbering.nodes.chunks(NODES_PER_BATCH));
        let batches = parallel::map(&batches, batches.len() > 1, |nodes| {
            self.encode_nodes(nodes)
        });
        out.block(&formats::METADATA, |out| {
            self.write_strings(out, &numbering.strings);
            for batch in batches {
                out.append(&batch?);
            }
            for (name, nodes) in &module.metadata.named {
                out.text_record(code::NAME, &[], name);
                let numbers = nodes.iter().map(|node| self.metadata_number(node.stored()));
                out.record(code::NAMED_LIST, &Vec::from_iter(numbers));
            }
            // A defined function has its attachments in its body.
            for (number, global) in (0..).zip(&self.numbering.globals) {
                if !global.has_body && !global.info.attachments.is_empty() {
                    let record =
                        std::iter::once(number).chain(self.global_attachments(&global.info));
                    out.record(code::GLOBAL_ATTACHMENT, &Vec::from_iter(record));
                }
            }
            Ok(())
        })
    }

    /// All the strings in one blob: their lengths, and then their bytes.
    fn write_strings(self, out: &mut RecordWriter, strings: &[u32]) {
        if strings.is_empty() {
            return;
        }
        let texts = strings.iter().map(|&string| &self.module.strings[string]);
        let mut lengths = BitWriter::default();
        for text in texts.clone() {
            lengths.variable(text.len() as u64, STRING_LENGTH_CHUNK);
        }
        let mut blob = lengths.into_bytes();
        let lengths_size = blob.len();
        texts.for_each(|text| blob.extend_from_slice(text));
        out.blob_record(
            code::STRINGS,
            &[strings.len() as u64, lengths_size as u64],
            &blob,
        );
    }

    fn encode_nodes(self, nodes: &[MetadataId]) -> Result<RecordWriter> {
        let module = self.module;
        let mut out = RecordWriter::detached(&formats::METADATA);
        let mut record = Vec::new();
        for &id in nodes {
            record.clear();
            let code = match *module
                .node_data(id)
                .expect("only nodes and constants are listed")
            {
                NodeData::Value(constant) => {
                    record.extend([
                        self.numbering.ty(module.type_of_raw(constant)),
                        self.constant_number(constant, None),
                    ]);
                    code::VALUE
                }
                NodeData::Location {
                    distinct,
                    line,
                    column,
                    scope,
                    inlined_at,
                } => {
                    let is_implicit_code = 0;
                    record.extend([
                        distinct.into(),
                        line.into(),
                        column.into(),
                        self.metadata_number(scope),
                        self.reference(inlined_at),
                        is_implicit_code,
                    ]);
                    code::LOCATION
                }
                NodeData::General {
                    distinct,
                    kind: NodeKind::Tuple,
                    ref entries,
                } => {
                    record.extend(
                        entries
                            .iter()
                            .map(|entry| self.reference(entry.reference())),
                    );
                    if distinct {
                        code::DISTINCT_TUPLE
                    } else {
                        code::TUPLE
                    }
                }
                NodeData::General {
                    distinct,
                    kind,
                    ref entries,
                } => self.fill_node_record(kind, distinct, entries, &mut record)?,
            };
            out.record(code, &record);
        }
        Ok(out)
    }
}
