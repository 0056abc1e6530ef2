//! `irpipe run`: what it stops at, where it says that the fault was made, and its C library.

use std::process::Command;

use irpipe::Module;
use irpipe::interpret::Run;

use crate::support::{irpipe, irpipe_command, root, run};

const HELPERS: &str = r#"
@format = constant [3 x i8] c"%f\00"
@optind = external global i32
declare i32 @printf(ptr, ...)
declare ptr @malloc(i64)
declare void @free(ptr)
define i32 @join(i16 %high) {
  %moved = shl i16 %high, 16
  %word = zext i16 %moved to i32
  ret i32 %word
}
define ptr @cell() {
  %cell = alloca i32
  ret ptr %cell
}
define i32 @read(ptr %p) {
  %v = load i32, ptr %p
  ret i32 %v
}
define i32 @by_value(ptr byval(i32) %p) {
  ret i32 0
}
define i1 @is_odd() {
  ret i1 true
}
define i32 @variadic(i32 %n, ...) {
  ret i32 0
}"#;

/// The report on a `main` that returns `%r`. `;` separates instructions.
fn report_on(body: &str) -> String {
    let body = body.replace("; ", "\n  ");
    irpipe(
        &["run"],
        format!("define i32 @main() {{\n  {body}\n  ret i32 %r\n}}{HELPERS}"),
    )
    .failure(1)
}

#[test]
fn a_fault_is_shown_where_it_was_made() {
    let bodies = [
        "%p = alloca i32; %w = call i32 @join(i16 1); store i32 %w, ptr %p; %r = load i32, ptr %p",
        "%big = add nsw i32 2147483647, 1; %r = udiv i32 1, %big",
        "%p = call ptr @cell(); %r = load i32, ptr %p",
        "%p = call ptr @malloc(i64 4); call void @free(ptr %p); %r = call i32 @read(ptr %p)",
        "%saved = call ptr @llvm.stacksave(); %n = add i32 1, 1; %p = alloca i32, i32 %n; call void @llvm.stackrestore(ptr %saved); %r = load i32, ptr %p",
        "%p = alloca i32; store i32 0, ptr %p; %r = tail call i32 @read(ptr %p)",
    ];
    insta::assert_snapshot!(bodies.map(report_on).concat());
}

#[test]
fn a_call_must_agree_with_its_callee() {
    let cases = [
        (
            "%p = alloca i32; %r = call i32 @by_value(ptr %p)",
            "@by_value has `byval` on argument 1, and the call does not",
        ),
        (
            "%p = alloca i32; %r = call i32 @read(ptr sret(i32) %p)",
            "the call has `sret` on argument 1",
        ),
        (
            "%b = call zeroext i1 @is_odd(); %r = zext i1 %b to i32",
            "the call has `zeroext` on the result",
        ),
        (
            "%r = call i32 @join(i16 signext 1)",
            "the call has `signext` on argument 1",
        ),
        (
            "%r = call fastcc i32 @join(i16 1)",
            "different calling conventions",
        ),
        ("%r = call i32 @variadic(i32 1)", "@variadic is variadic"),
        (
            "%r = call i32 (i16, ...) @join(i16 1)",
            "@join is not variadic",
        ),
        (
            "%r = call i32 @printf(ptr @format, double 1.0)",
            "@printf is variadic",
        ),
        (
            "%r = call i32 (ptr, ...) @printf(ptr @format, float 1.0)",
            "`fpext` it first",
        ),
    ];
    for (body, mention) in cases {
        let report = report_on(body);
        assert!(
            report.starts_with("error[undefined-behavior]") && report.contains(mention),
            "{report}"
        );
    }
}

#[test]
fn what_another_module_would_supply_is_not_modelled() {
    assert!(report_on("%r = load i32, ptr @optind").starts_with("error[not-modelled]"));
    let on_s390x = "target triple = \"s390x-linux-gnu\"\ndefine i32 @main() {\n  %r = call i32 (...) @f(i32 1)\n  ret i32 %r\n}\n\
        define i32 @f(...) {\n  ret i32 0\n}";
    assert!(
        irpipe(&["run"], on_s390x)
            .failure(1)
            .contains("variadic arguments on this target")
    );
}

#[test]
fn unwritten_memory_can_be_taken_for_zeros() {
    let program = "define i32 @main() {\n  %p = alloca i32\n  %v = load i32, ptr %p\n  %r = add nsw i32 %v, 5\n  ret i32 %r\n}";
    assert_eq!(irpipe(&["run"], program).status, 1);
    assert_eq!(irpipe(&["run", "--zero-unwritten"], program).status, 5);
}

#[test]
fn a_program_reads_its_input_and_runs_its_destructors_at_exit() {
    let module: Module = "
        @llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @echo, ptr null }]
        @main = alias i32 (), ptr @start
        declare i32 @getchar()
        declare i32 @putchar(i32)
        declare void @exit(i32)
        define void @echo() {
          %c = call i32 @getchar()
          call i32 @putchar(i32 %c)
          ret void
        }
        define private i32 @start() {
          call void @echo()
          call void @exit(i32 4)
          unreachable
        }"
    .parse()
    .unwrap();
    let mut output = Vec::new();
    let finished = Run::new().run_with_input(&module, &b"abc"[..], &mut output, std::io::sink());
    assert_eq!((finished.unwrap().status(), &output[..]), (4, &b"ab"[..]));
}

#[test]
#[ignore = "needs LLVM 22"]
fn programs_do_what_they_do_when_compiled() {
    const INPUT: &str = "12 0.25 word and the rest\nof it";
    let folder = tempfile::tempdir().unwrap();
    let [ir, executable] = ["program.ll", "program"].map(|name| folder.path().join(name));
    for (compiler, file) in [("clang-22", "runtime.c"), ("clang++-22", "exceptions.cpp")] {
        for level in ["-O0", "-O2"] {
            let source = root().join("testsuite/programs").join(file);
            run(
                Command::new(compiler)
                    .args([level, "-S", "-emit-llvm", "-o"])
                    .args([&ir, &source]),
                "",
            )
            .success();
            run(
                Command::new(compiler)
                    .args(["-lm", "-o"])
                    .args([&executable, &ir]),
                "",
            )
            .success();
            let wanted = run(&mut Command::new(&executable), INPUT);
            let got = run(irpipe_command().arg("run").arg(&ir), INPUT);
            assert_eq!(
                (got.stderr, got.stdout, got.status),
                (wanted.stderr, wanted.stdout, wanted.status),
                "{file} {level}"
            );
        }
    }
}

#[test]
fn a_walk_through_a_long_text_reads_only_as_far_as_each_call_must() {
    const FIELDS: usize = 2000;
    // Each call is given "12,12,...", and its result is compared with the second string.
    let calls = [
        ("ptr @strchr(ptr %p, i32 44)", "ptr %result, %comma"),
        ("ptr @strstr(ptr %p, ptr @separator)", "ptr %result, %comma"),
        (
            "ptr @strpbrk(ptr %p, ptr @separator)",
            "ptr %result, %comma",
        ),
        ("i64 @strcspn(ptr %p, ptr @separator)", "i64 %result, 2"),
        ("i64 @strspn(ptr %p, ptr @digits)", "i64 %result, 2"),
        ("i32 @atoi(ptr %p)", "i32 %result, 12"),
        ("i64 @strtol(ptr %p, ptr null, i32 0)", "i64 %result, 12"),
        (
            "i32 (ptr, ptr, ...) @sscanf(ptr %p, ptr @format, ptr %slot)",
            "i32 %result, 1",
        ),
    ];
    for (call, comparison) in calls {
        let declaration = match call.split_once(" (ptr, ptr, ...) ") {
            Some(_) => "i32 @sscanf(ptr, ptr, ...)".to_owned(),
            None => ["%p", "44", "@separator", "@digits", "null", " 0"]
                .iter()
                .fold(call.to_owned(), |text, argument| text.replace(argument, "")),
        };
        let module = format!(
            r#"@text = constant [{} x i8] c"{}\00"
            @separator = constant [2 x i8] c",\00"
            @digits = constant [3 x i8] c"21\00"
            @format = constant [4 x i8] c"%d,\00"
            declare {declaration}
            define i32 @main() {{
            entry:
              %slot = alloca i32
              br label %loop
            loop:
              %at = phi i64 [ 0, %entry ], [ %next, %loop ]
              %next = add i64 %at, 3
              %p = getelementptr i8, ptr @text, i64 %at
              %comma = getelementptr i8, ptr %p, i64 2
              %result = call {call}
              %is_right = icmp eq {comparison}
              %has_more = icmp ult i64 %next, {}
              %goes_on = and i1 %is_right, %has_more
              br i1 %goes_on, label %loop, label %done
            done:
              %status = select i1 %is_right, i32 0, i32 9
              ret i32 %status
            }}"#,
            3 * FIELDS + 1,
            "12,".repeat(FIELDS),
            3 * FIELDS,
        );
        irpipe(
            &["run", &format!("--max-steps={}", 50 * FIELDS), "-"],
            module,
        )
        .success();
    }
}
