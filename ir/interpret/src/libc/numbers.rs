//! Numbers from text: `strtol`, `strtod` and their families.

use irpipe_ir::FloatKind;
use irpipe_ir::internal::from_f64;
use irpipe_ir::semantics::fold::Integer;

use super::Row;
use super::ctype::is_space;
use super::system::{EINVAL, ERANGE};
use crate::machine::{Call, Machine};
use crate::value::Scalar;
use crate::{Result, invalid_ir, not_modelled};

pub(super) const FUNCTIONS: &[Row] = &[
    ("atoi", "ip", atoi),
    ("atol", "ip", atoi),
    ("atoll", "ip", atoi),
    ("strtol", "ippi", |machine, call| {
        to_integer(machine, call, true)
    }),
    ("strtoll", "ippi", |machine, call| {
        to_integer(machine, call, true)
    }),
    ("strtoimax", "ippi", |machine, call| {
        to_integer(machine, call, true)
    }),
    ("strtoul", "ippi", |machine, call| {
        to_integer(machine, call, false)
    }),
    ("strtoull", "ippi", |machine, call| {
        to_integer(machine, call, false)
    }),
    ("strtoumax", "ippi", |machine, call| {
        to_integer(machine, call, false)
    }),
    ("atof", "fp", to_float),
    ("strtod", "fpp", to_float),
    ("strtof", "fpp", to_float),
];

/// A number at the start of some text, and how many bytes it takes up. Those are none if there is
/// no number.
pub(super) struct Prefix<T> {
    pub value: T,
    pub length: usize,
}

fn count(text: &[u8], is_counted: impl Fn(&u8) -> bool) -> usize {
    text.iter().take_while(|byte| is_counted(byte)).count()
}

fn may_be_in_number(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+-.".contains(byte)
}

/// Whether the text starts with a minus, and what follows its spaces and its sign.
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match &text[count(text, is_space)..] {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        rest => (false, rest),
    }
}

fn after_hex_prefix(text: &[u8]) -> Option<&[u8]> {
    let digits = text.strip_prefix(b"0x").or(text.strip_prefix(b"0X"))?;
    digits
        .first()
        .is_some_and(u8::is_ascii_hexdigit)
        .then_some(digits)
}

/// With a `base` of zero, the prefix of the digits decides it.
pub(super) fn integer_prefix(text: &[u8], base: u32) -> Prefix<Integer> {
    /// More than any C type holds, so that a long row of digits costs little.
    const MOST_BITS: u32 = 100;
    let (is_negative, rest) = split_sign(text);
    let (base, digits) = match (base, after_hex_prefix(rest)) {
        (0 | 16, Some(digits)) => (16, digits),
        (0, None) if rest.starts_with(b"0") => (8, rest),
        (0, None) => (10, rest),
        _ => (base, rest),
    };
    let values: Vec<u32> = digits
        .iter()
        .map_while(|&byte| char::from(byte).to_digit(base))
        .collect();
    let append = |number: Integer, &digit: &u32| {
        (&(&number * &base.into()) + &digit.into()).saturate(MOST_BITS, false)
    };
    let magnitude = values.iter().fold(Integer::ZERO, append);
    Prefix {
        value: if is_negative { -&magnitude } else { magnitude },
        length: if values.is_empty() {
            0
        } else {
            text.len() - digits.len() + values.len()
        },
    }
}

/// The value is the bits of a `float` or a `double`.
pub(super) fn float_prefix(text: &[u8], kind: FloatKind) -> Result<Prefix<u128>> {
    /// No number needs more, and each shorter prefix is tried in turn.
    const LONGEST: usize = 1100;
    let (_, rest) = split_sign(text);
    if after_hex_prefix(rest).is_some() || !matches!(kind, FloatKind::Float | FloatKind::Double) {
        return Err(not_modelled(
            "reading a hexadecimal float or a `long double`",
        ));
    }
    let parse = |number: &str| match kind {
        FloatKind::Float => number
            .parse::<f32>()
            .ok()
            .map(|value| value.to_bits().into()),
        _ => number
            .parse::<f64>()
            .ok()
            .map(|value| value.to_bits().into()),
    };
    let start = count(text, is_space);
    let end = start + count(&text[start..], may_be_in_number).min(LONGEST);
    let longest = (start..=end).rev().find_map(|length| {
        let value = parse(str::from_utf8(&text[start..length]).ok()?)?;
        Some(Prefix { value, length })
    });
    Ok(longest.unwrap_or(Prefix {
        value: 0,
        length: 0,
    }))
}

/// Tells the caller where the number ends, if it has asked.
fn report_end(machine: &mut Machine<'_>, call: &Call, length: usize) -> Result<()> {
    if call.arguments.len() < 2 || call.scalar(1).is_null() {
        return Ok(());
    }
    let end = machine.advanced(call.scalar(0), length as u64);
    machine.store(call.scalar(1), &machine.pointer_type(), &end.into())
}

/// Says when enough of a text has been read to hold the number that it starts with, whose length in
/// any text is `length_of` that.
fn holds_number(length_of: impl Fn(&[u8]) -> usize) -> impl FnMut(&[u8]) -> bool {
    /// So many bytes that add nothing show that a number has ended: the `inity` of `infinity` is
    /// the longest run that counts only once it is whole.
    const LOOKAHEAD: usize = 8;
    let mut spaces = 0;
    move |text| {
        let last = text[text.len() - 1];
        if spaces + 1 == text.len() && is_space(&last) {
            spaces += 1;
            return false;
        }
        // Measuring only at each doubling keeps a long number linear.
        let word = &text[spaces..];
        !may_be_in_number(&last)
            || word.len().is_power_of_two() && length_of(word) + LOOKAHEAD <= word.len()
    }
}

pub(super) fn holds_integer(base: u32) -> impl FnMut(&[u8]) -> bool {
    holds_number(move |text| integer_prefix(text, base).length)
}

pub(super) fn holds_float() -> impl FnMut(&[u8]) -> bool {
    holds_number(|text| float_prefix(text, FloatKind::Double).map_or(0, |number| number.length))
}

fn atoi(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let text = machine.read_prefix(call.scalar(0), holds_integer(10))?;
    Ok(Scalar::new(
        integer_prefix(&text, 10).value.saturate(i64::BITS, true),
    ))
}

fn to_integer(machine: &mut Machine<'_>, call: &Call, is_signed: bool) -> Result<Scalar> {
    let base @ (0 | 2..=36) = machine.number_argument(call, 2)? else {
        machine.set_errno(EINVAL)?;
        return Ok(Scalar::new(0));
    };
    let text = machine.read_prefix(call.scalar(0), holds_integer(base as u32))?;
    let Prefix { value, length } = integer_prefix(&text, base as u32);
    report_end(machine, call, length)?;
    let bits = call.result.int_bits().ok_or_else(invalid_ir)?;
    // An unsigned number may have a minus, which wraps it round.
    let checked = if is_signed {
        value.clone()
    } else {
        value.clone().max(-&value)
    };
    if checked.fits(bits, is_signed) {
        return Ok(Scalar::new(value));
    }
    machine.set_errno(ERANGE)?;
    Ok(Scalar::new(checked.saturate(bits, is_signed)))
}

fn to_float(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let kind = call.result.float_kind().ok_or_else(invalid_ir)?;
    let text = machine.read_prefix(call.scalar(0), holds_float())?;
    let Prefix { value, length } = float_prefix(&text, kind)?;
    report_end(machine, call, length)?;
    let is_infinite = [f64::INFINITY, f64::NEG_INFINITY]
        .iter()
        .any(|&infinity| value == from_f64(kind, infinity));
    if is_infinite && text[..length].iter().any(u8::is_ascii_digit) {
        machine.set_errno(ERANGE)?;
    }
    Ok(Scalar::new(value))
}
