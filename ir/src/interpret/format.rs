//! The formatting of `printf`.

use super::calls::Call;
use super::machine::Machine;
use super::word::Word;
use super::{Step, undefined, unknown};
use crate::model::float;

/// What stands between a `%` and its conversion.
#[derive(Default)]
struct Spec {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
    /// The width of an integer argument, where the format states one below `int`'s.
    bits: Option<u32>,
}

impl Spec {
    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        [
            (is_negative, "-"),
            (self.has(b'+'), "+"),
            (self.has(b' '), " "),
        ]
        .iter()
        .find(|row| row.0)
        .map_or("", |row| row.1)
    }

    fn pad(&self, prefix: &str, body: &[u8], may_use_zeros: bool) -> Vec<u8> {
        let fill = |byte| vec![byte; self.width.saturating_sub(prefix.len() + body.len())];
        match () {
            () if self.has(b'-') => [prefix.as_bytes(), body, &fill(b' ')].concat(),
            () if self.has(b'0') && may_use_zeros => {
                [prefix.as_bytes(), &fill(b'0'), body].concat()
            }
            () => [&fill(b' '), prefix.as_bytes(), body].concat(),
        }
    }

    fn integer(&self, conversion: u8, value: &Word, bits: u32) -> Vec<u8> {
        let bits = self.bits.unwrap_or(bits);
        let number = if matches!(conversion, b'd' | b'i') {
            value.signed(bits)
        } else {
            value.wrap(bits)
        }
        .low() as i128;
        let magnitude = number.unsigned_abs();
        let (digits, prefix) = match conversion {
            b'x' => (format!("{magnitude:x}"), "0x"),
            b'X' => (format!("{magnitude:X}"), "0X"),
            b'o' => (format!("{magnitude:o}"), "0"),
            _ => (magnitude.to_string(), ""),
        };
        let digits = if number == 0 && self.precision == Some(0) {
            ""
        } else {
            &digits
        };
        let digits = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len())) + digits;
        let prefix = match conversion {
            b'd' | b'i' => self.sign(number < 0),
            _ if self.has(b'#')
                && number != 0
                && !(conversion == b'o' && digits.starts_with('0')) =>
            {
                prefix
            }
            _ => "",
        };
        self.pad(prefix, digits.as_bytes(), self.precision.is_none())
    }

    fn real(&self, conversion: u8, value: f64) -> Vec<u8> {
        let magnitude = value.abs();
        let precision = self.precision.unwrap_or(6);
        let scientific = |precision: usize| {
            let text = format!("{magnitude:.precision$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
            (digits.to_owned(), exponent.parse::<i32>().unwrap_or(0))
        };
        let (digits, exponent) = match conversion.to_ascii_lowercase() {
            _ if !value.is_finite() => (
                (if value.is_nan() { "nan" } else { "inf" }).to_owned(),
                None,
            ),
            b'f' => (format!("{magnitude:.precision$}"), None),
            b'e' => (scientific(precision).0, Some(scientific(precision).1)),
            _ => {
                let (digits, exponent) = scientific(precision.max(1) - 1);
                let decimals = usize::try_from(precision.max(1) as i32 - 1 - exponent)
                    .ok()
                    .filter(|_| exponent >= -4);
                let digits = decimals.map_or(digits, |decimals| format!("{magnitude:.decimals$}"));
                let is_trimmed = digits.contains('.') && !self.has(b'#');
                (
                    if is_trimmed {
                        digits
                            .trim_end_matches('0')
                            .trim_end_matches('.')
                            .to_owned()
                    } else {
                        digits
                    },
                    decimals.is_none().then_some(exponent),
                )
            }
        };
        let text = digits
            + &exponent
                .map(|exponent| format!("e{exponent:+03}"))
                .unwrap_or_default();
        let text = if conversion.is_ascii_uppercase() {
            text.to_uppercase()
        } else {
            text
        };
        self.pad(
            self.sign(value.is_sign_negative()),
            text.as_bytes(),
            value.is_finite(),
        )
    }
}

impl Machine<'_> {
    /// The text that the format string at argument `first` makes of the arguments after it.
    pub fn format(&mut self, call: &Call, first: usize) -> Step<Vec<u8>> {
        const WIDEST: usize = 4096;
        let format = self.string(call.arguments[first].1.scalar())?;
        let mut bytes = format.into_iter().peekable();
        let mut positions = first + 1..;
        let mut out = Vec::new();
        while let Some(byte) = bytes.next() {
            if byte != b'%' || bytes.next_if_eq(&b'%').is_some() {
                out.push(byte);
                continue;
            }
            let mut spec = Spec {
                flags: std::iter::from_fn(|| bytes.next_if(|byte| b"-+ #0".contains(byte)))
                    .collect(),
                ..Spec::default()
            };
            let mut amount = |bytes: &mut std::iter::Peekable<std::vec::IntoIter<u8>>| match bytes
                .next_if_eq(&b'*')
            {
                Some(_) => self
                    .number(call, positions.next().unwrap_or(0))
                    .map(|number| i64::from(number as i32)),
                None => Ok(std::iter::from_fn(|| bytes.next_if(u8::is_ascii_digit))
                    .fold(0i64, |all, digit| {
                        all.saturating_mul(10).saturating_add((digit - b'0').into())
                    })),
            };
            let width = amount(&mut bytes)?;
            spec.flags.extend((width < 0).then_some(b'-'));
            spec.width = width.unsigned_abs() as usize;
            if bytes.next_if_eq(&b'.').is_some() {
                spec.precision = amount(&mut bytes)?.try_into().ok();
            }
            let halves = std::iter::from_fn(|| bytes.next_if(|byte| b"hlLjzt".contains(byte)))
                .filter(|&byte| byte == b'h')
                .count();
            spec.bits = (halves > 0).then_some(32 >> halves.min(2));
            let conversion = bytes.next().unwrap_or(0);
            let at = positions.next().unwrap_or(0);
            if spec.width > WIDEST || conversion != b's' && spec.precision > Some(WIDEST) {
                return Err(unknown("a `printf` field of more than 4096 characters"));
            }
            let (ty, value) = call
                .arguments
                .get(at)
                .ok_or_else(|| undefined("the format asks for more arguments than are given"))?;
            let mut number = || {
                self.shape(*ty).and_then(|shape| {
                    self.decisive(value.scalar(), shape.bits(), "a value that is printed")
                })
            };
            out.extend(match (conversion, ty.int_bits(), ty.float_kind()) {
                (b'd' | b'i' | b'u' | b'x' | b'X' | b'o', Some(bits @ ..=64), _) => {
                    spec.integer(conversion, &number()?, bits)
                }
                (b'f' | b'F' | b'e' | b'E' | b'g' | b'G', _, Some(kind)) => {
                    spec.real(conversion, float::to_f64(kind, number()?.low()))
                }
                (b'c', Some(_), _) => spec.pad("", &[number()?.low() as u8], false),
                (b'p', ..) => match number()?.low() {
                    0 => spec.pad("", b"(nil)", false),
                    address => spec.pad("0x", format!("{address:x}").as_bytes(), false),
                },
                (b's', ..) => spec.pad(
                    "",
                    &self.bytes_until(
                        value.scalar(),
                        Some(0),
                        spec.precision.map_or(u64::MAX, |limit| limit as u64),
                    )?,
                    false,
                ),
                (b'a' | b'A' | b'n', ..) => return Err(unknown("`%a` or `%n` in a format")),
                _ => {
                    return Err(undefined(format!(
                        "`%{}` in the format does not fit an argument of type {}",
                        conversion.escape_ascii(),
                        self.module.display_type(*ty)
                    )));
                }
            });
        }
        Ok(out)
    }
}

#[cfg(test)]
mod tests {
    use super::Spec;

    #[test]
    fn numbers_are_laid_out_as_c_does() {
        let spec = |flags: &str, width, precision| Spec {
            flags: flags.into(),
            width,
            precision,
            bits: None,
        };
        let cases = [
            (
                spec("0", 6, None).integer(b'd', &(-42).into(), 32),
                "-00042",
            ),
            (spec("#-", 6, None).integer(b'x', &255.into(), 32), "0xff  "),
            (spec("", 0, Some(0)).integer(b'u', &0.into(), 32), ""),
            (
                spec("", 0, None).integer(b'u', &(-1).into(), 32),
                "4294967295",
            ),
            (spec("+", 0, Some(2)).real(b'f', 2.675), "+2.67"),
            (spec("", 0, None).real(b'e', 1234.5), "1.234500e+03"),
            (spec("", 0, None).real(b'g', 0.0001), "0.0001"),
            (spec("", 0, None).real(b'G', 1e-5), "1E-05"),
            (spec("", 0, None).real(b'g', 1e6), "1e+06"),
            (spec("0", 5, None).real(b'f', f64::NEG_INFINITY), " -inf"),
        ];
        for (got, wanted) in cases {
            assert_eq!(String::from_utf8(got).unwrap(), wanted);
        }
    }
}
