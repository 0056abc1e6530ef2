//! Which names are the C library's, to LLVM or to the models here.

use irpipe_ir::semantics::libc::{Standing, may_be_rewritten, standing};

use super::FOR_PROGRAMS_BY_NAME;

/// Whether this is sure to be the name of a function of the C library. A program's own may merely
/// begin like one.
pub(crate) fn is_library_name(name: &str) -> bool {
    standing(name) != Standing::Unknown || FOR_PROGRAMS_BY_NAME.contains_key(name)
}

/// Whether LLVM knows what the function with this name does, and so may give it attributes.
pub(crate) fn is_known_to_llvm(name: &str) -> bool {
    may_be_rewritten(name) || is_library_name(name)
}

/// Whether LLVM knows by this name how many bytes a function touches, which no attribute can say.
pub(crate) fn has_known_extent(name: &str) -> bool {
    const NAMES: &str = "
        __memcpy_chk __memset_chk bcmp memccpy memchr memcmp memset_pattern16 memset_pattern4
        memset_pattern8 strcat strcpy strncat strncpy";
    NAMES.split_whitespace().any(|known| known == name)
}
