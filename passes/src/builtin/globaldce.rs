//! `globaldce`: removes the functions, variables and declarations that nothing leads to.

use irpipe_ir::{Module, Result};

use crate::PassContext;
use crate::utilities::remove_unused_globals;

crate::module_pass!("globaldce", "Removes globals that nothing needs", globaldce);

fn globaldce(module: &mut Module, context: &mut PassContext) -> Result<()> {
    let all = Vec::from_iter(module.globals());
    let removed = remove_unused_globals(module, &all)?;
    context.count("globals removed", removed.len());
    for global in removed {
        context.remark_on_global(
            module,
            global,
            format_args!("removed @{}", module.global(global).name()),
        );
    }
    Ok(())
}
