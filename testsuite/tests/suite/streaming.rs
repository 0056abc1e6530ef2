//! A run that carries each function from text to text gives what a run on the whole module gives.

use std::fmt::Write;
use std::process::Command;

use irpipe::prelude::*;
use irpipe::{GlobalInfo, Linkage, Options, Pipeline, Place, Source};
use irpipe_passes::TextJob;

use crate::plugins::load;
use crate::support::{Outcome, binaries, files_under, irpipe, irpipe_command, root, run};

irpipe::function_pass!("meddle", "Does all that reaches beyond a body", meddle);

fn meddle(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let mut counter = GlobalInfo::variable("counter", Type::I32);
    counter.set_linkage(Linkage::Private);
    let counter = f.declare_fresh(counter.set_initializer(Some(f.zero(Type::I32))))?;
    let name = f.c_string(f.name())?;
    let hook = f.declare_function("hook", Type::VOID, &[Type::PTR, Type::PTR])?;
    let end = f.terminator(f.entry()).expect("the input is valid");
    f.before(end).call(hook, &[counter.into(), name.into()])?;

    let note = f.tuple(&[f.metadata_string(f.name()).into()])?;
    f.set_attachment(end, "note", Some(note))?;
    // Another function's header changes, whether that has been printed yet or not.
    if let Some(first) = f.find_global("f0") {
        let mut info = f.global(first).clone();
        let attributes = f.parse_attributes("\"met\"", Place::Function)?;
        f.declare(info.set_attributes(Place::Function, attributes))?;
    }
    writeln!(context, "{} has {} blocks", f.name(), f.blocks().count());
    context.count("functions", 1);
    Ok(())
}

const PIPELINES: [&str; 8] = [
    "verify",
    "mem2reg,verify",
    "verify,sroa,early-cse,simplifycfg,loop(licm),instnamer",
    "meddle,mem2reg,meddle",
    "reg2mem,print<domtree>,dce",
    "globaldce,mem2reg",
    "mem2reg,meddle,verify,meddle,lint",
    "function(sroa,meddle),cgscc(inline),function(simplifycfg,print<domtree>),globaldce",
];

/// The module, and all that the run has said and counted.
type Results = (String, String);

fn said(report: &irpipe::Report) -> String {
    let statistics = Vec::from_iter(report.statistics());
    format!("{report}{statistics:?} {}", report.skipped_functions())
}

fn streamed(text: &[u8], pipeline: &Pipeline) -> Option<Results> {
    let outcome = pipeline.run_on_text(&TextJob {
        source: &Source::new("input.ll", text),
        release: None,
        options: &Options::default(),
        prints: true,
    })?;
    let mut output = Vec::new();
    (outcome.write)(&mut output).unwrap();
    Some((String::from_utf8(output).unwrap(), said(&outcome.report)))
}

fn phased(text: &[u8], pipeline: &Pipeline) -> Results {
    let (mut module, warnings) = Module::parse(Source::new("input.ll", text), None).unwrap();
    assert!(warnings.is_empty(), "{warnings:?}");
    let report = pipeline.run(&mut module);
    (module.to_string(), said(&report))
}

/// What the functions of [`generate`] refer to.
const SURROUNDINGS: &str = r#"
%0 = type { i32 }
@0 = global %0 zeroinitializer
@"odd name" = global i32 0, !tag !1
@a_name_that_is_too_long_to_be_copied_into_a_body = global i8 0
declare void @print(i32)
declare void @take(...) nounwind
attributes #0 = { cold }
attributes #1 = { nounwind }
attributes #2 = { "key"="value" }
!0 = !{!2, !1}
!1 = distinct !{!1}
!2 = !{ptr @0}
!3 = !{!"nothing refers to this"}
"#;

/// Each is printed in a way that depends on other functions.
const EXTRAS: [&str; 10] = [
    "call void (...) @take(ptr @0, %0 { i32 1 }) #0",
    "call void (...) @take(ptr @\"odd name\") #1, !tag !0",
    "call void (...) @take(ptr getelementptr (i8, ptr @0, i64 1)) #2",
    "call void (...) @take() noinline, !tag !{!2, i8 1}",
    "call void (...) @take(), !tag !1, !other !2",
    "call void (...) @take(<2 x i8> <i8 1, i8 1>)",
    "call void (...) @take(<2 x i8> splat (i8 2))",
    "call void (...) @take(ptr blockaddress(@SELF, %b0))",
    "call void (...) @take(ptr @f0, ptr @a_name_that_is_too_long_to_be_copied_into_a_body)",
    "%0 = load ptr, ptr @table",
];

fn generate(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    // Some modules are large enough for threads to share.
    let function_count = if seed.is_multiple_of(20) { 150 } else { 4 };
    let mut text = format!("@table = constant ptr blockaddress(@f1, %b0){SURROUNDINGS}");
    for number in 0..function_count {
        let name = format!("f{number}");
        let mut extras = EXTRAS;
        random.shuffle(&mut extras);
        let extras = extras[..random.usize(..4)]
            .join("\n")
            .replace("SELF", &name);
        let mark = ["", "#0", "!tag !2", "noinline optnone"][random.usize(..4)];
        let program = crate::random_programs::generate(random.u64(..), false);
        let (_, body) = program.split_once("entry:\n").unwrap();
        write!(
            text,
            "define void @{name}(i32 %input) {mark} {{\nentry:\n{extras}\n{body}"
        )
        .unwrap();
    }
    text
}

#[test]
fn seeded_modules_come_out_as_from_the_whole_module() {
    for seed in 0..40 {
        let text = generate(seed);
        for passes in PIPELINES {
            let pipeline = passes.parse().unwrap();
            let expected = phased(text.as_bytes(), &pipeline);
            let found = streamed(text.as_bytes(), &pipeline);
            assert_eq!(found, Some(expected), "seed {seed}, {passes}");
        }
    }
}

#[test]
fn every_module_of_the_project_comes_out_the_same_or_not_at_all() {
    let folders = [
        "lit",
        "testsuite/language",
        "testsuite/cases",
        "testsuite/programs",
    ];
    let files = folders.map(|folder| files_under(&root().join(folder)));
    let is_text = |path: &&std::path::PathBuf| path.extension().is_some_and(|it| it == "ll");
    let mut compared = 0;
    for path in files.iter().flatten().filter(is_text) {
        let text = std::fs::read(path).unwrap();
        for passes in PIPELINES {
            let pipeline = passes.parse().unwrap();
            if let Some(found) = streamed(&text, &pipeline) {
                assert_eq!(found, phased(&text, &pipeline), "{path:?}, {passes}");
                compared += 1;
            }
        }
    }
    assert!(compared > 400, "only {compared} runs were compared");
}

#[test]
fn gives_up_on_what_one_body_cannot_settle() {
    let pipeline = "dce".parse().unwrap();
    let with = |line: &str| {
        let other = "define void @g(i8 %x) {\n  br label %next\nnext:\n  ret void\n}";
        let text =
            format!("declare void @take(...)\n{other}\ndefine void @f(i8 %x) {{\n{line}\n}}");
        streamed(text.as_bytes(), &pipeline)
    };
    assert!(with("ret void").is_some());
    for line in [
        "call void @llvm.trap()\nret void",
        "call void (...) @take(ptr blockaddress(@g, %next))\nret void",
        "call void (...) @take(ptr blockaddress(@f, %none))\nret void",
        "call void (...) @take(ptr nocapture null)\nret void",
        "call void (...) @take(float 0.1)\nret void",
        "call void (...) @take(i8 %x, i8 %x)\nret void\nuselistorder i8 %x, { 1, 0 }",
        "%y = add i8 %y, 1\nret void",
        "ret i8 %undefined",
    ] {
        assert!(with(line).is_none(), "{line}");
    }
}

irpipe::function_pass!(
    "fill-struct",
    "Gives `%T` a field",
    |f: &mut FunctionEditor| {
        if f.name() == "f" {
            f.set_struct_body(f.named_struct("T"), &[Type::I32], false)?;
        }
        Ok(())
    }
);

#[test]
fn a_pass_cannot_make_a_later_body_valid_or_see_half_of_the_source() {
    let opaque = "%T = type opaque
        define void @f() {\n  ret void\n}
        define void @g() {\n  %slot = alloca %T\n  ret void\n}";
    let fill = "fill-struct".parse().unwrap();
    assert!(streamed(opaque.as_bytes(), &fill).is_none());

    // The second function decides how the splat of the first is spelt.
    let splats = "define <2 x i8> @f() {
          %y = udiv <2 x i8> <i8 1, i8 1>, zeroinitializer\n  ret <2 x i8> %y\n}
        define <2 x i8> @g() {\n  ret <2 x i8> splat (i8 3)\n}";
    let quote = "quote".parse().unwrap();
    assert!(streamed(splats.as_bytes(), &quote).is_none());
}

fn quote(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    writeln!(context, "{}", f.view());
    Ok(())
}

irpipe::function_pass!("quote", "Prints each function", quote);

/// A module that the command line finds large, and then `last`.
fn large_module(last: &str) -> String {
    let function = |number| {
        format!(
            "define i32 @f{number}(i32 %x) {{\n  %slot = alloca i32\n  store i32 %x, ptr %slot\n  \
             %y = load i32, ptr %slot\n  %z = call i32 @f0(i32 %y)\n  %w = mul i32 %z, 8\n  ret i32 %w\n}}\n"
        )
    };
    (0..500).map(function).collect::<String>() + last
}

#[test]
fn the_command_line_says_and_writes_the_same_either_way() {
    let kept = "define void @kept() noinline optnone {\n  ret void\n}";
    let text = large_module(kept) + "\ntarget triple = \"x86_64-pc-linux-gnu\"";
    let plugins = ["mul_to_shift", "count_calls"].map(load);
    for passes in [
        "-passes=mem2reg,verify",
        "-passes=mem2reg,mul-to-shift,dce,verify",
        "-passes=mem2reg,count-calls",
    ] {
        let arguments = [passes, "-stats", "-pass-remarks=mul"];
        let loaded = [&arguments[..], &[&plugins[0], &plugins[1]]].concat();
        let quick = irpipe(&loaded, &text);
        assert_eq!(quick.status, 0, "{}", quick.stderr);
        // Setting the triple takes a whole module.
        let mut linked = Command::new(binaries().join("examples/linked_driver"));
        let whole = run(
            linked.args(arguments).arg("-mtriple=x86_64-pc-linux-gnu"),
            &text,
        );
        assert_eq!((quick.stdout, quick.stderr), (whole.stdout, whole.stderr));
    }
}

#[test]
fn a_fault_in_the_last_function_is_reported_and_nothing_is_written() {
    let text = large_module("define i8 @last() {\n  %y = add i8 %y, 1\n  ret i8 %y\n}");
    for passes in ["-passes=mem2reg", "-passes=mem2reg,mul-to-shift"] {
        let outcome = irpipe(&[passes, &load("mul_to_shift")], &text);
        assert_eq!((outcome.status, &*outcome.stdout), (1, ""));
        assert!(
            outcome.stderr.contains("<stdin>:4002:"),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn a_pass_that_fails_after_the_first_stage_is_reported_as_on_the_whole_module() {
    let sum = "define i8 @sum(i8 %x) {\n  %y = add i8 %x, 1\n  ret i8 %y\n}";
    let text = large_module(sum) + "\ntarget triple = \"riscv64\"";
    let faulty = load("faulty");
    let arguments = ["-passes=mem2reg,borrow-value", "-no-failure-dir", &faulty];
    let quick = on_file(&arguments, &text).failure(2);
    assert!(quick.contains("borrow-value"), "{quick}");
    let with_triple = [&arguments[..], &["-mtriple=riscv64"]].concat();
    assert_eq!(quick, on_file(&with_triple, &text).failure(2));
}

/// Runs irpipe on a file, which it maps, where it would copy what comes through a pipe.
fn on_file(arguments: &[&str], text: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("input.ll"), text).unwrap();
    let mut command = irpipe_command();
    run(
        command.current_dir(&folder).args(arguments).arg("input.ll"),
        "",
    )
}

#[test]
fn a_file_gives_what_a_pipe_gives() {
    // Comments make it several of the parts in which memory is given back.
    let padding = format!("; {}\n  ret", "x".repeat(3000));
    let valid = large_module("").replace("  ret", &padding);
    let arguments = ["-passes=mem2reg,mul-to-shift", &load("mul_to_shift")];
    for (text, status) in [
        (valid.clone(), 0),
        (format!("\u{feff}{valid}"), 0),
        (
            valid.clone() + "define void @f() {\n  call void @llvm.trap()\n  ret void\n}",
            0,
        ),
        (valid.clone() + "@f1 = global i8 0", 1),
        (
            valid.clone() + "define i8 @f() {\n  ret i8 %undefined\n}",
            1,
        ),
    ] {
        for arguments in [&arguments[..], &["-passes=mem2reg"]] {
            let (file, pipe) = (on_file(arguments, &text), irpipe(arguments, &text));
            assert_eq!(file.status, status, "{}", file.stderr);
            assert!(file.stdout == pipe.stdout);
            assert_eq!(file.stderr.replace("input.ll", "<stdin>"), pipe.stderr);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_changes_while_it_is_read_ends_the_run_with_one_message() {
    let text = large_module("");
    for size in [0, text.len() / 2, text.len() + 1] {
        let passes = format!("-passes=resize-input<to={size}>");
        let message = on_file(&[&passes, &load("faulty")], &text).failure(1);
        assert!(
            message
                .starts_with("error: cannot read `input.ll`: it changed while it was being read\n"),
            "{message}"
        );
        assert_eq!(message.matches("error").count(), 1, "{message}");
    }
}

#[test]
fn a_plugin_keeps_the_triple_that_the_command_line_sets() {
    let arguments = [
        "-passes=mul-to-shift",
        "-mtriple=riscv64",
        &load("mul_to_shift"),
    ];
    let outcome = irpipe(&arguments, "define void @f() {\n  ret void\n}");
    assert!(outcome.stdout.contains("target triple = \"riscv64\""));
}
