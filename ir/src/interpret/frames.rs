//! Entering and leaving functions, and the stack slots that they own.

use super::access::Access;
use super::machine::{Frame, Machine, Mode, Pause};
use super::memory::{Fill, Kind};
use super::value::{Scalar, State, Val};
use super::{Step, undefined, unknown};
use crate::model::function::NONE;
use crate::{AttributeKind, Function, Global, Inst, Op, Place, Type, Value};

impl<'m> Machine<'m> {
    pub fn alloca(&mut self, f: &Function<'_>, inst: Inst, ty: Type, count: Value) -> Step<Scalar> {
        let bits = self.shape(f.type_of(count))?.bits();
        let count = self.operand(f, count)?;
        let count = self.decisive(count.scalar(), bits, "the size of this alloca")?;
        let each = self
            .module
            .alloc_size(ty)
            .filter(|_| !self.module.is_scalable(ty))
            .ok_or_else(|| unknown("a scalable vector"))?;
        let size = u64::try_from((&count * &each.into()).big()).unwrap_or(u64::MAX);
        if self.shape(f.type_of(inst))?.bits() != self.pointer_bits {
            return Err(unknown("pointers of several widths"));
        }
        let align = f
            .align(inst)
            .or(self.module.preferred_align_of(ty))
            .unwrap_or(1);
        let slot = self.stack_slot(size, align, Some((f.as_global(), inst)))?;
        let is_start = |found: crate::Use| {
            f.called_global(found.user())
                .is_some_and(|callee| f.global(callee).name.starts_with(b"llvm.lifetime.start"))
        };
        if self.mode != Mode::Run && f.uses(inst).any(is_start) {
            self.object(slot.object)?.is_live = false;
        }
        Ok(slot)
    }

    pub fn stack_slot(
        &mut self,
        size: u64,
        align: u64,
        site: Option<(Global, Inst)>,
    ) -> Step<Scalar> {
        let slot = self
            .memory
            .allocate(size, align, Kind::Stack(site), Fill::Undef)?;
        self.frames
            .last_mut()
            .into_iter()
            .for_each(|frame| frame.allocas.push(slot.object));
        Ok(slot)
    }

    /// Checks the access that an instruction makes.
    #[inline]
    pub fn accessed(
        &mut self,
        f: &Function<'_>,
        inst: Inst,
        pointer: &Scalar,
        ty: Type,
        access: Access,
    ) -> Step<super::access::Spot> {
        let size = self.shape(ty)?.size();
        let align = f
            .align(inst)
            .or_else(|| self.module.align_of(ty))
            .unwrap_or(1);
        let spot = self.spot(pointer, size, align, access)?;
        if self.mode != Mode::Run && access == Access::Write && !spot.0.is_local() {
            self.trace.stores.insert(spot, (f.as_global(), inst));
        }
        if self.mode == Mode::Before
            && let Some(tag) = f.attachment(inst, "tbaa")
        {
            // Type-based alias rules are not modelled. A run that could depend on them is given up.
            let is_other = |at| {
                self.trace
                    .tags
                    .insert((spot.0, spot.1 + at), tag)
                    .is_some_and(|old| old != tag)
            };
            if (0..size as i64)
                .map(is_other)
                .fold(false, |any, this| any | this)
            {
                return Err(unknown("memory accessed under two `!tbaa` tags"));
            }
        }
        Ok(spot)
    }

    /// Starts a frame. The arguments have been checked against the call's attributes, but not yet the function's.
    pub fn enter(&mut self, function: &Function<'_>, arguments: &[(Type, Val)]) -> Step<()> {
        const DEEPEST: usize = 100_000;
        const MOST_VALUES: usize = 1 << 24;
        let base = self.frames.last().map_or(0, |frame| frame.end);
        let info = function.info();
        let first_argument = base + function.instruction_capacity();
        let end = first_argument + function.arguments().len();
        if self.frames.len() == DEEPEST || end > MOST_VALUES {
            return Err(unknown("the limit on nested calls"));
        }
        self.stack.resize(self.stack.len().max(end), Val::NOTHING);
        let at = function
            .instructions()
            .next()
            .unwrap_or(function.inst_handle(NONE));
        self.frames.push(Frame {
            function: function.as_global(),
            at,
            base,
            end,
            allocas: Vec::new(),
            extra: None,
        });
        let (named, extra) = arguments.split_at(function.arguments().len());
        for (position, (ty, value)) in named.iter().enumerate() {
            let attributes = info.attributes(Place::Parameter(position));
            let value = match attributes
                .get(AttributeKind::ByVal)
                .and_then(crate::Attribute::as_type)
            {
                Some(pointee) => self
                    .copy_by_value(value.scalar(), pointee, attributes)?
                    .into(),
                None => self.apply_attributes(attributes, *ty, value.clone())?,
            };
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
        if !extra.is_empty() {
            let area = self.lay_out_variadic(extra)?;
            self.frames
                .last_mut()
                .into_iter()
                .for_each(|frame| frame.extra = Some(area.clone()));
        }
        Ok(())
    }

    /// Ends the innermost frame. The outermost one stays, so that a report can say where it ended.
    fn pop(&mut self) -> bool {
        let allocas = self
            .frames
            .last_mut()
            .map(|frame| std::mem::take(&mut frame.allocas));
        allocas
            .into_iter()
            .flatten()
            .for_each(|id| self.memory.release(id));
        self.frames.len() > 1 && self.frames.pop().is_some()
    }

    pub fn leave(&mut self, f: &Function<'_>, value: Val) -> Step<Option<Pause>> {
        let info = f.info();
        if info
            .attributes(Place::Function)
            .has(AttributeKind::NoReturn)
        {
            return Err(undefined("a `noreturn` function returns"));
        }
        let value =
            self.apply_attributes(info.attributes(Place::Result), f.return_type(), value)?;
        for argument in f.arguments().filter(|argument| {
            info.attributes(Place::Parameter(argument.raw.payload() as usize))
                .has(AttributeKind::Returned)
        }) {
            let promised = self.operand(f, argument)?;
            let given = &value;
            let differs = given.state() == State::Known
                && promised.state() == State::Known
                && promised.scalar().bits != given.scalar().bits;
            if differs || self.mode == Mode::Before && promised != value {
                return Err(undefined("the result is not the `returned` argument"));
            }
        }
        if self.pop() {
            self.finish_call(value).map(|()| None)
        } else {
            Ok(Some(Pause::Returned(value)))
        }
    }

    /// Raises an exception at the current instruction.
    pub fn unwind(&mut self, exception: Val) -> Step<Option<Pause>> {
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
                return self.jump(&f, unwind).map(|()| None);
            }
            if f.info()
                .attributes(Place::Function)
                .has(AttributeKind::NoUnwind)
            {
                return Err(undefined("an exception leaves a `nounwind` function"));
            }
            if !self.pop() {
                return Ok(Some(Pause::Unwound(exception)));
            }
        }
    }
}
