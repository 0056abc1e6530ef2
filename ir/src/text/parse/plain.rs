//! A fast path for the commonest instructions, exactly as compilers print them. They are nine lines
//! in ten, apart from calls.
//!
//! ```text
//! %v = load i32, ptr %p, align 4              ; read here, from `load` on
//! %v = load i32,  ptr %p, align 4             ; left to the grammar: a second space
//! %v = load double, ptr @g, align 16          ; left to the grammar: type, global and alignment
//! ```
//!
//! [`instructions`](super::instructions) remains the grammar. This path reports no errors and
//! leaves no trace unless a whole instruction matches: whatever is unusual or wrong is read again
//! by the grammar. The fuzzer holds the two to the same result. Both leave it to the verifier to
//! refuse what is well formed but makes no sense, such as `icmp oeq`.
//!
//! The caller has read `%v =`, and reads any attached metadata afterwards. Operands are pushed to
//! the assembler as they are matched, and the rest of the instruction is returned as a [`Header`].
//!
//! Every function here returns `None` for "not the plain form". All should end up inlined into one,
//! so that the position in the line stays in registers. Inlining is forced only where a profile
//! showed a call.

use super::body::BodyReader;
use super::cursor::Key;
use super::lexical::name_end;
use crate::model::function::Header;
use crate::model::handle::Raw;
use crate::support::scan::{self, ByteClass};
use crate::{Flags, Opcode, Predicate, Type};

impl BodyReader<'_> {
    /// Reads the instruction that is next, if it has one of the plain forms.
    #[inline]
    pub fn plain_instruction(&mut self) -> Option<Header> {
        let forward_count = self.assembler.forwards().len();
        let rest = self.rest();
        let header = LineCursor { reader: self, rest }.instruction();
        if header.is_none() {
            // Take back this instruction's operands, and the forward references to its targets.
            self.assembler.truncate_operands(0);
            self.assembler.truncate_forwards(forward_count);
        }
        header
    }
}

/// The unread part of a line. The reader's own position moves only when the line has matched.
struct LineCursor<'r, 'a> {
    reader: &'r mut BodyReader<'a>,
    rest: &'a [u8],
}

impl LineCursor<'_, '_> {
    #[inline(always)]
    fn instruction(&mut self) -> Option<Header> {
        let header = if self.eat(b"load ") {
            self.load()?
        } else if self.eat(b"store ") {
            self.store()?
        } else if self.eat(b"br ") {
            self.branch()?
        } else if self.eat(b"getelementptr ") {
            self.get_element_ptr()?
        } else if self.eat(b"alloca ") {
            self.alloca()?
        } else if self.eat(b"call ") {
            // Calls have no plain form. They are so common that it pays not to look up their
            // opcode.
            return None;
        } else {
            self.computation()?
        };
        self.reader.at = self.next_token(header.opcode)?;
        Some(header)
    }

    /// `i32, ptr %p, align 4`
    #[inline]
    fn load(&mut self) -> Option<Header> {
        let ty = self.scalar_type()?;
        self.pointer_operand()?;
        self.aligned(Header::new(Opcode::Load, ty))
    }

    /// `i32 %x, ptr %p, align 4`
    #[inline]
    fn store(&mut self) -> Option<Header> {
        self.typed_operand()?;
        self.pointer_operand()?;
        self.aligned(Header::new(Opcode::Store, Type::VOID))
    }

    /// `label %a` or `i1 %c, label %a, label %b`
    #[inline]
    fn branch(&mut self) -> Option<Header> {
        if self.eat(b"i1 %") {
            self.local(Type::I1)?;
            self.expect(b", label %")?;
            self.target()?;
            self.expect(b", ")?;
        }
        self.expect(b"label %")?;
        self.target()?;
        Some(Header::new(Opcode::Br, Type::VOID))
    }

    /// `inbounds nuw %struct.s, ptr %p, i32 0, i32 1`
    #[inline(always)]
    fn get_element_ptr(&mut self) -> Option<Header> {
        let start = self.offset();
        let mut header = Header::new(Opcode::GetElementPtr, Type::PTR);
        header.flags = self.flag(b"inbounds ", Flags::IN_BOUNDS) | self.flag(b"nuw ", Flags::NUW);
        header.detail = self.source_type()?.id.0;
        self.pointer_operand()?;
        while self.rest.starts_with(b", i") {
            self.skip(", ".len())?;
            self.typed_operand()?;
        }
        // `nuw` here is a clue to which release of LLVM wrote the text.
        self.reader.note_flags(header.opcode, header.flags, start);
        Some(header)
    }

    /// `i32, align 4`
    #[inline(always)]
    fn alloca(&mut self) -> Option<Header> {
        let mut header = Header::new(Opcode::Alloca, Type::PTR);
        header.detail = self.source_type()?.id.0;
        // An `alloca` always has a count, which is `i32 1` where none is written.
        let count = Raw::small(Type::I32, 1)?;
        self.reader.assembler.push_operand(count);
        self.aligned(header)
    }

    /// Arithmetic, a comparison or a cast, from its opcode on: `add nsw i32 %a, 1`,
    /// `icmp slt i32 %a, %b` or `sext i32 %a to i64`.
    #[inline]
    fn computation(&mut self) -> Option<Header> {
        let opcode = self.keyword(|word| Opcode::from_keyword(word))?;
        // `i1` is the result of `icmp`. The others set their type below.
        let mut header = Header::new(opcode, Type::I1);
        match opcode {
            Opcode::ICmp => {
                header.variant = self.keyword(|word| Predicate::from_keyword(word))? as u8
            }
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl => {
                header.flags = self.flag(b"nuw ", Flags::NUW) | self.flag(b"nsw ", Flags::NSW);
            }
            // A flag on one of these, such as `exact`, is no type, and so fails to match below.
            _ if opcode.is_binary() || opcode.is_cast() => {}
            _ => return None,
        }
        let ty = self.typed_operand()?;
        if opcode.is_cast() {
            self.expect(b" to ")?;
            header.ty = self.scalar_type()?.id;
            return Some(header);
        }
        self.expect(b",")?;
        self.operand(ty)?;
        if opcode != Opcode::ICmp {
            header.ty = ty.id;
        }
        Some(header)
    }

    /// Where the next token starts, provided that it cannot be more of this instruction.
    #[inline]
    fn next_token(&self, opcode: Opcode) -> Option<usize> {
        match self.rest {
            // The usual case is another instruction on the next line. The letters start at `b`,
            // since a word with `a` may be `addrspace`, which the last case looks into.
            [b'\n', b' ', b' ', b'%' | b'b'..=b'z', ..] => Some(self.offset() + "\n  ".len()),
            // Attached metadata is the caller's to read.
            [b',', b' ', b'!', ..] => Some(self.offset()),
            [b'\n' | b'\r', ..] => {
                // A later line might go on with the instruction, or with its last type: `*`, a list
                // of parameters, or `addrspace`. Nothing can follow the last label of a `br`, and
                // what comes next is a block's name, which may well start with `a`.
                let next = self.reader.past_line(self.offset());
                let may_go_on = matches!(self.reader.byte(next), b',' | b'*' | b'(' | b'a');
                (opcode == Opcode::Br || !may_go_on).then_some(next)
            }
            _ => None,
        }
    }

    /// `, align N`, for up to eight bytes. Of `align 16` this takes the `1`, and then
    /// [`next_token`](Self::next_token) refuses the `6`.
    #[inline]
    fn aligned(&mut self, mut header: Header) -> Option<Header> {
        self.expect(b", align ")?;
        let [digit @ (b'1' | b'2' | b'4' | b'8'), ..] = *self.rest else {
            return None;
        };
        header.set_align(Some((digit - b'0').into()));
        self.skip(1)?;
        Some(header)
    }

    /// `, ptr %p`
    #[inline(always)]
    fn pointer_operand(&mut self) -> Option<()> {
        self.expect(b", ptr %")?;
        self.local(Type::PTR)
    }

    /// `i32 %x` or `i32 7`. Returns the type.
    #[inline(always)]
    fn typed_operand(&mut self) -> Option<Type> {
        let ty = self.scalar_type()?;
        self.operand(ty)?;
        Some(ty)
    }

    /// A space, and a local value or a small number.
    #[inline(always)]
    fn operand(&mut self, ty: Type) -> Option<()> {
        if self.eat(b" %") {
            return self.local(ty);
        }
        self.expect(b" ")?;
        let (number, length) = scan::small_number(self.rest, 0)?;
        self.reader
            .assembler
            .push_operand(Raw::small(ty, number.into())?);
        self.skip(length)
    }

    /// The name after a `%`, if it is that of a value of this type that is defined already.
    #[inline(always)]
    fn local(&mut self, ty: Type) -> Option<()> {
        let (value, length) = self.reader.defined_value(self.rest, ty)?;
        self.reader.assembler.push_operand(value);
        self.skip(length)
    }

    /// The name after `label %`. Every target is a forward reference until the body has been read.
    #[inline(always)]
    fn target(&mut self) -> Option<()> {
        let name_start = self.offset();
        let (name, end) = self.reader.local_name_at(name_start).ok()?;
        let sigil_start = name_start - "%".len();
        let target = self.reader.defer(name, Type::LABEL, sigil_start);
        self.reader.assembler.push_operand(target);
        self.skip(end - name_start)
    }

    /// One of the commonest types. The caller matches what follows, and so finds out if this was
    /// only the start of another type, as `i32` is of `i320`.
    #[inline]
    fn scalar_type(&mut self) -> Option<Type> {
        let (ty, length) = match self.rest.first_chunk()? {
            b"ptr" => (Type::PTR, 3),
            b"i32" => (Type::I32, 3),
            b"i64" => (Type::I64, 3),
            b"i16" => (Type::I16, 3),
            [b'i', b'8', _] => (Type::I8, 2),
            _ => return None,
        };
        self.skip(length)?;
        Some(ty)
    }

    /// What an `alloca` allocates or a `getelementptr` indexes: a
    /// [`scalar_type`](Self::scalar_type), `%name` or `%"name"`. A header keeps it as its `detail`.
    #[inline(always)]
    fn source_type(&mut self) -> Option<Type> {
        let (name, length) = match self.rest {
            [b'%', b'a'..=b'z', ..] => {
                let end = name_end(self.rest, 1);
                (&self.rest[1..end], end)
            }
            [b'%', b'"', ..] => {
                // The scan stops at an escape too, and such a name is left to the grammar.
                let end = ByteClass::Printable.end(self.rest, 2);
                if self.rest.get(end) != Some(&b'"') {
                    return None;
                }
                (&self.rest[2..end], end + 1)
            }
            _ => return self.scalar_type(),
        };
        // The entry is `None` for a type alias whose definition has not been read yet.
        let ty = *self.reader.directory.types.get(&Key::Text(name.into()))?;
        self.skip(length)?;
        ty
    }

    /// A word and the space after it.
    #[inline]
    fn keyword<T>(&mut self, find: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let (word, rest) = self.rest.split_at_checked(name_end(self.rest, 0))?;
        let found = find(word)?;
        self.rest = rest.strip_prefix(b" ")?;
        Some(found)
    }

    /// `flag` if its word is next, and otherwise no flag.
    #[inline]
    fn flag<const N: usize>(&mut self, word: &[u8; N], flag: Flags) -> Flags {
        if self.eat(word) { flag } else { Flags::NONE }
    }

    /// Takes these bytes if they are next.
    #[inline]
    fn eat<const N: usize>(&mut self, text: &[u8; N]) -> bool {
        self.expect(text).is_some()
    }

    /// As [`eat`](Self::eat), for use with `?`.
    #[inline]
    fn expect<const N: usize>(&mut self, text: &[u8; N]) -> Option<()> {
        let (next, rest) = self.rest.split_first_chunk()?;
        (next == text).then(|| self.rest = rest)
    }

    #[inline]
    fn skip(&mut self, length: usize) -> Option<()> {
        self.rest = self.rest.get(length..)?;
        Some(())
    }

    /// How far into the source the line has been read.
    #[inline]
    fn offset(&self) -> usize {
        self.reader.text.len() - self.rest.len()
    }
}
