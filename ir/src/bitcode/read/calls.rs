//! Reading calls, and debug records in both their spellings.

use super::body::BodyDecoder;
use super::metadata::MetadataSlot;
use crate::bitcode::bitstream::Operands;
use crate::bitcode::encoding::{BUNDLE_METADATA_MARKER, TAIL_KINDS, call_word, decode_flags};
use crate::bitcode::problem::{Result, damaged, require};
use crate::model::function::{Attachments, CallSite, Header, Name};
use crate::model::handle::Raw;
use crate::model::metadata::{MetadataId, NodeData};
use crate::{CallingConvention, Flags, NodeKind, Opcode, RecordKind, Type};

/// An operand bundle, whose record comes before that of its call.
pub(super) struct Bundle {
    tag: Box<[u8]>,
    operands: Vec<Raw>,
}

/// All that makes a call site without bundles, as the file has it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct SiteKey {
    attribute_list: u64,
    function_type: Type,
    convention: u32,
    argument_count: u32,
}

/// The numbers of the metadata that a debug record is made of.
enum RecordParts {
    Label(u64),
    Variable {
        variable: u64,
        expression: u64,
        value: RecordValue,
        assignment: Option<AssignmentParts>,
    },
}

enum RecordValue {
    Metadata(u64),
    /// The short form, with the number of a value.
    Direct {
        value: u32,
        ty: Type,
    },
}

struct AssignmentParts {
    id: u64,
    address_expression: u64,
    address: u64,
}

impl BodyDecoder<'_> {
    pub fn bundle(&mut self, mut operands: Operands<'_>) -> Result<()> {
        let tag = self.decoder.tables.bundle_tag(operands.take()?)?.into();
        let mut values = Vec::new();
        while let Some(&next) = operands.rest().first() {
            values.push(if next == BUNDLE_METADATA_MARKER {
                let [_, relative] = [operands.take()?, operands.take()?];
                self.decoder.shared(self.absolute(relative).into())?.raw()
            } else {
                self.take_typed(&mut operands)?.raw
            });
        }
        self.progress.bundles.push(Bundle {
            tag,
            operands: values,
        });
        Ok(())
    }

    pub fn call(&mut self, operands: &mut Operands<'_>) -> Result<Header> {
        let attribute_list = operands.take()?;
        let word = operands.take()?;
        let mut header = Header::new(Opcode::Call, Type::VOID);
        header.set_tail(TAIL_KINDS.member(word & call_word::TAIL_MASK)?);
        if word & call_word::HAS_FAST_MATH_FLAGS != 0 {
            header.flags = decode_flags(Opcode::Call, operands.take()?)?;
        }
        require(
            word & call_word::HAS_FUNCTION_TYPE != 0,
            "a call does not state its type",
        )?;
        self.callee_and_arguments(
            header,
            attribute_list,
            word >> call_word::CONVENTION_SHIFT,
            operands,
        )
    }

    pub fn invoke(&mut self, operands: &mut Operands<'_>) -> Result<Header> {
        let attribute_list = operands.take()?;
        let word = operands.take()?;
        require(
            word & call_word::INVOKE_HAS_FUNCTION_TYPE != 0,
            "an `invoke` does not state its type",
        )?;
        let targets = operands.take_many(2)?;
        let header = self.callee_and_arguments(
            Header::new(Opcode::Invoke, Type::VOID),
            attribute_list,
            word,
            operands,
        )?;
        self.push_blocks(targets)?;
        Ok(header)
    }

    pub fn call_br(&mut self, operands: &mut Operands<'_>) -> Result<Header> {
        let attribute_list = operands.take()?;
        let word = operands.take()?;
        require(
            word & call_word::HAS_FUNCTION_TYPE != 0,
            "a `callbr` does not state its type",
        )?;
        let fallthrough = operands.take()?;
        let target_count = operands.take()?;
        let targets = operands.take_many(target_count)?;
        let header = Header::new(Opcode::CallBr, Type::VOID);
        let header = self.callee_and_arguments(
            header,
            attribute_list,
            word >> call_word::CONVENTION_SHIFT,
            operands,
        )?;
        self.push_block(fallthrough)?;
        self.push_blocks(targets)?;
        Ok(header)
    }

    /// What all three calls end in: the function type, the callee and the arguments.
    fn callee_and_arguments(
        &mut self,
        mut header: Header,
        attribute_list: u64,
        convention: u64,
        operands: &mut Operands<'_>,
    ) -> Result<Header> {
        let function_type = self.decoder.tables.ty(operands.take()?)?;
        let Some((result, parameters, variadic)) = self.decoder.module.signature(function_type)
        else {
            return Err(damaged("a call has no function type"));
        };
        header.ty = result.id;
        let callee = self.take_typed(operands)?.raw;
        let mut key = SiteKey {
            attribute_list,
            function_type,
            convention: (convention & call_word::MAX_CONVENTION) as u32,
            argument_count: parameters.len() as u32,
        };

        let is_debug_shaped = parameters
            .iter()
            .all(|&parameter| parameter == Type::METADATA)
            && header.opcode == Opcode::Call
            && result == Type::VOID
            && !variadic;
        if is_debug_shaped
            && let Some((kind, parts)) =
                self.take_debug_arguments(callee, parameters.len(), operands)
        {
            self.progress.has_debug_calls = true;
            header.variant = kind as u8;
            header.flags = self.push_record_operands(kind, parts)?.flags;
        } else {
            self.assembler.push_operand(callee);
            self.push_fixed_arguments(parameters, operands)?;
            while variadic && !operands.is_empty() {
                self.push_typed(operands)?;
                key.argument_count += 1;
            }
        }
        header.detail = self.call_site(key)?;
        Ok(header)
    }

    #[inline]
    fn push_fixed_arguments(
        &mut self,
        parameters: &[Type],
        operands: &mut Operands<'_>,
    ) -> Result<()> {
        for &parameter in parameters {
            if parameter == Type::METADATA {
                // The number of metadata is written as if it were that of a value.
                let argument = self.metadata_operand(self.absolute(operands.take()?).into())?;
                self.assembler.push_operand(argument);
            } else {
                self.push_value(operands, parameter)?;
            }
        }
        Ok(())
    }

    /// The number of the call's site in the module's table. This also adds the operands of its
    /// bundles.
    #[inline]
    fn call_site(&mut self, key: SiteKey) -> Result<u32> {
        let has_bundles = !self.progress.bundles.is_empty();
        if !has_bundles && let Some(&known) = self.call_sites.get(&key) {
            return Ok(known);
        }
        let mut bundles = Vec::new();
        for bundle in self.progress.bundles.drain(..) {
            bundles.push((bundle.tag, bundle.operands.len() as u32));
            for operand in bundle.operands {
                self.assembler.push_operand(operand);
            }
        }
        let site = self.decoder.module.call_sites.intern(CallSite {
            function_type: key.function_type,
            convention: CallingConvention::from_number(key.convention),
            argument_count: key.argument_count,
            attributes: self
                .decoder
                .tables
                .attribute_list(key.attribute_list, key.argument_count as usize)?,
            bundles: bundles.into(),
        });
        if !has_bundles {
            self.call_sites.insert(key, site);
        }
        Ok(site)
    }

    /// Takes the arguments of a call of `llvm.dbg.*` that has the shape of a debug record. Any
    /// other call is left to be read as a call, as in text.
    fn take_debug_arguments(
        &self,
        callee: Raw,
        count: usize,
        operands: &mut Operands<'_>,
    ) -> Option<(RecordKind, RecordParts)> {
        let &(_, kind) = self
            .debug_intrinsics
            .iter()
            .find(|(intrinsic, _)| *intrinsic == callee)?;
        if count != kind.argument_count()
            || count != operands.rest().len()
            || !self.progress.bundles.is_empty()
        {
            return None;
        }
        let argument = |at: usize| u64::from(self.absolute(operands.rest()[at]));
        let node =
            |at: usize| Some(argument(at)).filter(|&number| self.decoder.node(number).is_ok());
        let parts = match kind {
            RecordKind::Label => RecordParts::Label(node(0)?),
            _ => RecordParts::Variable {
                value: RecordValue::Metadata(argument(0)),
                variable: node(1)?,
                expression: node(2)?,
                assignment: match kind {
                    RecordKind::Assign => Some(AssignmentParts {
                        id: node(3)?,
                        address: argument(4),
                        address_expression: node(5)?,
                    }),
                    _ => None,
                },
            },
        };
        operands.take_rest();
        Some((kind, parts))
    }

    /// A debug record, which the file has after the instruction that it stands before.
    pub fn debug_record(
        &mut self,
        kind: RecordKind,
        is_short_form: bool,
        mut operands: Operands<'_>,
    ) -> Result<()> {
        let location = self.decoder.node(operands.take()?)?;
        let parts = match kind {
            RecordKind::Label => RecordParts::Label(operands.take()?),
            _ => RecordParts::Variable {
                variable: operands.take()?,
                expression: operands.take()?,
                value: if is_short_form {
                    self.take_direct_value(&mut operands)?
                } else {
                    RecordValue::Metadata(operands.take()?)
                },
                assignment: match kind {
                    RecordKind::Assign => Some(AssignmentParts {
                        id: operands.take()?,
                        address_expression: operands.take()?,
                        address: operands.take()?,
                    }),
                    _ => None,
                },
            },
        };
        operands.finish()?;
        let header = self.push_record_operands(kind, parts)?;
        self.progress.has_debug_records = true;
        self.insert_before_last_instruction(header, location)
    }

    fn take_direct_value(&self, operands: &mut Operands<'_>) -> Result<RecordValue> {
        let value = self.absolute(operands.take()?);
        let ty = match self.decoder.values.get(value as usize) {
            Some(defined) => defined.ty,
            None => self.decoder.tables.value_type(operands.take()?)?,
        };
        Ok(RecordValue::Direct { value, ty })
    }

    /// Rows must be in the order of the text, so the record takes the row of the last instruction,
    /// and that moves to the next.
    fn insert_before_last_instruction(
        &mut self,
        record: Header,
        location: MetadataId,
    ) -> Result<()> {
        let row = self
            .instruction_rows
            .last_mut()
            .ok_or_else(|| damaged("a debug record follows no instruction"))?;
        let has_result =
            self.assembler.draft.instructions[*row as usize].header.ty != Type::VOID.id;
        let moved = self.assembler.next_instruction();
        *row = moved.payload();
        if has_result && let Some(value) = self.decoder.values.last_mut() {
            value.raw = moved;
        }
        self.assembler.add_instruction(
            record,
            Name::NONE,
            Attachments::new(location, &[], |_| 0),
            None,
        );
        self.assembler.swap_last_instructions();
        Ok(())
    }

    fn push_record_operands(&mut self, kind: RecordKind, parts: RecordParts) -> Result<Header> {
        let mut header = Header::record(kind);
        match parts {
            RecordParts::Label(label) => self.push_node(label)?,
            RecordParts::Variable {
                variable,
                expression,
                value,
                assignment,
            } => {
                self.push_node(variable)?;
                self.push_node(expression)?;
                if let Some(assignment) = assignment {
                    self.push_node(assignment.id)?;
                    self.push_node(assignment.address_expression)?;
                    let address = self.metadata_operand(assignment.address)?;
                    self.assembler.push_operand(address);
                }
                if self.push_record_values(value)? {
                    header.flags = header.flags | Flags::ARG_LIST;
                }
            }
        }
        Ok(header)
    }

    fn push_node(&mut self, number: u64) -> Result<()> {
        self.assembler
            .push_operand(self.decoder.node(number)?.raw());
        Ok(())
    }

    /// Returns whether the values are a `!DIArgList`.
    fn push_record_values(&mut self, value: RecordValue) -> Result<bool> {
        let operand = match value {
            RecordValue::Direct { value, ty } => self.described_value(value, ty),
            RecordValue::Metadata(number) => {
                if let Some(values) = self.listed_values(number)? {
                    values
                        .into_iter()
                        .for_each(|value| self.assembler.push_operand(value));
                    return Ok(true);
                }
                self.metadata_operand(number)?
            }
        };
        self.assembler.push_operand(operand);
        Ok(false)
    }

    /// The values of a `!DIArgList`, if the metadata is one.
    fn listed_values(&mut self, number: u64) -> Result<Option<Vec<Raw>>> {
        match self.decoder.slot(number)? {
            MetadataSlot::LocalList(list) => {
                let numbers = self.decoder.local_lists[list as usize].clone();
                numbers
                    .iter()
                    .map(|&number| self.metadata_operand(number).map(Some))
                    .collect()
            }
            MetadataSlot::Shared(id) => Ok(match self.decoder.interned(id) {
                Some(NodeData::General {
                    kind: NodeKind::ArgList,
                    entries,
                    ..
                }) => Some(
                    entries
                        .iter()
                        .map(|entry| self.unwrapped(entry.reference()))
                        .collect(),
                ),
                _ => None,
            }),
            MetadataSlot::Local { .. } => Ok(None),
        }
    }

    /// Metadata as an operand. A value that it wraps is stored as that value.
    fn metadata_operand(&mut self, number: u64) -> Result<Raw> {
        match self.decoder.slot(number)? {
            MetadataSlot::Shared(id) => Ok(self.unwrapped(id)),
            MetadataSlot::Local { value, ty } => Ok(self.described_value(value, ty)),
            MetadataSlot::LocalList(_) => {
                Err(damaged("a `!DIArgList` is not the value of a debug record"))
            }
        }
    }

    fn unwrapped(&self, id: MetadataId) -> Raw {
        match self.decoder.interned(id) {
            Some(&NodeData::Value(constant)) => constant,
            _ => id.raw(),
        }
    }

    /// The latest value may still [move](Self::insert_before_last_instruction), so it is settled at
    /// the end.
    fn described_value(&mut self, number: u32, ty: Type) -> Raw {
        if number as usize + 1 == self.decoder.values.len() {
            self.assembler.forward(number, ty)
        } else {
            self.value(number, ty)
        }
    }
}
