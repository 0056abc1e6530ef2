//! A front end on inkwell. The argument picks a mistake, and `blame:` is as in stories.c.

use std::process::ExitCode;

use inkwell::builder::BuilderError;
use inkwell::context::Context;

fn main() -> Result<ExitCode, BuilderError> {
    let is_wrong = std::env::args().any(|word| word == "method");
    let context = Context::create();
    let (module, builder) = (context.create_module("methods"), context.create_builder());
    let int = context.i32_type();
    let mut first_slot = None;
    for name in ["first", "second"] {
        let function = module.add_function(name, int.fn_type(&[], false), None);
        builder.position_at_end(context.append_basic_block(function, "entry"));
        let own = builder.build_alloca(int, "self")?; // blame: method
        builder.build_store(own, int.const_zero())?;
        let stale = *first_slot.get_or_insert(own);
        let slot = if is_wrong { stale } else { own };
        let value = builder.build_load(int, slot, "value")?; // blame: method
        builder.build_return(Some(&value))?;
    }
    Ok(u8::from(module.verify().is_err()).into())
}
