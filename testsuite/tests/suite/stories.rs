//! Five faults that each cost someone hours, and what irpipe says about them.

use irpipe::prelude::*;
use irpipe::{DiagnosticFormat, render, testing};

use crate::support::{irpipe, root};

fn case(name: &str) -> String {
    std::fs::read_to_string(root().join("testsuite/cases").join(name)).unwrap()
}

#[test]
fn a_load_is_given_the_slot_of_another_function() -> Result<()> {
    let module = Module::new();
    let mut area = module.define(module.declare_function("area", Type::VOID, &[])?)?;
    area.add_block("entry");
    let stale_self = area.entry_alloca(Type::PTR, "self")?;

    let mut scale = module.define(module.declare_function("scale", Type::VOID, &[])?)?;
    let entry = scale.add_block("entry");
    scale.entry_alloca(Type::PTR, "self")?;
    let error = scale.at_end(entry).load(Type::PTR, stale_self).unwrap_err();
    insta::assert_snapshot!(render([&error], DiagnosticFormat::Text));
    Ok(())
}

#[test]
fn a_log_shows_a_thunk_that_used_its_parents_slot() {
    insta::assert_snapshot!(
        irpipe(&["check"], case("llvm-log-value-of-another-function.ll")).failure(1)
    );
}

irpipe::function_pass!(
    "copy-in-entry",
    "Copies each named value to a slot, in the wrong place",
    copy_in_entry
);

fn copy_in_entry(f: &mut FunctionEditor) -> Result<()> {
    let branch = f.terminator(f.entry()).unwrap();
    for inst in f.instructions() {
        if !f.name_of(inst).is_empty() {
            let slot = f.entry_alloca(f.type_of(inst), format!("{}.copy", f.name_of(inst)))?;
            f.before(branch)
                .with_flags(Flags::VOLATILE)
                .store(inst, slot)?;
        }
    }
    Ok(())
}

#[test]
fn a_pass_stores_values_before_they_are_computed() {
    let total = "
        define void @total(i1 %more) {
        entry:
          br label %again
        again:
          %count = phi i32 [ 0, %entry ], [ %next, %again ]
          %next = add i32 %count, 1
          br i1 %more, label %again, label %done
        done:
          ret void
        }";
    insta::assert_snapshot!(testing::diagnostics(
        "mem2reg,copy-in-entry,dce,verify",
        total
    ));

    let copied = testing::output("alloca-copy", total);
    assert!(
        copied.contains("%next = add i32 %count, 1\n  store i32 %next, ptr"),
        "{copied}"
    );
    let repaired = irpipe(
        &["-passes=repair-ssa"],
        case("loop-values-copied-in-entry.ll"),
    )
    .success();
    assert_eq!(repaired.parse::<Module>().unwrap().verify(), []);
}

#[test]
fn a_gep_into_a_global_array_lacks_its_leading_zero() -> Result<()> {
    let module = Module::new();
    let stack = module.array_type(Type::I32, 512)?;
    let values = module
        .declare(GlobalInfo::variable("values", stack).set_initializer(Some(module.zero(stack))))?;
    let mut f =
        module.define(module.declare_function("push", Type::VOID, &[Type::I64, Type::I32])?)?;
    let entry = f.add_block("entry");
    let top = f.argument(0);
    let item = f.argument(1);
    f.set_name(top, "top")?;

    let cell = f.at_end(entry).named("cell").gep(stack, values, &[top])?;
    insta::assert_snapshot!(render(f.warnings(), DiagnosticFormat::Text));

    f.at_end(entry).store(item, cell)?;
    f.at_end(entry).ret_void()?;
    assert_eq!(
        Vec::from_iter(f.finish()?.iter().map(Diagnostic::code)),
        [Code::GepLeadingZero]
    );
    Ok(())
}

#[test]
fn a_phi_reads_a_phi_of_its_own_block() {
    insta::assert_snapshot!(
        irpipe(&["check"], case("phi-reads-phi-of-its-own-block.ll")).failure(1)
    );
    let swap = irpipe(&["check"], case("phis-swap-on-a-back-edge.ll"));
    assert_eq!((swap.status, swap.stderr.as_str()), (0, ""));
}
