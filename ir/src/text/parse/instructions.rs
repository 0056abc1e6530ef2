//! Reading instructions.
//!
//! Each function here reads what follows an opcode, hands the operands to the assembler, and
//! returns the type of the result. Typing rules are left to the verifier, which reports every fault
//! and has better words for them. They are applied here only where the type of the result depends
//! on them.

use super::Typed;
use super::body::BodyReader;
use super::scope::LocalName;
use crate::diagnostic::{Code, Result};
use crate::model::assembler::{NamedAttachments, store_attachments};
use crate::model::function::{Attachments, Header, Name};
use crate::model::metadata::MetadataId;
use crate::model::opcode::{cast, float_binary, integer_binary};
use crate::{Flags, Opcode, Ordering, RmwOperation, TailKind, Type, TypeKind};
use smallvec::SmallVec;

impl<'a> BodyReader<'a> {
    /// Reads one instruction or debug record into the last block, and returns its opcode.
    #[inline(never)]
    pub fn statement(&mut self) -> Result<Opcode> {
        let start = self.at;
        let is_assigned = self.peek() == b'%';
        let written_name = if is_assigned {
            self.assignment()?
        } else {
            LocalName::Absent
        };
        self.instruction_start = start;

        let (header, attachments) = match self.plain_instruction() {
            Some(header) => (header, self.attachments()?),
            None if self.peek() == b'#' => self.debug_record()?,
            None => (self.instruction()?, self.attachments()?),
        };

        let name = if header.ty != Type::VOID.id {
            let ty = self.module.ty(header.ty);
            self.define(&written_name, self.assembler.next_instruction(), ty, start)?
        } else if is_assigned {
            return Err(self.named_void(header.opcode, start));
        } else {
            Name::NONE
        };
        self.assembler
            .add_instruction(header, name, attachments, Some(start as u32));
        Ok(header.opcode)
    }

    /// `%name =`
    #[inline]
    fn assignment(&mut self) -> Result<LocalName<'a>> {
        let (name, end) = self.local_name_at(self.at + 1)?;
        if let [b' ', b'=', b' ', b'a'..=b'z', ..] = self.text[end..] {
            self.at = end + " = ".len();
        } else {
            self.finish(end);
            self.expect(b'=')?;
        }
        Ok(name)
    }

    #[inline(never)]
    fn instruction(&mut self) -> Result<Header> {
        let start = self.at;
        // Most instructions that have no plain form are calls.
        if self.eat_word("call") {
            return self.call(Opcode::Call, None);
        }
        let Some(opcode) = self.eat_keyword(Opcode::from_keyword) else {
            return self.marked_call();
        };
        let mut header = Header::new(opcode, Type::VOID);
        let ty = match opcode {
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => return self.call(opcode, None),
            integer_binary!() | float_binary!() => self.binary(&mut header)?,
            cast!() => self.cast(&mut header)?,
            Opcode::ICmp | Opcode::FCmp => self.comparison(&mut header)?,
            Opcode::FNeg | Opcode::Freeze => {
                header.flags = self.flags(opcode);
                self.push_typed()?
            }
            Opcode::Select => self.select(&mut header)?,
            Opcode::Phi => self.phi(&mut header)?,
            Opcode::Alloca => self.alloca(&mut header)?,
            Opcode::Load | Opcode::Store => self.load_or_store(&mut header)?,
            Opcode::GetElementPtr => self.get_element_ptr(&mut header)?,
            Opcode::Fence => {
                self.orderings(&mut header)?;
                Type::VOID
            }
            Opcode::VaArg => {
                self.push_typed()?;
                self.expect(b',')?;
                self.ty()?
            }
            Opcode::ExtractValue => self.typed_by_rules(&mut header, 1, start)?,
            Opcode::InsertValue | Opcode::ExtractElement | Opcode::AtomicRmw => {
                self.typed_by_rules(&mut header, 2, start)?
            }
            Opcode::InsertElement | Opcode::ShuffleVector | Opcode::CmpXchg => {
                self.typed_by_rules(&mut header, 3, start)?
            }
            Opcode::Ret => self.ret()?,
            Opcode::Br => self.branch()?,
            Opcode::Switch => self.switch()?,
            Opcode::IndirectBr => {
                self.push_typed()?;
                self.expect(b',')?;
                self.push_targets()?;
                Type::VOID
            }
            Opcode::Unreachable => Type::VOID,
            Opcode::Resume => {
                self.push_typed()?;
                Type::VOID
            }
            Opcode::LandingPad => self.landing_pad(&mut header)?,
            Opcode::CatchSwitch => self.catch_switch(&mut header)?,
            Opcode::CatchPad | Opcode::CleanupPad => self.funclet_pad(opcode)?,
            Opcode::CatchRet | Opcode::CleanupRet => self.funclet_return(opcode)?,
        };
        header.ty = ty.id;
        Ok(header)
    }

    /// `tail call ...` or its like: the only instructions that do not start with their opcode.
    fn marked_call(&mut self) -> Result<Header> {
        let Some(tail) = self.eat_keyword(TailKind::from_keyword) else {
            return Err(self.unknown_instruction());
        };
        self.expect_word("call")?;
        self.call(Opcode::Call, Some(tail))
    }

    fn binary(&mut self, header: &mut Header) -> Result<Type> {
        header.flags = self.flags(header.opcode);
        self.push_pair()
    }

    fn comparison(&mut self, header: &mut Header) -> Result<Type> {
        header.flags = self.flags(header.opcode);
        header.variant = self.predicate(header.opcode)?;
        let compared = self.push_pair()?;
        Ok(self
            .module
            .shaped(Type::I1, self.module.vector_shape(compared)))
    }

    fn cast(&mut self, header: &mut Header) -> Result<Type> {
        header.flags = self.flags(header.opcode);
        self.push_typed()?;
        self.expect_word("to")?;
        self.ty()
    }

    fn select(&mut self, header: &mut Header) -> Result<Type> {
        header.flags = self.flags(Opcode::Select);
        self.push_typed()?;
        self.expect(b',')?;
        let ty = self.push_typed()?;
        self.expect(b',')?;
        self.push_typed()?;
        Ok(ty)
    }

    fn phi(&mut self, header: &mut Header) -> Result<Type> {
        header.flags = self.flags(Opcode::Phi);
        let ty = self.ty()?;
        let mut has_entry = self.peek() == b'[';
        while has_entry {
            self.expect(b'[')?;
            self.push_value(ty)?;
            self.expect(b',')?;
            self.push_value(Type::LABEL)?;
            self.expect(b']')?;
            has_entry = self.continues();
        }
        Ok(ty)
    }

    /// `alloca type [, count] [, align N] [, addrspace(N)]`
    fn alloca(&mut self, header: &mut Header) -> Result<Type> {
        header.flags = self.flags(Opcode::Alloca);
        header.detail = self.ty()?.id.0;
        let mut count = None;
        let mut address_space = None;
        while address_space.is_none() && self.continues() {
            if header.align().is_none() && self.eat_word("align") {
                header.set_align(Some(self.alignment()?));
            } else if self.at_word("addrspace") {
                address_space = self.address_space()?;
            } else if count.is_none() && header.align().is_none() {
                count = Some(self.typed()?.raw);
            } else {
                let error = self.expected("`addrspace` or metadata");
                return Err(error.help("the order is the type, the count, `align`, `addrspace`"));
            }
        }
        let count = count.unwrap_or(self.module.int(Type::I32, 1).raw);
        self.assembler.push_operand(count);
        Ok(Type::pointer(address_space.unwrap_or(0)))
    }

    fn load_or_store(&mut self, header: &mut Header) -> Result<Type> {
        let is_atomic = self.eat_word("atomic");
        header.flags = self.flags(header.opcode);
        let ty = if header.opcode == Opcode::Load {
            self.source_type(Opcode::Load)?
        } else {
            self.push_typed()?;
            self.expect(b',')?;
            Type::VOID
        };
        self.push_typed()?;
        if is_atomic {
            self.orderings(header)?;
        }
        self.optional_alignment(header)?;
        Ok(ty)
    }

    fn get_element_ptr(&mut self, header: &mut Header) -> Result<Type> {
        header.flags = self.flags(Opcode::GetElementPtr);
        header.detail = self.source_type(Opcode::GetElementPtr)?.id.0;
        let mut ty = self.push_typed()?;
        while self.continues() {
            // A vector of indices makes a vector of pointers.
            let index = self.push_typed()?;
            if !index.is_int() && ty.is_pointer() {
                ty = self.module.shaped(ty, self.module.vector_shape(index));
            }
        }
        Ok(ty)
    }

    /// An instruction with `count` operands, whose type follows from theirs by the typing rules.
    #[inline(never)]
    fn typed_by_rules(&mut self, header: &mut Header, count: usize, start: usize) -> Result<Type> {
        let opcode = header.opcode;
        header.flags = self.flags(opcode);
        if opcode == Opcode::AtomicRmw {
            let wanted = "an operation such as `add` or `xchg`";
            header.variant = self.expect_keyword(wanted, RmwOperation::from_keyword)? as u8;
        }

        let mut operands = SmallVec::<[Typed; 3]>::new();
        for at in 0..count {
            if at > 0 {
                self.expect(b',')?;
            }
            let operand = self.typed()?;
            self.assembler.push_operand(operand.raw);
            operands.push(operand);
        }

        if matches!(opcode, Opcode::ExtractValue | Opcode::InsertValue) {
            let mut indices = SmallVec::<[u32; 4]>::new();
            while self.continues() {
                indices.push(self.number()?);
            }
            header.detail = self.module.index_lists.intern_slice(&indices);
        } else if matches!(opcode, Opcode::CmpXchg | Opcode::AtomicRmw) {
            self.orderings(header)?;
            self.optional_alignment(header)?;
        }
        self.result_type(header, &operands, start)
    }

    fn ret(&mut self) -> Result<Type> {
        let returned = self.any_type()?;
        if returned != Type::VOID {
            self.push_value(returned)?;
        }
        Ok(Type::VOID)
    }

    fn branch(&mut self) -> Result<Type> {
        let is_conditional = !self.at_word("label");
        if is_conditional {
            self.push_typed_and_target()?;
            self.expect(b',')?;
        }
        self.push_target()?;
        Ok(Type::VOID)
    }

    fn switch(&mut self) -> Result<Type> {
        self.push_typed_and_target()?;
        self.expect(b'[')?;
        while !self.eat(b']') {
            self.push_typed_and_target()?;
        }
        Ok(Type::VOID)
    }

    fn landing_pad(&mut self, header: &mut Header) -> Result<Type> {
        let ty = self.ty()?;
        header.flags = self.flag_words(Flags::CLEANUP);
        loop {
            let is_filter = self.eat_word("filter");
            if !is_filter && !self.eat_word("catch") {
                return Ok(ty);
            }
            // The word is not stored, so the type must tell the two kinds of clause apart.
            let start = self.at;
            let clause = self.push_typed()?;
            if is_filter != matches!(self.module.type_kind(clause), TypeKind::Array { .. }) {
                let error = self.error(Code::TypeMismatch, start, "this clause has the wrong type");
                return Err(
                    error.help("`filter` takes an array of type infos, and `catch` takes one")
                );
            }
        }
    }

    /// `within %pad`, or `within none` where that is allowed.
    fn push_parent_pad(&mut self, opcode: Opcode) -> Result<()> {
        self.expect_word("within")?;
        let may_be_none = opcode != Opcode::CatchPad;
        if !(self.peek() == b'%' || may_be_none && self.at_word("none")) {
            return Err(self.expected("the enclosing pad"));
        }
        self.push_value(Type::TOKEN)
    }

    fn catch_switch(&mut self, header: &mut Header) -> Result<Type> {
        self.push_parent_pad(Opcode::CatchSwitch)?;
        self.push_targets()?;
        if self.assembler.operands().len() == 1 {
            let error = self.error(
                Code::Syntax,
                self.instruction_start,
                "this `catchswitch` has no handler",
            );
            return Err(error.help("list at least one"));
        }
        if self.push_unwind_target()? {
            // The unwind target is written last, but stored before the handlers.
            self.assembler.operands()[1..].rotate_right(1);
            header.flags = Flags::UNWIND;
        }
        Ok(Type::TOKEN)
    }

    fn funclet_pad(&mut self, opcode: Opcode) -> Result<Type> {
        self.push_parent_pad(opcode)?;
        self.expect(b'[')?;
        self.each(b']', Self::push_typed_or_metadata)?;
        Ok(Type::TOKEN)
    }

    fn funclet_return(&mut self, opcode: Opcode) -> Result<Type> {
        self.expect_word("from")?;
        self.push_value(Type::TOKEN)?;
        if opcode == Opcode::CleanupRet {
            self.push_unwind_target()?;
        } else {
            self.expect_word("to")?;
            self.push_target()?;
        }
        Ok(Type::VOID)
    }

    /// `[syncscope("name")] ordering`, with a second ordering for `cmpxchg`.
    fn orderings(&mut self, header: &mut Header) -> Result<()> {
        if self.eat_word("syncscope") {
            let scope = self.parenthesised(|this| this.string())?;
            header.detail = self.module.strings.intern_slice(&scope);
        }
        let mut ordering =
            || self.expect_keyword("an ordering such as `seq_cst`", Ordering::from_keyword);
        let success = ordering()?;
        let failure = (header.opcode == Opcode::CmpXchg)
            .then(ordering)
            .transpose()?;
        header.set_orderings(success, failure);
        Ok(())
    }

    #[inline]
    fn optional_alignment(&mut self, header: &mut Header) -> Result<()> {
        while self.continues() {
            self.expect_word("align")?;
            header.set_align(Some(self.alignment()?));
        }
        Ok(())
    }

    /// Takes a `,` and returns whether more of the instruction follows it, rather than attached
    /// metadata.
    #[inline]
    fn continues(&mut self) -> bool {
        if self.comma_taken || !self.eat(b',') {
            return false;
        }
        self.comma_taken = self.peek() == b'!';
        !self.comma_taken
    }

    /// `, !name !node` any number of times.
    #[inline(always)]
    fn attachments(&mut self) -> Result<Attachments> {
        if std::mem::take(&mut self.comma_taken) || self.eat(b',') {
            self.some_attachments()
        } else {
            Ok(Attachments::default())
        }
    }

    fn some_attachments(&mut self) -> Result<Attachments> {
        let mut location = MetadataId::NULL;
        let mut others = NamedAttachments::new();
        loop {
            if self.rest().starts_with(b"!dbg !") {
                self.at += "!dbg ".len();
                location = self.node()?;
            } else {
                match (&*self.metadata_name()?, self.node()?) {
                    (b"dbg", node) => location = node,
                    (name, node) => others.push([self.module.strings.intern_slice(name), node.0]),
                }
            }
            if !self.eat(b',') {
                break;
            }
        }
        Ok(store_attachments(
            location,
            others,
            &mut self.assembler.draft.attachments,
        ))
    }
}
