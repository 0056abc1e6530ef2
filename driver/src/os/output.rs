//! Writes files so that a run costs nothing that was there.
//!
//! Two rules keep that promise. A regular file is replaced whole or not at all. And only `-o` may
//! land on a file that the run reads: every such file is entered with [`protect`], and [`write`]
//! refuses it under any name or link.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use irpipe_ir::{FoldedHasher, Function, Module};
use same_file::Handle;

use super::{UsageError, bitcode, cleanup};
use crate::DiagnosticFormat;

/// The files that this run reads. They are not held open, as there may be thousands.
static INPUTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// The identity of a regular file, or for `-` of what is behind stdin. Opening anything else, such
/// as a pipe, could block or take its data.
fn identify(path: &Path) -> Option<Handle> {
    if path == "-" {
        return Handle::stdin().ok();
    }
    path.is_file().then(|| Handle::from_path(path).ok())?
}

/// Notes that the run reads this file, or for `-` the file that is behind stdin.
pub(crate) fn protect(path: &Path) {
    let mut inputs = INPUTS.lock().unwrap_or_else(PoisonError::into_inner);
    inputs.push(path.to_owned());
}

pub(crate) fn is_input(path: &Path) -> bool {
    if path == "-" {
        return false;
    }
    let Some(file) = identify(path) else {
        return false;
    };
    let inputs = INPUTS.lock().unwrap_or_else(PoisonError::into_inner);
    let mut files = inputs.iter().filter_map(|input| identify(input));
    files.any(|input| input == file)
}

pub(crate) fn refuse_input(path: &Path) -> Result<(), UsageError> {
    if is_input(path) {
        return Err(
            UsageError::cannot("write", path, "it is an input of this run")
                .with_help("choose another name; only `-o` may replace an input"),
        );
    }
    Ok(())
}

/// Whether writing to the second path would replace a regular file that was written to the first.
pub(crate) fn is_same_file(first: &Path, second: &Path) -> bool {
    if first == "-" || second == "-" {
        return false;
    }
    if first.exists() {
        return identify(first).is_some_and(|file| Some(file) == identify(second));
    }
    match (Target::of(first), Target::of(second)) {
        (Ok(Target::File(first)), Ok(Target::File(second))) => first == second,
        _ => false,
    }
}

/// Has `produce` write to a file that is no input of the run, or to stdout for `-`.
pub(crate) fn write(
    path: &Path,
    produce: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<(), UsageError> {
    refuse_input(path)?;
    write_result(path, produce)
}

/// As [`write`], for the file that `-o` names, which may be an input.
///
/// A symbolic link stays, and the file behind it is replaced. A device or pipe is written through,
/// and a reader that has gone away is no fault.
pub(crate) fn write_result(
    path: &Path,
    produce: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<(), UsageError> {
    let (name, written) = if path == "-" {
        (
            Path::new("<stdout>"),
            stdout().and_then(|mut file| produce(&mut file)),
        )
    } else {
        (path, write_file(path, produce))
    };
    match written {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(UsageError::cannot("write", name, cause))
        }
        _ => Ok(()),
    }
}

/// Whether a file's name asks for bitcode.
pub(crate) fn has_bitcode_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "bc")
}

/// Writes a module as bitcode to the file that `-o` names, and says what was left out.
pub(crate) fn write_bitcode(
    path: &Path,
    module: &Module,
    format: DiagnosticFormat,
) -> Result<(), UsageError> {
    let (bytes, notes) = bitcode::assemble(module, path)?;
    crate::render::emit(&notes, format);
    write_result(path, |file| file.write_all(&bytes))
}

/// What a path leads to, behind any symbolic links.
enum Target {
    /// A regular file or a free name, by its canonical path.
    File(PathBuf),
    /// A device, a pipe, or a file that the caller has opened, as for `/dev/stdout`.
    Stream,
}

impl Target {
    fn of(path: &Path) -> io::Result<Self> {
        /// Where the system lists the open files of a process, as links.
        const OPEN_FILES: [&str; 2] = ["/proc", "/dev/fd"];

        // This also refuses a loop of links.
        match fs::metadata(path) {
            Ok(existing) if !existing.is_file() => return Ok(Self::Stream),
            Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause),
            _ => {}
        }
        let path = std::path::absolute(path)?;
        let names_a_folder = path.to_string_lossy().ends_with(std::path::is_separator);
        let (Some(folder), Some(name), false) = (path.parent(), path.file_name(), names_a_folder)
        else {
            return Err(ErrorKind::NotFound.into());
        };
        let folder = folder.canonicalize()?;
        if OPEN_FILES.iter().any(|list| folder.starts_with(list)) {
            return Ok(Self::Stream);
        }
        // `canonicalize` cannot follow a link to a file that does not exist yet.
        match fs::read_link(&path) {
            Ok(next) => Self::of(&folder.join(next)),
            Err(_) => Ok(Self::File(folder.join(name))),
        }
    }
}

fn write_file(path: &Path, produce: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let Target::File(path) = Target::of(path)? else {
        // Whoever opened the stream has emptied it, unless its contents are to stay.
        return produce(&mut File::options().append(true).open(path)?);
    };
    // Opening it refuses a read-only file, which a rename would replace regardless.
    let old = match File::options().write(true).open(&path) {
        Ok(existing) => existing.metadata()?,
        Err(cause) if cause.kind() == ErrorKind::NotFound => return replace(&path, produce),
        Err(cause) => return Err(cause),
    };
    replace(&path, |draft| {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away, and anyone else keeps the new one.
            _ = fchown(&*draft, Some(old.uid()), Some(old.gid()));
        }
        draft.set_permissions(old.permissions())?;
        produce(draft)
    })
}

/// Writes a draft beside `path`, and renames it once it is complete. A link at `path` is replaced,
/// not followed.
pub(crate) fn replace(
    path: &Path,
    produce: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let mut draft = cleanup::temporary_file(path.parent().unwrap_or(Path::new("")))?;
    produce(draft.inner.as_file_mut())?;
    draft.inner.persist(path)?;
    Ok(())
}

/// Stdout without the standard library's line buffer, which would search every batch for its last
/// line break.
fn stdout() -> io::Result<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    handle.map(File::from)
}

/// Writes text to stdout.
pub(crate) fn print(text: impl AsRef<[u8]>) -> Result<(), UsageError> {
    write(Path::new("-"), |file| file.write_all(text.as_ref()))
}

/// Writes text to stderr. If that is closed, there is nowhere to say so.
pub(crate) fn tell(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

/// The heading of one of `opt`'s tables.
pub(crate) fn banner(title: &str) -> String {
    const PAGE_WIDTH: usize = 80;
    let rule = format!("==={}===\n", "-".repeat(73));
    let indent = " ".repeat((PAGE_WIDTH - title.len()) / 2);
    format!("{rule}{indent}{title}\n{rule}")
}

/// A name as part of a file's name. Other bytes than letters, digits and `._-` become `%2F` and the
/// like, and the end of a long name becomes a hash.
pub(crate) fn file_name(name: &[u8]) -> String {
    const LONGEST: usize = 100;
    let mut spelt = String::new();
    for &byte in name {
        if byte.is_ascii_alphanumeric() || b"._-".contains(&byte) {
            spelt.push(byte.into());
        } else {
            spelt += &format!("%{byte:02X}");
        }
    }
    if spelt.len() <= LONGEST {
        return spelt;
    }
    let hash = BuildHasherDefault::<FoldedHasher>::default().hash_one(name);
    format!("{}+{hash:016x}", &spelt[..LONGEST])
}

/// The [`file_name`] of a function, or `@7` for one without a name.
pub(crate) fn file_name_of(f: &Function) -> String {
    if f.name().is_empty() {
        f.display(f.as_global())
    } else {
        file_name(f.name())
    }
}
