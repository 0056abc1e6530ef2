//! C++ exceptions, as the Itanium ABI has them, and the little else of the C++ runtime that a
//! compiler calls by itself.
//!
//! A throw first looks for a `landingpad` with a clause that catches its type, and then unwinds to
//! it, stopping at each `cleanup` on the way. The hierarchy of classes is read from the module's
//! `type_info` objects.

use irpipe_ir::{Constant, Flags, Global, Map, Module, Opcode, Set, Value};

use super::{Row, VOID, heap};
use crate::machine::{Call, Machine, Pause};
use crate::memory::{ObjectId, ObjectKind, Unwritten};
use crate::value::{RuntimeType, RuntimeValue, Scalar};
use crate::{ProgramPoint, Result, Stop, invalid_ir, not_modelled, undefined};

pub(super) const FUNCTIONS: &[Row] = &[
    ("__cxa_allocate_exception", "pi", heap::malloc),
    ("__cxa_free_exception", "vp", heap::free),
    ("__cxa_get_exception_ptr", "pp", |machine, call| {
        caught_object(machine, call.scalar(0).object)
    }),
    ("__cxa_begin_catch", "pp", begin_catch),
    ("__cxa_end_catch", "v", end_catch),
    ("_ZSt9terminatev", "v", |_, _| {
        Err(Stop::Abort("`std::terminate`".into()))
    }),
    ("__cxa_pure_virtual", "v", |_, _| {
        Err(Stop::Abort("a call of a pure virtual function".into()))
    }),
    ("__cxa_guard_acquire", "ip", guard_acquire),
    ("__cxa_guard_release", "vp", guard_release),
    ("__cxa_guard_abort", "vp", |_, _| Ok(VOID)),
    (ERROR_CONSTRUCTOR, "vpp", construct_error),
    (ERROR_DESTRUCTOR, "vp", |_, _| Ok(VOID)),
    (ERROR_WHAT, "pp", what),
];

pub(super) const TRANSFERS: &[Row<Option<Pause>>] = &[
    ("__cxa_throw", "vppp", throw),
    ("__cxa_rethrow", "v", rethrow),
];

/// The members of `std::runtime_error` and its like, which all classes of [`STANDARD_BASES`] share
/// here.
const ERROR_CONSTRUCTOR: &str = "the constructor of a standard exception";
const ERROR_DESTRUCTOR: &str = "the destructor of a standard exception";
const ERROR_WHAT: &str = "`what` of a standard exception";

/// The exceptions of the standard library, each with its base, in their mangled names.
const STANDARD_BASES: [(&str, &str); 10] = [
    ("St9exception", ""),
    ("St11logic_error", "St9exception"),
    ("St13runtime_error", "St9exception"),
    ("St12domain_error", "St11logic_error"),
    ("St16invalid_argument", "St11logic_error"),
    ("St12length_error", "St11logic_error"),
    ("St12out_of_range", "St11logic_error"),
    ("St11range_error", "St13runtime_error"),
    ("St14overflow_error", "St13runtime_error"),
    ("St15underflow_error", "St13runtime_error"),
];

/// How many bases of one class are looked at. Faulty `type_info` may hold a cycle.
const MOST_BASES: usize = 256;

#[derive(Default)]
pub(super) struct Exceptions {
    /// By the object that was thrown.
    live: Map<ObjectId, Exception>,
    /// Those whose `catch` is running, the innermost last.
    caught: Vec<ObjectId>,
    /// The `type_info` objects that have been given a selector.
    selectors: Set<ObjectId>,
}

struct Exception {
    object: Scalar,
    type_info: Global,
    destructor: Scalar,
    /// Where the base class that is caught lies in the object.
    base_offset: u64,
    is_in_flight: bool,
}

/// The row for a member of a standard exception, from its mangled name.
pub(super) fn standard_member(name: &str) -> Option<&'static str> {
    let qualified = name.strip_prefix("_ZNK").or(name.strip_prefix("_ZN"))?;
    match STANDARD_BASES
        .iter()
        .find_map(|(class, _)| qualified.strip_prefix(class))?
    {
        "C1EPKc" | "C2EPKc" => Some(ERROR_CONSTRUCTOR),
        "D1Ev" | "D2Ev" => Some(ERROR_DESTRUCTOR),
        "4whatEv" if !qualified.starts_with("St9exception") => Some(ERROR_WHAT),
        _ => None,
    }
}

/// The direct public bases of a class, by the name of their `type_info`, each with its offset.
fn bases_of(module: &Module, type_info: &[u8]) -> Result<Vec<(Vec<u8>, u64)>> {
    /// The lowest byte of a base's entry holds these flags, and the rest its offset.
    const IS_VIRTUAL: u64 = 1;
    const IS_PUBLIC: u64 = 2;
    let name_of = |value: &Value| {
        value
            .as_global()
            .map(|global| module.global(global).name().to_vec())
    };
    let initializer = module
        .find_global(type_info)
        .and_then(|global| module.global(global).initializer());
    let Some(Constant::Aggregate(fields)) = initializer.and_then(|value| module.constant(value))
    else {
        let class = type_info.strip_prefix(b"_ZTI").unwrap_or_default();
        return match STANDARD_BASES.iter().find(|row| row.0.as_bytes() == class) {
            Some((_, base)) => Ok(vec![(format!("_ZTI{base}").into_bytes(), 0)]),
            // A type of the language itself is named by one letter, or is a pointer.
            None if class.len() <= 1 || class.starts_with(b"P") => Ok(Vec::new()),
            None => Err(not_modelled(
                "an exception of a class that another module defines",
            )),
        };
    };
    // After the virtual table and the name there stands one base; or flags, a count, and a pair for
    // each base.
    let entries = match fields {
        [_, _, base] => return Ok(Vec::from_iter(name_of(base).map(|base| (base, 0)))),
        [_, _, _, _, entries @ ..] => entries.as_chunks().0,
        _ => &[],
    };
    let mut bases = Vec::new();
    for [base, entry] in entries {
        let entry = module.as_unsigned(*entry).unwrap_or(IS_VIRTUAL);
        if entry & IS_VIRTUAL != 0 {
            return Err(not_modelled("an exception with a virtual base"));
        }
        bases.extend(
            name_of(base)
                .filter(|_| entry & IS_PUBLIC != 0)
                .map(|base| (base, entry >> 8)),
        );
    }
    Ok(bases)
}

/// Where an object of the thrown type holds one of the caught type, if it does.
fn offset_of_base(module: &Module, thrown: Global, caught: Global) -> Result<Option<u64>> {
    let [thrown, caught] = [thrown, caught].map(|global| module.global(global).name());
    if thrown != caught && is_pointer_type(thrown) && is_pointer_type(caught) {
        return Err(not_modelled(
            "a thrown pointer that may be caught as another",
        ));
    }
    let mut pending = vec![(thrown.to_vec(), 0u64)];
    for _ in 0..MOST_BASES {
        let Some((class, offset)) = pending.pop() else {
            break;
        };
        if class == caught {
            return Ok(Some(offset));
        }
        let bases = bases_of(module, &class)?.into_iter();
        pending.extend(bases.map(|(base, further)| (base, offset.wrapping_add(further))));
    }
    Ok(None)
}

fn is_pointer_type(type_info: &[u8]) -> bool {
    type_info.starts_with(b"_ZTIP")
}

impl Machine<'_> {
    fn exception(&mut self, id: ObjectId) -> Result<&mut Exception> {
        let exception = self.library().exceptions.live.get_mut(&id);
        exception.ok_or_else(|| not_modelled("an exception that C++ has not thrown"))
    }

    /// `llvm.eh.typeid.for`: a number above zero for each type. The null of `catch (...)` has one
    /// too.
    pub(crate) fn selector_of(&mut self, type_info: &Scalar) -> Result<Scalar> {
        let (index, _) = self
            .library()
            .exceptions
            .selectors
            .insert_full(type_info.object);
        Ok(Scalar::new(index as u64 + 1))
    }

    /// The selector of the first clause of a pad that takes an exception, if one does.
    fn matching_clause(&mut self, pad: ProgramPoint, id: ObjectId) -> Result<Option<Scalar>> {
        let f = self.module.function(pad.function).ok_or_else(invalid_ir)?;
        if f.opcode(pad.inst) != Opcode::LandingPad {
            return Err(not_modelled("Windows exception handling"));
        }
        let thrown = self.exception(id)?.type_info;
        for clause in f.operands(pad.inst) {
            if f.type_of(clause).address_space().is_none() {
                return Err(not_modelled("an exception specification"));
            }
            let offset = match clause.as_global() {
                Some(caught) => offset_of_base(self.module, thrown, caught)?,
                None => Some(0),
            };
            if let Some(offset) = offset {
                self.exception(id)?.base_offset = offset;
                let type_info = self.constant(clause)?;
                return self.selector_of(type_info.scalar()).map(Some);
            }
        }
        Ok(None)
    }

    /// Starts an exception on its way, if anything will catch it.
    fn raise(&mut self, id: ObjectId) -> Result<Option<Pause>> {
        self.exception(id)?.is_in_flight = true;
        for frame in (0..self.frames.len()).rev() {
            if let Some(pad) = self.landing_pad(frame)
                && self.matching_clause(pad, id)?.is_some()
            {
                return self.unwind_exception(id);
            }
        }
        Err(Stop::Abort("an exception that nothing catches".into()))
    }

    pub(crate) fn resume_exception(&mut self, value: &RuntimeValue) -> Result<Option<Pause>> {
        let object = value
            .parts()
            .first()
            .ok_or_else(invalid_ir)?
            .scalar()
            .object;
        self.unwind_exception(object)
    }

    fn unwind_exception(&mut self, id: ObjectId) -> Result<Option<Pause>> {
        let object = self.exception(id)?.object.clone();
        let landed = self.unwind_to(|machine, pad| {
            let f = machine
                .module
                .function(pad.function)
                .ok_or_else(invalid_ir)?;
            if machine.runtime_type(f.type_of(pad.inst))?.size() <= machine.pointer_type().size() {
                return Err(not_modelled(
                    "a `landingpad` that gives no pointer and selector",
                ));
            }
            let of_cleanup = f
                .flags(pad.inst)
                .contains(Flags::CLEANUP)
                .then(|| Scalar::new(0));
            let selector = machine.matching_clause(pad, id)?.or(of_cleanup);
            Ok(selector
                .map(|selector| RuntimeValue::from_iter([object.clone().into(), selector.into()])))
        })?;
        Ok((!landed).then(|| Pause::Unwound(object.into())))
    }
}

fn throw(machine: &mut Machine<'_>, call: &Call) -> Result<Option<Pause>> {
    let ObjectKind::Global(type_info) = machine.object(call.scalar(1).object)?.kind else {
        return Err(undefined("what is thrown has no `type_info`"));
    };
    let object = call.scalar(0).clone();
    let id = object.object;
    let exception = Exception {
        object,
        type_info,
        destructor: call.scalar(2).clone(),
        base_offset: 0,
        is_in_flight: true,
    };
    machine.library().exceptions.live.insert(id, exception);
    machine.raise(id)
}

fn rethrow(machine: &mut Machine<'_>, _: &Call) -> Result<Option<Pause>> {
    match machine.library().exceptions.caught.last() {
        Some(&id) => machine.raise(id),
        None => Err(Stop::Abort("a `throw;` outside any `catch`".into())),
    }
}

/// What a `catch` is given: the base class that it asked for, or a thrown pointer itself.
fn caught_object(machine: &mut Machine<'_>, id: ObjectId) -> Result<Scalar> {
    let &mut Exception {
        ref object,
        type_info,
        base_offset,
        ..
    } = machine.exception(id)?;
    let object = object.clone();
    if is_pointer_type(machine.module.global(type_info).name()) {
        return Ok(machine
            .load(&object, &machine.pointer_type())?
            .scalar()
            .clone());
    }
    Ok(machine.advanced(&object, base_offset))
}

fn begin_catch(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let id = call.scalar(0).object;
    machine.exception(id)?.is_in_flight = false;
    machine.library().exceptions.caught.push(id);
    caught_object(machine, id)
}

/// Destroys the exception, unless it has been thrown again or an outer `catch` still has it.
fn end_catch(machine: &mut Machine<'_>, _: &Call) -> Result<Scalar> {
    let exceptions = &mut machine.library().exceptions;
    let id = exceptions
        .caught
        .pop()
        .ok_or_else(|| undefined("a `catch` ends that has not begun"))?;
    let is_needed = exceptions.caught.contains(&id)
        || exceptions
            .live
            .get(&id)
            .is_some_and(|exception| exception.is_in_flight);
    if !is_needed && let Some(exception) = exceptions.live.swap_remove(&id) {
        // The destructor of a standard exception has no body here, and nothing to do.
        if !exception.destructor.is_null() && machine.function_at(&exception.destructor)?.is_some()
        {
            machine.run_callback(
                &exception.destructor,
                std::slice::from_ref(&exception.object),
            )?;
        }
        heap::release(machine, &exception.object)?;
    }
    Ok(VOID)
}

/// The first byte of the guard of a static variable says whether that has been initialised.
fn guard_acquire(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let guard = machine.load(call.scalar(0), &RuntimeType::Int(8))?;
    Ok(Scalar::new(guard.scalar().is_null()))
}

fn guard_release(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    machine.store(call.scalar(0), &RuntimeType::Int(8), &RuntimeValue::int(1))?;
    Ok(VOID)
}

/// A standard exception holds its virtual table, and then a pointer to its message.
fn construct_error(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let table =
        machine.library_variable("the virtual table of a standard exception", |machine| {
            let mut bytes = Vec::new();
            for member in [ERROR_DESTRUCTOR, ERROR_DESTRUCTOR, ERROR_WHAT] {
                let address = machine.library_variable(member, |_| Ok(Vec::new()))?;
                bytes.extend(machine.bytes_of_pointer(&address));
            }
            Ok(bytes)
        })?;
    let text = machine.read_string(call.scalar(1))?;
    let message = heap::allocate(machine, text.len() as u64 + 1, 1, Unwritten::Undef)?;
    machine.write_string(&message, &text)?;
    let pointer = machine.pointer_type();
    machine.store(call.scalar(0), &pointer, &table.into())?;
    machine.store(
        &machine.advanced(call.scalar(0), pointer.size()),
        &pointer,
        &message.into(),
    )?;
    Ok(VOID)
}

fn what(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let pointer = machine.pointer_type();
    let message = machine.load(&machine.advanced(call.scalar(0), pointer.size()), &pointer)?;
    Ok(message.scalar().clone())
}
