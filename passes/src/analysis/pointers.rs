//! Follows the address of an alloca to all that is done with it.

use irpipe_ir::{AttributeKind, Function, Inst, Op, Opcode, Place, Value};

use crate::analysis::effects::{intrinsic_name, is_plain_access};

/// What an instruction does with the address, or with one computed from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// A plain load, or the source of a plain `memcpy` or `memmove`.
    Read,
    /// A plain store, or the destination of a plain `memcpy`, `memmove` or `memset`.
    Write,
    /// A lifetime marker.
    Marker,
    /// Anything else that is done with the address once the instruction is.
    Other,
    /// The address may be kept or compared, or goes into a phi or `select`.
    Escape,
}

/// Every instruction that takes the address.
pub(crate) struct Trace {
    pub(crate) accesses: Vec<(Inst, Access)>,
    /// Whether all of them are at fixed offsets and of fixed sizes.
    pub(crate) is_fixed: bool,
}

impl Trace {
    /// Gives up on an alloca with more than `limit` uses.
    pub(crate) fn new(f: &Function, alloca: Inst, limit: usize) -> Option<Self> {
        let mut trace = Self {
            accesses: Vec::new(),
            is_fixed: true,
        };
        let mut pending = vec![alloca];
        let mut budget = limit;
        while let Some(pointer) = pending.pop() {
            for found in f.uses(pointer) {
                budget = budget.checked_sub(1)?;
                let user = found.user();
                // Each of these has one base, so none is reached twice.
                if matches!(f.opcode(user), Opcode::GetElementPtr | Opcode::BitCast)
                    && f.type_of(user).is_pointer()
                {
                    trace.is_fixed &= f.gep_indices(user).all(Value::is_constant);
                    pending.push(user);
                } else {
                    trace.is_fixed &= f.call_arguments(user).nth(2).is_none_or(Value::is_constant);
                    trace
                        .accesses
                        .push((user, classify(f, user, found.position())));
                }
            }
        }
        Some(trace)
    }

    pub(crate) fn has(&self, kind: Access) -> bool {
        self.accesses.iter().any(|access| access.1 == kind)
    }

    /// The instructions apart from lifetime markers and `except`.
    pub(crate) fn others(&self, except: Inst) -> impl Iterator<Item = (Inst, Access)> + Clone {
        self.accesses
            .iter()
            .copied()
            .filter(move |&(inst, access)| inst != except && access != Access::Marker)
    }
}

/// Whether an instruction is a `memcpy`, `memmove` or `memset` that is not volatile.
pub(crate) fn is_plain_transfer(f: &Function, inst: Inst) -> bool {
    matches!(intrinsic_name(f, inst), "memcpy" | "memmove" | "memset")
        && f.opcode(inst) == Opcode::Call
        && f.call_arguments(inst)
            .next_back()
            .and_then(|volatile| f.as_int(volatile))
            == Some(0)
}

fn classify(f: &Function, user: Inst, position: usize) -> Access {
    match (f.opcode(user), position) {
        (Opcode::Load, 0) if is_plain_access(f, user) => Access::Read,
        (Opcode::Store, 1) if is_plain_access(f, user) => Access::Write,
        (Opcode::Load | Opcode::CmpXchg | Opcode::AtomicRmw, 0) | (Opcode::Store, 1) => {
            Access::Other
        }
        (Opcode::Call | Opcode::Invoke, 1..) if position <= f.call_arguments(user).len() => {
            let place = Place::Parameter(position - 1);
            let promises = |callee| f.global(callee).attributes(place).captures_nothing();
            match intrinsic_name(f, user) {
                "lifetime.start" | "lifetime.end" => Access::Marker,
                _ if is_plain_transfer(f, user) => {
                    [Access::Write, Access::Read][usize::from(position > 1)]
                }
                _ if f.call_has(user, place, AttributeKind::ByVal) => Access::Other,
                _ if f.call_attributes(user, place).captures_nothing() => Access::Other,
                _ if f.called_global(user).is_some_and(promises) => Access::Other,
                _ => Access::Escape,
            }
        }
        _ => Access::Escape,
    }
}

/// What a pointer was computed from by `getelementptr`s, as far as a few steps show.
pub(crate) fn base_of(f: &Function, pointer: Value) -> Value {
    let step = |pointer: &Value| match f.op(pointer.as_inst()?) {
        Op::GetElementPtr { base, .. } => Some(base),
        _ => None,
    };
    std::iter::successors(Some(pointer), step)
        .take(8)
        .last()
        .unwrap_or(pointer)
}

/// The size in bytes of an alloca whose size is a constant, and that is no special argument area.
pub(crate) fn fixed_size(f: &Function, inst: Inst) -> Option<u64> {
    let Op::Alloca { ty, count, .. } = f.op(inst) else {
        return None;
    };
    f.alloc_size(ty)
        .filter(|_| f.flags(inst).is_empty() && !f.is_scalable(ty))?
        .checked_mul(f.as_unsigned(count)?)
}
