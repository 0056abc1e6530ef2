//! Writes files so that a run costs nothing that was there.
//!
//! Two rules keep that promise. A regular file is replaced whole or not at all. And only `-o` may land on a file that
//! the run reads: every such file is entered with [`protect`], and [`write`] refuses it under any name or link.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use irpipe_ir::{FoldedHasher, Function};
use same_file::Handle;

use super::{UsageError, cleanup};

/// The regular files that this run reads.
static INPUTS: Mutex<Vec<Handle>> = Mutex::new(Vec::new());

/// The identity of a regular file. Opening anything else, such as a pipe, could block or take its data.
fn identify(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok())?
}

/// Notes that the run reads this file, or for `-` the file that is behind stdin.
pub(super) fn protect(path: &Path) {
    let handle = if path == "-" {
        Handle::stdin().ok()
    } else {
        identify(path)
    };
    INPUTS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .extend(handle);
}

pub(super) fn is_input(path: &Path) -> bool {
    let inputs = INPUTS.lock().unwrap_or_else(PoisonError::into_inner);
    path != "-" && identify(path).is_some_and(|file| inputs.contains(&file))
}

pub(super) fn refuse_input(path: &Path) -> Result<(), UsageError> {
    if is_input(path) {
        return Err(
            UsageError::cannot("write", path, "it is an input of this run")
                .with_help("choose another name; only `-o` may replace an input"),
        );
    }
    Ok(())
}

/// Whether writing to the second path would replace a regular file that was written to the first.
pub(super) fn is_same_file(first: &Path, second: &Path) -> bool {
    if first == "-" || second == "-" {
        return false;
    }
    if first.exists() {
        return identify(first).is_some_and(|file| Some(file) == identify(second));
    }
    std::path::absolute(first).ok() == std::path::absolute(second).ok()
}

/// Has `produce` write to a file that is no input of the run, or to stdout for `-`.
pub(super) fn write(
    path: &Path,
    produce: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<(), UsageError> {
    refuse_input(path)?;
    write_result(path, produce)
}

/// As [`write`], for the file that `-o` names, which may be an input.
///
/// A device, pipe or symbolic link is written through. A reader that has gone away is no fault.
pub(super) fn write_result(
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

fn write_file(path: &Path, produce: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Err(_) => replace(path, produce),
        Ok(existing) if existing.is_file() => {
            // Opening it refuses a read-only file, which a rename would replace regardless.
            File::options().write(true).open(path)?;
            replace(path, |draft| {
                draft.set_permissions(existing.permissions())?;
                produce(draft)
            })
        }
        // Writing through a link empties the file first, and a failure after that would lose the input.
        Ok(_) if is_input(path) => write_file(&path.canonicalize()?, produce),
        Ok(_) => produce(&mut File::create(path)?),
    }
}

/// Writes a draft beside `path`, and renames it once it is complete. A link at `path` is replaced, not followed.
pub(super) fn replace(
    path: &Path,
    produce: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let mut draft = cleanup::temporary_file(path.parent().unwrap_or(Path::new("")))?;
    produce(draft.inner.as_file_mut())?;
    draft.inner.persist(path)?;
    Ok(())
}

/// Stdout without the standard library's line buffer, which would search every batch for its last line break.
fn stdout() -> io::Result<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    handle.map(File::from)
}

/// Writes text to stdout.
pub(super) fn print(text: impl AsRef<[u8]>) -> Result<(), UsageError> {
    write(Path::new("-"), |file| file.write_all(text.as_ref()))
}

/// Writes text to stderr. If that is closed, there is nowhere to say so.
pub(super) fn tell(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

/// The heading of one of `opt`'s tables.
pub(super) fn banner(title: &str) -> String {
    const PAGE_WIDTH: usize = 80;
    let rule = format!("==={}===\n", "-".repeat(73));
    let indent = " ".repeat((PAGE_WIDTH - title.len()) / 2);
    format!("{rule}{indent}{title}\n{rule}")
}

/// A name as part of a file's name. Other bytes than letters, digits and `._-` become `%2F` and the like, and the end of
/// a long name becomes a hash.
pub(super) fn file_name(name: &[u8]) -> String {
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
pub(super) fn file_name_of(f: &Function) -> String {
    if f.name().is_empty() {
        f.display(f.as_global())
    } else {
        file_name(f.name())
    }
}
