//! Drops the parameters that a local function never uses, from the function and from its calls.

use irpipe::TailKind;
use irpipe::prelude::*;
use irpipe::utilities::{GlobalUses, Parameter, change_parameters};

irpipe::module_pass!("drop-parameters", "Drops unused parameters", run);

fn run(module: &mut Module, context: &mut PassContext) -> Result<()> {
    // A `musttail` call ties the parameters of two functions together.
    let is_tied = |f: &Function, inst| f.tail_kind(inst) == Some(TailKind::MustTail);
    if module
        .functions()
        .any(|f| f.instructions().any(|inst| is_tied(&f, inst)))
    {
        return Ok(());
    }
    let uses = GlobalUses::new(module);
    let mut changes = Vec::new();
    for f in module.functions() {
        let all_calls_are_known =
            f.info().linkage().is_local() && !uses.is_address_taken(f.as_global());
        // Assembly may read a parameter that the IR never mentions.
        let is_naked = f
            .info()
            .attributes(Place::Function)
            .has(AttributeKind::Naked);
        let used = (0..f.arguments().len()).filter(|&at| f.is_used(f.argument(at)));
        let kept: Vec<_> = used.map(Parameter::Kept).collect();
        if all_calls_are_known && !is_naked && kept.len() < f.arguments().len() {
            context.count("parameters dropped", f.arguments().len() - kept.len());
            changes.push((f.as_global(), kept));
        }
    }
    for (function, kept) in changes {
        change_parameters(module, &uses, function, &kept)?;
    }
    Ok(())
}
