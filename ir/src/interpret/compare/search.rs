//! The search for an input on which one function differs.
//!
//! This is coverage-guided fuzzing, as in AFL. An input that takes a new edge of the old code joins the corpus, and later
//! inputs are mutations of those. A mutation draws one answer of the environment again, or sets it to what the code
//! compared it with, as in Redqueen's input-to-state correspondence. So after `icmp eq i32 %x, 1234` with `%x` at 7, the
//! input that was 7 is tried at 1234.

use std::cell::RefCell;
use std::rc::Rc;

use super::plan::Subject;
use super::refine::LocalPairs;
use super::trial::{Trial, TrialOptions, TrialRecord, Verdict};
use super::{Sides, report};
use crate::fold::Integer;
use crate::interpret::environment::{Choice, Choices, Environment, Input, InputSpace};
use crate::interpret::machine::{ComparedValues, KnownGlobals, Machine, Mode};
use crate::interpret::memory::ObjectId;
use crate::interpret::random::Random;
use crate::interpret::value::Scalar;
use crate::interpret::{Result, Stop};
use crate::support::hash::hash_of;
use crate::{Block, Diagnostic, Function, Inst, Map, Module, Opcode, Set};

/// Bounds on one run of the old code.
const OLD_STEPS: u64 = 3000;
const OLD_BYTES: usize = 1 << 17;
/// The new code gets several times as much, since a pass may make code longer.
const NEW_STEPS: u64 = 8 * OLD_STEPS;
const NEW_BYTES: usize = 4 * OLD_BYTES;
/// What setting up a run costs, in steps.
const STEPS_PER_RUN: u64 = 50;
/// The budget grows with the size of a function, up to this many blocks.
const MOST_BLOCKS_COUNTED: usize = 60;

pub(super) struct Settings<'s> {
    pub modules: Sides<&'s Module>,
    pub known: &'s KnownGlobals,
    pub seed: u64,
    /// Multiplies the number of runs.
    pub effort: usize,
}

/// What the search found for one function.
#[derive(Default)]
pub(super) struct Finding {
    pub difference: Option<Diagnostic>,
    /// The commonest reason why runs told nothing, if none told anything.
    pub obstacle: Option<String>,
    /// How many blocks the old function has, and how many of them ran in a run that told something.
    pub blocks: usize,
    pub blocks_run: usize,
}

pub(super) fn test(settings: &Settings<'_>, subject: &Subject) -> Finding {
    let Sides {
        old: old_module,
        new: new_module,
    } = settings.modules;
    let (Some(old), Some(new)) = (
        old_module.function(subject.function.old),
        new_module.function(subject.function.new),
    ) else {
        return Finding::default();
    };
    let blocks = old.blocks().count();
    if let Some(obstacle) = subject.obstacle {
        return Finding {
            obstacle: Some(obstacle.into()),
            blocks,
            ..Finding::default()
        };
    }
    let functions = Sides {
        old: &old,
        new: &new,
    };
    let environment = RefCell::default();
    let spares_memory = functions
        .both()
        .iter()
        .any(|f| f.instructions().any(|inst| relies_on_memory(f, inst)));
    let mut search = Search {
        subject,
        functions,
        space: Rc::new(input_space(functions, !spares_memory)),
        spares_memory,
        old: Machine::new(old_module, &environment, settings.known, Mode::Before),
        new: Machine::new(new_module, &environment, settings.known, Mode::After),
        random: Random::with_seed(hash_of(&(settings.seed, old.name()))),
        corpus: Vec::new(),
        features: Set::default(),
        blocks_run: Set::default(),
        obstacles: Map::default(),
        steps_spent: 0,
    };
    let difference = search.run(Budget::new(settings.effort, blocks));
    let commonest = search.obstacles.into_iter().max_by_key(|&(_, count)| count);
    let obstacle = commonest
        .map(|(reason, _)| reason)
        .filter(|_| difference.is_none() && search.blocks_run.is_empty());
    Finding {
        difference,
        obstacle,
        blocks,
        blocks_run: search.blocks_run.len(),
    }
}

/// When a search gives up.
struct Budget {
    /// After this many runs in a row that show nothing new.
    idle_runs: usize,
    /// After this many steps of the old code in all.
    steps: u64,
}

impl Budget {
    fn new(effort: usize, blocks: usize) -> Self {
        const LEAST_IDLE_RUNS: usize = 12;
        const LEAST_LONG_RUNS: usize = 10;
        // A long run is one that takes half of the steps that it may.
        let long_runs = effort * (LEAST_LONG_RUNS + blocks).min(MOST_BLOCKS_COUNTED);
        Self {
            idle_runs: effort * (LEAST_IDLE_RUNS + blocks.min(MOST_BLOCKS_COUNTED)),
            steps: long_runs as u64 * OLD_STEPS / 2,
        }
    }
}

/// Something that a run can be the first to do. Its input then joins the corpus.
#[derive(PartialEq, Eq, Hash)]
enum Feature {
    Edge((Block, Block)),
    /// The edge, in a run that told something.
    ConclusiveEdge((Block, Block)),
    /// Where the old code ended, and whether it ended well. The instruction is given by its index.
    End {
        at: usize,
        is_clean: bool,
    },
}

/// An input worth mutating, and the mutations that its comparisons suggest.
struct CorpusEntry {
    choices: Choices,
    hints: Vec<(u64, Choice)>,
}

struct Search<'s> {
    subject: &'s Subject,
    functions: Sides<&'s Function<'s>>,
    space: Rc<InputSpace>,
    spares_memory: bool,
    old: Machine<'s>,
    new: Machine<'s>,
    random: Random,
    corpus: Vec<CorpusEntry>,
    features: Set<Feature>,
    blocks_run: Set<Block>,
    /// How many runs told nothing, by the reason.
    obstacles: Map<String, usize>,
    steps_spent: u64,
}

impl Search<'_> {
    fn run(&mut self, budget: Budget) -> Option<Diagnostic> {
        let mut idle_runs = 0;
        while idle_runs < budget.idle_runs && self.steps_spent < budget.steps {
            let corpus_size = self.corpus.len();
            if let Some(difference) = self.try_next_input() {
                return Some(difference);
            }
            idle_runs = if self.corpus.len() > corpus_size {
                0
            } else {
                idle_runs + 1
            };
        }
        None
    }

    fn try_next_input(&mut self) -> Option<Diagnostic> {
        let seed = self.random.bits();
        let inherited = self.next_choices();
        self.old
            .environment
            .replace(Environment::new(self.space.clone(), seed, inherited));
        let known_features = self.features.len();

        let mut options = TrialOptions {
            spares_memory: self.spares_memory,
            ..TrialOptions::default()
        };
        let (mut outcome, record) = self.run_trial(seed, options, false);
        self.note_old_run(outcome.is_ok());
        let choices = self.old.environment.borrow().choices.clone();

        // What the old code does after a call cannot excuse the new code before it, since the call need not return.
        if outcome.is_err() {
            options.last_call = record.may_end_at;
        }
        if outcome.is_ok() || options.last_call.is_some() {
            (outcome, _) = self.run_trial(seed, options, true);
        }
        match outcome {
            Ok(()) => self.note_conclusive_run(),
            Err(Verdict::Differs(_)) if self.may_be_library_rewrite() => {
                self.note_obstacle("a library call that LLVM may have rewritten");
            }
            Err(Verdict::Differs(_)) => return self.report(seed, options),
            Err(Verdict::Inconclusive(Stop::NotModelled(what))) => self.note_obstacle(&what),
            Err(Verdict::Inconclusive(Stop::Limit(limit))) => self.note_obstacle(limit.name()),
            Err(Verdict::Inconclusive(_)) => {
                self.note_obstacle("undefined behaviour in the old code")
            }
        }
        if self.features.len() > known_features {
            let hints = self.hints();
            self.corpus.push(CorpusEntry { choices, hints });
        }
        None
    }

    /// Runs a trial on the environment as it is, from the start.
    fn run_trial(
        &mut self,
        seed: u64,
        options: TrialOptions,
        runs_new: bool,
    ) -> (Result<(), Verdict>, TrialRecord) {
        self.old.environment.borrow_mut().rewind();
        self.old.reset(OLD_STEPS, OLD_BYTES, seed);
        if runs_new {
            self.new.reset(NEW_STEPS, NEW_BYTES, seed);
        }
        let mut trial = Trial {
            subject: self.subject,
            functions: self.functions,
            options,
            old: &mut self.old,
            new: runs_new.then_some(&mut self.new),
            record: TrialRecord::default(),
            captured: Set::default(),
            pairs: LocalPairs::default(),
        };
        (trial.run(), trial.record)
    }

    /// Runs a trial that has shown a difference again, this time with a record for the report.
    fn report(&mut self, seed: u64, options: TrialOptions) -> Option<Diagnostic> {
        let (Err(Verdict::Differs(difference)), record) = self.run_trial(
            seed,
            TrialOptions {
                is_reported: true,
                ..options
            },
            true,
        ) else {
            return None;
        };
        Some(report::describe(
            &difference,
            self.functions,
            Sides {
                old: &self.old,
                new: &self.new,
            },
            record,
        ))
    }

    fn may_be_library_rewrite(&self) -> bool {
        self.subject.has_library_rewrites
            && (self.old.relied_on_library || self.new.relied_on_library)
    }

    fn note_old_run(&mut self, is_clean: bool) {
        self.steps_spent += OLD_STEPS - self.old.steps_left + STEPS_PER_RUN;
        self.features
            .extend(self.old.trace.edges.iter().copied().map(Feature::Edge));
        let at = self.old.program_point().map_or(0, |at| at.inst.index());
        self.features.insert(Feature::End { at, is_clean });
    }

    fn note_conclusive_run(&mut self) {
        let edges = &self.old.trace.edges;
        self.blocks_run.insert(self.functions.old.entry());
        self.blocks_run.extend(edges.iter().map(|&(_, to)| to));
        self.features
            .extend(edges.iter().copied().map(Feature::ConclusiveEdge));
    }

    fn note_obstacle(&mut self, reason: &str) {
        *self.obstacles.entry(reason.into()).or_default() += 1;
    }

    /// A mutation of an input from the corpus or, now and then, no choices at all, for a fresh start.
    fn next_choices(&mut self) -> Choices {
        const FRESH_ONE_IN: usize = 5;
        let random = &mut self.random;
        // The lesser of two draws favours the later entries, which have got further.
        let age = random
            .below(self.corpus.len())
            .min(random.below(self.corpus.len()));
        match self.corpus.iter().nth_back(age) {
            Some(entry) if !random.one_in(FRESH_ONE_IN) => entry.mutate(random),
            _ => Choices::default(),
        }
    }

    /// For each of the last comparisons, the inputs that equal one side, set to the other side or to a neighbour of it.
    fn hints(&mut self) -> Vec<(u64, Choice)> {
        const MOST_COMPARISONS: usize = 48;
        const MOST_INPUTS_EACH: usize = 2;
        let environment = self.old.environment.borrow();
        let mut hints = Vec::new();
        for ComparedValues {
            values: [a, b],
            bits,
        } in self
            .old
            .trace
            .comparisons
            .iter()
            .rev()
            .take(MOST_COMPARISONS)
        {
            for (seen, wanted) in [(a, b), (b, a)] {
                let sources = environment
                    .inputs
                    .iter()
                    .rev()
                    .filter(|input| may_be_source_of(input, seen, *bits));
                for input in sources.take(MOST_INPUTS_EACH) {
                    // Values that are equal already must part for the comparison to turn.
                    let nudge = if seen == wanted {
                        self.random.among([1, -1])
                    } else {
                        self.random.nudge()
                    };
                    let choice = match (wanted.object, input.value.object) {
                        (ObjectId::NONE, ObjectId::NONE) => {
                            Some(Choice::Bits(&wanted.bits.signed(*bits) + &nudge.into()))
                        }
                        // The only number that a pointer can be made is null.
                        (ObjectId::NONE, _) => Some(Choice::Bits(Integer::ZERO)),
                        _ => environment.alias_of(wanted),
                    };
                    hints.extend(choice.map(|choice| (input.key, choice)));
                }
            }
        }
        hints
    }
}

impl CorpusEntry {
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

/// Whether a value that was compared has the bits of this input, as far as both go.
fn may_be_source_of(input: &Input, compared: &Scalar, bits: u32) -> bool {
    let width = input.ty.bits().min(bits);
    input.value.is_known() && input.value.bits.wrap(width) == compared.bits.wrap(width)
}

/// Whether an instruction has metadata that promises that other code leaves its memory alone.
fn relies_on_memory(f: &Function<'_>, inst: Inst) -> bool {
    f.attachments(inst)
        .any(|(name, _)| name.starts_with(b"invariant.") || name == "noalias")
}

/// Collects the constants of both functions.
fn input_space(functions: Sides<&Function<'_>>, may_alias: bool) -> InputSpace {
    const MOST_ELEMENTS: usize = 16;
    let mut integers = Set::default();
    let mut floats = Vec::new();
    for f in functions.both() {
        // The count of an alloca is nearly always 1, and says nothing.
        let instructions = f
            .instructions()
            .filter(|&inst| f.opcode(inst) != Opcode::Alloca);
        let constants = instructions
            .flat_map(|inst| f.operands(inst))
            .filter(|operand| operand.is_constant());
        for constant in constants.flat_map(|whole| {
            f.constant_operands(whole)
                .take(MOST_ELEMENTS)
                .chain([whole])
        }) {
            integers.extend(f.as_int(constant).map(Integer::from));
            floats.extend(f.as_float(constant));
        }
    }
    let layout = functions.old.data_layout();
    InputSpace {
        integers: integers.into_iter().collect(),
        floats,
        may_alias,
        pointer_bits: layout.pointer_bits(0),
        is_big_endian: layout.is_big_endian(),
    }
}
