//! Floating-point formats and their literals. A value is its format's own bit pattern in a `u128`.
//!
//! A literal is one token, in one of these shapes:
//!
//! | Shape | Example | Read by |
//! | --- | --- | --- |
//! | `[-+]?[0-9]+[.][0-9]*([eE][-+]?[0-9]+)?` | `1.5e+00` | all; before LLVM 23 only where exact in the type |
//! | `0x[0-9A-F]+`, the bits of the value as a `double` | `0x3FB99999A0000000` | all |
//! | `0x[HRKLM][0-9A-F]+`, the bits of one format | `0xH3C00` | all |
//! | `f0x[0-9A-F]+`, the bits of the type's format | `f0x3DCCCCCD` | LLVM 23 |
//! | `[-+]?0x[0-9A-F]+[.][0-9A-F]*[pP][-+]?[0-9]+` | `-0x1.8p-3` | LLVM 23 |
//! | `[-+](inf\|qnan)`, `[-+]s?nan[(]0x[0-9A-F]+[)]` | `+snan(0x1)` | LLVM 23 |

use std::io::Write;

use rustc_apfloat::ieee::Double;
use rustc_apfloat::ppc::DoubleDouble;
use rustc_apfloat::{Float, FloatConvert, Round, Status};

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FloatKind {
    /// IEEE binary16.
    Half,
    /// The upper 16 bits of a `float`.
    BFloat,
    /// IEEE binary32.
    Float,
    /// IEEE binary64.
    Double,
    /// The 80-bit format of the x87.
    X86Fp80,
    /// IEEE binary128.
    Fp128,
    /// The sum of two `double`s, with the larger in the low 64 bits.
    PpcFp128,
}

struct FloatFormat {
    keyword: &'static str,
    bits: u32,
    /// The bits of a NaN's payload, which lie below the quiet bit.
    payload_bits: u32,
    /// The letter after `0x` in a literal of raw bits.
    hex_letter: Option<u8>,
}

impl FloatKind {
    /// The type's name in IR.
    pub fn keyword(self) -> &'static str {
        self.format().keyword
    }

    /// The width of a value.
    pub fn bits(self) -> u32 {
        self.format().bits
    }

    fn format(self) -> FloatFormat {
        let row = |keyword, bits, payload_bits, hex_letter| FloatFormat {
            keyword,
            bits,
            payload_bits,
            hex_letter,
        };
        match self {
            Self::Half => row("half", 16, 9, Some(b'H')),
            Self::BFloat => row("bfloat", 16, 6, Some(b'R')),
            Self::Float => row("float", 32, 22, None),
            Self::Double => row("double", 64, 51, None),
            Self::X86Fp80 => row("x86_fp80", 80, 62, Some(b'K')),
            Self::Fp128 => row("fp128", 128, 111, Some(b'L')),
            Self::PpcFp128 => row("ppc_fp128", 128, 51, Some(b'M')),
        }
    }

    fn payload_mask(self) -> u128 {
        (1 << self.format().payload_bits) - 1
    }
}

/// Evaluates `$body` with `$format` naming the soft-float type of `$kind`, and `$pair` for
/// `ppc_fp128`.
macro_rules! with_format {
    ($kind:expr, $pair:ty, $format:ident => $body:expr) => {
        with_format!(@rows $kind, $format, $body,
            Half: rustc_apfloat::ieee::Half,
            BFloat: rustc_apfloat::ieee::BFloat,
            Float: rustc_apfloat::ieee::Single,
            Double: rustc_apfloat::ieee::Double,
            X86Fp80: rustc_apfloat::ieee::X87DoubleExtended,
            Fp128: rustc_apfloat::ieee::Quad,
            PpcFp128: $pair)
    };
    (@rows $kind:expr, $format:ident, $body:expr, $($variant:ident: $soft:ty),*) => {
        match $kind {
            $(FloatKind::$variant => {
                type $format = $soft;
                $body
            })*
        }
    };
}
pub(crate) use with_format;

/// Which releases read a literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FloatSpelling {
    /// Every release.
    Classic,
    /// A decimal that has to be rounded to its type, or whose type is wider than `double`: LLVM 23
    /// and later.
    Rounded,
    /// A form that LLVM 23 introduced.
    New,
}

/// The first release that rounds decimals and prints `+inf` and `f0x…`.
const NEW_SPELLINGS: u32 = 23;

/// Reads a literal as a value of `kind`.
pub(crate) fn parse(kind: FloatKind, token: &[u8]) -> Result<(u128, FloatSpelling), String> {
    let text = str::from_utf8(token).map_err(|_| MALFORMED)?;
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if let Some(digits) = text.strip_prefix("f0x") {
        if digits.len() != kind.bits() as usize / 4 {
            return Err(format!(
                "`f0x` takes exactly {} digits for {}",
                kind.bits() / 4,
                kind.keyword()
            ));
        }
        Ok((hexadecimal(digits)?, FloatSpelling::New))
    } else if unsigned.starts_with("0x") && unsigned.contains('.') {
        Ok((round(kind, text)?, FloatSpelling::New))
    } else if let Some(digits) = text.strip_prefix("0x") {
        Ok((parse_bits(kind, digits)?, FloatSpelling::Classic))
    } else if unsigned.starts_with(|first: char| first.is_ascii_digit()) {
        let double: f64 = text.parse().map_err(|_| MALFORMED)?;
        match narrow_exactly(kind, double.to_bits()) {
            Some(bits) => Ok((bits, FloatSpelling::Classic)),
            None => Ok((round(kind, text)?, FloatSpelling::Rounded)),
        }
    } else if unsigned.len() < text.len() {
        let bits = with_format!(kind, Double, Format => {
            let magnitude = parse_special::<Format>(kind, unsigned)?;
            if text.starts_with('-') { -magnitude } else { magnitude }.to_bits()
        });
        Ok((bits, FloatSpelling::New))
    } else {
        Err(MALFORMED.into())
    }
}

const MALFORMED: &str = "this is not a floating-point literal";

fn hexadecimal(digits: &str) -> Result<u128, &'static str> {
    u128::from_str_radix(digits, 16)
        .ok()
        .filter(|_| !digits.starts_with('+'))
        .ok_or(MALFORMED)
}

fn parse_special<F: Float>(kind: FloatKind, text: &str) -> Result<F, &'static str> {
    let payload = |prefix| {
        let digits = text
            .strip_prefix(prefix)
            .and_then(|rest: &str| rest.strip_suffix(')'))
            .ok_or(MALFORMED)?;
        hexadecimal(digits).map(|payload| Some(payload & kind.payload_mask()))
    };
    match text {
        "inf" => Ok(F::INFINITY),
        "qnan" => Ok(F::qnan(None)),
        _ => payload("nan(0x")
            .map(F::qnan)
            .or_else(|_| payload("snan(0x").map(F::snan)),
    }
}

/// Reads what follows `0x` in a literal of raw bits.
fn parse_bits(kind: FloatKind, text: &str) -> Result<u128, String> {
    let name = kind.keyword();
    let Some(digits) = text.strip_prefix(['H', 'R', 'K', 'L', 'M']) else {
        // As in LLVM, digits past the sixteenth push the first ones out.
        let double = hexadecimal(text)? as u64;
        return narrow_exactly(kind, double).ok_or_else(|| match kind.bits() {
            ..64 => {
                let mut nearest = Vec::new();
                print(kind, from_f64(kind, f64::from_bits(double)), NEW_SPELLINGS - 1, &mut nearest);
                let nearest = String::from_utf8_lossy(&nearest);
                format!("`0x` spells the bits of a double, and {name} cannot hold this one; the nearest is {nearest}")
            }
            _ => format!("`0x` spells the bits of a double, which {name} does not take"),
        });
    };
    if kind.format().hex_letter != text.bytes().next() {
        return Err(format!(
            "a literal that starts with `0x{}` is not of type {name}",
            &text[..1]
        ));
    }
    let value = hexadecimal(digits)?;
    // The wide formats are two words, filled from the left: a short literal leaves the second one
    // short.
    let split = |first: usize| {
        let rest = 4 * digits.len().saturating_sub(first) as u32;
        (value >> rest, value & ((1 << rest) - 1))
    };
    match kind.bits() {
        16 if value <= 0xFFFF => Ok(value),
        80 if digits.len() <= 20 => Ok(split(4).0 << 64 | split(4).1),
        128 if digits.len() < 16 => Ok(value << 64),
        128 if digits.len() <= 32 => Ok(split(16).1 << 64 | split(16).0),
        bits => Err(format!(
            "this literal has more than the {bits} bits of {name}"
        )),
    }
}

fn round(kind: FloatKind, text: &str) -> Result<u128, String> {
    with_format!(kind, DoubleDouble, Format => {
        let rounded = Format::from_str_r(text, Round::NearestTiesToEven).map_err(|_| MALFORMED)?;
        if rounded.status.contains(Status::OVERFLOW) {
            Err(format!("this number is too large for {}", kind.keyword()))
        } else if rounded.status.contains(Status::UNDERFLOW) && rounded.value.is_zero() {
            Err(format!("this number is too small for {}", kind.keyword()))
        } else {
            Ok(rounded.value.to_bits())
        }
    })
}

/// The value of a `double` in a format no wider, if nothing is lost. A NaN keeps its payload and
/// stays signalling.
fn narrow_exactly(kind: FloatKind, double: u64) -> Option<u128> {
    let value = f64::from_bits(double);
    match kind.bits() {
        64 => Some(double.into()),
        65.. => None,
        _ if value.is_nan() => {
            let dropped = FloatKind::Double.format().payload_bits - kind.format().payload_bits;
            let fraction = double & ((1 << 52) - 1);
            let infinity = from_f64(kind, f64::INFINITY.copysign(value));
            (fraction.trailing_zeros() >= dropped)
                .then_some(infinity | u128::from(fraction >> dropped))
        }
        _ => Some(from_f64(kind, value)).filter(|&bits| to_f64(kind, bits) == value),
    }
}

/// The bits of the `double` that stands for a `float`. A hardware conversion would quieten a
/// signalling NaN.
fn widen_exactly(single: u32) -> u64 {
    if f32::from_bits(single).is_nan() {
        u64::from(single >> 31) << 63 | 0x7FF << 52 | u64::from(single & 0x7F_FFFF) << 29
    } else {
        f64::from(f32::from_bits(single)).to_bits()
    }
}

/// Appends a value as LLVM `release` prints it.
pub(crate) fn print(kind: FloatKind, bits: u128, release: u32, out: &mut Vec<u8>) {
    if release >= NEW_SPELLINGS {
        if !with_format!(kind, Double, Format => print_special::<Format>(kind, bits, out))
            && !print_decimal(kind, bits, out)
        {
            push_hexadecimal(b"f0x", bits, kind.bits() / 4, out);
        }
    } else if let Some(letter) = kind.format().hex_letter {
        let words_in_order = if kind.bits() == 128 {
            bits.rotate_left(64)
        } else {
            bits
        };
        push_hexadecimal(&[b'0', b'x', letter], words_in_order, kind.bits() / 4, out);
    } else {
        let double = if kind == FloatKind::Float {
            widen_exactly(bits as u32)
        } else {
            bits as u64
        };
        if !print_decimal(FloatKind::Double, double.into(), out) {
            push_hexadecimal(b"0x", double.into(), 1, out);
        }
    }
}

fn push_hexadecimal(prefix: &[u8], bits: u128, least_digits: u32, out: &mut Vec<u8>) {
    out.extend_from_slice(prefix);
    let digits = least_digits.max(32 - bits.leading_zeros() / 4);
    out.extend(
        (0..digits)
            .rev()
            .map(|digit| b"0123456789ABCDEF"[(bits >> (4 * digit)) as usize & 15]),
    );
}

/// Prints an infinity or a NaN, provided that its name gives back the same bits.
fn print_special<F: Float>(kind: FloatKind, bits: u128, out: &mut Vec<u8>) -> bool {
    let value = F::from_bits(bits & (u128::MAX >> (128 - F::BITS)));
    if value.is_finite() {
        return false;
    }
    let sign = if value.is_negative() { '-' } else { '+' };
    let payload = bits & kind.payload_mask();
    let text = match (value.is_infinite(), value.is_signaling()) {
        (true, _) => format!("{sign}inf"),
        (_, true) => format!("{sign}snan(0x{payload:X})"),
        _ if payload == 0 => format!("{sign}qnan"),
        _ => format!("{sign}nan(0x{payload:X})"),
    };
    let faithful = parse(kind, text.as_bytes()).is_ok_and(|read| read.0 == bits);
    if faithful {
        out.extend_from_slice(text.as_bytes());
    }
    faithful
}

/// Prints a finite value with six significant digits, provided that they give back the same bits.
fn print_decimal(kind: FloatKind, bits: u128, out: &mut Vec<u8>) -> bool {
    if matches!(kind, FloatKind::Float | FloatKind::Double) {
        let value = to_f64(kind, bits);
        if value.abs() < 1e6 && value.fract() == 0.0 {
            print_small_integer(value, out);
            return true;
        }
        if kind == FloatKind::Double && value.is_normal() && !has_six_digits(value) {
            return false;
        }
    }
    // LLVM cuts digits off before it rounds, so its six are not always the nearest six. The soft
    // float does the same.
    let text =
        with_format!(kind, DoubleDouble, Format => format!("{:#1$.6}", Format::from_bits(bits), 0));
    let faithful = text.contains('e') && round(kind, &text) == Ok(bits);
    if faithful {
        out.extend_from_slice(text.as_bytes());
    }
    faithful
}

fn has_six_digits(value: f64) -> bool {
    let mut buffer = [0; 16];
    let mut rest = &mut buffer[..];
    let written = write!(rest, "{value:.5e}").map(|()| 16 - rest.len());
    written.is_ok_and(|length| {
        str::from_utf8(&buffer[..length]).is_ok_and(|text| text.parse() == Ok(value))
    })
}

fn print_small_integer(value: f64, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value.abs() as u32).as_bytes();
    let mut text = *b"-0.000000e+00";
    text[1] = digits[0];
    text[3..2 + digits.len()].copy_from_slice(&digits[1..]);
    text[12] += digits.len() as u8 - 1;
    out.extend_from_slice(&text[usize::from(value.is_sign_positive())..]);
}

/// The value of `kind` nearest to `value`.
pub fn from_f64(kind: FloatKind, value: f64) -> u128 {
    match kind {
        FloatKind::Float => (value as f32).to_bits().into(),
        FloatKind::Double | FloatKind::PpcFp128 => value.to_bits().into(),
        _ => {
            with_format!(kind, Double, Format => convert::<Double, Format>(value.to_bits().into()))
        }
    }
}

/// The `f64` nearest to a value of `kind`.
pub fn to_f64(kind: FloatKind, bits: u128) -> f64 {
    match kind {
        FloatKind::Float => f32::from_bits(bits as u32).into(),
        FloatKind::Double | FloatKind::PpcFp128 => f64::from_bits(bits as u64),
        _ => f64::from_bits(
            with_format!(kind, Double, Format => convert::<Format, Double>(bits)) as u64,
        ),
    }
}

fn convert<From: FloatConvert<To>, To: Float>(bits: u128) -> u128 {
    From::from_bits(bits).convert(&mut false).value.to_bits()
}

#[cfg(test)]
mod tests {
    use super::FloatKind::*;
    use super::FloatSpelling::*;
    use super::{FloatKind, FloatSpelling, parse, print};

    /// (type, literal, who reads it, as LLVM 22 prints it, as LLVM 23 prints it)
    const LITERALS: &[(FloatKind, &str, FloatSpelling, &str, &str)] = &[
        (Float, "-0.0", Classic, "-0.000000e+00", "-0.000000e+00"),
        (Float, "0.1", Rounded, "0x3FB99999A0000000", "1.000000e-01"),
        (
            Float,
            "1.0e38",
            Rounded,
            "0x47D2CED320000000",
            "f0x7E967699",
        ),
        (
            Float,
            "0x36A0000000000000",
            Classic,
            "0x36A0000000000000",
            "1.401300e-45",
        ),
        (
            Float,
            "0x7FF0000020000000",
            Classic,
            "0x7FF0000020000000",
            "+snan(0x1)",
        ),
        (
            Float,
            "+nan(0x400001)",
            New,
            "0x7FF8000020000000",
            "+nan(0x1)",
        ),
        (
            Float,
            "+snan(0x0)",
            New,
            "0x7FF4000000000000",
            "+snan(0x200000)",
        ),
        (Float, "-qnan", New, "0xFFF8000000000000", "-qnan"),
        (Float, "-0x1.8p-3", New, "-1.875000e-01", "-1.875000e-01"),
        (
            Float,
            "f0x3F800001",
            New,
            "0x3FF0000020000000",
            "f0x3F800001",
        ),
        (Double, "999999.", Classic, "9.999990e+05", "9.999990e+05"),
        (
            Double,
            "1234567.0",
            Classic,
            "0x4132D68700000000",
            "f0x4132D68700000000",
        ),
        (Double, "0x1", Classic, "4.940660e-324", "4.940660e-324"),
        (
            Double,
            "+1.5e300",
            Classic,
            "1.500000e+300",
            "1.500000e+300",
        ),
        (
            Double,
            "1.0e23",
            Classic,
            "0x44B52D02C7E14AF6",
            "f0x44B52D02C7E14AF6",
        ),
        (Double, "1.e400", Classic, "0x7FF0000000000000", "+inf"),
        (Half, "0.1", Rounded, "0xH2E66", "9.997550e-02"),
        (Half, "0x7FF8000000000000", Classic, "0xH7E00", "+qnan"),
        (BFloat, "1.0", Classic, "0xR3F80", "1.000000e+00"),
        (
            X86Fp80,
            "1.0",
            Rounded,
            "0xK3FFF8000000000000000",
            "1.000000e+00",
        ),
        (
            X86Fp80,
            "0xK7FFFC000000000000001",
            Classic,
            "0xK7FFFC000000000000001",
            "+nan(0x1)",
        ),
        (
            Fp128,
            "0xL1",
            Classic,
            "0xL00000000000000000000000000000001",
            "f0x00000000000000010000000000000000",
        ),
        (
            PpcFp128,
            "-inf",
            New,
            "0xMFFF00000000000000000000000000000",
            "-inf",
        ),
        (
            PpcFp128,
            "1.0",
            Rounded,
            "0xM3FF00000000000000000000000000000",
            "1.000000e+00",
        ),
    ];

    #[test]
    fn literals_print_as_in_llvm() {
        for &(kind, literal, spelling, classic, new) in LITERALS {
            let (bits, found) = parse(kind, literal.as_bytes()).unwrap();
            assert_eq!(found, spelling, "{literal}");
            for (release, expected) in [(22, classic), (23, new)] {
                let mut out = Vec::new();
                print(kind, bits, release, &mut out);
                assert_eq!(str::from_utf8(&out).unwrap(), expected);
                assert_eq!(parse(kind, &out).unwrap().0, bits, "{expected}");
            }
        }
    }

    #[test]
    fn bad_literals_are_refused() {
        for literal in
            "0x7FF8000000000001 0x3FB999999999999A 0xR3F80 f0x1 1.0e-60 1.0e60 inf +nan(12) 0x +"
                .split(' ')
        {
            assert!(parse(Float, literal.as_bytes()).is_err(), "{literal}");
        }
        assert!(parse(Half, b"0xH12345").is_err());
        assert!(parse(Fp128, b"0x3FF0000000000000").is_err());
    }
}
