//! A `noalias` result whose memory is also used through a pointer that the function has kept.
//!
//! To keep the pointer is no fault: an allocator may free the block by it, count it, or read its
//! own header. The promise is broken when one of the two pointers reads what the other has written.
//! The proof is a [trial run](trial) in which that happens.

use super::context::Context;
use super::flow::{assigned_values, callee_of, following, origin};
use super::trial::{self, Address, Datum, Event, Object, Route, Run, Time};
use crate::diagnostic::{Code, Diagnostic, Site};
use crate::semantics::underlying_object;
use crate::{AttributeKind, Function, Global, Inst, Map, Op, Opcode, Place, Value};

/// A load or store through one of the two pointers.
#[derive(Clone, Copy)]
struct Touch {
    route: Route,
    function: Global,
}

pub(super) fn check(context: &Context<'_>, ret: Inst) -> Option<Diagnostic> {
    let f = context.f;
    // The optimizer replaces a pointer by another that it has found equal.
    if !is_allocator(f) || context.is_compiler_output {
        return None;
    }
    let returned = returned_pointer(f, f.operands(ret).next()?)?;
    context.spend(f.instruction_capacity())?;
    let keeper = f.instructions().find(|&inst| {
        // A loop may keep one block, and return the next.
        let later = || context.reached(f, following(f, inst), |next| returned.0 == next);
        keeps(context, inst, returned) && later().is_some_and(|later| later.contains(&ret))
    })?;
    trial::search(context, ret, |run| {
        Some(warning(f, keeper, ret, find_conflict(f, ret, run)?))
    })
}

fn is_allocator(f: &Function<'_>) -> bool {
    let result = f.info().attributes(Place::Result);
    result.has(AttributeKind::NoAlias)
}

/// A write through one pointer, and a read of it through the other.
fn find_conflict(f: &Function<'_>, ret: Inst, run: &mut Run<'_>) -> Option<[Touch; 2]> {
    // Where in each object the newest result starts, and when that was returned.
    let mut results = Map::<Object, (i64, Time)>::default();
    let mut writes = Map::<Time, Touch>::default();
    loop {
        let step = run.step()?;
        let touch = |address: Address| {
            let &(start, since) = results.get(&address.object)?;
            // The allocator's own accesses, and its header, are not the caller's affair.
            let counts = address.route != Route::Plain
                && address.offset? >= start
                && !run.stack().any(is_allocator);
            let (route, function) = (address.route, step.function);
            counts.then_some((Touch { route, function }, since))
        };
        match step.event {
            Event::Return {
                since,
                result: Datum::Pointer(pointer),
            } if step.function == f.as_global() && step.inst == ret => {
                results.insert(pointer.object, (pointer.offset?, step.time));
                run.spend(run.memory.size())?;
                run.memory.mark_copies(pointer, since, Route::Kept);
                let route = Route::Returned;
                run.replace_result(Datum::Pointer(Address { route, ..pointer }));
            }
            Event::Store { address, .. } => {
                writes.extend(touch(address).map(|(write, _)| (step.time, write)));
            }
            Event::Load {
                address,
                written: Some(time),
            } => {
                if let Some((read, since)) = touch(address)
                    && let Some(&write) = writes.get(&time)
                    && time > since
                    && write.route != read.route
                {
                    return Some([write, read]);
                }
            }
            _ => {}
        }
    }
}

fn warning(f: &Function<'_>, keeper: Inst, ret: Inst, touches: [Touch; 2]) -> Diagnostic {
    let name = f.display(f.as_global());
    let message = format!("{name} returns a `noalias` pointer, but also keeps it");
    let [writer, reader] = touches.map(|touch| f.display(touch.function));
    let [written, read] = touches.map(|touch| match touch.route {
        Route::Kept => "the kept pointer",
        _ => "the result",
    });
    Diagnostic::warning(Code::NoaliasKept, message)
        .label(Site::Inst(keeper), "this keeps the pointer")
        .label(
            Site::Operand(ret, 0),
            "the caller is promised the only way to this memory",
        )
        .note(format!(
            "{writer} writes through {written}, and {reader} reads that through {read}"
        ))
        .note("the optimizer deletes or moves the caller's accesses, as no other code can see them")
        .help(format!("drop `noalias` from the result of {name}"))
}

/// What a `ret` gives: its operand, or the one pointer besides null that a phi or a variable holds.
fn returned_pointer(f: &Function<'_>, value: Value) -> Option<(Value, i64)> {
    let mut choices = match value.as_inst() {
        Some(phi) if f.opcode(phi) == Opcode::Phi => f.operands(phi).collect(),
        _ => assigned_values(f, value).unwrap_or_else(|| vec![value]),
    };
    choices.retain(|&choice| !choice.is_constant() && f.type_of(choice).is_pointer());
    match choices[..] {
        [only] => Some(origin(f, only)),
        _ => None,
    }
}

/// Whether an instruction stores the pointer where it outlives the call, or has a callee do so.
fn keeps(context: &Context<'_>, inst: Inst, pointer: (Value, i64)) -> bool {
    let f = context.f;
    if !f.opcode(inst).is_call() {
        return stores_outside(f, inst, pointer, true);
    }
    let is_it = |argument| f.type_of(argument).is_pointer() && origin(f, argument) == pointer;
    let Some(index) = f.call_arguments(inst).position(is_it) else {
        return false;
    };
    let Some(callee) = callee_of(f, inst) else {
        return false;
    };
    let Some(parameter) = callee.arguments().nth(index) else {
        return false;
    };
    if context
        .trial_steps
        .spend(callee.instruction_capacity())
        .is_none()
    {
        return false;
    }
    let is_kept = |store| stores_outside(&callee, store, (parameter, 0), false);
    callee.instructions().any(is_kept)
}

/// Whether an instruction stores the pointer in a global or, if `in_arguments`, in the caller's
/// memory.
fn stores_outside(f: &Function<'_>, inst: Inst, kept: (Value, i64), in_arguments: bool) -> bool {
    let Op::Store { value, pointer } = f.op(inst) else {
        return false;
    };
    if !f.type_of(value).is_pointer() || origin(f, value) != kept {
        return false;
    }
    let object_of = |pointer| origin(f, underlying_object(f, pointer)).0;
    let mut object = object_of(pointer);
    // A table on the heap lasts as long as what points to it.
    if let Some(Op::Load { pointer, .. }) = object.as_inst().map(|load| f.op(load)) {
        object = object_of(pointer);
    }
    object != kept.0
        && (object.as_global().is_some() || in_arguments && object.as_argument().is_some())
}
