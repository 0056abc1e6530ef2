//! `irpipe run`: interprets a program.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use irpipe_interpret as interpret;

use crate::os::{UsageError, input, output};
use crate::render::{DiagnosticFormat, emit};

#[derive(Debug, Args)]
pub(super) struct RunCommand {
    /// The module; `-` is stdin
    #[arg(value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    file: PathBuf,

    /// For `main`, its command line; for another function, a number, `null` or a string for each
    /// parameter
    #[arg(value_name = "ARGUMENT", allow_negative_numbers = true)]
    arguments: Vec<String>,

    /// The function to call; its result is printed
    #[arg(long, value_name = "FUNCTION", default_value = "main")]
    entry: String,

    /// Stop after about this many instructions
    #[arg(long, value_name = "N", default_value_t = 100_000_000)]
    max_steps: u64,

    /// Stop once the program has written this much of its memory
    #[arg(long, value_name = "MIB", default_value_t = 256)]
    max_memory: u32,

    /// Go on past a read of memory that was never written, as if it held zeros
    #[arg(long)]
    zero_unwritten: bool,

    /// How messages are written to stderr
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    pub(super) diagnostics_format: DiagnosticFormat,
}

impl RunCommand {
    /// Returns the program's own exit status.
    pub(super) fn run(&self) -> Result<u8, UsageError> {
        const MEBIBYTE: usize = 1 << 20;
        let module = input::parse_valid(&self.file)?;
        let finished = interpret::Run::new()
            .entry(self.entry.strip_prefix('@').unwrap_or(&self.entry))
            .arguments(&self.arguments)
            .max_steps(self.max_steps)
            .max_memory((self.max_memory as usize).saturating_mul(MEBIBYTE))
            .zero_unwritten(self.zero_unwritten)
            .run_with_input(
                &module,
                std::io::stdin(),
                std::io::stdout(),
                std::io::stderr(),
            )
            .map_err(|error| UsageError::invalid_input(&[error]))?;
        emit(finished.warnings(), self.diagnostics_format);
        if let Some(result) = finished.result() {
            output::print(format!("{result}\n"))?;
        }
        Ok(finished.status() as u8)
    }
}
