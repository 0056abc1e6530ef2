//! Where a pointer comes from, and where it goes.

use irpipe_ir::{
    AttributeKind, Constant, Function, Inst, IntrinsicKind, Module, Op, Opcode, Place, Type,
    TypeKind, Use, Value,
};

use super::effects::{intrinsic_kind, is_plain_access, is_plain_transfer};

/// How many `getelementptr`s are looked through. In unreachable code they may form a cycle.
const STEP_LIMIT: usize = 16;

/// The base of a `getelementptr` or `bitcast`, whether it is an instruction or a constant, and what it adds to it.
fn step_back(f: &Function, pointer: Value) -> Option<(Value, Option<i64>)> {
    if let Some(inst) = pointer.as_inst() {
        return match f.op(inst) {
            Op::GetElementPtr {
                source_type, base, ..
            } if f.type_of(inst).is_pointer() => {
                Some((base, gep_offset(f, source_type, f.gep_indices(inst))))
            }
            Op::Cast {
                opcode: Opcode::BitCast,
                value,
                ..
            } if f.type_of(value).is_pointer() => Some((value, Some(0))),
            _ => None,
        };
    }
    let Constant::Expression(gep) = f.constant(pointer)? else {
        return None;
    };
    let (base, indices) = gep.operands().split_first()?;
    Some((
        *base,
        gep_offset(f, gep.source_type()?, indices.iter().copied()),
    ))
}

/// How many bytes a `getelementptr` adds to its base, if all its indices are constants and that does not overflow.
pub fn gep_offset(
    module: &Module,
    source_type: Type,
    indices: impl IntoIterator<Item = Value>,
) -> Option<i64> {
    let stride =
        |ty| i64::try_from(module.alloc_size(ty).filter(|_| !module.is_scalable(ty))?).ok();
    let mut indices = indices.into_iter();
    let mut ty = source_type;
    let mut offset = match indices
        .next()
        .map_or(Some(0), |first| module.as_int(first))?
    {
        0 => 0,
        count => count.checked_mul(stride(ty)?)?,
    };
    for index in indices {
        let index = module.as_int(index)?;
        let added = match module.type_kind(ty) {
            TypeKind::Struct { fields, .. } if !module.is_scalable(ty) => {
                let field_offset = module.field_offset(ty, index as usize)?;
                ty = *fields.get(index as usize)?;
                i64::try_from(field_offset).ok()?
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

/// What a pointer was computed from by `getelementptr`s and `bitcast`s, as far as a few steps show. This is often an
/// alloca, a global or an argument.
pub fn underlying_object(f: &Function, pointer: impl Into<Value>) -> Value {
    let pointer = pointer.into();
    let bases = std::iter::successors(Some(pointer), |&pointer| Some(step_back(f, pointer)?.0));
    bases.take(STEP_LIMIT).last().unwrap_or(pointer)
}

/// A pointer as another plus a constant number of bytes. The other is the pointer itself if no more is known.
pub fn base_and_offset(f: &Function, pointer: impl Into<Value>) -> (Value, i64) {
    let mut base = pointer.into();
    let mut offset = 0i64;
    // Beyond this, offsets wrap round, and two that differ may be the same address.
    let index_bits = f
        .data_layout()
        .index_bits(f.type_of(base).address_space().unwrap_or(0));
    let limit = 1u64 << (index_bits.clamp(2, 64) - 2);
    for _ in 0..STEP_LIMIT {
        let Some((earlier, Some(added))) = step_back(f, base) else {
            break;
        };
        let Some(sum) = offset
            .checked_add(added)
            .filter(|sum| sum.unsigned_abs() < limit)
        else {
            break;
        };
        base = earlier;
        offset = sum;
    }
    (base, offset)
}

/// The size in bytes of an alloca whose size is a constant, and that is neither `inalloca` nor `swifterror`.
pub fn fixed_size(f: &Function, inst: Inst) -> Option<u64> {
    let Op::Alloca { ty, count, .. } = f.op(inst) else {
        return None;
    };
    if !f.flags(inst).is_empty() || f.is_scalable(ty) {
        return None;
    }
    f.alloc_size(ty)?.checked_mul(f.as_unsigned(count)?)
}

/// What an instruction does with an address, or with one computed from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PointerUse {
    /// A plain load, or the source of a plain `memcpy` or `memmove`.
    Read,
    /// A plain store, or the destination of a plain `memcpy`, `memmove` or `memset`.
    Write,
    /// A lifetime marker.
    Marker,
    /// A volatile or atomic access, or a call that promises not to keep the address.
    Borrow,
    /// The address may be kept or compared, or goes into a phi or `select`.
    Escape,
    /// Something that may give the memory a meaning of its own, such as `llvm.invariant.start`, an operand bundle or
    /// metadata that irpipe does not know. A transform should leave such memory alone.
    Unknown,
}

/// Every instruction that takes an address, followed through `getelementptr`s.
///
/// ```
/// use irpipe_ir::Module;
/// use irpipe_passes::utilities::{PointerUse, PointerUses};
///
/// let module: Module = "define void @f() {\n  %slot = alloca i8\n  store i8 1, ptr %slot\n  ret void\n}".parse()?;
/// let f = module.functions().next().unwrap();
/// let uses = PointerUses::new(&f, f.find("slot").unwrap(), 100).unwrap();
/// assert!(uses.has(PointerUse::Write) && !uses.escapes());
/// # Ok::<(), irpipe_ir::Diagnostic>(())
/// ```
#[derive(Clone, Debug)]
pub struct PointerUses {
    uses: Vec<(Inst, PointerUse)>,
    is_fixed: bool,
}

impl PointerUses {
    /// Gives up on a pointer with more than `limit` uses.
    pub fn new(f: &Function, pointer: impl Into<Value>, limit: usize) -> Option<Self> {
        let mut found = Self {
            uses: Vec::new(),
            is_fixed: true,
        };
        let mut pending = vec![pointer.into()];
        let mut budget = limit;
        while let Some(pointer) = pending.pop() {
            for operand in f.uses(pointer) {
                budget = budget.checked_sub(1)?;
                let user = operand.user();
                // Each of these has one base, so none is reached twice.
                if matches!(f.opcode(user), Opcode::GetElementPtr | Opcode::BitCast)
                    && f.type_of(user).is_pointer()
                {
                    found.is_fixed &= f.gep_indices(user).all(Value::is_constant);
                    pending.push(user.into());
                } else {
                    let size = f.call_arguments(user).nth(2);
                    found.is_fixed &= size.is_none_or(Value::is_constant);
                    found.uses.push((user, pointer_use(f, operand)));
                }
            }
        }
        Some(found)
    }

    /// Each instruction with what it does, once for each of its operands that is such an address.
    pub fn iter(&self) -> impl Iterator<Item = (Inst, PointerUse)> + Clone {
        self.uses.iter().copied()
    }

    /// Whether any use is of this kind.
    pub fn has(&self, kind: PointerUse) -> bool {
        self.iter().any(|(_, other)| other == kind)
    }

    /// Whether the memory may be reached in other ways than these.
    pub fn escapes(&self) -> bool {
        self.has(PointerUse::Escape) || self.has(PointerUse::Unknown)
    }

    /// Whether all accesses are at fixed offsets and of fixed sizes.
    pub fn is_fixed(&self) -> bool {
        self.is_fixed
    }
}

/// Whether the address of an alloca, an argument or a call's result may come to be known to other code. The answer is
/// yes for one with very many uses.
pub fn escapes(f: &Function, pointer: impl Into<Value>) -> bool {
    const USE_LIMIT: usize = 512;
    PointerUses::new(f, pointer, USE_LIMIT).is_none_or(|uses| uses.escapes())
}

/// The attachments that say which other accesses one cannot meet. They must go when two pieces of memory become one.
pub const ALIASING_ATTACHMENTS: [&str; 5] = [
    "tbaa",
    "tbaa.struct",
    "alias.scope",
    "noalias",
    "llvm.access.group",
];

/// The attachments that speak only of the instruction's result, or of nothing that bears on behaviour.
const HARMLESS_ATTACHMENTS: [&str; 16] = [
    "noundef",
    "range",
    "nonnull",
    "align",
    "dereferenceable",
    "dereferenceable_or_null",
    "nofpclass",
    "fpmath",
    "prof",
    "DIAssignID",
    "annotation",
    "nosanitize",
    "srcloc",
    "nontemporal",
    "callees",
    "heapallocsite",
];

/// Whether irpipe knows that none of an instruction's attachments ties it to one piece of memory.
pub fn has_only_known_attachments(f: &Function, inst: Inst) -> bool {
    let mut names = f.attachments(inst).map(|(name, _)| name);
    names.all(|name| {
        ALIASING_ATTACHMENTS
            .iter()
            .chain(&HARMLESS_ATTACHMENTS)
            .any(|known| name == known)
    })
}

/// What one use does with its pointer.
pub fn pointer_use(f: &Function, operand: Use) -> PointerUse {
    let user = operand.user();
    if !has_only_known_attachments(f, user) {
        return PointerUse::Unknown;
    }
    match (f.opcode(user), operand.position()) {
        (Opcode::Load, 0) if is_plain_access(f, user) => PointerUse::Read,
        (Opcode::Store, 1) if is_plain_access(f, user) => PointerUse::Write,
        (Opcode::Load | Opcode::CmpXchg | Opcode::AtomicRmw, 0) | (Opcode::Store, 1) => {
            PointerUse::Borrow
        }
        (Opcode::Call | Opcode::Invoke, position @ 1..)
            if position <= f.call_arguments(user).len() =>
        {
            use_as_argument(f, user, position - 1)
        }
        (Opcode::Store | Opcode::CmpXchg | Opcode::AtomicRmw | Opcode::Ret | Opcode::ICmp, _)
        | (
            Opcode::Phi
            | Opcode::Select
            | Opcode::PtrToInt
            | Opcode::InsertValue
            | Opcode::InsertElement,
            _,
        ) => PointerUse::Escape,
        _ => PointerUse::Unknown,
    }
}

fn use_as_argument(f: &Function, call: Inst, position: usize) -> PointerUse {
    use AttributeKind::{ByVal, InAlloca, Preallocated, SwiftError};
    let place = Place::Parameter(position);
    if is_plain_transfer(f, call) {
        return if position == 0 {
            PointerUse::Write
        } else {
            PointerUse::Read
        };
    }
    let callee = f.called_global(call).map(|callee| f.global(callee));
    if callee.is_some_and(|callee| callee.name().starts_with(b"llvm.")) {
        return match intrinsic_kind(f, call) {
            Some(IntrinsicKind::LifetimeStart | IntrinsicKind::LifetimeEnd) => PointerUse::Marker,
            Some(IntrinsicKind::Memcpy | IntrinsicKind::Memmove | IntrinsicKind::Memset) => {
                PointerUse::Borrow
            }
            _ => PointerUse::Unknown,
        };
    }
    let is_special = [InAlloca, Preallocated, SwiftError]
        .iter()
        .any(|&kind| f.call_has(call, place, kind));
    if is_special || f.bundles(call).any(|(tag, _)| tag != "funclet") {
        return PointerUse::Unknown;
    }
    let has_its_type = |callee: &&irpipe_ir::GlobalInfo| matches!(f.op(call), Op::Call { function_type, .. } | Op::Invoke { function_type, .. } if function_type == callee.value_type());
    let is_forgotten = f.call_has(call, place, ByVal)
        || f.call_attributes(call, place).captures_nothing()
        || callee
            .filter(has_its_type)
            .is_some_and(|callee| callee.attributes(place).captures_nothing());
    if is_forgotten {
        PointerUse::Borrow
    } else {
        PointerUse::Escape
    }
}
