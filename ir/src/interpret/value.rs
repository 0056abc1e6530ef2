//! Run-time values, and their shapes.

use super::memory::ObjectId;
use super::word::Word;
use super::{Step, unknown};
use crate::{FloatKind, Module, Type, TypeKind};
use std::rc::Rc;

/// How little is known of a value, in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum State {
    Known,
    /// The loose bits have one value, but LLVM does not say which: a frozen `undef`, a NaN's payload, a stack address.
    Arbitrary,
    /// The loose bits may differ at each use.
    Undef,
    Poison,
}

/// An integer, a float's bits, or an address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Scalar {
    /// Unsigned, and zero wherever `loose` is set.
    pub bits: Word,
    loose: Option<Rc<Word>>,
    pub state: State,
    /// What a pointer may access, or what an integer is an address in.
    pub object: ObjectId,
}

impl Scalar {
    pub const POISON: Self = Self {
        bits: Word::ZERO,
        loose: None,
        state: State::Poison,
        object: ObjectId::NONE,
    };

    #[inline]
    pub fn new(bits: impl Into<Word>) -> Self {
        Self::pointer(bits, ObjectId::NONE)
    }

    #[inline]
    pub fn pointer(address: impl Into<Word>, object: ObjectId) -> Self {
        Self {
            bits: address.into(),
            loose: None,
            state: State::Known,
            object,
        }
    }

    /// A value whose `loose` bits are in `state`.
    #[inline]
    pub fn partly(bits: Word, loose: Word, state: State) -> Self {
        match state {
            State::Poison => Self::POISON,
            _ if loose.is_zero() => Self::new(bits),
            _ => Self {
                bits: &bits & &!&loose,
                loose: Some(Rc::new(loose)),
                state,
                object: ObjectId::NONE,
            },
        }
    }

    /// A value of which no bit is known.
    pub fn wholly(bits: u32, state: State) -> Self {
        Self::partly(Word::ZERO, Word::ones(bits), state)
    }

    #[inline]
    pub fn loose(&self) -> &Word {
        self.loose.as_deref().unwrap_or(const { &Word::ZERO })
    }

    #[inline]
    pub fn is_known(&self) -> bool {
        self.state == State::Known
    }

    #[inline]
    pub fn is_poison(&self) -> bool {
        self.state == State::Poison
    }

    /// Applies an operation that only moves bits.
    #[inline]
    pub fn rearranged(&self, operation: impl Fn(&Word) -> Word) -> Self {
        if self.is_known() {
            Self::new(operation(&self.bits))
        } else {
            Self::partly(operation(&self.bits), operation(self.loose()), self.state)
        }
    }

    /// A value that may be either of two.
    pub fn either(&self, other: &Self, state: State) -> Self {
        if self == other {
            return self.clone();
        }
        let loose = &(self.loose() | other.loose()) | &(&self.bits ^ &other.bits);
        Self::partly(
            self.bits.clone(),
            loose,
            state.max(self.state).max(other.state),
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Val {
    Scalar(Scalar),
    /// A vector, array or struct.
    List(Rc<[Val]>),
}

impl From<Scalar> for Val {
    #[inline]
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl Val {
    /// Stands for the result of what has none.
    pub const NOTHING: Self = Self::Scalar(Scalar::POISON);

    pub fn int(bits: impl Into<Word>) -> Self {
        Scalar::new(bits).into()
    }

    #[inline]
    pub fn scalar(&self) -> &Scalar {
        match self {
            Self::Scalar(scalar) => scalar,
            Self::List(_) => const { &Scalar::POISON },
        }
    }

    pub fn parts(&self) -> &[Self] {
        match self {
            Self::List(parts) => parts,
            Self::Scalar(_) => std::slice::from_ref(self),
        }
    }

    /// The state of its worst part.
    pub fn state(&self) -> State {
        match self {
            Self::Scalar(scalar) => scalar.state,
            Self::List(parts) => parts.iter().map(Self::state).max().unwrap_or(State::Known),
        }
    }
}

/// What the interpreter needs of a type. Shapes of two modules can be compared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Void,
    Int(u32),
    Float(FloatKind),
    Pointer(u32),
    /// Lanes, packed bit against bit.
    Vector(Rc<Shape>, u32),
    /// An array or struct: its size, and each member with its offset.
    Aggregate(u64, Rc<[(u64, Shape)]>),
}

impl Shape {
    /// Bounds on one value. Memory can hold larger arrays.
    const LARGEST_BITS: u32 = 1 << 16;
    const MOST_PARTS: u64 = 1 << 16;

    #[inline]
    pub fn of_scalar(module: &Module, ty: Type) -> Option<Self> {
        match ty.int_bits().or(ty.byte_bits()) {
            Some(bits) => (bits <= Self::LARGEST_BITS).then_some(Self::Int(bits)),
            None if ty == Type::VOID => Some(Self::Void),
            None => ty
                .address_space()
                .map(|space| Self::Pointer(module.layout.pointer_bits(space)))
                .or(ty.float_kind().map(Self::Float)),
        }
    }

    pub fn of(module: &Module, ty: Type) -> Step<Self> {
        let mut budget = Self::MOST_PARTS;
        Self::build(module, ty, 64, &mut budget)
            .ok_or_else(|| unknown("a scalable, opaque or very large type"))
    }

    fn build(module: &Module, ty: Type, depth: u32, budget: &mut u64) -> Option<Self> {
        let depth = depth.checked_sub(1)?;
        *budget = budget.checked_sub(1)?;
        let members: Option<Rc<[_]>> = match module.type_kind(ty) {
            TypeKind::Vector {
                element,
                length,
                scalable: false,
            } => {
                *budget = budget.checked_sub(length.into())?;
                let lane = Self::of_scalar(module, element)?;
                return (lane.bits().checked_mul(length)? <= Self::LARGEST_BITS)
                    .then(|| Self::Vector(Rc::new(lane), length));
            }
            TypeKind::Array { element, length } => {
                let stride = module.alloc_size(element)?;
                (0..length)
                    .map(|at| {
                        Some((
                            at.checked_mul(stride)?,
                            Self::build(module, element, depth, budget)?,
                        ))
                    })
                    .collect()
            }
            TypeKind::Struct { fields, .. } => {
                let member = |(at, &field)| {
                    Some((
                        module.field_offset(ty, at)?,
                        Self::build(module, field, depth, budget)?,
                    ))
                };
                fields.iter().enumerate().map(member).collect()
            }
            _ => return Self::of_scalar(module, ty),
        };
        Some(Self::Aggregate(module.store_size(ty)?, members?))
    }

    /// The width of a scalar or of a whole vector.
    #[inline]
    pub fn bits(&self) -> u32 {
        match self {
            Self::Int(bits) | Self::Pointer(bits) => *bits,
            Self::Float(kind) => kind.bits(),
            Self::Vector(lane, length) => lane.bits() * length,
            Self::Void | Self::Aggregate(..) => 0,
        }
    }

    /// The bytes that a store writes.
    #[inline]
    pub fn size(&self) -> u64 {
        if let Self::Aggregate(size, _) = self {
            *size
        } else {
            self.bits().div_ceil(8).into()
        }
    }

    #[inline]
    pub fn lane(&self) -> &Self {
        if let Self::Vector(lane, _) = self {
            lane
        } else {
            self
        }
    }

    pub fn part(&self, at: usize) -> &Self {
        if let Self::Aggregate(_, members) = self {
            &members[at].1
        } else {
            self.lane()
        }
    }

    /// A value of this shape, from a function that makes each scalar.
    pub fn fill(&self, make: &mut dyn FnMut(&Self) -> Step<Scalar>) -> Step<Val> {
        match self {
            Self::Void => Ok(Val::NOTHING),
            Self::Vector(lane, length) => (0..*length)
                .map(|_| lane.fill(make))
                .collect::<Step<_>>()
                .map(Val::List),
            Self::Aggregate(_, members) => members
                .iter()
                .map(|member| member.1.fill(make))
                .collect::<Step<_>>()
                .map(Val::List),
            _ => make(self).map(Val::Scalar),
        }
    }

    /// Applies a function to each scalar of a value of this shape.
    pub fn map(
        &self,
        value: &Val,
        change: &mut dyn FnMut(&Self, &Scalar) -> Step<Scalar>,
    ) -> Step<Val> {
        match value {
            Val::Scalar(scalar) => change(self, scalar).map(Val::Scalar),
            Val::List(parts) => parts
                .iter()
                .enumerate()
                .map(|(at, part)| self.part(at).map(part, change))
                .collect::<Step<_>>()
                .map(Val::List),
        }
    }
}
