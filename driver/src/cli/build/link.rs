//! The linker that rustc calls under `irpipe cargo`. It compiles the objects that hold bitcode, and runs the real one.
//!
//! rustc hides what a linker says, or buries it under the whole command. So the messages and the exit status of the
//! passes go into files, from which the [wrapper](super::rustc) shows them.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use clap_lex::OsStrExt;
use serde::{Deserialize, Serialize};

use super::cargo::{Settings, from_json};
use super::codegen::CodeOptions;
use super::rustc::{OBJECT_ENDING, object_in};
use super::{hand_over, read, response_file, run_tool, word_from_bytes, write};
use crate::cli::{SUCCESS, UsageError, cleanup, output};

/// Holds the [`Link`].
pub(super) const LINK_VARIABLE: &str = "IRPIPE_CARGO_LINK";

/// What the wrapper tells the linker about one crate.
#[derive(Serialize, Deserialize)]
pub(super) struct Link {
    /// The one that the user has configured.
    pub linker: OsString,
    /// The root of the crate.
    pub source: OsString,
    pub options: CodeOptions,
    /// A folder that the wrapper removes.
    pub scratch: OsString,
}

/// Does the work if this is a call from rustc.
pub(super) fn stand_in(arguments: &[OsString]) -> Option<Result<u8, UsageError>> {
    let link = std::env::var(LINK_VARIABLE).ok()?;
    Some(from_json(&link).and_then(|link: Link| link.run(arguments)))
}

impl Link {
    fn messages_file(&self) -> PathBuf {
        Path::new(&self.scratch).join("messages")
    }

    /// It exists only after a failure, and holds the status as one byte.
    fn status_file(&self) -> PathBuf {
        Path::new(&self.scratch).join("status")
    }

    /// Shows what the passes have said during the link. Returns their exit status if they have failed.
    pub fn report(&self) -> Option<u8> {
        output::tell(&String::from_utf8_lossy(
            &fs::read(self.messages_file()).ok()?,
        ));
        fs::read(self.status_file()).ok()?.first().copied()
    }

    fn run(&self, given: &[OsString]) -> Result<u8, UsageError> {
        // rustc puts a command that is too long into a file.
        let file = given
            .iter()
            .find_map(|word| word.strip_prefix("@"))
            .map(Path::new);
        let mut arguments = match file {
            Some(file) => read_response_file(file)?,
            None => given.to_vec(),
        };
        let status = self.compile_objects(&arguments)?;
        if status != SUCCESS {
            // To rustc this must look like success, or it would add a report of its own.
            write(&self.status_file(), &[status])?;
            return Ok(SUCCESS);
        }
        // No bitcode is left, and a linker without LLVM's plugin would refuse the options for it.
        arguments.retain(|word| {
            !word
                .strip_prefix("-Wl,")
                .unwrap_or(word)
                .starts_with("-plugin-opt")
        });
        if file.is_some() {
            let file = Path::new(&self.scratch).join("arguments");
            write(&file, &response_file(&arguments))?;
            arguments = vec![OsString::from_iter(["@".as_ref(), file.as_os_str()])];
        }
        hand_over(
            Command::new(&self.linker)
                .args(arguments)
                .env_remove(LINK_VARIABLE),
        )
    }

    fn compile_objects(&self, arguments: &[OsString]) -> Result<u8, UsageError> {
        let settings = Settings::from_environment()?;
        let path = self.messages_file();
        let _adopted = Vec::from_iter(
            arguments
                .iter()
                .filter_map(|word| temporary_of_rustc(word.as_ref()))
                .map(cleanup::adopt),
        );
        for word in arguments {
            let Some(object) = object_in(Path::new(word), self)? else {
                continue;
            };
            let messages = File::options().create(true).append(true).open(&path);
            let messages = messages.map_err(|cause| UsageError::cannot("write", &path, cause))?;
            let status = run_tool(settings.command_for(&object)?.stderr(messages))?;
            if status != SUCCESS {
                return Ok(status);
            }
        }
        Ok(SUCCESS)
    }
}

/// The temporary file or folder of rustc that an argument names. rustc removes those after the link, but not on Ctrl-C.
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
