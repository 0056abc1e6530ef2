//! Spreading work over the current `rayon` pool, which is left alone for a small job: starting its
//! threads would take longer than the job.
//!
//! Each thread takes the next few items until none are left. A parallel iterator would deal them
//! out in a few large parts, and leave a thread idle while the last one finishes.

use crate::support::intern::lock;
use std::cmp::Reverse;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Cuts items into batches of at least `batch_size`, as `size_of` measures them. A batch is worth
/// handing to a thread, where one item may not be.
pub(crate) fn batches<T>(
    items: &[T],
    batch_size: usize,
    size_of: impl Fn(&T) -> usize,
) -> Vec<&[T]> {
    let mut batches = Vec::new();
    let mut start = 0;
    let mut filled = 0;
    for (at, item) in items.iter().enumerate() {
        filled += size_of(item);
        if filled >= batch_size || at + 1 == items.len() {
            batches.push(&items[start..=at]);
            start = at + 1;
            filled = 0;
        }
    }
    batches
}

/// Runs both, at once if the job is large.
pub(crate) fn join<A: Send, B: Send>(
    is_large: bool,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if is_large {
        rayon::join(first, second)
    } else {
        (first(), second())
    }
}

/// The results, in the order of the items.
pub fn map<'i, T: Sync, R: Send>(
    items: &'i [T],
    is_large: bool,
    work: impl Fn(&'i T) -> R + Sync,
) -> Vec<R> {
    map_with(items, is_large, || (), |(), item| work(item))
}

/// As [`map`], where each thread has a state of its own and meets its items in rising order.
pub(crate) fn map_with<'i, T: Sync, S, R: Send>(
    items: &'i [T],
    is_large: bool,
    start: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &'i T) -> R + Sync,
) -> Vec<R> {
    let threads = if is_large {
        rayon::current_num_threads().min(items.len())
    } else {
        1
    };
    if threads <= 1 {
        let mut state = start();
        return items.iter().map(|item| work(&mut state, item)).collect();
    }
    let size = (items.len() / (threads * 64)).max(1);
    let taken = AtomicUsize::new(0);
    let parts = Mutex::new(Vec::new());
    let share = || {
        let mut state = start();
        while let at = taken.fetch_add(1, Ordering::Relaxed)
            && let Some(part) = items.chunks(size).nth(at)
        {
            let results: Vec<R> = part.iter().map(|item| work(&mut state, item)).collect();
            lock(&parts).push((at, results));
        }
    };
    rayon::in_place_scope(|scope| {
        (1..threads).for_each(|_| scope.spawn(|_| share()));
        share();
    });
    let mut parts = std::mem::take(&mut *lock(&parts));
    let mut results = Vec::with_capacity(items.len());
    parts.sort_unstable_by_key(|part| part.0);
    parts.into_iter().for_each(|part| results.extend(part.1));
    results
}

/// As [`map_with`], where the largest items are started first. One that came last would leave the
/// other threads idle.
pub(crate) fn map_largest_first<'i, T: Sync, S, R: Send>(
    items: &'i [T],
    is_large: bool,
    size_of: impl Fn(&T) -> usize,
    start: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &'i T) -> R + Sync,
) -> Vec<R> {
    /// An item is among the largest if it is more than one part in so many of the whole. The others
    /// keep their order, which is that of their memory.
    const PARTS: usize = 256;
    let usual_limit = items.iter().map(&size_of).sum::<usize>() / PARTS;
    let mut order = Vec::from_iter(0..items.len());
    order.sort_by_cached_key(|&at| Reverse(size_of(&items[at]).max(usual_limit)));

    let results = map_with(&order, is_large, start, |state, &at| {
        work(state, &items[at])
    });
    let mut placed = Vec::from_iter(order.into_iter().zip(results));
    placed.sort_by_key(|&(at, _)| at);
    placed.into_iter().map(|(_, result)| result).collect()
}
