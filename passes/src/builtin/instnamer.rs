//! `instnamer`: names what is only numbered, so that a diff or a hand edit does not renumber the
//! rest.

use irpipe_ir::{FunctionEditor, Result, Value};

use crate::utilities::has_result;

crate::function_pass!(
    "instnamer",
    "Names every unnamed argument, block and result",
    instnamer
);

fn instnamer(f: &mut FunctionEditor) -> Result<()> {
    f.arguments()
        .try_for_each(|argument| name(f, argument, "arg"))?;
    for block in f.blocks() {
        name(f, block.into(), "bb")?;
        f.instructions_in(block)
            .try_for_each(|inst| name(f, inst.into(), "i"))?;
    }
    Ok(())
}

fn name(f: &mut FunctionEditor, value: Value, name: &str) -> Result<()> {
    if f.name_of(value).is_empty() && has_result(f, value) {
        f.set_name(value, name)
    } else {
        Ok(())
    }
}
