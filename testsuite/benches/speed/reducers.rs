//! Shrinks the input of a faulty C++ pass, with `irpipe reduce` and with `llvm-reduce`.

use std::path::Path;
use std::process::Stdio;

use crate::measure::{command, run};
use crate::{IRPIPE, OPT, plugins, print_heading};

/// A pass of `faulty_plugin.cpp`, which stores a value above its definition.
const PASS: &str = "copy-early";

pub fn compare() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let plugin = plugins::for_opt(folder, "programs/faulty_plugin.cpp");
    let load = format!("-load-pass-plugin={}", plugin.display());
    let passes = format!("-passes=opt<{PASS}>");

    // Both reducers give a test the name of a file as its last word, which is `$0` to this script.
    let script =
        format!("{OPT} '{load}' -passes={PASS} -disable-output $0 2>&1 | grep -q dominate");
    let script = format!("--test-arg={script}");
    let by_test = ["--test=/bin/sh", "--test-arg=-c", &script];

    print_heading(&["Program", "Lines", "By pass", "By test", "`llvm-reduce`"]);
    let input = folder.join("input.ll");
    let output = folder.join("reduced.ll");
    for name in ["lua", "sqlite"] {
        let program = irpipe_testsuite::corpus().join(format!("{name}.ll"));
        run(command(IRPIPE, &["-passes=mem2reg"], program)
            .arg("-o")
            .arg(&input));
        let reducers = [
            command(IRPIPE, &["reduce", &load, &passes], &input),
            command(IRPIPE, &[&["reduce"], &by_test[..]].concat(), &input),
            command("llvm-reduce-22", &by_test, &input),
        ];
        let cells = reducers.map(|mut reducer| {
            let cost = run(reducer.arg("-o").arg(&output).stderr(Stdio::null()));
            let seconds = cost.milliseconds / 1e3;
            format!("{seconds:.1} s, {} lines", lines_in(&output))
        });
        println!("| {name} | {} | {} |", lines_in(&input), cells.join(" | "));
    }
}

fn lines_in(file: &Path) -> usize {
    std::fs::read_to_string(file).unwrap().lines().count()
}
