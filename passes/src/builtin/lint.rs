//! `lint`: warns of IR that LLVM accepts but that is probably a mistake.

use irpipe_ir::{Function, Result};

use crate::PassContext;

crate::function_pass!("lint", "Warns of valid IR that is probably a mistake", lint);

fn lint(f: &Function, context: &mut PassContext) -> Result<()> {
    f.lint()
        .into_iter()
        .for_each(|warning| context.emit(warning));
    Ok(())
}
