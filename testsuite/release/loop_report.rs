//! A plugin that analyses: it finds the calls in loops, and warns of those that are nested deep.

use irpipe::prelude::*;

/// Each call that is in a loop, with the number of loops round it.
struct CallsInLoops(Vec<(Inst, usize)>);

irpipe::analysis!("calls-in-loops", "The calls inside loops", CallsInLoops, find_calls, print = print_calls);

fn find_calls(f: &Function, context: &mut PassContext) -> CallsInLoops {
    let loops = context.analysis::<Loops>(f);
    let calls = f.instructions().filter(|&inst| f.opcode(inst).is_call());
    CallsInLoops(calls.filter_map(|call| Some((call, loops.innermost(f.block_of(call))?.depth()))).collect())
}

fn print_calls(calls: &CallsInLoops, f: &Function, context: &mut PassContext) {
    for &(call, depth) in &calls.0 {
        writeln!(context, "{}: depth {depth}: {}", f.name(), f.display_inst(call));
    }
}

irpipe::function_pass!("deep-calls", "Warns of calls inside N loops or more", deep_calls, parameters = "depth=N");

/// It takes `&Function`, so it cannot change the IR, and nothing is verified after it.
fn deep_calls(f: &Function, context: &mut PassContext) -> Result<()> {
    let least = context.number("depth").unwrap_or(2);
    for &(call, depth) in context.analysis::<CallsInLoops>(f).0.iter().filter(|call| call.1 as i64 >= least) {
        let warning = Diagnostic::warning(Code::Custom, format!("a call inside {depth} loops"));
        context.warn(f, warning.label(Site::Inst(call), ""));
    }
    Ok(())
}
