//! Intervals of integers, read as signed. An operation that may wrap round gives no interval.

use irpipe_ir::{AttributeKind, Attributes, Flags, Function, Inst, Opcode, Predicate, Type};

/// All integers from `min` to `max`. The bounds have room for any product of two 64-bit numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Range {
    min: i128,
    max: i128,
}

impl Range {
    /// Every value of an integer type of at most 64 bits.
    pub(super) fn of_type(ty: Type) -> Option<Self> {
        let half = 1 << (ty.int_bits().filter(|&bits| bits <= 64)? - 1);
        Some(Self {
            min: -half,
            max: half - 1,
        })
    }

    pub(super) fn single(number: i64) -> Self {
        Self {
            min: number.into(),
            max: number.into(),
        }
    }

    /// The values from `start` up to but not including `end`, unless that wraps round.
    fn half_open(start: i64, end: i64) -> Option<Self> {
        (start < end).then(|| Self {
            min: start.into(),
            max: i128::from(end) - 1,
        })
    }

    pub(super) fn of_attributes(f: &Function, attributes: &Attributes) -> Option<Self> {
        let (start, end) = attributes.get(AttributeKind::Range)?.as_range()?;
        Range::of_type(f.type_of(start))?;
        Self::half_open(f.as_int(start)?, f.as_int(end)?)
    }

    pub(super) fn of_metadata(f: &Function, inst: Inst) -> Option<Self> {
        let bounds = f
            .as_node(f.attachment(inst, "range")?)
            .filter(|bounds| bounds.elements().len() == 2)?;
        let bound = |at| f.as_int(f.as_value(bounds.element(at)?)?);
        Self::half_open(bound(0)?, bound(1)?)
    }

    pub(super) fn as_single(self) -> Option<i64> {
        (self.min == self.max).then_some(self.min as i64)
    }

    pub(super) fn is_non_negative(self) -> bool {
        self.min >= 0
    }

    /// The part of this range whose values compare so with a number. An empty part means that the comparison cannot
    /// hold, and then nothing is learnt.
    pub(super) fn given(self, predicate: Predicate, number: i64) -> Self {
        use Predicate::*;
        let number = i128::from(number);
        let (min, max) = match predicate {
            Eq => (number, number),
            Ne if number == self.min => (number + 1, self.max),
            Ne if number == self.max => (self.min, number - 1),
            Sgt => (number + 1, self.max),
            Sge => (number, self.max),
            Slt => (self.min, number - 1),
            Sle => (self.min, number),
            Ult if number >= 0 => (0, number - 1),
            Ule if number >= 0 => (0, number),
            Ugt if number >= 0 && self.is_non_negative() => (number + 1, self.max),
            Uge if number >= 0 && self.is_non_negative() => (number, self.max),
            _ => return self,
        };
        self.clamped(Self { min, max }).unwrap_or(self)
    }

    /// The least range that holds both.
    pub(super) fn hull(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }

    /// This range, if a type can hold all of it.
    fn within(self, ty: Type) -> Option<Self> {
        Self::of_type(ty)
            .filter(|&whole| whole.hull(self) == whole)
            .map(|_| self)
    }

    /// The same values read as unsigned.
    fn unsigned(self, ty: Type) -> Option<Self> {
        let modulus = 1 << ty.int_bits()?;
        Some(match self {
            _ if self.min >= 0 => self,
            _ if self.max < 0 => Self {
                min: self.min + modulus,
                max: self.max + modulus,
            },
            _ => Self {
                min: 0,
                max: modulus - 1,
            },
        })
    }

    pub(super) fn cast(self, opcode: Opcode, from: Type, to: Type) -> Option<Self> {
        match opcode {
            Opcode::SExt | Opcode::Trunc => self.within(to),
            Opcode::ZExt => self.unsigned(from)?.within(to),
            _ => None,
        }
    }

    /// The range of an operation that rises or falls with each operand, and so has its extremes at the corners.
    fn by_corners(self, other: Self, operation: impl Fn(i128, i128) -> i128) -> Self {
        let corners = [
            (self.min, other.max),
            (self.max, other.min),
            (self.max, other.max),
        ];
        let point = |(lhs, rhs)| Self {
            min: operation(lhs, rhs),
            max: operation(lhs, rhs),
        };
        corners
            .into_iter()
            .map(point)
            .fold(point((self.min, other.min)), Self::hull)
    }

    pub(super) fn combine(
        self,
        opcode: Opcode,
        flags: Flags,
        other: Self,
        ty: Type,
    ) -> Option<Self> {
        use Opcode::*;
        let whole = Self::of_type(ty)?;
        let up_to = |max| Self { min: 0, max };
        // A shift by the width or more gives poison, so those amounts need no thought.
        let amounts = || {
            other
                .unsigned(ty)?
                .clamped(up_to(i128::from(ty.int_bits()?) - 1))
        };
        let exact = match opcode {
            Add => self.by_corners(other, |lhs, rhs| lhs + rhs),
            Sub => self.by_corners(other, |lhs, rhs| lhs - rhs),
            Mul => self.by_corners(other, |lhs, rhs| lhs * rhs),
            Shl => self.by_corners(amounts()?, |lhs, rhs| lhs << rhs),
            AShr => self.by_corners(amounts()?, |lhs, rhs| lhs >> rhs),
            LShr => self
                .unsigned(ty)?
                .by_corners(amounts()?, |lhs, rhs| lhs >> rhs),
            SDiv if other.min > 0 => self.by_corners(other, |lhs, rhs| lhs / rhs),
            UDiv if other.min > 0 => self.unsigned(ty)?.by_corners(other, |lhs, rhs| lhs / rhs),
            URem if other.min > 0 => up_to(other.max - 1),
            SRem if self.min >= 0 => up_to(self.max.min(other.max.max(-other.min).max(1) - 1)),
            And => up_to(
                [self, other]
                    .into_iter()
                    .filter(|it| it.is_non_negative())
                    .map(|it| it.max)
                    .min()?,
            ),
            Or | Xor if self.min >= 0 && other.min >= 0 => up_to(
                (self.max.max(other.max).cast_unsigned() + 1)
                    .next_power_of_two()
                    .cast_signed()
                    - 1,
            ),
            _ => return None,
        };
        // With `nsw`, what would wrap round is poison instead.
        if flags.contains(Flags::NSW) {
            exact.clamped(whole)
        } else {
            exact.within(ty)
        }
    }

    /// The part that lies within `bounds`, if there is one.
    fn clamped(self, bounds: Self) -> Option<Self> {
        Some(Self {
            min: self.min.max(bounds.min),
            max: self.max.min(bounds.max),
        })
        .filter(|it| it.min <= it.max)
    }

    /// The outcome of a comparison, if it is the same for all values.
    pub(super) fn compare(self, predicate: Predicate, other: Self) -> Option<bool> {
        use Predicate::*;
        let is_one_sign = |range: Self| range.min >= 0 || range.max < 0;
        match predicate {
            Eq => self.clamped(other).is_none().then_some(false),
            Slt if self.max < other.min => Some(true),
            Slt => (self.min >= other.max).then_some(false),
            Ult if other == Self::single(0) => Some(false),
            Ult if !is_one_sign(self) || !is_one_sign(other) => None,
            // Read as unsigned, every negative number is above every other.
            Ult if self.is_non_negative() != other.is_non_negative() => {
                Some(self.is_non_negative())
            }
            Ult => self.compare(Slt, other),
            Sgt | Ugt => other.compare(predicate.swapped(), self),
            Ne | Sge | Sle | Uge | Ule => self
                .compare(predicate.inverse(Opcode::ICmp), other)
                .map(|truth| !truth),
            _ => None,
        }
    }
}
