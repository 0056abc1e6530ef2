//! Finds a cycle among items that each lead to at most one other, such as aliases or nested pads.

use std::hash::Hash;

use crate::Set;

/// A member of the first cycle that is met. Each item is visited once, however many starts lead to
/// it.
pub(super) fn first_cycle<T: Copy + Eq + Hash>(
    mut starts: impl Iterator<Item = T>,
    next: impl Fn(T) -> Option<T>,
) -> Option<T> {
    let mut seen = Set::default();
    starts.find_map(|start| {
        let seen_before_walk = seen.len();
        let repeated = std::iter::successors(Some(start), |&item| next(item))
            .find(|&item| !seen.insert(item))?;
        // To meet an item of an earlier walk is only to join a path that is known to end.
        (seen.get_index_of(&repeated)? >= seen_before_walk).then_some(repeated)
    })
}
