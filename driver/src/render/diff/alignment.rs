//! Works out which nameless value of the new version each one of the old version has become.
//!
//! ```text
//! %1 = load i32, ptr %0        %1 = call i32 @g()
//! %2 = add i32 %1, 1           %2 = load i32, ptr %0
//!                              %3 = add i32 %2, 1
//! ```
//!
//! Here %0 stays %0, %1 becomes %2, and %2 becomes %3, so the diff is one added line. It takes two
//! rounds of Myers's algorithm to find that. The first ignores all numbers, and pairs the
//! *anchors*: arguments, allocas and blocks, whose own lines all look alike. The second knows the
//! anchors, and pairs the values that matching lines define.

use std::cmp::Reverse;
use std::hash::{BuildHasher, BuildHasherDefault};

use irpipe_ir::{FoldedHasher, Map, Set};

use super::listing::LABEL;
use super::{Line, Pairing, align};

/// The weight of evidence that two anchors are one. The position of an argument outweighs all else.
const SAME_ARGUMENT: usize = usize::MAX / 2;
/// A block is where its code is, even if a branch to it was flipped or redirected.
const HOLDS_SAME_CODE: usize = 8;
/// Labels and branches all look alike, and say less.
const HOLDS_SAME_BRANCH: usize = 2;
const SLOT_USED_ALIKE: usize = 2;
const MENTIONED_ALIKE: usize = 1;

/// How two versions of a function correspond.
pub(crate) struct Alignment {
    /// For each nameless value or block that survives, its old number and its new one.
    pub(crate) numbers: Map<u32, u32>,
    pub(crate) lines: Vec<Pairing>,
}

/// A one-to-one map from old numbers to new ones.
#[derive(Default)]
struct Renumbering {
    numbers: Map<u32, u32>,
    taken: Set<u32>,
}

impl Renumbering {
    /// Pairs two numbers, unless either has a partner already.
    fn offer(&mut self, old: u32, new: u32) {
        if !self.numbers.contains_key(&old) && self.taken.insert(new) {
            self.numbers.insert(old, new);
        }
    }
}

impl Alignment {
    pub(crate) fn new(before: &[Line], after: &[Line]) -> Self {
        let mut renumbering = pair_anchors(before, after);
        let pairings = align(
            keys(before, |old| renumbering.numbers.get(&old).copied()),
            keys(after, |new| renumbering.taken.contains(&new).then_some(new)),
        );
        let kept = pairings.iter().filter_map(Pairing::kept);
        // A line that was changed in place still defines the same value.
        for (old, new) in kept.chain(changed_in_place(&pairings, before, after)) {
            if let (Some(old), Some(new)) = (before[old].defined(), after[new].defined()) {
                renumbering.offer(old, new);
            }
        }
        Self::with_numbers(before, after, renumbering.numbers)
    }

    /// For a caller that knows what has become of each number.
    pub(crate) fn with_numbers(before: &[Line], after: &[Line], numbers: Map<u32, u32>) -> Self {
        let lines = align(
            keys(before, |old| numbers.get(&old).copied()),
            keys(after, Some),
        );
        Self { numbers, lines }
    }

    /// Each removed line that an added one takes the place of, with that one.
    #[cfg(feature = "cli")]
    pub(crate) fn changed_in_place(&self, before: &[Line], after: &[Line]) -> Vec<(usize, usize)> {
        changed_in_place(&self.lines, before, after)
    }
}

/// A key for each line, in which a nameless value counts as what `identify` makes of it.
fn keys<'a>(
    lines: &'a [Line],
    identify: impl Fn(u32) -> Option<u32> + 'a,
) -> impl Iterator<Item = u64> {
    let hasher = BuildHasherDefault::<FoldedHasher>::default();
    lines.iter().map(move |line| {
        line.locals().fold(line.shape, |key, local| {
            hasher.hash_one((key, identify(local)))
        })
    })
}

fn changed_in_place(pairings: &[Pairing], before: &[Line], after: &[Line]) -> Vec<(usize, usize)> {
    let hunks = pairings.split(|pairing| pairing.kept().is_some());
    hunks
        .flat_map(|hunk| pair_within_hunk(hunk, before, after))
        .collect()
}

/// Pairs the removed lines of a hunk with its added ones: in order if there are as many of each,
/// else by opcode.
fn pair_within_hunk(hunk: &[Pairing], before: &[Line], after: &[Line]) -> Vec<(usize, usize)> {
    let removed: Vec<_> = hunk.iter().filter_map(Pairing::removed).collect();
    let added: Vec<_> = hunk.iter().filter_map(Pairing::added).collect();
    if removed.is_empty() || added.is_empty() {
        return Vec::new();
    }
    let old_labels = removed.iter().map(|&at| before[at].is_label());
    let new_labels = added.iter().map(|&at| after[at].is_label());
    if old_labels.eq(new_labels) {
        return removed.into_iter().zip(added).collect();
    }
    let by_opcode = align(
        removed.iter().map(|&at| before[at].opcode()),
        added.iter().map(|&at| after[at].opcode()),
    );
    let kept = by_opcode.iter().filter_map(Pairing::kept);
    kept.map(|(old, new)| (removed[old], added[new])).collect()
}

/// For each line, the number of its block, if that has one.
fn blocks(lines: &[Line]) -> Vec<Option<u32>> {
    let mut current = None;
    let mut blocks = Vec::new();
    for line in lines {
        if line.is_label() {
            current = line.defined();
        }
        blocks.push(current);
    }
    blocks
}

/// The opcode that defines each number. Arguments and a nameless entry block have none.
fn opcodes<'a>(lines: &'a [Line]) -> Map<u32, &'a str> {
    lines
        .iter()
        .filter_map(|line| Some((line.defined()?, line.opcode())))
        .collect()
}

/// Lets each pair of lines of the same shape vote for the anchors that they mention in the same
/// place.
fn pair_anchors(before: &[Line], after: &[Line]) -> Renumbering {
    let mut votes = Map::<(u32, u32), usize>::default();
    if let (Some(old_header), Some(new_header)) = (before.first(), after.first()) {
        let arguments = old_header.locals().zip(new_header.locals());
        votes.extend(arguments.map(|pair| (pair, SAME_ARGUMENT)));
    }
    let old_opcodes = opcodes(before);
    let new_opcodes = opcodes(after);
    let old_blocks = blocks(before);
    let new_blocks = blocks(after);
    let by_shape = align(keys(before, |_| None), keys(after, |_| None));
    for (old, new) in by_shape.iter().filter_map(Pairing::kept) {
        if let Some(blocks) = old_blocks[old].zip(new_blocks[new]) {
            *votes.entry(blocks).or_default() += match before[old].opcode() {
                LABEL | "br" => HOLDS_SAME_BRANCH,
                _ => HOLDS_SAME_CODE,
            };
        }
        for (position, (old_local, new_local)) in
            before[old].locals().zip(after[new].locals()).enumerate()
        {
            let is_definition = position == 0 && before[old].defined().is_some();
            let weight = match (
                old_opcodes.get(&old_local).copied(),
                new_opcodes.get(&new_local).copied(),
            ) {
                (Some("alloca"), Some("alloca")) if !is_definition => SLOT_USED_ALIKE,
                (Some("alloca"), Some("alloca")) | (Some(LABEL), Some(LABEL)) | (None, None) => {
                    MENTIONED_ALIKE
                }
                _ => continue,
            };
            *votes.entry((old_local, new_local)).or_default() += weight;
        }
    }
    votes.sort_by_key(|_, &weight| Reverse(weight));
    let mut renumbering = Renumbering::default();
    for (old, new) in votes.into_keys() {
        renumbering.offer(old, new);
    }
    renumbering
}
