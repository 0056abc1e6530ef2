//! Entering and leaving functions, and the stack slots that they own.

use super::{Frame, Machine, Mode, Pause};
use crate::interpret::memory::{ObjectKind, Unwritten};
use crate::interpret::value::{Definedness, RuntimeValue, Scalar, TypedValue};
use crate::interpret::{ProgramPoint, Result, invalid_ir, not_modelled, undefined};
use crate::{
    Attribute, AttributeKind, Attributes, Function, Inst, Intrinsic, IntrinsicKind, Op, Place,
    Type, Value,
};

const MOST_FRAMES: usize = 100_000;
/// How many values all frames together may have.
const MOST_VALUES: usize = 1 << 24;

/// Whether a slot is dead until a `llvm.lifetime.start` brings it to life.
fn has_lifetime_start(f: &Function<'_>, alloca: Inst) -> bool {
    let intrinsic_of =
        |user| Some(Intrinsic::find(f.global(f.called_global(user)?).name())?.kind());
    f.uses(alloca)
        .any(|found| intrinsic_of(found.user()) == Some(IntrinsicKind::LifetimeStart))
}

impl Machine<'_> {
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
        let slot = self.stack_slot(
            size,
            align,
            ObjectKind::Alloca(ProgramPoint {
                function: f.as_global(),
                inst,
            }),
        )?;
        if self.mode != Mode::Program && has_lifetime_start(f, inst) {
            self.object(slot.object)?.is_live = false;
        }
        Ok(slot)
    }

    /// An object that dies with the innermost frame.
    pub(super) fn stack_slot(&mut self, size: u64, align: u64, kind: ObjectKind) -> Result<Scalar> {
        let slot = self.memory.allocate(size, align, kind, Unwritten::Undef)?;
        self.frame_mut().slots.push(slot.object);
        Ok(slot)
    }

    /// Starts a frame. The arguments have been checked against the call's attributes, but not yet the function's.
    pub fn enter(&mut self, f: &Function<'_>, arguments: &[TypedValue]) -> Result<()> {
        let base = self.frames.last().map_or(0, |frame| frame.end);
        let first_argument = base + f.instruction_capacity();
        let end = first_argument + f.arguments().len();
        if self.frames.len() == MOST_FRAMES || end > MOST_VALUES {
            return Err(not_modelled("the limit on nested calls"));
        }
        self.stack
            .resize(self.stack.len().max(end), RuntimeValue::VOID);
        let at = f.instructions().next().ok_or_else(invalid_ir)?;
        self.frames.push(Frame {
            function: f.as_global(),
            at,
            base,
            end,
            slots: Vec::new(),
            variadic_arguments: None,
        });

        let (named, variadic) = arguments.split_at(f.arguments().len());
        for (position, argument) in named.iter().enumerate() {
            let value = self.receive(f.info().attributes(Place::Parameter(position)), argument)?;
            if self.frames.len() == 1 {
                self.argument_objects.extend(
                    value
                        .parts()
                        .iter()
                        .map(|part| (part.scalar().object, position)),
                );
            }
            self.stack[first_argument + position] = value;
        }
        if !variadic.is_empty() {
            self.frame_mut().variadic_arguments = Some(self.lay_out_variadic(variadic)?);
        }
        Ok(())
    }

    /// An argument as the callee has it: under the parameter's attributes, or for `byval` as a copy of its own.
    fn receive(&mut self, attributes: &Attributes, argument: &TypedValue) -> Result<RuntimeValue> {
        let Some(pointee) = attributes
            .get(AttributeKind::ByVal)
            .and_then(Attribute::as_type)
        else {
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

    /// Ends the innermost frame, and returns whether there is a caller. The outermost frame stays, so that a report can say
    /// where it ended.
    fn pop_frame(&mut self) -> bool {
        for slot in std::mem::take(&mut self.frame_mut().slots) {
            self.memory.release(slot);
        }
        let has_caller = self.frames.len() > 1;
        if has_caller {
            self.frames.pop();
        }
        has_caller
    }

    /// `ret`.
    pub(super) fn leave(&mut self, f: &Function<'_>, value: RuntimeValue) -> Result<Option<Pause>> {
        if self.function_attributes().has(AttributeKind::NoReturn) {
            return Err(undefined("a `noreturn` function returns"));
        }
        let value =
            self.apply_attributes(f.info().attributes(Place::Result), f.return_type(), value)?;
        for (position, argument) in f.arguments().enumerate() {
            if f.info()
                .attributes(Place::Parameter(position))
                .has(AttributeKind::Returned)
            {
                let promised = self.operand(f, argument)?;
                self.check_returned(&promised, &value)?;
            }
        }
        if !self.pop_frame() {
            return Ok(Some(Pause::Returned(value)));
        }
        self.finish_call(value)?;
        Ok(None)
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

    /// Raises an exception at the current instruction.
    pub fn unwind(&mut self, exception: RuntimeValue) -> Result<Option<Pause>> {
        loop {
            let f = self.function();
            let inst = self.frame().at;
            if f.call_attributes(inst, Place::Function)
                .has(AttributeKind::NoUnwind)
            {
                return Err(undefined("an exception leaves a `nounwind` call"));
            }
            if let Op::Invoke { unwind, .. } = f.op(inst) {
                self.exception = Some(exception);
                self.jump(&f, unwind)?;
                return Ok(None);
            }
            if self.function_attributes().has(AttributeKind::NoUnwind) {
                return Err(undefined("an exception leaves a `nounwind` function"));
            }
            if !self.pop_frame() {
                return Ok(Some(Pause::Unwound(exception)));
            }
        }
    }
}
