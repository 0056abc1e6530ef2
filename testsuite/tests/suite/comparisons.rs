//! What the check of behaviour models, what it gives up on, and how it sees across functions.

use std::process::Command;

use irpipe::Module;
use irpipe::interpret::{Compare, Comparison};

use crate::support::{Outcome, irpipe, irpipe_command, root, run};

/// One side of a pair: the lines without a mark, and those with this one.
pub(crate) fn side(lines: &str, mark: char) -> String {
    let kept = lines
        .lines()
        .filter_map(|line| match line.strip_prefix(['-', '+']) {
            Some(rest) => line.starts_with(mark).then_some(rest),
            None => Some(line),
        });
    Vec::from_iter(kept).join("\n")
}

fn compare(pair: &str, settings: Compare) -> Comparison {
    let [before, after] = ['-', '+'].map(|mark| side(pair, mark).parse::<Module>().unwrap());
    assert_eq!([before.verify(), after.verify()], [[], []], "{pair}");
    settings.run(&before, &after)
}

#[test]
fn each_pair_gets_its_verdict() {
    check_pairs("comparisons.txt", Compare::new());
}

pub(crate) fn check_pairs(file: &str, settings: Compare) {
    let text = std::fs::read_to_string(root().join("testsuite").join(file)).unwrap();
    let mut faults = String::new();
    for section in text.split("\n=== ").skip(1) {
        let (heading, pair) = section.split_once('\n').unwrap();
        let (verdict, mention) = heading.split_once(": ").unwrap();
        let comparison = compare(pair, settings);
        let is_proved = comparison.proved() > 0 && comparison.unproved().is_empty();
        let report =
            irpipe::render(comparison.differences(), <_>::default()) + &comparison.to_string();
        let differs = !comparison.differences().is_empty();
        let is_right = match verdict {
            "differs" => differs && report.contains(mention),
            "inconclusive" => {
                !differs && !comparison.inconclusive().is_empty() && report.contains(mention)
            }
            "proved" => !differs && is_proved,
            "unproved" => !differs && comparison.functions() == 1 && comparison.proved() == 0,
            _ => {
                let has_run = is_proved || comparison.coverage().0 > 0;
                !differs && comparison.inconclusive().is_empty() && has_run
            }
        };
        if !is_right {
            faults += &format!("{heading}\n{report}\n\n");
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

/// Three of its five blocks lie behind a hash that no search can turn, and `inttoptr` rules out a proof.
const HARD_TO_REACH: &str = "
define i64 @f(i64 noundef %x) {
entry:
  %square = mul i64 %x, %x
  %is_rare = icmp eq i64 %square, 6364136223846793001
  br i1 %is_rare, label %rare, label %usual
rare:
  br label %rarer
rarer:
  br label %rarest
rarest:
  br label %usual
usual:
- %dead = alloca x86_fp80
- %cast = inttoptr i64 %x to ptr
  ret i64 0
}";

/// Runs `irpipe compare` on the two sides of a pair.
pub(crate) fn compare_files(pair: &str, flags: &[&str]) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    for (name, mark) in [("old.ll", '-'), ("new.ll", '+')] {
        std::fs::write(folder.path().join(name), side(pair, mark)).unwrap();
    }
    run(
        irpipe_command()
            .current_dir(&folder)
            .args(["compare", "old.ll", "new.ll"])
            .args(flags),
        "",
    )
}

#[test]
fn little_coverage_is_a_warning_and_can_be_made_an_error() {
    let comparison = compare(HARD_TO_REACH, Compare::new());
    assert_eq!(comparison.percent_run(), 40);
    assert!(
        comparison.warnings()[0]
            .message()
            .contains("little was tested")
    );

    let lenient = compare_files(HARD_TO_REACH, &["--min-coverage=40"]);
    assert!(
        lenient.status == 0 && lenient.stderr.starts_with("warning"),
        "{lenient:?}"
    );
    let refusal = "40% of the changed blocks ran, and `-min-coverage` asks for 41%";
    assert!(
        compare_files(HARD_TO_REACH, &["--min-coverage=41"])
            .failure(1)
            .contains(refusal)
    );
    let flags = ["-passes=dce", "-check-behavior", "-min-coverage=41"];
    assert!(
        irpipe(&flags, side(HARD_TO_REACH, '-'))
            .failure(1)
            .contains(refusal)
    );
}

#[test]
fn the_budget_decides_how_much_is_tried() {
    let pair = "define i8 @f(i8 noundef %x) {\n- %y = add i8 %x, 1\n+ %y = add nsw i8 %x, 1\n  ret i8 %y\n}";
    let found = |budget| {
        compare(pair, Compare::new().budget(budget))
            .differences()
            .len()
    };
    assert_eq!([found(0.0001), found(1.0)], [0, 1]);
    assert_eq!(compare_files(pair, &["--budget=0.0001"]).status, 0);
    assert!(
        compare_files(pair, &["--budget=0"])
            .failure(1)
            .contains("above 0")
    );
}

#[test]
fn modules_with_nothing_in_common_are_refused() {
    let only_old = "-define void @f() {\n- ret void\n-}";
    let unrelated = "-define void @f() {\n+define void @g() {\n  ret void\n}";
    for pair in [only_old, unrelated] {
        assert!(
            compare_files(pair, &[])
                .failure(1)
                .contains("nothing could be compared")
        );
    }
}

#[test]
fn one_file_may_hold_src_and_tgt() {
    let file = |target: &str| {
        format!(
            "define i8 @src(i8 %x) {{\n  %y = mul i8 %x, 2\n  ret i8 %y\n}}\n\
             define i8 @tgt(i8 %x) {{\n  %y = {target}\n  ret i8 %y\n}}"
        )
    };
    assert_eq!(irpipe(&["compare", "-"], file("shl i8 %x, 1")).status, 0);
    let report = irpipe(&["compare", "-"], file("shl i8 %x, 2")).failure(2);
    assert!(report.contains("@src returns another value"), "{report}");
    let refusal = irpipe(&["compare", "-"], "define void @f() {\n  ret void\n}").failure(1);
    assert!(refusal.contains("`@src` and `@tgt`"), "{refusal}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvms_passes_across_functions_are_not_accused() {
    const PASSES: &str =
        "-passes=opt<globalopt,ipsccp,deadargelim,function-attrs,inline,argpromotion,default<O2>>";
    for program in ["machine.c", "runtime.c", "exceptions.cpp"] {
        let mut clang = Command::new("clang-22");
        clang.args([
            "-S",
            "-emit-llvm",
            "-o-",
            "-O2",
            "-Xclang",
            "-disable-llvm-passes",
        ]);
        let ir = run(
            clang.arg(root().join("testsuite/programs").join(program)),
            "",
        )
        .success();
        let flags = [
            PASSES,
            "-check-behavior",
            "-budget=0.03",
            "-no-failure-dir",
            "-disable-output",
        ];
        irpipe(&flags, ir).success();
    }
}
