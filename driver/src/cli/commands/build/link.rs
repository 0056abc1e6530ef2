//! The linker that rustc calls under `irpipe cargo`. It finishes the crate's objects, which hold
//! bitcode, and runs the real one.
//!
//! rustc buries a linker's failure under the whole command. So the exit status of the passes goes
//! into a file, from which the [wrapper](super::rustc) takes it.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap_lex::OsStrExt;

use super::archive::{Archive, Member};
use super::cargo::from_json;
use super::codegen::Product;
use super::lto::WholeProgram;
use super::objects::{Crate, OBJECT_ENDING};
use super::{Outcome, hand_over, read, response_file, status_of, word_from_bytes, write};
use crate::os::{SUCCESS, UsageError, cleanup, output};

/// Holds the [`Crate`].
pub(super) const LINK_VARIABLE: &str = "IRPIPE_CARGO_LINK";

/// Does the work if this is a call from rustc.
pub(super) fn stand_in(arguments: &[OsString]) -> Option<Result<u8, UsageError>> {
    let krate = std::env::var(LINK_VARIABLE).ok()?;
    Some(from_json(&krate).and_then(|krate| link(&krate, arguments)))
}

/// It exists only after a failure, and holds the status as one byte.
fn status_file(krate: &Crate) -> PathBuf {
    krate.scratch_file("status")
}

/// The exit status of the passes or a tool, if that has failed during the link.
pub(super) fn failure(krate: &Crate) -> Option<u8> {
    fs::read(status_file(krate)).ok()?.first().copied()
}

fn link(krate: &Crate, given: &[OsString]) -> Result<u8, UsageError> {
    // rustc puts a command that is too long into a file. Any other such file is the user's.
    let file = given
        .iter()
        .filter_map(|word| Some(Path::new(word.strip_prefix("@")?)))
        .find(|file| file.ends_with("linker-arguments"));
    let mut arguments = match file {
        Some(file) => read_response_file(file)?,
        None => given.to_vec(),
    };
    let status = status_of(finish_objects(krate, &mut arguments))?;
    if status != SUCCESS {
        // To rustc this must look like success, or it would add a report of its own.
        write(&status_file(krate), &[status])?;
        return Ok(SUCCESS);
    }
    if !krate.options.has_linker_lto {
        // No bitcode is left, and a linker without LLVM's plugin would refuse the options for it.
        arguments.retain(|word| {
            !word
                .strip_prefix("-Wl,")
                .unwrap_or(word)
                .starts_with("-plugin-opt")
        });
    }
    if file.is_some() {
        let file = krate.scratch_file("arguments");
        write(&file, &response_file(&arguments))?;
        arguments = vec![OsString::from_iter(["@".as_ref(), file.as_os_str()])];
    }
    hand_over(
        Command::new(&krate.linker)
            .args(arguments)
            .env_remove(LINK_VARIABLE),
    )
}

fn name_of(file: &OsString) -> String {
    let name = Path::new(file).file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

fn finish_objects(krate: &Crate, arguments: &mut Vec<OsString>) -> Outcome<()> {
    let _adopted = Vec::from_iter(
        arguments
            .iter()
            .filter_map(|word| temporary_of_rustc(word.as_ref()))
            .map(cleanup::adopt),
    );
    let is_own = |word: &OsString| krate.owns(&name_of(word));
    let mut objects = Vec::new();
    for file in arguments.iter().filter(|word| is_own(word)) {
        objects.push(Member::new(name_of(file), read(file.as_ref())?));
    }
    krate.finish(&mut objects)?;
    if krate.options.product == Product::WholeProgram {
        let mut program = WholeProgram::new(&objects)?;
        for word in arguments.iter_mut().filter(|word| !is_own(word)) {
            add_to_program(&mut program, word, krate)?;
        }
        objects = vec![krate.finish_program(program)?];
    }
    let object_for = |word: &OsString| objects.iter().find(|it| it.name == name_of(word));
    arguments.retain(|word| !is_own(word) || object_for(word).is_some());
    for word in arguments {
        if let Some(object) = object_for(word) {
            output::write_result(word.as_ref(), |file| file.write_all(&object.content))?;
        }
    }
    Ok(())
}

/// A Rust library gives its bitcode to the program, and the argument then names the rest of it.
fn add_to_program(
    program: &mut WholeProgram,
    argument: &mut OsString,
    krate: &Crate,
) -> Result<(), UsageError> {
    let path = Path::new(argument);
    let ending = path.extension().unwrap_or_default();
    if ending == "o" && path.is_file() {
        program.keep_for(&read(path)?);
    } else if ending == "rlib" && path.is_file() {
        let bytes = read(path)?;
        let mut library = Archive::parse(&bytes, path)?;
        let length = library.members.len();
        program.take_from(&mut library)?;
        if library.members.len() < length {
            let rest = krate.scratch_file(&name_of(argument));
            library.write(&rest)?;
            *argument = rest.into();
        }
    }
    Ok(())
}

/// The temporary file or folder of rustc that an argument names. rustc removes those after the
/// link, but not on Ctrl-C.
fn temporary_of_rustc(argument: &Path) -> Option<&Path> {
    let name = argument.file_name()?;
    if name.to_str()?.ends_with(OBJECT_ENDING) {
        return Some(argument);
    }
    let folder = argument.parent()?;
    (name == "symbols.o" && folder.file_name()?.starts_with("rustc")).then_some(folder)
}

/// rustc writes a word on each line, with a backslash before each space and backslash.
fn read_response_file(file: &Path) -> Result<Vec<OsString>, UsageError> {
    let text = read(file)?;
    let unescape = |line: &[u8]| {
        let mut bytes = line.iter().copied();
        let next = || {
            bytes.next().and_then(|byte| {
                if byte == b'\\' {
                    bytes.next()
                } else {
                    Some(byte)
                }
            })
        };
        word_from_bytes(std::iter::from_fn(next).collect())
    };
    Ok(text
        .trim_ascii_end()
        .split(|&byte| byte == b'\n')
        .map(unescape)
        .collect())
}
