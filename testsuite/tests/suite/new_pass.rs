//! `irpipe new-pass`, and the tutorial that starts from it.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{irpipe, irpipe_command, llvm_lit, root, run};

/// A new crate outside the checkout. What it builds is kept from run to run.
struct Scaffold {
    folder: PathBuf,
    target: PathBuf,
    _parent: TempDir,
}

impl Scaffold {
    fn new(name: &str) -> Self {
        let parent = tempfile::Builder::new()
            .prefix("with space")
            .tempdir()
            .unwrap();
        run(
            irpipe_command()
                .args(["new-pass", name])
                .current_dir(&parent),
            "",
        )
        .success();
        let folder = parent.path().join(name);
        // With the checkout's versions, nothing has to be fetched.
        fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
        Self {
            folder,
            target: Path::new(env!("CARGO_TARGET_TMPDIR")).join("scaffolds"),
            _parent: parent,
        }
    }

    fn cargo(&self, command: &str) -> String {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(command.split(' '))
            .arg("--offline")
            .current_dir(&self.folder)
            .env("CARGO_TARGET_DIR", &self.target);
        let outcome = run(
            cargo
                .env("INSTA_UPDATE", "no")
                .env("CARGO_PROFILE_DEV_DEBUG", "false"),
            "",
        );
        let warned = format!(
            "warning: `{}` (",
            self.folder.file_name().unwrap().display()
        );
        assert!(!outcome.stderr.contains(&warned), "{}", outcome.stderr);
        outcome.success()
    }

    fn load(&self, library: &str) -> String {
        format!(
            "-load-pass-plugin={}/debug/{DLL_PREFIX}{library}{DLL_SUFFIX}",
            self.target.display()
        )
    }
}

#[test]
fn the_new_crate_tests_loads_and_drives() {
    let scaffold = Scaffold::new("my-pass");
    assert!(
        scaffold
            .cargo("test")
            .contains("test rewrites_only_times_eight ... ok")
    );
    scaffold.cargo("build --features driver");
    let input = fs::read(scaffold.folder.join("lit/times-eight.ll")).unwrap();
    let loaded = irpipe(&[&scaffold.load("my_pass"), "-passes=my-pass"], &input).success();
    assert!(loaded.contains("shl i32 %x, 3"), "{loaded}");
    assert_eq!(
        run(
            Command::new(scaffold.target.join("debug/my-pass")).arg("-passes=my-pass"),
            &input
        )
        .success(),
        loaded
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_new_crate_passes_its_lit_test() {
    let scaffold = Scaffold::new("shift");
    scaffold.cargo("build --features driver");
    let summary = run(
        llvm_lit()
            .arg(scaffold.folder.join("lit"))
            .env("CARGO_TARGET_DIR", &scaffold.target),
        "",
    )
    .success();
    assert!(summary.contains("Passed: 1"), "{summary}");
}

#[test]
fn the_tutorial_does_what_it_says() {
    let tutorial = fs::read_to_string(root().join("docs/plugin-tutorial.md")).unwrap();
    let blocks = |language: &str| {
        let fenced = tutorial.split("```").skip(1).step_by(2);
        fenced
            .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
            .collect::<Vec<_>>()
    };
    let ([library, tests, careless], [input], [output, report]) = (
        &blocks("rust")[..],
        &blocks("llvm")[..],
        &blocks("text")[..],
    ) else {
        panic!("the tutorial has other blocks than this test knows")
    };
    let scaffold = Scaffold::new("guard-div");
    let write = |path: &str, text: &str| fs::write(scaffold.folder.join(path), text).unwrap();
    let run_pass = |pipeline: &str| {
        scaffold.cargo("build");
        run(
            irpipe_command()
                .args([scaffold.load("guard_div").as_str(), pipeline, "mean.ll"])
                .current_dir(&scaffold.folder),
            "",
        )
    };
    write("src/lib.rs", library);
    write("tests/pass.rs", tests);
    write("mean.ll", input);
    assert!(scaffold.cargo("test").contains("2 passed"));
    assert_eq!(
        run_pass("-passes=guard-div").success().trim(),
        output.trim()
    );

    let careful = library
        .lines()
        .find(|line| line.contains(".icmp("))
        .unwrap();
    write("src/lib.rs", &library.replace(careful, careless.trim_end()));
    let printed = run_pass("-passes=guard-div,dce").failure(2);
    assert_eq!(
        printed.split_once("\n\n@mean, before and after").unwrap().0,
        report.trim()
    );

    write("src/lib.rs", &library.replace("\"guard-div\"", "\"licm\""));
    let refusal = run_pass("-passes=licm").failure(1);
    assert!(refusal.contains("two passes are named `licm`"), "{refusal}");
}

#[test]
fn refuses_what_would_not_build_and_overwrites_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |arguments: &[&str]| {
        run(
            irpipe_command()
                .arg("new-pass")
                .args(arguments)
                .current_dir(&folder),
            "",
        )
        .failure(1)
    };
    for name in [
        "../up", "Capital", "2fast", "match", "mem2reg", "irpipe", "",
    ] {
        assert!(
            refusal(&[name]).contains("cannot name a new pass"),
            "{name}"
        );
    }
    assert!(
        refusal(&["fine", "--irpipe-path", "."])
            .contains("`--irpipe-path DIR` or `--irpipe-git URL`")
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);

    run(
        irpipe_command()
            .args(["new-pass", "fine", "--irpipe-git", "file:///a \"b\""])
            .current_dir(&folder),
        "",
    )
    .success();
    assert!(refusal(&["fine"]).contains("cannot create `fine`"));
    let manifest = fs::read_to_string(folder.path().join("fine/Cargo.toml")).unwrap();
    assert!(
        manifest.contains(r#"irpipe = { git = "file:///a \"b\"", default-features = false,"#),
        "{manifest}"
    );
}
