//! Making tuples and debug-info nodes from their records, by the
//! [layouts](crate::bitcode::node_layouts).

use super::Decoder;
use crate::bitcode::bitstream::Operands;
use crate::bitcode::codes::metadata as code;
use crate::bitcode::encoding::{decode_int_width, decode_wide};
use crate::bitcode::node_layouts::{
    ENUMERATOR_WIDTH_POSITION, FIXED_POINT_KIND_POSITION, FieldSlot, IS_LANGUAGE_NAME,
    LANGUAGE_POSITION, NodeLayout, WhenPrinted,
};
use crate::bitcode::problem::{Result, damaged, unknown};
use crate::model::metadata::{Entry, FieldRow, FieldType, MetadataId, NodeData, operation};
use crate::{Field, FieldValue, NodeKind};
use smallvec::SmallVec;

type Entries = SmallVec<[Entry; 24]>;

/// `kind: Rational`, the one kind of fixed-point type that has a numerator and a denominator.
const RATIONAL: u64 = 2;

impl Decoder<'_> {
    /// `id` is the one that the node is to have.
    pub fn make_node(&self, id: MetadataId, code: u64, record: &[u64]) -> Result<NodeData> {
        if let code::TUPLE | code::DISTINCT_TUPLE = code {
            let distinct = code == code::DISTINCT_TUPLE;
            return Ok(NodeData::General {
                distinct,
                kind: NodeKind::Tuple,
                entries: self.elements(record)?,
            });
        }
        if let (code::LOCATION, &[distinct, line, column, scope, inlined_at, ref rest @ ..]) =
            (code, record)
            && rest.iter().all(|&number| number == 0)
        {
            return self.plain_location(distinct != 0, line, column, scope, inlined_at);
        }

        let layout = NodeLayout::of_code(code).ok_or_else(|| unknown("metadata record", code))?;
        let kind = layout.kind;
        let first = Operands::new(record).take()?;
        if first & layout.version != layout.version {
            return Err(unknown(&format!("version of !{kind}"), first >> 1));
        }
        let mut entries = Entries::new();
        for slot in layout.slots {
            if let Some(entry) = self.field(layout, slot, record)? {
                entries.push(entry);
            }
        }
        self.add_trailing_fields(id, layout, record, &mut entries)?;

        let distinct = first & 1 == 1;
        match self.module.node_fault(kind, distinct, &entries) {
            Some((problem, _)) => Err(damaged(format!("a !{kind} {problem}"))),
            None => Ok(NodeData::new(kind, distinct, &entries)),
        }
    }

    fn elements(&self, numbers: &[u64]) -> Result<Box<[Entry]>> {
        let mut entries = Vec::with_capacity(numbers.len());
        for &number in numbers {
            entries.push(Entry::metadata(self.shared_or_null(number)?));
        }
        Ok(entries.into())
    }

    /// A location with only the usual fields. As in LLVM, a column of more than 16 bits is unknown.
    #[inline]
    pub fn plain_location(
        &self,
        distinct: bool,
        line: u64,
        column: u64,
        scope: u64,
        inlined_at: u64,
    ) -> Result<NodeData> {
        Ok(NodeData::Location {
            distinct,
            line: line as u32,
            column: column.try_into().unwrap_or(0),
            scope: self.shared(scope)?,
            inlined_at: self.shared_or_null(inlined_at)?,
        })
    }

    /// The entry for one field, unless LLVM would not print it.
    #[inline]
    fn field(
        &self,
        layout: &NodeLayout,
        slot: &FieldSlot,
        record: &[u64],
    ) -> Result<Option<Entry>> {
        let kind = layout.kind;
        let rank = kind
            .rank(slot.field)
            .expect("a layout lists the fields of its kind");
        let FieldRow {
            field,
            ty,
            required,
        } = kind.rows()[rank];
        let number = record
            .get(slot.position)
            .map_or(slot.default, |word| word >> slot.shift & slot.mask);
        let is_shown = required
            || match slot.shown {
                WhenPrinted::Never => false,
                WhenPrinted::Always => true,
                WhenPrinted::With(position, bits) => {
                    record.get(position).is_some_and(|word| word & bits != 0)
                }
            };
        if number == slot.default && !is_shown || is_other_language_field(field, record) {
            return Ok(None);
        }

        // Most fields are references, which need no more than this.
        if matches!(ty, FieldType::Ref | FieldType::Text) && number != 0 && slot.bias == 0 {
            let id = self.shared_or_null(number)?;
            if ty == FieldType::Ref || id.as_string().is_some() {
                return Ok(Some(Entry::metadata(id).ranked(rank)));
            }
        }

        let is_reference_size = record[0] & layout.sizes_are_references != 0;
        let value = self.field_value(
            kind,
            ty,
            number.wrapping_add_signed(-slot.bias),
            is_reference_size,
        )?;
        let is_string = value
            .as_metadata()
            .is_some_and(|metadata| metadata.stored().as_string().is_some());
        if let Some(wanted) = ty.refuses(value, is_string) {
            return Err(damaged(format!("`{field}` of a !{kind} is not {wanted}")));
        }
        let is_zero_size = ty == FieldType::UnsignedOrRef && value == FieldValue::Int(0);
        Ok((!is_zero_size).then(|| self.module.pack(value).ranked(rank)))
    }

    #[inline]
    fn field_value(
        &self,
        kind: NodeKind,
        ty: FieldType,
        number: u64,
        is_reference_size: bool,
    ) -> Result<FieldValue> {
        let module = self.module;
        Ok(match ty {
            FieldType::Text if number == 0 => module.metadata_string("").into(),
            FieldType::Ref | FieldType::NonNull | FieldType::Text | FieldType::List => {
                module.metadata(self.shared_or_null(number)?).into()
            }
            FieldType::Bool => (number != 0).into(),
            FieldType::Unsigned(_) | FieldType::Flags(_) | FieldType::AnyInt => number.into(),
            FieldType::Signed => (number as i32).into(),
            FieldType::Keyword(family, _) => match family.find(number) {
                Some(keyword) => keyword.as_named_in(module.release).into(),
                None => number.into(),
            },
            FieldType::UnsignedOrRef if !is_reference_size => number.into(),
            FieldType::UnsignedOrRef | FieldType::SignedOrRef => {
                let id = self.shared_or_null(number)?;
                self.unboxed(kind, ty, id)
                    .unwrap_or(module.metadata(id).into())
            }
        })
    }

    /// The number that a size or a bound stands for, where LLVM prints it as one.
    fn unboxed(&self, kind: NodeKind, ty: FieldType, id: MetadataId) -> Option<FieldValue> {
        let module = self.module;
        match (self.interned(id)?, kind, ty) {
            (NodeData::Value(size), _, FieldType::UnsignedOrRef) => {
                Some(module.as_unsigned(module.value(*size))?.into())
            }
            (NodeData::Value(bound), NodeKind::Subrange | NodeKind::CompositeType, _) => {
                Some(module.as_int(module.value(*bound))?.into())
            }
            (
                NodeData::General {
                    kind: NodeKind::Expression,
                    entries,
                    ..
                },
                NodeKind::GenericSubrange,
                _,
            ) => {
                let &[operator, bound] = &entries[..] else {
                    return None;
                };
                let is_constant = module.unpack(operator).as_int()? == operation::CONSTS.into();
                is_constant.then_some((module.unpack(bound).as_int()? as i64).into())
            }
            _ => None,
        }
    }

    /// Reads the fields whose length varies, which stand after those of the layout.
    fn add_trailing_fields(
        &self,
        id: MetadataId,
        layout: &NodeLayout,
        record: &[u64],
        entries: &mut Entries,
    ) -> Result<()> {
        let module = self.module;
        let kind = layout.kind;
        let entry = |field, value| {
            module
                .pack(value)
                .ranked(kind.rank(field).expect("the kind has this field"))
        };
        let mut rest = Operands::new(record.get(layout.length(u32::MAX)..).unwrap_or_default());
        match kind {
            NodeKind::Generic if !rest.is_empty() => {
                // The operands are held as a tuple, which is the next node.
                rest.take_rest();
                let next = id.as_parsed().map(|index| MetadataId::parsed(index + 1));
                entries.push(entry(
                    Field::Operands,
                    next.and_then(|next| module.metadata(next)).into(),
                ));
            }
            NodeKind::Enumerator => {
                let bits =
                    decode_int_width(record.get(ENUMERATOR_WIDTH_POSITION).copied().unwrap_or(0))?;
                let is_unsigned = entries.contains(&entry(Field::IsUnsigned, true.into()));
                let value = decode_wide(rest.take_rest(), bits, !is_unsigned)?;
                // It is printed between the name and `isUnsigned`.
                entries.insert(1, entry(Field::Value, module.big_field(value)));
            }
            NodeKind::FixedPointType => {
                let is_rational = record.get(FIXED_POINT_KIND_POSITION) == Some(&RATIONAL);
                for field in [Field::Numerator, Field::Denominator] {
                    let sizes = rest.take()?;
                    let words = rest.take_many(sizes >> 32)?;
                    let value = decode_wide(words, decode_int_width(sizes & 0xffff_ffff)?, true)?;
                    if is_rational {
                        entries.push(entry(field, module.big_field(value)));
                    }
                }
            }
            _ => {}
        }
        rest.finish()
    }
}

/// A compile unit has its language or its language's name in one number, with a bit to say which.
fn is_other_language_field(field: Field, record: &[u64]) -> bool {
    let is_name = || {
        record
            .get(LANGUAGE_POSITION)
            .is_some_and(|word| word & IS_LANGUAGE_NAME != 0)
    };
    match field {
        Field::Language => is_name(),
        Field::SourceLanguageName => !is_name(),
        _ => false,
    }
}
