//! The functions of `string.h`, with `abs` and `ffs`.

use irpipe_ir::semantics::fold::{Integer, integer};
use irpipe_ir::{IntrinsicKind, Op, Use};

use super::{Row, heap};
use crate::Stop;
use crate::machine::{Access, Call, Machine, Mode};
use crate::memory::{Byte, Bytes, Unwritten};
use crate::value::{RuntimeType, Scalar};
use crate::{Result, not_modelled};

pub(super) const FUNCTIONS: &[Row] = &[
    ("memcpy", "pppi", memcpy),
    ("memmove", "pppi", memmove),
    ("memset", "ppii", memset),
    ("memcmp", "ippi", memcmp),
    ("bcmp", "ippi", memcmp),
    ("memchr", "ppii", memchr),
    ("strlen", "ip", strnlen),
    ("strnlen", "ipi", strnlen),
    ("strcmp", "ipp", strncmp),
    ("strncmp", "ippi", strncmp),
    ("strcoll", "ipp", strncmp),
    ("strchr", "ppi", strchr),
    ("strrchr", "ppi", strrchr),
    ("strcpy", "ppp", strcpy),
    ("stpcpy", "ppp", stpcpy),
    ("strncpy", "pppi", strncpy),
    ("strcat", "ppp", strncat),
    ("strncat", "pppi", strncat),
    ("strstr", "ppp", strstr),
    ("strspn", "ipp", strspn),
    ("strcspn", "ipp", strcspn),
    ("strpbrk", "ppp", strpbrk),
    ("strdup", "pp", strdup),
    ("strndup", "ppi", strdup),
    ("abs", "ii", abs),
    ("labs", "ii", abs),
    ("llabs", "ii", abs),
    ("ffs", "ii", ffs),
    ("ffsl", "ii", ffs),
    ("ffsll", "ii", ffs),
];

impl Machine<'_> {
    fn byte_at(&mut self, pointer: &Scalar, offset: u64) -> Result<u8> {
        self.spend(1)?;
        let byte = self.load(&self.advanced(pointer, offset), &RuntimeType::Int(8))?;
        Ok(self
            .concrete(byte.scalar(), 8, "a byte that the C library reads")?
            .low() as u8)
    }

    /// Up to `limit` bytes, as far as the first that is `last`, which is left out.
    pub(super) fn bytes_until(
        &mut self,
        pointer: &Scalar,
        last: Option<u8>,
        limit: u64,
    ) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for offset in 0..limit {
            match self.byte_at(pointer, offset)? {
                byte if Some(byte) == last => break,
                byte => bytes.push(byte),
            }
        }
        Ok(bytes)
    }

    pub(super) fn read_string(&mut self, pointer: &Scalar) -> Result<Vec<u8>> {
        self.bytes_until(pointer, Some(0), u64::MAX)
    }

    /// The start of a string, up to and with the first byte at which `is_enough` says so of all
    /// that was read. It lacks the closing zero.
    ///
    /// A program that walks a long text with such calls must not pay for the rest of it at each. C
    /// wants a whole string all the same, so the old code of a comparison does read on: it must not
    /// pass for well defined where the new code may rely on that.
    pub(super) fn read_prefix(
        &mut self,
        pointer: &Scalar,
        mut is_enough: impl FnMut(&[u8]) -> bool,
    ) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            match self.byte_at(pointer, bytes.len() as u64)? {
                0 => return Ok(bytes),
                byte => bytes.push(byte),
            }
            if is_enough(&bytes) {
                break;
            }
        }
        if self.mode == Mode::Before {
            self.read_string(&self.advanced(pointer, bytes.len() as u64))?;
        }
        Ok(bytes)
    }

    /// Writes the text and a zero, and returns the address of the zero.
    pub(super) fn write_string(&mut self, to: &Scalar, text: &[u8]) -> Result<Scalar> {
        self.write_bytes(to, &[text, &[0]].concat())?;
        Ok(self.advanced(to, text.len() as u64))
    }

    pub(super) fn write_bytes(&mut self, to: &Scalar, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let start = self.check_access(to, bytes.len() as u64, 1, Access::Write)?;
        let bytes: Bytes = bytes.iter().copied().map(Byte::known).collect();
        self.memory.write(start, &bytes)
    }
}

/// The length at this position of a function like `strncmp`. Its twin without the `n` has no such
/// argument, and no limit.
fn optional_limit(machine: &mut Machine<'_>, call: &Call, position: usize) -> Result<u64> {
    if position < call.arguments.len() {
        machine.number_argument(call, position)
    } else {
        Ok(u64::MAX)
    }
}

/// A pointer this far into the first argument, or null.
fn found_at(machine: &Machine<'_>, call: &Call, offset: Option<usize>) -> Scalar {
    offset.map_or(Scalar::new(0), |offset| {
        machine.advanced(call.scalar(0), offset as u64)
    })
}

fn memcpy(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let size = machine.number_argument(call, 2)?;
    machine.memcpy(call.scalar(0), call.scalar(1), size)?;
    Ok(call.scalar(0).clone())
}

fn memmove(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let size = machine.number_argument(call, 2)?;
    machine.memmove(call.scalar(0), call.scalar(1), size)?;
    Ok(call.scalar(0).clone())
}

fn memset(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let size = machine.number_argument(call, 2)?;
    machine.memset(
        call.scalar(0),
        &call.scalar(1).rearranged(|number| number.wrap(8)),
        size,
    )?;
    Ok(call.scalar(0).clone())
}

fn memcmp(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let size = machine.number_argument(call, 2)?;
    // Unlike a string, each range must be there in full, wherever the first difference is.
    if size > 0 {
        machine.check_access(call.scalar(0), size, 1, Access::Read)?;
        machine.check_access(call.scalar(1), size, 1, Access::Read)?;
    }
    match first_difference(machine, call, size, None) {
        // To LLVM, bytes that are undefined only spoil the result.
        Err(Stop::Undefined(_)) if machine.mode == Mode::Before => Ok(Scalar::POISON),
        Err(Stop::Undefined(_)) if machine.mode == Mode::After => Ok(Scalar::new(0)),
        order => order,
    }
}

fn strncmp(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let limit = optional_limit(machine, call, 2)?;
    first_difference(machine, call, limit, Some(0))
}

fn first_difference(
    machine: &mut Machine<'_>,
    call: &Call,
    limit: u64,
    last: Option<u8>,
) -> Result<Scalar> {
    for offset in 0..limit {
        let left = machine.byte_at(call.scalar(0), offset)?;
        let right = machine.byte_at(call.scalar(1), offset)?;
        machine.note_comparison(&Scalar::new(left), &Scalar::new(right), 8);
        if left != right {
            return Ok(order_of_bytes(machine, call, left, right));
        }
        if Some(left) == last {
            break;
        }
    }
    Ok(Scalar::new(0))
}

/// The result of a comparison that has found two bytes to differ. Only its sign is specified, and
/// of `bcmp`'s not even that.
fn order_of_bytes(machine: &mut Machine<'_>, call: &Call, left: u8, right: u8) -> Scalar {
    let difference = Integer::from(i32::from(left) - i32::from(right));
    let f = machine.function();
    let is_with_zero =
        |found: Use| matches!(f.op(found.user()), Op::ICmp { rhs, .. } if f.as_int(rhs) == Some(0));
    if machine.mode != Mode::Before || f.uses(call.at.inst).all(is_with_zero) {
        return Scalar::new(difference);
    }
    if left < right && call.name(machine.module) != b"bcmp" && !machine.is_whole_program() {
        let bits = call.result.int_bits().unwrap_or(i32::BITS);
        return machine.left_open(difference, Integer::ones(bits - 1));
    }
    machine.relied_on_library = true;
    Scalar::new(difference)
}

fn memchr(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let size = machine.number_argument(call, 2)?;
    let wanted = machine.number_argument(call, 1)? as u8;
    let offset = machine
        .bytes_until(call.scalar(0), Some(wanted), size)?
        .len();
    Ok(found_at(
        machine,
        call,
        ((offset as u64) < size).then_some(offset),
    ))
}

fn strnlen(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let limit = optional_limit(machine, call, 1)?;
    Ok(Scalar::new(
        machine.bytes_until(call.scalar(0), Some(0), limit)?.len() as u64,
    ))
}

/// The closing zero counts as part of the string.
fn strchr(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let wanted = machine.number_argument(call, 1)? as u8;
    let mut text = machine.read_prefix(call.scalar(0), |text| text.ends_with(&[wanted]))?;
    text.push(0);
    Ok(found_at(machine, call, memchr::memchr(wanted, &text)))
}

fn strrchr(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let wanted = machine.number_argument(call, 1)? as u8;
    let mut text = machine.read_string(call.scalar(0))?;
    text.push(0);
    Ok(found_at(machine, call, memchr::memrchr(wanted, &text)))
}

fn strstr(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let wanted = machine.read_string(call.scalar(1))?;
    let text = machine.read_prefix(call.scalar(0), |text| text.ends_with(&wanted))?;
    Ok(found_at(
        machine,
        call,
        memchr::memmem::find(&text, &wanted),
    ))
}

/// How many bytes at the start of the first argument are in the second, or else are not in it; and
/// whether the string goes on after them.
fn span(machine: &mut Machine<'_>, call: &Call, is_inside: bool) -> Result<(usize, bool)> {
    let set = machine.read_string(call.scalar(1))?;
    let ends_span = |text: &[u8]| {
        text.last()
            .is_some_and(|last| set.contains(last) != is_inside)
    };
    let text = machine.read_prefix(call.scalar(0), ends_span)?;
    let goes_on = ends_span(&text);
    Ok((text.len() - usize::from(goes_on), goes_on))
}

fn strspn(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    Ok(Scalar::new(span(machine, call, true)?.0 as u64))
}

fn strcspn(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    Ok(Scalar::new(span(machine, call, false)?.0 as u64))
}

fn strpbrk(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let (offset, is_found) = span(machine, call, false)?;
    Ok(found_at(machine, call, is_found.then_some(offset)))
}

fn strdup(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let limit = optional_limit(machine, call, 1)?;
    let text = machine.bytes_until(call.scalar(0), Some(0), limit)?;
    let copy = heap::allocate(machine, text.len() as u64 + 1, 1, Unwritten::Undef)?;
    machine.write_string(&copy, &text)?;
    Ok(copy)
}

/// The string that is to be copied, up to `limit` bytes. A copy between strings that overlap is
/// undefined, and the old code must not pass for well defined, so it gives up on any two in one
/// object.
fn source_string(machine: &mut Machine<'_>, call: &Call, limit: u64) -> Result<Vec<u8>> {
    if call.scalar(0).object == call.scalar(1).object && machine.mode == Mode::Before {
        return Err(not_modelled("strings that may overlap"));
    }
    machine.bytes_until(call.scalar(1), Some(0), limit)
}

fn stpcpy(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let text = source_string(machine, call, u64::MAX)?;
    machine.write_string(call.scalar(0), &text)
}

fn strcpy(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    stpcpy(machine, call)?;
    Ok(call.scalar(0).clone())
}

fn strncpy(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let size = machine.number_argument(call, 2)?;
    let length = source_string(machine, call, size)?.len();
    machine.memset(call.scalar(0), &Scalar::new(0), size)?;
    machine.memmove(call.scalar(0), call.scalar(1), length as u64)?;
    Ok(call.scalar(0).clone())
}

fn strncat(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let limit = optional_limit(machine, call, 2)?;
    let text = source_string(machine, call, limit)?;
    let length = machine.read_string(call.scalar(0))?.len();
    machine.write_string(&machine.advanced(call.scalar(0), length as u64), &text)?;
    Ok(call.scalar(0).clone())
}

/// That of the least integer is poison, as LLVM has it.
fn abs(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let number = machine.number_argument(call, 0)?;
    let bits = call.arguments[0].ty.int_bits().unwrap_or(u64::BITS);
    let result = integer::intrinsic(IntrinsicKind::Abs, bits, &[number.into(), Integer::ONE]);
    Ok(result.map_or(Scalar::POISON, Scalar::new))
}

fn ffs(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let number = machine.number_argument(call, 0)?;
    Ok(Scalar::new(if number == 0 {
        0
    } else {
        number.trailing_zeros() + 1
    }))
}
