//! `irpipe bisect`, and the narrowing of failures inside LLVM's pipelines.

#![cfg(unix)]

use std::process::Command;

use crate::failures::{GALLERY, file_names, irpipe_in, read};
use crate::outside::load_cpp_plugin;
use crate::plugins::{both_ways, load};
use crate::support::{binaries, irpipe, root, run};

/// `main` returns 0 as long as `@second` subtracts in the right order.
const SUBTRACTIONS: &str = "\
define i32 @first(i32 %x) {
  %unused = sub i32 %x, 1
  %zero = sub i32 %x, %x
  ret i32 %zero
}
define i32 @second(i32 %x) {
  %less = sub i32 %x, 5
  ret i32 %less
}
define i32 @third(i32 %x) {
  %negated = sub i32 0, %x
  ret i32 %negated
}
define i32 @main() {
  %two = call i32 @second(i32 7)
  %status = xor i32 %two, 2
  ret i32 %status
}
";

/// A test that runs the module's `main`.
fn runs_well() -> String {
    format!("--test='{}' run", binaries().join("irpipe").display())
}

fn headline(report: &str) -> &str {
    report
        .lines()
        .find(|line| line.starts_with("error"))
        .unwrap_or(report)
}

#[test]
fn the_pass_and_the_function_are_found_in_a_plugin_as_in_a_linked_pass() {
    let arguments = [
        "bisect",
        "-passes=dce,commute-sub,instnamer",
        &runs_well(),
        "-no-failure-dir",
    ];
    let loaded = irpipe(&[&arguments[..], &[&load("faulty")]].concat(), SUBTRACTIONS).failure(2);
    let mut linked = Command::new(binaries().join("examples/linked_driver"));
    assert_eq!(run(linked.args(arguments), SUBTRACTIONS).failure(2), loaded);
    insta::assert_snapshot!(loaded);
}

#[test]
fn the_folder_holds_both_sides_and_its_script_runs_the_test() {
    let folder = tempfile::tempdir().unwrap();
    let passes = "-passes=dce,exec<sed s/sub.i32.%x,.5/sub\\ i32\\ %x,\\ 6/>";
    let report = irpipe_in(
        folder.path(),
        &["bisect", passes, &runs_well()],
        SUBTRACTIONS,
    )
    .failure(2);
    assert!(
        headline(&report).contains("(2 of 2) on @second"),
        "{report}"
    );
    let left = folder.path().join("irpipe-failure");
    assert_eq!(file_names(&left), ["after.ll", "before.ll", "reproduce.sh"]);
    assert!(
        read(&left, "before.ll").contains("%x, 5") && read(&left, "after.ll").contains("%x, 6")
    );
    assert_eq!(
        run(Command::new("sh").arg(left.join("reproduce.sh")), "").status,
        3
    );
}

#[test]
fn no_pass_is_named_without_a_good_input_a_bad_result_and_a_steady_test() {
    let folder = tempfile::tempdir().unwrap();
    let by_turns = "--test=sh -c 'rmdir turn 2>/dev/null && exit 1; mkdir turn'";
    for (test, words) in [
        ("--test=false", "the input is bad before any pass has run"),
        ("--test=true", "the result of the whole pipeline is good"),
        ("--test=./no-such-test", "cannot run the test"),
        (by_turns, "the test gave two answers for one module"),
    ] {
        let arguments = ["bisect", "-passes=instsimplify,instnamer", test];
        let message = irpipe_in(folder.path(), &arguments, SUBTRACTIONS).failure(1);
        assert!(headline(&message).contains(words), "{message}");
    }
    assert!(!folder.path().join("irpipe-failure").exists());
}

#[test]
fn a_test_that_hangs_counts_as_failed() {
    let hangs = "--test=sh -c 'grep -q unused $0 || exec sleep 60'";
    let arguments = [
        "bisect",
        "-passes=dce",
        hangs,
        "--test-timeout=2",
        "-no-failure-dir",
    ];
    let report = irpipe(&arguments, SUBTRACTIONS).failure(2);
    assert!(
        headline(&report)
            .ends_with("on @first is the first after which the test does not finish in 2 s"),
        "{report}"
    );
}

#[test]
fn undefined_behaviour_that_only_a_run_shows_is_pointed_out() {
    let overflows = "define i32 @main() {\n  %unused = add i32 1, 1\n  %zero = sub i32 3, 3\n  %q = sdiv i32 1, %zero\n  ret i32 %q\n}";
    let arguments = [
        "bisect",
        "-passes=dce",
        "--test=grep -q unused",
        "-no-failure-dir",
    ];
    let report = irpipe(&arguments, overflows).failure(2);
    assert!(
        report.contains("@main had undefined behaviour before this pass"),
        "{report}"
    );
}

#[test]
fn a_pass_that_breaks_the_ir_is_reported_without_the_test() {
    let flags = [
        &load("faulty"),
        "-passes=mem2reg,copy-early",
        "-no-failure-dir",
    ];
    let bisected = irpipe(
        &[&["bisect", "--test=./no-such-test"], &flags[..]].concat(),
        GALLERY,
    );
    assert_eq!(bisected.failure(2), irpipe(&flags, GALLERY).failure(2));
}

#[test]
fn a_loaded_pass_is_dumped_by_function_as_a_linked_one_is() {
    for flag in [
        "-print-after-all",
        "-print-before-all",
        "-print-changed=diff-quiet",
        "-debug-pass-manager",
    ] {
        let dumps = both_ways(&["-passes=commute-sub", flag], SUBTRACTIONS).stderr;
        assert!(
            dumps.contains("commute-sub on second") && !dumps.contains("[module]"),
            "{dumps}"
        );
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_tail_call_on_an_alloca_is_traced_to_dse_and_excused() {
    let case =
        std::fs::read(root().join("testsuite/cases/tail-call-reads-caller-alloca.ll")).unwrap();
    let test = "--test=sh -c 'lli-22 $0 | grep -qx 42'";
    let arguments = [
        "bisect",
        "-passes=opt<default<O2>>",
        "-opt-path=opt-22",
        test,
        "-no-failure-dir",
    ];
    let report = irpipe(&arguments, case).failure(2);
    assert!(
        headline(&report).contains("pass `opt<dse>` (1 of 1) on @forward"),
        "{report}"
    );
    assert!(
        report.contains("@forward had undefined behaviour") && report.contains("-   store i64"),
        "{report}"
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_passes_in_a_row_share_their_analyses() {
    // With the analysis of globals, `gvn` knows that `@other` leaves `@g` alone.
    let ir = "@g = internal global i32 0\n@h = internal global i32 0\n\
        define void @other() {\n  store i32 2, ptr @h\n  ret void\n}\n\
        define i32 @f() {\n  store i32 1, ptr @g\n  call void @other()\n  %v = load i32, ptr @g\n  ret i32 %v\n}";
    let is_folded = |flags: &[&str]| irpipe(flags, ir).success().contains("ret i32 1");
    assert!(!is_folded(&["-passes=opt<gvn>"]));
    assert!(is_folded(&["-passes=opt<require<globals-aa>,gvn>"]));
    assert!(is_folded(&[
        "-passes=opt<require<globals-aa>,gvn>",
        "-print-after-all"
    ]));
    // One `opt` would refuse these two rows.
    assert!(is_folded(&["-passes=opt<sroa,require<globals-aa>,gvn>"]));
    assert!(!is_folded(&["-passes=opt<sroa,globaldce,gvn,licm>"]));
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_required_pass_is_not_mistaken_for_its_neighbour() {
    let bisect = |passes: &str| {
        let flags = [&load_cpp_plugin(), passes, &runs_well(), "-no-failure-dir"];
        irpipe(&[&["bisect"], &flags[..]].concat(), SUBTRACTIONS).failure(2)
    };
    let in_a_row = bisect("-passes=opt<dce,required-commute,adce>");
    assert!(
        headline(&in_a_row).contains("`opt<required-commute>` (2 of 3)"),
        "{in_a_row}"
    );
    let inside = bisect("-passes=opt<function(dce,required-commute,adce)>");
    assert!(headline(&inside).contains("`opt<function("), "{inside}");
    assert!(inside.contains("RequiredCommute`"), "{inside}");
}

#[test]
#[ignore = "needs LLVM 15 and 19"]
fn an_older_release_names_the_pass_and_not_its_class() {
    let ir = "define i32 @f(i32 %x) {\n  %p = alloca i32\n  store i32 %x, ptr %p\n  \
        %v = load i32, ptr %p\n  ret i32 %v\n}";
    for release in ["-llvm-version=15", "-llvm-version=19"] {
        for (passes, culprit) in [
            ("dce,mem2reg,adce", "`opt<mem2reg>` (2 of 3) on @f"),
            ("function(dce,mem2reg)", "`opt<mem2reg>` (1 of 1) on @f"),
            ("globaldce,default<O1>", "`opt<sroa>` (2 of 2) on @f"),
        ] {
            let passes = format!("-passes=opt<{passes}>");
            let flags = [
                "bisect",
                release,
                &passes,
                "--test=grep -q alloca",
                "-no-failure-dir",
            ];
            let report = irpipe(&flags, ir).failure(2);
            assert!(headline(&report).contains(culprit), "{report}");
        }
    }
}

#[test]
fn the_pass_that_brought_in_undefined_behaviour_is_named() {
    let module = "define i32 @main() {\n  %q = udiv i32 0, 7\n  ret i32 %q\n}\n";
    let passes = "-passes=exec<cat>,exec<sed 's/0, 7/0, 0/'>,exec<cat>,exec<sed s/udiv/urem/>";
    let arguments = ["bisect", passes, "--test=grep -q udiv", "-no-failure-dir"];
    let report = irpipe(&arguments, module).failure(2);
    assert!(report.contains("(4 of 4)"), "{report}");
    assert!(
        report.contains("0, 0/'>` (2 of 4) brought this in"),
        "{report}"
    );
}
