//! An `sret` result whose memory is promised to be its own, and is not.

use super::access::Access;
use super::context::Context;
use super::flow::{callee_of, following, origin};
use crate::diagnostic::{Code, Diagnostic, Site};
use crate::semantics::{Gep, is_lifetime_marker, underlying_object};
use crate::{AttributeKind, Function, Inst, Op, Opcode, Place, Value};

/// So many writes of a callee's result are followed.
const MOST_WRITES: usize = 32;

/// Warns of `x = f(x)` where the callee builds its result in the memory that it still reads.
pub(super) fn slot_is_argument(context: &Context<'_>, call: Inst) -> Option<Diagnostic> {
    use AttributeKind::{ByVal, ReadNone, StructRet};
    let f = context.f;
    let has = |index, kind| f.call_has(call, Place::Parameter(index), kind);
    let mut arguments = f.call_arguments(call).enumerate();
    // The verifier allows `sret` only on the first two.
    let (result, slot) = arguments
        .clone()
        .take(2)
        .find(|&(at, _)| has(at, StructRet))?;
    let place = origin(f, slot);
    let (argument, _) = arguments.find(|&(index, pointer)| {
        index != result
            && f.type_of(pointer).is_pointer()
            && origin(f, pointer) == place
            && !has(index, ByVal)
            && !has(index, ReadNone)
    })?;
    if !holds_value(context, place.0, call) {
        return None;
    }
    let is_harmful = match callee_of(f, call) {
        Some(callee) => reads_after_writing(context, &callee, result, argument)?,
        // A body that an editor holds is out of sight, and may well be harmless.
        None => {
            !context.is_compiler_output
                && (context.slots.slot_at(place.0).is_some() || has_initial_value(f, place.0))
                && f.called_global(call)
                    .is_none_or(|callee| f.is_declaration(callee))
        }
    };
    if !is_harmful {
        return None;
    }
    let name = f.display(slot);
    let message = format!(
        "{name} takes the `sret` result of a call, and is its argument {} too",
        argument + 1
    );
    let warning = Diagnostic::warning(Code::ResultOverlap, message)
        .label(
            Site::Operand(call, result + 1),
            "the callee writes its result here",
        )
        .label(
            Site::Operand(call, argument + 1),
            "while it still reads this",
        )
        .note("a callee builds its result piece by piece, and takes that memory to be its own");
    Some(warning.help(format!(
        "give the call a new alloca for its result, and copy that to {name} afterwards"
    )))
}

/// Whether an object is a global that starts with more than zeros. Any other that is no slot may be
/// one that C++ is constructing.
fn has_initial_value(f: &Function<'_>, object: Value) -> bool {
    let initializer = object.as_global().and_then(|it| f.global(it).initializer());
    initializer.is_some_and(|value| value != f.zero(f.type_of(value)))
}

/// Whether an object has content before a call. A new one may be told its own address, as in C++'s
/// `Node node = make(&node)`.
fn holds_value(context: &Context<'_>, object: Value, call: Inst) -> bool {
    let f = context.f;
    let Some(slot) = context.slots.slot_at(object) else {
        let is_somewhere = !object.is_constant() || object.as_global().is_some();
        return is_somewhere && !context.is_compiler_output;
    };
    // A slot that is used again for another variable is new once more.
    let is_ended_after = |write| {
        let is_marker =
            |inst| is_lifetime_marker(f, inst) && f.operands(inst).any(|it| it == object);
        let later = context.reached(f, following(f, write), |inst| {
            inst == call || is_marker(inst)
        });
        later.is_some_and(|later| !later.contains(&call))
    };
    slot.writes.iter().any(|write| {
        let (home, block) = (f.block_of(write.inst), f.block_of(call));
        // `-ftrivial-auto-var-init` fills a new variable, and annotates that.
        f.attachment(write.inst, "annotation").is_none()
            && write.inst != call
            && (f.comes_before(write.inst, call)
                || home != block && context.tree.dominates(home, block))
            && !is_ended_after(write.inst)
    })
}

/// The bytes of a parameter's memory that an instruction touches.
struct Touch {
    inst: Inst,
    pointer: Value,
    /// There is none if an index varies.
    offset: Option<i64>,
    bytes: u64,
}

fn touches(f: &Function<'_>, parameter: usize, writes: bool) -> Vec<Touch> {
    let accesses = f.instructions().flat_map(|inst| match f.opcode(inst) {
        Opcode::Call | Opcode::Invoke => Access::of_call(f, inst),
        _ => Access::of_instruction(f, inst).into_iter().collect(),
    });
    let touch = |access: Access| {
        let pointer = f.operand(access.inst, access.position);
        let (base, offset) = origin(f, pointer);
        let object = origin(f, underlying_object(f, base)).0;
        (object.as_argument() == Some(parameter)).then_some(Touch {
            inst: access.inst,
            pointer,
            offset: (object == base).then_some(offset),
            bytes: access.bytes,
        })
    };
    accesses
        .filter(|access| access.writes == writes)
        .filter_map(touch)
        .collect()
}

/// Whether a function reads bytes through one parameter that it has changed through the other.
fn reads_after_writing(
    context: &Context<'_>,
    f: &Function<'_>,
    result: usize,
    argument: usize,
) -> Option<bool> {
    context.spend(f.instruction_capacity())?;
    let reads = touches(f, argument, false);
    for write in touches(f, result, true).iter().take(MOST_WRITES) {
        let copies_in_place = |read: &Touch| {
            let is_source = read.inst == write.inst || f.operand(write.inst, 0) == read.inst;
            is_source && read.offset.is_some() && read.offset == write.offset
        };
        if reads.iter().any(copies_in_place) {
            continue;
        }
        let later = context.reached(f, following(f, write.inst), |_| false);
        let later = later.unwrap_or_default();
        let is_spoilt = |read: &Touch| later.contains(&read.inst) && overlap(f, write, read);
        if reads.iter().any(is_spoilt) {
            return Some(true);
        }
    }
    Some(false)
}

fn overlap(f: &Function<'_>, write: &Touch, read: &Touch) -> bool {
    match (write.offset, read.offset) {
        (Some(written), Some(start)) => {
            let distance = written.abs_diff(start);
            distance
                < if written <= start {
                    write.bytes
                } else {
                    read.bytes
                }
        }
        // A loop that reads each element and then writes the same one works in place.
        (None, None) => indices(f, write.pointer) != indices(f, read.pointer),
        _ => false,
    }
}

/// The indices that lead to an address, with each variable in place of what is loaded from it.
fn indices(f: &Function<'_>, pointer: Value) -> Vec<Value> {
    const LONGEST_CHAIN: usize = 4;
    let inner = |&value: &Value| match f.op(value.as_inst()?) {
        Op::Cast { value, .. } | Op::Load { pointer: value, .. } => Some(value),
        _ => None,
    };
    let root = |index| {
        std::iter::successors(Some(index), inner)
            .take(LONGEST_CHAIN)
            .last()
    };
    let steps = std::iter::successors(Gep::of(f, pointer), |step| Gep::of(f, step.base));
    let all = steps.take(LONGEST_CHAIN).flat_map(|step| step.indices);
    all.filter(|index| !index.is_constant())
        .filter_map(root)
        .collect()
}
