//! Constants.
//!
//! Small integers, zeros, `undef` and `poison` are encoded in the operand itself; they are nearly
//! all the constants of a function body, and need no table. The rest are interned in the module,
//! each in [one form](canonical), so that equal values have equal handles. No expression is folded.

mod canonical;
mod make;

pub(crate) use canonical::{Extent, SplatSpellings};

use crate::model::float;
use crate::model::function::Header;
use crate::model::handle::{Raw, Tag};
use crate::model::types::TypeId;

use crate::{Flags, Global, Module, Opcode, Predicate, Type, Value};
use bstr::BStr;
use num_bigint::BigInt;

/// What a constant is. Its type is [`Module::type_of`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Constant<'m> {
    /// An integer that fits in 64 bits when read as signed. `i1 true` is -1.
    Int(i64),
    /// Any other integer: its two's complement bytes, lowest first, to be extended by their sign.
    WideInt(&'m [u8]),
    /// A floating-point number, as the bits of its type's format.
    Float(u128),
    /// `null`, `zeroinitializer` or `none`.
    Zero,
    /// `undef`
    Undef,
    /// `poison`
    Poison,
    /// The address of a global.
    Global(Global),
    /// The fields of a struct, or the elements of an array or vector, where no other variant fits.
    Aggregate(&'m [Value]),
    /// An array of `i8` numbers that are not all zero, such as `c"..."`.
    Bytes(&'m BStr),
    /// A vector with this value in every lane, however it was spelt.
    Splat(Value),
    /// An operation on constants.
    Expression(&'m Expression),
    /// The address of a block of this function: see
    /// [`Function::addressed_block`](crate::Function::addressed_block).
    BlockAddress(Global),
    /// `dso_local_equivalent @global`
    DsoLocalEquivalent(Global),
    /// `no_cfi @global`
    NoCfi(Global),
    /// `ptrauth (operands)`
    PtrAuth(&'m [Value]),
    /// Inline assembly, which is only ever called.
    InlineAsm(&'m InlineAsm),
}

/// A constant expression, such as `getelementptr (i8, ptr @table, i64 8)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expression {
    pub(crate) header: Header,
    pub(crate) source_type: Option<Type>,
    pub(crate) operands: Box<[Value]>,
    pub(crate) in_range: InRange,
}

/// The two spellings of a constant `getelementptr`'s `inrange`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum InRange {
    Absent,
    /// `inrange(start, end)`
    Bytes(i64, i64),
    /// Before release 19, the word stands before one operand.
    Operand(usize),
}

impl Expression {
    /// The operation.
    pub fn opcode(&self) -> Opcode {
        self.header.opcode
    }

    /// Flags such as `inbounds` and `nuw`.
    pub fn flags(&self) -> Flags {
        self.header.flags
    }

    /// The predicate of an `icmp` or `fcmp`.
    pub fn predicate(&self) -> Option<Predicate> {
        matches!(self.opcode(), Opcode::ICmp | Opcode::FCmp).then(|| self.header.predicate())
    }

    /// The type that a `getelementptr` indexes.
    pub fn source_type(&self) -> Option<Type> {
        self.source_type
    }

    /// The operands, as for the instruction of the same name.
    pub fn operands(&self) -> &[Value] {
        &self.operands
    }
}

/// `asm sideeffect "text", "constraints"`
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InlineAsm {
    pub(crate) text: Box<[u8]>,
    pub(crate) constraints: Box<[u8]>,
    pub(crate) flags: Flags,
}

impl InlineAsm {
    /// The assembly template.
    pub fn text(&self) -> &BStr {
        BStr::new(&self.text)
    }

    /// The constraint string.
    pub fn constraints(&self) -> &BStr {
        BStr::new(&self.constraints)
    }

    /// Any of `SIDE_EFFECT`, `ALIGN_STACK`, `INTEL_DIALECT` and `UNWIND`.
    pub fn flags(&self) -> Flags {
        self.flags
    }
}

/// A name as written: `%x` or `%7`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum WrittenName {
    Text(Box<[u8]>),
    Number(u32),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum ConstantData {
    Int(i64),
    WideInt(Box<[u8]>),
    /// Two halves, low first: a `u128` would raise the alignment of every entry.
    Float(u64, u64),
    Aggregate(Box<[Value]>),
    Bytes(Box<[u8]>),
    Splat(Value),
    Expression(Box<Expression>),
    /// The name only tells this constant from others. The function's body records which block it
    /// stands for.
    BlockAddress(Global, Box<WrittenName>),
    DsoLocalEquivalent(Global),
    NoCfi(Global),
    PtrAuth(Box<[Value]>),
    InlineAsm(Box<InlineAsm>),
}

/// The payload of a [`Tag::SmallInt`] is a position in this list, above [`SMALL_BITS`] bits of
/// signed value.
const SMALL_TYPES: [Type; 8] = [
    Type::I32,
    Type::I64,
    Type::I8,
    Type::I1,
    Type::I16,
    Type::I128,
    Type::int(24),
    Type::int(48),
];
const SMALL_BITS: u32 = 26;

/// The constants that every type has. The payload of a [`Tag::Uniform`] is one of these above a
/// type.
#[derive(Clone, Copy)]
enum Uniform {
    Zero,
    Undef,
    Poison,
}

const UNIFORM_SHIFT: u32 = 27;
/// In the order of [`Uniform`].
const UNIFORMS: [Constant<'static>; 3] = [Constant::Zero, Constant::Undef, Constant::Poison];

/// The low `bits` of `value`, read as signed.
#[inline]
fn sign_extend(value: i64, bits: u32) -> i64 {
    let spare = i64::BITS.saturating_sub(bits);
    value << spare >> spare
}

impl Raw {
    /// The [`Tag::SmallInt`] of this type and value, if there is one. The value wraps to the width
    /// of the type.
    #[inline]
    pub fn small(ty: Type, value: i64) -> Option<Self> {
        let class = SMALL_TYPES.iter().position(|small| small.id == ty.id)? as u32;
        let value = sign_extend(value, ty.int_bits()?);
        (sign_extend(value, SMALL_BITS) == value).then(|| {
            Self::new(
                Tag::SmallInt,
                class << SMALL_BITS | value as u32 & ((1 << SMALL_BITS) - 1),
            )
        })
    }

    /// The type and value of a [`Tag::SmallInt`].
    #[inline]
    pub fn small_int(self) -> (Type, i64) {
        let ty = SMALL_TYPES[(self.payload() >> SMALL_BITS) as usize];
        (ty, sign_extend(self.0.into(), SMALL_BITS))
    }
}

impl Module {
    #[inline]
    pub(crate) fn value(&self, raw: Raw) -> Value {
        Value {
            owner: self.stamp_of(raw),
            raw,
        }
    }

    /// What `value` is, if it is a constant.
    ///
    /// # Panics
    /// If it is a constant of another module.
    #[inline]
    #[track_caller]
    pub fn constant(&self, value: impl Into<Value>) -> Option<Constant<'_>> {
        let value = value.into();
        if !value.is_constant() {
            return None;
        }
        assert!(self.holds(value), "this constant belongs to another module");
        Some(match value.raw.tag() {
            Tag::SmallInt => Constant::Int(value.raw.small_int().1),
            Tag::Uniform => UNIFORMS[(value.raw.payload() >> UNIFORM_SHIFT) as usize],
            Tag::Global => Constant::Global(value.as_global()?),
            _ => match &self.constants[value.raw.payload()].1 {
                ConstantData::Int(value) => Constant::Int(*value),
                ConstantData::WideInt(bytes) => Constant::WideInt(bytes),
                ConstantData::Float(low, high) => {
                    Constant::Float(u128::from(*high) << 64 | u128::from(*low))
                }
                ConstantData::Aggregate(elements) => Constant::Aggregate(elements),
                ConstantData::Bytes(bytes) => Constant::Bytes(BStr::new(bytes)),
                ConstantData::Splat(element) => Constant::Splat(*element),
                ConstantData::Expression(expression) => Constant::Expression(expression),
                ConstantData::BlockAddress(function, _) => Constant::BlockAddress(*function),
                ConstantData::DsoLocalEquivalent(global) => Constant::DsoLocalEquivalent(*global),
                ConstantData::NoCfi(global) => Constant::NoCfi(*global),
                ConstantData::PtrAuth(operands) => Constant::PtrAuth(operands),
                ConstantData::InlineAsm(asm) => Constant::InlineAsm(asm),
            },
        })
    }

    /// The constants that a constant is directly made of. A global is made of none.
    #[track_caller]
    pub fn constant_operands(&self, value: impl Into<Value>) -> impl Iterator<Item = Value> + '_ {
        let (one, many): (Option<Value>, &[Value]) = match self.constant(value) {
            Some(Constant::Aggregate(operands) | Constant::PtrAuth(operands)) => (None, operands),
            Some(Constant::Expression(expression)) => (None, &expression.operands),
            Some(Constant::Splat(element)) => (Some(element), &[]),
            Some(
                Constant::BlockAddress(global)
                | Constant::DsoLocalEquivalent(global)
                | Constant::NoCfi(global),
            ) => (Some(global.into()), &[]),
            _ => (None, &[]),
        };
        one.into_iter().chain(many.iter().copied())
    }

    /// The type of a constant, global or metadata. [`Function::type_of`](crate::Function::type_of)
    /// knows all values.
    ///
    /// # Panics
    /// If the value belongs to a function or to another module.
    #[inline]
    #[track_caller]
    pub fn type_of(&self, value: impl Into<Value>) -> Type {
        let value = value.into();
        assert!(
            self.holds(value),
            "this value belongs to a function, or to another module"
        );
        self.type_of_raw(value.raw)
    }

    #[inline]
    pub(crate) fn type_of_raw(&self, raw: Raw) -> Type {
        match raw.tag() {
            Tag::SmallInt => raw.small_int().0,
            Tag::Uniform => self.ty(TypeId(raw.payload() & ((1 << UNIFORM_SHIFT) - 1))),
            Tag::Global => Type::pointer(self.globals.slot(raw.payload()).info.address_space),
            Tag::Constant => self.ty(self.constants[raw.payload()].0),
            Tag::Metadata => Type::METADATA,
            Tag::Inst | Tag::Argument | Tag::Block => {
                unreachable!("a local value has no type outside its function")
            }
        }
    }

    /// Whether a value is this integer, or a vector with it in every lane. The number may be meant
    /// as signed or as unsigned, but must fit the width.
    ///
    /// ```
    /// use irpipe::{Module, Type};
    ///
    /// let module = Module::new();
    /// let ones = module.int(module.vector_type(Type::I8, 4)?, -1);
    /// assert!(module.equals_int(ones, -1) && module.equals_int(ones, 255));
    /// assert!(module.equals_int(module.bool(true), 1));
    /// assert!(!module.equals_int(module.int(Type::I8, 0), 256));
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn equals_int(&self, value: impl Into<Value>, number: i64) -> bool {
        let value = value.into();
        match self.constant(value) {
            Some(Constant::Int(signed)) => {
                signed == number || number > 0 && self.as_unsigned(value) == Some(number as u64)
            }
            Some(Constant::Splat(lane)) => self.equals_int(lane, number),
            Some(Constant::Zero) => number == 0 && self.scalar_type(self.type_of(value)).is_int(),
            _ => false,
        }
    }

    /// A scalar integer constant read as signed, if it is one and fits. So `i1 true` is -1. To look
    /// for one number, use [`equals_int`](Self::equals_int).
    #[inline]
    #[track_caller]
    pub fn as_int(&self, value: impl Into<Value>) -> Option<i64> {
        match self.constant(value)? {
            Constant::Int(value) => Some(value),
            _ => None,
        }
    }

    /// The truth of an `i1` constant.
    ///
    /// ```
    /// let module = irpipe::Module::new();
    /// assert_eq!(module.as_bool(module.bool(true)), Some(true));
    /// assert_eq!(module.as_int(module.bool(true)), Some(-1));
    /// ```
    #[track_caller]
    pub fn as_bool(&self, value: impl Into<Value>) -> Option<bool> {
        let value = value.into();
        let number = self.as_int(value)?;
        (self.type_of(value) == Type::I1).then_some(number != 0)
    }

    /// An integer constant read as unsigned, if it is one and fits.
    #[track_caller]
    pub fn as_unsigned(&self, value: impl Into<Value>) -> Option<u64> {
        let value = value.into();
        match self.constant(value)? {
            Constant::Int(signed) => match self.type_of(value).int_bits()? {
                bits @ ..=64 => Some(signed as u64 & (u64::MAX >> (64 - bits))),
                _ => signed.try_into().ok(),
            },
            Constant::WideInt(bytes) => BigInt::from_signed_bytes_le(bytes).try_into().ok(),
            _ => None,
        }
    }

    /// An integer constant of any width, read as signed.
    pub(crate) fn as_big_int(&self, value: Value) -> Option<BigInt> {
        match self.constant(value)? {
            Constant::Int(value) => Some(value.into()),
            Constant::WideInt(bytes) => Some(BigInt::from_signed_bytes_le(bytes)),
            _ => None,
        }
    }

    /// A floating-point constant, rounded to the nearest `f64`.
    #[track_caller]
    pub fn as_float(&self, value: impl Into<Value>) -> Option<f64> {
        let value = value.into();
        let Constant::Float(bits) = self.constant(value)? else {
            return None;
        };
        Some(float::to_f64(self.type_of(value).float_kind()?, bits))
    }
}
