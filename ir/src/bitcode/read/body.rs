//! Reading a function block: its blocks, locations, names and attachments, and the operands of its
//! instructions.
//!
//! Nothing marks the start of a basic block: one ends with each terminator. Whatever describes an
//! instruction comes after it, so its location, name and attachments are filled in afterwards.

use super::calls::{Bundle, SiteKey};
use super::metadata::NamedNodes;
use super::tables::numbered;
use super::{Decoder, NumberedValue};
use crate::bitcode::bitstream::{Block, BlockItem, Operands, Record};
use crate::bitcode::codes::{block, function as code, metadata as metadata_code, record};
use crate::bitcode::encoding::DEBUG_RECORDS;
use crate::bitcode::problem::{At, Result, damaged, require};
use crate::model::assembler::{BlockAddress, BodyAssembler, append, store_attachments};
use crate::model::function::{Attachments, BlockData, Body, Header, Name};
use crate::model::handle::{Raw, Tag};
use crate::model::metadata::{MetadataId, NodeData};
use crate::support::hash::{HashMap, hash_of};
use crate::support::limits::MAX_LOCAL_NAME_BYTES;
use crate::{Global, RecordKind, Type, Value};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry as TableEntry;
use smallvec::SmallVec;

/// A body with all that belongs to it, not yet in the module.
pub(super) struct DecodedBody {
    pub function: Global,
    pub body: Box<Body>,
    /// The nodes that only this function uses.
    pub nodes: Vec<NodeData>,
    pub attachments: NamedNodes,
    pub block_addresses: Vec<BlockAddress>,
    pub has_debug_calls: bool,
    pub has_debug_records: bool,
}

impl DecodedBody {
    /// Moves the body's own nodes, which were numbered from `first_local`, by `shift` places.
    pub fn renumber_nodes(&mut self, first_local: u32, shift: u32) {
        let moved = |id: MetadataId| match id.as_parsed() {
            Some(index) if index >= first_local => MetadataId::parsed(index + shift),
            _ => id,
        };
        self.body.map_metadata(moved);
        for node in &mut self.nodes {
            node.map_references(moved);
        }
        for (_, node) in &mut self.attachments {
            *node = moved(*node);
        }
    }
}

/// What is known of the body being read, apart from its rows.
#[derive(Default)]
pub(super) struct BodyState {
    /// How many blocks the body says that it has.
    block_count: u32,
    /// Whether the last block still lacks its terminator.
    is_block_open: bool,
    last_location: Option<MetadataId>,
    attachments: NamedNodes,
    /// The operand bundles for the next call.
    pub bundles: Vec<Bundle>,
    pub has_debug_calls: bool,
    pub has_debug_records: bool,
}

/// Reads bodies one after another, reusing its tables.
pub(super) struct BodyDecoder<'a> {
    pub decoder: Decoder<'a>,
    /// A forward reference is known by the number of its value.
    pub assembler: BodyAssembler<u32>,
    pub progress: BodyState,
    /// The row of each instruction. Debug records have rows too, but are not counted by the file.
    pub instruction_rows: Vec<u32>,
    /// Makes equal locations one node, as they are in LLVM.
    locations: HashMap<NodeData, MetadataId>,
    /// The names that the body has given, with their hashes.
    names: HashTable<(u64, Name)>,
    name_buffer: Vec<u8>,
    pub call_sites: HashMap<SiteKey, u32>,
    /// The `llvm.dbg.*` functions that the module declares.
    pub debug_intrinsics: Vec<(Raw, RecordKind)>,
    /// The number of the string `dbg`.
    dbg_name: u32,
}

impl<'a> BodyDecoder<'a> {
    pub fn new(decoder: Decoder<'a>) -> Self {
        let module = decoder.module;
        let debug_intrinsics = module.globals().filter_map(|global| {
            let name =
                Some(module.global(global).name()).filter(|name| name.starts_with(b"llvm.dbg."))?;
            Some((Value::from(global).raw, RecordKind::from_intrinsic(name)?))
        });
        Self {
            assembler: BodyAssembler::default(),
            progress: BodyState::default(),
            instruction_rows: Vec::new(),
            locations: HashMap::default(),
            names: HashTable::new(),
            name_buffer: Vec::new(),
            call_sites: HashMap::default(),
            debug_intrinsics: debug_intrinsics.collect(),
            dbg_name: module.strings.intern_slice(b"dbg"),
            decoder,
        }
    }

    pub fn read_body(&mut self, function: Global, block: Block) -> Result<DecodedBody> {
        let value_count = self.decoder.values.len();
        let metadata_count = self.decoder.metadata.len();
        let list_count = self.decoder.local_lists.len();
        self.start(function);
        let outcome = self.read_entries(block);

        // The next body starts from the module's numbers again, also after an error.
        self.decoder.values.truncate(value_count);
        self.decoder.metadata.truncate(metadata_count);
        self.decoder.local_lists.truncate(list_count);
        let nodes = self.decoder.nodes.drain(..).collect();
        let block_addresses = std::mem::take(&mut self.decoder.block_addresses);
        let progress = std::mem::take(&mut self.progress);
        outcome?;
        Ok(DecodedBody {
            function,
            body: Box::new(self.assembler.finish()),
            nodes,
            attachments: progress.attachments,
            block_addresses,
            has_debug_calls: progress.has_debug_calls,
            has_debug_records: progress.has_debug_records,
        })
    }

    fn start(&mut self, function: Global) {
        /// Clearing takes time in proportion to a table, so one of a huge body is not kept.
        const LARGEST_KEPT: usize = 2048;
        self.assembler.clear();
        self.instruction_rows.clear();
        self.locations.clear();
        self.locations.shrink_to(LARGEST_KEPT);
        self.names.clear();
        self.names.shrink_to(LARGEST_KEPT, |&(hash, _)| hash);

        let module = self.decoder.module;
        let signature = module.signature(module.global(function).value_type);
        let (_, parameters, _) = signature.expect("a function has a function type");
        for &ty in parameters {
            self.decoder.values.push(NumberedValue {
                raw: self.assembler.next_argument(),
                ty,
            });
            self.assembler.add_argument(ty, Name::NONE);
        }
    }

    fn read_entries(&mut self, body: Block) -> Result<()> {
        self.decoder
            .stream
            .for_each_entry(body, |entry| match entry {
                BlockItem::Record(record) => self.read_record(record),
                BlockItem::Block(inner) => self.read_inner_block(inner),
            })?;
        let block_count = self.assembler.draft.blocks.len();
        let is_complete = !self.progress.is_block_open
            && block_count > 0
            && block_count == self.progress.block_count as usize;
        require(
            is_complete,
            "a body does not have the blocks that it announces",
        )
        .at(body.end)?;
        self.resolve_forwards().at(body.end)
    }

    #[inline(never)]
    fn read_inner_block(&mut self, inner: Block) -> Result<()> {
        let stream = self.decoder.stream;
        match inner.id {
            block::CONSTANTS => {
                require(
                    self.instruction_rows.is_empty(),
                    "a body has constants after an instruction",
                )?;
                self.decoder.read_constants(inner)
            }
            block::METADATA => {
                let earlier = self.decoder.nodes.len();
                self.decoder.read_metadata(inner, None)?;
                self.locations
                    .extend(self.decoder.uniqued_locations(earlier));
                Ok(())
            }
            block::VALUE_NAMES => stream.for_each_record(inner, |entry| self.read_name(entry)),
            block::ATTACHMENTS => {
                stream.for_each_record(inner, |entry| self.read_attachments(entry))
            }
            // The orders of use lists are among these. They are relative to the order in which
            // LLVM's own reader meets the uses.
            _ => Ok(()),
        }
    }

    #[inline]
    fn read_record(&mut self, record: Record<'_>) -> Result<()> {
        /// Any count above this turns out wrong at the end of the body, and an operand could not
        /// hold it.
        const MOST_BLOCKS: u32 = 1 << 28;
        let mut operands = record.operands;
        match record.code {
            code::BLOCK_COUNT => {
                require(
                    self.progress.block_count == 0,
                    "a body announces its blocks twice",
                )?;
                self.progress.block_count = operands.take_u32()?.min(MOST_BLOCKS);
                Ok(())
            }
            code::LOCATION => {
                self.progress.last_location = Some(self.location(operands.rest())?);
                self.locate_last_instruction()
            }
            code::SAME_LOCATION => self.locate_last_instruction(),
            code::BUNDLE => self.bundle(operands),
            // This serves readers that load bodies on demand.
            code::BLOCK_ADDRESS_USERS => Ok(()),
            code::DEBUG_VALUE_SIMPLE => self.debug_record(RecordKind::Value, true, operands),
            code if code > code::BLOCK_ADDRESS_USERS => {
                self.debug_record(DEBUG_RECORDS.member(code)?, false, operands)
            }
            code => {
                let header = self.instruction(code, &mut operands)?;
                self.add_instruction(header);
                require(
                    self.progress.bundles.is_empty(),
                    "an operand bundle belongs to no call",
                )?;
                operands.finish()
            }
        }
    }

    #[inline]
    fn add_instruction(&mut self, header: Header) {
        if !self.progress.is_block_open {
            self.assembler.add_block(BlockData::new(Name::NONE));
        }
        self.progress.is_block_open = !header.opcode.is_terminator();
        let raw = self.assembler.next_instruction();
        self.instruction_rows.push(raw.payload());
        if header.ty != Type::VOID.id {
            let ty = self.decoder.module.ty(header.ty);
            self.decoder.values.push(NumberedValue { raw, ty });
        }
        self.assembler
            .add_instruction(header, Name::NONE, Attachments::default(), None);
    }

    fn resolve_forwards(&mut self) -> Result<()> {
        if self.assembler.forwards().is_empty() {
            return Ok(());
        }
        let mut values = Vec::with_capacity(self.assembler.forwards().len());
        for forward in self.assembler.forwards() {
            let value = numbered(&self.decoder.values, forward.key.into(), "value")?;
            require(
                value.ty.id == forward.ty,
                "a value is used with another type than it has",
            )?;
            values.push(value.raw);
        }
        self.assembler.resolve_forwards(&values, std::iter::empty());
        Ok(())
    }

    /// The node for a record of `[line, column, scope + 1, inlined at + 1, ...]`.
    #[inline]
    fn location(&mut self, numbers: &[u64]) -> Result<MetadataId> {
        let &[
            line,
            column,
            scope @ 1..=u64::MAX,
            inlined_at,
            ref rest @ ..,
        ] = numbers
        else {
            return Err(damaged("a location has no scope"));
        };
        let decoder = &mut self.decoder;
        let next_id = decoder.node_id(0)?;
        let node = if rest.iter().all(|&number| number == 0) {
            decoder.plain_location(false, line, column, scope - 1, inlined_at)?
        } else {
            let as_node = [&[0, line, column, scope - 1, inlined_at], rest].concat();
            decoder.make_node(next_id, metadata_code::LOCATION, &as_node)?
        };
        if !decoder.shared_locations.is_empty()
            && let Some(&shared) = decoder.shared_locations.get(&node)
        {
            return Ok(shared);
        }
        Ok(*self.locations.entry(node).or_insert_with_key(|node| {
            decoder.nodes.push(node.clone());
            next_id
        }))
    }

    #[inline]
    fn locate_last_instruction(&mut self) -> Result<()> {
        let row = self
            .instruction_rows
            .last()
            .ok_or_else(|| damaged("a location follows no instruction"))?;
        let location = self.progress.last_location.unwrap_or(MetadataId::NULL);
        self.assembler.draft.instructions[*row as usize].attachments =
            Attachments::new(location, &[], |_| 0);
        Ok(())
    }

    fn read_name(&mut self, mut entry: Record<'_>) -> Result<()> {
        let number = entry.operands.take()?;
        let named = match entry.code {
            record::VALUE_NAME => numbered(&self.decoder.values, number, "value")?.raw,
            record::BLOCK_NAME => {
                numbered(&self.assembler.draft.blocks, number, "block")?;
                Raw::new(Tag::Block, number as u32)
            }
            _ => return Ok(()),
        };
        let text = &mut self.name_buffer;
        text.clear();
        text.extend(entry.operands.rest().iter().map(|&byte| byte as u8));
        text.truncate(MAX_LOCAL_NAME_BYTES);
        let text = &text[..];
        require(
            named.is_local() && !text.contains(&0),
            "a name is given to a constant, or has a zero byte",
        )?;

        // A name means nothing to the program, so one that is taken is simply not given again.
        let draft = &mut self.assembler.draft;
        let hash = hash_of(text);
        let is_same = |&(other, name): &(u64, Name)| {
            other == hash
                && name
                    .read(&draft.names)
                    .is_some_and(|(other, _)| *other == *text)
        };
        if let TableEntry::Vacant(vacant) = self.names.entry(hash, is_same, |&(hash, _)| hash)
            && !text.is_empty()
        {
            let name = Name::store(text, |bytes| append(&mut draft.names, bytes));
            vacant.insert((hash, name));
            self.assembler.set_name(named, name);
        }
        Ok(())
    }

    /// Pairs of a kind and a node, after the number of their instruction. Without one they are the
    /// function's.
    fn read_attachments(&mut self, entry: Record<'_>) -> Result<()> {
        require(
            entry.code == record::ATTACHMENT,
            "an attachment was expected",
        )?;
        let numbers = entry.operands.rest();
        if numbers.len().is_multiple_of(2) {
            for attachment in self.decoder.named_nodes(numbers) {
                self.progress.attachments.push(attachment?);
            }
            return Ok(());
        }

        let row = *numbered(&self.instruction_rows, numbers[0], "instruction")?;
        let draft = &mut self.assembler.draft;
        let attachments = &mut draft.instructions[row as usize].attachments;
        let (mut location, earlier) = attachments.read(&draft.attachments);
        let mut others = SmallVec::from_slice(earlier);
        for attachment in self.decoder.named_nodes(&numbers[1..]) {
            match attachment? {
                (name, node) if name == self.dbg_name => location = node,
                (name, node) => others.push([name, node.0]),
            }
        }
        *attachments = store_attachments(location, others, &mut draft.attachments);
        Ok(())
    }

    /// The number of the value that an instruction gives as a distance back from its own.
    #[inline]
    pub fn absolute(&self, relative: u64) -> u32 {
        (self.decoder.values.len() as u32).wrapping_sub(relative as u32)
    }

    /// The value with this number. One that is not yet defined must turn out to have the type `ty`.
    #[inline]
    pub fn value(&mut self, number: u32, ty: Type) -> Raw {
        match self.decoder.values.get(number as usize) {
            Some(value) => value.raw,
            None => self.assembler.forward(number, ty),
        }
    }

    /// Takes a relative value, and its type if it is not yet defined.
    #[inline]
    pub fn take_typed(&mut self, operands: &mut Operands<'_>) -> Result<NumberedValue> {
        let number = self.absolute(operands.take()?);
        if let Some(&value) = self.decoder.values.get(number as usize) {
            return Ok(value);
        }
        let ty = self.decoder.tables.value_type(operands.take()?)?;
        Ok(NumberedValue {
            raw: self.assembler.forward(number, ty),
            ty,
        })
    }

    /// As [`take_typed`](Self::take_typed), as the next operand of the instruction. Returns the
    /// type.
    #[inline]
    pub fn push_typed(&mut self, operands: &mut Operands<'_>) -> Result<Type> {
        let value = self.take_typed(operands)?;
        self.assembler.push_operand(value.raw);
        Ok(value.ty)
    }

    /// Takes a relative value whose type is known, as the next operand of the instruction.
    #[inline]
    pub fn push_value(&mut self, operands: &mut Operands<'_>, ty: Type) -> Result<()> {
        let value = self.value(self.absolute(operands.take()?), ty);
        self.assembler.push_operand(value);
        Ok(())
    }

    #[inline]
    pub fn push_block(&mut self, number: u64) -> Result<()> {
        require(
            number < self.progress.block_count.into(),
            "an operand is a block that the body does not have",
        )?;
        self.assembler
            .push_operand(Raw::new(Tag::Block, number as u32));
        Ok(())
    }
}
