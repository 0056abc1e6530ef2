//! Runs passes inside a real build: `irpipe cc` and `irpipe cargo`.
//!
//! A wrapped build is the plain build plus the passes, and what cannot be kept is refused by name.
//! Neither command needs a compiler that loads plugins. Both have the stock compiler stop at
//! bitcode, run the [`Passes`] on that, and have the rest of the compilation done on the result.
//!
//! | | `irpipe cc` | `irpipe cargo` |
//! | --- | --- | --- |
//! | The command | `cc.rs`, `ccache.rs` | `cargo.rs`, `workspace.rs` |
//! | The compiler's options | `clang.rs`, `cc1.rs` | `rustc_options.rs` |
//! | One compilation | `halves.rs`, `compile.rs` | `rustc.rs`, `link.rs`, `objects.rs` |
//! | Its parts | `runner.rs`, `standby.rs`, `side_files.rs` | `codegen.rs`, `lto.rs`, `archive.rs` |
//! | Its messages | `sarif.rs` | |

mod archive;
mod cargo;
mod cc;
mod cc1;
mod ccache;
mod clang;
mod codegen;
mod compile;
mod halves;
mod link;
mod lto;
mod objects;
mod runner;
mod rustc;
mod rustc_options;
mod sarif;
mod side_files;
mod standby;
mod workspace;

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, BuildHasherDefault, Hash};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use clap::{ArgAction, Args, ValueEnum, ValueHint};
use irpipe_ir::{Code, Diagnostic, FoldedHasher, Module, Severity, Source};
use irpipe_passes::{Pipeline, Registry};
use serde::{Deserialize, Serialize};

use crate::cli::alias::Alias;
use crate::cli::job::{Job, JobArguments};
use crate::cli::reporting::ReportingArguments;
use crate::external::programs::{Identity, identity};
use crate::os::cleanup::{self, Tracked};
use crate::os::{SUCCESS, USER_AT_FAULT, UsageError, bitcode, input, output};
use crate::render::{Message, emit};
pub(super) use cargo::CargoCommand;
pub(super) use cc::CcCommand;

/// Flags that come before those on the command line of `irpipe cc`.
const FLAGS_VARIABLE: &str = "IRPIPE_FLAGS";

/// The flags that `cc` and `cargo` share.
#[derive(Debug, Args)]
pub(super) struct BuildArguments {
    #[command(flatten)]
    pub(super) job: JobArguments,

    /// Whether the passes run before the compiler's optimiser or after it
    #[arg(long, value_name = "POINT", value_enum, default_value_t)]
    at: Point,

    /// An object file or library with the hooks that the passes call, which is added to each link;
    /// may be repeated
    #[arg(long, value_name = "FILE", action = ArgAction::Append, value_hint = ValueHint::FilePath)]
    runtime: Vec<PathBuf>,

    #[command(flatten)]
    reporting: ReportingArguments,
}

/// Where in a compilation the passes run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
enum Point {
    /// On the front end's output
    #[default]
    Start,
    /// On the optimiser's output
    End,
}

/// Does the work of `rustc` or of the linker, if `irpipe cargo` has arranged for this process to be
/// called as one.
pub(in crate::cli) fn stand_in(words: &[OsString]) -> Option<Result<u8, UsageError>> {
    let arguments = words.get(1..)?;
    link::stand_in(arguments).or_else(|| rustc::stand_in(arguments))
}

/// Spells out a call through one of the [`ALIASES`], and adds the flags from the environment to
/// `irpipe cc`.
pub(in crate::cli) fn complete_command_line(
    mut words: Vec<OsString>,
) -> Result<Vec<OsString>, UsageError> {
    if let Some(alias) = words.first().and_then(|program| Alias::of(program)) {
        let compiler = std::env::var_os(alias.variable).unwrap_or(alias.default_compiler.into());
        words.splice(1..1, ["cc".into(), "--".into(), compiler]);
    }
    if words.get(1).is_some_and(|word| word == "cc")
        && let Some(flags) = std::env::var_os(FLAGS_VARIABLE)
    {
        let flags = flags.to_str().and_then(split_words).ok_or_else(|| {
            UsageError::new(format!("cannot split `{FLAGS_VARIABLE}` into words"))
                .with_help("write it in UTF-8, and close every quote")
        })?;
        words.splice(2..2, flags);
    }
    Ok(words)
}

/// Splits text into words as a shell would, except that a backslash is a plain character unless it
/// stands before a quote or a space. So a path of Windows stays whole.
fn split_words(text: &str) -> Option<Vec<OsString>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut open_quote = None;
    let mut rest = text.chars().peekable();
    while let Some(character) = rest.next() {
        let is_escapable = |&next: &char| match open_quote {
            None => next == '"' || next == '\'' || next.is_whitespace(),
            Some(quote) => quote == '"' && next == '"',
        };
        match character {
            '\\' => {
                let escaped = rest.next_if(is_escapable);
                word.get_or_insert_default().push(escaped.unwrap_or('\\'));
            }
            _ if open_quote == Some(character) => open_quote = None,
            '"' | '\'' if open_quote.is_none() => {
                open_quote = Some(character);
                word.get_or_insert_default();
            }
            _ if open_quote.is_none() && character.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    open_quote
        .is_none()
        .then(|| words.into_iter().map(OsString::from).collect())
}

/// Why a step of a build has not come to its end.
enum Halt {
    Error(UsageError),
    /// A tool or a pass has failed with this exit status, and has had its say.
    Status(u8),
}

type Outcome<T> = Result<T, Halt>;

impl From<UsageError> for Halt {
    fn from(error: UsageError) -> Self {
        Self::Error(error)
    }
}

fn status_of(outcome: Outcome<()>) -> Result<u8, UsageError> {
    match outcome {
        Ok(()) => Ok(SUCCESS),
        Err(Halt::Status(status)) => Ok(status),
        Err(Halt::Error(error)) => Err(error),
    }
}

/// A module that a compiler has written.
struct Unit {
    /// The source that it was compiled from.
    origin: PathBuf,
    input: input::Input,
    as_read: Identity,
}

impl Unit {
    fn module(&mut self) -> &mut Module {
        &mut self.input.module
    }
}

/// A pipeline that is ready to run on one module after another.
struct Passes<'a> {
    reporting: &'a ReportingArguments,
    job: Job<'a>,
    pipeline: Pipeline,
}

impl<'a> Passes<'a> {
    fn new(arguments: &'a BuildArguments, registry: Registry) -> Result<Self, UsageError> {
        let mut job = Job::new(&arguments.job, registry)?;
        let pipeline = job.pipeline()?;
        arguments.reporting.configure(&mut job, &pipeline)?;
        Ok(Self {
            reporting: &arguments.reporting,
            job,
            pipeline,
        })
    }

    /// Reads `file`, which was compiled from `origin`.
    fn load(&self, origin: &Path, file: &Path) -> Result<Unit, UsageError> {
        let bytes = read(file)?;
        input::start_threads_for(bytes.len() as u64)?;
        let source = Source::new(origin.display().to_string(), bytes);
        let mut input = input::parse_source(source, self.job.arguments.llvm_version)?;
        self.warn(std::mem::take(&mut input.warnings));
        Ok(Unit {
            origin: origin.to_owned(),
            as_read: identity(&input.module),
            input,
        })
    }

    fn run(&self, unit: &mut Unit) -> Outcome<()> {
        let input::Input { source, module, .. } = &mut unit.input;
        let folder = folder_name(&unit.origin);
        let outcome = self
            .reporting
            .run(&self.job, &self.pipeline, source, module, None, &folder);
        if outcome.status == SUCCESS {
            return Ok(outcome.dumps?);
        }
        let note = format!("this was while compiling `{}`", unit.origin.display());
        Message::plain(Severity::Note, note).emit(self.job.format());
        if let Some(postmortem) = &outcome.postmortem
            && let Some(root) = self.reporting.failure.folder()
        {
            self.job
                .write_failure_folder(&root.join(folder), postmortem);
        }
        Err(Halt::Status(outcome.status))
    }

    /// Writes bitcode. A module that has not changed stays the compiler's own, byte for byte.
    fn store(&self, unit: &Unit, file: &Path) -> Result<(), UsageError> {
        let input::Input { source, module, .. } = &unit.input;
        if source.is_bitcode() && identity(module) == unit.as_read {
            return write(file, source.text());
        }
        let (bytes, notes) = bitcode::assemble(module, &unit.origin)?;
        self.warn(notes);
        write(file, &bytes)
    }

    fn warn(&self, mut warnings: Vec<Diagnostic>) {
        // The compiler adds a new summary for link-time optimisation, if it needs one.
        warnings.retain(|warning| warning.code() != Code::Dropped);
        emit(&warnings, self.job.format());
    }
}

/// The name of a source's own folder for failures and dumps. The hash tells apart sources of one
/// name in several folders.
fn folder_name(source: &Path) -> String {
    let name = output::file_name(source.file_name().unwrap_or_default().as_encoded_bytes());
    let place = hash(std::path::absolute(source).ok()) as u32;
    format!("{name}-{place:08x}")
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<FoldedHasher>::default().hash_one(value)
}

fn scratch_folder() -> Result<Tracked<tempfile::TempDir>, UsageError> {
    cleanup::temporary_folder()
        .map_err(|cause| UsageError::cannot("make a folder in", &std::env::temp_dir(), cause))
}

fn read(path: &Path) -> Result<Vec<u8>, UsageError> {
    std::fs::read(path).map_err(|cause| UsageError::cannot("read", path, cause))
}

/// What a tool has written to a file that stood for its stderr.
fn read_back(mut file: &std::fs::File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Writes a file that nothing else is looking at yet.
fn write(path: &Path, bytes: &[u8]) -> Result<(), UsageError> {
    std::fs::write(path, bytes).map_err(|cause| UsageError::cannot("write", path, cause))
}

fn cannot_run(command: &Command, cause: io::Error) -> UsageError {
    UsageError::cannot("run", Path::new(command.get_program()), cause)
}

/// Runs a tool that speaks for itself if it fails. A signal that ends this process ends it first.
fn run_tool(command: &mut Command) -> Outcome<()> {
    let status = cleanup::spawn(command).and_then(|mut child| child.inner.wait());
    outcome_of(command, status)
}

fn outcome_of(command: &Command, status: io::Result<ExitStatus>) -> Outcome<()> {
    let status = status.map_err(|cause| cannot_run(command, cause))?;
    match exit_status(command.get_program(), status)? {
        SUCCESS => Ok(()),
        status => Err(Halt::Status(status)),
    }
}

/// A tool that a signal has ended has had no chance to say so.
fn exit_status(program: &OsStr, status: ExitStatus) -> Result<u8, UsageError> {
    match status.code() {
        Some(code) => Ok(code.try_into().unwrap_or(USER_AT_FAULT)),
        None => Err(UsageError::new(format!(
            "`{}` ended with {status}",
            program.display()
        ))),
    }
}

/// Lets a tool take the place of this process, with its terminal, its signals and its exit status.
fn hand_over(command: &mut Command) -> Result<u8, UsageError> {
    #[cfg(unix)]
    let outcome: io::Result<ExitStatus> = Err(std::os::unix::process::CommandExt::exec(command));
    #[cfg(not(unix))]
    let outcome = command.status();
    let status = outcome.map_err(|cause| cannot_run(command, cause))?;
    exit_status(command.get_program(), status)
}

/// A word that a tool has printed. Only on Unix may it be other than UTF-8.
fn word_from_bytes(bytes: Vec<u8>) -> OsString {
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(bytes);
    #[cfg(not(unix))]
    return String::from_utf8_lossy(&bytes).into_owned().into();
}

/// The words as a response file in GNU's syntax, for a command that is too long for the system.
fn response_file(words: &[OsString]) -> Vec<u8> {
    let lines: Vec<Vec<u8>> = words.iter().map(|word| clang::quote(word)).collect();
    lines.join(&b'\n')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backslash_escapes_only_quotes_and_spaces() {
        let text = r#"C:\passes\a.dll \\host\b "C:\my files\c" d\ e 'f\' \"g ''"#;
        let expected = [
            r"C:\passes\a.dll",
            r"\\host\b",
            r"C:\my files\c",
            "d e",
            r"f\",
            "\"g",
            "",
        ];
        assert_eq!(split_words(text).unwrap(), expected);
        assert_eq!(split_words("'open"), None);
    }
}
