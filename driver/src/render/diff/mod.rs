//! The difference between two versions of a function, without the noise of renumbering.
//!
//! One new instruction shifts the number of every nameless value below it. So the numbers of the
//! two versions are paired up first, and lines are compared under that pairing. Any one-to-one
//! pairing gives a true diff; the guesses here only make it short.

mod alignment;
mod listing;

use std::hash::Hash;

use gix_imara_diff::{Algorithm, Diff, InternedInput, Interner};

pub(crate) use alignment::Alignment;
pub(crate) use listing::{Line, Listing};
#[cfg(feature = "cli")]
pub(crate) use listing::{Numbered, hidden_change};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Change {
    Kept,
    Removed,
    Added,
}

impl Change {
    pub(crate) fn sign(self) -> char {
        match self {
            Self::Kept => ' ',
            Self::Removed => '-',
            Self::Added => '+',
        }
    }
}

/// A line of a diff.
pub(crate) struct Row {
    pub(crate) change: Change,
    pub(crate) text: String,
}

impl Row {
    pub(crate) fn is_changed(&self) -> bool {
        self.change != Change::Kept
    }
}

/// What became of an item, with its index in the old sequence, in the new one, or in both.
#[derive(Clone, Copy)]
pub(crate) enum Pairing {
    Kept { old: usize, new: usize },
    Removed(usize),
    Added(usize),
}

impl Pairing {
    fn kept(&self) -> Option<(usize, usize)> {
        match *self {
            Self::Kept { old, new } => Some((old, new)),
            Self::Removed(_) | Self::Added(_) => None,
        }
    }

    pub(crate) fn removed(&self) -> Option<usize> {
        match *self {
            Self::Removed(old) => Some(old),
            Self::Kept { .. } | Self::Added(_) => None,
        }
    }

    pub(crate) fn added(&self) -> Option<usize> {
        match *self {
            Self::Added(new) => Some(new),
            Self::Kept { .. } | Self::Removed(_) => None,
        }
    }
}

/// Both sequences merged in order, with what is removed before what is added in its place.
pub(crate) fn align<T: Eq + Hash>(
    before: impl Iterator<Item = T>,
    after: impl Iterator<Item = T>,
) -> Vec<Pairing> {
    const MOST_SLIDING_STEPS: u64 = 20_000_000;
    let mut input = InternedInput {
        before: Vec::new(),
        after: Vec::new(),
        interner: Interner::new(0),
    };
    input.update_before(before);
    input.update_after(after);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    // Sliding hunks to their best place is only for the eye, and may read all lines for each hunk.
    let changes = u64::from(diff.count_additions() + diff.count_removals());
    if changes * (input.before.len() + input.after.len()) as u64 <= MOST_SLIDING_STEPS {
        diff.postprocess_no_heuristic(&input);
    }
    let mut old = (0..input.before.len()).peekable();
    let mut new = (0..input.after.len()).peekable();
    std::iter::from_fn(|| {
        if let Some(removed) = old.next_if(|&at| diff.is_removed(at as u32)) {
            return Some(Pairing::Removed(removed));
        }
        if let Some(added) = new.next_if(|&at| diff.is_added(at as u32)) {
            return Some(Pairing::Added(added));
        }
        Some(Pairing::Kept {
            old: old.next()?,
            new: new.next()?,
        })
    })
    .collect()
}

/// Every line of both versions, under the new numbers. A value that is gone is spelt as `%old.7`.
pub(crate) fn rows(before: &[Line], after: &[Line]) -> Vec<Row> {
    let Alignment { numbers, lines } = Alignment::new(before, after);
    let spell = |old| match numbers.get(&old) {
        Some(new) => new.to_string(),
        None => format!("old.{old}"),
    };
    let row = |pairing| match pairing {
        Pairing::Kept { new, .. } => Row {
            change: Change::Kept,
            text: after[new].text.into(),
        },
        Pairing::Added(new) => Row {
            change: Change::Added,
            text: after[new].text.into(),
        },
        Pairing::Removed(old) => Row {
            change: Change::Removed,
            text: before[old].respelt(spell),
        },
    };
    lines.into_iter().map(row).collect()
}

/// The changes with a little context, and at most about a screenful: those nearest to the row
/// `focus`, which is shown in any case.
pub(crate) fn excerpt(rows: &[Row], focus: Option<usize>) -> String {
    const CONTEXT: usize = 2;
    const MOST_ROWS: usize = 40;
    const WIDEST: usize = 200;
    let is_of_interest = |at: usize| rows[at].is_changed() || Some(at) == focus;
    let neighbours = |at: usize| at.saturating_sub(CONTEXT)..rows.len().min(at + CONTEXT + 1);
    let mut shown: Vec<usize> = (0..rows.len())
        .filter(|&at| neighbours(at).any(is_of_interest))
        .collect();
    shown.sort_by_key(|at| at.abs_diff(focus.unwrap_or(0)));
    let too_far = shown.split_off(MOST_ROWS.min(shown.len()));
    shown.sort_unstable();

    let mut text = String::new();
    let mut next = 0;
    for at in shown {
        if at > next {
            text += "  ...\n";
        }
        let Row { change, text: line } = &rows[at];
        let (visible, rest) = line.split_at(line.floor_char_boundary(WIDEST));
        let ellipsis = if rest.is_empty() { "" } else { "..." };
        text += &format!("{} {visible}{ellipsis}\n", change.sign());
        next = at + 1;
    }
    match too_far
        .into_iter()
        .filter(|&at| rows[at].is_changed())
        .count()
    {
        0 => text,
        hidden => format!("{text}  ... and {hidden} more changed lines\n"),
    }
}
