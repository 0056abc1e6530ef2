//! The command-line driver.

mod arguments;
mod bitcode;
mod check;
mod error;
mod input;
mod output;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};

use arguments::{Arguments, Command};
use error::UsageError;

/// Runs the `irpipe` command line with every pass that is linked in.
pub fn main() -> ExitCode {
    dispatch().unwrap_or_else(|error| {
        anstream::eprintln!("error: {}", error.message);
        if let Some(help) = error.help {
            anstream::eprintln!("  = help: {help}");
        }
        ExitCode::FAILURE
    })
}

fn dispatch() -> Result<ExitCode, UsageError> {
    let mut definition = Arguments::command();
    let words = arguments::respell(&definition, &Vec::from_iter(std::env::args_os()), |_| false)?;
    let matches = definition.try_get_matches_from_mut(words);
    let arguments = match matches.and_then(|matches| Arguments::from_arg_matches(&matches)) {
        Ok(arguments) => arguments,
        Err(error) => {
            _ = error.print();
            // clap's own status for a bad command line is 2, which here means that a pass is at fault.
            return Ok(ExitCode::from(u8::from(error.use_stderr())));
        }
    };
    match arguments.command {
        None | Some(Command::NewPass(_)) => return Err(UsageError::new("the IR is not built yet")),
        Some(Command::Check(check)) => return Ok(check.run()),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "irpipe", &mut script);
            output::print(script)?;
        }
        Some(Command::ManPage) => output::write("-".as_ref(), |file| clap_mangen::Man::new(definition).render(file))?,
    }
    Ok(ExitCode::SUCCESS)
}
