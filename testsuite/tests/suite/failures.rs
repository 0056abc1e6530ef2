//! What a faulty pass leaves its author with: the report, the folder and the reducer.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;

use irpipe::prelude::*;
use irpipe::{Fault, testing};

use crate::plugins::{both_ways, load};
use crate::support::{Outcome, irpipe_command, run};

pub const GALLERY: &str = include_str!("../../programs/gallery.ll");

/// Runs the stock binary in a folder, with `input` on its stdin.
#[track_caller]
pub fn irpipe_in(folder: &Path, arguments: &[&str], input: &str) -> Outcome {
    run(irpipe_command().current_dir(folder).args(arguments), input)
}

pub fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

pub fn file_names(folder: &Path) -> Vec<String> {
    let mut names = Vec::from_iter(
        folder
            .read_dir()
            .unwrap()
            .map(|file| file.unwrap().file_name().display().to_string()),
    );
    names.sort();
    names
}

#[test]
fn gallery() {
    let passes = [
        "copy-early",
        "split-edges",
        "thread-jumps",
        "erase-used",
        "use-erased",
        "borrow-value",
        "drop-return",
        "add-context",
        "share-location",
        "declare-badly",
        "give-up",
        "commute-sub",
    ];
    for pass in passes {
        let pipeline = format!("-passes=mem2reg,verify,{pass},dce,instnamer");
        let flags = [
            pipeline.as_str(),
            if pass == "commute-sub" {
                "-check-behavior"
            } else {
                "-seed=0"
            },
        ];
        let report = both_ways(&flags, GALLERY).failure(2);
        assert!(
            report
                .lines()
                .next()
                .unwrap()
                .contains(&format!("pass `{pass}` (3 of 5)")),
            "{report}"
        );

        let folder = tempfile::tempdir().unwrap();
        let reduced = irpipe_in(
            folder.path(),
            &["reduce", &load("faulty"), flags[0], flags[1], "-o", "-"],
            GALLERY,
        )
        .success();
        let again = irpipe_in(
            folder.path(),
            &[&load("faulty"), &format!("-passes={pass}"), flags[1]],
            &reduced,
        );
        assert_eq!(
            again.failure(2).split_once(':').unwrap().0,
            report.split_once(':').unwrap().0
        );
        assert!(reduced.lines().count() <= 25, "{reduced}");
        insta::assert_snapshot!(
            format!("gallery_{pass}"),
            format!("{report}=== reduced.ll\n{reduced}")
        );
    }
}

#[test]
fn the_folder_reproduces_the_failure_and_spares_other_files() {
    let temporary = tempfile::tempdir().unwrap();
    let home = temporary.path();
    let folder = temporary.path().join("it's here");
    let fail = |flags: &[&str]| {
        irpipe_in(
            home,
            &[&[&load("faulty"), "-passes=mem2reg,copy-early"], flags].concat(),
            GALLERY,
        )
        .failure(2)
    };
    fail(&["-no-failure-dir"]);
    assert!(file_names(home).is_empty());

    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("after.ll"), "mine").unwrap();
    let report = fail(&["-failure-dir=it's here"]);
    assert!(
        report.starts_with("error[dominance]") && report.contains("after.ll` is not irpipe's"),
        "{report}"
    );
    assert_eq!(
        (
            file_names(&folder).len(),
            read(&folder, "after.ll").as_str()
        ),
        (1, "mine")
    );
    assert!(fail(&["-failure-dir=it's here/after.ll/x"]).contains("warning: did not write"));

    fs::rename(folder.join("after.ll"), folder.join("notes")).unwrap();
    for _ in 0..2 {
        assert!(
            fail(&["-failure-dir=it's here"])
                .contains("note: wrote before.ll, after.ll, reduced.ll")
        );
    }
    assert_eq!(
        file_names(&folder),
        [
            "after.ll",
            "before.ll",
            "notes",
            "reduced.ll",
            "reproduce.sh"
        ]
    );
    assert!(
        !read(&folder, "before.ll").contains("alloca")
            && read(&folder, "after.ll").contains("%copy = alloca")
    );
    let own_input = fail(&["-failure-dir=it's here", "it's here/before.ll"]);
    assert!(
        own_input.contains("is the input of this run"),
        "{own_input}"
    );
    if cfg!(unix) {
        let again = run(Command::new("sh").arg(folder.join("reproduce.sh")), "").failure(2);
        assert!(
            again.starts_with("error[dominance]: pass `copy-early` (1 of 1)"),
            "{again}"
        );
    }
}

#[test]
fn json_carries_the_diff() {
    let lines = both_ways(&["-passes=copy-early", "-diagnostics-format=json"], GALLERY).failure(2);
    assert!(
        lines.lines().all(|line| line.starts_with('{'))
            && lines.contains(r#""diff":"@total, before"#),
        "{lines}"
    );
}

irpipe::function_pass!(
    "flip-branches",
    "Swaps the targets of each branch",
    |f: &mut FunctionEditor| {
        for branch in f.instructions() {
            if let Op::CondBr {
                condition,
                if_true,
                if_false,
                ..
            } = f.op(branch)
            {
                let block = f.block_of(branch);
                let zero = f.int(Type::I8, 0);
                f.at_start(block).freeze(zero)?;
                f.erase(branch)?;
                f.at_end(block).cond_br(condition, if_false, if_true)?;
            }
        }
        Ok(())
    }
);

#[test]
fn a_test_gets_the_failure_as_data_and_a_diff_without_renumbering() {
    assert!(testing::postmortem("mem2reg,dce", GALLERY).is_none());
    let postmortem = testing::postmortem("mem2reg,flip-branches,dce", GALLERY).unwrap();
    let blame = postmortem.blame();
    assert_eq!(
        (blame.position(), blame.fault(), blame.function()),
        (2, Fault::Rejected, Some("@total"))
    );
    let changes = Vec::from_iter(
        postmortem
            .diff()
            .lines()
            .filter(|line| line.starts_with(['+', '-'])),
    );
    assert_eq!(
        changes,
        [
            "+   %7 = freeze i8 0",
            "-   br i1 %9, label %6, label %10",
            "+   br i1 %9, label %10, label %6"
        ]
    );
    assert!(
        testing::behavior("mem2reg", GALLERY)
            .starts_with("note[behavior]: tested 1 changed function: 0 different")
    );
}

#[test]
fn the_reducer_offers_only_valid_modules_and_keeps_the_best_when_stopped() {
    let (module, mut accepted): (Module, _) = (GALLERY.parse().unwrap(), Vec::new());
    let mut reduce = |most: usize| {
        accepted.clear();
        let reduced = irpipe::reduce(&module, |candidate| {
            assert_eq!(candidate.verify(), []);
            if accepted.len() == most {
                return ControlFlow::Break(());
            }
            let is_interesting = candidate.to_string().contains("sub i32 %");
            accepted.extend(is_interesting.then(|| candidate.to_string()));
            ControlFlow::Continue(is_interesting)
        });
        assert_eq!(Some(&reduced.to_string()), accepted.last());
        reduced.to_string()
    };
    assert!(reduce(2).lines().count() > 20);
    assert_eq!(
        reduce(usize::MAX).trim(),
        "define i32 @total(i32 %0) {\n  %2 = sub i32 %0, 0\n  ret i32 0\n}"
    );
}

#[test]
fn reduce_takes_a_pipeline() {
    let folder = tempfile::tempdir().unwrap();
    let reduce = |passes| irpipe_in(folder.path(), &["reduce", &load("faulty"), passes], GALLERY);
    assert!(
        reduce("-passes=mem2reg")
            .failure(1)
            .contains("no pass fails")
    );
    assert!(file_names(folder.path()).is_empty());
    reduce("-passes=mem2reg,give-up").success();
    assert_eq!(
        read(folder.path(), "reduced.ll"),
        "define i32 @total() {\n  %1 = add i32 0, 1\n  ret i32 0\n}\n"
    );
}

#[test]
#[cfg(unix)]
fn reduce_takes_a_test_and_keeps_the_best_when_interrupted() {
    let folder = tempfile::tempdir().unwrap();
    let reduce = |script: &str| {
        irpipe_in(
            folder.path(),
            &[
                "reduce",
                "--test=sh",
                "--test-arg=-c",
                "--test-arg",
                script,
                "-o",
                "-",
            ],
            GALLERY,
        )
    };
    assert_eq!(
        reduce("grep -q lshr $0").success(),
        "define i32 @halve() {\n  %1 = lshr i32 0, 1\n  ret i32 0\n}\n"
    );
    assert!(
        reduce("grep -q udiv $0")
            .failure(1)
            .contains("the input is not interesting")
    );

    let interrupted = reduce(
        "if test -e seen; then kill -INT $PPID; sleep 0.2; fi; grep -q lshr $0 || exit 1; grep -q @next $0 && grep -q sub $0 || touch seen",
    );
    assert!(
        interrupted.stderr.contains("interrupted"),
        "{interrupted:?}"
    );
    let best = interrupted.success();
    assert!(
        best.contains("lshr i32 %0") && !best.contains("sub") && best.parse::<Module>().is_ok(),
        "{best}"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_reduction_keeps_the_error_and_not_a_warning_beside_it() {
    let script = "s/%b = add i32 %a/%b = add i32 %c/\n\
        s/\\(xor .*\\), !dbg .*/\\1, !dbg !DILocation(line: 1, scope: !900)/\n\
        $a!900 = distinct !DISubprogram(unit: !0)\n";
    let module = r#"
        define i32 @f(i32 %a) !dbg !3 {
          %unused = xor i32 %a, 1, !dbg !4
          %b = add i32 %a, 1
          %c = mul i32 %b, 3
          ret i32 %c
        }
        !llvm.dbg.cu = !{!0}
        !llvm.module.flags = !{!2}
        !0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1)
        !1 = !DIFile(filename: "f.c", directory: "")
        !2 = !{i32 2, !"Debug Info Version", i32 3}
        !3 = distinct !DISubprogram(name: "f", unit: !0)
        !4 = !DILocation(line: 1, scope: !3)"#;
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("faults.sed"), script).unwrap();
    let pass = "-passes=exec<sed -f faults.sed>";
    let first = irpipe_in(folder.path(), &[pass], module).failure(2);
    let reduced = read(folder.path(), "irpipe-failure/reduced.ll");
    let again = irpipe_in(folder.path(), &[pass, "-no-failure-dir"], &reduced).failure(2);
    for report in [first, again] {
        assert!(report.starts_with("error[dominance]"), "{report}");
    }
}
