//! The decimal digits of a float of any format, exactly, with ties rounded to even as glibc does.

use num_bigint::BigUint;

use irpipe_ir::FloatKind;
use irpipe_ir::semantics::fold::float;

/// A finite number that is not negative: `significand` times two to the power of `exponent`.
pub(super) struct Magnitude {
    significand: BigUint,
    exponent: i32,
}

impl Magnitude {
    /// That of a finite float. There is none for `ppc_fp128`.
    pub fn of(kind: FloatKind, bits: u128) -> Option<Self> {
        // Every other format is exact in `fp128`, whose fields these are.
        const FRACTION_BITS: u32 = 112;
        const EXPONENT_MASK: u128 = 0x7fff;
        const BIAS: i32 = 16383;
        let bits = float::convert(kind, FloatKind::Fp128, bits).ok()?;
        let fraction = bits & ((1 << FRACTION_BITS) - 1);
        let biased = (bits >> FRACTION_BITS & EXPONENT_MASK) as i32;
        let significand = fraction | u128::from(biased != 0) << FRACTION_BITS;
        Some(Self {
            significand: significand.into(),
            exponent: if significand == 0 {
                0
            } else {
                biased.max(1) - BIAS - FRACTION_BITS as i32
            },
        })
    }

    /// The number times ten to the power of `scale`, rounded to a whole one.
    fn digits(&self, scale: i32) -> String {
        let power_of_ten = |power: i32| BigUint::from(10u8).pow(power.max(0) as u32);
        let numerator = (&self.significand << self.exponent.max(0)) * power_of_ten(scale);
        let denominator = power_of_ten(-scale) << (-self.exponent).max(0);
        let quotient = &numerator / &denominator;
        let twice_remainder = (numerator % &denominator) << 1;
        let rounds_up =
            twice_remainder > denominator || twice_remainder == denominator && quotient.bit(0);
        (quotient + u8::from(rounds_up)).to_string()
    }

    /// As `%f` prints it.
    pub fn fixed(&self, decimals: usize) -> String {
        let digits = format!(
            "{:0>least$}",
            self.digits(decimals as i32),
            least = decimals + 1
        );
        with_point(&digits, digits.len() - decimals)
    }

    /// The digits and the exponent, as `%e` prints them.
    pub fn scientific(&self, decimals: usize) -> (String, i32) {
        if self.significand.bits() == 0 {
            return (self.fixed(decimals), 0);
        }
        // This estimate is never too high, and each round that gives a digit too many raises it.
        let highest_bit = self.significand.bits() as i32 - 1 + self.exponent;
        let mut exponent = (f64::from(highest_bit) * std::f64::consts::LOG10_2).floor() as i32;
        loop {
            let digits = self.digits(decimals as i32 - exponent);
            if digits.len() <= decimals + 1 {
                return (with_point(&digits, 1), exponent);
            }
            exponent += 1;
        }
    }
}

/// The digits with a point after the first `whole` of them, unless none would follow it.
fn with_point(digits: &str, whole: usize) -> String {
    match digits.split_at(whole) {
        (whole, "") => whole.into(),
        (whole, fraction) => format!("{whole}.{fraction}"),
    }
}
