//! The layouts that LLVM 22 infers from target triples, without the parts that change no size or alignment.

/// Rows of (architectures, systems, layout). The first row that matches counts.
///
/// The first part of the triple must be one of the architectures, in which `*` stands for any letters.
/// One of the systems must start a later part, or a run of them.
#[rustfmt::skip]
const LAYOUTS: &[(&str, &str, &str)] = &[
    (X86_64, "gnux32 muslx32", "p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128"),
    (X86_64, "elfiamcu", "p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f128:32-a:0:32"),
    (X86_64, ANY, "p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128"),
    (X86, "windows-gnu windows-itanium windows-cygnus",
        "p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:32-a:0:32"),
    (X86, "windows win32",
        "p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-a:0:32"),
    (X86, APPLE, "p:32:32-p270:32:32-p271:32:32-p272:64:64-i128:128-f64:32:64-f80:128"),
    (X86, "elfiamcu", "p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:32-f64:32-f128:32-a:0:32"),
    (X86, ANY, "p:32:32-p270:32:32-p271:32:32-p272:64:64-i128:128-f64:32:64-f80:32"),
    ("arm64_32 aarch64_32", MACH_O, "p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128"),
    ("arm64_32 aarch64_32", COFF,
        "p270:32:32-p271:32:32-p272:64:64-p:64:64-i32:32-i64:64-i128:128"),
    ("arm64_32 aarch64_32", "gnu_ilp32",
        "p:32:32-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128"),
    ("arm64_32 aarch64_32", ANY,
        "p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128"),
    ("aarch64_be", "gnu_ilp32",
        "E-p:32:32-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128"),
    ("aarch64_be", ANY, "E-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128"),
    ("aarch64 arm64 arm64e arm64ec", MACH_O, "p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128"),
    ("aarch64 arm64 arm64e arm64ec", COFF,
        "p270:32:32-p271:32:32-p272:64:64-p:64:64-i32:32-i64:64-i128:128"),
    ("aarch64 arm64 arm64e arm64ec", "gnu_ilp32",
        "p:32:32-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128"),
    ("aarch64 arm64 arm64e arm64ec", ANY,
        "p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128"),
    (ARM_BIG_ENDIAN, "eabi", "E-p:32:32-i64:64-v128:64:128-a:0:32"),
    (ARM_BIG_ENDIAN, "netbsd", "E-p:32:32-f64:32:64-v64:32:64-v128:32:128-a:0:32"),
    (ARM_BIG_ENDIAN, ANY, "E-p:32:32-i64:64-v128:64:128-a:0:32"),
    (ARM_MICROCONTROLLERS, "eabi", "p:32:32-i64:64-v128:64:128-a:0:32"),
    (ARM_MICROCONTROLLERS, "netbsd", "p:32:32-f64:32:64-v64:32:64-v128:32:128-a:0:32"),
    (ARM_MICROCONTROLLERS, ANY, "p:32:32-i64:64-v128:64:128-a:0:32"),
    ("armv7k thumbv7k", "eabi", "p:32:32-i64:64-v128:64:128-a:0:32"),
    ("armv7k thumbv7k", APPLE, "p:32:32-i64:64-a:0:32"),
    ("armv7k thumbv7k", "netbsd", "p:32:32-f64:32:64-v64:32:64-v128:32:128-a:0:32"),
    ("armv7k thumbv7k", ANY, "p:32:32-i64:64-v128:64:128-a:0:32"),
    ("arm armv* thumb thumbv* xscale", "eabi", "p:32:32-i64:64-v128:64:128-a:0:32"),
    ("arm armv* thumb thumbv* xscale", APPLE, "p:32:32-f64:32:64-v64:32:64-v128:32:128-a:0:32"),
    ("arm armv* thumb thumbv* xscale", "netbsd", "p:32:32-f64:32:64-v64:32:64-v128:32:128-a:0:32"),
    ("arm armv* thumb thumbv* xscale", ANY, "p:32:32-i64:64-v128:64:128-a:0:32"),
    ("wasm32", "emscripten", "p:32:32-p10:8:8-p20:8:8-i64:64-i128:128-f128:64-ni:1:10:20"),
    ("wasm32", ANY, "p:32:32-p10:8:8-p20:8:8-i64:64-i128:128-ni:1:10:20"),
    ("wasm64", "emscripten", "p:64:64-p10:8:8-p20:8:8-i64:64-i128:128-f128:64-ni:1:10:20"),
    ("wasm64", ANY, "p:64:64-p10:8:8-p20:8:8-i64:64-i128:128-ni:1:10:20"),
    ("mips64*el mipsn32*el mipsisa64r6el", "gnuabin32 muslabin32",
        "p:32:32-i8:8:32-i16:16:32-i64:64-i128:128"),
    ("mips64*el mipsn32*el mipsisa64r6el", ANY, "i8:8:32-i16:16:32-i64:64-i128:128"),
    ("mips64* mipsn32* mipsisa64r6", "gnuabin32 muslabin32",
        "E-p:32:32-i8:8:32-i16:16:32-i64:64-i128:128"),
    ("mips64* mipsn32* mipsisa64r6", ANY, "E-i8:8:32-i16:16:32-i64:64-i128:128"),
    ("mips*el xtensa", ANY, "p:32:32-i8:8:32-i16:16:32-i64:64"),
    ("mips*", ANY, "E-p:32:32-i8:8:32-i16:16:32-i64:64"),
    ("riscv32 loongarch32", ANY, "p:32:32-i64:64"),
    ("riscv32be", ANY, "E-p:32:32-i64:64"),
    ("riscv64 loongarch64 bpf bpfel bpf_le", ANY, "p:64:64-i64:64-i128:128"),
    ("riscv64be bpfeb bpf_be", ANY, "E-p:64:64-i64:64-i128:128"),
    ("powerpc64le ppc64le", "linux", "i64:64-i128:128-v256:256:256-v512:512:512"),
    ("powerpc64le ppc64le", "aix", "i64:64-i128:128-f64:32:64-v256:256:256-v512:512:512"),
    ("powerpc64le ppc64le", "lv2", "p:32:32-i64:64-i128:128"),
    ("powerpc64le ppc64le", ANY, "i64:64-i128:128"),
    ("powerpc64 ppc64 ppu", "linux", "E-i64:64-i128:128-v256:256:256-v512:512:512"),
    ("powerpc64 ppc64 ppu", "aix", "E-i64:64-i128:128-f64:32:64-v256:256:256-v512:512:512"),
    ("powerpc64 ppc64 ppu", "lv2", "E-p:32:32-i64:64-i128:128"),
    ("powerpc64 ppc64 ppu", ANY, "E-i64:64-i128:128"),
    ("powerpcle ppcle ppc32le", "aix", "p:32:32-i64:64-f64:32:64"),
    ("powerpcle ppcle ppc32le", ANY, "p:32:32-i64:64"),
    ("powerpc powerpcspe ppc ppc32", "aix", "E-p:32:32-i64:64-f64:32:64"),
    ("powerpc powerpcspe ppc ppc32", ANY, "E-p:32:32-i64:64"),
    ("s390x systemz", "zos", "E-p1:32:32-i1:8:16-i8:8:16-i64:64-f128:64-v128:64-a:8:16"),
    ("s390x systemz", ANY, "E-i1:8:16-i8:8:16-i64:64-f128:64-v128:64-a:8:16"),
    ("spirv64*", "amdhsa",
        "i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1-P4-A0"),
    ("spirv64*", "intel",
        "i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1-P9-A0"),
    ("spirv64*", ANY,
        "i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1"),
    ("spirv32*", ANY,
        "p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-\
        v1024:1024-G1"),
    ("spirv*", ANY,
        "i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G10"),
    ("sparcv9 sparc64", ANY, "E-i64:64-i128:128"),
    ("sparc", ANY, "E-p:32:32-i64:64-i128:128-f128:64"),
    ("sparcel", ANY, "p:32:32-i64:64-i128:128-f128:64"),
    ("nvptx", ANY, "p:32:32-p6:32:32-p7:32:32-i64:64-i128:128-i256:256-v16:16-v32:32"),
    ("nvptx64", ANY, "p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32"),
    ("amdgcn", ANY,
        "p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-\
        p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-\
        v192:256-v256:256-v512:512-v1024:1024-v2048:2048-A5-G1-ni:7:8:9"),
    ("r600", ANY, "p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-\
        v1024:1024-v2048:2048-A5-G1"),
    ("hexagon", ANY,
        "p:32:32:32-a:0-i64:64:64-i32:32:32-i16:16:16-i1:8:8-f32:32:32-f64:64:64-v32:32:32-\
        v64:64:64-v512:512:512-v1024:1024:1024-v2048:2048:2048"),
    ("avr", ANY, "P1-p:16:8-i8:8-i16:8-i32:8-i64:8-f32:8-f64:8-a:8"),
    ("msp430", ANY, "p:16:16-i32:16-i64:16-f32:16-f64:16-a:8"),
    ("m68k", ANY, "E-p:32:16:32-i8:8:8-i16:16:16-i32:16:32-a:0:16"),
    ("csky", ANY, "p:32:32-i64:32:32-f64:32:32-v64:32:32-v128:32:32-a:0:32"),
    ("arc", ANY, "p:32:32-i1:8:32-i8:8:32-i16:16:32-i64:32-f64:32-a:0:32"),
    ("dxil dxilv*", ANY, "p:32:32-i1:32-i64:64-v48:16:16-v96:32:32-v192:64:64"),
    ("spir spir64", ANY,
        "i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1"),
    ("lanai", ANY, "E-p:32:32-i64:64-a:0:32"),
    ("xcore", ANY, "p:32:32-i1:8:32-i8:8:32-i16:16:32-i64:32-f64:32-a:0:32"),
    ("ve", ANY, "i64:64-v64:64:64-v128:64:64-v256:64:64-v512:64:64-v1024:64:64-v2048:64:64-\
        v4096:64:64-v8192:64:64-v16384:64:64"),
];

const X86_64: &str = "x86_64 x86_64h amd64";
const X86: &str = "i386 i486 i586 i686 i786 i886 i986";
const ARM_BIG_ENDIAN: &str = "armeb* armv*eb thumbeb* thumbv*eb xscaleeb";
const ARM_MICROCONTROLLERS: &str = "armv*m armv*m.* thumbv*m thumbv*m.*";

const ANY: &str = "";
const APPLE: &str = "darwin macos ios tvos watchos xros bridgeos driverkit";
const MACH_O: &str = "darwin macos ios tvos watchos xros bridgeos driverkit macho";
const COFF: &str = "windows win32 uefi";

/// The layout string for a triple. As in LLVM, it is empty where the architecture is not known.
pub(super) fn layout_string(triple: &str) -> &'static str {
    let architecture = triple.split('-').next().unwrap_or(triple);
    let has_system = |system: &str| {
        let mut part_starts = triple.match_indices('-').map(|(dash, _)| dash + 1);
        system == ANY || part_starts.any(|start| triple[start..].starts_with(system))
    };
    let row = LAYOUTS.iter().find(|(architectures, systems, _)| {
        architectures
            .split(' ')
            .any(|pattern| matches(pattern, architecture))
            && systems.split(' ').any(has_system)
    });
    row.map_or("", |(_, _, layout)| layout)
}

/// Whether `name` is `pattern`, in which `*` stands for any letters.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let Some(tail) = name.strip_prefix(prefix) else {
        return false;
    };
    (0..=tail.len())
        .filter_map(|skipped| tail.get(skipped..))
        .any(|tail| matches(rest, tail))
}

#[test]
fn every_layout_parses() {
    for (_, _, layout) in LAYOUTS {
        assert_eq!(super::DataLayout::parse(layout).err(), None);
    }
}
