//! The commonest instructions, exactly as compilers print them. They are nine lines in ten, apart from calls.
//!
//! This is a short cut past [`instructions`](super::instructions), which remains the grammar. It reports no errors and
//! leaves no trace unless a whole instruction matches: whatever is unusual or wrong is left to the general path.

use super::body::BodyReader;
use super::cursor::{Key, name_end};
use crate::model::function::Header;
use crate::model::handle::Raw;
use crate::support::scan::{self, Class};
use crate::{Flags, Opcode, Predicate, Type};

/// A place in a line, kept apart from the reader so that it can stay in registers.
struct Line<'r, 'a> {
    reader: &'r mut BodyReader<'a>,
    rest: &'a [u8],
}

impl Line<'_, '_> {
    #[inline(always)]
    fn take<const N: usize>(&mut self, text: &[u8; N]) -> Option<()> {
        self.rest = self
            .rest
            .split_first_chunk()
            .filter(|(next, _)| *next == text)?
            .1;
        Some(())
    }

    #[inline(always)]
    fn skip(&mut self, length: usize) -> Option<()> {
        self.rest = self.rest.get(length..)?;
        Some(())
    }

    #[inline(always)]
    fn at(&self) -> usize {
        self.reader.text.len() - self.rest.len()
    }

    /// A word and the space after it.
    #[inline(always)]
    fn keyword<T>(&mut self, find: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let (word, rest) = self.rest.split_at_checked(name_end(self.rest, 0))?;
        let found = find(word)?;
        let rest = rest.strip_prefix(b" ")?;
        self.rest = rest;
        Some(found)
    }

    #[inline(always)]
    fn flag<const N: usize>(&mut self, word: &[u8; N], flag: Flags) -> Flags {
        self.take(word).map_or(Flags::NONE, |()| flag)
    }

    /// The caller takes what follows, and so finds out if the type was only the start of another.
    #[inline(always)]
    fn ty(&mut self) -> Option<Type> {
        let (ty, length) = match self.rest.first_chunk()? {
            b"ptr" => (Type::PTR, 3),
            b"i32" => (Type::I32, 3),
            b"i64" => (Type::I64, 3),
            b"i16" => (Type::I16, 3),
            [b'i', b'8', _] => (Type::I8, 2),
            _ => return None,
        };
        self.skip(length).map(|()| ty)
    }

    /// As [`ty`](Self::ty), or a named one.
    #[inline(always)]
    fn stored_type(&mut self) -> Option<Type> {
        let (name, end) = match self.rest {
            [b'%', b'a'..=b'z', ..] => {
                let end = name_end(self.rest, 1);
                (&self.rest[1..end], end)
            }
            [b'%', b'"', ..] => {
                let end = Class::Printable.end(self.rest, 2);
                (self.rest.get(end) == Some(&b'"')).then(|| (&self.rest[2..end], end + 1))?
            }
            _ => return self.ty(),
        };
        let ty = (*self.reader.directory.types.get(&Key::Text(name.into()))?)?;
        self.skip(end).map(|()| ty)
    }

    /// What follows a `%`, if that is defined already.
    #[inline(always)]
    fn local(&mut self, ty: Type) -> Option<()> {
        let (raw, length) = self.reader.known(self.rest, ty)?;
        self.reader.draft.operands.push(raw);
        self.skip(length)
    }

    /// A space, and a local value or a small number.
    #[inline(always)]
    fn operand(&mut self, ty: Type) -> Option<()> {
        if self.take(b" %").is_some() {
            return self.local(ty);
        }
        let number = self.take(b" ").and_then(|()| self.number())?;
        self.reader
            .draft
            .operands
            .push(Raw::small(ty, number.into())?);
        Some(())
    }

    #[inline(always)]
    fn typed(&mut self) -> Option<Type> {
        let ty = self.ty()?;
        self.operand(ty)?;
        Some(ty)
    }

    #[inline(always)]
    fn number(&mut self) -> Option<u32> {
        let (number, count @ 1..8) = scan::digits(self.rest, 0) else {
            return None;
        };
        self.skip(count).map(|()| number)
    }

    /// What follows `label %`.
    #[inline(always)]
    fn target(&mut self) -> Option<()> {
        let start = self.at() - 1;
        let (mention, end) = self.reader.mention_at(start + 1).ok()?;
        self.skip(end - self.at())?;
        let target = self.reader.defer(mention, Type::LABEL, start);
        self.reader.draft.operands.push(target);
        Some(())
    }

    #[inline(always)]
    fn aligned(&mut self, mut header: Header) -> Option<Header> {
        self.take(b", align ")?;
        let [digit @ (b'1' | b'2' | b'4' | b'8'), ..] = *self.rest else {
            return None;
        };
        header.set_align(Some((digit - b'0').into()));
        self.skip(1).map(|()| header)
    }

    #[inline(always)]
    fn gep(&mut self) -> Option<Header> {
        let start = self.at();
        let flags = self.flag(b"inbounds ", Flags::IN_BOUNDS) | self.flag(b"nuw ", Flags::NUW);
        let source = self.stored_type()?;
        self.take(b", ptr %").and_then(|()| self.local(Type::PTR))?;
        while let [b',', b' ', b'i', ..] = self.rest {
            self.skip(2).and_then(|()| self.typed())?;
        }
        if !flags.is_empty() {
            self.reader.note_flags(Opcode::GetElementPtr, flags, start);
        }
        Some(Header {
            flags,
            detail: source.id.0,
            ..Header::new(Opcode::GetElementPtr, Type::PTR)
        })
    }

    /// Arithmetic, a comparison or a cast.
    #[inline(always)]
    fn computation(&mut self) -> Option<Header> {
        let mut header = Header::new(self.keyword(|word| Opcode::from_keyword(word))?, Type::I1);
        match header.opcode {
            Opcode::ICmp => {
                header.variant = self.keyword(|word| Predicate::from_keyword(word))? as u8
            }
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl => {
                header.flags = self.flag(b"nuw ", Flags::NUW) | self.flag(b"nsw ", Flags::NSW);
            }
            opcode if opcode.is_binary() || opcode.is_cast() => {}
            _ => return None,
        }
        let ty = self.typed()?;
        if header.opcode.is_cast() {
            header.ty = self.take(b" to ").and_then(|()| self.ty())?.id;
        } else {
            self.take(b",").and_then(|()| self.operand(ty))?;
            header.ty = if header.opcode == Opcode::ICmp {
                header.ty
            } else {
                ty.id
            };
        }
        Some(header)
    }

    #[inline(always)]
    fn instruction(&mut self) -> Option<Header> {
        let header = if self.take(b"load ").is_some() {
            let ty = self.ty()?;
            self.take(b", ptr %").and_then(|()| self.local(Type::PTR))?;
            self.aligned(Header::new(Opcode::Load, ty))?
        } else if self.take(b"store ").is_some() {
            self.typed()
                .and_then(|_| self.take(b", ptr %"))
                .and_then(|()| self.local(Type::PTR))?;
            self.aligned(Header::new(Opcode::Store, Type::VOID))?
        } else if self.take(b"br ").is_some() {
            if self.take(b"i1 %").is_some() {
                self.local(Type::I1)
                    .and_then(|()| self.take(b", label %"))?;
                self.target().and_then(|()| self.take(b", "))?;
            }
            self.take(b"label %").and_then(|()| self.target())?;
            Header::new(Opcode::Br, Type::VOID)
        } else if self.take(b"getelementptr ").is_some() {
            self.gep()?
        } else if self.take(b"alloca ").is_some() {
            let detail = self.stored_type()?.id.0;
            self.reader.draft.operands.push(Raw::small(Type::I32, 1)?);
            self.aligned(Header {
                detail,
                ..Header::new(Opcode::Alloca, Type::PTR)
            })?
        } else if self.take(b"call ").is_none() {
            self.computation()?
        } else {
            return None;
        };
        self.reader.at = match self.rest {
            [b'\n', b' ', b' ', b'%' | b'b'..=b'z', ..] => self.at() + 3,
            [b',', b' ', b'!', ..] => self.at(),
            [b'\n' | b'\r', ..] => {
                // The next line might go on with the instruction, or with a type as `addrspace` does.
                let next = self.reader.past_line(self.at());
                (header.opcode == Opcode::Br
                    || !matches!(self.reader.byte(next), b',' | b'*' | b'(' | b'a'))
                .then_some(next)?
            }
            _ => return None,
        };
        Some(header)
    }
}

impl BodyReader<'_> {
    #[inline(always)]
    pub fn plain_instruction(&mut self) -> Option<Header> {
        let operands = self.draft.operands.len();
        let forwards = self.forwards.len();
        let rest = self.rest();
        let header = Line { reader: self, rest }.instruction();
        if header.is_none() {
            self.draft.operands.truncate(operands);
            self.forwards.truncate(forwards);
        }
        header
    }
}
