//! Spreading work over the current `rayon` pool, which is left alone for a small job: starting its threads would take
//! longer than the job.

use rayon::prelude::*;

/// The size of source from which threads pay.
pub(crate) const LARGE_SOURCE: usize = 64 << 10;

impl crate::Module {
    /// Whether work on the whole module is worth spreading.
    pub(crate) fn is_large(&self) -> bool {
        self.source.as_ref().is_some_and(|source| source.text.len() >= LARGE_SOURCE) || self.globals.capacity() > 1000
    }
}

/// The results, in the order of the items.
pub(crate) fn map<T: Sync, R: Send>(items: &[T], is_large: bool, work: impl Fn(&T) -> R + Sync + Send) -> Vec<R> {
    if is_large { items.par_iter().map(work).collect() } else { items.iter().map(work).collect() }
}
