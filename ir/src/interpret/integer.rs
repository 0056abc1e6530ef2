//! Integer arithmetic, comparison and conversion, on values that may be partly unknown.

use super::machine::{Machine, Mode};
use super::memory::ObjectId;
use super::value::{Scalar, State};
use super::word::Word;
use super::{Step, undefined};
use crate::{Flags, Opcode, Predicate};

impl Machine<'_> {
    /// In the old code, the address of a local says nothing beyond its alignment, since the new code lays out its own.
    #[inline]
    pub fn observe(&self, value: &Scalar, bits: u32) -> Scalar {
        if self.mode != Mode::Before || !value.object.is_local() {
            return value.clone();
        }
        let known = self.memory.alignment(value.object).trailing_zeros();
        Scalar::partly(
            value.bits.clone(),
            &Word::ones(bits) & &!&Word::ones(known),
            State::Arbitrary,
        )
    }

    /// An operand for an operation that cannot track loose bits exactly. The new code picks values for them.
    #[inline]
    pub fn settle(&mut self, value: &Scalar, bits: u32) -> Scalar {
        if self.mode == Mode::After && !value.is_known() && !value.is_poison() {
            self.pick(value, bits)
        } else {
            self.observe(value, bits)
        }
    }

    fn pick(&mut self, value: &Scalar, bits: u32) -> Scalar {
        let filler = match self.random.below(4) {
            _ if self.mode == Mode::Run => Word::ZERO,
            0 => Word::ZERO,
            1 => Word::from(-1),
            _ => Word::from(self.random.next() as i64),
        };
        Scalar::new(if value.is_poison() {
            filler.wrap(bits)
        } else {
            &value.bits | &(&filler & value.loose())
        })
    }

    pub fn freeze(&mut self, value: &Scalar, bits: u32) -> Scalar {
        match (value.state, self.mode) {
            (State::Known, _) => value.clone(),
            (State::Poison, Mode::Before) => Scalar::wholly(bits, State::Arbitrary),
            (_, Mode::Before) => {
                Scalar::partly(value.bits.clone(), value.loose().clone(), State::Arbitrary)
            }
            _ => self.pick(value, bits),
        }
    }

    /// A result that LLVM leaves open in its `loose` bits. Only the old code has to allow for all the choices.
    pub fn open(&self, chosen: Word, loose: Word) -> Scalar {
        if self.mode == Mode::Before {
            Scalar::partly(chosen, loose, State::Arbitrary)
        } else {
            Scalar::new(chosen)
        }
    }

    #[inline]
    pub fn binary(
        &mut self,
        opcode: Opcode,
        flags: Flags,
        bits: u32,
        a: &Scalar,
        b: &Scalar,
    ) -> Step<Scalar> {
        use Opcode::*;
        // An address plus a number is an address in the same object, and two in one object are a known distance apart.
        let object = match opcode {
            Add if a.object == ObjectId::NONE => Some(b.object),
            Add | Sub if b.object == ObjectId::NONE => Some(a.object),
            Sub if a.object == b.object => Some(ObjectId::NONE),
            _ => {
                (a.object == ObjectId::NONE && b.object == ObjectId::NONE).then_some(ObjectId::NONE)
            }
        };
        if let Some(object) = object.filter(|_| a.is_known() && b.is_known()) {
            let result = exactly(opcode, flags, bits, &a.bits, &b.bits)?;
            return Ok(result.map_or(Scalar::POISON, |result| Scalar::pointer(result, object)));
        }
        let is_shift = matches!(opcode, Shl | LShr | AShr);
        let is_tracked = flags.is_empty() && (is_shift || matches!(opcode, And | Or | Xor));
        let a = if is_tracked {
            self.observe(a, bits)
        } else {
            self.settle(a, bits)
        };
        let b = if is_tracked && !is_shift {
            self.observe(b, bits)
        } else {
            self.settle(b, bits)
        };
        let state = a.state.max(b.state);
        if state == State::Known {
            return Ok(
                exactly(opcode, flags, bits, &a.bits, &b.bits)?.map_or(Scalar::POISON, Scalar::new)
            );
        }
        if matches!(opcode, UDiv | URem | SDiv | SRem) {
            let may_be_minus_one =
                (&b.bits | b.loose()) == Word::ones(bits) && matches!(opcode, SDiv | SRem);
            if b.is_poison()
                || b.bits.is_zero()
                || may_be_minus_one && (self.mode != Mode::After || a.is_poison())
            {
                return Err(undefined(
                    "this division has an operand that is poison or undefined, and so may trap",
                ));
            }
        }
        if state == State::Poison
            || !flags.is_empty()
            || is_shift && (&b.bits | b.loose()) >= Word::from(bits)
        {
            return Ok(Scalar::POISON);
        }
        let either = a.loose() | b.loose();
        let (result, loose) = match opcode {
            And => (
                &a.bits & &b.bits,
                &(&(&a.bits | a.loose()) & &(&b.bits | b.loose())) & &either,
            ),
            Or => (&a.bits | &b.bits, &either & &!&(&a.bits | &b.bits)),
            Xor => (&a.bits ^ &b.bits, either),
            Shl | LShr | AShr if b.is_known() => {
                return Ok(
                    a.rearranged(|word| shift(opcode, bits, word, b.bits.low() as u32).wrap(bits))
                );
            }
            // A carry only moves upwards.
            Add | Sub | Mul => {
                let low = exactly(opcode, flags, bits, &a.bits, &b.bits)?.unwrap_or(Word::ZERO);
                (
                    low,
                    (!&Word::ones(either.trailing_zeros().unwrap_or(0))).wrap(bits),
                )
            }
            _ => (Word::ZERO, Word::ones(bits)),
        };
        Ok(Scalar::partly(result, loose, state))
    }

    #[inline]
    pub fn compare(
        &mut self,
        predicate: Predicate,
        flags: Flags,
        bits: u32,
        a: &Scalar,
        b: &Scalar,
    ) -> Scalar {
        use Predicate::*;
        let is_equality = matches!(predicate, Eq | Ne);
        let are_comparable = a.object == b.object || is_equality && self.memory.are_apart(a, b);
        let (a, b) = if are_comparable && a.is_known() && b.is_known() {
            (a.clone(), b.clone())
        } else {
            (self.settle(a, bits), self.settle(b, bits))
        };
        let state = a.state.max(b.state);
        if state == State::Poison
            || !flags.is_empty()
                && (a.bits.bit(bits - 1) != b.bits.bit(bits - 1)
                    || (a.loose() | b.loose()).bit(bits - 1))
        {
            return Scalar::POISON;
        }
        self.note_comparison(&a, &b, bits);
        let answer = if is_equality {
            let differs = !(&(&a.bits ^ &b.bits) & &!&(a.loose() | b.loose())).is_zero();
            (differs || state == State::Known).then_some(differs == (predicate == Ne))
        } else {
            // Flipping the sign bit turns the signed order into the unsigned one.
            let bias = Word::from(matches!(predicate, Sgt | Sge | Slt | Sle)).shl(bits - 1);
            let range = |value: &Scalar| {
                (
                    &(&value.bits ^ &bias) & &!value.loose(),
                    &(&value.bits ^ &bias) | value.loose(),
                )
            };
            let (low, high) = if matches!(predicate, Slt | Ult | Sge | Uge) {
                (range(&a), range(&b))
            } else {
                (range(&b), range(&a))
            };
            let is_less = if low.1 < high.0 {
                Some(true)
            } else {
                (low.0 >= high.1).then_some(false)
            };
            is_less.map(|is_less| is_less == matches!(predicate, Slt | Ult | Sgt | Ugt))
        };
        answer.map_or_else(|| Scalar::wholly(1, state), Scalar::new)
    }

    /// `trunc`, `zext` or `sext`.
    #[inline]
    pub fn resize(
        &mut self,
        opcode: Opcode,
        flags: Flags,
        from: u32,
        to: u32,
        value: &Scalar,
    ) -> Scalar {
        if from == to {
            return value.clone();
        }
        let value = if flags.is_empty() {
            self.observe(value, from)
        } else {
            self.settle(value, from)
        };
        let breaks =
            |flag, holds: &dyn Fn() -> bool| flags.contains(flag) && !(value.is_known() && holds());
        if breaks(Flags::NUW, &|| value.bits.fits(to, false))
            || breaks(Flags::NSW, &|| value.bits.signed(from).fits(to, true))
            || breaks(Flags::NNEG, &|| !value.bits.bit(from - 1))
        {
            return Scalar::POISON;
        }
        value.rearranged(|word| {
            if opcode == Opcode::SExt {
                word.signed(from).wrap(to)
            } else {
                word.wrap(to)
            }
        })
    }

    pub fn select(
        &mut self,
        condition: &Scalar,
        bits: u32,
        if_true: &Scalar,
        if_false: &Scalar,
    ) -> Scalar {
        let condition = self.settle(condition, 1);
        match condition.state {
            State::Known => (if condition.bits.is_zero() {
                if_false
            } else {
                if_true
            })
            .clone(),
            State::Poison => Scalar::POISON,
            state => self
                .observe(if_true, bits)
                .either(&self.observe(if_false, bits), state),
        }
    }
}

fn shift(opcode: Opcode, bits: u32, word: &Word, by: u32) -> Word {
    match opcode {
        Opcode::Shl => word.shl(by),
        Opcode::LShr => word.shr(by),
        _ => word.signed(bits).shr(by),
    }
}

/// The result on known operands, or none for poison.
#[inline]
fn exactly(opcode: Opcode, flags: Flags, bits: u32, a: &Word, b: &Word) -> Step<Option<Word>> {
    use Opcode::*;
    let wrapping = |operation: fn(&Word, &Word) -> Word| {
        let result = operation(a, b);
        let overflows = flags.contains(Flags::NUW) && !result.fits(bits, false)
            || flags.contains(Flags::NSW)
                && !operation(&a.signed(bits), &b.signed(bits)).fits(bits, true);
        (!overflows).then_some(result)
    };
    let result = match opcode {
        Add => wrapping(|a, b| a + b),
        Sub => wrapping(|a, b| a - b),
        Mul => wrapping(|a, b| a * b),
        And => Some(a & b),
        Or => (!flags.contains(Flags::DISJOINT) || (a & b).is_zero()).then(|| a | b),
        Xor => Some(a ^ b),
        Shl | LShr | AShr if *b >= Word::from(bits) => None,
        Shl | LShr | AShr => {
            let by = b.low() as u32;
            let result = shift(opcode, bits, a, b.low() as u32);
            let loses_bits = flags.contains(Flags::NUW) && !result.fits(bits, false)
                || flags.contains(Flags::NSW) && !a.signed(bits).shl(by).fits(bits, true)
                || flags.contains(Flags::EXACT) && !a.wrap(by).is_zero();
            (!loses_bits).then_some(result)
        }
        _ if b.is_zero() => return Err(undefined("division by zero")),
        _ => {
            let is_signed = matches!(opcode, SDiv | SRem);
            let (a, b) = if is_signed {
                (a.signed(bits), b.signed(bits))
            } else {
                (a.clone(), b.clone())
            };
            let quotient = &a / &b;
            let remainder = &a % &b;
            if !quotient.fits(bits, is_signed) {
                return Err(undefined(format!("{a} divided by -1 overflows i{bits}")));
            }
            (!flags.contains(Flags::EXACT) || remainder.is_zero()).then_some(
                if matches!(opcode, UDiv | SDiv) {
                    quotient
                } else {
                    remainder
                },
            )
        }
    };
    Ok(result.map(|result| result.wrap(bits)))
}

/// An intrinsic on known integers of `bits` bits, by its name without `llvm.`. The outer option is none for a name
/// that is not here, and the inner for poison. Of a `with.overflow` intrinsic this is the flag alone.
pub(super) fn intrinsic(name: &str, bits: u32, operands: &[Word]) -> Option<Option<Word>> {
    let a = operands.first()?;
    let b = operands.get(1).unwrap_or(const { &Word::ZERO });
    let is_signed = name.starts_with('s');
    let (x, y) = if is_signed {
        (a.signed(bits), b.signed(bits))
    } else {
        (a.clone(), b.clone())
    };
    let (low, high) = if is_signed {
        (!&Word::ones(bits - 1), Word::ones(bits - 1))
    } else {
        (Word::ZERO, Word::ones(bits))
    };
    let regroup = |size: u32| {
        (0..bits / size).fold(Word::ZERO, |all, at| {
            &all.shl(size) | &a.shr(at * size).wrap(size)
        })
    };
    let result = match (name, name.get(1..)?) {
        ("abs", _) if !b.is_zero() && *a == Word::ONE.shl(bits - 1) => return Some(None),
        ("ctlz" | "cttz", _) if a.is_zero() && !b.is_zero() => return Some(None),
        (_, "shl.sat") if *b >= Word::from(bits) => return Some(None),
        ("abs", _) => a.signed(bits).max(&Word::ZERO - &a.signed(bits)),
        ("ctlz", _) => (bits - a.length()).into(),
        ("cttz", _) => a.trailing_zeros().unwrap_or(bits).into(),
        ("ctpop", _) => a.big().magnitude().count_ones().into(),
        ("bswap", _) => regroup(8),
        ("bitreverse", _) => regroup(1),
        ("fshl" | "fshr", _) => {
            let by = (operands.get(2)? % &Word::from(bits)).low() as u32;
            (&a.shl(bits) | b).shr(if name == "fshl" { bits - by } else { by })
        }
        ("smin" | "umin", _) => x.min(y),
        ("smax" | "umax", _) => x.max(y),
        ("scmp" | "ucmp", _) => return Some(Some((x.cmp(&y) as i32).into())),
        (_, "add.sat") => (&x + &y).clamp(low, high),
        (_, "sub.sat") => (&x - &y).clamp(low, high),
        (_, "shl.sat") => x.shl(b.low() as u32).clamp(low, high),
        (_, "add.with.overflow") => (!(&x + &y).fits(bits, is_signed)).into(),
        (_, "sub.with.overflow") => (!(&x - &y).fits(bits, is_signed)).into(),
        (_, "mul.with.overflow") => (!(&x * &y).fits(bits, is_signed)).into(),
        _ => return None,
    };
    Some(Some(result.wrap(bits)))
}
