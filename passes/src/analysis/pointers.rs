//! Where a pointer goes.

use irpipe_ir::semantics::{
    has_only_known_attachments, intrinsic_kind, is_plain_access, is_plain_transfer,
};
use irpipe_ir::{AttributeKind, Function, Inst, IntrinsicKind, Op, Opcode, Place, Use, Value};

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
    /// Something that may give the memory a meaning of its own, such as `llvm.invariant.start`, an
    /// operand bundle or metadata that irpipe does not know. A transform should leave such memory
    /// alone.
    Unknown,
}

/// Every instruction that takes an address, followed through `getelementptr`s.
///
/// ```
/// use irpipe::Module;
/// use irpipe::utilities::{PointerUse, PointerUses};
///
/// let module: Module = "define void @f() {\n  %slot = alloca i8\n  store i8 1, ptr %slot\n  ret void\n}".parse()?;
/// let f = module.functions().next().unwrap();
/// let uses = PointerUses::new(&f, f.find("slot").unwrap(), 100).unwrap();
/// assert!(uses.has(PointerUse::Write) && !uses.escapes());
/// # Ok::<(), irpipe::Diagnostic>(())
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
                    && operand.is_direct()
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

/// Whether the address of an alloca, an argument or a call's result may come to be known to other
/// code. The answer is yes for one with very many uses.
pub fn escapes(f: &Function, pointer: impl Into<Value>) -> bool {
    const USE_LIMIT: usize = 512;
    PointerUses::new(f, pointer, USE_LIMIT).is_none_or(|uses| uses.escapes())
}

/// What one use does with its pointer.
pub fn pointer_use(f: &Function, operand: Use) -> PointerUse {
    let user = operand.user();
    if !operand.is_direct() || !has_only_known_attachments(f, user) {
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
    let has_its_type = |callee: &&irpipe_ir::GlobalInfo| match f.op(call) {
        Op::Call { function_type, .. } | Op::Invoke { function_type, .. } => {
            function_type == callee.value_type()
        }
        _ => false,
    };
    if f.call_has(call, place, AttributeKind::Returned) {
        return PointerUse::Escape;
    }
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
