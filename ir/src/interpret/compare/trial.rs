//! One trial: the old and the new function on one input.
//!
//! The old code first runs alone, which makes up the world and shows whether it is well defined there. Then both run
//! in step, from one call with effects to the next, and at each such call and at the end all that the outside can see
//! is compared. An unknown function may return anything, and may overwrite what it can reach.

use super::plan::Subject;
use super::refine::{Mismatch, Pairing};
use crate::interpret::access::Access;
use crate::interpret::calls::{Call, Callee};
use crate::interpret::machine::{Machine, Pause};
use crate::interpret::memory::{Fill, ObjectId};
use crate::interpret::value::{Shape, Val};
use crate::interpret::world::Wishes;
use crate::interpret::{Step, Stop, library, unknown};
use crate::support::hash::hash_of;
use crate::{
    Attribute, AttributeKind, Function, Global, Inst, MemoryLocation, Op, Opcode, Place, Set, Type,
};

/// After this many calls with effects, the next is taken never to return.
const MOST_CALLS: usize = 48;

/// How the two parted.
pub(super) struct Difference {
    /// A phrase for the headline, such as "returns another value".
    pub kind: &'static str,
    /// What the old code and the new one do.
    pub outcomes: [String; 2],
    pub places: [Option<(Global, Inst)>; 2],
}

/// For each side, the pause that resuming it has already led to.
type Pending = (Option<Pause>, Option<Pause>);

/// What ends a trial early.
pub(super) enum Ending {
    /// Nothing can be learnt from this input.
    Inconclusive(Stop),
    Differs(Box<Difference>),
}

impl From<Stop> for Ending {
    fn from(stop: Stop) -> Self {
        Self::Inconclusive(stop)
    }
}

pub(super) struct Trial<'t, 'm> {
    pub subject: &'t Subject,
    pub before: &'t mut Machine<'m>,
    /// Absent while the old code runs alone.
    pub after: Option<&'t mut Machine<'m>>,
    /// Whether unknown functions write nothing, since the function relies on memory staying as it is.
    pub is_quiet: bool,
    /// The call that does not return.
    pub last_call: Option<usize>,
    /// The latest call so far that need not have returned.
    pub may_end_at: Option<usize>,
    /// The arguments, and what each call did, for the report.
    pub arguments: Vec<Val>,
    pub history: Vec<String>,
    /// The objects that are not the world's to see by themselves, but that it has been given a pointer to.
    pub captured: Set<ObjectId>,
    pub pairing: Pairing,
    /// Whether to keep `history`.
    pub is_reported: bool,
}

fn parameter_has(functions: [&Function<'_>; 2], at: usize, kinds: &[AttributeKind]) -> bool {
    functions.iter().any(|f| {
        kinds
            .iter()
            .any(|&kind| f.info().attributes(Place::Parameter(at)).has(kind))
    })
}

impl<'m> Trial<'_, 'm> {
    fn differ(&self, kind: &'static str, outcomes: [String; 2]) -> Ending {
        let places = [
            self.before.place(),
            self.after.as_ref().and_then(|after| after.place()),
        ];
        Ending::Differs(Box::new(Difference {
            kind,
            outcomes,
            places,
        }))
    }

    /// Does something on the new side, if it is there. Its undefined behaviour is a difference.
    fn on_new<T>(
        &mut self,
        old_outcome: impl FnOnce(&Machine<'m>) -> String,
        act: impl FnOnce(&mut Machine<'m>) -> Step<T>,
    ) -> Result<Option<T>, Ending> {
        match self.after.as_mut().map(|after| act(after)).transpose() {
            Err(Stop::Undefined(what)) => Err(self.differ(
                "has undefined behaviour that it did not have",
                [
                    old_outcome(self.before),
                    format!("undefined behaviour: {what}"),
                ],
            )),
            other => Ok(other?),
        }
    }

    fn start(&mut self, functions: [&Function<'m>; 2]) -> Result<(), Ending> {
        use AttributeKind::*;
        let [old, new] = functions;
        let is_limited = functions.iter().any(|f| {
            [MemoryLocation::Other, MemoryLocation::Argument]
                .iter()
                .map(|&location| f.info().attributes(Place::Function).memory_at(location))
                .any(|allowed| !allowed.reads() || !allowed.writes())
        });
        for (at, argument) in old.arguments().enumerate() {
            let shape = self.before.shape(old.type_of(argument))?;
            let world = self.before.world;
            let is_private = parameter_has([old; 2], at, &[NoAlias, ByVal]);
            let is_apart = is_limited
                || parameter_has(
                    functions,
                    at,
                    &[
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
                    ],
                );
            let wishes = Wishes {
                may_be_undefined: !parameter_has([old; 2], at, &[NoUndef]),
                is_private,
                is_apart,
            };
            let mut value = world
                .borrow_mut()
                .value(hash_of(&("argument", at)), &shape, wishes)?;
            if let pinned @ [_, ..] = self.subject.pinned[at].as_slice() {
                let pick = world.borrow_mut().value(
                    hash_of(&("caller", at)),
                    &Shape::Int(32),
                    Wishes::default(),
                )?;
                value = self
                    .before
                    .constant(pinned[pick.scalar().bits.low() as usize % pinned.len()])?;
                if value
                    .parts()
                    .iter()
                    .any(|part| part.scalar().object.is_local())
                {
                    return Err(unknown("an argument that every caller gives the same").into());
                }
            }
            if let Some(index) = value
                .scalar()
                .object
                .as_shared()
                .filter(|_| parameter_has([old; 2], at, &[ReadOnly, ReadNone]))
            {
                world.borrow_mut().objects[index].is_frozen = true;
            }
            self.arguments.push(value);
        }
        let typed = |f: &Function<'_>| -> Vec<(Type, Val)> {
            f.arguments()
                .map(|argument| f.type_of(argument))
                .zip(self.arguments.iter().cloned())
                .collect()
        };
        let old_arguments = typed(old);
        let new_arguments = typed(new);
        self.before.enter(old, &old_arguments)?;
        self.on_new(
            |_| "accepts these arguments".into(),
            |after| after.enter(new, &new_arguments),
        )
        .map(drop)
    }

    fn outcome(machine: &Machine<'_>, pause: &Pause) -> String {
        match pause {
            Pause::Call(call) => format!("calls {}", machine.show_call(call)),
            Pause::Returned(value) => {
                match Shape::of(machine.module, machine.function().return_type()) {
                    Ok(Shape::Void) | Err(_) => "returns".into(),
                    Ok(shape) => format!("returns {}", machine.show(&shape, value)),
                }
            }
            Pause::Unwound(_) | Pause::Slice => "unwinds".into(),
        }
    }

    /// Runs to the end, or to the call that does not return.
    pub fn run(&mut self, functions: [&Function<'m>; 2]) -> Result<(), Ending> {
        self.start(functions)?;
        let mut pending = (None, None);
        for count in 1.. {
            let old = pending.0.take().map_or_else(|| self.before.run(), Ok)?;
            let new = self.on_new(
                |before| Self::outcome(before, &old),
                |after| pending.1.take().map_or_else(|| after.run(), Ok),
            )?;
            // A call that only fills in its arguments may be moved or dropped, and one that only writes may be merged.
            let is_loose = |pause: Option<&Pause>, module| matches!(pause, Some(Pause::Call(call)) if call.may_be_rearranged(module));
            let is_excused = is_loose(Some(&old), self.before.module)
                || self
                    .after
                    .as_ref()
                    .is_some_and(|after| is_loose(new.as_ref(), after.module));
            let part = |this: &Self, kind, outcomes| {
                if is_excused {
                    unknown("a call that may be moved or merged").into()
                } else {
                    this.differ(kind, outcomes)
                }
            };
            let outcomes = |this: &Self| {
                [
                    Self::outcome(this.before, &old),
                    this.after
                        .as_ref()
                        .zip(new.as_ref())
                        .map(|(after, new)| Self::outcome(after, new))
                        .unwrap_or_default(),
                ]
            };
            match (&old, &new) {
                (Pause::Call(call), None | Some(Pause::Call(_))) => {
                    let other = if let Some(Pause::Call(other)) = &new {
                        Some(other)
                    } else {
                        None
                    };
                    if let Some(kind) = other
                        .map(|other| self.compare_calls(call, other))
                        .transpose()?
                        .flatten()
                    {
                        return Err(part(self, kind, outcomes(self)));
                    }
                    match self.respond(count, call, other)? {
                        Some(next) => pending = next,
                        None => return Ok(()),
                    }
                }
                (Pause::Returned(value), None | Some(Pause::Returned(_)))
                | (Pause::Unwound(value), None | Some(Pause::Unwound(_))) => {
                    if let (Some(after), Some(Pause::Returned(other) | Pause::Unwound(other))) =
                        (&mut self.after, &new)
                        && !self
                            .pairing
                            .value(self.before, after, value, other, false)?
                    {
                        return Err(self.differ("returns another value", outcomes(self)));
                    }
                    return self.finish(functions, value, matches!(old, Pause::Unwound(_)));
                }
                (Pause::Call(_), _) => return Err(part(self, "leaves out a call", outcomes(self))),
                (_, Some(Pause::Call(_))) => {
                    return Err(self.differ("makes a call that it did not make", outcomes(self)));
                }
                _ => return Err(self.differ("ends in another way", outcomes(self))),
            }
        }
        Ok(())
    }

    /// How the new call differs from the old one, if it does.
    fn compare_calls(&mut self, old: &Call, new: &Call) -> Result<Option<&'static str>, Ending> {
        let (Some(after), module) = (&mut self.after, self.before.module) else {
            return Ok(None);
        };
        let is_same = match (&old.callee, &new.callee) {
            (Callee::Address(old), Callee::Address(new)) => old.bits == new.bits,
            (old, new) => old == new,
        };
        if !is_same || old.arguments.len() != new.arguments.len() {
            return Ok(Some("makes another call"));
        }
        let callee = old.function.and_then(|callee| module.function(callee));
        let is_library = std::str::from_utf8(old.name(module)).is_ok_and(library::is_known_to_llvm);
        for (at, ((old_type, first), (new_type, second))) in
            old.arguments.iter().zip(&new.arguments).enumerate()
        {
            let is_ignored = callee.as_ref().is_some_and(|callee| {
                callee
                    .arguments()
                    .nth(at)
                    .is_some_and(|parameter| !callee.is_used(parameter))
            });
            if self.before.shape(*old_type)? != after.shape(*new_type)? {
                return Err(unknown("a call with other types").into());
            }
            let is_fine = match old
                .get(module, Place::Parameter(at), AttributeKind::ByVal)
                .and_then(Attribute::as_type)
            {
                _ if is_ignored => true,
                Some(ty) => {
                    let size = module.store_size(ty).unwrap_or(0);
                    self.before.spend(size / 8)?;
                    let starts = [
                        self.before.spot(first.scalar(), size, 1, Access::Promise)?,
                        after.spot(second.scalar(), size, 1, Access::Promise)?,
                    ];
                    self.pairing
                        .bytes(self.before, after, starts, &Vec::from_iter(0..size as i64))?
                        .is_none()
                }
                None => self.pairing.value(
                    self.before,
                    after,
                    first,
                    second,
                    !old.may_capture(module, at),
                )?,
            };
            if !is_fine {
                return Ok(Some("passes another argument"));
            }
            let is_newly_lent = old.may_capture(module, at) && !new.may_capture(after.module, at);
            if is_newly_lent
                && callee.is_none()
                && !is_library
                && first.scalar().object != ObjectId::NONE
            {
                return Ok(Some("promises that a callee does not keep a pointer"));
            }
        }
        Ok(None)
    }

    /// Whether unknown code can reach the object without being given a pointer to it now.
    fn is_exposed(&self, id: ObjectId) -> bool {
        let world = self.before.world.borrow();
        let is_own = |index: usize| {
            world.objects[index].wishes.is_private
                || world
                    .identify(index)
                    .1
                    .is_some_and(|name| self.before.scope.private.contains(&*name))
        };
        self.captured.contains(&id) || id.as_shared().is_some_and(|index| !is_own(index))
    }

    fn exposed(&self) -> Set<ObjectId> {
        let met = self.before.memory.shared_ids().chain(
            self.after
                .iter()
                .flat_map(|after| after.memory.shared_ids()),
        );
        met.filter(|&id| self.is_exposed(id))
            .chain(self.captured.iter().copied())
            .collect()
    }

    /// Compares these objects and, if `follow` is set, all that the old code has linked to them.
    fn compare_memory(
        &mut self,
        mut visible: Set<ObjectId>,
        follow: bool,
        when: impl Fn(&Self) -> String,
    ) -> Result<(), Ending> {
        let mut next = 0;
        while let Some(&id) = visible.get_index(next) {
            next += 1;
            if let Some(object) = self
                .before
                .memory
                .find(id)
                .filter(|object| follow && !object.is_constant)
            {
                let mut offsets: Vec<i64> = object.written().collect();
                offsets.sort_unstable();
                let whole = |&offset: &i64| {
                    let first = object.get(offset)?;
                    let last = object.get(offset + i64::from(self.before.pointer_bits / 8) - 1)?;
                    (first.part == 0
                        && first.object != ObjectId::NONE
                        && last.object == first.object)
                        .then_some(first.object)
                };
                for linked in offsets.iter().filter_map(whole).collect::<Vec<_>>() {
                    self.captured.insert(linked);
                    visible.insert(linked);
                }
                self.before.spend(offsets.len() as u64 / 64)?;
            }
            let is_live = self
                .before
                .memory
                .find(id)
                .is_none_or(|object| object.is_live);
            if let Some(after) = self.after.as_mut().filter(|_| is_live)
                && let Some(Mismatch { spots, shown }) =
                    self.pairing.object(self.before, after, id)?
            {
                let places =
                    [(&*self.before, spots[0]), (&**after, spots[1])].map(|(machine, spot)| {
                        machine
                            .last_store(spot)
                            .map(|store| store.2)
                            .or(machine.place())
                    });
                let spot = self.before.show_spot(id, spots[0].1.into());
                let when = when(self);
                let outcomes = shown.map(|value| format!("{spot} is {value} {when}"));
                return Err(Ending::Differs(Box::new(Difference {
                    kind: "leaves other values in memory",
                    outcomes,
                    places,
                })));
            }
        }
        Ok(())
    }

    fn overwrite(&mut self, id: ObjectId, count: usize) -> Step<()> {
        let is_frozen = id
            .as_shared()
            .is_some_and(|index| self.before.world.borrow().objects[index].is_frozen);
        if is_frozen
            || self
                .before
                .memory
                .find(id)
                .is_some_and(|object| object.is_constant || !object.is_live)
        {
            return Ok(());
        }
        let fill = match id.as_shared() {
            Some(index) => {
                self.before.world.borrow_mut().objects[index].epoch = count as u64;
                Fill::World
            }
            None => Fill::Input(hash_of(&(count, id))),
        };
        self.before.memory.refill(id, fill);
        if let Some(after) = &mut self.after {
            after.memory.refill(
                self.pairing
                    .counterpart(id)
                    .ok_or_else(|| unknown("memory that cannot be matched up"))?,
                fill,
            );
        }
        Ok(())
    }

    /// Plays the unknown function, on both sides. Returns what each does at once as a result, or nothing if the call does
    /// not return.
    fn respond(
        &mut self,
        count: usize,
        call: &Call,
        other: Option<&Call>,
    ) -> Result<Option<Pending>, Ending> {
        use AttributeKind::*;
        let module = self.before.module;
        let world = self.before.world;
        let subject = module
            .global(self.subject.before)
            .attributes(Place::Function);
        let ((reads_arguments, writes_arguments), (reads_rest, writes_rest)) = (
            call.may_access(module, Some(MemoryLocation::Argument)),
            call.may_access(module, Some(MemoryLocation::Other)),
        );
        let key = hash_of(&(call.name(module), count));
        let mut visible = Set::default();
        let mut written = Vec::new();
        let callee = call.function.and_then(|callee| module.function(callee));
        for (at, (_, value)) in call.arguments.iter().enumerate() {
            let has = |kinds: &[AttributeKind]| {
                kinds
                    .iter()
                    .any(|&kind| call.has(module, Place::Parameter(at), kind))
            };
            let is_ignored = callee.as_ref().is_some_and(|callee| {
                callee
                    .arguments()
                    .nth(at)
                    .is_some_and(|parameter| !callee.is_used(parameter))
            });
            let id = value.scalar().object;
            if id == ObjectId::NONE || has(&[ByVal]) || is_ignored {
                continue;
            }
            if call.may_capture(module, at) && (writes_rest || writes_arguments) {
                self.captured.insert(id);
            }
            let is_output = has(&[Initializes, StructRet, DeadOnReturn, Writable]);
            if reads_arguments && !has(&[WriteOnly, ReadNone]) && !is_output {
                visible.insert(id);
            }
            if writes_arguments && !has(&[ReadOnly, ReadNone]) {
                // Locals are usually handed over to be filled in.
                written.push((id, is_output, if id.is_local() { 90 } else { 30 }));
            }
        }
        if reads_rest {
            visible.extend(
                self.exposed()
                    .into_iter()
                    .filter(|id| !written.iter().any(|entry| entry.0 == *id && entry.1)),
            );
        }
        self.compare_memory(visible, reads_rest, |this| {
            format!("at the call of {}", this.before.show_callee(call))
        })?;

        let must_return = call.has(module, Place::Function, WillReturn)
            || self.before.frames.iter().any(|frame| {
                module
                    .global(frame.function)
                    .attributes(Place::Function)
                    .has(WillReturn)
            });
        if !must_return {
            self.may_end_at = Some(count);
            if call.has(module, Place::Function, NoReturn)
                || count > MOST_CALLS
                || self.last_call == Some(count)
            {
                return Ok(None);
            }
        }
        for (at, (id, is_output, percent)) in written.into_iter().enumerate() {
            let is_allowed = id.is_local()
                || subject.memory_at(MemoryLocation::Argument).writes()
                    && subject.memory_at(MemoryLocation::Other).writes();
            if is_output && (!is_allowed || self.is_quiet && !id.is_local()) {
                return Err(unknown("a callee that must write what the function may not").into());
            }
            if is_output
                || is_allowed
                    && !self.is_quiet
                    && world.borrow_mut().decide(hash_of(&(key, at)), percent)
            {
                self.overwrite(id, count)?;
            }
        }
        let may_write_all = writes_rest
            && !self.is_quiet
            && subject.memory_at(MemoryLocation::Other).writes()
            && subject.memory_at(MemoryLocation::Argument).writes();
        if may_write_all && world.borrow_mut().decide(hash_of(&(key, "all")), 15) {
            world.borrow_mut().epoch = count as u64;
            self.exposed()
                .into_iter()
                .try_for_each(|id| self.overwrite(id, count))?;
        }

        let f = self.before.function();
        let pad = if let Op::Invoke { unwind, .. } = f.op(call.place.1) {
            f.first_non_phi(unwind)
                .filter(|&pad| f.opcode(pad) == Opcode::LandingPad)
        } else {
            None
        };
        let pad = pad.filter(|_| {
            !call.has(module, Place::Function, NoUnwind)
                && world.borrow_mut().decide(hash_of(&(key, "unwind")), 25)
        });
        let value = match pad {
            Some(pad) => self.before.shape(f.type_of(pad)).and_then(|shape| {
                world
                    .borrow_mut()
                    .value(hash_of(&(key, "exception")), &shape, Wishes::default())
            })?,
            None => self.before.unknown_result(call, key, true)?,
        };
        if self.is_reported && (pad.is_some() || call.result != Type::VOID) {
            let how = if pad.is_some() {
                "unwinds".into()
            } else {
                format!(
                    "returns {}",
                    self.before
                        .shape(call.result)
                        .map(|shape| self.before.show(&shape, &value))?
                )
            };
            self.history
                .push(format!("{} {how}", self.before.show_callee(call)));
        }
        let resume = |machine: &mut Machine<'m>, call: &Call, value: Val| {
            if pad.is_some() {
                machine.unwind(value)
            } else {
                machine.answer(call, value).map(|()| None)
            }
        };
        let returned = call.arguments.iter().position(|argument| {
            pad.is_none() && argument.1 == value && value.scalar().object.is_local()
        });
        let old = resume(self.before, call, value.clone())?;
        let new = match other {
            Some(other)
                if self.before.shape(call.result).ok()
                    != self
                        .after
                        .as_mut()
                        .and_then(|after| after.shape(other.result).ok()) =>
            {
                return Err(unknown("a call with other types").into());
            }
            Some(other) => {
                let value = returned.map_or(value, |at| other.arguments[at].1.clone());
                self.on_new(
                    |before| format!("goes on after the call of {}", before.show_callee(call)),
                    |after| resume(after, other, value),
                )?
                .flatten()
            }
            None => None,
        };
        Ok(Some((old, new)))
    }

    /// Compares what the caller can see once the function has returned or unwound.
    fn finish(
        &mut self,
        [old, new]: [&Function<'m>; 2],
        result: &Val,
        has_unwound: bool,
    ) -> Result<(), Ending> {
        use AttributeKind::*;
        fn objects_in(value: &Val, found: &mut Set<ObjectId>) {
            match value {
                Val::Scalar(scalar) => {
                    found.extend(Some(scalar.object).filter(|&id| id != ObjectId::NONE))
                }
                Val::List(parts) => parts.iter().for_each(|part| objects_in(part, found)),
            }
        }
        objects_in(result, &mut self.captured);
        let mut visible = self.exposed();
        let hiding: &[_] = if has_unwound {
            &[ByVal, DeadOnReturn, DeadOnUnwind, StructRet]
        } else {
            &[ByVal, DeadOnReturn]
        };
        let arguments: Vec<ObjectId> = self
            .arguments
            .iter()
            .map(|argument| argument.scalar().object)
            .collect();
        for (at, &id) in arguments
            .iter()
            .enumerate()
            .filter(|(_, id)| **id != ObjectId::NONE)
        {
            if parameter_has([old; 2], at, hiding) {
                visible.shift_remove(&id)
            } else {
                visible.insert(id)
            };
        }
        self.compare_memory(visible, true, |_| "at the end".into())?;
        let Some(after) = &self.after else {
            return Ok(());
        };
        for (at, id) in arguments.iter().enumerate() {
            let is_lent =
                |f: &Function<'_>| f.info().attributes(Place::Parameter(at)).captures_nothing();
            let is_stored = |object: ObjectId| {
                self.before.memory.find(object).is_some_and(|object| {
                    object
                        .written()
                        .any(|offset| object.get(offset).is_some_and(|byte| byte.object == *id))
                })
            };
            let is_kept = *id != ObjectId::NONE
                && (result.scalar().object == *id || self.exposed().into_iter().any(is_stored));
            if is_lent(new) && !is_lent(old) && is_kept {
                let name = old.display(old.argument(at));
                return Err(self.differ(
                    "promises not to keep a pointer that it keeps",
                    [
                        format!("keeps {name}"),
                        format!("marks {name} as not captured"),
                    ],
                ));
            }
        }
        let dropped = self
            .before
            .trace
            .quiet_calls
            .iter()
            .find(|(key, call)| !call.0 && !after.trace.quiet_calls.contains_key(*key));
        match dropped.filter(|_| !new.info().attributes(Place::Function).has(WillReturn)) {
            Some((_, &(_, place))) => Err(Ending::Differs(Box::new(Difference {
                kind: "leaves out a call that may not return",
                outcomes: [
                    "makes this call".into(),
                    "does not make it with these arguments".into(),
                ],
                places: [Some(place), after.place()],
            }))),
            None => Ok(()),
        }
    }
}
