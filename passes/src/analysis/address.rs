//! A pointer as a base, some scaled indices and a constant offset.

use irpipe_ir::semantics::Gep;
use irpipe_ir::{Flags, Function, Op, Opcode, TypeKind, Value};
use smallvec::SmallVec;

/// How many `getelementptr`s are looked through, and how many instructions of each index.
const STEP_LIMIT: usize = 6;

/// `base + Σ scale * index + offset`, in bytes, wrapping round at the width of an index.
///
/// ```
/// use irpipe::Module;
/// use irpipe::utilities::Address;
///
/// let module: Module = "
///     define void @f(ptr %pairs, i32 %i) {
///       %next = add nsw i32 %i, 1
///       %second = getelementptr { i32, i32 }, ptr %pairs, i32 %next, i32 1
///       ret void
///     }".parse()?;
/// let f = module.functions().next().unwrap();
/// let address = Address::of(&f, f.find("second").unwrap());
/// assert_eq!((address.base, address.offset), (f.argument(0), 12));
/// assert_eq!((address.indices[0].value, address.indices[0].scale), (f.argument(1), 8));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Address {
    /// The pointer that the rest is added to.
    pub base: Value,
    /// No two are alike, and none has a scale of zero.
    pub indices: Vec<ScaledIndex>,
    /// The sum of all that is constant.
    pub offset: i64,
}

/// One variable part of an [`Address`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScaledIndex {
    /// An integer that is no wider than an index.
    pub value: Value,
    /// Whether it is filled with its sign, or with zeros, where it is narrower.
    pub is_signed: bool,
    /// The bytes that each step of it adds.
    pub scale: i64,
}

/// A number of bytes that is `remainder` plus some multiple of `period`.
pub(super) struct Distance {
    pub remainder: u128,
    /// A power of two, since no other factor survives wrapping round.
    pub period: u128,
    pub is_constant: bool,
}

/// Indices, each with the bytes that one step of it adds.
type Strides = SmallVec<[(Value, i64); 2]>;

/// The constant bytes that a `getelementptr` adds, and its other indices with their strides.
pub(super) fn steps_of(f: &Function, gep: &Gep) -> Option<(i128, Strides)> {
    let index_bits = f
        .data_layout()
        .index_bits(f.type_of(gep.base).address_space()?);
    let mut offset = 0i128;
    let mut variable = SmallVec::new();
    let mut ty = gep.source;
    for (position, &index) in gep.indices.iter().enumerate() {
        let is_field = position > 0 && matches!(f.type_kind(ty), TypeKind::Struct { .. });
        if is_field {
            let field = f.as_unsigned(index)?;
            offset = offset.checked_add(f.field_offset(ty, field as usize)?.into())?;
            ty = f.element_type(ty, field)?;
            continue;
        }
        if position > 0 {
            // The lanes of a vector may be closer together than an array's elements would be.
            let TypeKind::Array { element, .. } = f.type_kind(ty) else {
                return None;
            };
            ty = element;
        }
        if f.type_of(index).int_bits()? > index_bits {
            return None;
        }
        let stride = i64::try_from(f.alloc_size(ty)?).ok()?;
        match f.as_int(index) {
            Some(number) => offset = offset.checked_add(i128::from(number) * i128::from(stride))?,
            None => variable.push((index, stride)),
        }
    }
    Some((offset, variable))
}

impl Address {
    /// Takes a pointer apart, as far as a few steps show.
    pub fn of(f: &Function, pointer: impl Into<Value>) -> Self {
        let mut address = Self {
            base: pointer.into(),
            indices: Vec::new(),
            offset: 0,
        };
        let Some(bits) = index_bits(f, address.base) else {
            return address;
        };
        for _ in 0..STEP_LIMIT {
            let Some((gep, (offset, indices))) = Gep::of(f, address.base).and_then(|gep| {
                let steps = steps_of(f, &gep)?;
                Some((gep, steps))
            }) else {
                break;
            };
            address.base = gep.base;
            address.offset = address.offset.wrapping_add(offset as i64);
            for (value, scale) in indices {
                address.add_index(
                    f,
                    bits,
                    ScaledIndex {
                        value,
                        is_signed: true,
                        scale,
                    },
                );
            }
        }
        address
    }

    /// Looks through constant sums and products, where no extension stands in the way.
    fn add_index(&mut self, f: &Function, bits: u32, mut index: ScaledIndex) {
        for _ in 0..STEP_LIMIT {
            let Some((inner, added)) = unwrapped(f, bits, index) else {
                break;
            };
            self.offset = self.offset.wrapping_add(added.wrapping_mul(index.scale));
            index = inner;
        }
        self.merge(index);
    }

    fn merge(&mut self, index: ScaledIndex) {
        let is_like =
            |it: &&mut ScaledIndex| (it.value, it.is_signed) == (index.value, index.is_signed);
        match self.indices.iter_mut().find(is_like) {
            Some(like) => like.scale = like.scale.wrapping_add(index.scale),
            None => self.indices.push(index),
        }
        self.indices.retain(|it| it.scale != 0);
    }

    /// How far the other lies past this one.
    pub(super) fn distance_to(mut self, f: &Function, other: &Self) -> Option<Distance> {
        if self.base != other.base {
            return None;
        }
        for &index in &other.indices {
            self.merge(ScaledIndex {
                scale: index.scale.wrapping_neg(),
                ..index
            });
        }
        let twos = self
            .indices
            .iter()
            .map(|index| index.scale.trailing_zeros());
        let period = 1u128 << twos.fold(index_bits(f, self.base)?, u32::min);
        let distance = other.offset.wrapping_sub(self.offset).cast_unsigned();
        Some(Distance {
            remainder: u128::from(distance) % period,
            period,
            is_constant: self.indices.is_empty(),
        })
    }
}

fn index_bits(f: &Function, pointer: Value) -> Option<u32> {
    let bits = f
        .data_layout()
        .index_bits(f.type_of(pointer).address_space()?);
    (bits <= u64::BITS).then_some(bits)
}

/// An index as another one plus a constant.
fn unwrapped(f: &Function, bits: u32, index: ScaledIndex) -> Option<(ScaledIndex, i64)> {
    let inst = index.value.as_inst()?;
    let is_extended = f.type_of(inst).int_bits()? < bits;
    let no_wrap = if index.is_signed {
        Flags::NSW
    } else {
        Flags::NUW
    };
    let is_exact = !is_extended || f.flags(inst).contains(no_wrap);
    let number = |value| {
        if index.is_signed {
            f.as_int(value)
        } else {
            f.as_unsigned(value).map(u64::cast_signed)
        }
    };
    let of = |value| ScaledIndex { value, ..index };
    let scaled = |value, factor: i64| ScaledIndex {
        scale: index.scale.wrapping_mul(factor),
        ..of(value)
    };
    Some(match f.op(inst) {
        Op::Cast {
            opcode: Opcode::SExt,
            value,
            ..
        } if index.is_signed => (of(value), 0),
        Op::Cast {
            opcode: Opcode::ZExt,
            value,
            ..
        } => (
            ScaledIndex {
                is_signed: false,
                ..of(value)
            },
            0,
        ),
        Op::Add { lhs, rhs, .. } if is_exact => (of(lhs), number(rhs)?),
        Op::Or { lhs, rhs, .. } if f.flags(inst).contains(Flags::DISJOINT) => {
            (of(lhs), number(rhs)?)
        }
        Op::Sub { lhs, rhs, .. } if is_exact => (of(lhs), number(rhs)?.wrapping_neg()),
        Op::Mul { lhs, rhs, .. } if is_exact => (scaled(lhs, number(rhs)?), 0),
        Op::Shl { lhs, rhs, .. } if is_exact => (
            scaled(lhs, 1i64.checked_shl(f.as_unsigned(rhs)?.try_into().ok()?)?),
            0,
        ),
        _ => return None,
    })
}
