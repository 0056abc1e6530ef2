//! Maps a large input in place of copying it. That is quicker, and the parser can give back each
//! part that it has read.
//!
//! Another program may change or cut a mapped file. So a mapping serves only an attempt that can be
//! dropped: whoever has used one asks [`Mapping::is_intact`] before showing or writing anything, and
//! otherwise starts again with a copy.
#![allow(
    unsafe_code,
    reason = "a mapping deals in raw memory, and needs a signal handler"
)]

use std::fs::{File, Metadata};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use irpipe_ir::Source;
use irpipe_ir::internal::mapped_source;

use super::SIZE_LIMIT;
use super::threads::LARGE_INPUT;

/// The addresses of the one mapping that a process may have. It is never unmapped.
static MAPPED: OnceLock<Range<usize>> = OnceLock::new();
/// Whether a part of it could not be read, and zeros have taken the place of the whole.
static IS_LOST: AtomicBool = AtomicBool::new(false);

pub(crate) struct Mapping {
    pub(crate) source: Arc<Source>,
    file: File,
    version: Version,
}

/// A file's size and the time of its last change.
type Version = (u64, i64, i64);

fn version(metadata: &Metadata) -> Version {
    (metadata.len(), metadata.ctime(), metadata.ctime_nsec())
}

impl Mapping {
    /// Gives nothing unless `path` is a large regular file that can be mapped. What is wrong with
    /// it is for whoever copies it to say.
    pub(crate) fn open(path: &Path) -> Option<Self> {
        // Opening a pipe could block, or take its data.
        if path == "-" || !path.is_file() {
            return None;
        }
        let file = File::open(path).ok()?;
        let metadata = file.metadata().ok()?;
        if !(LARGE_INPUT..=SIZE_LIMIT).contains(&metadata.len()) {
            return None;
        }
        let text = map(&file, metadata.len() as usize)?;
        Some(Self {
            source: mapped_source(&path.display().to_string(), text, evict),
            file,
            version: version(&metadata),
        })
    }

    /// Whether all that was read is what the file held when it was opened.
    pub(crate) fn is_intact(&self) -> bool {
        let now = self.file.metadata();
        !IS_LOST.load(SeqCst) && now.is_ok_and(|now| version(&now) == self.version)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        evict(self.source.text());
    }
}

fn map(file: &File, size: usize) -> Option<&'static [u8]> {
    if MAPPED.get().is_some() {
        return None;
    }
    let (access, sharing) = (libc::PROT_READ, libc::MAP_PRIVATE);
    // SAFETY: a new mapping overlaps nothing.
    let start = unsafe { libc::mmap(null_mut(), size, access, sharing, file.as_raw_fd(), 0) };
    if start == libc::MAP_FAILED {
        return None;
    }
    MAPPED.set(start.addr()..start.addr() + size).ok()?;
    catch_bus_errors()?;
    // SAFETY: the addresses stay readable for good, since `on_bus_error` replaces what the file no
    // longer has. The bytes may change under the reference, which no mapping can rule out. Only
    // code without `unsafe` reads them, and what it has made of such bytes is dropped.
    Some(unsafe { std::slice::from_raw_parts(start.cast(), size) })
}

/// `part` is a part of the mapping, and starts at a page.
fn evict(part: &[u8]) {
    // SAFETY: the pages have never been written to, so they come back as they were.
    unsafe {
        libc::madvise(
            part.as_ptr().cast_mut().cast(),
            part.len(),
            libc::MADV_DONTNEED,
        )
    };
}

fn catch_bus_errors() -> Option<()> {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the form that the flag asks for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_bus_error as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        (libc::sigaction(libc::SIGBUS, &action, null_mut()) == 0).then_some(())
    }
}

/// Reading past the end of a file that was cut raises this signal. The read is tried again when the
/// handler returns, and then finds a zero.
extern "C" fn on_bus_error(signal: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    let sharing = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    // SAFETY: the system passes a valid `info`. The new mapping covers just the old one, and these
    // are plain system calls, which a handler may make.
    unsafe {
        if let Some(mapped) = MAPPED.get()
            && mapped.contains(&(*info).si_addr().addr())
        {
            IS_LOST.store(true, SeqCst);
            let start = std::ptr::without_provenance_mut(mapped.start);
            if libc::mmap(start, mapped.len(), libc::PROT_READ, sharing, -1, 0) == start {
                return;
            }
        }
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
