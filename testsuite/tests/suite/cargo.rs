//! `irpipe cargo`, with the tracer as its pass.

use crate::cc::Project;

const APP_MANIFEST: &str = r#"
[package]
name = "app"
edition = "2024"

[dependencies]
sums = { path = "sums" }
answer = { path = "answer" }
itoa = "1"

[workspace]

[profile.release]
lto = true
"#;

const APP: &str = r#"
fn main() {
    assert!(std::panic::catch_unwind(|| sums::add_up(u32::MAX, 1)).is_err());
    println!("{}", itoa::Buffer::new().format(sums::add_up(answer::answer!(), 1)));
    println!("{}", cfg!(from_flags));
}
"#;

const LIBRARY: &str = r#"
/// ```
/// assert_eq!(sums::add_up(1, 2), 3);
/// ```
#[unsafe(no_mangle)]
pub fn add_up(a: u32, b: u32) -> u32 {
    assert!(a < u32::MAX);
    a.wrapping_add(b)
}

#[test]
fn adds() {
    assert_eq!(add_up(1, 2), 3);
}
"#;

/// The macro uses the library too, and there it must not be traced.
const MACRO: &str = r#"
#[proc_macro]
pub fn answer(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    sums::add_up(40, 1).to_string().parse().unwrap()
}
"#;

fn workspace() -> Project {
    let package = |name: &str| format!("[package]\nname = '{name}'\nedition = '2024'\n");
    let macro_manifest =
        package("answer") + "[lib]\nproc-macro = true\n[dependencies]\nsums = { path = '../sums' }";
    Project::new(&[
        ("Cargo.toml", APP_MANIFEST),
        (
            "build.rs",
            "fn main() { println!(\"cargo::rustc-check-cfg=cfg(from_flags)\"); }",
        ),
        ("src/main.rs", APP),
        ("sums/Cargo.toml", &package("sums")),
        ("sums/src/lib.rs", LIBRARY),
        ("answer/Cargo.toml", &macro_manifest),
        ("answer/src/lib.rs", MACRO),
    ])
}

fn has(trace: &[String], part: &str) -> bool {
    trace.iter().any(|name| name.contains(part))
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_workspace_builds_runs_and_passes_its_tests() {
    let project = workspace();
    for profile in ["dev", "release"] {
        let cargo = |command: &str| format!("irpipe cargo $TRACE -- {command} --profile {profile}");
        assert_eq!(project.trace(&cargo("build")), [""; 0]);
        let trace = project.trace(&cargo("run"));
        assert!(
            has(&trace, "add_up") && has(&trace, "3app4main"),
            "{trace:?}"
        );
        assert_eq!(project.sh(&cargo("run")).success(), "42\nfalse\n");
        assert!(has(&project.trace(&cargo("test -p sums")), "4sums4adds"));
    }
    assert_eq!(project.trace("cargo run"), [""; 0]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn only_a_change_builds_again() {
    let project = workspace();
    let compiled = |flags: &str| {
        let outcome = project.sh(&format!("irpipe cargo {flags} -- build"));
        assert_eq!(outcome.status, 0, "{}", outcome.stderr);
        ["sums", "itoa"].map(|name| outcome.stderr.contains(&format!("Compiling {name}")))
    };
    project.sh("set -- $TRACE; cp ${1#*=} plugin.so").success();
    let flags = "-load-pass-plugin=plugin.so -passes=trace";
    assert_eq!(compiled(flags), [true, true]);
    assert_eq!(compiled(flags), [false, false]);
    project.sh("echo >> plugin.so").success();
    assert_eq!(compiled(flags), [true, false]);
    assert_eq!(compiled("-passes=verify -at=end"), [true, false]);

    let report =
        project.sh("irpipe cargo -passes='exec<false>' -dependencies=itoa -- build -p itoa");
    assert!(report.failure(101).contains("could not compile `itoa`"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_flags_and_the_linker_of_the_user_count() {
    let project = workspace();
    project.write(
        "linker",
        "#!/bin/sh\necho \"$@\" >> links\nexec cc \"$@\"\n",
    );
    let script = r#"chmod +x linker; RUSTFLAGS="--cfg from_flags -C linker=$PWD/linker" irpipe cargo $TRACE -- run"#;
    assert_eq!(project.sh(script).success(), "42\ntrue\n");
    project.sh("grep -q deps/app- links").success();
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_wrapper_for_a_workspace_still_runs() {
    let project = Project::new(&[
        ("Cargo.toml", "[package]\nname = 'p'\nedition = '2024'"),
        ("src/main.rs", "fn main() {}"),
        ("wrapper", "#!/bin/sh\necho \"$@\" >> calls\nexec \"$@\"\n"),
    ]);
    let script =
        "chmod +x wrapper; RUSTC_WORKSPACE_WRAPPER=$PWD/wrapper irpipe cargo $TRACE -- run";
    assert!(has(&project.trace(script), "1p4main"));
    project.sh("grep -q src/main.rs calls").success();
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_broken_pass_fails_the_build_with_its_report() {
    let sum = "pub fn sum(a: u32) -> u32 { a.wrapping_add(1) }\n#[allow(dead_code)]\nfn main() { sum(1); }";
    for source in ["src/lib.rs", "src/main.rs"] {
        let project = Project::new(&[
            ("Cargo.toml", "[package]\nname = 'p'\nedition = '2024'"),
            (source, sum),
        ]);
        // A second build must not take the first one's leftovers for a success.
        for _ in 0..2 {
            let report = project.sh("irpipe cargo $FAULTY -- build").failure(101);
            assert!(
                report.contains("pass `erase-used`")
                    && report.contains(&format!("compiling `{source}`")),
                "{report}"
            );
            assert!(!report.contains("linking with"), "{report}");
        }
        project
            .sh("rm -r target; sh irpipe-failure/*/reproduce.sh")
            .failure(2);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_c_program_links_with_a_static_or_shared_library() {
    let project = Project::new(&[
        (
            "Cargo.toml",
            "[package]\nname = 'p'\nedition = '2024'\n[lib]\ncrate-type = ['staticlib', 'cdylib']",
        ),
        (
            "src/lib.rs",
            r#"#[unsafe(no_mangle)] extern "C" fn greet() { println!("hello"); }"#,
        ),
        ("main.c", "void greet(void); int main(void) { greet(); }"),
    ]);
    project.sh("irpipe cargo $TRACE -- build").success();
    for library in ["libp.a", "libp.so"] {
        let script = format!("cc main.c target/irpipe/*/debug/{library} && ./a.out");
        assert!(has(&project.trace(&script), "greet"), "{library}");
    }
}
