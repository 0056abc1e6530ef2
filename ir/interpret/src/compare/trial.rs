//! One trial: the old and the new function on one input.
//!
//! The two run in lock step, from one call with effects to the next. At each such call and at the
//! end, all that the outside can see is compared. A trial may also run the old code alone, which
//! makes up the input and shows whether the old code is well defined on it.

use irpipe_ir::internal::hash_of;
use irpipe_ir::{Global, Inst, Module, Set};

use super::callers::Passed;
use super::ending::Ending;
use super::plan::{Plan, Subject};
use super::refine::{Exposure, LocalPairs, Refinement};
use super::report::show_arguments;
use super::{Context, Sides};
use crate::machine::{Machine, Pause};
use crate::memory::{Object, ObjectId, ObjectKind, Unwritten};
use crate::value::{RuntimeType, RuntimeValue};
use crate::{Cause, Limit, ProgramPoint, Result, Stop, invalid_ir, not_modelled};

/// How often in a hundred another function is called before the one under test, and how often after
/// it.
const PERCENT_WITH_COMPANION: usize = 25;

/// How the two parted.
pub(super) struct Difference {
    /// A phrase for the headline, such as "returns another value".
    pub kind: &'static str,
    /// What each side does, in words.
    pub outcomes: Sides<String>,
    pub places: Sides<Option<ProgramPoint>>,
    /// What led to it in the new code.
    pub cause: Option<Cause>,
}

/// What ends a trial early.
pub(super) enum Verdict {
    /// Nothing can be learnt from this input.
    Inconclusive(Stop),
    Differs(Box<Difference>),
    /// The new code has used up its steps, where the old code has not.
    NewCodeRunsOn,
}

impl From<Stop> for Verdict {
    fn from(stop: Stop) -> Self {
        Self::Inconclusive(stop)
    }
}

impl From<Difference> for Verdict {
    fn from(difference: Difference) -> Self {
        Self::Differs(Box::new(difference))
    }
}

/// How a trial is to be run.
#[derive(Clone, Copy, Default)]
pub(super) struct TrialOptions {
    /// Whether unknown functions write nothing, since the function relies on memory staying as it
    /// is.
    pub spares_memory: bool,
    /// The number of the call that does not return. Calls with effects are counted from 1.
    pub last_call: Option<usize>,
    /// Whether to keep what only a report needs.
    pub is_reported: bool,
}

/// What a trial has seen so far.
#[derive(Default)]
pub(super) struct TrialRecord {
    /// Those of the latest function that was entered from outside.
    pub arguments: Vec<RuntimeValue>,
    /// The functions that were entered before that one, in words.
    pub earlier_calls: Vec<String>,
    /// What each unknown function did, in words.
    pub call_results: Vec<String>,
    /// The number of the latest call that need not have returned.
    pub may_end_at: Option<usize>,
}

pub(super) struct Trial<'t, 'm> {
    plan: &'t Plan,
    new_module: &'m Module,
    pub options: TrialOptions,
    pub old: &'t mut Machine<'m>,
    /// Absent while the old code runs alone.
    pub new: Option<&'t mut Machine<'m>>,
    pub record: TrialRecord,
    /// The objects that the outside cannot see by itself, but has been given a pointer to.
    pub captured: Set<ObjectId>,
    pub pairs: LocalPairs,
    /// The latest call that may return again.
    pub jump_target: Option<Sides<Inst>>,
    /// How many calls with effects have been made.
    calls: usize,
}

/// The place of a function among those that one trial enters. It keeps their arguments apart.
#[derive(Clone, Copy, Hash)]
pub(super) enum Turn {
    Before,
    Subject,
    After,
}

impl Turn {
    /// The key of the decision whether another function is called in this turn.
    pub fn companion_key(self) -> u64 {
        hash_of(&("companion", self))
    }
}

/// The functions that one side is still to run once the present one has returned.
type Queue<'q> = std::slice::Iter<'q, Global>;

/// Runs a machine to its next pause, and on into each function of the queue that it comes to.
fn run_through(machine: &mut Machine<'_>, queue: &mut Queue<'_>) -> Result<Pause> {
    loop {
        let pause = if machine.frames.is_empty() {
            Pause::Returned(RuntimeValue::VOID)
        } else {
            machine.run()?
        };
        if !matches!(pause, Pause::Returned(_)) {
            return Ok(pause);
        }
        let Some(&next) = queue.next() else {
            return Ok(pause);
        };
        machine.start(&machine.module.function(next).ok_or_else(invalid_ir)?, &[])?;
    }
}

/// What a machine has done at a pause, in words.
fn describe_pause(machine: &Machine<'_>, pause: &Pause) -> String {
    match pause {
        Pause::Call(call) => format!("calls {}", machine.show_call(call)),
        Pause::Returned(value) => {
            if machine.frames.is_empty() {
                return "returns".into();
            }
            match RuntimeType::of(machine.module, machine.function().return_type()) {
                Ok(RuntimeType::Void) | Err(_) => "returns".into(),
                Ok(ty) => format!("returns {}", machine.show(&ty, value)),
            }
        }
        Pause::Unwound(_) => "unwinds".into(),
    }
}

impl<'t, 'm> Trial<'t, 'm> {
    pub fn new(
        context: &Context<'m>,
        options: TrialOptions,
        old: &'t mut Machine<'m>,
        mut new: Option<&'t mut Machine<'m>>,
    ) -> Self {
        if options.is_reported {
            old.trace.stores = Some(<_>::default());
            if let Some(new) = &mut new {
                new.trace.stores = Some(<_>::default());
            }
        }
        Self {
            plan: context.plan,
            new_module: context.decoded.new.module,
            options,
            old,
            new,
            record: TrialRecord::default(),
            captured: Set::default(),
            pairs: LocalPairs::default(),
            jump_target: None,
            calls: 0,
        }
    }

    /// Runs to the end, or to the call that does not return.
    pub fn run(&mut self, subject: &Subject) -> Result<(), Verdict> {
        if subject.needs_constructors {
            self.run_constructors()?;
            self.end_startup();
        }
        let turns = [
            (Turn::Before, self.choose_companion(subject, Turn::Before)),
            (Turn::Subject, Some(subject.function)),
            (Turn::After, self.choose_companion(subject, Turn::After)),
        ];
        for (turn, function) in turns {
            if let Some(function) = function
                && !self.invoke(turn, function, &subject.passed)?
            {
                break;
            }
        }
        Ok(())
    }

    fn choose_companion(&self, subject: &Subject, turn: Turn) -> Option<Sides<Global>> {
        let key = turn.companion_key();
        let has_one = !subject.companions.is_empty() && self.decide(key, PERCENT_WITH_COMPANION);
        has_one.then(|| *self.choose(hash_of(&key), &subject.companions))
    }

    pub fn decide(&self, key: u64, percent: usize) -> bool {
        self.old.environment.borrow_mut().decide(key, percent)
    }

    pub fn choose<'a, T>(&self, key: u64, items: &'a [T]) -> &'a T {
        &items[self
            .old
            .environment
            .borrow_mut()
            .index_below(key, items.len())]
    }

    pub fn machines(&mut self) -> impl Iterator<Item = &mut Machine<'m>> {
        std::iter::once(&mut *self.old).chain(self.new.as_deref_mut())
    }

    /// Runs each side's constructors on variables that hold their initial values. A pass may have
    /// run some of them already, so the two are held to nothing but their calls, and to the state
    /// that they leave.
    pub fn run_constructors(&mut self) -> Result<(), Verdict> {
        let Sides { old, new } = &self.plan.constructors;
        if old.len() != new.len() && !old.is_empty() && !new.is_empty() {
            self.old
                .raise_doubt("constructors that may run in any order");
        }
        self.machines()
            .for_each(|machine| machine.is_starting_up = true);
        let options = self.options;
        self.options.spares_memory = true;
        self.options.last_call = None;
        let ending = self.run_in_step(Sides {
            old: old.iter(),
            new: new.iter(),
        });
        self.options = options;
        self.record.may_end_at = None;
        match ending {
            Ok(Some(Ending {
                old: Pause::Returned(_),
                ..
            })) => Ok(()),
            Err(Verdict::Inconclusive(stop)) => Err(stop.into()),
            // The constructors are tested as functions too, and a difference is reported there.
            _ => Err(not_modelled("constructors that differ or do not return").into()),
        }
    }

    /// From here on other modules have run, and may have written each variable that they can see.
    fn end_startup(&mut self) {
        let old = self.old.module;
        for machine in self.machines() {
            machine.is_starting_up = false;
            for id in Vec::from_iter(machine.memory.shared_ids()) {
                // Nobody writes what was a constant, though a new constructor may fill it in.
                let was_constant = |object: &Object| {
                    let ObjectKind::Global(global) = object.kind else {
                        return false;
                    };
                    let namesake = old.find_global(machine.module.global(global).name());
                    namesake.is_some_and(|namesake| old.global(namesake).is_constant())
                };
                let object = machine.memory.find(id);
                if object.is_some_and(|object| !object.is_constant && !was_constant(object)) {
                    machine.memory.reset(id, Unwritten::Environment);
                }
            }
        }
    }

    /// Enters a function from outside, and compares all that it does. Returns whether it has
    /// returned.
    fn invoke(
        &mut self,
        turn: Turn,
        function: Sides<Global>,
        passed: &[Passed],
    ) -> Result<bool, Verdict> {
        let old = self
            .old
            .module
            .function(function.old)
            .ok_or_else(invalid_ir)?;
        let new = self
            .new_module
            .function(function.new)
            .ok_or_else(invalid_ir)?;
        let functions = Sides {
            old: &old,
            new: &new,
        };
        self.jump_target = None;
        self.start(turn, functions, passed)?;
        let Some(ending) = self.run_in_step(Sides::default())? else {
            return Ok(false);
        };
        self.finish(functions, &ending)?;
        if self.options.is_reported {
            let arguments = show_arguments(&old, self.old, &self.record.arguments);
            self.record
                .earlier_calls
                .push(format!("{}({arguments})", old.display(function.old)));
        }
        Ok(matches!(ending.old, Pause::Returned(_)))
    }

    /// Runs both sides until they return or unwind, and gives how. There is nothing after a call
    /// that does not return.
    fn run_in_step(&mut self, mut queues: Sides<Queue<'_>>) -> Result<Option<Ending>, Verdict> {
        // Unwinding from a call may end a side at once, so that there is nothing left to run.
        let mut reached: Sides<Option<Pause>> = Sides::default();
        loop {
            let old = reached
                .old
                .map_or_else(|| run_through(self.old, &mut queues.old), Ok)?;
            let new = self.on_new_side(
                |machine| describe_pause(machine, &old),
                |machine| {
                    reached
                        .new
                        .map_or_else(|| run_through(machine, &mut queues.new), Ok)
                },
            )?;
            if let Some(new) = &new {
                self.compare_pauses(&old, new)?;
            }
            let Pause::Call(call) = &old else {
                return Ok(Some(Ending { old, new }));
            };
            let new_call = match &new {
                Some(Pause::Call(call)) => Some(&**call),
                _ => None,
            };
            self.calls += 1;
            match self.play_callee(self.calls, call, new_call)? {
                Some(pauses) => reached = pauses,
                None => return Ok(None),
            }
        }
    }

    /// Compares the two sides, if the new one is running.
    pub fn refinement(&mut self) -> Option<Refinement<'_, 'm>> {
        Some(Refinement {
            old: self.old,
            new: self.new.as_mut()?,
            pairs: &mut self.pairs,
        })
    }

    /// A difference at the instructions that the two machines stand at.
    pub fn difference(
        &self,
        kind: &'static str,
        outcomes: Sides<String>,
        cause: Option<Cause>,
    ) -> Verdict {
        let places = Sides {
            old: self.old.program_point(),
            new: self.new.as_ref().and_then(|new| new.program_point()),
        };
        Difference {
            kind,
            outcomes,
            places,
            cause,
        }
        .into()
    }

    /// Does something on the new side, if that is running. Its undefined behaviour is a difference.
    pub fn on_new_side<T>(
        &mut self,
        old_outcome: impl FnOnce(&Machine<'m>) -> String,
        act: impl FnOnce(&mut Machine<'m>) -> Result<T>,
    ) -> Result<Option<T>, Verdict> {
        match self.new.as_deref_mut().map(act).transpose() {
            Err(Stop::Limit(Limit::Steps)) => Err(Verdict::NewCodeRunsOn),
            Err(Stop::Undefined(fault)) => {
                let outcomes = Sides {
                    old: old_outcome(self.old),
                    new: format!("undefined behaviour: {}", fault.what),
                };
                Err(self.difference(
                    "has undefined behaviour that it did not have",
                    outcomes,
                    fault.cause,
                ))
            }
            other => Ok(other?),
        }
    }

    /// Checks that both sides have done the same kind of thing, with the same values.
    fn compare_pauses(&mut self, old: &Pause, new: &Pause) -> Result<(), Verdict> {
        let Some(mut refinement) = self.refinement() else {
            return Ok(());
        };
        let kind = match (old, new) {
            (Pause::Call(old), Pause::Call(new)) => refinement.difference_of_calls(old, new)?,
            (Pause::Returned(old), Pause::Returned(new))
            | (Pause::Unwound(old), Pause::Unwound(new)) => {
                (!refinement.value(old, new, Exposure::Captured)?)
                    .then_some("returns another value")
            }
            (Pause::Call(_), _) => Some("leaves out a call"),
            (_, Pause::Call(_)) => Some("makes a call that it did not make"),
            _ => Some("ends in another way"),
        };
        let Some(kind) = kind else { return Ok(()) };

        if may_be_reordered(&refinement, old, new) {
            return Err(not_modelled("a call that may be moved or merged").into());
        }
        let outcomes = Sides {
            old: describe_pause(refinement.old, old),
            new: describe_pause(refinement.new, new),
        };
        let poison = match new {
            Pause::Call(call) => call
                .arguments
                .iter()
                .find_map(|argument| argument.value.first_poison()),
            Pause::Returned(value) | Pause::Unwound(value) => value.first_poison(),
        };
        let cause = poison.and_then(|poison| refinement.new.cause_of_poison(poison));
        Err(self.difference(kind, outcomes, cause))
    }
}

/// Whether the two pauses may differ only because a pass has rightly moved, merged or dropped a
/// call.
fn may_be_reordered(machines: &Refinement<'_, '_>, old: &Pause, new: &Pause) -> bool {
    let Pause::Call(old) = old else { return false };
    if old.may_be_rearranged(machines.old.module) {
        return true;
    }
    let Pause::Call(new) = new else { return false };
    let are_independent =
        old.has_narrow_effects(machines.old.module) && new.has_narrow_effects(machines.new.module);
    new.may_be_rearranged(machines.new.module) || old.callee != new.callee && are_independent
}
