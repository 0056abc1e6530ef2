//! Bitcode in and out: round trips, releases, damaged files, the command line, and LLVM's own tools.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use irpipe::{Code, Diagnostic, Module, Pipeline, Source};

use crate::random_programs::generate;
use crate::support::{binaries, irpipe, irpipe_command, root, run};

const SLOT: &str = "define i32 @f(i32 %x) {\n  %slot = alloca i32\n  store i32 %x, ptr %slot\n  \
                    %y = load i32, ptr %slot\n  %z = mul i32 %y, 8\n  ret i32 %z\n}\n";

fn parse(text: &str, release: u32) -> Module {
    Module::parse(Source::new("input.ll", text), Some(release))
        .unwrap()
        .0
}

fn bitcode_of(module: &Module) -> Vec<u8> {
    module.to_bitcode().unwrap().0
}

fn read(bitcode: &[u8]) -> Module {
    Module::from_bitcode(bitcode).unwrap().0
}

fn refusal(bitcode: &[u8]) -> Diagnostic {
    Module::from_bitcode(bitcode).unwrap_err()
}

/// Runs a command line in `folder`, and returns its output. `irpipe` is the binary under test.
#[track_caller]
fn shell(folder: &Path, line: &str) -> String {
    let words: Vec<&str> = line.split(' ').collect();
    let program = match words[0] {
        "irpipe" => binaries().join("irpipe"),
        name => PathBuf::from(name),
    };
    run(
        Command::new(program).current_dir(folder).args(&words[1..]),
        "",
    )
    .success()
}

/// The IR in a file as this release prints it, without comments and the name of the source.
fn llvm_text(folder: &Path, release: u32, file: &str) -> Vec<String> {
    let opaque = if release == 15 {
        " -opaque-pointers"
    } else {
        ""
    };
    let text = shell(folder, &format!("opt-{release}{opaque} -S {file}"));
    let code = text
        .lines()
        .filter(|line| !line.starts_with(';') && !line.starts_with("source_filename"));
    code.map(|line| {
        line.split("  ; preds")
            .next()
            .unwrap()
            .trim_end()
            .to_owned()
    })
    .collect()
}

/// Holds reading and writing the file `in.bc` against the release that made it.
#[track_caller]
fn assert_nothing_is_lost(folder: &Path, release: u32) {
    shell(folder, "irpipe in.bc -o out.ll");
    shell(folder, "irpipe in.bc -o out.bc");
    shell(
        folder,
        &format!("irpipe out.ll -llvm-version={release} -o again.bc"),
    );
    let expected = llvm_text(folder, release, "in.bc");
    for file in ["out.ll", "out.bc", "again.bc"] {
        let found = llvm_text(folder, release, file);
        let difference = expected
            .iter()
            .zip(&found)
            .find(|(expected, found)| expected != found);
        assert_eq!(difference, None, "{file}");
        assert_eq!(found.len(), expected.len(), "{file}");
    }
}

#[test]
fn random_programs_come_back_as_they_were_before_and_after_passes() {
    let pipeline: Pipeline = "mem2reg,break-crit-edges,dce".parse().unwrap();
    for seed in 0..200 {
        let release = 15 + seed as u32 % 9;
        let mut module = parse(&generate(seed, false), release);
        for _ in 0..2 {
            let again = read(&bitcode_of(&module));
            assert_eq!(again.to_string(), module.to_string(), "seed {seed}");
            assert_eq!(again.release(), release);
            pipeline.run(&mut module).into_result().unwrap();
        }
    }
}

#[test]
fn every_instruction_comes_back_as_it_was() {
    let text = fs::read_to_string(root().join("testsuite/language/instructions.ll")).unwrap();
    let module = parse(&text, 22);
    let again = read(&bitcode_of(&module));
    assert!(again.verify().is_empty());
    let lines = |module: &Module| {
        let instructions = module.functions().flat_map(|f| {
            Vec::from_iter(f.instructions().map(|inst| {
                (
                    f.opcode(inst),
                    f.flags(inst),
                    f.ordering(inst),
                    f.align(inst),
                    f.operands(inst).len(),
                )
            }))
        });
        Vec::from_iter(instructions)
    };
    assert_eq!(lines(&again), lines(&module));
    assert_eq!(read(&bitcode_of(&again)).to_string(), again.to_string());
}

#[test]
fn a_phi_keeps_its_fast_math_flags_beside_a_debug_location() {
    let text = "define float @f(float %x) !dbg !3 {\nentry:\n  br label %next\n\nnext:\n  \
                %y = phi fast float [ %x, %entry ], !dbg !4\n  ret float %y\n}\n\
                !llvm.dbg.cu = !{!0}\n!llvm.module.flags = !{!2}\n\
                !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)\n\
                !1 = !DIFile(filename: \"a.c\", directory: \"\")\n\
                !2 = !{i32 2, !\"Debug Info Version\", i32 3}\n\
                !3 = distinct !DISubprogram(name: \"f\", spFlags: DISPFlagDefinition, unit: !0)\n\
                !4 = !DILocation(line: 7, scope: !3)";
    let printed = read(&bitcode_of(&parse(text, 22))).to_string();
    assert!(
        printed.contains("%y = phi fast float [ %x, %entry ], !dbg !"),
        "{printed}"
    );
}

#[test]
fn what_a_release_cannot_hold_is_named() {
    let in_body =
        |line: &str| format!("define void @f(i32 %x, ptr %p) {{\n  {line}\n  ret void\n}}");
    for (text, release, named) in [
        (
            "declare void @f(ptr captures(none))".into(),
            20,
            "the attribute `captures`",
        ),
        (
            "declare void @f() memory(errnomem: write)".into(),
            20,
            "`memory(errnomem: write)`",
        ),
        (
            "declare void @f(target(\"t\"))".into(),
            15,
            "the type `target(\"t\")`",
        ),
        ("declare void @f(b8)".into(), 22, "the type `b8`"),
        (in_body("%y = or disjoint i32 %x, 1"), 17, "`or disjoint`"),
        (
            in_body("%y = getelementptr nuw i8, ptr %p, i64 1"),
            18,
            "`getelementptr nuw`",
        ),
        (in_body("%y = ptrtoaddr ptr %p to i64"), 21, "`ptrtoaddr`"),
        (
            in_body("%y = atomicrmw usub_sat ptr %p, i32 1 seq_cst"),
            19,
            "`atomicrmw usub_sat`",
        ),
        (
            "@g = global i64 mul (i64 ptrtoint (ptr @g to i64), i64 3)".into(),
            21,
            "a constant `mul`",
        ),
        (
            "!a = !{!0}\n!0 = !DIBasicType(dataSize: 7)".into(),
            21,
            "`dataSize` of a !DIBasicType",
        ),
        (
            "!a = !{!0}\n!0 = !DISubrangeType(size: 8)".into(),
            20,
            "a !DISubrangeType",
        ),
    ] {
        let error = parse(&text, release).to_bitcode().unwrap_err();
        assert_eq!(error.code(), Code::ReleaseMismatch);
        assert_eq!(
            error.message(),
            format!("the bitcode of LLVM {release} cannot hold {named}")
        );
    }
}

#[test]
fn a_summary_and_use_list_orders_are_dropped_with_a_note() {
    let text = "@g = global i32 0\n@p = global ptr @g\n@q = global ptr @g\nuselistorder ptr @g, { 1, 0 }\n^0 = flags: 8";
    let (bitcode, notes) = parse(text, 22).to_bitcode().unwrap();
    assert_eq!(
        Vec::from_iter(notes.iter().map(Diagnostic::code)),
        [Code::Dropped; 2]
    );
    let printed = read(&bitcode).to_string();
    assert!(
        !printed.contains('^') && !printed.contains("uselistorder"),
        "{printed}"
    );
}

#[test]
fn apples_systems_get_the_wrapper() {
    let module = parse(
        &format!("target triple = \"x86_64-apple-macosx14\"\n{SLOT}"),
        22,
    );
    let bitcode = bitcode_of(&module);
    assert!(bitcode.starts_with(b"\xde\xc0\x17\x0b") && bitcode.len().is_multiple_of(16));
    let source = Source::new("wrapped.bc", bitcode);
    assert!(source.is_bitcode());
    let (again, _) = Module::read(source, Some(19)).unwrap();
    assert_eq!(
        (again.to_string(), again.release()),
        (module.to_string(), 19)
    );
}

#[test]
fn a_file_that_is_cut_anywhere_gets_an_error_with_an_offset() {
    let bitcode = bitcode_of(&parse(SLOT, 22));
    for length in 0..bitcode.len() {
        let error = refusal(&bitcode[..length]);
        assert_eq!(error.code(), Code::InvalidBitcode);
        assert!(
            error
                .message()
                .starts_with("the bitcode is damaged at byte "),
            "{error}"
        );
    }
}

#[test]
fn several_modules_are_refused_by_name() {
    let one = bitcode_of(&parse(SLOT, 22));
    assert!(
        refusal(&one.repeat(2))
            .message()
            .contains("holds 2 modules")
    );
}

#[test]
fn a_diagnostic_quotes_the_printed_ir() {
    let broken = "define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 1, 1\n  ret i32 %a\n}";
    let bitcode = bitcode_of(&parse(broken, 22));
    for arguments in [&[][..], &["check", "-"]] {
        let message = irpipe(arguments, &bitcode).failure(1);
        assert!(
            message.contains("error[dominance]") && message.contains("%a = add i32 %b, 1"),
            "{message}"
        );
    }
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    let functions = (0..1200).map(|at| {
        format!(
            "define i64 @f{at}(ptr %p) {{\n  %v = load [{at} x i8], ptr %p, !kind{} !{at}\n  \
             %r = call i64 @f0(ptr dereferenceable({}) %p)\n  ret i64 {}\n}}\n!{at} = !{{!\"{at}\", i32 {at}}}\n",
            at % 7,
            at % 50 + 1,
            1u64 << 40 | at,
        )
    });
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path();
    fs::write(home.join("in.ll"), String::from_iter(functions)).unwrap();
    let outputs = [1, 2, 5].map(|threads| {
        shell(home, &format!("irpipe -j {threads} in.ll -o first.bc"));
        shell(home, &format!("irpipe -j {threads} first.bc -o second.bc"));
        ["first.bc", "second.bc"].map(|name| fs::read(home.join(name)).unwrap())
    });
    assert!(outputs.iter().all(|output| *output == outputs[0]));
}

#[test]
fn every_command_takes_bitcode_with_no_llvm_on_the_path() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path();
    let program =
        format!("{SLOT}define i32 @main() {{\n  %r = call i32 @f(i32 0)\n  ret i32 %r\n}}");
    fs::write(home.join("in.bc"), bitcode_of(&parse(&program, 22))).unwrap();
    let plugin = binaries().join("examples").join(format!(
        "{}mul_to_shift{}",
        std::env::consts::DLL_PREFIX,
        std::env::consts::DLL_SUFFIX
    ));
    let irpipe_with = |arguments: &[&str]| {
        run(
            irpipe_command()
                .env("PATH", "")
                .current_dir(home)
                .args(arguments),
            "",
        )
        .success()
    };

    irpipe_with(&["in.bc", "-passes=mem2reg", "-emit-bitcode", "-o", "out"]);
    assert!(
        read(&fs::read(home.join("out")).unwrap())
            .to_string()
            .contains("mul i32 %x, 8")
    );
    assert!(irpipe_with(&["in.bc", "-emit-bitcode"]).starts_with("BC"));
    assert!(irpipe_with(&["in.bc"]).contains("%slot = alloca i32"));
    let loaded = irpipe_with(&[
        "in.bc",
        "-load-pass-plugin",
        plugin.to_str().unwrap(),
        "-passes=mul-to-shift",
    ]);
    assert!(loaded.contains("shl i32 %y, 3"), "{loaded}");
    irpipe_with(&["check", "in.bc"]);
    irpipe_with(&["run", "in.bc"]);
    irpipe_with(&["compare", "in.bc", "out"]);
    let reduced = irpipe_with(&["reduce", "in.bc", "--test", "/bin/true"]);
    assert!(!reduced.contains("alloca"), "{reduced}");
}

#[test]
#[ignore = "needs `script` of util-linux"]
fn a_terminal_gets_bitcode_only_by_force() {
    let on_terminal = |flags: &str| {
        let line = format!(
            "'{}' /dev/null {flags}",
            binaries().join("irpipe").display()
        );
        run(
            Command::new("script").args(["--quiet", "--return", "--command", &line, "/dev/null"]),
            "",
        )
    };
    let refused = on_terminal("-emit-bitcode");
    assert!(
        refused.status == 1 && refused.stdout.contains("not written to a terminal"),
        "{refused:?}"
    );
    assert!(on_terminal("-emit-bitcode -f").success().contains("BC"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_whole_language_is_read_and_written_as_by_llvm() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path();
    for entry in root().join("testsuite/language").read_dir().unwrap() {
        // LLVM 22 cannot read its own bitcode for this attribute.
        let text = fs::read_to_string(entry.unwrap().path())
            .unwrap()
            .replace("hybrid_patchable", "cold");
        fs::write(home.join("in.ll"), text).unwrap();
        shell(home, "opt-22 in.ll -o first.bc");
        shell(home, "opt-22 first.bc -o in.bc");
        assert_nothing_is_lost(home, 22);
    }
}

#[test]
#[ignore = "needs LLVM 15, 19 and 22"]
fn what_clang_wrote_its_own_release_reads() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path();
    fs::copy(
        root().join("testsuite/programs/unwinding.cpp"),
        home.join("a.cpp"),
    )
    .unwrap();
    let kernel = "kernel void k(global float *p, int n) { for (int i = 0; i < n; i++) p[i] *= 2; }";
    fs::write(home.join("k.cl"), kernel).unwrap();
    for release in [15, 19, 22] {
        for flags in ["-O1 -g -ffast-math a.cpp", "-O1 -g --target=spir64 k.cl"] {
            shell(
                home,
                &format!("clang-{release} -w -c -emit-llvm {flags} -o first.bc"),
            );
            // Clang leaves equal nodes apart that a trip through text merges.
            fs::write(
                home.join("in.ll"),
                llvm_text(home, release, "first.bc").join("\n"),
            )
            .unwrap();
            let opaque = if release == 15 {
                " -opaque-pointers"
            } else {
                ""
            };
            shell(home, &format!("opt-{release}{opaque} in.ll -o in.bc"));
            assert_nothing_is_lost(home, release);

            shell(home, "irpipe first.bc -o out.bc");
            assert_eq!(
                read(&fs::read(home.join("out.bc")).unwrap()).release(),
                release
            );
            shell(home, &format!("opt-{release} -disable-output out.bc"));
        }
    }
}

#[test]
#[ignore = "needs LLVM 22 and lld"]
fn clang_makes_working_programs_of_it_also_through_lto() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path();
    fs::copy(
        root().join("testsuite/programs/unwinding.cpp"),
        home.join("a.cpp"),
    )
    .unwrap();
    shell(
        home,
        "clang++-22 -w -g -c -emit-llvm -Xclang -disable-O0-optnone a.cpp -o in.bc",
    );
    shell(home, "irpipe -passes=mem2reg in.bc -o out.bc");
    fs::copy(home.join("out.bc"), home.join("out.o")).unwrap();
    let outputs = ["in.bc", "out.bc", "-flto -fuse-ld=lld-22 out.o"].map(|inputs| {
        shell(home, &format!("clang++-22 {inputs} -o program"));
        run(&mut Command::new(home.join("program")), "").success()
    });
    assert!(
        !outputs[0].is_empty() && outputs.iter().all(|output| *output == outputs[0]),
        "{outputs:?}"
    );
}

#[test]
#[ignore = "needs LLVM 14 and 22"]
fn an_unknown_release_goes_through_llvm_dis() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path();
    fs::write(home.join("in.ll"), "@g = global i32* null").unwrap();
    shell(home, "llvm-as-14 in.ll -o in.bc");
    assert_eq!(
        refusal(&fs::read(home.join("in.bc")).unwrap()).code(),
        Code::ReleaseMismatch
    );
    assert!(shell(home, "irpipe in.bc").contains("@g = global ptr null"));
    let message = run(irpipe_command().env("PATH", "").arg(home.join("in.bc")), "").failure(1);
    assert!(
        message.contains("LLVM14") && message.contains("`llvm-dis` is not on the PATH"),
        "{message}"
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn opt_gets_a_large_module_as_bitcode() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path();
    let functions = (0..2500).map(|at| SLOT.replace("@f", &format!("@f{at}")));
    fs::write(home.join("in.ll"), String::from_iter(functions)).unwrap();
    let wrapper = home.join("opt");
    fs::write(&wrapper, "#!/bin/sh\ntee given | opt-22 \"$@\"\n").unwrap();
    shell(home, "chmod +x opt");
    let text = shell(home, "irpipe in.ll -opt-path=./opt -passes=opt<mem2reg>");
    assert!(text.contains("@f2499") && !text.contains("alloca"));
    assert!(fs::read(home.join("given")).unwrap().starts_with(b"BC"));
}

#[test]
fn an_attribute_whose_number_is_zero_is_none() {
    let module = read(include_bytes!("../../programs/zig-align-zero.bc"));
    assert!(module.to_string().contains("define void @f(ptr %p)"));
}

#[test]
fn apples_clang_is_known_by_its_build() {
    for (build, release) in [("1403.0.22", 15), ("1600.0.26.6", 17), ("1700.0.13.3", 19)] {
        let text = format!(
            "!llvm.ident = !{{!0}}\n!0 = !{{!\"Apple clang version 1.0 (clang-{build})\"}}"
        );
        assert_eq!(text.parse::<Module>().unwrap().release(), release);
    }
}
