//! Where a pointer comes from, and how far from there it points.

use smallvec::SmallVec;

use crate::{Constant, Flags, Function, Inst, Module, Op, Opcode, Type, TypeKind, Value};

/// How many `getelementptr`s are looked through. In unreachable code they may form a cycle.
const STEP_LIMIT: usize = 16;

/// A `getelementptr`, whether it is an instruction or a constant.
pub struct Gep {
    /// The type that the first index steps over.
    pub source: Type,
    /// The pointer that it starts from.
    pub base: Value,
    /// The first steps over whole objects, and the others into them.
    pub indices: SmallVec<[Value; 4]>,
    /// Such as `inbounds`.
    pub flags: Flags,
}

impl Gep {
    /// The parts of `pointer`, if it is a `getelementptr`.
    pub fn of(f: &Function, pointer: Value) -> Option<Self> {
        let Some(inst) = pointer.as_inst() else {
            let Constant::Expression(expression) = f.constant(pointer)? else {
                return None;
            };
            let (&base, indices) = expression.operands().split_first()?;
            return Some(Self {
                source: expression.source_type()?,
                base,
                indices: indices.into(),
                flags: expression.flags(),
            });
        };
        let Op::GetElementPtr { source_type, base } = f.op(inst) else {
            return None;
        };
        Some(Self {
            source: source_type,
            base,
            indices: f.gep_indices(inst).collect(),
            flags: f.flags(inst),
        })
    }

    /// The bytes that it adds, if every index is a constant.
    pub fn offset(&self, module: &Module) -> Option<i64> {
        gep_offset(module, self.source, self.indices.iter().copied())
    }
}

/// How many bytes a `getelementptr` adds to its base, if all its indices are constants and the sum
/// fits in 64 bits.
pub fn gep_offset(
    module: &Module,
    source_type: Type,
    indices: impl IntoIterator<Item = Value>,
) -> Option<i64> {
    let stride = |ty| i64::try_from(module.alloc_size(ty)?).ok();
    let mut indices = indices.into_iter();
    let Some(first) = indices.next() else {
        return Some(0);
    };
    let mut offset = match module.as_int(first)? {
        0 => 0,
        count => count.checked_mul(stride(source_type)?)?,
    };
    let mut ty = source_type;
    for index in indices {
        let index = module.as_int(index)?;
        let added = match module.type_kind(ty) {
            TypeKind::Struct { fields, .. } => {
                let start = module.field_offset(ty, index as usize)?;
                ty = fields[index as usize];
                i64::try_from(start).ok()?
            }
            TypeKind::Array { element, .. } => {
                ty = element;
                index.checked_mul(stride(element)?)?
            }
            // The lanes of a vector may be closer together than an array's elements would be.
            _ => return None,
        };
        offset = offset.checked_add(added)?;
    }
    Some(offset)
}

/// The position of the last field of a struct that starts at or before `offset`.
pub fn field_at(module: &Module, ty: Type, offset: u64) -> Option<usize> {
    let starts = module.field_offsets(ty)?;
    starts
        .partition_point(|&start| start <= offset)
        .checked_sub(1)
}

/// The base of a `getelementptr` or a `bitcast` of one pointer.
fn step_back(f: &Function, pointer: Value) -> Option<Value> {
    let base = match pointer.as_inst() {
        Some(inst) if matches!(f.opcode(inst), Opcode::BitCast | Opcode::GetElementPtr) => {
            f.operand(inst, 0)
        }
        Some(_) => return None,
        None => Gep::of(f, pointer)?.base,
    };
    (f.type_of(pointer).is_pointer() && f.type_of(base).is_pointer()).then_some(base)
}

/// What a pointer was computed from by `getelementptr`s and `bitcast`s, as far as a few steps show.
/// This is often an alloca, a global or an argument.
pub fn underlying_object(f: &Function, pointer: impl Into<Value>) -> Value {
    let pointer = pointer.into();
    let bases = std::iter::successors(Some(pointer), |&pointer| step_back(f, pointer));
    bases.take(1 + STEP_LIMIT).last().unwrap_or(pointer)
}

/// A pointer as another plus a constant number of bytes. The other is the pointer itself if no more
/// is known.
pub fn base_and_offset(f: &Function, pointer: impl Into<Value>) -> (Value, i64) {
    let mut base = pointer.into();
    let mut offset = 0i64;
    // Beyond this, offsets wrap round, and two that differ may be the same address.
    let space = f.type_of(base).address_space().unwrap_or(0);
    let limit = 1u64 << (f.data_layout().index_bits(space).clamp(2, 64) - 2);
    for _ in 0..STEP_LIMIT {
        let Some(earlier) = step_back(f, base) else {
            break;
        };
        let Some(added) = Gep::of(f, base).map_or(Some(0), |gep| gep.offset(f)) else {
            break;
        };
        match offset.checked_add(added) {
            Some(sum) if sum.unsigned_abs() < limit => offset = sum,
            _ => break,
        }
        base = earlier;
    }
    (base, offset)
}

/// The size in bytes of an alloca whose size is a constant, and that is neither `inalloca` nor
/// `swifterror`.
pub fn fixed_size(f: &Function, inst: Inst) -> Option<u64> {
    let Op::Alloca { ty, count } = f.op(inst) else {
        return None;
    };
    if !f.flags(inst).is_empty() {
        return None;
    }
    f.alloc_size(ty)?.checked_mul(f.as_unsigned(count)?)
}
