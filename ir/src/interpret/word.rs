//! Whole numbers without a width. The rules of integer instructions are written once, over these.

use num_bigint::BigInt;
use std::cmp::Ordering;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Not, Rem, Sub};
use std::rc::Rc;

/// `Big` holds only what `Small` cannot.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Word {
    Small(i128),
    Big(Rc<BigInt>),
}

macro_rules! from_integers {
    ($($source:ty),*) => {$(
        impl From<$source> for Word {
            #[inline]
            fn from(value: $source) -> Self {
                Self::Small(value.into())
            }
        }
    )*};
}

from_integers!(bool, u8, i32, u32, i64, u64, i128);

impl From<u128> for Word {
    fn from(value: u128) -> Self {
        value
            .try_into()
            .map_or_else(|_| BigInt::from(value).into(), Self::Small)
    }
}

impl From<BigInt> for Word {
    fn from(value: BigInt) -> Self {
        i128::try_from(&value).map_or_else(|_| Self::Big(Rc::new(value)), Self::Small)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $small:expr;)*) => {$(
        impl $operator for &Word {
            type Output = Word;

            #[inline]
            fn $method(self, other: Self) -> Word {
                if let (&Word::Small(a), &Word::Small(b)) = (self, other) && let Some(result) = $small(a, b) {
                    return Word::Small(result);
                }
                self.slowly(other, BigInt::$method)
            }
        }
    )*};
}

operators! {
    Add add i128::checked_add;
    Sub sub i128::checked_sub;
    Mul mul i128::checked_mul;
    Div div i128::checked_div;
    Rem rem i128::checked_rem;
    BitAnd bitand |a, b| Some(a & b);
    BitOr bitor |a, b| Some(a | b);
    BitXor bitxor |a: i128, b: i128| Some(a ^ b);
}

impl Not for &Word {
    type Output = Word;

    fn not(self) -> Word {
        self ^ &Word::Small(-1)
    }
}

impl Ord for Word {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Small(a), Self::Small(b)) => a.cmp(b),
            _ => self.big().cmp(&other.big()),
        }
    }
}

impl PartialOrd for Word {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl std::fmt::Display for Word {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.big().fmt(formatter)
    }
}

impl Word {
    pub const ZERO: Self = Self::Small(0);
    pub const ONE: Self = Self::Small(1);

    pub fn big(&self) -> BigInt {
        match self {
            Self::Small(value) => (*value).into(),
            Self::Big(value) => (**value).clone(),
        }
    }

    #[cold]
    fn slowly(&self, other: &Self, operation: fn(BigInt, BigInt) -> BigInt) -> Self {
        operation(self.big(), other.big()).into()
    }

    /// The number whose lowest `bits` bits are set.
    #[inline]
    pub fn ones(bits: u32) -> Self {
        if bits < 127 {
            Self::Small((1 << bits) - 1)
        } else {
            &Self::ONE.shl(bits) - &Self::ONE
        }
    }

    #[inline]
    pub fn shl(&self, by: u32) -> Self {
        match *self {
            Self::Small(value) if by < 127 && value << by >> by == value => {
                Self::Small(value << by)
            }
            _ => (self.big() << by).into(),
        }
    }

    /// Rounds down, as an arithmetic shift does.
    #[inline]
    pub fn shr(&self, by: u32) -> Self {
        match self {
            Self::Small(value) => Self::Small(value >> by.min(127)),
            Self::Big(value) => (&**value >> by).into(),
        }
    }

    /// The lowest `bits` bits, read as unsigned.
    #[inline]
    pub fn wrap(&self, bits: u32) -> Self {
        match *self {
            Self::Small(value) if bits < 127 => Self::Small(value & ((1 << bits) - 1)),
            _ => self & &Self::ones(bits),
        }
    }

    /// The lowest `bits` bits, read as signed.
    #[inline]
    pub fn signed(&self, bits: u32) -> Self {
        match *self {
            Self::Small(value) if bits <= 128 => Self::Small(value << (128 - bits) >> (128 - bits)),
            _ if self.bit(bits - 1) => self | &!&Self::ones(bits),
            _ => self.wrap(bits),
        }
    }

    #[inline]
    pub fn fits(&self, bits: u32, signed: bool) -> bool {
        *self
            == if signed {
                self.signed(bits)
            } else {
                self.wrap(bits)
            }
    }

    #[inline]
    pub fn bit(&self, at: u32) -> bool {
        self.shr(at).low() & 1 != 0
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        matches!(self, Self::Small(0))
    }

    /// The lowest 128 bits.
    #[inline]
    pub fn low(&self) -> u128 {
        match self {
            Self::Small(value) => *value as u128,
            Self::Big(value) => (&**value & BigInt::from(u128::MAX)).try_into().unwrap_or(0),
        }
    }

    /// How many bits a number that is not negative needs.
    pub fn length(&self) -> u32 {
        match self {
            Self::Small(value) => 128 - value.leading_zeros(),
            Self::Big(value) => value.bits() as u32,
        }
    }

    /// There are none to count in zero.
    pub fn trailing_zeros(&self) -> Option<u32> {
        (self & &(&Self::ZERO - self)).length().checked_sub(1)
    }
}

#[cfg(test)]
mod tests {
    use super::Word;

    #[test]
    fn numbers_cross_128_bits_and_come_back() {
        let top = Word::ones(128);
        assert_eq!(top.signed(128), Word::from(-1));
        assert_eq!((&top * &top).wrap(128), Word::ONE);
        assert_eq!(Word::from(-2).wrap(200).signed(200), Word::from(-2));
        assert_eq!(Word::ONE.shl(150).trailing_zeros(), Some(150));
        assert!(top.fits(128, false) && !top.fits(128, true));
    }
}
