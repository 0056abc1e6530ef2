//! Hash tables over `fxhash`.
//!
//! `fxhash` leaves its low bits weak, and tables pick their bucket from exactly those, so packed
//! handles and float bit patterns collide badly. One multiply-and-fold at the end mends that.

use std::hash::{BuildHasherDefault, Hash, Hasher};

/// `fxhash` with well-mixed low bits.
#[derive(Default, Clone)]
#[doc(hidden)]
pub struct FoldedHasher(fxhash::FxHasher64);

macro_rules! forward {
    ($($method:ident: $argument:ty),*) => {$(
        #[inline]
        fn $method(&mut self, input: $argument) {
            self.0.$method(input);
        }
    )*};
}

impl Hasher for FoldedHasher {
    forward!(write: &[u8], write_u8: u8, write_u16: u16, write_u32: u32, write_u64: u64, write_usize: usize);

    #[inline]
    fn finish(&self) -> u64 {
        let product = u128::from(self.0.finish()) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    }
}

/// A hash map that iterates in insertion order.
///
/// The number behind a constant or type depends on which thread interned it first. A map that
/// iterated in hash order would let that leak into a pass's output; this one cannot.
pub type Map<K, V> = indexmap::IndexMap<K, V, BuildHasherDefault<FoldedHasher>>;

/// A hash set that iterates in insertion order, like [`Map`].
pub type Set<T> = indexmap::IndexSet<T, BuildHasherDefault<FoldedHasher>>;

/// For look-up only: its iteration order may depend on scheduling.
pub type HashMap<K, V> = std::collections::HashMap<K, V, BuildHasherDefault<FoldedHasher>>;

/// For look-up only, like [`HashMap`].
pub type HashSet<T> = std::collections::HashSet<T, BuildHasherDefault<FoldedHasher>>;

/// The hash that a [`HashMap`] would use.
#[inline]
pub fn hash_of<T: Hash + ?Sized>(item: &T) -> u64 {
    let mut hasher = FoldedHasher::default();
    item.hash(&mut hasher);
    hasher.finish()
}

/// A table reads both ends of a hash, so one that is stored in 32 bits is repeated.
#[inline]
pub(crate) fn widen(short: u32) -> u64 {
    u64::from(short) * 0x1_0000_0001
}

/// Visits every member of a set, those that the visits add included.
pub fn close<T: Copy>(set: &mut Set<T>, mut visit: impl FnMut(T, &mut Set<T>)) {
    let mut next = 0;
    while let Some(&member) = set.get_index(next) {
        next += 1;
        visit(member, set);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_that_differ_only_in_high_bits_spread_over_buckets() {
        let buckets: super::Set<u64> = (0..1024u64)
            .map(|key| super::hash_of(&(key << 40)) % 1024)
            .collect();
        assert!(buckets.len() > 500, "only {} buckets", buckets.len());
    }
}
