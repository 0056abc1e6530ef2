//! One trial: the old and the new function on one input.
//!
//! The two run in lock step, from one call with effects to the next. At each such call and at the end, all that the
//! outside can see is compared. A trial may also run the old code alone, which makes up the input and shows whether the
//! old code is well defined on it.

use super::plan::{Plan, Subject};
use super::refine::{Exposure, LocalPairs, Mismatch, Refinement, last_store};
use super::report::show_arguments;
use super::{Context, Sides};
use crate::interpret::environment::Constraints;
use crate::interpret::machine::{Machine, Pause};
use crate::interpret::memory::{Object, ObjectId, Unwritten};
use crate::interpret::value::{RuntimeType, RuntimeValue, TypedValue};
use crate::interpret::{Cause, Limit, ProgramPoint, Result, Stop, invalid_ir, not_modelled};
use crate::support::hash::hash_of;
use crate::{AttributeKind, Function, Global, MemoryLocation, Module, Place, Set, Value};

/// How often in a hundred another function is called before the one under test, and how often after it.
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
    /// Whether unknown functions write nothing, since the function relies on memory staying as it is.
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

/// How each side has left its outermost function.
struct Ending {
    old: Pause,
    new: Option<Pause>,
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

fn parameter_has_any(f: &Function<'_>, position: usize, kinds: &[AttributeKind]) -> bool {
    let attributes = f.info().attributes(Place::Parameter(position));
    kinds.iter().any(|&kind| attributes.has(kind))
}

/// What the attributes of both versions ask of an argument that is made up.
fn constraints_on(functions: Sides<&Function<'_>>, position: usize) -> Constraints {
    use AttributeKind::*;
    /// These speak of what is done through one pointer. The machine tracks objects, so the pointer needs its own.
    const ABOUT_ONE_POINTER: [AttributeKind; 10] = [
        NoAlias,
        ByVal,
        ReadOnly,
        ReadNone,
        WriteOnly,
        NoCapture,
        Captures,
        DeadOnReturn,
        DeadOnUnwind,
        StructRet,
    ];
    let limits_memory = |f: &Function<'_>| {
        let allowed = |location| f.info().attributes(Place::Function).memory_at(location);
        let locations = [MemoryLocation::Other, MemoryLocation::Argument];
        !locations
            .map(allowed)
            .iter()
            .all(|access| access.reads() && access.writes())
    };
    let needs_own_object =
        |f| limits_memory(f) || parameter_has_any(f, position, &ABOUT_ONE_POINTER);
    let old_has_any = |kinds: &[AttributeKind]| parameter_has_any(functions.old, position, kinds);
    let is_private = old_has_any(&[NoAlias, ByVal]);
    Constraints {
        may_be_undefined: !old_has_any(&[NoUndef]),
        is_private,
        is_unaliased: functions.both().into_iter().any(needs_own_object),
        may_share_address: !is_private && old_has_any(&[ReadNone, NoCapture, Captures]),
        size: None,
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
                && !self.invoke(turn, function, &subject.constant_arguments)?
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

    fn machines(&mut self) -> impl Iterator<Item = &mut Machine<'m>> {
        std::iter::once(&mut *self.old).chain(self.new.as_deref_mut())
    }

    /// Runs each side's constructors on variables that hold their initial values. A pass may have run some of them
    /// already, so the two are held to nothing but their calls, and to the state that they leave.
    pub fn run_constructors(&mut self) -> Result<(), Verdict> {
        let Sides { old, new } = &self.plan.constructors;
        if old.len() != new.len() && !new.is_empty() {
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
        for machine in self.machines() {
            machine.is_starting_up = false;
            for id in Vec::from_iter(machine.memory.shared_ids()) {
                if machine
                    .memory
                    .find(id)
                    .is_some_and(|object| !object.is_constant)
                {
                    machine.memory.reset(id, Unwritten::Environment);
                }
            }
        }
    }

    /// Enters a function from outside, and compares all that it does. Returns whether it has returned.
    fn invoke(
        &mut self,
        turn: Turn,
        function: Sides<Global>,
        constants: &[Vec<Value>],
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
        self.start(turn, functions, constants)?;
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

    /// Runs both sides until they return or unwind, and gives how. There is nothing after a call that does not return.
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

    /// Makes up the arguments, and enters both functions.
    fn start(
        &mut self,
        turn: Turn,
        functions: Sides<&Function<'_>>,
        constants: &[Vec<Value>],
    ) -> Result<(), Verdict> {
        self.record.arguments.clear();
        for position in 0..functions.old.arguments().len() {
            let key = hash_of(&("argument", turn, position));
            let value = match constants
                .get(position)
                .filter(|constants| !constants.is_empty())
            {
                Some(constants) => self.argument_of_some_caller(key, constants)?,
                None => self.make_up_argument(key, functions, position)?,
            };
            self.record.arguments.push(value);
        }
        let arguments = functions.map(|f| {
            let values = f.arguments().zip(&self.record.arguments);
            Vec::from_iter(
                values
                    .map(|(parameter, value)| TypedValue::new(f.type_of(parameter), value.clone())),
            )
        });
        self.old.start(functions.old, &arguments.old)?;
        self.on_new_side(
            |_| "accepts these arguments".into(),
            |machine| machine.start(functions.new, &arguments.new),
        )?;
        Ok(())
    }

    fn make_up_argument(
        &mut self,
        key: u64,
        functions: Sides<&Function<'_>>,
        position: usize,
    ) -> Result<RuntimeValue> {
        let old = functions.old;
        let ty = self.old.runtime_type(old.type_of(old.argument(position)))?;
        let mut environment = self.old.environment.borrow_mut();
        let value = environment.value(key, &ty, constraints_on(functions, position))?;
        let may_write = old
            .info()
            .attributes(Place::Function)
            .memory_at(MemoryLocation::Argument)
            .writes()
            && !parameter_has_any(
                old,
                position,
                &[AttributeKind::ReadOnly, AttributeKind::ReadNone],
            );
        if let Some(id) = value.scalar().object.as_shared().filter(|_| !may_write) {
            environment.object_mut(id).is_read_only = true;
        }
        Ok(value)
    }

    fn argument_of_some_caller(&mut self, key: u64, constants: &[Value]) -> Result<RuntimeValue> {
        let value = self.old.constant(*self.choose(key, constants))?;
        // A pointer into the old machine's own memory means nothing to the new one.
        if value
            .parts()
            .iter()
            .any(|part| part.scalar().object.is_local())
        {
            return Err(not_modelled("an argument that every caller gives the same"));
        }
        Ok(value)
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

    /// The objects that unknown code can reach without being given a pointer to them now.
    pub fn escaped_objects(&self) -> Set<ObjectId> {
        let environment = self.old.environment.borrow();
        let is_private = |id: ObjectId| {
            id.as_shared()
                .is_some_and(|id| environment.object(id).constraints.is_private)
        };
        let met_by_new = self.new.iter().flat_map(|new| new.memory.shared_ids());
        let shared = self.old.memory.shared_ids().chain(met_by_new);
        let reachable = shared.filter(|&id| self.captured.contains(&id) || !is_private(id));
        reachable.chain(self.captured.iter().copied()).collect()
    }

    /// Compares these objects and, with `follows_pointers`, all that the old code has linked to them. `moment` says when
    /// this is, for the report.
    pub fn compare_memory(
        &mut self,
        mut visible: Set<ObjectId>,
        follows_pointers: bool,
        moment: impl Fn(&Machine<'m>) -> String,
    ) -> Result<(), Verdict> {
        // The set grows while it is gone through.
        let mut next = 0;
        while let Some(&id) = visible.get_index(next) {
            next += 1;
            if follows_pointers {
                visible.extend(self.capture_pointees(id)?);
            }
            let is_live = self.old.memory.find(id).is_none_or(|object| object.is_live);
            if is_live
                && let Some(mut refinement) = self.refinement()
                && let Some(mismatch) = refinement.object(id)?
            {
                return Err(
                    memory_difference(&refinement, mismatch, &moment(refinement.old)).into(),
                );
            }
        }
        Ok(())
    }

    /// The objects that the old code has stored pointers to in this one. They have escaped with it.
    fn capture_pointees(&mut self, id: ObjectId) -> Result<Vec<ObjectId>> {
        const BYTES_SCANNED_PER_STEP: u64 = 64;
        // What a constant points to cannot have changed, so it is only followed when initial values are compared.
        let is_starting_up = self.old.is_starting_up;
        if is_starting_up || id.is_local() {
            self.old.fill_in_initializer(id)?;
        }
        let object = self.old.memory.find(id);
        let Some(object) = object.filter(|object| is_starting_up || !object.is_constant) else {
            return Ok(Vec::new());
        };
        let mut offsets: Vec<i64> = object.written().collect();
        offsets.sort_unstable();
        let pointer_size = self.old.pointer_type().size() as i64;
        let pointees: Vec<_> = offsets
            .iter()
            .filter_map(|&offset| pointee_at(object, offset, pointer_size))
            .collect();
        self.captured.extend(&pointees);
        self.old
            .spend(offsets.len() as u64 / BYTES_SCANNED_PER_STEP)?;
        Ok(pointees)
    }

    /// Compares what the caller can see once the function has returned or unwound.
    fn finish(&mut self, functions: Sides<&Function<'_>>, ending: &Ending) -> Result<(), Verdict> {
        use AttributeKind::{ByVal, DeadOnReturn, DeadOnUnwind, StructRet};
        let dead_after: &[_] = match ending.old {
            Pause::Unwound(_) => &[ByVal, DeadOnReturn, DeadOnUnwind, StructRet],
            _ => &[ByVal, DeadOnReturn],
        };
        collect_objects(value_of(&ending.old), &mut self.captured);
        let mut visible = self.escaped_objects();
        for (position, id) in Vec::from_iter(self.pointer_arguments()) {
            if parameter_has_any(functions.old, position, dead_after) {
                visible.shift_remove(&id);
                self.machines()
                    .for_each(|machine| machine.memory.release(id, None));
            } else {
                visible.insert(id);
            }
        }
        self.compare_memory(visible, true, |_| "at the end".into())?;
        if let Some((new, new_ending)) = self.new.as_ref().zip(ending.new.as_ref()) {
            self.check_captures(functions, new, [&ending.old, new_ending].map(value_of))?;
            self.check_read_only_calls(functions.new, new)?;
            self.check_volatile_accesses(new)?;
        }
        Ok(())
    }

    /// The position and the object of each argument that points to one.
    fn pointer_arguments(&self) -> impl Iterator<Item = (usize, ObjectId)> {
        let objects = self
            .record
            .arguments
            .iter()
            .map(|argument| argument.scalar().object);
        objects.enumerate().filter(|&(_, id)| id != ObjectId::NONE)
    }

    /// A parameter with `captures(none)` must not be returned, or stored where the outside can see it.
    fn check_captures(
        &self,
        functions: Sides<&Function<'_>>,
        new: &Machine<'_>,
        [old_result, new_result]: [&RuntimeValue; 2],
    ) -> Result<(), Verdict> {
        for (position, id) in self.pointer_arguments() {
            let is_promised = functions.map(|f| {
                f.info()
                    .attributes(Place::Parameter(position))
                    .captures_nothing()
            });
            if !is_promised.new {
                continue;
            }
            let holders = self.escaped_objects();
            let keeps_it = |machine: &Machine<'_>, result: &RuntimeValue| {
                let mut holders = holders.iter().filter(|holder| !holder.is_local());
                result.scalar().object == id
                    || holders.any(|&holder| {
                        machine
                            .memory
                            .find(holder)
                            .is_some_and(|holder| holds_pointer_to(holder, id))
                    })
            };
            let old_keeps_it = keeps_it(self.old, old_result);
            if keeps_it(new, new_result) && !(is_promised.old && old_keeps_it) {
                let name = functions.old.display(functions.old.argument(position));
                let outcomes = Sides {
                    old: format!(
                        "{} {name}",
                        if old_keeps_it {
                            "keeps"
                        } else {
                            "does not keep"
                        }
                    ),
                    new: format!("keeps {name}, which is marked as not captured"),
                };
                return Err(self.difference(
                    "promises not to keep a pointer that it keeps",
                    outcomes,
                    None,
                ));
            }
        }
        Ok(())
    }

    /// No `volatile` access may go. There may be more of them, since a `volatile` copy may be made piece by piece.
    fn check_volatile_accesses(&self, new: &Machine<'_>) -> Result<(), Verdict> {
        let made = Sides {
            old: &self.old.trace.volatile_accesses,
            new: &new.trace.volatile_accesses,
        };
        if made.new.len() >= made.old.len() {
            return Ok(());
        }
        Err(Verdict::from(Difference {
            kind: "leaves out a `volatile` access",
            outcomes: made.map(|accesses| {
                format!(
                    "the count of `volatile` accesses comes to {}",
                    accesses.len()
                )
            }),
            places: Sides {
                old: made.old.last().copied(),
                new: new.program_point(),
            },
            cause: None,
        }))
    }

    /// A call that writes nothing can still loop for ever, so it may only be dropped where it is known to return.
    fn check_read_only_calls(
        &self,
        new_function: &Function<'_>,
        new: &Machine<'_>,
    ) -> Result<(), Verdict> {
        if new_function
            .info()
            .attributes(Place::Function)
            .has(AttributeKind::WillReturn)
        {
            return Ok(());
        }
        for (key, call) in &self.old.trace.read_only_calls {
            if !call.is_speculatable && !new.trace.read_only_calls.contains_key(key) {
                return Err(Verdict::from(Difference {
                    kind: "leaves out a call that may not return",
                    outcomes: Sides {
                        old: "makes this call".into(),
                        new: "does not make it with these arguments".into(),
                    },
                    places: Sides {
                        old: Some(call.at),
                        new: new.program_point(),
                    },
                    cause: None,
                }));
            }
        }
        Ok(())
    }
}

/// Whether the two pauses may differ only because a pass has rightly moved, merged or dropped a call.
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

/// Points at the store that each side last made there, if it made one.
fn memory_difference(
    machines: &Refinement<'_, '_>,
    mismatch: Mismatch,
    moment: &str,
) -> Difference {
    let Mismatch {
        locations,
        contents,
        cause,
    } = mismatch;
    let place = |machine, location| {
        last_store(machine, location)
            .map(|store| store.at)
            .or(machine.program_point())
    };
    let name = machines
        .old
        .show_location(locations.old.object, locations.old.offset.into());
    Difference {
        kind: "leaves other values in memory",
        outcomes: contents.map(|value| format!("{name} is {value} {moment}")),
        places: Sides {
            old: place(machines.old, locations.old),
            new: place(machines.new, locations.new),
        },
        cause,
    }
}

/// The object of the pointer that starts at this offset, if a whole one does.
fn pointee_at(object: &Object, offset: i64, pointer_size: i64) -> Option<ObjectId> {
    let first = object.get(offset)?;
    let last = object.get(offset + pointer_size - 1)?;
    (first.part == 0 && first.object != ObjectId::NONE && last.object == first.object)
        .then_some(first.object)
}

fn holds_pointer_to(holder: &Object, id: ObjectId) -> bool {
    holder
        .written()
        .filter_map(|offset| holder.get(offset))
        .any(|byte| byte.object == id)
}

/// What a function has returned or thrown.
fn value_of(pause: &Pause) -> &RuntimeValue {
    match pause {
        Pause::Returned(value) | Pause::Unwound(value) => value,
        Pause::Call(_) => const { &RuntimeValue::VOID },
    }
}

fn collect_objects(value: &RuntimeValue, found: &mut Set<ObjectId>) {
    match value {
        RuntimeValue::Scalar(scalar) if scalar.object == ObjectId::NONE => {}
        RuntimeValue::Scalar(scalar) => _ = found.insert(scalar.object),
        RuntimeValue::List(parts) => parts.iter().for_each(|part| collect_objects(part, found)),
    }
}
