//! The releases of LLVM at which the language changed in ways that several layers must know.

/// The oldest release that irpipe reads and writes.
pub(crate) const OLDEST: u32 = 15;
/// The newest release that irpipe knows.
pub(crate) const NEWEST: u32 = 23;
/// From here on a vector constant may be written as `splat (...)`.
pub(crate) const SPLATS: u32 = 18;
/// From here on debug records take the place of calls of `llvm.dbg.*`.
pub(crate) const DEBUG_RECORDS: u32 = 19;
/// From here on `inrange` gives a range of bytes, and no longer marks an index.
pub(crate) const BYTE_RANGES: u32 = 19;
/// From here on lifetime markers take no size, and masked loads and stores no alignment.
pub(crate) const FEWER_ARGUMENTS: u32 = 22;
