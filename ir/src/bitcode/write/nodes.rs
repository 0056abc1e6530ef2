//! Writing debug-info nodes, by the [layouts](crate::bitcode::node_layouts).

use super::Encoder;
use crate::bitcode::codes::metadata as code;
use crate::bitcode::encoding::encode_wide;
use crate::bitcode::node_layouts::{
    ENUMERATOR_WIDTH_POSITION, EXPRESSION_VERSION, IS_LANGUAGE_NAME, LANGUAGE_POSITION, NodeLayout,
    SIZE_REFERENCES,
};
use crate::diagnostic::Result;
use crate::model::metadata::{Entry, FieldType, MetadataId, NodeData, operation, subprogram_flag};
use crate::{Field, FieldValue, Module, NodeKind, Type};
use num_bigint::BigInt;

/// The entries of a node, by the type of their field.
fn typed_entries(kind: NodeKind, entries: &[Entry]) -> impl Iterator<Item = (FieldType, Entry)> {
    entries
        .iter()
        .filter_map(move |&entry| Some((kind.rows().get(entry.rank())?.ty, entry)))
}

/// Sizes are plain numbers, unless one of them is metadata. Then all of the node's are references.
fn has_size_references(kind: NodeKind, entries: &[Entry]) -> bool {
    typed_entries(kind, entries)
        .any(|(ty, entry)| ty == FieldType::UnsignedOrRef && entry.reference() != MetadataId::NULL)
}

/// Whether a number of this node stands in a field that bitcode has as a reference. It is then
/// *boxed*: wrapped in metadata of its own.
#[inline]
pub(super) fn has_boxed_numbers(kind: NodeKind, entries: &[Entry]) -> bool {
    typed_entries(kind, entries).any(|(ty, entry)| match ty {
        FieldType::SignedOrRef => !entry.is_metadata(),
        FieldType::UnsignedOrRef => entry.is_metadata(),
        _ => false,
    })
}

pub(super) fn boxed_numbers(
    module: &Module,
    kind: NodeKind,
    entries: &[Entry],
) -> impl Iterator<Item = MetadataId> {
    let boxes_sizes = has_size_references(kind, entries);
    typed_entries(kind, entries)
        .filter(move |&(ty, _)| {
            ty == FieldType::SignedOrRef || ty == FieldType::UnsignedOrRef && boxes_sizes
        })
        .filter_map(move |(_, entry)| Some(boxed(module, kind, module.unpack(entry).as_int()?)))
}

fn boxed(module: &Module, kind: NodeKind, number: i128) -> MetadataId {
    if kind != NodeKind::GenericSubrange {
        return module
            .wrap_constant(module.int(Type::I64, number as i64).raw)
            .stored();
    }
    let entries = [operation::CONSTS, number as u64].map(|element| module.pack(element.into()));
    module.add_node(NodeData::new(NodeKind::Expression, false, &entries))
}

/// A node with named fields.
#[derive(Clone, Copy)]
struct Fields<'a> {
    module: &'a Module,
    kind: NodeKind,
    entries: &'a [Entry],
}

impl Fields<'_> {
    fn get(self, field: Field) -> Option<FieldValue> {
        let rank = self.kind.rank(field)?;
        let entry = self.entries.iter().find(|entry| entry.rank() == rank)?;
        Some(self.module.unpack(*entry))
    }

    fn number(self, field: Field) -> Option<u64> {
        Some(self.get(field)?.as_int()? as u64)
    }

    /// A number of any size, which is zero if it is left out, and the width that holds it.
    fn wide(self, field: Field, is_signed: bool) -> (BigInt, u32) {
        let value = match self.get(field) {
            Some(FieldValue::WideInt(constant)) => {
                self.module.as_big_int(constant).unwrap_or_default()
            }
            value => value.and_then(FieldValue::as_int).unwrap_or(0).into(),
        };
        let fits_in_word = if is_signed {
            i64::try_from(&value).is_ok()
        } else {
            u64::try_from(&value).is_ok()
        };
        let bits = if fits_in_word {
            64
        } else {
            value.bits() as u32 + u32::from(is_signed)
        };
        (value, bits)
    }

    /// `spFlags`, from the separate fields that text may have in its place.
    fn subprogram_flags(self) -> u64 {
        let flag = |field, default, bit| {
            if self.number(field).map_or(default, |is_set| is_set != 0) {
                bit
            } else {
                0
            }
        };
        self.number(Field::Virtuality).unwrap_or(0)
            | flag(Field::IsLocal, false, subprogram_flag::LOCAL_TO_UNIT)
            | flag(Field::IsDefinition, true, subprogram_flag::DEFINITION)
            | flag(Field::IsOptimized, false, subprogram_flag::OPTIMIZED)
    }
}

/// Whether a field that has no slot in its layout is written in some other way.
fn is_written_apart(kind: NodeKind, field: Field) -> bool {
    use Field::*;
    matches!(
        (kind, field),
        (
            NodeKind::Subprogram,
            IsLocal | IsDefinition | IsOptimized | Virtuality
        ) | (NodeKind::Enumerator, Value)
            | (NodeKind::FixedPointType, Numerator | Denominator)
            | (NodeKind::Generic, Operands)
    )
}

impl Encoder<'_> {
    /// Fills the empty `record` for any node but a tuple, and returns its code.
    pub fn fill_node_record(
        self,
        kind: NodeKind,
        distinct: bool,
        entries: &[Entry],
        record: &mut Vec<u64>,
    ) -> Result<u64> {
        let module = self.module;
        let Some(layout) = NodeLayout::of_kind(kind) else {
            if kind == NodeKind::ArgList {
                record.extend(
                    entries
                        .iter()
                        .map(|entry| self.metadata_number(entry.reference())),
                );
                return Ok(code::ARG_LIST);
            }
            record.push(EXPRESSION_VERSION | u64::from(distinct));
            record.extend(
                entries
                    .iter()
                    .map(|&entry| module.unpack(entry).as_int().unwrap_or(0) as u64),
            );
            return Ok(code::EXPRESSION);
        };
        self.target
            .require(layout.first_release, format_args!("a !{kind}"))?;
        record.resize(layout.length(self.target.0), 0);
        record[0] = layout.version | u64::from(distinct);

        let fields = Fields {
            module,
            kind,
            entries,
        };
        self.fill_slots(layout, fields, record)?;
        self.fill_irregular_fields(fields, record);
        Ok(layout.code)
    }

    fn fill_slots(self, layout: &NodeLayout, fields: Fields<'_>, record: &mut [u64]) -> Result<()> {
        let Fields {
            module,
            kind,
            entries,
        } = fields;
        let boxes_sizes = has_size_references(kind, entries);
        if boxes_sizes {
            self.target.require(
                SIZE_REFERENCES,
                format_args!("a !{kind} whose size or offset is metadata"),
            )?;
            record[0] |= layout.sizes_are_references;
        }

        // Each slot takes its entry from here, so what is left over has none.
        let mut by_rank = [None; Entry::RANK_COUNT];
        for &entry in entries {
            by_rank[entry.rank()] = Some(entry);
        }
        for slot in layout.slots {
            let field = slot.field;
            let rank = kind
                .rank(field)
                .expect("a layout lists the fields of its kind");
            let ty = kind.rows()[rank].ty;
            let number = match by_rank[rank].take() {
                Some(entry) => self
                    .field_number(kind, field, ty, entry, boxes_sizes)
                    .wrapping_add_signed(slot.bias),
                None if field == Field::SpFlags => fields.subprogram_flags(),
                None => slot.default,
            };
            if self.target.has(slot.first_release) {
                record[slot.position] |= (number & slot.mask) << slot.shift;
            } else if number != slot.default {
                return Err(self
                    .target
                    .lacks(slot.first_release, &format_args!("`{field}` of a !{kind}")));
            }
        }

        let left_over = entries.iter().copied().filter(|&entry| {
            by_rank[entry.rank()].is_some()
                && !matches!(module.unpack(entry), FieldValue::Null | FieldValue::Int(0))
        });
        match left_over
            .map(|entry| kind.rows()[entry.rank()].field)
            .find(|&field| !is_written_apart(kind, field))
        {
            Some(field) => Err(self.target.too_new(format_args!("`{field}` of a !{kind}"))),
            None => Ok(()),
        }
    }

    #[inline]
    fn field_number(
        self,
        kind: NodeKind,
        field: Field,
        ty: FieldType,
        entry: Entry,
        boxes_sizes: bool,
    ) -> u64 {
        let module = self.module;
        if entry.is_metadata() {
            // LLVM has no empty names, only absent ones. A file's source is the exception.
            let is_empty = entry
                .reference()
                .as_string()
                .is_some_and(|string| module.strings[string].is_empty());
            let is_absent = is_empty && ty == FieldType::Text && field != Field::Source;
            return if is_absent {
                0
            } else {
                self.reference(entry.reference())
            };
        }
        let number = module.unpack(entry).as_int().unwrap_or(0);
        match ty {
            FieldType::SignedOrRef => self.reference(boxed(module, kind, number)),
            FieldType::UnsignedOrRef if boxes_sizes => self.reference(boxed(module, kind, number)),
            _ => number as u64,
        }
    }

    /// What a layout cannot say.
    fn fill_irregular_fields(self, fields: Fields<'_>, record: &mut Vec<u64>) {
        match fields.kind {
            // The source is there only if the record is long enough to have it.
            NodeKind::File if fields.get(Field::Source).is_none() => _ = record.pop(),
            NodeKind::CompileUnit if fields.get(Field::SourceLanguageName).is_some() => {
                record[LANGUAGE_POSITION] |= IS_LANGUAGE_NAME
            }
            NodeKind::Enumerator => {
                let is_signed = fields.number(Field::IsUnsigned).unwrap_or(0) == 0;
                let (value, bits) = fields.wide(Field::Value, is_signed);
                record[ENUMERATOR_WIDTH_POSITION] = bits.into();
                record.extend(encode_wide(&value, bits));
            }
            NodeKind::FixedPointType => {
                for field in [Field::Numerator, Field::Denominator] {
                    let (value, bits) = fields.wide(field, true);
                    let words = encode_wide(&value, bits);
                    record.push((words.len() as u64) << 32 | u64::from(bits));
                    record.extend(words);
                }
            }
            NodeKind::Generic => {
                let tuple = fields
                    .get(Field::Operands)
                    .and_then(FieldValue::as_metadata);
                let operands = tuple
                    .and_then(|tuple| self.module.as_node(tuple))
                    .map_or(&[][..], |tuple| tuple.entries());
                record.extend(
                    operands
                        .iter()
                        .map(|entry| self.reference(entry.reference())),
                );
            }
            _ => {}
        }
    }
}
