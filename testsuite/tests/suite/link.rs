//! `irpipe link`.

use std::fs;

use crate::support::{Outcome, irpipe, irpipe_command, run};

fn link(first: &str, second: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("first.ll"), first).unwrap();
    fs::write(folder.path().join("second.ll"), second).unwrap();
    let arguments = ["link", "first.ll", "second.ll"];
    run(irpipe_command().args(arguments).current_dir(&folder), "")
}

#[test]
fn resolves_each_name_by_its_linkage() {
    let first = "
        $shared = comdat any
        @level = weak global i32 1
        @secret = internal global i32 10
        @list = appending global [1 x i32] [i32 1]
        declare i32 @other()
        define linkonce_odr i32 @shared() comdat { ret i32 5 }
        define i32 @main() {
          %level = load i32, ptr @level
          %secret = load i32, ptr @secret
          %other = call i32 @other()
          %part = add i32 %level, %secret
          %all = add i32 %part, %other
          ret i32 %all
        }";
    let second = "
        $shared = comdat any
        @level = global i32 2
        @secret = internal global i32 100
        @list = appending global [1 x i32] [i32 2]
        define linkonce_odr i32 @shared() comdat { ret i32 5 }
        define i32 @other() {
          %secret = load i32, ptr @secret
          %shared = call i32 @shared()
          %all = add i32 %secret, %shared
          ret i32 %all
        }";
    let linked = link(first, second).success();
    assert!(linked.contains("[2 x i32] [i32 1, i32 2]"), "{linked}");
    assert_eq!(linked.matches("define linkonce_odr").count(), 1);
    assert_eq!(irpipe(&["run", "-"], &linked).status, 2 + 10 + 100 + 5);
}

#[test]
fn a_conflict_names_both_files() {
    let definition = "define void @twice() { ret void }";
    let report = link(definition, definition).failure(1);
    for word in ["@twice", "first.ll", "second.ll"] {
        assert!(report.contains(word), "{report}");
    }
}

#[test]
fn the_triple_and_the_layout_may_come_from_different_files() {
    let triple = "target triple = \"x86_64-unknown-linux-gnu\"";
    let layout = "target datalayout = \"e-i64:64\"";
    for linked in [link(triple, layout), link(layout, triple)].map(|it| it.success()) {
        assert!(
            linked.contains(triple) && linked.contains(layout),
            "{linked}"
        );
    }
}
