//! Inlines every small function, callees first.

use irpipe::prelude::*;
use irpipe::utilities::{can_inline, inline_call};

irpipe::cgscc_pass!("simple-inline", "Inlines small functions", run);

const SIZE_LIMIT: usize = 40;

fn run(functions: &mut [FunctionEditor], context: &mut PassContext) -> Result<()> {
    for f in functions {
        for call in f.instructions() {
            // A callee in the same cycle is being edited too, so its body is out of sight.
            let module = f.module();
            let Some(callee) = f.called_global(call).and_then(|it| module.function(it)) else {
                continue;
            };
            if callee.instructions().count() <= SIZE_LIMIT && can_inline(f, call, &callee) {
                inline_call(f, call, &callee)?;
                context.remove_if_unused(callee.as_global());
                context.count("calls inlined", 1);
            }
        }
    }
    Ok(())
}
