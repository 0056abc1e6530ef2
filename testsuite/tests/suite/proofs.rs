//! What the solver proves and finds, and checking a pass beside its instrumentation.

use std::process::Command;

use irpipe::interpret::Compare;
use irpipe::{FunctionEditor, Module, Result, function_pass, testing};

use crate::comparisons::{check_pairs, compare_files, side};
use crate::support::{irpipe, run};

#[test]
fn each_pair_gets_its_verdict() {
    check_pairs("proofs.txt", Compare::new());
}

#[test]
#[ignore = "needs cvc5"]
fn another_solver_gives_the_same_verdicts() {
    let cvc5 = |script: &str| Some(run(Command::new("cvc5").arg("--lang=smt2"), script).stdout);
    check_pairs("proofs.txt", Compare::new().solver(&cvc5));
    let flags = ["-solver=cvc5", "-require-proof"];
    compare_files(PEEPHOLE, &flags).success();
}

const PEEPHOLE: &str = "
define i32 @f(i32 noundef %x) {
- %y = mul i32 %x, 2
+ %y = add i32 %x, %x
  ret i32 %y
}";

const FLOATS: &str = "
define float @g() {
- %y = fadd float 1.0, 2.0
- ret float %y
+ ret float 3.0
}";

#[test]
fn a_solver_that_cannot_tell_proves_nothing() {
    let modules = ['-', '+'].map(|mark| side(PEEPHOLE, mark).parse::<Module>().unwrap());
    for answer in [
        None,
        Some("unknown"),
        Some("(error)\nunsat"),
        Some("sat\n((t99999 #b1))"),
        Some("sat"),
    ] {
        let solver = |_: &str| answer.map(str::to_owned);
        let comparison = Compare::new().solver(&solver).run(&modules[0], &modules[1]);
        assert_eq!(
            (comparison.differences(), comparison.unproved()),
            (&[][..], &["@f".to_owned()][..])
        );
    }
    let refusal = compare_files(PEEPHOLE, &["-solver=no-such-solver"]).failure(1);
    assert!(refusal.contains("cannot use `no-such-solver`"), "{refusal}");
}

#[test]
fn anything_short_of_proof_can_be_made_an_error() {
    let both = [PEEPHOLE, FLOATS].concat();
    assert_eq!(compare_files(PEEPHOLE, &["-require-proof"]).status, 0);
    assert_eq!(compare_files(&both, &[]).status, 0);
    let refusal = compare_files(&both, &["-require-proof"]).failure(1);
    let summary =
        "tested 2 changed functions: 0 different, 1 proved, 1 only tested, 0 inconclusive";
    assert!(
        refusal.contains(summary) && refusal.contains("no proof was found for @g\n"),
        "{refusal}"
    );

    let flags = ["-passes=instsimplify", "-require-proof", "-check-behavior"];
    assert!(
        irpipe(&flags, side(FLOATS, '-'))
            .failure(1)
            .contains("no proof was found for @g")
    );
    assert!(
        irpipe(&flags[..2], side(FLOATS, '-'))
            .failure(1)
            .contains("needs `-check-behavior`")
    );
}

#[test]
#[should_panic(expected = "no proof was found for @g")]
fn a_snapshot_can_insist_on_proof() {
    testing::proved("instsimplify", &side(FLOATS, '-'));
}

#[test]
fn peepholes_in_a_large_function_are_proved() {
    let mut pair = "define i64 @f(i64 %v0, i64 %k) {\n".to_owned();
    for next in 1..=600 {
        let last = format!("i64 %v{}", next - 1);
        pair += &match next % 200 {
            100 => format!("- %v{next} = mul {last}, 4\n+ %v{next} = shl {last}, 2\n"),
            place if place % 2 == 0 => format!("%v{next} = mul {last}, %k\n"),
            _ => format!("%v{next} = xor {last}, {next}\n"),
        };
    }
    pair += "ret i64 %v600\n}";
    assert_eq!(
        compare_files(&pair, &["-require-proof", "-budget=0.1"]).status,
        0
    );
}

const INSTRUMENTED: &str = "
+@count = external global i64
+@map = external global ptr
+declare void @hook(i32)
define i32 @f(i32 %x) {
+ call void @hook(i32 %x)
+ atomicrmw add ptr @count, i64 1 monotonic
+ %map = load ptr, ptr @map
+ %cell = getelementptr i8, ptr %map, i64 77
+ %old = load i8, ptr %cell
+ %new = add i8 %old, 1
+ store i8 %new, ptr %cell
- %r = add i32 %x, 1
+ %r = add i32 1, %x
  ret i32 %r
}";

#[test]
fn hooks_and_counters_can_be_overlooked() {
    let flags = [
        "-ignore-calls=^hook$",
        "-ignore-globals=^(count|map)$",
        "-require-proof",
    ];
    assert_eq!(compare_files(INSTRUMENTED, &flags).status, 0);
    assert_ne!(compare_files(INSTRUMENTED, &flags[1..]).status, 0);
    assert_ne!(compare_files(INSTRUMENTED, &[flags[0], flags[2]]).status, 0);
    let wrong = INSTRUMENTED.replace("i32 1, %x", "i32 2, %x");
    assert!(
        compare_files(&wrong, &flags)
            .failure(2)
            .contains("returns another value")
    );
}

function_pass!(
    "repeat-hooks",
    "Makes each call twice",
    repeat_calls,
    ignore_calls = "^hook$",
    ignore_globals = "^count$"
);
function_pass!("repeat-calls", "Makes each call twice", repeat_calls);

fn repeat_calls(f: &mut FunctionEditor) -> Result<()> {
    for inst in f.instructions() {
        if let Some(callee) = f.called_global(inst) {
            f.before(inst).call(callee, &[])?;
        }
    }
    Ok(())
}

#[test]
fn a_pass_can_declare_its_hooks() {
    let ir = "declare void @hook()\ndefine void @f() {\n  call void @hook()\n  ret void\n}";
    assert!(testing::proved("repeat-hooks", ir).contains("+  call void @hook()"));
    assert!(testing::postmortem("repeat-calls", ir).is_some());
}

#[test]
fn a_report_of_alive2_is_told_from_ir() {
    let function = "define i8 @src(i8 %x) {\n#0:\n  ret i8 %x\n}\n";
    let report = format!("--------\n{function}=>\n{function}Transformation doesn't verify!\n");
    let refusal = irpipe(&["compare", "-"], report).failure(1);
    assert!(
        refusal.contains("Alive2") && refusal.contains("`@tgt`"),
        "{refusal}"
    );
}

#[test]
fn a_change_that_no_function_shows_is_not_taken_for_proved() {
    let load = "define i8 @f(ptr %p) {\n %q = getelementptr %S, ptr %p, i64 1\n %v = load i8, ptr %q\n ret i8 %v\n}";
    let struct_body = format!("-%S = type {{ i8 }}\n+%S = type {{ i16 }}\n{load}");
    let cases = [
        (&*struct_body, "%S"),
        ("-@0 = constant i8 1\n+@0 = constant i8 2", "@0"),
        ("-@g = global i8 0, align 8\n+@g = global i8 0", "@g"),
        ("-@g = global i8 0", "@g"),
        ("+target datalayout = \"E\"", "the target"),
    ];
    for (pair, name) in cases {
        let [old, new] = ['-', '+'].map(|mark| side(pair, mark).parse::<Module>().unwrap());
        assert_eq!(Compare::new().run(&old, &new).unproved(), [name], "{pair}");
    }
}

#[test]
fn two_copies_of_an_undef_lane_are_not_taken_to_agree() {
    let pair = "
define i16 @f(i32 noundef %x, i16 %y) {
- %r = and i16 %y, 0
+ %hash = mul i32 %x, 1000003
+ %is_rare = icmp eq i32 %hash, 123456789
+ %one = insertelement <1 x i16> poison, i16 %y, i32 0
+ %two = shufflevector <1 x i16> %one, <1 x i16> poison, <2 x i32> zeroinitializer
+ %sum = call i16 @llvm.vector.reduce.xor.v2i16(<2 x i16> %two)
+ %r = select i1 %is_rare, i16 %sum, i16 0
  ret i16 %r
}";
    let report = compare_files(pair, &[]).failure(2);
    assert!(report.contains("@f returns another value"), "{report}");
}
