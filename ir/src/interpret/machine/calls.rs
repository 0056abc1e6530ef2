//! Calls: of defined functions, of intrinsics, of the C library, and of functions that nothing is known of.

use super::{Machine, Mode, Pause, ReadOnlyCall};
use crate::interpret::environment::Constraints;
use crate::interpret::memory::ObjectKind;
use crate::interpret::value::{RuntimeType, RuntimeValue, Scalar, TypedValue};
use crate::interpret::{ProgramPoint, Result, invalid_ir, libc, not_modelled, undefined};
use crate::support::hash::hash_of;
use crate::{
    Attribute, AttributeKind, Attributes, Constant, Flags, Function, Global, GlobalKind, InlineAsm,
    Inst, Intrinsic, MemoryAccess, MemoryLocation, Module, Place, Type, Value,
};

/// What is called.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::interpret) enum Callee {
    Address(Scalar),
    Assembly(InlineAsm),
}

/// A call that is about to be made.
pub(in crate::interpret) struct Call {
    pub callee: Callee,
    /// The function at the callee's address, if the module has it.
    pub function: Option<Global>,
    pub arguments: Vec<TypedValue>,
    pub result: Type,
    pub at: ProgramPoint,
}

/// What the attributes of a call and of its callee together allow it to do to some memory.
#[derive(Clone, Copy)]
pub(in crate::interpret) struct Effects {
    pub reads: bool,
    pub writes: bool,
}

impl Call {
    fn own_attributes<'m>(&self, module: &'m Module, place: Place) -> &'m Attributes {
        let site = module
            .function(self.at.function)
            .map(|f| f.data(self.at.inst).header.detail);
        site.map_or(Attributes::EMPTY, |site| {
            module.call_sites[site].attributes.get(place)
        })
    }

    fn callee_attributes<'m>(&self, module: &'m Module, place: Place) -> &'m Attributes {
        self.function.map_or(Attributes::EMPTY, |callee| {
            module.global(callee).attributes(place)
        })
    }

    fn all_attributes<'m>(
        &self,
        module: &'m Module,
        place: Place,
    ) -> impl Iterator<Item = &'m Attributes> {
        [
            self.own_attributes(module, place),
            self.callee_attributes(module, place),
        ]
        .into_iter()
    }

    /// An attribute of the call or of its callee.
    pub fn get<'m>(
        &self,
        module: &'m Module,
        place: Place,
        kind: AttributeKind,
    ) -> Option<&'m Attribute> {
        self.all_attributes(module, place)
            .find_map(|attributes| attributes.get(kind))
    }

    pub fn has(&self, module: &Module, place: Place, kind: AttributeKind) -> bool {
        self.get(module, place, kind).is_some()
    }

    /// The position of the first argument that has this attribute.
    pub fn argument_with(&self, module: &Module, kind: AttributeKind) -> Option<usize> {
        (0..self.arguments.len())
            .find(|&position| self.has(module, Place::Parameter(position), kind))
    }

    /// Whether the callee may keep the pointer at this position, and write through it later.
    pub fn may_capture(&self, module: &Module, position: usize) -> bool {
        let mut sets = self.all_attributes(module, Place::Parameter(position));
        sets.all(|attributes| {
            attributes.captures().may_write() && !attributes.has(AttributeKind::ByVal)
        })
    }

    fn effects(&self, module: &Module, access: impl Fn(&Attributes) -> MemoryAccess) -> Effects {
        let limits = || self.all_attributes(module, Place::Function).map(&access);
        Effects {
            reads: limits().all(MemoryAccess::reads),
            writes: limits().all(MemoryAccess::writes),
        }
    }

    pub fn effects_at(&self, module: &Module, location: MemoryLocation) -> Effects {
        self.effects(module, |attributes| attributes.memory_at(location))
    }

    /// Whether the outside can tell that it has been made.
    fn is_observable(&self, module: &Module) -> bool {
        matches!(&self.callee, Callee::Assembly(asm) if asm.flags().contains(Flags::SIDE_EFFECT))
            || self.effects(module, Attributes::memory).writes
            || self.has(module, Place::Function, AttributeKind::NoReturn)
    }

    /// Whether a pass may drop it, or move it past another call, although it writes memory.
    pub fn may_be_rearranged(&self, module: &Module) -> bool {
        let arguments = self.effects_at(module, MemoryLocation::Argument);
        let inaccessible = self.effects_at(module, MemoryLocation::Inaccessible);
        let other = self.effects_at(module, MemoryLocation::Other);
        let has = |kind| self.has(module, Place::Function, kind);
        let only_fills_arguments =
            !inaccessible.writes && !other.writes && has(AttributeKind::WillReturn);
        // A call that reads nothing of what it writes does the same when it is made twice.
        let is_idempotent = [arguments, inaccessible, other]
            .iter()
            .all(|effects| !(effects.reads && effects.writes));
        only_fills_arguments || is_idempotent && !has(AttributeKind::NoReturn)
    }

    /// Whether the callee has a body that never looks at this argument.
    pub fn ignores_argument(&self, module: &Module, position: usize) -> bool {
        let Some(callee) = self.function.and_then(|callee| module.function(callee)) else {
            return false;
        };
        callee
            .arguments()
            .nth(position)
            .is_some_and(|parameter| !callee.is_used(parameter))
    }

    /// The name of the callee, which is empty if it has none.
    pub fn name<'m>(&self, module: &'m Module) -> &'m [u8] {
        self.function
            .map_or(&[], |callee| &module.global(callee).name)
    }

    /// The scalar at this position, or poison if the call has no such argument.
    pub fn scalar(&self, position: usize) -> &Scalar {
        self.arguments
            .get(position)
            .map_or(const { &Scalar::POISON }, TypedValue::scalar)
    }
}

impl<'m> Machine<'m> {
    pub(super) fn call(&mut self, f: &Function<'m>, inst: Inst) -> Result<Option<Pause>> {
        let call = self.prepare_call(f, inst)?;
        if let Some(callee) = self.body_to_enter(call.function) {
            check_types(&call, &callee)?;
            self.enter(&callee, &call.arguments)?;
            return Ok(None);
        }
        let name = str::from_utf8(call.name(self.module)).unwrap_or("");
        let modelled = match Intrinsic::find(name.as_bytes()) {
            Some(intrinsic) => self.intrinsic(intrinsic.kind(), f, &call)?,
            None if name.starts_with("llvm.") => {
                return Err(not_modelled("a target's own intrinsic"));
            }
            None => self.call_libc(name, &call)?,
        };
        match modelled {
            Some(result) => self.return_from(&call, result).map(|()| None),
            None => self.call_unknown(f, call, name),
        }
    }

    /// Evaluates the callee and the arguments, and holds them against the attributes.
    fn prepare_call(&mut self, f: &Function<'m>, inst: Inst) -> Result<Call> {
        let module = self.module;
        let (callee, function) = self.find_callee(f, f.operand(inst, 0))?;
        let site = f.call_site(inst).ok_or_else(invalid_ir)?;
        if let Some(info) = function.map(|callee| module.global(callee)) {
            if info.calling_convention != site.convention {
                return Err(undefined(format!(
                    "the call and @{} have different calling conventions",
                    info.name()
                )));
            }
            if info.value_type != site.function_type && self.mode != Mode::Program {
                return Err(not_modelled("a call whose type is not its callee's"));
            }
        }
        let at = ProgramPoint {
            function: f.as_global(),
            inst,
        };
        let mut call = Call {
            callee,
            function,
            arguments: Vec::new(),
            result: f.type_of(inst),
            at,
        };
        // A function that is entered applies its own attributes.
        let is_entered = self.body_to_enter(function).is_some();
        for (position, argument) in f.call_arguments(inst).enumerate() {
            let place = Place::Parameter(position);
            let TypedValue { ty, mut value } = self.typed_operand(f, argument)?;
            value = self.apply_attributes(site.attributes.get(place), ty, value)?;
            if !is_entered {
                value = self.apply_attributes(call.callee_attributes(module, place), ty, value)?;
            }
            call.arguments.push(TypedValue::new(ty, value));
        }
        Ok(call)
    }

    fn find_callee(
        &mut self,
        f: &Function<'m>,
        operand: Value,
    ) -> Result<(Callee, Option<Global>)> {
        let module = self.module;
        match module.constant(operand) {
            Some(Constant::InlineAsm(asm)) => return Ok((Callee::Assembly(asm.clone()), None)),
            // An intrinsic has no address, so its name stands for one.
            Some(Constant::Global(global)) if module.global(global).name.starts_with(b"llvm.") => {
                let address = Scalar::new(hash_of(module.global(global).name()));
                return Ok((Callee::Address(address), Some(global)));
            }
            _ => {}
        }
        let pointer = self.operand(f, operand)?;
        let pointer = self.with_provenance(pointer.scalar());
        if !pointer.is_known() {
            self.concrete(&pointer, self.pointer_bits, "the function that is called")?;
        }
        let function = match self.object(pointer.object)?.kind {
            ObjectKind::Global(global) if module.global(global).kind == GlobalKind::Function => {
                Some(global)
            }
            ObjectKind::Global(global) if module.global(global).kind == GlobalKind::IFunc => None,
            ObjectKind::External => None,
            _ => return Err(undefined("what is called is not a function")),
        };
        Ok((Callee::Address(pointer), function))
    }

    /// The body of a callee, if this machine is to run it.
    fn body_to_enter(&self, function: Option<Global>) -> Option<Function<'m>> {
        let body = self.module.function(function?)?;
        (self.mode == Mode::Program || self.known.functions.contains(&body.info().name))
            .then_some(body)
    }

    /// A program cannot go on here. In a comparison, the driver plays a call that has effects.
    fn call_unknown(&mut self, f: &Function<'_>, call: Call, name: &str) -> Result<Option<Pause>> {
        if self.mode == Mode::Program {
            return Err(match name {
                "" => not_modelled("a call of inline assembly or an ifunc"),
                _ => not_modelled(format!("a call of @{name}, which has no body here")),
            });
        }
        self.relied_on_library |= libc::is_known_to_llvm(name);
        if f.bundles(call.at.inst).any(|(tag, _)| tag != "funclet") {
            return Err(not_modelled("operand bundles"));
        }
        if call.is_observable(self.module) {
            return Ok(Some(Pause::Call(call)));
        }
        self.call_read_only(&call)?;
        Ok(None)
    }

    /// A call that writes nothing may be moved, merged or dropped. So its result must follow from its arguments alone,
    /// which is one of the things that a function that may read memory can do.
    fn call_read_only(&mut self, call: &Call) -> Result<()> {
        let key = self.hash_of_arguments(call)?;
        let has = |kind| call.has(self.module, Place::Function, kind);
        if !has(AttributeKind::WillReturn) && matches!(call.callee, Callee::Address(_)) {
            let record = ReadOnlyCall {
                is_speculatable: has(AttributeKind::Speculatable),
                at: call.at,
            };
            self.trace.read_only_calls.insert(key, record);
        }
        let result = self.made_up_result(call, key, false)?;
        self.return_from(call, result)
    }

    /// A hash of the callee, and of all of its arguments that a pass must leave as they are.
    fn hash_of_arguments(&mut self, call: &Call) -> Result<u64> {
        // A pointer that is not captured may be replaced by one to a copy of the memory.
        let may_move_memory =
            (0..call.arguments.len()).any(|position| !call.may_capture(self.module, position));
        let mut key = hash_of(&call.callee);
        for argument in &call.arguments {
            self.runtime_type(argument.ty)?
                .map(&argument.value, &mut |lane, scalar| {
                    // The address of a local differs between the two sides, so all count alike.
                    let scalar = if scalar.object.is_local() {
                        Scalar::new(1)
                    } else {
                        self.resolve(scalar, lane.bits())
                    };
                    if !scalar.is_known() && self.mode != Mode::After {
                        return Err(not_modelled(
                            "an undefined argument to a function without effects",
                        ));
                    }
                    let counts = !(lane.is_pointer() && may_move_memory);
                    key = hash_of(&(key, counts.then_some((&scalar.bits, scalar.definedness))));
                    Ok(scalar)
                })?;
        }
        Ok(key)
    }

    /// What the environment says that an unknown function returns.
    pub fn made_up_result(
        &mut self,
        call: &Call,
        key: u64,
        has_effects: bool,
    ) -> Result<RuntimeValue> {
        if let Some(position) = call.argument_with(self.module, AttributeKind::Returned)
            && call.arguments[position].ty == call.result
        {
            return Ok(call.arguments[position].value.clone());
        }
        let is_fresh = has_effects && call.has(self.module, Place::Result, AttributeKind::NoAlias);
        let constraints = Constraints {
            may_be_undefined: false,
            is_private: is_fresh,
            is_unaliased: is_fresh,
        };
        let ty = self.runtime_type(call.result)?;
        self.environment.borrow_mut().value(key, &ty, constraints)
    }

    /// Completes a call of a function that was not entered.
    pub fn return_from(&mut self, call: &Call, result: RuntimeValue) -> Result<()> {
        if call.has(self.module, Place::Function, AttributeKind::NoReturn) {
            return Err(undefined("a `noreturn` call returns"));
        }
        let result = self.apply_attributes(
            call.callee_attributes(self.module, Place::Result),
            call.result,
            result,
        )?;
        self.finish_call(result)
    }

    /// Holds a result against the flags, metadata and attributes of the call that the machine stands at, and moves on.
    pub(super) fn finish_call(&mut self, result: RuntimeValue) -> Result<()> {
        let f = self.function();
        let inst = self.frame().at;
        if f.call_attributes(inst, Place::Function)
            .has(AttributeKind::NoReturn)
        {
            return Err(undefined("a `noreturn` call returns"));
        }
        let ty = f.type_of(inst);
        let runtime_type = if ty == Type::TOKEN {
            RuntimeType::Void
        } else {
            self.runtime_type(ty)?
        };
        let result = self.apply_fast_math(f.flags(inst), ty, result)?;
        let result = self.apply_metadata(&f, inst, &runtime_type, result)?;
        let result = self.apply_attributes(f.call_attributes(inst, Place::Result), ty, result)?;
        self.complete(&f, result)
    }
}

/// Old C passes more arguments than a function has, and ignores results. Other mismatches are undefined.
fn check_types(call: &Call, callee: &Function<'_>) -> Result<()> {
    let wanted = callee
        .arguments()
        .map(|parameter| callee.type_of(parameter));
    let given = call
        .arguments
        .iter()
        .map(|argument| argument.ty)
        .take(wanted.len());
    if !given.eq(wanted) || call.result != callee.return_type() && call.result != Type::VOID {
        return Err(undefined(format!(
            "@{} is called with other types than it has",
            callee.name()
        )));
    }
    Ok(())
}
