//! Memory, threads, files and processes.

#[cfg(feature = "allocator")]
pub(crate) mod allocator;
#[cfg(feature = "cli")]
pub(crate) mod bitcode;
#[cfg(feature = "cli")]
pub(crate) mod cleanup;
#[cfg(feature = "cli")]
mod error;
#[cfg(feature = "cli")]
pub(crate) mod foreground;
#[cfg(feature = "cli")]
pub(crate) mod input;
#[cfg(all(feature = "cli", target_os = "linux"))]
pub(crate) mod mapping;
#[cfg(feature = "cli")]
pub(crate) mod memory;
#[cfg(feature = "cli")]
pub(crate) mod output;
#[cfg(feature = "cli")]
pub(crate) mod process;
#[cfg(feature = "cli")]
pub(crate) mod shell;
pub(crate) mod threads;
#[cfg(feature = "backend")]
pub(crate) mod tools;

#[cfg(feature = "cli")]
pub(crate) use error::{PASS_AT_FAULT, SUCCESS, USER_AT_FAULT, UsageError};

/// The most bytes that a module may have. Offsets into its source are 32 bits wide.
#[cfg(feature = "cli")]
const SIZE_LIMIT: u64 = 2 << 30;
