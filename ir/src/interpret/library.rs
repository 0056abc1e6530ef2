//! The built-in C library. It works on the machine's memory alone, and never calls the host's.

use super::access::{Access, Bytes};
use super::calls::Call;
use super::machine::{Machine, Mode};
use super::memory::{Byte, Fill, Kind, ObjectId};
use super::value::{Scalar, Shape, Val};
use super::word::Word;
use super::{Step, Stop, undefined, unknown};
use crate::model::attribute::Argument;
use crate::{AttributeKind, Flags, Global, Place, Type};

/// Each modelled function with its result and parameters: `i` an integer, `p` a pointer, `f` a float, `v` nothing, and
/// `.` for any more. A function of that name with another type is somebody's own.
const EVERYWHERE: &[(&str, &str)] = &[
    ("malloc", "pi"),
    ("calloc", "pii"),
    ("realloc", "ppi"),
    ("aligned_alloc", "pii"),
    ("free", "vp"),
    ("_Znwm", "pi"),
    ("_Znam", "pi"),
    ("_ZdlPv", "vp"),
    ("_ZdaPv", "vp"),
    ("_ZdlPvm", "vpi"),
    ("_ZdaPvm", "vpi"),
    ("memcpy", "pppi"),
    ("memmove", "pppi"),
    ("memset", "ppii"),
    ("memcmp", "ippi"),
    ("bcmp", "ippi"),
    ("memchr", "ppii"),
    ("strlen", "ip"),
    ("strnlen", "ipi"),
    ("strcmp", "ipp"),
    ("strncmp", "ippi"),
    ("strchr", "ppi"),
    ("strrchr", "ppi"),
    ("strcpy", "ppp"),
    ("stpcpy", "ppp"),
    ("strncpy", "pppi"),
    ("strcat", "ppp"),
    ("strncat", "pppi"),
    ("strstr", "ppp"),
    ("strspn", "ipp"),
    ("strcspn", "ipp"),
    ("strpbrk", "ppp"),
    ("strdup", "pp"),
    ("abs", "ii"),
    ("labs", "ii"),
    ("llabs", "ii"),
    ("ffs", "ii"),
    ("ffsl", "ii"),
    ("ffsll", "ii"),
];

/// In a comparison these count as unknown functions, so that their calls are compared.
const IN_PROGRAMS: &[(&str, &str)] = &[
    ("printf", "ip."),
    ("fprintf", "ipp."),
    ("sprintf", "ipp."),
    ("snprintf", "ipip."),
    ("puts", "ip"),
    ("fputs", "ipp"),
    ("putchar", "ii"),
    ("fputc", "iip"),
    ("putc", "iip"),
    ("fwrite", "ipiip"),
    ("fflush", "ip"),
    ("atoi", "ip"),
    ("exit", "vi"),
    ("_exit", "vi"),
    ("_Exit", "vi"),
    ("abort", "v"),
    ("__assert_fail", "vppip"),
];

/// Beginnings and whole names of the other functions that LLVM knows the meaning of, and so rewrites or folds.
const KNOWN_PREFIXES: &[&str] = &[
    "__", "_Zn", "_Zd", "_ZSt", "??2", "??3", "??_U", "??_V", "mem", "str", "stp", "wcs", "objc_",
    "lgamma", "tgamma",
];
const KNOWN_STEMS: &str = "acos acosh asin asinh atan atan2 atanh atof ato atol bcopy bzero cabs cbrt ceil copysign cos cosh erf \
    exp exp10 exp2 expm1 fabs fdim floor fls fma fmax fmin fmod frexp ilogb isascii isdigit ldexp llrint llround log log10 log1p \
    log2 logb lrint lround modf nan nearbyint nextafter nexttoward pow remainder remquo rint round roundeven scalbln scalbn sin \
    sincos sinh sqrt tan tanh toascii trunc valloc reallocf posix_memalign perror fgetc fgets fread getc getchar htonl htons ntohl ntohs";

pub(super) fn is_known_to_llvm(name: &str) -> bool {
    static STEMS: std::sync::LazyLock<crate::Set<&str>> = std::sync::LazyLock::new(|| {
        KNOWN_STEMS
            .split_whitespace()
            .chain(EVERYWHERE.iter().chain(IN_PROGRAMS).map(|row| row.0))
            .collect()
    });
    let name = name.strip_suffix("_unlocked").unwrap_or(name);
    let stems = [name, name.strip_suffix(['f', 'l']).unwrap_or(name)];
    name.ends_with("printf")
        || KNOWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || stems.iter().any(|stem| STEMS.contains(stem))
}

fn has_signature(call: &Call, signature: &str) -> bool {
    let letter = |ty: Type| match ty {
        Type::VOID => 'v',
        Type::PTR => 'p',
        _ if ty.int_bits().is_some_and(|bits| (8..=64).contains(&bits)) => 'i',
        _ => '?',
    };
    let given: String = [call.result]
        .into_iter()
        .chain(call.arguments.iter().map(|argument| argument.0))
        .map(letter)
        .collect();
    signature
        .strip_suffix('.')
        .map_or(given == signature, |fixed| given.starts_with(fixed))
}

impl Machine<'_> {
    /// The result of a function of the C library; none for any other function.
    pub fn library(&mut self, name: &str, call: &Call) -> Step<Option<Val>> {
        if let Some(result) = self.declared_allocator(call)? {
            return Ok(Some(result));
        }
        let is_listed = |table: &[(&str, &str)]| {
            table
                .iter()
                .any(|row| row.0 == name && has_signature(call, row.1))
        };
        let result = match () {
            () if is_listed(EVERYWHERE) => self.memory_function(name, call)?,
            () if self.mode != Mode::Run => return Ok(None),
            () if is_listed(IN_PROGRAMS) => self.program_function(name, call)?,
            () => {
                let stem = if call.result == Type::FLOAT {
                    name.strip_suffix('f').unwrap_or("")
                } else {
                    name
                };
                let stem = [("fmod", "frem"), ("fmin", "minnum"), ("fmax", "maxnum")]
                    .iter()
                    .find(|row| row.0 == stem)
                    .map_or(stem, |row| row.1);
                return if call.result.is_float() {
                    self.pure_intrinsic(stem, Flags::NONE, call.result, &call.arguments)
                } else {
                    Ok(None)
                };
            }
        };
        Ok(Some(match call.result.int_bits() {
            Some(bits) if result.object == ObjectId::NONE => {
                result.rearranged(|word| word.wrap(bits)).into()
            }
            _ => result.into(),
        }))
    }

    pub fn number(&mut self, call: &Call, at: usize) -> Step<u64> {
        let (ty, value) = call
            .arguments
            .get(at)
            .ok_or_else(|| undefined("an argument is missing"))?;
        Ok(self
            .decisive(
                value.scalar(),
                ty.int_bits().unwrap_or(64),
                "an argument of this function",
            )?
            .low() as u64)
    }

    fn allocate(&mut self, size: u64, align: u64, fill: Fill) -> Step<Scalar> {
        const LARGEST: u64 = 1 << 40;
        if size > LARGEST || !align.is_power_of_two() || align > 1 << 32 {
            return if self.mode == Mode::Run {
                Ok(Scalar::new(0))
            } else {
                Err(unknown(super::MEMORY_LIMIT))
            };
        }
        self.memory.allocate(size, align.max(16), Kind::Heap, fill)
    }

    fn free(&mut self, pointer: &Scalar) -> Step<()> {
        if pointer.is_known() && pointer.bits.is_zero() {
            return Ok(());
        }
        let (id, offset) = self.spot(pointer, 0, 1, Access::Write)?;
        if offset != 0 || !matches!(self.object(id)?.kind, Kind::Heap | Kind::Input) {
            return Err(undefined(format!(
                "`free` is given offset {offset} of {}, which is not what `malloc` returned",
                self.describe_object(id)
            )));
        }
        let forbids = |frame: &super::machine::Frame| {
            self.module
                .global(frame.function)
                .attributes(Place::Function)
                .has(AttributeKind::NoFree)
        };
        if id.as_shared().is_some() && self.frames.iter().any(forbids) {
            return Err(undefined("a `nofree` function frees memory"));
        }
        self.memory.release(id);
        Ok(())
    }

    fn reallocate(&mut self, old: &Scalar, size: u64, align: u64) -> Step<Scalar> {
        let new = self.allocate(size, align, Fill::Undef)?;
        if !new.bits.is_zero() && *old != Scalar::new(0) {
            let (id, _) = self.spot(old, 0, 1, Access::Promise)?;
            let kept = self.object(id)?.size.unwrap_or(size).min(size);
            self.copy(&new, old, kept)?;
            self.free(old)?;
        }
        Ok(new)
    }

    /// A function that `allockind` describes. LLVM may drop its calls, so they are not compared.
    fn declared_allocator(&mut self, call: &Call) -> Step<Option<Val>> {
        let module = self.module;
        let argument = |kind| {
            call.get(module, Place::Function, kind)
                .map(|attribute| &attribute.argument)
        };
        let Some(Argument::Text(kinds)) = argument(AttributeKind::AllocKind) else {
            return Ok(None);
        };
        let is = |kind: &str| {
            kinds
                .split(|&byte| byte == b',')
                .any(|word| word == kind.as_bytes())
        };
        let marked = |kind| {
            (0..call.arguments.len()).find(|&at| call.has(module, Place::Parameter(at), kind))
        };
        let old = marked(AttributeKind::AllocatedPointer).map(|at| call.arguments[at].1.scalar());
        if let Some(old) = old.filter(|_| is("free")) {
            return self.free(old).map(|()| Some(Val::NOTHING));
        }
        let (Some(&Argument::Pair(first, second)), Type::PTR) =
            (argument(AttributeKind::AllocSize), call.result)
        else {
            return Err(unknown("an allocator without a size"));
        };
        let size = self
            .number(call, first as usize)?
            .saturating_mul(second.map_or(Ok(1), |at| self.number(call, at as usize))?);
        let align = marked(AttributeKind::AllocAlign).map_or(Ok(1), |at| self.number(call, at))?;
        Ok(Some(Val::Scalar(match old {
            Some(old) => self.reallocate(old, size, align)?,
            None => self.allocate(
                size,
                align,
                if is("zeroed") {
                    Fill::Zero
                } else {
                    Fill::Undef
                },
            )?,
        })))
    }

    fn byte_at(&mut self, pointer: &Scalar, offset: u64) -> Step<u8> {
        self.spend(1)?;
        let byte = self.load(&self.advanced(pointer, offset), &Shape::Int(8))?;
        Ok(self
            .decisive(byte.scalar(), 8, "a byte that the C library reads")?
            .low() as u8)
    }

    /// Up to `limit` bytes, as far as the first that is `last`, which is left out.
    pub fn bytes_until(&mut self, pointer: &Scalar, last: Option<u8>, limit: u64) -> Step<Vec<u8>> {
        let bytes = (0..limit).map(|offset| self.byte_at(pointer, offset));
        bytes
            .take_while(|byte| byte.as_ref().ok().is_none_or(|&byte| Some(byte) != last))
            .collect()
    }

    pub fn string(&mut self, pointer: &Scalar) -> Step<Vec<u8>> {
        self.bytes_until(pointer, Some(0), u64::MAX)
    }

    /// Writes the text and a zero, and returns the address of the zero.
    fn put_string(&mut self, to: &Scalar, text: &[u8]) -> Step<Scalar> {
        let (id, offset) = self.spot(to, text.len() as u64 + 1, 1, Access::Write)?;
        self.memory.write(
            id,
            offset,
            &text
                .iter()
                .chain(&[0])
                .map(|&byte| Byte::known(byte))
                .collect::<Bytes>(),
        )?;
        Ok(self.advanced(to, text.len() as u64))
    }

    fn memory_function(&mut self, name: &str, call: &Call) -> Step<Scalar> {
        let pointer = |at: usize| call.arguments[at].1.scalar();
        let first = pointer(0).clone();
        let found = |this: &Self, at: Option<usize>| {
            at.map_or(Scalar::new(0), |at| this.advanced(pointer(0), at as u64))
        };
        let last = call.arguments.len() - 1;
        let limit = if call.arguments[last].0.is_int() {
            self.number(call, last)?
        } else {
            u64::MAX
        };
        Ok(match name {
            "malloc" | "_Znwm" | "_Znam" => self.allocate(limit, 1, Fill::Undef)?,
            "calloc" => self
                .number(call, 0)
                .and_then(|count| self.allocate(count.saturating_mul(limit), 1, Fill::Zero))?,
            "aligned_alloc" => self
                .number(call, 0)
                .and_then(|align| self.allocate(limit, align, Fill::Undef))?,
            "realloc" => self.reallocate(&first, limit, 1)?,
            "memcpy" | "memmove" => self
                .copy_bytes(&first, pointer(1), limit, name == "memmove")
                .map(|()| first)?,
            "memset" => self
                .fill_bytes(&first, &pointer(1).rearranged(|word| word.wrap(8)), limit)
                .map(|()| first)?,
            "memcmp" | "bcmp" | "strcmp" | "strncmp" => {
                self.order(name, &first, pointer(1), limit)?
            }
            "memchr" => {
                let wanted = self.number(call, 1)? as u8;
                let length = self.bytes_until(&first, Some(wanted), limit)?.len();
                found(self, Some(length).filter(|&length| (length as u64) < limit))
            }
            "strlen" | "strnlen" => {
                Scalar::new(self.bytes_until(&first, Some(0), limit)?.len() as u64)
            }
            "strchr" | "strrchr" => {
                let text = [self.string(&first)?, vec![0]].concat();
                let mut places = memchr::memchr_iter(limit as u8, &text);
                found(
                    self,
                    if name == "strchr" {
                        places.next()
                    } else {
                        places.next_back()
                    },
                )
            }
            "strstr" | "strspn" | "strcspn" | "strpbrk" => {
                let text = self.string(&first)?;
                let other = self.string(pointer(1))?;
                let span = text
                    .iter()
                    .take_while(|byte| other.contains(byte) == (name == "strspn"))
                    .count();
                match name {
                    "strstr" => found(self, memchr::memmem::find(&text, &other)),
                    "strpbrk" => found(self, Some(span).filter(|&span| span < text.len())),
                    _ => Scalar::new(span as u64),
                }
            }
            "strdup" => {
                let text = self.string(&first)?;
                let copy = self.allocate(text.len() as u64 + 1, 1, Fill::Undef)?;
                self.put_string(&copy, &text).map(|_| copy)?
            }
            "strcpy" | "stpcpy" | "strcat" | "strncat" | "strncpy" => {
                if first.object == pointer(1).object && self.mode == Mode::Before {
                    return Err(unknown("strings that may overlap"));
                }
                let text = self.bytes_until(pointer(1), Some(0), limit)?;
                if name == "strncpy" {
                    self.fill_bytes(&first, &Scalar::new(0), limit)?;
                    return self
                        .copy(&first, pointer(1), text.len() as u64)
                        .map(|()| first);
                }
                let start = if name.ends_with("cat") {
                    self.string(&first)?.len()
                } else {
                    0
                };
                let end = self.put_string(&self.advanced(&first, start as u64), &text)?;
                if name == "stpcpy" { end } else { first }
            }
            "abs" | "labs" | "llabs" => {
                let bits = call.arguments[0].0.int_bits().unwrap_or(32);
                super::integer::intrinsic("abs", bits, &[limit.into(), Word::ONE])
                    .flatten()
                    .map_or(Scalar::POISON, Scalar::new)
            }
            "ffs" | "ffsl" | "ffsll" => Scalar::new(if limit == 0 {
                0
            } else {
                limit.trailing_zeros() + 1
            }),
            _ => self.free(&first).map(|()| Scalar::POISON)?,
        })
    }

    /// Only the sign of the result is specified, and of `bcmp`'s not even that.
    fn order(&mut self, name: &str, a: &Scalar, b: &Scalar, limit: u64) -> Step<Scalar> {
        let is_string = name.starts_with("str");
        if !is_string && limit > 0 {
            self.spot(a, limit, 1, Access::Read)
                .and_then(|_| self.spot(b, limit, 1, Access::Read))?;
        }
        for offset in 0..limit {
            let x = self.byte_at(a, offset)?;
            let y = self.byte_at(b, offset)?;
            self.note_comparison(&Scalar::new(x), &Scalar::new(y), 8);
            if x != y || is_string && x == 0 {
                self.relied_on_library |= x != y;
                return Ok(Scalar::new(i32::from(x) - i32::from(y)));
            }
        }
        Ok(Scalar::new(0))
    }

    /// `stdout` and `stderr` hold the numbers of their files. No other variable of the C library is there.
    pub fn provide_variable(&mut self, global: Global, address: &Scalar) -> Step<()> {
        let number = match &*self.module.global(global).name {
            b"stdout" | b"__stdoutp" => 1,
            b"stderr" | b"__stderrp" => 2,
            _ => {
                self.memory.refill(address.object, Fill::Undef);
                return Ok(());
            }
        };
        self.put(
            (address.object, 0),
            &Shape::Pointer(self.pointer_bits),
            &Val::int(number),
        )
    }

    fn print(&mut self, file: u64, text: &[u8]) -> Step<Scalar> {
        self.output
            .get_mut((file as usize).wrapping_sub(1))
            .ok_or_else(|| unknown("a file other than stdout and stderr"))?
            .extend(text);
        Ok(Scalar::new(text.len() as u64))
    }

    fn program_function(&mut self, name: &str, call: &Call) -> Step<Scalar> {
        let pointer = |at: usize| call.arguments[at].1.scalar();
        let file = if name.starts_with("f") && name != "fprintf" || name == "putc" {
            self.number(call, call.arguments.len() - 1)?
        } else {
            1
        };
        match name {
            "printf" => self.format(call, 0).and_then(|text| self.print(1, &text)),
            "fprintf" => self.format(call, 1).and_then(|text| {
                self.number(call, 0)
                    .and_then(|file| self.print(file, &text))
            }),
            "sprintf" | "snprintf" => {
                let room = if name == "snprintf" {
                    self.number(call, 1)?
                } else {
                    u64::MAX
                };
                let text = self.format(call, if name == "snprintf" { 2 } else { 1 })?;
                if let Some(room) = room.checked_sub(1) {
                    self.put_string(pointer(0), &text[..room.min(text.len() as u64) as usize])?;
                }
                Ok(Scalar::new(text.len() as u64))
            }
            "puts" => self
                .string(pointer(0))
                .and_then(|text| self.print(1, &[&text[..], b"\n"].concat())),
            "fputs" => self
                .string(pointer(0))
                .and_then(|text| self.print(file, &text)),
            "putchar" | "fputc" | "putc" => self.number(call, 0).and_then(|byte| {
                self.print(file, &[byte as u8])
                    .map(|_| Scalar::new(byte as u8))
            }),
            "fwrite" => {
                let size = self.number(call, 1)?;
                let count = self.number(call, 2)?;
                let bytes = self.bytes_until(pointer(0), None, size.saturating_mul(count))?;
                self.print(file, &bytes).map(|_| Scalar::new(count))
            }
            "fflush" => Ok(Scalar::new(0)),
            "atoi" => {
                let text = self.string(pointer(0))?;
                let text = text.trim_ascii_start();
                let length = text
                    .iter()
                    .enumerate()
                    .take_while(|(at, byte)| {
                        byte.is_ascii_digit() || *at == 0 && b"+-".contains(byte)
                    })
                    .count();
                Ok(Scalar::new(
                    String::from_utf8_lossy(&text[..length])
                        .parse::<i64>()
                        .unwrap_or(0),
                ))
            }
            "abort" => Err(Stop::Abort("`abort`".into())),
            "__assert_fail" => Err(Stop::Abort(format!(
                "the failed assertion `{}`",
                self.string(pointer(0))?.escape_ascii()
            ))),
            _ => Err(Stop::Exit(self.number(call, 0)? as i32)),
        }
    }
}
