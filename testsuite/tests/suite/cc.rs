//! `irpipe cc`, with the tracer as its pass.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use tempfile::TempDir;

use crate::files::{send, wait_until};
use crate::support::{Outcome, binaries, irpipe, root, run};

const MAIN: &str = "int twice(int);\nstatic int one(void) { return 1; }\nint main(void) { return twice(one()) - 2; }\n";
const TWICE: &str = "int twice(int x) { return x + x; }\n";

/// A folder with sources, in which shell commands run with irpipe and LLVM 22 on the path.
pub struct Project(TempDir);

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir(project.path("temporary")).unwrap();
        for (name, text) in files {
            project.write(name, text);
        }
        project
    }

    fn in_c() -> Self {
        Self::new(&[("main.c", MAIN), ("twice.c", TWICE)])
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// `$TRACE` has the flags that run the tracer, and `$FAULTY` those that run a pass which breaks each sum.
    fn command(&self, script: &str) -> Command {
        let load = |name: &str| {
            let folder = binaries().display();
            format!("-load-pass-plugin={folder}/examples/{DLL_PREFIX}{name}{DLL_SUFFIX}")
        };
        static LLVM: OnceLock<String> = OnceLock::new();
        let llvm =
            LLVM.get_or_init(|| run(Command::new("llvm-config-22").arg("--bindir"), "").success());
        let path = [
            &binaries().display().to_string(),
            llvm.trim_end(),
            &std::env::var("PATH").unwrap(),
        ]
        .join(":");
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.0);
        shell
            .env("PATH", path)
            .env("TMPDIR", self.path("temporary"));
        shell.env("TRACE", load("trace") + " -passes=trace");
        shell.env("FAULTY", load("faulty") + " -passes=erase-used");
        shell
            .env("CARGO_NET_OFFLINE", "true")
            .env_remove("CARGO_TARGET_DIR");
        shell
    }

    /// Runs a script, which must leave no temporary file.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Outcome {
        let outcome = run(&mut self.command(script), "");
        assert_eq!(self.names_in("temporary"), [""; 0], "{script}");
        outcome
    }

    /// The functions that were entered while a script ran, which must succeed.
    #[track_caller]
    pub fn trace(&self, script: &str) -> Vec<String> {
        let outcome = self.sh(script);
        let name = |line: &str| Some(line.strip_prefix("trace: ")?.split(' ').next()?.to_owned());
        let names = outcome.stderr.lines().filter_map(name).collect();
        outcome.success();
        names
    }

    pub fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().unwrap();
        let mut names =
            Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn passes_run_before_or_after_the_optimiser() {
    let project = Project::in_c();
    let trace = |at: &str, flags: &str| {
        project.trace(&format!(
            "irpipe cc $TRACE -at={at} -- clang {flags} main.c twice.c && ./a.out"
        ))
    };
    for flags in ["-O0", "-O2 -g", "-O2 -save-temps", "-O2 -fno-integrated-as"] {
        assert_eq!(trace("start", flags), ["main", "one", "twice"], "{flags}");
    }
    assert_eq!(trace("end", "-O0"), ["main", "one", "twice"]);
    for flags in ["-O2 -g", "-O2 -save-temps"] {
        assert_eq!(trace("end", flags), ["main", "twice"], "{flags}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn without_a_change_all_is_as_without_the_wrapper() {
    let commands = [
        "-O2 -S main.c -o -",
        "-O1 -S -x c - -o - < twice.c",
        "-O2 -S -o - --target=aarch64-linux-gnu twice.c",
        "-O2 -S -o - @arguments",
        "-E main.c",
        "-c main.c -MD -MF deps; cat deps",
        "-c main.c -MJ entry; cut -c 1-12 entry",
        "-c -Wall -Wno-such-warning -Wl,-unused warns.c",
        "-c -Werror -Wl,-unused main.c",
        "-c broken.c twice.c; ls *.o",
        "-c missing.c main.c",
        "main.c 2>&1 | tail -n 1",
        "main.c twice.c empty.s; ./a.out",
        "-dumpversion",
        "--version",
        "",
    ];
    let outcome = |compiler: &str, arguments: &str| {
        let project = Project::in_c();
        project.write("arguments", "'twice.c'");
        project.write("warns.c", "void f(void) { int unused; }");
        project.write("broken.c", "int f(void) { return }");
        project.write("empty.s", ".section .note.GNU-stack,\"\",@progbits\n");
        let Outcome {
            status,
            stdout,
            stderr,
        } = project.sh(&format!("set +e; {compiler} {arguments}"));
        (status, stdout, stderr, project.names_in("."))
    };
    for arguments in commands {
        let plain = outcome("clang", arguments);
        for at in ["start", "end"] {
            let wrapped = outcome(
                &format!("irpipe cc -passes=verify -at={at} -- clang"),
                arguments,
            );
            assert_eq!(wrapped, plain, "-at={at} {arguments}");
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn sanitizers_instrument_once_and_lto_gets_its_summary() {
    let project = Project::new(&[("load.c", "int load(int *p) { return *p; }")]);
    for at in ["start", "end"] {
        let flags = "-O2 -c -flto=thin -fsanitize=address";
        let text = project
            .sh(&format!(
                "irpipe cc $TRACE -at={at} -- clang {flags} load.c && llvm-dis < load.o"
            ))
            .success();
        assert_eq!(
            text.matches("call void @__asan_report_load4").count(),
            1,
            "{text}"
        );
        assert!(
            text.contains("trace: ") && text.contains("^0 = module:"),
            "{text}"
        );
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_broken_pass_leaves_a_folder_for_each_source_and_no_object() {
    let project = Project::new(&[("a/twice.c", TWICE), ("b/twice.c", TWICE), ("a.o", "stale")]);
    let report = project
        .sh("irpipe cc $FAULTY -- clang -c a/twice.c -o a.o")
        .failure(2);
    assert!(
        report.contains("pass `erase-used`") && report.contains("compiling `a/twice.c`"),
        "{report}"
    );
    project
        .sh("irpipe cc $FAULTY -- clang b/twice.c")
        .failure(2);
    assert_eq!(
        project.names_in("."),
        ["a", "b", "irpipe-failure", "temporary"]
    );

    let folders = project.names_in("irpipe-failure");
    assert_eq!(folders.len(), 2);
    for folder in folders {
        let again = project.sh(&format!(
            "rm -rf a b; sh irpipe-failure/{folder}/reproduce.sh"
        ));
        assert!(again.failure(2).contains("pass `erase-used`"));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn an_interrupt_leaves_nothing() {
    let project = Project::in_c();
    project.write("slow.sh", "touch started; sleep 60");
    let mut command =
        project.command("exec irpipe cc '-passes=exec<sh slow.sh>' -- clang main.c twice.c");
    let mut child = command.spawn().unwrap();
    wait_until(|| project.path("started").exists());
    send("TERM", &child);
    assert!(!child.wait().unwrap().success());
    assert_eq!(project.names_in("temporary"), [""; 0]);
    assert!(!project.path("a.out").exists());
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_link_is_a_compiler_of_one_word() {
    let project = Project::in_c();
    symlink(binaries().join("irpipe"), project.path("irpipe-cc")).unwrap();
    let script = r#"IRPIPE_FLAGS="$TRACE" ./irpipe-cc main.c twice.c && ./a.out"#;
    assert_eq!(project.trace(script), ["main", "one", "twice"]);

    project
        .sh(r#"IRPIPE_FLAGS="$FAULTY" ./irpipe-cc -c twice.c"#)
        .failure(2);
    project.sh("sh irpipe-failure/*/reproduce.sh").failure(2);
}

#[test]
#[ignore = "needs LLVM 22"]
fn link_time_optimisation_keeps_the_pass_and_the_checks_of_cfi() {
    let bad_call = "int good(int x) { return x; }\nvoid bad(void) {}\n\
        int main(void) { int (*volatile p)(int) = good; p(1); p = (int (*)(int))bad; p(1); return 0; }";
    let project = Project::in_c();
    project.write("bad.c", bad_call);
    for at in ["start", "end"] {
        let clang = format!("irpipe cc $TRACE -at={at} -- clang -O2 -fuse-ld=lld");
        let fat = format!("{clang} -flto -ffat-lto-objects main.c twice.c && ./a.out");
        assert!(project.trace(&fat).contains(&"main".into()), "{at}");

        let cfi = format!("{clang} -flto=thin -fvisibility=hidden -fsanitize=cfi-icall bad.c");
        let trace = project.trace(&format!("{cfi}; if ./a.out; then exit 1; fi"));
        assert_eq!(trace, ["main", "good"], "{at}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_back_end_speaks_of_the_source_and_heeds_its_pragmas() {
    let call = "void old(void) __attribute__((warning(\"no\")));\nvoid f(void) { old(); }\n";
    let ignored = format!("#pragma clang diagnostic ignored \"-Wattribute-warning\"\n{call}");
    let project = Project::new(&[("warns.c", call), ("silent.c", &ignored)]);
    for flags in ["warns.c", "-Werror warns.c", "-Werror silent.c"] {
        let outcome = |wrapper: &str| {
            let script = format!("rm -f *.o; {wrapper} clang -O2 -c {flags}");
            let Outcome { status, stderr, .. } = project.sh(&script);
            (status, stderr, project.names_in("."))
        };
        assert_eq!(outcome("irpipe cc $TRACE --"), outcome(""), "{flags}");
    }
    project
        .sh("irpipe cc $TRACE -- clang -Werror -c silent.c; grep -q trace: silent.o")
        .success();
    // A message that only the pass brings about is not lost.
    let rewrite = "'-passes=exec<sed s/dontcall-warn/dontcall-error/>'";
    let report = project
        .sh(&format!("irpipe cc {rewrite} -- clang -c warns.c"))
        .failure(1);
    assert!(report.contains("error: call to 'old'"), "{report}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn one_compilation_writes_one_sarif_document() {
    const CLANG: &str = "clang -c -Wall -fdiagnostics-format=sarif -Wno-sarif-format-unstable";
    let call = "void old(void) __attribute__((warning(\"no\")));\nvoid f(void) { int u; old(); }\n";
    let project = Project::new(&[
        ("clean.c", "int f(void) { return 0; }"),
        ("front.c", "void f(void) { int u; }"),
        ("both.c", call),
    ]);
    for source in ["clean.c", "front.c", "both.c"] {
        let stderr = |wrapper: &str| project.sh(&format!("{wrapper} {CLANG} {source}")).stderr;
        assert_eq!(stderr("irpipe cc $TRACE --"), stderr(""), "{source}");
    }

    // A message that only the pass brings about joins those of the front end.
    let rewrite = "'-passes=exec<sed s/dontcall-warn/dontcall-error/>'";
    let script = format!("irpipe cc {rewrite} -- {CLANG} -fno-caret-diagnostics both.c");
    let document: serde_json::Value = project.sh(&script).failure(1).parse().unwrap();
    let run = &document["runs"][0];
    let [unused, call] = &run["results"].as_array().unwrap()[..] else {
        panic!("{document}");
    };
    assert!(unused["level"] == "warning" && unused["locations"].is_array());
    assert!(call["level"] == "error" && call["locations"].is_null());
    let rule = &run["tool"]["driver"]["rules"][call["ruleIndex"].as_u64().unwrap() as usize];
    assert_eq!(rule["id"], call["ruleId"]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn both_halves_and_the_driver_write_their_side_files() {
    let project = Project::in_c();
    project.write("words", "-MJ entry.json -fproc-stat-report=usage.csv");
    let flags =
        "-O2 -c main.c @words -ftime-trace -ftime-trace-granularity=0 -fsave-optimization-record";
    project
        .sh(&format!("irpipe cc $TRACE -at=end -- clang {flags}"))
        .success();
    for (file, parts) in [
        ("main.json", ["Total Frontend", "Total CodeGenPasses"]),
        ("main.opt.yaml", [" inline\n", " prologepilog\n"]),
        ("entry.json", ["\"file\": \"main.c\"", "\"-O2\""]),
        ("usage.csv", ["\"clang", "\"main.o\","]),
    ] {
        let text = fs::read_to_string(project.path(file)).unwrap();
        assert!(
            parts.iter().all(|part| text.contains(part)),
            "{file}: {text}"
        );
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn what_clang_links_or_embeds_comes_once() {
    let project = Project::in_c();
    let link = "clang -c -emit-llvm twice.c
        irpipe cc $TRACE -- clang -Xclang -mlink-bitcode-file -Xclang twice.bc main.c; ./a.out";
    assert_eq!(project.trace(link), ["main", "one", "twice"]);
    let embed = "irpipe cc $TRACE -- clang -S -emit-llvm -Xclang -fembed-offload-object=twice.c main.c -o -";
    assert_eq!(project.sh(embed).success().matches("x + x").count(), 1);
}

#[test]
#[ignore = "needs LLVM 22"]
fn an_option_that_cannot_be_carried_is_refused_by_name() {
    let project = Project::in_c();
    for option in ["-mlink-builtin-bitcode-postopt", "-ast-dump"] {
        let script = format!("irpipe cc $TRACE -- clang -c -Xclang {option} main.c");
        let refusal = project.sh(&script).failure(1);
        assert!(refusal.contains(&format!("with `{option}`")), "{refusal}");
    }
}

#[test]
#[ignore = "needs LLVM 22 and ccache"]
fn ccache_serves_no_object_of_other_passes() {
    let project = Project::in_c();
    symlink(binaries().join("irpipe"), project.path("irpipe-cc")).unwrap();
    // ccache takes no note of a source that has only just been written.
    let prepare = "export CCACHE_DIR=$PWD/cache CCACHE_TEMPDIR=$PWD/cache; touch -d yesterday *.c";
    for compiler in ["ccache ./irpipe-cc", "irpipe cc -- ccache clang"] {
        let build = |flags: &str| {
            project.trace(&format!(
                "{prepare}; IRPIPE_FLAGS=\"{flags}\" {compiler} -MD -c twice.c; clang main.c twice.o; ./a.out"
            ))
        };
        assert_eq!(build("-passes=verify"), [""; 0]);
        assert_eq!(build("$TRACE"), ["twice"], "{compiler}");
        assert_eq!(build("-passes=verify"), [""; 0]);
    }
    let blind = format!("{prepare}; CCACHE_DEPEND=1 ccache ./irpipe-cc -MD -c twice.c");
    assert!(project.sh(&blind).failure(1).contains("depend_mode"));
}

#[test]
fn another_compiler_is_refused_by_name() {
    let refusal = irpipe(&["cc", "--", "true", "-c", "a.c"], "").failure(1);
    assert!(
        refusal.starts_with("error: `true` is not clang"),
        "{refusal}"
    );
}

/// Runs the page as one script. A block of code goes to the file that is named last before it.
#[test]
#[ignore = "needs LLVM 22"]
fn the_tutorial_does_what_it_says() {
    let page = fs::read_to_string(root().join("docs/build-tutorial.md")).unwrap();
    let parts: Vec<&str> = page.split("```").collect();
    let mut script = String::new();
    let mut outputs = Vec::new();
    for [prose, block] in parts.as_chunks().0 {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => script += commands,
            ("text", output) => outputs.push(output),
            (_, code) => {
                let file = prose.rsplit('`').nth(1).unwrap();
                script += &format!("cat > {file} <<'END'\n{code}END\n");
            }
        }
    }
    // With the checkout's versions nothing is fetched, and what is built is kept from run to run.
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/scaffolds");
    let lock = root().join("Cargo.lock");
    let prepare = format!(
        "cd tracer; cp '{}' .; mkdir -p '{cache}'; ln -s '{cache}' target\n",
        lock.display()
    );
    let script = script.replace("cd tracer\n", &prepare);

    let printed = Project::new(&[])
        .sh(&format!("export CARGO_PROFILE_DEV_DEBUG=false\n{script}"))
        .success();
    assert!(printed.ends_with(&outputs.concat()), "{printed}");
}

/// Turns the exit status 41 into 7.
const REWRITE: &str = "irpipe cc '-passes=exec<sed s/41$/7/>'";

#[test]
#[ignore = "needs LLVM 22"]
fn the_passes_run_whatever_else_the_command_does() {
    let project = Project::new(&[
        (
            "main.c",
            "asm(\".incbin \\\"blob\\\"\");\nint main(void) { return STATUS; }\n",
        ),
        ("data/blob", "1234"),
        ("empty.S", ".section .note.GNU-stack,\"\",@progbits\n"),
    ]);
    for command in [
        format!("CCACHE_DISABLE=1 {REWRITE} -- clang -DSTATUS=41 -Idata main.c empty.S"),
        format!("echo -DSTATUS=41 | {REWRITE} -- clang @/dev/stdin -Idata main.c"),
    ] {
        assert_eq!(
            project.sh(&format!("{command}\n./a.out")).status,
            7,
            "{command}"
        );
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn saved_temporaries_keep_no_function_from_the_passes() {
    let project = Project::in_c();
    let outcome =
        project.sh("irpipe cc -at=end -passes=mem2reg -- clang -O0 -save-temps -c twice.c");
    assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""));
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_back_end_fuses_as_it_was_told_to() {
    let source =
        "#pragma STDC FP_CONTRACT OFF\ndouble f(double a, double b) { return a * b + a; }\n";
    let project = Project::new(&[("f.c", source)]);
    let compile = "clang --target=x86_64-linux-gnu -O2 -g -mfma -ffp-contract=fast -S f.c -o -";
    let assembly = project
        .sh(&format!("irpipe cc -passes=verify -- {compile}"))
        .success();
    assert!(
        assembly.contains("vfmadd") && !assembly.contains(".Lcu_begin1"),
        "{assembly}"
    );
    let refused = project.sh(&format!("irpipe cc -passes=verify -- {compile} --coverage"));
    assert!(refused.failure(1).contains("twice"));
}

#[test]
#[ignore = "needs clang 22"]
fn each_source_keeps_its_own_dumps() {
    let script = "irpipe cc -passes=globaldce -print-after-all -ir-dump-directory=dumps \
        -- clang -c main.c twice.c
        grep -l 'define.*@main' dumps/main.c-*/1-globaldce-module-after.ll
        grep -l 'define.*@twice' dumps/twice.c-*/1-globaldce-module-after.ll";
    assert_eq!(Project::in_c().sh(script).stdout.lines().count(), 2);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_script_named_clang_is_not_started_early() {
    let project = Project::in_c();
    project.write(
        "bin/clang",
        "#!/bin/sh\necho \"$1\" >>calls\nexec clang-22 \"$@\"\n",
    );
    let script = "chmod +x bin/clang; irpipe cc -passes=verify -- bin/clang -c main.c; cat calls";
    assert_eq!(project.sh(script).success(), "-###\n");
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_clang_that_was_started_early_gets_every_word_and_quotes_them_in_a_crash() {
    let project = Project::new(&[
        ("text.c", "const char text[] = TEXT;\n"),
        ("crash.c", "#pragma clang __debug crash\n"),
    ]);
    // The second command has an empty word, which no response file can hold.
    for more in ["", "-I ''"] {
        let flags = format!(r#"-c '-DTEXT="a \"$b\" \\ @c"' {more} text.c"#);
        let script = format!(
            "clang {flags} -o plain.o; irpipe cc -passes=verify -- clang {flags}; cmp text.o plain.o"
        );
        project.sh(&script).success();
    }
    let crashed = project.sh("irpipe cc -passes=verify -- clang -c crash.c");
    assert!(crashed.stderr.contains("clang -cc1 "), "{}", crashed.stderr);
}
