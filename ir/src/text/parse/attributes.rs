//! Reading attributes and calling conventions.

use super::Reader;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::attribute::{Argument, Syntax, Term, Vocabulary};

use crate::support::limits::MAX_ALIGNMENT;
use crate::support::scan::ByteClass;
use crate::{Attribute, AttributeKind, Attributes, CallingConvention, Place};

impl<'a> Reader<'a> {
    /// The attributes that are next. At [`Place::Function`] these include groups, as in `#0`.
    #[inline(always)]
    pub fn attributes(&mut self, place: Place) -> Result<&'a Attributes> {
        if !matches!(self.peek(), b'a'..=b'z' | b'"' | b'#') {
            return Ok(Attributes::EMPTY);
        }
        // This is most of all that C compilers print.
        if let (Some(b"noundef "), b'%' | b'@' | b'0'..=b'9') =
            (self.rest().first_chunk(), self.byte(self.at + 8))
            && place != Place::Function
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
        // Compilers print the same few lists over and over. Where one ends before the next operand or comma, the text up
        // to there is all that decides it.
        let text = &self.text[..self.text.len().min(start + 256)];
        let end = ByteClass::BeforeOperand.end(text, start);
        let place_kind = std::mem::discriminant(&place);
        let spelling = (&text[start..end], place_kind);
        let is_whole = matches!(self.byte(end), b'%' | b'@' | b',');
        if is_whole && let Some(&(set, length)) = self.attribute_cache.get(&spelling) {
            self.at += length;
            return Ok(set);
        }
        let mut list = std::mem::take(&mut self.attribute_scratch);
        list.clear();
        self.attribute_list(place, false, &mut list)?;
        let set = self.module.shared_attributes(&list);
        self.attribute_scratch = list;
        if is_whole && self.at <= end && !spelling.0.contains(&b'"') {
            self.attribute_cache
                .insert(spelling, (set, self.at - start));
        }
        Ok(set)
    }

    /// `#N`, if it is next. As in LLVM, a group that is never defined is empty.
    #[inline]
    fn group(&mut self) -> Option<&'a Attributes> {
        let (number, end) = self.digits(self.at + 1).filter(|_| self.peek() == b'#')?;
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
            b'"' => self.byte(super::cursor::token_end(self.text, self.at)) != b':',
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
                list.push(Attribute::string(
                    key,
                    if self.eat(b'=') {
                        self.string()?
                    } else {
                        <_>::default()
                    },
                ));
            } else if let Some(group) = (place == Place::Function && !in_group)
                .then(|| self.group())
                .flatten()
            {
                list.extend(group.iter().cloned());
            } else {
                return Ok(());
            }
        }
    }

    #[cold]
    fn misplaced(&self, kind: AttributeKind, place: Place, start: usize) -> Diagnostic {
        let places = [
            (
                Place::Function,
                "a function",
                "after the list of parameters",
            ),
            (
                Place::Parameter(0),
                "a parameter",
                "after the parameter's type",
            ),
            (Place::Result, "a result", "before the result's type"),
        ];
        let here = places
            .iter()
            .find(|row| std::mem::discriminant(&row.0) == std::mem::discriminant(&place));
        let there = places.iter().find(|row| kind.applies_to(row.0));
        let here = here.unwrap_or(&places[0]);
        let there = there.unwrap_or(&places[0]);
        self.error(
            Code::InvalidAttribute,
            start,
            format!("`{kind}` does not apply to {}", here.1),
        )
        .help(format!("it is for {}, and goes {}", there.1, there.2))
    }

    /// A power of two.
    #[inline(always)]
    pub fn alignment(&mut self) -> Result<u64> {
        let start = self.at;
        match self.number::<u64>()? {
            bytes if bytes.is_power_of_two() && bytes <= MAX_ALIGNMENT => Ok(bytes),
            bytes => Err(self.bad_alignment(bytes, start)),
        }
    }

    #[cold]
    fn bad_alignment(&self, bytes: u64, start: usize) -> Diagnostic {
        self.error(
            Code::InvalidAttribute,
            start,
            format!("{bytes} is not an alignment"),
        )
        .help(format!(
            "use a number of bytes that is a power of two, up to {MAX_ALIGNMENT}"
        ))
    }

    fn attribute_argument(&mut self, kind: AttributeKind, in_group: bool) -> Result<Argument> {
        let has_parentheses = self.peek() == b'(';
        let syntax = match kind.syntax() {
            Syntax::Flag => return Ok(Argument::None),
            Syntax::OptionalInt if !has_parentheses => return Ok(Argument::None),
            Syntax::Terms(_) if kind == AttributeKind::UWTable && !has_parentheses => {
                return Ok(Argument::None);
            }
            Syntax::Alignment if in_group => {
                return self
                    .expect(b'=')
                    .and_then(|()| self.alignment())
                    .map(Argument::Int);
            }
            Syntax::Alignment if kind == AttributeKind::Alignment && !has_parentheses => {
                return self.alignment().map(Argument::Int);
            }
            syntax => syntax,
        };
        let start = self.at;
        let argument = self.parenthesised(|this| {
            Ok(match syntax {
                Syntax::Flag | Syntax::Int | Syntax::OptionalInt => Argument::Int(this.number()?),
                Syntax::Alignment => Argument::Int(this.alignment()?),
                Syntax::Pair => Argument::Pair(
                    this.number()?,
                    this.eat(b',').then(|| this.number()).transpose()?,
                ),
                Syntax::Type => Argument::Type(this.ty()?),
                Syntax::Text => Argument::Text(this.string()?.into()),
                Syntax::Range => this.range()?,
                Syntax::Ranges => Argument::Ranges(this.ranges()?.into()),
                Syntax::Terms(vocabulary) => Argument::Terms(this.terms(kind, vocabulary)?.into()),
            })
        })?;
        match argument.fault(kind, self.module) {
            Some(help) => Err(self
                .error_in(
                    Code::InvalidAttribute,
                    self.since(start),
                    format!("`{kind}` cannot have this argument"),
                    "",
                )
                .help(help)),
            None => Ok(argument),
        }
    }

    fn range(&mut self) -> Result<Argument> {
        let start = self.at;
        let ty = self.ty()?;
        let Some(bits) = ty.int_bits() else {
            return Err(self
                .error(Code::InvalidAttribute, start, "a range is of integers")
                .help("name the integer type, also for a vector"));
        };
        let bound = |this: &mut Self| {
            let start = this.at;
            let number = this
                .big_integer()?
                .ok_or_else(|| this.expected("a number"))?;
            let needed = if number.sign() == num_bigint::Sign::Minus {
                (&number + 1u8).bits() + 1
            } else {
                number.bits()
            };
            if needed > bits.into() {
                Err(this.too_large(start))
            } else {
                Ok(this.module.big_int(ty, number))
            }
        };
        let low = bound(self)?;
        self.expect(b',')?;
        Ok(Argument::Range(low, bound(self)?))
    }

    /// `(start, end)`
    pub fn byte_range(&mut self) -> Result<(i64, i64)> {
        self.parenthesised(|this| {
            Ok((
                this.signed_number()?,
                this.expect(b',').and_then(|()| this.signed_number())?,
            ))
        })
    }

    fn ranges(&mut self) -> Result<Vec<(i64, i64)>> {
        let mut ranges = vec![self.byte_range()?];
        while self.eat(b',') {
            ranges.push(self.byte_range()?);
        }
        Ok(ranges)
    }

    fn terms(&mut self, kind: AttributeKind, vocabulary: Vocabulary) -> Result<Vec<Term>> {
        let find = |words: &'static [&'static str], word: &[u8]| {
            words.iter().copied().find(|known| known.as_bytes() == word)
        };
        let word = |this: &mut Self| {
            this.eat_keyword(|word| find(vocabulary.words, word))
                .ok_or_else(|| this.expected(&format!("one of {}", vocabulary.words.join(", "))))
        };
        if kind == AttributeKind::NoFPClass
            && let Some((mask @ 1..1024, end)) = self.digits(self.at)
        {
            self.finish(end);
            let words = vocabulary
                .words
                .iter()
                .enumerate()
                .filter(|(bit, _)| mask >> bit & 1 != 0);
            return Ok(words
                .map(|(_, word)| Term {
                    label: None,
                    word,
                    second: None,
                })
                .collect());
        }
        let mut terms = Vec::new();
        loop {
            let start = self.at;
            let label = self.eat_field_name().map(|label| {
                find(vocabulary.labels, label).ok_or_else(|| {
                    self.error(
                        Code::InvalidAttribute,
                        start,
                        format!("`{kind}` has no such part"),
                    )
                    .help(format!("its parts are: {}", vocabulary.labels.join(", ")))
                })
            });
            let label = label.transpose()?;
            let first = word(self)?;
            let second = (kind == AttributeKind::DenormalFPEnv && self.eat(b'|'))
                .then(|| word(self))
                .transpose()?;
            terms.push(Term {
                label,
                word: first,
                second,
            });
            if if vocabulary.separator == " " {
                self.peek() == b')'
            } else {
                kind == AttributeKind::UWTable || !self.eat(b',')
            } {
                return Ok(terms);
            }
        }
    }

    #[inline]
    pub fn calling_convention(&mut self) -> Result<CallingConvention> {
        let word = self.word();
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
                    128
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
