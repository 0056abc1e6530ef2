//! Sizes the pool that parsing, passes, verification and printing share.

/// With one thread, that is the calling one and none is started. This works only before the pool's first use.
pub(crate) fn configure(threads: usize) -> Result<(), rayon::ThreadPoolBuildError> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads);
    if threads == 1 { builder.use_current_thread() } else { builder }.build_global()
}
