//! The formatting of `printf`. A conversion is written `%[flags][width][.precision][length]letter`.

use std::iter::Peekable;

use crate::fold::Integer;
use crate::interpret::machine::{Call, Machine};
use crate::interpret::value::TypedValue;
use crate::interpret::{Result, not_modelled, undefined};
use crate::model::float;

/// The widest field and the highest precision that are formatted.
const WIDEST: usize = 4096;
const DEFAULT_PRECISION: usize = 6;

#[derive(Default)]
struct Conversion {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
    /// The width of an integer argument, where `h` or `hh` states one below `int`'s.
    bits: Option<u32>,
    letter: u8,
}

/// The digits and the exponent of a number in scientific notation.
fn scientific(magnitude: f64, precision: usize) -> (String, i32) {
    let text = format!("{magnitude:.precision$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), exponent.parse().unwrap_or(0))
}

impl Conversion {
    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        if is_negative {
            "-"
        } else if self.has(b'+') {
            "+"
        } else if self.has(b' ') {
            " "
        } else {
            ""
        }
    }

    /// Fills the field. Zeros go between the prefix and the body, and spaces outside both.
    fn pad(&self, prefix: &str, body: &[u8], may_use_zeros: bool) -> Vec<u8> {
        let prefix = prefix.as_bytes();
        let padding = |byte| vec![byte; self.width.saturating_sub(prefix.len() + body.len())];
        if self.has(b'-') {
            [prefix, body, &padding(b' ')].concat()
        } else if self.has(b'0') && may_use_zeros {
            [prefix, &padding(b'0'), body].concat()
        } else {
            [&padding(b' '), prefix, body].concat()
        }
    }

    fn integer(&self, value: &Integer, bits: u32) -> Vec<u8> {
        let is_signed = matches!(self.letter, b'd' | b'i');
        let number = value.read_as(self.bits.unwrap_or(bits), is_signed).low() as i128;
        let magnitude = number.unsigned_abs();
        let digits = match self.letter {
            _ if number == 0 && self.precision == Some(0) => String::new(),
            b'x' => format!("{magnitude:x}"),
            b'X' => format!("{magnitude:X}"),
            b'o' => format!("{magnitude:o}"),
            _ => magnitude.to_string(),
        };
        let digits = format!("{digits:0>least$}", least = self.precision.unwrap_or(0));
        let shows_base = self.has(b'#') && number != 0;
        let prefix = match self.letter {
            _ if is_signed => self.sign(number < 0),
            b'x' if shows_base => "0x",
            b'X' if shows_base => "0X",
            b'o' if shows_base && !digits.starts_with('0') => "0",
            _ => "",
        };
        self.pad(prefix, digits.as_bytes(), self.precision.is_none())
    }

    fn float(&self, value: f64) -> Vec<u8> {
        let magnitude = value.abs();
        let precision = self.precision.unwrap_or(DEFAULT_PRECISION);
        let mut text = match self.letter.to_ascii_lowercase() {
            _ if value.is_nan() => "nan".into(),
            _ if value.is_infinite() => "inf".into(),
            b'f' => format!("{magnitude:.precision$}"),
            b'e' => {
                let (digits, exponent) = scientific(magnitude, precision);
                format!("{digits}e{exponent:+03}")
            }
            _ => self.general(magnitude, precision.max(1)),
        };
        if self.letter.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        self.pad(
            self.sign(value.is_sign_negative()),
            text.as_bytes(),
            value.is_finite(),
        )
    }

    /// `%g`: as `%f` unless the number is very small or large, and without zeros at the end.
    fn general(&self, magnitude: f64, significant_digits: usize) -> String {
        const LEAST_PLAIN_EXPONENT: i32 = -4;
        let trim = |digits: &str| {
            let is_trimmed = digits.contains('.') && !self.has(b'#');
            if is_trimmed {
                digits.trim_end_matches('0').trim_end_matches('.')
            } else {
                digits
            }
            .to_owned()
        };
        let (digits, exponent) = scientific(magnitude, significant_digits - 1);
        if (LEAST_PLAIN_EXPONENT..significant_digits as i32).contains(&exponent) {
            let decimals = (significant_digits as i32 - 1 - exponent) as usize;
            trim(&format!("{magnitude:.decimals$}"))
        } else {
            format!("{}e{exponent:+03}", trim(&digits))
        }
    }
}

/// A format string that is being read, and the arguments that it has not used yet.
struct FormatReader<'c> {
    bytes: Peekable<std::vec::IntoIter<u8>>,
    call: &'c Call,
    next_argument: usize,
}

impl FormatReader<'_> {
    fn eat(&mut self, byte: u8) -> bool {
        self.bytes.next_if_eq(&byte).is_some()
    }

    fn eat_any_of(&mut self, set: &[u8]) -> Vec<u8> {
        std::iter::from_fn(|| self.bytes.next_if(|byte| set.contains(byte))).collect()
    }

    fn take_position(&mut self) -> usize {
        self.next_argument += 1;
        self.next_argument - 1
    }

    /// A width or precision: digits, or a `*` for the next argument.
    fn amount(&mut self, machine: &mut Machine<'_>) -> Result<i64> {
        if self.eat(b'*') {
            let number = machine.number_argument(self.call, self.take_position())?;
            return Ok(i64::from(number as i32));
        }
        let digits = self
            .eat_any_of(b"0123456789")
            .into_iter()
            .map(|digit| i64::from(digit - b'0'));
        Ok(digits.fold(0, |number, digit| {
            number.saturating_mul(10).saturating_add(digit)
        }))
    }

    /// Reads what follows a `%`.
    fn conversion(&mut self, machine: &mut Machine<'_>) -> Result<Conversion> {
        let mut flags = self.eat_any_of(b"-+ #0");
        let width = self.amount(machine)?;
        if width < 0 {
            flags.push(b'-');
        }
        // A negative precision counts as none.
        let precision = if self.eat(b'.') {
            self.amount(machine)?.try_into().ok()
        } else {
            None
        };
        let bits = match self.eat_any_of(b"hlLjzt").as_slice() {
            b"h" => Some(16),
            b"hh" => Some(8),
            _ => None,
        };
        let letter = self.bytes.next().unwrap_or(0);
        let width = width.unsigned_abs() as usize;
        if width > WIDEST || letter != b's' && precision > Some(WIDEST) {
            return Err(not_modelled(format!(
                "a `printf` field of more than {WIDEST} characters"
            )));
        }
        Ok(Conversion {
            flags,
            width,
            precision,
            bits,
            letter,
        })
    }
}

impl Machine<'_> {
    /// The text that the format string at this position makes of the arguments after it.
    pub(super) fn format(&mut self, call: &Call, position: usize) -> Result<Vec<u8>> {
        let bytes = self
            .read_string(call.scalar(position))?
            .into_iter()
            .peekable();
        let mut reader = FormatReader {
            bytes,
            call,
            next_argument: position + 1,
        };
        let mut text = Vec::new();
        while let Some(byte) = reader.bytes.next() {
            if byte != b'%' || reader.eat(b'%') {
                text.push(byte);
                continue;
            }
            let conversion = reader.conversion(self)?;
            let Some(argument) = call.arguments.get(reader.take_position()) else {
                return Err(undefined(
                    "the format asks for more arguments than are given",
                ));
            };
            text.extend(self.convert(&conversion, argument)?);
        }
        Ok(text)
    }

    fn convert(&mut self, conversion: &Conversion, argument: &TypedValue) -> Result<Vec<u8>> {
        let mut number = || {
            let bits = self.runtime_type(argument.ty)?.bits();
            self.concrete(argument.scalar(), bits, "a value that is printed")
        };
        Ok(
            match (
                conversion.letter,
                argument.ty.int_bits(),
                argument.ty.float_kind(),
            ) {
                (b'd' | b'i' | b'u' | b'x' | b'X' | b'o', Some(bits @ ..=64), _) => {
                    conversion.integer(&number()?, bits)
                }
                (b'f' | b'F' | b'e' | b'E' | b'g' | b'G', _, Some(kind)) => {
                    conversion.float(float::to_f64(kind, number()?.low()))
                }
                (b'c', Some(_), _) => conversion.pad("", &[number()?.low() as u8], false),
                (b'p', ..) => match number()?.low() {
                    0 => conversion.pad("", b"(nil)", false),
                    address => conversion.pad("0x", format!("{address:x}").as_bytes(), false),
                },
                (b's', ..) => {
                    let limit = conversion.precision.map_or(u64::MAX, |limit| limit as u64);
                    conversion.pad(
                        "",
                        &self.bytes_until(argument.scalar(), Some(0), limit)?,
                        false,
                    )
                }
                (b'a' | b'A' | b'n', ..) => return Err(not_modelled("`%a` or `%n` in a format")),
                (letter, ..) => {
                    let ty = self.module.display_type(argument.ty);
                    let letter = letter.escape_ascii();
                    return Err(undefined(format!(
                        "`%{letter}` in the format does not fit an argument of type {ty}"
                    )));
                }
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::Conversion;

    #[test]
    fn numbers_are_laid_out_as_c_does() {
        let of = |flags: &str, width, precision, letter| Conversion {
            flags: flags.into(),
            width,
            precision,
            bits: None,
            letter,
        };
        let cases = [
            (of("0", 6, None, b'd').integer(&(-42).into(), 32), "-00042"),
            (of("#-", 6, None, b'x').integer(&255.into(), 32), "0xff  "),
            (of("", 0, Some(0), b'u').integer(&0.into(), 32), ""),
            (
                of("", 0, None, b'u').integer(&(-1).into(), 32),
                "4294967295",
            ),
            (of("+", 0, Some(2), b'f').float(2.675), "+2.67"),
            (of("", 0, None, b'e').float(1234.5), "1.234500e+03"),
            (of("", 0, None, b'g').float(0.0001), "0.0001"),
            (of("", 0, None, b'G').float(1e-5), "1E-05"),
            (of("", 0, None, b'g').float(1e6), "1e+06"),
            (of("0", 5, None, b'f').float(f64::NEG_INFINITY), " -inf"),
        ];
        for (got, wanted) in cases {
            assert_eq!(String::from_utf8(got).unwrap(), wanted);
        }
    }
}
