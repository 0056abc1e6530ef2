//! The random choices of a comparison, which follow from a seed alone.

#[derive(Clone)]
pub(super) struct Random(fastrand::Rng);

impl Random {
    pub fn with_seed(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn bits(&mut self) -> u64 {
        self.0.u64(..)
    }

    /// A number below `bound`, or zero if there is none. It is drawn as a `u64`, so that every host
    /// draws the same.
    pub fn below(&mut self, bound: usize) -> usize {
        self.0.u64(..bound.max(1) as u64) as usize
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len()))
    }

    /// One of a fixed list, in which an item that is repeated is the more likely.
    pub fn among<T: Copy, const N: usize>(&mut self, items: [T; N]) -> T {
        items[self.below(N)]
    }

    /// Mostly zero, and otherwise one step up or down, since faults gather round boundaries.
    pub fn nudge(&mut self) -> i32 {
        self.among([0, 0, 0, 1, -1])
    }
}
