//! The reading of `scanf`.

use irpipe_ir::semantics::libc::Rest;
use irpipe_ir::semantics::libc::format::{self, Amount, Conversion, Piece};
use irpipe_ir::{FloatKind, Type};

use super::ctype::is_space;
use super::numbers::{float_prefix, holds_float, holds_integer, integer_prefix};
use super::printf::{Arguments, integer_bits};
use crate::machine::{Call, Machine};

use crate::value::{RuntimeType, RuntimeValue, Scalar};
use crate::{Result, not_modelled};

/// What a conversion has read.
enum Item {
    Number(RuntimeType, RuntimeValue),
    /// Bytes to store as they are, with any closing zero.
    Text(Vec<u8>),
}

/// Where the text comes from: `stdin`, or what is left of a string.
pub(super) enum Source {
    Stdin,
    Text(Scalar),
}

impl Source {
    /// What is there to read: the rest of a line of `stdin`, or as much of a string as `is_enough`.
    /// It is empty at the end of the input.
    fn ahead(
        &self,
        machine: &mut Machine<'_>,
        is_enough: impl FnMut(&[u8]) -> bool,
    ) -> Result<Vec<u8>> {
        match self {
            Self::Stdin => Ok(machine.library().streams.line()?.to_vec()),
            Self::Text(rest) => machine.read_prefix(rest, is_enough),
        }
    }

    fn next_byte(&self, machine: &mut Machine<'_>) -> Result<Option<u8>> {
        Ok(self.ahead(machine, |_| true)?.first().copied())
    }

    fn skip(&mut self, machine: &mut Machine<'_>, count: usize) {
        match self {
            Self::Stdin => machine.library().streams.consume(count),
            Self::Text(rest) => *rest = machine.advanced(rest, count as u64),
        }
    }

    fn skip_spaces(&mut self, machine: &mut Machine<'_>) -> Result<()> {
        while self.next_byte(machine)?.is_some_and(|byte| is_space(&byte)) {
            self.skip(machine, 1);
        }
        Ok(())
    }
}

impl Machine<'_> {
    /// Reads by the format string at this position, and returns how many items were stored, or
    /// `EOF`.
    pub(super) fn scan(
        &mut self,
        call: &Call,
        position: usize,
        mut source: Source,
    ) -> Result<Scalar> {
        let format = self.read_string(call.scalar(position))?;
        let mut arguments = Arguments::after(self, call, position)?;
        let mut stored = 0;
        for piece in format::pieces(&format, Rest::Scanned) {
            match piece {
                Piece::Byte(byte) if is_space(&byte) => source.skip_spaces(self)?,
                Piece::Byte(byte) if source.next_byte(self)? == Some(byte) => {
                    source.skip(self, 1);
                }
                Piece::Byte(_) => break,
                Piece::Conversion(conversion) => {
                    let Some(item) = self.scan_item(&conversion, &mut source)? else {
                        if stored == 0 && source.next_byte(self)?.is_none() {
                            return Ok(Scalar::new(super::stdio::EOF));
                        }
                        break;
                    };
                    let is_dropped = !conversion.flags.is_empty();
                    if !is_dropped {
                        let destination = arguments.take(self, Type::PTR)?;
                        self.store_item(destination.scalar(), item)?;
                        stored += 1;
                    }
                }
            }
        }
        Ok(Scalar::new(stored))
    }

    /// Reads what one conversion asks for, if that comes next.
    fn scan_item(
        &mut self,
        conversion: &Conversion<'_>,
        source: &mut Source,
    ) -> Result<Option<Item>> {
        let &Conversion {
            position: None,
            width: Amount::Written(width),
            length,
            letter,
            ..
        } = conversion
        else {
            return Err(not_modelled("a numbered argument of `scanf`"));
        };
        if letter != b'c' {
            source.skip_spaces(self)?;
        }
        let limit = match (width, letter) {
            (0, b'c') => 1,
            (0, _) => usize::MAX,
            _ => width,
        };
        let mut holds_float = holds_float();
        // No other base has a digit or a prefix that this one lacks.
        let mut holds_integer = holds_integer(16);
        let mut holds_item = |text: &[u8]| match letter.to_ascii_lowercase() {
            b'c' => false,
            b's' => text.last().is_some_and(is_space),
            b'f' | b'e' | b'g' => holds_float(text),
            _ => holds_integer(text),
        };
        let mut text = source.ahead(self, |text| text.len() >= limit || holds_item(text))?;
        text.truncate(limit);
        let integer = |base| {
            let bits = integer_bits(length, self.pointer_bits);
            let number = integer_prefix(&text, base);
            (
                Item::Number(
                    RuntimeType::Int(bits),
                    RuntimeValue::int(number.value.wrap(bits)),
                ),
                number.length,
            )
        };
        let (item, count) = match letter.to_ascii_lowercase() {
            b'd' | b'u' => integer(10),
            b'i' => integer(0),
            b'o' => integer(8),
            b'x' => integer(16),
            b'f' | b'e' | b'g' if length != b"L" => {
                let kind = if length.is_empty() {
                    FloatKind::Float
                } else {
                    FloatKind::Double
                };
                let number = float_prefix(&text, kind)?;
                (
                    Item::Number(RuntimeType::Float(kind), RuntimeValue::int(number.value)),
                    number.length,
                )
            }
            b'c' => (Item::Text(text.clone()), text.len()),
            b's' => {
                let word = text.split(is_space).next().unwrap_or_default();
                (Item::Text([word, &[0]].concat()), word.len())
            }
            _ => {
                return Err(not_modelled(format!(
                    "`%{}` in `scanf`",
                    letter.escape_ascii()
                )));
            }
        };
        source.skip(self, count);
        Ok((count > 0).then_some(item))
    }

    fn store_item(&mut self, destination: &Scalar, item: Item) -> Result<()> {
        match item {
            Item::Number(ty, value) => self.store(destination, &ty, &value),
            Item::Text(bytes) => self.write_bytes(destination, &bytes),
        }
    }
}
