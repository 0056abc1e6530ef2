//! Floating-point instructions and intrinsics, in software, so that every host gives the same bits.
//!
//! A value is its format's bit pattern in a `u128`. Rounding is to the nearest, with ties to even.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{Double, Quad};
use rustc_apfloat::ppc::DoubleDouble;
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use super::{Folded, Integer, NoValue};
use crate::model::float::{from_f64, to_f64, with_format};
use crate::model::opcode::{cast, integer_binary, not_arithmetic};
use crate::{
    Attribute, AttributeKind, Attributes, Flags, FloatKind, IntrinsicKind, Opcode, Predicate,
};

/// A set of the ten classes of floats, with the bits that `llvm.is.fpclass` and `nofpclass` give
/// them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatClasses(pub u32);

impl FloatClasses {
    pub const SIGNALLING_NAN: Self = Self(0x001);
    pub const QUIET_NAN: Self = Self(0x002);
    pub const NAN: Self = Self(0x003);
    pub const INFINITE: Self = Self(0x204);
    pub const SUBNORMAL: Self = Self(0x090);
    pub const ZERO: Self = Self(0x060);

    /// The one class that a value is in.
    pub fn of(kind: FloatKind, bits: u128) -> Self {
        with_format!(kind, DoubleDouble, F => Self::of_value(F::from_bits(bits)))
    }

    fn of_value<F: Float>(value: F) -> Self {
        const NEGATIVE_ZERO: u32 = 0x020;
        const POSITIVE_ZERO: u32 = 0x040;
        if value.is_nan() {
            return if value.is_signaling() {
                Self::SIGNALLING_NAN
            } else {
                Self::QUIET_NAN
            };
        }
        // The other bits are in the order of the number line, from -inf to +inf.
        let steps_from_zero = if value.is_zero() {
            0
        } else if value.is_denormal() {
            1
        } else if value.is_finite() {
            2
        } else {
            3
        };
        Self(if value.is_negative() {
            NEGATIVE_ZERO >> steps_from_zero
        } else {
            POSITIVE_ZERO << steps_from_zero
        })
    }

    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether `nnan` or `ninf` among these flags makes poison of a value of this class.
    pub fn is_ruled_out_by(self, flags: Flags) -> bool {
        flags.contains(Flags::NNAN) && self.intersects(Self::NAN)
            || flags.contains(Flags::NINF) && self.intersects(Self::INFINITE)
    }
}

/// Whether a function with these attributes may treat subnormal numbers as zero.
pub fn may_flush_subnormals(attributes: &Attributes) -> bool {
    let is_flushing_mode = |(key, mode): (&crate::BStr, &crate::BStr)| {
        key.starts_with(b"denormal-fp-math") && mode != "ieee" && mode != "ieee,ieee"
    };
    attributes.has(AttributeKind::DenormalFPEnv)
        || attributes
            .iter()
            .filter_map(Attribute::as_string)
            .any(is_flushing_mode)
}

/// The bits of a format's significand, with its leading one.
pub fn precision(kind: FloatKind) -> u32 {
    with_format!(kind, DoubleDouble, F => F::PRECISION as u32)
}

/// A number times two to the power of `exponent`, as `ldexp` gives.
pub fn scale(kind: FloatKind, bits: u128, exponent: i32) -> u128 {
    with_format!(kind, DoubleDouble, F => F::from_bits(bits).scalbn(exponent).to_bits())
}

/// The bits of a quiet NaN that LLVM leaves open: its sign and its payload.
pub fn open_bits_of_nan(kind: FloatKind) -> Integer {
    // The significand has a leading one and the quiet bit above the payload.
    let payload_bits = precision(kind) - 2;
    &Integer::ones(payload_bits) | &Integer::sign_bit(kind.bits())
}

pub fn quiet_nan(kind: FloatKind) -> u128 {
    with_format!(kind, DoubleDouble, F => F::NAN.to_bits())
}

/// An instruction or intrinsic whose operands and result are floats of one format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOperation {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Negate,
    Abs,
    CopySign,
    /// `a * b + c`, rounded once.
    FusedMulAdd,
    /// `a * b + c`, rounded twice. `llvm.fmuladd` may be either.
    MulAdd,
    RoundToWhole(Round),
    Canonicalize,
    Min(NanRule),
    Max(NanRule),
    Sqrt,
}

/// The three families of minimum and maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NanRule {
    /// `minimum`: a NaN operand gives a NaN.
    Propagate,
    /// `minimumnum`: a NaN operand is passed over.
    Ignore,
    /// `minnum`: as `Ignore` for a quiet NaN; and of two zeros either may be the result.
    IgnoreQuiet,
}

impl FloatOperation {
    pub fn of_opcode(opcode: Opcode) -> Option<Self> {
        Some(match opcode {
            Opcode::FAdd => Self::Add,
            Opcode::FSub => Self::Sub,
            Opcode::FMul => Self::Mul,
            Opcode::FDiv => Self::Div,
            Opcode::FRem => Self::Rem,
            Opcode::FNeg => Self::Negate,
            integer_binary!() | cast!() | not_arithmetic!() => return None,
        })
    }

    /// Functions like `llvm.sin` are not here, since their last digit depends on the library that
    /// computes them.
    pub fn of_intrinsic(kind: IntrinsicKind) -> Option<Self> {
        use IntrinsicKind as Kind;
        Some(match kind {
            Kind::Fabs => Self::Abs,
            Kind::Copysign => Self::CopySign,
            Kind::Fma => Self::FusedMulAdd,
            Kind::Fmuladd => Self::MulAdd,
            Kind::Floor => Self::RoundToWhole(Round::TowardNegative),
            Kind::Ceil => Self::RoundToWhole(Round::TowardPositive),
            Kind::Trunc => Self::RoundToWhole(Round::TowardZero),
            Kind::Round => Self::RoundToWhole(Round::NearestTiesToAway),
            Kind::Rint | Kind::Nearbyint | Kind::Roundeven => {
                Self::RoundToWhole(Round::NearestTiesToEven)
            }
            Kind::Canonicalize => Self::Canonicalize,
            Kind::Minnum => Self::Min(NanRule::IgnoreQuiet),
            Kind::Maxnum => Self::Max(NanRule::IgnoreQuiet),
            Kind::Minimum => Self::Min(NanRule::Propagate),
            Kind::Maximum => Self::Max(NanRule::Propagate),
            Kind::Minimumnum => Self::Min(NanRule::Ignore),
            Kind::Maximumnum => Self::Max(NanRule::Ignore),
            Kind::Sqrt => Self::Sqrt,
            _ => return None,
        })
    }

    /// Whether it changes nothing but the sign bit, even of a NaN or a subnormal number.
    pub fn is_on_sign_only(self) -> bool {
        matches!(self, Self::Negate | Self::Abs | Self::CopySign)
    }

    /// The result, with no regard to flags. Operands that are left out count as zero.
    pub fn apply(self, kind: FloatKind, operands: &[u128]) -> Folded<u128> {
        let operands = [0, 1, 2].map(|at| operands.get(at).copied().unwrap_or(0));
        with_format!(kind, DoubleDouble, F => self.compute(kind, operands.map(F::from_bits)).map(Float::to_bits))
    }

    /// Whether the result is the other operand, or its negation, when the operand at `position` is
    /// this one.
    pub fn is_neutral(self, kind: FloatKind, position: usize, bits: u128) -> bool {
        let neutral = match (self, position) {
            (Self::Add, _) | (Self::Sub, 0) => -0.0,
            (Self::Sub, _) => 0.0,
            (Self::Mul, _) | (Self::Div, 1) => 1.0,
            _ => return false,
        };
        bits == from_f64(kind, neutral)
    }

    fn compute<F: Float>(self, kind: FloatKind, [a, b, c]: [F; 3]) -> Folded<F> {
        let is_sum_of_pairs = kind == FloatKind::PpcFp128 && matches!(self, Self::Add | Self::Sub);
        if is_sum_of_pairs && a.abs() == b.abs() {
            // LLVM and IEEE 754 disagree on the sign of the zero that is left when two `ppc_fp128`
            // cancel.
            return Err(NoValue::Unknown);
        }
        Ok(match self {
            Self::Add => (a + b).value,
            Self::Sub => (a - b).value,
            Self::Mul => (a * b).value,
            Self::Div => (a / b).value,
            Self::Rem => a.c_fmod(b).value,
            Self::Negate => negate(kind, a),
            Self::Abs if a.is_negative() => negate(kind, a),
            Self::CopySign if a.is_negative() != b.is_negative() => negate(kind, a),
            Self::Abs | Self::CopySign => a,
            Self::FusedMulAdd => a.mul_add(b, c).value,
            Self::MulAdd => ((a * b).value + c).value,
            Self::RoundToWhole(mode) => a.round_to_integral(mode).value,
            Self::Canonicalize => a,
            Self::Min(rule) => extreme(Ordering::Less, rule, a, b),
            Self::Max(rule) => extreme(Ordering::Greater, rule, a, b),
            Self::Sqrt => F::from_bits(square_root(kind, a.to_bits())?),
        })
    }
}

/// Flips the sign bit and nothing else. Each half of a `ppc_fp128` has one.
fn negate<F: Float>(kind: FloatKind, value: F) -> F {
    let of_first_half = if kind == FloatKind::PpcFp128 {
        1 << 63
    } else {
        0
    };
    F::from_bits(value.to_bits() ^ 1 << (kind.bits() - 1) ^ of_first_half)
}

/// The operand that lies on the `wanted` side of the other, with -0 below +0.
fn extreme<F: Float>(wanted: Ordering, rule: NanRule, a: F, b: F) -> F {
    let Some(order) = a.partial_cmp(&b) else {
        return match rule {
            NanRule::Propagate => F::NAN,
            NanRule::Ignore | NanRule::IgnoreQuiet if a.is_nan() => b,
            NanRule::Ignore | NanRule::IgnoreQuiet => a,
        };
    };
    let by_sign = b.is_negative().cmp(&a.is_negative());
    if order.then(by_sign) == wanted { a } else { b }
}

/// IEEE 754 has every host round a square root correctly, and a `double` has room for the result to
/// be rounded again.
fn square_root(kind: FloatKind, bits: u128) -> Folded<u128> {
    if kind.bits() > FloatKind::Double.bits() {
        return Err(NoValue::Unknown);
    }
    let root = to_f64(kind, bits).sqrt();
    // Hosts differ in the NaN that they make.
    Ok(if root.is_nan() {
        quiet_nan(kind)
    } else {
        from_f64(kind, root)
    })
}

/// The result of `fcmp`.
pub fn compare(predicate: Predicate, kind: FloatKind, a: u128, b: u128) -> bool {
    use Predicate::*;
    match with_format!(kind, DoubleDouble, F => F::from_bits(a).partial_cmp(&F::from_bits(b))) {
        None => matches!(predicate, Ueq | Une | Ugt | Uge | Ult | Ule | Uno | True),
        Some(Ordering::Less) => matches!(predicate, Olt | Ole | One | Ult | Ule | Une | Ord | True),
        Some(Ordering::Equal) => {
            matches!(predicate, Oeq | Ole | Oge | Ueq | Ule | Uge | Ord | True)
        }
        Some(Ordering::Greater) => {
            matches!(predicate, Ogt | Oge | One | Ugt | Uge | Une | Ord | True)
        }
    }
}

/// The result of `fptrunc` or `fpext`, by way of `fp128`.
pub fn convert(from: FloatKind, to: FloatKind, bits: u128) -> Folded<u128> {
    let wide = widen(from, bits)?;
    let mut is_inexact = false;
    // A `ppc_fp128` whose second half is zero has the bits of a `double`.
    let result = with_format!(to, Double, F => FloatConvert::<F>::convert(wide, &mut is_inexact).value.to_bits());
    if to == FloatKind::PpcFp128 && is_inexact {
        return Err(NoValue::Unknown);
    }
    Ok(result)
}

/// The same number as an `fp128`, which holds every value of the IEEE formats.
fn widen(kind: FloatKind, bits: u128) -> Folded<Quad> {
    if kind != FloatKind::PpcFp128 {
        return Ok(with_format!(kind, Double, F => F::from_bits(bits).convert(&mut false).value));
    }
    // This is the sum of two `double`s, which may be too far apart for any one format.
    let high = widen(FloatKind::Double, u128::from(bits as u64))?;
    let low = widen(FloatKind::Double, bits >> u64::BITS)?;
    match high + low {
        _ if low.is_zero() => Ok(high),
        sum if sum.status == Status::OK => Ok(sum.value),
        _ => Err(NoValue::Unknown),
    }
}

/// The result of `fptosi` or `fptoui`. Out of range it is poison or, with `saturates`, the nearest
/// integer.
pub fn to_integer(
    kind: FloatKind,
    value: u128,
    bits: u32,
    is_signed: bool,
    saturates: bool,
) -> Folded<Integer> {
    let value = widen(kind, value)?;
    let whole = if value.is_finite() {
        truncate(value)
    } else if !saturates {
        return Err(NoValue::Poison);
    } else if value.is_nan() {
        Integer::ZERO
    } else {
        // Any number that is out of range will do for an infinity.
        Integer::from(if value.is_negative() { -1 } else { 1 }).shl(bits)
    };
    if !saturates && !whole.fits(bits, is_signed) {
        return Err(NoValue::Poison);
    }
    Ok(whole.saturate(bits, is_signed).wrap(bits))
}

/// The whole part of a finite number.
fn truncate(value: Quad) -> Integer {
    // A number too large for `i128` ends in zero bits, which are taken off for the conversion and
    // put back after it.
    let zeros = if value.is_zero() {
        0
    } else {
        (value.ilogb() - Quad::PRECISION as i32).max(0)
    };
    Integer::from(value.scalbn(-zeros).to_i128(i128::BITS as usize).value).shl(zeros as u32)
}

/// The float that is nearest to a number, as for `sitofp` and `uitofp`.
pub fn from_integer(kind: FloatKind, number: &Integer) -> Folded<u128> {
    // How many bits a pair of `double`s keeps beyond these depends on the number, and on the
    // routine that converts it.
    if kind == FloatKind::PpcFp128 && !number.fits(DoubleDouble::PRECISION as u32, true) {
        return Err(NoValue::Unknown);
    }
    Ok(with_format!(kind, DoubleDouble, F => nearest::<F>(number).to_bits()))
}

fn nearest<F: Float>(number: &Integer) -> F {
    /// More than any format's precision, and within `i128`.
    const KEPT_BITS: u32 = 120;
    let is_negative = *number < Integer::ZERO;
    let magnitude = if is_negative { -number } else { number.clone() };
    // Of the bits that are dropped, rounding only needs to know whether any is set.
    let dropped = magnitude.length().saturating_sub(KEPT_BITS);
    let sticky = !magnitude.wrap(dropped).is_zero();
    let kept = magnitude.shr(dropped).low() | u128::from(sticky);
    let mut result = F::from_u128(kept).value;
    if dropped > 0 {
        result = result.scalbn(dropped as i32);
    }
    if is_negative { -result } else { result }
}
