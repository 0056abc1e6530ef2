//! `ctype.h` in the "C" locale. glibc's header turns most of it into look-ups in three tables.

use super::Row;
use crate::Result;
use crate::machine::{Call, Machine};
use crate::memory::Byte;
use crate::value::Scalar;

type Class = fn(&u8) -> bool;

/// In the order of their bits in glibc's table.
const CLASSES: [(&str, Class); 12] = [
    ("isupper", u8::is_ascii_uppercase),
    ("islower", u8::is_ascii_lowercase),
    ("isalpha", u8::is_ascii_alphabetic),
    ("isdigit", u8::is_ascii_digit),
    ("isxdigit", u8::is_ascii_hexdigit),
    ("isspace", is_space),
    ("isprint", |byte| byte.is_ascii_graphic() || *byte == b' '),
    ("isgraph", u8::is_ascii_graphic),
    ("isblank", |byte| matches!(byte, b' ' | b'\t')),
    ("iscntrl", u8::is_ascii_control),
    ("ispunct", u8::is_ascii_punctuation),
    ("isalnum", u8::is_ascii_alphanumeric),
];

/// A table can be indexed by a `char` of either sign, and by `EOF`.
const FIRST_INDEX: i32 = -128;

pub(super) const FUNCTIONS: &[Row] = &[
    ("isupper", "ii", classify),
    ("islower", "ii", classify),
    ("isalpha", "ii", classify),
    ("isdigit", "ii", classify),
    ("isxdigit", "ii", classify),
    ("isspace", "ii", classify),
    ("isprint", "ii", classify),
    ("isgraph", "ii", classify),
    ("isblank", "ii", classify),
    ("iscntrl", "ii", classify),
    ("ispunct", "ii", classify),
    ("isalnum", "ii", classify),
    ("tolower", "ii", |machine, call| {
        Ok(Scalar::new(to_lower(
            machine.signed_argument(call, 0)? as i32
        )))
    }),
    ("toupper", "ii", |machine, call| {
        Ok(Scalar::new(to_upper(
            machine.signed_argument(call, 0)? as i32
        )))
    }),
    ("__ctype_b_loc", "p", |machine, _| {
        table(
            machine,
            ["the table of classes", "__ctype_b"],
            2,
            class_bits,
        )
    }),
    ("__ctype_tolower_loc", "p", |machine, _| {
        table(
            machine,
            ["the table of `tolower`", "__ctype_tolower"],
            4,
            to_lower,
        )
    }),
    ("__ctype_toupper_loc", "p", |machine, _| {
        table(
            machine,
            ["the table of `toupper`", "__ctype_toupper"],
            4,
            to_upper,
        )
    }),
];

/// C counts the vertical tab, which Rust does not.
pub(super) fn is_space(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || *byte == b'\x0b'
}

fn to_lower(character: i32) -> i32 {
    u8::try_from(character).map_or(character, |byte| byte.to_ascii_lowercase().into())
}

fn to_upper(character: i32) -> i32 {
    u8::try_from(character).map_or(character, |byte| byte.to_ascii_uppercase().into())
}

/// glibc numbers the bits of an entry as a big-endian machine would, so on a little-endian one its
/// bytes are swapped.
fn class_bits(character: i32) -> i32 {
    let is_in = |class: &Class| u8::try_from(character).is_ok_and(|byte| class(&byte));
    let classes = CLASSES
        .iter()
        .zip(0..)
        .filter(|((_, class), _)| is_in(class));
    classes
        .fold(0u16, |bits, (_, bit)| bits | 1 << bit)
        .swap_bytes()
        .into()
}

fn classify(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let character = u8::try_from(machine.signed_argument(call, 0)?);
    let row = CLASSES
        .iter()
        .find(|(name, _)| name.as_bytes() == call.name(machine.module));
    // Any number but zero may stand for yes.
    machine.relied_on_library = true;
    Ok(Scalar::new(
        row.zip(character.ok())
            .is_some_and(|((_, class), byte)| class(&byte)),
    ))
}

/// The address of a variable that points to entry zero of a table, whose entries are little-endian
/// and of `size` bytes.
fn table(
    machine: &mut Machine<'_>,
    [table, variable]: [&'static str; 2],
    size: usize,
    entry: fn(i32) -> i32,
) -> Result<Scalar> {
    machine.library_variable(variable, |machine| {
        let bytes = (FIRST_INDEX..=u8::MAX.into())
            .flat_map(|index| entry(index).to_le_bytes().into_iter().take(size));
        let start = machine.library_variable(table, |_| Ok(bytes.map(Byte::known).collect()))?;
        let zero = machine.advanced(&start, u64::from(FIRST_INDEX.unsigned_abs()) * size as u64);
        Ok(machine.bytes_of_pointer(&zero).to_vec())
    })
}
