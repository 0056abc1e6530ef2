//! The data layouts that LLVM infers from target triples.
//!
//! A triple is `architecture-vendor-system-environment`, and LLVM reads a module's by position. For
//! `x86_64-apple-macosx14.0`, the first row of [`LAYOUTS`] that matches is `(X86_64, ANY,
//! "e-m:e-...")`. That is enough for sizes and offsets. Its `m:e` is the mangling of symbols on
//! ELF, which [`full_layout`] changes to Mach-O's `m:o`, so that the table needs no row for a
//! system that differs in nothing else.

use super::target::SYSTEMS;

/// Rows of (architectures, conditions, layout) for LLVM 22. The first row that matches counts.
///
/// - The architecture must be one of those listed, in which `*` stands for any text and `#` for a
///   digit.
/// - One of the conditions must hold. Each is words joined by `+`, which must all be true, or false
///   after a `!`. [`Triple::has`] says what a word means.
#[rustfmt::skip]
const LAYOUTS: &[(&str, &str, &str)] = &[
    (X86_64, "gnux32 muslx32",
        "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"),
    (X86_64, "elfiamcu",
        "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f128:32-n8:16:32:64-a:0:32-S32"),
    (X86_64, ANY, "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"),
    (X86, "windows+gnu windows+itanium windows+cygnus windows+coreclr win32+gnu",
        "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:32-n8:16:32-a:0:32-S32"),
    (X86, "windows win32",
        "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32-a:0:32-S32"),
    (X86, APPLE, "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i128:128-f64:32:64-f80:128-n8:16:32-S128"),
    (X86, "elfiamcu",
        "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:32-f64:32-f128:32-n8:16:32-a:0:32-S32"),
    (X86, ANY, "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i128:128-f64:32:64-f80:32-n8:16:32-S128"),
    ("arm64_32 aarch64_32", "macho",
        "e-m:o-p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-n32:64-S128-Fn32"),
    (AARCH64, "macho", "e-m:o-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-n32:64-S128-Fn32"),
    (AARCH64, "coff",
        "e-m:w-p270:32:32-p271:32:32-p272:64:64-p:64:64-i32:32-i64:64-i128:128-n32:64-S128-Fn32"),
    ("aarch64_be", "gnu_ilp32",
        "E-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-\
        Fn32"),
    ("aarch64_be", ANY,
        "E-m:e-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"),
    (AARCH64, "gnu_ilp32",
        "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-\
        Fn32"),
    (AARCH64, ANY,
        "e-m:e-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"),
    // The big-endian kinds of ARM have these rows too, with an `E`.
    (ARM_MICROCONTROLLERS, "macho", AAPCS),
    (ARM, "macho+eabi+!eabihf macho+!system", AAPCS),
    ("armv7k armebv7k thumbv7k thumbebv7k", "macho", "e-m:o-p:32:32-Fi8-i64:64-a:0:32-n32-S128"),
    (ARM, "macho netbsd+!eabi+!gnueabi+!musleabi+!android+!ohos",
        "e-m:e-p:32:32-Fi8-f64:32:64-v64:32:64-v128:32:128-a:0:32-n32-S32"),
    (ARM, ANY, AAPCS),
    ("wasm32", "emscripten", "e-m:e-p:32:32-p10:8:8-p20:8:8-i64:64-i128:128-f128:64-n32:64-S128-ni:1:10:20"),
    ("wasm32", ANY, "e-m:e-p:32:32-p10:8:8-p20:8:8-i64:64-i128:128-n32:64-S128-ni:1:10:20"),
    ("wasm64", "emscripten", "e-m:e-p:64:64-p10:8:8-p20:8:8-i64:64-i128:128-f128:64-n32:64-S128-ni:1:10:20"),
    ("wasm64", ANY, "e-m:e-p:64:64-p10:8:8-p20:8:8-i64:64-i128:128-n32:64-S128-ni:1:10:20"),
    (MIPS64_LITTLE, "gnuabin32 muslabin32",
        "e-m:e-p:32:32-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128"),
    (MIPS64_LITTLE, ANY, "e-m:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128"),
    (MIPS64_BIG, "gnuabin32 muslabin32",
        "E-m:e-p:32:32-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128"),
    (MIPS64_BIG, ANY, "E-m:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128"),
    ("xtensa", ANY, "e-m:e-p:32:32-i8:8:32-i16:16:32-i64:64-n32"),
    ("mipsel mipsallegrexel mipsisa32r6el mipsr6el", ANY, "e-m:m-p:32:32-i8:8:32-i16:16:32-i64:64-n32-S64"),
    ("mips mipseb mipsallegrex mipsisa32r6 mipsr6", ANY, "E-m:m-p:32:32-i8:8:32-i16:16:32-i64:64-n32-S64"),
    ("riscv32 riscv64", "macho", "e-m:o-p:32:32-i64:64-n32-S128"),
    ("riscv32 loongarch32", ANY, "e-m:e-p:32:32-i64:64-n32-S128"),
    ("riscv32be", ANY, "E-m:e-p:32:32-i64:64-n32-S128"),
    ("riscv64 loongarch64 bpf bpfel bpf_le", ANY, "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"),
    ("riscv64be bpfeb bpf_be", ANY, "E-m:e-p:64:64-i64:64-i128:128-n32:64-S128"),
    ("powerpc64le ppc64le", "linux", "e-m:e-Fn32-i64:64-i128:128-n32:64-S128-v256:256:256-v512:512:512"),
    ("powerpc64le ppc64le", "aix",
        "e-m:e-Fi64-i64:64-i128:128-n32:64-f64:32:64-S128-v256:256:256-v512:512:512"),
    ("powerpc64le ppc64le", "lv2", "e-m:e-p:32:32-Fn32-i64:64-i128:128-n32:64"),
    ("powerpc64le ppc64le", ANY, "e-m:e-Fn32-i64:64-i128:128-n32:64"),
    ("powerpc64 ppc64 ppu", "linux+musl",
        "E-m:e-Fn32-i64:64-i128:128-n32:64-S128-v256:256:256-v512:512:512"),
    ("powerpc64 ppc64 ppu", "freebsd openbsd", "E-m:e-Fn32-i64:64-i128:128-n32:64"),
    ("powerpc64 ppc64 ppu", "linux", "E-m:e-Fi64-i64:64-i128:128-n32:64-S128-v256:256:256-v512:512:512"),
    ("powerpc64 ppc64 ppu", "aix",
        "E-m:a-Fi64-i64:64-i128:128-n32:64-f64:32:64-S128-v256:256:256-v512:512:512"),
    ("powerpc64 ppc64 ppu", "lv2", "E-m:e-p:32:32-Fi64-i64:64-i128:128-n32:64"),
    ("powerpc64 ppc64 ppu", ANY, "E-m:e-Fi64-i64:64-i128:128-n32:64"),
    ("powerpcle ppcle ppc32le", "aix", "e-m:e-p:32:32-Fi32-i64:64-n32-f64:32:64"),
    ("powerpcle ppcle ppc32le", ANY, "e-m:e-p:32:32-Fn32-i64:64-n32"),
    ("powerpc powerpcspe ppc ppc32", "aix", "E-m:a-p:32:32-Fi32-i64:64-n32-f64:32:64"),
    ("powerpc powerpcspe ppc ppc32", ANY, "E-m:e-p:32:32-Fn32-i64:64-n32"),
    ("s390x systemz", "zos", "E-m:l-p1:32:32-i1:8:16-i8:8:16-i64:64-f128:64-v128:64-a:8:16-n32:64"),
    ("s390x systemz", ANY, "E-m:e-i1:8:16-i8:8:16-i64:64-f128:64-v128:64-a:8:16-n32:64"),
    ("spirv64 spirv64v#*", "amdhsa",
        "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n32:64-\
        S32-G1-P4-A0"),
    ("spirv64 spirv64v#*", "vendor=intel",
        "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-\
        n8:16:32:64-G1-P9-A0"),
    ("spirv64 spirv64v#*", ANY,
        "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-\
        n8:16:32:64-G1"),
    ("spirv32 spirv32v#*", ANY,
        "e-p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-\
        n8:16:32:64-G1"),
    ("spirv spirv#.#", ANY,
        "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-\
        n8:16:32:64-G10"),
    ("sparcv9 sparc64", ANY, "E-m:e-i64:64-i128:128-n32:64-S128"),
    ("sparc", ANY, "E-m:e-p:32:32-i64:64-i128:128-f128:64-n32-S64"),
    ("sparcel", ANY, "e-m:e-p:32:32-i64:64-i128:128-f128:64-n32-S64"),
    ("nvptx", ANY, "e-p:32:32-p6:32:32-p7:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"),
    ("nvptx64", ANY, "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"),
    ("amdgcn", ANY,
        "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-\
        p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-\
        v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"),
    ("r600", ANY,
        "e-m:e-p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-\
        v1024:1024-v2048:2048-n32:64-S32-A5-G1"),
    ("hexagon", ANY,
        "e-m:e-p:32:32:32-a:0-n16:32-i64:64:64-i32:32:32-i16:16:16-i1:8:8-f32:32:32-f64:64:64-\
        v32:32:32-v64:64:64-v512:512:512-v1024:1024:1024-v2048:2048:2048"),
    ("avr", ANY, "e-P1-p:16:8-i8:8-i16:8-i32:8-i64:8-f32:8-f64:8-n8:16-a:8"),
    ("msp430", ANY, "e-m:e-p:16:16-i32:16-i64:16-f32:16-f64:16-a:8-n8:16-S16"),
    ("m68k", ANY, "E-m:e-p:32:16:32-i8:8:8-i16:16:16-i32:16:32-n8:16:32-a:0:16-S16"),
    ("csky", ANY,
        "e-m:e-S32-p:32:32-i32:32:32-i64:32:32-f32:32:32-f64:32:32-v64:32:32-v128:32:32-a:0:32-Fi32-\
        n32"),
    ("arc", ANY, "e-m:e-p:32:32-i1:8:32-i8:8:32-i16:16:32-i32:32:32-f32:32:32-i64:32-f64:32-a:0:32-n32"),
    ("dxil dxilv*", ANY,
        "e-m:e-p:32:32-i1:32-i8:8-i16:16-i32:32-i64:64-f16:16-f32:32-f64:64-n8:16:32:64-v48:16:16-\
        v96:32:32-v192:64:64"),
    ("spir spir64", ANY,
        "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-\
        n8:16:32:64-G1"),
    ("lanai", ANY, "E-m:e-p:32:32-i64:64-a:0:32-n32-S64"),
    ("xcore", ANY, "e-m:e-p:32:32-i1:8:32-i8:8:32-i16:16:32-i64:32-f64:32-a:0:32-n32"),
    ("ve", ANY,
        "e-m:e-i64:64-n32:64-S128-v64:64:64-v128:64:64-v256:64:64-v512:64:64-v1024:64:64-v2048:64:64-\
        v4096:64:64-v8192:64:64-v16384:64:64"),
];

const X86_64: &str = "x86_64 x86_64h amd64";
const X86: &str = "i386 i486 i586 i686 i786 i886 i986";
const AARCH64: &str = "aarch64 aarch64_be aarch64_32 arm64 arm64e arm64ec arm64_32";
const ARM: &str = "arm armeb armv#* armebv#* thumb thumbeb thumbv#* thumbebv#* xscale xscaleeb";
const ARM_BIG_ENDIAN: &str = "armeb* armv*eb thumbeb* thumbv*eb xscaleeb";
const ARM_MICROCONTROLLERS: &str =
    "arm*v#*m arm*v#*meb arm*v#*m.* thumb*v#*m thumb*v#*meb thumb*v#*m.*";
const MIPS64_BIG: &str = "mips64 mips64eb mips64r6 mipsn32 mipsn32r6 mipsisa64r6";
const MIPS64_LITTLE: &str = "mips64el mips64r6el mipsn32el mipsn32r6el mipsisa64r6el";
const POWERPC: &str = "powerpc* ppc* ppu";
const AAPCS: &str = "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64";

/// In place of conditions, this matches every triple.
const ANY: &str = "";
const APPLE: &str = "darwin macos ios tvos watchos xros bridgeos driverkit";

/// What releases after 15 have changed about sizes and alignments: rows of (architectures, entry,
/// the first release that has it, the entry before that), newest first.
#[rustfmt::skip]
const LATER_ENTRIES: &[(&str, &str, u32, &str)] = &[
    (POWERPC, "f64:32:64", 22, ""),
    ("nvptx nvptx64", "i256:256", 22, ""),
    ("nvptx", "p7:32:32", 22, ""),
    ("nvptx nvptx64", "p6:32:32", 21, ""),
    ("amdgcn", "p8:128:128:128:48", 21, "p8:128:128"),
    (AARCH64, "p270:32:32", 20, ""),
    (AARCH64, "p271:32:32", 20, ""),
    (AARCH64, "p272:64:64", 20, ""),
    ("mips* sparc* wasm*", "i128:128", 20, ""),
    (POWERPC, "i128:128", 20, ""),
    ("s390x systemz", "p1:32:32", 20, ""),
    (X86, "i128:128", 18, ""),
    (X86_64, "i128:128", 18, ""),
    ("amdgcn", "p9:192:256:256:32", 18, ""),
    ("amdgcn", "p8:128:128", 17, ""),
    ("amdgcn", "p7:160:256:256:32", 17, ""),
    ("s390x systemz", "v128:64", 16, ""),
];

struct Triple<'t> {
    architecture: &'t str,
    vendor: &'t str,
    system: &'t str,
    /// All the rest, which may end in an object format.
    environment: &'t str,
}

impl<'t> Triple<'t> {
    fn new(text: &'t str) -> Self {
        /// No real one is longer, and matching a name takes time for each way to split it.
        const LONGEST_ARCHITECTURE: usize = 32;
        let text = match text.find('-').unwrap_or(text.len()) {
            ..=LONGEST_ARCHITECTURE => text,
            _ => "",
        };
        let mut parts = text.splitn(4, '-');
        let [architecture, vendor, system, environment] =
            std::array::from_fn(|_| parts.next().unwrap_or_default());
        Self {
            architecture,
            vendor,
            system,
            environment,
        }
    }

    fn is_one_of(&self, architectures: &str) -> bool {
        let mut patterns = architectures.split(' ');
        patterns.any(|pattern| matches_glob(pattern, self.architecture))
    }

    fn runs_on(&self, systems: &str) -> bool {
        systems
            .split_whitespace()
            .any(|name| self.system.starts_with(name))
    }

    /// The object format that is named, or else that of the system.
    fn format(&self) -> &'static str {
        const FORMATS: [&str; 7] = ["xcoff", "coff", "elf", "goff", "macho", "wasm", "spirv"];
        if let Some(named) = FORMATS
            .iter()
            .find(|name| self.environment.ends_with(**name))
        {
            return named;
        }
        let is_always_elf = self.is_one_of(ARM_BIG_ENDIAN) || self.is_one_of("aarch64_be riscv*");
        if is_always_elf {
            "elf"
        } else if self.runs_on(APPLE) {
            "macho"
        } else if self.runs_on("windows win32 uefi") {
            "coff"
        } else {
            "elf"
        }
    }

    /// A word is an object format, `system` for any that LLVM knows, a vendor, or else the start of
    /// the system or the environment. A version may follow those.
    fn has(&self, word: &str) -> bool {
        match word {
            "macho" | "coff" => self.format() == word,
            "system" => self.runs_on(SYSTEMS),
            _ if let Some(vendor) = word.strip_prefix("vendor=") => self.vendor == vendor,
            _ if SYSTEMS.split_whitespace().any(|system| system == word) => self.runs_on(word),
            _ => self.environment.starts_with(word),
        }
    }

    fn meets(&self, conditions: &str) -> bool {
        let holds = |word: &str| match word.strip_prefix('!') {
            Some(word) => !self.has(word),
            None => self.has(word),
        };
        conditions == ANY || conditions.split(' ').any(|all| all.split('+').all(holds))
    }

    /// As in LLVM, the layout is empty where the architecture is not known.
    fn row(&self) -> &'static str {
        let mut rows = LAYOUTS.iter();
        let row = rows.find(|row| self.is_one_of(row.0) && self.meets(row.1));
        row.map_or("", |(_, _, layout)| layout)
    }
}

/// The layout of a triple in a release, but for its mangling, which may be wrong.
pub(super) fn layout_string(triple: &str, release: u32) -> String {
    let triple = Triple::new(triple);
    let mut entries = Vec::from_iter(triple.row().split('-'));
    if entries[0] == "e" && triple.is_one_of(ARM_BIG_ENDIAN) {
        entries[0] = "E";
    }
    for &(architectures, later, first_release, earlier) in LATER_ENTRIES {
        // z/OS has always had vector registers.
        let is_exempt = later == "v128:64" && triple.runs_on("zos");
        if release < first_release
            && !is_exempt
            && triple.is_one_of(architectures)
            && let Some(entry) = entries.iter_mut().find(|entry| **entry == later)
        {
            *entry = earlier;
        }
    }
    entries.retain(|entry| !entry.is_empty());
    entries.join("-")
}

/// Whether the layout of the triple's architecture is known.
pub(crate) fn is_known(triple: &str) -> bool {
    !Triple::new(triple).row().is_empty()
}

/// The layout as clang writes it, with the mangling of the triple's object format.
pub(super) fn full_layout(text: &str, release: u32) -> String {
    let triple = Triple::new(text);
    let mangling = match triple.format() {
        "macho" => "m:o",
        "coff" if triple.is_one_of(X86) => "m:x",
        "coff" => "m:w",
        _ => "m:e",
    };
    layout_string(text, release).replace("m:e", mangling)
}

/// The names of the architectures, each up to its first wildcard, for suggesting a spelling.
pub(super) fn architectures() -> impl Iterator<Item = &'static str> {
    let patterns = LAYOUTS.iter().flat_map(|(names, _, _)| names.split(' '));
    let starts = patterns.filter_map(|pattern| pattern.split(['*', '#']).next());
    starts.filter(|start| !start.is_empty())
}

/// Whether `name` is `pattern`, in which `*` stands for any text, even none, and `#` for a digit.
fn matches_glob(pattern: &str, name: &str) -> bool {
    let Some(at) = pattern.find(['*', '#']) else {
        return pattern == name;
    };
    let Some(tail) = name.strip_prefix(&pattern[..at]) else {
        return false;
    };
    let rest = &pattern[at + 1..];
    if pattern[at..].starts_with('#') {
        let after_digit = tail.strip_prefix(|letter: char| letter.is_ascii_digit());
        return after_digit.is_some_and(|tail| matches_glob(rest, tail));
    }
    (0..=tail.len())
        .filter_map(|skipped| tail.get(skipped..))
        .any(|tail| matches_glob(rest, tail))
}

#[test]
fn every_layout_parses() {
    for (_, _, layout) in LAYOUTS {
        assert_eq!(super::DataLayout::parse(layout).err(), None);
    }
}
