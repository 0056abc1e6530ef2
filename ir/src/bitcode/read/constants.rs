//! Reading a block of constants.
//!
//! A constant may be made of others that come later in its block. So those with parts are put off
//! to the end of the block, and then made in the order in which they need each other.

use super::tables::numbered;
use super::types::Extent;
use super::{Decoder, NumberedValue};
use crate::bitcode::bitstream::{Block, Operands};
use crate::bitcode::codes::constant as code;
use crate::bitcode::encoding::{FlagBits, decode_signed, decode_wide};
use crate::bitcode::problem::{At, Result, damaged, past_limit, require};
use crate::model::assembler::BlockAddress;
use crate::model::constant::{ConstantData, WrittenName};
use crate::model::handle::{Raw, Tag};
use crate::model::typing;
use crate::support::limits::{MAX_EXPANDED_CONSTANT_PARTS, MAX_NESTING};
use crate::{Constant, FloatKind, Global, Type, TypeKind, Value};

/// From this release on, LLVM prints a vector of equal numbers as a `splat`.
const PRINTED_SPLATS: u32 = 20;

/// It stands in the table of values for a constant that is not made yet.
const UNMADE: Raw = Raw::new(Tag::Block, 0);

/// The record of a constant that is made of others.
struct Compound {
    code: u64,
    operands: Box<[u64]>,
    position: usize,
}

/// The constants of a block that are not made yet.
pub(super) struct Deferred {
    /// The number of the block's first value.
    first: usize,
    /// For each value of the block, its record, until work on it starts.
    records: Vec<Option<Compound>>,
    /// How many constants are being made, each as a part of the one before.
    depth: u32,
}

impl Decoder<'_> {
    /// The constant with this number, which must be defined.
    pub fn constant(&self, number: u64) -> Result<NumberedValue> {
        let value = *numbered(&self.values, number, "value")?;
        match self.module.constant(self.module.value(value.raw)) {
            Some(Constant::InlineAsm(_)) => Err(damaged("inline assembly is used as a constant")),
            Some(_) => Ok(value),
            None => Err(damaged(
                "a constant contains itself, or a value that is not constant",
            )),
        }
    }

    pub fn global(&self, number: u64) -> Result<Global> {
        let value = self
            .module
            .value(numbered(&self.values, number, "value")?.raw);
        value
            .as_global()
            .ok_or_else(|| damaged("a global was expected"))
    }

    pub fn read_constants(&mut self, block: Block) -> Result<()> {
        let mut deferred = Deferred {
            first: self.values.len(),
            records: Vec::new(),
            depth: 0,
        };
        let mut ty = Type::I32;
        self.stream.for_each_record(block, |mut record| {
            if record.code == code::SET_TYPE {
                ty = self.tables.value_type(record.operands.take()?)?;
                return require(
                    typing::is_first_class(self.module, ty),
                    "a constant has a function type",
                );
            }
            let leaf = self.leaf(record.code, record.operands, ty, record.position)?;
            if leaf.is_none() {
                let compound = Compound {
                    code: record.code,
                    operands: record.operands.rest().into(),
                    position: record.position,
                };
                deferred
                    .records
                    .resize_with(self.values.len() - deferred.first, || None);
                deferred.records.push(Some(compound));
            }
            let raw = leaf.map_or(UNMADE, |constant| constant.raw);
            self.values.push(NumberedValue { raw, ty });
            Ok(())
        })?;
        for index in 0..deferred.records.len() {
            self.make_deferred(index, &mut deferred)?;
        }
        Ok(())
    }

    /// Makes the block's value with this index, unless that has been done.
    fn make_deferred(&mut self, index: usize, deferred: &mut Deferred) -> Result<()> {
        let Some(record) = deferred.records.get_mut(index).and_then(Option::take) else {
            return Ok(());
        };
        if deferred.depth == MAX_NESTING {
            return Err(past_limit(format!(
                "a constant is nested more than {MAX_NESTING} deep"
            )))
            .at(record.position);
        }
        let number = deferred.first + index;
        let ty = self.values[number].ty;
        deferred.depth += 1;
        let constant = self
            .compound(record.code, Operands::new(&record.operands), ty, deferred)
            .at(record.position)?;
        deferred.depth -= 1;

        let extent_of = |part: Value| self.extents.get(&part.raw).copied().unwrap_or(Extent::LEAF);
        let parts = self.module.constant_operands(constant).map(extent_of);
        let extent = Extent::around(parts, MAX_EXPANDED_CONSTANT_PARTS).at(record.position)?;
        self.extents.insert(constant.raw, extent);
        self.values[number].raw = constant.raw;
        Ok(())
    }

    /// The constant with this number, as a part of another. It is made now if need be.
    pub fn part(&mut self, number: u64, deferred: &mut Deferred) -> Result<Value> {
        if let Some(index) = (number as usize).checked_sub(deferred.first) {
            self.make_deferred(index, deferred)?;
        }
        Ok(self.module.value(self.constant(number)?.raw))
    }

    /// The constant of a record, unless it is made of others that may not be defined yet.
    fn leaf(
        &mut self,
        code: u64,
        mut operands: Operands<'_>,
        ty: Type,
        position: usize,
    ) -> Result<Option<Value>> {
        let module = self.module;
        let constant = match code {
            code::ZERO => module.zero(ty),
            code::UNDEF => module.undef(ty),
            code::POISON => module.poison(ty),
            code::INT | code::WIDE_INT | code::FLOAT => self.number(code, operands, ty)?,
            code::STRING => module.bytes(operands.take_text()),
            code::C_STRING => module.bytes([&operands.take_text()[..], &[0]].concat()),
            code::DATA => {
                let element = module
                    .element_type(ty, 0)
                    .ok_or_else(|| damaged("data has no elements"))?;
                let elements = operands
                    .rest()
                    .iter()
                    .map(|&bits| self.data_element(element, bits));
                self.aggregate(ty, elements.collect::<Result<_>>()?)?
            }
            code::INLINE_ASM => self.inline_asm(operands)?,
            code::BLOCK_ADDRESS | code::DSO_LOCAL_EQUIVALENT | code::NO_CFI => {
                self.about_global(code, operands, position)?
            }
            _ => return Ok(None),
        };
        require(
            module.type_of(constant) == ty,
            "a constant has another type than its block says",
        )?;
        Ok(Some(constant))
    }

    /// An integer or a float, which for a vector type stands in every lane.
    #[inline]
    fn number(&self, code: u64, mut operands: Operands<'_>, ty: Type) -> Result<Value> {
        let module = self.module;
        let scalar = module.scalar_type(ty);
        let number = match (code, module.type_kind(scalar)) {
            (code::INT, TypeKind::Int(_)) => module.int(scalar, decode_signed(operands.take()?)),
            (code::WIDE_INT, TypeKind::Int(bits)) => {
                module.big_int(scalar, decode_wide(operands.rest(), bits, true)?)
            }
            (code::FLOAT, TypeKind::Float(kind)) => {
                let first = u128::from(operands.take()?);
                let second = u128::from(operands.take_or_zero());
                // The 80-bit format has its upper 64 bits first.
                let bits = if kind == FloatKind::X86Fp80 {
                    first << 16 | second & 0xffff
                } else {
                    second << 64 | first
                };
                module.float_from_bits(scalar, bits)
            }
            _ => return Err(damaged("a number has a type of another kind")),
        };
        Ok(if scalar == ty {
            number
        } else {
            module.intern_constant(ty, ConstantData::Splat(number))
        })
    }

    fn data_element(&self, ty: Type, bits: u64) -> Result<Value> {
        match self.module.type_kind(ty) {
            TypeKind::Int(..=64) => Ok(self.module.int(ty, bits as i64)),
            TypeKind::Float(kind) if kind.bits() <= 64 => {
                Ok(self.module.float_from_bits(ty, bits.into()))
            }
            _ => Err(damaged("data has elements that are not numbers")),
        }
    }

    pub fn aggregate(&self, ty: Type, elements: Vec<Value>) -> Result<Value> {
        let module = self.module;
        if let Some(fault) = typing::aggregate_fault(
            module,
            ty,
            elements.iter().map(|&element| module.type_of(element)),
        ) {
            return Err(damaged(fault));
        }
        Ok(module.intern_constant(ty, ConstantData::Aggregate(elements.into())))
    }

    /// Whether the file's release prints a vector with this in every lane as a `splat`.
    pub fn prints_as_splat(&self, lane: Value) -> bool {
        self.module.is_number(lane) && self.module.release >= PRINTED_SPLATS
    }

    fn inline_asm(&self, mut operands: Operands<'_>) -> Result<Value> {
        // Each call states the type again.
        let _function_type = operands.take()?;
        let flags = FlagBits::INLINE_ASM.decode(operands.take()?);
        let mut take_string = || -> Result<_> {
            let length = operands.take()?;
            Ok(Operands::new(operands.take_many(length)?).take_text())
        };
        Ok(self
            .module
            .inline_asm(take_string()?, take_string()?, flags))
    }

    /// `blockaddress`, `dso_local_equivalent` or `no_cfi`.
    fn about_global(
        &mut self,
        code: u64,
        mut operands: Operands<'_>,
        position: usize,
    ) -> Result<Value> {
        let _global_type = operands.take()?;
        let global = self.global(operands.take()?)?;
        let ty = self.module.type_of(global);
        let data = match code {
            code::DSO_LOCAL_EQUIVALENT => ConstantData::DsoLocalEquivalent(global),
            code::NO_CFI => ConstantData::NoCfi(global),
            _ => {
                let block = WrittenName::Number(operands.take_u32()?);
                let address = BlockAddress::new(self.module, ty, global, block, position);
                let constant = address.constant;
                self.block_addresses.push(address);
                return Ok(constant);
            }
        };
        Ok(self.module.intern_constant(ty, data))
    }
}
