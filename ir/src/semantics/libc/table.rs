//! The functions of the C and C++ libraries that irpipe knows by name.
//!
//! Names that a language's own runtime is likely to have too, such as `read` and `remove`, have no
//! prototype here, so that no lint holds a front end to it.

use super::Behavior::{self, *};
use super::CType::{self, *};
use super::Prototype;
use super::Rest::{self, *};
use super::Standing::{self, *};

const fn prototype(result: CType, parameters: &'static [CType], rest: Rest) -> Option<Prototype> {
    Some(Prototype {
        result,
        parameters,
        rest,
    })
}

#[rustfmt::skip]
pub(super) const ROWS: &[(Option<Prototype>, Standing, Behavior, &str)] = &[
    (prototype(Int, &[Pointer], Printed), Rewritten, Other, "printf"),
    (prototype(Int, &[Pointer, Pointer], Printed), Rewritten, Other, "fprintf sprintf asprintf"),
    (prototype(Int, &[Int, Pointer], Printed), Rewritten, Other, "dprintf"),
    (prototype(Int, &[Pointer, Size, Pointer], Printed), Rewritten, Other, "snprintf"),
    (prototype(Int, &[Pointer], Scanned), Annotated, Other, "scanf"),
    (prototype(Int, &[Pointer], Scanned), Unknown, Other, "__isoc99_scanf __isoc23_scanf"),
    (prototype(Int, &[Pointer, Pointer], Scanned), Annotated, Other, "fscanf sscanf"),
    (prototype(Int, &[Pointer, Pointer], Scanned), Unknown, Other, "
        __isoc99_fscanf __isoc99_sscanf __isoc23_fscanf __isoc23_sscanf"),
    (prototype(Int, &[], Nothing), Rewritten, Other, "getchar"),
    (prototype(Int, &[], Nothing), Unknown, Other, "rand"),
    (prototype(Int, &[Int], Nothing), Rewritten, Other, "putchar abs isdigit"),
    (prototype(Int, &[Int], Nothing), Unknown, Other, "
        toupper tolower isalpha isalnum isspace isupper islower"),
    (prototype(Int, &[Pointer], Nothing), Rewritten, Other, "puts atoi fgetc getc atexit"),
    (prototype(Int, &[Pointer], Nothing), Annotated, Other, "fclose fflush feof ferror system"),
    (prototype(Int, &[Int, Pointer], Nothing), Rewritten, Other, "fputc putc"),
    (prototype(Int, &[Int, Pointer], Nothing), Annotated, Other, "ungetc"),
    (prototype(Int, &[Pointer, Pointer], Nothing), Rewritten, Other, "
        strcmp strcasecmp strcoll fputs"),
    (prototype(Int, &[Pointer, Pointer, Size], Nothing), Rewritten, Other, "
        strncmp strncasecmp memcmp"),
    (prototype(Int, &[Pointer, Long, Int], Nothing), Annotated, Other, "fseek"),
    (prototype(Long, &[Long], Nothing), Rewritten, Other, "labs"),
    (prototype(Long, &[Pointer], Nothing), Rewritten, Other, "atol"),
    (prototype(Long, &[Pointer], Nothing), Annotated, Other, "ftell"),
    (prototype(Long, &[Pointer, Pointer, Int], Nothing), Rewritten, Other, "strtol strtoul"),
    (prototype(LongLong, &[LongLong], Nothing), Rewritten, Other, "llabs"),
    (prototype(LongLong, &[Pointer], Nothing), Rewritten, Other, "atoll"),
    (prototype(LongLong, &[Pointer, Pointer, Int], Nothing), Rewritten, Other, "strtoll strtoull"),
    (prototype(Size, &[Pointer], Nothing), Rewritten, Other, "strlen"),
    (prototype(Size, &[Pointer, Size], Nothing), Rewritten, Other, "strnlen"),
    (prototype(Size, &[Pointer, Pointer], Nothing), Rewritten, Other, "strspn strcspn"),
    (prototype(Size, &[Pointer, Size, Size, Pointer], Nothing), Rewritten, Other, "fread fwrite"),
    (prototype(Pointer, &[Size], Nothing), Rewritten, Other, "malloc"),
    (prototype(Pointer, &[Size, Size], Nothing), Rewritten, Other, "calloc aligned_alloc"),
    (prototype(Pointer, &[Int], Nothing), Rewritten, Other, "strerror"),
    (prototype(Pointer, &[Pointer], Nothing), Rewritten, Allocates, "strdup"),
    (prototype(Pointer, &[Pointer], Nothing), Annotated, Other, "getenv"),
    (prototype(Pointer, &[Pointer, Size], Nothing), Rewritten, Other, "realloc"),
    (prototype(Pointer, &[Pointer, Size], Nothing), Rewritten, Allocates, "strndup"),
    (prototype(Pointer, &[Pointer, Int], Nothing), Rewritten, Other, "strchr strrchr"),
    (prototype(Pointer, &[Pointer, Pointer], Nothing), Rewritten, Other, "
        strcpy strcat strstr strtok strpbrk"),
    (prototype(Pointer, &[Pointer, Pointer], Nothing), Annotated, Other, "fopen"),
    (prototype(Pointer, &[Pointer, Pointer, Size], Nothing), Rewritten, Other, "
        memcpy memmove strncpy strncat"),
    (prototype(Pointer, &[Pointer, Int, Size], Nothing), Rewritten, Other, "memset memchr"),
    (prototype(Pointer, &[Pointer, Int, Pointer], Nothing), Rewritten, Other, "fgets"),
    (prototype(Void, &[], Nothing), Rewritten, Other, "abort"),
    (prototype(Void, &[Int], Nothing), Rewritten, Other, "exit _exit _Exit"),
    (prototype(Void, &[Int], Nothing), Unknown, Other, "srand"),
    (prototype(Void, &[Pointer], Nothing), Rewritten, Other, "free perror"),
    (prototype(Void, &[Pointer, Size, Size, Pointer], Nothing), Annotated, Other, "qsort"),
    (prototype(Double, &[Pointer], Nothing), Rewritten, Other, "atof"),
    (prototype(Double, &[Pointer, Pointer], Nothing), Rewritten, Other, "strtod"),
    (prototype(Double, &[Double, Int], Nothing), Rewritten, Other, "ldexp"),
    (prototype(Double, &[Double], Nothing), Rewritten, Other, "
        sqrt cbrt sin cos tan asin acos atan sinh cosh tanh exp exp2 log2 log10 fabs floor ceil
        round trunc"),
    (prototype(Double, &[Double, Double], Nothing), Rewritten, Other, "
        pow atan2 fmod hypot fmin fmax"),
    (prototype(Float, &[Float], Nothing), Rewritten, Other, "
        sqrtf cbrtf sinf cosf tanf asinf acosf atanf expf logf log2f log10f fabsf floorf ceilf
        roundf truncf"),
    (prototype(Float, &[Float, Float], Nothing), Rewritten, Other, "
        powf atan2f fmodf hypotf fminf fmaxf"),
    (prototype(Pointer, &[Long], Nothing), Rewritten, Allocates, "_Znwm _Znam"),
    (prototype(Pointer, &[Int], Nothing), Rewritten, Allocates, "_Znwj _Znaj"),
    (prototype(Void, &[Pointer], Nothing), Rewritten, Frees, "_ZdlPv _ZdaPv"),
    (prototype(Void, &[Pointer, Long], Nothing), Rewritten, Frees, "_ZdlPvm _ZdaPvm"),
    (None, Annotated, Other, "
        _IO_getc _IO_putc access chmod chown clearerr closedir ctermid execl execle execlp execv
        execvP execve execvp execvpe fdopen fgetpos fileno flockfile fork fseeko fsetpos fstat
        fstatvfs ftello ftrylockfile funlockfile getitimer getlogin_r getpwnam gets gettimeofday
        lchown lstat mkdir mktime open opendir pclose popen pread pwrite read readlink realpath
        remove rename rewind rmdir setbuf setitimer setvbuf stat statvfs times tmpfile uname
        unlink unsetenv utime utimes vfscanf vscanf vsscanf write"),
    (None, Unknown, ReturnsTwice, "
        __setjmp __sigsetjmp __vfork _setjmp _setjmp3 _setjmpex getcontext savectx setjmp
        sigsetjmp vfork"),
    (None, Rewritten, Other, "
        acosh asinh atanh bcmp bcopy bzero cabs copysign erf exp10 expm1 fdim ffs ffsl ffsll fls
        flsl fma fmaximum_num fminimum_num frexp htonl htons ilogb isascii llrint llround log
        log1p logb lrint lround modf nan nearbyint nextafter nexttoward ntohl ntohs
        posix_memalign pvalloc reallocarray reallocf remainder remquo rint roundeven scalbln
        scalbn sincos stpcpy toascii valloc"),
];
