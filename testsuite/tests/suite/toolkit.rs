//! The rarer calls of the builder, and the utilities that no built-in pass needs.

use irpipe::analysis::PostDominatorTree;
use irpipe::prelude::*;
use irpipe::utilities::pattern::{Pattern, one_use};
use irpipe::utilities::{
    add_destructor, annotations, mark_used, only_incoming_value, remove_cases,
    remove_incoming_edge, target_for, wrap_in_if_then,
};
use irpipe::{ComdatKind, IntrinsicKind, Ordering, RmwOperation, ValueMap};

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

const SWITCH: &str = "
    define i8 @f(i8 %x, i8 %y) {
    entry:
      switch i8 %x, label %done [ i8 0, label %zero  i8 1, label %done  i8 2, label %two ]
    zero:
      %twice = add i8 %y, %y
      br label %done
    two:
      br label %done
    done:
      %same = phi i8 [ %y, %entry ], [ %y, %entry ], [ %y, %zero ], [ %y, %two ]
      ret i8 %same
    }";

fn blocks<const N: usize>(f: &Function, names: [&str; N]) -> [Block; N] {
    names.map(|name| f.find(name).and_then(Value::as_block).unwrap())
}

#[test]
fn edits_the_edges_of_a_switch() -> Result<()> {
    let mut module: Module = SWITCH.parse()?;
    let mut f = module.edit(module.find_global("f").unwrap())?;
    let [entry, zero, done] = blocks(&f, ["entry", "zero", "done"]);
    let switch = f.terminator(entry).unwrap();
    assert_eq!(target_for(&f, switch, f.int(Type::I8, 0)), Some(zero));
    assert_eq!(target_for(&f, switch, f.int(Type::I8, 9)), Some(done));
    assert_eq!(target_for(&f, switch, f.poison(Type::I8)), None);

    remove_cases(&mut f, switch, |_, target| target == done)?;
    remove_incoming_edge(&mut f, entry, done)?;
    f.set_target(switch, 0, zero)?;
    let phi = f.phis(done).next().unwrap();
    assert_eq!(f.incoming(phi).len(), 2);
    assert_eq!(only_incoming_value(&f, phi), Some(f.argument(1)));
    f.finish().map(drop)
}

#[test]
fn finds_what_dominates_and_what_follows() -> Result<()> {
    let module: Module = SWITCH.parse()?;
    let f = module.functions().next().unwrap();
    let [entry, zero, two, done] = blocks(&f, ["entry", "zero", "two", "done"]);
    let tree = f.dominator_tree();
    assert_eq!(tree.nearest_common_dominator(zero, two), Some(entry));
    let post = PostDominatorTree::new(tree.cfg());
    assert_eq!(post.immediate_post_dominator(entry), Some(done));
    assert!(post.post_dominates(done, zero) && !post.post_dominates(zero, entry));
    Ok(())
}

#[test]
fn copies_one_instruction_with_other_operands() -> Result<()> {
    let mut module: Module = SWITCH.parse()?;
    let mut f = module.edit(module.find_global("f").unwrap())?;
    let [twice, same] = ["twice", "same"].map(|name| f.find(name).unwrap());
    assert!(one_use(same).matches(&f, same) && !one_use(twice).matches(&f, twice));

    let mut map = ValueMap::new();
    map.insert(f.argument(1), f.argument(0));
    let twice = twice.as_inst().unwrap();
    let copy = f.before(twice).copy_mapped(None, twice, &mut map)?;
    assert!(f.display_inst(copy).ends_with("= add i8 %x, %x"));
    assert_eq!(map.get(twice), Some(copy.into()));
    Ok(())
}

#[test]
fn makes_the_rarer_parts_of_a_module() -> Result<()> {
    let mut module: Module = "@g = global i8 0\ndeclare void @renamed()".parse()?;
    let lanes = module.scalable_vector_type(Type::I32, 4)?;
    assert_eq!(module.display_type(lanes), "<vscale x 4 x i32>");

    let global = module.find_global("g").unwrap();
    let address = module.constant_cast(Opcode::PtrToInt, global.into(), Type::I64)?;
    let next = module.constant_binary(Opcode::Add, address, module.int(Type::I64, 1))?;
    assert_eq!(
        module.display(next),
        "add (i64 ptrtoint (ptr @g to i64), i64 1)"
    );

    module.set_comdat("group", ComdatKind::Largest);
    assert!(module.to_string().contains("$group = comdat largest"));

    let mut info = module
        .global(module.find_global("renamed").unwrap())
        .clone();
    assert_eq!(info.intrinsic(), None);
    info.set_name("llvm.trap");
    assert_eq!(info.intrinsic().unwrap().kind(), IntrinsicKind::Trap);
    Ok(())
}

#[test]
fn marks_a_label_for_the_debugger() -> Result<()> {
    let mut module: Module = r#"
        define void @f() !dbg !2 {
          ret void, !dbg !DILocation(line: 2, scope: !2)
        }
        !llvm.dbg.cu = !{!0}
        !labels = !{!3}
        !0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1)
        !1 = !DIFile(filename: "f.c", directory: "")
        !2 = distinct !DISubprogram(name: "f", unit: !0, spFlags: DISPFlagDefinition)
        !3 = !DILabel(scope: !2, name: "done", file: !1, line: 2)"#
        .parse()?;
    let label = module.named_metadata("labels")[0];
    let mut f = module.edit(module.find_global("f").unwrap())?;
    let ret = f.instructions().next().unwrap();
    let location = f.location_of(ret).unwrap();
    let record = f.before(ret).debug_label(label, location)?;
    assert!(f.display_record(record).starts_with("#dbg_label(!"));
    Ok(())
}
