//! The C library: which names are its, their prototypes, and what LLVM takes them to do.

mod call;
pub mod format;
mod table;
mod types;

use std::sync::LazyLock;

use crate::support::hash::HashMap;
use crate::{AttributeKind, Function, Inst, Module, Place, Type};

pub use call::LibraryCall;
pub use types::{CTarget, CType, INT_BITS, is_windows};

/// What follows a function's fixed parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Nothing,
    /// The values for a format of `printf`, which is the last fixed parameter.
    Printed,
    /// The addresses for a format of `scanf`.
    Scanned,
}

#[derive(Clone, Copy)]
pub struct Prototype {
    pub result: CType,
    pub parameters: &'static [CType],
    pub rest: Rest,
}

/// What LLVM makes of a function by its name alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Unknown,
    /// It gives the declaration attributes.
    Annotated,
    /// It may also fold the calls, or turn them into others.
    Rewritten,
}

/// What a pass must know of a function, or may use, though no attribute says so.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Behavior {
    Other,
    /// It does nothing that can be seen but to give new memory.
    Allocates,
    /// It releases its first argument, and does nothing for null.
    Frees,
    ReturnsTwice,
}

pub struct LibraryFunction {
    pub prototype: Option<Prototype>,
    pub standing: Standing,
    pub behavior: Behavior,
}

pub fn find(name: &[u8]) -> Option<&'static LibraryFunction> {
    static BY_NAME: LazyLock<HashMap<&[u8], LibraryFunction>> = LazyLock::new(|| {
        let mut by_name = HashMap::default();
        for &(prototype, standing, behavior, names) in table::ROWS {
            for name in names.split_whitespace() {
                let function = LibraryFunction {
                    prototype,
                    standing,
                    behavior,
                };
                by_name.insert(name.as_bytes(), function);
            }
        }
        by_name
    });
    BY_NAME.get(name)
}

/// Whether a name such as `printf` means the library's function in this call. In freestanding code
/// it need not.
pub fn is_builtin(f: &Function, call: Inst, name: &[u8]) -> bool {
    let has = |kind| f.call_has(call, Place::Function, kind);
    let caller = f.info().attributes(Place::Function);
    (!has(AttributeKind::NoBuiltin) || has(AttributeKind::Builtin))
        && caller.string("no-builtins").is_none()
        && caller.string([b"no-builtin-", name].concat()).is_none()
}

/// The library's function that a call is of, with just the prototype that the library gives it.
pub(super) fn called_function(f: &Function, call: Inst) -> Option<&'static LibraryFunction> {
    let callee = f.global(f.called_global(call)?);
    let function = find(callee.name())?;
    let is_that_function = !callee.linkage().is_local()
        && f.call_site(call)?.function_type == callee.value_type()
        && function.prototype?.is_lowered_to(f, callee.value_type())
        && is_builtin(f, call, callee.name());
    is_that_function.then_some(function)
}

impl Prototype {
    fn is_lowered_to(self, module: &Module, function_type: Type) -> bool {
        let (Some(target), Some((result, parameters, is_variadic))) =
            (CTarget::of(module), module.signature(function_type))
        else {
            return false;
        };
        let lowered = self.parameters.iter().map(|&ty| target.lower(ty));
        result == target.lower(self.result)
            && lowered.eq(parameters.iter().copied())
            && is_variadic == (self.rest != Rest::Nothing)
    }
}

/// The name of a function without what glibc's headers add to choose a version of it.
pub fn plain_name(name: &str) -> &str {
    let name = name.strip_suffix("_unlocked").unwrap_or(name);
    let mut stems = ["__isoc99_", "__isoc23_"]
        .iter()
        .filter_map(|prefix| name.strip_prefix(prefix));
    stems.next().unwrap_or(name)
}

/// The standing of a name, which its forms for other types and for large files share.
pub fn standing(name: &str) -> Standing {
    let of = |name: Option<&str>| find(name?.as_bytes()).map(|function| function.standing);
    let name = name.strip_suffix("_unlocked").unwrap_or(name);
    let as_float_form = || match of(name.strip_suffix(['f', 'l'])) {
        Some(Standing::Rewritten) => Some(Standing::Rewritten),
        _ => None,
    };
    of(Some(name))
        .or_else(as_float_form)
        .or_else(|| of(name.strip_suffix("64")))
        .unwrap_or(Standing::Unknown)
}

/// Whether LLVM may fold or rewrite calls of the function with this name. This errs towards yes,
/// for families of names that the library has to itself.
pub fn may_be_rewritten(name: &str) -> bool {
    const FAMILIES: &str = "
        _Zn _Zd _ZSt ??2 ??3 ??_U ??_V objc_ lgamma tgamma vec_malloc vec_calloc vec_realloc vec_free
        __atomic_ __cxa_ __isoc __kmpc_ __nvvm_reflect __rust_alloc __rust_dealloc __rust_realloc
        __size_returning_new __small_ __sincospi __sinpi __cospi __exp10 __strdup __strndup __strtok_r
        memalign memccpy memchr memcmp memcpy memmove mempcpy memrchr memset stpcpy stpncpy strlcat
        strlcpy strtof strtol strtoul strxfrm wcslen wcsnlen";
    let is_checked_form =
        name.starts_with("__") && (name.ends_with("_chk") || name.ends_with("_finite"));
    name.ends_with("printf")
        || is_checked_form
        || FAMILIES
            .split_whitespace()
            .any(|prefix| name.starts_with(prefix))
        || standing(name) == Standing::Rewritten
}
