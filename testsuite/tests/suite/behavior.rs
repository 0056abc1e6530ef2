//! The interpreter, `irpipe run` and `irpipe compare`.

use std::process::Command;

use irpipe::Module;
use irpipe::interpret::{Compare, Comparison, Run};

use crate::support::{irpipe, irpipe_command, root, run};

/// An expression for `%r`, its type, and its value. `;` separates instructions.
#[rustfmt::skip]
const VALUES: &[(&str, &str, &str)] = &[
    ("add i8 127, 1", "i8", "-128"),
    ("add nsw i8 127, 1", "i8", "poison"),
    ("sub nuw i8 0, 1", "i8", "poison"),
    ("mul i200 1267650600228229401496703205376, 3", "i200", "3802951800684688204490109616128"),
    ("udiv i64 -1, 10", "i64", "1844674407370955161"),
    ("srem i32 -7, 2", "i32", "-1"),
    ("ashr exact i8 -3, 1", "i8", "poison"),
    ("shl i8 1, 8", "i8", "poison"),
    ("and i8 undef, 0", "i8", "0"),
    ("freeze i8 poison", "i8", "0"),
    ("select i1 true, i8 1, i8 poison", "i8", "1"),
    ("icmp ult i8 -1, 1", "i1", "false"),
    ("trunc nuw i16 256 to i8", "i8", "poison"),
    ("sext i1 true to i130", "i130", "-1"),
    ("fadd double 0.1, 0.2", "double", "0.30000000000000004"),
    ("fdiv ninf float 1.0, 0.0", "float", "poison"),
    ("fcmp une double 0x7FF8000000000000, 1.0", "i1", "true"),
    ("fptosi float 3.0e9 to i32", "i32", "poison"),
    ("fptoui double -0.5 to i8", "i8", "0"),
    ("fptrunc double 65520.0 to half", "half", "inf"),
    ("bitcast <4 x i8> <i8 1, i8 2, i8 0, i8 0> to i32", "i32", "513"),
    ("bitcast i4 5 to <4 x i1>", "<4 x i1>", "<true, false, true, false>"),
    ("shufflevector <2 x i8> <i8 1, i8 2>, <2 x i8> <i8 3, i8 4>, <2 x i32> <i32 3, i32 poison>", "<2 x i8>", "<4, poison>"),
    ("insertvalue { i8, i8 } zeroinitializer, i8 5, 1", "{ i8, i8 }", "{ 0, 5 }"),
    ("call i8 @llvm.fshl.i8(i8 1, i8 -128, i8 9)", "i8", "3"),
    ("call i16 @llvm.bswap.i16(i16 258)", "i16", "513"),
    ("call i8 @llvm.ctlz.i8(i8 0, i1 true)", "i8", "poison"),
    ("call i8 @llvm.ssub.sat.i8(i8 -100, i8 100)", "i8", "-128"),
    ("call { i8, i1 } @llvm.umul.with.overflow.i8(i8 16, i8 17)", "{ i8, i1 }", "{ 16, true }"),
    ("call i8 @llvm.vector.reduce.smax.v3i8(<3 x i8> <i8 -1, i8 7, i8 2>)", "i8", "7"),
    ("call double @llvm.maxnum.f64(double 0x7FF8000000000000, double -2.0)", "double", "-2.0"),
    ("alloca i32; store i32 5, ptr %v0; atomicrmw add ptr %v0, i32 2 seq_cst; load i32, ptr %v0", "i32", "7"),
    ("alloca i32; getelementptr inbounds i8, ptr %v0, i64 5", "ptr", "poison"),
];

/// A module whose `@f` runs these instructions and returns the last one's result.
fn returning(code: &str, ty: &str) -> Module {
    let line = |(at, text): (usize, &str)| {
        if text.starts_with("store") {
            format!("{text}\n")
        } else {
            format!("%v{at} = {text}\n")
        }
    };
    let lines: Vec<String> = code.split("; ").enumerate().map(line).collect();
    format!(
        "define {ty} @f() {{\n{}ret {ty} %v{}\n}}",
        lines.concat(),
        lines.len() - 1
    )
    .parse()
    .unwrap()
}

#[test]
fn instructions_give_the_values_that_llvm_defines() {
    for (code, ty, value) in VALUES {
        let finished =
            Run::new()
                .entry("f")
                .run(&returning(code, ty), std::io::sink(), std::io::sink());
        assert_eq!(
            finished.unwrap().result(),
            Some(&*format!("{ty} {value}")),
            "{code}"
        );
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_folds_those_instructions_to_the_same_values() {
    for (code, ty, _) in VALUES {
        let before = returning(code, ty);
        let after = run(
            Command::new("opt-22").args(["-S", "-passes=sroa,instcombine<no-verify-fixpoint>"]),
            before.to_string(),
        )
        .success();
        assert_eq!(
            Compare::new()
                .run(&before, &after.parse().unwrap())
                .differences(),
            [],
            "{code}"
        );
    }
}

#[test]
fn a_program_stops_at_undefined_behaviour() {
    let bodies = [
        "%q = sdiv i32 1, 0",
        "%a = alloca [4 x i8]\n  %p = getelementptr i8, ptr %a, i64 2\n  store i32 0, ptr %p, align 1",
        "%p = call ptr @malloc(i64 4)\n  call void @free(ptr %p)\n  store i8 0, ptr %p",
        "%p = call ptr @dangling()\n  %v = load i8, ptr %p",
        "%a = alloca i1\n  %c = load i1, ptr %a\n  br i1 %c, label %next, label %next\nnext:",
        "store i8 0, ptr @text",
        "call void @needs_pointer(ptr null)",
        "br label %spin\nspin:\n  br label %spin\nnever:",
    ];
    let rest = "@text = constant i8 0\ndeclare ptr @malloc(i64)\ndeclare void @free(ptr)\n\
        define ptr @dangling() {\n  %local = alloca i8\n  ret ptr %local\n}\n\
        define void @needs_pointer(ptr noundef nonnull %p) {\n  ret void\n}";
    let report = |body| {
        irpipe(
            &["run", "--max-steps=1000"],
            format!("define i32 @main() {{\n  {body}\n  ret i32 0\n}}\n{rest}"),
        )
        .failure(1)
    };
    insta::assert_snapshot!(bodies.map(report).concat());
}

#[test]
fn a_program_prints_takes_arguments_and_exits_as_it_says() {
    let program = r#"@format = constant [13 x i8] c"%d %5s %.2f\0A\00"
declare i32 @printf(ptr, ...)
declare void @exit(i32)
define i32 @main(i32 %count, ptr %words) {
  %slot = getelementptr ptr, ptr %words, i64 1
  %word = load ptr, ptr %slot
  call i32 (ptr, ...) @printf(ptr @format, i32 %count, ptr %word, double 0.5)
  call void @exit(i32 7)
  unreachable
}
define double @half(i8 %n) {
  %x = sitofp i8 %n to double
  %y = fdiv double %x, 2.0
  ret double %y
}"#;
    let outcome = irpipe(&["run", "-", "hi"], program);
    assert_eq!((outcome.status, &*outcome.stdout), (7, "2    hi 0.50\n"));
    assert_eq!(
        irpipe(&["run", "--entry", "half", "-", "-5"], program).success(),
        "double -2.5\n"
    );
    assert!(
        irpipe(&["run", "--entry", "half", "-", "300"], program)
            .failure(1)
            .contains("@half takes (i8)")
    );
}

#[test]
fn a_variable_holds_what_was_last_written_to_any_part_of_it() {
    let writes = [
        ("store i8 0, ptr %slot", "i32 256\n"),
        ("call void @clear_byte(ptr %slot)", "i32 256\n"),
        (
            "call void @llvm.memset.p0.i64(ptr %slot, i8 0, i64 4, i1 false)",
            "i32 0\n",
        ),
        (
            "call void @llvm.memcpy.p0.p0.i64(ptr align 4 %slot, ptr %other, i64 1, i1 false)",
            "i32 263\n",
        ),
    ];
    for (write, result) in writes {
        let program = format!(
            "define void @clear_byte(ptr noundef %p) {{
               store i8 0, ptr %p
               ret void
             }}
             define i32 @f() {{
               %slot = alloca i32
               %other = alloca i32
               store i32 7, ptr %other
               store i32 257, ptr %slot
               {write}
               %value = load i32, ptr %slot
               ret i32 %value
             }}"
        );
        let printed = irpipe(&["run", "--entry", "f"], program).success();
        assert_eq!(printed, result, "{write}");
    }
}

#[test]
fn a_plain_call_is_still_held_to_its_promises() {
    let calls = [
        ("call i32 @same(i32 poison)", "`noundef`"),
        ("call zeroext i32 @same(i32 1)", "`zeroext`"),
        ("call range(i32 5, 9) noundef i32 @same(i32 1)", "`range`"),
        ("call i32 @same(i32 1) noreturn", "`noreturn`"),
        ("call noundef i32 @overflow(i32 1)", "`noundef`"),
        ("tail call i32 @read(ptr %slot)", "`tail`"),
        (
            "call void @llvm.memcpy.p0.p0.i64(ptr align 64 %slot, ptr %slot, i64 4, i1 false)",
            "poison",
        ),
    ];
    for (call, mention) in calls {
        let program = format!(
            "define i32 @same(i32 noundef %x) {{
               ret i32 %x
             }}
             define i32 @overflow(i32 %x) {{
               %y = add nuw i32 %x, -1
               ret i32 %y
             }}
             define i32 @read(ptr %p) {{
               %x = load i32, ptr %p
               ret i32 %x
             }}
             define i32 @main() {{
               %slot = alloca i32
               store i32 0, ptr %slot
               {call}
               ret i32 0
             }}"
        );
        let report = irpipe(&["run"], program).failure(1);
        assert!(report.contains(mention), "{call}: {report}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_c_program_prints_what_it_does_under_lli() {
    let mut clang = Command::new("clang-22");
    let ir = run(
        clang
            .args(["-S", "-emit-llvm", "-o", "-"])
            .arg(root().join("testsuite/programs/library.c")),
        "",
    )
    .success();
    assert_eq!(
        irpipe(&["run"], &ir).success(),
        run(&mut Command::new("lli-22"), &ir).success()
    );
}

fn compare(before: &str, after: &str) -> Comparison {
    let module = |body: &str| {
        let text = format!(
            "@g = global i32 0\ndeclare void @use(i32)\ndeclare void @fill(ptr)\ndeclare i32 @pure(i32) memory(none) willreturn\n\
            declare i32 @memcmp(ptr, ptr, i64)\ndeclare i32 @bcmp(ptr, ptr, i64)\n\
            define i32 @seven() {{\n  ret i32 7\n}}\ndefine i32 @f(i32 %x, ptr %p, ptr %q) {{\n  {}\n}}",
            body.replace("; ", "\n  ")
        );
        text.parse::<Module>()
            .inspect(|module| assert_eq!(module.verify(), []))
            .unwrap()
    };
    Compare::new().run(&module(before), &module(after))
}

/// Pairs in which the second refines the first, but not the other way round.
#[rustfmt::skip]
const REFINEMENTS: &[(&str, &str)] = &[
    ("%y = add nsw i32 %x, 1; ret i32 %y", "%y = add i32 %x, 1; ret i32 %y"),
    ("ret i32 undef", "ret i32 3"),
    ("ret i32 poison", "ret i32 undef"),
    ("ret i32 %x", "%y = freeze i32 %x; ret i32 %y"),
    ("%v = load i32, ptr %p; ret i32 0", "ret i32 0"),
    ("%v = load i32, ptr %p, align 4; ret i32 %v", "%v = load i32, ptr %p, align 1; ret i32 %v"),
    ("%y = udiv i32 1, %x; ret i32 0", "ret i32 0"),
    ("%a = alloca i32; %v = load i32, ptr %a; ret i32 %v", "ret i32 0"),
];

/// Pairs that behave alike.
#[rustfmt::skip]
const EQUIVALENTS: &[(&str, &str)] = &[
    ("store i32 1, ptr %p; store i32 2, ptr %p; ret i32 0", "store i16 2, ptr %p, align 4; %h = getelementptr i8, ptr %p, i64 2; store i16 0, ptr %h; ret i32 0"),
    ("%a = call i32 @pure(i32 1); %b = call i32 @pure(i32 1); %c = sub i32 %a, %b; ret i32 %c", "ret i32 0"),
    ("%a = alloca i32; call void @fill(ptr %a); %v = load i32, ptr %a; ret i32 %v", "%other = alloca i64; %a = alloca i32; call void @fill(ptr %a); %v = load i32, ptr %a; ret i32 %v"),
    ("%a = alloca i32; store i32 1, ptr %a; call void @use(i32 0); %v = load i32, ptr %a; ret i32 %v", "call void @use(i32 0); ret i32 1"),
    ("%v = call i32 @seven(); ret i32 %v", "ret i32 7"),
    ("%c = call i32 @memcmp(ptr %p, ptr %q, i64 2); %z = icmp eq i32 %c, 0; %r = zext i1 %z to i32; ret i32 %r", "%c = call i32 @bcmp(ptr %p, ptr %q, i64 2); %z = icmp eq i32 %c, 0; %r = zext i1 %z to i32; ret i32 %r"),
];

/// Pairs in which the second is wrong.
#[rustfmt::skip]
const MISCOMPILES: &[(&str, &str)] = &[
    ("store i32 %x, ptr %p; ret i32 0", "ret i32 0"),
    ("store i32 1, ptr @g; call void @use(i32 0); store i32 2, ptr @g; ret i32 0", "call void @use(i32 0); store i32 2, ptr @g; ret i32 0"),
    ("call void @use(i32 1); ret i32 0", "call void @use(i32 2); ret i32 0"),
    ("call void @use(i32 1); ret i32 0", "ret i32 0"),
    ("store i32 1, ptr %p; store i32 2, ptr %q; %v = load i32, ptr %p; ret i32 %v", "store i32 1, ptr %p; store i32 2, ptr %q; ret i32 1"),
    ("%a = alloca i32; store i32 1, ptr %a; call void @fill(ptr %a); %v = load i32, ptr %a; ret i32 %v", "%a = alloca i32; store i32 1, ptr %a; call void @fill(ptr %a); ret i32 1"),
    ("%c = icmp eq i32 %x, 987654; br i1 %c, label %rare, label %usual; rare:; ret i32 1; usual:; ret i32 0", "%c = icmp eq i32 %x, 987654; br i1 %c, label %usual, label %usual; rare:; ret i32 1; usual:; ret i32 0"),
];

#[test]
fn right_transformations_pass_conclusively() {
    for (before, after) in REFINEMENTS.iter().chain(EQUIVALENTS) {
        let comparison = compare(before, after);
        assert_eq!(
            (
                comparison.differences(),
                comparison.functions(),
                comparison.inconclusive()
            ),
            (&[][..], 1, vec![]),
            "{before}"
        );
    }
}

#[test]
fn a_refinement_is_wrong_backwards() {
    for (before, after) in REFINEMENTS {
        assert_eq!(
            compare(after, before).differences().len(),
            1,
            "{after} to {before}"
        );
    }
}

#[test]
fn a_miscompile_is_shown_with_its_inputs_and_outcomes() {
    let report = |(before, after): &(&str, &str)| {
        irpipe::render(&compare(before, after).differences()[..1], <_>::default())
    };
    insta::assert_snapshot!(MISCOMPILES.iter().map(report).collect::<String>());
}

#[test]
fn what_is_not_modelled_is_inconclusive() {
    let comparison = compare("%v = call i32 @llvm.vscale.i32(); ret i32 %v", "ret i32 1");
    assert_eq!(
        (comparison.differences(), comparison.inconclusive()),
        (&[][..], vec![("@llvm.vscale", 1)])
    );
}

#[test]
fn compare_exits_with_two_on_a_difference_and_says_the_same_at_any_thread_count() {
    let folder = tempfile::tempdir().unwrap();
    for (name, operands) in [("old.ll", "%a, %b"), ("new.ll", "%b, %a")] {
        let function = |at| {
            format!(
                "define i8 @f{at}(i8 %a, i8 %b) {{\n  %d = sub i8 {operands}\n  ret i8 %d\n}}\n"
            )
        };
        std::fs::write(
            folder.path().join(name),
            (0..4).map(function).collect::<String>(),
        )
        .unwrap();
    }
    let compare = |arguments: &[&str]| {
        run(
            irpipe_command()
                .current_dir(&folder)
                .arg("compare")
                .args(arguments),
            "",
        )
    };
    let report = compare(&["old.ll", "new.ll", "-j1"]).failure(2);
    assert!(
        report.contains(
            "tested 4 changed functions: 4 different, 0 proved, 0 only tested, 0 inconclusive"
        ),
        "{report}"
    );
    assert_eq!(compare(&["old.ll", "new.ll", "-j4"]).failure(2), report);
    assert_eq!(compare(&["old.ll", "old.ll"]).status, 0);
    assert!(
        compare(&["old.ll", "absent.ll"])
            .failure(1)
            .contains("absent.ll")
    );
}
