//! `not` for the lit tests: succeeds when the command that it runs exits with an error, and not by a signal.

use std::process::{Command, ExitCode};

fn main() -> std::io::Result<ExitCode> {
    let mut words = std::env::args_os().skip(1);
    let status = Command::new(words.next().unwrap_or_default())
        .args(words)
        .status()?;
    Ok(if status.code().is_some_and(|code| code != 0) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
