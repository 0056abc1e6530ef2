//! Reads the input: text in any common encoding, or bitcode.

use std::fs::File;
use std::io::{self, Read};
use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use irpipe_ir::{Diagnostic, Module, Source};

use super::threads::{self, LARGE_INPUT};
use super::{SIZE_LIMIT, UsageError, bitcode};

/// Reads a file, or stdin for `-`.
pub(crate) fn read(path: &Path) -> Result<Arc<Source>, UsageError> {
    let is_stdin = path == "-";
    let name = if is_stdin { Path::new("<stdin>") } else { path };
    if !is_stdin && path.is_dir() {
        return Err(UsageError::cannot("read", path, "it is a folder")
            .with_help("name one `.ll` or `.bc` file"));
    }
    let text = if is_stdin {
        read_to_end(io::stdin().lock(), 0)
    } else {
        start_threads_for(path.metadata().map_or(0, |file| file.len()))?;
        read_file(path)
    };
    let text = text
        .map(decode)
        .map_err(|cause| UsageError::cannot("read", name, cause))?;
    // The size of what comes through a pipe is known only now.
    start_threads_for(text.len() as u64)?;
    Ok(Source::new(name.display().to_string(), text))
}

/// A module, with what it was read from and what the reader had to say.
pub(crate) struct Input {
    pub(crate) source: Arc<Source>,
    pub(crate) module: Module,
    pub(crate) warnings: Vec<Diagnostic>,
}

/// Reads a module from a file.
pub(crate) fn parse(path: &Path, release: Option<u32>) -> Result<Input, UsageError> {
    parse_source(read(path)?, release)
}

/// Reads a module from text or bitcode. `release` also picks the `llvm-dis` for an unknown
/// release's bitcode.
pub(crate) fn parse_source(source: Arc<Source>, release: Option<u32>) -> Result<Input, UsageError> {
    match Module::read(source.clone(), release) {
        Ok((module, warnings)) => Ok(Input {
            source,
            module,
            warnings,
        }),
        Err(errors) if source.is_bitcode() => {
            parse_source(bitcode::disassemble(&source, &errors[0], release)?, release)
        }
        Err(errors) => {
            refuse_other_format(&source)?;
            Err(UsageError::invalid_input(&errors))
        }
    }
}

/// Reads a valid module. Warnings are about LLVM's reading of it, and do not matter here.
pub(crate) fn parse_valid(path: &Path) -> Result<Module, UsageError> {
    let module = parse(path, None)?.module;
    let mut errors = module.verify();
    errors.retain(Diagnostic::is_error);
    if errors.is_empty() {
        Ok(module)
    } else {
        Err(UsageError::invalid_input(&errors))
    }
}

/// Starts the threads, unless they run already. Without `jobs` there is one for each core.
pub(crate) fn start_threads(jobs: Option<NonZero<u8>>) -> Result<(), UsageError> {
    threads::start(jobs.map(NonZero::from))
        .map_err(|cause| UsageError::new(format!("cannot start threads: {cause}")))
}

/// Starts the threads if an input of this size is worth sharing among them.
pub(crate) fn start_threads_for(size: u64) -> Result<(), UsageError> {
    if size >= LARGE_INPUT {
        start_threads(None)?;
    }
    Ok(())
}

/// The file is copied, so that messages quote what was read however it changes meanwhile.
fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size > SIZE_LIMIT {
        return Err(too_large());
    }
    #[cfg(unix)]
    if size >= LARGE_INPUT {
        return read_in_parallel(&file, size as usize);
    }
    read_to_end(file, size)
}

/// The first touch of memory costs as much as copying into it, and threads can share both.
#[cfg(unix)]
fn read_in_parallel(file: &File, size: usize) -> io::Result<Vec<u8>> {
    use irpipe_ir::internal::map_largest_first;
    use std::os::unix::fs::FileExt;
    const HUGE_PAGE: usize = 2 << 20;

    let mut bytes = vec![0; size];
    let parts = bytes.chunks_mut(HUGE_PAGE).zip((0..).step_by(HUGE_PAGE));
    let read_part = |(): &mut (), (part, offset)| file.read_exact_at(part, offset);
    let outcomes = map_largest_first(
        parts.collect(),
        true,
        |(part, _)| part.len(),
        || (),
        read_part,
    );
    match outcomes.into_iter().find_map(Result::err) {
        None => Ok(bytes),
        Some(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
            Err(io::Error::other("it was cut short while it was being read"))
        }
        Some(cause) => Err(cause),
    }
}

fn read_to_end(input: impl Read, expected_size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(expected_size as usize);
    if input.take(SIZE_LIMIT + 1).read_to_end(&mut bytes)? as u64 > SIZE_LIMIT {
        return Err(too_large());
    }
    Ok(bytes)
}

fn too_large() -> io::Error {
    io::Error::other("it is larger than the limit of 2 GiB")
}

/// Whether a file that starts so is text which [`read`] would leave as it is.
#[cfg(target_os = "linux")]
pub(super) fn is_plain_text(start: &[u8]) -> bool {
    Encoding::for_bom(start).is_none() && !Source::new("", start).is_bitcode()
}

/// Turns UTF-16 into UTF-8 and drops a byte order mark. Other bytes are left alone.
fn decode(mut bytes: Vec<u8>) -> Vec<u8> {
    const UTF_8_MARK: &[u8] = "\u{feff}".as_bytes();
    if let Some((encoding, _)) = Encoding::for_bom(&bytes)
        && encoding != UTF_8
    {
        bytes = encoding.decode(&bytes).0.into_owned().into_bytes();
    }
    if bytes.starts_with(UTF_8_MARK) {
        bytes.drain(..UTF_8_MARK.len());
    }
    bytes
}

/// Whether the text starts as ASCII does in a wide encoding: with at least as many zero bytes as
/// others, all printable.
fn has_wide_characters(text: &[u8]) -> bool {
    const SAMPLE: usize = 64;
    // The first bytes may be the byte order mark of UTF-32.
    let Some(sample) = text.get(4..text.len().min(SAMPLE) & !1) else {
        return false;
    };
    let letters = Vec::from_iter(sample.iter().filter(|&&byte| byte != 0));
    let is_printable = |byte: &&u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    !letters.is_empty() && letters.len() * 2 <= sample.len() + 1 && letters.iter().all(is_printable)
}

/// Says what an input that did not parse is, if it is plainly something other than IR.
pub(crate) fn refuse_other_format(source: &Source) -> Result<(), UsageError> {
    const CLANG: &str =
        "make IR of the source with `clang -S -emit-llvm -Xclang -disable-O0-optnone`";
    const RUSTC: &str = "make IR of the source with `rustc --emit=llvm-ir`";
    const ALIVE2: &str = "put the IR that Alive2 was given into one file, as functions `@src` and \
        `@tgt`, and run `irpipe compare` on that; a link to Compiler Explorer has it in its left pane";
    // ELF, Mach-O, COFF, PE, WebAssembly and archives.
    const BINARIES: [&[u8]; 6] = [
        b"\x7fELF",
        b"\xcf\xfa\xed\xfe",
        b"\x64\x86",
        b"MZ\x90",
        b"\0asm",
        b"!<arch>\n",
    ];
    const COMPRESSED: [(&[u8], &str, &str); 6] = [
        (b"\x1f\x8b", "gzip", "gzip -dc"),
        (b"\xfd7zXZ", "xz", "xz -dc"),
        (b"\x28\xb5\x2f\xfd", "zstd", "zstd -dc"),
        (b"BZh", "bzip2", "bzip2 -dc"),
        (b"\x04\x22\x4d\x18", "lz4", "lz4 -dc"),
        (b"PK\x03\x04", "zip", "unzip -p"),
    ];
    let name = source.name();
    let text = source.text();
    if let Some((_, format, command)) = COMPRESSED.iter().find(|row| text.starts_with(row.0)) {
        return Err(
            UsageError::new(format!("`{name}` is compressed with {format}")).with_help(format!(
                "unpack it, or pipe it in: `{command} FILE | irpipe ...`"
            )),
        );
    }
    if has_wide_characters(text) {
        let message = format!(
            "`{name}` is in UTF-32, or in UTF-16 with no byte order mark, which irpipe does not read"
        );
        return Err(UsageError::new(message).with_help(
            "save it as UTF-8, or convert it with `iconv -f UTF-16LE -t UTF-8` or the like",
        ));
    }
    let extension = Path::new(name)
        .extension()
        .and_then(|extension| extension.to_str());
    let (kind, help) = match extension {
        _ if BINARIES.iter().any(|magic| text.starts_with(magic)) => {
            ("an object file or program", CLANG)
        }
        Some("cpp" | "cc" | "cxx" | "hpp") => ("C++ source", CLANG),
        Some("rs") => ("Rust source", RUSTC),
        Some("c" | "h") => ("C source", CLANG),
        _ if text.trim_ascii_start().starts_with(b"#include") => ("C source", CLANG),
        _ if is_report_of_alive2(text) => ("a report of Alive2's, in its own notation", ALIVE2),
        _ => return Ok(()),
    };
    Err(UsageError::new(format!("`{name}` is {kind}, not LLVM IR")).with_help(help))
}

/// Alive2 puts a line with `=>` between two functions. A paste may be indented or quoted.
fn is_report_of_alive2(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text);
    let mut lines = text
        .lines()
        .map(|line| line.trim_start_matches(['>', ' ', '\t']).trim_end());
    let is_definition = |line: &str| line.starts_with("define ");
    lines.any(is_definition) && lines.any(|line| line == "=>") && lines.any(is_definition)
}
