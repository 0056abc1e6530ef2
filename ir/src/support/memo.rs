//! A dense table of facts that are worked out at most once, from many threads, and then read
//! without a lock.

use std::sync::OnceLock;

/// One optional fact for each number of an interning table.
pub(crate) struct Memo<T>(boxcar::Vec<OnceLock<T>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(boxcar::Vec::new())
    }
}

impl<T> Memo<T> {
    #[inline]
    pub fn get(&self, key: u32) -> Option<&T> {
        self.0.get(key as usize)?.get()
    }

    /// The numbers that have a fact.
    pub fn keys(&self) -> impl Iterator<Item = u32> {
        (0..self.0.count() as u32).filter(|&key| self.get(key).is_some())
    }

    #[inline]
    pub fn get_or_insert_with(&self, key: u32, work_out: impl FnOnce() -> T) -> &T {
        loop {
            match self.0.get(key as usize) {
                Some(slot) => return slot.get_or_init(work_out),
                None if self.0.count() <= key as usize => _ = self.0.push(OnceLock::new()),
                // Another thread has claimed the slot and is about to fill it.
                None => std::thread::yield_now(),
            }
        }
    }
}
