//! The functions that LLVM knows by their name alone.

use std::sync::LazyLock;

use super::{FOR_PROGRAMS_BY_NAME, STATELESS_BY_NAME};
use crate::Set;

/// Beginnings and whole names of the functions whose calls LLVM may fold, or turn into others. The forms for `float` and
/// `long double` go without saying.
const REWRITTEN_PREFIXES: &[&str] = &[
    "__", "_Zn", "_Zd", "_ZSt", "??2", "??3", "??_U", "??_V", "mem", "str", "stp", "wcs", "objc_",
    "lgamma", "tgamma", "vec_",
];
const REWRITTEN: &str = "
    _Exit _exit abort acos acosh asin asinh atan atan2 atanh atexit ato atof atoi atol bcopy bzero cabs cbrt ceil copysign
    cos cosh erf exit exp exp10 exp2 expm1 fabs fdim fgetc fgets floor fls flsl fma fmax fmaximum_num fmin fminimum_num fmod
    fputc fputs fread frexp fwrite getc getchar htonl htons hypot ilogb isascii isdigit ldexp llrint llround log log10 log1p
    log2 logb lrint lround modf nan nearbyint nextafter nexttoward ntohl ntohs perror posix_memalign pow putc putchar puts
    pvalloc reallocarray reallocf remainder remquo rint round roundeven scalbln scalbn sin sincos sinh sqrt tan tanh toascii
    trunc valloc";

/// The others, to which LLVM only gives attributes.
const ANNOTATED: &str = "
    _IO_getc _IO_putc access chmod chown clearerr closedir ctermid execl execle execlp execv execvP execve execvp execvpe
    fclose fdopen feof ferror fflush fgetpos fileno flockfile fopen fork fscanf fseek fseeko fsetpos fstat fstatvfs ftell
    ftello ftrylockfile funlockfile getenv getitimer getlogin_r getpwnam gets gettimeofday lchown lstat mkdir mktime open
    opendir pclose popen pread pwrite qsort read readlink realpath remove rename rewind rmdir scanf setbuf setitimer setvbuf
    sscanf stat statvfs system times tmpfile uname ungetc unlink unsetenv utime utimes vfscanf vscanf vsscanf write";

/// The name of a function without what glibc's headers add to choose a version of it.
pub(super) fn plain_name(name: &str) -> &str {
    let name = name.strip_suffix("_unlocked").unwrap_or(name);
    let prefixes = ["__isoc99_", "__isoc23_"];
    prefixes
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))
        .unwrap_or(name)
}

fn has_rewritten_name(name: &str) -> bool {
    static STEMS: LazyLock<Set<&str>> = LazyLock::new(|| REWRITTEN.split_whitespace().collect());
    let is_stem = |stem: &str| STEMS.contains(stem) || STATELESS_BY_NAME.contains_key(stem);
    let name = name.strip_suffix("_unlocked").unwrap_or(name);
    is_stem(name) || name.strip_suffix(['f', 'l']).is_some_and(is_stem)
}

/// Whether LLVM may fold or rewrite calls of the function with this name.
pub(in crate::interpret) fn may_be_rewritten(name: &str) -> bool {
    name.ends_with("printf")
        || REWRITTEN_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
        || has_rewritten_name(name)
}

/// Whether this is sure to be the name of a function of the C library. A program's own may merely begin like one.
pub(in crate::interpret) fn is_library_name(name: &str) -> bool {
    let stem = name.strip_suffix("64").unwrap_or(name);
    has_rewritten_name(name)
        || FOR_PROGRAMS_BY_NAME.contains_key(name)
        || ANNOTATED.split_whitespace().any(|known| known == stem)
}

/// Whether LLVM knows what the function with this name does, and so may give it attributes.
pub(in crate::interpret) fn is_known_to_llvm(name: &str) -> bool {
    may_be_rewritten(name) || is_library_name(name)
}
