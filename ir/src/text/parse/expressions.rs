//! Reading constant expressions, such as `ptrtoint (ptr @g to i64)`.

use super::Reader;
use super::constants::Typed;
use super::dialect::Clue;
use crate::diagnostic::{Code, Result};
use crate::model::constant::{ConstantData, InRange};
use crate::model::function::Header;
use crate::model::handle::Raw;
use crate::model::opcode::AsConstant;
use crate::model::typing;
use crate::{Expression, Opcode, Type, Value};
use smallvec::SmallVec;

impl Reader<'_> {
    /// A constant expression, and its type.
    pub fn expression(&mut self) -> Result<(Value, Type)> {
        let module = self.module;
        let start = self.at;
        let opcode = self.expect_keyword("a value", Opcode::from_keyword)?;
        match opcode.as_constant() {
            AsConstant::Never => return Err(self.not_an_expression(opcode, start)),
            AsConstant::Until(last) => {
                self.log
                    .clues
                    .add("this constant expression", Clue::Until(last), start)
            }
            AsConstant::Always => {}
        }
        let mut header = Header {
            flags: self.flags(opcode),
            ..Header::new(opcode, Type::VOID)
        };
        if matches!(opcode, Opcode::ICmp | Opcode::FCmp) {
            header.variant = self.predicate(opcode)?;
        }
        let is_gep = opcode == Opcode::GetElementPtr;
        let mut in_range = InRange::Absent;
        if is_gep && self.eat_word("inrange") {
            in_range = self.in_range_bytes(start)?;
        }
        if self.peek() != b'(' {
            return Err(self.not_an_expression(opcode, start));
        }
        self.expect(b'(')?;
        let mut source_type = None;
        if is_gep {
            let source = self.source_type(opcode)?;
            source_type = Some(source);
            header.detail = source.id.0;
        }
        let mut operands = SmallVec::<[Typed; 4]>::new();
        while operands.is_empty() || self.eat(b',') {
            if is_gep
                && !operands.is_empty()
                && in_range == InRange::Absent
                && self.eat_word("inrange")
            {
                self.log
                    .clues
                    .add("`inrange` on an index", Clue::Until(18), start);
                in_range = InRange::Operand(operands.len());
            }
            operands.push(self.typed_constant()?);
        }
        if opcode.is_cast() {
            self.expect_word("to")?;
            header.ty = self.ty()?.id;
        }
        self.check_operand_count(opcode, operands.len(), start)?;
        self.expect(b')')?;
        let ty = self.result_type(&header, &operands, start)?;
        header.ty = ty.id;
        let operands = operands
            .iter()
            .map(|operand| module.value(operand.raw))
            .collect();
        let expression = Expression {
            header,
            source_type,
            operands,
            in_range,
        };
        Ok((
            module.intern_constant(ty, ConstantData::Expression(Box::new(expression))),
            ty,
        ))
    }

    /// The `(low, high)` after `inrange`, in the expression at `start`.
    fn in_range_bytes(&mut self, start: usize) -> Result<InRange> {
        let (low, high) = self.byte_range()?;
        if low >= high {
            return Err(self
                .error(Code::InvalidConstant, start, "`inrange` is empty")
                .help("give an end above the start"));
        }
        Ok(InRange::Bytes(low, high))
    }

    fn check_operand_count(&self, opcode: Opcode, given: usize, start: usize) -> Result<()> {
        let wanted = match opcode {
            Opcode::GetElementPtr => given,
            Opcode::Select | Opcode::InsertElement | Opcode::ShuffleVector => 3,
            _ if opcode.is_cast() || opcode == Opcode::FNeg => 1,
            _ => 2,
        };
        if given == wanted {
            return Ok(());
        }
        let message = format!("`{opcode}` has {wanted} operands, not {given}");
        Err(self
            .error(Code::InvalidConstant, start, message)
            .help("give each operand with its type"))
    }

    /// Applies the typing rules to what starts at `start`, using the types that its operands were
    /// written with.
    pub fn result_type(&self, header: &Header, operands: &[Typed], start: usize) -> Result<Type> {
        let raw: SmallVec<[Raw; 8]> = operands.iter().map(|operand| operand.raw).collect();
        typing::result_type(self.module, header, &raw, |at| operands[at].ty, Type::VOID).map_err(
            |mismatch| {
                let place = self.token(mismatch.operand.map_or(start, |at| operands[at].start));
                let error = mismatch.diagnostic(header.opcode, |_| self.quote(place.clone()));
                error.label(crate::Site::Source(place), "")
            },
        )
    }
}
