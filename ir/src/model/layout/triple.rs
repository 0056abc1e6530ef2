//! The layouts that target triples imply, without the parts that change no size or alignment.

/// Rows of (architecture prefixes, words of which the triple must have one, layout). The first match wins, so
/// a longer prefix comes before a shorter one and a system before the row for any system.
const LAYOUTS: &[(&str, &str, &str)] = &[
    (
        "x86_64 amd64",
        "",
        "p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128",
    ),
    (
        X86,
        "windows-gnu mingw cygwin",
        "p:32:32-p272:64:64-i64:64-i128:128-f80:32-a:0:32",
    ),
    (
        X86,
        "windows win32",
        "p:32:32-p272:64:64-i64:64-i128:128-f80:128-a:0:32",
    ),
    (X86, APPLE, "p:32:32-p272:64:64-i128:128-f64:32:64-f80:128"),
    (X86, "", "p:32:32-p272:64:64-i128:128-f64:32:64-f80:32"),
    (
        "arm64_32 aarch64_32",
        "",
        "p:32:32-p272:64:64-i64:64-i128:128",
    ),
    (
        "aarch64_be",
        "",
        "E-p270:32:32-p271:32:32-i8:8:32-i16:16:32-i64:64-i128:128",
    ),
    (
        "aarch64 arm64",
        "darwin macos ios tvos watchos windows",
        "p270:32:32-p271:32:32-i64:64-i128:128",
    ),
    (
        "aarch64 arm64",
        "",
        "p270:32:32-p271:32:32-i8:8:32-i16:16:32-i64:64-i128:128",
    ),
    ("armeb thumbeb", "", "E-p:32:32-i64:64-v128:64:128-a:0:32"),
    (
        "arm thumb",
        APPLE,
        "p:32:32-f64:32:64-v64:32:64-v128:32:128-a:0:32",
    ),
    ("arm thumb", "", "p:32:32-i64:64-v128:64:128-a:0:32"),
    (
        "wasm32",
        "emscripten",
        "p:32:32-p10:8:8-p20:8:8-i64:64-i128:128-f128:64-ni:1:10:20",
    ),
    (
        "wasm32",
        "",
        "p:32:32-p10:8:8-p20:8:8-i64:64-i128:128-ni:1:10:20",
    ),
    ("wasm64", "", "p10:8:8-p20:8:8-i64:64-i128:128-ni:1:10:20"),
    ("mips64el", "", "i8:8:32-i16:16:32-i64:64-i128:128"),
    ("mips64", "", "E-i8:8:32-i16:16:32-i64:64-i128:128"),
    ("mipsel", "", "p:32:32-i8:8:32-i16:16:32-i64:64"),
    ("mips", "", "E-p:32:32-i8:8:32-i16:16:32-i64:64"),
    ("riscv32 loongarch32 powerpcle", "", "p:32:32-i64:64"),
    (
        "riscv64 loongarch64 powerpc64le ppc64le bpfel",
        "",
        "i64:64-i128:128",
    ),
    (
        "powerpc64 ppc64 sparcv9 sparc64 bpfeb",
        "",
        "E-i64:64-i128:128",
    ),
    ("bpf", "", "i64:64-i128:128"),
    ("powerpc ppc", "", "E-p:32:32-i64:64"),
    ("sparc", "", "E-p:32:32-i64:64-i128:128-f128:64"),
    (
        "s390x systemz",
        "",
        "E-i1:8:16-i8:8:16-i64:64-f128:64-v128:64-a:8:16",
    ),
    ("nvptx64", "", "p6:32:32-i64:64-i128:128-i256:256"),
    ("nvptx", "", "p:32:32-i64:64-i128:128-i256:256"),
    ("amdgcn", "", AMDGCN),
    ("spirv64", "", "i64:64-G1"),
    ("hexagon", "", "p:32:32-a:0-i64:64"),
    ("avr", "", "P1-p:16:8-i16:8-i32:8-i64:8-f32:8-f64:8-a:8"),
    ("msp430", "", "p:16:16-i32:16-i64:16-f32:16-f64:16-a:8"),
];
const X86: &str = "i386 i486 i586 i686";
const APPLE: &str = "darwin macos ios tvos";
const AMDGCN: &str = "p2:32:32-p3:32:32-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-\
    i64:64-A5-G1-ni:7:8:9";

/// The layout string for a triple, empty where the architecture is not known.
pub(super) fn layout_string(triple: &str) -> &'static str {
    let row = LAYOUTS.iter().find(|(architectures, systems, _)| {
        architectures
            .split(' ')
            .any(|prefix| triple.starts_with(prefix))
            && systems.split(' ').any(|system| triple.contains(system))
    });
    row.map_or("", |row| row.2)
}

#[test]
fn every_layout_parses() {
    for (_, _, layout) in LAYOUTS {
        assert_eq!(super::DataLayout::parse(layout).err(), None);
    }
}
