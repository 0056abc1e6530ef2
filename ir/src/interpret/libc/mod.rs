//! The built-in C library. It works on the machine's memory alone, and never calls the host's.
//!
//! A new function is a row in the table of one of this folder's files.

mod heap;
mod printf;
mod stdio;
mod strings;

use std::sync::LazyLock;

use super::machine::{Call, Machine, Mode};
use super::memory::ObjectId;
use super::value::{RuntimeValue, Scalar};
use super::{Result, undefined};
use crate::fold::float::FloatOperation;
use crate::{Flags, IntrinsicKind, Map, Set, Type};

/// A modelled function: its name, its signature, and what it does.
///
/// The signature has a letter for the result and for each parameter: `i` an integer, `p` a pointer, `v` nothing, and `.`
/// for any more. A function of that name with another signature is somebody's own.
type Row = (
    &'static str,
    &'static str,
    fn(&mut Machine<'_>, &Call) -> Result<Scalar>,
);

/// The result of a function that has none.
const VOID: Scalar = Scalar::POISON;

struct LibraryFunction {
    row: &'static Row,
    /// In a comparison such a function counts as unknown, so that its calls are compared.
    is_for_programs_only: bool,
}

static FUNCTIONS: LazyLock<Map<&str, LibraryFunction>> = LazyLock::new(|| {
    let tables = [
        (heap::FUNCTIONS, false),
        (strings::FUNCTIONS, false),
        (stdio::FUNCTIONS, true),
    ];
    let mut functions = Map::default();
    for (table, is_for_programs_only) in tables {
        for row @ (name, ..) in table {
            functions.insert(
                *name,
                LibraryFunction {
                    row,
                    is_for_programs_only,
                },
            );
        }
    }
    functions
});

/// Beginnings and whole names of the other functions that LLVM knows the meaning of.
const KNOWN_PREFIXES: &[&str] = &[
    "__", "_Zn", "_Zd", "_ZSt", "??2", "??3", "??_U", "??_V", "mem", "str", "stp", "wcs", "objc_",
    "lgamma", "tgamma",
];
const KNOWN_STEMS: &str = "\
    acos acosh asin asinh atan atan2 atanh atof ato atol bcopy bzero cabs cbrt ceil copysign cos cosh \
    erf exp exp10 exp2 expm1 fabs fdim floor fls fma fmax fmin fmod frexp ilogb isascii isdigit ldexp \
    llrint llround log log10 log1p log2 logb lrint lround modf nan nearbyint nextafter nexttoward pow \
    remainder remquo rint round roundeven scalbln scalbn sin sincos sinh sqrt tan tanh toascii trunc \
    valloc reallocf posix_memalign perror fgetc fgets fread getc getchar htonl htons ntohl ntohs";

/// Whether LLVM may rewrite or fold calls of the function with this name.
pub(super) fn is_known_to_llvm(name: &str) -> bool {
    static STEMS: LazyLock<Set<&str>> = LazyLock::new(|| KNOWN_STEMS.split_whitespace().collect());
    let is_stem = |stem: &str| STEMS.contains(stem) || FUNCTIONS.contains_key(stem);
    let name = name.strip_suffix("_unlocked").unwrap_or(name);
    name.ends_with("printf")
        || KNOWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || is_stem(name)
        // The forms for `float` and `long double`.
        || name.strip_suffix(['f', 'l']).is_some_and(is_stem)
}

fn has_signature(call: &Call, signature: &str) -> bool {
    let letter = |ty: Type| match ty {
        Type::VOID => 'v',
        Type::PTR => 'p',
        _ if matches!(ty.int_bits(), Some(8..=64)) => 'i',
        _ => '?',
    };
    let types =
        std::iter::once(call.result).chain(call.arguments.iter().map(|argument| argument.ty));
    let given: String = types.map(letter).collect();
    match signature.strip_suffix('.') {
        Some(fixed) => given.starts_with(fixed),
        None => given == signature,
    }
}

impl Machine<'_> {
    /// The result of a function of the C library; none for any other function.
    pub(super) fn call_libc(&mut self, name: &str, call: &Call) -> Result<Option<RuntimeValue>> {
        if let Some(result) = heap::call_declared_allocator(self, call)? {
            return Ok(Some(result.into()));
        }
        let is_program = self.mode == Mode::Program;
        let function = FUNCTIONS
            .get(name)
            .filter(|function| is_program || !function.is_for_programs_only);
        let Some((_, _, run)) = function
            .map(|function| function.row)
            .filter(|(_, signature, _)| has_signature(call, signature))
        else {
            return if is_program {
                self.call_math(name, call)
            } else {
                Ok(None)
            };
        };
        let mut result = run(self, call)?;
        // The functions give whole numbers, whatever the width of `int` or `size_t` is on this target.
        if let (Some(bits), ObjectId::NONE) = (call.result.int_bits(), result.object) {
            result = result.rearranged(|number| number.wrap(bits));
        }
        Ok(Some(result.into()))
    }

    /// Most functions of `math.h` are the intrinsic of the same name.
    fn call_math(&mut self, name: &str, call: &Call) -> Result<Option<RuntimeValue>> {
        let is_uniform = !call.arguments.is_empty()
            && call
                .arguments
                .iter()
                .all(|argument| argument.ty == call.result);
        let stem = if call.result == Type::FLOAT {
            name.strip_suffix('f')
        } else {
            Some(name)
        };
        let (Some(stem), Some(kind), true) = (stem, call.result.float_kind(), is_uniform) else {
            return Ok(None);
        };
        let values: Vec<_> = call
            .arguments
            .iter()
            .map(|argument| argument.scalar())
            .collect();
        let intrinsic = match stem {
            "fmod" => {
                return Ok(self
                    .float_operation(FloatOperation::Rem, Flags::NONE, kind, &values)?
                    .map(Into::into));
            }
            "fmin" => Some(IntrinsicKind::Minnum),
            "fmax" => Some(IntrinsicKind::Maxnum),
            _ => IntrinsicKind::from_keyword(stem),
        };
        let Some(intrinsic) = intrinsic else {
            return Ok(None);
        };
        Ok(self
            .float_intrinsic(intrinsic, Flags::NONE, kind, &values)?
            .map(Into::into))
    }

    /// The integer argument at this position, which must be well defined.
    fn number_argument(&mut self, call: &Call, position: usize) -> Result<u64> {
        let argument = call
            .arguments
            .get(position)
            .ok_or_else(|| undefined("an argument is missing"))?;
        let bits = argument.ty.int_bits().unwrap_or(u64::BITS);
        Ok(self
            .concrete(argument.scalar(), bits, "an argument of this function")?
            .low() as u64)
    }
}
