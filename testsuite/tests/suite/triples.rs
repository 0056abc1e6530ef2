//! The data layout of a module that states only its triple.

use std::process::Command;

use irpipe::{DataLayout, Module};

use crate::support::run;

#[test]
fn byte_order_and_pointer_width_follow_the_whole_name_of_the_architecture() {
    for (triple, is_big_endian, pointer_bits) in [
        ("armv7eb-none-eabi", true, 32),
        ("mipsisa32r6el-unknown-linux-gnu", false, 32),
        ("mipsisa64r6el-unknown-linux-gnuabi64", false, 64),
        ("mips64-unknown-linux-gnuabin32", true, 32),
        ("sparcel-unknown-linux", false, 32),
        ("ppc32le-unknown-linux", false, 32),
        ("m68k-unknown-linux", true, 32),
        ("lanai", true, 32),
        ("x86_64-unknown-linux-gnux32", false, 32),
        ("spirv32-unknown-unknown", false, 32),
        ("armadillo-unknown-linux", false, 64),
    ] {
        let layout = DataLayout::for_triple(triple);
        assert_eq!(
            (layout.is_big_endian(), layout.pointer_bits(0)),
            (is_big_endian, pointer_bits),
            "{triple}"
        );
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn every_architecture_has_the_layout_that_opt_infers() {
    const ARCHITECTURES: &str = "arm armv7eb thumbv8m.base aarch64 aarch64_be avr bpfel bpfeb csky hexagon \
        loongarch32 loongarch64 m68k mips mipsisa32r6el mips64 mipsisa64r6el msp430 ppc ppc32le ppc64 ppc64le \
        r600 amdgcn riscv32 riscv64 riscv32be riscv64be sparc sparcv9 sparcel s390x i686 x86_64 xcore xtensa \
        nvptx nvptx64 spirv spirv32 spirv64 lanai wasm32 wasm64 ve arc dxil spir spir64";
    const WITH_SYSTEMS: &str = "armv7-apple-ios armv7k-apple-watchos thumbv7m-apple-darwin armv7-unknown-netbsd \
        arm64-apple-macosx arm64_32-apple-watchos aarch64-pc-windows-msvc aarch64-unknown-linux-gnu_ilp32 \
        i686-pc-windows-msvc i686-w64-windows-gnu i386-apple-darwin i386-pc-elfiamcu x86_64-unknown-linux-gnux32 \
        powerpc-ibm-aix powerpc64-ibm-aix7.2 powerpc64le-unknown-linux-gnu s390x-ibm-zos \
        mips64el-unknown-linux-gnuabin32 wasm32-unknown-emscripten spirv64-amd-amdhsa aarch64-pc-windows-elf";
    let plain = ARCHITECTURES
        .split(' ')
        .map(|architecture| format!("{architecture}-unknown-unknown"));
    for triple in plain.chain(WITH_SYSTEMS.split(' ').map(String::from)) {
        let printed = run(
            Command::new("opt-22").arg("-S"),
            format!("target triple = \"{triple}\""),
        )
        .success();
        let stated = printed
            .lines()
            .find_map(|line| line.strip_prefix("target datalayout = "));
        let expected = DataLayout::parse(stated.unwrap_or("").trim_matches('"')).unwrap();
        assert_eq!(DataLayout::for_triple(&triple), expected, "{triple}");
    }
}

#[test]
fn the_mangling_follows_the_object_format() {
    for (triple, mangling) in [
        ("i686-pc-windows-msvc", "m:x"),
        ("i686-unknown-uefi", "m:x"),
        ("i686-pc-windows-elf", "m:e"),
        ("i686-apple-darwin", "m:o"),
        ("x86_64-unknown-uefi", "m:w"),
        ("aarch64-pc-windows-msvc", "m:w"),
        ("aarch64-pc-windows-elf", "m:e"),
    ] {
        let mut module = Module::new();
        module.set_target(triple).unwrap();
        assert!(module.to_string().contains(mangling), "{triple}: {module}");
    }
}
