//! Ranges of integers of at most 64 bits.
//!
//! An integer has no sign of its own, so its values are best pictured on a circle, where 255 is
//! next to 0 as 127 is next to -128. A range is an arc of that circle. Arithmetic is done on
//! [`Interval`]s of true integers, which are what an arc becomes when the circle is cut open: at
//! zero for an unsigned operation, and opposite zero for a signed one.

use irpipe_ir::{
    AttributeKind, Attributes, Flags, Function, Inst, Opcode, Place, Predicate, Type, Value,
};

use super::known_bits::KnownBits;

/// All integers from `min` to `max`.
#[derive(Clone, Copy)]
struct Interval {
    min: i128,
    max: i128,
}

impl Interval {
    fn new(min: i128, max: i128) -> Option<Self> {
        (min <= max).then_some(Self { min, max })
    }

    fn overlap(self, other: Self) -> Option<Self> {
        Self::new(self.min.max(other.min), self.max.min(other.max))
    }

    /// The results of an operation that rises or falls with each operand, and so has its extremes
    /// at the corners.
    fn by_corners(self, other: Self, operation: fn(i128, i128) -> Option<i128>) -> Option<Self> {
        let corners = [
            operation(self.min, other.min)?,
            operation(self.min, other.max)?,
            operation(self.max, other.min)?,
            operation(self.max, other.max)?,
        ];
        Self::new(corners.into_iter().min()?, corners.into_iter().max()?)
    }
}

/// The values `start`, `start + 1` and so on to `start + span`, wrapping round. It is never empty.
///
/// ```
/// use irpipe::utilities::ValueRange;
/// use irpipe::{Flags, Opcode, Predicate};
///
/// let (any, ten) = (ValueRange::full(8).unwrap(), ValueRange::single(8, 10).unwrap());
/// let digit = any.given(Predicate::Ult, ten).unwrap();
/// let lowered = digit.combine(Opcode::Sub, Flags::NONE, ten).unwrap();
/// assert_eq!((lowered.signed_min(), lowered.signed_max()), (-10, -1));
/// assert_eq!(lowered.compare(Predicate::Ugt, digit), Some(true));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueRange {
    bits: u32,
    start: u64,
    span: u64,
}

impl ValueRange {
    /// Every value of this width, if that is at most 64 bits.
    pub fn full(bits: u32) -> Option<Self> {
        (1..=u64::BITS).contains(&bits).then(|| Self::whole(bits))
    }

    /// One number, wrapped to such a width.
    pub fn single(bits: u32, number: i64) -> Option<Self> {
        Some(Self::full(bits)?.only(number.into()))
    }

    /// The numbers of 64 bits from zero to `last`.
    pub(super) fn up_to(last: u64) -> Self {
        Self::whole(u64::BITS).wrap(Interval {
            min: 0,
            max: last.into(),
        })
    }

    /// What an integer can be unless it is poison, by its [known bits](KnownBits) and by what it
    /// [promises](Self::promised).
    /// [`ScalarEvolution::range`](super::evolution::ScalarEvolution::range) knows more.
    pub fn of(f: &Function, value: impl Into<Value>) -> Option<Self> {
        let value = value.into();
        let whole = Self::of_type(f.type_of(value))?;
        let bits = KnownBits::of(f, value)?;
        let (min, max) = bits.signed_range();
        let unsigned = Interval {
            min: bits.ones().cast_signed(),
            max: bits.max().cast_signed(),
        };
        let others = [Some(whole.wrap(unsigned)), Self::promised(f, value)];
        let narrow = |range: Self, other| range.overlap(other).unwrap_or(range);
        Some(
            others
                .into_iter()
                .flatten()
                .fold(whole.wrap(Interval { min, max }), narrow),
        )
    }

    /// Every value of an integer type, if that is narrow enough.
    pub fn of_type(ty: Type) -> Option<Self> {
        Self::full(ty.int_bits()?)
    }

    /// The one value of an integer constant.
    pub fn of_constant(f: &Function, constant: Value) -> Option<Self> {
        Self::single(f.type_of(constant).int_bits()?, f.as_int(constant)?)
    }

    /// What `range` or `!range` says of an argument, a call or a load.
    pub fn promised(f: &Function, value: impl Into<Value>) -> Option<Self> {
        let value = value.into();
        if let Some(position) = value.as_argument() {
            return Self::of_attributes(f, f.info().attributes(Place::Parameter(position)));
        }
        let inst = value.as_inst()?;
        Self::of_attributes(f, f.call_attributes(inst, Place::Result))
            .or_else(|| Self::of_metadata(f, inst))
    }

    fn of_attributes(f: &Function, attributes: &Attributes) -> Option<Self> {
        let (start, end) = attributes.get(AttributeKind::Range)?.as_range()?;
        Self::half_open(f, start, end)
    }

    /// `!range` lists pairs of bounds. This is the one range that holds them all.
    fn of_metadata(f: &Function, inst: Inst) -> Option<Self> {
        let bounds = f.as_node(f.attachment(inst, "range")?)?;
        let bound = |at| f.as_value(bounds.element(at)?);
        let pair = |at| Self::half_open(f, bound(at)?, bound(at + 1)?);
        (2..bounds.elements().len())
            .step_by(2)
            .try_fold(pair(0)?, |all, at| Some(all.hull(pair(at)?)))
    }

    /// The values from `start` up to but not including `end`.
    fn half_open(f: &Function, start: Value, end: Value) -> Option<Self> {
        let first = Self::of_constant(f, start)?;
        let last = Self::of_constant(f, end)?.arc().min - 1;
        Some(first.stretched_over(first.only(last)))
    }

    fn whole(bits: u32) -> Self {
        let span = u64::MAX >> (u64::BITS - bits);
        Self {
            bits,
            start: 0,
            span,
        }
    }

    /// The range of this width that true integers become when they wrap round.
    fn wrap(self, Interval { min, max }: Interval) -> Self {
        match max.checked_sub(min) {
            Some(span) if span < self.modulus() - 1 => Self {
                bits: self.bits,
                start: self.residue(min) as u64,
                span: span as u64,
            },
            _ => Self::whole(self.bits),
        }
    }

    /// A number's place on the circle. Dividing numbers of 128 bits would take a call.
    fn residue(self, number: i128) -> i128 {
        number & (self.modulus() - 1)
    }

    /// The range of this width that holds one number.
    fn only(self, number: i128) -> Self {
        self.wrap(Interval {
            min: number,
            max: number,
        })
    }

    fn modulus(self) -> i128 {
        1 << self.bits
    }

    /// Whether it holds every value.
    pub fn is_full(self) -> bool {
        self == Self::whole(self.bits)
    }

    /// The one value, read as signed, if there is no other.
    pub fn as_single(self) -> Option<i64> {
        (self.span == 0).then(|| self.signed().min as i64)
    }

    /// Whether it holds no more than `count` values.
    pub fn has_at_most(self, count: usize) -> bool {
        self.span < count as u64
    }

    /// The least of its values, read as signed.
    pub fn signed_min(self) -> i64 {
        self.signed().min as i64
    }

    /// The greatest, read as signed.
    pub fn signed_max(self) -> i64 {
        self.signed().max as i64
    }

    /// The least, read as unsigned.
    pub fn unsigned_min(self) -> u64 {
        self.unsigned().min as u64
    }

    /// The greatest, read as unsigned.
    pub fn unsigned_max(self) -> u64 {
        self.unsigned().max as u64
    }

    /// Whether `and` with a constant changes none of these values.
    pub fn is_kept_by(self, mask: Self) -> bool {
        mask.span == 0 && self.up_to_all_ones().max & !mask.arc().min == 0
    }

    /// The values, counted on from the first without wrapping.
    fn arc(self) -> Interval {
        let min = i128::from(self.start);
        Interval {
            min,
            max: min + i128::from(self.span),
        }
    }

    /// The values when the circle is cut so that it starts at `lowest`. An arc across the cut
    /// reaches both ends.
    fn cut_at(self, lowest: i128) -> Interval {
        let highest = lowest + self.modulus() - 1;
        let min = lowest + self.residue(i128::from(self.start) - lowest);
        let max = min + i128::from(self.span);
        if max <= highest {
            Interval { min, max }
        } else {
            Interval {
                min: lowest,
                max: highest,
            }
        }
    }

    fn unsigned(self) -> Interval {
        self.cut_at(0)
    }

    fn signed(self) -> Interval {
        self.cut_at(-self.modulus() / 2)
    }

    /// All numbers that have no bit above the highest that one of these has.
    fn up_to_all_ones(self) -> Interval {
        let used_bits = i128::BITS - self.unsigned().max.leading_zeros();
        Interval {
            min: 0,
            max: (1 << used_bits) - 1,
        }
    }

    /// The least range that holds both.
    pub fn hull(self, other: Self) -> Self {
        let candidates = [self.stretched_over(other), other.stretched_over(self)];
        std::cmp::min_by_key(candidates[0], candidates[1], |range| range.span)
    }

    /// This range with its end moved on until it holds all of the other.
    fn stretched_over(self, other: Self) -> Self {
        let ours = self.arc();
        let gap = self.residue(other.arc().min - ours.min);
        let max = ours.max.max(ours.min + gap + i128::from(other.span));
        self.wrap(Interval { min: ours.min, max })
    }

    /// A range that holds all values that are in both, if there are any.
    pub fn overlap(self, other: Self) -> Option<Self> {
        // Two arcs can meet at both ends, so the other is also tried one turn earlier and one turn
        // later.
        let theirs = other.arc();
        [-self.modulus(), 0, self.modulus()]
            .into_iter()
            .filter_map(|turn| {
                self.arc()
                    .overlap(Interval::new(theirs.min + turn, theirs.max + turn)?)
            })
            .map(|part| self.wrap(part))
            .reduce(Self::hull)
    }

    /// The part of this range whose values compare so with some value of the other, if there is
    /// one.
    pub fn given(self, predicate: Predicate, other: Self) -> Option<Self> {
        use Predicate::*;
        let whole = Self::whole(self.bits);
        let (limits, bounds) = match predicate {
            Slt | Sle | Sgt | Sge => (whole.signed(), other.signed()),
            _ => (whole.unsigned(), other.unsigned()),
        };
        let allowed = match predicate {
            Eq => Some(other.arc()),
            Ne if other.span == 0 => Interval::new(bounds.min + 1, bounds.min + self.modulus() - 1),
            Slt | Ult => Interval::new(limits.min, bounds.max - 1),
            Sle | Ule => Interval::new(limits.min, bounds.max),
            Sgt | Ugt => Interval::new(bounds.min + 1, limits.max),
            Sge | Uge => Interval::new(bounds.min, limits.max),
            _ => Some(limits),
        };
        self.overlap(self.wrap(allowed?))
    }

    /// The outcome of a comparison, if it is the same for all values.
    pub fn compare(self, predicate: Predicate, other: Self) -> Option<bool> {
        let can_hold = self.given(predicate, other).is_some();
        let can_fail = self.given(predicate.icmp_inverse(), other).is_some();
        (can_hold != can_fail).then_some(can_hold)
    }

    /// The values at another width of at most 64 bits: cut, or filled with their sign or with
    /// zeros.
    pub fn resize(self, bits: u32, is_signed: bool) -> Option<Self> {
        let values = if bits <= self.bits {
            self.arc()
        } else if is_signed {
            self.signed()
        } else {
            self.unsigned()
        };
        Some(Self::full(bits)?.wrap(values))
    }

    /// The results of a binary operation, apart from poison.
    pub fn combine(self, opcode: Opcode, flags: Flags, other: Self) -> Option<Self> {
        use Opcode::*;
        let divisors = || other.unsigned().overlap(Interval::new(1, i128::MAX)?);
        let shift_right = |lhs: i128, rhs: i128| Some(lhs >> rhs);
        let results = match opcode {
            Add => return self.wrapping(other, flags, i128::checked_add),
            Sub => return self.wrapping(other, flags, i128::checked_sub),
            Mul => return self.wrapping(other, flags, i128::checked_mul),
            Shl => {
                let amounts = self.wrap(other.shift_amounts()?);
                return self.wrapping(amounts, flags, |lhs, rhs| {
                    lhs.checked_mul(1 << u32::try_from(rhs).ok()?)
                });
            }
            AShr => self
                .signed()
                .by_corners(other.shift_amounts()?, shift_right),
            LShr => self
                .unsigned()
                .by_corners(other.shift_amounts()?, shift_right),
            UDiv => self.unsigned().by_corners(divisors()?, i128::checked_div),
            SDiv if other.signed_min() >= 0 => {
                self.signed().by_corners(divisors()?, i128::checked_div)
            }
            URem => Interval::new(0, self.unsigned().max.min(divisors()?.max - 1)),
            SRem => {
                let largest = other.signed().max.max(-other.signed().min) - 1;
                let dividends = self.signed();
                Interval::new(
                    dividends.min.min(0).max(-largest),
                    dividends.max.max(0).min(largest),
                )
            }
            And => Interval::new(0, self.unsigned().max.min(other.unsigned().max)),
            Or => Interval::new(
                self.unsigned().min.max(other.unsigned().min),
                self.up_to_all_ones().max | other.up_to_all_ones().max,
            ),
            Xor => Interval::new(0, self.up_to_all_ones().max | other.up_to_all_ones().max),
            _ => None,
        };
        Some(self.wrap(results?))
    }

    /// A shift by the width or more gives poison, so those amounts need no thought.
    fn shift_amounts(self) -> Option<Interval> {
        self.unsigned()
            .overlap(Interval::new(0, i128::from(self.bits) - 1)?)
    }

    /// The results of an operation that gives the same bits for signed and for unsigned operands.
    /// Each reading bounds them, and with its flag, `nsw` or `nuw`, what would wrap round is poison
    /// instead.
    fn wrapping(
        self,
        other: Self,
        flags: Flags,
        operation: fn(i128, i128) -> Option<i128>,
    ) -> Option<Self> {
        let whole = Self::whole(self.bits);
        let bound = |reading: fn(Self) -> Interval, no_wrap: Flags| {
            let exact = reading(self).by_corners(reading(other), operation)?;
            let kept = if flags.contains(no_wrap) {
                exact.overlap(reading(whole))?
            } else {
                exact
            };
            Some(self.wrap(kept))
        };
        let signed = bound(Self::signed, Flags::NSW).unwrap_or(whole);
        let unsigned = bound(Self::unsigned, Flags::NUW).unwrap_or(whole);
        signed.overlap(unsigned)
    }
}

#[cfg(test)]
mod tests {
    use irpipe_ir::{Module, Type};

    use super::*;

    const BITS: u32 = 3;

    fn all_ranges() -> Vec<ValueRange> {
        let whole = ValueRange::whole(BITS);
        let arcs = (0..8).flat_map(|min| {
            (0..8).map(move |span| Interval {
                min,
                max: min + span,
            })
        });
        arcs.map(|arc| whole.wrap(arc)).collect()
    }

    fn members(range: ValueRange) -> impl Iterator<Item = i64> {
        (range.arc().min..=range.arc().max).map(move |number| (number % range.modulus()) as i64)
    }

    /// Holds each range against the folder, for all operands of three bits.
    #[test]
    fn no_result_lies_outside_its_range() {
        let operations = [
            "add",
            "add nsw",
            "add nuw",
            "sub",
            "sub nsw",
            "sub nuw",
            "mul",
            "mul nsw nuw",
            "shl",
            "shl nsw",
            "shl nuw",
            "lshr",
            "ashr",
            "udiv",
            "sdiv",
            "urem",
            "srem",
            "and",
            "or",
            "xor",
            "icmp eq",
            "icmp ne",
            "icmp ult",
            "icmp ule",
            "icmp ugt",
            "icmp uge",
            "icmp slt",
            "icmp sle",
            "icmp sgt",
            "icmp sge",
        ];
        for operation in operations {
            let text = format!(
                "define void @f(i3 %a, i3 %b) {{\n%r = {operation} i3 %a, %b\nret void\n}}"
            );
            let module: Module = text.parse().unwrap();
            let f = module.functions().next().unwrap();
            let inst = f.instructions().next().unwrap();
            let int = |number| f.int(f.type_of(f.argument(0)), number);
            let fold =
                |at: i64| ValueRange::of_constant(&f, f.fold(inst, &[int(at / 8), int(at % 8)])?);
            let results = Vec::from_iter((0..64).map(fold));
            for lhs in all_ranges() {
                for rhs in all_ranges() {
                    let claimed = match f.op(inst) {
                        irpipe_ir::Op::ICmp { predicate, .. } => lhs
                            .compare(predicate, rhs)
                            .map(|truth| ValueRange::of_type(Type::I1).unwrap().only(truth.into())),
                        _ => lhs.combine(f.opcode(inst), f.flags(inst), rhs),
                    };
                    let Some(claimed) = claimed else { continue };
                    let pairs = members(lhs).flat_map(|a| members(rhs).map(move |b| a * 8 + b));
                    for result in pairs.filter_map(|at| results[at as usize]) {
                        assert_eq!(claimed.hull(result), claimed, "{operation} {lhs:?} {rhs:?}");
                    }
                }
            }
        }
    }

    #[test]
    fn hull_and_overlap_lose_no_value() {
        for first in all_ranges() {
            for second in all_ranges() {
                let hull = Vec::from_iter(members(first.hull(second)));
                let overlap = Vec::from_iter(first.overlap(second).into_iter().flat_map(members));
                for number in members(first) {
                    assert!(hull.contains(&number));
                    assert!(overlap.contains(&number) || members(second).all(|it| it != number));
                }
            }
        }
    }
}
