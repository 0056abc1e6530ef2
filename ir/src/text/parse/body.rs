//! Reading a function body: its blocks, and the names and numbers of its values.
//!
//! A use before the definition is left to the [assembler](crate::model::assembler). So is a use
//! with the wrong type, or of a name that is never defined: neither ends the reading, and all are
//! reported together at the closing brace.

use super::cursor::Key;
use super::header::BodyStart;
use super::lexical::name_end;
use super::scope::{Definition, LocalName, Scope};
use super::{Reader, Typed};
use crate::Type;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::assembler::{BodyAssembler, Forward};
use crate::model::function::{BlockData, Body, Name, UseListOrder};
use crate::model::handle::{Raw, Tag};
use crate::support::limits::MAX_LOCAL_NAME_BYTES;
use crate::support::scan::{self, Short};
use std::borrow::Cow;
use std::ops::{Deref, DerefMut};

/// The name in a use of a local value, and where that use stands in the source.
pub(super) struct LocalUse<'t> {
    pub name: LocalName<'t>,
    pub start: u32,
}

/// Reads bodies one after another, reusing its tables.
pub(super) struct BodyReader<'a> {
    reader: Reader<'a>,
    pub assembler: BodyAssembler<LocalUse<'a>>,
    pub scope: Scope,
    /// Whether a `,` was taken that turned out to lead to attached metadata.
    pub comma_taken: bool,
    pub is_variadic: bool,
}

impl<'a> Deref for BodyReader<'a> {
    type Target = Reader<'a>;

    #[inline]
    fn deref(&self) -> &Reader<'a> {
        &self.reader
    }
}

impl<'a> DerefMut for BodyReader<'a> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Reader<'a> {
        &mut self.reader
    }
}

impl<'a> BodyReader<'a> {
    pub fn new(reader: Reader<'a>) -> Self {
        Self {
            reader,
            assembler: BodyAssembler::default(),
            scope: Scope::default(),
            comma_taken: false,
            is_variadic: false,
        }
    }

    /// Reads from the `{` to the `}`. There is no body where an error was logged.
    pub fn body(&mut self, start: &BodyStart<'a>, function_type: Type) -> Result<Option<Body>> {
        let earlier_errors = self.log.error_count();
        self.assembler.clear();
        self.scope.reset(self.rest().len());
        self.comma_taken = false;

        self.define_arguments(start, function_type)?;
        self.expect(b'{')?;
        self.blocks()?;
        let mut use_list_orders = self.use_list_orders()?;
        self.closing_brace()?;

        self.resolve_forwards(&mut use_list_orders);
        if self.assembler.is_large() {
            self.scope = Scope::default();
        }
        if self.log.error_count() > earlier_errors {
            return Ok(None);
        }
        let mut body = self.assembler.finish();
        body.use_list_orders = use_list_orders;
        Ok(Some(body))
    }

    fn define_arguments(&mut self, start: &BodyStart<'a>, function_type: Type) -> Result<()> {
        let signature = self.module.signature(function_type);
        let (_, parameters, variadic) = signature.expect("a function has a function type");
        self.is_variadic = variadic;
        for ((key, offset), &ty) in start.arguments.iter().zip(parameters) {
            let written = key.clone().map_or(LocalName::Absent, LocalName::from);
            let name = self.define(&written, self.assembler.next_argument(), ty, *offset)?;
            self.assembler.add_argument(ty, name);
        }
        Ok(())
    }

    /// Reads labels and instructions, up to the closing brace or the `uselistorder` directives.
    fn blocks(&mut self) -> Result<()> {
        // Whether the last block still lacks its terminator.
        let mut is_open = false;
        loop {
            while is_open && self.at_common_instruction() {
                is_open = !self.statement()?.is_terminator();
            }

            let start = self.at;
            if let Some(label) = self.label()? {
                if is_open {
                    self.report_missing_terminator(Some(&label.key()), start);
                }
                self.open_block(Some(label), start)?;
                is_open = true;
                continue;
            }
            match self.peek() {
                b'}' if is_open => {
                    self.report_missing_terminator(None, start);
                    return Ok(());
                }
                // Where the text just stops, the missing brace is the one thing to report.
                b'}' | 0 => return Ok(()),
                _ if is_open => {}
                _ if self.at_word("uselistorder") => return Ok(()),
                // As in LLVM, code after a terminator starts a block even without a label.
                _ => self.open_block(None, start)?,
            }
            is_open = !self.statement()?.is_terminator();
        }
    }

    /// Whether the next line is plainly an instruction, so that no label need be looked for.
    #[inline]
    fn at_common_instruction(&self) -> bool {
        matches!(
            self.rest(),
            [b'%', ..] | [b's', b't', b'o', b'r', b'e', b' ', ..] | [b'b', b'r', b' ', ..]
        )
    }

    #[cold]
    fn report_missing_terminator(&mut self, next_label: Option<&Key<'_>>, end: usize) {
        let error = self.missing_terminator(next_label, end);
        self.log.errors.push(error);
    }

    /// Takes `name:` or `7:`, if that is next.
    #[inline]
    fn label(&mut self) -> Result<Option<LocalName<'a>>> {
        let start = self.at;
        let end = match self.peek() {
            b'"' => self.string_at(start)?.1,
            _ => name_end(self.text, start),
        };
        if end == start || self.byte(end) != b':' {
            return Ok(None);
        }
        let name = match self.local_name_at(start)? {
            (name, name_end) if name_end == end => name,
            // A label such as `1st:` starts like a number, but is a name.
            _ => Key::Text(Cow::Borrowed(&self.text[start..end])).into(),
        };
        self.finish(end + 1);
        Ok(Some(name))
    }

    fn open_block(&mut self, label: Option<LocalName<'a>>, start: usize) -> Result<()> {
        let labelled = label.is_some();
        let written = label.unwrap_or(LocalName::Absent);
        let name = self.define(&written, self.assembler.next_block(), Type::LABEL, start)?;
        self.assembler.add_block(BlockData {
            offset: start as u32,
            labelled,
            ..BlockData::new(name)
        });
        Ok(())
    }

    fn use_list_orders(&mut self) -> Result<Vec<UseListOrder>> {
        let mut orders = Vec::new();
        while self.eat_word("uselistorder") {
            let value = self.typed()?.raw;
            let indexes = self.use_list_indexes()?;
            orders.push(UseListOrder {
                value,
                of_block: false,
                indexes,
            });
        }
        Ok(orders)
    }

    fn closing_brace(&mut self) -> Result<()> {
        if self.assembler.draft.blocks.is_empty() && self.peek() == b'}' {
            let error = self.error(Code::MissingTerminator, self.at, "this body is empty");
            return Err(error.help("add a `ret`, or write `declare` without braces"));
        }
        if !self.eat(b'}') {
            return Err(self.expected("`}`").help("close the function's body"));
        }
        Ok(())
    }

    /// Settles the uses that were put off, or logs why they cannot be.
    fn resolve_forwards(&mut self, orders: &mut [UseListOrder]) {
        let forwards = self.assembler.forwards();
        let mut values = Vec::with_capacity(forwards.len());
        values.extend(forwards.iter().map_while(|forward| self.resolve(forward)));
        if values.len() < forwards.len() {
            return self.report_unresolved_uses();
        }
        let in_orders = orders.iter_mut().map(|order| &mut order.value);
        self.assembler.resolve_forwards(&values, in_orders);
    }

    /// The value that a use stands for, if that is defined and has the type that the use expects.
    #[inline]
    pub fn resolve(&self, forward: &Forward<LocalUse<'a>>) -> Option<Raw> {
        let found = self
            .scope
            .find(&forward.key.name, &self.assembler.draft.names)?;
        // A `phi label` has the type of a block, but nothing can branch to it.
        let is_false_label = found.ty == Type::LABEL.id && found.raw.tag() == Tag::Inst;
        (found.ty == forward.ty && !is_false_label).then_some(found.raw)
    }

    /// The name or number at `start`, and its end.
    #[inline]
    pub fn local_name_at(&self, start: usize) -> Result<(LocalName<'a>, usize)> {
        if self.byte(start).is_ascii_digit() {
            if let Some((number, length)) = scan::small_number(self.text, start) {
                return Ok((LocalName::Number(number), start + length));
            }
        } else if let Some((name, length @ 1..)) = Short::name_at(self.text, start) {
            return Ok((LocalName::Short(name), start + length));
        }
        self.unusual_local_name_at(start)
    }

    /// A name that is long or quoted, or a large number.
    #[inline(never)]
    fn unusual_local_name_at(&self, start: usize) -> Result<(LocalName<'a>, usize)> {
        let (key, end) = self.key_at(start)?;
        Ok((key.into(), end))
    }

    /// Enters the definition at `start`. One without a name takes the next number.
    #[inline(always)]
    pub fn define(
        &mut self,
        name: &LocalName<'a>,
        raw: Raw,
        ty: Type,
        start: usize,
    ) -> Result<Name> {
        if let LocalName::Long(text) = name
            && text.len() > MAX_LOCAL_NAME_BYTES
        {
            return Err(self.name_too_long(text.len(), start));
        }
        let definition = Definition {
            raw,
            ty: ty.id,
            start: start as u32,
        };
        let stored = self
            .scope
            .define(name, definition, &mut self.assembler.draft.names);
        stored.ok_or_else(|| self.redefinition(name, definition))
    }

    #[cold]
    fn name_too_long(&self, length: usize, start: usize) -> Diagnostic {
        let message = format!(
            "this local name has {length} bytes, and LLVM reads at most {MAX_LOCAL_NAME_BYTES}"
        );
        self.error(Code::Limit, start, message)
            .note("LLVM cuts the name, and then speaks of a multiple definition or a collision")
            .help("shorten it; only the names of globals may be of any length")
    }

    #[cold]
    fn redefinition(&self, name: &LocalName<'a>, second: Definition) -> Diagnostic {
        if let LocalName::Number(number) = *name {
            return self.number_taken(number, second);
        }
        let first = self
            .scope
            .find(name, &self.assembler.draft.names)
            .unwrap_or(second);
        self.defined_twice(
            &name.key().spell('%'),
            first.start as usize,
            second.start as usize,
        )
    }

    /// An operand with its type.
    #[inline]
    pub fn typed(&mut self) -> Result<Typed> {
        let ty = self.ty()?;
        let start = self.at;
        let raw = self.value(ty)?;
        Ok(Typed { raw, ty, start })
    }

    /// An operand of this type.
    #[inline]
    pub fn value(&mut self, ty: Type) -> Result<Raw> {
        if self.peek() == b'%' {
            self.local(ty)
        } else {
            self.constant(ty)
        }
    }

    /// A `%name` or `%7` of this type.
    #[inline(never)]
    pub fn local(&mut self, ty: Type) -> Result<Raw> {
        let name_start = self.at + 1;
        // Most blocks that are branched to lie ahead, so they are not looked for yet.
        if ty != Type::LABEL
            && let Some((raw, length)) = self.defined_value(&self.text[name_start..], ty)
        {
            self.finish(name_start + length);
            return Ok(raw);
        }
        self.deferred_local(ty)
    }

    /// If `text` starts with the short name or small number of a value of this type that is defined
    /// already: that value, and the length of the name.
    #[inline(always)]
    pub fn defined_value(&self, text: &[u8], ty: Type) -> Option<(Raw, usize)> {
        let (found, length) = if text.first()?.is_ascii_digit() {
            let (number, length) = scan::small_number(text, 0)?;
            (self.scope.find_number(number)?, length)
        } else {
            let (name, length) = Short::name_at(text, 0)?;
            (self.scope.find_short(name)?, length)
        };
        (found.ty == ty.id).then_some((found.raw, length))
    }

    #[inline(never)]
    fn deferred_local(&mut self, ty: Type) -> Result<Raw> {
        let start = self.at;
        let (name, end) = self.local_name_at(start + 1)?;
        self.finish(end);
        Ok(self.defer(name, ty, start))
    }

    /// The placeholder for a use that is settled when the whole body has been read.
    #[inline]
    pub fn defer(&mut self, name: LocalName<'a>, ty: Type, start: usize) -> Raw {
        let start = start as u32;
        self.assembler.forward(LocalUse { name, start }, ty)
    }
}
