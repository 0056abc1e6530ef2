//! A pass is judged by what it does, a handle means one thing, and no question gets a wrong answer.

use irpipe::prelude::*;
use irpipe::{AttributeKind, GlobalText};

use crate::plugins::both_ways;
use crate::support::irpipe;

const TWO_FUNCTIONS: &str = "
    declare void @sink()
    define void @caller() {
      call void @sink()
      ret void
    }
    define void @other() {
      ret void
    }";

#[test]
fn what_a_shared_reference_breaks_is_blamed_linked_or_loaded() {
    let report = both_ways(&["-passes=define-quietly,verify"], TWO_FUNCTIONS).failure(2);
    assert!(
        report.contains("pass `define-quietly` (1 of 2) broke @unfinished"),
        "{report}"
    );
}

#[test]
fn what_a_shared_reference_adds_is_kept_linked_or_loaded() {
    assert!(
        both_ways(&["-passes=declare-quietly"], TWO_FUNCTIONS)
            .success()
            .contains("declare void @hook()")
    );
}

#[test]
fn a_mistake_of_the_user_is_not_the_fault_of_the_pass() {
    let report = both_ways(&["-passes=read-list"], TWO_FUNCTIONS).failure(1);
    assert!(
        report.starts_with("error[user-error]: cannot read `names.txt`")
            && !report.contains("reduced"),
        "{report}"
    );
}

#[test]
fn the_note_on_optnone_names_who_skipped_and_who_did_not() {
    let outcome = both_ways(
        &["-passes=dce,erase-fences"],
        "define void @f() noinline optnone {\n  fence seq_cst\n  ret void\n}",
    );
    assert!(
        outcome
            .stderr
            .contains("`dce` skipped 1 function that is marked `optnone`"),
        "{}",
        outcome.stderr
    );
    assert!(
        outcome
            .stderr
            .contains("`erase-fences` changed 1 `optnone` function"),
        "{}",
        outcome.stderr
    );
}

irpipe::function_pass!(
    "declare-for-each",
    "Declares through shared references",
    declare_for_each
);

fn declare_for_each(f: &Function) -> Result<()> {
    f.declare_function(format!("hook.{}", f.name()), Type::VOID, &[])?;
    f.module().c_string(f.name())?;
    let mut counter = GlobalInfo::variable("counter", Type::I64);
    f.declare_fresh(
        counter
            .set_linkage(Linkage::Private)
            .set_initializer(Some(f.zero(Type::I64))),
    )
    .map(drop)
}

/// Enough functions for several threads, the last of which is large and so runs first.
fn many_functions() -> String {
    let function = |at: usize, size| {
        format!(
            "define void @f{at}() {{\n{}  ret void\n}}\n",
            "  fence seq_cst\n".repeat(size)
        )
    };
    (0..300)
        .map(|at| function(at, 30))
        .chain([function(300, 3000)])
        .collect()
}

#[test]
fn declarations_join_in_the_order_of_the_functions() {
    let mut module: Module = many_functions().parse().unwrap();
    "declare-for-each"
        .parse::<Pipeline>()
        .unwrap()
        .run(&mut module)
        .into_result()
        .unwrap();
    let names = Vec::from_iter(
        module
            .globals()
            .skip(301)
            .map(|global| module.global(global).name().to_string()),
    );
    let counter = |at| {
        if at == 0 {
            "counter".into()
        } else {
            format!("counter.{at}")
        }
    };
    assert_eq!(
        names,
        Vec::from_iter((0..=300).flat_map(|at| [
            format!("hook.f{at}"),
            String::new(),
            counter(at)
        ]))
    );
}

#[test]
fn declarations_from_threads_of_ones_own_have_an_order_too() {
    let mut module: Module = TWO_FUNCTIONS.parse().unwrap();
    module.edit_functions(|editors| {
        for mut f in editors.into_iter().rev() {
            f.module()
                .declare_function(format!("unused.{}", f.name()), Type::VOID, &[])
                .unwrap();
            let hook = f
                .module()
                .declare_function(format!("z.{}", f.name()), Type::VOID, &[])
                .unwrap();
            let entry = f.entry();
            f.at_start(entry).call(hook, &[]).unwrap();
        }
    });
    let names = Vec::from_iter(
        module
            .globals()
            .skip(3)
            .map(|global| module.global(global).name().to_string()),
    );
    assert_eq!(
        names,
        ["z.caller", "z.other", "unused.caller", "unused.other"]
    );
}

#[test]
fn a_clone_takes_older_handles_and_refuses_newer_ones() -> Result<()> {
    let original = Module::new();
    let old = original.int(Type::I64, 1 << 30);
    let clone = original.clone();
    let ours = original.int(Type::I64, 1 << 40);
    let theirs = clone.int(Type::I64, 1 << 50);
    assert_eq!(
        [
            original.as_int(old),
            clone.as_int(old),
            clone.as_int(theirs)
        ],
        [Some(1 << 30), Some(1 << 30), Some(1 << 50)]
    );
    assert_eq!(clone.int(Type::I64, 1 << 30), old);
    assert_eq!(
        clone.metadata_value(ours).unwrap_err().code(),
        Code::ForeignValue
    );
    assert_eq!(
        original.metadata_value(theirs).unwrap_err().code(),
        Code::ForeignValue
    );

    let [our_global, _] =
        [&original, &clone].map(|module| module.declare_function("f", Type::VOID, &[]).unwrap());
    assert_eq!(
        clone.define(our_global).err().unwrap().code(),
        Code::ForeignValue
    );
    let [our_type, _] = [&original, &clone].map(|module| module.array_type(Type::I8, 3).unwrap());
    assert!(
        clone.array_type(our_type, 2).is_err()
            && clone.metadata_value(original.zero(our_type)).is_err()
    );
    let [our_node, _] = [&original, &clone].map(|module| module.distinct_tuple(&[]).unwrap());
    assert!(clone.tuple(&[our_node.into()]).is_err());
    assert_eq!(clone.clone().as_int(theirs), Some(1 << 50));
    Ok(())
}

#[test]
fn a_second_description_completes_a_declaration() -> Result<()> {
    let module = Module::new();
    let prototype = module.declare_function("f", Type::VOID, &[])?;
    let mut info = module.global(prototype).clone();
    info.set_linkage(Linkage::Internal)
        .set_attachments("note", &[module.tuple(&[])?]);
    info.set_attributes(
        Place::Function,
        irpipe::Attributes::default().with(AttributeKind::NoUnwind),
    );
    assert_eq!(module.declare(&info)?, prototype);
    assert_eq!(*module.global(prototype), info);
    assert_eq!(module.declare_function("f", Type::VOID, &[])?, prototype);
    assert_eq!(*module.global(prototype), info);
    Ok(())
}

#[test]
fn a_description_that_conflicts_names_both_lines() -> Result<()> {
    let module = Module::new();
    let mut info = GlobalInfo::variable("table", Type::I8);
    let first_line = line!() + 1;
    module.declare(info.set_text(GlobalText::Section, Some(b"a")))?;
    let error = module.declare(info.set_text(GlobalText::Section, Some(b"b")));
    let error = error.unwrap_err();
    assert!(
        error.notes()[0].contains(&format!("promises.rs:{first_line}:")),
        "{error}"
    );
    assert_eq!(
        error.caller().map(|caller| caller.line()),
        Some(first_line + 1)
    );
    Ok(())
}

#[test]
fn a_private_counter_never_becomes_the_programs() {
    for program in [
        "@counter = global i64 0",
        "@counter = external global i64",
        "@counter = private global i64 0, align 8",
    ] {
        let module: Module = program.parse().unwrap();
        let mut info = GlobalInfo::variable("counter", Type::I64);
        info.set_linkage(Linkage::Private)
            .set_initializer(Some(module.zero(Type::I64)));
        assert_eq!(
            module.declare(&info).unwrap_err().code(),
            Code::Redefinition,
            "{program}"
        );
    }
}

irpipe::function_pass!(
    "own-references",
    "Counts what the function refers to",
    own_references
);
irpipe::function_pass!(
    "other-references",
    "Asks what @caller refers to",
    other_references
);
irpipe::function_pass!(
    "count-functions",
    "Asks how many functions there are",
    count_functions
);

fn own_references(f: &Function, context: &mut PassContext) -> Result<()> {
    writeln!(context, "{}", f.referenced_globals(f.as_global()).len());
    Ok(())
}

fn other_references(f: &Function, context: &mut PassContext) -> Result<()> {
    writeln!(
        context,
        "{}",
        f.referenced_globals(f.find_global("caller").unwrap()).len()
    );
    Ok(())
}

fn count_functions(f: &Function, context: &mut PassContext) -> Result<()> {
    writeln!(context, "{}", f.functions().count());
    Ok(())
}

#[test]
fn a_body_out_of_sight_gives_no_wrong_answer() {
    let report = |pipeline: &str| {
        pipeline
            .parse::<Pipeline>()
            .unwrap()
            .run(&mut TWO_FUNCTIONS.parse().unwrap())
            .to_string()
    };
    assert_eq!(report("own-references"), "1\n0\n");
    assert!(report("other-references").contains("the body of @caller is out of sight"));
    assert!(report("count-functions").contains("their bodies are out of sight"));
}

#[test]
fn dropping_a_parameter_keeps_the_other_handles() -> Result<()> {
    let mut module: Module = "define i8 @f(i8 %x, i8 %y) {\n  ret i8 %x\n}".parse()?;
    let function = module.find_global("f").unwrap();
    let f = module.function(function).unwrap();
    let (ret, gone) = (f.instructions().next().unwrap(), f.argument(1));
    let shorter = module.function_type(Type::I8, &[Type::I8])?;
    module.update_global(function, |info| _ = info.set_value_type(shorter))?;

    let mut f = module.edit(function)?;
    assert_eq!(
        f.set_operand(ret, 0, gone).unwrap_err().message(),
        "@f no longer has an argument at position 1"
    );
    let zero = f.zero(Type::I8);
    f.set_operand(ret, 0, zero)
}

#[test]
fn without_an_opt_a_pass_of_llvms_is_pointed_to_it() {
    assert!(
        irpipe(&["-passes=default<O2>", "-opt-path=no-such-opt"], "")
            .failure(1)
            .contains("`opt<default<O2>>`")
    );
    assert!(
        irpipe(&["-passes=early-cse<memssa>", "-opt-path=no-such-opt"], "")
            .failure(1)
            .contains("unknown parameter `memssa`")
    );
}
