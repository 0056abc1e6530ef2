//! `irpipe cargo`, with the tracer as its pass.

use crate::cc::Project;

const PACKAGE: &str = "[package]\nname = 'p'\nedition = '2024'\n";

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
        ("Cargo.toml", PACKAGE),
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
        let project = Project::new(&[("Cargo.toml", PACKAGE), (source, sum)]);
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

#[test]
#[ignore = "needs LLVM 22"]
fn build_scripts_get_the_flags_as_long_as_no_target_is_named() {
    let project = Project::new(&[
        ("Cargo.toml", PACKAGE),
        (
            "build.rs",
            r#"fn main() { println!("cargo::rustc-env=SEEN={}", cfg!(mine)); }"#,
        ),
        ("src/main.rs", r#"fn main() { print!(env!("SEEN")); }"#),
    ]);
    let seen = |flags: &str, arguments: &str| {
        let script = format!("RUSTFLAGS='{flags}' irpipe cargo -- run {arguments}");
        project.sh(&script).success()
    };
    assert_eq!(seen("", ""), "false");
    assert_eq!(seen("--cfg mine", ""), "true");
    assert_eq!(seen("--cfg mine", "--target host-tuple"), "false");
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_package_gets_the_passes_wherever_it_lies_and_when_it_is_installed() {
    let project = Project::new(&[
        ("git/checkouts/p/Cargo.toml", PACKAGE),
        ("git/checkouts/p/src/main.rs", "fn main() {}"),
    ]);
    for script in [
        "cd git/checkouts/p; RUSTFLAGS='--cap-lints warn' irpipe cargo $TRACE -- run",
        "irpipe cargo $TRACE -- install --path git/checkouts/p --root out; out/bin/p",
    ] {
        assert!(has(&project.trace(script), "1p4main"), "{script}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn link_time_optimisation_drops_what_a_library_without_std_cannot_link() {
    let manifest = format!(
        "{PACKAGE}[lib]\ncrate-type = ['staticlib']\n[profile.release]\npanic = 'abort'\nlto = true"
    );
    let library = r#"
        #![no_std]
        #[panic_handler]
        fn stop(_: &core::panic::PanicInfo) -> ! { loop {} }
        #[unsafe(no_mangle)]
        extern "C" fn is_text(bytes: &[u8; 2]) -> bool { core::str::from_utf8(bytes).is_ok() }"#;
    let project = Project::new(&[
        ("Cargo.toml", &manifest),
        ("src/lib.rs", library),
        (
            "main.c",
            r#"_Bool is_text(char *); int main(void) { return !is_text("a"); }"#,
        ),
    ]);
    let script =
        "irpipe cargo $TRACE -- build --release; cc main.c target/irpipe/*/release/libp.a; ./a.out";
    // The standard library is in the same object now, and has not been through the pass.
    let trace = project.trace(script);
    assert!(
        has(&trace, "is_text") && !has(&trace, "from_utf8"),
        "{trace:?}"
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_crate_without_builtins_gets_the_passes() {
    let main = "#![no_builtins]\nfn main() {}";
    let project = Project::new(&[("Cargo.toml", PACKAGE), ("src/main.rs", main)]);
    assert!(has(&project.trace("irpipe cargo $TRACE -- run"), "1p4main"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_profile_is_made_and_used_with_either_set_of_tools() {
    let main = "#[unsafe(no_mangle)] fn unused(x: u32) -> u32 { x * 3 }\n\
        #[used] static KEEP: fn(u32) -> u32 = unused;\nfn main() {}";
    let project = Project::new(&[("Cargo.toml", PACKAGE), ("src/main.rs", main)]);
    let only_clang = r#"mkdir bin; profdata=$(command -v llvm-profdata)
        for tool in cargo rustc irpipe clang cc ld grep; do ln -s "$(command -v $tool)" bin; done
        ln -s "$profdata" bin; PATH=$PWD/bin"#;
    for tools in ["", only_clang] {
        let script = format!(
            r#"rm -rf target raw; {tools}
            RUSTFLAGS=-Cprofile-generate=raw irpipe cargo $TRACE -- run --release
            llvm-profdata merge raw -o counts
            RUSTFLAGS="-Cprofile-use=$PWD/counts -Clink-arg=-Wl,-Map=map" irpipe cargo $TRACE -- run --release
            grep -q text.unlikely.unused map"#
        );
        assert!(has(&project.trace(&script), "1p4main"));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn what_cannot_be_kept_is_refused_by_name() {
    let project = Project::new(&[("Cargo.toml", PACKAGE), ("src/main.rs", "fn main() {}")]);
    for (arguments, status, name) in [
        ("-dependencies=no-such-crate -- build", 1, "`no-such-crate`"),
        (
            "-- build --config build.rustc-wrapper=\\'env\\'",
            1,
            "`rustc-wrapper`",
        ),
        ("-- rustc -- --emit=asm", 101, "`--emit=asm`"),
        ("-- rustc -- -C soft-float", 101, "`-C soft-float`"),
    ] {
        let refusal = project
            .sh(&format!("irpipe cargo {arguments}"))
            .failure(status);
        assert!(refusal.contains(name), "{refusal}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_long_name_a_changed_script_and_a_file_for_the_linker_lose_nothing() {
    let name = "long_".repeat(12);
    let project = Project::new(&[
        (
            "Cargo.toml",
            &format!("[package]\nname = '{name}'\nedition = '2024'\n"),
        ),
        ("src/main.rs", "fn main() { println!(\"as-written\"); }"),
        ("flags", "-lm"),
    ]);
    for word in ["first-edit", "other-edit"] {
        project.write("script", &format!("s/as-written/{word}/"));
        let run =
            "RUSTFLAGS=-Clink-arg=@$PWD/flags irpipe cargo '-passes=exec<sed -f script>' -- run";
        assert_eq!(project.sh(run).success().trim(), word);
    }
}
