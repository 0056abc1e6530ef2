//! `malloc` and its family, C++'s `new` and `delete`, and any function that `allockind` describes.

use irpipe_ir::{Attribute, AttributeKind, Place, Type};

use super::{Row, VOID};
use crate::machine::{Access, Call, Machine, Mode};
use crate::memory::{ObjectKind, Unwritten};
use crate::value::Scalar;
use crate::{Limit, Result, Stop, not_modelled, undefined};

/// What `malloc` guarantees on the usual 64-bit targets.
const LEAST_ALIGNMENT: u64 = 16;
const LARGEST_ALIGNMENT: u64 = 1 << 32;
/// A request for more fails, as it would on any machine.
const LARGEST_BLOCK: u64 = 1 << 40;

pub(super) const FUNCTIONS: &[Row] = &[
    ("malloc", "pi", malloc),
    ("calloc", "pii", calloc),
    ("realloc", "ppi", realloc),
    ("aligned_alloc", "pii", aligned_alloc),
    ("free", "vp", free),
    ("_Znwm", "pi", malloc),
    ("_Znam", "pi", malloc),
    ("_ZdlPv", "vp", free),
    ("_ZdaPv", "vp", free),
    ("_ZdlPvm", "vpi", sized_delete),
    ("_ZdaPvm", "vpi", sized_delete),
];

pub(super) fn malloc(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let size = machine.number_argument(call, 0)?;
    allocate(machine, size, 1, Unwritten::Undef)
}

fn calloc(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let size = machine
        .number_argument(call, 1)?
        .saturating_mul(machine.number_argument(call, 0)?);
    allocate(machine, size, 1, Unwritten::Zero)
}

fn aligned_alloc(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let size = machine.number_argument(call, 1)?;
    let align = machine.number_argument(call, 0)?;
    allocate(machine, size, align, Unwritten::Undef)
}

fn realloc(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let size = machine.number_argument(call, 1)?;
    reallocate(machine, call.scalar(0), size, 1)
}

pub(super) fn free(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    release(machine, call.scalar(0))?;
    Ok(VOID)
}

fn sized_delete(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    // The size is not needed, but must be well defined.
    machine.number_argument(call, 1)?;
    free(machine, call)
}

pub(super) fn allocate(
    machine: &mut Machine<'_>,
    size: u64,
    align: u64,
    unwritten: Unwritten,
) -> Result<Scalar> {
    if size <= LARGEST_BLOCK && align.is_power_of_two() && align <= LARGEST_ALIGNMENT {
        return machine.memory.allocate(
            size,
            align.max(LEAST_ALIGNMENT),
            ObjectKind::Heap,
            unwritten,
        );
    }
    // A pass may remove an allocation that fails, so a comparison learns nothing from one.
    if machine.mode == Mode::Program {
        Ok(Scalar::new(0))
    } else {
        Err(Stop::Limit(Limit::Memory))
    }
}

pub(super) fn release(machine: &mut Machine<'_>, pointer: &Scalar) -> Result<()> {
    if pointer.is_null() {
        return Ok(());
    }
    let start = machine.check_access(pointer, 0, 1, Access::Write)?;
    let is_from_heap = matches!(
        machine.object(start.object)?.kind,
        ObjectKind::Heap | ObjectKind::External
    );
    if start.offset != 0 || !is_from_heap {
        let name = machine.describe_object(start.object);
        return Err(undefined(format!(
            "`free` is given offset {} of {name}, which is not what `malloc` returned",
            start.offset
        )));
    }
    // `nofree` does not cover what the function has allocated itself.
    if start.object.as_shared().is_some() && machine.any_frame_has(AttributeKind::NoFree) {
        return Err(undefined("a `nofree` function frees memory"));
    }
    machine
        .memory
        .release(start.object, machine.program_point());
    Ok(())
}

fn reallocate(machine: &mut Machine<'_>, old: &Scalar, size: u64, align: u64) -> Result<Scalar> {
    let new = allocate(machine, size, align, Unwritten::Undef)?;
    if !new.is_null() && !old.is_null() {
        let start = machine.check_access(old, 0, 1, Access::Promise)?;
        let kept = machine.object(start.object)?.size.unwrap_or(size).min(size);
        machine.memmove(&new, old, kept)?;
        release(machine, old)?;
    }
    Ok(new)
}

/// Runs a function that `allockind` describes, if this is one. LLVM may drop its calls, so they are
/// not compared.
pub(super) fn call_declared_allocator(
    machine: &mut Machine<'_>,
    call: &Call,
) -> Result<Option<Scalar>> {
    let module = machine.module;
    let attribute = call.get(module, Place::Function, AttributeKind::AllocKind);
    let Some(kinds) = attribute.and_then(Attribute::as_text) else {
        return Ok(None);
    };
    let is = |kind: &str| {
        kinds
            .split(|&byte| byte == b',')
            .any(|word| word == kind.as_bytes())
    };
    let old = call
        .argument_with(module, AttributeKind::AllocatedPointer)
        .map(|position| call.scalar(position));
    if let Some(old) = old.filter(|_| is("free")) {
        release(machine, old)?;
        return Ok(Some(VOID));
    }
    let (Some(size), Type::PTR) = (machine.allocated_size(call)?, call.result) else {
        return Err(not_modelled("an allocator without a size"));
    };
    let position = call.argument_with(module, AttributeKind::AllocAlign);
    let align = position.map_or(Ok(1), |position| machine.number_argument(call, position))?;
    let block = match old {
        Some(old) => reallocate(machine, old, size, align)?,
        None if is("zeroed") => allocate(machine, size, align, Unwritten::Zero)?,
        None => allocate(machine, size, align, Unwritten::Undef)?,
    };
    Ok(Some(block))
}
