//! The user's test, and what it has said so far.

use std::ffi::OsString;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use clap::{Args, ValueHint};
use irpipe_ir::Map;
use tempfile::TempDir;

use crate::cli::job::seconds;
use crate::os::cleanup::{self, Tracked};
use crate::os::process::filter;
use crate::os::{UsageError, output};

/// A report quotes this many lines from the end of a failed test's output.
const LINES_QUOTED: usize = 8;

#[derive(Debug, Args)]
pub(super) struct TestArguments {
    /// A command that gets the path of a module as its last word, and exits with 0 if that is good
    #[arg(long, value_name = "COMMAND", value_hint = ValueHint::CommandString)]
    test: String,

    /// A further argument for the test, which goes before the path; may be repeated
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true)]
    test_arg: Vec<String>,

    /// How long one run of the test may take before the module counts as bad
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "300")]
    test_timeout: Duration,
}

#[derive(Clone)]
pub(super) enum Verdict {
    Good,
    Bad(Ending),
}

/// How a test failed. It displays as the rest of a sentence that starts with "the test".
#[derive(Clone)]
pub(super) struct Ending {
    how: String,
    /// The last lines that it wrote.
    output: String,
}

impl Verdict {
    pub fn is_good(&self) -> bool {
        matches!(self, Self::Good)
    }

    pub fn ending(&self) -> &str {
        match self {
            Self::Good => "passes",
            Self::Bad(ending) => &ending.how,
        }
    }

    pub fn output(&self) -> Option<&str> {
        match self {
            Self::Bad(ending) if !ending.output.is_empty() => Some(&ending.output),
            _ => None,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if self.is_good() { "good" } else { "bad" })
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.how)?;
        self.output
            .lines()
            .last()
            .map_or(Ok(()), |last| write!(formatter, ", and wrote `{last}`"))
    }
}

pub(super) struct Test {
    command: Vec<OsString>,
    timeout: Duration,
    folder: Tracked<TempDir>,
    /// By the hash of the module, in the order of the runs. Most passes change nothing, and then no
    /// run is needed.
    verdicts: Map<u64, Verdict>,
    runs: usize,
}

fn hash_of(module: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    module.hash(&mut hasher);
    hasher.finish()
}

impl Test {
    pub fn new(arguments: &TestArguments) -> Result<Self, UsageError> {
        const HELP: &str = "the test is split into words as a shell would, but no shell runs; for one, write `sh -c '...' sh`";
        let mut words = if Path::new(&arguments.test).is_file() {
            vec![arguments.test.clone()]
        } else {
            shell_words::split(&arguments.test)
                .map_err(|cause| UsageError::new(format!("`--test`: {cause}")).with_help(HELP))?
        };
        if words.is_empty() {
            return Err(UsageError::new("`--test` needs a command").with_help(HELP));
        }
        words.extend(arguments.test_arg.iter().cloned());
        let mut command = Vec::from_iter(words.into_iter().map(OsString::from));
        command
            .iter()
            .for_each(|word| output::protect(Path::new(word)));
        // As for `reduce`, a bare name may be a script in this folder.
        let program = PathBuf::from(&command[0]);
        if program.is_file() && program.components().count() == 1 {
            command[0] = Path::new(".").join(program).into();
        }
        let folder = cleanup::temporary_folder()
            .map_err(|cause| UsageError::cannot("write to", &std::env::temp_dir(), cause))?;
        Ok(Self {
            command,
            timeout: arguments.test_timeout,
            folder,
            verdicts: Map::default(),
            runs: 0,
        })
    }

    /// The words that go before a module's path.
    pub fn command(&self) -> &[OsString] {
        &self.command
    }

    pub fn runs(&self) -> usize {
        self.runs
    }

    pub fn judge(&mut self, module: &str) -> Result<Verdict, UsageError> {
        let hash = hash_of(module);
        if let Some(known) = self.verdicts.get(&hash) {
            return Ok(known.clone());
        }
        let verdict = self.run(module)?;
        self.verdicts.insert(hash, verdict.clone());
        Ok(verdict)
    }

    /// Runs the test again on modules that it has judged. One wrong answer sends a search to an
    /// innocent pass, and it shows on one side of that pass.
    pub fn confirm(&mut self, mut modules: [&str; 2]) -> Result<(), UsageError> {
        // The latest comes first, so that a test which answers by turns is given one module twice
        // in a row.
        modules
            .sort_by_key(|module| std::cmp::Reverse(self.verdicts.get_index_of(&hash_of(module))));
        for module in modules {
            let first = self.judge(module)?;
            let second = self.run(module)?;
            if first.is_good() != second.is_good() {
                let message = format!(
                    "the test gave two answers for one module, first {first} and then {second}, so no pass is named"
                );
                return Err(UsageError::new(message)
                    .with_help("make it depend on the module alone, or let it try several times and fail if any try does"));
            }
        }
        Ok(())
    }

    fn run(&mut self, module: &str) -> Result<Verdict, UsageError> {
        self.runs += 1;
        let path = self.folder.inner.path().join("candidate.ll");
        std::fs::write(&path, module).map_err(|cause| UsageError::cannot("write", &path, cause))?;
        let mut command = Command::new(&self.command[0]);
        let finished = filter(
            command.args(&self.command[1..]).arg(&path),
            &[],
            self.timeout,
        )
        .map_err(|cause| UsageError::cannot("run the test", Path::new(&self.command[0]), cause))?;
        if finished.succeeded() {
            return Ok(Verdict::Good);
        }
        let how = match finished.status {
            Some(status) => format!("fails ({status})"),
            None => format!("does not finish in {} s", self.timeout.as_secs_f64()),
        };
        let written = format!(
            "{}{}",
            String::from_utf8_lossy(&finished.stdout),
            finished.stderr
        );
        let lines = Vec::from_iter(written.trim_end().lines());
        let output = lines[lines.len().saturating_sub(LINES_QUOTED)..].join("\n");
        Ok(Verdict::Bad(Ending { how, output }))
    }
}
