//! Writing a function block: its constants, locations, names and attachments, and the operands of
//! its instructions.

use super::calls::WrappedValues;
use super::constants::ConstantPool;
use super::numbering::number_in;
use super::{Encoder, formats, inexpressible};
use crate::bitcode::bitstream::RecordWriter;
use crate::bitcode::codes::{function as code, record};
use crate::diagnostic::Result;
use crate::model::function::{Body, InstData};
use crate::model::handle::{Raw, Tag};
use crate::model::metadata::{MetadataId, NodeData};
use crate::{Function, NodeKind, Site, Type};

/// Few records have more numbers than this.
const USUAL_RECORD_LENGTH: usize = 16;

/// About how many bytes a body takes.
fn expected_size(body: &Body) -> usize {
    const BYTES_PER_ROW: usize = 6;
    let rows = body.arena.instructions().len() - body.erased as usize;
    rows * BYTES_PER_ROW + body.arena.names().len()
}

/// Writes bodies one after another, reusing its tables.
pub(super) struct BodyEncoder<'a> {
    encoder: Encoder<'a>,
    numbers: LocalNumbers,
}

/// The numbers that one body adds to those of the module.
#[derive(Default)]
pub(super) struct LocalNumbers {
    first_argument: u32,
    pub constants: ConstantPool,
    first_instruction: u32,
    /// The number of the value of each row that has one.
    instructions: Vec<Option<u32>>,
    /// The position of each block that is in the body.
    blocks: Vec<Option<u32>>,
    pub wrapped: WrappedValues,
}

impl<'a> BodyEncoder<'a> {
    pub fn new(encoder: Encoder<'a>) -> Self {
        Self {
            encoder,
            numbers: LocalNumbers::default(),
        }
    }

    /// The entries of the function's block.
    pub fn encode(&mut self, function: &Function<'_>) -> Result<RecordWriter> {
        let body = function.body();
        body.prefetch();
        let block_count = self.assign_numbers(body)?;
        let mut writer = InstructionEncoder {
            encoder: self.encoder,
            body,
            numbers: &self.numbers,
            out: RecordWriter::detached(&formats::FUNCTION).with_capacity(expected_size(body)),
            record: Vec::with_capacity(USUAL_RECORD_LENGTH),
            next_value: self.numbers.first_instruction,
            last_location: MetadataId::NULL,
            has_bad_operand: false,
        };
        writer.out.record(code::BLOCK_COUNT, &[block_count.into()]);
        self.encoder
            .write_constants(&mut writer.out, &self.numbers.constants)?;
        writer.write_wrapped_values();
        writer.write_blocks(function)?;
        if let Some(users) = self
            .encoder
            .numbering
            .block_address_users
            .get(&function.as_global())
        {
            writer.out.record(code::BLOCK_ADDRESS_USERS, users);
        }
        writer.write_names();
        writer.write_attachments(function);
        Ok(writer.out)
    }

    /// Numbers the arguments, the constants and the instructions, in this order. Returns the number
    /// of blocks.
    fn assign_numbers(&mut self, body: &Body) -> Result<u32> {
        let Encoder {
            module, numbering, ..
        } = self.encoder;
        let numbers = &mut self.numbers;
        numbers.first_argument = numbering.value_count();
        let first_constant = numbers.first_argument + body.arena.arguments().len() as u32;
        numbers.constants.clear();
        numbers
            .constants
            .add_operands_of(module, body, &numbering.constants);
        numbers.constants.assign_numbers(first_constant);
        numbers.first_instruction = first_constant + numbers.constants.constants().len() as u32;

        numbers.instructions.clear();
        numbers
            .instructions
            .resize(body.arena.instructions().len(), None);
        numbers.blocks.clear();
        numbers.blocks.resize(body.arena.blocks().len(), None);
        numbers.wrapped.clear();
        let mut block_count = 0;
        let mut next_value = numbers.first_instruction;
        for (id, block) in body.block_rows() {
            numbers.blocks[id.index()] = Some(block_count);
            block_count += 1;
            for (id, data) in body.rows_from(block.first) {
                if data.header.ty != Type::VOID.id {
                    numbers.instructions[id.index()] = Some(next_value);
                    next_value += 1;
                }
                if data.header.opcode.is_call() {
                    let is_defined = |value: Raw| {
                        value.tag() != Tag::Inst
                            || numbers.instructions[value.payload() as usize].is_some()
                    };
                    numbers
                        .wrapped
                        .add_operands_of(self.encoder, body, data, is_defined);
                }
            }
        }
        if block_count == 0 {
            return Err(inexpressible("a body without blocks"));
        }
        Ok(block_count)
    }
}

/// Writes the records of one body.
pub(super) struct InstructionEncoder<'a> {
    pub encoder: Encoder<'a>,
    pub body: &'a Body,
    pub numbers: &'a LocalNumbers,
    pub out: RecordWriter,
    /// The numbers of the record being put together.
    pub record: Vec<u64>,
    /// The number that the next instruction with a result gets. Operands count back from it.
    pub next_value: u32,
    last_location: MetadataId,
    /// Set by an operand that has no number where it stands, and checked after each instruction.
    has_bad_operand: bool,
}

impl InstructionEncoder<'_> {
    /// Whether the file counts this row as an instruction.
    #[inline]
    fn is_instruction(&self, data: &InstData) -> bool {
        !data.header.is_record() || self.encoder.numbering.records_are_calls
    }

    fn write_blocks(&mut self, function: &Function<'_>) -> Result<()> {
        let body = self.body;
        // The file has debug records after the instruction that they stand before.
        let mut waiting_records = Vec::new();
        for (id, block) in body.block_rows() {
            // Nothing marks the start of a block but the terminator before it.
            let mut terminator_count = 0;
            let mut ends_in_terminator = false;
            for (id, data) in body.rows_from(block.first) {
                ends_in_terminator = data.header.opcode.is_terminator();
                terminator_count += u32::from(ends_in_terminator);
                if !self.is_instruction(data) {
                    waiting_records.push(data);
                    continue;
                }
                let written = self.write_row(data, &mut waiting_records);
                written.map_err(|error| error.label(Site::Inst(function.inst_handle(id)), ""))?;
            }
            if !ends_in_terminator || terminator_count != 1 {
                let error = inexpressible("a block that does not end in its one terminator");
                return Err(error.label(Site::Block(function.block_handle(id)), ""));
            }
        }
        Ok(())
    }

    /// An instruction, its location, and the debug records before it.
    #[inline]
    fn write_row(&mut self, data: &InstData, records: &mut Vec<&InstData>) -> Result<()> {
        let code = self.fill_instruction(&data.header, self.body.operands_of(data))?;
        self.emit(code);
        self.next_value += u32::from(data.header.ty != Type::VOID.id);
        let (location, _) = self.body.attachments_of(data);
        if location != MetadataId::NULL {
            self.write_location(location)?;
        }
        for record in records.drain(..) {
            self.write_debug_record(record)?;
        }
        if self.has_bad_operand {
            return Err(inexpressible(
                "an operand that was erased, or a block or metadata in this place",
            ));
        }
        Ok(())
    }

    /// Writes the record that was put together, and starts the next.
    #[inline]
    pub fn emit(&mut self, code: u64) {
        self.out.record(code, &self.record);
        self.record.clear();
    }

    #[inline]
    fn write_location(&mut self, location: MetadataId) -> Result<()> {
        if std::mem::replace(&mut self.last_location, location) == location {
            self.emit(code::SAME_LOCATION);
            return Ok(());
        }
        let encoder = self.encoder;
        match encoder.module.node_data(location) {
            Some(&NodeData::Location {
                line,
                column,
                scope,
                inlined_at,
                ..
            }) => {
                self.record.extend([
                    line.into(),
                    column.into(),
                    encoder.reference(scope),
                    encoder.reference(inlined_at),
                ]);
            }
            Some(NodeData::General {
                kind: NodeKind::Location,
                entries,
                ..
            }) => {
                // This is the node's record without `distinct`, and with one added to the scope.
                const SCOPE_POSITION: usize = 2;
                encoder.fill_node_record(NodeKind::Location, false, entries, &mut self.record)?;
                self.record.remove(0);
                self.record[SCOPE_POSITION] += 1;
            }
            _ => {
                return Err(inexpressible(
                    "a `!dbg` on an instruction that is not a !DILocation",
                ));
            }
        }
        self.emit(code::LOCATION);
        Ok(())
    }

    fn write_names(&mut self) {
        let body = self.body;
        if body.arena.names().is_empty() {
            return;
        }
        let numbers = self.numbers;
        self.out.block(&formats::VALUE_NAMES, |out| {
            for local in body.locals() {
                let name = body.text_of(body.name_of(local));
                let (code, number) = match local.tag() {
                    _ if name.is_empty() => continue,
                    Tag::Block => (record::BLOCK_NAME, numbers.blocks[local.payload() as usize]),
                    _ => (record::VALUE_NAME, numbers.of_local(local)),
                };
                if let Some(number) = number {
                    out.text_record(code, &[number.into()], name);
                }
            }
        });
    }

    fn write_attachments(&mut self, function: &Function<'_>) {
        let encoder = self.encoder;
        let body = self.body;
        let info = function.info();
        if info.attachments.is_empty() && body.arena.attachments().is_empty() {
            return;
        }
        let mut entries = RecordWriter::detached(&formats::ATTACHMENTS);
        if !info.attachments.is_empty() {
            entries.record(
                record::ATTACHMENT,
                &Vec::from_iter(encoder.global_attachments(info)),
            );
        }
        let mut numbers = Vec::new();
        for (position, (_, data)) in
            (0..).zip(body.rows().filter(|(_, data)| self.is_instruction(data)))
        {
            let (_, others) = body.attachments_of(data);
            if others.is_empty() {
                continue;
            }
            numbers.clear();
            numbers.push(position);
            for &[name, node] in others {
                numbers.push(number_in(&encoder.numbering.attachment_kinds, &name));
                numbers.push(encoder.metadata_number(MetadataId(node)));
            }
            entries.record(record::ATTACHMENT, &numbers);
        }
        self.out.append_block(&formats::ATTACHMENTS, &entries);
    }

    #[inline]
    pub fn type_of(&self, operand: Raw) -> Type {
        let module = self.encoder.module;
        if operand.is_local() {
            module.ty(self.body.local_type(operand))
        } else {
            module.type_of_raw(operand)
        }
    }

    /// The absolute number of a value.
    #[inline]
    pub fn value_number(&mut self, operand: Raw) -> u32 {
        let number = match operand.tag() {
            Tag::Inst | Tag::Argument => self.numbers.of_local(operand),
            Tag::Block | Tag::Metadata => None,
            Tag::Global | Tag::Constant | Tag::SmallInt | Tag::Uniform => Some(
                self.encoder
                    .constant_number(operand, Some(&self.numbers.constants)) as u32,
            ),
        };
        self.has_bad_operand |= number.is_none();
        number.unwrap_or(0)
    }

    #[inline]
    pub fn push_relative(&mut self, number: u32) {
        self.record
            .push(self.next_value.wrapping_sub(number).into());
    }

    /// A value whose type the reader knows.
    #[inline]
    pub fn push_value(&mut self, operand: Raw) {
        let number = self.value_number(operand);
        self.push_relative(number);
    }

    /// A value, and its type if it is not yet defined.
    #[inline]
    pub fn push_typed(&mut self, operand: Raw) {
        let number = self.value_number(operand);
        self.push_relative(number);
        if number >= self.next_value {
            self.push_type_of(operand);
        }
    }

    #[inline]
    pub fn push_type(&mut self, ty: Type) {
        self.record.push(self.encoder.numbering.ty(ty));
    }

    /// An operand without a number has a type without one too, and is reported when it is written.
    pub fn push_type_of(&mut self, operand: Raw) {
        let is_value = !matches!(operand.tag(), Tag::Block | Tag::Metadata)
            && (!operand.is_local() || self.numbers.of_local(operand).is_some());
        self.push_type(if is_value {
            self.type_of(operand)
        } else {
            Type::VOID
        });
    }

    #[inline]
    pub fn push_block(&mut self, operand: Raw) {
        let number = match operand.tag() {
            Tag::Block => self.numbers.blocks[operand.payload() as usize],
            _ => None,
        };
        self.has_bad_operand |= number.is_none();
        self.record.push(number.unwrap_or(0).into());
    }

    pub fn push_blocks(&mut self, operands: &[Raw]) {
        operands
            .iter()
            .for_each(|&operand| self.push_block(operand));
    }
}

impl LocalNumbers {
    /// The number of an argument, or of an instruction that is in the body.
    #[inline]
    fn of_local(&self, local: Raw) -> Option<u32> {
        match local.tag() {
            Tag::Argument => Some(self.first_argument + local.payload()),
            _ => self.instructions[local.payload() as usize],
        }
    }
}
