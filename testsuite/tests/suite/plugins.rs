//! The example plugins, loaded into the stock binary and linked into a driver.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::process::Command;

use crate::manager::TOTAL;
use crate::support::{Outcome, binaries, irpipe, root, run};

pub fn load(name: &str) -> String {
    format!(
        "-load-pass-plugin={}/examples/{DLL_PREFIX}{name}{DLL_SUFFIX}",
        binaries().display()
    )
}

/// Runs the stock binary with every example loaded, and asserts that linking them in makes no difference.
#[track_caller]
pub fn both_ways(arguments: &[&str], input: &str) -> Outcome {
    let arguments = &[arguments, &["-no-failure-dir"]].concat();
    let plugins = ["mul_to_shift", "count_calls", "loop_report", "faulty"].map(load);
    let loaded = irpipe(
        &plugins
            .iter()
            .map(String::as_str)
            .chain(arguments.iter().copied())
            .collect::<Vec<_>>(),
        input,
    );
    let linked = run(
        Command::new(binaries().join("examples/linked_driver")).args(arguments),
        input,
    );
    assert_eq!(
        (&loaded.stderr, &loaded.stdout, loaded.status),
        (&linked.stderr, &linked.stdout, linked.status)
    );
    loaded
}

const NEST: &str = "\
declare void @work(i32)

define void @nest(i32 %x, i1 %again) {
entry:
  %small = mul i32 %x, 4
  %large = mul i32 %x, 1024
  br label %outer
outer:
  call void @work(i32 %small)
  br label %inner
inner:
  call void @work(i32 %large)
  br i1 %again, label %inner, label %outer
}
";

#[test]
fn rewrites_with_parameters_statistics_and_remarks() {
    let outcome = both_ways(
        &[
            "-passes=mul-to-shift<limit=5>,dce",
            "-stats",
            "-pass-remarks=^mul",
        ],
        NEST,
    );
    insta::assert_snapshot!(outcome.stderr);
    assert!(
        outcome
            .success()
            .contains("%small = shl i32 %x, 2\n  %large = mul i32 %x, 1024")
    );
}

#[test]
fn analyses_and_warns() {
    insta::assert_snapshot!(both_ways(&["-passes=print<calls-in-loops>,deep-calls"], NEST).stderr);
}

#[test]
fn instruments() {
    insta::assert_snapshot!(
        both_ways(&["-passes=mem2reg,count-calls,mul-to-shift"], TOTAL).success()
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn an_instrumented_program_prints_its_counts() {
    let source = root().join("testsuite/programs/machine.c");
    let ir = run(
        Command::new("clang-22")
            .args(["-g", "-S", "-emit-llvm", "-o-"])
            .arg(source),
        "",
    )
    .success();
    let printed = run(
        &mut Command::new("lli-22"),
        both_ways(&["-passes=count-calls"], &ir).success(),
    )
    .success();
    assert!(
        printed.contains("\nmain: 1\n") && printed.contains("\nrun: 2\n"),
        "{printed}"
    );
}

#[test]
fn a_fault_in_mid_pipeline_is_counted_in_the_whole_pipeline() {
    let report = both_ways(
        &["-passes=instnamer,mul-to-shift,print<calls-in-loops>,copy-early,mem2reg"],
        TOTAL,
    )
    .failure(2);
    assert!(
        report.starts_with("error[dominance]: pass `copy-early` (4 of 5) broke @total"),
        "{report}"
    );
}

#[test]
fn optnone_and_the_list_of_passes_cover_plugins() {
    let outcome = both_ways(
        &["-passes=mul-to-shift"],
        &NEST.replace("%again) {", "%again) noinline optnone {"),
    );
    assert!(
        outcome.stderr.contains("skipped 1 function") && !outcome.stdout.contains("shl"),
        "{outcome:?}"
    );
    assert!(
        both_ways(&["-print-passes"], "")
            .success()
            .contains("mul-to-shift<limit=N>")
    );
}

#[test]
fn what_is_no_plugin_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |name: &str| {
        irpipe(
            &[&format!(
                "-load-pass-plugin={}",
                folder.path().join(name).display()
            )],
            "",
        )
        .failure(1)
    };
    let compile = |name: &str, source: &str| {
        run(
            Command::new("rustc")
                .args(["-", "--crate-type=cdylib", "-o"])
                .arg(folder.path().join(name)),
            source,
        )
        .success();
        refusal(name)
    };
    assert!(refusal("missing").contains("cannot load the plugin"));
    std::fs::write(folder.path().join("text"), "no library").unwrap();
    assert!(refusal("text").contains("a plugin is a `cdylib`"));
    assert!(compile("empty", "").contains("it is a library, but no irpipe plugin"));
    let newer = "#[unsafe(no_mangle)] pub extern \"C\" fn irpipe_plugin(_: u32, _: *const u8) -> u32 { 99 }";
    assert!(compile("newer", newer).contains("version 99 of the plugin interface"));

    let twice = run(
        Command::new(binaries().join("examples/linked_driver")).arg(load("mul_to_shift")),
        "",
    )
    .failure(1);
    assert!(
        twice.contains("two passes are named `mul-to-shift`")
            && twice.contains("linked_driver::mul_to_shift"),
        "{twice}"
    );
}
