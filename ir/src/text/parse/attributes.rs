//! Reading attributes and calling conventions.

use super::Reader;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::support::hash::HashMap;
use crate::support::scan::ByteClass;
use crate::{Attribute, AttributeKind, Attributes, CallingConvention, Place};

/// A list of attributes that is longer than this many bytes is not cached.
const LONGEST_CACHED: usize = 256;

/// The vector length of `riscv_vls_cc` where it states none.
const DEFAULT_RISCV_VECTOR_BITS: u32 = 128;

/// The lists of attributes that a reader has met at each kind of place, with their lengths in the
/// source. Compilers print the same few over and over.
///
/// A key is the text from the start of a list to the next sigil, comma or line break, with that
/// byte. It is a copy, since the source may be evicted.
pub(super) type SpellingCache<'a> =
    [HashMap<Box<[u8]>, (&'a Attributes, usize)>; Place::KIND_COUNT];

impl<'a> Reader<'a> {
    /// The attributes that are next. At [`Place::Function`] these include groups, as in `#0`.
    #[inline]
    pub fn attributes(&mut self, place: Place) -> Result<&'a Attributes> {
        if !matches!(self.peek(), b'a'..=b'z' | b'"' | b'#') {
            return Ok(Attributes::EMPTY);
        }
        // A lone `noundef` is the commonest list that C compilers print.
        if let (Some(b"noundef "), b'%' | b'@' | b'0'..=b'9') = (
            self.rest().first_chunk(),
            self.byte(self.at + "noundef ".len()),
        ) && place != Place::Function
        {
            self.at += "noundef ".len();
            return Ok(self.noundef);
        }
        self.some_attributes(place)
    }

    #[inline(never)]
    fn some_attributes(&mut self, place: Place) -> Result<&'a Attributes> {
        let start = self.at;
        if place == Place::Function
            && let Some(group) = self.group()
        {
            if !self.at_attribute() {
                return Ok(group);
            }
            self.at = start;
        }
        // Where a list ends before the next operand, comma or line, the text up to there is all
        // that decides it.
        let text = &self.text[..self.text.len().min(start + LONGEST_CACHED)];
        let end = ByteClass::BeforeOperand.end(text, start);
        let spelling = match text.get(end) {
            Some(b'%' | b'@' | b',' | b'\n') => Some(&text[start..=end]),
            _ => None,
        };
        let cache = &self.attribute_cache[place.kind_index()];
        if let Some(&(set, length)) = spelling.and_then(|text| cache.get(text)) {
            self.at += length;
            return Ok(set);
        }
        let mut list = std::mem::take(&mut self.attribute_scratch);
        list.clear();
        self.attribute_list(place, false, &mut list)?;
        let set = self.module.shared_attributes(&list);
        self.attribute_scratch = list;
        if let Some(spelling) = spelling
            && self.at <= end
            && !spelling.contains(&b'"')
        {
            self.attribute_cache[place.kind_index()]
                .insert(spelling.into(), (set, self.at - start));
        }
        Ok(set)
    }

    /// `#N`, if it is next. As in LLVM, a group that is never defined is empty.
    #[inline]
    fn group(&mut self) -> Option<&'a Attributes> {
        if self.peek() != b'#' {
            return None;
        }
        let (number, end) = self.digits(self.at + 1)?;
        self.finish(end);
        Some(
            self.directory
                .groups
                .get(&number)
                .unwrap_or(Attributes::EMPTY),
        )
    }

    #[inline]
    fn at_attribute(&self) -> bool {
        match self.peek() {
            b'"' => self.byte(super::lexical::token_end(self.text, self.at)) != b':',
            b'#' => self.byte(self.at + 1).is_ascii_digit(),
            _ => AttributeKind::from_keyword(self.word()).is_some(),
        }
    }

    pub fn attribute_list(
        &mut self,
        place: Place,
        in_group: bool,
        list: &mut Vec<Attribute>,
    ) -> Result<()> {
        loop {
            let start = self.at;
            if let Some(kind) = self.eat_keyword(AttributeKind::from_keyword) {
                // A function's alignment may be written among its attributes.
                if !kind.applies_to(place)
                    && (kind, place) != (AttributeKind::Alignment, Place::Function)
                {
                    return Err(self.misplaced(kind, place, start));
                }
                self.note_attribute(kind, place, start);
                list.push(Attribute {
                    kind: Some(kind),
                    argument: self.attribute_argument(kind, in_group)?,
                });
            } else if self.peek() == b'"' && self.at_attribute() {
                let key = self.string()?;
                let value = self.eat(b'=').then(|| self.string()).transpose()?;
                list.push(Attribute::string(key, value.unwrap_or_default()));
            } else if place == Place::Function
                && !in_group
                && let Some(group) = self.group()
            {
                list.extend(group.iter().cloned());
            } else {
                return Ok(());
            }
        }
    }

    #[cold]
    fn misplaced(&self, kind: AttributeKind, place: Place, start: usize) -> Diagnostic {
        let describe = |place| match place {
            Place::Function => ("a function", "after the list of parameters"),
            Place::Parameter(_) => ("a parameter", "after the parameter's type"),
            Place::Result => ("a result", "before the result's type"),
        };
        let places = [Place::Function, Place::Parameter(0), Place::Result];
        let proper = places.into_iter().find(|&place| kind.applies_to(place));
        let (given, _) = describe(place);
        let (wanted, position) = describe(proper.unwrap_or(Place::Function));
        let message = format!("`{kind}` does not apply to {given}");
        self.error(Code::InvalidAttribute, start, message)
            .help(format!("it is for {wanted}, and goes {position}"))
    }

    #[inline]
    pub fn calling_convention(&mut self) -> Result<CallingConvention> {
        let word = self.word();
        // Mostly the next word is a type or an attribute. Every convention has `cc` or an
        // underscore in it.
        if word.len() > 2
            && !word.ends_with(b"cc")
            && !word.starts_with(b"cc")
            && !word.contains(&b'_')
        {
            return Ok(CallingConvention::C);
        }
        let start = self.at;
        match word {
            [b'c', b'c'] | [b'c', b'c', b'0'..=b'9', ..] => {
                self.finish(start + 2);
                self.number().map(CallingConvention::from_number)
            }
            b"riscv_vls_cc" => {
                self.finish(start + word.len());
                let bits: u32 = if self.peek() == b'(' {
                    self.parenthesised(Self::number)?
                } else {
                    DEFAULT_RISCV_VECTOR_BITS
                };
                CallingConvention::from_keyword(format!("riscv_vls_cc({bits})")).ok_or_else(|| {
                    self.error(
                        Code::Syntax,
                        start,
                        format!("{bits} is not a RISC-V vector length"),
                    )
                    .help("use a power of two from 32 to 65536")
                })
            }
            _ => Ok(self
                .eat_keyword(CallingConvention::from_keyword)
                .unwrap_or_default()),
        }
    }
}
