//! Calls: of defined functions, of intrinsics, of the C library, and of functions that nothing is known of.

use super::access::Access;
use super::machine::{Machine, Mode, Pause};
use super::memory::Kind;
use super::value::{Scalar, Shape, State, Val};
use super::world::Wishes;
use super::{Step, library, undefined, unknown};
use crate::support::hash::hash_of;
use crate::{
    Attribute, AttributeKind, Attributes, Constant, Function, Global, GlobalKind, Inst, Intrinsic,
    MemoryAccess, MemoryLocation, Module, Place, Type,
};

/// What is called.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Callee {
    Address(Scalar),
    Assembly(crate::InlineAsm),
}

/// A call that is about to be made.
pub(super) struct Call {
    pub callee: Callee,
    pub function: Option<Global>,
    pub arguments: Vec<(Type, Val)>,
    pub result: Type,
    pub place: (Global, Inst),
}

impl Call {
    /// The attributes of the call and of its callee.
    fn attributes<'m>(&self, module: &'m Module, place: Place) -> [&'m Attributes; 2] {
        let own = module
            .function(self.place.0)
            .map(|f| f.data(self.place.1).header.detail);
        [
            own.map_or(Attributes::EMPTY, |site| {
                module.call_sites[site].attributes.get(place)
            }),
            self.function.map_or(Attributes::EMPTY, |callee| {
                module.global(callee).attributes(place)
            }),
        ]
    }

    pub fn get<'m>(
        &self,
        module: &'m Module,
        place: Place,
        kind: AttributeKind,
    ) -> Option<&'m Attribute> {
        self.attributes(module, place)
            .into_iter()
            .find_map(|attributes| attributes.get(kind))
    }

    pub fn has(&self, module: &Module, place: Place, kind: AttributeKind) -> bool {
        self.get(module, place, kind).is_some()
    }

    /// Whether the callee may keep the pointer at this position, and use it later.
    pub fn may_capture(&self, module: &Module, position: usize) -> bool {
        let keeps_nothing = |attributes: &Attributes| {
            let own_terms = attributes.get(AttributeKind::Captures).map(|captures| {
                captures
                    .terms()
                    .iter()
                    .take_while(|term| term.label.is_none())
            });
            attributes.has(AttributeKind::NoCapture)
                || attributes.has(AttributeKind::ByVal)
                || own_terms.is_some_and(|mut terms| terms.all(|term| term.word != "provenance"))
        };
        !self
            .attributes(module, Place::Parameter(position))
            .into_iter()
            .any(keeps_nothing)
    }

    /// Whether it may read, and whether it may write, at a location of `memory(...)`.
    pub fn may_access(&self, module: &Module, location: Option<MemoryLocation>) -> (bool, bool) {
        let limits = self.attributes(module, Place::Function).map(|attributes| {
            location.map_or(attributes.memory(), |location| {
                attributes.memory_at(location)
            })
        });
        (
            limits.into_iter().all(MemoryAccess::reads),
            limits.into_iter().all(MemoryAccess::writes),
        )
    }

    /// Whether a pass may drop it, or move it past another call, although it writes memory.
    pub fn may_be_rearranged(&self, module: &Module) -> bool {
        let [arguments, hidden, rest] = [
            MemoryLocation::Argument,
            MemoryLocation::Inaccessible,
            MemoryLocation::Other,
        ]
        .map(|location| self.may_access(module, Some(location)));
        let only_fills_arguments =
            !hidden.1 && !rest.1 && self.has(module, Place::Function, AttributeKind::WillReturn);
        let is_idempotent = [arguments, hidden, rest]
            .iter()
            .all(|&(reads, writes)| !(reads && writes));
        only_fills_arguments
            || is_idempotent && !self.has(module, Place::Function, AttributeKind::NoReturn)
    }

    pub fn name<'m>(&self, module: &'m Module) -> &'m [u8] {
        self.function
            .map_or(&[], |callee| &module.global(callee).name)
    }
}

impl<'m> Machine<'m> {
    fn prepare(&mut self, f: &Function<'m>, inst: Inst) -> Step<Call> {
        let module = self.module;
        let operand = f.operand(inst, 0);
        let (callee, function) = match module.constant(operand) {
            Some(Constant::InlineAsm(asm)) => (Callee::Assembly(asm.clone()), None),
            Some(Constant::Global(global)) if module.global(global).name.starts_with(b"llvm.") => (
                Callee::Address(Scalar::new(hash_of(module.global(global).name()))),
                Some(global),
            ),
            _ => {
                let pointer = self
                    .operand(f, operand)
                    .map(|pointer| self.to_pointer(pointer.scalar()))?;
                if !pointer.is_known() {
                    self.decisive(&pointer, self.pointer_bits, "the function that is called")?;
                }
                let function = match self.object(pointer.object)?.kind {
                    Kind::Global(global) if module.global(global).kind == GlobalKind::Function => {
                        Some(global)
                    }
                    Kind::Input => None,
                    Kind::Global(global) if module.global(global).kind == GlobalKind::IFunc => None,
                    _ => return Err(undefined("what is called is not a function")),
                };
                (Callee::Address(pointer), function)
            }
        };
        let site = f.call_site(inst).ok_or_else(|| unknown("invalid IR"))?;
        let mut call = Call {
            callee,
            function,
            arguments: Vec::new(),
            result: f.type_of(inst),
            place: (f.as_global(), inst),
        };
        if let Some(info) = function.map(|callee| module.global(callee)) {
            if info.calling_convention != site.convention {
                return Err(undefined(format!(
                    "the call and @{} have different calling conventions",
                    info.name()
                )));
            }
            if info.value_type != site.function_type && self.mode != Mode::Run {
                return Err(unknown("a call whose type is not its callee's"));
            }
        }
        for (position, argument) in f.call_arguments(inst).enumerate() {
            let ty = f.type_of(argument);
            let mut value = self.operand(f, argument)?;
            let [own, callees] = call.attributes(module, Place::Parameter(position));
            value = self.apply_attributes(own, ty, value)?;
            if !self.enters(function) {
                value = self.apply_attributes(callees, ty, value)?;
            }
            call.arguments.push((ty, value));
        }
        Ok(call)
    }

    fn enters(&self, function: Option<Global>) -> bool {
        function.is_some_and(|callee| {
            !self.module.is_declaration(callee)
                && (self.mode == Mode::Run
                    || self
                        .scope
                        .entered
                        .contains(&self.module.global(callee).name))
        })
    }

    pub fn call(&mut self, f: &Function<'m>, inst: Inst) -> Step<Option<Pause>> {
        let module = self.module;
        let call = self.prepare(f, inst)?;
        if let Some(callee) = call
            .function
            .filter(|_| self.enters(call.function))
            .and_then(|callee| module.function(callee))
        {
            let given = call
                .arguments
                .iter()
                .map(|argument| argument.0)
                .take(callee.arguments().len());
            if !given.eq(callee.arguments().map(|argument| callee.type_of(argument)))
                || call.result != callee.return_type() && call.result != Type::VOID
            {
                return Err(undefined(format!(
                    "@{} is called with other types than it has",
                    callee.name()
                )));
            }
            return self.enter(&callee, &call.arguments).map(|()| None);
        }
        let name = std::str::from_utf8(call.name(module)).unwrap_or("");
        let result = match Intrinsic::find(name.as_bytes()) {
            Some(intrinsic) => self.intrinsic(intrinsic.name(), f, &call)?,
            None if name.starts_with("llvm.") => return Err(unknown("a target's own intrinsic")),
            None => self.library(name, &call)?,
        };
        if let Some(result) = result {
            return self.answer(&call, result).map(|()| None);
        }
        if self.mode == Mode::Run {
            let what = if name.is_empty() {
                "inline assembly or an ifunc".into()
            } else {
                format!("@{name}, which has no body here")
            };
            return Err(unknown(format!("a call of {what}")));
        }
        self.relied_on_library |= library::is_known_to_llvm(name);
        if f.bundles(inst).any(|(tag, _)| tag != "funclet") {
            return Err(unknown("operand bundles"));
        }
        let has_effects = matches!(&call.callee, Callee::Assembly(asm) if asm.flags().contains(crate::Flags::SIDE_EFFECT));
        if has_effects
            || call.may_access(module, None).1
            || call.has(module, Place::Function, AttributeKind::NoReturn)
        {
            return Ok(Some(Pause::Call(call)));
        }
        self.quiet_call(&call).map(|()| None)
    }

    /// A call that writes nothing may be moved, merged or dropped. It is answered by its arguments alone: a function
    /// that may read memory need not.
    fn quiet_call(&mut self, call: &Call) -> Step<()> {
        let mut key = hash_of(&call.callee);
        for (ty, value) in &call.arguments {
            let shape = self.shape(*ty)?;
            shape.map(value, &mut |lane, scalar| {
                let scalar = if scalar.object.is_local() {
                    Scalar::new(1)
                } else {
                    self.settle(scalar, lane.bits())
                };
                let is_copied = |position| {
                    call.has(
                        self.module,
                        Place::Parameter(position),
                        AttributeKind::ByVal,
                    )
                };
                let is_placed = matches!(lane, Shape::Pointer(_))
                    && (0..call.arguments.len()).any(|position| {
                        is_copied(position) || !call.may_capture(self.module, position)
                    });
                // A pointer that is not captured may be replaced by one to a copy of the memory.
                key = hash_of(&(
                    key,
                    if is_placed {
                        None
                    } else {
                        Some((&scalar.bits, scalar.state))
                    },
                ));
                if scalar.is_known() || self.mode == Mode::After {
                    Ok(scalar)
                } else {
                    Err(unknown(
                        "an undefined argument to a function without effects",
                    ))
                }
            })?;
        }
        let has = |kind| call.has(self.module, Place::Function, kind);
        if !has(AttributeKind::WillReturn) && matches!(call.callee, Callee::Address(_)) {
            self.trace
                .quiet_calls
                .insert(key, (has(AttributeKind::Speculatable), call.place));
        }
        let result = self.unknown_result(call, key, false)?;
        self.answer(call, result)
    }

    /// What the world says that an unknown function returns.
    pub fn unknown_result(&mut self, call: &Call, key: u64, has_effects: bool) -> Step<Val> {
        let module = self.module;
        let returned = (0..call.arguments.len()).find(|&position| {
            call.has(module, Place::Parameter(position), AttributeKind::Returned)
        });
        if let Some((_, argument)) = returned
            .map(|position| &call.arguments[position])
            .filter(|argument| argument.0 == call.result)
        {
            return Ok(argument.clone());
        }
        let is_private = has_effects && call.has(module, Place::Result, AttributeKind::NoAlias);
        let shape = self.shape(call.result)?;
        let wishes = Wishes {
            may_be_undefined: false,
            is_private,
            is_apart: is_private,
        };
        self.world.borrow_mut().value(key, &shape, wishes)
    }

    /// Completes a call of a function that was not entered.
    pub fn answer(&mut self, call: &Call, result: Val) -> Step<()> {
        if call.has(self.module, Place::Function, AttributeKind::NoReturn) {
            return Err(undefined("a `noreturn` call returns"));
        }
        let result = self.apply_attributes(
            call.attributes(self.module, Place::Result)[1],
            call.result,
            result,
        )?;
        self.finish_call(result)
    }

    pub fn finish_call(&mut self, result: Val) -> Step<()> {
        let f = self.function();
        let inst = self.frame().at;
        let ty = f.type_of(inst);
        if f.call_attributes(inst, Place::Function)
            .has(AttributeKind::NoReturn)
        {
            return Err(undefined("a `noreturn` call returns"));
        }
        let shape = if ty == Type::TOKEN {
            Shape::Void
        } else {
            self.shape(ty)?
        };
        let result = self.passed_on(f.flags(inst), ty, result)?;
        let result = self.apply_metadata(&f, inst, &shape, result)?;
        let result = self.apply_attributes(f.call_attributes(inst, Place::Result), ty, result)?;
        self.complete(&f, result)
    }

    /// The callee's own copy of a `byval` argument.
    pub fn copy_by_value(
        &mut self,
        pointer: &Scalar,
        ty: Type,
        attributes: &Attributes,
    ) -> Step<Scalar> {
        let align = attributes
            .get(AttributeKind::Alignment)
            .and_then(Attribute::as_int)
            .max(self.module.align_of(ty))
            .unwrap_or(1);
        let size = self.module.alloc_size(ty).unwrap_or(0);
        let copy = self.stack_slot(size, align, None)?;
        self.copy(&copy, pointer, size).map(|()| copy)
    }

    /// Where the next variadic argument of this type goes, from this offset on, and where it ends.
    fn variadic_slot(&self, offset: u64, ty: Type) -> (u64, u64) {
        let word = u64::from(self.pointer_bits / 8);
        let start = offset.next_multiple_of(self.module.align_of(ty).unwrap_or(1).max(word));
        (
            start,
            start
                + self
                    .module
                    .alloc_size(ty)
                    .unwrap_or(0)
                    .next_multiple_of(word),
        )
    }

    /// Variadic arguments all go on the stack, as they do on every target once its registers are used up.
    pub fn lay_out_variadic(&mut self, arguments: &[(Type, Val)]) -> Step<Scalar> {
        let caller = self
            .frames
            .iter()
            .nth_back(1)
            .and_then(|frame| Some((self.module.function(frame.function)?, frame.at)));
        let first = self.function().arguments().len();
        let pointee = |at: usize| {
            caller.as_ref().and_then(|(f, call)| {
                f.call_attributes(*call, Place::Parameter(first + at))
                    .get(AttributeKind::ByVal)?
                    .as_type()
            })
        };
        let mut starts = Vec::new();
        let mut size = 0;
        for (at, (ty, _)) in arguments.iter().enumerate() {
            let (start, end) = self.variadic_slot(size, pointee(at).unwrap_or(*ty));
            starts.push(start);
            size = end;
        }
        let area = self.stack_slot(size, 64, None)?;
        for (at, ((ty, value), start)) in arguments.iter().zip(starts).enumerate() {
            let slot = self.advanced(&area, start);
            match pointee(at) {
                Some(pointee) => self.copy(
                    &slot,
                    value.scalar(),
                    self.module.alloc_size(pointee).unwrap_or(0),
                )?,
                None => self
                    .shape(*ty)
                    .and_then(|shape| self.store(&slot, &shape, value))?,
            }
        }
        Ok(area)
    }

    /// The size of a `va_list`, and the offset of its pointer into the stack.
    pub fn variadic_list_layout(&self) -> (u64, u64) {
        let triple = self
            .module
            .triple()
            .map(ToString::to_string)
            .unwrap_or_default();
        match triple.split('-').next() {
            _ if triple.contains("windows") => (u64::from(self.pointer_bits / 8), 0),
            Some("x86_64") => (24, 8),
            Some("aarch64") if !triple.contains("apple") => (32, 0),
            _ => (u64::from(self.pointer_bits / 8), 0),
        }
    }

    pub fn start_variadic(&mut self, list: &Scalar) -> Step<()> {
        const INTEGER_REGISTERS: u32 = 48;
        const ALL_REGISTERS: u32 = 176;
        let ((size, field), pointer) = (
            self.variadic_list_layout(),
            Shape::Pointer(self.pointer_bits),
        );
        let area = match self.frame().extra.clone() {
            _ if self.mode != Mode::Run && self.frames.len() == 1 => {
                self.world.borrow_mut().value(
                    hash_of("variadic"),
                    &pointer,
                    Wishes {
                        is_private: true,
                        is_apart: true,
                        ..Wishes::default()
                    },
                )?
            }
            Some(area) => area.into(),
            None => self.stack_slot(0, 64, None)?.into(),
        };
        self.store(list, &Shape::Int(size as u32 * 8), &Val::int(0))?;
        if field != 0 {
            self.store(list, &Shape::Int(32), &Val::int(INTEGER_REGISTERS))?;
            self.store(
                &self.advanced(list, 4),
                &Shape::Int(32),
                &Val::int(ALL_REGISTERS),
            )?;
        }
        self.store(&self.advanced(list, field), &pointer, &area)
    }

    pub fn next_variadic(&mut self, list: &Scalar, ty: Type) -> Step<Val> {
        let field = self.advanced(list, self.variadic_list_layout().1);
        let pointer = Shape::Pointer(self.pointer_bits);
        let next = self.load(&field, &pointer)?.scalar().clone();
        if next.state != State::Known {
            return Err(undefined("`va_arg` on a list that was not started"));
        }
        let address = next.bits.low() as u64;
        let (start, end) = self.variadic_slot(address, ty);
        self.store(
            &field,
            &pointer,
            &self.advanced(&next, end - address).into(),
        )?;
        let shape = self.shape(ty)?;
        let slot = self.advanced(&next, start - address);
        self.spot(&slot, shape.size(), 1, Access::Read)
            .and_then(|spot| self.get(spot, &shape))
    }
}
