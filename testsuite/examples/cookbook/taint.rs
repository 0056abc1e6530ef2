//! Reports where text from outside may reach a command or a format, within one function.

use irpipe::prelude::*;
use irpipe::utilities::{Dataflow, LibraryCall, source_position, underlying_object};

irpipe::function_pass!("taint", "Follows untrusted text to where it does harm", run);

/// The values that are untrusted, and the objects that hold such data.
type Tainted = Set<Value>;

fn run(f: &Function, context: &mut PassContext) -> Result<()> {
    let flow = Dataflow::forward(f, Tainted::default(), |block, tainted| {
        f.instructions_in(block)
            .for_each(|inst| step(f, inst, tainted));
    });
    for block in f.blocks() {
        let mut tainted = flow.at_top(block).cloned().unwrap_or_default();
        for inst in f.instructions_in(block) {
            if let Some(call) = LibraryCall::of(f, inst)
                && matches!(&**call.name(), b"system" | b"printf")
                && f.call_arguments(inst)
                    .take(1)
                    .any(|it| holds(f, &tainted, it))
            {
                let place =
                    source_position(f, inst).map_or(f.name().to_string(), |it| it.to_string());
                writeln!(context, "{place}: untrusted text reaches `{}`", call.name());
            }
            step(f, inst, &mut tainted);
        }
    }
    Ok(())
}

fn holds(f: &Function, tainted: &Tainted, value: Value) -> bool {
    tainted.contains(&value) || tainted.contains(&underlying_object(f, value))
}

fn step(f: &Function, inst: Inst, tainted: &mut Tainted) {
    let call = LibraryCall::of(f, inst);
    let is_source = call.is_some_and(|call| matches!(&**call.name(), b"getenv" | b"fgets"));
    if !is_source && !f.operands(inst).any(|operand| holds(f, tainted, operand)) {
        return;
    }
    tainted.insert(inst.into());
    if let Op::Store { pointer, .. } = f.op(inst) {
        taint_memory(f, pointer, tainted);
    }
    // A callee may fill the memory of any argument, unless the library says that it does not.
    let accesses = call.and_then(LibraryCall::accesses);
    for (position, argument) in f.call_arguments(inst).enumerate() {
        let is_written = accesses.is_none_or(|all| all.get(position).is_some_and(|it| it.writes()));
        if is_written && f.type_of(argument).is_pointer() {
            taint_memory(f, argument, tainted);
        }
    }
}

fn taint_memory(f: &Function, pointer: Value, tainted: &mut Tainted) {
    let object = underlying_object(f, pointer);
    let is_variable = |global| !f.global(global).is_constant();
    if !object.is_constant() || object.as_global().is_some_and(is_variable) {
        tainted.insert(object);
    }
}
