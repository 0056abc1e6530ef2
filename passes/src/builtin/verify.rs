//! `verify`: checks the module at this point, also where verification after each pass is off.

use irpipe_ir::{Diagnostic, Module, Result};

use crate::PassContext;

crate::module_pass!("verify", "Checks that the module is valid", verify);

fn verify(module: &Module, context: &mut PassContext) -> Result<()> {
    if !context.is_verified() {
        Diagnostic::first_error(module.verify())?
            .into_iter()
            .for_each(|warning| context.emit(warning));
    }
    Ok(())
}
