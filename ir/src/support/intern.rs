//! An append-only table that gives equal items one number, from many threads at once.
//!
//! Moving a cache line from one core to another can take 200 ns, which is the time of reading a few
//! instructions. So each thread remembers what it has looked up, and asks the shared table only
//! about the rest.

use crate::support::hash::{hash_of, widen};
use crate::support::parallel::OwnCacheLine;
use hashbrown::HashTable;
use std::cell::Cell;
use std::hash::Hash;
use std::ops::Index;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

const SHARDS: usize = 16;
const RECENT_SLOTS: usize = 4096;

/// An item that this thread has looked up.
#[derive(Clone, Copy)]
struct Recent {
    /// The [serial number](Interner::serial) of its table, and half of its hash.
    key: [u32; 2],
    id: u32,
}

thread_local! {
    /// The latest item of each hash class, whichever table it is in.
    static RECENT: [Cell<Recent>; RECENT_SLOTS] =
        const { [const { Cell::new(Recent { key: [0; 2], id: 0 }) }; RECENT_SLOTS] };
}

/// Numbers depend on scheduling, so nothing may be ordered by them.
pub(crate) struct Interner<T> {
    items: boxcar::Vec<T>,
    /// Tells it from the other tables of the process. It is not zero.
    serial: u32,
    shards: Box<[Shard; SHARDS]>,
}

/// Pairs of half a hash and an item's number.
type Shard = OwnCacheLine<Mutex<HashTable<(u32, u32)>>>;

/// Locks a mutex whose contents stay consistent even if a pass panicked while it was held.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        static NEXT_SERIAL: AtomicU32 = AtomicU32::new(1);
        Self {
            items: boxcar::Vec::new(),
            serial: NEXT_SERIAL.fetch_add(1, Ordering::Relaxed).max(1),
            shards: Box::default(),
        }
    }
}

impl<T: Clone> Clone for Interner<T> {
    fn clone(&self) -> Self {
        let shards = Box::new(std::array::from_fn(|at| {
            OwnCacheLine(Mutex::new(lock(&self.shards[at].0).clone()))
        }));
        Self {
            items: self.items.clone(),
            shards,
            ..Self::default()
        }
    }
}

impl<T> Interner<T> {
    /// The number of the item with this hash that `matches`, which is added by `make` where there
    /// is none.
    #[inline]
    pub fn intern_with(
        &self,
        hash: u64,
        matches: impl Fn(&T) -> bool,
        make: impl FnOnce() -> T,
    ) -> u32 {
        let short = (hash >> 32) as u32;
        let key = [self.serial, short];
        let slot = hash as usize % RECENT_SLOTS;
        let guess = RECENT.with(|recent| recent[slot].get());
        if guess.key == key && self.items.get(guess.id as usize).is_some_and(&matches) {
            return guess.id;
        }

        let mut shard = lock(&self.shards[hash as usize / RECENT_SLOTS % SHARDS].0);
        let is_same = |&(other, id): &(u32, u32)| other == short && matches(&self[id]);
        let id = match shard.find(widen(short), is_same) {
            Some(&(_, id)) => id,
            None => {
                let id = self.push(make());
                shard.insert_unique(widen(short), (short, id), |&(short, _)| widen(short));
                id
            }
        };
        RECENT.with(|recent| recent[slot].set(Recent { key, id }));
        id
    }

    pub fn intern(&self, item: T) -> u32
    where
        T: Hash + Eq,
    {
        let hash = hash_of(&item);
        let item = std::cell::RefCell::new(Some(item));
        self.intern_with(
            hash,
            |other| item.borrow().as_ref() == Some(other),
            || item.take().expect("made once"),
        )
    }

    /// Adds an item that is equal to no other.
    pub fn push(&self, item: T) -> u32 {
        self.items.push(item) as u32
    }

    /// As [`push`](Self::push), for an item that holds its own number.
    pub fn push_with(&self, make: impl FnOnce(u32) -> T) -> u32 {
        self.items.push_with(|index| make(index as u32)) as u32
    }

    pub fn len(&self) -> usize {
        self.items.count()
    }

    /// A changed item keeps its number, and is simply no longer found by content.
    pub fn get_mut(&mut self, id: u32) -> &mut T {
        self.items
            .get_mut(id as usize)
            .expect("numbers come from this table")
    }
}

impl<E: Hash + Eq + Clone> Interner<Box<[E]>> {
    #[inline]
    pub fn intern_slice(&self, slice: &[E]) -> u32 {
        self.intern_with(hash_of(slice), |other| **other == *slice, || slice.into())
    }
}

impl<T> Index<u32> for Interner<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        &self.items[id as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::Interner;

    #[test]
    fn threads_agree_on_the_number_of_each_item() {
        let table = Interner::default();
        let run = || {
            (0..5000u32)
                .map(|item| table.intern(item % 2500))
                .collect::<Vec<_>>()
        };
        let (first, second) = std::thread::scope(|scope| {
            let other = scope.spawn(run);
            (run(), other.join().unwrap())
        });
        assert_eq!(first, second);
        assert_eq!(table.len(), 2500);
        assert_eq!(table[first[2600]], 100);
    }
}
