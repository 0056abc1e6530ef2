//! `irpipe link`: joins modules, as `llvm-link` does.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use irpipe_ir::{Diagnostic, Linker};

use crate::DiagnosticFormat;
use crate::os::{SUCCESS, UsageError, input, output};

#[derive(Debug, Args)]
pub(super) struct LinkCommand {
    /// The modules, as text or bitcode; `-` is stdin
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    files: Vec<PathBuf>,

    /// Where to write the result; a `.bc` file gets bitcode
    #[arg(short, value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    output: PathBuf,

    /// Accepted as by `llvm-link`; text is the default
    #[arg(short = 'S')]
    text: bool,

    /// How to write errors and warnings
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    pub(super) diagnostics_format: DiagnosticFormat,
}

impl LinkCommand {
    pub(super) fn run(&self) -> Result<u8, UsageError> {
        let mut linker = Linker::new();
        for path in &self.files {
            let input = input::parse(path, None)?;
            self.report(input.warnings)?;
            // A fault is reported in the file that has it, and not in the result.
            self.report(input.module.verify())?;
            let added = linker.add(&input.module);
            self.report(added.unwrap_or_else(|conflict| vec![conflict]))?;
        }
        let mut linked = linker.finish()?;
        linked.set_source_filename("irpipe link");
        self.report(
            linked
                .verify()
                .into_iter()
                .filter(Diagnostic::is_error)
                .collect(),
        )?;

        if output::has_bitcode_name(&self.output) && !self.text {
            output::write_bitcode(&self.output, &linked, self.diagnostics_format)?;
        } else {
            output::write_result(&self.output, |file| linked.write_to(file))?;
        }
        Ok(SUCCESS)
    }

    /// Shows warnings, and stops at errors.
    fn report(&self, diagnostics: Vec<Diagnostic>) -> Result<(), UsageError> {
        if diagnostics.iter().any(Diagnostic::is_error) {
            return Err(UsageError::invalid_input(&diagnostics));
        }
        crate::render::emit(&diagnostics, self.diagnostics_format);
        Ok(())
    }
}
