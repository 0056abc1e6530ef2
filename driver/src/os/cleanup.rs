//! Leaves no temporary file and no running child behind when the process ends early.
//!
//! Destructors do not run when a signal ends a process, or when memory runs out. So each temporary
//! file and each child is entered in a list for as long as it exists, and a thread that waits for
//! signals goes through that list before it lets the signal take its course. The thread starts with
//! the first entry, so a run that makes none pays nothing.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Something that must not outlive the process.
#[derive(Clone, PartialEq)]
enum Leftover {
    File(PathBuf),
    Folder(PathBuf),
    /// A child, by its process id, with all the processes that it has started.
    ProcessGroup(u32),
}

static LEFTOVERS: Mutex<Vec<Leftover>> = Mutex::new(Vec::new());
static IS_EXIT_DEFERRED: AtomicBool = AtomicBool::new(false);

fn leftovers() -> MutexGuard<'static, Vec<Leftover>> {
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps an entry in the list until it is dropped.
pub(crate) struct Tracked<T> {
    // Fields drop in order, so a temporary file is gone before its entry is.
    pub(crate) inner: T,
    _guard: ListGuard,
}

struct ListGuard(Leftover);

impl Drop for ListGuard {
    fn drop(&mut self) {
        leftovers().retain(|leftover| *leftover != self.0);
    }
}

/// Makes something and enters it in one step, so that no signal falls between the two.
fn track<T>(
    make: impl FnOnce() -> io::Result<T>,
    describe: impl FnOnce(&T) -> Leftover,
) -> io::Result<Tracked<T>> {
    #[cfg(unix)]
    signals::watch()?;
    let mut leftovers = leftovers();
    let inner = make()?;
    let leftover = describe(&inner);
    leftovers.push(leftover.clone());
    Ok(Tracked {
        inner,
        _guard: ListGuard(leftover),
    })
}

/// A new hidden file in `folder`, with the permissions that any new file would get.
pub(crate) fn temporary_file(folder: &Path) -> io::Result<Tracked<tempfile::NamedTempFile>> {
    let make = || {
        tempfile::Builder::new()
            .prefix(".irpipe-")
            .make_in(folder, |path| std::fs::File::create_new(path))
    };
    track(make, |file| Leftover::File(file.path().to_owned()))
}

/// A new folder among the system's temporary files.
pub(crate) fn temporary_folder() -> io::Result<Tracked<tempfile::TempDir>> {
    let make = || tempfile::Builder::new().prefix("irpipe-").tempdir();
    track(make, |folder| Leftover::Folder(folder.path().to_owned()))
}

/// Takes on a file or folder that another program has made, and would leave behind if a signal
/// ended both.
pub(crate) fn adopt(path: &Path) -> io::Result<Tracked<()>> {
    let leftover = if path.is_dir() {
        Leftover::Folder
    } else {
        Leftover::File
    };
    track(|| Ok(()), |()| leftover(path.to_owned()))
}

/// Starts a child in a process group of its own, so that [`kill`] reaches what a script has started
/// too.
pub(crate) fn spawn(command: &mut Command) -> io::Result<Tracked<Child>> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    track(
        || command.spawn(),
        |child| Leftover::ProcessGroup(child.id()),
    )
}

/// Ends a child of [`spawn`], and its own children.
pub(crate) fn kill(child: &mut Child) -> io::Result<()> {
    #[cfg(unix)]
    signals::kill_group(child.id());
    child.kill()?;
    child.wait().map(drop)
}

/// Makes a write past `ulimit -f` fail as on a full disk, where a signal would end the process.
pub(crate) fn survive_file_size_limit() {
    #[cfg(unix)]
    signals::catch_file_size_limit();
}

/// From now on SIGINT and SIGTERM only end the children. The caller watches for them, and ends the
/// process itself.
pub(crate) fn defer_exit() {
    IS_EXIT_DEFERRED.store(true, Ordering::Relaxed);
}

/// Ends the process without unwinding, and leaves nothing behind.
pub(crate) fn exit(status: u8) -> ! {
    // The lock is held to the end, so that no other thread makes anything new.
    let leftovers = leftovers();
    remove_all(&leftovers);
    std::process::exit(status.into())
}

/// As [`exit`], for the allocator, whose caller may hold the lock already.
pub(crate) fn exit_without_waiting(status: u8) -> ! {
    let leftovers = LEFTOVERS.try_lock();
    if let Ok(leftovers) = &leftovers {
        remove_all(leftovers);
    }
    signal_hook::low_level::exit(status.into())
}

/// Goes from the newest to the oldest, so that a child has stopped before the folder that it writes
/// to goes.
fn remove_all(leftovers: &[Leftover]) {
    for leftover in leftovers.iter().rev() {
        // The process is ending, and nothing can be done about a failure.
        match leftover {
            Leftover::File(path) => _ = std::fs::remove_file(path),
            Leftover::Folder(path) => _ = std::fs::remove_dir_all(path),
            #[cfg(unix)]
            Leftover::ProcessGroup(leader) => signals::stop_group(*leader),
            // A console sends Ctrl-C to every process that uses it.
            #[cfg(not(unix))]
            Leftover::ProcessGroup(_) => {}
        }
    }
}

#[cfg(unix)]
mod signals {
    use std::io;
    use std::sync::OnceLock;
    use std::sync::atomic::Ordering;
    use std::time::{Duration, Instant};

    use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
    use signal_hook::iterator::Signals;

    use super::{IS_EXIT_DEFERRED, Leftover, leftovers, remove_all};

    /// How long a child gets to remove its own half-written files.
    const GRACE: Duration = Duration::from_millis(200);

    /// Starts the thread that waits for signals, unless it runs already.
    pub(crate) fn watch() -> io::Result<()> {
        static STARTED: OnceLock<Result<(), io::ErrorKind>> = OnceLock::new();
        let started = STARTED.get_or_init(|| start().map_err(|error| error.kind()));
        Ok((*started)?)
    }

    fn start() -> io::Result<()> {
        let fatal = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
        let mut signals = Signals::new(fatal.into_iter().filter(|&signal| !is_ignored(signal)))?;
        std::thread::Builder::new().spawn(move || signals.forever().for_each(handle))?;
        Ok(())
    }

    /// A handler is not handed on to children, as ignoring the signal would be.
    pub(crate) fn catch_file_size_limit() {
        if !is_ignored(SIGXFSZ) {
            // This fails only for a signal that cannot be caught.
            _ = signal_hook::flag::register(SIGXFSZ, Default::default());
        }
    }

    fn handle(signal: i32) {
        // While this lock is held, no other thread can report a child that was stopped here as one
        // that crashed.
        let leftovers = leftovers();
        if IS_EXIT_DEFERRED.load(Ordering::Relaxed) && matches!(signal, SIGINT | SIGTERM) {
            for leftover in leftovers.iter() {
                if let Leftover::ProcessGroup(leader) = leftover {
                    stop_group(*leader);
                }
            }
            return;
        }
        remove_all(&leftovers);
        _ = signal_hook::low_level::emulate_default_handler(signal);
    }

    /// Whether the parent asked for this signal to be ignored, as `nohup` does. A handler would
    /// undo that.
    #[allow(
        unsafe_code,
        reason = "no safe library call reads the action of a signal"
    )]
    fn is_ignored(signal: i32) -> bool {
        // SAFETY: all zeros is a valid `sigaction`, and without a new action the call only reads
        // the present one.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action) == 0
                && action.sa_sigaction == libc::SIG_IGN
        }
    }

    fn group(leader: u32) -> Option<Pid> {
        Pid::from_raw(leader.try_into().ok()?)
    }

    /// Asks a group to end, and kills what is left of it after [`GRACE`].
    pub(crate) fn stop_group(leader: u32) {
        let Some(group) = group(leader) else { return };
        _ = kill_process_group(group, Signal::TERM);
        // Only a parent can wait for a process, and these are mostly grandchildren.
        let asked = Instant::now();
        while test_kill_process_group(group).is_ok() && asked.elapsed() < GRACE {
            std::thread::sleep(GRACE / 50);
        }
        kill_group(leader);
    }

    pub(crate) fn kill_group(leader: u32) {
        if let Some(group) = group(leader) {
            // This fails only if the group has ended by itself.
            _ = kill_process_group(group, Signal::KILL);
        }
    }
}
