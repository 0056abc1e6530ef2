//! Sizes the pool that parsing, passes, verification and printing share.

/// Zero threads means one for each core. The calling thread is one of them, so it works where it would only wait. This
/// has an effect only before the pool's first use.
pub(crate) fn configure(threads: usize) -> Result<(), rayon::ThreadPoolBuildError> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .use_current_thread()
        .build_global()
}
