//! Maps a large text in place of copying it, so that the parser can give back each part that it has
//! read.
//!
//! Another program may change or cut a mapped file, as it may one that LLVM reads. So a mapping
//! serves only a run that shows nothing before it [checks](Mapping::check), and whatever a change
//! leads to ends the run with one message:
//!
//! | The change | Leads to |
//! | --- | --- |
//! | The file is cut | `SIGBUS`, at the next read past its end |
//! | Definitions move after they were found | An error, or a panic in the parser |
//! | Any other | A newer time of modification. A writer's own mapping may delay that |
#![allow(
    unsafe_code,
    reason = "a mapping deals in raw memory, and needs a signal handler"
)]

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::{Arc, Once, OnceLock};
use std::time::SystemTime;

use irpipe_ir::Source;
use irpipe_ir::internal::mapped_source;

use super::threads::LARGE_INPUT;
use super::{SIZE_LIMIT, USER_AT_FAULT, UsageError, cleanup, input};
use crate::DiagnosticFormat;

/// The one file that a process may map. It is never unmapped, since a plugin may hold on to it.
static MAPPED: OnceLock<MappedFile> = OnceLock::new();

struct MappedFile {
    path: PathBuf,
    file: File,
    version: Version,
    addresses: Range<usize>,
    format: DiagnosticFormat,
}

/// A file's size, and when it was last written to.
type Version = (u64, SystemTime);

fn version_of(file: &File) -> Option<Version> {
    let metadata = file.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

impl MappedFile {
    fn has_changed(&self) -> bool {
        version_of(&self.file) != Some(self.version)
    }

    fn error(&self) -> UsageError {
        UsageError::cannot("read", &self.path, "it changed while it was being read")
            .with_help("run irpipe once the program that writes it has finished")
    }

    fn end_the_run(&self) -> ! {
        // Several threads may meet the change at once.
        static TOLD: Once = Once::new();
        TOLD.call_once(|| self.error().emit(self.format));
        cleanup::exit_without_waiting(USER_AT_FAULT)
    }
}

pub(crate) struct Mapping {
    pub(crate) source: Arc<Source>,
    mapped: &'static MappedFile,
}

impl Mapping {
    /// Gives nothing unless `path` is a large regular file of plain text that can be mapped. What
    /// is wrong with it is for whoever copies it to say.
    pub(crate) fn open(path: &Path, format: DiagnosticFormat) -> Option<Self> {
        // Opening a pipe could block, or take its data.
        if path == "-" || !path.is_file() || MAPPED.get().is_some() {
            return None;
        }
        let file = File::open(path).ok()?;
        let version @ (size, _) = version_of(&file)?;
        let mut start = [0; 4];
        file.read_exact_at(&mut start, 0).ok()?;
        if !(LARGE_INPUT..=SIZE_LIMIT).contains(&size) || !input::is_plain_text(&start) {
            return None;
        }

        let text = map(&file, size as usize)?;
        let Range { start, end } = text.as_ptr_range();
        let mapped = MAPPED.get_or_init(|| MappedFile {
            path: path.to_owned(),
            file,
            version,
            addresses: start.addr()..end.addr(),
            format,
        });
        catch_bus_errors()?;
        catch_panics(mapped);
        let source = mapped_source(&path.display().to_string(), text, evict);
        Some(Self { source, mapped })
    }

    /// Fails if the file has changed since it was opened.
    pub(crate) fn check(&self) -> Result<(), UsageError> {
        if self.mapped.has_changed() {
            return Err(self.mapped.error());
        }
        Ok(())
    }

    /// Gives back its memory, before the file is read again as a copy.
    pub(crate) fn abandon(self) {
        evict(self.source.text());
    }
}

fn map(file: &File, size: usize) -> Option<&'static [u8]> {
    let (access, sharing) = (libc::PROT_READ, libc::MAP_PRIVATE);
    // SAFETY: a new mapping overlaps nothing.
    let start = unsafe { libc::mmap(null_mut(), size, access, sharing, file.as_raw_fd(), 0) };
    // SAFETY: it is never unmapped. That its bytes stay the same is beyond any program that maps a
    // file, and is an accepted risk: the top of this file says what becomes of a change.
    (start != libc::MAP_FAILED).then(|| unsafe { std::slice::from_raw_parts(start.cast(), size) })
}

/// Gives back the memory of a part of the mapping, which starts at a page. A part of any other text
/// is left alone.
pub(crate) fn evict(part: &[u8]) {
    let start = part.as_ptr().cast_mut();
    if MAPPED
        .get()
        .is_some_and(|mapped| mapped.addresses.contains(&start.addr()))
    {
        // SAFETY: this process has not written to the pages, and the file supplies them again.
        unsafe { libc::madvise(start.cast(), part.len(), libc::MADV_DONTNEED) };
    }
}

fn catch_panics(mapped: &'static MappedFile) {
    let previous = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if mapped.has_changed() {
            mapped.end_the_run();
        }
        previous(panic);
    }));
}

fn catch_bus_errors() -> Option<()> {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the form that the flag asks
    // for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_bus_error as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        (libc::sigaction(libc::SIGBUS, &action, null_mut()) == 0).then_some(())
    }
}

/// A fault in the mapping comes from this thread's own read of the text. That is never inside the
/// allocator, so the handler may allocate.
extern "C" fn on_bus_error(signal: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the system passes a valid `info`.
    let address = unsafe { (*info).si_addr() }.addr();
    if let Some(mapped) = MAPPED.get()
        && mapped.addresses.contains(&address)
    {
        mapped.end_the_run();
    }
    _ = signal_hook::low_level::emulate_default_handler(signal);
}
