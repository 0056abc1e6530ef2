//! Reading constants.

use super::cursor::Key;
use super::dialect::Clue;
use super::lexical::{is_name_byte, name_end};
use super::{GlobalUse, Reader};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::assembler::BlockAddress;
use crate::model::constant::{ConstantData, WrittenName};
use crate::model::float::{self, FloatSpelling};

use crate::model::handle::Raw;

use crate::model::typing;
use crate::support::limits::MAX_DIGITS;
use crate::{Constant, Flags, Global, Opcode, Predicate, Type, TypeKind, Value};
use smallvec::SmallVec;
use std::sync::atomic::Ordering::Relaxed;

/// An operand with the type that it was written with.
#[derive(Clone, Copy)]
pub(super) struct Typed {
    pub raw: Raw,
    pub ty: Type,
    /// Where the value starts, after the type.
    pub start: usize,
}

impl<'a> Reader<'a> {
    pub fn typed_constant(&mut self) -> Result<Typed> {
        let ty = self.ty()?;
        let start = self.at;
        Ok(Typed {
            raw: self.constant(ty)?,
            ty,
            start,
        })
    }

    #[inline(always)]
    pub fn constant(&mut self, ty: Type) -> Result<Raw> {
        let negative = self.peek() == b'-';
        if ty.is_int()
            && let Some((magnitude, end)) = self.digits(self.at + usize::from(negative))
            && let Ok(magnitude) = i64::try_from(magnitude)
            && !is_name_byte(self.byte(end))
        {
            self.finish(end);
            let number = if negative { -magnitude } else { magnitude };
            return Ok(self.module.int(ty, number).raw);
        }
        self.other_constant(ty).map(|value| value.raw)
    }

    #[inline(never)]
    fn other_constant(&mut self, ty: Type) -> Result<Value> {
        let module = self.module;
        let start = self.at;
        match self.peek() {
            b'@' => return self.global(ty).map(Value::from),
            b'0'..=b'9' | b'-' | b'+' => return self.literal(ty),
            b'[' | b'<' | b'{' if !self.rest().starts_with(b"<badref>") => {
                return self.nested(|this| this.aggregate(ty));
            }
            b'c' if self.byte(super::lexical::skip_trivia(self.text, start + 1)) == b'"' => {
                self.finish(start + 1);
                let bytes = module.bytes(self.string()?);
                return self.of_type(bytes, module.type_of(bytes), ty, start);
            }
            _ => {}
        }
        let word = self.word();
        let is_value =
            || ty != Type::LABEL && ty != Type::METADATA && typing::is_first_class(module, ty);
        let (value, fits) = match word {
            b"null" => (module.zero(ty), ty.is_pointer()),
            b"true" | b"false" => (module.bool(word == b"true"), ty == Type::I1),
            b"zeroinitializer" => (module.zero(ty), is_value()),
            b"undef" => (module.undef(ty), is_value()),
            b"poison" => (module.poison(ty), is_value()),
            b"none" => (module.zero(ty), ty == Type::TOKEN),
            [b'u' | b's' | b'f', b'0', b'x', ..] => return self.literal(ty),
            _ => return self.nested(|this| this.worded_constant(ty)),
        };
        if !fits {
            return Err(self.not_of_type(start, ty));
        }
        self.finish(start + word.len());
        Ok(value)
    }

    #[cold]
    fn not_of_type(&self, start: usize, ty: Type) -> Diagnostic {
        let token = self.quote(self.token(start));
        let shown = self.module.display_type(ty);
        let help = match self.module.type_kind(ty) {
            TypeKind::Float(_) => "write it with a decimal point, as in `1.0`",
            TypeKind::Int(_) => "write a whole number",
            TypeKind::Pointer(_) => {
                "the null pointer is `null`; make other addresses with `inttoptr`"
            }
            TypeKind::Vector { .. } => {
                "give every lane, or write `splat (...)` or `zeroinitializer`"
            }
            TypeKind::Array { .. } | TypeKind::Struct { .. } => {
                "list the elements with their types, or write `zeroinitializer`"
            }
            TypeKind::Label => "name a block, as in `%done`",
            TypeKind::Function { .. } => "a function is referred to by a `ptr`",
            _ => "change the value or the type",
        };
        self.error(
            Code::InvalidConstant,
            start,
            format!("`{token}` is not a value of type {shown}"),
        )
        .help(help)
    }

    fn of_type(&self, value: Value, actual: Type, wanted: Type, start: usize) -> Result<Value> {
        if actual == wanted {
            return Ok(value);
        }
        let [actual, wanted] = [actual, wanted].map(|ty| self.module.display_type(ty));
        let message = format!("this constant is {actual}, but is written with the type {wanted}");
        Err(self
            .error_in(
                Code::TypeMismatch,
                self.since(start),
                message,
                format!("this is {actual}"),
            )
            .help(format!("write its type as {actual}")))
    }

    /// A reference to a global, written with the type `ty`.
    #[inline]
    pub fn global(&mut self, ty: Type) -> Result<Global> {
        let start = self.at;
        let key = self.key(b'@')?;
        let Some(id) = self.find_global(&key) else {
            return Err(self.undefined_global(&key, start));
        };
        match self.module.globals.parsed.get(id as usize) {
            Some(_) => self.check_global_type(id, ty, start)?,
            None => self.log.global_uses.push(GlobalUse {
                id,
                written_type: ty,
                start,
            }),
        }
        Ok(self.module.global_handle(id))
    }

    #[inline]
    pub fn check_global_type(&self, id: u32, ty: Type, start: usize) -> Result<()> {
        let actual = Type::pointer(self.module.globals.slot(id).info.address_space);
        if actual == ty {
            Ok(())
        } else {
            Err(self.global_of_other_type(id, actual, ty, start))
        }
    }

    fn literal(&mut self, ty: Type) -> Result<Value> {
        let start = self.at;
        if ty.is_int() || ty.byte_bits().is_some() {
            return self
                .big_integer()?
                .map(|number| self.module.big_int(ty, number))
                .ok_or_else(|| self.not_of_type(start, ty));
        }
        let end = self.float_end(start);
        let token = &self.text[start..end];
        let is_integer = token
            .iter()
            .all(|&byte| byte.is_ascii_digit() || byte == b'-');
        let Some(kind) = ty.float_kind().filter(|_| !is_integer) else {
            return Err(self.not_of_type(start, ty));
        };
        if token.len() > MAX_DIGITS {
            return Err(self.too_large(start));
        }
        let (bits, spelling) = float::parse(kind, token).map_err(|problem| {
            self.error_in(Code::InvalidConstant, start..end, problem, "")
                .help(format!(
                    "write a `{}` as in `1.5`, or as LLVM prints it",
                    kind.keyword()
                ))
        })?;
        match spelling {
            FloatSpelling::Classic => {}
            FloatSpelling::Rounded => self.log.clues.add(
                "a decimal that its type cannot hold exactly",
                Clue::Needs(23),
                start,
            ),
            FloatSpelling::New => self.log.clues.add(
                "this spelling of a floating-point number",
                Clue::Since(23),
                start,
            ),
        }
        self.finish(end);
        Ok(self.module.float_from_bits(ty, bits))
    }

    /// The end of a floating-point literal, which may go on past a name's bytes: `1.0e+3`,
    /// `+snan(0x1)`.
    fn float_end(&self, start: usize) -> usize {
        let mut end = name_end(self.text, start + 1);
        if self.byte(end) == b'+' && matches!(self.byte(end - 1), b'e' | b'E' | b'p' | b'P') {
            end = name_end(self.text, end + 1);
        } else if self.byte(end) == b'(' && self.text[..end].ends_with(b"nan") {
            end = (name_end(self.text, end + 1) + 1).min(self.text.len());
        }
        end
    }

    fn aggregate(&mut self, ty: Type) -> Result<Value> {
        let module = self.module;
        let start = self.at;
        let is_struct = self.at_struct();
        let in_angles = self.eat(b'<');
        let kind = module.type_kind(ty);
        let (fits, close) = match (is_struct, in_angles) {
            (true, _) => (
                matches!(kind, TypeKind::Struct { packed, .. } if packed == in_angles),
                b'}',
            ),
            (false, true) => (matches!(kind, TypeKind::Vector { .. }), b'>'),
            (false, false) => (matches!(kind, TypeKind::Array { .. }), b']'),
        };
        if !fits {
            let message = format!(
                "a constant of type {} does not start like this",
                module.display_type(ty)
            );
            let help = "an array is written in `[ ]`, a vector in `< >`, \
                        a struct in `{ }` and a packed struct in `<{ }>`";
            return Err(self.error(Code::InvalidConstant, start, message).help(help));
        }
        if close != b'>' {
            self.finish(self.at + 1);
        }
        let mut elements = SmallVec::<[Value; 8]>::new();
        let mut types = super::types::Types::new();
        self.list(close, |this| {
            let element = this.typed_constant()?;
            elements.push(module.value(element.raw));
            types.push(element.ty);
            Ok(())
        })?;
        if is_struct && in_angles {
            self.expect(b'>')?;
        }
        if let Some(fault) = typing::aggregate_fault(module, ty, types.into_iter()) {
            let error = self.error(Code::TypeMismatch, start, fault);
            return Err(error.help("make the type and the elements agree"));
        }
        // LLVM reads `[]` so, though `{}` and `c""` are zero.
        if elements.is_empty() && !is_struct {
            return Ok(module.poison(ty));
        }
        let whole =
            module.intern_constant(ty, ConstantData::Aggregate(elements.into_boxed_slice()));
        if matches!(module.constant(whole), Some(Constant::Splat(lane)) if module.is_number(lane)) {
            module.splat_spellings.by_lanes.store(true, Relaxed);
        }
        Ok(whole)
    }

    fn worded_constant(&mut self, ty: Type) -> Result<Value> {
        let module = self.module;
        let start = self.at;
        let word = self.word();
        if Opcode::from_keyword(word).is_some() {
            let (value, actual) = self.expression()?;
            return self.of_type(value, actual, ty, start);
        }
        self.finish(start + word.len());
        let data = match word {
            b"splat" => {
                let element = self.parenthesised(Self::typed_constant)?;
                if module.vector_shape(ty).is_none() || module.scalar_type(ty) != element.ty {
                    return Err(self.not_of_type(start, ty));
                }
                self.log.clues.add("splat", Clue::Since(18), start);
                module.splat_spellings.by_keyword.store(true, Relaxed);
                ConstantData::Splat(module.value(element.raw))
            }
            b"blockaddress" => return self.parenthesised(|this| this.block_address(Some(ty))),
            b"dso_local_equivalent" => ConstantData::DsoLocalEquivalent(self.global(ty)?),
            b"no_cfi" => ConstantData::NoCfi(self.global(ty)?),
            b"ptrauth" => self.pointer_authentication(ty, start)?,
            _ => {
                self.at = start;
                return Err(self.expected("a value"));
            }
        };
        Ok(module.intern_constant(ty, data))
    }

    fn pointer_authentication(&mut self, ty: Type, start: usize) -> Result<ConstantData> {
        let mut operands = Vec::new();
        self.expect(b'(')?;
        self.list(b')', |this| {
            let operand = this.typed_constant()?;
            let value = this.module.value(operand.raw);
            // A global's own type may not be known yet, and is checked against the written one
            // later.
            operands.push((value, operand.ty));
            Ok(())
        })?;
        if !typing::are_ptrauth_operands(self.module, ty, &operands) {
            let message = "these are not the operands of `ptrauth`";
            let help = "give the pointer and an i32 key, then optionally an i64 discriminator and two pointers";
            return Err(self
                .error_in(Code::InvalidConstant, self.since(start), message, "")
                .help(help));
        }
        Ok(ConstantData::PtrAuth(
            operands.into_iter().map(|(value, _)| value).collect(),
        ))
    }

    /// `@function, %block`. Which block that is, is settled when all bodies have been read.
    pub fn block_address(&mut self, ty: Option<Type>) -> Result<Value> {
        let function =
            self.global(ty.unwrap_or(Type::pointer(self.module.layout.program_address_space())))?;
        self.expect(b',')?;
        let start = self.at;
        let name = match self.key(b'%')? {
            Key::Text(text) => WrittenName::Text(text.into()),
            Key::Number(number) => WrittenName::Number(number),
        };
        let address =
            BlockAddress::new(self.module, ty.unwrap_or(Type::PTR), function, name, start);
        let constant = address.constant;
        self.log.block_addresses.push(address);
        Ok(constant)
    }

    /// What follows `asm`.
    pub fn inline_asm(&mut self) -> Result<Value> {
        let all = [
            Flags::SIDE_EFFECT,
            Flags::ALIGN_STACK,
            Flags::INTEL_DIALECT,
            Flags::UNWIND,
        ];
        let flags = self.flag_words(all.into_iter().fold(Flags::NONE, |all, flag| all | flag));
        let text = self.string()?;
        self.expect(b',')?;
        Ok(self.module.inline_asm(text, self.string()?, flags))
    }

    #[inline(always)]
    pub fn flag_words(&mut self, allowed: Flags) -> Flags {
        let mut flags = Flags::NONE;
        // No flag starts with a `p` or has a digit, as the commonest types do.
        while self.peek() != b'p'
            && !self.byte(self.at + 1).is_ascii_digit()
            && let Some(flag) = self.eat_keyword(|word| {
                Flags::from_keyword(word).filter(|&flag| allowed.contains(flag))
            })
        {
            flags = flags | flag;
        }
        flags
    }

    /// The flags after an opcode.
    #[inline]
    pub fn flags(&mut self, opcode: Opcode) -> Flags {
        let start = self.at;
        let allowed = opcode.allowed_flags();
        let flags = if allowed.is_empty() {
            Flags::NONE
        } else {
            self.flag_words(allowed)
        };
        if !flags.is_empty() {
            self.note_flags(opcode, flags, start);
        }
        flags
    }

    pub fn predicate(&mut self, opcode: Opcode) -> Result<u8> {
        let wanted = if opcode == Opcode::ICmp {
            "a predicate such as `eq` or `slt`"
        } else {
            "a predicate such as `oeq` or `olt`"
        };
        self.expect_keyword(wanted, Predicate::from_keyword)
            .map(|predicate| predicate as u8)
    }
}
