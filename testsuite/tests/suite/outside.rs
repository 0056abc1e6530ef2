//! `opt<...>` and `exec<...>`.

#![cfg(unix)]

use std::process::Command;
use std::sync::OnceLock;

use crate::failures::GALLERY;
use crate::support::{irpipe, root, run};

/// The report on a pass in mid-pipeline, and the reduced input if there is one.
#[track_caller]
fn blame(pass: &str, flags: &[&str]) -> String {
    let pipeline = format!("-passes=mem2reg,{pass},dce");
    let report = irpipe(&[flags, &[&pipeline, "-no-failure-dir"]].concat(), GALLERY).failure(2);
    assert!(
        report
            .lines()
            .next()
            .unwrap()
            .contains(&format!("pass `{pass}` (2 of 3)")),
        "{report}"
    );
    if report.contains("timed out") {
        return report;
    }
    let reduced = irpipe(
        &[&["reduce", &pipeline, "-o", "-"], flags].concat(),
        GALLERY,
    )
    .success();
    format!("{report}=== reduced.ll\n{reduced}\n")
}

#[test]
fn a_script_is_a_pass_and_no_shell_reads_its_arguments() {
    let renamed = irpipe(
        &["-passes=mem2reg,exec<sed 's/@next/@\"a>b, $HOME; *\"/'>,exec<cat>"],
        GALLERY,
    )
    .success();
    assert!(
        renamed.contains("define i32 @\"a>b, $HOME; *\"(") && !renamed.contains("alloca"),
        "{renamed}"
    );
    assert_eq!(
        irpipe(&["-passes=exec<sh -c 'cat; echo hello >&2'>"], GALLERY).stderr,
        "hello\n"
    );
    assert_eq!(
        irpipe(
            &["-passes=opt<a,b<c,d>,f(g,h)>", "-print-pipeline-passes"],
            ""
        )
        .success(),
        "opt<a>,opt<b<c,d>>,opt<f(g,h)>\n"
    );
}

#[test]
fn faulty_scripts() {
    let reports = [
        blame("exec<sed '/= mul/s/%[0-9]*,/%10,/'>", &[]),
        blame("exec<sed s/lshr/rshift/>", &[]),
        blame("exec<sed s/lshr/ashr/>", &["-check-behavior"]),
        blame(
            "exec<sh -c 'if grep -q lshr; then echo no shifts >&2; exit 3; fi'>",
            &[],
        ),
        blame(
            "exec<sh -c 'echo thinking >&2; exec sleep 60'>",
            &["-pass-timeout=1"],
        ),
    ];
    insta::assert_snapshot!(reports.concat());
    assert!(blame("exec<sh -c 'kill -KILL $$'>", &[]).contains("`sh` ended with signal: 9"));
    assert!(blame("exec<true>", &[]).contains("`true` wrote nothing"));
}

#[test]
fn a_program_that_cannot_start_is_no_pass_at_fault() {
    for (flags, words) in [
        (
            ["-passes=exec<./no-such-program>", "-S"],
            "cannot start `./no-such-program`",
        ),
        (["-passes=exec<>", "-S"], "`exec` needs a command"),
        (["-passes=opt", "-S"], "`opt` needs passes"),
        (
            ["-passes=opt<gvn>", "-opt-path=./no-such-opt"],
            "cannot start `./no-such-opt`",
        ),
    ] {
        let message = irpipe(&flags, GALLERY).failure(1);
        assert!(message.contains(words), "{message}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_passes_run_one_at_a_time() {
    let flags = [
        "-passes=opt<sroa,instcombine<no-verify-fixpoint>>,dce",
        "-debug-pass-manager",
        "-check-behavior",
    ];
    let outcome = irpipe(&flags, GALLERY);
    let start = "Running pass: opt<sroa> on [module]\nRunning pass: opt<instcombine<no-verify-fixpoint>> on [module]\n";
    assert!(
        outcome.stderr.starts_with(start) && outcome.stderr.contains("0 different"),
        "{outcome:?}"
    );
    assert!(!outcome.success().contains("alloca"));
    assert!(
        irpipe(&["-passes=opt<sroa,typo>"], GALLERY)
            .failure(1)
            .contains("unknown pass name 'typo'")
    );
}

/// The flag that loads `faulty_plugin.cpp`, which is compiled once.
pub fn load_cpp_plugin() -> String {
    static FLAG: OnceLock<String> = OnceLock::new();
    let compile = || {
        let source = root().join("testsuite/programs/faulty_plugin.cpp");
        // Some runners give each test a process, and another may have the last copy loaded.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let draft = folder.path().join("faulty.so");
        let flags = run(Command::new("llvm-config-22").arg("--cxxflags"), "").success();
        let mut compile = Command::new("clang++-22");
        compile.args(flags.split_whitespace());
        compile.args(["-gline-tables-only", "-shared", "-fPIC", "-o"]);
        run(compile.args([&draft, &source]), "").success();
        let plugin = concat!(env!("CARGO_TARGET_TMPDIR"), "/faulty.so");
        std::fs::rename(draft, plugin).unwrap();
        format!("-load-pass-plugin={plugin}")
    };
    FLAG.get_or_init(compile).clone()
}

const TWO_FUNCTIONS: &str = "\
define i32 @outer(i32 %x) {
  %self = alloca i32
  ret i32 %x
}
define i32 @nested(i32 %x) {
  %self = alloca i32
  ret i32 %x
}
";

#[test]
#[ignore = "needs LLVM 22"]
fn a_fault_that_printing_mends_is_explained() {
    let flags = [
        &load_cpp_plugin(),
        "-passes=opt<use-foreign>",
        "-no-failure-dir",
    ];
    insta::assert_snapshot!(irpipe(&flags, TWO_FUNCTIONS).failure(2));
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_pass_may_print_and_one_that_changes_nothing_is_no_change() {
    let flags = [
        &load_cpp_plugin(),
        "-passes=opt<greet,dce>",
        "-print-changed=quiet",
    ];
    let used = "define void @f(ptr %p) {\n  store i32 0, ptr %p\n  ret void\n}\n";
    let outcome = irpipe(&flags, used);
    assert_eq!(outcome.stderr, "saw f\n");
    assert_eq!(outcome.success(), irpipe(&[], used).success());
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_skips_optnone_with_a_note_unless_told_otherwise() {
    let ir = "define void @f() noinline optnone {\n  %unused = alloca i32\n  ret void\n}";
    let skipped = irpipe(&["-passes=opt<dce>"], ir);
    assert!(
        skipped
            .stderr
            .contains("skipped 1 function that is marked `optnone`"),
        "{skipped:?}"
    );
    assert!(skipped.success().contains("alloca"));
    let changed = irpipe(&["-passes=opt<dce>", "-ignore-optnone"], ir);
    assert_eq!(changed.stderr, "");
    let text = changed.success();
    assert!(
        !text.contains("alloca") && text.contains("optnone"),
        "{text}"
    );
}

#[test]
#[ignore = "needs LLVM 15, 19 and 22"]
fn opt_is_that_of_the_module_unless_a_plugin_needs_another() {
    let chosen = |release: &str, flags: &[&str]| {
        let flags = [&["-passes=opt<typo>", "-llvm-version", release], flags].concat();
        irpipe(&flags, "").failure(1)
    };
    for release in ["15", "19", "22"] {
        assert!(chosen(release, &[]).contains(&format!("`opt-{release} -print-passes`")));
    }
    assert!(chosen("15", &[&load_cpp_plugin()]).contains("`opt-22 -print-passes`"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn faulty_cpp_passes() {
    let load = load_cpp_plugin();
    let blame = |pass| {
        blame(
            &format!("opt<{pass}>"),
            &[&load, "-opt-path=opt-22", "-check-behavior"],
        )
    };
    insta::assert_snapshot!(
        ["copy-early", "detach-used", "commute-sub"]
            .map(blame)
            .concat()
    );
    for culprit in ["copy-early", "commute-sub", "give-up"] {
        let inside = format!("-passes=mem2reg,opt<function(sink,{culprit},adce)>");
        let flags = [
            &load,
            &inside,
            "-opt-path=opt-22",
            "-check-behavior",
            "-no-failure-dir",
        ];
        let report = irpipe(&flags, GALLERY).failure(2);
        let headline = report.lines().next().unwrap();
        assert!(
            headline.contains("(2 of 2)") && headline.contains(&format!("`opt<{culprit}>`")),
            "{report}"
        );
        assert!(report.contains("-opt-bisect-limit"), "{report}");
    }
    let crash = blame("give-up");
    let source =
        std::fs::read_to_string(root().join("testsuite/programs/faulty_plugin.cpp")).unwrap();
    let line = 1 + source
        .lines()
        .position(|line| line.contains("std::abort"))
        .unwrap();
    assert!(
        crash.contains(&format!("faulty_plugin.cpp:{line}:")),
        "{crash}"
    );
    assert!(
        crash.contains("gave no result for @total") && crash.contains("sums are not handled"),
        "{crash}"
    );
    assert!(
        crash.ends_with(
            "=== reduced.ll\ndefine i32 @total() {\n  %1 = add i32 0, 1\n  ret i32 0\n}\n\n"
        ),
        "{crash}"
    );
    let misspelt = irpipe(&[&load, "-passes=give-upp"], GALLERY).failure(1);
    assert!(misspelt.contains("unknown pass `give-upp`"), "{misspelt}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_right_pass_is_not_blamed_for_what_it_prints() {
    let module = r#"
        @a = constant [22 x i8] c"Could not load library"
        @b = constant [25 x i8] c"LLVM ERROR: Broken module""#;
    for pass in [
        "opt<print>",
        "exec<opt-22>",
        "exec<sh -c 'head -c 70000000 /dev/zero >&2; cat'>",
    ] {
        let outcome = irpipe(&[&format!("-passes={pass}"), "-no-failure-dir"], module);
        assert!(
            outcome.status == 0 && outcome.stdout.contains("@b ="),
            "{pass}"
        );
    }
}
