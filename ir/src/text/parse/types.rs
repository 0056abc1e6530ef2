//! Reading types.

use super::Reader;
use super::cursor::Key;
use super::dialect::Clue;
use super::lexical::is_name_byte;
use crate::diagnostic::{Code, Result};
use crate::support::keyword::{KeywordIndex, column_of_words};
use crate::support::limits::{
    MAX_ADDRESS_SPACE, MAX_ALIAS_PARTS, MAX_INT_BITS, MAX_NESTING, MAX_TYPES,
};
use crate::{Opcode, Type, TypeKind};
use bstr::BStr;
use smallvec::SmallVec;

pub(super) type Types = SmallVec<[Type; 8]>;

/// Most operands have one of these types, which are recognised without finding the end of a word.
#[inline]
fn three_letter_type(word: &[u8; 3]) -> Option<Type> {
    match word {
        b"ptr" => Some(Type::PTR),
        b"i32" => Some(Type::I32),
        b"i64" => Some(Type::I64),
        _ => None,
    }
}

impl<'a> Reader<'a> {
    /// One of the commonest types, if it is next and is followed by just these two bytes.
    #[inline]
    pub fn common_type(&self, after: &[u8; 2]) -> Option<Type> {
        let (word, rest) = self.rest().first_chunk::<5>()?.split_first_chunk::<3>()?;
        if rest == after {
            three_letter_type(word)
        } else {
            None
        }
    }

    /// Any type but `void`.
    #[inline(always)]
    pub fn ty(&mut self) -> Result<Type> {
        let start = self.at;
        match self.any_type()? {
            Type::VOID => Err(self.void_value(start)),
            ty => Ok(ty),
        }
    }

    /// The type that a `load` or `getelementptr` states first, and the comma after it.
    #[inline(always)]
    pub fn source_type(&mut self, opcode: Opcode) -> Result<Type> {
        if let Some(ty) = self.common_type(b", ") {
            self.finish(self.at + "ptr,".len());
            return Ok(ty);
        }
        let start = self.at;
        let ty = self.ty()?;
        if self.eat(b',') {
            Ok(ty)
        } else {
            Err(self.no_source_type(opcode, ty, start))
        }
    }

    #[cold]
    fn void_value(&self, start: usize) -> crate::Diagnostic {
        self.error(
            Code::InvalidType,
            start,
            "`void` is only the result of a function; no value has it",
        )
        .help("use the type of the value, or leave the operand out")
    }

    #[inline(always)]
    pub fn any_type(&mut self) -> Result<Type> {
        let start = self.at;
        let common = match self.rest().first_chunk::<4>() {
            Some(&[ref word @ .., after]) if !is_name_byte(after) => three_letter_type(word),
            _ => None,
        };
        let ty = match common {
            Some(ty) => {
                self.finish(start + 3);
                ty
            }
            None => self.base_type()?,
        };
        // The letter is that of `addrspace`.
        if matches!(self.peek(), b'*' | b'(' | b'a') {
            self.suffixes(ty, start)
        } else {
            Ok(ty)
        }
    }

    #[inline(never)]
    fn base_type(&mut self) -> Result<Type> {
        let start = self.at;
        match self.peek() {
            letter @ (b'i' | b'b') if self.byte(start + 1).is_ascii_digit() => {
                let (bits, end) = self.digits(start + 1).unwrap_or((0, start));
                if !(1..=MAX_INT_BITS.into()).contains(&bits) {
                    let error = self.error(
                        Code::InvalidType,
                        start,
                        format!("an integer has from 1 to {MAX_INT_BITS} bits"),
                    );
                    return Err(error.help("use a width in that range"));
                }
                self.finish(end);
                if letter == b'b' {
                    self.log.clues.add("a byte type", Clue::Since(23), start);
                    return Ok(Type::byte(bits as u32));
                }
                Ok(Type::int(bits as u32))
            }
            b'%' => self.named_type(),
            b'[' | b'<' | b'{' => self.nested(Self::compound_type),
            _ if self.eat_word("target") => self.nested(Self::target_type),
            _ => {
                const WORDS: [&str; Type::WORDS.len()] = column_of_words!(Type::WORDS);
                static INDEX: KeywordIndex<128> = KeywordIndex::new(&WORDS);
                self.expect_keyword("a type", |word| {
                    INDEX.find(word).map(|row| Type::WORDS[row].1)
                })
            }
        }
    }

    fn named_type(&mut self) -> Result<Type> {
        let start = self.at;
        let key = self.key(b'%')?;
        match self.directory.types.get(&key) {
            Some(Some(ty)) => Ok(*ty),
            Some(None) => Err(self
                .error(
                    Code::InvalidType,
                    start,
                    format!(
                        "{} is used before its definition, and is not a struct",
                        key.spell('%')
                    ),
                )
                .help("define it earlier, or write out the type that it stands for")),
            None => Err(self.undefined_type(&key, start)),
        }
    }

    #[inline]
    pub fn intern_checked(&self, kind: TypeKind<'_>, start: usize) -> Result<Type> {
        self.check_parts(kind, start)
            .map(|()| self.module.intern_type(kind))
    }

    #[inline]
    fn check_parts(&self, kind: TypeKind<'_>, start: usize) -> Result<()> {
        if self.module.types.len() >= MAX_TYPES {
            let message = format!("a module has at most {MAX_TYPES} different types");
            return Err(self
                .error(Code::Limit, start, message)
                .help("split the module"));
        }
        match self.module.type_fault(kind) {
            Some(fault) => Err(self
                .error_in(Code::InvalidType, self.since(start), fault, "")
                .help("use the type of a value that memory can hold")),
            None => Ok(()),
        }
    }

    /// Whether `{` or `<{` is next.
    pub fn at_struct(&self) -> bool {
        self.peek() == b'{'
            || self.peek() == b'<'
                && self.byte(super::lexical::skip_trivia(self.text, self.at + 1)) == b'{'
    }

    /// The fields, and whether they are packed.
    pub fn struct_body(&mut self) -> Result<(Types, bool)> {
        let start = self.at;
        let packed = self.eat(b'<');
        let mut fields = Types::new();
        self.expect(b'{')?;
        self.list(b'}', |this| this.ty().map(|field| fields.push(field)))?;
        if packed {
            self.expect(b'>')?;
        }
        self.check_parts(
            TypeKind::Struct {
                fields: &fields,
                packed,
            },
            start,
        )
        .map(|()| (fields, packed))
    }

    fn compound_type(&mut self) -> Result<Type> {
        let start = self.at;
        if self.at_struct() {
            let (fields, packed) = self.struct_body()?;
            return Ok(self.module.intern_type(TypeKind::Struct {
                fields: &fields,
                packed,
            }));
        }
        let kind = if self.eat(b'[') {
            let length = self.number()?;
            let element = self.times_type()?;
            self.expect(b']')
                .map(|()| TypeKind::Array { element, length })?
        } else {
            self.expect(b'<')?;
            let scalable = self.eat_word("vscale");
            if scalable {
                self.expect_word("x")?;
            }
            let length = self.number()?;
            let element = self.times_type()?;
            self.expect(b'>').map(|()| TypeKind::Vector {
                element,
                length,
                scalable,
            })?
        };
        self.intern_checked(kind, start)
    }

    fn times_type(&mut self) -> Result<Type> {
        self.expect_word("x").and_then(|()| self.ty())
    }

    fn target_type(&mut self) -> Result<Type> {
        let start = self.at;
        self.expect(b'(')?;
        let name = self.string()?;
        let mut types = Types::new();
        let mut integers = Vec::new();
        while self.eat(b',') {
            if self.peek().is_ascii_digit() || !integers.is_empty() {
                integers.push(self.number()?);
            } else {
                types.push(self.any_type()?);
            }
        }
        self.expect(b')')?;
        self.intern_checked(
            TypeKind::Target {
                name: BStr::new(&*name),
                types: &types,
                integers: &integers,
            },
            start,
        )
    }

    /// `addrspace(N)`, if it is next.
    #[inline]
    pub fn address_space(&mut self) -> Result<Option<u32>> {
        if !self.eat_word("addrspace") {
            return Ok(None);
        }
        self.parenthesised(|this| {
            let start = this.at;
            let layout = &this.module.layout;
            let space = match this.peek() {
                b'"' => match &*this.string()? {
                    b"A" => Some(layout.alloca_address_space()),
                    b"G" => Some(layout.globals_address_space()),
                    b"P" => Some(layout.program_address_space()),
                    name => std::str::from_utf8(name)
                        .ok()
                        .and_then(|name| layout.named_address_space(name)),
                },
                _ => Some(this.number()?).filter(|&space| space <= MAX_ADDRESS_SPACE),
            };
            space.map(Some).ok_or_else(|| {
                this.error(Code::InvalidType, start, "there is no such address space")
                    .help("use a number of up to 24 bits, or a name that the data layout gives")
            })
        })
    }

    /// What may follow a type: `addrspace(N)` after `ptr`, the `*` of a typed pointer, or a list of
    /// parameters.
    #[inline(never)]
    fn suffixes(&mut self, mut ty: Type, start: usize) -> Result<Type> {
        if self.text[start..].starts_with(b"ptr") {
            ty = self.address_space()?.map_or(ty, Type::pointer);
            if self.peek() == b'*' {
                return Err(self
                    .error(Code::InvalidType, self.at, "`ptr*` is not a type")
                    .help("write `ptr`: it points to anything, pointers too"));
            }
        }
        loop {
            let at = self.at;
            let space = self.address_space()?;
            if space.is_some() || self.peek() == b'*' {
                self.expect(b'*')?;
                if matches!(
                    ty,
                    Type::VOID | Type::LABEL | Type::METADATA | Type::TOKEN | Type::X86_AMX
                ) {
                    let message =
                        format!("there are no pointers to {}", self.module.display_type(ty));
                    return Err(self
                        .error(Code::InvalidType, at, message)
                        .help("write `ptr`"));
                }
                self.log
                    .clues
                    .add("a typed pointer", Clue::WrittenUntil(16), at);
                ty = Type::pointer(space.unwrap_or(0));
            } else if self.peek() == b'(' {
                ty = self.nested(|this| this.function_type(ty, start))?;
            } else {
                return Ok(ty);
            }
        }
    }

    fn function_type(&mut self, result: Type, start: usize) -> Result<Type> {
        let mut parameters = Types::new();
        let mut variadic = false;
        self.expect(b'(')?;
        self.list(b')', |this| {
            if variadic {
                return Err(this.expected("`)` after `...`"));
            }
            variadic = this.eat_ellipsis();
            if variadic {
                Ok(())
            } else {
                this.ty().map(|parameter| parameters.push(parameter))
            }
        })?;
        self.intern_checked(
            TypeKind::Function {
                result,
                parameters: &parameters,
                variadic,
            },
            start,
        )
    }

    /// What follows `%name = type`, where that is no struct. The limits hold for it as it will be
    /// written out.
    pub fn alias(&mut self) -> Result<Type> {
        let start = self.at;
        let ty = self.ty()?;
        let mut room = MAX_ALIAS_PARTS.max(self.at - start);
        let mut pending = vec![(ty, 0)];
        while let Some((part, depth)) = pending.pop() {
            if room == 0 || depth > MAX_NESTING {
                let message =
                    "with the names in it written out, this type is too large or too deeply nested";
                return Err(self
                    .error(Code::Limit, start, message)
                    .help("make some of its parts named structs"));
            }
            room -= 1;
            if self.module.named_struct_data(part).is_none() {
                let inner = self.module.type_kind(part).parts();
                pending.extend(inner.map(|ty| (ty, depth + 1)));
            }
        }
        Ok(ty)
    }

    /// The start of `%name = type ...`.
    pub fn type_name(&mut self) -> Result<Key<'a>> {
        let key = self.key(b'%')?;
        self.expect(b'=')?;
        self.expect_word("type").map(|()| key)
    }
}
