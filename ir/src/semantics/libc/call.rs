//! What a call of the C library does to memory, whatever its declaration says.

use bstr::BStr;

use super::{Behavior, called_function};
use crate::{Function, Inst, MemoryAccess};

const READ: MemoryAccess = MemoryAccess::new(true, false);
const WRITE: MemoryAccess = MemoryAccess::new(false, true);

/// The functions that touch no memory but that of their leading arguments, with what they do to
/// each.
#[rustfmt::skip]
const ACCESSES: &[(&[MemoryAccess], &str)] = &[
    (&[], "abs labs llabs"),
    (&[READ], "memchr strchr strlen strnlen strrchr"),
    (&[READ, READ], "memcmp strcmp strcspn strncmp strpbrk strspn strstr"),
    (&[WRITE], "memset"),
    (&[WRITE, READ], "memcpy memmove stpcpy strcpy strncpy"),
    (&[MemoryAccess::ANY, READ], "strcat strncat"),
];

/// A call of a function of the C or C++ library, with the library's own prototype.
///
/// ```
/// use irpipe::Module;
/// use irpipe::utilities::LibraryCall;
///
/// let module: Module = r#"
///     target triple = "x86_64-pc-linux-gnu"
///     declare ptr @strcpy(ptr, ptr)
///     define void @f(ptr %to, ptr %from) {
///       call ptr @strcpy(ptr %to, ptr %from)
///       ret void
///     }"#.parse()?;
/// let f = module.functions().next().unwrap();
/// let call = LibraryCall::of(&f, f.instructions().next().unwrap()).unwrap();
/// let [to, from] = call.accesses().unwrap() else { unreachable!() };
/// assert!(call.name() == "strcpy" && to.writes() && !from.writes());
/// assert!(!call.allocates() && !call.frees());
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[derive(Clone, Copy)]
pub struct LibraryCall<'m> {
    name: &'m BStr,
    behavior: Behavior,
}

impl<'m> LibraryCall<'m> {
    /// There is none if the name may mean something else here, as under `-fno-builtin`.
    pub fn of(f: &Function<'m>, call: Inst) -> Option<Self> {
        Some(Self {
            behavior: called_function(f, call)?.behavior,
            name: f.module().global(f.called_global(call)?).name(),
        })
    }

    /// The function's name, such as `strlen`.
    pub fn name(self) -> &'m BStr {
        self.name
    }

    /// Whether it does nothing but give new memory, as `malloc` and `operator new` do.
    pub fn allocates(self) -> bool {
        // The table leaves these three out, since passes go by their attributes, as LLVM's do.
        self.behavior == Behavior::Allocates
            || matches!(&**self.name, b"malloc" | b"calloc" | b"aligned_alloc")
    }

    /// Whether it releases its first argument.
    pub fn frees(self) -> bool {
        self.behavior == Behavior::Frees || self.name == "free"
    }

    /// What it does to the memory of each of its leading arguments, if it touches no other.
    pub fn accesses(self) -> Option<&'static [MemoryAccess]> {
        let has_name = |names: &str| names.split(' ').any(|name| self.name == name);
        let row = ACCESSES.iter().find(|(_, names)| has_name(names))?;
        Some(row.0)
    }
}
