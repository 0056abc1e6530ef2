//! Bitcode in and out, through LLVM's own `llvm-dis` and `llvm-as`.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::error::UsageError;
use super::process::{filter, with_llvm_tool};

pub(crate) fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b")
}

pub(crate) fn disassemble(
    bitcode: &[u8],
    path: &Path,
    release: Option<u32>,
) -> Result<Vec<u8>, UsageError> {
    convert("llvm-dis", release, bitcode, "read the bitcode in", path)
}

pub(crate) fn assemble(text: &[u8], path: &Path, release: u32) -> Result<Vec<u8>, UsageError> {
    convert("llvm-as", Some(release), text, "write bitcode to", path)
}

fn convert(
    tool: &str,
    release: Option<u32>,
    input: &[u8],
    action: &str,
    path: &Path,
) -> Result<Vec<u8>, UsageError> {
    let run = |program: &str| {
        filter(
            Command::new(program).args(["-", "-o", "-"]),
            input,
            Duration::MAX,
        )
    };
    let cause = match with_llvm_tool(tool, release, run) {
        Some((_, Ok(finished))) if finished.status.is_some_and(|status| status.success()) => {
            return Ok(finished.stdout);
        }
        Some((program, Ok(finished))) => {
            format!("`{program}` failed: {}", finished.stderr.trim_end())
        }
        Some((program, Err(error))) => format!("`{program}` did not start: {error}"),
        None => {
            return Err(
                UsageError::cannot(action, path, format!("`{tool}` is not on the PATH"))
                    .with_help("install LLVM's tools, or use a `.ll` file, which needs none"),
            );
        }
    };
    Err(UsageError::cannot(action, path, cause))
}
