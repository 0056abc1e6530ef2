//! The types of C, and the LLVM types that they have on a target.

use crate::{Module, Type};

/// The width of `int` on every target that [`CTarget`] stands for.
pub const INT_BITS: u32 = 32;

/// Architectures with no ordinary C library, or with an `int` of 16 bits.
const UNUSUAL_ARCHITECTURES: [&str; 8] = [
    "nvptx", "amdgcn", "r600", "spir", "dxil", "bpf", "avr", "msp430",
];

/// The widths of C's types on the module's target.
#[derive(Clone, Copy)]
pub struct CTarget {
    pub pointer_bits: u32,
    /// Windows differs from the rest, so it is not known without a triple.
    long_bits: Option<u32>,
}

impl CTarget {
    pub fn of(module: &Module) -> Option<Self> {
        let triple = module.triple().unwrap_or_default();
        if UNUSUAL_ARCHITECTURES
            .iter()
            .any(|name| triple.starts_with(name.as_bytes()))
        {
            return None;
        }
        let pointer_bits = module.data_layout().pointer_bits(0);
        let long_bits = if is_windows(triple) { 32 } else { pointer_bits };
        Some(Self {
            pointer_bits,
            long_bits: (!triple.is_empty()).then_some(long_bits),
        })
    }

    /// Whether a value of type `ty` is passed as one of type `wanted` is. A pointer passes for an
    /// integer of its width.
    pub fn accepts(self, wanted: CType, ty: Type) -> bool {
        let bits = ty
            .int_bits()
            .or(ty.is_pointer().then_some(self.pointer_bits));
        match wanted {
            CType::Long if self.long_bits.is_none() => matches!(bits, Some(32 | 64)),
            CType::Pointer => bits == Some(self.pointer_bits),
            CType::LongDouble => ty.is_float() && ty != Type::FLOAT,
            _ => match self.lower(wanted) {
                wanted if wanted.is_int() => bits == wanted.int_bits(),
                wanted => ty == wanted,
            },
        }
    }

    /// The type that clang gives it.
    pub fn lower(self, ty: CType) -> Type {
        match ty {
            CType::Void => Type::VOID,
            CType::Int => Type::int(INT_BITS),
            CType::Long => Type::int(self.long_bits.unwrap_or(self.pointer_bits)),
            CType::LongLong => Type::I64,
            CType::Size => Type::int(self.pointer_bits),
            CType::Pointer => Type::PTR,
            CType::Float => Type::FLOAT,
            CType::Double | CType::LongDouble => Type::DOUBLE,
        }
    }
}

pub fn is_windows(triple: &[u8]) -> bool {
    let systems = ["windows", "win32", "mingw", "uefi"];
    let has = |word| bstr::ByteSlice::contains_str(triple, word);
    systems.into_iter().any(has) && !has("cygnus")
}

/// A type of C, as far as it decides how a value is passed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CType {
    Void,
    Int,
    Long,
    LongLong,
    Size,
    Pointer,
    Float,
    Double,
    LongDouble,
}
