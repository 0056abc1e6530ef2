//! The table from the name or number of a global to its place in the module.

use hashbrown::HashTable;

use super::cursor::Key;
use crate::Module;
use crate::support::hash::{hash_of, widen};

/// A key with half of its hash, which any thread can work out before the key is entered.
pub(super) struct HashedKey<'t> {
    pub key: Key<'t>,
    hash: u32,
}

impl<'t> From<Key<'t>> for HashedKey<'t> {
    fn from(key: Key<'t>) -> Self {
        Self {
            hash: short_hash(&key),
            key,
        }
    }
}

#[inline]
fn short_hash(key: &Key<'_>) -> u32 {
    hash_of(key) as u32
}

#[derive(Default)]
pub(super) struct GlobalNames<'t> {
    /// Pairs of half a hash and a place.
    places: HashTable<(u32, u32)>,
    keys: Vec<Key<'t>>,
}

impl<'t> GlobalNames<'t> {
    pub fn with_capacity(count: usize) -> Self {
        Self {
            places: HashTable::with_capacity(count),
            keys: Vec::with_capacity(count),
        }
    }

    /// The key of each global, by its place.
    pub fn keys(&self) -> &[Key<'t>] {
        &self.keys
    }

    /// Adds the next global, and returns the earlier one that has its key, if any has.
    pub fn add(&mut self, HashedKey { key, hash }: HashedKey<'t>) -> Option<u32> {
        let taken = self.find_by(hash, |id| self.keys[id] == key);
        if taken.is_none() {
            let entry = (hash, self.keys.len() as u32);
            self.places
                .insert_unique(widen(hash), entry, |&(hash, _)| widen(hash));
        }
        self.keys.push(key);
        taken
    }

    /// The keys lie all over the source, much of which has left the cache or even memory. So this
    /// prefers the name that `module` has, which the printer is about to need too.
    #[inline]
    pub fn find(&self, key: &Key<'_>, module: &Module) -> Option<u32> {
        let name = key.text();
        let has_name = |id: usize| {
            let slot = module.globals.parsed.get(id);
            !name.is_empty() && slot.is_some_and(|slot| *slot.info.name == *name)
        };
        self.find_by(short_hash(key), |id| has_name(id) || self.keys[id] == *key)
    }

    #[inline]
    fn find_by(&self, hash: u32, matches: impl Fn(usize) -> bool) -> Option<u32> {
        let is_it = |&(other, id): &(u32, u32)| other == hash && matches(id as usize);
        self.places.find(widen(hash), is_it).map(|&(_, id)| id)
    }
}
