//! The three standard streams. A `FILE *` is a small number, and there are no other files.

use std::io::{self, BufRead, BufReader, Read, Write};

use super::scanf::Source;
use super::{Library, Row, VOID};
use crate::machine::{Call, Machine};
use crate::value::Scalar;
use crate::{Result, Stop, not_modelled};

const STDIN: u64 = 1;
const STDOUT: u64 = 2;
const STDERR: u64 = 3;
pub(super) const EOF: i32 = -1;

pub(super) const FUNCTIONS: &[Row] = &[
    ("printf", "ip.", printf),
    ("vprintf", "ipp", printf),
    ("fprintf", "ipp.", fprintf),
    ("vfprintf", "ippp", fprintf),
    ("sprintf", "ipp.", sprintf),
    ("vsprintf", "ippp", sprintf),
    ("snprintf", "ipip.", snprintf),
    ("vsnprintf", "ipipp", snprintf),
    ("puts", "ip", puts),
    ("fputs", "ipp", fputs),
    ("putchar", "ii", |machine, call| {
        print_byte(machine, call, STDOUT)
    }),
    ("fputc", "iip", fputc),
    ("putc", "iip", fputc),
    ("fwrite", "ipiip", fwrite),
    ("write", "iipi", write),
    ("fflush", "ip", fflush),
    ("setvbuf", "ippii", |_, _| Ok(Scalar::new(0))),
    ("setbuf", "vpp", |_, _| Ok(VOID)),
    ("ferror", "ip", |_, _| Ok(Scalar::new(0))),
    ("getchar", "i", |machine, _| read_byte(machine)),
    ("getc", "ip", fgetc),
    ("fgetc", "ip", fgetc),
    ("ungetc", "iip", ungetc),
    ("fgets", "ppip", fgets),
    ("fread", "ipiip", fread),
    ("read", "iipi", read),
    ("feof", "ip", feof),
    ("scanf", "ip.", |machine, call| {
        machine.scan(call, 0, Source::Stdin)
    }),
    ("fscanf", "ipp.", fscanf),
    ("sscanf", "ipp.", sscanf),
];

/// The stream that one of the library's variables holds.
pub(super) fn file_named(name: &[u8]) -> Option<u64> {
    match name {
        b"stdin" | b"__stdinp" => Some(STDIN),
        b"stdout" | b"__stdoutp" => Some(STDOUT),
        b"stderr" | b"__stderrp" => Some(STDERR),
        _ => None,
    }
}

pub(super) struct Streams<'m> {
    stdin: BufReader<Box<dyn Read + 'm>>,
    /// What has been taken from `stdin`, and the program has not read yet.
    line: Vec<u8>,
    is_at_end: bool,
    stdout: Box<dyn Write + 'm>,
    stderr: Box<dyn Write + 'm>,
}

/// A program whose output has been closed ends quietly, as it would by `SIGPIPE`.
fn closed(_: io::Error) -> Stop {
    Stop::Exit(0)
}

impl<'m> Streams<'m> {
    pub fn new(stdin: impl Read + 'm, stdout: impl Write + 'm, stderr: impl Write + 'm) -> Self {
        Self {
            stdin: BufReader::new(Box::new(stdin)),
            line: Vec::new(),
            is_at_end: false,
            stdout: Box::new(stdout),
            stderr: Box::new(stderr),
        }
    }

    /// The rest of the present line of input, which is empty only at the end.
    pub fn line(&mut self) -> Result<&[u8]> {
        /// Input without line ends is taken in pieces of this size.
        const LONGEST_LINE: u64 = 4096;
        if self.line.is_empty() && !self.is_at_end {
            // A prompt must show before the program waits for its answer.
            self.stdout.flush().map_err(closed)?;
            let outcome = (&mut self.stdin)
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut self.line);
            self.is_at_end = matches!(outcome, Ok(0) | Err(_));
        }
        Ok(&self.line)
    }

    pub fn consume(&mut self, count: usize) {
        self.line.drain(..count);
    }

    /// Up to `limit` bytes, and with `stops_at_line` no more than one line.
    fn read(&mut self, limit: u64, stops_at_line: bool) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while (bytes.len() as u64) < limit && !(stops_at_line && bytes.ends_with(b"\n")) {
            let count = (self.line()?.len() as u64).min(limit - bytes.len() as u64);
            if count == 0 {
                break;
            }
            bytes.extend(self.line.drain(..count as usize));
        }
        Ok(bytes)
    }
}

impl Library<'_> {
    pub fn flush(&mut self) -> io::Result<()> {
        self.streams.stdout.flush()?;
        self.streams.stderr.flush()
    }
}

/// Returns the number of bytes.
fn print(machine: &mut Machine<'_>, file: u64, text: &[u8]) -> Result<Scalar> {
    let streams = &mut machine.library().streams;
    let outcome = match file {
        STDOUT => streams.stdout.write_all(text),
        STDERR => streams
            .stdout
            .flush()
            .and_then(|()| streams.stderr.write_all(text)),
        _ => return Err(not_modelled("a file other than stdout and stderr")),
    };
    outcome.map_err(closed)?;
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
    Ok(Scalar::new(if size == 0 { 0 } else { count }))
}

fn write(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let file = STDIN.wrapping_add(machine.number_argument(call, 0)?);
    let size = machine.number_argument(call, 2)?;
    let bytes = machine.bytes_until(call.scalar(1), None, size)?;
    print(machine, file, &bytes)
}

fn fflush(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    machine.number_argument(call, 0)?;
    machine.library().flush().map_err(closed)?;
    Ok(Scalar::new(0))
}

fn require_stdin(file: u64) -> Result<()> {
    if file == STDIN {
        Ok(())
    } else {
        Err(not_modelled("reading a file other than stdin"))
    }
}

fn read_byte(machine: &mut Machine<'_>) -> Result<Scalar> {
    let bytes = machine.library().streams.read(1, false)?;
    Ok(Scalar::new(bytes.first().map_or(EOF, |&byte| byte.into())))
}

fn fgetc(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    require_stdin(machine.number_argument(call, 0)?)?;
    read_byte(machine)
}

fn ungetc(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    require_stdin(machine.number_argument(call, 1)?)?;
    let character = machine.signed_argument(call, 0)?;
    if character != i64::from(EOF) {
        machine.library().streams.line.insert(0, character as u8);
    }
    Ok(Scalar::new(character))
}

fn fgets(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    require_stdin(machine.number_argument(call, 2)?)?;
    let room = machine.signed_argument(call, 1)?.max(1) as u64 - 1;
    let line = machine.library().streams.read(room, true)?;
    if line.is_empty() && room > 0 {
        return Ok(Scalar::new(0));
    }
    machine.write_string(call.scalar(0), &line)?;
    Ok(call.scalar(0).clone())
}

/// Reads up to `limit` bytes into a buffer, and returns how many there were.
fn read_into(
    machine: &mut Machine<'_>,
    buffer: &Scalar,
    limit: u64,
    stops_at_line: bool,
) -> Result<u64> {
    // Each byte costs a step, so endless input meets the step limit before the host's memory is
    // full.
    let limit = limit.min(machine.steps_left.saturating_add(1));
    let bytes = machine.library().streams.read(limit, stops_at_line)?;
    machine.spend(bytes.len() as u64)?;
    machine.write_bytes(buffer, &bytes)?;
    Ok(bytes.len() as u64)
}

fn fread(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    require_stdin(machine.number_argument(call, 3)?)?;
    let size = machine.number_argument(call, 1)?;
    let limit = size.saturating_mul(machine.number_argument(call, 2)?);
    let count = read_into(machine, call.scalar(0), limit, false)?;
    Ok(Scalar::new(count.checked_div(size).unwrap_or(0)))
}

fn read(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    require_stdin(STDIN.wrapping_add(machine.number_argument(call, 0)?))?;
    let limit = machine.number_argument(call, 2)?;
    read_into(machine, call.scalar(1), limit, true).map(Scalar::new)
}

fn feof(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let is_stdin = machine.number_argument(call, 0)? == STDIN;
    let streams = &machine.library().streams;
    Ok(Scalar::new(
        is_stdin && streams.is_at_end && streams.line.is_empty(),
    ))
}

fn fscanf(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    require_stdin(machine.number_argument(call, 0)?)?;
    machine.scan(call, 1, Source::Stdin)
}

fn sscanf(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    machine.scan(call, 1, Source::Text(call.scalar(0).clone()))
}
