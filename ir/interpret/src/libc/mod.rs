//! The built-in C library. It works on the machine's memory alone, and never calls the host's.
//!
//! A new function is a row in the table of one of this folder's files.

mod control;
mod ctype;
mod decimal;
mod exceptions;
mod heap;
mod math;
mod names;
mod numbers;
mod printf;
mod scanf;
mod stdio;
mod strings;
mod system;

use std::io::{Read, Write};
use std::sync::LazyLock;

pub(super) use irpipe_ir::semantics::libc::may_be_rewritten;
pub(super) use names::{has_known_extent, is_known_to_llvm, is_library_name};

use irpipe_ir::internal::HashMap;
use irpipe_ir::semantics::libc::plain_name;
use irpipe_ir::{Map, Type};

use super::machine::{Call, Machine, Pause};
use super::memory::{Byte, Location, ObjectId, ObjectKind, Unwritten};
use super::value::{RuntimeValue, Scalar};
use super::{Result, undefined};

/// A modelled function: its name, its signature, and what it does.
///
/// The signature has a letter for the result and for each parameter: `i` an integer, `p` a pointer,
/// `f` a float of any format, `v` nothing, and `.` for any more. A function of that name with
/// another signature is somebody's own.
type Row<T = Scalar> = (&'static str, &'static str, Implementation<T>);
type Implementation<T> = fn(&mut Machine<'_>, &Call) -> Result<T>;

/// The result of a function that has none.
const VOID: Scalar = Scalar::POISON;

/// The functions that need no state. In the test of one function all others count as unknown, and
/// their calls are compared.
const STATELESS: [&[Row]; 2] = [heap::FUNCTIONS, strings::FUNCTIONS];
const FOR_PROGRAMS: [&[Row]; 7] = [
    control::FUNCTIONS,
    ctype::FUNCTIONS,
    exceptions::FUNCTIONS,
    math::FUNCTIONS,
    numbers::FUNCTIONS,
    stdio::FUNCTIONS,
    system::FUNCTIONS,
];
/// The functions that do not come back to their call.
const TRANSFERS: [&[Row<Option<Pause>>]; 2] = [control::TRANSFERS, exceptions::TRANSFERS];

/// What the C library remembers of a running program.
pub(super) struct Library<'m> {
    streams: stdio::Streams<'m>,
    pub exit_handlers: Vec<control::ExitHandler>,
    /// Whether the program has ended through `_exit`, which runs no handler and no destructor.
    pub skips_clean_up: bool,
    /// How many calls back into the program are under way.
    callbacks: usize,
    exceptions: exceptions::Exceptions,
    /// The library's own variables, such as `errno`, each made when it is first needed.
    variables: HashMap<&'static str, Scalar>,
    random_state: u64,
}

impl<'m> Library<'m> {
    pub fn new(stdin: impl Read + 'm, stdout: impl Write + 'm, stderr: impl Write + 'm) -> Self {
        Self {
            streams: stdio::Streams::new(stdin, stdout, stderr),
            exit_handlers: Vec::new(),
            skips_clean_up: false,
            callbacks: 0,
            exceptions: exceptions::Exceptions::default(),
            variables: HashMap::default(),
            random_state: 1,
        }
    }
}

fn index_of<T>(tables: &[&'static [Row<T>]]) -> Map<&'static str, &'static Row<T>> {
    tables
        .iter()
        .copied()
        .flatten()
        .map(|row| (row.0, row))
        .collect()
}

static STATELESS_BY_NAME: LazyLock<Map<&str, &Row>> = LazyLock::new(|| index_of(&STATELESS));
static FOR_PROGRAMS_BY_NAME: LazyLock<Map<&str, &Row>> = LazyLock::new(|| index_of(&FOR_PROGRAMS));

fn has_signature(call: &Call, signature: &str) -> bool {
    let letter = |ty: Type| match ty {
        Type::VOID => 'v',
        Type::PTR => 'p',
        _ if matches!(ty.int_bits(), Some(8..=64)) => 'i',
        _ if ty.float_kind().is_some() => 'f',
        _ => '?',
    };
    let arguments = call.arguments.iter().map(|argument| argument.ty);
    let given = std::iter::once(call.result).chain(arguments).map(letter);
    match signature.strip_suffix('.') {
        Some(fixed) => given.take(fixed.len()).eq(fixed.chars()),
        None => given.eq(signature.chars()),
    }
}

impl<'m> Machine<'m> {
    pub(super) fn library(&mut self) -> &mut Library<'m> {
        self.library
            .as_mut()
            .expect("only a whole program calls functions with state")
    }

    /// What a function like `longjmp` does; none for one that comes back.
    pub(super) fn control_transfer(
        &self,
        name: &str,
        call: &Call,
    ) -> Option<Implementation<Option<Pause>>> {
        let mut rows = TRANSFERS
            .into_iter()
            .flatten()
            .filter(|_| self.is_whole_program());
        rows.find(|row| row.0 == name && has_signature(call, row.1))
            .map(|row| row.2)
    }

    /// The result of a function of the C library; none for any other function.
    pub(super) fn call_libc(&mut self, name: &str, call: &Call) -> Result<Option<RuntimeValue>> {
        if let Some(result) = heap::call_declared_allocator(self, call)? {
            return Ok(Some(result.into()));
        }
        let name = exceptions::standard_member(name).unwrap_or(plain_name(name));
        let of_program = || {
            FOR_PROGRAMS_BY_NAME
                .get(name)
                .filter(|_| self.is_whole_program())
        };
        let row = STATELESS_BY_NAME.get(name).or_else(of_program);
        let Some((_, signature, run)) = row.filter(|row| has_signature(call, row.1)) else {
            return if self.is_whole_program() {
                self.call_math(name, call)
            } else {
                Ok(None)
            };
        };
        if signature.ends_with('.') {
            self.require_variadic(call)?;
        }
        let mut result = run(self, call)?;
        // The functions give whole numbers, whatever the width of `int` or `size_t` is on this
        // target.
        if let (Some(bits), ObjectId::NONE) = (call.result.int_bits(), result.object) {
            result = result.rearranged(|number| number.wrap(bits));
        }
        Ok(Some(result.into()))
    }

    /// The integer argument at this position, which must be well defined.
    pub(super) fn number_argument(&mut self, call: &Call, position: usize) -> Result<u64> {
        let argument = call
            .arguments
            .get(position)
            .ok_or_else(|| undefined("an argument is missing"))?;
        let bits = argument.ty.int_bits().unwrap_or(u64::BITS);
        Ok(self
            .concrete(argument.scalar(), bits, "an argument of this function")?
            .low() as u64)
    }

    pub(super) fn signed_argument(&mut self, call: &Call, position: usize) -> Result<i64> {
        let number = self.number_argument(call, position)?;
        let spare_bits =
            u64::BITS.saturating_sub(call.arguments[position].ty.int_bits().unwrap_or(u64::BITS));
        Ok((number << spare_bits) as i64 >> spare_bits)
    }

    /// A pointer to one of the library's own variables, which starts with the bytes that `contents`
    /// gives.
    fn library_variable(
        &mut self,
        name: &'static str,
        contents: impl FnOnce(&mut Self) -> Result<Vec<Byte>>,
    ) -> Result<Scalar> {
        const ALIGNMENT: u64 = 16;
        if let Some(known) = self.library().variables.get(name) {
            return Ok(known.clone());
        }
        let bytes = contents(self)?;
        let variable = self.memory.allocate(
            bytes.len() as u64,
            ALIGNMENT,
            ObjectKind::Library(name),
            Unwritten::Zero,
        )?;
        self.memory
            .write(Location::start_of(variable.object), &bytes)?;
        self.library().variables.insert(name, variable.clone());
        Ok(variable)
    }

    /// A pointer to a string that the library owns.
    fn library_string(&mut self, text: &'static str) -> Result<Scalar> {
        self.library_variable(text, |_| {
            Ok(text.bytes().chain([0]).map(Byte::known).collect())
        })
    }
}
