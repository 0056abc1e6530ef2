//! Writing the type table.

use super::{Encoder, formats};
use crate::bitcode::bitstream::RecordWriter;
use crate::bitcode::codes::ty as code;
use crate::bitcode::encoding::SIMPLE_TYPES;
use crate::diagnostic::Result;
use crate::{Type, TypeKind};

const TARGET_TYPES: u32 = 16;

impl Encoder<'_> {
    pub fn write_types(self, out: &mut RecordWriter) -> Result<()> {
        out.block(&formats::TYPES, |out| {
            out.record(code::COUNT, &[self.numbering.types.len() as u64]);
            self.numbering
                .types
                .iter()
                .try_for_each(|&ty| self.write_type(out, ty))
        })
    }

    fn write_type(self, out: &mut RecordWriter, ty: Type) -> Result<()> {
        let kind = self.module.type_kind(ty);
        let name = self.module.struct_name(ty);
        if let Some(name) = name.filter(|name| !name.is_empty()) {
            out.text_record(code::NAME, &[], name);
        }
        // A record is one number, then the parts, then any further numbers.
        let (code, first, further): (u64, u64, &[u32]) = match kind {
            TypeKind::Int(bits) => (code::INT, bits.into(), &[]),
            TypeKind::Pointer(address_space) => (code::POINTER, address_space.into(), &[]),
            TypeKind::Array { length, .. } => (code::ARRAY, length, &[]),
            TypeKind::Vector {
                length, scalable, ..
            } => (
                code::VECTOR,
                length.into(),
                if scalable { &[1] } else { &[] },
            ),
            TypeKind::Struct { packed, .. } if name.is_some() => {
                (code::NAMED_STRUCT, packed.into(), &[])
            }
            TypeKind::Struct { packed, .. } => (code::LITERAL_STRUCT, packed.into(), &[]),
            TypeKind::Opaque => (code::OPAQUE, 0, &[]),
            TypeKind::Function { variadic, .. } => (code::FUNCTION, variadic.into(), &[]),
            TypeKind::Target {
                name,
                types,
                integers,
            } => {
                self.target
                    .require(TARGET_TYPES, format_args!("the type `target(\"{name}\")`"))?;
                out.text_record(code::NAME, &[], name);
                (code::TARGET, types.len() as u64, integers)
            }
            TypeKind::Byte(bits) => {
                return Err(self.target.too_new(format_args!("the type `b{bits}`")));
            }
            TypeKind::Void
            | TypeKind::Label
            | TypeKind::Metadata
            | TypeKind::Token
            | TypeKind::X86Amx
            | TypeKind::X86Mmx
            | TypeKind::Float(_) => {
                out.record(SIMPLE_TYPES.code(ty), &[]);
                return Ok(());
            }
        };
        let mut record = vec![first];
        record.extend(kind.parts().map(|part| self.numbering.ty(part)));
        record.extend(further.iter().map(|&number| u64::from(number)));
        out.record(code, &record);
        Ok(())
    }
}
