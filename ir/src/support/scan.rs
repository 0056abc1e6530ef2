//! Looking at sixteen bytes of text at once.
//!
//! Names and numbers are short and of every length, so a loop over their bytes would end on a
//! mispredicted branch nearly every time. That was most of the cost of reading and printing them.
//! Most fit in sixteen bytes: a build for AVX2 that looked at 32 was 1% faster.

use wide::u8x16;

const WIDTH: usize = 16;

/// The bytes from `at` on, and zeros past the end.
#[inline]
pub(crate) fn window(text: &[u8], at: usize) -> [u8; WIDTH] {
    #[cold]
    fn padded(text: &[u8], at: usize) -> [u8; WIDTH] {
        std::array::from_fn(|offset| text.get(at + offset).copied().unwrap_or(0))
    }
    match text
        .get(at..at.wrapping_add(WIDTH))
        .and_then(<[u8]>::first_chunk)
    {
        Some(&window) => window,
        None => padded(text, at),
    }
}

#[inline]
fn equal(bytes: u8x16, byte: u8) -> u8x16 {
    bytes.cmp_eq(u8x16::splat(byte))
}

#[inline]
fn within(bytes: u8x16, low: u8, high: u8) -> u8x16 {
    let above = bytes - u8x16::splat(low);
    above.min(u8x16::splat(high - low)).cmp_eq(above)
}

/// A set of bytes. None holds the zero byte.
#[derive(Clone, Copy)]
pub(crate) enum ByteClass {
    /// What LLVM prints in a name without quotes.
    Plain,
    /// What it reads there, which is `$` too.
    Name,
    /// What stands for itself in a string.
    Printable,
    Space,
    /// All but `%`, `@` and `,`, one of which comes soon after any list of attributes.
    BeforeOperand,
}

impl ByteClass {
    /// How many of the bytes, from the first, are of this class.
    #[inline]
    fn count(self, window: [u8; WIDTH]) -> usize {
        let bytes = u8x16::new(window);
        let plain = || {
            let letters = within(bytes | u8x16::splat(0x20), b'a', b'z');
            letters | (within(bytes, b'-', b'9') ^ equal(bytes, b'/')) | equal(bytes, b'_')
        };
        let members = match self {
            Self::Plain => plain(),
            Self::Name => plain() | equal(bytes, b'$'),
            Self::Printable => {
                within(bytes, b' ', b'~') ^ (equal(bytes, b'"') | equal(bytes, b'\\'))
            }
            Self::Space => equal(bytes, b' '),
            Self::BeforeOperand => {
                within(bytes, b' ', b'~')
                    ^ (equal(bytes, b'%') | equal(bytes, b'@') | equal(bytes, b','))
            }
        };
        members.move_mask().trailing_ones() as usize
    }

    /// The end of the run of this class that starts at `at`.
    #[inline]
    pub fn end(self, text: &[u8], mut at: usize) -> usize {
        loop {
            match self.count(window(text, at)) {
                WIDTH => at += WIDTH,
                count => return at + count,
            }
        }
    }

    /// Whether all of `text` is of this class.
    #[inline]
    pub fn covers(self, text: &[u8]) -> bool {
        match text.last_chunk() {
            Some(&last) => {
                text.as_chunks()
                    .0
                    .iter()
                    .all(|&window| self.count(window) == WIDTH)
                    && self.count(last) == WIDTH
            }
            None => self.count(Short::pack(text).0.to_le_bytes()) == text.len(),
        }
    }
}

/// Up to fifteen bytes, none of them zero, with the first lowest. Two are compared in one step, and
/// one is appended in one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Short(pub u128);

impl Short {
    /// `text`, if it fits.
    pub fn new(text: &[u8]) -> Option<Self> {
        (text.len() < WIDTH).then(|| Self::pack(text))
    }

    #[inline]
    fn pack(text: &[u8]) -> Self {
        Self(
            text.iter()
                .rfold(0, |rest, &byte| rest << 8 | u128::from(byte)),
        )
    }

    /// The run of name bytes that starts at `at`, if it fits, and its length.
    #[inline]
    pub fn name_at(text: &[u8], at: usize) -> Option<(Self, usize)> {
        const MASKS: [u128; WIDTH] = {
            let mut masks = [0; WIDTH];
            let mut length = 0;
            while length < WIDTH {
                masks[length] = (1 << (8 * length)) - 1;
                length += 1;
            }
            masks
        };
        let window = window(text, at);
        let length = ByteClass::Name.count(window);
        Some((
            Self(u128::from_le_bytes(window) & MASKS.get(length)?),
            length,
        ))
    }

    #[inline]
    pub fn len(self) -> usize {
        WIDTH - self.0.leading_zeros() as usize / 8
    }

    #[inline]
    pub fn starts_with_digit(self) -> bool {
        (self.0 as u8).is_ascii_digit()
    }

    /// Whether all its bytes are of this class.
    #[inline]
    pub fn is_all(self, class: ByteClass) -> bool {
        class.count(self.0.to_le_bytes()) == self.len()
    }
}

/// The digits at `at` as a number, and how many they are. Of more than seven, this is the first
/// eight.
#[inline]
pub(crate) fn digits(text: &[u8], at: usize) -> (u32, usize) {
    const EACH: u64 = u64::MAX / 0xff;
    let values = u128::from_le_bytes(window(text, at)) as u64 ^ (EACH * u64::from(b'0'));
    // A carry spoils only the bytes after one that is no digit.
    let others = (values.wrapping_add(EACH * (0x80 - 10)) | values) & (EACH * 0x80);
    let count = others.trailing_zeros() / 8;
    let values = values.unbounded_shl(64 - 8 * count);
    // Neighbouring digits are joined into pairs, those into fours, and those into one number.
    let pairs = (values.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    (
        (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32,
        count as usize,
    )
}

/// The number of one to seven digits at `at`, and its length.
#[inline(always)]
pub(crate) fn small_number(text: &[u8], at: usize) -> Option<(u32, usize)> {
    let (number, length) = digits(text, at);
    (1..8).contains(&length).then_some((number, length))
}

/// The first number whose digits do not fit a `u64`.
pub(crate) const SPELL_LIMIT: u32 = 100_000_000;

/// The digits of a number below [`SPELL_LIMIT`], first one lowest, and how many they are.
///
/// With `itoa`, appending the numbers of `lua.ll` took 6.2 ns each, and with this 3.5 ns.
#[inline]
pub(crate) fn spell(number: u32) -> (u64, usize) {
    /// Four digits each, as values.
    static FOURS: [u32; 10_000] = {
        let mut fours = [0; _];
        let mut at = 0;
        while at < 10_000 {
            fours[at as usize] =
                (at / 1000) | (at / 100 % 10) << 8 | (at / 10 % 10) << 16 | (at % 10) << 24;
            at += 1;
        }
        fours
    };
    let values = match FOURS.get(number as usize) {
        Some(&low) => u64::from(low) << 32,
        None => {
            u64::from(FOURS[number as usize / 10_000])
                | u64::from(FOURS[number as usize % 10_000]) << 32
        }
    };
    // The last digit is printed even if it is zero.
    let zeros = (values | 1 << 56).trailing_zeros() / 8;
    (
        (values | 0x3030_3030_3030_3030) >> (8 * zeros),
        8 - zeros as usize,
    )
}

#[cfg(test)]
mod tests {
    use super::{ByteClass, Short, digits, spell};

    #[test]
    fn a_run_ends_at_the_first_byte_outside_its_class_at_any_length() {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        let is_printable = |byte: u8| (b' '..=b'~').contains(&byte);
        for (byte, length) in
            (0..=u8::MAX).flat_map(|byte| (0..40).map(move |length| (byte, length)))
        {
            for (class, member, holds) in [
                (ByteClass::Plain, b'a', is_plain(byte)),
                (ByteClass::Name, b'$', is_plain(byte) || byte == b'$'),
                (
                    ByteClass::Printable,
                    b'~',
                    is_printable(byte) && !b"\"\\".contains(&byte),
                ),
                (ByteClass::Space, b' ', byte == b' '),
                (
                    ByteClass::BeforeOperand,
                    b'(',
                    is_printable(byte) && !b"%@,".contains(&byte),
                ),
            ] {
                let text = [vec![member; length], vec![byte, member]].concat();
                assert_eq!(
                    class.end(&text, 0),
                    if holds { length + 2 } else { length },
                    "{byte} after {length}"
                );
                assert_eq!(class.covers(&text), holds, "{byte} after {length}");
            }
        }
    }

    #[test]
    fn a_short_name_is_the_same_whatever_follows_it() {
        assert!(
            Short::name_at(b"%x.addr, align 4 and more", 1) == Short::new(b"x.addr").zip(Some(6))
        );
        assert_eq!(Short::new(b"fifteen.letters").map(Short::len), Some(15));
        assert!(Short::name_at(b"sixteen..letters", 0).is_none());
    }

    #[test]
    fn numbers_are_spelt_and_read_back() {
        for number in (0..20_000)
            .chain((0..100_000_000).step_by(9973))
            .chain([9_999_999, 99_999_999])
        {
            let (text, (spelt, count)) = (number.to_string(), spell(number));
            assert_eq!(&spelt.to_le_bytes()[..count], text.as_bytes());
            for after in [&b""[..], b"/1", b":1", b"\xb91", b"\xff1"] {
                assert_eq!(
                    digits(&[text.as_bytes(), after].concat(), 0),
                    (number, count)
                );
            }
        }
        assert_eq!(digits(b"x1", 0), (0, 0));
    }
}
