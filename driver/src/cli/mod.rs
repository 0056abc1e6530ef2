//! The command-line driver.

mod arguments;
mod bitcode;
mod check;
mod dot;
mod error;
mod failure;
mod html;
mod input;
mod interpret;
mod job;
mod new_pass;
mod optimize;
mod output;
mod outside;
mod process;
mod reduce;
mod supervise;
mod watch;

use std::num::NonZero;
use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, FromArgMatches};
use indicatif::{ProgressBar, ProgressStyle};
use irpipe_passes::Registry;

use crate::DiagnosticFormat;
use arguments::{Arguments, Command};
pub(crate) use error::UsageError;

/// The exit status when a pass is at fault.
const PASS_AT_FAULT: u8 = 2;

/// Runs irpipe's command line, with every pass that is linked in, and returns the exit status.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     irpipe::main()
/// }
/// ```
pub fn main() -> ExitCode {
    let mut format = DiagnosticFormat::default();
    dispatch(&mut format).unwrap_or_else(|error| {
        error.emit(format);
        ExitCode::FAILURE
    })
}

/// Honours `-j`.
fn start_threads(jobs: Option<NonZero<u8>>) -> Result<(), UsageError> {
    let started = jobs.map_or(Ok(()), |jobs| crate::threads::configure(jobs.get().into()));
    started.map_err(|cause| UsageError::new(format!("cannot start threads: {cause}")))
}

/// The progress of testing behaviour, which draws itself only on a terminal.
fn testing_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("testing {msg} {wide_bar} {pos}/{len}")
        .expect("a valid template");
    ProgressBar::no_length().with_style(style)
}

/// Sets `format` as soon as the command line has been read.
fn dispatch(format: &mut DiagnosticFormat) -> Result<ExitCode, UsageError> {
    let mut definition = Arguments::command();
    let registry = Registry::linked()?;
    let words = arguments::respell(&definition, &Vec::from_iter(std::env::args_os()), |name| {
        registry.contains(name)
    })?;
    let matches = definition.try_get_matches_from_mut(words);
    let arguments = match matches.and_then(|matches| Arguments::from_arg_matches(&matches)) {
        Ok(arguments) => arguments,
        // clap takes a second file for a misplaced subcommand.
        Err(ref error)
            if error.kind() == ErrorKind::ArgumentConflict
                && let Some(word) = error.get(ContextKind::InvalidSubcommand) =>
        {
            return Err(UsageError::new(format!("unexpected argument `{word}`"))
                .with_help("irpipe reads one module, and writes to the file after `-o`; a subcommand comes first"));
        }
        Err(error) => {
            _ = error.print();
            // clap's own status for a bad command line is 2, which here means that a pass is at fault.
            return Ok(ExitCode::from(u8::from(error.use_stderr())));
        }
    };
    *format = match &arguments.command {
        Some(Command::Reduce(reduce)) => reduce.job.diagnostics_format,
        _ => arguments.optimize.job.diagnostics_format,
    };
    match arguments.command {
        None => return optimize::run(&arguments.optimize, registry),
        Some(Command::Check(check)) => return Ok(check.run()),
        Some(Command::Run(run)) => return Ok(run.run()),
        Some(Command::Compare(compare)) => return Ok(compare.run()),
        Some(Command::Reduce(reduce)) => return reduce.run(registry),
        Some(Command::NewPass(new_pass)) => new_pass::run(&new_pass, &registry)?,
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "irpipe", &mut script);
            output::print(script)?;
        }
        Some(Command::ManPage) => output::write("-".as_ref(), |file| {
            clap_mangen::Man::new(definition).render(file)
        })?,
    }
    Ok(ExitCode::SUCCESS)
}
