//! The rarer calls of the builder, and the utilities that no built-in pass needs.

use irpipe::prelude::*;
use irpipe::utilities::{add_destructor, annotations, mark_used, wrap_in_if_then};
use irpipe::{Ordering, RmwOperation};

#[test]
fn builds_atomics_aggregates_and_a_switch() -> Result<()> {
    let mut module = Module::new();
    module.set_source_filename("atomics.c");
    module.set_triple("x86_64-unknown-linux-gnu");
    module.set_data_layout("e-i64:64")?;
    module.set_assembly("nop");
    let pair = module.packed_struct_type(&[Type::I8, Type::I32])?;
    let [zero, one] = [0, 1].map(|number| module.int(Type::I32, number));

    let mut f = module.define(module.declare_function("f", Type::I32, &[Type::I32])?)?;
    let [entry, first, other] = ["entry", "first", "other"].map(|name| f.add_block(name));
    let count = f.argument(0);
    let mut builder = f.at_end(entry);
    let pairs = builder.alloca_array(pair, count)?;
    let field = builder.field_address(pair, pairs, 1)?;
    let added = builder.atomic_rmw(RmwOperation::Add, field, one, Ordering::Acquire)?;
    let swapped = builder.cmpxchg(field, zero, one, Ordering::Release, Ordering::Acquire)?;
    let found = builder.extract_value(swapped, &[0])?;
    builder
        .in_sync_scope("singlethread")
        .fence(Ordering::Release)?;
    builder.switch(found, other, &[(one, first)])?;
    builder.switch_to(first);
    assert_eq!(builder.current_block(), first);
    builder.ret(added)?;
    f.at_end(other).ret(found)?;
    f.finish()?;
    insta::assert_snapshot!(module);
    Ok(())
}

#[test]
fn builds_invokes_and_funclets() -> Result<()> {
    let module = Module::new();
    let step = module.declare_function("step", Type::VOID, &[])?;
    let personality = module.declare_function("__CxxFrameHandler3", Type::I32, &[])?;
    let mut f = module.define(module.declare_function("f", Type::VOID, &[Type::PTR])?)?;
    f.set_personality(personality.into())?;
    let [entry, second, dispatch, handler, cleanup, done] =
        ["entry", "second", "dispatch", "handler", "cleanup", "done"].map(|name| f.add_block(name));
    let callback = f.argument(0);
    let signature = module.global(step).value_type();

    f.at_end(entry).invoke(step, &[], second, dispatch)?;
    f.at_end(second)
        .invoke_indirect(signature, callback, &[], done, cleanup)?;
    let switch = f
        .at_end(dispatch)
        .catch_switch(None, &[handler], Some(cleanup))?;
    let caught = f.at_end(handler).catch_pad(switch, &[])?;
    f.at_end(handler).catch_ret(caught, done)?;
    let cleaning = f.at_end(cleanup).cleanup_pad(None, &[])?;
    f.at_end(cleanup).cleanup_ret(cleaning, None)?;
    f.at_end(done).ret_void()?;
    f.finish()?;
    insta::assert_snapshot!(module);
    Ok(())
}

#[test]
fn instruments_what_is_annotated() -> Result<()> {
    let mut module: Module = r#"
        @note = private constant [6 x i8] c"guard\00", section "llvm.metadata"
        @llvm.global.annotations = appending global [1 x { ptr, ptr, ptr, i32, ptr }]
            [{ ptr, ptr, ptr, i32, ptr } { ptr @read, ptr @note, ptr null, i32 1, ptr null }], section "llvm.metadata"
        declare void @report()
        define i32 @read(ptr %at, i1 %allowed) {
          %value = load i32, ptr %at
          ret i32 %value
        }"#
    .parse()?;
    let (read, note) = annotations(&module)[0];
    assert_eq!(note, "guard");

    let mut f = module.edit(read)?;
    let load = f.instructions().next().unwrap();
    let allowed = f.argument(1);
    let fallback = f.int(Type::I32, -1);
    wrap_in_if_then(&mut f, load, allowed, Some(fallback))?;
    f.finish()?;
    let report = module.find_global("report").unwrap();
    add_destructor(&mut module, report, 101)?;
    mark_used(&mut module, read)?;
    insta::assert_snapshot!(module);
    Ok(())
}
