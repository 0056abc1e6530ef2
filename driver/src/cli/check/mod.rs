//! `irpipe check`: verifies and lints files, and explains a pasted log of LLVM's.

mod explain;
mod log;

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use irpipe_ir::{Diagnostic, Module, Severity, Source};

use super::levels::LevelArguments;
use super::{SUCCESS, USER_AT_FAULT, UsageError, input};
use crate::render::{self, DiagnosticFormat};

#[derive(Debug, Args)]
pub(super) struct CheckCommand {
    /// Modules, or logs that hold LLVM's complaint and a dump of the module; `-` is stdin
    #[arg(value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    files: Vec<PathBuf>,

    /// Exit with status 1 on warnings too
    #[arg(long)]
    deny_warnings: bool,

    #[command(flatten)]
    levels: LevelArguments,

    /// How messages are written to stderr
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    pub(super) diagnostics_format: DiagnosticFormat,

    /// The LLVM release that must read the files [default: the one that wrote each, else 22]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(15..100))]
    llvm_version: Option<u32>,
}

impl CheckCommand {
    /// Goes through all the files, whatever the earlier ones held.
    pub(super) fn run(&self) -> u8 {
        let is_fatal = |found: &Diagnostic| {
            found.is_error() || self.deny_warnings && found.severity() == Severity::Warning
        };
        let mut has_failed = false;
        for path in &self.files {
            match self.diagnose(path) {
                Ok(found) => {
                    let shown = found.into_iter().filter_map(|it| self.levels.apply(it));
                    let diagnostics = Vec::from_iter(shown);
                    render::emit(&diagnostics, self.diagnostics_format);
                    has_failed |= diagnostics.iter().any(is_fatal);
                }
                Err(error) => {
                    error.emit(self.diagnostics_format);
                    has_failed = true;
                }
            }
        }
        if has_failed { USER_AT_FAULT } else { SUCCESS }
    }

    fn diagnose(&self, path: &Path) -> Result<Vec<Diagnostic>, UsageError> {
        let source = input::read(path)?;
        if source.is_bitcode() {
            let input = input::parse_source(source, self.llvm_version)?;
            return Ok(examine(&input.module, input.warnings));
        }
        let errors = match Module::parse(source.clone(), self.llvm_version) {
            Ok((module, warnings)) => return Ok(examine(&module, warnings)),
            Err(errors) => errors,
        };
        let Some(log) = log::split(source.text()) else {
            return input::refuse_other_format(&source).map(|()| errors);
        };
        let (module, warnings) =
            match Module::parse(Source::new(source.name(), log.module), self.llvm_version) {
                Ok(parsed) => parsed,
                Err(errors) => return Ok(errors),
            };
        let mut found = examine(&module, warnings);
        // A dump that is itself invalid explains LLVM's complaint already.
        if !found.iter().any(Diagnostic::is_error) {
            let explanations = explain::Dump::new(&module, &source).explain(&log.complaints);
            found.splice(..0, explanations);
        }
        Ok(found)
    }
}

/// Lints guess at intent, which an error makes unclear, so they wait for a valid module.
fn examine(module: &Module, mut found: Vec<Diagnostic>) -> Vec<Diagnostic> {
    found.extend(module.verify());
    if !found.iter().any(Diagnostic::is_error) {
        found.extend(module.lint());
    }
    found
}
