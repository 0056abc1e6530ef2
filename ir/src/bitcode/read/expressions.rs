//! Reading the constants that are made of others: aggregates, `ptrauth` and constant expressions.

use super::Decoder;
use super::constants::Deferred;
use crate::bitcode::bitstream::Operands;
use crate::bitcode::codes::constant as code;
use crate::bitcode::encoding::{
    PREDICATES, decode_flags, decode_int_width, decode_offsets, operator,
};
use crate::bitcode::problem::{Result, damaged, require, unknown};
use crate::model::constant::{ConstantData, InRange};
use crate::model::function::Header;
use crate::model::handle::Raw;
use crate::model::opcode::AsConstant;
use crate::model::typing;
use crate::{Constant, Expression, Flags, Opcode, Type, Value};

/// A constant expression whose operands are still numbers.
struct Outline {
    header: Header,
    source_type: Option<Type>,
    operands: Vec<u64>,
    in_range: InRange,
}

impl Outline {
    fn new(opcode: Opcode, ty: Type, operands: &[u64]) -> Self {
        Self {
            header: Header::new(opcode, ty),
            source_type: None,
            operands: operands.to_vec(),
            in_range: InRange::Absent,
        }
    }
}

impl Decoder<'_> {
    pub fn compound(
        &mut self,
        code: u64,
        operands: Operands<'_>,
        ty: Type,
        deferred: &mut Deferred,
    ) -> Result<Value> {
        let module = self.module;
        match code {
            code::AGGREGATE => {
                let elements = self.parts(operands.rest(), deferred)?;
                self.aggregate(ty, elements)
            }
            code::PTR_AUTH | code::PTR_AUTH_WITH_SYMBOL => {
                let mut parts = self.parts(operands.rest(), deferred)?;
                let typed = Vec::from_iter(parts.iter().map(|&part| (part, module.type_of(part))));
                require(
                    typing::are_ptrauth_operands(module, ty, &typed),
                    "a `ptrauth` has other operands",
                )?;
                // The pointer and the key are always printed, and the others up to the last that is
                // not null.
                while let [_, _, .., last] = parts[..]
                    && last == module.zero(module.type_of(last))
                {
                    parts.pop();
                }
                Ok(module.intern_constant(ty, ConstantData::PtrAuth(parts.into())))
            }
            _ => {
                let outline = self.outline(code, operands, ty)?;
                let operands = self.parts(&outline.operands, deferred)?;
                self.expression(outline, operands, ty)
            }
        }
    }

    fn parts(&mut self, numbers: &[u64], deferred: &mut Deferred) -> Result<Vec<Value>> {
        numbers
            .iter()
            .map(|&number| self.part(number, deferred))
            .collect()
    }

    /// Operands know their types, so those that a record repeats are passed over.
    #[inline(never)]
    fn outline(&self, code: u64, operands: Operands<'_>, ty: Type) -> Result<Outline> {
        let outline = |opcode, operands: &[u64]| Outline::new(opcode, ty, operands);
        Ok(match (code, operands.rest()) {
            (code::BINARY, &[operator_code, lhs, rhs, ref flags @ ..]) => {
                let is_float = self.module.scalar_type(ty).is_float();
                let opcode = operator(operator_code, |opcode| {
                    opcode.is_binary() && opcode.is_float_binary() == is_float
                })?;
                let mut outline = outline(opcode, &[lhs, rhs]);
                outline.header.flags = decode_flags(opcode, Operands::new(flags).take_or_zero())?;
                outline
            }
            (code::CAST, &[operator_code, _, value]) => {
                outline(operator(operator_code, Opcode::is_cast)?, &[value])
            }
            (code::NEGATE, &[0, value]) => outline(Opcode::FNeg, &[value]),
            (code::SELECT, &[condition, if_true, if_false]) => {
                outline(Opcode::Select, &[condition, if_true, if_false])
            }
            (code::EXTRACT_ELEMENT, &[_, vector, _, index]) => {
                outline(Opcode::ExtractElement, &[vector, index])
            }
            (code::INSERT_ELEMENT, &[vector, element, _, index]) => {
                outline(Opcode::InsertElement, &[vector, element, index])
            }
            (code::SHUFFLE, &[first, second, mask])
            | (code::RESIZING_SHUFFLE, &[_, first, second, mask]) => {
                outline(Opcode::ShuffleVector, &[first, second, mask])
            }
            (code::COMPARE, &[_, lhs, rhs, predicate]) => {
                let (opcode, predicate) = PREDICATES.member(predicate)?;
                let mut outline = outline(opcode, &[lhs, rhs]);
                outline.header.variant = predicate as u8;
                outline
            }
            (
                code::PLAIN_GEP
                | code::IN_BOUNDS_GEP
                | code::GEP_WITH_RANGE_INDEX
                | code::GEP
                | code::GEP_WITH_RANGE,
                _,
            ) => self.gep_outline(code, operands, ty)?,
            _ => return Err(unknown("constant record of this length", code)),
        })
    }

    fn gep_outline(&self, code: u64, mut operands: Operands<'_>, ty: Type) -> Result<Outline> {
        let mut outline = Outline::new(Opcode::GetElementPtr, ty, &[]);
        let source_type = self.tables.value_type(operands.take()?)?;
        outline.source_type = Some(source_type);
        outline.header.detail = source_type.id.0;
        outline.header.flags = match code {
            code::PLAIN_GEP => Flags::NONE,
            code::IN_BOUNDS_GEP => Flags::IN_BOUNDS,
            code::GEP_WITH_RANGE_INDEX => {
                let word = operands.take_u32()?;
                outline.in_range = InRange::Operand(1 + (word >> 1) as usize);
                decode_flags(Opcode::GetElementPtr, (word & 1).into())?
            }
            _ => decode_flags(Opcode::GetElementPtr, operands.take()?)?,
        };
        if code == code::GEP_WITH_RANGE {
            let bits = decode_int_width(operands.take()?)?;
            let (start, end) = decode_offsets(&mut operands, bits)?;
            outline.in_range = InRange::Bytes(start, end);
        }
        let (pairs @ [_, ..], []) = operands.rest().as_chunks() else {
            return Err(damaged("a constant `getelementptr` lacks an operand"));
        };
        outline.operands = pairs.iter().map(|&[_, value]| value).collect();
        Ok(outline)
    }

    #[inline(never)]
    fn expression(&self, outline: Outline, operands: Vec<Value>, ty: Type) -> Result<Value> {
        let module = self.module;
        let Outline {
            header,
            source_type,
            in_range,
            ..
        } = outline;
        let opcode = header.opcode;
        require(
            opcode.as_constant() != AsConstant::Never,
            "a constant has an operator that none can have",
        )?;
        let raw: Vec<Raw> = operands.iter().map(|operand| operand.raw).collect();
        let result = typing::result_type(
            module,
            &header,
            &raw,
            |at| module.type_of(operands[at]),
            Type::VOID,
        );
        if result.ok() != Some(ty) {
            return Err(damaged(format!(
                "the operands of a constant `{opcode}` do not suit its type"
            )));
        }
        let expression = Expression {
            header,
            source_type,
            operands: operands.into(),
            in_range,
        };
        let data = match self.splatted_lane(&expression) {
            Some(lane) if self.prints_as_splat(lane) => ConstantData::Splat(lane),
            _ => ConstantData::Expression(Box::new(expression)),
        };
        Ok(module.intern_constant(ty, data))
    }

    /// A scalable vector has no list of lanes, so its splat is written as a shuffle:
    /// `shufflevector (insertelement (poison, lane, 0), poison, zeroinitializer)`.
    fn splatted_lane(&self, shuffle: &Expression) -> Option<Value> {
        let constant = |value| self.module.constant(value);
        let (Opcode::ShuffleVector, &[inserted, _, mask]) = (shuffle.opcode(), shuffle.operands())
        else {
            return None;
        };
        let Constant::Expression(insert) = constant(inserted)? else {
            return None;
        };
        let (Opcode::InsertElement, &[_, lane, index]) = (insert.opcode(), insert.operands())
        else {
            return None;
        };
        (constant(mask)? == Constant::Zero && constant(index)? == Constant::Int(0)).then_some(lane)
    }
}
