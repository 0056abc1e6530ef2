//! Reading instructions.
//!
//! Each function here takes the numbers of one record, hands the operands to the assembler in the
//! order in which they are stored, and returns the header. As in text, typing rules are left to the
//! verifier, unless the type of the result depends on them.

use super::body::BodyDecoder;
use crate::bitcode::bitstream::Operands;
use crate::bitcode::codes::function as code;
use crate::bitcode::encoding::{
    ORDERINGS, PREDICATES, RMW_OPERATIONS, alloca_word, decode_address_space, decode_alignment,
    decode_flags, decode_signed, operator,
};
use crate::bitcode::problem::{Result, damaged, require, unknown};
use crate::model::function::Header;
use crate::model::typing;
use crate::{Flags, Opcode, Type, TypeKind};
use smallvec::SmallVec;

fn flag_if(is_set: u64, flag: Flags) -> Flags {
    if is_set != 0 { flag } else { Flags::NONE }
}

/// A header with the flags that end the record, if it has any.
#[inline]
fn with_flags(opcode: Opcode, ty: Type, operands: &mut Operands<'_>) -> Result<Header> {
    let mut header = Header::new(opcode, ty);
    header.flags = decode_flags(opcode, operands.take_or_zero())?;
    Ok(header)
}

impl BodyDecoder<'_> {
    #[inline]
    pub fn instruction(&mut self, code: u64, operands: &mut Operands<'_>) -> Result<Header> {
        match code {
            code::LOAD | code::ATOMIC_LOAD => self.load(code == code::ATOMIC_LOAD, operands),
            code::STORE | code::ATOMIC_STORE => self.store(code == code::ATOMIC_STORE, operands),
            code::ALLOCA => self.alloca(operands),
            code::GEP => self.get_element_ptr(operands),
            code::BINARY => self.binary(operands),
            code::CAST => self.cast(operands),
            code::COMPARE => self.comparison(operands),
            code::NEGATE => {
                let ty = self.push_typed(operands)?;
                require(operands.take()? == 0, "a unary operator is not `fneg`")?;
                with_flags(Opcode::FNeg, ty, operands)
            }
            code::FREEZE => Ok(Header::new(Opcode::Freeze, self.push_typed(operands)?)),
            code::SELECT => self.select(operands),
            code::PHI => self.phi(operands),
            code::CALL => self.call(operands),
            code::INVOKE => self.invoke(operands),
            code::CALL_BR => self.call_br(operands),
            code::VA_ARG => {
                self.push_type_and_value(operands)?;
                Ok(Header::new(Opcode::VaArg, self.take_type(operands)?))
            }
            code::EXTRACT_ELEMENT => self.vector_operation(Opcode::ExtractElement, operands),
            code::INSERT_ELEMENT => self.vector_operation(Opcode::InsertElement, operands),
            code::SHUFFLE => self.vector_operation(Opcode::ShuffleVector, operands),
            code::EXTRACT_VALUE => self.member_operation(Opcode::ExtractValue, operands),
            code::INSERT_VALUE => self.member_operation(Opcode::InsertValue, operands),
            code::FENCE => self.with_ordering(Header::new(Opcode::Fence, Type::VOID), operands),
            code::CMP_XCHG => self.compare_exchange(operands),
            code::ATOMIC_RMW => self.atomic_rmw(operands),
            code::LANDING_PAD => self.landing_pad(operands),
            code::CATCH_SWITCH => self.catch_switch(operands),
            code::CATCH_PAD => self.funclet_pad(Opcode::CatchPad, operands),
            code::CLEANUP_PAD => self.funclet_pad(Opcode::CleanupPad, operands),
            _ => Ok(Header::new(
                self.plain_terminator(code, operands)?,
                Type::VOID,
            )),
        }
    }

    /// The terminators that are no more than their opcode and operands.
    #[inline]
    fn plain_terminator(&mut self, code: u64, operands: &mut Operands<'_>) -> Result<Opcode> {
        Ok(match code {
            code::BR => {
                let if_true = operands.take()?;
                let if_false = operands.take_optional();
                if if_false.is_some() {
                    self.push_value(operands, Type::I1)?;
                }
                self.push_block(if_true)?;
                self.push_blocks(if_false.as_slice())?;
                Opcode::Br
            }
            code::RET => {
                if !operands.is_empty() {
                    self.push_typed(operands)?;
                }
                Opcode::Ret
            }
            code::SWITCH => {
                self.push_type_and_value(operands)?;
                self.push_block(operands.take()?)?;
                while let Some(case) = operands.take_optional() {
                    self.assembler
                        .push_operand(self.decoder.constant(case)?.raw);
                    self.push_block(operands.take()?)?;
                }
                Opcode::Switch
            }
            code::INDIRECT_BR => {
                self.push_type_and_value(operands)?;
                self.push_blocks(operands.take_rest())?;
                Opcode::IndirectBr
            }
            code::RESUME => {
                self.push_typed(operands)?;
                Opcode::Resume
            }
            code::CATCH_RET => {
                self.push_value(operands, Type::TOKEN)?;
                self.push_block(operands.take()?)?;
                Opcode::CatchRet
            }
            code::CLEANUP_RET => {
                self.push_value(operands, Type::TOKEN)?;
                self.push_blocks(operands.take_optional().as_slice())?;
                Opcode::CleanupRet
            }
            code::UNREACHABLE => Opcode::Unreachable,
            _ => return Err(unknown("function record", code)),
        })
    }

    #[inline]
    fn take_type(&self, operands: &mut Operands<'_>) -> Result<Type> {
        self.decoder.tables.value_type(operands.take()?)
    }

    fn push_type_and_value(&mut self, operands: &mut Operands<'_>) -> Result<()> {
        let ty = self.take_type(operands)?;
        self.push_value(operands, ty)
    }

    #[inline]
    pub fn push_blocks(&mut self, numbers: &[u64]) -> Result<()> {
        numbers
            .iter()
            .try_for_each(|&number| self.push_block(number))
    }

    /// Adds an ordering and a sync scope, and for `cmpxchg` the ordering on failure.
    fn with_ordering(&self, mut header: Header, operands: &mut Operands<'_>) -> Result<Header> {
        let ordering = ORDERINGS.member(operands.take()?)?;
        header.detail = self.decoder.tables.sync_scope(operands.take()?)?;
        let failure = match header.opcode {
            Opcode::CmpXchg => Some(ORDERINGS.member(operands.take()?)?),
            _ => None,
        };
        header.set_orderings(ordering, failure);
        Ok(header)
    }

    /// Gives the instruction the type that follows from those of its operands by the typing rules.
    fn typed_by_rules(&mut self, mut header: Header, types: &[Type]) -> Result<Header> {
        let module = self.decoder.module;
        match typing::result_type(
            module,
            &header,
            self.assembler.operands(),
            |at| types[at],
            Type::VOID,
        ) {
            Ok(ty) => header.ty = ty.id,
            Err(mismatch) => {
                let problem = mismatch.message(|at| format!("operand {at}"));
                return Err(damaged(format!("invalid `{}`: {problem}", header.opcode)));
            }
        }
        Ok(header)
    }

    #[inline]
    fn load(&mut self, is_atomic: bool, operands: &mut Operands<'_>) -> Result<Header> {
        self.push_typed(operands)?;
        let header = Header::new(Opcode::Load, self.take_type(operands)?);
        self.memory_access(header, is_atomic, operands)
    }

    #[inline]
    fn store(&mut self, is_atomic: bool, operands: &mut Operands<'_>) -> Result<Header> {
        let pointer = self.take_typed(operands)?;
        self.push_typed(operands)?;
        self.assembler.push_operand(pointer.raw);
        self.memory_access(Header::new(Opcode::Store, Type::VOID), is_atomic, operands)
    }

    #[inline]
    fn memory_access(
        &self,
        mut header: Header,
        is_atomic: bool,
        operands: &mut Operands<'_>,
    ) -> Result<Header> {
        header.set_align(decode_alignment(operands.take()?)?);
        header.flags = flag_if(operands.take()?, Flags::VOLATILE);
        if is_atomic {
            self.with_ordering(header, operands)
        } else {
            Ok(header)
        }
    }

    fn alloca(&mut self, operands: &mut Operands<'_>) -> Result<Header> {
        let allocated = self.take_type(operands)?;
        let count_type = self.take_type(operands)?;
        let count = self.value(operands.take_u32()?, count_type);
        self.assembler.push_operand(count);
        let word = operands.take()?;
        require(
            word & alloca_word::HAS_ALLOCATED_TYPE != 0,
            "an `alloca` does not state its type",
        )?;
        let address_space = match operands.take_optional() {
            Some(number) => decode_address_space(number)?,
            None => self.decoder.module.layout.alloca_address_space(),
        };

        let mut header = Header::new(Opcode::Alloca, Type::pointer(address_space));
        header.detail = allocated.id.0;
        header.flags = flag_if(word & alloca_word::IN_ALLOCA, Flags::IN_ALLOCA)
            | flag_if(word & alloca_word::SWIFT_ERROR, Flags::SWIFT_ERROR);
        header.set_align(decode_alignment(alloca_word::alignment(word))?);
        Ok(header)
    }

    #[inline]
    fn get_element_ptr(&mut self, operands: &mut Operands<'_>) -> Result<Header> {
        let module = self.decoder.module;
        let flags = decode_flags(Opcode::GetElementPtr, operands.take()?)?;
        let source_type = self.decoder.tables.ty(operands.take()?)?;
        require(
            source_type != Type::VOID,
            "a `getelementptr` indexes `void`",
        )?;
        let mut ty = self.push_typed(operands)?;
        while !operands.is_empty() {
            // A vector of indices makes a vector of pointers.
            let index = self.push_typed(operands)?;
            if !index.is_int() && ty.is_pointer() {
                ty = module.shaped(ty, module.vector_shape(index));
            }
        }
        let mut header = Header::new(Opcode::GetElementPtr, ty);
        header.flags = flags;
        header.detail = source_type.id.0;
        Ok(header)
    }

    /// `add` and `fadd` have the same number, and the type tells them apart.
    fn binary(&mut self, operands: &mut Operands<'_>) -> Result<Header> {
        let ty = self.push_typed(operands)?;
        self.push_value(operands, ty)?;
        let is_float = self.decoder.module.scalar_type(ty).is_float();
        let opcode = operator(operands.take()?, |opcode| {
            opcode.is_binary() && opcode.is_float_binary() == is_float
        })?;
        with_flags(opcode, ty, operands)
    }

    fn cast(&mut self, operands: &mut Operands<'_>) -> Result<Header> {
        self.push_typed(operands)?;
        let ty = self.take_type(operands)?;
        let opcode = operator(operands.take()?, Opcode::is_cast)?;
        with_flags(opcode, ty, operands)
    }

    fn comparison(&mut self, operands: &mut Operands<'_>) -> Result<Header> {
        let module = self.decoder.module;
        let compared = self.push_typed(operands)?;
        self.push_value(operands, compared)?;
        let (opcode, predicate) = PREDICATES.member(operands.take()?)?;
        let mut header = with_flags(
            opcode,
            module.shaped(Type::I1, module.vector_shape(compared)),
            operands,
        )?;
        header.variant = predicate as u8;
        Ok(header)
    }

    fn select(&mut self, operands: &mut Operands<'_>) -> Result<Header> {
        let ty = self.push_typed(operands)?;
        self.push_value(operands, ty)?;
        self.push_typed(operands)?;
        // The condition is last in the record.
        self.assembler.operands().rotate_right(1);
        with_flags(Opcode::Select, ty, operands)
    }

    fn phi(&mut self, operands: &mut Operands<'_>) -> Result<Header> {
        let ty = self.take_type(operands)?;
        // Values on back edges lie ahead, so these distances have a sign. A number left over is the
        // flags.
        while operands.rest().len() >= 2 {
            let number = self.absolute(decode_signed(operands.take()?) as u64);
            let value = self.value(number, ty);
            self.assembler.push_operand(value);
            self.push_block(operands.take()?)?;
        }
        with_flags(Opcode::Phi, ty, operands)
    }

    fn vector_operation(&mut self, opcode: Opcode, operands: &mut Operands<'_>) -> Result<Header> {
        let vector = self.push_typed(operands)?;
        let mut types = SmallVec::<[Type; 3]>::from_elem(vector, 1);
        // The type of the middle operand follows from the first, and is not written.
        let middle = match opcode {
            Opcode::InsertElement => Some(self.decoder.module.scalar_type(vector)),
            Opcode::ShuffleVector => Some(vector),
            _ => None,
        };
        if let Some(ty) = middle {
            self.push_value(operands, ty)?;
            types.push(ty);
        }
        types.push(self.push_typed(operands)?);
        self.typed_by_rules(Header::new(opcode, Type::VOID), &types)
    }

    fn member_operation(&mut self, opcode: Opcode, operands: &mut Operands<'_>) -> Result<Header> {
        let mut types = [self.push_typed(operands)?, Type::VOID];
        if opcode == Opcode::InsertValue {
            types[1] = self.push_typed(operands)?;
        }
        let mut indices = SmallVec::<[u32; 4]>::new();
        while !operands.is_empty() {
            indices.push(operands.take_u32()?);
        }
        let mut header = Header::new(opcode, Type::VOID);
        header.detail = self.decoder.module.index_lists.intern_slice(&indices);
        self.typed_by_rules(header, &types)
    }

    fn compare_exchange(&mut self, operands: &mut Operands<'_>) -> Result<Header> {
        let pointer = self.push_typed(operands)?;
        let ty = self.push_typed(operands)?;
        self.push_value(operands, ty)?;
        let volatile = flag_if(operands.take()?, Flags::VOLATILE);
        let mut header = self.with_ordering(Header::new(Opcode::CmpXchg, Type::VOID), operands)?;
        header.flags = volatile | flag_if(operands.take()?, Flags::WEAK);
        header.set_align(decode_alignment(operands.take_or_zero())?);
        self.typed_by_rules(header, &[pointer, ty, ty])
    }

    fn atomic_rmw(&mut self, operands: &mut Operands<'_>) -> Result<Header> {
        let types = [self.push_typed(operands)?, self.push_typed(operands)?];
        let mut header = Header::new(Opcode::AtomicRmw, Type::VOID);
        header.variant = RMW_OPERATIONS.member(operands.take()?)? as u8;
        header.flags = flag_if(operands.take()?, Flags::VOLATILE);
        header = self.with_ordering(header, operands)?;
        header.set_align(decode_alignment(operands.take_or_zero())?);
        self.typed_by_rules(header, &types)
    }

    fn landing_pad(&mut self, operands: &mut Operands<'_>) -> Result<Header> {
        let mut header = Header::new(Opcode::LandingPad, self.take_type(operands)?);
        header.flags = flag_if(operands.take()?, Flags::CLEANUP);
        for _ in 0..operands.take()? {
            let is_filter = operands.take()? != 0;
            let clause = self.push_typed(operands)?;
            let is_array = matches!(
                self.decoder.module.type_kind(clause),
                TypeKind::Array { .. }
            );
            require(
                is_filter == is_array,
                "a clause of a `landingpad` has the wrong type",
            )?;
        }
        Ok(header)
    }

    fn catch_switch(&mut self, operands: &mut Operands<'_>) -> Result<Header> {
        let mut header = Header::new(Opcode::CatchSwitch, Type::TOKEN);
        self.push_value(operands, Type::TOKEN)?;
        let handler_count = operands.take()?;
        let handlers = operands.take_many(handler_count)?;
        require(!handlers.is_empty(), "a `catchswitch` has no handler")?;
        if let Some(unwind_target) = operands.take_optional() {
            header.flags = Flags::UNWIND;
            self.push_block(unwind_target)?;
        }
        self.push_blocks(handlers)?;
        Ok(header)
    }

    fn funclet_pad(&mut self, opcode: Opcode, operands: &mut Operands<'_>) -> Result<Header> {
        self.push_value(operands, Type::TOKEN)?;
        for _ in 0..operands.take()? {
            self.push_typed(operands)?;
        }
        Ok(Header::new(opcode, Type::TOKEN))
    }
}
