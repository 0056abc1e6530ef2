//! A plugin of passes that are wrong on purpose, for the tests of how faults are reported.

use irpipe::prelude::*;

irpipe::function_pass!(
    "copy-early",
    "Stores each sum in the entry block, before it is computed",
    copy_early
);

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

irpipe::function_pass!(
    "use-erased",
    "Goes on using a sum that it has replaced",
    use_erased
);

fn use_erased(f: &mut FunctionEditor) -> Result<()> {
    for sum in sums(f) {
        let first = f.operand(sum, 0);
        let block = f.block_of(sum);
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

irpipe::module_pass!(
    "borrow-value",
    "Uses a sum of one function in another",
    borrow_value
);

fn borrow_value(module: &mut Module) -> Result<()> {
    let sum = module.functions().find_map(|f| sums(&f).pop());
    let other = module
        .functions()
        .find(|f| sums(f).is_empty())
        .map(|f| f.as_global());
    if let Some((sum, other)) = sum.zip(other) {
        let mut f = module.edit(other)?;
        let entry = f.entry();
        f.at_start(entry).freeze(sum)?;
    }
    Ok(())
}

irpipe::module_pass!(
    "drop-return",
    "Erases the last instruction of the last function",
    drop_return
);

fn drop_return(module: &mut Module) -> Result<()> {
    let last = module
        .functions()
        .last()
        .and_then(|f| Some((f.as_global(), f.instructions().last()?)));
    if let Some((function, inst)) = last {
        module.edit(function)?.erase(inst)?;
    }
    Ok(())
}

irpipe::function_pass!(
    "declare-badly",
    "Declares a private function, and gives it no body",
    declare_badly
);

fn declare_badly(f: &mut FunctionEditor) -> Result<()> {
    let mut helper = GlobalInfo::function("helper", f.function_type(Type::VOID, &[])?);
    f.declare(helper.set_linkage(Linkage::Private)).map(drop)
}

irpipe::function_pass!(
    "split-edges",
    "Puts a block on each edge to a phi, and leaves the phi alone",
    split_edges
);

fn split_edges(f: &mut FunctionEditor) -> Result<()> {
    for branch in f.instructions() {
        if let Op::Br { target, .. } = f.op(branch)
            && f.phis(target).len() > 0
        {
            let middle = f.add_block_after(f.block_of(branch), "")?;
            f.at_end(middle).br(target)?;
            f.set_target(branch, 0, middle)?;
        }
    }
    Ok(())
}

irpipe::function_pass!(
    "thread-jumps",
    "Skips a block that goes straight on, whatever it computes",
    thread_jumps
);

fn thread_jumps(f: &mut FunctionEditor) -> Result<()> {
    for branch in f.instructions() {
        if let Op::Br {
            target: skipped, ..
        } = f.op(branch)
            && let Some(Op::Br { target, .. }) = f.terminator(skipped).map(|next| f.op(next))
            && f.phis(skipped).len() + f.phis(target).len() == 0
        {
            f.set_target(branch, 0, target)?;
        }
    }
    Ok(())
}

irpipe::module_pass!(
    "add-context",
    "Gives each local function one more parameter, but not its callers",
    add_context
);

fn add_context(module: &mut Module) -> Result<()> {
    let local = module.functions().filter(|f| f.info().linkage().is_local());
    for function in Vec::from_iter(local.map(|f| f.as_global())) {
        if let Some((result, parameters, false)) =
            module.signature(module.global(function).value_type())
        {
            let longer = module.function_type(result, &[parameters, &[Type::PTR]].concat())?;
            module.update_global(function, |info| _ = info.set_value_type(longer))?;
        }
    }
    Ok(())
}

irpipe::module_pass!(
    "share-location",
    "Gives every sum the first debug location of the module",
    share_location
);

fn share_location(module: &mut Module) -> Result<()> {
    let first = module
        .functions()
        .find_map(|f| f.instructions().find_map(|inst| f.location_of(inst)));
    for function in Vec::from_iter(module.functions().map(|f| f.as_global())) {
        let mut f = module.edit(function)?;
        for sum in sums(&f) {
            f.set_location(sum, first)?;
        }
    }
    Ok(())
}

irpipe::function_pass!(
    "commute-sub",
    "Swaps the operands of each subtraction, which is valid IR",
    commute_sub
);

fn commute_sub(f: &mut FunctionEditor) -> Result<()> {
    for inst in f.instructions() {
        if let Op::Sub { lhs, rhs, .. } = f.op(inst) {
            f.set_operand(inst, 0, rhs)?;
            f.set_operand(inst, 1, lhs)?;
        }
    }
    Ok(())
}

fn sums(f: &Function) -> Vec<Inst> {
    f.instructions()
        .filter(|&inst| f.opcode(inst) == Opcode::Add)
        .collect()
}

irpipe::module_pass!(
    "define-quietly",
    "Defines a function without a `ret`, through `&Module`",
    define_quietly
);
irpipe::module_pass!(
    "declare-quietly",
    "Declares a function, through `&Module`",
    declare_quietly
);
irpipe::module_pass!("read-list", "Reads a file that is not there", read_list);
irpipe::module_pass!(
    "erase-fences",
    "Erases every fence, also in `optnone` functions",
    erase_fences
);
irpipe::loop_pass!(
    "fork-preheader",
    "Lets the preheader branch round the loop",
    fork_preheader
);
irpipe::cgscc_pass!(
    "drop-returns",
    "Erases the `ret` of each function that calls another",
    drop_returns
);

fn define_quietly(module: &Module) -> Result<()> {
    let mut f = module.define(module.declare_function("unfinished", Type::VOID, &[])?)?;
    f.add_block("entry");
    Ok(())
}

fn declare_quietly(module: &Module) -> Result<()> {
    module.declare_function("hook", Type::VOID, &[]).map(drop)
}

fn read_list(_: &Module) -> Result<()> {
    Err(user_error("cannot read `names.txt`"))
}

fn erase_fences(module: &mut Module) -> Result<()> {
    for function in Vec::from_iter(module.functions().map(|f| f.as_global())) {
        let mut f = module.edit(function)?;
        let fences = Vec::from_iter(
            f.instructions()
                .filter(|&inst| f.opcode(inst) == Opcode::Fence),
        );
        f.erase_all(&fences)?;
    }
    Ok(())
}

fn fork_preheader(l: &mut LoopEditor) -> Result<()> {
    if l.depth() == 2 {
        let branch = l.terminator(l.preheader()).expect("it ends in a branch");
        let [header, exit] = [l.header(), l.exits()[0]];
        let always = l.bool(true);
        l.before(branch).cond_br(always, header, exit)?;
        l.erase(branch)?;
    }
    Ok(())
}

fn drop_returns(functions: &mut [FunctionEditor]) -> Result<()> {
    for f in functions
        .iter_mut()
        .filter(|f| f.instructions().any(|inst| f.opcode(inst).is_call()))
    {
        let last = f.instructions().next_back().expect("it has a terminator");
        f.erase(last)?;
    }
    Ok(())
}

irpipe::function_pass!("hoard", "Asks for more memory than any machine has", hoard);

fn hoard(_: &mut FunctionEditor) -> Result<()> {
    std::hint::black_box(Vec::<u8>::with_capacity(1 << 60));
    Ok(())
}

irpipe::function_pass!(
    "resize-input",
    "Cuts or lengthens the file `input.ll`, as another program might meanwhile",
    resize_input,
    parameters = "to=N"
);

fn resize_input(_: &Function, context: &mut PassContext) -> Result<()> {
    let size = context.number("to").unwrap_or(0) as u64;
    let file = std::fs::File::options().write(true).open("input.ll");
    file.and_then(|file| file.set_len(size)).unwrap();
    Ok(())
}
