//! The command-line driver: reads the flags, and hands over to the file of the subcommand.

mod alias;
mod behavior;
mod commands;
mod job;
mod levels;
mod plugin_flags;
mod progress;
mod reporting;
mod spelling;
mod watch;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, FromArgMatches};
use irpipe_passes::Registry;

use crate::DiagnosticFormat;
use crate::os::{SUCCESS, USER_AT_FAULT, UsageError, cleanup, memory};
use commands::Arguments;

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
        Ok(CommandLine::Done(status)) => return status.into(),
        Ok(CommandLine::Command(arguments, registry)) => {
            let format = arguments.diagnostics_format();
            memory::prepare_for_lack_of_memory(format);
            (format, arguments.run(registry))
        }
        Err(error) => (DiagnosticFormat::default(), Err(error)),
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        error.emit(format);
        USER_AT_FAULT
    }))
}

enum CommandLine {
    Command(Box<Arguments>, Registry),
    /// The exit status, after clap has printed the help or a complaint, or this process has stood
    /// in for another tool.
    Done(u8),
}

fn read_command_line() -> Result<CommandLine, UsageError> {
    let words: Vec<OsString> = std::env::args_os().collect();
    if let Some(outcome) = commands::stand_in(&words) {
        return outcome.map(CommandLine::Done);
    }
    let mut definition = Arguments::command();
    let registry = Registry::linked()?;
    let words = commands::complete_command_line(words)?;
    if words
        .get(1)
        .is_some_and(|word| definition.find_subcommand(word).is_some())
    {
        // The next steps look at the flags of the subcommand, which are defined only on demand.
        definition.build();
    }
    let words = plugin_flags::forward(&definition, words);
    let words = spelling::respell(&definition, &words, |name| registry.contains(name))?;
    let matches = definition.try_get_matches_from_mut(words);
    let error = match matches.and_then(|matches| Arguments::from_arg_matches(&matches)) {
        Ok(arguments) => return Ok(CommandLine::Command(Box::new(arguments), registry)),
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
    Ok(CommandLine::Done(if error.use_stderr() {
        USER_AT_FAULT
    } else {
        SUCCESS
    }))
}
