//! Reading instructions.
//!
//! Typing rules are left to the verifier, which reports every fault and has better words for them. They are applied
//! here only where the type of the result depends on them.

use super::Typed;
use super::body::BodyReader;
use super::scope::{Local, Mention};
use crate::diagnostic::{Code, Result};
use crate::model::function::{Attachments, Header, InstData, NONE, Name};
use crate::model::handle::{Raw, Tag};
use crate::model::metadata::MetadataId;
use crate::{Flags, Opcode, Ordering, RmwOperation, TailKind, Type, TypeKind};
use smallvec::SmallVec;

impl BodyReader<'_> {
    /// Reads one instruction or debug record into the last block, and returns its opcode.
    #[inline(never)]
    pub fn row(&mut self) -> Result<Opcode> {
        let start = self.at;
        let first_operand = self.draft.operands.len() as u32;
        let mut mention = Mention::Nothing;
        let is_assigned = self.peek() == b'%';
        if is_assigned {
            let end;
            (mention, end) = self.mention_at(start + 1)?;
            if let [b' ', b'=', b' ', b'a'..=b'z', ..] = self.text[end..] {
                self.at = end + " = ".len();
            } else {
                self.finish(end);
                self.expect(b'=')?;
            }
        }
        self.instruction_start = start;
        let (header, attachments) = match self.plain_instruction() {
            Some(header) => (header, self.attachments()?),
            None if self.peek() == b'#' => self.record()?,
            None => (self.instruction()?, self.attachments()?),
        };
        let id = self.draft.instructions.len() as u32;
        let block = self.draft.blocks.len() - 1;
        let name = match header.ty == Type::VOID.id {
            true if is_assigned => return Err(self.named_void(header.opcode, start)),
            true => Name::NONE,
            false => self.define(
                &mention,
                Local {
                    raw: Raw::new(Tag::Inst, id),
                    ty: header.ty,
                    start: start as u32,
                },
            )?,
        };
        let draft = &mut self.draft;
        let previous = std::mem::replace(&mut draft.blocks[block].last, id);
        match draft.instructions.get_mut(previous as usize) {
            Some(previous) => previous.next = id,
            None => draft.blocks[block].first = id,
        }
        let block = block as u32;
        let operand_count = draft.operands.len() as u32 - first_operand;
        let offset = start as u32;
        draft.instructions.push(InstData {
            header,
            block,
            previous,
            next: NONE,
            name,
            first_operand,
            operand_count,
            attachments,
            offset,
        });
        Ok(header.opcode)
    }

    /// Takes a `,` and returns whether more of the instruction follows it, rather than attached metadata.
    #[inline(always)]
    fn more(&mut self) -> bool {
        if self.comma_taken || !self.eat(b',') {
            return false;
        }
        self.comma_taken = self.peek() == b'!';
        !self.comma_taken
    }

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
        let mut others = SmallVec::<[[u32; 2]; 4]>::new();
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
                keep_last_of_each_name(&mut others);
                let table = &mut self.draft.attachments;
                return Ok(Attachments::new(location, &others, |words| {
                    table.extend_from_slice(words);
                    (table.len() - words.len()) as u32
                }));
            }
        }
    }

    /// An operand of a type that is known already.
    #[inline(always)]
    pub fn push_value(&mut self, ty: Type) -> Result<()> {
        self.value(ty).map(|raw| self.draft.operands.push(raw))
    }

    /// An operand with its type.
    #[inline(never)]
    pub fn push_typed(&mut self) -> Result<Type> {
        if let Some(ty) = self.common_type(b" %") {
            self.at += "ptr ".len();
            let raw = self.local(ty)?;
            self.draft.operands.push(raw);
            return Ok(ty);
        }
        let ty = self.ty()?;
        self.push_value(ty).map(|()| ty)
    }

    #[inline(always)]
    fn comma_typed(&mut self) -> Result<Type> {
        self.expect(b',')?;
        self.push_typed()
    }

    /// `label %target`
    #[inline]
    pub fn push_target(&mut self) -> Result<()> {
        if !self.eat_word("label") {
            return Err(self.expected("`label`"));
        }
        self.push_value(Type::LABEL)
    }

    /// `[label %a, label %b]`
    pub fn push_targets(&mut self) -> Result<()> {
        self.expect(b'[')?;
        self.each(b']', Self::push_target)
    }

    /// As [`Reader::list`](super::Reader::list), for items that may be local values.
    #[inline(always)]
    pub fn each(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut is_first = true;
        while !self.eat(close) {
            if !std::mem::take(&mut is_first) && !self.eat(b',') {
                return Err(self.expected(&format!("`,` or `{}`", char::from(close))));
            }
            item(self)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn optional_alignment(&mut self, header: &mut Header) -> Result<()> {
        while self.more() {
            self.expect_word("align")?;
            header.set_align(Some(self.alignment()?));
        }
        Ok(())
    }

    fn orderings(&mut self, header: &mut Header) -> Result<()> {
        if self.eat_word("syncscope") {
            header.detail = self
                .module
                .strings
                .intern_slice(&self.parenthesised(|this| this.string())?);
        }
        let mut ordering =
            || self.expect_keyword("an ordering such as `seq_cst`", Ordering::from_keyword);
        header.set_orderings(
            ordering()?,
            (header.opcode == Opcode::CmpXchg)
                .then(ordering)
                .transpose()?,
        );
        Ok(())
    }

    #[inline(never)]
    fn instruction(&mut self) -> Result<Header> {
        let start = self.at;
        let word = self.word();
        let Some(opcode) = Opcode::from_keyword(word) else {
            let tail = self
                .eat_keyword(TailKind::from_keyword)
                .ok_or_else(|| self.unknown_instruction())?;
            self.expect_word("call")?;
            return self.call(Opcode::Call, Some(tail));
        };
        self.finish(start + word.len());
        let mut header = Header::new(opcode, Type::VOID);
        let ty = match opcode {
            Opcode::Load | Opcode::Store => {
                let is_atomic = self.eat_word("atomic");
                header.flags = self.flags(opcode);
                let ty = if opcode == Opcode::Load {
                    self.source_type(opcode)?
                } else {
                    self.push_typed()
                        .and_then(|_| self.expect(b','))
                        .map(|()| Type::VOID)?
                };
                self.push_typed()?;
                if is_atomic {
                    self.orderings(&mut header)?;
                }
                self.optional_alignment(&mut header).map(|()| ty)?
            }
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => return self.call(opcode, None),
            Opcode::Br => {
                if !self.at_word("label") {
                    self.push_typed()?;
                    self.expect(b',')?;
                    self.push_target()?;
                    self.expect(b',')?;
                }
                self.push_target().map(|()| Type::VOID)?
            }
            Opcode::GetElementPtr => {
                header.flags = self.flags(opcode);
                header.detail = self.source_type(opcode)?.id.0;
                let mut ty = self.push_typed()?;
                while self.more() {
                    let index = self.push_typed()?;
                    if !index.is_int() && ty.is_pointer() {
                        ty = self.module.shaped(ty, self.module.vector_shape(index));
                    }
                }
                ty
            }
            Opcode::Alloca => self.alloca(&mut header)?,
            Opcode::Ret => match self.any_type()? {
                Type::VOID => Type::VOID,
                ty => self.push_value(ty).map(|()| Type::VOID)?,
            },
            Opcode::Phi => {
                header.flags = self.flags(opcode);
                let ty = self.ty()?;
                let mut has_entry = self.peek() == b'[';
                while has_entry {
                    self.expect(b'[')?;
                    self.push_value(ty)?;
                    self.expect(b',')?;
                    self.push_value(Type::LABEL)?;
                    self.expect(b']')?;
                    has_entry = self.more();
                }
                ty
            }
            _ if opcode.is_binary() || matches!(opcode, Opcode::ICmp | Opcode::FCmp) => {
                header.flags = self.flags(opcode);
                if !opcode.is_binary() {
                    header.variant = self.predicate(opcode)?;
                }
                let ty = self.push_typed()?;
                self.expect(b',')?;
                self.push_value(ty)?;
                if opcode.is_binary() {
                    ty
                } else {
                    self.module.shaped(Type::I1, self.module.vector_shape(ty))
                }
            }
            _ if opcode.is_cast() => {
                header.flags = self.flags(opcode);
                self.push_typed()?;
                self.expect_word("to")?;
                self.ty()?
            }
            _ => self.rare_instruction(&mut header, start)?,
        };
        header.ty = ty.id;
        Ok(header)
    }

    #[inline]
    fn alloca(&mut self, header: &mut Header) -> Result<Type> {
        header.flags = self.flags(Opcode::Alloca);
        header.detail = self.ty()?.id.0;
        let mut count = None;
        let mut space = None;
        while space.is_none() && self.more() {
            if header.align().is_none() && self.eat_word("align") {
                header.set_align(Some(self.alignment()?));
            } else if self.at_word("addrspace") {
                space = self.address_space()?;
            } else if count.is_none() && header.align().is_none() {
                count = Some(self.typed()?.raw);
            } else {
                return Err(self
                    .expected("`addrspace` or metadata")
                    .help("the order is the type, the count, `align`, `addrspace`"));
            }
        }
        let count = count.unwrap_or(self.module.int(Type::I32, 1).raw);
        self.draft.operands.push(count);
        Ok(Type::pointer(space.unwrap_or(0)))
    }

    #[inline(never)]
    fn rare_instruction(&mut self, header: &mut Header, start: usize) -> Result<Type> {
        let opcode = header.opcode;
        if !opcode.is_pad() {
            header.flags = self.flags(opcode);
        }
        match opcode {
            Opcode::Unreachable => {}
            Opcode::Resume => drop(self.push_typed()?),
            Opcode::FNeg | Opcode::Freeze => return self.push_typed(),
            Opcode::Select => {
                self.push_typed()?;
                return self
                    .comma_typed()
                    .and_then(|ty| self.comma_typed().map(|_| ty));
            }
            Opcode::VaArg => {
                self.push_typed()?;
                return self.expect(b',').and_then(|()| self.ty());
            }
            Opcode::Switch => {
                self.push_typed()?;
                self.expect(b',')?;
                self.push_target()?;
                self.expect(b'[')?;
                while !self.eat(b']') {
                    self.push_typed()?;
                    self.expect(b',')?;
                    self.push_target()?;
                }
            }
            Opcode::IndirectBr => {
                self.push_typed()?;
                self.expect(b',')?;
                self.push_targets()?;
            }
            Opcode::Fence => self.orderings(header)?,
            Opcode::LandingPad => return self.landing_pad(header),
            Opcode::CatchSwitch | Opcode::CatchPad | Opcode::CleanupPad => {
                return self.funclet_pad(header);
            }
            Opcode::CatchRet | Opcode::CleanupRet => {
                self.expect_word("from")?;
                self.push_value(Type::TOKEN)?;
                if opcode == Opcode::CleanupRet {
                    self.unwind_target()?;
                } else {
                    self.expect_word("to")?;
                    self.push_target()?;
                }
            }
            _ => return self.derived(header, start),
        }
        Ok(Type::VOID)
    }

    /// An instruction whose type follows from those of its operands by the typing rules.
    fn derived(&mut self, header: &mut Header, start: usize) -> Result<Type> {
        let opcode = header.opcode;
        if opcode == Opcode::AtomicRmw {
            header.variant = self.expect_keyword(
                "an operation such as `add` or `xchg`",
                RmwOperation::from_keyword,
            )? as u8;
        }
        let count = match opcode {
            Opcode::ExtractValue => 1,
            Opcode::InsertValue | Opcode::ExtractElement | Opcode::AtomicRmw => 2,
            _ => 3,
        };
        let mut operands = SmallVec::<[Typed; 3]>::new();
        while operands.len() < count {
            if !operands.is_empty() {
                self.expect(b',')?;
            }
            operands.push(self.typed()?);
        }
        self.draft
            .operands
            .extend(operands.iter().map(|operand| operand.raw));
        if matches!(opcode, Opcode::ExtractValue | Opcode::InsertValue) {
            let mut indices = SmallVec::<[u32; 4]>::new();
            while self.more() {
                indices.push(self.number()?);
            }
            header.detail = self.module.index_lists.intern_slice(&indices);
        } else if matches!(opcode, Opcode::CmpXchg | Opcode::AtomicRmw) {
            self.orderings(header)?;
            self.optional_alignment(header)?;
        }
        self.result_type(header, &operands, start)
    }

    fn landing_pad(&mut self, header: &mut Header) -> Result<Type> {
        let ty = self.ty()?;
        header.flags = self.flag_words(Flags::CLEANUP);
        while let Some(is_filter) = self.eat_keyword(|word| {
            [&b"catch"[..], b"filter"]
                .iter()
                .position(|known| *known == word)
        }) {
            let start = self.at;
            let clause = self.push_typed()?;
            if matches!(self.module.type_kind(clause), TypeKind::Array { .. }) != (is_filter == 1) {
                let error = self.error(Code::TypeMismatch, start, "this clause has the wrong type");
                return Err(
                    error.help("`filter` takes an array of type infos, and `catch` takes one")
                );
            }
        }
        Ok(ty)
    }

    /// `unwind to caller` or `unwind label %target`. Returns whether there is a target.
    fn unwind_target(&mut self) -> Result<bool> {
        self.expect_word("unwind")?;
        if self.eat_word("to") {
            self.expect_word("caller").map(|()| false)
        } else {
            self.push_target().map(|()| true)
        }
    }

    fn funclet_pad(&mut self, header: &mut Header) -> Result<Type> {
        self.expect_word("within")?;
        if self.peek() != b'%' && (header.opcode == Opcode::CatchPad || !self.at_word("none")) {
            return Err(self.expected("the enclosing pad"));
        }
        self.push_value(Type::TOKEN)?;
        if header.opcode != Opcode::CatchSwitch {
            self.expect(b'[')?;
            self.each(b']', |this| {
                let argument = if this.eat_word("metadata") {
                    this.metadata()?.raw()
                } else {
                    this.typed()?.raw
                };
                this.draft.operands.push(argument);
                Ok(())
            })?;
            return Ok(Type::TOKEN);
        }
        let handlers = self.draft.operands.len();
        self.push_targets()?;
        if self.draft.operands.len() == handlers {
            return Err(self
                .error(
                    Code::Syntax,
                    self.instruction_start,
                    "this `catchswitch` has no handler",
                )
                .help("list at least one"));
        }
        if self.unwind_target()? {
            self.draft.operands[handlers..].rotate_right(1);
            header.flags = Flags::UNWIND;
        }
        Ok(Type::TOKEN)
    }
}

/// An attachment replaces an earlier one of the same name.
fn keep_last_of_each_name(attachments: &mut SmallVec<[[u32; 2]; 4]>) {
    let is_repeat = |at: usize| {
        attachments[..at]
            .iter()
            .any(|earlier| earlier[0] == attachments[at][0])
    };
    if attachments.spilled() || (1..attachments.len()).any(is_repeat) {
        let mut seen = crate::Set::default();
        attachments.reverse();
        attachments.retain(|entry| seen.insert(entry[0]));
        attachments.reverse();
    }
}
