//! The data layouts that LLVM 22 infers from target triples.
//!
//! A triple is `architecture-vendor-system-environment`. For `x86_64-apple-macosx14.0`, the first row
//! of [`LAYOUTS`] that matches is `(X86_64, ANY, "e-m:e-...")`. That is enough for sizes and offsets.
//! Its `m:e` is the mangling of symbols on ELF, which [`full_layout`] changes to Mach-O's `m:o`, so
//! that the table needs no row for a system that differs in nothing else.

/// Rows of (architectures, systems, layout). The first two are lists with spaces between their entries.
///
/// - The first part of the triple must be one of the architectures, in which `*` stands for any text.
/// - One of the systems must come just after a dash. It may be an environment (`gnux32`) or span two
///   parts (`windows-gnu`), and anything may follow it, such as a version.
///
/// The first row that matches counts. So a row that repeats a later one is not idle: the `eabi` rows
/// of ARM keep `armv7-unknown-netbsd-eabi` from the `netbsd` rows, and the microcontrollers' rows keep
/// them from that of Apple's systems.
#[rustfmt::skip]
const LAYOUTS: &[(&str, &str, &str)] = &[
    (X86_64, "gnux32 muslx32",
        "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"),
    (X86_64, "elfiamcu",
        "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f128:32-n8:16:32:64-a:0:32-S32"),
    (X86_64, ANY, "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"),
    (X86, "windows-gnu windows-itanium windows-cygnus",
        "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:32-n8:16:32-a:0:32-S32"),
    (X86, "windows win32",
        "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32-a:0:32-S32"),
    (X86, APPLE, "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i128:128-f64:32:64-f80:128-n8:16:32-S128"),
    (X86, "elfiamcu",
        "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:32-f64:32-f128:32-n8:16:32-a:0:32-S32"),
    (X86, ANY, "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i128:128-f64:32:64-f80:32-n8:16:32-S128"),
    ("arm64_32 aarch64_32", MACH_O,
        "e-m:o-p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-n32:64-S128-Fn32"),
    ("arm64_32 aarch64_32", COFF,
        "e-m:w-p270:32:32-p271:32:32-p272:64:64-p:64:64-i32:32-i64:64-i128:128-n32:64-S128-Fn32"),
    ("arm64_32 aarch64_32", "gnu_ilp32",
        "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-\
        Fn32"),
    ("arm64_32 aarch64_32", ANY,
        "e-m:e-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"),
    ("aarch64_be", "gnu_ilp32",
        "E-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-\
        Fn32"),
    ("aarch64_be", ANY,
        "E-m:e-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"),
    ("aarch64 arm64 arm64e arm64ec", "elf",
        "e-m:e-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"),
    ("aarch64 arm64 arm64e arm64ec", MACH_O,
        "e-m:o-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-n32:64-S128-Fn32"),
    ("aarch64 arm64 arm64e arm64ec", COFF,
        "e-m:w-p270:32:32-p271:32:32-p272:64:64-p:64:64-i32:32-i64:64-i128:128-n32:64-S128-Fn32"),
    ("aarch64 arm64 arm64e arm64ec", "gnu_ilp32",
        "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-\
        Fn32"),
    ("aarch64 arm64 arm64e arm64ec", ANY,
        "e-m:e-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"),
    (ARM_BIG_ENDIAN, "eabi", "E-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64"),
    (ARM_BIG_ENDIAN, "netbsd", "E-m:e-p:32:32-Fi8-f64:32:64-v64:32:64-v128:32:128-a:0:32-n32-S32"),
    (ARM_BIG_ENDIAN, ANY, "E-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64"),
    (ARM_MICROCONTROLLERS, "eabi", "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64"),
    (ARM_MICROCONTROLLERS, "netbsd", "e-m:e-p:32:32-Fi8-f64:32:64-v64:32:64-v128:32:128-a:0:32-n32-S32"),
    (ARM_MICROCONTROLLERS, ANY, "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64"),
    ("armv7k thumbv7k", "eabi", "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64"),
    ("armv7k thumbv7k", APPLE, "e-m:o-p:32:32-Fi8-i64:64-a:0:32-n32-S128"),
    ("armv7k thumbv7k", "netbsd", "e-m:e-p:32:32-Fi8-f64:32:64-v64:32:64-v128:32:128-a:0:32-n32-S32"),
    ("armv7k thumbv7k", ANY, "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64"),
    ("arm armv* thumb thumbv* xscale", "eabi", "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64"),
    ("arm armv* thumb thumbv* xscale", APPLE,
        "e-m:o-p:32:32-Fi8-f64:32:64-v64:32:64-v128:32:128-a:0:32-n32-S32"),
    ("arm armv* thumb thumbv* xscale", "netbsd",
        "e-m:e-p:32:32-Fi8-f64:32:64-v64:32:64-v128:32:128-a:0:32-n32-S32"),
    ("arm armv* thumb thumbv* xscale", ANY, "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64"),
    ("wasm32", "emscripten", "e-m:e-p:32:32-p10:8:8-p20:8:8-i64:64-i128:128-f128:64-n32:64-S128-ni:1:10:20"),
    ("wasm32", ANY, "e-m:e-p:32:32-p10:8:8-p20:8:8-i64:64-i128:128-n32:64-S128-ni:1:10:20"),
    ("wasm64", "emscripten", "e-m:e-p:64:64-p10:8:8-p20:8:8-i64:64-i128:128-f128:64-n32:64-S128-ni:1:10:20"),
    ("wasm64", ANY, "e-m:e-p:64:64-p10:8:8-p20:8:8-i64:64-i128:128-n32:64-S128-ni:1:10:20"),
    ("mips64*el mipsn32*el mipsisa64r6el", "gnuabin32 muslabin32",
        "e-m:e-p:32:32-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128"),
    ("mips64*el mipsn32*el mipsisa64r6el", ANY, "e-m:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128"),
    ("mips64* mipsn32* mipsisa64r6", "gnuabin32 muslabin32",
        "E-m:e-p:32:32-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128"),
    ("mips64* mipsn32* mipsisa64r6", ANY, "E-m:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128"),
    ("xtensa", ANY, "e-m:e-p:32:32-i8:8:32-i16:16:32-i64:64-n32"),
    ("mips*el", ANY, "e-m:m-p:32:32-i8:8:32-i16:16:32-i64:64-n32-S64"),
    ("mips*", ANY, "E-m:m-p:32:32-i8:8:32-i16:16:32-i64:64-n32-S64"),
    ("riscv32 loongarch32", ANY, "e-m:e-p:32:32-i64:64-n32-S128"),
    ("riscv32be", ANY, "E-m:e-p:32:32-i64:64-n32-S128"),
    ("riscv64 loongarch64 bpf bpfel bpf_le", ANY, "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"),
    ("riscv64be bpfeb bpf_be", ANY, "E-m:e-p:64:64-i64:64-i128:128-n32:64-S128"),
    ("powerpc64le ppc64le", "linux", "e-m:e-Fn32-i64:64-i128:128-n32:64-S128-v256:256:256-v512:512:512"),
    ("powerpc64le ppc64le", "aix",
        "e-m:e-Fi64-i64:64-i128:128-n32:64-f64:32:64-S128-v256:256:256-v512:512:512"),
    ("powerpc64le ppc64le", "lv2", "e-m:e-p:32:32-Fn32-i64:64-i128:128-n32:64"),
    ("powerpc64le ppc64le", ANY, "e-m:e-Fn32-i64:64-i128:128-n32:64"),
    ("powerpc64 ppc64 ppu", "linux-musl",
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
    ("spirv64*", "amdhsa",
        "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n32:64-\
        S32-G1-P4-A0"),
    ("spirv64*", "intel",
        "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-\
        n8:16:32:64-G1-P9-A0"),
    ("spirv64*", ANY,
        "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-\
        n8:16:32:64-G1"),
    ("spirv32*", ANY,
        "e-p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-\
        n8:16:32:64-G1"),
    ("spirv*", ANY,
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
const ARM_BIG_ENDIAN: &str = "armeb* armv*eb thumbeb* thumbv*eb xscaleeb";
const ARM_MICROCONTROLLERS: &str = "armv*m armv*m.* thumbv*m thumbv*m.*";

/// In place of systems, this matches every triple.
const ANY: &str = "";
const APPLE: &str = "darwin macos ios tvos watchos xros bridgeos driverkit";
/// The systems whose object format is Mach-O, and the suffix that asks for it on any other.
const MACH_O: &str = "darwin macos ios tvos watchos xros bridgeos driverkit macho";
/// The systems whose object format is COFF, unless the triple ends in `-elf`.
const COFF: &str = "windows win32 uefi";

/// The layout of a triple's row, whose mangling may be wrong. As in LLVM, it is empty where the
/// architecture is not known.
pub(super) fn layout_string(triple: &str) -> &'static str {
    let architecture = triple.split('-').next().unwrap_or(triple);
    let row = LAYOUTS.iter().find(|(architectures, systems, _)| {
        architectures
            .split(' ')
            .any(|pattern| matches_glob(pattern, architecture))
            && has_system(triple, systems)
    });
    row.map_or("", |(_, _, layout)| layout)
}

/// Whether LLVM knows the triple's architecture.
pub(crate) fn is_known(triple: &str) -> bool {
    !layout_string(triple).is_empty()
}

/// The layout as clang writes it, with the mangling of the triple's object format.
pub(super) fn full_layout(triple: &str) -> String {
    let is_32_bit_x86 = X86.split(' ').any(|name| triple.starts_with(name));
    let mangling = if triple.ends_with("-elf") {
        "m:e"
    } else if has_system(triple, MACH_O) {
        "m:o"
    } else if !has_system(triple, COFF) {
        "m:e"
    } else if is_32_bit_x86 {
        "m:x"
    } else {
        "m:w"
    };
    layout_string(triple).replace("m:e", mangling)
}

/// The names of the architectures, each up to its first `*`, for suggesting a spelling.
pub(super) fn architectures() -> impl Iterator<Item = &'static str> {
    let patterns = LAYOUTS.iter().flat_map(|(names, _, _)| names.split(' '));
    patterns.filter_map(|pattern| pattern.split('*').next())
}

/// Whether one of `systems` comes just after a dash of the triple.
fn has_system(triple: &str, systems: &str) -> bool {
    let mut part_starts = triple.match_indices('-').map(|(dash, _)| dash + 1);
    let starts_system = |start| systems.split(' ').any(|it| triple[start..].starts_with(it));
    systems == ANY || part_starts.any(starts_system)
}

/// Whether `name` is `pattern`, in which `*` stands for any text, even none.
fn matches_glob(pattern: &str, name: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let Some(tail) = name.strip_prefix(prefix) else {
        return false;
    };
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
