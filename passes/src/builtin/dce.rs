//! `dce`: erases instructions whose result is unused and that do nothing else.

use irpipe_ir::{FunctionEditor, Result};

use crate::PassContext;
use crate::utilities::erase_dead_code;

crate::function_pass!("dce", "Erases unused instructions that have no effect", dce);

fn dce(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let mut erased = 0;
    for inst in f.instructions() {
        erased += erase_dead_code(f, inst)?;
    }
    context.count("instructions erased", erased);
    Ok(())
}
