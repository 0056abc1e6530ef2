//! The command-line driver: reads the flags, and hands over to the file of the subcommand.

mod arguments;
mod bisect;
mod bitcode;
mod build;
mod check;
mod cleanup;
mod dot;
mod error;
mod failure;
mod html;
mod input;
mod interpret;
mod job;
mod levels;
mod link;
mod new_pass;
mod opt;
mod optimize;
mod optnone;
mod output;
mod outside;
mod process;
mod reduce;
mod shell;
mod spelling;
mod stress;
mod supervise;
mod watch;

use std::ffi::OsString;
use std::num::NonZero;
use std::process::ExitCode;
use std::sync::OnceLock;

use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, FromArgMatches};
use indicatif::{ProgressBar, ProgressStyle};
use irpipe_ir::Severity;
use irpipe_passes::Registry;

use crate::DiagnosticFormat;
use crate::render::Message;
use arguments::{Arguments, Command};
pub(crate) use error::UsageError;

const SUCCESS: u8 = 0;
/// The exit status when the input or the command line is at fault.
const USER_AT_FAULT: u8 = 1;
/// The exit status when a pass is at fault, or `compare` has found a difference.
const PASS_AT_FAULT: u8 = 2;

/// Runs irpipe's command line, with every pass that is linked in, and returns the exit status.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     irpipe::main()
/// }
/// ```
pub fn main() -> ExitCode {
    cleanup::survive_file_size_limit();
    let (format, outcome) = match read_command_line() {
        Ok(Invocation::Done(status)) => return status.into(),
        Ok(Invocation::Command(arguments, registry)) => {
            let format = arguments.diagnostics_format();
            prepare_for_lack_of_memory(format);
            (format, dispatch(*arguments, registry))
        }
        Err(error) => (DiagnosticFormat::default(), Err(error)),
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        error.emit(format);
        USER_AT_FAULT
    }))
}

enum Invocation {
    Command(Box<Arguments>, Registry),
    /// The exit status, after clap has printed the help or a complaint, or this process has stood in for another tool.
    Done(u8),
}

fn read_command_line() -> Result<Invocation, UsageError> {
    let words: Vec<OsString> = std::env::args_os().collect();
    if let Some(outcome) = build::stand_in(&words) {
        return outcome.map(Invocation::Done);
    }
    let mut definition = Arguments::command();
    let registry = Registry::linked()?;
    let words = build::complete_command_line(words)?;
    let words = spelling::respell(&definition, &words, |name| registry.contains(name))?;
    let matches = definition.try_get_matches_from_mut(words);
    let error = match matches.and_then(|matches| Arguments::from_arg_matches(&matches)) {
        Ok(arguments) => return Ok(Invocation::Command(Box::new(arguments), registry)),
        Err(error) => error,
    };
    // clap takes a second file for a misplaced subcommand.
    if error.kind() == ErrorKind::ArgumentConflict
        && let Some(word) = error.get(ContextKind::InvalidSubcommand)
    {
        return Err(UsageError::new(format!("unexpected argument `{word}`"))
            .with_help("irpipe reads one module, and writes to the file after `-o`; a subcommand comes first"));
    }
    _ = error.print();
    // clap's own status for a bad command line is 2, which here means that a pass is at fault.
    Ok(Invocation::Done(if error.use_stderr() {
        USER_AT_FAULT
    } else {
        SUCCESS
    }))
}

fn dispatch(arguments: Arguments, registry: Registry) -> Result<u8, UsageError> {
    match arguments.command {
        None => arguments.optimize.run(registry),
        Some(Command::Check(check)) => Ok(check.run()),
        Some(Command::Run(run)) => run.run(),
        Some(Command::Compare(compare)) => compare.run(),
        Some(Command::Stress(stress)) => stress.run(registry),
        Some(Command::Reduce(reduce)) => reduce.run(registry),
        Some(Command::Bisect(bisect)) => bisect.run(registry),
        Some(Command::Link(link)) => link.run(),
        Some(Command::Cc(cc)) => cc.run(registry),
        Some(Command::Cargo(cargo)) => cargo.run(registry),
        Some(Command::NewPass(new_pass)) => new_pass.run(&registry),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "irpipe", &mut script);
            output::print(script)?;
            Ok(SUCCESS)
        }
        Some(Command::ManPage) => {
            let page = clap_mangen::Man::new(Arguments::command());
            output::write("-".as_ref(), |file| page.render(file))?;
            Ok(SUCCESS)
        }
    }
}

/// The line that says so, rendered while there is still memory to render it in.
static OUT_OF_MEMORY: OnceLock<String> = OnceLock::new();

/// Has the allocator end the run with one line and status 1, where Rust would abort.
fn prepare_for_lack_of_memory(format: DiagnosticFormat) {
    OUT_OF_MEMORY.get_or_init(|| Message::plain(Severity::Error, "out of memory").render(format));
    crate::allocator::on_exhaustion(exit_for_lack_of_memory);
}

pub(crate) extern "C" fn exit_for_lack_of_memory() -> ! {
    output::tell(OUT_OF_MEMORY.get().map_or("", String::as_str));
    cleanup::exit_without_waiting(USER_AT_FAULT)
}

/// Starts the threads, unless they run already. Without `jobs` there is one for each core.
fn start_threads(jobs: Option<NonZero<u8>>) -> Result<(), UsageError> {
    crate::threads::start(jobs.map(NonZero::from))
        .map_err(|cause| UsageError::new(format!("cannot start threads: {cause}")))
}

/// The progress of testing behaviour, which draws itself only on a terminal.
fn testing_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("testing {msg} {wide_bar} {pos}/{len}")
        .expect("a valid template");
    ProgressBar::no_length().with_style(style)
}
