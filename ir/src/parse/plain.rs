//! The four commonest instructions, exactly as compilers print them. They are two lines in three of unoptimised IR.
//!
//! This is a short cut past [`instructions`](super::instructions), which remains the grammar. It changes nothing until a
//! whole instruction has matched, and reports no errors: whatever is unusual or wrong is left to the general path.

use super::body::BodyReader;
use super::scope::Mention;
use crate::function::Header;
use crate::handle::Raw;
use crate::scan::{self, Short};
use crate::{Opcode, Type};

/// A place in a line, kept apart from the reader so that it can stay in registers.
struct Line<'r, 'a> {
    reader: &'r BodyReader<'a>,
    rest: &'a [u8],
}

impl Line<'_, '_> {
    #[inline(always)]
    fn take<const N: usize>(&mut self, text: &[u8; N]) -> Option<()> {
        self.rest = self.rest.split_first_chunk().filter(|(next, _)| *next == text)?.1;
        Some(())
    }

    #[inline(always)]
    fn at(&self) -> usize {
        self.reader.text.len() - self.rest.len()
    }

    /// The caller takes what follows, and so finds out if the type was only the start of another.
    #[inline(always)]
    fn ty(&mut self) -> Option<Type> {
        let (ty, length) = match *self.rest {
            [b'p', b't', b'r', ..] => (Type::PTR, 3),
            [b'i', b'3', b'2', ..] => (Type::I32, 3),
            [b'i', b'6', b'4', ..] => (Type::I64, 3),
            [b'i', b'1', b'6', ..] => (Type::I16, 3),
            [b'i', b'8', ..] => (Type::I8, 2),
            _ => return None,
        };
        self.rest = &self.rest[length..];
        Some(ty)
    }

    /// What follows a `%`, if that is defined already.
    #[inline(always)]
    fn local(&mut self, ty: Type) -> Option<Raw> {
        let (raw, length) = self.reader.known(self.rest, ty)?;
        self.rest = self.rest.get(length..)?;
        Some(raw)
    }

    #[inline(always)]
    fn number(&mut self) -> Option<u32> {
        let (number, count @ 1..8) = scan::digits(self.rest, 0) else { return None };
        self.rest = self.rest.get(count..)?;
        Some(number)
    }

    /// What follows `label %`, and where that `%` is.
    #[inline(always)]
    fn target(&mut self) -> Option<(Mention<'static>, usize)> {
        let start = self.at() - 1;
        if self.rest.first()?.is_ascii_digit() {
            return Some((Mention::Number(self.number()?), start));
        }
        let (name, length) = Short::name_at(self.rest, 0).filter(|found| found.1 > 0)?;
        self.rest = self.rest.get(length..)?;
        Some((Mention::Short(name), start))
    }

    /// The alignment that ends an instruction. Returns where the next token starts.
    #[inline(always)]
    fn align(&mut self, header: &mut Header) -> Option<usize> {
        self.take(b", align ")?;
        let [digit @ (b'1' | b'2' | b'4' | b'8'), ref rest @ ..] = *self.rest else { return None };
        header.set_align(Some((digit - b'0').into()));
        match rest {
            [b'\n', b' ', b' ', b'%' | b'a'..=b'z', ..] => Some(self.at() + 4),
            [b',', b' ', b'!', ..] => Some(self.at() + 1),
            _ => None,
        }
    }
}

impl BodyReader<'_> {
    #[inline(always)]
    pub fn plain_instruction(&mut self) -> Option<Header> {
        let mut line = Line { reader: self, rest: self.rest() };
        if line.take(b"load ").is_some() {
            let mut header = Header::new(Opcode::Load, line.ty()?);
            let pointer = line.take(b", ptr %").and_then(|()| line.local(Type::PTR))?;
            let end = line.align(&mut header)?;
            self.draft.operands.push(pointer);
            self.at = end;
            Some(header)
        } else if line.take(b"store ").is_some() {
            let (mut header, ty) = (Header::new(Opcode::Store, Type::VOID), line.ty()?);
            let value = match line.take(b" %") {
                Some(()) => line.local(ty)?,
                None => {
                    self.module
                        .int(ty, line.take(b" ").filter(|()| ty.is_int()).and_then(|()| line.number())?.into())
                        .raw
                }
            };
            line.take(b", ptr %")?;
            let (pointer, end) = (line.local(Type::PTR)?, line.align(&mut header)?);
            self.draft.operands.extend([value, pointer]);
            self.at = end;
            Some(header)
        } else if line.take(b"br label %").is_some() {
            let (target, end) = (line.target()?, line.at());
            self.branch([target], end)
        } else if line.take(b"br i1 %").is_some() {
            let condition = line.local(Type::I1)?;
            let then = line.take(b", label %").and_then(|()| line.target())?;
            let otherwise = line.take(b", label %").and_then(|()| line.target())?;
            let end = line.at();
            self.draft.operands.push(condition);
            self.branch([then, otherwise], end)
        } else {
            line.take(b"alloca ")?;
            let mut header = Header { detail: line.ty()?.id.0, ..Header::new(Opcode::Alloca, Type::PTR) };
            let end = line.align(&mut header)?;
            self.draft.operands.push(self.module.int(Type::I32, 1).raw);
            self.at = end;
            Some(header)
        }
    }

    #[inline(always)]
    fn branch<const N: usize>(&mut self, targets: [(Mention<'static>, usize); N], end: usize) -> Option<Header> {
        for (mention, start) in targets {
            let target = self.defer(mention, Type::LABEL, start);
            self.draft.operands.push(target);
        }
        self.finish(end);
        Some(Header::new(Opcode::Br, Type::VOID))
    }
}
