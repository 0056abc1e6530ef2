//! The library that `irpipe blame` preloads. It writes down facts, and irpipe explains them.
//!
//! | File | Job |
//! | --- | --- |
//! | `origins.rs` | Remembers the call stack that allocated each of LLVM's values. |
//! | `checkpoints.rs` | Stands before the functions that verify, print, write or compile. |
//! | `snapshot.rs` | Writes a module as it is in memory, for `src/external/blame/snapshot.rs`. |
//! | `llvm.rs`, `system.rs` | What those need of LLVM's C API and of the C library. |
//!
//! All of it is a boundary to C. It trusts a pointer exactly as far as the function of LLVM's that
//! the program has handed that pointer to.

mod checkpoints;
mod llvm;
mod origins;
mod snapshot;
mod system;

use std::path::PathBuf;
use std::sync::OnceLock;

/// Where the facts go. It is read at the start, since a program may clear its environment.
static FOLDER: OnceLock<PathBuf> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

extern "C" fn start() {
    if let Some(folder) = std::env::var_os("IRPIPE_BLAME_FOLDER") {
        _ = FOLDER.set(folder.into());
        origins::watch_allocations();
    }
}

/// A file in the folder that is this process's own.
fn own_file(suffix: &str) -> Option<PathBuf> {
    let name = format!("{}{suffix}", std::process::id());
    Some(FOLDER.get()?.join(name))
}
