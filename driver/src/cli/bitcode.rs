//! Bitcode in and out, through LLVM's own `llvm-dis` and `llvm-as`.

use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};

use super::error::UsageError;

/// The releases that are looked for under names like `llvm-dis-22`.
const RELEASES: std::ops::RangeInclusive<u32> = 15..=30;

pub(crate) fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b")
}

pub(crate) fn disassemble(bitcode: &[u8], path: &Path, release: Option<u32>) -> Result<Vec<u8>, UsageError> {
    convert("llvm-dis", release, bitcode, "read the bitcode in", path)
}

pub(crate) fn assemble(text: &[u8], path: &Path, release: u32) -> Result<Vec<u8>, UsageError> {
    convert("llvm-as", Some(release), text, "write bitcode to", path)
}

/// Runs the tool of the given release, else the newest. The bare name comes last, as it is often an old one.
fn convert(tool: &str, release: Option<u32>, input: &[u8], action: &str, path: &Path) -> Result<Vec<u8>, UsageError> {
    let versioned = release.into_iter().chain(RELEASES.rev()).map(|release| format!("{tool}-{release}"));
    for program in versioned.chain([tool.to_owned()]) {
        let cause = match filter(Command::new(&program).args(["-", "-o", "-"]), input) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            Err(error) => format!("`{program}` did not start: {error}"),
            Ok(output) if output.status.success() => return Ok(output.stdout),
            Ok(output) => format!("`{program}` failed: {}", String::from_utf8_lossy(&output.stderr).trim_end()),
        };
        return Err(UsageError::cannot(action, path, cause));
    }
    Err(UsageError::cannot(action, path, format!("`{tool}` is not on the PATH"))
        .with_help("install LLVM's tools, or use a `.ll` file, which needs none"))
}

/// Runs a command with `input` on its stdin, and collects what it writes.
fn filter(command: &mut Command, input: &[u8]) -> io::Result<Output> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let stdin = child.stdin.take();
    std::thread::scope(|scope| {
        // A child that stops reading says why in its status, so a failed write adds nothing.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
        child.wait_with_output()
    })
}
