//! The command line. This one definition also gives `--help`, the completions and the manual page.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, Parser, Subcommand, ValueHint};

use super::error::UsageError;
use crate::DiagnosticFormat;

const AFTER_HELP: &str = "\
As with opt, long flags take one dash or two: -passes=mem2reg is --passes=mem2reg.

Exit status: 0 on success, 1 if the input or the command line is at fault, 2 if a pass is.";

/// Runs passes over LLVM IR, verifying after each, and reports a mistake where it was made.
#[derive(Debug, Parser)]
#[command(name = "irpipe", version, after_help = AFTER_HELP)]
#[command(args_conflicts_with_subcommands = true, args_override_self = true)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    #[command(flatten)]
    pub(crate) optimize: Optimize,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Verify and lint files, or explain a pasted LLVM log
    Check(super::check::Check),
    /// Run a program, and stop at undefined behaviour
    Run(super::interpret::Run),
    /// Test that the functions of one module behave as those of another
    Compare(super::interpret::Compare),
    /// Shrink a module on which a pass fails, or which a test finds interesting
    Reduce(super::reduce::Reduce),
    /// Write a crate with a working pass, which builds as a plugin and as a driver
    NewPass(NewPass),
    /// Print a completion script for a shell
    Completions {
        /// The shell that will load the script
        shell: clap_complete::Shell,
    },
    /// Print the manual page, in roff
    ManPage,
}

/// What to run, on what, and how.
#[derive(Debug, Args)]
pub(crate) struct JobArguments {
    /// The module, as text or bitcode; `-` is stdin
    #[arg(value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    pub(crate) input: PathBuf,

    /// The passes to run, as in `mem2reg,alloca-copy<volatile>,dce`
    #[arg(
        short,
        long,
        value_name = "PIPELINE",
        default_value = "",
        hide_default_value = true
    )]
    pub(crate) passes: String,

    /// Load the passes of a plugin, or hand a C++ plugin to `opt<...>`; may be repeated
    #[arg(long, value_name = "LIBRARY", action = ArgAction::Append, value_hint = ValueHint::FilePath)]
    pub(crate) load_pass_plugin: Vec<PathBuf>,

    /// Transform functions that are marked `optnone` too
    #[arg(long)]
    pub(crate) ignore_optnone: bool,

    /// Run each changed function before and after each pass, and blame the pass for a difference
    #[arg(long)]
    pub(crate) check_behavior: bool,

    /// Chooses the inputs for -check-behavior
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(crate) seed: u64,

    /// The `opt` that runs `opt<...>` [default: the newest on the PATH]
    #[arg(long, value_name = "PROGRAM", value_hint = ValueHint::ExecutablePath)]
    pub(crate) opt_path: Option<PathBuf>,

    /// How long each `opt<...>` or `exec<...>` may take [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub(crate) pass_timeout: Option<Duration>,

    /// How messages are written to stderr
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    pub(crate) diagnostics_format: DiagnosticFormat,

    /// The LLVM release that must read the output [default: the one that wrote the input, else 22]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(15..100))]
    pub(crate) llvm_version: Option<u32>,

    /// The number of threads [default: one for each core, or none for a small file]
    #[arg(short, long, value_name = "N")]
    pub(crate) jobs: Option<NonZero<u8>>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or("give a number of seconds above 0")
}

/// The flags of the main job.
#[derive(Debug, Args)]
pub(crate) struct Optimize {
    #[command(flatten)]
    pub(crate) job: JobArguments,

    /// Where the result goes; a name that ends in `.bc` gets bitcode
    #[arg(short, value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    pub(crate) output: PathBuf,

    /// Write text, even to a `.bc` file
    #[arg(short = 'S')]
    pub(crate) text: bool,

    /// Write no module
    #[arg(long)]
    pub(crate) disable_output: bool,

    /// Verify after each pass, which is the default
    #[arg(long, overrides_with = "disable_verify")]
    verify_each: bool,

    /// Verify only where the pipeline says `verify`
    #[arg(long)]
    pub(crate) disable_verify: bool,

    /// Print what each pass counted
    #[arg(long)]
    pub(crate) stats: bool,

    /// Print the remarks of the passes whose name matches a regular expression
    #[arg(long, value_name = "PATTERN")]
    pub(crate) pass_remarks: Option<regex_lite::Regex>,

    /// List the passes and analyses, and exit
    #[arg(long)]
    pub(crate) print_passes: bool,

    /// Print the pipeline as it would run, and exit
    #[arg(long)]
    pub(crate) print_pipeline_passes: bool,

    /// Write a page that shows each function after each pass
    #[arg(long, value_name = "FILE.html", value_hint = ValueHint::FilePath)]
    pub(crate) report: Option<PathBuf>,

    #[command(flatten)]
    pub(super) watch: super::watch::Watch,

    #[command(flatten)]
    pub(super) failure_folder: super::failure::FailureFolder,
}

#[derive(Debug, Args)]
pub(crate) struct NewPass {
    /// The name of the pass, of the crate and of the new folder
    pub(crate) name: String,

    /// Depend on the irpipe checkout in this folder [default: the source of this binary]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, conflicts_with = "irpipe_git")]
    pub(crate) irpipe_path: Option<PathBuf>,

    /// Depend on the irpipe repository at this address
    #[arg(long, value_name = "URL", value_hint = ValueHint::Url)]
    pub(crate) irpipe_git: Option<String>,
}

/// Rewrites `opt`'s spellings as clap's: `-passes` becomes `--passes`, and `--S` becomes `-S`.
///
/// A pass that is given as a flag, as `opt` once took them, is an error that shows the command as it is written today.
pub(crate) fn respell(
    mut command: &clap::Command,
    words: &[OsString],
    is_pass: impl Fn(&str) -> bool,
) -> Result<Vec<OsString>, UsageError> {
    let mut respelt = words.to_vec();
    let mut old_passes = Vec::new();
    let mut positions = 1..words.len();
    while let Some(position) = positions.next() {
        let word = words[position].to_string_lossy();
        if word == "--" {
            break;
        }
        let Some(flag) = word
            .strip_prefix("--")
            .or(word.strip_prefix('-'))
            .filter(|flag| !flag.is_empty())
        else {
            command = command
                .find_subcommand(&*word)
                .filter(|_| position == 1)
                .unwrap_or(command);
            continue;
        };
        let name = flag.split('=').next().unwrap_or(flag);
        let is_short = name.len() == 1
            || name
                .strip_prefix('j')
                .is_some_and(|count| count.parse::<u32>().is_ok());
        let is_named = |argument: &&clap::Arg| {
            argument.get_long() == Some(name)
                || argument
                    .get_short()
                    .is_some_and(|short| name.chars().eq([short]))
        };
        match command.get_arguments().find(is_named) {
            Some(argument)
                if argument.get_action().takes_values()
                    && name == flag
                    && !argument.is_require_equals_set() =>
            {
                _ = positions.next()
            }
            None if is_pass(flag) => old_passes.push((position, flag.to_owned())),
            _ => {}
        }
        if !is_short && !word.starts_with("--") {
            respelt[position] = OsString::from_iter(["-".as_ref(), words[position].as_os_str()]);
        } else if is_short && word.starts_with("--") {
            respelt[position] = format!("-{flag}").into();
        }
    }
    if old_passes.is_empty() {
        Ok(respelt)
    } else {
        Err(old_syntax(words, &old_passes))
    }
}

fn old_syntax(words: &[OsString], old_passes: &[(usize, String)]) -> UsageError {
    let pipeline = old_passes
        .iter()
        .map(|(_, name)| name.as_str())
        .collect::<Vec<_>>()
        .join(",");
    let first = old_passes[0].0;
    let is_kept =
        |position| position == first || old_passes.iter().all(|(old, _)| *old != position);
    let spell = |position: usize| {
        if position == first {
            format!("-passes={pipeline}")
        } else {
            words[position].to_string_lossy().into_owned()
        }
    };
    let command = shell_command(
        (0..words.len())
            .filter(|&position| is_kept(position))
            .map(spell),
    );
    UsageError::new(format!(
        "`{}` is the old way to name a pass",
        words[first].display()
    ))
    .with_help(format!("write: {command}"))
}

/// A command as it is typed into a shell. Only what follows a flag's `=` is quoted, so that flags read as usual.
pub(crate) fn shell_command(words: impl Iterator<Item = String>) -> String {
    let is_flag = |text: &str| text.starts_with('-') && shell_words::quote(text) == text;
    let quote = |word: String| match word.split_once('=') {
        Some((flag, value)) if is_flag(flag) => format!("{flag}={}", shell_words::quote(value)),
        _ => shell_words::quote(&word).into_owned(),
    };
    words.map(quote).collect::<Vec<_>>().join(" ")
}
