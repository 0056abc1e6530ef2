//! A wrapped build is the plain build plus the pass, for each row of the tables in `builds/`.

use std::collections::BTreeMap;
use std::fs;

use crate::cc::Project;
use crate::support::root;

const POINTS: [&str; 2] = ["start", "end"];
/// Changes a string of each program to one of the same length.
const MARK: &str = "'-passes=exec<sed s/unmarked/MARKED!!/>'";

fn file(name: &str) -> String {
    fs::read_to_string(root().join("testsuite/builds").join(name)).unwrap()
}

/// Each row as its first word and the rest.
fn rows(table: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = table.lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| {
        line.split_once(' ')
            .map(|(first, rest)| (first, rest.trim()))
    })
}

fn contains(bytes: &[u8], text: &str) -> bool {
    bytes
        .windows(text.len())
        .any(|part| part == text.as_bytes())
}

/// What a run of clang has left.
#[derive(PartialEq)]
struct Products {
    stderr: String,
    files: BTreeMap<String, Vec<u8>>,
}

/// Runs a compiler in an empty folder that has the same name each time.
fn compile(project: &Project, compiler: &str, flags: &str) -> Result<Products, String> {
    let outcome = project.sh(&format!(
        "rm -rf out; mkdir out; cd out; ln -s ../inputs/* .; {compiler} -c {flags}; find . -type l -delete"
    ));
    if outcome.status != 0 {
        return Err(format!("`{compiler}` fails: {}", outcome.stderr));
    }
    let read = |name: String| {
        let content = fs::read(project.path("out").join(&name)).unwrap();
        (name, content)
    };
    Ok(Products {
        stderr: outcome.stderr,
        files: project.names_in("out").into_iter().map(read).collect(),
    })
}

/// What must be the same of the last run's products.
fn view(project: &Project, equality: &str, mut products: Products) -> Products {
    let command = match equality {
        "bytes" => return products,
        "code" => "llvm-objdump -dr out/program.o",
        "ir" => "llvm-modextract -b -n 0 out/program.o -o - | opt -S -discard-value-names",
        "shuffled" => {
            "llvm-nm -gj out/program.o; llvm-objdump -d --no-show-raw-insn out/program.o | cut -s -f 2 | sort"
        }
        other => panic!("`{other}` is no kind of equality"),
    };
    let shown = project.sh(command).success();
    assert_ne!(shown, "");
    products.files.values_mut().for_each(Vec::clear);
    products.files.insert(equality.into(), shown.into());
    products
}

fn check_clang_row(
    project: &Project,
    clang: &str,
    equality: &str,
    flags: &str,
) -> Result<(), String> {
    let plain = view(project, equality, compile(project, clang, flags)?);
    for at in POINTS {
        let wrapper = |passes: &str| format!("irpipe cc {passes} -at={at} -- {clang}");
        let wrapped = compile(project, &wrapper("-passes=verify"), flags)?;
        let wrapped = view(project, equality, wrapped);
        if wrapped != plain {
            let is_different = |name: &&String| plain.files.get(*name) != wrapped.files.get(*name);
            let different = Vec::from_iter(plain.files.keys().filter(is_different));
            return Err(format!(
                "-at={at} differs in {different:?}: {}",
                wrapped.stderr
            ));
        }
        // Where the pass runs does not depend on the release.
        if clang != "clang-22" {
            continue;
        }
        let marked = compile(project, &wrapper(MARK), flags)?.files;
        let mut outputs = ["o", "s", "bc", "ll"].iter();
        let output = outputs.find_map(|ending| marked.get(&format!("program.{ending}")));
        let output = output.unwrap();
        // Bitcode packs its strings.
        let is_marked = if output.starts_with(b"BC") {
            let script = "llvm-dis -o text out/program.[ob]*; cat text*; rm text*";
            project.sh(script).success().contains("MARKED!!")
        } else {
            contains(output, "MARKED!!")
        };
        if !is_marked {
            return Err(format!("-at={at} loses the pass"));
        }
    }
    Ok(())
}

fn check_clang(release: u32) {
    let project = Project::new(&[
        ("inputs/program.c", &file("program.c")),
        ("inputs/program.cpp", &file("program.cpp")),
        ("inputs/samples.txt", "total:9000:10\n 2: 9000\n"),
    ]);
    let clang = format!("clang-{release}");
    // The profile says that `total` is hot. Its hash is the one that this release gives the
    // function.
    let profile = format!(
        r#"{clang} -O2 -fprofile-generate -S -emit-llvm inputs/program.c
           hash=$(sed -n 's/^@__profd_total = .* {{ i64 [-0-9]*, i64 \([0-9]*\),.*/\1/p' program.ll)
           printf ':ir\ntotal\n%s\n2\n9000\n10\n' "$hash" > counts.txt
           llvm-profdata-{release} merge counts.txt -o inputs/counts.profdata"#
    );
    project.sh(&profile).success();

    let table = file("clang.txt");
    assert!(rows(&table).count() >= 80);
    let mut faults = Vec::new();
    for (equality, rest) in rows(&table) {
        let (first_release, flags) = rest.split_once("  ").unwrap();
        if first_release.parse::<u32>().unwrap() <= release
            && let Err(fault) = check_clang_row(&project, &clang, equality, flags)
        {
            faults.push(format!("{flags}: {fault}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs clang 15"]
fn clang_15() {
    check_clang(15);
}

#[test]
#[ignore = "needs clang 19"]
fn clang_19() {
    check_clang(19);
}

#[test]
#[ignore = "needs LLVM 22"]
fn clang_22() {
    check_clang(22);
}

const MANIFEST: &str = "
[package]
name = 'app'
edition = '2024'
[dependencies]
sums = { path = 'sums' }
[profile.release]
codegen-units = 1
";

const APP: &str = r#"
#[unsafe(no_mangle)]
#[inline(never)]
fn choose(which: usize) -> &'static str {
    match which {
        1 => "unmarked",
        2 => std::process::abort(),
        3 => std::process::exit(3),
        4 => unsafe { std::arch::asm!("nop", options(noreturn)) },
        _ => unreachable!(),
    }
}

fn main() {
    let sum = sums::total(std::hint::black_box(&[1; 100]));
    println!("{sum} {} {}", choose(std::env::args().count()), sums::name());
}
"#;

const LIBRARY: &str = r#"
#[unsafe(no_mangle)]
#[inline(never)]
pub fn total(values: &[u32]) -> u32 {
    values.iter().fold(0, |sum: u32, value| sum.wrapping_add(*value))
}

#[inline(never)]
pub fn name() -> &'static str {
    "library unmarked"
}
"#;

/// What a build's program prints and what lies beside it, and the opcodes of its own functions.
fn build(project: &Project, variables: &str, cargo: &str) -> [String; 2] {
    let variables = variables.replace("PROFILE_", "CARGO_PROFILE_RELEASE_");
    let script = format!(
        r#"rm -rf target profiles *.profraw
           {variables} {cargo} build --quiet --release --target host-tuple
           program=$(find target -path '*/release/app')
           $program
           find "${{program%app}}" -name '*.dw[op]' | sed 's/.*\.//' | sort
           find . -name '*.profraw' | wc -l
           echo ===
           llvm-objdump -d --no-show-raw-insn --disassemble-symbols=total,choose $program | cut -s -f 2"#
    );
    let printed = project.sh(&script).success();
    let (output, code) = printed.split_once("===\n").unwrap();
    [output.into(), code.into()]
}

#[test]
#[ignore = "needs LLVM 22"]
fn rustc() {
    let project = Project::new(&[
        ("Cargo.toml", MANIFEST),
        ("src/main.rs", APP),
        (
            "sums/Cargo.toml",
            "[package]\nname = 'sums'\nedition = '2024'",
        ),
        ("sums/src/lib.rs", LIBRARY),
    ]);
    let mut faults = Vec::new();
    for (equality, variables) in rows(&file("rustc.txt")) {
        let [output, code] = build(&project, variables, "cargo");
        assert!(
            equality == "output" || equality == "code" && code.contains("ret"),
            "{variables}"
        );
        // One build at each point shows both that the pass arrives, and that all else stays.
        for at in POINTS {
            let cargo = format!("irpipe cargo {MARK} -at={at} --");
            let [new_output, new_code] = build(&project, variables, &cargo);
            if new_output != output.replace("unmarked", "MARKED!!") {
                faults.push(format!("{variables}: -at={at} prints {new_output}"));
            } else if equality == "code" && new_code != code {
                faults.push(format!("{variables}: -at={at} has other code"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
