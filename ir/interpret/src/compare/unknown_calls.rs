//! Calls of unknown functions in a trial: comparing the two sides' calls, and playing the callee.
//!
//! An unknown function is an adversary that is bound only by its attributes. It sees all memory
//! that it may read, it may overwrite all that it may write, and it may return anything, unwind, or
//! never come back. It does the same to both sides.

use irpipe_ir::internal::hash_of;
use irpipe_ir::{Attribute, AttributeKind, MemoryLocation, Module, Opcode, Place, Set, Type};

use super::Sides;
use super::refine::{Exposure, Refinement};
use super::trial::{Trial, Verdict};
use crate::environment::Constraints;
use crate::machine::{Access, BYTES_PER_STEP, Call, Callee, Machine, Pause};
use crate::memory::{ObjectId, Unwritten};
use crate::semantics::PASSING_ATTRIBUTES;
use crate::value::RuntimeValue;
use crate::{ProgramPoint, Result, libc, not_modelled};

/// After this many calls with effects, the next is taken never to return.
const MOST_CALLS: usize = 48;

/// How often in a hundred a callee writes to a local that it is given. Those are usually handed
/// over to be filled in.
const PERCENT_WRITES_LOCAL: usize = 90;
/// How often it writes to other memory that it is given.
const PERCENT_WRITES_ARGUMENT: usize = 30;
/// How often it overwrites all that has escaped. Each time, the search loses what it has learnt of
/// that memory.
const PERCENT_WRITES_ALL: usize = 15;
/// How often a callee unwinds to a `landingpad`, and how often out of the function under test.
const PERCENT_UNWINDS: usize = 25;
const PERCENT_UNWINDS_UNCAUGHT: usize = 2;
/// How often it returns one of the pointers that it is given.
const PERCENT_RETURNS_ARGUMENT: usize = 8;

impl Refinement<'_, '_> {
    /// How the new call differs from the old one, if it does, as a phrase for the headline.
    pub(super) fn difference_of_calls(
        &mut self,
        old: &Call,
        new: &Call,
    ) -> Result<Option<&'static str>> {
        let is_same_callee = match (&old.callee, &new.callee) {
            (Callee::Address(old), Callee::Address(new)) => old.bits == new.bits,
            (Callee::Direct, Callee::Direct) => {
                old.name(self.old.module) == new.name(self.new.module)
            }
            (old, new) => old == new,
        };
        if !is_same_callee || old.arguments.len() != new.arguments.len() {
            return Ok(Some("makes another call"));
        }
        for position in 0..old.arguments.len() {
            if !self.argument(old, new, position)? {
                return Ok(Some("passes another argument"));
            }
            if self.is_passed_another_way(old, new, position) {
                return Ok(Some("passes an argument in another way"));
            }
            if self.has_unfounded_nocapture(old, new, position) {
                return Ok(Some("promises that a callee does not keep a pointer"));
            }
        }
        Ok(None)
    }

    /// Whether the new call's argument at this position refines the old one's.
    fn argument(&mut self, old_call: &Call, new_call: &Call, position: usize) -> Result<bool> {
        let module = self.old.module;
        let old = &old_call.arguments[position];
        let new = &new_call.arguments[position];
        if self.old.runtime_type(old.ty)? != self.new.runtime_type(new.ty)? {
            return Err(not_modelled("a call with other types"));
        }
        if old_call.ignores_argument(module, position) {
            return Ok(true);
        }
        let by_value = old_call.get(module, Place::Parameter(position), AttributeKind::ByVal);
        let Some(pointee) = by_value.and_then(Attribute::as_type) else {
            let exposure = if old_call.may_capture(module, position) {
                Exposure::Captured
            } else {
                Exposure::Borrowed
            };
            return self.value(&old.value, &new.value, exposure);
        };
        // The callee gets a copy, so the bytes matter and the pointer does not.
        let size = module.store_size(pointee).unwrap_or(0);
        self.old.spend(size / BYTES_PER_STEP)?;
        let starts = Sides {
            old: self
                .old
                .check_access(old.scalar(), size, 1, Access::Promise)?,
            new: self
                .new
                .check_access(new.scalar(), size, 1, Access::Promise)?,
        };
        Ok(self.bytes(starts, 0..size as i64)?.is_none())
    }

    /// Whether an attribute such as `byval` has come or gone. An extension that the callee does not
    /// expect is harmless.
    fn is_passed_another_way(&self, old: &Call, new: &Call, position: usize) -> bool {
        PASSING_ATTRIBUTES.into_iter().any(|kind| {
            let had = old.has(self.old.module, Place::Parameter(position), kind);
            let has = new.has(self.new.module, Place::Parameter(position), kind);
            had != has && (had || kind == AttributeKind::ByVal)
        })
    }

    /// A pass can only learn that a callee keeps no pointer from its body, or from knowing it as a
    /// library function.
    fn has_unfounded_nocapture(&self, old: &Call, new: &Call, position: usize) -> bool {
        let module = self.old.module;
        old.scalar(position).object != ObjectId::NONE
            && old.may_capture(module, position)
            && !new.may_capture(self.new.module, position)
            && old
                .function
                .is_none_or(|callee| module.function(callee).is_none())
            && !str::from_utf8(old.name(module)).is_ok_and(libc::is_known_to_llvm)
    }
}

/// The memory that a callee can reach through its arguments.
#[derive(Default)]
struct ArgumentMemory {
    readable: Set<ObjectId>,
    writable: Vec<WritableObject>,
    /// What later calls can reach too. This one stays bound by the attributes of the argument.
    captured: Vec<ObjectId>,
}

struct WritableObject {
    id: ObjectId,
    /// Whether the callee is sure to write it before reading it, as for `sret`. What it held before
    /// is then dead.
    is_output: bool,
}

/// How a callee comes back.
#[derive(Clone)]
enum Response {
    Returns(RuntimeValue),
    Unwinds(RuntimeValue),
}

impl Response {
    /// Has a machine go on from its call. Returns the pause that it has come to by that alone, if
    /// any.
    fn deliver(self, machine: &mut Machine<'_>, call: &Call) -> Result<Option<Pause>> {
        match self {
            Self::Returns(result) => machine.return_from(call, result).map(|()| None),
            Self::Unwinds(exception) => machine.unwind(exception),
        }
    }
}

impl Trial<'_, '_> {
    /// Plays the unknown function of the call with this number, on both sides.
    ///
    /// Returns the pause that each side has come to at once, if any; or nothing if the call does
    /// not return.
    pub(super) fn play_callee(
        &mut self,
        number: usize,
        call: &Call,
        new_call: Option<&Call>,
    ) -> Result<Option<Sides<Option<Pause>>>, Verdict> {
        if writes_inaccessible(self.old.module, call) && !self.old.may_write_inaccessible() {
            self.old
                .raise_doubt("a call with effects in a function that promises to have none");
        }
        let arguments = self.hand_over_arguments(call);
        if let Some(new_call) = new_call {
            self.check_new_promises(call, new_call, &arguments)?;
        }
        if !self.old.is_starting_up {
            self.compare_what_callee_reads(call, &arguments)?;
        }
        let key = call_key(call.name(self.old.module), number);
        if self.options.last_call != Some(number)
            && let Some(target) = self.choose_jump(key, call)
        {
            self.record.may_end_at = Some(number);
            self.captured.extend(arguments.captured);
            self.jump_back(target, call)?;
            return Ok(Some(Sides::default()));
        }
        if self.never_returns(number, call) {
            return Ok(None);
        }
        self.note_jump_target(call, new_call)?;
        self.overwrite_arguments(number, key, &arguments.writable)?;
        self.overwrite_escaped(number, key, call)?;
        self.captured.extend(arguments.captured);
        let response = self.choose_response(key, call)?;
        if self.options.is_reported {
            self.record_response(call, &response)?;
        }
        self.resume(call, new_call, response).map(Some)
    }

    /// The new code must promise nothing about a callee that the old code left it free to break.
    fn check_new_promises(
        &self,
        old_call: &Call,
        call: &Call,
        arguments: &ArgumentMemory,
    ) -> Result<(), Verdict> {
        let Some(new) = self.new.as_deref() else {
            return Ok(());
        };
        let will_return = |machine: &Machine<'_>, call: &Call| {
            call.has(machine.module, Place::Function, AttributeKind::WillReturn)
        };
        let touches_slot_in_tail_call = |position: usize| {
            let old_object = old_call.scalar(position).object;
            let effects = call.effects_at(new.module, MemoryLocation::Argument);
            (arguments.readable.contains(&old_object)
                || arguments
                    .writable
                    .iter()
                    .any(|object| object.id == old_object))
                && (effects.reads || effects.writes)
                && !call.has(
                    new.module,
                    Place::Parameter(position),
                    AttributeKind::ReadNone,
                )
                && !call.has(new.module, Place::Parameter(position), AttributeKind::ByVal)
                && new.tail_caller_of(call.scalar(position).object).is_some()
        };
        let promise = if (0..call.arguments.len()).any(touches_slot_in_tail_call) {
            "the call is `tail`, which promises that the callee touches no alloca that it is given"
        } else if writes_inaccessible(new.module, call) && !new.may_write_inaccessible() {
            "its attributes promise that it has no such effects"
        } else if new.any_frame_has(AttributeKind::WillReturn)
            && !self.old.any_frame_has(AttributeKind::WillReturn)
            && !will_return(new, call)
            && !will_return(self.old, old_call)
        {
            "`willreturn` promises that the callee comes back"
        } else {
            return Ok(());
        };
        let outcomes = Sides {
            old: format!("calls {}", self.old.show_call(old_call)),
            new: format!("calls {}, and {promise}", new.show_call(call)),
        };
        Err(self.difference("promises what a callee need not keep", outcomes, None))
    }

    /// Sorts the pointer arguments by what the callee may do with them, and notes those that it may
    /// keep.
    fn hand_over_arguments(&mut self, call: &Call) -> ArgumentMemory {
        use AttributeKind::*;
        let module = self.old.module;
        let effects = call.effects_at(module, MemoryLocation::Argument);
        let can_store_pointer =
            effects.writes || call.effects_at(module, MemoryLocation::Other).writes;
        let mut memory = ArgumentMemory::default();
        for (position, argument) in call.arguments.iter().enumerate() {
            let has_any = |kinds: &[AttributeKind]| {
                kinds
                    .iter()
                    .any(|&kind| call.has(module, Place::Parameter(position), kind))
            };
            let id = argument.scalar().object;
            if id == ObjectId::NONE || has_any(&[ByVal]) || call.ignores_argument(module, position)
            {
                continue;
            }
            if can_store_pointer
                && call.may_capture(module, position)
                && self.old.allows_capture(id)
            {
                memory.captured.push(id);
            }
            let is_output = has_any(&[Initializes, StructRet, DeadOnReturn, Writable]);
            let may_read = effects.reads && self.old.lets_callee_access(id, Access::Read, true);
            if may_read && !has_any(&[WriteOnly, ReadNone]) && !is_output {
                memory.readable.insert(id);
            }
            if effects.writes && !has_any(&[ReadOnly, ReadNone]) {
                if self.old.lets_callee_access(id, Access::Write, true) {
                    memory.writable.push(WritableObject { id, is_output });
                } else if is_output {
                    self.old
                        .raise_doubt("a callee that must write what the function may not");
                }
            }
        }
        memory
    }

    fn compare_what_callee_reads(
        &mut self,
        call: &Call,
        arguments: &ArgumentMemory,
    ) -> Result<(), Verdict> {
        let reads_escaped = call
            .effects_at(self.old.module, MemoryLocation::Other)
            .reads;
        let mut visible = arguments.readable.clone();
        if reads_escaped {
            let is_output = |id: ObjectId| {
                arguments
                    .writable
                    .iter()
                    .any(|object| object.id == id && object.is_output)
            };
            let is_readable = |&id: &ObjectId| {
                !is_output(id) && self.old.lets_callee_access(id, Access::Read, false)
            };
            visible.extend(self.escaped_objects().into_iter().filter(is_readable));
        }
        self.compare_memory(visible, reads_escaped, |machine| {
            format!("at the call of {}", machine.show_callee(call))
        })
    }

    /// Decides whether the trial ends in this call.
    fn never_returns(&mut self, number: usize, call: &Call) -> bool {
        let has = |kind| call.has(self.old.module, Place::Function, kind);
        if has(AttributeKind::WillReturn) || self.old.any_frame_has(AttributeKind::WillReturn) {
            return false;
        }
        self.record.may_end_at = Some(number);
        has(AttributeKind::NoReturn)
            || number > MOST_CALLS
            || self.options.last_call == Some(number)
    }

    fn overwrite_arguments(
        &mut self,
        number: usize,
        key: u64,
        writable: &[WritableObject],
    ) -> Result<()> {
        for (index, &WritableObject { id, is_output }) in writable.iter().enumerate() {
            let is_allowed = id.is_local() || !self.options.spares_memory;
            if is_output && !is_allowed {
                return Err(not_modelled(
                    "a callee that must write what the function may not",
                ));
            }
            let percent = if id.is_local() {
                PERCENT_WRITES_LOCAL
            } else {
                PERCENT_WRITES_ARGUMENT
            };
            if is_output
                || !self.options.spares_memory && self.decide(hash_of(&(key, index)), percent)
            {
                self.overwrite(id, number)?;
            }
        }
        Ok(())
    }

    fn overwrite_escaped(&mut self, number: usize, key: u64, call: &Call) -> Result<()> {
        let may_write = call
            .effects_at(self.old.module, MemoryLocation::Other)
            .writes
            && !self.options.spares_memory
            && self.old.lets_callee_write_all();
        if !may_write || !self.decide(hash_of(&(key, "all")), PERCENT_WRITES_ALL) {
            return Ok(());
        }
        // This covers the objects that neither side has met yet.
        self.old.environment.borrow_mut().clobbered_by = number as u64;
        for id in self.escaped_objects() {
            if self.old.lets_callee_access(id, Access::Write, false) {
                self.overwrite(id, number)?;
            }
        }
        Ok(())
    }

    /// Gives an object new contents, the same on both sides, as the work of the call with this
    /// number.
    fn overwrite(&mut self, id: ObjectId, number: usize) -> Result<()> {
        if self
            .old
            .memory
            .find(id)
            .is_some_and(|object| object.is_constant || !object.is_live)
        {
            return Ok(());
        }
        let mut environment = self.old.environment.borrow_mut();
        let unwritten = match id.as_shared().map(|id| environment.object_mut(id)) {
            Some(shared) if shared.is_read_only => return Ok(()),
            Some(shared) => {
                shared.clobbered_by = number as u64;
                Unwritten::Environment
            }
            None => Unwritten::Clobbered(hash_of(&(number, id))),
        };
        self.old.memory.reset(id, unwritten);
        if let Some(new) = &mut self.new {
            new.memory.reset(self.pairs.counterpart(id)?, unwritten);
        }
        Ok(())
    }

    fn choose_response(&mut self, key: u64, call: &Call) -> Result<Response> {
        if let Some(exception) = self.choose_exception(key, call)? {
            return Ok(Response::Unwinds(exception));
        }
        let module = self.old.module;
        let may_return = |&position: &usize| {
            let id = call.scalar(position).object;
            call.arguments[position].ty == call.result
                && id != ObjectId::NONE
                && call.may_return(module, position)
                && !call.ignores_argument(module, position)
                && self.old.allows_capture(id)
                && self.old.tail_caller_of(id).is_none()
        };
        let is_free_to_choose = call.result == Type::PTR
            && call
                .argument_with(module, AttributeKind::Returned)
                .is_none()
            && !call.has(module, Place::Function, AttributeKind::AllocSize);
        let positions = Vec::from_iter((0..call.arguments.len()).filter(may_return));
        if is_free_to_choose
            && !positions.is_empty()
            && self.decide(hash_of(&(key, "argument")), PERCENT_RETURNS_ARGUMENT)
        {
            let &position = self.choose(hash_of(&(key, "position")), &positions);
            return Ok(Response::Returns(call.arguments[position].value.clone()));
        }
        self.old
            .made_up_result(call, key, true)
            .map(Response::Returns)
    }

    /// What the callee throws, if it does.
    fn choose_exception(&mut self, key: u64, call: &Call) -> Result<Option<RuntimeValue>> {
        let module = self.old.module;
        if call.has(module, Place::Function, AttributeKind::NoUnwind)
            || matches!(call.callee, Callee::Assembly(_) | Callee::Direct)
        {
            return Ok(None);
        }
        let key = hash_of(&(key, "unwind"));
        let Some(pad) = nearest_pad(self.old) else {
            let may_leave =
                !self.old.any_frame_has(AttributeKind::NoUnwind) && !self.old.is_starting_up;
            if !may_leave || !self.decide(key, PERCENT_UNWINDS_UNCAUGHT) {
                return Ok(None);
            }
            // Nothing has told what an exception looks like, so neither side may look at it.
            if self.new.as_deref().and_then(nearest_pad).is_some() {
                return Err(not_modelled("an exception that only the new code catches"));
            }
            return Ok(Some(RuntimeValue::VOID));
        };
        let f = module
            .function(pad.function)
            .filter(|f| f.opcode(pad.inst) == Opcode::LandingPad);
        let Some(f) = f.filter(|_| !self.old.is_starting_up && self.decide(key, PERCENT_UNWINDS))
        else {
            return Ok(None);
        };
        let ty = self.old.runtime_type(f.type_of(pad.inst))?;
        let exception =
            self.old
                .environment
                .borrow_mut()
                .value(hash_of(&key), &ty, Constraints::default());
        exception.map(Some)
    }

    fn record_response(&mut self, call: &Call, response: &Response) -> Result<()> {
        let outcome = match response {
            Response::Unwinds(_) => "unwinds".into(),
            Response::Returns(_) if call.result == Type::VOID => return Ok(()),
            Response::Returns(result) => {
                let ty = self.old.runtime_type(call.result)?;
                format!("returns {}", self.old.show(&ty, result))
            }
        };
        self.record
            .call_results
            .push(format!("{} {outcome}", self.old.show_callee(call)));
        Ok(())
    }

    fn resume(
        &mut self,
        call: &Call,
        new_call: Option<&Call>,
        response: Response,
    ) -> Result<Sides<Option<Pause>>, Verdict> {
        let old = response.clone().deliver(self.old, call)?;
        let (Some(new_call), Some(new_machine)) = (new_call, &mut self.new) else {
            return Ok(Sides { old, new: None });
        };
        if self.old.runtime_type(call.result).ok() != new_machine.runtime_type(new_call.result).ok()
        {
            return Err(not_modelled("a call with other types").into());
        }
        let response = for_new_side(response, call, new_call);
        let describe_old = |machine: &Machine<'_>| {
            format!("goes on after the call of {}", machine.show_callee(call))
        };
        let new = self.on_new_side(describe_old, |machine| response.deliver(machine, new_call))?;
        Ok(Sides {
            old,
            new: new.flatten(),
        })
    }
}

/// The key of what the callee does in the call with this number.
pub(super) fn call_key(callee: &[u8], number: usize) -> u64 {
    hash_of(&(callee, number))
}

/// Whether a callee may have effects that the module cannot see, such as output.
fn writes_inaccessible(module: &Module, call: &Call) -> bool {
    matches!(call.callee, Callee::Address(_))
        && call.effects_at(module, MemoryLocation::Inaccessible).writes
}

/// The first pad that an exception from the current call would come to.
fn nearest_pad(machine: &Machine<'_>) -> Option<ProgramPoint> {
    (0..machine.frames.len())
        .rev()
        .find_map(|frame| machine.landing_pad(frame))
}

/// A callee that returns a pointer to one of the old side's locals must return the new side's own
/// pointer to that.
fn for_new_side(response: Response, old: &Call, new: &Call) -> Response {
    if let Response::Returns(result) = &response
        && result.scalar().object.is_local()
        && let Some(position) = old
            .arguments
            .iter()
            .position(|argument| argument.value == *result)
    {
        return Response::Returns(new.arguments[position].value.clone());
    }
    response
}
