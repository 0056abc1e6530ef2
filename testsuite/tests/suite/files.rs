//! No run loses a file or leaves one behind: inputs, failure folders, signals, full disks and odd bitcode.
#![cfg(target_os = "linux")]

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::failures::{GALLERY, file_names, irpipe_in, read};
use crate::plugins::load;
use crate::support::{irpipe, irpipe_command, run};

const MODULE: &str = "define void @f() {\n  %unused = add i8 1, 1\n  ret void\n}\n";

/// A folder with `MODULE` in a file of this name.
fn folder_with(name: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), MODULE).unwrap();
    folder
}

/// irpipe, in a shell that has first run `setup`.
fn irpipe_after(setup: &str, folder: &Path) -> Command {
    let mut command = Command::new("sh");
    command
        .current_dir(folder)
        .args(["-c", &format!("{setup}; exec \"$@\""), "sh"]);
    command.arg(irpipe_command().get_program());
    command
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn send(signal: &str, child: &Child) {
    let kill = format!("kill -{signal} {}", child.id());
    run(Command::new("sh").args(["-c", &kill]), "").success();
}

#[test]
fn a_report_never_lands_on_the_input() {
    let folder = folder_with("in.ll");
    let home = folder.path();
    symlink("in.ll", home.join("soft.html")).unwrap();
    fs::hard_link(home.join("in.ll"), home.join("hard.html")).unwrap();
    for report in [
        "-report=in.ll",
        "-report=./in.ll",
        "-report=soft.html",
        "-report=hard.html",
    ] {
        let message = irpipe_in(home, &["in.ll", report], "").failure(1);
        assert!(message.contains("is an input of this run"), "{message}");
    }
    run(irpipe_after("exec <in.ll", home).arg("-report=in.ll"), "").failure(1);
    assert_eq!(read(home, "in.ll"), MODULE);

    fs::create_dir(home.join("sub")).unwrap();
    symlink("../out", home.join("sub/dangling")).unwrap();
    for output in ["./out", "sub/../out", "sub/dangling"] {
        let message = irpipe_in(home, &["in.ll", "-report=out", "-o", output], "").failure(1);
        assert!(message.contains("both `-report` and `-o`"), "{message}");
    }
}

#[test]
fn dumps_graphs_and_reductions_never_land_on_the_input() {
    let cases: [(&str, &[&str]); 3] = [
        (".f.dot", &["-passes=dot-cfg"]),
        (
            "1-dce-function-f-after.ll",
            &["-passes=dce", "-print-after-all", "-ir-dump-directory=."],
        ),
        ("reduced.ll", &["reduce", "--test=true"]),
    ];
    for (input, flags) in cases {
        let folder = folder_with(input);
        let outcome = irpipe_in(folder.path(), &[flags, &[input]].concat(), "");
        assert_eq!(outcome.status, 1, "{outcome:?}");
        assert_eq!(read(folder.path(), input), MODULE);
    }
}

#[test]
fn plugins_and_scripts_are_inputs_too() {
    let folder = folder_with("in.ll");
    let home = folder.path();
    let flag = load("mul_to_shift");
    let plugin = fs::read(flag.split_once('=').unwrap().1).unwrap();
    fs::write(home.join("plugin.so"), &plugin).unwrap();
    irpipe_in(
        home,
        &["in.ll", "-load-pass-plugin=plugin.so", "-report=plugin.so"],
        "",
    )
    .failure(1);
    assert!(fs::read(home.join("plugin.so")).unwrap() == plugin);

    fs::write(home.join("pass.sh"), "cat").unwrap();
    irpipe_in(
        home,
        &[
            "in.ll",
            "-passes=exec<sh pass.sh>",
            "-report=pass.sh",
            "-disable-output",
        ],
        "",
    )
    .failure(1);
    assert_eq!(read(home, "pass.sh"), "cat");
}

#[test]
fn a_failure_folder_spares_an_input_on_stdin() {
    let folder = tempfile::tempdir().unwrap();
    let flags = [&load("faulty"), "-passes=mem2reg,copy-early"];
    irpipe_in(folder.path(), &flags, GALLERY).failure(2);
    let mut again = irpipe_after("exec <irpipe-failure/before.ll", folder.path());
    let message = run(again.args(flags), "").failure(2);
    assert!(message.contains("is the input of this run"), "{message}");
}

#[test]
fn a_failed_write_through_a_link_keeps_the_input() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path();
    fs::write(home.join("in.ll"), GALLERY).unwrap();
    symlink("in.ll", home.join("link.ll")).unwrap();
    run(
        irpipe_after("trap '' XFSZ; ulimit -f 1", home).args(["in.ll", "-o", "link.ll"]),
        "",
    )
    .failure(1);
    assert_eq!(read(home, "in.ll"), GALLERY);

    irpipe_in(home, &["in.ll", "-passes=mem2reg", "-o", "link.ll"], "").success();
    assert!(home.join("link.ll").is_symlink() && !read(home, "in.ll").contains("alloca"));
}

#[test]
fn no_command_leaves_half_of_an_output() {
    let commands: [&[&str]; 5] = [
        &["in.ll", "-o", "link.ll"],
        &["in.ll", "-disable-output", "-report=link.ll"],
        &["link", "in.ll", "-o", "link.ll"],
        &["link", "link.ll", "in.ll", "-o", "link.ll"],
        &["new-pass", "fresh"],
    ];
    for command in commands {
        let folder = folder_with("old.ll");
        let home = folder.path();
        let globals = (0..200).map(|number| format!("@g{number} = global i32 0\n"));
        fs::write(home.join("in.ll"), String::from_iter(globals)).unwrap();
        symlink("old.ll", home.join("link.ll")).unwrap();
        let message = run(irpipe_after("ulimit -f 1", home).args(command), "").failure(1);
        assert!(message.contains("cannot write"), "{message}");
        assert_eq!(read(home, "old.ll"), MODULE);
        assert_eq!(file_names(home), ["in.ll", "link.ll", "old.ll"]);
    }
}

#[test]
fn links_and_open_files_stay_what_they_are() {
    let folder = folder_with("in.ll");
    let home = folder.path();
    symlink("new.ll", home.join("dangling.ll")).unwrap();
    irpipe_in(home, &["in.ll", "-o", "dangling.ll"], "").success();
    assert!(home.join("dangling.ll").is_symlink() && read(home, "new.ll").contains("define"));

    let mut appending = irpipe_after("echo first >log; exec >>log", home);
    run(appending.args(["in.ll", "-o", "/dev/stdout"]), "").success();
    assert_eq!(
        read(home, "log"),
        format!("first\n{}", read(home, "new.ll"))
    );

    symlink("loop.ll", home.join("loop.ll")).unwrap();
    irpipe_in(home, &["in.ll", "-o", "loop.ll"], "").failure(1);
    irpipe_in(home, &["in.ll", "-o", "missing/"], "").failure(1);
}

#[test]
fn a_reduction_is_bitcode_if_its_name_says_so() {
    let folder = folder_with("in.ll");
    let flags = [
        "reduce",
        "in.ll",
        "--test=grep",
        "--test-arg=define",
        "-o",
        "out.bc",
    ];
    irpipe_in(folder.path(), &flags, "").success();
    assert!(
        fs::read(folder.path().join("out.bc"))
            .unwrap()
            .starts_with(b"BC")
    );
    assert!(
        irpipe_in(folder.path(), &["out.bc"], "")
            .success()
            .contains("define")
    );
}

#[test]
fn there_may_be_more_inputs_than_open_files() {
    let folder = tempfile::tempdir().unwrap();
    let names = Vec::from_iter((0..100).map(|number| format!("{number}.ll")));
    for name in &names {
        fs::write(folder.path().join(name), MODULE).unwrap();
    }
    let mut limited = irpipe_after("ulimit -n 50", folder.path());
    run(
        limited
            .args(["stress", "-passes=dce", "--count=2"])
            .args(names),
        "",
    )
    .success();
}

#[test]
fn a_failure_folder_that_is_in_use_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path();
    let shared = home.join("irpipe-failure");
    // This pass fails twice, and then holds up the reduction until it is told to go on.
    let script = "cat >/dev/null; test -e irpipe-failure/before.ll && until test -e go; do sleep 0.01; done; exit 3";
    fs::write(home.join("slow.sh"), script).unwrap();
    fs::write(home.join("in.ll"), MODULE).unwrap();
    let mut first = irpipe_command();
    first
        .current_dir(home)
        .args(["in.ll", "-passes=exec<sh slow.sh>"])
        .stderr(Stdio::null());
    let mut first = first.spawn().unwrap();
    wait_until(|| shared.join("before.ll").exists());

    let message = irpipe_in(
        home,
        &[&load("faulty"), "-passes=mem2reg,copy-early"],
        GALLERY,
    )
    .failure(2);
    fs::write(home.join("go"), "").unwrap();
    assert_eq!(first.wait().unwrap().code(), Some(2));
    assert!(message.contains("to `irpipe-failure/run-2`"), "{message}");
    assert_eq!(
        file_names(&shared),
        ["before.ll", "reduced.ll", "reproduce.sh", "run-2"]
    );
    assert!(read(&shared, "before.ll").contains("%unused"));
    assert!(read(&shared, "run-2/reproduce.sh").contains("copy-early"));
}

#[test]
fn a_full_disk_leaves_no_half_of_a_failure_folder() {
    let folder = tempfile::tempdir().unwrap();
    let mut limited = irpipe_after("trap '' XFSZ; ulimit -f 1", folder.path());
    let message = run(
        limited.args([&load("faulty"), "-passes=mem2reg,copy-early"]),
        GALLERY,
    )
    .failure(2);
    assert!(
        message.contains("did not write `irpipe-failure`"),
        "{message}"
    );
    assert_eq!(file_names(&folder.path().join("irpipe-failure")), [""; 0]);
}

#[test]
fn the_script_runs_from_folders_whose_names_are_not_utf_8() {
    let folder = tempfile::tempdir().unwrap();
    let name = OsStr::from_bytes(b"caf\xe9's");
    let home = folder.path().join(name);
    fs::create_dir(&home).unwrap();
    let mut command = irpipe_command();
    command
        .current_dir(&home)
        .args([
            &load("faulty"),
            "-passes=mem2reg,copy-early",
            "-failure-dir",
        ])
        .arg(name);
    run(&mut command, GALLERY).failure(2);
    let again = run(
        Command::new("sh").arg(home.join(name).join("reproduce.sh")),
        "",
    )
    .failure(2);
    assert!(again.starts_with("error[dominance]"), "{again}");
}

/// A shell starts a background job with SIGINT ignored, and irpipe leaves an ignored signal so.
fn with_default_signals(folder: &Path) -> Command {
    let mut command = Command::new("env");
    command
        .current_dir(folder)
        .arg("--default-signal")
        .arg(irpipe_command().get_program());
    command
}

#[test]
fn a_signal_ends_a_running_pass_and_what_that_started() {
    for (name, number) in [("HUP", 1), ("INT", 2), ("TERM", 15)] {
        let folder = folder_with("in.ll");
        let home = folder.path();
        fs::write(
            home.join("pass.sh"),
            "sleep 100 & echo $! >pid.new; mv pid.new pid; wait",
        )
        .unwrap();
        let mut child = with_default_signals(home)
            .args(["in.ll", "-passes=exec<sh pass.sh>"])
            .spawn()
            .unwrap();
        wait_until(|| home.join("pid").exists());
        send(name, &child);
        assert_eq!(child.wait().unwrap().signal(), Some(number));
        // A process that has ended has no command line, even before its parent has waited for it.
        let command_line = format!("/proc/{}/cmdline", read(home, "pid").trim());
        wait_until(|| fs::read(&command_line).unwrap_or_default().is_empty());
        assert_eq!(file_names(home), ["in.ll", "pass.sh", "pid"]);
    }
}

#[test]
fn a_signal_during_output_leaves_no_draft() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path();
    let globals = (0..200_000)
        .map(|number| format!("@g{number} = global [2 x double] [double 0.1, double 0.2]\n"));
    fs::write(home.join("in.ll"), globals.collect::<String>()).unwrap();
    let mut child = irpipe_command()
        .current_dir(home)
        .args(["in.ll", "-o", "out.ll"])
        .spawn()
        .unwrap();
    wait_until(|| file_names(home).len() > 1);
    send("TERM", &child);
    child.wait().unwrap();
    let names = file_names(home);
    assert!(
        names == ["in.ll"] || names == ["in.ll", "out.ll"],
        "{names:?}"
    );
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let folder = folder_with("in.ll");
    let mut command = irpipe_after("trap '' HUP", folder.path());
    run(
        command.args([
            "in.ll",
            "-passes=exec<sh -c 'kill -HUP $PPID; sleep 0.1; cat'>",
        ]),
        "",
    )
    .success();
}

#[test]
fn running_out_of_memory_is_one_line() {
    let folder = tempfile::tempdir().unwrap();
    let mut limited = irpipe_after("ulimit -v 200000", folder.path());
    assert_eq!(
        run(limited.args(["-j1", "/dev/zero"]), "").failure(1),
        "error: out of memory\n"
    );

    let hungry = "define i32 @main() {\n  br label %1\n1:\n  %p = alloca [4000 x i8]\n  store i8 1, ptr %p\n  br label %1\n}";
    let mut limited = irpipe_after("ulimit -v 200000", folder.path());
    let message = run(
        limited.args(["run", "--max-memory=4000", "--diagnostics-format=json"]),
        hungry,
    )
    .failure(1);
    assert!(
        message.starts_with(r#"{"severity":"error","code":null,"message":"out of memory""#),
        "{message}"
    );
}

#[test]
fn flags_take_the_values_that_they_take_in_opt() {
    let output = |flags: &[&str]| irpipe(flags, MODULE).success();
    let module = output(&[]);
    for flags in [
        &["-f"][..],
        &["-verify-each=0"],
        &["-S=true"],
        &["-disable-output", "--disable-output=false"],
    ] {
        assert_eq!(output(flags), module, "{flags:?}");
    }
    assert_eq!(output(&["-disable-output=true"]), "");
    assert_eq!(output(&["-disable-output=0", "-disable-output=1"]), "");
    irpipe(&["-disable-output=perhaps"], MODULE).failure(1);

    let said = |flag| irpipe(&["-passes=dce", flag], MODULE).stderr;
    assert!(said("-print-changed=cdiff").contains("\x1b[31m-  %unused = add i8 1, 1\x1b[0m\n"));
    assert!(said("-print-changed=cdiff-quiet").starts_with("*** IR Dump After dce on f ***"));
    assert_eq!(
        said("-debug-pass-manager=quiet"),
        "Running pass: dce on f (2 instructions)\n"
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn bitcode_for_thin_lto_is_refused_or_loses_its_summary() {
    let source =
        "struct A { virtual int f(); }; int A::f() { return 1; } int call(A *a) { return a->f(); }";
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path();
    let compile = |flag| {
        let flags = ["-O1", "-flto=thin", flag, "-c", "-xc++", "-", "-o", "v.bc"];
        run(
            Command::new("clang-22").current_dir(home).args(flags),
            source,
        )
        .success();
        fs::read(home.join("v.bc")).unwrap()
    };
    let two_modules = compile("-fwhole-program-vtables");
    let message = irpipe_in(home, &["v.bc", "-o", "v.bc"], "").failure(1);
    assert!(message.contains("2 modules"), "{message}");
    assert!(fs::read(home.join("v.bc")).unwrap() == two_modules);
    assert_eq!(file_names(home), ["v.bc"]);

    compile("-fno-whole-program-vtables");
    let outcome = irpipe_in(home, &["v.bc"], "");
    assert!(
        outcome.stderr.contains("summary was dropped"),
        "{outcome:?}"
    );
    let remedy = outcome.stderr.split("`opt ").nth(1).unwrap();
    let flag = remedy.split('`').next().unwrap().to_owned();
    let text = outcome.success();
    assert!(text.contains("define") && !text.contains("\n^"), "{text}");
    run(
        Command::new("opt-22").args([&flag, "-o", "/dev/null"]),
        text,
    )
    .success();
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_warning_of_opt_is_no_refusal() {
    let crash = |triple| {
        let module = format!("target triple = \"{triple}\"\n{MODULE}");
        irpipe(
            &[
                "-passes=opt<trigger-crash-module>",
                "-opt-path=opt-22",
                "-no-failure-dir",
            ],
            module,
        )
    };
    assert!(
        crash("unknown-unknown-none")
            .failure(2)
            .contains("gave no result")
    );
    // After the same warning, `opt` does refuse this one.
    assert!(
        crash("mycpu-unknown-none")
            .failure(1)
            .contains("unrecognized architecture")
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn output_of_opt_that_the_target_release_cannot_read_gets_a_warning() {
    let module = "define void @g() readnone {\n  %unused = alloca i32\n  ret void\n}\n";
    let outcome = irpipe(
        &[
            "-llvm-version=15",
            "-opt-path=opt-22",
            "-passes=opt<sroa,gvn>",
        ],
        module,
    );
    assert_eq!(
        outcome.stderr.matches("LLVM 15 cannot read").count(),
        1,
        "{outcome:?}"
    );
    assert!(outcome.stderr.contains("-opt-path=opt-15"), "{outcome:?}");
    outcome.success();
}

#[test]
fn a_summary_is_kept_only_while_it_is_true() {
    let text = format!("{MODULE}^0 = blockcount: 0\n");
    assert!(irpipe(&["-passes=verify"], &text).success().contains("^0"));
    for passes in ["-passes=dce", "-passes=exec<sed /unused/d>"] {
        let outcome = irpipe(&[passes], &text);
        assert!(
            outcome.stderr.contains("summary was dropped"),
            "{outcome:?}"
        );
        assert!(!outcome.success().contains("^0"));
    }

    let mut module: irpipe::Module = text.parse().unwrap();
    let dce: irpipe::Pipeline = "dce".parse().unwrap();
    dce.run(&mut module).into_result().unwrap();
    assert!(!module.to_string().contains("^0"));
}

#[test]
fn running_out_of_memory_in_a_plugin_is_no_crash() {
    let message = irpipe(&[&load("faulty"), "-passes=hoard"], MODULE).failure(1);
    assert!(message.ends_with("error: out of memory\n"), "{message}");
}

#[test]
fn an_order_of_uses_goes_when_another_function_changes() {
    let module = "
        @g = global i8 0
        define void @changes() {
          %unused = load i8, ptr @g
          ret void
        }
        define void @stays() {
          store i8 0, ptr @g
          store i8 1, ptr @g
          ret void
          uselistorder ptr @g, { 2, 1, 0 }
        }";
    assert!(irpipe(&[], module).success().contains("uselistorder"));
    assert!(
        !irpipe(&["-passes=dce"], module)
            .success()
            .contains("uselistorder")
    );
}
