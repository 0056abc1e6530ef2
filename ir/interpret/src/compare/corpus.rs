//! The inputs that are worth varying, and how they are varied.
//!
//! This is coverage-guided fuzzing, as in AFL. An input that takes a new edge of the old code joins
//! the corpus, and later inputs are mutations of those. A mutation draws one answer of the
//! environment again, or sets it to what the code compared it with, as in Redqueen's input-to-state
//! correspondence. So after `icmp eq i32 %x, 1234` with `%x` at 7, the input that was 7 is tried
//! at 1234.

use irpipe_ir::internal::{HashMap, HashSet};
use irpipe_ir::semantics::fold::Integer;

use crate::ProgramPoint;
use crate::environment::{Choice, Choices, Environment, Input};
use crate::machine::{ComparedValues, Edge, Machine};
use crate::memory::ObjectId;
use crate::random::Random;
use crate::value::Scalar;

/// Something that a run can be the first to do.
#[derive(PartialEq, Eq, Hash)]
enum Feature {
    Edge(Edge),
    /// The edge, in a run that told something.
    ConclusiveEdge(Edge),
    /// Where the old code ended, and whether it ended well.
    End(Option<ProgramPoint>, bool),
}

/// A change to one answer of the environment, by its key.
type Hint = (u64, Choice);

/// An input worth mutating, and the mutations that its comparisons suggest.
struct KeptInput {
    choices: Choices,
    hints: Vec<Hint>,
}

#[derive(Default)]
pub(super) struct Corpus {
    entries: Vec<KeptInput>,
    features: HashSet<Feature>,
    /// How many entries have had hints from each comparison. The first few get all of them tried.
    hinted: HashMap<ProgramPoint, usize>,
    /// The hints that are still to be tried once each, with the index of their entry.
    untried: Vec<(usize, Hint)>,
}

impl Corpus {
    /// Notes how far the old code has come by itself, and returns whether any of that is new.
    pub fn note_run(&mut self, old: &Machine<'_>, is_clean: bool) -> bool {
        let edges = old.trace.edges.iter().copied().map(Feature::Edge);
        self.note(edges.chain([Feature::End(old.program_point(), is_clean)]))
    }

    pub fn note_conclusive_run(&mut self, old: &Machine<'_>) -> bool {
        self.note(old.trace.edges.iter().copied().map(Feature::ConclusiveEdge))
    }

    fn note(&mut self, features: impl Iterator<Item = Feature>) -> bool {
        let known = self.features.len();
        self.features.extend(features);
        self.features.len() > known
    }

    /// Keeps the input on which the old code has just run.
    pub fn add(&mut self, old: &Machine<'_>, random: &mut Random) {
        const MOST_COMPARISONS: usize = 48;
        const THOROUGH_ENTRIES: usize = 2;
        let environment = old.environment.borrow();
        let mut hints = Vec::new();
        for (age, (&at, compared)) in old.trace.comparisons.iter().rev().enumerate() {
            let times = self.hinted.entry(at).or_default();
            *times += 1;
            let is_thorough = *times <= THOROUGH_ENTRIES;
            if is_thorough || age < MOST_COMPARISONS {
                let found = hints_from(compared, &environment, random);
                if is_thorough {
                    self.untried
                        .extend(found.iter().map(|hint| (self.entries.len(), hint.clone())));
                }
                hints.extend(found);
            }
        }
        let choices = environment.choices.clone();
        self.entries.push(KeptInput { choices, hints });
    }

    /// A mutation of an input from the corpus or, now and then, no choices at all, for a fresh
    /// start.
    pub fn next_input(&mut self, random: &mut Random) -> Choices {
        const FRESH_ONE_IN: usize = 5;
        if !self.untried.is_empty() && random.one_in(2) {
            let (entry, (key, choice)) = self.untried.swap_remove(random.below(self.untried.len()));
            let mut choices = self.entries[entry].choices.clone();
            choices.insert(key, choice);
            return choices;
        }
        // The lesser of two draws favours the later entries, which have got further.
        let age = random
            .below(self.entries.len())
            .min(random.below(self.entries.len()));
        match self.entries.iter().nth_back(age) {
            Some(entry) if !random.one_in(FRESH_ONE_IN) => entry.mutate(random),
            _ => Choices::default(),
        }
    }
}

impl KeptInput {
    /// Follows a hint or forgets a choice: mostly once, and at most four times.
    fn mutate(&self, random: &mut Random) -> Choices {
        const MOST_EXTRA_MUTATIONS: usize = 3;
        const RECENT_CHOICES: usize = 4;
        let mut choices = self.choices.clone();
        let extra = random.below(2) * random.below(MOST_EXTRA_MUTATIONS + 1);
        for _ in 0..=extra {
            // A run that ends badly usually does so because of one of its last inputs.
            let forgotten = if random.one_in(2) {
                random.below(choices.len())
            } else {
                choices
                    .len()
                    .saturating_sub(1 + random.below(RECENT_CHOICES))
            };
            match random.pick(&self.hints) {
                Some((key, choice)) if random.one_in(2) => _ = choices.insert(*key, choice.clone()),
                _ => _ = choices.swap_remove_index(forgotten),
            }
        }
        choices
    }
}

/// The changes to inputs that may turn a comparison the other way.
fn hints_from(
    compared: &ComparedValues,
    environment: &Environment,
    random: &mut Random,
) -> Vec<Hint> {
    const MOST_INPUTS_EACH: usize = 2;
    /// How far past another a pointer is put: equal to it, or at the end of a buffer that the other
    /// starts.
    const DISTANCES: [u64; 5] = [0, 0, 16, 64, 1024];
    let ComparedValues {
        values: [a, b],
        bits,
        inputs,
    } = compared;
    let latest_first = environment.inputs[..*inputs].iter().rev();
    let mut hints = Vec::new();
    for (seen, wanted) in [(a, b), (b, a)] {
        // Values that are equal already must part for the comparison to turn.
        let distance = random.among(DISTANCES);
        let mut target = || {
            let nudge = if seen == wanted {
                random.among([1, -1])
            } else {
                random.nudge()
            };
            &wanted.bits.signed(*bits) + &nudge.into()
        };
        let sources = latest_first
            .clone()
            .filter(|input| may_be_source_of(input, seen, *bits));
        for input in sources.take(MOST_INPUTS_EACH) {
            let choice = match (wanted.object, input.value.object) {
                (ObjectId::NONE, ObjectId::NONE) => Some(Choice::Bits(target())),
                // The only number that a pointer can be made is null.
                (ObjectId::NONE, _) => Some(Choice::Bits(Integer::ZERO)),
                _ => environment.alias_of(wanted, distance),
            };
            hints.extend(choice.map(|choice| (input.key, choice)));
        }
    }
    // A value that is no input may be the latest one plus a constant, or some of its bits.
    if hints.is_empty()
        && a.object == b.object
        && let Some(input) = latest_first
            .clone()
            .find(|input| input.value.is_known() && !input.ty.is_pointer())
    {
        let distance = &(&b.bits - &a.bits) + &random.nudge().into();
        hints.push((input.key, Choice::Bits(&input.value.bits + &distance)));
    }
    hints
}

/// Whether a value that was compared has the bits of this input, as far as both go.
fn may_be_source_of(input: &Input, compared: &Scalar, bits: u32) -> bool {
    let width = input.ty.bits().min(bits);
    input.value.is_known() && input.value.bits.wrap(width) == compared.bits.wrap(width)
}
