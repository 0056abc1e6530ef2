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
    const ACTION: &str = "read the bitcode in";
    // Given several modules, `llvm-dis` writes each to a file of its own, and nothing to its output.
    if let count @ 2.. = count_modules(bitcode) {
        return Err(UsageError::cannot(
            ACTION,
            path,
            format!("it holds {count} modules, and irpipe reads one"),
        )
        .with_help(
            "compile with `-fno-split-lto-unit`, or take one out with `llvm-modextract -n 0`",
        ));
    }
    let mut text = convert("llvm-dis", release, bitcode, ACTION, path)?;
    // A ThinLTO summary is stale after any pass, so it is dropped, as by `opt`. Its entries come last.
    if let Some(summary) = memchr::memmem::find(&text, b"\n^0 = ") {
        text.truncate(summary);
    }
    Ok(text)
}

/// Walks the blocks at the top of a bitstream. Each starts with a word that holds its id, and a word with its length.
fn count_modules(bitcode: &[u8]) -> usize {
    const MAGIC: u32 = 0xdec0_4342;
    const WRAPPER_MAGIC: u32 = 0x0b17_c0de;
    const MODULE_BLOCK: u32 = 8;
    let word = |at: usize| Some(u32::from_le_bytes(*bitcode.get(at..)?.first_chunk()?));
    // The third word of Apple's wrapper says where the stream starts.
    let mut at = if word(0) == Some(WRAPPER_MAGIC) {
        word(8).unwrap_or(0) as usize
    } else {
        0
    };
    let mut modules = 0;
    while let (Some(header), Some(length)) = (word(at), word(at + 4)) {
        if header == MAGIC {
            at += 4;
            continue;
        }
        modules += usize::from(header >> 2 & 0xff == MODULE_BLOCK);
        at += 8 + 4 * length as usize;
    }
    modules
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
        Some((_, Ok(finished))) if finished.succeeded() => {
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
