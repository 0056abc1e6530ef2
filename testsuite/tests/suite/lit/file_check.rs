//! The part of LLVM's `FileCheck` that `lit/` uses: `CHECK`, with `-NEXT`, `-SAME`, `-NOT`, `-DAG`
//! or `-LABEL`, and patterns with `{{regex}}`, `[[NAME:regex]]` and `[[NAME]]`.

use std::collections::HashMap;
use std::ops::Range;
use std::process::Command;

use regex_lite::{Regex, escape};

use crate::support::run;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Next,
    Same,
    Not,
    Dag,
    Label,
}

struct Directive<'a> {
    kind: Kind,
    pattern: &'a str,
    line: usize,
}

impl Directive<'_> {
    fn error(&self, problem: &str) -> String {
        format!("line {}: `{}` {problem}", self.line, self.pattern)
    }
}

/// Holds `input` against the directives in `checks` that start with `prefix`.
pub fn check(checks: &str, prefix: &str, input: &str) -> Result<(), String> {
    let blanks = Regex::new("[ \t]+").unwrap();
    let [checks, input] = [checks, input].map(|text| blanks.replace_all(text, " "));
    let directives = directives(&checks, prefix)?;
    if directives.is_empty() || input.is_empty() {
        return Err("there is nothing to check".into());
    }

    // Labels are found first. What stands before one must match before it.
    let mut matcher = Matcher::default();
    let mut rest = &*input;
    for block in directives.split_inclusive(|directive| directive.kind == Kind::Label) {
        let end = match block.last() {
            Some(label) if label.kind == Kind::Label => matcher.expect(label, rest, 0)?.end,
            _ => rest.len(),
        };
        matcher.check_block(block, &rest[..end])?;
        rest = &rest[end..];
    }
    Ok(())
}

fn directives<'a>(checks: &'a str, prefix: &str) -> Result<Vec<Directive<'a>>, String> {
    let form = Regex::new(&format!(r"(?:^|[^\w-]){prefix}(-[\w-]+)?:(.*)")).unwrap();
    let mut directives = Vec::new();
    for (text, line) in checks.lines().zip(1..) {
        let Some(parts) = form.captures(text) else {
            continue;
        };
        let kind = match parts.get(1).map(|suffix| suffix.as_str()) {
            None => Kind::Plain,
            Some("-NEXT") => Kind::Next,
            Some("-SAME") => Kind::Same,
            Some("-NOT") => Kind::Not,
            Some("-DAG") => Kind::Dag,
            Some("-LABEL") => Kind::Label,
            Some(other) => return Err(format!("line {line}: `{other}` is not supported")),
        };
        let pattern = parts.get(2).unwrap().as_str().trim();
        if pattern.is_empty() {
            return Err(format!("line {line}: the pattern is empty"));
        }
        directives.push(Directive {
            kind,
            pattern,
            line,
        });
    }
    Ok(directives)
}

#[derive(Default)]
struct Matcher {
    variables: HashMap<String, String>,
}

impl Matcher {
    fn check_block(&mut self, block: &[Directive], text: &str) -> Result<(), String> {
        let mut position = 0;
        let mut forbidden = Vec::new();
        for group in block.chunk_by(|a, b| a.kind == Kind::Dag && b.kind == Kind::Dag) {
            let first = &group[0];
            let found = match first.kind {
                Kind::Not => {
                    forbidden.push(first);
                    continue;
                }
                Kind::Dag => self.expect_in_any_order(group, text, position)?,
                _ => self.expect(first, text, position)?,
            };
            let skipped = &text[position..found.start];
            match (first.kind, skipped.matches('\n').count()) {
                (Kind::Next, 0 | 2..) => return Err(first.error("is not on the next line")),
                (Kind::Same, 1..) => return Err(first.error("is not on the same line")),
                _ => {}
            }
            self.forbid(&std::mem::take(&mut forbidden), skipped)?;
            position = found.end;
        }
        self.forbid(&forbidden, &text[position..])
    }

    /// Finds matches that do not overlap, and returns the range that covers them.
    fn expect_in_any_order(
        &mut self,
        group: &[Directive],
        text: &str,
        start: usize,
    ) -> Result<Range<usize>, String> {
        let mut taken: Vec<Range<usize>> = Vec::new();
        for directive in group {
            let mut found = self.expect(directive, text, start)?;
            while let Some(other) = taken
                .iter()
                .find(|other| other.start < found.end && found.start < other.end)
            {
                found = self.expect(directive, text, other.end)?;
            }
            taken.push(found);
        }
        let cover = |a: Range<usize>, b: Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        Ok(taken.into_iter().reduce(cover).unwrap())
    }

    fn forbid(&self, directives: &[&Directive], text: &str) -> Result<(), String> {
        for directive in directives {
            if self.compile(directive)?.is_match(text) {
                return Err(directive.error("must not be there"));
            }
        }
        Ok(())
    }

    /// Finds the first match from `start` on, and sets the variables that it defines.
    fn expect(
        &mut self,
        directive: &Directive,
        text: &str,
        start: usize,
    ) -> Result<Range<usize>, String> {
        let regex = self.compile(directive)?;
        let found = regex.captures(&text[start..]);
        let found = found.ok_or_else(|| directive.error("is not found"))?;
        for name in regex.capture_names().flatten() {
            self.variables.insert(name.into(), found[name].into());
        }
        let range = found.get(0).unwrap().range();
        Ok(start + range.start..start + range.end)
    }

    fn compile(&self, directive: &Directive) -> Result<Regex, String> {
        let holes = Regex::new(concat!(
            r"\{\{(?<regex>.*?)\}\}|",
            r"\[\[(?<name>\w+)(?::(?<definition>(?:\\.|\[[^\]]*\]|[^\]])*))?\]\]",
        ))
        .unwrap();
        let mut regex = String::from("(?m)");
        let mut defined = Vec::new();
        let mut position = 0;
        for hole in holes.captures_iter(directive.pattern) {
            let range = hole.get(0).unwrap().range();
            regex += &escape(&directive.pattern[position..range.start]);
            position = range.end;
            let part = |name| hole.name(name).map(|part| part.as_str());
            regex += &match (part("name"), part("definition")) {
                (None, _) => format!("(?:{})", &hole["regex"]),
                (Some(name), Some(definition)) => {
                    defined.push(name);
                    format!("(?<{name}>{definition})")
                }
                (Some(name), None) => match self.variables.get(name) {
                    Some(value) if !defined.contains(&name) => escape(value),
                    _ => return Err(directive.error("needs a variable of an earlier line")),
                },
            };
        }
        regex += &escape(&directive.pattern[position..]);
        Regex::new(&regex).map_err(|error| directive.error(&error.to_string()))
    }
}

const SAMPLE: &str = "f:\n  %1 =  add x\n  use %1\ng:\n  %2 = sub y\n";

/// Directives, and whether [`SAMPLE`] satisfies them.
const VERDICTS: &[(&str, bool)] = &[
    ("C: = add\nC: sub", true),
    ("C: sub\nC: add", false),
    ("C: a.d", false),
    ("C: {{a.d|none}} x{{$}}", true),
    ("C: add\nC-NEXT: use", true),
    ("C: add\nC-NEXT: x", false),
    ("C: add\nC-NEXT: g:", false),
    ("C: add\nC-SAME: x", true),
    ("C: add\nC-SAME: use", false),
    ("C: add\nC-NOT: sub\nC: g:", true),
    ("C: add\nC-NOT: use\nC: g:", false),
    ("C: add\nC-NOT: sub", false),
    ("C-LABEL: f:\nC-NOT: sub\nC-LABEL: g:\nC-NEXT: sub", true),
    ("C-LABEL: f:\nC: sub\nC-LABEL: g:", false),
    ("C-DAG: use\nC-DAG: add\nC: sub", true),
    ("C-DAG: sub\nC-DAG: add\nC: use", false),
    ("C-DAG: add\nC-DAG: add", false),
    ("C: [[V:%[0-9]+]] = add\nC: use [[V]]", true),
    ("C: [[V:%[0-9]+]] = add\nC: [[V]] = sub", false),
    ("C: [[UNDEFINED]]", false),
    ("OTHER: add", false),
];

#[test]
fn each_directive_can_pass_and_fail() {
    for &(checks, holds) in VERDICTS {
        assert_eq!(check(checks, "C", SAMPLE).is_ok(), holds, "{checks}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_gives_the_same_verdicts() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for &(checks, holds) in VERDICTS {
        std::fs::write(&file, checks).unwrap();
        let mut file_check = Command::new("FileCheck-22");
        file_check.arg("--check-prefix=C").arg(file.path());
        assert_eq!(run(&mut file_check, SAMPLE).status == 0, holds, "{checks}");
    }
}
