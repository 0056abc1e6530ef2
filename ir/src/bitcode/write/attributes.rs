//! Writing the groups and lists of attributes.

use super::{Encoder, inexpressible};
use crate::bitcode::attribute_values;
use crate::bitcode::bitstream::{BlockFormat, RecordWriter};
use crate::bitcode::codes::{attribute as form, block, record};
use crate::bitcode::encoding::{FUNCTION_PLACE, encode_range};
use crate::diagnostic::Result;
use crate::model::attribute::Argument;
use crate::{Attribute, AttributeKind, Attributes, Place};

/// The width of the offsets of `initializes`.
const OFFSET_BITS: u32 = 64;

impl Encoder<'_> {
    pub fn write_attributes(self, out: &mut RecordWriter) -> Result<()> {
        let numbering = self.numbering;
        if numbering.attribute_lists.is_empty() {
            return Ok(());
        }
        out.block(
            &BlockFormat::plain(block::ATTRIBUTE_GROUPS),
            |out| -> Result<()> {
                for (number, &(place, set)) in (1..).zip(&numbering.attribute_groups) {
                    out.record(
                        record::ATTRIBUTE_GROUP,
                        &self.group_record(number, place, set)?,
                    );
                }
                Ok(())
            },
        )?;
        out.block(&BlockFormat::plain(block::ATTRIBUTE_LISTS), |out| {
            for groups in &numbering.attribute_lists {
                out.record(record::ATTRIBUTE_LIST, groups);
            }
        });
        Ok(())
    }

    fn group_record(self, number: u64, place: Place, set: &Attributes) -> Result<Vec<u64>> {
        let place = match place {
            Place::Function => FUNCTION_PLACE,
            Place::Result => 0,
            Place::Parameter(at) => at as u64 + 1,
        };
        let mut record = vec![number, place];
        for attribute in set.iter() {
            if let Some(kind) = attribute.kind {
                self.push_known_attribute(kind, attribute, &mut record)?;
            } else if let Some((key, value)) = attribute.as_string() {
                push_string_attribute(key, value, &mut record)?;
            }
        }
        Ok(record)
    }

    fn push_known_attribute(
        self,
        kind: AttributeKind,
        attribute: &Attribute,
        record: &mut Vec<u64>,
    ) -> Result<()> {
        let module = self.module;
        self.target
            .require(kind.first_release(), format_args!("the attribute `{kind}`"))?;
        let code = u64::from(
            kind.code()
                .ok_or_else(|| self.target.too_new(format_args!("`{kind}`")))?,
        );
        match &attribute.argument {
            Argument::None if kind != AttributeKind::UWTable => record.extend([form::FLAG, code]),
            Argument::Type(ty) => record.extend([form::TYPE, code, self.numbering.ty(*ty)]),
            Argument::Range(start, end) => {
                let bits = module
                    .type_of(*start)
                    .int_bits()
                    .expect("a range is of integers");
                record.extend([form::RANGE, code, bits.into()]);
                encode_range(
                    [*start, *end].map(|bound| module.as_big_int(bound).unwrap_or_default()),
                    bits,
                    record,
                );
            }
            Argument::Ranges(ranges) => {
                record.extend([form::RANGES, code, ranges.len() as u64, OFFSET_BITS.into()]);
                for &(start, end) in ranges {
                    encode_range([start.into(), end.into()], OFFSET_BITS, record);
                }
            }
            _ => match attribute_values::encode(kind, attribute, self.target.0) {
                Some(number) => record.extend([form::INT, code, number]),
                None => {
                    let spelt =
                        module.display_attributes(&Attributes::from_iter([attribute.clone()]));
                    let error = self.target.cannot_hold(format_args!("`{spelt}`"));
                    return Err(error.help("pass a later -llvm-version, or write text"));
                }
            },
        }
        Ok(())
    }
}

/// Each string ends in a zero, and so cannot contain one.
fn push_string_attribute(key: &[u8], value: &[u8], record: &mut Vec<u64>) -> Result<()> {
    if key.contains(&0) || value.contains(&0) {
        return Err(inexpressible("a string attribute with a zero byte"));
    }
    let (form, strings) = match value {
        [] => (form::KEY, &[key][..]),
        _ => (form::KEY_VALUE, &[key, value][..]),
    };
    record.push(form);
    for text in strings {
        record.extend(text.iter().chain(&[0]).map(|&byte| u64::from(byte)));
    }
    Ok(())
}
