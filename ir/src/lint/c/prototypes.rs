//! The prototypes of the C library's common functions.

use std::sync::LazyLock;

use super::{CTarget, CType};
use crate::diagnostic::{Code, Diagnostic, Site};
use crate::{Function, Global, Inst, Map, Type};

/// What follows a function's fixed parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rest {
    Nothing,
    /// The values for a format of `printf`, which is the last fixed parameter.
    Printed,
    /// The addresses for a format of `scanf`.
    Scanned,
}

pub(super) struct Prototype {
    result: CType,
    pub parameters: &'static [CType],
    pub rest: Rest,
}

/// Rows of (result, parameters, rest, names). Names that a language's own runtime is likely to have too, such as `read`,
/// `time` and `remove`, are left out.
#[rustfmt::skip]
const LIBRARY: &[(CType, &[CType], Rest, &str)] = {
    use CType::*;
    use Rest::*;
    &[
        (Int, &[Pointer], Printed, "printf"),
        (Int, &[Pointer, Pointer], Printed, "fprintf sprintf asprintf"),
        (Int, &[Int, Pointer], Printed, "dprintf"),
        (Int, &[Pointer, Size, Pointer], Printed, "snprintf"),
        (Int, &[Pointer], Scanned, "scanf __isoc99_scanf __isoc23_scanf"),
        (Int, &[Pointer, Pointer], Scanned,
            "fscanf sscanf __isoc99_fscanf __isoc99_sscanf __isoc23_fscanf __isoc23_sscanf"),
        (Int, &[], Nothing, "getchar rand"),
        (Int, &[Int], Nothing, "putchar abs toupper tolower isalpha isdigit isalnum isspace isupper islower"),
        (Int, &[Pointer], Nothing, "puts atoi fclose fflush fgetc getc feof ferror system atexit"),
        (Int, &[Int, Pointer], Nothing, "fputc putc ungetc"),
        (Int, &[Pointer, Pointer], Nothing, "strcmp strcasecmp strcoll fputs"),
        (Int, &[Pointer, Pointer, Size], Nothing, "strncmp strncasecmp memcmp"),
        (Int, &[Pointer, Long, Int], Nothing, "fseek"),
        (Long, &[Long], Nothing, "labs"),
        (Long, &[Pointer], Nothing, "atol ftell"),
        (Long, &[Pointer, Pointer, Int], Nothing, "strtol strtoul"),
        (LongLong, &[LongLong], Nothing, "llabs"),
        (LongLong, &[Pointer], Nothing, "atoll"),
        (LongLong, &[Pointer, Pointer, Int], Nothing, "strtoll strtoull"),
        (Size, &[Pointer], Nothing, "strlen"),
        (Size, &[Pointer, Size], Nothing, "strnlen"),
        (Size, &[Pointer, Pointer], Nothing, "strspn strcspn"),
        (Size, &[Pointer, Size, Size, Pointer], Nothing, "fread fwrite"),
        (Pointer, &[Size], Nothing, "malloc"),
        (Pointer, &[Size, Size], Nothing, "calloc aligned_alloc"),
        (Pointer, &[Int], Nothing, "strerror"),
        (Pointer, &[Pointer], Nothing, "strdup getenv"),
        (Pointer, &[Pointer, Size], Nothing, "realloc strndup"),
        (Pointer, &[Pointer, Int], Nothing, "strchr strrchr"),
        (Pointer, &[Pointer, Pointer], Nothing, "strcpy strcat strstr strtok strpbrk fopen"),
        (Pointer, &[Pointer, Pointer, Size], Nothing, "memcpy memmove strncpy strncat"),
        (Pointer, &[Pointer, Int, Size], Nothing, "memset memchr"),
        (Pointer, &[Pointer, Int, Pointer], Nothing, "fgets"),
        (Void, &[], Nothing, "abort"),
        (Void, &[Int], Nothing, "exit _exit _Exit srand"),
        (Void, &[Pointer], Nothing, "free perror"),
        (Void, &[Pointer, Size, Size, Pointer], Nothing, "qsort"),
        (Double, &[Pointer], Nothing, "atof"),
        (Double, &[Pointer, Pointer], Nothing, "strtod"),
        (Double, &[Double, Int], Nothing, "ldexp"),
        (Double, &[Double], Nothing,
            "sqrt cbrt sin cos tan asin acos atan sinh cosh tanh exp exp2 log2 log10 fabs floor ceil round trunc"),
        (Double, &[Double, Double], Nothing, "pow atan2 fmod hypot fmin fmax"),
        (Float, &[Float], Nothing,
            "sqrtf cbrtf sinf cosf tanf asinf acosf atanf expf logf log2f log10f fabsf floorf ceilf roundf truncf"),
        (Float, &[Float, Float], Nothing, "powf atan2f fmodf hypotf fminf fmaxf"),
    ]
};

pub(super) fn find(name: &[u8]) -> Option<&'static Prototype> {
    static BY_NAME: LazyLock<Map<&[u8], Prototype>> = LazyLock::new(|| {
        let mut by_name = Map::default();
        for &(result, parameters, rest, names) in LIBRARY {
            for name in names.split(' ') {
                by_name.insert(
                    name.as_bytes(),
                    Prototype {
                        result,
                        parameters,
                        rest,
                    },
                );
            }
        }
        by_name
    });
    BY_NAME.get(name)
}

impl Prototype {
    /// Warns if `callee`, which has this prototype in C, is declared otherwise.
    pub fn check_declaration(
        &self,
        f: &Function<'_>,
        target: CTarget,
        call: Inst,
        callee: Global,
    ) -> Option<Diagnostic> {
        let difference = self.difference(f, target, f.global(callee).value_type())?;
        let name = f.display(callee);
        let spell = |&ty: &CType| f.display_type(target.lower(ty));
        let mut parameters = Vec::from_iter(self.parameters.iter().map(spell));
        if self.rest != Rest::Nothing {
            parameters.push("...".into());
        }
        let declaration = format!(
            "declare {} {name}({})",
            spell(&self.result),
            parameters.join(", ")
        );
        let message = format!("{name} is declared with the wrong type: {difference}");
        let mut warning = Diagnostic::warning(Code::LibcSignature, message)
            .label(Site::Global(callee), "")
            .label(Site::Operand(call, 0), "called here")
            .note("the linker goes by the name alone, so the C library's function reads other registers or bits than the call sets");
        if f.triple().is_none() {
            let bits = target.pointer_bits;
            warning = warning.note(format!(
                "the module names no target, so `size_t` is taken to have {bits} bits"
            ));
        }
        Some(warning.help(format!(
            "write `{declaration}`, or give a function of your own another name"
        )))
    }

    fn difference(&self, f: &Function<'_>, target: CTarget, declared: Type) -> Option<String> {
        let (result, parameters, is_variadic) = f.signature(declared)?;
        let contrast = |wanted, given| {
            format!(
                "{} in C, not {}",
                f.display_type(target.lower(wanted)),
                f.display_type(given)
            )
        };
        // A result may be ignored, and one that C does not give does no harm until it is used.
        if result != Type::VOID
            && self.result != CType::Void
            && !target.accepts(self.result, result)
        {
            return Some(format!("it returns {}", contrast(self.result, result)));
        }
        // `(...)` is how C declares a function without saying what it takes.
        if is_variadic && parameters.is_empty() {
            return None;
        }
        let mut pairs = self.parameters.iter().zip(parameters).enumerate();
        if let Some((index, (&wanted, &given))) =
            pairs.find(|&(_, (&wanted, &given))| !target.accepts(wanted, given))
        {
            return Some(format!(
                "parameter {} is {}",
                index + 1,
                contrast(wanted, given)
            ));
        }
        if self.rest != Rest::Nothing && !is_variadic {
            return Some("it is variadic in C".into());
        }
        (parameters.len() != self.parameters.len()).then(|| {
            let wanted = crate::lint::counted(self.parameters.len() as u64, "parameter");
            format!("it has {wanted} in C, not {}", parameters.len())
        })
    }
}
