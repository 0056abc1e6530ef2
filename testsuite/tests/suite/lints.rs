//! The lints: what each finds, and what it must let pass.

use std::process::Command;

use irpipe::{Code, Module};

use crate::support::{irpipe, root, run};

#[test]
fn each_case_gets_its_one_warning_or_none() {
    let cases = std::fs::read_to_string(root().join("testsuite/lints/cases.txt")).unwrap();
    let mut all = String::new();
    for case in cases.split("\n;;; ").skip(1) {
        let (title, text) = case.split_once('\n').unwrap();
        let module: Module = text.parse().unwrap();
        assert_eq!(module.verify(), [], "{title}");
        let mut warnings = module.lint();
        let codes = Vec::from_iter(warnings.iter().map(|warning| warning.code()));
        let expected = Code::from_keyword(title.split(':').next().unwrap());
        assert_eq!(codes, Vec::from_iter(expected), "{title}: {warnings:#?}");
        let signed = format!("{text}\n!llvm.ident = !{{!999}}\n!999 = !{{!\"clang\"}}");
        let signed: Module = signed.parse().unwrap();
        assert_eq!(
            signed.lint().len(),
            codes.len(),
            "{title}, with `!llvm.ident`"
        );
        if let Some(warning) = warnings.pop() {
            all += &format!(
                "{title}\n  {}\n  {}\n",
                warning.message(),
                warning.helps()[0]
            );
        }
    }
    insta::assert_snapshot!(all);
}

#[test]
#[ignore = "needs clang 22"]
fn each_c_program_gets_its_one_warning_or_none() {
    let programs = std::fs::read_to_string(root().join("testsuite/lints/programs.txt")).unwrap();
    let mut cases = programs.split("\n/// ");
    let prelude = cases.next().unwrap();
    for case in cases {
        let (title, source) = case.split_once('\n').unwrap();
        let mut clang = Command::new("clang-22");
        clang.args(["-xc", "-", "-w", "-S", "-emit-llvm", "-o", "-"]);
        let mut ir = run(&mut clang, format!("{prelude}\n{source}")).success();
        // `noalias-kept` is only for other front ends, so this takes away what gives clang away.
        for key in [
            "target-cpu",
            "no-trapping-math",
            "stack-protector-buffer-size",
        ] {
            ir = ir.replace(key, &format!("no-{key}"));
        }
        let warnings = ir.parse::<Module>().unwrap().lint();
        let codes = Vec::from_iter(warnings.iter().map(|warning| warning.code()));
        let expected = Code::from_keyword(title.split(':').next().unwrap());
        assert_eq!(codes, Vec::from_iter(expected), "{title}: {warnings:#?}");
    }
}

#[test]
fn searches_that_nest_stop_after_a_number_of_steps() {
    const RETURNS: usize = 5000;
    let mut text = String::from(
        "@kept = global ptr null
        declare ptr @malloc(i64)
        define noalias ptr @f(i32 %which) {
          %p = call ptr @malloc(i64 8)\n",
    );
    for n in 0..RETURNS {
        text += &format!("%c{n} = icmp eq i32 %which, {n}\n");
        text += &format!("br i1 %c{n}, label %give{n}, label %next{n}\ngive{n}:\n");
        text += &format!("store ptr %p, ptr @kept\nret ptr %p\nnext{n}:\n");
    }
    text += "ret ptr null
        }
        define i8 @use(i32 %which) {
          %p = call ptr @f(i32 %which)
          store i8 1, ptr %p
          %q = load ptr, ptr @kept
          %v = load i8, ptr %q
          ret i8 %v
        }";
    let module: Module = text.parse().unwrap();
    // Each `ret` takes a search of the whole function, so only the first few are judged.
    assert!((1..RETURNS / 100).contains(&module.lint().len()));
}

/// A function that changes a variable and jumps back, after a loop that does `work` for as long
/// as `%again` is true.
fn jumps_after_loop(name: &str, work: &str) -> String {
    format!(
        "define i32 @{name}() {{
        entry:
          %x = alloca i32
          store i32 0, ptr %x
          %code = call i32 @_setjmp(ptr @buffer)
          switch i32 %code, label %catch [i32 0, label %loop]
        loop:
          %round = phi i32 [0, %entry], [%next, %loop]
          %next = add i32 %round, 1
          {work}
          br i1 %again, label %loop, label %throw
        throw:
          store i32 1, ptr %x
          call void @longjmp(ptr @buffer, i32 1)
          unreachable
        catch:
          %read = load i32, ptr %x
          ret i32 %read
        }}\n"
    )
}

const SETJMP: &str = "
@buffer = global [64 x i64] zeroinitializer
declare i32 @_setjmp(ptr)
declare void @longjmp(ptr, i32)\n";

#[test]
fn a_trial_run_ends_where_it_would_cost_too_much() {
    let warnings = |text: &str| {
        format!("{SETJMP}{text}")
            .parse::<Module>()
            .unwrap()
            .lint()
            .len()
    };
    const ROUNDS: &str = "%again = icmp ult i32 %next, 1000";

    let copies =
        |count| String::from_iter((0..count).map(|n| jumps_after_loop(&format!("f{n}"), ROUNDS)));
    assert_eq!([2, 500].map(|count| warnings(&copies(count))), [2, 0]);

    // The call keeps the run from passing over a loop whose condition it does not know.
    let with_width = |bits| {
        let test = format!("%wide = zext i32 %next to i{bits}\n%again = icmp ult i{bits} %wide, 3");
        let caller = jumps_after_loop("f", &format!("call void @g()\n{test}"));
        warnings(&format!("{caller}define void @g() {{ ret void }}"))
    };
    assert_eq!([128, 4_000_000].map(with_width), [1, 0]);

    let with_arguments = |count| {
        let [types, zeros] = ["i8", "i8 0"].map(|it| vec![it; count].join(", "));
        let caller = jumps_after_loop("f", &format!("call void @g({zeros})\n{ROUNDS}"));
        warnings(&format!("{caller}define void @g({types}) {{ ret void }}"))
    };
    assert_eq!([1, 5000].map(with_arguments), [1, 0]);
}

#[test]
fn the_pass_makes_trial_runs_though_other_functions_are_out_of_sight() {
    let faulty = jumps_after_loop("faulty", "%again = icmp ult i32 %next, 3");
    let endless = jumps_after_loop("main", "%again = icmp ult i32 0, 3");
    let text = format!("{SETJMP}{faulty}{endless}");
    let outcome = irpipe(&["-passes=lint", "-disable-output"], text);
    let count = outcome.stderr.matches("warning[setjmp-variable]").count();
    assert_eq!((outcome.status, count), (0, 1), "{}", outcome.stderr);
}

const TWO_WARNINGS: &str = "\
@g = global { i32, i64 } zeroinitializer
define i8 @f(i8 %x) {
  %y = shl i8 %x, 8
  ret i8 %y
}
define void @other() {
  ret void
}";

#[test]
fn allow_hides_a_code_and_deny_makes_it_an_error() {
    for command in [&["check"][..], &["-passes=lint", "-disable-output"]] {
        let headlines = |flags: &[&str]| {
            let outcome = irpipe(&[command, flags].concat(), TWO_WARNINGS);
            let starts = outcome
                .stderr
                .lines()
                .filter_map(|line| line.split_once("]: "));
            (
                outcome.status,
                Vec::from_iter(starts.map(|parts| parts.0)).join(" "),
            )
        };
        assert_eq!(
            headlines(&[]),
            (0, "warning[unknown-target warning[shift-amount".into())
        );
        assert_eq!(
            headlines(&["--allow=unknown-target,shift-amount"]),
            (0, String::new())
        );
        assert_eq!(
            headlines(&[
                "--allow=unknown-target",
                "--allow=shift-amount",
                "-deny=shift-amount"
            ]),
            (1, "error[shift-amount".into())
        );
    }
    let misspelt = irpipe(&["check", "--allow=shift-ammount"], "").failure(1);
    assert!(
        misspelt.contains("did you mean `shift-amount`?"),
        "{misspelt}"
    );
    irpipe(&["check", "--allow=syntax"], "nonsense").failure(1);
}

#[test]
fn the_line_of_the_source_is_given_by_parser_verifier_and_lints() {
    const DEBUG_INFO: &str = r#"
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)
!1 = !DIFile(filename: "shop.toy", directory: "/src")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, line: 1, type: !4, unit: !0, spFlags: DISPFlagDefinition)
!4 = !DISubroutineType(types: !{})
!5 = !DILocation(line: 42, column: 3, scope: !3, inlinedAt: !6)
!6 = !DILocation(line: 7, scope: !3)"#;
    for fault in ["add i8 %missing, 1", "add i8 %y, 1", "shl i8 1, 8"] {
        let text = format!(
            "define void @f() !dbg !3 {{\n  %y = {fault}, !dbg !5\n  ret void\n}}{DEBUG_INFO}"
        );
        let messages = irpipe(&["check"], text).stderr;
        let notes = messages.matches("comes from shop.toy:42:3, inlined at shop.toy:7\n");
        assert_eq!(notes.count(), 1, "{messages}");
    }
}

#[test]
#[ignore = "needs clang 22"]
fn what_clang_makes_of_correct_programs_gets_no_warning() {
    const BUILDS: [&str; 14] = [
        "idioms.c --target=x86_64-linux-gnu",
        "idioms.c --target=i686-pc-windows-msvc",
        "idioms.c --target=arm64-apple-macosx",
        "idioms.c --target=s390x-linux-gnu",
        "idioms.c -fsanitize=address,undefined",
        "exceptions.cpp --target=i686-pc-windows-msvc",
        "exceptions.cpp --target=x86_64-pc-windows-msvc",
        "exceptions.cpp --target=aarch64-linux-gnu",
        "messages.m -fblocks --target=x86_64-apple-macosx",
        "messages.m -fblocks -fobjc-arc --target=arm64-apple-macosx",
        "messages.m -fblocks -fobjc-exceptions -fobjc-runtime=gnustep-2.0",
        "parallel.c -fopenmp",
        "kernel.cu -nocudainc -nocudalib --cuda-device-only",
        "kernel.cu -nocudainc -nocudalib --cuda-host-only",
    ];
    for build in BUILDS {
        for level in ["-O0", "-O2"] {
            let mut clang = Command::new("clang-22");
            clang
                .current_dir(root().join("testsuite/lints"))
                .args(build.split(' '));
            let ir = run(
                clang.args([level, "-g", "-w", "-S", "-emit-llvm", "-o", "-"]),
                "",
            )
            .success();
            assert_eq!(irpipe(&["check"], ir).stderr, "", "{build} {level}");
        }
    }
}
