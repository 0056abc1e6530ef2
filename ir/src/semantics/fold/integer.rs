//! Integer instructions and intrinsics. Each operand and each result is the unsigned value of
//! `bits` bits.

use num_bigint::{BigInt, Sign};

use super::{Folded, Integer, NoValue, unless_poison};
use crate::model::opcode::{cast, float_binary, not_arithmetic};
use crate::{Flags, IntrinsicKind, Opcode, Predicate};

/// The result of an operation on two integers.
#[inline]
pub fn binary(
    opcode: Opcode,
    flags: Flags,
    bits: u32,
    a: &Integer,
    b: &Integer,
) -> Folded<Integer> {
    let result = match opcode {
        Opcode::Add => wrapping(flags, bits, a, b, |a, b| a + b),
        Opcode::Sub => wrapping(flags, bits, a, b, |a, b| a - b),
        Opcode::Mul => wrapping(flags, bits, a, b, |a, b| a * b),
        Opcode::UDiv => divide(flags, bits, false, a, b).map(|(quotient, _)| quotient),
        Opcode::SDiv => divide(flags, bits, true, a, b).map(|(quotient, _)| quotient),
        Opcode::URem => divide(flags, bits, false, a, b).map(|(_, remainder)| remainder),
        Opcode::SRem => divide(flags, bits, true, a, b).map(|(_, remainder)| remainder),
        Opcode::Shl => {
            let by = shift_amount(bits, b)?;
            wrapping(flags, bits, a, b, |a, _| a.shl(by))
        }
        Opcode::LShr => shift_right(flags, a, shift_amount(bits, b)?),
        Opcode::AShr => shift_right(flags, &a.signed(bits), shift_amount(bits, b)?),
        Opcode::And => Ok(a & b),
        Opcode::Or => unless_poison(flags.contains(Flags::DISJOINT) && !(a & b).is_zero(), a | b),
        Opcode::Xor => Ok(a ^ b),
        float_binary!() | Opcode::FNeg | cast!() | not_arithmetic!() => Err(NoValue::Unknown),
    };
    Ok(result?.wrap(bits))
}

/// An operation for which `nuw` and `nsw` promise that the exact result fits.
#[inline]
fn wrapping(
    flags: Flags,
    bits: u32,
    a: &Integer,
    b: &Integer,
    operation: impl Fn(&Integer, &Integer) -> Integer,
) -> Folded<Integer> {
    let result = operation(a, b);
    let breaks_nuw = flags.contains(Flags::NUW) && !result.fits(bits, false);
    let breaks_nsw =
        flags.contains(Flags::NSW) && !operation(&a.signed(bits), &b.signed(bits)).fits(bits, true);
    unless_poison(breaks_nuw || breaks_nsw, result)
}

/// The quotient and the remainder.
fn divide(
    flags: Flags,
    bits: u32,
    is_signed: bool,
    a: &Integer,
    b: &Integer,
) -> Folded<(Integer, Integer)> {
    if b.is_zero() {
        return Err(NoValue::DivisionByZero);
    }
    let dividend = a.read_as(bits, is_signed);
    let divisor = b.read_as(bits, is_signed);
    let quotient = &dividend / &divisor;
    if !quotient.fits(bits, is_signed) {
        return Err(NoValue::DivisionOverflow);
    }
    let remainder = &dividend % &divisor;
    unless_poison(
        flags.contains(Flags::EXACT) && !remainder.is_zero(),
        (quotient, remainder),
    )
}

/// A shift by the width or more is poison.
fn shift_amount(bits: u32, amount: &Integer) -> Folded<u32> {
    unless_poison(*amount >= Integer::from(bits), amount.low() as u32)
}

fn shift_right(flags: Flags, value: &Integer, by: u32) -> Folded<Integer> {
    unless_poison(
        flags.contains(Flags::EXACT) && !value.wrap(by).is_zero(),
        value.shr(by),
    )
}

/// The result of `icmp`.
#[inline]
pub fn compare(
    predicate: Predicate,
    flags: Flags,
    bits: u32,
    a: &Integer,
    b: &Integer,
) -> Folded<bool> {
    use Predicate::*;
    let is_signed = matches!(predicate, Sgt | Sge | Slt | Sle);
    let order = a.read_as(bits, is_signed).cmp(&b.read_as(bits, is_signed));
    let holds = match predicate {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Ugt | Sgt => order.is_gt(),
        Uge | Sge => order.is_ge(),
        Ult | Slt => order.is_lt(),
        Ule | Sle => order.is_le(),
        _ => return Err(NoValue::Unknown),
    };
    unless_poison(
        flags.contains(Flags::SAME_SIGN) && a.bit(bits - 1) != b.bit(bits - 1),
        holds,
    )
}

/// The result of `trunc`, `zext` or, with `is_signed`, `sext`.
#[inline]
pub fn resize(
    flags: Flags,
    is_signed: bool,
    from: u32,
    to: u32,
    value: &Integer,
) -> Folded<Integer> {
    let breaks_nuw = flags.contains(Flags::NUW) && !value.fits(to, false);
    let breaks_nsw = flags.contains(Flags::NSW) && !value.signed(from).fits(to, true);
    let breaks_nneg = flags.contains(Flags::NNEG) && value.bit(from - 1);
    unless_poison(
        breaks_nuw || breaks_nsw || breaks_nneg,
        value.read_as(from, is_signed).wrap(to),
    )
}

/// The operation whose overflow an intrinsic like `llvm.sadd.with.overflow` reports, and the flag
/// that rules it out.
pub fn checked_operation(kind: IntrinsicKind) -> Option<(Opcode, Flags)> {
    use IntrinsicKind::*;
    Some(match kind {
        SaddWithOverflow => (Opcode::Add, Flags::NSW),
        UaddWithOverflow => (Opcode::Add, Flags::NUW),
        SsubWithOverflow => (Opcode::Sub, Flags::NSW),
        UsubWithOverflow => (Opcode::Sub, Flags::NUW),
        SmulWithOverflow => (Opcode::Mul, Flags::NSW),
        UmulWithOverflow => (Opcode::Mul, Flags::NUW),
        _ => return None,
    })
}

/// The result of an intrinsic on integers, which the caller wraps to the width of the result. Of
/// one that is `with.overflow` this is the flag alone.
pub fn intrinsic(kind: IntrinsicKind, bits: u32, operands: &[Integer]) -> Folded<Integer> {
    use IntrinsicKind::*;
    let operand = |at: usize| operands.get(at).unwrap_or(const { &Integer::ZERO });
    let (a, b) = (operand(0), operand(1));
    if let Some((opcode, no_overflow)) = checked_operation(kind) {
        return Ok(binary(opcode, no_overflow, bits, a, b).is_err().into());
    }
    let is_signed = matches!(kind, Smin | Smax | Scmp | SaddSat | SsubSat | SshlSat);
    let x = a.read_as(bits, is_signed);
    let y = b.read_as(bits, is_signed);
    // The second operand of these three makes poison of the one input that has no natural result.
    let is_poison_allowed = !b.is_zero();
    match kind {
        Abs => unless_poison(
            is_poison_allowed && *a == Integer::sign_bit(bits),
            a.signed(bits).max(-&a.signed(bits)),
        ),
        Ctlz => unless_poison(is_poison_allowed && a.is_zero(), (bits - a.length()).into()),
        Cttz => unless_poison(
            is_poison_allowed && a.is_zero(),
            a.trailing_zeros().unwrap_or(bits).into(),
        ),
        Ctpop => Ok(a.big().magnitude().count_ones().into()),
        Bswap => Ok(reverse_bytes(a, bits, |byte| byte)),
        Bitreverse => Ok(reverse_bytes(a, bits, u8::reverse_bits)),
        Fshl | Fshr => {
            let by = (operand(2) % &bits.into()).low() as u32;
            let joined = &a.shl(bits) | b;
            Ok(joined.shr(if kind == Fshl { bits - by } else { by }))
        }
        Smin | Umin => Ok(x.min(y)),
        Smax | Umax => Ok(x.max(y)),
        Scmp | Ucmp => Ok((x.cmp(&y) as i32).into()),
        SaddSat | UaddSat => Ok((&x + &y).saturate(bits, is_signed)),
        SsubSat | UsubSat => Ok((&x - &y).saturate(bits, is_signed)),
        SshlSat | UshlSat => Ok(x.shl(shift_amount(bits, b)?).saturate(bits, is_signed)),
        _ => Err(NoValue::Unknown),
    }
}

/// Reverses the order of the bytes, and applies `change` to each.
fn reverse_bytes(value: &Integer, bits: u32, change: fn(u8) -> u8) -> Integer {
    let (_, mut bytes) = value.big().to_bytes_le();
    bytes.resize(bits.div_ceil(8) as usize, 0);
    let bytes: Vec<u8> = bytes.into_iter().map(change).collect();
    let padding = bits.next_multiple_of(8) - bits;
    Integer::from(BigInt::from_bytes_be(Sign::Plus, &bytes)).shr(padding)
}
