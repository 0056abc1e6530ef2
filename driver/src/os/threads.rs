//! Sizes the pool that parsing, passes, verification and printing share.

use std::error::Error;
use std::num::NonZero;

use rayon::{ThreadPoolBuildError, ThreadPoolBuilder};

/// The size in bytes from which an input is shared among threads.
pub(crate) const LARGE_INPUT: u64 = 64 << 10;

/// Starts the pool, unless it runs already. Without a count there is one thread for each core.
///
/// The calling thread is one of them, so it works where it would only wait.
pub(crate) fn start(threads: Option<NonZero<usize>>) -> Result<(), ThreadPoolBuildError> {
    let builder = ThreadPoolBuilder::new().num_threads(threads.map_or(0, NonZero::get));
    match builder.use_current_thread().build_global() {
        // Only the system's refusal has a cause. The other errors say that there is a pool.
        Err(error) if error.source().is_some() => Err(error),
        _ => Ok(()),
    }
}
