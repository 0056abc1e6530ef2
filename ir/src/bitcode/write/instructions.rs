//! Writing instructions. Each function here puts the numbers of one record together, and returns
//! its code.

use super::body::InstructionEncoder;
use super::constants::GEP_FLAGS;
use super::numbering::number_in;
use super::{Encoder, inexpressible};
use crate::bitcode::codes::function as code;
use crate::bitcode::encoding::{
    FlagBits, ORDERINGS, PREDICATES, RMW_OPERATIONS, alloca_word, encode_alignment, encode_signed,
};
use crate::diagnostic::Result;
use crate::model::function::Header;
use crate::model::handle::Raw;
use crate::model::opcode::{cast, float_binary, integer_binary};
use crate::{Flags, Opcode, TypeKind};

impl Encoder<'_> {
    /// The word of flags of an operation or a call. This also checks that the target has the
    /// operation.
    #[inline]
    pub fn flags_word(self, header: &Header) -> Result<u64> {
        let opcode = header.opcode;
        let mut flags = header.flags & Flags::PUBLIC;
        self.target
            .require(opcode.meaning().first_release, format_args!("`{opcode}`"))?;
        if flags.is_empty() {
            return Ok(0);
        }
        // `inbounds` implies `nusw`, and a release that has both writes both.
        if flags.contains(Flags::IN_BOUNDS) {
            flags = flags - Flags::NUSW;
        }
        self.target.require(
            opcode.first_release_with(flags),
            format_args!("`{opcode} {flags}`"),
        )?;
        if flags.contains(Flags::IN_BOUNDS) && self.target.has(GEP_FLAGS) {
            flags = flags | Flags::NUSW;
        }
        Ok(FlagBits::of(opcode).encode(flags))
    }
}

impl InstructionEncoder<'_> {
    #[inline]
    pub fn fill_instruction(&mut self, header: &Header, operands: &[Raw]) -> Result<u64> {
        Ok(match header.opcode {
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => self.call(header, operands)?,
            integer_binary!() | float_binary!() => {
                self.push_pair(operands);
                self.push_operator(header)?;
                code::BINARY
            }
            cast!() => {
                self.push_typed(operands[0]);
                self.push_result_type(header);
                self.push_operator(header)?;
                code::CAST
            }
            Opcode::ICmp | Opcode::FCmp => self.comparison(header, operands)?,
            Opcode::FNeg => {
                self.push_typed(operands[0]);
                self.record.push(0);
                self.push_optional_flags(header)?;
                code::NEGATE
            }
            Opcode::Select => {
                self.push_pair(&operands[1..]);
                self.push_typed(operands[0]);
                self.push_optional_flags(header)?;
                code::SELECT
            }
            Opcode::Phi => self.phi(header, operands)?,
            Opcode::Alloca => self.alloca(header, operands[0]),
            Opcode::Load => {
                self.push_typed(operands[0]);
                self.push_result_type(header);
                self.memory_access(header, code::LOAD, code::ATOMIC_LOAD)
            }
            Opcode::Store => {
                self.push_typed(operands[1]);
                self.push_typed(operands[0]);
                self.memory_access(header, code::STORE, code::ATOMIC_STORE)
            }
            Opcode::GetElementPtr => {
                self.record.push(self.encoder.flags_word(header)?);
                self.push_type(self.encoder.module.ty(header.source_type()));
                self.all_typed(operands, code::GEP)
            }
            Opcode::Fence => {
                self.push_ordering(header);
                code::FENCE
            }
            Opcode::CmpXchg => self.compare_exchange(header, operands),
            Opcode::AtomicRmw => self.atomic_rmw(header, operands)?,
            Opcode::VaArg => {
                self.push_type_and_value(operands[0]);
                self.push_result_type(header);
                code::VA_ARG
            }
            Opcode::Freeze => self.all_typed(operands, code::FREEZE),
            Opcode::ExtractElement => self.all_typed(operands, code::EXTRACT_ELEMENT),
            Opcode::InsertElement => self.pair_and_typed(operands, code::INSERT_ELEMENT),
            Opcode::ShuffleVector => self.pair_and_typed(operands, code::SHUFFLE),
            Opcode::ExtractValue => self.member_operation(header, operands, code::EXTRACT_VALUE),
            Opcode::InsertValue => self.member_operation(header, operands, code::INSERT_VALUE),
            Opcode::Ret => self.all_typed(operands, code::RET),
            Opcode::Resume => self.all_typed(operands, code::RESUME),
            Opcode::Unreachable => code::UNREACHABLE,
            Opcode::Br => self.branch(operands),
            Opcode::Switch => self.switch(operands),
            Opcode::IndirectBr => {
                self.push_type_and_value(operands[0]);
                self.push_blocks(&operands[1..]);
                code::INDIRECT_BR
            }
            Opcode::LandingPad => self.landing_pad(header, operands),
            Opcode::CatchSwitch => self.catch_switch(header, operands),
            Opcode::CatchPad => self.funclet_pad(operands, code::CATCH_PAD),
            Opcode::CleanupPad => self.funclet_pad(operands, code::CLEANUP_PAD),
            Opcode::CatchRet => self.funclet_return(operands, code::CATCH_RET),
            Opcode::CleanupRet => self.funclet_return(operands, code::CLEANUP_RET),
        })
    }

    /// Two operands, of which the type of the second follows from that of the first.
    #[inline]
    fn push_pair(&mut self, operands: &[Raw]) {
        self.push_typed(operands[0]);
        self.push_value(operands[1]);
    }

    fn push_type_and_value(&mut self, operand: Raw) {
        self.push_type_of(operand);
        self.push_value(operand);
    }

    #[inline]
    fn push_result_type(&mut self, header: &Header) {
        self.push_type(self.encoder.module.ty(header.ty));
    }

    /// The number of a binary operation or cast, and its flags.
    fn push_operator(&mut self, header: &Header) -> Result<()> {
        let opcode = header.opcode;
        let operator = opcode
            .operator_code()
            .ok_or_else(|| inexpressible(format_args!("`{opcode}`")))?;
        self.record.push(operator.into());
        self.push_optional_flags(header)
    }

    fn push_optional_flags(&mut self, header: &Header) -> Result<()> {
        let word = self.encoder.flags_word(header)?;
        self.record.extend((word != 0).then_some(word));
        Ok(())
    }

    #[inline]
    fn push_flag(&mut self, header: &Header, flag: Flags) {
        self.record.push(header.flags.contains(flag).into());
    }

    /// The ordering and the sync scope, and the ordering on failure if there is one.
    fn push_ordering(&mut self, header: &Header) {
        self.record
            .extend(header.ordering().map(|ordering| ORDERINGS.code(ordering)));
        self.record.push(number_in(
            &self.encoder.numbering.sync_scopes,
            &header.detail,
        ));
        self.record.extend(
            header
                .failure_ordering()
                .map(|ordering| ORDERINGS.code(ordering)),
        );
    }

    #[inline]
    fn all_typed(&mut self, operands: &[Raw], code: u64) -> u64 {
        operands
            .iter()
            .for_each(|&operand| self.push_typed(operand));
        code
    }

    fn pair_and_typed(&mut self, operands: &[Raw], code: u64) -> u64 {
        self.push_pair(operands);
        self.all_typed(&operands[2..], code)
    }

    fn comparison(&mut self, header: &Header, operands: &[Raw]) -> Result<u64> {
        let opcode = header.opcode;
        let predicate = header.predicate();
        self.push_pair(operands);
        let number = PREDICATES.find_code((opcode, predicate));
        self.record
            .push(number.ok_or_else(|| inexpressible(format_args!("`{opcode} {predicate}`")))?);
        self.push_optional_flags(header)?;
        Ok(code::COMPARE)
    }

    fn phi(&mut self, header: &Header, operands: &[Raw]) -> Result<u64> {
        self.push_result_type(header);
        for &[value, block] in operands.as_chunks().0 {
            let distance = i64::from(self.next_value) - i64::from(self.value_number(value));
            self.record.push(encode_signed(distance));
            self.push_block(block);
        }
        self.push_optional_flags(header)?;
        Ok(code::PHI)
    }

    fn alloca(&mut self, header: &Header, count: Raw) -> u64 {
        let module = self.encoder.module;
        self.push_type(module.ty(header.source_type()));
        self.push_type_of(count);
        let count = self.value_number(count);
        let bit_if = |flag, bit| if header.flags.contains(flag) { bit } else { 0 };
        let word = alloca_word::from_alignment(encode_alignment(header.align()))
            | alloca_word::HAS_ALLOCATED_TYPE
            | bit_if(Flags::IN_ALLOCA, alloca_word::IN_ALLOCA)
            | bit_if(Flags::SWIFT_ERROR, alloca_word::SWIFT_ERROR);
        self.record.extend([count.into(), word]);

        // Where it is left out, the reader takes that of its own idea of the data layout.
        let address_space = module.ty(header.ty).address_space().unwrap_or(0);
        if address_space != 0 || module.layout.alloca_address_space() != 0 {
            self.record.push(address_space.into());
        }
        code::ALLOCA
    }

    #[inline]
    fn memory_access(&mut self, header: &Header, plain_code: u64, atomic_code: u64) -> u64 {
        self.record.push(encode_alignment(header.align()));
        self.push_flag(header, Flags::VOLATILE);
        if header.ordering().is_none() {
            return plain_code;
        }
        self.push_ordering(header);
        atomic_code
    }

    fn compare_exchange(&mut self, header: &Header, operands: &[Raw]) -> u64 {
        self.push_typed(operands[0]);
        self.push_pair(&operands[1..]);
        self.push_flag(header, Flags::VOLATILE);
        self.push_ordering(header);
        self.push_flag(header, Flags::WEAK);
        self.record.push(encode_alignment(header.align()));
        code::CMP_XCHG
    }

    fn atomic_rmw(&mut self, header: &Header, operands: &[Raw]) -> Result<u64> {
        let target = self.encoder.target;
        let operation = header.rmw_operation();
        target.require(
            operation.first_release(),
            format_args!("`atomicrmw {operation}`"),
        )?;
        if header.flags.contains(Flags::ELEMENTWISE) {
            return Err(target.too_new("`atomicrmw elementwise`"));
        }
        let code = self.all_typed(operands, code::ATOMIC_RMW);
        self.record.push(RMW_OPERATIONS.code(operation));
        self.push_flag(header, Flags::VOLATILE);
        self.push_ordering(header);
        self.record.push(encode_alignment(header.align()));
        Ok(code)
    }

    fn member_operation(&mut self, header: &Header, operands: &[Raw], code: u64) -> u64 {
        self.all_typed(operands, code);
        let indices = &self.encoder.module.index_lists[header.index_list_id()];
        self.record
            .extend(indices.iter().map(|&index| u64::from(index)));
        code
    }

    #[inline]
    fn branch(&mut self, operands: &[Raw]) -> u64 {
        match *operands {
            [condition, if_true, if_false] => {
                self.push_blocks(&[if_true, if_false]);
                self.push_value(condition);
            }
            _ => self.push_blocks(operands),
        }
        code::BR
    }

    fn switch(&mut self, operands: &[Raw]) -> u64 {
        self.push_type_and_value(operands[0]);
        self.push_block(operands[1]);
        for &[case, target] in operands[2..].as_chunks().0 {
            let case = self.value_number(case);
            self.record.push(case.into());
            self.push_block(target);
        }
        code::SWITCH
    }

    fn landing_pad(&mut self, header: &Header, clauses: &[Raw]) -> u64 {
        self.push_result_type(header);
        self.push_flag(header, Flags::CLEANUP);
        self.record.push(clauses.len() as u64);
        for &clause in clauses {
            let is_filter = matches!(
                self.encoder.module.type_kind(self.type_of(clause)),
                TypeKind::Array { .. }
            );
            self.record.push(is_filter.into());
            self.push_typed(clause);
        }
        code::LANDING_PAD
    }

    fn catch_switch(&mut self, header: &Header, operands: &[Raw]) -> u64 {
        let (unwind_target, handlers) =
            operands[1..].split_at(header.flags.contains(Flags::UNWIND).into());
        self.push_value(operands[0]);
        self.record.push(handlers.len() as u64);
        self.push_blocks(handlers);
        self.push_blocks(unwind_target);
        code::CATCH_SWITCH
    }

    fn funclet_pad(&mut self, operands: &[Raw], code: u64) -> u64 {
        self.push_value(operands[0]);
        self.record.push(operands.len() as u64 - 1);
        self.all_typed(&operands[1..], code)
    }

    fn funclet_return(&mut self, operands: &[Raw], code: u64) -> u64 {
        self.push_value(operands[0]);
        self.push_blocks(&operands[1..]);
        code
    }
}
