//! Whole numbers without a width, over which the rules of integer instructions are written.
//!
//! An `iN` is held as its unsigned value. An operation computes the exact result, asks whether that
//! [`fits`] to judge `nuw` and `nsw`, and then [`wrap`]s it. So one rule serves every width.
//!
//! [`fits`]: Integer::fits
//! [`wrap`]: Integer::wrap

use std::cmp::Ordering;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Sub};
use std::rc::Rc;

use num_bigint::BigInt;

/// The bits of an `i128` below its sign.
const SMALL_BITS: u32 = i128::BITS - 1;

/// A whole number. Bitwise operations see a negative one in two's complement, with ones to the left
/// for ever.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Integer {
    Small(i128),
    /// Holds only what `Small` cannot, so that equal numbers are equal values.
    Big(Rc<BigInt>),
}

/// Keeps the work on big numbers out of line, so that what is left of an operation is small enough
/// to be inlined.
#[cold]
#[inline(never)]
fn rarely<T>(work: impl FnOnce() -> T) -> T {
    work()
}

macro_rules! from_primitives {
    ($($source:ty),*) => {$(
        impl From<$source> for Integer {
            #[inline]
            fn from(value: $source) -> Self {
                Self::Small(value.into())
            }
        }
    )*};
}

from_primitives!(bool, u8, i32, u32, i64, u64, i128);

impl From<u128> for Integer {
    fn from(value: u128) -> Self {
        value
            .try_into()
            .map_or_else(|_| BigInt::from(value).into(), Self::Small)
    }
}

impl From<BigInt> for Integer {
    fn from(value: BigInt) -> Self {
        i128::try_from(&value).map_or_else(|_| Self::Big(Rc::new(value)), Self::Small)
    }
}

/// Implements an operator on references, through a function on `i128` that gives none where it
/// overflows.
macro_rules! operators {
    ($($operator:ident $method:ident $small:expr;)*) => {$(
        impl $operator for &Integer {
            type Output = Integer;

            #[inline]
            fn $method(self, other: Self) -> Integer {
                if let (&Integer::Small(a), &Integer::Small(b)) = (self, other)
                    && let Some(result) = $small(a, b)
                {
                    return Integer::Small(result);
                }
                self.as_big_numbers(other, BigInt::$method)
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

impl Not for &Integer {
    type Output = Integer;

    fn not(self) -> Integer {
        self ^ &Integer::Small(-1)
    }
}

impl Neg for &Integer {
    type Output = Integer;

    fn neg(self) -> Integer {
        &Integer::ZERO - self
    }
}

impl Ord for Integer {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Small(a), Self::Small(b)) => a.cmp(b),
            _ => rarely(|| self.big().cmp(&other.big())),
        }
    }
}

impl PartialOrd for Integer {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl std::fmt::Display for Integer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.big().fmt(formatter)
    }
}

impl Integer {
    pub const ZERO: Self = Self::Small(0);
    pub const ONE: Self = Self::Small(1);

    /// The unsigned value of an integer constant of this width.
    pub fn of_constant(constant: crate::Constant<'_>, bits: u32) -> Option<Self> {
        match constant {
            crate::Constant::Int(number) => Some(Self::from(number).wrap(bits)),
            crate::Constant::WideInt(bytes) => {
                Some(Self::from(BigInt::from_signed_bytes_le(bytes)).wrap(bits))
            }
            _ => None,
        }
    }

    pub fn big(&self) -> BigInt {
        match self {
            Self::Small(value) => (*value).into(),
            Self::Big(value) => (**value).clone(),
        }
    }

    #[cold]
    fn as_big_numbers(&self, other: &Self, operation: fn(BigInt, BigInt) -> BigInt) -> Self {
        operation(self.big(), other.big()).into()
    }

    /// The number whose lowest `bits` bits are set.
    #[inline]
    pub fn ones(bits: u32) -> Self {
        if bits < SMALL_BITS {
            Self::Small((1 << bits) - 1)
        } else {
            &Self::ONE.shl(bits) - &Self::ONE
        }
    }

    /// The highest of `bits` bits.
    pub fn sign_bit(bits: u32) -> Self {
        Self::ONE.shl(bits - 1)
    }

    /// The nearest number that an integer of this width can hold.
    pub fn saturate(self, bits: u32, is_signed: bool) -> Self {
        if is_signed {
            self.clamp(-&Self::sign_bit(bits), Self::ones(bits - 1))
        } else {
            self.clamp(Self::ZERO, Self::ones(bits))
        }
    }

    /// This number with the bits of `mask` cleared.
    #[inline]
    pub fn without(&self, mask: &Self) -> Self {
        self & &!mask
    }

    #[inline]
    pub fn shl(&self, by: u32) -> Self {
        match *self {
            Self::Small(value) if by < SMALL_BITS && value << by >> by == value => {
                Self::Small(value << by)
            }
            _ => rarely(|| (self.big() << by).into()),
        }
    }

    /// Rounds down, as an arithmetic shift does.
    #[inline]
    pub fn shr(&self, by: u32) -> Self {
        match self {
            Self::Small(value) => Self::Small(value >> by.min(SMALL_BITS)),
            Self::Big(value) => rarely(|| (&**value >> by).into()),
        }
    }

    /// The lowest `bits` bits, read as unsigned.
    #[inline]
    pub fn wrap(&self, bits: u32) -> Self {
        match *self {
            Self::Small(value) if bits < SMALL_BITS => Self::Small(value & ((1 << bits) - 1)),
            _ => rarely(|| self & &Self::ones(bits)),
        }
    }

    /// The lowest `bits` bits, read as signed.
    #[inline]
    pub fn signed(&self, bits: u32) -> Self {
        match *self {
            Self::Small(value) if bits <= i128::BITS => {
                let spare = i128::BITS - bits;
                Self::Small(value << spare >> spare)
            }
            _ => rarely(|| {
                let is_negative = self.bit(bits - 1);
                if is_negative {
                    self | &!&Self::ones(bits)
                } else {
                    self.wrap(bits)
                }
            }),
        }
    }

    /// The lowest `bits` bits, read as signed or as unsigned.
    #[inline]
    pub fn read_as(&self, bits: u32, is_signed: bool) -> Self {
        if is_signed {
            self.signed(bits)
        } else {
            self.wrap(bits)
        }
    }

    #[inline]
    pub fn fits(&self, bits: u32, is_signed: bool) -> bool {
        *self == self.read_as(bits, is_signed)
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
            Self::Big(value) => {
                rarely(|| (&**value & BigInt::from(u128::MAX)).try_into().unwrap_or(0))
            }
        }
    }

    /// The number as a position, if it is one below `length`.
    pub fn as_index_below(&self, length: usize) -> Option<usize> {
        match *self {
            Self::Small(value) => usize::try_from(value).ok().filter(|&index| index < length),
            Self::Big(_) => None,
        }
    }

    /// How many bits a number that is not negative needs.
    pub fn length(&self) -> u32 {
        match self {
            Self::Small(value) => i128::BITS - value.leading_zeros(),
            Self::Big(value) => value.bits() as u32,
        }
    }

    /// There are none to count in zero.
    pub fn trailing_zeros(&self) -> Option<u32> {
        let lowest_set_bit = self & &-self;
        lowest_set_bit.length().checked_sub(1)
    }
}

#[cfg(test)]
mod tests {
    use super::Integer;

    #[test]
    fn numbers_cross_128_bits_and_come_back() {
        let top = Integer::ones(128);
        assert_eq!(top.signed(128), Integer::from(-1));
        assert_eq!((&top * &top).wrap(128), Integer::ONE);
        assert_eq!(Integer::from(-2).wrap(200).signed(200), Integer::from(-2));
        assert_eq!(Integer::ONE.shl(150).trailing_zeros(), Some(150));
        assert!(top.fits(128, false) && !top.fits(128, true));
    }
}
