//! Integer instructions on values that may be partly unknown.
//!
//! Known operands go straight to [`fold::integer`](integer). For the rest this is a known-bits
//! analysis: it works out the bits that are the same whatever the unknown ones are, and gives
//! poison where any choice of them would.

use irpipe_ir::internal::{self, Effects, Traits};
use irpipe_ir::semantics::fold::{Folded, Integer, NoValue, integer};
use irpipe_ir::{Flags, IntrinsicKind, Opcode, Predicate};

use super::{Enumeration, Machine, Mode};
use crate::memory::ObjectId;
use crate::value::{Definedness, Scalar};
use crate::{Result, not_modelled, undefined};

impl Machine<'_> {
    /// A value as a number. In the old code, the address of a local says nothing beyond its
    /// alignment, since the new code lays out its own.
    #[inline]
    pub(super) fn observe(&self, value: &Scalar, bits: u32) -> Scalar {
        if !self.hides_addresses || !value.object.is_local() {
            return value.clone();
        }
        let known = Integer::ones(self.memory.alignment_bits(value.object));
        Scalar::partly_known(
            value.bits.clone(),
            Integer::ones(bits).without(&known),
            Definedness::Arbitrary,
        )
    }

    /// An operand for an operation that cannot track unknown bits exactly. The new code picks
    /// values for them.
    #[inline]
    pub(super) fn resolve(&mut self, value: &Scalar, bits: u32) -> Scalar {
        if self.mode == Mode::After && !value.is_known() && !value.is_poison() {
            self.pick_unknown_bits(value, bits)
        } else if self.enumeration == Enumeration::FrozenAndUndef
            && value.definedness == Definedness::Undef
        {
            self.enumerate(value.clone())
        } else {
            self.observe(value, bits)
        }
    }

    /// One of the numbers that a value may be, as the search has planned, if there are few.
    fn enumerate(&mut self, value: Scalar) -> Scalar {
        const MOST_BITS: usize = 8;
        let mask = value.unknown_bits();
        let open = Vec::from_iter((0..mask.length()).filter(|&at| mask.bit(at)));
        if open.len() > MOST_BITS {
            return value;
        }
        let choice = self.choose_openly(1 << open.len());
        let set = open
            .iter()
            .enumerate()
            .filter(|(place, _)| choice >> place & 1 == 1);
        Scalar::new(set.fold(value.bits.clone(), |bits, (_, &at)| {
            &bits | &Integer::ONE.shl(at)
        }))
    }

    fn pick_unknown_bits(&mut self, value: &Scalar, bits: u32) -> Scalar {
        let filler = match self.random.below(8) {
            _ if self.mode == Mode::Program => Integer::ZERO,
            0 | 1 => Integer::ZERO,
            2 => Integer::from(-1),
            3 => Integer::ONE,
            4 => Integer::sign_bit(bits),
            5 => Integer::ones(bits - 1),
            _ => Integer::from(self.random.bits() as i64),
        };
        Scalar::new(if value.is_poison() {
            filler.wrap(bits)
        } else {
            &value.bits | &(&filler & value.unknown_bits())
        })
    }

    pub(super) fn freeze(&mut self, value: &Scalar, bits: u32) -> Scalar {
        let frozen = match (value.definedness, self.mode) {
            (Definedness::Known, _) => value.clone(),
            (Definedness::Poison, Mode::Before) => Scalar::unknown(bits, Definedness::Arbitrary),
            (_, Mode::Before) => self.left_open(value.bits.clone(), value.unknown_bits().clone()),
            (_, Mode::After | Mode::Program) => self.pick_unknown_bits(value, bits),
        };
        if self.enumeration == Enumeration::None || frozen.is_known() {
            return frozen;
        }
        self.enumerate(frozen)
    }

    /// A result that LLVM leaves open in the bits of `mask`. Only the old code has to allow for all
    /// the choices.
    pub fn left_open(&self, chosen: Integer, mask: Integer) -> Scalar {
        if self.mode == Mode::Before {
            Scalar::partly_known(chosen, mask, Definedness::Arbitrary)
        } else {
            Scalar::new(chosen)
        }
    }

    #[inline]
    pub(super) fn binary(
        &mut self,
        opcode: Opcode,
        flags: Flags,
        bits: u32,
        a: &Scalar,
        b: &Scalar,
    ) -> Result<Scalar> {
        if a.is_known()
            && b.is_known()
            && let Some(object) = provenance_of_result(opcode, a.object, b.object)
        {
            return known_binary(opcode, flags, bits, &a.bits, &b.bits, object);
        }
        // Two pointers that are subtracted are meant to lie in one object, and the search can make
        // them do so.
        if opcode == Opcode::Sub && a.object != ObjectId::NONE && b.object != ObjectId::NONE {
            self.note_comparison(a, b, bits);
        }
        // Unknown bits stay as they are only where the operation follows each of them exactly. The
        // copies that `ashr` and `sext` make of a sign bit are all alike, which a mask cannot say.
        let is_bitwise =
            flags.is_empty() && matches!(opcode, Opcode::And | Opcode::Or | Opcode::Xor);
        let tracks_left =
            is_bitwise || flags.is_empty() && matches!(opcode, Opcode::Shl | Opcode::LShr);
        let a = if tracks_left {
            self.observe(a, bits)
        } else {
            self.resolve(a, bits)
        };
        let b = if is_bitwise {
            self.observe(b, bits)
        } else {
            self.resolve(b, bits)
        };
        if a.is_known() && b.is_known() {
            return known_binary(opcode, flags, bits, &a.bits, &b.bits, ObjectId::NONE);
        }
        if self.may_trap(opcode, bits, &a, &b) {
            let what = "this division has an operand that is poison or undefined, and so may trap";
            return Err(self.use_of_poison(what.into(), if b.is_poison() { &b } else { &a }));
        }
        let is_total = internal::meaning_of_opcode(opcode)
            .traits
            .contains(Traits::TOTAL)
            || is_shift(opcode) && b.possible_bits() < Integer::from(bits);
        if a.is_poison() || b.is_poison() || !flags.is_empty() || !is_total {
            return Ok(Scalar::POISON);
        }
        Ok(partly_known_binary(opcode, bits, &a, &b))
    }

    /// Whether this is a division by what may be zero, or of what may be the least integer by what
    /// may be -1.
    fn may_trap(&self, opcode: Opcode, bits: u32, dividend: &Scalar, divisor: &Scalar) -> bool {
        let is_signed = matches!(opcode, Opcode::SDiv | Opcode::SRem);
        let may_be_zero = divisor.is_poison() || divisor.bits.is_zero();
        let may_overflow = is_signed
            && divisor.possible_bits() == Integer::ones(bits)
            && (self.mode != Mode::After || dividend.is_poison());
        internal::meaning_of_opcode(opcode)
            .effects
            .contains(Effects::TRAPS)
            && (may_be_zero || may_overflow)
    }

    #[inline]
    pub(super) fn compare(
        &mut self,
        predicate: Predicate,
        flags: Flags,
        bits: u32,
        a: &Scalar,
        b: &Scalar,
    ) -> Scalar {
        let is_equality = matches!(predicate, Predicate::Eq | Predicate::Ne);
        // Addresses can be compared as they are if the answer does not depend on where their
        // objects lie.
        let is_layout_free = a.object == b.object || is_equality && self.memory.are_apart(a, b);
        // Against a known number, the answer for undefined bits is exact, and a branch on it must
        // be seen to be undefined.
        let is_undef_against = |undef: &Scalar, other: &Scalar| {
            undef.definedness == Definedness::Undef
                && other.is_known()
                && other.object == ObjectId::NONE
                && flags.is_empty()
        };
        let is_exact = is_layout_free && a.is_known() && b.is_known()
            || is_undef_against(a, b)
            || is_undef_against(b, a);
        let [a, b] = if is_exact {
            [a.clone(), b.clone()]
        } else {
            [self.resolve(a, bits), self.resolve(b, bits)]
        };
        let definedness = a.definedness.max(b.definedness);
        let may_differ = || &(&a.bits ^ &b.bits) | &(a.unknown_bits() | b.unknown_bits());
        if definedness == Definedness::Poison
            || flags.contains(Flags::SAME_SIGN) && may_differ().bit(bits - 1)
        {
            return Scalar::POISON;
        }
        self.note_comparison(&a, &b, bits);
        let answer = if definedness == Definedness::Known {
            integer::compare(predicate, Flags::NONE, bits, &a.bits, &b.bits).ok()
        } else if is_equality {
            let differing = (&a.bits ^ &b.bits).without(&(a.unknown_bits() | b.unknown_bits()));
            (!differing.is_zero()).then_some(predicate == Predicate::Ne)
        } else {
            compare_bounds(predicate, bits, &a, &b)
        };
        answer.map_or_else(|| Scalar::unknown(1, definedness), Scalar::new)
    }

    /// `trunc`, `zext` or, with `is_signed`, `sext`.
    #[inline]
    pub(super) fn resize(
        &mut self,
        flags: Flags,
        is_signed: bool,
        from: u32,
        to: u32,
        value: &Scalar,
    ) -> Scalar {
        if from == to {
            return value.clone();
        }
        let value = if flags.is_empty() && !is_signed {
            self.observe(value, from)
        } else {
            self.resolve(value, from)
        };
        if value.is_known() {
            integer::resize(flags, is_signed, from, to, &value.bits)
                .map_or(Scalar::POISON, Scalar::new)
        } else if flags.is_empty() {
            value.rearranged(|number| number.read_as(from, is_signed).wrap(to))
        } else {
            Scalar::POISON
        }
    }

    pub(super) fn select(
        &mut self,
        condition: &Scalar,
        bits: u32,
        if_true: &Scalar,
        if_false: &Scalar,
    ) -> Scalar {
        let condition = self.resolve(condition, 1);
        match condition.definedness {
            Definedness::Known if condition.bits.is_zero() => if_false.clone(),
            Definedness::Known => if_true.clone(),
            Definedness::Poison => Scalar::POISON,
            choice => self
                .observe(if_true, bits)
                .either(&self.observe(if_false, bits), choice),
        }
    }

    /// An intrinsic on integers of `bits` bits; none if it is not modelled.
    pub(super) fn integer_intrinsic(
        &mut self,
        kind: IntrinsicKind,
        bits: u32,
        result_bits: u32,
        operands: &[&Scalar],
    ) -> Option<Scalar> {
        use IntrinsicKind::{Abs, Ctlz, Cttz, SshlSat, UshlSat};
        let operands: Vec<Scalar> = operands
            .iter()
            .map(|operand| self.resolve(operand, bits))
            .collect();
        let numbers: Vec<Integer> = operands
            .iter()
            .map(|operand| operand.bits.clone())
            .collect();
        let result = integer::intrinsic(kind, bits, &numbers);
        if result == Err(NoValue::Unknown) {
            return None;
        }
        let may_make_poison = matches!(kind, SshlSat | UshlSat)
            || matches!(kind, Abs | Ctlz | Cttz) && !numbers[1].is_zero();
        Some(
            match operands.iter().map(|operand| operand.definedness).max()? {
                Definedness::Known => result.map_or(Scalar::POISON, |result| {
                    Scalar::new(result.wrap(result_bits))
                }),
                _ if may_make_poison => Scalar::POISON,
                definedness => Scalar::unknown(result_bits, definedness),
            },
        )
    }
}

fn is_shift(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::Shl | Opcode::LShr | Opcode::AShr)
}

/// An address plus a number is an address in the same object, and two in one object are a known
/// distance apart. Any other arithmetic on an address has no answer here, since it depends on where
/// the object lies.
#[inline]
pub(super) fn provenance_of_result(opcode: Opcode, a: ObjectId, b: ObjectId) -> Option<ObjectId> {
    match (opcode, a, b) {
        (_, ObjectId::NONE, ObjectId::NONE) => Some(ObjectId::NONE),
        (Opcode::Add, ObjectId::NONE, object)
        | (Opcode::Add | Opcode::Sub, object, ObjectId::NONE) => Some(object),
        (Opcode::Sub, _, _) if a == b => Some(ObjectId::NONE),
        _ => None,
    }
}

#[inline]
fn known_binary(
    opcode: Opcode,
    flags: Flags,
    bits: u32,
    a: &Integer,
    b: &Integer,
    object: ObjectId,
) -> Result<Scalar> {
    match integer::binary(opcode, flags, bits, a, b) {
        Ok(result) => Ok(Scalar::pointer(result, object)),
        Err(NoValue::Poison) => Ok(Scalar::POISON),
        Err(NoValue::DivisionByZero) => Err(undefined("division by zero")),
        Err(NoValue::DivisionOverflow) => Err(undefined(format!(
            "{} divided by -1 overflows i{bits}",
            a.signed(bits)
        ))),
        Err(NoValue::Unknown) => Err(not_modelled(format!("`{opcode}`"))),
    }
}

/// An operation without flags, that neither traps nor gives poison, on operands of which some bits
/// are unknown.
fn partly_known_binary(opcode: Opcode, bits: u32, a: &Scalar, b: &Scalar) -> Scalar {
    let apply =
        |a: &Integer| -> Folded<Integer> { integer::binary(opcode, Flags::NONE, bits, a, &b.bits) };
    if is_shift(opcode) && b.is_known() {
        return a.rearranged(|number| apply(number).unwrap_or(Integer::ZERO));
    }
    let either_unknown = a.unknown_bits() | b.unknown_bits();
    let unknown = match opcode {
        // A known zero on one side decides a bit of `and`, and a known one a bit of `or`.
        Opcode::And => &either_unknown & &(&a.possible_bits() & &b.possible_bits()),
        Opcode::Or => either_unknown.without(&(&a.bits | &b.bits)),
        Opcode::Xor => either_unknown,
        // A carry only moves upwards.
        Opcode::Add | Opcode::Sub | Opcode::Mul => Integer::ones(bits)
            .without(&Integer::ones(either_unknown.trailing_zeros().unwrap_or(0))),
        // A remainder is less than the divisor.
        Opcode::URem if b.is_known() => Integer::ones((&b.bits - &Integer::ONE).length()),
        Opcode::SRem if b.is_known() && b.bits == Integer::ONE => Integer::ZERO,
        _ => Integer::ones(bits),
    };
    Scalar::partly_known(
        apply(&a.bits).unwrap_or(Integer::ZERO),
        unknown,
        a.definedness.max(b.definedness),
    )
}

/// The answer to an ordering comparison, if it is the same at both extremes of what the operands
/// may be.
fn compare_bounds(predicate: Predicate, bits: u32, a: &Scalar, b: &Scalar) -> Option<bool> {
    let is_signed = matches!(
        predicate,
        Predicate::Sgt | Predicate::Sge | Predicate::Slt | Predicate::Sle
    );
    let bounds = |value: &Scalar| {
        // An unknown sign bit is set in the least signed value, and clear in the greatest.
        let open_sign = value.unknown_bits() & &Integer::from(is_signed).shl(bits - 1);
        (
            &value.bits | &open_sign,
            value.possible_bits().without(&open_sign),
        )
    };
    let (least_a, greatest_a) = bounds(a);
    let (least_b, greatest_b) = bounds(b);
    let one_extreme = integer::compare(predicate, Flags::NONE, bits, &least_a, &greatest_b).ok()?;
    let other_extreme =
        integer::compare(predicate, Flags::NONE, bits, &greatest_a, &least_b).ok()?;
    (one_extreme == other_extreme).then_some(one_extreme)
}
