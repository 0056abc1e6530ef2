//! The difference between two versions of a function, without the noise of renumbering.
//!
//! One new instruction shifts the number of every nameless value below it. So the numbers of the two versions are
//! paired up first, and lines are compared under that pairing. Any one-to-one pairing gives a true diff; the guesses
//! here only make it short.

mod listing;

use std::cmp::Reverse;
use std::hash::{BuildHasher, BuildHasherDefault, Hash};

use imara_diff::{Algorithm, Diff, InternedInput, Interner};
use irpipe_ir::{FoldedHasher, Map, Set};

#[cfg(feature = "cli")]
pub(crate) use listing::Numbered;
pub(crate) use listing::{Line, Listing};

/// A line of a diff: ` `, `-` or `+`, and the text.
pub(crate) type Row = (char, String);

/// A place in the old sequence, in the new one, or in both.
pub(crate) type Pair = (Option<usize>, Option<usize>);

/// Both sequences merged in order, with what is removed before what is added in its place.
pub(crate) fn align<T: Eq + Hash>(
    before: impl Iterator<Item = T>,
    after: impl Iterator<Item = T>,
) -> Vec<Pair> {
    let mut input = InternedInput {
        before: Vec::new(),
        after: Vec::new(),
        interner: Interner::new(0),
    };
    input.update_before(before);
    input.update_after(after);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    let mut old = (0..input.before.len()).peekable();
    let mut new = (0..input.after.len()).peekable();
    let next = || match old.next_if(|&at| diff.is_removed(at as u32)) {
        Some(removed) => Some((Some(removed), None)),
        None => match new.next_if(|&at| diff.is_added(at as u32)) {
            Some(added) => Some((None, Some(added))),
            None => Some((Some(old.next()?), new.next())),
        },
    };
    std::iter::from_fn(next).collect()
}

fn matches(pairs: &[Pair]) -> impl Iterator<Item = (usize, usize)> {
    pairs.iter().filter_map(|&(old, new)| old.zip(new))
}

/// A key for each line, in which a nameless value counts as what `identify` makes of it.
fn keys<'a>(
    lines: &'a [Line],
    identify: impl Fn(u32) -> Option<u32> + 'a,
) -> impl Iterator<Item = u64> {
    let key = move |line: &Line| {
        let hash = |key, local| {
            BuildHasherDefault::<FoldedHasher>::default().hash_one((key, identify(local)))
        };
        line.locals().fold(line.shape, hash)
    };
    lines.iter().map(key)
}

/// How two versions of a function correspond.
pub(crate) struct Alignment {
    /// For each nameless value or block that survives, its old number and its new one.
    pub(crate) numbers: Map<u32, u32>,
    /// The lines.
    pub(crate) lines: Vec<Pair>,
}

impl Alignment {
    pub(crate) fn new(before: &[Line], after: &[Line]) -> Self {
        let mut numbers = pair_anchors(before, after);
        let mut taken: Set<u32> = numbers.values().copied().collect();
        let pairs = align(
            keys(before, |old| numbers.get(&old).copied()),
            keys(after, |new| taken.contains(&new).then_some(new)),
        );
        // A line that was changed in place still defines the same value.
        let gaps = pairs.split(|(old, new)| old.is_some() && new.is_some());
        let changed = gaps.filter(|gap| gap.len() > 1).flat_map(|gap| {
            let old = Vec::from_iter(gap.iter().flat_map(|at| at.0));
            let new = Vec::from_iter(gap.iter().flat_map(|at| at.1));
            if old.len() == new.len()
                && old
                    .iter()
                    .zip(&new)
                    .all(|(&old, &new)| before[old].is_label() == after[new].is_label())
            {
                return Vec::from_iter(old.into_iter().zip(new));
            }
            let pairs = align(
                old.iter().map(|&at| before[at].opcode()),
                new.iter().map(|&at| after[at].opcode()),
            );
            Vec::from_iter(matches(&pairs).map(|pair| (old[pair.0], new[pair.1])))
        });
        for (old, new) in matches(&pairs).chain(changed) {
            if let Some((old, new)) = before[old].defined().zip(after[new].defined())
                && !numbers.contains_key(&old)
                && taken.insert(new)
            {
                numbers.insert(old, new);
            }
        }
        let lines = align(
            keys(before, |old| numbers.get(&old).copied()),
            keys(after, Some),
        );
        Self { numbers, lines }
    }
}

/// For each line, the number of its block, if that has one.
fn blocks(lines: &[Line]) -> Vec<Option<u32>> {
    let mut current = None;
    let block = |line: &Line| {
        current = if line.is_label() {
            line.defined()
        } else {
            current
        };
        current
    };
    lines.iter().map(block).collect()
}

/// Pairs up what its own line does not tell apart: arguments by their place, and allocas, blocks and a nameless entry
/// by how often lines of the same shape mention them in the same place.
fn pair_anchors(before: &[Line], after: &[Line]) -> Map<u32, u32> {
    fn opcodes<'a>(lines: &'a [Line]) -> Map<u32, &'a str> {
        lines
            .iter()
            .filter_map(|line| Some((line.defined()?, line.opcode())))
            .collect()
    }
    let (old_opcodes, new_opcodes, mut votes) = (
        opcodes(before),
        opcodes(after),
        Map::<(u32, u32), usize>::default(),
    );
    if let Some((old, new)) = before.first().zip(after.first()) {
        votes.extend(
            old.locals()
                .zip(new.locals())
                .map(|pair| (pair, usize::MAX / 2)),
        );
    }
    let old_blocks = blocks(before);
    let new_blocks = blocks(after);
    for (old, new) in matches(&align(keys(before, |_| None), keys(after, |_| None))) {
        // A block is where its code is, even if a branch to it was flipped or redirected. Labels and branches all look
        // alike, and say less.
        if let Some(pair) = old_blocks[old].zip(new_blocks[new]) {
            *votes.entry(pair).or_default() += if [":", "br"].contains(&before[old].opcode()) {
                2
            } else {
                8
            };
        }
        for (position, pair) in before[old].locals().zip(after[new].locals()).enumerate() {
            let is_definition = position == 0 && before[old].defined().is_some();
            let weight = match (
                old_opcodes.get(&pair.0).copied(),
                new_opcodes.get(&pair.1).copied(),
            ) {
                (Some("alloca"), Some("alloca")) if !is_definition => 2,
                (Some(":"), Some(":")) | (Some("alloca"), Some("alloca")) | (None, None) => 1,
                _ => continue,
            };
            *votes.entry(pair).or_default() += weight;
        }
    }
    votes.sort_by_key(|_, &weight| Reverse(weight));
    let mut numbers = Map::default();
    let mut taken = Set::default();
    for (old, new) in votes.into_keys() {
        if !numbers.contains_key(&old) && taken.insert(new) {
            numbers.insert(old, new);
        }
    }
    numbers
}

/// Every line of both versions, under the new numbers. A value that is gone is spelt as `%old.7`.
pub(crate) fn rows(before: &[Line], after: &[Line]) -> Vec<Row> {
    let Alignment { numbers, lines } = Alignment::new(before, after);
    let spell = |old| {
        numbers
            .get(&old)
            .map_or_else(|| format!("old.{old}"), u32::to_string)
    };
    let row = |pair: Pair| match pair {
        (old, Some(new)) => Some((
            if old.is_some() { ' ' } else { '+' },
            after[new].text.to_owned(),
        )),
        (old, None) => Some(('-', before[old?].respelt(spell))),
    };
    lines.into_iter().filter_map(row).collect()
}

/// The changes with a little context, and at most about a screenful: those nearest to the row `focus`, which is shown
/// in any case.
pub(crate) fn excerpt(rows: &[Row], focus: Option<usize>) -> String {
    const CONTEXT: usize = 2;
    const MOST_ROWS: usize = 40;
    const WIDEST: usize = 200;
    let is_of_interest = |at: usize| rows[at].0 != ' ' || Some(at) == focus;
    let is_near = |&at: &usize| {
        (at.saturating_sub(CONTEXT)..rows.len().min(at + CONTEXT + 1)).any(is_of_interest)
    };
    let mut shown: Vec<usize> = (0..rows.len()).filter(is_near).collect();
    shown.sort_by_key(|at| at.abs_diff(focus.unwrap_or(0)));
    let hidden = shown
        .drain(MOST_ROWS.min(shown.len())..)
        .filter(|&at| rows[at].0 != ' ')
        .count();
    shown.sort_unstable();

    let mut text = String::new();
    let mut next = 0;
    for at in shown {
        let (sign, line) = &rows[at];
        let cut = line.floor_char_boundary(WIDEST);
        text += if at > next { "  ...\n" } else { "" };
        text += &format!(
            "{sign} {}{}\n",
            &line[..cut],
            if cut < line.len() { "..." } else { "" }
        );
        next = at + 1;
    }
    match hidden {
        0 => text,
        _ => format!("{text}  ... and {hidden} more changed lines\n"),
    }
}
