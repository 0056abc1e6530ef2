//! Which bits of an integer are the same on every run.
//!
//! ```text
//! %byte  = zext i8 %x to i32      ; 0000 0000 0000 0000 0000 0000 ???? ????
//! %times = shl i32 %byte, 2       ; 0000 0000 0000 0000 0000 00?? ???? ??00
//! ```

use irpipe_ir::{Constant, Function, Inst, IntrinsicKind, Op, Opcode, Place, Value};

use irpipe_ir::semantics::{intrinsic_kind, splat_int};

/// How many instructions deep the operands are followed.
const DEPTH_LIMIT: u32 = 6;
/// A phi with more entries is not looked into.
const ENTRY_LIMIT: usize = 8;

/// The bits of an integer that are known to be zero, and those known to be one, unless the integer
/// is poison.
///
/// ```
/// use irpipe::Module;
/// use irpipe::utilities::KnownBits;
///
/// let module: Module = "define i8 @f(i8 %x) {\n  %low = and i8 %x, 7\n  ret i8 %low\n}".parse()?;
/// let f = module.functions().next().unwrap();
/// let bits = KnownBits::of(&f, f.find("low").unwrap()).unwrap();
/// assert_eq!((bits.zeros(), bits.ones(), bits.max()), (0b1111_1000, 0, 7));
///
/// let lanes = module.int(module.vector_type(irpipe::Type::I8, 4)?, 6);
/// assert_eq!(KnownBits::of(&f, lanes).unwrap().ones(), 6);
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownBits {
    zeros: u128,
    ones: u128,
    width: u32,
}

/// A number with its lowest `count` bits set.
fn low_bits(count: u32) -> u128 {
    u128::MAX.unbounded_shr(128 - count.min(128))
}

impl KnownBits {
    /// What is known of a value. There is no answer unless it is an integer of at most 128 bits, or
    /// a vector of them, for which it is what holds in every lane.
    pub fn of(f: &Function, value: impl Into<Value>) -> Option<Self> {
        Self::at_depth(f, value.into(), 0)
    }

    /// The bits that are known to be zero.
    pub fn zeros(self) -> u128 {
        self.zeros
    }

    /// The bits that are known to be one. This is also the least value that it can have, read as
    /// unsigned.
    pub fn ones(self) -> u128 {
        self.ones
    }

    /// The greatest value that it can have, read as unsigned.
    pub fn max(self) -> u128 {
        !self.zeros & low_bits(self.width)
    }

    /// The least and the greatest value that it can have, read as signed.
    pub fn signed_range(self) -> (i128, i128) {
        let sign = 1 << (self.width - 1);
        let extend = |bits: u128| (bits << (128 - self.width)).cast_signed() >> (128 - self.width);
        (
            extend(self.ones | sign & !self.zeros),
            extend(self.max() & !sign | sign & self.ones),
        )
    }

    fn new(zeros: u128, ones: u128, width: u32) -> Self {
        Self {
            zeros: zeros & low_bits(width),
            ones: ones & low_bits(width),
            width,
        }
    }

    fn at_most(max: u128, width: u32) -> Self {
        Self::new(!low_bits(128 - max.leading_zeros()), 0, width)
    }

    /// What holds of both.
    fn either(self, other: Self) -> Self {
        Self::new(self.zeros & other.zeros, self.ones & other.ones, self.width)
    }

    fn as_constant(self) -> Option<u128> {
        (self.ones == self.max()).then_some(self.ones)
    }

    fn at_depth(f: &Function, value: Value, depth: u32) -> Option<Self> {
        let lane = f.scalar_type(f.type_of(value));
        let width = lane.int_bits().filter(|&width| width <= 128)?;
        if let Some(Constant::Aggregate(lanes)) = f.constant(value) {
            let known = lanes
                .iter()
                .filter_map(|&lane| Self::at_depth(f, lane, depth));
            return known.reduce(Self::either);
        }
        if let Some(number) = splat_int(f, value) {
            let bits = i128::from(number).cast_unsigned();
            return Some(Self::new(!bits, bits, width));
        }
        let known = match value.as_inst() {
            Some(inst) if depth < DEPTH_LIMIT => Self::of_instruction(f, inst, width, depth),
            _ => None,
        };
        Some(known.unwrap_or(Self::new(0, 0, width)))
    }

    fn of_instruction(f: &Function, inst: Inst, width: u32, depth: u32) -> Option<Self> {
        let of = |value| Self::at_depth(f, value, depth + 1);
        match f.op(inst) {
            Op::Cast { opcode, value, .. } => of(value)?.cast(opcode, width),
            Op::Select {
                if_true, if_false, ..
            } => Some(of(if_true)?.either(of(if_false)?)),
            Op::Phi { .. } if f.incoming(inst).len() <= ENTRY_LIMIT => {
                // Each entry is looked into just one step, or a web of phis would take exponential
                // time.
                let mut entries = f
                    .incoming(inst)
                    .map(|(value, _)| Self::at_depth(f, value, (depth + 1).max(DEPTH_LIMIT - 1)));
                let first = entries.next()?;
                entries.fold(first, |all, entry| Some(all?.either(entry?)))
            }
            Op::Load { .. } => Self::of_range_metadata(f, inst, width),
            Op::Call { .. } | Op::Invoke { .. } => Self::of_call(f, inst, width),
            _ if f.opcode(inst).is_binary() => {
                of(f.operand(inst, 0))?.combine(f.opcode(inst), of(f.operand(inst, 1))?)
            }
            _ => None,
        }
    }

    fn of_range_metadata(f: &Function, inst: Inst, width: u32) -> Option<Self> {
        let range = f
            .as_node(f.attachment(inst, "range")?)
            .filter(|range| range.elements().len() == 2)?;
        let bound = |at| f.as_unsigned(f.as_value(range.element(at)?)?);
        (bound(0)? < bound(1)?).then_some(Self::at_most(bound(1)?.saturating_sub(1).into(), width))
    }

    fn of_call(f: &Function, call: Inst, width: u32) -> Option<Self> {
        if matches!(
            intrinsic_kind(f, call),
            Some(IntrinsicKind::Ctpop | IntrinsicKind::Ctlz | IntrinsicKind::Cttz)
        ) {
            return Some(Self::at_most(width.into(), width));
        }
        match f.call_attributes(call, Place::Result).range(f) {
            Some(range) => {
                (range.start() < range.end()).then(|| Self::at_most(range.end() - 1, width))
            }
            None => Self::of_range_metadata(f, call, width),
        }
    }

    fn cast(self, opcode: Opcode, width: u32) -> Option<Self> {
        let added = !low_bits(self.width);
        let spread_sign = |bits: u128| {
            if bits >> (self.width - 1) == 1 {
                bits | added
            } else {
                bits
            }
        };
        match opcode {
            Opcode::Trunc => Some(Self::new(self.zeros, self.ones, width)),
            Opcode::ZExt => Some(Self::new(self.zeros | added, self.ones, width)),
            Opcode::SExt => Some(Self::new(
                spread_sign(self.zeros),
                spread_sign(self.ones),
                width,
            )),
            _ => None,
        }
    }

    fn combine(self, opcode: Opcode, other: Self) -> Option<Self> {
        let Self { zeros, ones, width } = self;
        // A shift by the width or more gives poison, of which anything may be said.
        let amount = || {
            other
                .as_constant()
                .filter(|&amount| amount < width.into())
                .map(|amount| amount as u32)
        };
        Some(match opcode {
            Opcode::And => Self::new(zeros | other.zeros, ones & other.ones, width),
            Opcode::Or => Self::new(zeros & other.zeros, ones | other.ones, width),
            Opcode::Xor => Self::new(
                zeros & other.zeros | ones & other.ones,
                zeros & other.ones | ones & other.zeros,
                width,
            ),
            Opcode::Add => self.add(other, false),
            Opcode::Sub => self.add(Self::new(other.ones, other.zeros, width), true),
            Opcode::Mul => {
                let low_zeros = low_bits(zeros.trailing_ones() + other.zeros.trailing_ones());
                let bound = Self::at_most(self.max().saturating_mul(other.max()), width);
                Self::new(low_zeros | bound.zeros, 0, width)
            }
            Opcode::UDiv => Self::at_most(self.max() / other.ones.max(1), width),
            Opcode::URem => Self::at_most(self.max().min(other.max().saturating_sub(1)), width),
            Opcode::Shl => match amount() {
                Some(amount) => {
                    Self::new(zeros << amount | low_bits(amount), ones << amount, width)
                }
                None => Self::new(low_bits(zeros.trailing_ones()), 0, width),
            },
            Opcode::LShr => match amount() {
                Some(amount) => Self::new(
                    zeros >> amount | !low_bits(width - amount),
                    ones >> amount,
                    width,
                ),
                None => Self::at_most(self.max(), width),
            },
            Opcode::AShr => {
                let amount = amount()?;
                Self::new(zeros >> amount, ones >> amount, width - amount)
                    .cast(Opcode::SExt, width)?
            }
            _ => return None,
        })
    }

    /// A bit of a sum is known where both its inputs and its carry are. The carries lie between
    /// those of the least possible sum and those of the greatest.
    fn add(self, other: Self, carry_in: bool) -> Self {
        let least = self
            .ones
            .wrapping_add(other.ones)
            .wrapping_add(carry_in.into());
        let greatest = self
            .max()
            .wrapping_add(other.max())
            .wrapping_add(carry_in.into());
        let sure_carries = least ^ self.ones ^ other.ones;
        let possible_carries = greatest ^ self.max() ^ other.max();
        let known = (self.zeros | self.ones)
            & (other.zeros | other.ones)
            & (sure_carries | !possible_carries);
        Self::new(!least & known, least & known, self.width)
    }
}
