//! Entering and leaving functions, and the stack slots that they own.

use irpipe_ir::internal::{self, Argument};
use irpipe_ir::{
    Attribute, AttributeKind, Attributes, Flags, Function, Inst, Op, Opcode, Place, Type, Value,
};

use super::{Enumeration, Frame, Machine, Mode, Pause};
use crate::decode::has_lifetime_start;
use crate::memory::{ObjectId, ObjectKind, Unwritten};
use crate::value::{Definedness, RuntimeValue, Scalar, TypedValue};
use crate::{ProgramPoint, Result, invalid_ir, not_modelled, undefined};

const MOST_FRAMES: usize = 100_000;
/// How many values all frames together may have.
const MOST_VALUES: usize = 1 << 24;

impl<'m> Machine<'m> {
    /// An alloca that is not static, and so lasts only until the stack is restored.
    pub(super) fn alloca(
        &mut self,
        f: &Function<'_>,
        inst: Inst,
        ty: Type,
        count: Value,
    ) -> Result<Scalar> {
        let module = self.module;
        let count_bits = self.runtime_type(f.type_of(count))?.bits();
        let count = self.operand(f, count)?;
        let count = self.concrete(count.scalar(), count_bits, "the size of this alloca")?;
        let element_size = module.alloc_size(ty).filter(|_| !module.is_scalable(ty));
        let element_size = element_size.ok_or_else(|| not_modelled("a scalable vector"))?;
        let size = u64::try_from((&count * &element_size.into()).big()).unwrap_or(u64::MAX);
        if self.runtime_type(f.type_of(inst))?.bits() != self.pointer_bits {
            return Err(not_modelled("pointers of several widths"));
        }
        let align = f.align(inst).or(module.preferred_align_of(ty)).unwrap_or(1);
        let slot = self.static_alloca(size, align, has_lifetime_start(f, inst))?;
        let frame = self.frame_mut();
        frame.dynamic_slots.extend(frame.slots.pop());
        Ok(slot)
    }

    #[inline(always)]
    pub(super) fn static_alloca(
        &mut self,
        size: u64,
        align: u64,
        has_lifetime: bool,
    ) -> Result<Scalar> {
        let at = self.program_point().ok_or_else(invalid_ir)?;
        let slot = self.stack_slot(size, align, ObjectKind::Alloca(at))?;
        if has_lifetime && self.mode != Mode::Program {
            self.object(slot.object)?.is_live = false;
        }
        Ok(slot)
    }

    /// An object that dies with the innermost frame.
    #[inline(always)]
    pub(super) fn stack_slot(&mut self, size: u64, align: u64, kind: ObjectKind) -> Result<Scalar> {
        let slot = self.memory.allocate(size, align, kind, Unwritten::Undef)?;
        self.object(slot.object)?.frame = Some(self.frames.len() as u32 - 1);
        self.frame_mut().slots.push(slot.object);
        Ok(slot)
    }

    /// `llvm.stacksave`. The result only counts the dynamic slots, from 1 so that it is not null.
    pub(crate) fn save_stack(&self) -> Scalar {
        Scalar::new(self.frame().dynamic_slots.len() as u64 + 1)
    }

    /// `llvm.stackrestore`.
    pub(crate) fn restore_stack(&mut self, saved: &Scalar) -> Result<()> {
        let saved = self.concrete(saved, self.pointer_bits, "the saved stack pointer")?;
        let at = self.program_point();
        let slots = &mut self.frame_mut().dynamic_slots;
        let Some(kept) = (saved.low() as usize)
            .checked_sub(1)
            .filter(|&kept| kept <= slots.len())
        else {
            return Err(not_modelled(
                "a stack pointer that this function has not saved",
            ));
        };
        for slot in slots.split_off(kept) {
            self.memory.release(slot, at);
        }
        Ok(())
    }

    /// The attributes of the call that made the frame with this index. The outermost frame has
    /// none.
    pub(super) fn attributes_of_call(&self, frame: usize, place: Place) -> &'m Attributes {
        let module = self.module;
        let caller = frame
            .checked_sub(1)
            .filter(|_| frame != self.suspended_frames);
        let site = caller.and_then(|caller| {
            let Frame { function, at, .. } = self.frames[caller];
            internal::call_site(&module.function(function)?, at)
        });
        site.map_or(internal::NO_ATTRIBUTES, |site| site.attributes.get(place))
    }

    /// Ends whatever was running, and starts a function as the outermost one.
    pub fn start(&mut self, f: &Function<'_>, arguments: &[TypedValue]) -> Result<()> {
        // After `exit`, the slots of the functions that were running stay, but belong to no frame.
        for frame in std::mem::take(&mut self.frames) {
            for &slot in frame.slots.iter().chain(&frame.dynamic_slots) {
                self.object(slot)?.frame = None;
            }
        }
        self.restrictions.clear();
        self.suspended_frames = 0;
        self.trace.path.clear();
        self.enter(f, arguments)
    }

    /// Starts a frame. The arguments have been checked against the call's attributes, but not yet
    /// the function's.
    pub(super) fn enter(&mut self, f: &Function<'_>, arguments: &[TypedValue]) -> Result<()> {
        self.give_up_at(self.decoded.callee(f.as_global()).obstacle.as_deref())?;
        self.check_recursion(f)?;
        if self.mode == Mode::Before
            && self
                .known
                .library_attributes
                .contains_key(&**f.info().name())
        {
            self.raise_doubt("a definition that LLVM takes for the C library's");
        }
        self.push_frame(f)?;
        self.note_edge(f, f.entry());

        let (named, variadic) = arguments
            .split_at_checked(f.arguments().len())
            .ok_or_else(invalid_ir)?;
        let first_argument = self.frame().base + f.instruction_capacity();
        for (position, argument) in named.iter().enumerate() {
            let attributes = f.info().attributes(Place::Parameter(position));
            self.stack[first_argument + position] = self.receive(attributes, argument)?;
        }
        self.frame_mut().has_arguments = true;
        if !variadic.is_empty() {
            self.frame_mut().variadic_arguments = Some(self.lay_out_variadic(variadic)?);
        }
        if self.mode != Mode::Program {
            let received = self.stack[first_argument..][..named.len()].to_vec();
            self.restrict(f, &received);
        }
        Ok(())
    }

    fn check_recursion(&self, f: &Function<'_>) -> Result<()> {
        if self.mode != Mode::Program
            && f.info()
                .attributes(Place::Function)
                .has(AttributeKind::NoRecurse)
            && self
                .frames
                .iter()
                .any(|frame| frame.function == f.as_global())
        {
            return Err(undefined("a `norecurse` function is called while it runs"));
        }
        Ok(())
    }

    pub(super) fn push_frame(&mut self, f: &Function<'_>) -> Result<()> {
        let base = self.frames.last().map_or(0, |frame| frame.end);
        let end = base + f.instruction_capacity() + f.arguments().len();
        if self.frames.len() == MOST_FRAMES || end > MOST_VALUES {
            return Err(not_modelled("the limit on nested calls"));
        }
        if self.stack.len() < end {
            self.stack.resize(end, RuntimeValue::VOID);
        }
        self.frames_entered += 1;
        self.frames.push(Frame {
            function: f.as_global(),
            code: self.decoded.code(f),
            at: f.instructions().next().ok_or_else(invalid_ir)?,
            serial: self.frames_entered,
            base,
            end,
            slots: <_>::default(),
            dynamic_slots: Vec::new(),
            has_arguments: false,
            is_in_tail_call: false,
            variadic_arguments: None,
        });
        Ok(())
    }

    /// An argument as the callee has it: under the parameter's attributes, or for `byval` as a copy
    /// of its own.
    fn receive(&mut self, attributes: &Attributes, argument: &TypedValue) -> Result<RuntimeValue> {
        let Some(pointee) = attributes
            .get(AttributeKind::ByVal)
            .and_then(Attribute::as_type)
        else {
            self.forget_initialized_bytes(attributes, argument.scalar())?;
            return self.apply_attributes(attributes, argument.ty, argument.value.clone());
        };
        let stated_align = attributes
            .get(AttributeKind::Alignment)
            .and_then(Attribute::as_int);
        let align = stated_align.max(self.module.align_of(pointee)).unwrap_or(1);
        let size = self.module.alloc_size(pointee).unwrap_or(0);
        let copy = self.stack_slot(size, align, ObjectKind::StackCopy)?;
        self.memmove(&copy, argument.scalar(), size)?;
        Ok(copy.into())
    }

    /// `initializes` lets a pass drop the caller's stores to some bytes, so the old code cannot
    /// count on those.
    fn forget_initialized_bytes(
        &mut self,
        attributes: &Attributes,
        pointer: &Scalar,
    ) -> Result<()> {
        if let Some(attribute) = attributes.get(AttributeKind::Initializes)
            && let Argument::Ranges(ranges) = internal::argument_of(attribute)
            && self.mode == Mode::Before
        {
            for &(start, end) in ranges {
                let first = self.advanced(pointer, start as u64);
                self.memset(&first, &Scalar::POISON, start.abs_diff(end))?;
            }
        }
        Ok(())
    }

    /// Ends the innermost frame, and returns whether it has a caller in the program. If not it
    /// stays, so that a report can say where it ended.
    pub(crate) fn pop_frame(&mut self) -> bool {
        let at = self.program_point();
        let index = self.frames.len() - 1;
        let frame = &mut self.frames[index];
        for slot in frame.slots.drain(..).chain(frame.dynamic_slots.drain(..)) {
            self.memory.release(slot, at);
        }
        self.lift_restriction(index);
        self.forget_scopes_of(index);
        let has_caller = index > self.suspended_frames;
        if has_caller {
            self.frames.pop();
            self.frame_mut().is_in_tail_call = false;
        }
        has_caller
    }

    /// Runs a function for the C library, in the middle of a call of that.
    pub(crate) fn call_back(
        &mut self,
        f: &Function<'_>,
        arguments: &[TypedValue],
    ) -> Result<RuntimeValue> {
        let outer = std::mem::replace(&mut self.suspended_frames, self.frames.len());
        self.enter(f, arguments)?;
        let Pause::Returned(result) = self.run()? else {
            return Err(not_modelled("an exception that leaves a callback"));
        };
        self.frames.pop();
        self.suspended_frames = outer;
        Ok(result)
    }

    /// The index of the frame that owns an object, if that frame waits for a `tail` call.
    #[inline]
    pub fn tail_caller_of(&self, id: ObjectId) -> Option<usize> {
        let index = self.memory.find(id)?.frame? as usize;
        self.frames.get(index)?.is_in_tail_call.then_some(index)
    }

    /// `ret`.
    pub(super) fn leave(&mut self, f: &Function<'_>, value: RuntimeValue) -> Result<Option<Pause>> {
        if self.function_attributes().has(AttributeKind::NoReturn) {
            return Err(undefined("a `noreturn` function returns"));
        }
        let mut value =
            self.apply_attributes(f.info().attributes(Place::Result), f.return_type(), value)?;
        if self.enumeration == Enumeration::FrozenAndUndef {
            // No one run of the old code stands for an `undef` now, so neither side may leave one.
            let ty = self.runtime_type(f.return_type())?;
            value = ty.map(&value, &mut |lane, scalar| {
                Ok(self.resolve(scalar, lane.bits()))
            })?;
        }
        for (position, argument) in f.arguments().enumerate() {
            let attributes = f.info().attributes(Place::Parameter(position));
            if attributes.has(AttributeKind::Returned) {
                let promised = self.operand(f, argument)?;
                self.check_returned(&promised, &value)?;
            }
        }
        if self.mode == Mode::Before {
            self.check_result_outlives_frame(f, value.scalar().object)?;
            self.check_captures_in_result(f, value.scalar().object)?;
            self.forget_dead_arguments(f, &[AttributeKind::DeadOnReturn])?;
        }
        if !self.pop_frame() {
            return Ok(Some(Pause::Returned(value)));
        }
        self.finish_call(value)?;
        Ok(None)
    }

    /// A result that is `dereferenceable` must be so for the caller, to whom the slots are gone.
    fn check_result_outlives_frame(&self, f: &Function<'_>, result: ObjectId) -> Result<()> {
        let attributes = f.info().attributes(Place::Result);
        let is_promised = attributes.has(AttributeKind::Dereferenceable)
            || attributes.has(AttributeKind::DereferenceableOrNull);
        let owner = self.memory.find(result).and_then(|object| object.frame);
        if is_promised && owner == Some(self.frames.len() as u32 - 1) {
            return Err(undefined(
                "a `dereferenceable` result points to a slot that has ended",
            ));
        }
        Ok(())
    }

    /// Goes back to a call in the outermost function, and has it return again, as `setjmp` does.
    pub(crate) fn return_again(&mut self, call: Inst, result: RuntimeValue) -> Result<()> {
        while self.frames.len() > 1 {
            if !self.pop_frame() {
                return Err(not_modelled("a `longjmp` out of a callback"));
            }
        }
        if self.mode == Mode::Before {
            // C lets a variable that is not `volatile` hold anything from here on.
            let f = self.function();
            for slot in self.frame().slots.clone() {
                let is_volatile = |alloca: Inst| {
                    let mut stores = f
                        .uses(alloca)
                        .filter(|it| f.opcode(it.user()) != Opcode::Load);
                    stores.all(|it| f.flags(it.user()).contains(Flags::VOLATILE))
                };
                if !matches!(self.object(slot)?.kind, ObjectKind::Alloca(at) if is_volatile(at.inst))
                {
                    self.memory.reset(slot, Unwritten::Undef);
                }
            }
        }
        self.frame_mut().at = call;
        self.finish_call(result)
    }

    fn check_returned(&self, promised: &RuntimeValue, result: &RuntimeValue) -> Result<()> {
        let are_known = result.definedness().max(promised.definedness()) == Definedness::Known;
        let must_differ = are_known && promised.scalar().bits != result.scalar().bits;
        // For the old code it is enough that they may differ.
        if must_differ || self.mode == Mode::Before && promised != result {
            return Err(undefined("the result is not the `returned` argument"));
        }
        Ok(())
    }

    /// The objects of the running function's arguments whose attributes, or those of the call, pass
    /// a test.
    fn arguments_with(
        &mut self,
        f: &Function<'_>,
        test: impl Fn(&Attributes) -> bool,
    ) -> Result<Vec<ObjectId>> {
        let mut objects = Vec::new();
        for (position, argument) in f.arguments().enumerate() {
            let place = Place::Parameter(position);
            if test(f.info().attributes(place))
                || test(self.attributes_of_call(self.frames.len() - 1, place))
            {
                objects.push(self.operand(f, argument)?.scalar().object);
            }
        }
        objects.retain(|&id| id != ObjectId::NONE);
        Ok(objects)
    }

    fn check_captures_in_result(&mut self, f: &Function<'_>, result: ObjectId) -> Result<()> {
        if result != ObjectId::NONE
            && self
                .arguments_with(f, |set| !set.captures_in_result().may_read())?
                .contains(&result)
        {
            self.raise_doubt("a result that may break `captures`");
        }
        Ok(())
    }

    /// The caller has promised not to look at the memory of these arguments again, so a pass may
    /// leave anything there.
    fn forget_dead_arguments(&mut self, f: &Function<'_>, kinds: &[AttributeKind]) -> Result<()> {
        for id in self.arguments_with(f, |set| kinds.iter().any(|&kind| set.has(kind)))? {
            self.memory.reset(id, Unwritten::Undef);
        }
        Ok(())
    }

    /// `resume`.
    pub(super) fn resume(&mut self, exception: RuntimeValue) -> Result<Option<Pause>> {
        if self.is_whole_program() {
            return self.resume_exception(&exception);
        }
        self.unwind(exception)
    }

    /// Raises an exception at the current instruction, which the first `landingpad` takes as it is.
    pub fn unwind(&mut self, exception: RuntimeValue) -> Result<Option<Pause>> {
        let landed = self.unwind_to(|_, _| Ok(Some(exception.clone())))?;
        Ok((!landed).then_some(Pause::Unwound(exception)))
    }

    /// The `landingpad` that an exception goes to from the frame with this index, if that stands at
    /// an `invoke`.
    pub(crate) fn landing_pad(&self, frame: usize) -> Option<ProgramPoint> {
        let Frame { function, at, .. } = self.frames[frame];
        let f = self.module.function(function)?;
        let Op::Invoke { unwind, .. } = f.op(at) else {
            return None;
        };
        let inst = f.first_non_phi(unwind)?;
        Some(ProgramPoint { function, inst })
    }

    /// Leaves frames up to the first `landingpad` that `value_at` has a value for, and returns
    /// whether there was one.
    pub(crate) fn unwind_to(
        &mut self,
        value_at: impl Fn(&mut Self, ProgramPoint) -> Result<Option<RuntimeValue>>,
    ) -> Result<bool> {
        self.frame_mut().is_in_tail_call = false;
        loop {
            let f = self.function();
            if f.call_attributes(self.frame().at, Place::Function)
                .has(AttributeKind::NoUnwind)
            {
                return Err(undefined("an exception leaves a `nounwind` call"));
            }
            if let Some(pad) = self.landing_pad(self.frames.len() - 1)
                && let Some(value) = value_at(self, pad)?
            {
                self.exception = Some(value);
                self.jump(&f, f.block_of(pad.inst))?;
                return Ok(true);
            }
            if self.function_attributes().has(AttributeKind::NoUnwind) {
                return Err(undefined("an exception leaves a `nounwind` function"));
            }
            if self.mode == Mode::Before {
                use AttributeKind::{DeadOnReturn, DeadOnUnwind, StructRet};
                self.forget_dead_arguments(&f, &[DeadOnReturn, DeadOnUnwind, StructRet])?;
            }
            if !self.pop_frame() {
                return Ok(false);
            }
        }
    }
}
