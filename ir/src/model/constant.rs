//! Constants.
//!
//! Small integers, zeros, `undef` and `poison` are encoded in the operand itself; they are nearly all the constants of
//! a function body, and need no table. The rest are interned in the module. Nothing is ever folded: a constant is kept
//! as it was written.

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::float;
use crate::model::function::Header;
use crate::model::handle::{Raw, Tag};
use crate::model::types::TypeId;
use crate::model::{release, typing};
use crate::{Flags, Global, Module, Opcode, Predicate, Type, TypeKind, Value};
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
    /// The fields of a struct, or the elements of an array or vector.
    Aggregate(&'m [Value]),
    /// `c"..."`
    Bytes(&'m BStr),
    /// A vector with this value in every lane.
    Splat(Value),
    /// An operation on constants.
    Expression(&'m Expression),
    /// The address of a block of this function: see [`Function::addressed_block`](crate::Function::addressed_block).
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
    /// The name only tells this constant from others. The function's body records which block it stands for.
    BlockAddress(Global, Box<WrittenName>),
    DsoLocalEquivalent(Global),
    NoCfi(Global),
    PtrAuth(Box<[Value]>),
    InlineAsm(Box<InlineAsm>),
}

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
const UNIFORM_SHIFT: u32 = 27;
const UNIFORMS: [Constant<'static>; 3] = [Constant::Zero, Constant::Undef, Constant::Poison];

impl Raw {
    /// The [`Tag::SmallInt`] of this type and value, if there is one. The value wraps to the width of the type.
    #[inline(always)]
    pub fn small(ty: Type, value: i64) -> Option<Self> {
        let class = SMALL_TYPES.iter().position(|small| small.id == ty.id)? as u32;
        let spare = 64 - ty.int_bits()?.min(64);
        let value = value << spare >> spare;
        (value << (64 - SMALL_BITS) >> (64 - SMALL_BITS) == value).then(|| {
            Self::new(
                Tag::SmallInt,
                class << SMALL_BITS | value as u32 & ((1 << SMALL_BITS) - 1),
            )
        })
    }

    /// The type and value of a [`Tag::SmallInt`].
    #[inline]
    pub fn small_int(self) -> (Type, i64) {
        let value = (self.0 << (32 - SMALL_BITS)) as i32 >> (32 - SMALL_BITS);
        (
            SMALL_TYPES[(self.payload() >> SMALL_BITS) as usize],
            value.into(),
        )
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

    pub(crate) fn intern_constant(&self, ty: Type, data: ConstantData) -> Value {
        self.value(Raw::new(
            Tag::Constant,
            self.constants.intern((ty.id, data)),
        ))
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

    /// The type of a constant, global or metadata. [`Function::type_of`](crate::Function::type_of) knows all values.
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

    /// An integer constant read as signed, if it is one and fits. So `i1 true` is -1: test a condition with
    /// [`as_bool`](Self::as_bool).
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
    /// let module = irpipe_ir::Module::new();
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

    /// An integer constant, wrapped to the width of `ty`. For a vector type it is in every lane.
    ///
    /// # Panics
    /// If `ty` is neither an integer type nor a vector of them.
    #[inline]
    #[track_caller]
    pub fn int(&self, ty: Type, value: i64) -> Value {
        let Some(bits) = ty.int_bits().or(ty.byte_bits()) else {
            let element = self.scalar_type(ty);
            assert!(
                element != ty,
                "an integer constant cannot have the type {}",
                self.display_type(ty)
            );
            return self.splat_of(ty, self.int(element, value));
        };
        let spare = 64 - bits.min(64);
        match Raw::small(ty, value) {
            Some(small) => self.value(small),
            None => self.intern_constant(ty, ConstantData::Int(value << spare >> spare)),
        }
    }

    /// An integer constant of any width from its two's complement bytes, lowest first, wrapped to the width of `ty`.
    ///
    /// # Panics
    /// If `ty` is not an integer type.
    #[track_caller]
    pub fn wide_int(&self, ty: Type, bytes: &[u8]) -> Value {
        self.big_int(ty, BigInt::from_signed_bytes_le(bytes))
    }

    #[track_caller]
    pub(crate) fn big_int(&self, ty: Type, mut value: BigInt) -> Value {
        let bits = ty
            .int_bits()
            .or(ty.byte_bits())
            .expect("an integer constant needs an integer type");
        if value.bits() >= bits.into() {
            let modulus = BigInt::from(1) << bits;
            value &= &modulus - 1;
            if value.bit((bits - 1).into()) {
                value -= modulus;
            }
        }
        match i64::try_from(&value) {
            Ok(value) => self.int(ty, value),
            Err(_) => {
                self.intern_constant(ty, ConstantData::WideInt(value.to_signed_bytes_le().into()))
            }
        }
    }

    /// `i1 true` or `i1 false`.
    pub fn bool(&self, value: bool) -> Value {
        self.int(Type::I1, value.into())
    }

    /// The floating-point constant nearest to `value`. For a vector type it is in every lane.
    ///
    /// # Panics
    /// If `ty` is neither a floating-point type nor a vector of them.
    #[track_caller]
    pub fn float(&self, ty: Type, value: f64) -> Value {
        let element = self.scalar_type(ty);
        let Some(kind) = element.float_kind() else {
            panic!(
                "a floating-point constant cannot have the type {}",
                self.display_type(ty)
            )
        };
        let scalar = self.float_from_bits(element, float::from_f64(kind, value));
        if element == ty {
            scalar
        } else {
            self.splat_of(ty, scalar)
        }
    }

    /// The floating-point constant with this bit pattern.
    ///
    /// # Panics
    /// If `ty` is not a floating-point type.
    #[track_caller]
    pub fn float_from_bits(&self, ty: Type, bits: u128) -> Value {
        let kind = ty
            .float_kind()
            .expect("a floating-point constant needs a floating-point type");
        let bits = bits & (u128::MAX >> (128 - kind.bits()));
        self.intern_constant(ty, ConstantData::Float(bits as u64, (bits >> 64) as u64))
    }

    /// Releases before 18 have no `splat`, so for them every lane is listed.
    pub(crate) fn splat_of(&self, ty: Type, element: Value) -> Value {
        match self.vector_shape(ty) {
            _ if element == self.zero(self.scalar_type(ty)) => self.zero(ty),
            Some((length, false)) if self.release() < release::SPLATS => self.intern_constant(
                ty,
                ConstantData::Aggregate(vec![element; length as usize].into()),
            ),
            _ => self.intern_constant(ty, ConstantData::Splat(element)),
        }
    }

    #[inline]
    #[track_caller]
    fn uniform(&self, ty: Type, which: u32) -> Value {
        assert!(
            self.check_type(ty).is_ok(),
            "this type belongs to another module"
        );
        self.value(Raw::new(Tag::Uniform, which << UNIFORM_SHIFT | ty.id.0))
    }

    /// The zero of any type: `0`, `0.0`, `null`, `zeroinitializer` or `none`.
    #[inline]
    #[track_caller]
    pub fn zero(&self, ty: Type) -> Value {
        match self.type_kind(ty) {
            TypeKind::Int(_) | TypeKind::Byte(_) => self.int(ty, 0),
            TypeKind::Float(_) => self.float_from_bits(ty, 0),
            _ => self.uniform(ty, 0),
        }
    }

    /// `undef`
    #[inline]
    #[track_caller]
    pub fn undef(&self, ty: Type) -> Value {
        self.uniform(ty, 1)
    }

    /// `poison`
    #[inline]
    #[track_caller]
    pub fn poison(&self, ty: Type) -> Value {
        self.uniform(ty, 2)
    }

    /// `c"..."`: an array of exactly these bytes, with no terminator added.
    pub fn bytes(&self, bytes: impl AsRef<[u8]>) -> Value {
        let bytes = bytes.as_ref();
        let ty = self.intern_type(TypeKind::Array {
            element: Type::I8,
            length: bytes.len() as u64,
        });
        self.intern_constant(ty, ConstantData::Bytes(bytes.into()))
    }

    /// A constant struct, array or vector of type `ty`.
    #[track_caller]
    pub fn aggregate(&self, ty: Type, elements: &[Value]) -> Result<Value> {
        self.check_type(ty)?;
        for &element in elements {
            self.check_constant(element)?;
        }
        match typing::aggregate_fault(
            self,
            ty,
            elements.iter().map(|&element| self.type_of(element)),
        ) {
            Some(fault) => Err(Diagnostic::error(Code::TypeMismatch, fault).called_here()),
            None => Ok(self.intern_constant(ty, ConstantData::Aggregate(elements.into()))),
        }
    }

    /// `getelementptr flags (source, base, indices)` as a constant.
    #[track_caller]
    pub fn constant_gep(
        &self,
        flags: Flags,
        source: Type,
        base: Value,
        indices: &[Value],
    ) -> Result<Value> {
        self.check_type(source)?;
        let header = Header {
            flags,
            detail: source.id.0,
            ..Header::new(Opcode::GetElementPtr, Type::VOID)
        };
        self.expression(
            header,
            Some(source),
            [base].iter().chain(indices).copied().collect(),
        )
    }

    /// A cast, such as `ptrtoint (ptr @g to i64)`, as a constant.
    #[track_caller]
    pub fn constant_cast(&self, opcode: Opcode, value: Value, to: Type) -> Result<Value> {
        self.check_type(to)?;
        self.expression(Header::new(opcode, to), None, [value].into())
    }

    /// `add`, `sub` or `xor` of two constants, as a constant.
    #[track_caller]
    pub fn constant_binary(&self, opcode: Opcode, lhs: Value, rhs: Value) -> Result<Value> {
        self.expression(Header::new(opcode, Type::VOID), None, [lhs, rhs].into())
    }

    #[track_caller]
    fn expression(
        &self,
        mut header: Header,
        source_type: Option<Type>,
        operands: Box<[Value]>,
    ) -> Result<Value> {
        for &operand in &operands {
            self.check_constant(operand)?;
        }
        let opcode = header.opcode;
        let fits = source_type.is_some()
            || if operands.len() == 1 {
                opcode.is_cast()
            } else {
                opcode.is_binary()
            };
        if !fits || !opcode.is_constant_in(self.release()) {
            let message = format!(
                "LLVM {} has no such `{opcode}` constant expression",
                self.release()
            );
            return Err(Diagnostic::error(Code::InvalidConstant, message)
                .help("use an instruction")
                .called_here());
        }
        let raw: Vec<Raw> = operands.iter().map(|operand| operand.raw).collect();
        let ty = match typing::result_type(
            self,
            &header,
            &raw,
            |at| self.type_of(operands[at]),
            Type::VOID,
        ) {
            Ok(ty) => ty,
            Err(mismatch) => {
                return Err(mismatch
                    .diagnostic(opcode, |at| self.display(operands[at]))
                    .called_here());
            }
        };
        header.ty = ty.id;
        let expression = Expression {
            header,
            source_type,
            operands,
            in_range: InRange::Absent,
        };
        Ok(self.intern_constant(ty, ConstantData::Expression(Box::new(expression))))
    }

    /// Inline assembly, to be given to a call with an explicit function type.
    pub fn inline_asm(
        &self,
        text: impl AsRef<[u8]>,
        constraints: impl AsRef<[u8]>,
        flags: Flags,
    ) -> Value {
        let asm = InlineAsm {
            text: text.as_ref().into(),
            constraints: constraints.as_ref().into(),
            flags,
        };
        self.intern_constant(Type::PTR, ConstantData::InlineAsm(Box::new(asm)))
    }

    #[track_caller]
    pub(crate) fn check_constant(&self, value: Value) -> Result<()> {
        if !value.is_constant() {
            let error = Diagnostic::error(
                Code::InvalidConstant,
                "a constant is needed here, not a run-time value",
            );
            return Err(error
                .help("compute it with instructions inside a function")
                .called_here());
        }
        self.check_module_value(value)
    }
}
