//! Output, and the ways to end a program. A `FILE *` is the number of its file descriptor.

use super::Row;
use crate::Global;
use crate::interpret::machine::{Call, Machine};
use crate::interpret::memory::{Location, ObjectId, Unwritten};
use crate::interpret::value::{RuntimeValue, Scalar};
use crate::interpret::{Result, Stop, not_modelled};

const STDOUT: u64 = 1;
const STDERR: u64 = 2;

pub(super) const FUNCTIONS: &[Row] = &[
    ("printf", "ip.", printf),
    ("fprintf", "ipp.", fprintf),
    ("sprintf", "ipp.", sprintf),
    ("snprintf", "ipip.", snprintf),
    ("puts", "ip", puts),
    ("fputs", "ipp", fputs),
    ("putchar", "ii", putchar),
    ("fputc", "iip", fputc),
    ("putc", "iip", fputc),
    ("fwrite", "ipiip", fwrite),
    ("fflush", "ip", fflush),
    ("atoi", "ip", atoi),
    ("exit", "vi", exit),
    ("_exit", "vi", exit),
    ("_Exit", "vi", exit),
    ("abort", "v", |_, _| Err(Stop::Abort("`abort`".into()))),
    ("__assert_fail", "vppip", assert_fail),
];

impl Machine<'_> {
    /// Fills in a variable that the module only declares. Of the C library's, only `stdout` and `stderr` are there.
    pub(in crate::interpret) fn provide_libc_variable(
        &mut self,
        global: Global,
        object: ObjectId,
    ) -> Result<()> {
        let file = match &*self.module.global(global).name {
            b"stdout" | b"__stdoutp" => STDOUT,
            b"stderr" | b"__stderrp" => STDERR,
            _ => {
                self.memory.reset(object, Unwritten::Undef);
                return Ok(());
            }
        };
        self.write_value(
            Location::start_of(object),
            &self.pointer_type(),
            &RuntimeValue::int(file),
        )
    }
}

/// Returns the number of bytes.
fn print(machine: &mut Machine<'_>, file: u64, text: &[u8]) -> Result<Scalar> {
    match file {
        STDOUT => machine.stdout.extend(text),
        STDERR => machine.stderr.extend(text),
        _ => return Err(not_modelled("a file other than stdout and stderr")),
    }
    Ok(Scalar::new(text.len() as u64))
}

fn printf(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let text = machine.format(call, 0)?;
    print(machine, STDOUT, &text)
}

fn fprintf(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let text = machine.format(call, 1)?;
    let file = machine.number_argument(call, 0)?;
    print(machine, file, &text)
}

fn sprintf(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let text = machine.format(call, 1)?;
    machine.write_string(call.scalar(0), &text)?;
    Ok(Scalar::new(text.len() as u64))
}

fn snprintf(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let size = machine.number_argument(call, 1)?;
    let text = machine.format(call, 2)?;
    if let Some(room) = size.checked_sub(1) {
        let length = room.min(text.len() as u64) as usize;
        machine.write_string(call.scalar(0), &text[..length])?;
    }
    Ok(Scalar::new(text.len() as u64))
}

fn puts(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let mut line = machine.read_string(call.scalar(0))?;
    line.push(b'\n');
    print(machine, STDOUT, &line)
}

fn fputs(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let file = machine.number_argument(call, 1)?;
    let text = machine.read_string(call.scalar(0))?;
    print(machine, file, &text)
}

fn putchar(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    print_byte(machine, call, STDOUT)
}

fn fputc(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let file = machine.number_argument(call, 1)?;
    print_byte(machine, call, file)
}

fn print_byte(machine: &mut Machine<'_>, call: &Call, file: u64) -> Result<Scalar> {
    let byte = machine.number_argument(call, 0)? as u8;
    print(machine, file, &[byte])?;
    Ok(Scalar::new(byte))
}

fn fwrite(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let file = machine.number_argument(call, 3)?;
    let size = machine.number_argument(call, 1)?;
    let count = machine.number_argument(call, 2)?;
    let bytes = machine.bytes_until(call.scalar(0), None, size.saturating_mul(count))?;
    print(machine, file, &bytes)?;
    Ok(Scalar::new(count))
}

/// Nothing is buffered, so there is only the argument to check.
fn fflush(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    machine.number_argument(call, 0)?;
    Ok(Scalar::new(0))
}

fn atoi(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let text = machine.read_string(call.scalar(0))?;
    let text = text.trim_ascii_start();
    let sign_length = usize::from(matches!(text.first(), Some(b'+' | b'-')));
    let digit_count = text[sign_length..]
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    let number = String::from_utf8_lossy(&text[..sign_length + digit_count]).parse::<i64>();
    Ok(Scalar::new(number.unwrap_or(0)))
}

fn exit(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    Err(Stop::Exit(machine.number_argument(call, 0)? as i32))
}

fn assert_fail(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let condition = machine.read_string(call.scalar(0))?;
    Err(Stop::Abort(format!(
        "the failed assertion `{}`",
        condition.escape_ascii()
    )))
}
