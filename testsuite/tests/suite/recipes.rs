//! The optimisers of the cookbook, and the copying of loops that the unroller rests on.

use std::process::Command;

use irpipe::prelude::*;
use irpipe::testing::stress;

use crate::plugins::load;
use crate::support::{Outcome, front_end_corpus, irpipe, run};

const SUMS: &str = "
    @table = global [4 x i32] [i32 1, i32 2, i32 3, i32 4]
    declare void @log(i32) cold
    define i32 @sum(i32 %extra) {
    entry:
      br label %test
    test:
      %i = phi i32 [ 0, %entry ], [ %next, %body ]
      %sum = phi i32 [ 0, %entry ], [ %more, %body ]
      %goes_on = icmp slt i32 %i, 4
      br i1 %goes_on, label %body, label %done
    body:
      %at = getelementptr inbounds i32, ptr @table, i32 %i
      %item = load i32, ptr %at
      %more = add i32 %sum, %item
      %next = add nsw i32 %i, 1
      br label %test
    done:
      %far = getelementptr inbounds i32, ptr @table, i32 %extra
      %last = load i32, ptr %far
      %total = add i32 %sum, %last
      ret i32 %total
    }";

fn apply(pass: &str, input: &str) -> Outcome {
    let arguments = [
        &load("cookbook"),
        &format!("-passes={pass}"),
        "-stats",
        "-no-failure-dir",
    ];
    irpipe(&arguments, input)
}

fn sum(module: &str, extra: &str) -> Outcome {
    irpipe(&["run", "--entry", "sum", "-", extra], module)
}

#[test]
fn the_unroller_leaves_no_loop() {
    let unrolled = apply("unroll,sccp,simplifycfg", SUMS).success();
    assert!(
        !unrolled.contains("br ") && unrolled.matches("= load").count() == 5,
        "{unrolled}"
    );
    assert_eq!(sum(&unrolled, "1").stdout, sum(SUMS, "1").stdout);
}

#[test]
fn the_bounds_checker_skips_what_is_safe() {
    let checked = apply("check-bounds", SUMS).success();
    assert_eq!(
        checked.matches("call void @llvm.trap").count(),
        1,
        "{checked}"
    );
    assert_eq!(sum(&checked, "3").stdout, sum(SUMS, "3").stdout);
    assert!(sum(&checked, "9").stderr.contains("llvm.trap"));
    let too_wide = "define void @f() { %slot = alloca i32  store i64 0, ptr %slot  ret void }";
    assert!(
        apply("check-bounds", too_wide)
            .success()
            .contains("call void @llvm.trap")
    );
}

#[test]
fn a_load_is_removed_across_a_loop_that_writes_elsewhere() {
    let module = |index: &str| {
        format!(
            "define i32 @f(ptr %p, i64 %i, i1 %again) {{
               %own = getelementptr i32, ptr %p, i64 %i
               store i32 7, ptr %own
               br label %loop
             loop:
               %j = add i64 %i, {index}
               %other = getelementptr i32, ptr %p, i64 %j
               store i32 0, ptr %other
               br i1 %again, label %loop, label %done
             done:
               %read = load i32, ptr %own
               ret i32 %read
             }}"
        )
    };
    assert!(
        apply("eliminate-loads", &module("1"))
            .success()
            .contains("ret i32 7")
    );
    assert!(
        apply("eliminate-loads", &module("0"))
            .success()
            .contains("ret i32 0")
    );
    assert!(
        apply("eliminate-loads", &module("%i"))
            .success()
            .contains("ret i32 %read")
    );
}

#[test]
fn a_cold_region_takes_its_lines_and_its_exceptions_along() {
    let module = r#"
        declare void @complain(i32) cold
        declare i32 @personality(...)
        define i32 @f(i32 %x, i1 %bad) personality ptr @personality !dbg !3 {
        entry:
          br i1 %bad, label %rare, label %done, !prof !{!"branch_weights", i32 1, i32 999}
        rare:
          %square = mul i32 %x, %x, !dbg !DILocation(line: 7, scope: !3)
          %cube = mul i32 %square, %x
          invoke void @complain(i32 %cube) to label %after unwind label %pad
        after:
          %fourth = mul i32 %cube, %x
          br label %done
        other:
          invoke void @complain(i32 0) to label %done unwind label %pad
        pad:
          %thrown = landingpad { ptr, i32 } cleanup
          ret i32 -1
        done:
          %result = phi i32 [ %x, %entry ], [ %fourth, %after ], [ 0, %other ]
          ret i32 %result
        }
        !llvm.dbg.cu = !{!0}
        !llvm.module.flags = !{!2}
        !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)
        !1 = !DIFile(filename: "a.c", directory: "")
        !2 = !{i32 2, !"Debug Info Version", i32 3}
        !3 = distinct !DISubprogram(name: "f", file: !1, spFlags: DISPFlagDefinition, unit: !0)"#;
    // With a second way in, the pad is not part of the region.
    let module = module
        .replace("label %rare, label %done,", "label %rare, label %other,")
        .replace("[ %x, %entry ], ", "");
    let outlined = apply("outline-cold", &module).success();
    let (hot, cold) = outlined
        .split_once("define internal void @f.cold")
        .expect(&outlined);
    assert!(
        hot.contains("invoke void @f.cold(i32 %x, ptr ") && !hot.contains("mul"),
        "{outlined}"
    );
    assert!(
        cold.contains("call void @complain(i32 %cube)") && cold.contains("name: \"f.cold\""),
        "{outlined}"
    );
}

#[test]
fn the_taint_analysis_names_the_line() {
    let module = r#"
        target triple = "x86_64-pc-linux-gnu"
        @name = constant [2 x i8] c"A\00"
        declare ptr @getenv(ptr)
        declare ptr @strcpy(ptr, ptr)
        declare i32 @system(ptr)
        define void @f(i1 %again) !dbg !3 {
          %command = alloca [9 x i8]
          %1 = call i32 @system(ptr %command), !dbg !DILocation(line: 2, scope: !3)
          br label %loop
        loop:
          %2 = call i32 @system(ptr %command), !dbg !DILocation(line: 4, scope: !3)
          %3 = call i32 @system(ptr @name), !dbg !DILocation(line: 5, scope: !3)
          %text = call ptr @getenv(ptr @name)
          %4 = call ptr @strcpy(ptr %command, ptr %text)
          br label %loop
        }
        !llvm.dbg.cu = !{!0}
        !llvm.module.flags = !{!2}
        !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)
        !1 = !DIFile(filename: "a.c", directory: "")
        !2 = !{i32 2, !"Debug Info Version", i32 3}
        !3 = distinct !DISubprogram(name: "f", file: !1, spFlags: DISPFlagDefinition, unit: !0)"#;
    let said = apply("taint", module).stderr;
    assert_eq!(
        Vec::from_iter(said.lines().filter(|line| line.contains("reaches"))),
        ["a.c:4:0: untrusted text reaches `system`"]
    );
}

#[test]
fn the_optimisers_hold_up_under_stress() {
    let example = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&example, SUMS).unwrap();
    let example = example.path().to_str().unwrap();
    for pass in ["unroll", "check-bounds", "eliminate-loads", "outline-cold"] {
        let pipeline = format!("-passes={pass}");
        let outcome = irpipe(
            &[
                "stress",
                &load("cookbook"),
                &pipeline,
                example,
                "--count=60",
                "--no-failure-dir",
            ],
            "",
        );
        assert!(
            outcome.status == 0 && !outcome.stderr.contains("changed 0"),
            "{}",
            outcome.stderr
        );
    }
}

irpipe::loop_pass!("peel", "Peels each loop", |l: &mut LoopEditor| l
    .peel()
    .map(drop));
irpipe::loop_pass!("rotate", "Rotates each loop", |l: &mut LoopEditor| l
    .rotate()
    .map(drop));
irpipe::loop_pass!(
    "version",
    "Runs a copy of each loop for an odd argument",
    version
);

fn version(l: &mut LoopEditor) -> Result<()> {
    let (argument, entering) = (l.argument(0), l.terminator(l.preheader()).unwrap());
    let is_odd = l.before(entering).trunc(argument, Type::I1)?;
    l.version(is_odd).map(drop)
}

#[test]
fn copies_of_loops_keep_behavior_and_form() {
    for pipeline in ["peel", "rotate", "loop(rotate,peel,version)"] {
        assert!(stress(pipeline, 60, &[]) > 10, "{pipeline}");
    }
}

#[test]
fn what_belongs_to_its_function_is_not_outlined() {
    let outlines = |code: &str| {
        let module = format!(
            "$f = comdat any
             @type = constant i8 0
             declare void @complain(i32) cold
             define linkonce_odr void @f(i1 %bad, i32 %x) comdat {{
               br i1 %bad, label %rare, label %done
             rare:
               %number = {code}
               call void @complain(i32 %number)
               call void @complain(i32 %x)
               unreachable
             done:
               ret void
             }}"
        );
        let output = apply("outline-cold", &module).success();
        output
            .lines()
            .find(|line| line.starts_with("define internal"))
            .map(String::from)
    };
    assert!(!outlines("add i32 %x, 1").unwrap().contains("comdat"));
    assert_eq!(outlines("call i32 @llvm.eh.typeid.for.p0(ptr @type)"), None);
}

#[test]
fn a_loop_whose_slot_ends_outside_it_is_not_copied() {
    let module = "
        define void @f() {
          br label %loop
        loop:
          %slot = alloca i8
          br i1 false, label %loop, label %done
        done:
          call void @llvm.lifetime.end.p0(ptr %slot)
          ret void
        }";
    assert!(apply("unroll", module).success().contains("br i1 false"));
}

#[test]
#[ignore = "needs LLVM 22, clang 22 and the sources of the corpus"]
fn lua_prints_the_same() {
    const WORK: [&str; 4] = [
        "loops unrolled",
        "accesses that are safe",
        "loads removed",
        "regions outlined",
    ];
    let execute = |module: &str| run(Command::new("lli-22").arg("-O0"), module).success();
    let lua = std::fs::read_to_string(front_end_corpus().join("lua.ll")).unwrap();
    let outcome = apply(
        "sroa,taint,eliminate-loads,check-bounds,unroll,outline-cold",
        &lua,
    );
    let statistics = outcome.stderr.clone();
    assert_eq!(execute(&outcome.success()), execute(&lua));
    assert!(
        WORK.iter().all(|work| statistics.contains(work)),
        "{statistics}"
    );
}
