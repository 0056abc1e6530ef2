//! `irpipe check`, the way that messages are shown, and the page that lists them.

use irpipe::Code;

use crate::support::{irpipe, irpipe_command, root, run};

/// The text of a case, with its header blanked so that a message cannot quote it.
fn without_header(bytes: &[u8]) -> Vec<u8> {
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    lines
        .flat_map(|line| {
            if line.starts_with(b"; mentions:") {
                &b";\n"[..]
            } else {
                line
            }
        })
        .copied()
        .collect()
}

#[test]
fn faults_from_bug_reports() {
    let mut paths: Vec<_> = root()
        .join("testsuite/cases")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    let mut all = String::new();
    for path in paths {
        let bytes = std::fs::read(&path).unwrap();
        let text = String::from_utf8_lossy(&bytes).replace('\0', "");
        let header = |key: &str| {
            text.lines()
                .find_map(|line| Some(line.split_once(key)?.1))
                .unwrap_or_default()
        };
        let expected = header("; expect: ");
        let outcome = irpipe(&["check"], without_header(&bytes));
        assert_eq!(
            (outcome.status == 1, outcome.stderr.is_empty()),
            (expected == "invalid", expected == "valid"),
            "{path:?}"
        );
        for name in header("; mentions: ").split_whitespace() {
            assert!(
                outcome.stderr.contains(name),
                "{name} is not in {}",
                outcome.stderr
            );
        }
        if expected != "valid" {
            all += &format!(
                "=== {}\n{}",
                path.file_name().unwrap().display(),
                outcome.stderr
            );
        }
    }
    insta::assert_snapshot!(all);
}

#[test]
fn a_value_of_a_loop_that_may_not_run() {
    let ir = "define i32 @last(i1 %more) {\nentry:\n  br label %test\ntest:\n  br i1 %more, label %body, label %done\n\
        body:\n  %item = add i32 1, 2\n  br label %test\ndone:\n  ret i32 %item\n}";
    insta::assert_snapshot!(irpipe(&["check"], ir).failure(1));
}

const THREE_FUNCTIONS: &str = "\
define i32 @first(i32 %n) {
  %slot = alloca i32, align 4
  br label %exit
exit:
  ret i32 0
}

define i32 @second(i32 %n) {
  %slot = alloca i32, align 4
  ret i32 %n
}

define i32 @third() {
  %slot = alloca i32, align 4
  store i32 3, ptr %slot, align 4
  %v = load i32, ptr %slot, align 4
  br label %exit
exit:
  ret i32 %v
}
";

#[test]
fn logs_in_each_wording_above_and_below_the_dump() {
    let complaints = [
        "Referring to an instruction in another function!\n  %v = load i32, i32* %slot, align 4\n",
        "Referring to an argument in another function!\n  ret i32 %n\nLLVM ERROR: Broken module found, compilation aborted!\n",
        "Referring to a basic block in another function!\n  br label %exit\n",
        "Referencing function in another module!\n  ret i32 %v\n; ModuleID = 'a'\nptr @f\n; ModuleID = 'b'\n",
        "$ ./toyc demo.toy\nLLVM ERROR: Broken function found, compilation aborted!\n",
    ];
    let explain = |complaint| {
        let [above, below] = [
            format!("{complaint}{THREE_FUNCTIONS}"),
            format!("{THREE_FUNCTIONS}{complaint}"),
        ]
        .map(|log| irpipe(&["check"], log).failure(1));
        assert_eq!(above.lines().next(), below.lines().next());
        below
    };
    insta::assert_snapshot!(complaints.map(explain).concat());
}

const WARNING: &str = "define void @f() {\n  %p = alloca i8\n  store i32 0, ptr %p\n  ret void\n}";

#[test]
fn warnings_fail_only_when_denied_and_every_file_is_checked() {
    assert_eq!(irpipe(&["check"], WARNING).status, 0);
    assert_eq!(irpipe(&["check", "--deny-warnings"], WARNING).status, 1);
    let messages = irpipe(&["check", "no such file", "-"], WARNING).failure(1);
    assert!(
        messages.contains("cannot read `no such file`")
            && messages.contains("warning[out-of-bounds]"),
        "{messages}"
    );
}

#[test]
fn json_has_the_documented_keys() {
    let line = irpipe(&["check", "-diagnostics-format=json"], WARNING).stderr;
    insta::assert_snapshot!(line);
    let page = std::fs::read_to_string(root().join("docs/diagnostics.md")).unwrap();
    for key in line
        .rsplit_once("\":")
        .unwrap()
        .0
        .split("\":")
        .filter_map(|before| before.rsplit_once('"'))
        .map(|parts| parts.1)
    {
        assert!(
            page.contains(&format!("`{key}`")),
            "{key} is not documented"
        );
    }
}

#[test]
fn colour_is_used_only_where_it_is_wanted() {
    let is_coloured = |variables: &[(&str, &str)]| {
        let mut command = irpipe_command();
        command
            .arg("check")
            .env_remove("NO_COLOR")
            .env_remove("CLICOLOR_FORCE")
            .envs(variables.iter().copied());
        run(&mut command, WARNING).stderr.contains('\x1b')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn a_flood_ends_in_a_count() {
    let body: String = (0..5000)
        .map(|number| format!("  %v{number} = add i8 %v{number}, 1\n"))
        .collect();
    let messages = irpipe(
        &["check"],
        format!("define void @f() {{\n{body}  ret void\n}}"),
    )
    .failure(1);
    assert_eq!(messages.matches("error[dominance]").count(), 50);
    assert!(
        messages.ends_with("note: 4950 more errors are not shown\n"),
        "{messages}"
    );
}

#[test]
fn a_huge_line_and_control_characters_are_not_passed_on() {
    let padding = " ".repeat(1 << 20);
    let ir = format!(
        "declare void @f() \"frame-pointer\"=\"\\1B[2J\" ; \x1b[2J\ndefine void @g() {{{padding}%x = add i8 %x, 1{padding}ret void }}"
    );
    let messages = irpipe(&["check"], ir).failure(1);
    assert!(
        messages.len() < 2000
            && messages.contains("%x = add i8 %x, 1")
            && !messages.contains('\x1b'),
        "{messages}"
    );
}

/// Runs one side of a `diff` example, leaving out the lines that start with `other`.
fn run_example(diff: &str, other: char) -> String {
    let lines: Vec<_> = diff
        .lines()
        .filter(|line| !line.starts_with(other))
        .map(|line| &line[1..])
        .collect();
    let arguments = lines
        .first()
        .and_then(|first| first.strip_prefix("; irpipe "))
        .unwrap_or("check");
    irpipe(&Vec::from_iter(arguments.split(' ')), lines.join("\n")).stderr
}

/// The examples in Rust are run as doc tests of this crate.
#[test]
fn the_page_lists_every_code_with_an_example_and_its_fix() {
    let page = std::fs::read_to_string(root().join("docs/diagnostics.md")).unwrap();
    let sections: Vec<_> = page
        .split("\n### `")
        .skip(1)
        .map(|section| section.split_once('`').unwrap())
        .collect();
    assert_eq!(sections.len(), Code::ALL.len());
    for code in Code::ALL {
        let (_, text) = sections
            .iter()
            .find(|section| section.0 == code.keyword())
            .unwrap_or_else(|| panic!("{code} is not listed"));
        match text
            .split_once("```diff\n")
            .and_then(|parts| parts.1.split_once("```"))
        {
            Some((diff, _)) => {
                let faulty = run_example(diff, '+');
                assert!(
                    faulty
                        .lines()
                        .next()
                        .is_some_and(|first| first.contains(&format!("[{code}]"))),
                    "{code}: {faulty}"
                );
                assert_eq!(run_example(diff, '-'), "", "{code}");
            }
            // Such an example needs files and programs of the user's.
            None if text.contains("```console") => {
                assert!(text.contains(&format!("[{code}]")), "{code}")
            }
            None => {
                assert!(
                    text.contains("```rust") && text.contains(&format!("Code::{code:?}")),
                    "{code} has no example"
                )
            }
        }
    }
}

#[test]
fn a_mangled_function_is_also_named_as_in_its_source() {
    let module = "define i8 @_ZNK6Square4areaEv() { %x = add i8 %x, 1  ret i8 %x }";
    let report = crate::support::irpipe(&["check", "-"], module).failure(1);
    assert!(
        report.contains("this function is `Square::area() const`"),
        "{report}"
    );
}
