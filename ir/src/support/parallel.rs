//! The one scheduler, which reading, passes, checks and writing share.
//!
//! It spreads work over the current `rayon` pool, and leaves the pool alone for a small job:
//! starting its threads would take longer than the job. Each thread takes the next task until none
//! is left. A parallel iterator would deal them out in a few large parts, and leave a thread idle
//! while the last one finishes. Results always come in the order of the tasks.

use crate::support::intern::lock;
use std::cmp::Reverse;
use std::convert::Infallible;
use std::sync::Mutex;

/// Enough for the threads to end at about the same time.
const TASKS_PER_THREAD: usize = 64;

/// Keeps what threads write apart from what they read. A write takes its whole cache line from the
/// other cores.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct OwnCacheLine<T>(pub T);

/// Runs `work` on each task, and has the calling thread `deliver` the results as they become ready.
/// Each thread has a state of its own from `start`. An error drops the tasks that have not begun.
pub(crate) fn in_order<T, S, R: Send, E>(
    mut tasks: impl ExactSizeIterator<Item = T> + Send,
    is_large: bool,
    start: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> R + Sync,
    mut deliver: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let threads = thread_count(is_large).min(tasks.len());
    if threads <= 1 {
        let mut state = start();
        return tasks.try_for_each(|task| deliver(work(&mut state, task)));
    }

    let results = Mutex::new(Vec::from_iter((0..tasks.len()).map(|_| None)));
    let waiting = Mutex::new(Some(tasks.enumerate()));
    let run_next = |state: &mut S| {
        let (at, task) = lock(&waiting).as_mut()?.next()?;
        let result = work(state, task);
        lock(&results)[at] = Some(result);
        Some(())
    };
    let take_result = |at: usize| lock(&results).get_mut(at)?.take();
    let mut delivered = 0;
    let mut deliver_ready = || {
        while let Some(result) = take_result(delivered) {
            delivered += 1;
            deliver(result).inspect_err(|_| *lock(&waiting) = None)?;
        }
        Ok(())
    };

    rayon::in_place_scope(|scope| {
        for _ in 1..threads {
            scope.spawn(|_| {
                let mut state = start();
                while run_next(&mut state).is_some() {}
            });
        }
        let mut state = start();
        while run_next(&mut state).is_some() {
            deliver_ready()?;
        }
        Ok(())
    })?;
    deliver_ready()
}

fn thread_count(is_large: bool) -> usize {
    if is_large {
        rayon::current_num_threads()
    } else {
        1
    }
}

/// As [`in_order`], where delivering cannot fail.
pub(crate) fn for_each<T, S, R: Send>(
    tasks: impl ExactSizeIterator<Item = T> + Send,
    is_large: bool,
    start: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> R + Sync,
    mut deliver: impl FnMut(R),
) {
    let deliver = |result| {
        deliver(result);
        Ok::<(), Infallible>(())
    };
    let Ok(()) = in_order(tasks, is_large, start, work, deliver);
}

/// The result for each of many small items, which threads take several at a time.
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
    let mut results = Vec::with_capacity(items.len());
    map_into(items, is_large, start, work, |result| results.push(result));
    results
}

/// As [`map_with`], where the calling thread is handed each result while the others work on.
pub(crate) fn map_into<'i, T: Sync, S, R: Send>(
    items: &'i [T],
    is_large: bool,
    start: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &'i T) -> R + Sync,
    mut deliver: impl FnMut(R),
) {
    let task_count = thread_count(is_large) * TASKS_PER_THREAD;
    let tasks = items.chunks((items.len() / task_count).max(1));
    let map_part = |state: &mut S, part: &'i [T]| -> Vec<R> {
        part.iter().map(|item| work(state, item)).collect()
    };
    let deliver_part = |part: Vec<R>| part.into_iter().for_each(&mut deliver);
    for_each(tasks, is_large, start, map_part, deliver_part);
}

/// The result for each task, where the largest tasks are started first. One that came last would
/// leave the other threads idle.
pub fn map_largest_first<T: Send, S, R: Send>(
    tasks: Vec<T>,
    is_large: bool,
    size_of: impl Fn(&T) -> usize,
    start: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> R + Sync,
) -> Vec<R> {
    /// A task is among the largest if it is more than one part in so many of the whole. The others
    /// keep their order, which is that of their memory.
    const PARTS: usize = 64;
    let whole_size = tasks.iter().map(&size_of).sum::<usize>();
    let mut results = Vec::from_iter(tasks.iter().map(|_| None));
    let mut tasks = Vec::from_iter(tasks.into_iter().enumerate());
    if is_large {
        tasks.sort_by_cached_key(|(_, task)| Reverse(size_of(task).max(whole_size / PARTS)));
    }

    // Small tasks are taken several at a time, or threads would spend their time in the queue.
    let group_size = whole_size / (thread_count(is_large) * TASKS_PER_THREAD);
    let groups = into_batches(tasks, group_size, |(_, task)| size_of(task));
    let run_group = |state: &mut S, group: Vec<(usize, T)>| {
        Vec::from_iter(group.into_iter().map(|(at, task)| (at, work(state, task))))
    };
    for_each(groups.into_iter(), is_large, start, run_group, |group| {
        for (at, result) in group {
            results[at] = Some(result);
        }
    });
    results.into_iter().flatten().collect()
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

/// Cuts items into batches of at least `batch_size`, as `size_of` measures them. A batch is worth
/// handing to a thread, where one item may not be.
pub fn batches<T>(items: &[T], batch_size: usize, size_of: impl Fn(&T) -> usize) -> Vec<&[T]> {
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

/// As [`batches`], for items that are handed over.
fn into_batches<T>(items: Vec<T>, batch_size: usize, size_of: impl Fn(&T) -> usize) -> Vec<Vec<T>> {
    let lengths = Vec::from_iter(
        batches(&items, batch_size, size_of)
            .iter()
            .map(|it| it.len()),
    );
    let mut items = items.into_iter();
    let take_batch = |length| items.by_ref().take(length).collect();
    lengths.into_iter().map(take_batch).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_four_threads<R: Send>(work: impl FnOnce() -> R + Send) -> R {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build();
        pool.unwrap().install(work)
    }

    #[test]
    fn results_keep_the_order_of_the_tasks_whichever_starts_first() {
        let sizes = Vec::from_iter((0..500).map(|at| if at % 97 == 96 { 9000 } else { at }));
        let same = |(): &mut (), size| size;
        let results =
            on_four_threads(|| map_largest_first(sizes.clone(), true, |&size| size, || (), same));
        assert_eq!(results, sizes);
        assert_eq!(on_four_threads(|| map(&sizes, true, |&size| size)), sizes);
    }

    #[test]
    fn nothing_is_delivered_after_an_error() {
        let mut delivered = Vec::new();
        let deliver = |task| {
            delivered.push(task);
            if task == 2 { Err("full") } else { Ok(()) }
        };
        let outcome = on_four_threads(|| in_order(0..1000, true, || (), |(), task| task, deliver));
        assert_eq!(outcome, Err("full"));
        assert_eq!(delivered, [0, 1, 2]);
    }
}
