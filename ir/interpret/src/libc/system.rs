//! What a program asks of the system. The answers are the same on every run: the clock stands
//! still, and the environment is empty.

use irpipe_ir::Global;

use super::{Row, VOID};
use crate::Result;
use crate::machine::{Call, Machine};
use crate::memory::{Byte, Location, ObjectId, Unwritten};
use crate::value::{RuntimeType, RuntimeValue, Scalar};

/// The first second of the year 2000.
const NOW: u64 = 946_684_800;

pub(super) const ERANGE: u32 = 34;
pub(super) const EINVAL: u32 = 22;

pub(super) const FUNCTIONS: &[Row] = &[
    ("__errno_location", "p", |machine, _| machine.errno()),
    ("__error", "p", |machine, _| machine.errno()),
    ("strerror", "pi", strerror),
    ("time", "ip", time),
    ("clock", "i", |_, _| Ok(Scalar::new(0))),
    ("clock_gettime", "iip", |machine, call| {
        write_time(machine, call.scalar(1))
    }),
    ("gettimeofday", "ipp", |machine, call| {
        write_time(machine, call.scalar(0))
    }),
    ("getenv", "pp", |_, _| Ok(Scalar::new(0))),
    ("setlocale", "pip", |machine, _| machine.library_string("C")),
    ("localeconv", "p", localeconv),
    ("srand", "vi", srand),
    ("rand", "i", rand),
];

impl Machine<'_> {
    fn errno(&mut self) -> Result<Scalar> {
        self.library_variable("errno", |_| Ok(vec![Byte::known(0); size_of::<i32>()]))
    }

    pub(super) fn set_errno(&mut self, code: u32) -> Result<()> {
        let errno = self.errno()?;
        self.store(&errno, &RuntimeType::Int(32), &RuntimeValue::int(code))
    }

    /// Fills in a variable that the module only declares. Of the C library's, only the three
    /// streams are there.
    pub(crate) fn provide_libc_variable(&mut self, global: Global, object: ObjectId) -> Result<()> {
        let Some(file) = super::stdio::file_named(self.module.global(global).name()) else {
            self.memory.reset(object, Unwritten::Elsewhere);
            return Ok(());
        };
        self.write_value(
            Location::start_of(object),
            &self.pointer_type(),
            &RuntimeValue::int(file),
        )
    }
}

fn strerror(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let text = match machine.number_argument(call, 0)? as u32 {
        0 => "Success",
        EINVAL => "Invalid argument",
        ERANGE => "Numerical result out of range",
        _ => "Unknown error",
    };
    machine.library_string(text)
}

fn time(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    if !call.scalar(0).is_null() {
        let ty = machine.runtime_type(call.result)?;
        machine.store(call.scalar(0), &ty, &RuntimeValue::int(NOW))?;
    }
    Ok(Scalar::new(NOW))
}

/// Fills in a `timespec` or a `timeval`: the seconds, and then a fraction, each in a `long`.
fn write_time(machine: &mut Machine<'_>, time: &Scalar) -> Result<Scalar> {
    let long = RuntimeType::Int(machine.pointer_bits);
    machine.store(time, &long, &RuntimeValue::int(NOW))?;
    machine.store(
        &machine.advanced(time, long.size()),
        &long,
        &RuntimeValue::int(0),
    )?;
    Ok(Scalar::new(0))
}

/// Only the first member is there, which is the decimal point.
fn localeconv(machine: &mut Machine<'_>, _: &Call) -> Result<Scalar> {
    machine.library_variable("the locale's conventions", |machine| {
        let point = machine.library_string(".")?;
        Ok(machine.bytes_of_pointer(&point).to_vec())
    })
}

fn srand(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    machine.library().random_state = machine.number_argument(call, 0)?;
    Ok(VOID)
}

/// A linear congruential generator with Knuth's constants. Its numbers are not those of the host's
/// `rand`.
fn rand(machine: &mut Machine<'_>, _: &Call) -> Result<Scalar> {
    let state = &mut machine.library().random_state;
    *state = state
        .wrapping_mul(6_364_136_223_846_793_005)
        .wrapping_add(1);
    Ok(Scalar::new(*state >> 33))
}
