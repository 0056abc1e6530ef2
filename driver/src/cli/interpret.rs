//! `irpipe run` and `irpipe compare`.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use irpipe_ir::{Code, Diagnostic, Module, Severity, interpret};

use super::{PASS_AT_FAULT, SUCCESS, USER_AT_FAULT, UsageError, input, output};
use crate::render::{DiagnosticFormat, emit};

#[derive(Debug, Args)]
pub(super) struct RunCommand {
    /// The module; `-` is stdin
    #[arg(value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    file: PathBuf,

    /// For `main`, its command line; for another function, a number, `null` or a string for each parameter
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

    /// How messages are written to stderr
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    pub(super) diagnostics_format: DiagnosticFormat,
}

#[derive(Debug, Args)]
pub(super) struct CompareCommand {
    /// The module that is taken to be right
    #[arg(value_name = "BEFORE", value_hint = ValueHint::FilePath)]
    before: PathBuf,

    /// The module that must behave as that one does
    #[arg(value_name = "AFTER", value_hint = ValueHint::FilePath)]
    after: PathBuf,

    /// Chooses the inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// The number of threads [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<u8>>,

    /// How messages are written to stderr
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    pub(super) diagnostics_format: DiagnosticFormat,
}

/// Reads a valid module. Warnings are about LLVM's reading of it, and do not matter here.
fn load(path: &Path) -> Result<Module, UsageError> {
    let module = input::parse(path, None)?.module;
    let mut errors = module.verify();
    errors.retain(Diagnostic::is_error);
    if errors.is_empty() {
        Ok(module)
    } else {
        Err(UsageError::invalid_input(&errors))
    }
}

impl RunCommand {
    /// Returns the program's own exit status.
    pub(super) fn run(&self) -> Result<u8, UsageError> {
        const MEBIBYTE: usize = 1 << 20;
        let module = load(&self.file)?;
        let finished = interpret::Run::new()
            .entry(self.entry.strip_prefix('@').unwrap_or(&self.entry))
            .arguments(&self.arguments)
            .max_steps(self.max_steps)
            .max_memory((self.max_memory as usize).saturating_mul(MEBIBYTE))
            .run(&module, std::io::stdout(), std::io::stderr())
            .map_err(|error| UsageError::invalid_input(&[error]))?;
        emit(finished.warnings(), self.diagnostics_format);
        if let Some(result) = finished.result() {
            output::print(format!("{result}\n"))?;
        }
        Ok(finished.status() as u8)
    }
}

impl CompareCommand {
    pub(super) fn run(&self) -> Result<u8, UsageError> {
        let format = self.diagnostics_format;
        if self.jobs.is_some() {
            super::start_threads(self.jobs)?;
        }
        // The faults of both files are shown at once.
        let modules =
            [&self.before, &self.after].map(|path| load(path).map_err(|error| error.emit(format)));
        let [Ok(before), Ok(after)] = modules else {
            return Ok(USER_AT_FAULT);
        };

        let bar = super::testing_bar().with_message("functions");
        let advance = |_, total| {
            bar.set_length(total as u64);
            bar.inc(1);
        };
        let comparison = interpret::Compare::new()
            .seed(self.seed)
            .progress(&advance)
            .run(&before, &after);
        bar.finish_and_clear();

        emit(comparison.differences(), format);
        let summary = match count_unmatched(&before, &after) {
            0 => comparison.to_string(),
            count => format!("{comparison}; {count} not defined in the second module"),
        };
        emit(
            [&Diagnostic::new(Severity::Note, Code::Behavior, summary)],
            format,
        );
        Ok(if comparison.differences().is_empty() {
            SUCCESS
        } else {
            PASS_AT_FAULT
        })
    }
}

/// How many functions of `before` have no body of the same name in `after`.
fn count_unmatched(before: &Module, after: &Module) -> usize {
    let namesake = |name| after.function(after.find_global(name)?);
    before
        .functions()
        .filter(|f| namesake(f.name().to_vec()).is_none())
        .count()
}
