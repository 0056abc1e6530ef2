//! The functions that end a program, jump within it, or call back into it.

use std::cmp::Ordering;

use irpipe_ir::{Function, Type};

use super::{Row, VOID};
use crate::machine::{Access, Call, Machine, Pause};
use crate::memory::ObjectKind;
use crate::value::{RuntimeType, RuntimeValue, Scalar, TypedValue};
use crate::{Result, Stop, not_modelled, undefined};

pub(super) const FUNCTIONS: &[Row] = &[
    ("exit", "vi", exit),
    ("_exit", "vi", exit_at_once),
    ("_Exit", "vi", exit_at_once),
    ("abort", "v", |_, _| Err(Stop::Abort("`abort`".into()))),
    ("__assert_fail", "vppip", assert_fail),
    ("atexit", "ip", atexit),
    ("__cxa_atexit", "ippp", atexit),
    ("setjmp", "ip", setjmp),
    ("_setjmp", "ip", setjmp),
    ("sigsetjmp", "ipi", setjmp),
    ("__sigsetjmp", "ipi", setjmp),
    ("qsort", "vpiip", qsort),
    ("bsearch", "pppiip", bsearch),
];

pub(super) const TRANSFERS: &[Row<Option<Pause>>] = &[
    ("longjmp", "vpi", longjmp),
    ("_longjmp", "vpi", longjmp),
    ("siglongjmp", "vpi", longjmp),
    ("__longjmp_chk", "vpi", longjmp),
];

/// A function that is to run when the program exits.
pub(crate) struct ExitHandler {
    pub function: Scalar,
    pub arguments: Vec<Scalar>,
}

impl<'m> Machine<'m> {
    /// The function at an address, if it has a body here.
    pub(super) fn function_at(&mut self, address: &Scalar) -> Result<Option<Function<'m>>> {
        let address = self.with_provenance(address);
        match self.object(address.object)?.kind {
            ObjectKind::Global(global) => Ok(self.module.function(global)),
            _ => Err(undefined("what the C library is to call is not a function")),
        }
    }

    /// The function at an address, with as many of these pointers as it takes.
    pub(crate) fn resolve_callback(
        &mut self,
        address: &Scalar,
        pointers: &[Scalar],
    ) -> Result<(Function<'m>, Vec<TypedValue>)> {
        let function = self
            .function_at(address)?
            .ok_or_else(|| not_modelled("a callback that has no body here"))?;
        let pointers = pointers.iter().take(function.arguments().len());
        let arguments: Vec<_> = pointers
            .map(|pointer| TypedValue::new(Type::PTR, pointer.clone().into()))
            .collect();
        let wanted = function
            .arguments()
            .map(|parameter| function.type_of(parameter));
        if !wanted.eq(arguments.iter().map(|argument| argument.ty)) {
            return Err(undefined(format!(
                "the C library calls @{} with other types than it has",
                function.name()
            )));
        }
        Ok((function, arguments))
    }

    pub(super) fn run_callback(
        &mut self,
        address: &Scalar,
        pointers: &[Scalar],
    ) -> Result<RuntimeValue> {
        /// Each callback that is under way takes some of the host's stack.
        const MOST_NESTED: usize = 32;
        let (function, arguments) = self.resolve_callback(address, pointers)?;
        if self.library().callbacks == MOST_NESTED {
            return Err(not_modelled("the limit on nested callbacks"));
        }
        self.library().callbacks += 1;
        let outcome = self.call_back(&function, &arguments);
        self.library().callbacks -= 1;
        outcome
    }

    fn order_by(&mut self, comparator: &Scalar, pointers: [Scalar; 2]) -> Result<Ordering> {
        let result = self.run_callback(comparator, &pointers)?;
        let number = self.concrete(result.scalar(), i32::BITS, "the result of the comparison")?;
        Ok((number.low() as i32).cmp(&0))
    }
}

fn exit(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    Err(Stop::Exit(machine.number_argument(call, 0)? as i32))
}

fn exit_at_once(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    machine.library().skips_clean_up = true;
    exit(machine, call)
}

fn assert_fail(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let condition = machine.read_string(call.scalar(0))?;
    Err(Stop::Abort(format!(
        "the failed assertion `{}`",
        condition.escape_ascii()
    )))
}

/// `__cxa_atexit` also has an argument for the function.
fn atexit(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let handler = ExitHandler {
        function: call.scalar(0).clone(),
        arguments: Vec::from_iter(
            call.arguments
                .get(1)
                .map(|argument| argument.scalar().clone()),
        ),
    };
    machine.library().exit_handlers.push(handler);
    Ok(Scalar::new(0))
}

/// A `jmp_buf` holds three of these: the serial number of a frame, the index of its call, and its
/// saved stack.
const JUMP_FIELD: RuntimeType = RuntimeType::Int(64);

fn setjmp(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let serial = machine.frames.last().map_or(0, |frame| frame.serial);
    let fields = [
        Scalar::new(serial),
        Scalar::new(call.at.inst.index() as u64),
        machine.save_stack(),
    ];
    for (field, index) in fields.into_iter().zip(0..) {
        let place = machine.advanced(call.scalar(0), index * JUMP_FIELD.size());
        machine.store(&place, &JUMP_FIELD, &field.into())?;
    }
    Ok(Scalar::new(0))
}

fn longjmp(machine: &mut Machine<'_>, call: &Call) -> Result<Option<Pause>> {
    let result = machine.number_argument(call, 1)?.max(1);
    let mut field = |index: u64| {
        let value = machine.load(
            &machine.advanced(call.scalar(0), index * JUMP_FIELD.size()),
            &JUMP_FIELD,
        )?;
        Ok(machine
            .concrete(value.scalar(), u64::BITS, "the buffer of `longjmp`")?
            .low() as u64)
    };
    let [serial, index, stack] = [field(0)?, field(1)?, field(2)?];
    let stale = || undefined("`longjmp` goes to a function that has returned");
    let depth = machine
        .frames
        .iter()
        .rposition(|frame| frame.serial == serial)
        .ok_or_else(stale)?;
    let f = machine
        .module
        .function(machine.frames[depth].function)
        .ok_or_else(stale)?;
    let setjmp = f
        .instructions()
        .find(|&inst| inst.index() as u64 == index && f.opcode(inst).is_call());
    while machine.frames.len() > depth + 1 {
        if !machine.pop_frame() {
            return Err(not_modelled("a `longjmp` out of a callback"));
        }
    }
    machine.raise_doubt(
        "a `longjmp`, after which variables that are not `volatile` may hold anything",
    );
    machine.restore_stack(&Scalar::new(stack))?;
    machine.frames[depth].at = setjmp.ok_or_else(stale)?;
    machine
        .finish_call(RuntimeValue::int(result))
        .map(|()| None)
}

/// A merge sort, as glibc's is, so that equal items keep their order.
fn qsort(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let count = machine.number_argument(call, 1)?;
    let size = machine.number_argument(call, 2)?;
    if count == 0 || size == 0 {
        return Ok(VOID);
    }
    let start =
        machine.check_access(call.scalar(0), count.saturating_mul(size), 1, Access::Write)?;
    machine.spend(count * size)?;
    let items = Vec::from_iter((0..count).map(|index| index * size));
    let sorted = merge_sort(machine, call, &items)?;
    let bytes = machine.read_bytes(start, count * size, None)?;
    for (to, from) in items.into_iter().zip(sorted) {
        machine.memory.write(
            start.plus(to as i64),
            &bytes[from as usize..][..size as usize],
        )?;
    }
    Ok(VOID)
}

/// Sorts the offsets of items. The program's comparison may be inconsistent, which Rust's own sort
/// would panic at.
fn merge_sort(machine: &mut Machine<'_>, call: &Call, offsets: &[u64]) -> Result<Vec<u64>> {
    if offsets.len() < 2 {
        return Ok(offsets.to_vec());
    }
    let (left, right) = offsets.split_at(offsets.len() / 2);
    let halves = [
        merge_sort(machine, call, left)?,
        merge_sort(machine, call, right)?,
    ];
    let [mut left, mut right] = [&halves[0][..], &halves[1][..]];
    let mut merged = Vec::with_capacity(offsets.len());
    while let ([first, ..], [second, ..]) = (left, right) {
        let pointers = [*first, *second].map(|offset| machine.advanced(call.scalar(0), offset));
        let lesser = if machine.order_by(call.scalar(3), pointers)?.is_le() {
            &mut left
        } else {
            &mut right
        };
        merged.extend(lesser.split_off_first());
    }
    merged.extend(left.iter().chain(right));
    Ok(merged)
}

fn bsearch(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let size = machine.number_argument(call, 3)?;
    let mut range = 0..machine.number_argument(call, 2)?;
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        let item = machine.advanced(call.scalar(1), middle.wrapping_mul(size));
        match machine.order_by(call.scalar(4), [call.scalar(0).clone(), item.clone()])? {
            Ordering::Less => range.end = middle,
            Ordering::Equal => return Ok(item),
            Ordering::Greater => range.start = middle + 1,
        }
    }
    Ok(Scalar::new(0))
}
