//! `irpipe run` and `irpipe compare`.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, ValueHint};
use irpipe_ir::{Code, Diagnostic, Module, Severity, interpret};

use super::{input, output};
use crate::render::{DiagnosticFormat, emit};

#[derive(Debug, Args)]
pub(crate) struct Run {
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
    diagnostics_format: DiagnosticFormat,
}

#[derive(Debug, Args)]
pub(crate) struct Compare {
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
    diagnostics_format: DiagnosticFormat,
}

/// Reads a valid module, or says what is wrong with it. Warnings are about LLVM's reading of it, and do not matter here.
fn load(path: &Path, format: DiagnosticFormat) -> Option<Module> {
    let (module, _) = input::parse(path, None, format)
        .map_err(|error| error.emit(format))
        .ok()??;
    let errors = Vec::from_iter(module.verify().into_iter().filter(Diagnostic::is_error));
    emit(&errors, format);
    errors.is_empty().then_some(module)
}

impl Run {
    pub(crate) fn run(&self) -> ExitCode {
        let format = self.diagnostics_format;
        let Some(module) = load(&self.file, format) else {
            return ExitCode::FAILURE;
        };
        let settings = interpret::Run::new()
            .entry(self.entry.strip_prefix('@').unwrap_or(&self.entry))
            .arguments(&self.arguments)
            .max_steps(self.max_steps)
            .max_memory((self.max_memory as usize).saturating_mul(1 << 20));
        match settings
            .run(&module, std::io::stdout(), std::io::stderr())
            .inspect(|finished| emit(finished.warnings(), format))
        {
            Ok(finished) => match finished
                .result()
                .map_or(Ok(()), |result| output::print(format!("{result}\n")))
            {
                Ok(()) => return ExitCode::from(finished.status() as u8),
                Err(error) => error.emit(format),
            },
            Err(error) => emit([&error], format),
        }
        ExitCode::FAILURE
    }
}

impl Compare {
    pub(crate) fn run(&self) -> ExitCode {
        let format = self.diagnostics_format;
        if let Err(error) = super::start_threads(self.jobs) {
            error.emit(format);
            return ExitCode::FAILURE;
        }
        let (Some(before), Some(after)) = (load(&self.before, format), load(&self.after, format))
        else {
            return ExitCode::FAILURE;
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
        let unmatched = before.functions().filter(|f| {
            after
                .find_global(f.name())
                .and_then(|other| after.function(other))
                .is_none()
        });
        let summary = match unmatched.count() {
            0 => comparison.to_string(),
            count => format!("{comparison}; {count} not defined in the second module"),
        };
        emit(
            [&Diagnostic::new(Severity::Note, Code::Behavior, summary)],
            format,
        );
        ExitCode::from(if comparison.differences().is_empty() {
            0
        } else {
            2
        })
    }
}
