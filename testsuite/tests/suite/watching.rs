//! The flags that look at a pipeline, and the files that they write.

use crate::failures::{file_names, irpipe_in, read};
use crate::support::irpipe;

const SMALL: &str = "\
define i8 @f(i8 %0) {
  %2 = add i8 %0, 1
  %3 = mul i8 %0, 2
  ret i8 %3
}

define void @g() {
  ret void
}
";

pub const AWKWARD: &str = r#"
define i8 @"../</script><img src=x>\22&"(i8 %"<b>") {
"</svg>\5C":
  %unused = add i8 %"<b>", 1
  br label %"a&amp;b"
"a&amp;b":
  ret i8 %"<b>"
}
"#;

#[test]
fn flags() {
    let cases: [&[&str]; 8] = [
        &[
            "-print-before=dce",
            "-print-after=dce",
            "-filter-print-funcs=f",
        ],
        &["-print-after-all", "-print-module-scope"],
        &["-print-changed", "-filter-print-funcs=f"],
        &["-print-changed=quiet"],
        &["-print-changed=diff-quiet"],
        &["-debug-pass-manager"],
        &["-opt-bisect-limit=1"],
        &["-opt-bisect-limit", "-1", "-passes=verify,dce"],
    ];
    let show = |flags: &[&str]| {
        let outcome = irpipe(&[&["-passes=mem2reg,dce"], flags].concat(), SMALL);
        assert_eq!(
            (outcome.status, outcome.stdout.contains("add")),
            (0, flags == ["-opt-bisect-limit=1"])
        );
        format!("=== {}\n{}", flags.join(" "), outcome.stderr)
    };
    insta::assert_snapshot!(cases.map(show).concat());

    let times = irpipe(&["-passes=mem2reg,dce", "-time-passes"], SMALL).stderr;
    assert!(
        ["%)  mem2reg\n", "%)  dce\n", "(100.0%)  Total\n"]
            .iter()
            .all(|row| times.contains(row)),
        "{times}"
    );
    assert!(
        irpipe(&["-print-after=mem2rag"], SMALL)
            .failure(1)
            .contains("did you mean `mem2reg`?")
    );
}

#[test]
fn the_order_is_the_same_at_any_thread_count() {
    let large: String = (0..2000)
        .map(|copy| {
            SMALL
                .replace("@f", &format!("@f{copy}"))
                .replace("@g", &format!("@g{copy}"))
        })
        .collect();
    for flag in ["-print-changed=diff", "-opt-bisect-limit=3001"] {
        let [one, four] = ["-j1", "-j4"].map(|jobs| {
            irpipe(
                &["-passes=dce,instnamer", "-debug-pass-manager", flag, jobs],
                &large,
            )
        });
        assert!(
            one.stderr.contains("instnamer on g1999")
                && one.stderr == four.stderr
                && one.stdout == four.stdout
        );
    }
}

#[test]
fn names_stay_text_in_files() {
    let folder = tempfile::tempdir().unwrap();
    let flags = [
        "-passes=dce,dot-cfg",
        "-print-before-all",
        "-print-after=dce",
        "-ir-dump-directory=dumps",
        "-report=a.html",
    ];
    irpipe_in(folder.path(), &flags, AWKWARD).success();
    let name = "..%2F%3C%2Fscript%3E%3Cimg%20src%3Dx%3E%22%26";
    assert_eq!(
        file_names(folder.path()),
        [&format!(".{name}.dot"), "a.html", "dumps"]
    );
    let dumps = [
        ("1-dce", "after"),
        ("1-dce", "before"),
        ("2-dot-cfg", "before"),
    ]
    .map(|(pass, when)| format!("{pass}-function-{name}-{when}.ll"));
    assert_eq!(file_names(&folder.path().join("dumps")), dumps);
    assert!(!read(folder.path(), "a.html").contains("<img"));
    insta::assert_snapshot!(read(folder.path(), &format!(".{name}.dot")));
}
