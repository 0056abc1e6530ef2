//! One trial: the old and the new function on one input.
//!
//! The two run in lock step, from one call with effects to the next. At each such call and at the end, all that the
//! outside can see is compared. A trial may also run the old code alone, which makes up the input and shows whether the
//! old code is well defined on it.

use super::Sides;
use super::plan::Subject;
use super::refine::{Exposure, LocalPairs, Mismatch, Refinement, last_store};
use crate::interpret::environment::Constraints;
use crate::interpret::machine::{Machine, Pause};
use crate::interpret::memory::{Object, ObjectId};
use crate::interpret::value::{RuntimeType, RuntimeValue, TypedValue};
use crate::interpret::{ProgramPoint, Result, Stop, not_modelled};
use crate::support::hash::hash_of;
use crate::{AttributeKind, Function, MemoryLocation, Place, Set};

/// How the two parted.
pub(super) struct Difference {
    /// A phrase for the headline, such as "returns another value".
    pub kind: &'static str,
    /// What each side does, in words.
    pub outcomes: Sides<String>,
    pub places: Sides<Option<ProgramPoint>>,
}

/// What ends a trial early.
pub(super) enum Verdict {
    /// Nothing can be learnt from this input.
    Inconclusive(Stop),
    Differs(Box<Difference>),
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
    /// Whether to keep [`TrialRecord::call_results`].
    pub is_reported: bool,
}

/// What a trial has seen so far.
#[derive(Default)]
pub(super) struct TrialRecord {
    pub arguments: Vec<RuntimeValue>,
    /// What each unknown function did, in words.
    pub call_results: Vec<String>,
    /// The number of the latest call that need not have returned.
    pub may_end_at: Option<usize>,
}

pub(super) struct Trial<'t, 'm> {
    pub subject: &'t Subject,
    pub functions: Sides<&'t Function<'m>>,
    pub options: TrialOptions,
    pub old: &'t mut Machine<'m>,
    /// Absent while the old code runs alone.
    pub new: Option<&'t mut Machine<'m>>,
    pub record: TrialRecord,
    /// The objects that the outside cannot see by itself, but has been given a pointer to.
    pub captured: Set<ObjectId>,
    pub pairs: LocalPairs,
}

fn parameter_has_any(f: &Function<'_>, position: usize, kinds: &[AttributeKind]) -> bool {
    let attributes = f.info().attributes(Place::Parameter(position));
    kinds.iter().any(|&kind| attributes.has(kind))
}

/// What a machine has done at a pause, in words.
fn describe_pause(machine: &Machine<'_>, pause: &Pause) -> String {
    match pause {
        Pause::Call(call) => format!("calls {}", machine.show_call(call)),
        Pause::Returned(value) => {
            match RuntimeType::of(machine.module, machine.function().return_type()) {
                Ok(RuntimeType::Void) | Err(_) => "returns".into(),
                Ok(ty) => format!("returns {}", machine.show(&ty, value)),
            }
        }
        Pause::Unwound(_) => "unwinds".into(),
        Pause::TimeSlice => "goes on".into(),
    }
}

impl<'m> Trial<'_, 'm> {
    /// Runs to the end, or to the call that does not return.
    pub fn run(&mut self) -> Result<(), Verdict> {
        self.start()?;
        // Unwinding from a call may end a side at once, so that there is nothing left to run.
        let mut reached = Sides {
            old: None,
            new: None,
        };
        for call_number in 1.. {
            let old = reached.old.map_or_else(|| self.old.run(), Ok)?;
            let new = self.on_new_side(
                |machine| describe_pause(machine, &old),
                |machine| reached.new.map_or_else(|| machine.run(), Ok),
            )?;
            if let Some(new) = &new {
                self.compare_pauses(&old, new)?;
            }
            let new_call = match &new {
                Some(Pause::Call(call)) => Some(call),
                _ => None,
            };
            reached = match &old {
                Pause::Call(call) => match self.play_callee(call_number, call, new_call)? {
                    Some(reached) => reached,
                    None => break,
                },
                Pause::Returned(value) => return self.finish(value, false),
                Pause::Unwound(value) => return self.finish(value, true),
                Pause::TimeSlice => break,
            };
        }
        Ok(())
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
    fn difference(&self, kind: &'static str, outcomes: Sides<String>) -> Verdict {
        let places = Sides {
            old: self.old.program_point(),
            new: self.new.as_ref().and_then(|new| new.program_point()),
        };
        Difference {
            kind,
            outcomes,
            places,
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
            Err(Stop::Undefined(what)) => {
                let outcomes = Sides {
                    old: old_outcome(self.old),
                    new: format!("undefined behaviour: {what}"),
                };
                Err(self.difference("has undefined behaviour that it did not have", outcomes))
            }
            other => Ok(other?),
        }
    }

    /// Makes up the arguments, and enters both functions.
    fn start(&mut self) -> Result<(), Verdict> {
        let Sides { old, new } = self.functions;
        for position in 0..old.arguments().len() {
            let value = self.make_up_argument(position)?;
            self.record.arguments.push(value);
        }
        let arguments = self.functions.map(|f| {
            let values = f.arguments().zip(&self.record.arguments);
            values
                .map(|(parameter, value)| TypedValue::new(f.type_of(parameter), value.clone()))
                .collect::<Vec<_>>()
        });
        self.old.enter(old, &arguments.old)?;
        self.on_new_side(
            |_| "accepts these arguments".into(),
            |machine| machine.enter(new, &arguments.new),
        )?;
        Ok(())
    }

    fn make_up_argument(&mut self, position: usize) -> Result<RuntimeValue> {
        let old = self.functions.old;
        let environment = self.old.environment;
        let ty = self.old.runtime_type(old.type_of(old.argument(position)))?;
        let mut value = environment.borrow_mut().value(
            hash_of(&("argument", position)),
            &ty,
            self.constraints_on(position),
        )?;
        if !self.subject.constant_arguments[position].is_empty() {
            value = self.argument_of_some_caller(position)?;
        }
        if let Some(id) = value.scalar().object.as_shared()
            && parameter_has_any(
                old,
                position,
                &[AttributeKind::ReadOnly, AttributeKind::ReadNone],
            )
        {
            environment.borrow_mut().object_mut(id).is_read_only = true;
        }
        Ok(value)
    }

    fn constraints_on(&self, position: usize) -> Constraints {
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
        Constraints {
            may_be_undefined: !parameter_has_any(self.functions.old, position, &[NoUndef]),
            is_private: parameter_has_any(self.functions.old, position, &[NoAlias, ByVal]),
            is_unaliased: self.functions.both().into_iter().any(needs_own_object),
        }
    }

    fn argument_of_some_caller(&mut self, position: usize) -> Result<RuntimeValue> {
        let constants = &self.subject.constant_arguments[position];
        let key = hash_of(&("caller", position));
        let pick = self.old.environment.borrow_mut().value(
            key,
            &RuntimeType::Int(32),
            Constraints::default(),
        )?;
        let value = self
            .old
            .constant(constants[pick.scalar().bits.low() as usize % constants.len()])?;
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

        let may_move = |pause: &Pause, machine: &Machine<'_>| matches!(pause, Pause::Call(call) if call.may_be_rearranged(machine.module));
        if matches!(old, Pause::Call(_))
            && (may_move(old, refinement.old) || may_move(new, refinement.new))
        {
            return Err(not_modelled("a call that may be moved or merged").into());
        }
        let outcomes = Sides {
            old: describe_pause(refinement.old, old),
            new: describe_pause(refinement.new, new),
        };
        Err(self.difference(kind, outcomes))
    }

    /// The objects that unknown code can reach without being given a pointer to them now.
    pub fn escaped_objects(&self) -> Set<ObjectId> {
        let environment = self.old.environment.borrow();
        let is_private = |id: ObjectId| {
            let object = id.as_shared().map(|id| environment.object(id));
            object.is_some_and(|object| {
                let is_known_variable = object
                    .name
                    .as_ref()
                    .is_some_and(|name| self.old.known.variables.contains(&**name));
                object.constraints.is_private || is_known_variable
            })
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
        let Some(object) = self
            .old
            .memory
            .find(id)
            .filter(|object| !object.is_constant)
        else {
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
    fn finish(&mut self, result: &RuntimeValue, has_unwound: bool) -> Result<(), Verdict> {
        use AttributeKind::{ByVal, DeadOnReturn, DeadOnUnwind, StructRet};
        collect_objects(result, &mut self.captured);
        let mut visible = self.escaped_objects();
        let dead_after: &[_] = if has_unwound {
            &[ByVal, DeadOnReturn, DeadOnUnwind, StructRet]
        } else {
            &[ByVal, DeadOnReturn]
        };
        for (position, id) in self.pointer_arguments() {
            if parameter_has_any(self.functions.old, position, dead_after) {
                visible.shift_remove(&id);
            } else {
                visible.insert(id);
            }
        }
        self.compare_memory(visible, true, |_| "at the end".into())?;
        if let Some(new) = &self.new {
            self.check_new_nocapture(result)?;
            self.check_read_only_calls(new)?;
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

    /// A parameter that has gained `captures(none)` must not be returned, or stored where the outside can see it.
    fn check_new_nocapture(&self, result: &RuntimeValue) -> Result<(), Verdict> {
        for (position, id) in self.pointer_arguments() {
            let is_promised = self.functions.map(|f| {
                f.info()
                    .attributes(Place::Parameter(position))
                    .captures_nothing()
            });
            if is_promised.old || !is_promised.new {
                continue;
            }
            let holds_it = |holder| {
                self.old
                    .memory
                    .find(holder)
                    .is_some_and(|holder| holds_pointer_to(holder, id))
            };
            if result.scalar().object == id || self.escaped_objects().into_iter().any(holds_it) {
                let name = self
                    .functions
                    .old
                    .display(self.functions.old.argument(position));
                let outcomes = Sides {
                    old: format!("keeps {name}"),
                    new: format!("marks {name} as not captured"),
                };
                return Err(
                    self.difference("promises not to keep a pointer that it keeps", outcomes)
                );
            }
        }
        Ok(())
    }

    /// A call that writes nothing can still loop for ever, so it may only be dropped where it is known to return.
    fn check_read_only_calls(&self, new: &Machine<'_>) -> Result<(), Verdict> {
        if self
            .functions
            .new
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
                }));
            }
        }
        Ok(())
    }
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

fn collect_objects(value: &RuntimeValue, found: &mut Set<ObjectId>) {
    match value {
        RuntimeValue::Scalar(scalar) if scalar.object == ObjectId::NONE => {}
        RuntimeValue::Scalar(scalar) => _ = found.insert(scalar.object),
        RuntimeValue::List(parts) => parts.iter().for_each(|part| collect_objects(part, found)),
    }
}
