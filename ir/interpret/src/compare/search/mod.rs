//! The search for an input on which one function differs.
//!
//! The [`Corpus`] proposes inputs. The old code runs alone on each, which makes up the rest of it,
//! and then beside the new code. A difference is reported only when no other reading of the old
//! code explains it. If none is found the solver is asked, which either proves that there is none
//! or proposes one more input.

#[cfg(test)]
mod agreement;
mod proposal;

use std::cell::RefCell;
use std::rc::Rc;

use irpipe_ir::internal::hash_of;
use irpipe_ir::semantics::fold::Integer;
use irpipe_ir::{Block, Diagnostic, Function, Global, Inst, Map, Opcode, Set};

use super::corpus::Corpus;
use super::plan::Subject;
use super::trial::{Difference, Trial, TrialOptions, TrialRecord, Turn, Verdict};
use super::{Context, Finding, Sides, report};
use crate::environment::{Choice, Choices, Environment, InputSpace};
use crate::machine::{Enumeration, Machine, Mode, OpenChoice};
use crate::random::Random;
use crate::value::RuntimeValue;
use crate::{Limit, Result, Stop};

/// Bounds on one run of the old code: of a function by itself, and of one with all its callees.
const STEPS_ALONE: u64 = 3000;
const STEPS_WITH_CALLEES: u64 = 12_000;
const OLD_BYTES: usize = 1 << 18;
/// The new code gets this many times as much, since a pass may make code longer.
const NEW_ALLOWANCE: u64 = 8;
/// Before it is said not to end, it gets this many times as much.
const LAST_ALLOWANCE: u64 = 300;
/// What setting up a run costs, in steps.
const STEPS_PER_RUN: u64 = 50;

/// A function without inputs has only one run, which may take this many steps for each unit of
/// effort.
const STEPS_WITHOUT_INPUTS: u64 = 300_000;

const UNKNOWN_CALLERS: &str = "arguments that its callers may never pass";
const DID_NOT_END: &str = "the new code did not end";

pub(super) fn test(context: &Context<'_>, subject: &Subject) -> Finding {
    let modules = context.modules();
    let (Some(old), Some(new)) = (
        modules.old.function(subject.function.old),
        modules.new.function(subject.function.new),
    ) else {
        return Finding::default();
    };
    let functions = Sides {
        old: &old,
        new: &new,
    };
    let environment = RefCell::default();
    Search::new(context, subject, functions, &environment).run(functions)
}

/// When a search gives up.
struct Budget {
    /// After this many runs in a row that show nothing new.
    idle_runs: u64,
    /// After this many steps of the old code in all.
    steps: u64,
}

impl Budget {
    fn new(context: &Context<'_>, subject: &Subject) -> Self {
        /// A function counts as if it had this many blocks more.
        const BASE_BLOCKS: usize = 12;
        const STEPS_PER_BLOCK: u64 = 1500;
        /// A large function gets no more for each block beyond these, unless it has to reach the
        /// blocks of its callees.
        const MOST_BLOCKS: usize = 60;
        const MOST_BLOCKS_WITH_CALLEES: usize = 2000;
        let counted =
            |most: usize| (context.effort * (BASE_BLOCKS + subject.blocks.min(most))) as u64;
        let most = if context.plan.is_interprocedural {
            MOST_BLOCKS_WITH_CALLEES
        } else {
            MOST_BLOCKS
        };
        Self {
            idle_runs: context.scaled(counted(most)),
            steps: context.scaled(counted(most) * STEPS_PER_BLOCK),
        }
    }
}

/// A trial that can be run again, as long as the environment is kept.
#[derive(Clone, Default)]
struct Attempt {
    /// Decides what the new code makes of `undef`.
    seed: u64,
    options: TrialOptions,
    /// Which way the old code goes at each branch that LLVM leaves open.
    open_choices: Vec<usize>,
    /// How many times as many steps as the old code the new code may take.
    allowance: u64,
}

/// Why a difference is not reported.
enum NoDifference {
    /// Another execution of the old code does just what the new code does.
    Agrees,
    Doubt(String),
}

struct Search<'s> {
    context: &'s Context<'s>,
    subject: &'s Subject,
    space: Rc<InputSpace>,
    spares_memory: bool,
    old: Machine<'s>,
    new: Machine<'s>,
    random: Random,
    corpus: Corpus,
    finding: Finding,
    /// How many runs told nothing, by the reason.
    obstacles: Map<String, usize>,
    /// The blocks in which a run has met something that is not modelled, each with what that is.
    dead_ends: Map<(Global, Block), String>,
    /// The blocks of the runs that both sides have taken to their end.
    completed: Set<(Global, Block)>,
    /// Why a difference was not reported, if one was not.
    excuse: Option<String>,
    /// Those of the latest run.
    arguments: Vec<RuntimeValue>,
    enumeration: Enumeration,
    steps_per_run: u64,
    steps_spent: u64,
}

impl<'s> Search<'s> {
    fn new(
        context: &'s Context<'s>,
        subject: &'s Subject,
        functions: Sides<&Function<'_>>,
        environment: &'s RefCell<Environment>,
    ) -> Self {
        let spares_memory = functions
            .both()
            .iter()
            .any(|f| f.instructions().any(|inst| relies_on_memory(f, inst)));
        let known = &context.plan.known;
        Self {
            context,
            subject,
            space: Rc::new(input_space(functions, !spares_memory)),
            spares_memory,
            old: Machine::new(context.decoded.old, environment, known, Mode::Before),
            new: Machine::new(context.decoded.new, environment, known, Mode::After),
            random: Random::with_seed(hash_of(&(context.seed, functions.old.name()))),
            corpus: Corpus::default(),
            finding: Finding {
                subject: Some(subject.function.old),
                ..Finding::default()
            },
            obstacles: Map::default(),
            dead_ends: Map::default(),
            completed: Set::default(),
            excuse: None,
            arguments: Vec::new(),
            enumeration: Enumeration::None,
            steps_per_run: if context.plan.is_interprocedural {
                STEPS_WITH_CALLEES
            } else {
                STEPS_ALONE
            },
            steps_spent: 0,
        }
    }

    fn run(mut self, functions: Sides<&Function<'_>>) -> Finding {
        let budget = Budget::new(self.context, self.subject);
        let mut idle_runs = 0;
        while self.finding.difference.is_none()
            && idle_runs < budget.idle_runs
            && self.steps_spent < budget.steps
        {
            idle_runs = if self.try_next_input() {
                0
            } else {
                idle_runs + 1
            };
        }
        let has_changed = self
            .context
            .plan
            .changed
            .contains_key(&self.subject.function.old);
        if has_changed && self.finding.difference.is_none() && self.finding.suspicion.is_none() {
            self.ask_solver(functions);
        }
        self.conclude()
    }

    fn conclude(mut self) -> Finding {
        if self.finding.difference.is_some() || self.finding.is_proved {
            return self.finding;
        }
        self.dead_ends
            .retain(|block, _| !self.completed.contains(block));
        let did_not_end = self
            .finding
            .suspicion
            .as_ref()
            .map(|_| DID_NOT_END.to_owned());
        let gap = did_not_end
            .or(self.excuse)
            .or(self.dead_ends.into_values().next());
        let commonest = self.obstacles.into_iter().max_by_key(|&(_, count)| count);
        self.finding.has_gap = gap.is_some();
        self.finding.obstacle = gap.or(commonest.map(|(reason, _)| reason));
        self.finding
    }

    /// Returns whether the input has shown anything new.
    fn try_next_input(&mut self) -> bool {
        let seed = self.random.bits();
        let inherited = self.corpus.next_input(&mut self.random);
        self.try_input(seed, inherited)
    }

    fn try_input(&mut self, seed: u64, choices: Choices) -> bool {
        self.set_input(seed, choices);
        let mut attempt = Attempt {
            seed,
            allowance: NEW_ALLOWANCE,
            ..Attempt::default()
        };
        attempt.options.spares_memory = self.spares_memory;

        let mut alone = self.run_old(&mut attempt);
        if self.needs_long_run(&alone) {
            self.steps_per_run = self
                .context
                .scaled(self.context.effort as u64 * STEPS_WITHOUT_INPUTS);
            alone = self.run_old(&mut attempt);
        }
        self.note_dead_end(&alone);
        let mut is_new = self.corpus.note_run(&self.old, alone.is_ok());
        if is_new {
            self.corpus.add(&self.old, &mut self.random);
        }
        match self.run_both_after(alone, &attempt) {
            Ok(()) => {
                if attempt.options.last_call.is_none() {
                    let edges = self.old.trace.edges.iter();
                    self.completed
                        .extend(edges.map(|edge| (edge.function, edge.to)));
                }
                if self.corpus.note_conclusive_run(&self.old) {
                    self.note_coverage();
                    if !std::mem::replace(&mut is_new, true) {
                        self.corpus.add(&self.old, &mut self.random);
                    }
                }
            }
            Err(Verdict::Differs(_)) => self.look_into_difference(&attempt),
            Err(Verdict::NewCodeRunsOn) => self.look_into_long_run(attempt),
            Err(Verdict::Inconclusive(stop)) => {
                self.note_obstacle(&reason_for(&stop));
                self.note_dead_end(&Err(stop.into()));
            }
        }
        is_new
    }

    /// Whether the old code has used up its steps without asking for any input, so that every other
    /// run would do the same. A lowered budget asks for speed, and gets no long run.
    fn needs_long_run(&self, outcome: &Result<(), Verdict>) -> bool {
        matches!(
            outcome,
            Err(Verdict::Inconclusive(Stop::Limit(Limit::Steps)))
        ) && self.old.environment.borrow().choices.is_empty()
            && !self.is_long_run()
            && self.context.budget >= 1.0
    }

    fn is_long_run(&self) -> bool {
        self.steps_per_run > STEPS_WITH_CALLEES
    }

    fn note_dead_end(&mut self, outcome: &Result<(), Verdict>) {
        if let Err(Verdict::Inconclusive(Stop::NotModelled(what))) = outcome
            && let Some(at) = self.old.program_point()
        {
            let block = (at.function, self.old.function().block_of(at.inst));
            self.dead_ends
                .entry(block)
                .or_insert_with(|| what.to_string());
        }
    }

    fn set_input(&mut self, seed: u64, choices: Choices) {
        self.old
            .environment
            .replace(Environment::new(self.space.clone(), seed, choices));
    }

    /// Runs the old code alone, which makes up the input. If it does not end well, the attempt is
    /// cut short at the last call: what comes after a call cannot excuse the new code before it,
    /// since the call need not return.
    fn run_old(&mut self, attempt: &mut Attempt) -> Result<(), Verdict> {
        attempt.options.last_call = None;
        let (outcome, record) = self.run_trial(attempt, false);
        if outcome.is_err() {
            attempt.options.last_call = record.may_end_at;
        }
        outcome
    }

    /// Runs the two side by side, if there is something to learn from that.
    fn run_both_after(
        &mut self,
        alone: Result<(), Verdict>,
        attempt: &Attempt,
    ) -> Result<(), Verdict> {
        if attempt.options.last_call.is_none() {
            alone?;
        }
        self.run_trial(attempt, true).0
    }

    /// Runs a trial on the environment as it is, from the start.
    fn run_trial(
        &mut self,
        attempt: &Attempt,
        runs_new: bool,
    ) -> (Result<(), Verdict>, TrialRecord) {
        let steps = self.steps_per_run;
        self.old.environment.borrow_mut().rewind();
        self.old.reset(steps, OLD_BYTES, attempt.seed);
        self.old.planned_choices.clone_from(&attempt.open_choices);
        if runs_new {
            self.new.reset(
                attempt.allowance * steps,
                NEW_ALLOWANCE as usize * OLD_BYTES,
                attempt.seed,
            );
        }
        self.old.enumeration = self.enumeration;
        self.new.enumeration = self.enumeration;
        let new = runs_new.then_some(&mut self.new);
        let mut trial = Trial::new(self.context, attempt.options, &mut self.old, new);
        let outcome = trial.run(self.subject);
        let record = trial.record;
        self.arguments.clone_from(&record.arguments);
        if !runs_new {
            self.steps_spent += steps - self.old.steps_left + STEPS_PER_RUN;
        } else if matches!(outcome, Err(Verdict::NewCodeRunsOn)) {
            self.steps_spent += NEW_ALLOWANCE * steps;
        }
        (outcome, record)
    }

    /// Why the difference that the machines have just shown may be no fault of the new code, if it
    /// may.
    fn doubt(&self) -> Option<&'static str> {
        let has_used_library = self.old.relied_on_library || self.new.relied_on_library;
        let may_be_rewrite = self.subject.has_library_rewrites && has_used_library;
        let mut arguments = self.subject.passed.iter().zip(&self.arguments);
        let may_be_excluded = arguments.any(|(passed, argument)| passed.may_exclude(argument));
        self.old
            .doubt
            .or(may_be_rewrite.then_some("a library call that LLVM may have rewritten"))
            .or(may_be_excluded.then_some(UNKNOWN_CALLERS))
    }

    /// Shows that the new code differs on the present input however the old code is read. The error
    /// says why not.
    fn confirm(&mut self, first: &Attempt) -> Result<Attempt, NoDifference> {
        const MOST_READINGS: usize = 16;
        const MOST_ENUMERATED: usize = 256;
        let most = if self.enumeration == Enumeration::None {
            MOST_READINGS
        } else {
            MOST_ENUMERATED
        };
        let mut attempt = first.clone();
        attempt.open_choices.clear();
        let mut first_reading = None;
        for _ in 0..most {
            let alone = self.run_old(&mut attempt);
            match self.run_both_after(alone, &attempt) {
                Err(Verdict::Differs(_)) => self
                    .doubt()
                    .map_or(Ok(()), |doubt| Err(NoDifference::Doubt(doubt.into())))?,
                Err(Verdict::Inconclusive(stop)) => {
                    return Err(NoDifference::Doubt(reason_for(&stop)));
                }
                Err(Verdict::NewCodeRunsOn) => return Err(NoDifference::Doubt(DID_NOT_END.into())),
                Ok(()) => return Err(NoDifference::Agrees),
            }
            let first_reading = first_reading.get_or_insert_with(|| attempt.clone());
            match next_reading(&self.old.trace.open_choices) {
                Some(choices) => attempt.open_choices = choices,
                None => return Ok(first_reading.clone()),
            }
        }
        Err(NoDifference::Doubt(
            "a branch on a value that LLVM leaves open".into(),
        ))
    }

    fn look_into_difference(&mut self, attempt: &Attempt) {
        if let Some(reason) = self.doubt() {
            return self.note_excuse(reason);
        }
        match self.confirm(attempt) {
            Ok(_) => self.report(attempt),
            Err(NoDifference::Agrees) => self.note_coverage(),
            Err(NoDifference::Doubt(reason)) => self.note_excuse(&reason),
        }
    }

    /// Words the difference that the present input shows, on the plainest input that shows it too.
    fn report(&mut self, attempt: &Attempt) {
        let found = self.old.environment.borrow().choices.clone();
        let choices = self.without_oddities(attempt, found);
        let choices = self.with_plain_values(attempt, choices);
        let relevant = self.relevant_memory(attempt, &choices);
        self.set_input(attempt.seed, choices);
        let Ok(mut attempt) = self.confirm(attempt) else {
            return;
        };
        attempt.options.is_reported = true;
        if let (Err(Verdict::Differs(difference)), record) = self.run_trial(&attempt, true) {
            self.note_coverage();
            self.finding.difference = Some(self.describe(&difference, record, &relevant));
        }
    }

    fn describe(
        &self,
        difference: &Difference,
        record: TrialRecord,
        relevant: &Set<u64>,
    ) -> Diagnostic {
        let machines = Sides {
            old: &self.old,
            new: &self.new,
        };
        report::describe(difference, machines, record, relevant)
    }

    /// Draws the choice of one key again, and returns the whole input if the difference is still
    /// there.
    fn redraw(&mut self, attempt: &Attempt, choices: &Choices, key: u64) -> Option<Choices> {
        let mut others = choices.clone();
        others.shift_remove(&key);
        let seed = self.random.bits();
        self.confirm_on(attempt, seed, others)
    }

    /// The whole of an input that starts from these choices, if the difference shows on it.
    fn confirm_on(&mut self, attempt: &Attempt, seed: u64, choices: Choices) -> Option<Choices> {
        self.set_input(seed, choices);
        self.confirm(attempt).ok()?;
        Some(self.old.environment.borrow().choices.clone())
    }

    /// The input without the other calls, the aliases and the misalignment that the difference does
    /// not need.
    fn without_oddities(&mut self, attempt: &Attempt, mut choices: Choices) -> Choices {
        const MOST_TRIED: usize = 32;
        let plain_pointer = Choice::Fresh { misalignment: 0 };
        let no_calls = [Turn::Before, Turn::After]
            .map(|turn| (turn.companion_key(), Choice::Bits(Integer::ZERO)));
        let pointers = choices
            .iter()
            .filter(|(_, choice)| matches!(choice, Choice::Alias { .. } | Choice::Fresh { .. }));
        let mut changes = Vec::from_iter(
            no_calls
                .into_iter()
                .chain(pointers.map(|(&key, _)| (key, plain_pointer.clone()))),
        );
        changes.retain(|(key, plain)| choices.get(key).is_some_and(|choice| choice != plain));
        for (key, plain) in changes.into_iter().take(MOST_TRIED) {
            let mut plainer = choices.clone();
            plainer.insert(key, plain);
            choices = self
                .confirm_on(attempt, attempt.seed, plainer)
                .unwrap_or(choices);
        }
        choices
    }

    /// The input with numbers in place of `undef` and poison, where the difference does not need
    /// those. A number teaches more.
    fn with_plain_values(&mut self, attempt: &Attempt, mut choices: Choices) -> Choices {
        const MOST_DRAWS: usize = 200;
        let is_undefined = |choice: &&Choice| matches!(choice, Choice::Undef | Choice::Poison);
        let count = |choices: &Choices| choices.values().filter(is_undefined).count();
        for _ in 0..MOST_DRAWS {
            let keys = Vec::from_iter(
                choices
                    .iter()
                    .filter(|(_, choice)| is_undefined(choice))
                    .map(|(&key, _)| key),
            );
            let Some(&key) = self.random.pick(&keys) else {
                break;
            };
            if let Some(plainer) = self
                .redraw(attempt, &choices, key)
                .filter(|other| count(other) < keys.len())
            {
                choices = plainer;
            }
        }
        choices
    }

    /// The keys of the values in memory that the difference depends on. They are only sought where
    /// there are too many to show.
    fn relevant_memory(&mut self, attempt: &Attempt, choices: &Choices) -> Set<u64> {
        const MOST_EXAMINED: usize = 200;
        const DRAWS: usize = 3;
        self.confirm_on(attempt, attempt.seed, choices.clone());
        let environment = self.old.environment.borrow();
        let in_memory = environment
            .inputs
            .iter()
            .filter(|input| input.source.is_some());
        let keys: Vec<u64> = in_memory.map(|input| input.key).collect();
        drop(environment);
        if keys.len() <= report::MOST_INPUTS_SHOWN {
            return Set::default();
        }
        let latest = keys.into_iter().rev().take(MOST_EXAMINED);
        latest
            .filter(|&key| (0..DRAWS).any(|_| self.redraw(attempt, choices, key).is_none()))
            .collect()
    }

    /// The new code may be merely slow, so an endless run is a suspicion and no difference.
    fn look_into_long_run(&mut self, mut attempt: Attempt) {
        self.note_obstacle(DID_NOT_END);
        if self.finding.suspicion.is_some()
            || self.is_long_run()
            || self.doubt().is_some()
            || !self.old.trace.open_choices.is_empty()
        {
            return;
        }
        attempt.allowance = LAST_ALLOWANCE;
        attempt.options.is_reported = true;
        if let (Err(Verdict::NewCodeRunsOn), record) = self.run_trial(&attempt, true) {
            let machines = Sides {
                old: &self.old,
                new: &self.new,
            };
            self.finding.suspicion = Some(report::describe_endless_run(machines, record));
        }
    }

    fn note_coverage(&mut self) {
        let edges = self.old.trace.edges.iter();
        self.finding
            .blocks_run
            .extend(edges.map(|edge| (edge.function, edge.to)));
    }

    /// The two have differed, and it cannot be told whose fault that is.
    fn note_excuse(&mut self, reason: &str) {
        self.finding.needs_callers |= reason == UNKNOWN_CALLERS;
        self.excuse.get_or_insert_with(|| reason.into());
        self.note_obstacle(reason);
    }

    fn note_obstacle(&mut self, reason: &str) {
        *self.obstacles.entry(reason.into()).or_default() += 1;
    }
}

/// Why a run that stopped so tells nothing.
pub(super) fn reason_for(stop: &Stop) -> String {
    match stop {
        Stop::NotModelled(what) => what.to_string(),
        Stop::Limit(limit) => limit.name().into(),
        _ => "undefined behaviour in the old code".into(),
    }
}

/// The choices that follow these, as on an odometer; none after the last.
fn next_reading(made: &[OpenChoice]) -> Option<Vec<usize>> {
    let last = made
        .iter()
        .rposition(|choice| choice.taken + 1 < choice.count)?;
    let mut choices: Vec<usize> = made[..=last].iter().map(|choice| choice.taken).collect();
    choices[last] += 1;
    Some(choices)
}

/// Whether an instruction has metadata that promises that other code leaves its memory alone.
fn relies_on_memory(f: &Function<'_>, inst: Inst) -> bool {
    f.attachments(inst)
        .any(|(name, _)| name.starts_with(b"invariant.") || name == "noalias")
}

fn listed_callees(f: &Function<'_>) -> Vec<Box<[u8]>> {
    let lists = f
        .instructions()
        .filter_map(|inst| f.as_node(f.attachment(inst, "callees")?));
    let callees = lists
        .flat_map(|list| list.references())
        .filter_map(|it| f.as_value(it)?.as_global());
    callees
        .map(|callee| f.global(callee).name().to_vec().into())
        .collect()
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
    InputSpace {
        integers: integers.into_iter().collect(),
        floats,
        callees: listed_callees(functions.old),
        may_alias,
        ..InputSpace::of_target(functions.old)
    }
}
