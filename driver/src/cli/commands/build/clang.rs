//! Asks clang's driver what a command means.
//!
//! With `-###` the driver prints the commands that it would run, and runs none:
//!
//! ```text
//! clang version 22.1.8
//!  "/usr/bin/clang" "-cc1" "-O2" "-emit-obj" "-o" "/tmp/a-e43c10.o" "-x" "c" "a.c"
//!  "/usr/bin/ld" "-o" "a.out" "/tmp/a-e43c10.o" "-lc"
//! ```
//!
//! By then response files are expanded, defaults are filled in, and each compilation has one input
//! and one output.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anstream::adapter::strip_str;
use anstream::{AutoStream, ColorChoice};
use clap_lex::OsStrExt;

use super::halves::{NO_OPTIMISER, NO_OPTNONE};
use super::{Point, cannot_run, cc1, word_from_bytes};
use crate::os::UsageError;
use crate::os::tools::RELEASES;

/// The flags that have `-cc1` generate code, in one form or another.
const ACTIONS: [&str; 4] = ["-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc"];

/// What the driver would do for a command line.
pub(super) struct Plan {
    /// All that it has printed besides the commands.
    pub lines: Vec<String>,
    pub steps: Vec<Step>,
    /// That of clang.
    pub release: u32,
}

/// One command of a [`Plan`].
#[derive(Clone)]
pub(super) struct Step {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// The file to read in place of this process's stdin.
    pub stdin: Option<PathBuf>,
}

/// Keeps the driver from warning of flags that irpipe has added, should they have no effect.
pub(super) fn without_warning(flags: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut words = vec!["--start-no-unused-arguments".into()];
    words.extend(flags);
    words.push("--end-no-unused-arguments".into());
    words
}

impl Plan {
    /// The temporary files of the plan are in `scratch`.
    pub fn ask(
        compiler: &OsStr,
        arguments: &[OsString],
        scratch: &Path,
    ) -> Result<Self, UsageError> {
        let mut own_flags = vec![OsString::from("-###")];
        // The driver cannot see the terminal from behind a pipe.
        if AutoStream::choice(&std::io::stderr()) != ColorChoice::Never {
            own_flags.extend(without_warning(["-fcolor-diagnostics".into()]));
        }
        let mut command = Command::new(compiler);
        command
            .args(&own_flags)
            .args(arguments)
            .stdin(Stdio::null());
        command.envs(["TMPDIR", "TMP"].map(|variable| (variable, scratch)));
        let output = command
            .output()
            .map_err(|cause| cannot_run(&command, cause))?;
        let mut plan = Self::parse(&output.stderr);
        plan.forget(&own_flags);
        // The driver answers some questions, such as `-dumpversion`, before it names itself.
        let release = plan.lines.iter().find_map(|line| release_in(line));
        match release.or_else(|| release_of(compiler)) {
            Some(release) if release >= *RELEASES.start() => Ok(Self { release, ..plan }),
            other => Err(unsupported(compiler, other)),
        }
    }

    /// Takes flags out of the record of the command line that the driver has made for the object.
    fn forget(&mut self, flags: &[OsString]) {
        let mut recorded = OsString::from(" ");
        recorded.push(flags.join(" ".as_ref()));
        let recorded = recorded.to_string_lossy();
        for step in &mut self.steps {
            for option in ["-record-command-line", "-dwarf-debug-flags"] {
                if let Some(at) = step.position_after(option)
                    && let Some((before, after)) = step.arguments[at].split_once(&recorded)
                {
                    step.arguments[at] = OsString::from_iter([before, after]);
                }
            }
        }
    }

    fn parse(mut text: &[u8]) -> Self {
        let mut plan = Self {
            lines: Vec::new(),
            steps: Vec::new(),
            release: 0,
        };
        while !text.is_empty() {
            let mut words = std::iter::from_fn(|| take_word(&mut text));
            let step = words.next().map(|program| Step {
                program,
                arguments: words.collect(),
                stdin: None,
            });
            let end = memchr::memchr(b'\n', text).map_or(text.len(), |at| at + 1);
            let (line, rest) = text.split_at(end);
            match step {
                Some(step) => plan.steps.push(step),
                None => plan.lines.push(String::from_utf8_lossy(line).into_owned()),
            }
            text = rest;
        }
        plan
    }

    /// The driver's own warnings and errors.
    pub fn diagnostics(&self) -> impl Iterator<Item = &String> {
        self.lines.iter().filter(|line| severity(line).is_some())
    }

    /// Before release 18 the exit status of `-###` does not tell.
    pub fn has_error(&self) -> bool {
        self.lines
            .iter()
            .any(|line| severity(line) == Some("error"))
    }

    /// The step that generates the IR which this one reads.
    pub fn feeder_of(&self, step: &Step) -> Option<&Step> {
        self.steps
            .iter()
            .find(|earlier| earlier.generates_code() && earlier.feeds(step))
    }

    /// Keeps the steps before the passes from marking functions `optnone`, as a first half is kept.
    pub fn withhold_optnone_before(&mut self, point: Point) {
        let places = self
            .steps
            .iter()
            .filter(|step| self.is_place_for_passes(step, point));
        let fed = Vec::from_iter(places.cloned());
        for step in &mut self.steps {
            if step.generates_code() && fed.iter().any(|later| step.feeds(later)) {
                step.arguments.push(NO_OPTNONE.into());
            }
        }
    }

    /// Whether the passes belong in this step. With `-save-temps` or `-fembed-bitcode`, one source
    /// goes through two that generate code, and only one of them optimises.
    pub fn is_place_for_passes(&self, step: &Step, point: Point) -> bool {
        let earlier = self.feeder_of(step);
        let later = self
            .steps
            .iter()
            .find(|later| later.generates_code() && step.feeds(later));
        let optimises = |step: &Step| !step.has(NO_OPTIMISER);
        step.generates_code()
            && match point {
                Point::Start => earlier.is_none(),
                Point::End => {
                    !later.is_some_and(optimises) && (earlier.is_none() || optimises(step))
                }
            }
    }
}

/// The word after the program's name in a line like `clang: warning: ...`.
pub(super) fn severity(line: &str) -> Option<&'static str> {
    let plain = strip_str(line).to_string();
    let mut parts = plain.split(": ").take(2);
    parts.find_map(|part| {
        ["error", "warning", "remark", "note"]
            .into_iter()
            .find(|&word| word == part)
    })
}

/// The major release in a line like `Debian clang version 22.1.8`.
fn release_in(line: &str) -> Option<u32> {
    let (_, version) = line.split_once("clang version ")?;
    version.split('.').next()?.parse().ok()
}

fn release_of(compiler: &OsStr) -> Option<u32> {
    let output = Command::new(compiler).arg("--version").output().ok()?;
    release_in(&String::from_utf8_lossy(&output.stdout))
}

fn unsupported(compiler: &OsStr, release: Option<u32>) -> UsageError {
    let what = release.map_or("not clang".into(), |release| format!("clang {release}"));
    UsageError::new(format!("`{}` is {what}", compiler.display())).with_help(format!(
        "`irpipe cc` needs the IR of clang or clang++, from release {}; name one right after `--`",
        RELEASES.start()
    ))
}

/// Takes a space and a quoted word from the start of `text`. A word may hold a line break.
fn take_word(text: &mut &[u8]) -> Option<OsString> {
    let mut bytes = text.strip_prefix(b" \"")?.iter();
    let mut word = Vec::new();
    loop {
        match *bytes.next()? {
            b'"' => break,
            b'\\' => word.push(*bytes.next()?),
            byte => word.push(byte),
        }
    }
    *text = bytes.as_slice();
    Some(word_from_bytes(word))
}

/// A word as the driver prints it, which is also how a response file takes it.
pub(super) fn quote(word: &OsStr) -> Vec<u8> {
    let mut quoted = vec![b'"'];
    for &byte in word.as_encoded_bytes() {
        if b"\"\\$".contains(&byte) {
            quoted.push(b'\\');
        }
        quoted.push(byte);
    }
    quoted.push(b'"');
    quoted
}

impl Step {
    pub fn has(&self, flag: &str) -> bool {
        // `-v` is also a feature of RISC-V that is turned off.
        let is_value = |at: usize| at > 0 && cc1::takes_any_value(&self.arguments[at - 1]);
        let mut words = self.arguments.iter().enumerate();
        words.any(|(at, word)| word == flag && !is_value(at))
    }

    /// Whether clang does this step itself, as its compiler or its assembler.
    pub fn is_clang(&self) -> bool {
        self.arguments
            .first()
            .is_some_and(|word| word.starts_with("-cc1"))
    }

    fn feeds(&self, later: &Self) -> bool {
        self.output()
            .is_some_and(|file| file != "-" && file == later.input())
    }

    fn generates_code(&self) -> bool {
        // The input of a ThinLTO back end has been through the passes already.
        let is_back_end = self
            .arguments
            .iter()
            .any(|word| word.starts_with("-fthinlto-index="));
        self.is_clang()
            && ACTIONS.iter().any(|action| self.has(action))
            && self.output().is_some()
            && !is_back_end
    }

    /// The position of the word that follows the last use of `flag`.
    fn position_after(&self, flag: &str) -> Option<usize> {
        let position = self.arguments.iter().rposition(|word| word == flag)? + 1;
        (position < self.arguments.len()).then_some(position)
    }

    fn value_of(&self, flag: &str) -> Option<&OsStr> {
        Some(&self.arguments[self.position_after(flag)?])
    }

    pub fn output(&self) -> Option<&Path> {
        self.value_of("-o").map(Path::new)
    }

    /// The source of a compilation, which follows `-x LANGUAGE`.
    pub fn input(&self) -> &Path {
        let source = self
            .position_after("-x")
            .and_then(|language| self.arguments.get(language + 1));
        source.map_or(Path::new("-"), Path::new)
    }

    /// The line that `-v` shows. Build systems read the linker's, and expect quotes only where they
    /// are needed.
    pub fn display(&self) -> String {
        let mut line = [&b" "[..], &quote(&self.program)].concat();
        for word in &self.arguments {
            let bytes = word.as_encoded_bytes();
            line.push(b' ');
            if bytes.iter().any(|byte| b" \"\\$".contains(byte)) {
                line.extend(quote(word));
            } else {
                line.extend(bytes);
            }
        }
        String::from_utf8_lossy(&line).into_owned() + "\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_keep_quotes_dollars_and_line_breaks() {
        let plan = Plan::parse(
            b"clang version 15.0.6\n \"cc\" \"a\\\"\\$\\\\\" \"\" \"b\nc\"\nclang: error: no\n",
        );
        assert_eq!(plan.steps[0].arguments, ["a\"$\\", "", "b\nc"]);
        assert!(plan.has_error());
    }

    #[test]
    fn a_warning_may_quote_the_word_error() {
        let plan = Plan::parse(b"clang: warning: error: a.o: 'linker' input unused\n");
        assert_eq!(plan.diagnostics().count(), 1);
        assert!(!plan.has_error());
    }
}
