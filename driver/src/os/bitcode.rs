//! Bitcode in and out. The library does both. Only a release that it does not know goes through
//! LLVM's own `llvm-dis` or `llvm-as`.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use irpipe_ir::internal::REFERENCE_RELEASE;
use irpipe_ir::{Code, Diagnostic, Module, Source};

use super::process::filter;
use super::{UsageError, tools};

/// The text of bitcode that the library has refused with `error`, if another release's tool may
/// read it.
pub(crate) fn disassemble(
    bitcode: &Source,
    error: &Diagnostic,
    release: Option<u32>,
) -> Result<Arc<Source>, UsageError> {
    let path = Path::new(bitcode.name());
    if error.code() != Code::ReleaseMismatch {
        return Err(UsageError::invalid_input(&[error
            .clone()
            .note(format!("the file is `{}`", path.display()))]));
    }
    let mut text = convert("llvm-dis", release, bitcode.text())
        .map_err(|cause| failure("read the bitcode in", path, error, &cause))?;
    // A ThinLTO summary is stale after any pass, so it is dropped, as by `opt`. Its entries come
    // last.
    if let Some(summary) = memchr::memmem::find(&text, b"\n^0 = ") {
        text.truncate(summary);
    }
    Ok(Source::new(bitcode.name(), text))
}

/// The module as bitcode for `path`, with notes on what was left out.
pub(crate) fn assemble(
    module: &Module,
    path: &Path,
) -> Result<(Vec<u8>, Vec<Diagnostic>), UsageError> {
    module.to_bitcode().or_else(|error| {
        if error.code() != Code::ReleaseMismatch || module.release() <= REFERENCE_RELEASE {
            return Err(UsageError::invalid_input(&[error]));
        }
        let bitcode = convert(
            "llvm-as",
            Some(module.release()),
            module.to_string().as_bytes(),
        )
        .map_err(|cause| failure("write bitcode to", path, &error, &cause))?;
        Ok((bitcode, Vec::new()))
    })
}

fn failure(action: &str, path: &Path, own_error: &Diagnostic, tool_error: &str) -> UsageError {
    UsageError::cannot(
        action,
        path,
        format!("{}, and {tool_error}", own_error.message()),
    )
    .with_help("install that release's tools, or use a `.ll` file, which needs none")
}

/// Runs one of LLVM's tools from stdin to stdout. The error says what went wrong with it.
fn convert(tool: &str, release: Option<u32>, input: &[u8]) -> Result<Vec<u8>, String> {
    let newest = *tools::RELEASES.end();
    let Some(found) = tools::find(&[tool], release.unwrap_or(newest)).next() else {
        return Err(format!("`{tool}` is not on the PATH"));
    };
    let program = found.program;
    let mut command = Command::new(&program);
    match filter(command.args(["-", "-o", "-"]), input, Duration::MAX) {
        Ok(finished) if finished.succeeded() => Ok(finished.stdout),
        Ok(finished) => Err(format!(
            "`{program}` failed: {}",
            finished.stderr.trim_end()
        )),
        Err(error) => Err(format!("`{program}` did not start: {error}")),
    }
}
