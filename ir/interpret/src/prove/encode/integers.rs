//! Arithmetic, comparisons and casts, with their flags.

use irpipe_ir::{Flags, Opcode, Predicate};

use super::{Encoded, Encoder, Lane, Unencoded};
use crate::prove::term::{Operator, Term};

/// `nuw` and `nsw`, each with whether it reads numbers as signed.
const NO_WRAP: [(Flags, bool); 2] = [(Flags::NUW, false), (Flags::NSW, true)];

impl Encoder<'_> {
    pub(super) fn binary(
        &mut self,
        opcode: Opcode,
        flags: Flags,
        a: Lane,
        b: Lane,
    ) -> Encoded<Lane> {
        let t = self.terms;
        let operator = match opcode {
            Opcode::Add => Operator::Add,
            Opcode::Sub => Operator::Sub,
            Opcode::Mul => Operator::Mul,
            Opcode::Shl => Operator::Shl,
            Opcode::LShr => Operator::LShr,
            Opcode::AShr => Operator::AShr,
            Opcode::And => Operator::And,
            Opcode::Or => Operator::Or,
            Opcode::Xor => Operator::Xor,
            Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem => {
                return Ok(self.divide(opcode, flags, a, b));
            }
            _ => return Err(Unencoded),
        };
        let bits = t.binary(operator, a.bits, b.bits);
        let mut causes = vec![a.poison, b.poison];
        if matches!(operator, Operator::Shl | Operator::LShr | Operator::AShr) {
            causes.push(self.is_overshift(b.bits));
        }
        for (flag, is_signed) in NO_WRAP {
            if flags.contains(flag) {
                causes.push(self.overflows(operator, is_signed, a.bits, b.bits));
            }
        }
        if flags.contains(Flags::EXACT) {
            causes.push(t.differ(t.binary(Operator::Shl, bits, b.bits), a.bits));
        }
        if flags.contains(Flags::DISJOINT) {
            causes.push(t.not(t.is_zero(t.and(a.bits, b.bits))));
        }
        let poison = t.any(causes);
        Ok(Lane { bits, poison })
    }

    pub(super) fn is_overshift(&self, amount: Term) -> Term {
        let t = self.terms;
        t.less(t.like(amount, i64::from(t.width(amount)) - 1), amount)
    }

    /// Whether the exact result of `add`, `sub`, `mul` or `shl` does not fit.
    pub(super) fn overflows(&self, operator: Operator, is_signed: bool, a: Term, b: Term) -> Term {
        let t = self.terms;
        let result = t.binary(operator, a, b);
        if operator == Operator::Shl {
            let back = if is_signed {
                Operator::AShr
            } else {
                Operator::LShr
            };
            return t.differ(t.binary(back, result, b), a);
        }
        let width = t.width(a);
        let room = if operator == Operator::Mul { width } else { 1 };
        let wide = |term| t.resize(term, width + room, is_signed);
        t.differ(t.binary(operator, wide(a), wide(b)), wide(result))
    }

    fn divide(&mut self, opcode: Opcode, flags: Flags, a: Lane, b: Lane) -> Lane {
        let t = self.terms;
        let is_signed = matches!(opcode, Opcode::SDiv | Opcode::SRem);
        self.undefined_if(t.or(b.poison, t.is_zero(b.bits)));
        if is_signed {
            let is_least = t.equal(a.bits, t.least_signed(t.width(a.bits)));
            self.undefined_if(t.and(t.is_zero(t.not(b.bits)), t.or(a.poison, is_least)));
        }
        let sign = |term| {
            if is_signed {
                t.is_negative(term)
            } else {
                Term::FALSE
            }
        };
        let [x, y] = [a.bits, b.bits].map(|term| t.negate_if(sign(term), term));
        let remainder = t.binary(Operator::URem, x, y);
        let bits = if matches!(opcode, Opcode::URem | Opcode::SRem) {
            t.negate_if(sign(a.bits), remainder)
        } else {
            t.negate_if(
                t.xor(sign(a.bits), sign(b.bits)),
                t.binary(Operator::UDiv, x, y),
            )
        };
        let mut poison = a.poison;
        if flags.contains(Flags::EXACT) {
            poison = t.or(poison, t.not(t.is_zero(remainder)));
        }
        Lane { bits, poison }
    }

    pub(super) fn compare(
        &self,
        predicate: Predicate,
        flags: Flags,
        a: Lane,
        b: Lane,
    ) -> Encoded<Lane> {
        use Predicate::*;
        let t = self.terms;
        let is_signed = matches!(predicate, Sgt | Sge | Slt | Sle);
        let bits = match predicate {
            Eq => t.equal(a.bits, b.bits),
            Ne => t.differ(a.bits, b.bits),
            Ult | Slt => t.less_as(is_signed, a.bits, b.bits),
            Ugt | Sgt => t.less_as(is_signed, b.bits, a.bits),
            Uge | Sge => t.not(t.less_as(is_signed, a.bits, b.bits)),
            Ule | Sle => t.not(t.less_as(is_signed, b.bits, a.bits)),
            _ => return Err(Unencoded),
        };
        let mut poison = t.or(a.poison, b.poison);
        if flags.contains(Flags::SAME_SIGN) {
            poison = t.or(poison, t.xor(t.is_negative(a.bits), t.is_negative(b.bits)));
        }
        Ok(Lane { bits, poison })
    }

    /// `trunc`, `zext` or, with `is_signed`, `sext`.
    pub(super) fn resize(&self, flags: Flags, is_signed: bool, value: Lane, width: u32) -> Lane {
        let t = self.terms;
        let bits = t.resize(value.bits, width, is_signed);
        let mut poison = value.poison;
        for (flag, is_signed) in NO_WRAP {
            if flags.contains(flag) {
                let restored = t.resize(bits, t.width(value.bits), is_signed);
                poison = t.or(poison, t.differ(restored, value.bits));
            }
        }
        if flags.contains(Flags::NNEG) {
            poison = t.or(poison, t.is_negative(value.bits));
        }
        Lane { bits, poison }
    }
}
