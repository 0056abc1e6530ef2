//! Reading attributes. A *group* is a set of attributes for one place, and a *list* names the
//! groups of one function or call.

use super::InnerBlocks;
use super::tables::Tables;
use crate::bitcode::attribute_values;
use crate::bitcode::bitstream::{Operands, Stream};
use crate::bitcode::codes::{attribute as form, block, record};
use crate::bitcode::encoding::{FUNCTION_PLACE, decode_int_width, decode_offsets, decode_range};
use crate::bitcode::problem::{Result, damaged, require, unknown};
use crate::model::attribute::{Argument, AttributeList, Syntax};
use crate::support::hash::HashMap;
use crate::{Attribute, AttributeKind, Attributes, Module, Place, Type};
use smallvec::SmallVec;

/// The groups of one list. Only its user knows how many parameters there are, so a position is not
/// trusted before then.
pub(super) struct AttributeGroups(Vec<(Place, Attributes)>);

impl AttributeGroups {
    pub fn spread(&self, parameter_count: usize) -> Result<AttributeList> {
        let mut list = AttributeList::default();
        let mut parameters = SmallVec::<[Attributes; 8]>::new();
        for (place, group) in self.0.iter().filter(|(_, group)| !group.is_empty()) {
            let set = match *place {
                Place::Function => &mut list.function,
                Place::Result => &mut list.result,
                Place::Parameter(at) => {
                    require(
                        at < parameter_count,
                        "there are attributes after the last parameter",
                    )?;
                    parameters.resize(parameters.len().max(at + 1), Attributes::default());
                    &mut parameters[at]
                }
            };
            *set = if set.is_empty() {
                group.clone()
            } else {
                set.iter().chain(group.iter()).cloned().collect()
            };
        }
        list.parameters = parameters.into_boxed_slice();
        Ok(list)
    }
}

pub(super) fn read(
    stream: &Stream<'_>,
    blocks: &InnerBlocks,
    tables: &Tables,
    module: &Module,
) -> Result<Vec<AttributeGroups>> {
    let mut groups = HashMap::default();
    for table in blocks.of_kind(block::ATTRIBUTE_GROUPS) {
        stream.for_each_record(table, |mut entry| {
            require(
                entry.code == record::ATTRIBUTE_GROUP,
                "a group of attributes was expected",
            )?;
            let number = entry.operands.take()?;
            groups.insert(number, read_group(entry.operands, tables, module)?);
            Ok(())
        })?;
    }

    let mut lists = Vec::new();
    // As in LLVM, a number that no group has stands for an empty one.
    let group = |number: &u64| groups.get(number).cloned();
    for table in blocks.of_kind(block::ATTRIBUTE_LISTS) {
        stream.for_each_record(table, |entry| {
            require(
                entry.code == record::ATTRIBUTE_LIST,
                "a list of attributes was expected",
            )?;
            let members = entry.operands.rest().iter().filter_map(group);
            lists.push(AttributeGroups(members.collect()));
            Ok(())
        })?;
    }
    Ok(lists)
}

fn read_group(
    mut operands: Operands<'_>,
    tables: &Tables,
    module: &Module,
) -> Result<(Place, Attributes)> {
    let place = match u64::from(operands.take()? as u32) {
        FUNCTION_PLACE => Place::Function,
        0 => Place::Result,
        number => Place::Parameter(number as usize - 1),
    };
    let mut attributes = Vec::new();
    while let Some(form) = operands.take_optional() {
        let attribute = match form {
            form::KEY => Attribute::string(take_c_string(&mut operands)?, ""),
            form::KEY_VALUE => {
                Attribute::string(take_c_string(&mut operands)?, take_c_string(&mut operands)?)
            }
            _ => {
                let kind = kind_with_code(operands.take()?)?;
                if form == form::INT
                    && operands.rest().first() == Some(&0)
                    && is_absent_at_zero(kind)
                {
                    operands.take()?;
                    continue;
                }
                let argument = read_argument(kind, form, &mut operands, tables, module)?;
                if !kind.applies_to(place) || argument.fault(kind, module).is_some() {
                    return Err(damaged(format!(
                        "`{kind}` has a place or an argument without meaning"
                    )));
                }
                Attribute {
                    kind: Some(kind),
                    argument,
                }
            }
        };
        attributes.push(attribute);
    }
    Ok((place, module.shared_attributes(&attributes).clone()))
}

/// Whether LLVM takes the attribute with the number zero for none. Other writers rely on that.
fn is_absent_at_zero(kind: AttributeKind) -> bool {
    use AttributeKind::*;
    matches!(
        kind,
        Alignment
            | StackAlignment
            | Dereferenceable
            | DereferenceableOrNull
            | NoFPClass
            | UWTable
            | VScaleRange
    )
}

fn kind_with_code(code: u64) -> Result<AttributeKind> {
    let found = AttributeKind::ALL
        .iter()
        .find(|kind| kind.code().map(u64::from) == Some(code));
    found.copied().ok_or_else(|| unknown("attribute", code))
}

fn take_c_string(operands: &mut Operands<'_>) -> Result<Box<[u8]>> {
    let length = operands
        .rest()
        .iter()
        .take_while(|&&byte| byte as u8 != 0)
        .count();
    let text = Operands::new(operands.take_many(length as u64)?).take_text();
    let _terminator = operands.take()?;
    Ok(text)
}

fn read_argument(
    kind: AttributeKind,
    form: u64,
    operands: &mut Operands<'_>,
    tables: &Tables,
    module: &Module,
) -> Result<Argument> {
    Ok(match (form, kind.syntax()) {
        (form::FLAG, Syntax::Flag | Syntax::OptionalInt) => Argument::None,
        (form::FLAG, _) if kind == AttributeKind::UWTable => Argument::None,
        (form::INT, _) => attribute_values::decode(kind, operands.take()?, module.release)?,
        (form::TYPE, Syntax::Type) => {
            let ty = tables.ty(operands.take()?)?;
            require(ty != Type::VOID, "an attribute has the type `void`")?;
            Argument::Type(ty)
        }
        (form::RANGE, Syntax::Range) => {
            let bits = decode_int_width(operands.take()?)?;
            let [start, end] =
                decode_range(operands, bits)?.map(|bound| module.big_int(Type::int(bits), bound));
            Argument::Range(start, end)
        }
        (form::RANGES, Syntax::Ranges) => {
            let count = operands.take()?;
            let bits = decode_int_width(operands.take()?)?;
            require(count > 0, "a list of ranges is empty")?;
            let mut ranges = Vec::new();
            for _ in 0..count {
                ranges.push(decode_offsets(operands, bits)?);
            }
            Argument::Ranges(ranges.into())
        }
        _ => return Err(unknown(&format!("form of `{kind}`"), form)),
    })
}
