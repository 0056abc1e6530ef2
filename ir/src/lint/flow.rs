//! Where control goes from an instruction, and what a variable that is set once stands for. These
//! serve any function, so a lint can also look into a callee.

use bstr::ByteSlice;

use super::address::operation;
use crate::semantics::{base_and_offset, intrinsic_kind, is_lifetime_marker, may_return_twice};
use crate::{Function, Inst, IntrinsicKind, Opcode, Value};

/// Variables that hold each other are followed this far.
const MOST_VARIABLES: usize = 4;

/// A variable with more uses than this is not followed.
const MOST_USES: usize = 256;

/// An expression is evaluated this deep. `__builtin_expect` alone takes six steps.
const DEEPEST: usize = 10;

/// The instructions that can run right after this one.
pub(super) fn following(f: &Function<'_>, inst: Inst) -> impl Iterator<Item = Inst> {
    let starts = f
        .targets(inst)
        .filter_map(|block| f.instructions_in(block).next());
    f.next(inst).into_iter().chain(starts)
}

/// Whether an instruction calls code of the program's own, as opposed to an intrinsic or the C
/// library.
pub(super) fn calls_program(f: &Function<'_>, inst: Inst) -> bool {
    f.opcode(inst).is_call()
        && intrinsic_kind(f, inst).is_none()
        && !super::c::is_library_call(f, inst)
}

/// `vfork` and `getcontext` return twice too, but their results tell another story.
pub(super) fn is_setjmp(f: &Function<'_>, call: Inst) -> bool {
    let is_named = |callee| f.global(callee).name().contains_str("setjmp");
    f.called_global(call).is_some_and(is_named) && may_return_twice(f, call)
}

/// All the values that are stored to the variable that `value` is loaded from. There is no answer
/// if it is no such load, or if the variable's address is used for anything else.
pub(super) fn assigned_values(f: &Function<'_>, value: Value) -> Option<Vec<Value>> {
    let load = value.as_inst()?;
    if f.opcode(load) != Opcode::Load {
        return None;
    }
    let slot = f.operand(load, 0).as_inst()?;
    if f.opcode(slot) != Opcode::Alloca {
        return None;
    }
    let mut values = Vec::new();
    for (count, found) in f.uses(slot).enumerate() {
        let user = found.user();
        match (f.opcode(user), found.position()) {
            _ if count == MOST_USES => return None,
            (Opcode::Store, 1) if f.type_of(f.operand(user, 0)) == f.type_of(load) => {
                values.push(f.operand(user, 0));
            }
            (Opcode::Load, _) => {}
            _ if is_lifetime_marker(f, user) => {}
            _ => return None,
        }
    }
    Some(values)
}

/// A pointer as another plus a constant number of bytes, seen through variables that are set once.
pub(super) fn origin(f: &Function<'_>, pointer: Value) -> (Value, i64) {
    let (mut base, mut offset) = base_and_offset(f, pointer);
    for _ in 0..MOST_VARIABLES {
        let only = match (assigned_values(f, base).as_deref(), operation(f, base)) {
            (Some(&[only]), _) => only,
            // Text with typed pointers casts a global by a constant expression.
            (_, Some((Opcode::BitCast, inner))) if f.type_of(inner).is_pointer() => inner,
            _ => break,
        };
        let (earlier, added) = base_and_offset(f, only);
        (base, offset) = (earlier, offset.wrapping_add(added));
    }
    (base, offset)
}

/// The constant that a value comes to, through arithmetic and variables.
pub(super) fn evaluate(f: &Function<'_>, value: Value) -> Option<Value> {
    evaluate_within(f, value, DEEPEST)
}

fn evaluate_within(f: &Function<'_>, value: Value, depth: usize) -> Option<Value> {
    if value.is_constant() {
        return Some(value);
    }
    let inst = value.as_inst()?;
    let depth = depth.checked_sub(1)?;
    let inner = |operand| evaluate_within(f, operand, depth);
    match f.opcode(inst) {
        Opcode::Load => inner(value_loaded(f, inst)?),
        _ if intrinsic_kind(f, inst) == Some(IntrinsicKind::Expect) => {
            inner(f.call_arguments(inst).next()?)
        }
        Opcode::Phi | Opcode::Select | Opcode::Call | Opcode::Invoke => None,
        _ => {
            let operands = f.operands(inst).map(inner).collect::<Option<Vec<_>>>()?;
            f.fold(inst, &operands)
        }
    }
}

/// What a load gets from the only store to its variable, or from one just before it.
fn value_loaded(f: &Function<'_>, load: Inst) -> Option<Value> {
    if let Some(&[only]) = assigned_values(f, load.into()).as_deref() {
        return Some(only);
    }
    let store = f.previous(load)?;
    let is_reload = f.opcode(store) == Opcode::Store
        && f.operand(store, 1) == f.operand(load, 0)
        && f.type_of(f.operand(store, 0)) == f.type_of(load);
    is_reload.then(|| f.operand(store, 0))
}

/// The body that a call is sure to run.
pub(super) fn callee_of<'m>(f: &Function<'m>, call: Inst) -> Option<Function<'m>> {
    let callee = f.called_global(call)?;
    let is_sure = !crate::semantics::is_interposable(f, callee)
        && f.call_site(call)?.function_type == f.global(callee).value_type();
    if !is_sure {
        return None;
    }
    f.module().function(callee)
}
