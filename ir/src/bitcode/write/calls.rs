//! Writing calls, and debug records in both their spellings.

use super::body::InstructionEncoder;
use super::constants::inline_asm_key;
use super::globals::encode_convention;
use super::numbering::number_in;
use super::{Encoder, formats, inexpressible};
use crate::bitcode::bitstream::RecordWriter;
use crate::bitcode::codes::{function as code, metadata as metadata_code};
use crate::bitcode::encoding::{BUNDLE_METADATA_MARKER, DEBUG_RECORDS, TAIL_KINDS, call_word};
use crate::diagnostic::Result;
use crate::model::function::{Body, CallSite, Header, InstData, NO_CALL_SITE};
use crate::model::handle::{Raw, Tag};
use crate::model::metadata::MetadataId;
use crate::{Flags, Opcode, RecordKind, Set, Type};

const METADATA_IN_BUNDLES: u32 = 20;

/// The metadata that only one body has: the values that stand as metadata in its operands, and the
/// `!DIArgList`s of those. They are numbered in this order, after the module's metadata.
#[derive(Default)]
pub(super) struct WrappedValues {
    values: Set<Raw>,
    lists: Set<Box<[Raw]>>,
}

impl WrappedValues {
    pub fn clear(&mut self) {
        if !self.values.is_empty() || !self.lists.is_empty() {
            *self = Self::default();
        }
    }

    fn add(&mut self, operand: Raw) {
        if operand.tag() != Tag::Metadata {
            self.values.insert(operand);
        }
    }

    /// Adds what a call or a debug record wraps. `is_defined` says whether a value comes before it.
    #[inline]
    pub fn add_operands_of(
        &mut self,
        encoder: Encoder<'_>,
        body: &Body,
        data: &InstData,
        is_defined: impl Fn(Raw) -> bool,
    ) {
        let header = &data.header;
        let operands = body.operands_of(data);
        if !header.is_record() {
            let module = encoder.module;
            let signature =
                module.signature(module.call_sites[header.call_site_id()].function_type);
            let parameters = signature.map_or(&[][..], |(_, parameters, _)| parameters);
            for (_, &argument) in parameters
                .iter()
                .zip(&operands[1..])
                .filter(|(ty, _)| **ty == Type::METADATA)
            {
                self.add(argument);
            }
            return;
        }
        let values = &operands[header.record_prefix()..];
        if encoder.numbering.records_are_calls || !has_short_form(header, values, is_defined) {
            operands.iter().for_each(|&operand| self.add(operand));
            if header.flags.contains(Flags::ARG_LIST) {
                self.lists.insert(values.into());
            }
        }
    }
}

/// Whether a record can name its value directly, without wrapping it. That is allowed for a
/// `#dbg_value` of one value that is defined already.
#[inline]
fn has_short_form(header: &Header, values: &[Raw], is_defined: impl Fn(Raw) -> bool) -> bool {
    let is_plain =
        header.record_kind() == RecordKind::Value && !header.flags.contains(Flags::ARG_LIST);
    is_plain && matches!(*values, [value] if value.tag() != Tag::Metadata && is_defined(value))
}

impl InstructionEncoder<'_> {
    pub fn write_wrapped_values(&mut self) {
        let wrapped = &self.numbers.wrapped;
        if wrapped.values.is_empty() && wrapped.lists.is_empty() {
            return;
        }
        let mut entries = RecordWriter::detached(&formats::METADATA);
        for &value in &wrapped.values {
            self.push_type_of(value);
            let number = self.value_number(value);
            self.record.push(number.into());
            entries.record(metadata_code::VALUE, &self.record);
            self.record.clear();
        }
        for list in &wrapped.lists {
            let numbers = Vec::from_iter(list.iter().map(|&value| self.wrapped_number(value)));
            entries.record(metadata_code::ARG_LIST, &numbers);
        }
        self.out.append_block(&formats::METADATA, &entries);
    }

    /// The number of an operand as metadata.
    fn wrapped_number(&self, operand: Raw) -> u64 {
        match operand.tag() {
            Tag::Metadata => self.encoder.metadata_number(MetadataId(operand.payload())),
            _ => {
                self.encoder.numbering.metadata.count()
                    + number_in(&self.numbers.wrapped.values, &operand)
            }
        }
    }

    /// The number of the value or `!DIArgList` that a record describes its variable by.
    fn record_value_number(&self, header: &Header, values: &[Raw]) -> u64 {
        let wrapped = &self.numbers.wrapped;
        if !header.flags.contains(Flags::ARG_LIST) {
            return self.wrapped_number(values[0]);
        }
        self.encoder.numbering.metadata.count()
            + wrapped.values.len() as u64
            + number_in(&wrapped.lists, values)
    }

    /// A `call`, `invoke` or `callbr`, or a debug record that is spelt as a call.
    pub fn call(&mut self, header: &Header, operands: &[Raw]) -> Result<u64> {
        if header.is_record() {
            return self.debug_call(header, operands);
        }
        let module = self.encoder.module;
        let site = &module.call_sites[header.call_site_id()];
        let (arguments, rest) = operands[1..].split_at(site.argument_count as usize);
        let targets = self.write_bundles(site, rest)?;
        let code = self.push_call_start(header, targets)?;

        self.push_type(site.function_type);
        match inline_asm_key(module, header, operands)
            .and_then(|key| self.numbers.constants.number(key))
        {
            Some(asm) => self.push_relative(asm),
            None => self.push_typed(operands[0]),
        }
        let (_, parameters, variadic) = module
            .signature(site.function_type)
            .expect("a call has a function type");
        if arguments.len() < parameters.len() || arguments.len() > parameters.len() && !variadic {
            return Err(inexpressible(
                "a call with another number of arguments than its type has",
            ));
        }
        for (at, &argument) in arguments.iter().enumerate() {
            match parameters.get(at) {
                // The number of metadata is written as if it were that of a value.
                Some(&Type::METADATA) => self.push_relative(self.wrapped_number(argument) as u32),
                Some(_) => self.push_value(argument),
                None => self.push_typed(argument),
            }
        }
        Ok(code)
    }

    /// Each bundle is a record before that of its call. Returns the operands after those of the
    /// bundles.
    fn write_bundles<'o>(&mut self, site: &CallSite, mut operands: &'o [Raw]) -> Result<&'o [Raw]> {
        for (tag, count) in &site.bundles {
            self.record
                .push(number_in(&self.encoder.numbering.bundle_tags, &&**tag));
            for &operand in operands.split_off(..*count as usize).unwrap_or_default() {
                if operand.tag() == Tag::Metadata {
                    self.encoder
                        .target
                        .require(METADATA_IN_BUNDLES, "metadata in an operand bundle")?;
                    self.record.push(BUNDLE_METADATA_MARKER);
                    self.push_relative(self.wrapped_number(operand) as u32);
                } else {
                    self.push_typed(operand);
                }
            }
            self.emit(code::BUNDLE);
        }
        Ok(operands)
    }

    /// All that stands before the function type. Returns the code of the record.
    fn push_call_start(&mut self, header: &Header, targets: &[Raw]) -> Result<u64> {
        // A record that was made by a pass has no call site.
        let (attributes, convention) = match header.call_site_id() {
            NO_CALL_SITE => (0, 0),
            site => (
                self.encoder.numbering.site_attributes(site),
                encode_convention(self.encoder.module.call_sites[site].convention)?,
            ),
        };
        let word = convention << call_word::CONVENTION_SHIFT | call_word::HAS_FUNCTION_TYPE;
        self.record.push(attributes);
        Ok(match header.opcode {
            Opcode::Invoke => {
                self.record
                    .push(convention | call_word::INVOKE_HAS_FUNCTION_TYPE);
                self.push_blocks(targets);
                code::INVOKE
            }
            Opcode::CallBr => {
                self.record.push(word);
                self.push_block(targets[0]);
                self.record.push(targets.len() as u64 - 1);
                self.push_blocks(&targets[1..]);
                code::CALL_BR
            }
            _ => {
                let word = word | TAIL_KINDS.code(header.tail());
                match self.encoder.flags_word(header)? {
                    0 => self.record.push(word),
                    flags => self
                        .record
                        .extend([word | call_word::HAS_FAST_MATH_FLAGS, flags]),
                }
                code::CALL
            }
        })
    }

    fn debug_call(&mut self, header: &Header, operands: &[Raw]) -> Result<u64> {
        let kind = header.record_kind();
        self.encoder
            .target
            .require(kind.first_release(), format_args!("`#{kind}`"))?;
        let code = self.push_call_start(header, &[])?;
        let (callee, function_type) = self.encoder.numbering.debug_intrinsics[&kind];
        self.push_type(function_type);
        self.push_relative(callee);

        let (fixed, values) = operands.split_at(header.record_prefix());
        if kind != RecordKind::Label {
            self.push_relative(self.record_value_number(header, values) as u32);
        }
        for &position in kind.written_order() {
            self.push_relative(self.wrapped_number(fixed[position]) as u32);
        }
        Ok(code)
    }

    pub fn write_debug_record(&mut self, data: &InstData) -> Result<()> {
        let header = &data.header;
        let kind = header.record_kind();
        self.encoder
            .target
            .require(kind.first_release(), format_args!("`#{kind}`"))?;
        let operands = self.body.operands_of(data);
        let (fixed, values) = operands.split_at(header.record_prefix());
        let (location, _) = self.body.attachments_of(data);
        if location == MetadataId::NULL {
            return Err(inexpressible("a debug record without a location"));
        }
        self.record.push(self.encoder.metadata_number(location));

        // The value stands after the variable and the expression, and before the parts of an
        // assignment.
        let (before_value, after_value) = fixed.split_at(fixed.len().min(2));
        for &operand in before_value {
            self.record.push(self.wrapped_number(operand));
        }
        // A value that the body does not wrap was found to be defined by now.
        if has_short_form(header, values, |value| {
            !self.numbers.wrapped.values.contains(&value)
        }) {
            self.push_value(values[0]);
            self.emit(code::DEBUG_VALUE_SIMPLE);
            return Ok(());
        }
        if kind != RecordKind::Label {
            self.record.push(self.record_value_number(header, values));
        }
        for &operand in after_value {
            self.record.push(self.wrapped_number(operand));
        }
        self.emit(DEBUG_RECORDS.code(kind));
        Ok(())
    }
}
