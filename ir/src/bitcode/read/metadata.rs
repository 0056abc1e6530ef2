//! Reading a block of metadata.
//!
//! Nodes may refer to metadata that comes later. So a block is read in two steps: the first gives
//! every record its [`MetadataId`] and makes what has no references, and the second makes the
//! nodes.

use super::Decoder;
use super::tables::numbered;
use crate::bitcode::bitstream::{BitCursor, Block, Operands, Record};
use crate::bitcode::codes::metadata as code;
use crate::bitcode::encoding::STRING_LENGTH_CHUNK;
use crate::bitcode::node_layouts::{EXPRESSION_VERSION, GENERIC_OPERANDS_POSITION};
use crate::bitcode::problem::{At, Result, damaged, past_limit, require};
use crate::model::metadata::{Entry, MetadataId, NodeData, expression_elements};
use crate::support::parallel;
use crate::{Global, GlobalKind, Module, NodeKind, Type};
use std::ops::Range;

/// So many nodes are worth handing to a thread.
const NODES_PER_BATCH: usize = 1024;

/// What the number of a piece of metadata stands for.
#[derive(Clone, Copy)]
pub(super) enum MetadataSlot {
    Shared(MetadataId),
    /// An argument or instruction, by the number of its value. Only an operand may refer to it.
    Local {
        value: u32,
        ty: Type,
    },
    /// A `!DIArgList` with a local value in it, by its place in [`Decoder::local_lists`].
    LocalList(u32),
}

/// Pairs of a name, as the number of a string of the module, and a node.
pub(super) type NamedNodes = Vec<(u32, MetadataId)>;

/// What the module's own metadata says about the module and its globals.
#[derive(Default)]
pub(super) struct ModuleMetadata {
    named: Vec<(Box<[u8]>, Vec<MetadataId>)>,
    attachments: Vec<(Global, NamedNodes)>,
}

impl ModuleMetadata {
    pub fn add_to(self, module: &mut Module) {
        for (name, nodes) in self.named {
            let nodes = Vec::from_iter(nodes.into_iter().filter_map(|node| module.metadata(node)));
            module.metadata.named.entry(name).or_default().extend(nodes);
        }
        for (global, attachments) in self.attachments {
            attach_to_global(module, global, attachments);
        }
    }
}

pub(super) fn attach_to_global(module: &mut Module, global: Global, attachments: NamedNodes) {
    let info = &mut module.globals.slot_mut(global.id).info;
    if info.attachments.is_empty() {
        info.attachments.reserve_exact(attachments.len());
    }
    for (name, node) in attachments {
        let attachment = module
            .metadata(node)
            .map(|node| (module.strings[name].clone(), node));
        module
            .globals
            .slot_mut(global.id)
            .info
            .attachments
            .extend(attachment);
    }
}

/// A record that is kept for the second step.
struct Kept {
    code: u64,
    /// A part of [`KeptRecords::operands`].
    operands: Range<usize>,
    position: usize,
}

#[derive(Default)]
struct KeptRecords {
    nodes: Vec<(MetadataId, Kept)>,
    /// Named metadata and the attachments of globals.
    uses: Vec<Kept>,
    operands: Vec<u64>,
}

impl KeptRecords {
    fn keep(&mut self, record: &Record<'_>) -> Kept {
        let start = self.operands.len();
        self.operands.extend(record.operands.rest());
        Kept {
            code: record.code,
            operands: start..self.operands.len(),
            position: record.position,
        }
    }

    fn operands_of(&self, record: &Kept) -> Operands<'_> {
        Operands::new(&self.operands[record.operands.clone()])
    }
}

impl Decoder<'_> {
    /// `module_level` receives what is said about the module, and is absent for the block of a
    /// body.
    pub fn read_metadata(
        &mut self,
        block: Block,
        module_level: Option<&mut ModuleMetadata>,
    ) -> Result<()> {
        let mut kept = KeptRecords::default();
        let is_in_body = module_level.is_none();
        self.stream.for_each_record(block, |record| {
            self.number_metadata(record, is_in_body, &mut kept)
        })?;

        let batches = Vec::from_iter(kept.nodes.chunks(NODES_PER_BATCH));
        let made = parallel::map(&batches, !is_in_body && batches.len() > 1, |batch| {
            self.make_nodes(batch, &kept)
        });
        self.nodes.reserve(kept.nodes.len());
        for batch in made {
            self.nodes.extend(batch?);
        }

        if let Some(found) = module_level {
            for record in &kept.uses {
                self.read_use(record.code, kept.operands_of(record), found)
                    .at(record.position)?;
            }
        }
        Ok(())
    }

    /// The second step, for some of the records.
    fn make_nodes(
        &self,
        records: &[(MetadataId, Kept)],
        kept: &KeptRecords,
    ) -> Result<Vec<NodeData>> {
        let mut nodes = Vec::with_capacity(records.len());
        for (id, record) in records {
            nodes.push(
                self.make_node(*id, record.code, kept.operands_of(record).rest())
                    .at(record.position)?,
            );
        }
        Ok(nodes)
    }

    /// The first step, for one record.
    fn number_metadata(
        &mut self,
        mut record: Record<'_>,
        is_in_body: bool,
        kept: &mut KeptRecords,
    ) -> Result<()> {
        let slot = match record.code {
            // These serve readers that load nodes on demand.
            code::INDEX_OFFSET | code::INDEX => return Ok(()),
            code::NAME | code::NAMED_LIST | code::GLOBAL_ATTACHMENT => {
                let record = kept.keep(&record);
                kept.uses.push(record);
                return require(!is_in_body, "a body has metadata that is the module's");
            }
            code::STRINGS => return self.strings(record),
            code::STRING => MetadataSlot::Shared(
                self.module
                    .metadata_string(record.operands.take_text())
                    .stored(),
            ),
            code::VALUE => self.value_as_metadata(record.operands, is_in_body)?,
            code::EXPRESSION => MetadataSlot::Shared(self.debug_expression(record.operands)?),
            code::ARG_LIST => self.argument_list(record.operands.rest())?,
            _ => {
                let id = self.keep_node(&record, kept)?;
                if record.code == code::GENERIC
                    && let Some(operands @ [_, ..]) =
                        record.operands.rest().get(GENERIC_OPERANDS_POSITION..)
                {
                    self.keep_node(
                        &Record {
                            code: code::TUPLE,
                            operands: Operands::new(operands),
                            ..record
                        },
                        kept,
                    )?;
                }
                MetadataSlot::Shared(id)
            }
        };
        self.metadata.push(slot);
        Ok(())
    }

    fn keep_node(&self, record: &Record<'_>, kept: &mut KeptRecords) -> Result<MetadataId> {
        let id = self.node_id(kept.nodes.len())?;
        let record = kept.keep(record);
        kept.nodes.push((id, record));
        Ok(id)
    }

    /// The id of the node that is added after `ahead` more.
    #[inline]
    pub fn node_id(&self, ahead: usize) -> Result<MetadataId> {
        let index = self.first_node as usize + self.nodes.len() + ahead;
        MetadataId::check_count(index + 1).map_err(past_limit)?;
        Ok(MetadataId::parsed(index as u32))
    }

    /// All the strings of a block, in one blob: their lengths, and then their bytes.
    fn strings(&mut self, mut record: Record<'_>) -> Result<()> {
        const MALFORMED: &str = "the strings of the metadata do not match their lengths";
        let count = record.operands.take()?;
        let parts = record
            .blob
            .split_at_checked(record.operands.take()? as usize);
        let (lengths, mut bytes) = parts.ok_or_else(|| damaged(MALFORMED))?;
        let mut lengths = BitCursor::new(lengths);
        for _ in 0..count {
            let text = bytes.split_off(..lengths.variable(STRING_LENGTH_CHUNK) as usize);
            let text = text
                .filter(|_| !lengths.is_past_end())
                .ok_or_else(|| damaged(MALFORMED))?;
            self.metadata.push(MetadataSlot::Shared(
                self.module.metadata_string(text).stored(),
            ));
        }
        Ok(())
    }

    fn value_as_metadata(
        &self,
        mut operands: Operands<'_>,
        is_in_body: bool,
    ) -> Result<MetadataSlot> {
        let ty = self.tables.value_type(operands.take()?)?;
        let value = operands.take_u32()?;
        let is_local = self
            .values
            .get(value as usize)
            .is_none_or(|value| value.raw.is_local());
        if is_local && is_in_body {
            return Ok(MetadataSlot::Local { value, ty });
        }
        let constant = self.constant(value.into())?;
        Ok(MetadataSlot::Shared(
            self.module.wrap_constant(constant.raw).stored(),
        ))
    }

    /// As in text, an expression is interned and has no number of its own.
    fn debug_expression(&self, mut operands: Operands<'_>) -> Result<MetadataId> {
        require(
            operands.take()? & !1 == EXPRESSION_VERSION,
            "a `!DIExpression` is of another version",
        )?;
        let entries = expression_elements(operands.rest()).map(|element| self.module.pack(element));
        Ok(self.add_list(NodeKind::Expression, entries.collect()))
    }

    fn argument_list(&mut self, numbers: &[u64]) -> Result<MetadataSlot> {
        let mut constants = Vec::new();
        for &number in numbers {
            match self.slot(number)? {
                MetadataSlot::Local { .. } => {}
                MetadataSlot::Shared(id)
                    if matches!(self.interned(id), Some(NodeData::Value(_))) =>
                {
                    constants.push(Entry::metadata(id))
                }
                _ => return Err(damaged("a `!DIArgList` holds something other than values")),
            }
        }
        if constants.len() == numbers.len() {
            return Ok(MetadataSlot::Shared(
                self.add_list(NodeKind::ArgList, constants.into()),
            ));
        }
        self.local_lists.push(numbers.into());
        Ok(MetadataSlot::LocalList(self.local_lists.len() as u32 - 1))
    }

    pub fn add_list(&self, kind: NodeKind, entries: Box<[Entry]>) -> MetadataId {
        self.module.add_node(NodeData::General {
            distinct: false,
            kind,
            entries,
        })
    }

    /// A name, the list of nodes for the name before, or the attachments of a global.
    fn read_use(
        &self,
        code: u64,
        mut operands: Operands<'_>,
        found: &mut ModuleMetadata,
    ) -> Result<()> {
        match code {
            code::NAME => {
                require(!operands.is_empty(), "named metadata has an empty name")?;
                found.named.push((operands.take_text(), Vec::new()));
            }
            code::NAMED_LIST => {
                let (_, nodes) = found
                    .named
                    .last_mut()
                    .ok_or_else(|| damaged("a list of metadata has no name"))?;
                for &number in operands.rest() {
                    nodes.push(self.node(number)?);
                }
            }
            _ => {
                let global = self.global(operands.take()?)?;
                require(
                    self.module.global(global).kind != GlobalKind::Alias,
                    "an alias has attachments",
                )?;
                found.attachments.push((
                    global,
                    self.named_nodes(operands.rest()).collect::<Result<_>>()?,
                ));
            }
        }
        Ok(())
    }

    /// Pairs of the number of a kind of attachment and that of a node.
    pub fn named_nodes(&self, pairs: &[u64]) -> impl Iterator<Item = Result<(u32, MetadataId)>> {
        let pairs = pairs.as_chunks().0.iter();
        pairs.map(|&[kind, node]| Ok((self.tables.metadata_kind(kind)?, self.node(node)?)))
    }

    #[inline]
    pub fn slot(&self, number: u64) -> Result<MetadataSlot> {
        numbered(&self.metadata, number, "metadata").copied()
    }

    /// A node, a string or a constant.
    #[inline]
    pub fn shared(&self, number: u64) -> Result<MetadataId> {
        match self.slot(number)? {
            MetadataSlot::Shared(id) => Ok(id),
            MetadataSlot::Local { .. } | MetadataSlot::LocalList(_) => {
                Err(damaged("a node refers to a local value"))
            }
        }
    }

    /// As [`shared`](Self::shared), for a number plus one, with zero for `null`.
    #[inline]
    pub fn shared_or_null(&self, number: u64) -> Result<MetadataId> {
        number
            .checked_sub(1)
            .map_or(Ok(MetadataId::NULL), |number| self.shared(number))
    }

    #[inline]
    pub fn node(&self, number: u64) -> Result<MetadataId> {
        let id = self.shared(number)?;
        let is_node =
            id.as_parsed().is_some() || matches!(self.interned(id), Some(NodeData::General { .. }));
        require(is_node, "a metadata node was expected")?;
        Ok(id)
    }

    /// What an expression, a list of arguments or a constant holds. Other nodes are not in the
    /// module yet.
    #[inline]
    pub fn interned(&self, id: MetadataId) -> Option<&NodeData> {
        if id.is_made() {
            self.module.node_data(id)
        } else {
            None
        }
    }

    /// The locations among the nodes that were read, from this one on, apart from `distinct` ones.
    pub fn uniqued_locations(&self, from: usize) -> impl Iterator<Item = (NodeData, MetadataId)> {
        let numbered = self.nodes[from..]
            .iter()
            .zip(self.first_node + from as u32..);
        let is_location = |node: &NodeData| {
            matches!(
                node,
                NodeData::Location { .. }
                    | NodeData::General {
                        kind: NodeKind::Location,
                        ..
                    }
            )
        };
        let locations = numbered.filter(move |(node, _)| is_location(node) && !node.is_distinct());
        locations.map(|(node, index)| (node.clone(), MetadataId::parsed(index)))
    }
}
