//! Reading what follows the keyword of an attribute.

use super::Reader;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::attribute::{Argument, Syntax, Term, Vocabulary};
use crate::support::limits::MAX_ALIGNMENT;
use crate::{AttributeKind, Type, Value};

/// `nofpclass` may be given a number, with a bit for each of the first ten words of its vocabulary.
const ALL_FLOAT_CLASSES: u64 = (1 << 10) - 1;

impl Reader<'_> {
    pub fn attribute_argument(&mut self, kind: AttributeKind, in_group: bool) -> Result<Argument> {
        let has_parentheses = self.peek() == b'(';
        let syntax = match kind.syntax() {
            Syntax::Flag => return Ok(Argument::None),
            Syntax::OptionalInt if !has_parentheses => return Ok(Argument::None),
            Syntax::Terms(_) if kind == AttributeKind::UWTable && !has_parentheses => {
                return Ok(Argument::None);
            }
            Syntax::Alignment if in_group => {
                self.expect(b'=')?;
                return self.alignment().map(Argument::Int);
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

    /// A power of two.
    #[inline]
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

    fn range(&mut self) -> Result<Argument> {
        let start = self.at;
        let ty = self.ty()?;
        let Some(bits) = ty.int_bits() else {
            return Err(self
                .error(Code::InvalidAttribute, start, "a range is of integers")
                .help("name the integer type, also for a vector"));
        };
        let low = self.range_bound(ty, bits)?;
        self.expect(b',')?;
        Ok(Argument::Range(low, self.range_bound(ty, bits)?))
    }

    /// A number that fits in `bits`, whether it is written signed or unsigned.
    fn range_bound(&mut self, ty: Type, bits: u32) -> Result<Value> {
        let start = self.at;
        let number = self
            .big_integer()?
            .ok_or_else(|| self.expected("a number"))?;
        let needed = match number.sign() {
            num_bigint::Sign::Minus => (&number + 1u8).bits() + 1,
            _ => number.bits(),
        };
        if needed > bits.into() {
            return Err(self.too_large(start));
        }
        Ok(self.module.big_int(ty, number))
    }

    /// `(start, end)`
    pub fn byte_range(&mut self) -> Result<(i64, i64)> {
        self.parenthesised(|this| {
            let start = this.signed_number()?;
            this.expect(b',')?;
            Ok((start, this.signed_number()?))
        })
    }

    fn ranges(&mut self) -> Result<Vec<(i64, i64)>> {
        let mut ranges = vec![self.byte_range()?];
        while self.eat(b',') {
            ranges.push(self.byte_range()?);
        }
        Ok(ranges)
    }

    /// The words of an attribute such as `memory(read, argmem: write)`.
    fn terms(&mut self, kind: AttributeKind, vocabulary: Vocabulary) -> Result<Vec<Term>> {
        if kind == AttributeKind::NoFPClass
            && let Some((mask @ 1..=ALL_FLOAT_CLASSES, end)) = self.digits(self.at)
        {
            self.finish(end);
            let words = vocabulary.words.iter().enumerate();
            let chosen = words.filter(|(bit, _)| mask >> bit & 1 != 0);
            return Ok(chosen
                .map(|(_, word)| Term {
                    label: None,
                    word,
                    second: None,
                })
                .collect());
        }
        let mut terms = Vec::new();
        loop {
            terms.push(self.term(kind, vocabulary)?);
            let has_more = match vocabulary.separator {
                " " => self.peek() != b')',
                _ => kind != AttributeKind::UWTable && self.eat(b','),
            };
            if !has_more {
                return Ok(terms);
            }
        }
    }

    /// `word`, `label: word`, or for a denormal mode `word|second`.
    fn term(&mut self, kind: AttributeKind, vocabulary: Vocabulary) -> Result<Term> {
        let start = self.at;
        let mut label = None;
        if let Some(written) = self.eat_field_name() {
            label = find_word(vocabulary.labels, written);
            if label.is_none() {
                let message = format!("`{kind}` has no such part");
                let help = format!("its parts are: {}", vocabulary.labels.join(", "));
                return Err(self
                    .error(Code::InvalidAttribute, start, message)
                    .help(help));
            }
        }
        let word = self.one_of(vocabulary.words)?;
        let has_second = kind == AttributeKind::DenormalFPEnv && self.eat(b'|');
        let second = has_second
            .then(|| self.one_of(vocabulary.words))
            .transpose()?;
        Ok(Term {
            label,
            word,
            second,
        })
    }

    fn one_of(&mut self, words: &[&'static str]) -> Result<&'static str> {
        self.eat_keyword(|word| find_word(words, word))
            .ok_or_else(|| self.expected(&format!("one of {}", words.join(", "))))
    }
}

fn find_word(words: &[&'static str], written: &[u8]) -> Option<&'static str> {
    words
        .iter()
        .copied()
        .find(|word| word.as_bytes() == written)
}
