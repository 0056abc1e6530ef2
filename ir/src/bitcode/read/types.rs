//! Reading the type table.
//!
//! A type's parts are defined before it, except that a named struct may be mentioned earlier. So
//! the table is read twice: once to make the named structs, without their fields, and once for all
//! the rest.

use super::tables::numbered;
use crate::bitcode::bitstream::{Block, Operands, Stream};
use crate::bitcode::codes::ty as code;
use crate::bitcode::encoding::{SIMPLE_TYPES, decode_address_space, decode_int_width};
use crate::bitcode::problem::{At, Result, damaged, past_limit, require};
use crate::model::types::NamedStruct;
use crate::support::intern::lock;
use crate::support::limits::{MAX_EXPANDED_TYPE_PARTS, MAX_NESTING, MAX_TYPES};
use crate::{Module, Type, TypeKind};
use bstr::BStr;

/// How large a type or constant is when written out. Bitcode shares equal parts, so a few records
/// can stand for more than could ever be printed.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    depth: u32,
    parts: u32,
}

impl Extent {
    pub const LEAF: Self = Self { depth: 0, parts: 1 };

    /// The extent of what is made of these, unless it is nested too deep or has more than
    /// `max_parts`.
    pub fn around(parts: impl Iterator<Item = Self>, max_parts: u32) -> Result<Self> {
        let whole = parts.fold(Self::LEAF, |whole, part| Self {
            depth: whole.depth.max(part.depth + 1),
            parts: whole.parts.saturating_add(part.parts),
        });
        if whole.depth > MAX_NESTING {
            return Err(past_limit(format!(
                "a type or constant is nested more than {MAX_NESTING} deep"
            )));
        }
        if whole.parts > max_parts {
            return Err(past_limit(format!(
                "a type or constant has more than {max_parts} parts"
            )));
        }
        Ok(whole)
    }
}

pub(super) fn read(stream: &Stream<'_>, table: Block, module: &Module) -> Result<Vec<Type>> {
    let mut decoder = TypeDecoder {
        module,
        types: make_named_structs(stream, table, module)?,
        defined: 0,
        name: Box::default(),
    };
    stream.for_each_record(table, |mut record| match record.code {
        code::COUNT => Ok(()),
        code::NAME => {
            decoder.name = record.operands.take_text();
            Ok(())
        }
        code => decoder.define(code, record.operands),
    })?;
    require(
        module.find_recursive_struct().is_none(),
        "a struct contains itself",
    )
    .at(table.start)?;
    Ok(decoder
        .types
        .into_iter()
        .flatten()
        .map(|(ty, _)| ty)
        .collect())
}

/// The table with only its named structs filled in.
fn make_named_structs(
    stream: &Stream<'_>,
    table: Block,
    module: &Module,
) -> Result<Vec<Option<(Type, Extent)>>> {
    let mut types = Vec::new();
    let mut structs = lock(&module.named_structs);
    let mut next_name = Box::default();
    let mut unnamed_count = 0;
    stream.for_each_record(table, |mut record| {
        match record.code {
            code::COUNT => {}
            code::NAME => next_name = record.operands.take_text(),
            code::NAMED_STRUCT | code::OPAQUE => {
                let mut name: Vec<u8> = std::mem::take(&mut next_name).into_vec();
                require(!name.contains(&0), "a struct has a zero byte in its name")?;
                // As in LLVM, a name that is taken gets a suffix.
                while structs.by_name.contains_key(&name[..]) {
                    name.extend(format!(".{}", types.len()).bytes());
                }
                let number = unnamed_count;
                unnamed_count += u32::from(name.is_empty());
                // The printer orders structs by their offsets, so the place in the table serves as
                // one.
                let named = NamedStruct {
                    name: name.into(),
                    number,
                    offset: Some(types.len() as u32),
                    body: <_>::default(),
                };
                types.push(Some((
                    module.add_named_struct(&mut structs, named),
                    Extent::LEAF,
                )));
            }
            code::TARGET => {
                next_name = Box::default();
                types.push(None);
            }
            _ => types.push(None),
        }
        if types.len() > MAX_TYPES {
            return Err(past_limit(format!(
                "a module has at most {MAX_TYPES} different types"
            )));
        }
        Ok(())
    })?;
    Ok(types)
}

struct TypeDecoder<'m> {
    module: &'m Module,
    types: Vec<Option<(Type, Extent)>>,
    /// How many records of types have been read.
    defined: usize,
    /// The name for the next target type.
    name: Box<[u8]>,
}

impl TypeDecoder<'_> {
    fn define(&mut self, code: u64, mut operands: Operands<'_>) -> Result<()> {
        let leaf = |ty| (ty, Extent::LEAF);
        let defined = match code {
            code::INT => leaf(Type::int(decode_int_width(operands.take()?)?)),
            code::POINTER => leaf(Type::pointer(decode_address_space(operands.take()?)?)),
            code::TYPED_POINTER => {
                let _pointee = operands.take()?;
                leaf(Type::pointer(decode_address_space(
                    operands.take_or_zero(),
                )?))
            }
            code::OPAQUE | code::NAMED_STRUCT => self.named_struct(code, &mut operands)?,
            code::ARRAY | code::VECTOR | code::LITERAL_STRUCT | code::FUNCTION | code::TARGET => {
                self.compound(code, &mut operands)?
            }
            _ => leaf(SIMPLE_TYPES.member(code)?),
        };
        self.types[self.defined] = Some(defined);
        self.defined += 1;
        operands.finish()
    }

    fn part(&self, number: u64) -> Result<(Type, Extent)> {
        numbered(&self.types, number, "type")?
            .ok_or_else(|| damaged("a type is used before its definition"))
    }

    fn parts(&self, numbers: &[u64]) -> Result<Vec<Type>> {
        numbers
            .iter()
            .map(|&number| Ok(self.part(number)?.0))
            .collect()
    }

    /// Checks a type that is made of the types with these numbers, and measures it.
    fn check(&self, kind: TypeKind<'_>, part_numbers: &[u64]) -> Result<Extent> {
        if let Some(fault) = self.module.type_fault(kind) {
            return Err(damaged(fault));
        }
        let parts = part_numbers
            .iter()
            .filter_map(|&number| self.part(number).ok());
        Extent::around(parts.map(|(_, extent)| extent), MAX_EXPANDED_TYPE_PARTS)
    }

    /// Gives a struct that was made beforehand its fields.
    fn named_struct(&mut self, code: u64, operands: &mut Operands<'_>) -> Result<(Type, Extent)> {
        self.name = Box::default();
        let (ty, extent) = self.part(self.defined as u64)?;
        let packed = operands.take_or_zero() != 0;
        if code == code::NAMED_STRUCT
            && let Some(named) = self.module.named_struct_data(ty)
        {
            let numbers = operands.take_rest();
            let fields = self.parts(numbers)?;
            self.check(
                TypeKind::Struct {
                    fields: &fields,
                    packed,
                },
                numbers,
            )?;
            named.body.get_or_init(|| (fields.into(), packed));
        }
        Ok((ty, extent))
    }

    fn compound(&mut self, code: u64, operands: &mut Operands<'_>) -> Result<(Type, Extent)> {
        // A length, a flag or a count of parts comes first, and then the parts.
        let first = operands.take()?;
        let numbers = match code {
            code::ARRAY | code::VECTOR => operands.take_many(1)?,
            code::TARGET => operands.take_many(first)?,
            _ => operands.take_rest(),
        };
        let parts = self.parts(numbers)?;
        let mut integers = Vec::new();
        let name;
        let kind = match (code, &parts[..]) {
            (code::ARRAY, &[element]) => TypeKind::Array {
                element,
                length: first,
            },
            (code::VECTOR, &[element]) => TypeKind::Vector {
                element,
                length: u32::try_from(first).map_err(|_| damaged("a vector is too long"))?,
                scalable: operands.take_or_zero() != 0,
            },
            (code::LITERAL_STRUCT, fields) => TypeKind::Struct {
                fields,
                packed: first != 0,
            },
            (code::FUNCTION, &[result, ref parameters @ ..]) => TypeKind::Function {
                result,
                parameters,
                variadic: first != 0,
            },
            (code::TARGET, types) => {
                while !operands.is_empty() {
                    integers.push(operands.take_u32()?);
                }
                name = std::mem::take(&mut self.name);
                TypeKind::Target {
                    name: BStr::new(&name),
                    types,
                    integers: &integers,
                }
            }
            _ => return Err(damaged("a function type has no result")),
        };
        let extent = self.check(kind, numbers)?;
        Ok((self.module.intern_type(kind), extent))
    }
}
