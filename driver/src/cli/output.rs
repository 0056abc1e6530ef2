//! Writes the output so that a failed run costs nothing that was there.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use irpipe_ir::{FoldedHasher, Function};

use super::error::UsageError;

/// Has `produce` write to a file, or to stdout for `-`.
///
/// A regular file is replaced whole or not at all. A device, pipe or symbolic link is written through. A reader that
/// has gone away is no fault.
pub(crate) fn write(
    path: &Path,
    produce: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<(), UsageError> {
    let is_stdout = path == "-";
    let written = if is_stdout {
        stdout().and_then(|mut file| produce(&mut file))
    } else {
        write_file(path, produce)
    };
    match written {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(UsageError::cannot(
            "write",
            if is_stdout {
                Path::new("<stdout>")
            } else {
                path
            },
            cause,
        )),
        _ => Ok(()),
    }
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
    let rule = format!("==={:-<73}===\n", "");
    format!(
        "{rule}{:indent$}{title}\n{rule}",
        "",
        indent = (80 - title.len()) / 2
    )
}

/// A name as part of a file's name. Other bytes than letters, digits and `._-` become `%2F` and the like, and the end of
/// a long name becomes a hash.
pub(crate) fn file_name(name: &[u8]) -> String {
    const LONGEST: usize = 100;
    let spell = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"._-".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    match name.iter().map(spell).collect::<String>() {
        spelt if spelt.len() <= LONGEST => spelt,
        spelt => format!(
            "{}+{:016x}",
            &spelt[..LONGEST],
            BuildHasherDefault::<FoldedHasher>::default().hash_one(name)
        ),
    }
}

/// The [`file_name`] of a function, or `@7` for one without a name.
pub(crate) fn file_name_of(f: &Function) -> String {
    if f.name().is_empty() {
        f.display(f.as_global())
    } else {
        file_name(f.name())
    }
}

/// Stdout without the standard library's line buffer, which would search every batch for its last line break.
fn stdout() -> io::Result<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    handle.map(File::from)
}

fn write_file(path: &Path, produce: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let permissions = match fs::symlink_metadata(path) {
        // Opening it refuses a read-only file, which a rename would replace regardless.
        Ok(existing) if existing.is_file() => File::options()
            .write(true)
            .open(path)
            .map(|_| Some(existing.permissions()))?,
        Ok(_) => return produce(&mut File::create(path)?),
        Err(_) => None,
    };
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut draft = tempfile::Builder::new()
        .prefix(".irpipe-")
        .make_in(folder, |path| File::create_new(path))?;
    if let Some(permissions) = permissions {
        draft.as_file().set_permissions(permissions)?;
    }
    produce(draft.as_file_mut())?;
    draft.persist(path)?;
    Ok(())
}
