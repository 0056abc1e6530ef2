//! Values at run time, and their types.
//!
//! A scalar is a known-bits value: `and i8 undef, 15` has four bits that are known to be zero, and
//! four that are not known. Its [`Definedness`] says in what sense those are not known.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use irpipe_ir::internal;
use irpipe_ir::semantics::fold::Integer;
use irpipe_ir::{FloatKind, Module, Type, TypeKind};

use super::memory::ObjectId;
use super::{Result, not_modelled};

/// How little is known of a value, in rising order, so that a result takes the maximum of its
/// operands'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Definedness {
    Known,
    /// The unknown bits have one value, but LLVM does not say which: a frozen `undef`, a NaN's
    /// payload, a stack address.
    Arbitrary,
    /// The unknown bits may differ at each use.
    Undef,
    Poison,
}

/// The machine's number for the instruction that made a poison value; zero if none did, as for an
/// argument.
///
/// It serves messages only, so all origins are equal.
#[derive(Clone, Copy, Debug, Eq)]
pub(super) struct Origin(pub u16);

impl Origin {
    pub const NONE: Self = Self(0);

    pub fn is_none(self) -> bool {
        self.0 == 0
    }
}

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Hash for Origin {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// A scalar of up to 64 bits that are all known, as nearly all are.
#[derive(Clone, Copy)]
pub(super) struct Word {
    pub bits: u64,
    pub object: ObjectId,
}

impl Word {
    #[inline]
    pub fn number(bits: u64) -> Self {
        Self {
            bits,
            object: ObjectId::NONE,
        }
    }
}

impl From<Word> for Scalar {
    #[inline]
    fn from(word: Word) -> Self {
        Self::pointer(word.bits, word.object)
    }
}

/// An integer, a float's bits, or an address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Scalar {
    /// Unsigned, and zero in each bit that is unknown.
    pub bits: Integer,
    /// The mask of the unknown bits. Most values have none, and stay small by that.
    unknown: Option<Rc<Integer>>,
    pub definedness: Definedness,
    /// Its provenance: what a pointer may access, or what an integer is an address in.
    pub object: ObjectId,
    pub origin: Origin,
}

impl Scalar {
    pub const POISON: Self = Self {
        bits: Integer::ZERO,
        unknown: None,
        definedness: Definedness::Poison,
        object: ObjectId::NONE,
        origin: Origin::NONE,
    };

    pub fn poison_from(origin: Origin) -> Self {
        Self {
            origin,
            ..Self::POISON
        }
    }

    #[inline]
    pub fn new(bits: impl Into<Integer>) -> Self {
        Self::pointer(bits, ObjectId::NONE)
    }

    #[inline]
    pub fn pointer(address: impl Into<Integer>, object: ObjectId) -> Self {
        Self {
            bits: address.into(),
            unknown: None,
            definedness: Definedness::Known,
            object,
            origin: Origin::NONE,
        }
    }

    /// A value that is known only outside the mask `unknown`.
    #[inline]
    pub fn partly_known(bits: Integer, unknown: Integer, definedness: Definedness) -> Self {
        if definedness == Definedness::Poison {
            return Self::POISON;
        }
        if unknown.is_zero() {
            return Self::new(bits);
        }
        Self {
            bits: bits.without(&unknown),
            unknown: Some(Rc::new(unknown)),
            definedness,
            object: ObjectId::NONE,
            origin: Origin::NONE,
        }
    }

    /// A value of this width of which no bit is known.
    pub fn unknown(width: u32, definedness: Definedness) -> Self {
        Self::partly_known(Integer::ZERO, Integer::ones(width), definedness)
    }

    #[inline]
    pub fn unknown_bits(&self) -> &Integer {
        self.unknown.as_deref().unwrap_or(const { &Integer::ZERO })
    }

    /// The bits that are set or may be, which is also the largest unsigned value that it may have.
    pub fn possible_bits(&self) -> Integer {
        &self.bits | self.unknown_bits()
    }

    #[inline]
    pub fn is_known(&self) -> bool {
        self.definedness == Definedness::Known
    }

    #[inline]
    pub fn is_poison(&self) -> bool {
        self.definedness == Definedness::Poison
    }

    pub fn is_null(&self) -> bool {
        self.is_known() && self.bits.is_zero()
    }

    /// Applies an operation that only moves bits, such as a shift, to the value and to its mask.
    #[inline]
    pub fn rearranged(&self, operation: impl Fn(&Integer) -> Integer) -> Self {
        if self.is_known() {
            Self::new(operation(&self.bits))
        } else {
            Self::partly_known(
                operation(&self.bits),
                operation(self.unknown_bits()),
                self.definedness,
            )
        }
    }

    /// A value that may be either of two, by a choice of this definedness.
    pub fn either(&self, other: &Self, choice: Definedness) -> Self {
        if self == other {
            return self.clone();
        }
        let differing = &self.bits ^ &other.bits;
        let unknown = &(self.unknown_bits() | other.unknown_bits()) | &differing;
        Self::partly_known(
            self.bits.clone(),
            unknown,
            choice.max(self.definedness).max(other.definedness),
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum RuntimeValue {
    Scalar(Scalar),
    /// A vector, array or struct.
    List(Rc<[RuntimeValue]>),
}

impl From<Scalar> for RuntimeValue {
    #[inline]
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl FromIterator<RuntimeValue> for RuntimeValue {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        Self::List(parts.into_iter().collect())
    }
}

impl RuntimeValue {
    pub const POISON: Self = Self::Scalar(Scalar::POISON);
    /// Stands for the result of what has none.
    pub const VOID: Self = Self::POISON;

    pub fn int(bits: impl Into<Integer>) -> Self {
        Scalar::new(bits).into()
    }

    /// The scalar that it is. A list has none, and gives poison.
    #[inline]
    pub fn scalar(&self) -> &Scalar {
        match self {
            Self::Scalar(scalar) => scalar,
            Self::List(_) => const { &Scalar::POISON },
        }
    }

    /// The value, if it is a scalar that is all known. Its type must be no wider than a word.
    #[inline]
    pub fn as_word(&self) -> Option<Word> {
        match *self {
            Self::Scalar(Scalar {
                bits: Integer::Small(bits),
                definedness: Definedness::Known,
                object,
                ..
            }) => Some(Word {
                bits: bits as u64,
                object,
            }),
            _ => None,
        }
    }

    /// The first scalar in it that is poison.
    pub fn first_poison(&self) -> Option<&Scalar> {
        match self {
            Self::Scalar(scalar) => scalar.is_poison().then_some(scalar),
            Self::List(parts) => parts.iter().find_map(Self::first_poison),
        }
    }

    /// A copy in which all poison that had no origin has this one.
    pub fn with_origin(&self, origin: Origin) -> Self {
        match self {
            Self::Scalar(scalar) if scalar.is_poison() && scalar.origin.is_none() => {
                Scalar::poison_from(origin).into()
            }
            Self::Scalar(_) => self.clone(),
            Self::List(parts) => parts.iter().map(|part| part.with_origin(origin)).collect(),
        }
    }

    /// The elements of a list. A scalar is its own only part.
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::List(parts) => parts,
            Self::Scalar(_) => std::slice::from_ref(self),
        }
    }

    /// That of its least defined part.
    pub fn definedness(&self) -> Definedness {
        match self {
            Self::Scalar(scalar) => scalar.definedness,
            Self::List(parts) => parts
                .iter()
                .map(Self::definedness)
                .max()
                .unwrap_or(Definedness::Known),
        }
    }

    /// A copy with `member` in the place that the indices lead to.
    pub fn with_member(&self, path: &[u32], member: &Self) -> Self {
        let Some((&first, rest)) = path.split_first() else {
            return member.clone();
        };
        let parts = self.parts().iter().zip(0..);
        parts
            .map(|(part, index)| {
                if index == first {
                    part.with_member(rest, member)
                } else {
                    part.clone()
                }
            })
            .collect()
    }
}

/// An operand or argument.
#[derive(Clone)]
pub(super) struct TypedValue {
    pub ty: Type,
    pub value: RuntimeValue,
}

impl TypedValue {
    pub fn new(ty: Type, value: RuntimeValue) -> Self {
        Self { ty, value }
    }

    pub fn scalar(&self) -> &Scalar {
        self.value.scalar()
    }
}

/// What the interpreter needs of a type. Unlike a [`Type`], it means the same in the two modules of
/// a comparison.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum RuntimeType {
    Void,
    Int(u32),
    Float(FloatKind),
    Pointer(u32),
    /// So many lanes, packed bit against bit.
    Vector(Rc<RuntimeType>, u32),
    /// An array or struct, with its size in bytes.
    Aggregate(u64, Rc<[Member]>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Member {
    pub offset: u64,
    pub ty: RuntimeType,
}

/// Bounds on one value. Memory can hold larger arrays.
const MOST_BITS: u32 = 1 << 16;
const MOST_PARTS: u64 = 1 << 16;
const DEEPEST_NESTING: u32 = 64;

impl RuntimeType {
    pub fn of(module: &Module, ty: Type) -> Result<Self> {
        let mut parts_left = MOST_PARTS;
        Self::build(module, ty, DEEPEST_NESTING, &mut parts_left)
            .ok_or_else(|| not_modelled("a scalable, opaque or very large type"))
    }

    fn of_scalar(module: &Module, ty: Type) -> Option<Self> {
        if let Some(bits) = internal::plain_bits(ty) {
            return (bits <= MOST_BITS).then_some(Self::Int(bits));
        }
        if let Some(space) = ty.address_space() {
            return Some(Self::Pointer(module.data_layout().pointer_bits(space)));
        }
        if ty == Type::VOID {
            Some(Self::Void)
        } else {
            ty.float_kind().map(Self::Float)
        }
    }

    fn build(module: &Module, ty: Type, depth_left: u32, parts_left: &mut u64) -> Option<Self> {
        let depth_left = depth_left.checked_sub(1)?;
        *parts_left = parts_left.checked_sub(1)?;
        let mut member = |offset, ty| {
            Some(Member {
                offset,
                ty: Self::build(module, ty, depth_left, parts_left)?,
            })
        };
        let members: Option<Rc<[Member]>> = match module.type_kind(ty) {
            TypeKind::Array { element, length } => {
                let stride = module.alloc_size(element)?;
                (0..length)
                    .map(|index| member(index.checked_mul(stride)?, element))
                    .collect()
            }
            TypeKind::Struct { fields, .. } => {
                let fields = fields.iter().enumerate();
                fields
                    .map(|(index, &field)| member(module.field_offset(ty, index)?, field))
                    .collect()
            }
            TypeKind::Vector {
                element,
                length,
                scalable: false,
            } => {
                *parts_left = parts_left.checked_sub(length.into())?;
                let lane = Self::of_scalar(module, element)?;
                let fits = lane.bits().checked_mul(length)? <= MOST_BITS;
                return fits.then(|| Self::Vector(Rc::new(lane), length));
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
        match self {
            Self::Aggregate(size, _) => *size,
            _ => self.bits().div_ceil(8).into(),
        }
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self, Self::Pointer(_))
    }

    /// The element of a vector. Any other type is its own lane.
    #[inline]
    pub fn lane(&self) -> &Self {
        match self {
            Self::Vector(lane, _) => lane,
            _ => self,
        }
    }

    pub fn part(&self, index: usize) -> &Self {
        match self {
            Self::Aggregate(_, members) => &members[index].ty,
            _ => self.lane(),
        }
    }

    /// A value of this type, from a function that makes each scalar.
    pub fn fill(&self, make: &mut dyn FnMut(&Self) -> Result<Scalar>) -> Result<RuntimeValue> {
        match self {
            Self::Void => Ok(RuntimeValue::VOID),
            Self::Vector(lane, length) => (0..*length).map(|_| lane.fill(make)).collect(),
            Self::Aggregate(_, members) => {
                members.iter().map(|member| member.ty.fill(make)).collect()
            }
            Self::Int(_) | Self::Float(_) | Self::Pointer(_) => {
                make(self).map(RuntimeValue::Scalar)
            }
        }
    }

    /// Applies a function to each scalar of a value of this type.
    pub fn map(
        &self,
        value: &RuntimeValue,
        change: &mut dyn FnMut(&Self, &Scalar) -> Result<Scalar>,
    ) -> Result<RuntimeValue> {
        match value {
            RuntimeValue::Scalar(scalar) => change(self, scalar).map(RuntimeValue::Scalar),
            RuntimeValue::List(parts) => parts
                .iter()
                .enumerate()
                .map(|(index, part)| self.part(index).map(part, change))
                .collect(),
        }
    }
}
