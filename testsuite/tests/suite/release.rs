//! What was written against the first release still works. `testsuite/release/` holds it, and may not be edited.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::plugins::load;
use crate::support::{binaries, irpipe, root, run};

const CALL_IN_A_LOOP: &str = "
    define i32 @scale(i32 %x) {
      %scaled = mul i32 %x, 8
      ret i32 %scaled
    }
    define i32 @main() {
    entry:
      br label %again
    again:
      %now = phi i32 [ 1, %entry ], [ %next, %again ]
      %next = call i32 @scale(i32 %now)
      %more = icmp slt i32 %next, 100
      br i1 %more, label %again, label %done
    done:
      ret i32 0
    }";

#[test]
fn its_plugins_build_load_and_run() {
    let with = |plugin: &str, passes: &str| irpipe(&[&load(plugin), passes], CALL_IN_A_LOOP);

    let shifted = with("released_mul_to_shift", "-passes=mul-to-shift").success();
    assert!(shifted.contains("shl i32 %x, 3"), "{shifted}");

    let counted = with("released_count_calls", "-passes=count-calls").success();
    assert!(counted.contains("@llvm.global_dtors"), "{counted}");

    let reported = with("released_loop_report", "-passes=deep-calls<depth=1>");
    assert!(reported.stderr.contains("warning"), "{reported:?}");
    reported.success();
}

#[test]
fn its_front_end_builds_clean_ir() {
    let sample = fs::read(root().join("testsuite/release/tally/sample.tally")).unwrap();
    let mut tally = Command::new(binaries().join("examples/released_tally"));
    let ir = run(&mut tally, sample).success();
    irpipe(&["check", "--deny-warnings"], &ir).success();
    assert_eq!(irpipe(&["run", "-"], &ir).success(), "2\n4\n6\n10\n");
}

/// Keys may be added, but each that there was keeps its value.
#[track_caller]
fn assert_contains(today: &Value, released: &Value) {
    match (today, released) {
        (Value::Object(today), Value::Object(released)) => {
            for (key, value) in released {
                assert_contains(&today[key], value);
            }
        }
        (Value::Array(today), Value::Array(released)) => {
            assert_eq!(today.len(), released.len());
            for (today, released) in today.iter().zip(released) {
                assert_contains(today, released);
            }
        }
        _ => assert_eq!(today, released),
    }
}

#[test]
fn its_json_keeps_every_key() {
    let folder = root().join("testsuite/release/json");
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let inputs = Vec::from_iter(paths.filter(|path| path.extension().unwrap() == "ll"));
    assert_eq!(inputs.len(), 4);
    let parse =
        |lines: &str| Value::from_iter(lines.lines().map(|line| line.parse::<Value>().unwrap()));
    for input in inputs {
        let released = fs::read_to_string(input.with_extension("json")).unwrap();
        let today = irpipe(
            &["check", "-diagnostics-format=json"],
            fs::read(input).unwrap(),
        );
        assert_contains(&parse(&(today.stdout + &today.stderr)), &parse(&released));
    }
}
