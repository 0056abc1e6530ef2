//! What a transform does not understand, it leaves alone: second returns, coroutines, invariants and the like.

use std::process::Command;

use irpipe::testing::output;

use crate::support::{irpipe, run};

/// A function in which `alloca-copy-elim` would remove the copy, but for what is put in at the marks.
const COPY: &str = r#"
    declare i32 @setjmp(ptr) returns_twice
    declare i32 @_setjmp(ptr)
    declare i32 @llvm.eh.sjlj.setjmp(ptr)
    declare ptr @llvm.invariant.start.p0(i64, ptr captures(none))
    declare token @llvm.coro.id(i32, ptr, ptr, ptr)
    declare void @llvm.assume(i1)
    declare void @look(ptr captures(none))
    define ptr @f(ptr %x) FUNCTION {
      %a = alloca SLOT
      %b = alloca ptr
      store ptr %x, ptr %a
      BEFORE
      %v = load ptr, ptr %a LOAD
      store ptr %v, ptr %b
      %r = load ptr, ptr %b
      ret ptr %r
    }
    !0 = !{}"#;

fn copy_with(mark: &str, text: &str) -> String {
    let plain = [
        ("FUNCTION", ""),
        ("SLOT", "ptr"),
        ("BEFORE", ""),
        ("LOAD", ""),
    ];
    plain
        .into_iter()
        .fold(COPY.replace(mark, text), |ir, (mark, text)| {
            ir.replace(mark, text)
        })
}

fn changes(pipeline: &str, ir: &str) -> bool {
    output(pipeline, ir) != output("", ir)
}

#[test]
fn alloca_copy_elim_acts_only_on_what_it_knows() {
    assert!(changes(
        "alloca-copy-elim",
        &copy_with("BEFORE", "call void @look(ptr %a)")
    ));
    for (mark, text) in [
        ("BEFORE", "call i32 @setjmp(ptr %x)"),
        ("BEFORE", "call i32 @_setjmp(ptr %x)"),
        ("BEFORE", "call i32 @llvm.eh.sjlj.setjmp(ptr %x)"),
        ("BEFORE", "call ptr @llvm.invariant.start.p0(i64 8, ptr %a)"),
        (
            "BEFORE",
            "call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)",
        ),
        (
            "BEFORE",
            r#"call void @look(ptr %a) [ "unheard-of"(i8 0) ]"#,
        ),
        ("BEFORE", r#"call void @look(ptr null) [ "deopt"(ptr %a) ]"#),
        ("FUNCTION", "presplitcoroutine"),
        ("SLOT", "ptr, !coro.outside.frame !0"),
        ("SLOT", "swifterror ptr"),
        ("SLOT", "inalloca ptr"),
        ("LOAD", ", !invariant.group !0"),
        ("LOAD", ", !unheard.of !0"),
    ] {
        assert!(
            !changes("alloca-copy-elim", &copy_with(mark, text)),
            "{text}"
        );
    }
}

#[test]
fn no_slot_is_added_to_a_coroutine_or_moved_in_one() {
    let ir = "define i8 @f(i8 %x) ATTRIBUTE {\n  %y = add i8 %x, 1\n  br label %next\nnext:\n  %s = alloca i8\n  ret i8 %y\n}";
    for pass in ["alloca-copy", "reg2mem", "hoist-allocas"] {
        assert!(changes(pass, &ir.replace("ATTRIBUTE", "")), "{pass}");
        assert!(
            !changes(pass, &ir.replace("ATTRIBUTE", "presplitcoroutine")),
            "{pass}"
        );
    }
}

#[test]
fn a_slot_that_becomes_invariant_in_each_iteration_is_not_hoisted() {
    let ir = "
        declare ptr @llvm.invariant.start.p0(i64, ptr captures(none))
        define void @f(i8 %x) {
          br label %again
        again:
          %slot = alloca i8
          store i8 %x, ptr %slot
          call ptr @llvm.invariant.start.p0(i64 1, ptr %slot)
          br label %again
        }";
    assert!(!changes("hoist-allocas", ir));
}

#[test]
fn dce_erases_only_the_library_calls_that_it_is_sure_of() {
    let calling = |declaration: &str, call: &str, attributes: &str| {
        format!(
            "declare {declaration}\ndefine void @f(ptr %p) {attributes} {{\n  call {call}\n  ret void\n}}"
        )
    };
    assert!(changes(
        "dce",
        &calling("ptr @strdup(ptr)", "ptr @strdup(ptr %p)", "")
    ));
    assert!(changes(
        "dce",
        &calling(r#"ptr @get(i64) allockind("alloc")"#, "ptr @get(i64 1)", "")
    ));
    for (declaration, call, attributes) in [
        (
            "ptr @strdup(ptr)",
            "ptr @strdup(ptr %p)",
            r#""no-builtins""#,
        ),
        (
            "ptr @strdup(ptr)",
            "ptr @strdup(ptr %p)",
            r#""no-builtin-strdup""#,
        ),
        (
            "ptr @strndup(ptr, ptr, i32)",
            "ptr @strndup(ptr %p, ptr %p, i32 1)",
            "",
        ),
        (
            r#"void @release(ptr) allockind("free")"#,
            "void @release(ptr %p)",
            "",
        ),
        (
            r#"ptr @grow(ptr, i64) allockind("realloc")"#,
            "ptr @grow(ptr %p, i64 8)",
            "",
        ),
    ] {
        assert!(
            !changes("dce", &calling(declaration, call, attributes)),
            "{call} {attributes}"
        );
    }
}

#[test]
fn a_new_latch_carries_the_loops_pragmas() {
    let ir = "
        define void @f(i1 %c) {
          br label %again
        again:
          br i1 %c, label %again, label %done, !llvm.loop !0
        done:
          ret void
        }
        !0 = distinct !{!0}";
    assert!(output("break-crit-edges", ir).contains("br label %again, !llvm.loop !0"));
}

const CALLBR: &str = r#"
    define i32 @f() {
    entry:
      %r = callbr i32 asm "", "=r,!i"() to label %fine [label %bad]
    fine:
      ret i32 %r
    bad:
      ret i32 0
    }"#;

#[test]
fn before_llvm_17_a_callbr_has_no_result_on_its_indirect_edges() {
    for pass in ["-passes=reg2mem", "-passes=alloca-copy"] {
        let stores = |release| {
            irpipe(&[pass, release], CALLBR)
                .success()
                .matches("store i32 %r")
                .count()
        };
        assert_eq!(
            [stores("-llvm-version=15"), stores("-llvm-version=22")],
            [1, 2],
            "{pass}"
        );
    }
}

const DEBUG_INFO: &str = r#"
    !llvm.dbg.cu = !{!0}
    !llvm.module.flags = !{!2}
    !0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug)
    !1 = !DIFile(filename: "a.c", directory: "/")
    !2 = !{i32 2, !"Debug Info Version", i32 3}
    !3 = distinct !DISubprogram(name: "f", file: !1, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !0)
    !4 = !DILocalVariable(name: "x", scope: !3)
    !5 = !DILocation(line: 1, scope: !3)"#;

#[test]
fn a_store_of_undef_ends_what_was_known_of_a_variable() {
    let ir = "define void @f() !dbg !3 {\n  %p = alloca ptr\n  store ptr undef, ptr %p\n  #dbg_declare(ptr %p, !4, !DIExpression(), !5)\n  ret void\n}";
    assert!(output("mem2reg", &[ir, DEBUG_INFO].concat()).contains("#dbg_value(ptr undef,"));
}

fn promoted_with_an_old_declaration() -> String {
    let ir = "
        define void @f(i32 %x) !dbg !3 {
          %a = alloca i32
          store i32 %x, ptr %a
          call void @llvm.dbg.declare(metadata ptr %a, metadata !4, metadata !DIExpression()), !dbg !5
          ret void
        }
        declare void @llvm.dbg.declare(metadata, metadata, metadata)
        declare void @llvm.dbg.value(metadata, i64, metadata, metadata)";
    output("mem2reg", &[ir, DEBUG_INFO].concat())
}

#[test]
fn a_new_debug_call_fits_the_declaration_that_is_there() {
    assert!(
        promoted_with_an_old_declaration()
            .contains("@llvm.dbg.value(metadata i32 %x, i64 0, metadata")
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_reads_that_debug_call() {
    let upgraded = run(
        Command::new("opt-22").arg("-S"),
        promoted_with_an_old_declaration(),
    )
    .success();
    assert!(upgraded.contains("#dbg_value(i32 %x,"));
}
