//! A plugin that instruments: the program counts the calls of each of its functions, and prints the counts at exit.

use irpipe::prelude::*;
use irpipe::{Ordering, RmwOperation};

irpipe::module_pass!("count-calls", "Counts the calls of each function, and prints them at exit", count_calls);

fn count_calls(module: &mut Module) -> Result<()> {
    let functions: Vec<Global> = module.functions().map(|f| f.as_global()).collect();
    let (zero, one) = (module.int(Type::I64, 0), module.int(Type::I64, 1));
    let mut counters = Vec::new();
    for function in functions {
        let mut counter = GlobalInfo::variable("", Type::I64);
        let counter = module.declare(counter.set_linkage(Linkage::Private).set_initializer(Some(zero)))?;
        let mut f = module.edit(function)?;
        let entry = f.entry();
        f.at_start(entry).atomic_rmw(RmwOperation::Add, counter, one, Ordering::Monotonic)?;
        counters.push((f.c_string(f.name())?, counter));
    }
    let report = define_report(module, &counters)?;
    call_at_exit(module, report)
}

/// A function that prints each name with its count.
fn define_report(module: &Module, counters: &[(Global, Global)]) -> Result<Global> {
    let printf =
        module.declare(&GlobalInfo::function("printf", module.variadic_function_type(Type::I32, &[Type::PTR])?))?;
    let format = module.c_string("%s: %lld\n")?;
    let mut report = GlobalInfo::function("", module.function_type(Type::VOID, &[])?);
    let report = module.declare(report.set_linkage(Linkage::Internal))?;

    let mut f = module.define(report)?;
    let entry = f.add_block("entry");
    let mut builder = f.at_end(entry);
    for &(name, counter) in counters {
        let count = builder.load(Type::I64, counter)?;
        builder.call(printf, &[format.into(), name.into(), count])?;
    }
    builder.ret_void()?;
    Ok(report)
}

/// Adds a function to `@llvm.global_dtors`.
fn call_at_exit(module: &mut Module, function: Global) -> Result<()> {
    const NAME: &str = "llvm.global_dtors";
    let list = module.find_global(NAME);
    let known = list.and_then(|list| module.global(list).initializer());
    let mut entries: Vec<Value> = known.into_iter().flat_map(|known| module.constant_operands(known)).collect();

    let entry_type = module.struct_type(&[Type::I32, Type::PTR, Type::PTR])?;
    entries
        .push(module.aggregate(entry_type, &[module.int(Type::I32, 65535), function.into(), module.zero(Type::PTR)])?);
    let list_type = module.array_type(entry_type, entries.len() as u64)?;
    let entries = module.aggregate(list_type, &entries)?;

    module.remove_globals(list.as_slice())?;
    module.declare(
        GlobalInfo::variable(NAME, list_type).set_linkage(Linkage::Appending).set_initializer(Some(entries)),
    )?;
    Ok(())
}
