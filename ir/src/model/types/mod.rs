//! Types.
//!
//! Primitives, integers and pointers are encoded in the handle itself, so the questions that are
//! asked of nearly every operand need no table. Everything else is interned in the module.

mod make;

use crate::diagnostic::Result;
use crate::model::handle::Stamp;
use crate::model::module::Table;
use crate::support::hash::{close, hash_of};

use crate::support::limits::{MAX_ADDRESS_SPACE, MAX_INT_BITS};
use crate::{FloatKind, Module};
use bstr::BStr;
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

/// A type as an instruction stores it: a three-bit class above a 24-bit payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeId(pub u32);

const PAYLOAD_BITS: u32 = 24;

// The classes.
const PRIMITIVE: u32 = 0;
const FLOAT: u32 = 1;
const INT: u32 = 2;
const POINTER: u32 = 3;
const BYTE: u32 = 4;
const INTERNED: u32 = 5;

/// A type. Equal types are equal handles; [`Module::type_kind`] tells what one is made of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub(crate) owner: Stamp,
    pub(crate) id: TypeId,
}

impl Hash for Type {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id.hash(hasher);
    }
}

impl std::fmt::Debug for Type {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.simple_kind() {
            Some(kind) => kind.fmt(formatter),
            None => write!(formatter, "Type({})", self.payload()),
        }
    }
}

/// What a type is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(
    missing_docs,
    reason = "the fields are named as in the language reference"
)]
pub enum TypeKind<'m> {
    /// `void`
    Void,
    /// `label`
    Label,
    /// `metadata`
    Metadata,
    /// `token`
    Token,
    /// `x86_amx`
    X86Amx,
    /// `x86_mmx`, which releases before 20 have.
    X86Mmx,
    /// An integer of this many bits.
    Int(u32),
    /// Raw memory of this many bits, such as `b8`, which releases from 23 have.
    Byte(u32),
    /// A floating-point type.
    Float(FloatKind),
    /// A pointer into this address space.
    Pointer(u32),
    /// `[length x element]`
    Array { element: Type, length: u64 },
    /// `<length x element>` or `<vscale x length x element>`
    Vector {
        element: Type,
        length: u32,
        scalable: bool,
    },
    /// A literal struct, or a named one that has a body.
    Struct { fields: &'m [Type], packed: bool },
    /// A named struct without a body.
    Opaque,
    /// `result (parameters)`
    Function {
        result: Type,
        parameters: &'m [Type],
        variadic: bool,
    },
    /// `target("name", types, integers)`
    Target {
        name: &'m BStr,
        types: &'m [Type],
        integers: &'m [u32],
    },
}

const PRIMITIVES: [TypeKind<'static>; 6] = [
    TypeKind::Void,
    TypeKind::Label,
    TypeKind::Metadata,
    TypeKind::Token,
    TypeKind::X86Amx,
    TypeKind::X86Mmx,
];
const FLOATS: [FloatKind; 7] = [
    FloatKind::Half,
    FloatKind::BFloat,
    FloatKind::Float,
    FloatKind::Double,
    FloatKind::X86Fp80,
    FloatKind::Fp128,
    FloatKind::PpcFp128,
];

/// Defines constants of [`Type`] from rows of `NAME "spelling" CLASS payload`. The payload is a
/// width, an address space, or a position in [`PRIMITIVES`] or [`FLOATS`].
macro_rules! simple_types {
    ($($name:ident $spelling:literal $class:ident $payload:literal,)*) => {
        impl Type {
            $(#[doc = concat!("`", $spelling, "`")] pub const $name: Self = Self::simple($class, $payload);)*

            /// The types that are spelt as one fixed word.
            pub(crate) const WORDS: &'static [(&'static str, Self)] = &[$(($spelling, Self::$name)),*];
        }
    };
}

simple_types! {
    PTR "ptr" POINTER 0,
    I1 "i1" INT 1,
    I8 "i8" INT 8,
    I16 "i16" INT 16,
    I32 "i32" INT 32,
    I64 "i64" INT 64,
    I128 "i128" INT 128,
    VOID "void" PRIMITIVE 0,
    LABEL "label" PRIMITIVE 1,
    METADATA "metadata" PRIMITIVE 2,
    DOUBLE "double" FLOAT 3,
    FLOAT "float" FLOAT 2,
    HALF "half" FLOAT 0,
    BFLOAT "bfloat" FLOAT 1,
    X86_FP80 "x86_fp80" FLOAT 4,
    FP128 "fp128" FLOAT 5,
    PPC_FP128 "ppc_fp128" FLOAT 6,
    TOKEN "token" PRIMITIVE 3,
    X86_AMX "x86_amx" PRIMITIVE 4,
    X86_MMX "x86_mmx" PRIMITIVE 5,
}

impl<'m> TypeKind<'m> {
    /// The types that it is directly made of, in the order in which they are written.
    pub(crate) fn parts(self) -> impl DoubleEndedIterator<Item = Type> + 'm {
        let (first, rest): (Option<Type>, &[Type]) = match self {
            Self::Array { element, .. } | Self::Vector { element, .. } => (Some(element), &[]),
            Self::Struct { fields: parts, .. } | Self::Target { types: parts, .. } => (None, parts),
            Self::Function {
                result, parameters, ..
            } => (Some(result), parameters),
            _ => (None, &[]),
        };
        first.into_iter().chain(rest.iter().copied())
    }
}

impl Type {
    const fn simple(class: u32, payload: u32) -> Self {
        Self {
            owner: Stamp::ANY,
            id: TypeId(class << PAYLOAD_BITS | payload),
        }
    }

    /// The integer type of this width.
    ///
    /// # Panics
    /// If `bits` is zero or above 2<sup>23</sup>.
    #[track_caller]
    pub const fn int(bits: u32) -> Self {
        assert!(
            bits >= 1 && bits <= MAX_INT_BITS,
            "an integer type has from 1 to 8388608 bits"
        );
        Self::simple(INT, bits)
    }

    /// The pointer type of this address space.
    ///
    /// # Panics
    /// If `address_space` does not fit in 24 bits.
    #[track_caller]
    pub const fn pointer(address_space: u32) -> Self {
        assert!(
            address_space <= MAX_ADDRESS_SPACE,
            "an address space is a 24-bit number"
        );
        Self::simple(POINTER, address_space)
    }

    pub(crate) const fn byte(bits: u32) -> Self {
        Self::simple(BYTE, bits)
    }

    #[inline]
    fn class(self) -> u32 {
        self.id.0 >> PAYLOAD_BITS
    }

    #[inline]
    fn payload(self) -> u32 {
        self.id.0 & ((1 << PAYLOAD_BITS) - 1)
    }

    /// The width, if this is an integer type.
    #[inline]
    pub fn int_bits(self) -> Option<u32> {
        self.is_int().then_some(self.payload())
    }

    /// The format, if this is a floating-point type.
    #[inline]
    pub fn float_kind(self) -> Option<FloatKind> {
        self.is_float().then(|| FLOATS[self.payload() as usize])
    }

    /// The address space, if this is a pointer type.
    #[inline]
    pub fn address_space(self) -> Option<u32> {
        self.is_pointer().then_some(self.payload())
    }

    /// Whether this is an integer type, and not a vector of them.
    #[inline]
    pub fn is_int(self) -> bool {
        self.class() == INT
    }

    /// Whether this is a floating-point type, and not a vector of them.
    #[inline]
    pub fn is_float(self) -> bool {
        self.class() == FLOAT
    }

    /// Whether this is a pointer type, and not a vector of them.
    #[inline]
    pub fn is_pointer(self) -> bool {
        self.class() == POINTER
    }

    /// The width, if this is a byte type.
    #[inline]
    pub(crate) fn byte_bits(self) -> Option<u32> {
        (self.class() == BYTE).then_some(self.payload())
    }

    /// Whether this is an integer, byte, floating-point or pointer type.
    #[inline]
    pub(crate) fn is_scalar(self) -> bool {
        (FLOAT..=BYTE).contains(&self.class())
    }

    /// A dense key below `Module::types.len()`, for the types that the module interns.
    #[inline]
    pub(crate) fn table_index(self) -> Option<u32> {
        (self.class() == INTERNED).then_some(self.payload())
    }

    #[inline]
    fn simple_kind(self) -> Option<TypeKind<'static>> {
        Some(match self.class() {
            PRIMITIVE => PRIMITIVES[self.payload() as usize],
            FLOAT => TypeKind::Float(FLOATS[self.payload() as usize]),
            INT => TypeKind::Int(self.payload()),
            POINTER => TypeKind::Pointer(self.payload()),
            BYTE => TypeKind::Byte(self.payload()),
            _ => return None,
        })
    }
}

/// The owning form of the kinds that are interned.
#[derive(Clone)]
pub(crate) enum TypeData {
    Sequence(TypeKind<'static>),
    Struct(Box<[Type]>, bool),
    Function(Type, Box<[Type]>, bool),
    Target(Box<[u8]>, Box<[Type]>, Box<[u32]>),
    Named(NamedStruct),
}

#[derive(Clone)]
pub(crate) struct NamedStruct {
    /// Empty for `%0 = type ...`, which is known by `number`.
    pub name: Box<[u8]>,
    pub number: u32,
    /// Where the definition starts in the source.
    pub offset: Option<u32>,
    pub body: OnceLock<(Box<[Type]>, bool)>,
}

impl TypeData {
    #[inline]
    fn kind(&self) -> TypeKind<'_> {
        match self {
            Self::Sequence(kind) => *kind,
            Self::Struct(fields, packed) => TypeKind::Struct {
                fields,
                packed: *packed,
            },
            Self::Function(result, parameters, variadic) => TypeKind::Function {
                result: *result,
                parameters,
                variadic: *variadic,
            },
            Self::Target(name, types, integers) => TypeKind::Target {
                name: BStr::new(name),
                types,
                integers,
            },
            Self::Named(named) => match named.body.get() {
                Some((fields, packed)) => TypeKind::Struct {
                    fields,
                    packed: *packed,
                },
                None => TypeKind::Opaque,
            },
        }
    }

    fn own(kind: TypeKind<'_>) -> Self {
        match kind {
            TypeKind::Array { element, length } => {
                Self::Sequence(TypeKind::Array { element, length })
            }
            TypeKind::Vector {
                element,
                length,
                scalable,
            } => Self::Sequence(TypeKind::Vector {
                element,
                length,
                scalable,
            }),
            TypeKind::Struct { fields, packed } => Self::Struct(fields.into(), packed),
            TypeKind::Function {
                result,
                parameters,
                variadic,
            } => Self::Function(result, parameters.into(), variadic),
            TypeKind::Target {
                name,
                types,
                integers,
            } => Self::Target(name.to_vec().into(), types.into(), integers.into()),
            _ => unreachable!("{kind:?} is not interned"),
        }
    }
}

impl Module {
    #[inline(always)]
    pub(crate) fn ty(&self, id: TypeId) -> Type {
        Type {
            owner: if id.0 >> PAYLOAD_BITS == INTERNED {
                self.stamp_of_entry(Table::Types, id.0 & ((1 << PAYLOAD_BITS) - 1))
            } else {
                Stamp::ANY
            },
            id,
        }
    }

    fn table_type(&self, index: u32) -> Type {
        assert!(
            index >> PAYLOAD_BITS == 0,
            "a module holds at most 16,777,216 types"
        );
        Type {
            owner: self.stamp_of_entry(Table::Types, index),
            id: TypeId(INTERNED << PAYLOAD_BITS | index),
        }
    }

    /// What `ty` is made of.
    ///
    /// # Panics
    /// If the type was made by another module.
    #[inline]
    #[track_caller]
    pub fn type_kind(&self, ty: Type) -> TypeKind<'_> {
        match ty.simple_kind() {
            Some(kind) => kind,
            None => self.own_type_data(ty).kind(),
        }
    }

    #[inline]
    #[track_caller]
    fn own_type_data(&self, ty: Type) -> &TypeData {
        assert!(ty == self.ty(ty.id), "this type belongs to another module");
        &self.types[ty.payload()]
    }

    /// Interns an array, vector, literal struct, function or target type whose parts are known to
    /// be valid.
    #[inline]
    pub(crate) fn intern_type(&self, kind: TypeKind<'_>) -> Type {
        let matches = |data: &TypeData| !matches!(data, TypeData::Named(_)) && data.kind() == kind;
        self.table_type(
            self.types
                .intern_with(hash_of(&kind), matches, || TypeData::own(kind)),
        )
    }

    #[inline]
    #[track_caller]
    pub(crate) fn check_type(&self, ty: Type) -> Result<()> {
        if ty == self.ty(ty.id) {
            Ok(())
        } else {
            Err(self.foreign("type"))
        }
    }

    /// These types, and all that they hold as fields and array elements at any depth.
    pub(crate) fn parts_of(&self, roots: impl IntoIterator<Item = Type>) -> crate::Set<Type> {
        let mut parts = roots.into_iter().collect();
        close(&mut parts, |ty, parts| match self.type_kind(ty) {
            TypeKind::Struct { fields, .. } => parts.extend(fields),
            TypeKind::Array { element, .. } => parts.extend([element]),
            _ => {}
        });
        parts
    }

    #[inline]
    pub(crate) fn named_struct_data(&self, ty: Type) -> Option<&NamedStruct> {
        match &self.types[ty.table_index()?] {
            TypeData::Named(named) => Some(named),
            _ => None,
        }
    }

    /// The name of a named struct; it is empty for one that is known by a number.
    pub fn struct_name(&self, ty: Type) -> Option<&BStr> {
        self.check_type(ty).ok()?;
        self.named_struct_data(ty)
            .map(|named| BStr::new(&named.name))
    }

    /// The element type of a vector, or `ty` itself.
    #[inline]
    #[track_caller]
    pub fn scalar_type(&self, ty: Type) -> Type {
        match ty.table_index().map(|_| self.type_kind(ty)) {
            Some(TypeKind::Vector { element, .. }) => element,
            _ => ty,
        }
    }

    /// The length of a vector type, and whether it is scalable.
    #[inline]
    pub(crate) fn vector_shape(&self, ty: Type) -> Option<(u32, bool)> {
        match ty.table_index().map(|_| self.type_kind(ty)) {
            Some(TypeKind::Vector {
                length, scalable, ..
            }) => Some((length, scalable)),
            _ => None,
        }
    }

    /// `element`, or a vector of it where there is a shape.
    #[inline]
    pub(crate) fn shaped(&self, element: Type, shape: Option<(u32, bool)>) -> Type {
        shape.map_or(element, |(length, scalable)| {
            self.intern_type(TypeKind::Vector {
                element,
                length,
                scalable,
            })
        })
    }

    /// The type of the field or element at `index` of a struct, array or vector, if there is one.
    #[track_caller]
    pub fn element_type(&self, ty: Type, index: u64) -> Option<Type> {
        match self.type_kind(ty) {
            TypeKind::Struct { fields, .. } => fields.get(usize::try_from(index).ok()?).copied(),
            TypeKind::Array { element, length } => (index < length).then_some(element),
            TypeKind::Vector {
                element, length, ..
            } => (index < length.into()).then_some(element),
            _ => None,
        }
    }

    /// The result and parameters of a function type, and whether it is variadic.
    #[inline]
    #[track_caller]
    pub fn signature(&self, ty: Type) -> Option<(Type, &[Type], bool)> {
        ty.table_index()?;
        match self.own_type_data(ty) {
            TypeData::Function(result, parameters, variadic) => {
                Some((*result, parameters, *variadic))
            }
            _ => None,
        }
    }
}

/// A module's named structs, in the order of their definitions.
#[derive(Clone, Default)]
pub(crate) struct NamedStructs {
    pub order: Vec<Type>,
    pub by_name: crate::support::hash::HashMap<Box<[u8]>, Type>,
}
