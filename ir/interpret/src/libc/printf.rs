//! The formatting of `printf`.

use irpipe_ir::semantics::fold::Integer;
use irpipe_ir::semantics::fold::float::FloatClasses;
use irpipe_ir::semantics::libc::format::{self, Amount, Piece};
use irpipe_ir::semantics::libc::{Rest, plain_name};
use irpipe_ir::{FloatKind, Type};

use super::decimal::Magnitude;
use crate::machine::{Call, Machine};
use crate::value::{RuntimeType, Scalar, TypedValue};
use crate::{Result, not_modelled, undefined};

/// The widest field and the highest precision that are formatted.
const WIDEST: usize = 4096;
const DEFAULT_PRECISION: usize = 6;

#[derive(Default)]
struct Conversion {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
    /// A modifier such as `ll`.
    length: Vec<u8>,
    letter: u8,
}

/// The width of the integer that a length modifier stands for.
pub(super) fn integer_bits(length: &[u8], pointer_bits: u32) -> u32 {
    match length {
        b"hh" => 8,
        b"h" => 16,
        b"" => 32,
        b"l" | b"z" | b"t" => pointer_bits,
        _ => 64,
    }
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
        let number = value.read_as(bits, is_signed).low() as i128;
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
            b'o' if self.has(b'#') && !digits.starts_with('0') => "0",
            _ => "",
        };
        self.pad(prefix, digits.as_bytes(), self.precision.is_none())
    }

    fn float(&self, kind: FloatKind, bits: u128) -> Result<Vec<u8>> {
        let class = FloatClasses::of(kind, bits);
        let is_finite =
            !class.intersects(FloatClasses::NAN) && !class.intersects(FloatClasses::INFINITE);
        let mut text = match Magnitude::of(kind, bits) {
            None => return Err(not_modelled("printing a `ppc_fp128`")),
            Some(magnitude) if is_finite => self.finite(&magnitude),
            Some(_) if class.intersects(FloatClasses::NAN) => "nan".into(),
            Some(_) => "inf".into(),
        };
        if self.letter.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        let is_negative = bits >> (kind.bits() - 1) != 0;
        Ok(self.pad(self.sign(is_negative), text.as_bytes(), is_finite))
    }

    fn finite(&self, magnitude: &Magnitude) -> String {
        let precision = self.precision.unwrap_or(DEFAULT_PRECISION);
        let (mut digits, exponent) = match self.letter.to_ascii_lowercase() {
            b'f' => (magnitude.fixed(precision), None),
            b'e' => {
                let (digits, exponent) = magnitude.scientific(precision);
                (digits, Some(exponent))
            }
            _ => self.general(magnitude, precision.max(1)),
        };
        if self.has(b'#') && !digits.contains('.') {
            digits.push('.');
        }
        match exponent {
            Some(exponent) => format!("{digits}e{exponent:+03}"),
            None => digits,
        }
    }

    /// `%g`: as `%f` unless the number is very small or large, and without zeros at the end.
    fn general(&self, magnitude: &Magnitude, significant_digits: usize) -> (String, Option<i32>) {
        const LEAST_PLAIN_EXPONENT: i32 = -4;
        let (digits, exponent) = magnitude.scientific(significant_digits - 1);
        let (digits, exponent) =
            if (LEAST_PLAIN_EXPONENT..significant_digits as i32).contains(&exponent) {
                let decimals = (significant_digits as i32 - 1 - exponent) as usize;
                (magnitude.fixed(decimals), None)
            } else {
                (digits, Some(exponent))
            };
        if !digits.contains('.') || self.has(b'#') {
            return (digits, exponent);
        }
        (
            digits.trim_end_matches('0').trim_end_matches('.').into(),
            exponent,
        )
    }
}

/// Where the arguments of a format come from.
pub(super) enum Arguments<'c> {
    /// Those of the call itself. `first` is the position of the one after the format.
    Listed {
        call: &'c Call,
        first: usize,
        taken: usize,
    },
    /// A pointer to the next one of a `va_list`.
    List(Scalar),
}

impl<'c> Arguments<'c> {
    /// Those that follow the format at this position: the rest of the call's, or for `vprintf` and
    /// its like a `va_list`.
    pub fn after(machine: &mut Machine<'_>, call: &'c Call, format: usize) -> Result<Self> {
        let name = plain_name(str::from_utf8(call.name(machine.module)).unwrap_or_default());
        if name.starts_with('v') {
            return machine.passed_list(call.scalar(format + 1)).map(Self::List);
        }
        Ok(Self::Listed {
            call,
            first: format + 1,
            taken: 0,
        })
    }

    /// The next one. A `va_list` does not tell its type, so there it is the one that is `expected`.
    pub fn take(&mut self, machine: &mut Machine<'_>, expected: Type) -> Result<TypedValue> {
        match self {
            Self::List(next) => Ok(TypedValue::new(
                expected,
                machine.take_variadic(next, expected)?,
            )),
            Self::Listed { call, first, taken } => {
                *taken += 1;
                let argument = call.arguments.get(*first + *taken - 1).cloned();
                argument
                    .ok_or_else(|| undefined("the format asks for more arguments than are given"))
            }
        }
    }

    /// Makes the one with this number, from 1, the next.
    fn seek(&mut self, number: usize) -> Result<()> {
        let Self::Listed { taken, .. } = self else {
            return Err(not_modelled("a numbered argument of a `va_list`"));
        };
        *taken = number.saturating_sub(1);
        Ok(())
    }
}

impl Machine<'_> {
    /// The text that the format string at this position makes of the arguments after it.
    pub(super) fn format(&mut self, call: &Call, position: usize) -> Result<Vec<u8>> {
        let format = self.read_string(call.scalar(position))?;
        let mut arguments = Arguments::after(self, call, position)?;
        let mut text = Vec::new();
        for piece in format::pieces(&format, Rest::Printed) {
            let conversion = match piece {
                Piece::Byte(byte) => {
                    text.push(byte);
                    continue;
                }
                Piece::Conversion(written) => self.resolve_conversion(&written, &mut arguments)?,
            };
            let argument = arguments.take(self, self.type_for(&conversion)?)?;
            text.extend(self.convert(&conversion, &argument)?);
        }
        Ok(text)
    }

    /// Takes from the arguments what a conversion leaves to them.
    fn resolve_conversion(
        &mut self,
        written: &format::Conversion<'_>,
        arguments: &mut Arguments<'_>,
    ) -> Result<Conversion> {
        let &format::Conversion {
            position, letter, ..
        } = written;
        let mut flags = written.flags.to_vec();
        let width = self.resolve_amount(written.width, arguments)?;
        if width < 0 {
            flags.push(b'-');
        }
        let precision = match written.precision {
            // A negative precision counts as none.
            Some(amount) => self.resolve_amount(amount, arguments)?.try_into().ok(),
            None => None,
        };
        let length = written.length.to_vec();
        let width = width.unsigned_abs() as usize;
        if width > WIDEST || letter != b's' && precision > Some(WIDEST) {
            return Err(not_modelled(format!(
                "a `printf` field of more than {WIDEST} characters"
            )));
        }
        position.map_or(Ok(()), |number| arguments.seek(number))?;
        Ok(Conversion {
            flags,
            width,
            precision,
            length,
            letter,
        })
    }

    fn resolve_amount(&mut self, amount: Amount, arguments: &mut Arguments<'_>) -> Result<i64> {
        match amount {
            Amount::Written(number) => return Ok(number.try_into().unwrap_or(i64::MAX)),
            Amount::Argument(Some(number)) => arguments.seek(number)?,
            Amount::Argument(None) => {}
        }
        let argument = arguments.take(self, Type::I32)?;
        let number = self.concrete(argument.scalar(), i32::BITS, "the width of a field")?;
        Ok((number.low() as i32).into())
    }

    /// The type that a C compiler passes for a conversion.
    fn type_for(&self, conversion: &Conversion) -> Result<Type> {
        Ok(match conversion.letter.to_ascii_lowercase() {
            b'a' | b'n' | b'm' => return Err(not_modelled("`%a`, `%m` or `%n` in a format")),
            b'f' | b'e' | b'g' if conversion.length == b"L" => self.long_double(),
            b'f' | b'e' | b'g' => Type::DOUBLE,
            b's' | b'p' => Type::PTR,
            b'c' => Type::I32,
            _ if integer_bits(&conversion.length, self.pointer_bits) == u64::BITS => Type::I64,
            _ => Type::I32,
        })
    }

    fn long_double(&self) -> Type {
        let triple = self
            .module
            .triple()
            .map(ToString::to_string)
            .unwrap_or_default();
        let is_x86 = triple.is_empty() || triple.starts_with("x86_64") || triple.contains("86-");
        match is_x86 {
            _ if triple.contains("msvc") => Type::DOUBLE,
            true => Type::X86_FP80,
            false if self.pointer_bits == u64::BITS && !triple.contains("apple") => Type::FP128,
            false => Type::DOUBLE,
        }
    }

    fn convert(&mut self, conversion: &Conversion, argument: &TypedValue) -> Result<Vec<u8>> {
        let wanted_bits = integer_bits(&conversion.length, self.pointer_bits);
        let mut number = || {
            let bits = self.runtime_type(argument.ty)?.bits();
            self.concrete(argument.scalar(), bits, "a value that is printed")
        };
        let letter = conversion.letter.escape_ascii();
        Ok(
            match (
                conversion.letter,
                argument.ty.int_bits(),
                argument.ty.float_kind(),
            ) {
                (b'd' | b'i' | b'u' | b'x' | b'X' | b'o', Some(bits @ ..=64), _) => {
                    conversion.integer(&number()?, bits.min(wanted_bits))
                }
                (b'f' | b'F' | b'e' | b'E' | b'g' | b'G', _, Some(kind))
                    if kind.bits() < u64::BITS =>
                {
                    return Err(undefined(format!(
                        "`%{letter}` reads a double, and is given a {}: `fpext` it first, as a C compiler does",
                        kind.keyword()
                    )));
                }
                (b'f' | b'F' | b'e' | b'E' | b'g' | b'G', _, Some(kind)) => {
                    conversion.float(kind, number()?.low())?
                }
                (b'c', Some(_), _) => conversion.pad("", &[number()?.low() as u8], false),
                (b'p', ..) => match number()?.low() {
                    0 => conversion.pad("", b"(nil)", false),
                    address => {
                        let prefix = format!("{}0x", conversion.sign(false));
                        conversion.pad(&prefix, format!("{address:x}").as_bytes(), false)
                    }
                },
                (b's', ..) => {
                    conversion.pad("", &self.string_for(conversion, argument.scalar())?, false)
                }
                _ => {
                    let ty = self.module.display_type(argument.ty);
                    return Err(undefined(format!(
                        "`%{letter}` in the format does not fit an argument of type {ty}"
                    )));
                }
            },
        )
    }

    /// The text for `%s`, or for `%ls` that of a string of 32-bit characters.
    fn string_for(&mut self, conversion: &Conversion, start: &Scalar) -> Result<Vec<u8>> {
        let limit = conversion.precision.map_or(u64::MAX, |limit| limit as u64);
        if conversion.length.is_empty() {
            return self.bytes_until(start, Some(0), limit);
        }
        let wide = RuntimeType::Int(u32::BITS);
        let mut text = Vec::new();
        for index in 0..limit {
            self.spend(1)?;
            let character = self.load(&self.advanced(start, index * wide.size()), &wide)?;
            match self
                .concrete(character.scalar(), u32::BITS, "a character that is printed")?
                .low()
            {
                0 => break,
                character @ ..0x80 => text.push(character as u8),
                _ => return Err(not_modelled("a wide character outside ASCII")),
            }
        }
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::{Conversion, FloatKind};

    #[test]
    fn numbers_are_laid_out_as_c_does() {
        let of = |flags: &str, width, precision, letter| Conversion {
            flags: flags.into(),
            width,
            precision,
            length: Vec::new(),
            letter,
        };
        let double = |conversion: Conversion, value: f64| {
            conversion
                .float(FloatKind::Double, value.to_bits().into())
                .unwrap()
        };
        let cases = [
            (of("0", 6, None, b'd').integer(&(-42).into(), 32), "-00042"),
            (of("#-", 6, None, b'x').integer(&255.into(), 32), "0xff  "),
            (of("", 0, Some(0), b'u').integer(&0.into(), 32), ""),
            (of("#", 0, Some(0), b'o').integer(&0.into(), 32), "0"),
            (
                of("", 0, None, b'u').integer(&(-1).into(), 32),
                "4294967295",
            ),
            (double(of("+", 0, Some(2), b'f'), 2.675), "+2.67"),
            (double(of("", 0, Some(0), b'f'), 2.5), "2"),
            (double(of("#", 0, Some(0), b'e'), 3.0), "3.e+00"),
            (double(of("", 0, None, b'e'), 1234.5), "1.234500e+03"),
            (double(of("", 0, Some(1), b'e'), 9.96), "1.0e+01"),
            (double(of("", 0, None, b'g'), 0.0001), "0.0001"),
            (double(of("", 0, None, b'G'), 1e-5), "1E-05"),
            (double(of("", 0, None, b'g'), 1e6), "1e+06"),
            (double(of("#", 0, None, b'g'), 1e5), "100000."),
            (double(of("0", 5, None, b'f'), f64::NEG_INFINITY), " -inf"),
        ];
        for (got, wanted) in cases {
            assert_eq!(String::from_utf8(got).unwrap(), wanted);
        }
    }
}
