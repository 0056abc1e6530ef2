//! The formats of `printf` and `scanf`.
//!
//! A conversion is written `%[position$][flags][width][.precision][length]letter`. For `scanf` the
//! only flag is `*`, which reads a field and stores nothing.

use super::Rest;

/// A width or a precision.
#[derive(Clone, Copy)]
pub enum Amount {
    /// It is zero where there is no digit.
    Written(usize),
    /// `*`, which takes the next argument, or `*2$`, which takes the one with that number.
    Argument(Option<usize>),
}

pub struct Conversion<'f> {
    /// All of it as written, such as `%-8ld`.
    pub text: &'f [u8],
    /// The number of its argument, from 1, where it does not take the next.
    pub position: Option<usize>,
    pub flags: &'f [u8],
    pub width: Amount,
    pub precision: Option<Amount>,
    /// A modifier such as `ll`.
    pub length: &'f [u8],
    /// It is zero where the format ends too early.
    pub letter: u8,
}

pub enum Piece<'f> {
    /// A byte that stands for itself. `%%` is one.
    Byte(u8),
    Conversion(Conversion<'f>),
}

/// The pieces of a format of `scanf` if `rest` says so, and otherwise of `printf`.
pub fn pieces(format: &[u8], rest: Rest) -> impl Iterator<Item = Piece<'_>> {
    let mut reader = Reader(format);
    std::iter::from_fn(move || {
        let start = reader.0;
        let byte = reader.next()?;
        if byte != b'%' || reader.eat(b'%') {
            return Some(Piece::Byte(byte));
        }
        Some(Piece::Conversion(
            reader.conversion(start, rest == Rest::Scanned),
        ))
    })
}

/// What is left of a format.
struct Reader<'f>(&'f [u8]);

impl<'f> Reader<'f> {
    /// Reads what follows the `%` with which `start` begins.
    fn conversion(&mut self, start: &'f [u8], is_scanned: bool) -> Conversion<'f> {
        let position = self.position();
        let flags = self.eat_any_of(if is_scanned { b"*" } else { b"-+ #0'" });
        let width = self.amount();
        let precision = self.eat(b'.').then(|| self.amount());
        let length = self.eat_any_of(b"hlLqjzt");
        let mut letter = self.next().unwrap_or(0);
        if is_scanned && letter == b'[' && !self.skip_set() {
            letter = 0;
        }
        let text = &start[..start.len() - self.0.len()];
        Conversion {
            text,
            position,
            flags,
            width,
            precision,
            length,
            letter,
        }
    }

    /// Skips the members of a set such as `[^]a-z]`, and returns whether the set is closed.
    fn skip_set(&mut self) -> bool {
        self.eat(b'^');
        // A `]` that comes first is a member.
        self.next();
        std::iter::from_fn(|| self.next()).any(|byte| byte == b']')
    }

    fn amount(&mut self) -> Amount {
        if self.eat(b'*') {
            Amount::Argument(self.position())
        } else {
            Amount::Written(self.number())
        }
    }

    /// The `2$` that names an argument by its number.
    fn position(&mut self) -> Option<usize> {
        let mut ahead = Self(self.0);
        let number = ahead.number();
        if !ahead.eat(b'$') {
            return None;
        }
        *self = ahead;
        Some(number)
    }

    fn number(&mut self) -> usize {
        let digits = self.eat_any_of(b"0123456789").iter();
        digits.fold(0, |number: usize, digit| {
            number
                .saturating_mul(10)
                .saturating_add(usize::from(digit - b'0'))
        })
    }

    fn next(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.0.first() == Some(&byte) && self.next().is_some()
    }

    fn eat_any_of(&mut self, set: &[u8]) -> &'f [u8] {
        let count = self.0.iter().take_while(|byte| set.contains(byte)).count();
        self.0.split_off(..count).unwrap_or_default()
    }
}
