//! Making constants.

use super::{ConstantData, Expression, InRange, InlineAsm, UNIFORM_SHIFT, Uniform, sign_extend};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::function::Header;
use crate::model::handle::{Raw, Tag};
use crate::model::{float, typing};
use crate::support::limits::MAX_NESTING;
use crate::{Flags, Module, Opcode, Type, TypeKind, Value};
use num_bigint::BigInt;

impl Module {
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

        match Raw::small(ty, value) {
            Some(small) => self.value(small),
            None => self.intern_constant(ty, ConstantData::Int(sign_extend(value, bits))),
        }
    }

    /// An integer constant of any width from its two's complement bytes, lowest first, wrapped to
    /// the width of `ty`. For a vector type it is in every lane.
    ///
    /// # Panics
    /// If `ty` is neither an integer type nor a vector of them.
    #[track_caller]
    pub fn wide_int(&self, ty: Type, bytes: &[u8]) -> Value {
        let element = self.scalar_type(ty);
        let number = self.big_int(element, BigInt::from_signed_bytes_le(bytes));
        if element == ty {
            number
        } else {
            self.splat_of(ty, number)
        }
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

    pub(crate) fn splat_of(&self, ty: Type, lane: Value) -> Value {
        self.intern_constant(ty, ConstantData::Splat(lane))
    }

    #[inline]
    #[track_caller]
    fn uniform(&self, ty: Type, which: Uniform) -> Value {
        assert!(
            self.check_type(ty).is_ok(),
            "this type belongs to another module"
        );
        self.value(Raw::new(
            Tag::Uniform,
            (which as u32) << UNIFORM_SHIFT | ty.id.0,
        ))
    }

    /// The zero of any type: `0`, `0.0`, `null`, `zeroinitializer` or `none`.
    #[inline]
    #[track_caller]
    pub fn zero(&self, ty: Type) -> Value {
        match self.type_kind(ty) {
            TypeKind::Int(_) | TypeKind::Byte(_) => self.int(ty, 0),
            TypeKind::Float(_) => self.float_from_bits(ty, 0),
            _ => self.uniform(ty, Uniform::Zero),
        }
    }

    /// `undef`
    #[inline]
    #[track_caller]
    pub fn undef(&self, ty: Type) -> Value {
        self.uniform(ty, Uniform::Undef)
    }

    /// `poison`
    #[inline]
    #[track_caller]
    pub fn poison(&self, ty: Type) -> Value {
        self.uniform(ty, Uniform::Poison)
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
        self.check_constant_parts(elements)?;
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
        self.check_constant_parts(&operands)?;
        let opcode = header.opcode;
        let fits = match operands.len() {
            _ if source_type.is_some() => true,
            1 => opcode.is_cast(),
            _ => opcode.is_binary(),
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
        let type_at = |at: usize| self.type_of(operands[at]);
        let ty = match typing::result_type(self, &header, &raw, type_at, Type::VOID) {
            Ok(ty) => ty,
            Err(mismatch) => {
                let error = mismatch.diagnostic(opcode, |at| self.display(operands[at]));
                return Err(error.called_here());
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

    /// Checks that these can be the parts of a constant, which must be one that can be read again.
    #[track_caller]
    fn check_constant_parts(&self, parts: &[Value]) -> Result<()> {
        /// The rest is left for the types and the metadata that are written round a constant.
        const DEEPEST: u32 = MAX_NESTING / 2;
        for &part in parts {
            self.check_constant(part)?;
        }
        if u32::from(self.extent_around(parts).depth) > DEEPEST {
            let message = format!("a new constant is nested at most {DEEPEST} deep");
            let error = Diagnostic::error(Code::InvalidConstant, message);
            return Err(error.help("compute it with instructions").called_here());
        }
        Ok(())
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
