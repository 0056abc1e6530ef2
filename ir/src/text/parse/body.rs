//! Reading a function body: its blocks, and the names and numbers of its values.
//!
//! A value that is used before its definition is stored as a placeholder, and all are patched at the end. An undefined
//! name or a wrong type does not end the reading, so that one run reports them all.

use super::cursor::{Key, name_end};
use super::globals::BodyStart;
use super::scope::{Local, Mention, Scope};
use super::{Reader, Typed};
use crate::Type;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::function::{ArgumentData, BlockData, Body, Draft, NONE, Name, UseListOrder};
use crate::model::handle::{Raw, Tag};
use crate::model::types::TypeId;
use crate::support::scan::{self, Short};
use std::borrow::Cow;
use std::ops::{Deref, DerefMut};

/// Marks the index of a [`Forward`] among instruction indices, which never get this large.
const FORWARD: u32 = 1 << 28;

/// A use that came before its definition.
pub(super) struct Forward<'t> {
    pub mention: Mention<'t>,
    pub ty: TypeId,
    pub start: u32,
}

/// Reads the bodies of one run of functions, reusing its tables.
pub(super) struct BodyReader<'a> {
    reader: Reader<'a>,
    pub draft: Draft,
    pub scope: Scope,
    pub forwards: Vec<Forward<'a>>,
    /// Whether a `,` was taken that turned out to lead to attached metadata.
    pub comma_taken: bool,
    pub is_variadic: bool,
    /// The values that an error has been reported for. One cause gives one message.
    pub reported: crate::Set<Key<'a>>,
}

impl<'a> Deref for BodyReader<'a> {
    type Target = Reader<'a>;

    #[inline(always)]
    fn deref(&self) -> &Reader<'a> {
        &self.reader
    }
}

impl<'a> DerefMut for BodyReader<'a> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Reader<'a> {
        &mut self.reader
    }
}

impl<'a> BodyReader<'a> {
    pub fn new(reader: Reader<'a>) -> Self {
        let (draft, scope, forwards, reported) = <_>::default();
        Self {
            reader,
            draft,
            scope,
            forwards,
            comma_taken: false,
            is_variadic: false,
            reported,
        }
    }

    /// The name or number at `start`, and its end.
    #[inline(always)]
    pub fn mention_at(&self, start: usize) -> Result<(Mention<'a>, usize)> {
        if self.byte(start).is_ascii_digit() {
            if let (number, count @ ..8) = scan::digits(self.text, start) {
                return Ok((Mention::Number(number), start + count));
            }
        } else if let Some((name, length @ 1..)) = Short::name_at(self.text, start) {
            return Ok((Mention::Short(name), start + length));
        }
        self.unusual_mention(start)
    }

    #[inline(never)]
    fn unusual_mention(&self, start: usize) -> Result<(Mention<'a>, usize)> {
        self.key_at(start).map(|(key, end)| (key.into(), end))
    }

    /// Enters a definition. One without a name takes the next number.
    #[inline(always)]
    pub fn define(&mut self, mention: &Mention<'a>, local: Local) -> Result<Name> {
        self.scope
            .define(mention, local, &mut self.draft.names)
            .ok_or_else(|| self.taken(mention, local))
    }

    #[cold]
    fn taken(&self, mention: &Mention<'a>, local: Local) -> Diagnostic {
        match (mention.key(), self.scope.find(mention, &self.draft.names)) {
            (Key::Number(number), _) => self.number_taken(number, local),
            (key, first) => self.defined_twice(
                &key.spell('%'),
                first.unwrap_or(local).start as usize,
                local.start as usize,
            ),
        }
    }

    /// An operand of this type.
    #[inline(always)]
    pub fn value(&mut self, ty: Type) -> Result<Raw> {
        if self.peek() == b'%' {
            self.local(ty)
        } else {
            self.constant(ty)
        }
    }

    /// The value of this type that is defined already under the short name or number that `text` starts with, and the
    /// length of that.
    #[inline(always)]
    pub fn known(&self, text: &[u8], ty: Type) -> Option<(Raw, usize)> {
        let (local, length) = if text.first()?.is_ascii_digit() {
            let (number, count @ ..8) = scan::digits(text, 0) else {
                return None;
            };
            (self.scope.find_number(number)?, count)
        } else {
            let (name, length) = Short::name_at(text, 0)?;
            (self.scope.find_short(name)?, length)
        };
        (local.ty == ty.id).then_some((local.raw, length))
    }

    #[inline(never)]
    pub fn local(&mut self, ty: Type) -> Result<Raw> {
        // Most targets lie ahead, so they are not looked for yet.
        if ty != Type::LABEL
            && let Some((raw, length)) = self.known(&self.text[self.at + 1..], ty)
        {
            let end = self.at + 1 + length;
            self.finish(end);
            return Ok(raw);
        }
        self.forward(ty)
    }

    #[inline(never)]
    fn forward(&mut self, ty: Type) -> Result<Raw> {
        let start = self.at;
        let (mention, end) = self.mention_at(start + 1)?;
        self.finish(end);
        Ok(self.defer(mention, ty, start))
    }

    /// A use that is settled when the whole body has been read.
    #[inline(always)]
    pub fn defer(&mut self, mention: Mention<'a>, ty: Type, start: usize) -> Raw {
        self.forwards.push(Forward {
            mention,
            ty: ty.id,
            start: start as u32,
        });
        Raw::new(Tag::Inst, FORWARD | (self.forwards.len() as u32 - 1))
    }

    #[inline(always)]
    pub fn typed(&mut self) -> Result<Typed> {
        let ty = self.ty()?;
        let start = self.at;
        Ok(Typed {
            raw: self.value(ty)?,
            ty,
            start,
        })
    }

    /// Takes `name:` or `7:`, if that is next.
    #[inline(always)]
    fn label(&mut self) -> Result<Option<Mention<'a>>> {
        let start = self.at;
        let end = match self.peek() {
            b'"' => self.string_at(start)?.1,
            _ => name_end(self.text, start),
        };
        if end == start || self.byte(end) != b':' {
            return Ok(None);
        }
        let key = match self.mention_at(start)? {
            (key, key_end) if key_end == end => key,
            _ => Key::Text(Cow::Borrowed(&self.text[start..end])).into(),
        };
        self.finish(end + 1);
        Ok(Some(key))
    }

    fn open_block(&mut self, label: Option<Mention<'a>>, start: usize) -> Result<()> {
        let id = self.draft.blocks.len() as u32;
        let labelled = label.is_some();
        if let Some(previous) = self.draft.blocks.last_mut() {
            previous.next = id;
        }
        let block = BlockData {
            previous: id.wrapping_sub(1),
            offset: start as u32,
            labelled,
            ..BlockData::new(Name::NONE)
        };
        self.draft.blocks.push(block);
        let local = Local {
            raw: Raw::new(Tag::Block, id),
            ty: Type::LABEL.id,
            start: start as u32,
        };
        self.draft.blocks[id as usize].name =
            self.define(&label.unwrap_or(Mention::Nothing), local)?;
        Ok(())
    }

    /// Reads from the `{` to the `}`. There is no body where an error was logged.
    pub fn body(&mut self, start: &BodyStart<'a>, function_type: Type) -> Result<Option<Body>> {
        self.draft.clear();
        self.scope.reset(self.rest().len());
        self.forwards.clear();
        self.reported.clear();
        let errors = self.log.error_count();
        let (_, parameters, variadic) = self
            .module
            .signature(function_type)
            .expect("a function has a function type");
        self.is_variadic = variadic;
        self.comma_taken = false;
        for ((key, start), (parameter, id)) in
            start.arguments.iter().zip(parameters.iter().zip(0..))
        {
            let name = self.define(
                &key.clone().map_or(Mention::Nothing, Mention::from),
                Local {
                    raw: Raw::new(Tag::Argument, id),
                    ty: parameter.id,
                    start: *start as u32,
                },
            )?;
            self.draft.arguments.push(ArgumentData {
                ty: parameter.id,
                name,
            });
        }

        self.expect(b'{')?;
        let mut is_open = false;
        loop {
            // Most lines are neither a label nor the end.
            while is_open
                && matches!(
                    self.rest(),
                    [b'%', ..] | [b's', b't', b'o', b'r', b'e', b' ', ..] | [b'b', b'r', b' ', ..]
                )
            {
                is_open = !self.row()?.is_terminator();
            }
            let start = self.at;
            let label = self.label()?;
            let is_end = label.is_none()
                && (matches!(self.peek(), b'}' | 0) || !is_open && self.at_word("uselistorder"));
            if is_open && (is_end || label.is_some()) && (self.peek() != 0 || label.is_some()) {
                let error =
                    self.missing_terminator(label.as_ref().map(Mention::key).as_ref(), start);
                self.log.errors.push(error);
            }
            if is_end {
                break;
            }
            if label.is_some() || !is_open {
                is_open = true;
                let is_labelled = label.is_some();
                self.open_block(label, start)?;
                if is_labelled {
                    continue;
                }
            }
            is_open = !self.row()?.is_terminator();
        }
        let mut orders = Vec::new();
        while self.eat_word("uselistorder") {
            let value = self.typed()?.raw;
            orders.push(UseListOrder {
                value,
                of_block: false,
                indexes: self.use_list_indexes()?,
            });
        }
        if self.draft.blocks.is_empty() && self.peek() == b'}' {
            return Err(self
                .error(Code::MissingTerminator, self.at, "this body is empty")
                .help("add a `ret`, or write `declare` without braces"));
        }
        if !self.eat(b'}') {
            return Err(self.expected("`}`").help("close the function's body"));
        }
        self.patch_forwards(&mut orders);
        // The body is about to be copied, and a huge one can use the memory of these tables for that.
        if self.draft.instructions.len() > 1 << 16 {
            (self.scope, self.forwards) = <_>::default();
        }
        Ok((self.log.error_count() == errors).then(|| Body {
            use_list_orders: orders,
            ..Body::new(&self.draft)
        }))
    }

    fn patch_forwards(&mut self, orders: &mut [UseListOrder]) {
        let forwards = std::mem::take(&mut self.forwards);
        let resolve =
            |forward: &Forward<'a>| match self.scope.find(&forward.mention, &self.draft.names) {
                Some(local)
                    if local.ty == forward.ty
                        && (local.ty != Type::LABEL.id || local.raw.tag() != Tag::Inst) =>
                {
                    local.raw
                }
                found => {
                    self.report_use(forward, found);
                    Raw(NONE)
                }
            };
        let resolved: Vec<Raw> = forwards.iter().map(resolve).collect();
        for operand in self
            .draft
            .operands
            .iter_mut()
            .chain(orders.iter_mut().map(|order| &mut order.value))
        {
            if let Some(&value) =
                resolved.get((operand.0 ^ Raw::new(Tag::Inst, FORWARD).0) as usize)
            {
                *operand = value;
            }
        }
        self.forwards = forwards;
    }
}
