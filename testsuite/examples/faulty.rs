//! A plugin of passes that are wrong on purpose, for the tests of how faults are reported.

use irpipe::prelude::*;

irpipe::function_pass!("copy-early", "Stores each sum in the entry block, before it is computed", copy_early);

fn copy_early(f: &mut FunctionEditor) -> Result<()> {
    for sum in sums(f) {
        let slot = f.entry_alloca(f.type_of(sum), "copy")?;
        f.after_definition(slot)?.store(sum, slot)?;
    }
    Ok(())
}

irpipe::function_pass!("erase-used", "Erases each sum, used or not", erase_used);

fn erase_used(f: &mut FunctionEditor) -> Result<()> {
    for sum in sums(f) {
        f.erase(sum)?;
    }
    Ok(())
}

irpipe::function_pass!("use-erased", "Goes on using a sum that it has replaced", use_erased);

fn use_erased(f: &mut FunctionEditor) -> Result<()> {
    for sum in sums(f) {
        let (first, block) = (f.operand(sum, 0), f.block_of(sum));
        f.replace(sum, first)?;
        f.at_start(block).freeze(sum)?;
    }
    Ok(())
}

irpipe::function_pass!("give-up", "Panics at the first sum", give_up);

fn give_up(f: &Function) -> Result<()> {
    assert!(sums(f).is_empty(), "sums are not handled");
    Ok(())
}

irpipe::module_pass!("borrow-value", "Uses a sum of one function in another", borrow_value);

fn borrow_value(module: &mut Module) -> Result<()> {
    let sum = module.functions().find_map(|f| sums(&f).pop());
    let other = module.functions().find(|f| sums(f).is_empty()).map(|f| f.as_global());
    if let Some((sum, other)) = sum.zip(other) {
        let mut f = module.edit(other)?;
        let entry = f.entry();
        f.at_start(entry).freeze(sum)?;
    }
    Ok(())
}

irpipe::module_pass!("drop-return", "Erases the last instruction of the last function", drop_return);

fn drop_return(module: &mut Module) -> Result<()> {
    let last = module.functions().last().and_then(|f| Some((f.as_global(), f.instructions().last()?)));
    if let Some((function, inst)) = last {
        module.edit(function)?.erase(inst)?;
    }
    Ok(())
}

irpipe::function_pass!("declare-badly", "Declares a private function, and gives it no body", declare_badly);

fn declare_badly(f: &mut FunctionEditor) -> Result<()> {
    let mut helper = GlobalInfo::function("helper", f.function_type(Type::VOID, &[])?);
    f.declare(helper.set_linkage(Linkage::Private)).map(drop)
}

fn sums(f: &Function) -> Vec<Inst> {
    f.instructions().filter(|&inst| f.opcode(inst) == Opcode::Add).collect()
}
