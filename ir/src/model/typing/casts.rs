//! The rules of the casts, and advice on which one converts between two types.

use super::{Checked, Rules, mismatch};
use crate::{Module, Opcode, Type, TypeKind};

const MMX_BITS: u32 = 64;
const AMX_TILE_BITS: u32 = 8192;

/// The cast that a programmer most likely wants between two types.
fn usual_cast(module: &Module, from: Type, to: Type) -> Option<&'static str> {
    use TypeKind::{Float, Int, Pointer};
    if module.vector_shape(from) != module.vector_shape(to) {
        return None;
    }
    Some(
        match (
            module.type_kind(module.scalar_type(from)),
            module.type_kind(module.scalar_type(to)),
        ) {
            (Int(from), Int(to)) if from > to => "`trunc`",
            (Int(from), Int(to)) if from < to => "`zext` or `sext`",
            (Float(from), Float(to)) if from.bits() > to.bits() => "`fptrunc`",
            (Float(from), Float(to)) if from.bits() < to.bits() => "`fpext`",
            (Int(_), Float(_)) => "`sitofp` or `uitofp`",
            (Float(_), Int(_)) => "`fptosi` or `fptoui`",
            (Int(_), Pointer(_)) => "`inttoptr`",
            (Pointer(_), Int(_)) => "`ptrtoint`",
            (Pointer(from), Pointer(to)) if from != to => "`addrspacecast`",
            _ => return None,
        },
    )
}

/// How to get a value of type `to` from one of type `from`.
pub(crate) fn conversion_help(module: &Module, from: Type, to: Type) -> String {
    let wanted = module.display_type(to);
    match usual_cast(module, from, to) {
        _ if to == Type::I1 && from.is_int() => {
            "compare it with zero (`icmp ne`) to get an i1".into()
        }
        Some(cast) if from.is_pointer() => {
            format!("`load` the {wanted} that it points to, or convert it with {cast}")
        }
        Some(cast) => format!("convert it to {wanted} with {cast} first"),
        None => format!("use a value of type {wanted}"),
    }
}

impl<F: Fn(usize) -> Type> Rules<'_, F> {
    pub(super) fn cast(&self, to: Type) -> Checked<Type> {
        use TypeKind::{Float, Int, Pointer};
        let module = self.module;
        let opcode = self.header.opcode;
        let from = (self.type_at)(0);
        let same_shape = module.vector_shape(from) == module.vector_shape(to);
        let lanes = (
            module.type_kind(module.scalar_type(from)),
            module.type_kind(module.scalar_type(to)),
        );
        let valid = match (opcode, lanes) {
            (Opcode::BitCast, _) => self.can_bitcast(from, to),
            _ if !same_shape => false,
            (Opcode::Trunc, (Int(from), Int(to))) => from > to,
            (Opcode::ZExt | Opcode::SExt, (Int(from), Int(to))) => from < to,
            (Opcode::FPTrunc, (Float(from), Float(to))) => from.bits() > to.bits(),
            (Opcode::FPExt, (Float(from), Float(to))) => from.bits() < to.bits(),
            (Opcode::AddrSpaceCast, (Pointer(from), Pointer(to))) => from != to,
            (Opcode::PtrToAddr, (Pointer(space), Int(bits))) => {
                bits == module.layout.index_bits(space)
            }
            (Opcode::FPToUI | Opcode::FPToSI, (Float(_), Int(_)))
            | (Opcode::UIToFP | Opcode::SIToFP, (Int(_), Float(_)))
            | (Opcode::PtrToInt, (Pointer(_), Int(_)))
            | (Opcode::IntToPtr, (Int(_), Pointer(_))) => true,
            _ => false,
        };
        if valid {
            return Ok(to);
        }
        let help = match usual_cast(module, from, to) {
            _ if from == to => "it has that type already, so leave the cast out".into(),
            Some(cast) => format!("use {cast}"),
            None => "no one cast does this; convert in steps, or go through memory".into(),
        };
        mismatch(
            Some(0),
            format!(
                "is {}, which `{opcode}` cannot convert to {}",
                self.display(from),
                self.display(to)
            ),
            help,
        )
    }

    /// A `bitcast` keeps the number of bits. A pointer stays a pointer, unless the other side is a
    /// byte type.
    fn can_bitcast(&self, from: Type, to: Type) -> bool {
        let module = self.module;
        let [(from_lane, from_shape), (to_lane, to_shape)] = [from, to].map(|ty| {
            (
                module.scalar_type(ty),
                module.vector_shape(ty).unwrap_or((1, false)),
            )
        });
        let has_bytes = from_lane.byte_bits().or(to_lane.byte_bits()).is_some();
        if (from_lane.is_pointer() || to_lane.is_pointer()) && !has_bytes {
            return from_lane == to_lane && from_shape == to_shape;
        }
        let size = |lane: Type, (length, scalable): (u32, bool)| {
            let bits = match module.type_kind(lane) {
                TypeKind::Int(bits) | TypeKind::Byte(bits) => bits,
                TypeKind::Float(kind) => kind.bits(),
                TypeKind::Pointer(space) => module.layout.pointer_bits(space),
                TypeKind::X86Mmx => MMX_BITS,
                TypeKind::X86Amx => AMX_TILE_BITS,
                _ => return None,
            };
            Some((u64::from(bits) * u64::from(length), scalable))
        };
        match (size(from_lane, from_shape), size(to_lane, to_shape)) {
            // LLVM compares sizes in registers, and has none for the remaining types that are not
            // aggregates.
            (None, None) => [from, to].iter().all(|&ty| {
                matches!(
                    module.type_kind(module.scalar_type(ty)),
                    TypeKind::Target { .. } | TypeKind::Token
                )
            }),
            (from, to) => from == to,
        }
    }
}
