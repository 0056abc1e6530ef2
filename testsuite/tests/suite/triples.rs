//! The data layout of a module that states only its triple.

use std::process::Command;

use irpipe::{Code, DataLayout, Module, Source, Type};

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
        mips64el-unknown-linux-gnuabin32 wasm32-unknown-emscripten spirv64-amd-amdhsa aarch64-pc-windows-elf \
        armv7-apple-none-macho armv7-unknown-linux-macho armv7-apple-ios-eabi armv7-apple-ios-eabihf \
        armv7-apple-ios-elf armebv7-apple-ios armebv7-unknown-linux-macho armv7k-pc-windows-macho \
        armv7-unknown-netbsd-gnueabi armv7-netbsd aarch64_be-apple-none-macho aarch64_be-apple-darwin \
        aarch64-unknown-linux-coff arm64_32-apple-ios-elf riscv64-apple-none-macho riscv64-apple-darwin \
        i686-windows-msvc i686-pc-windows-coreclr x86_64-linux-gnux32 powerpc64-unknown-linux-musl";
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

/// The offset of an `i128` that follows an `i64`.
fn offset_of_wide_field(module: &Module) -> Option<u64> {
    let pair = module.struct_type(&[Type::I64, Type::int(128)]).unwrap();
    module.field_offset(pair, 1)
}

#[test]
fn a_triple_has_the_layout_of_the_modules_release() {
    for (triple, first_release) in [
        ("x86_64-unknown-linux-gnu", 18),
        ("wasm32-unknown-wasi", 20),
    ] {
        let text = format!("target triple = \"{triple}\"\n!llvm.ident = !{{!0}}\n");
        for (release, offset) in [(first_release - 1, 8), (first_release, 16)] {
            let text = format!("{text}!0 = !{{!\"clang version {release}.1.0\"}}");
            let mut module: Module = text.parse().unwrap();
            assert_eq!(offset_of_wide_field(&module), Some(offset));
            let (again, _) = Module::from_bitcode(&module.to_bitcode().unwrap().0).unwrap();
            assert_eq!(offset_of_wide_field(&again), Some(offset));
            module.set_release(22);
            assert_eq!(offset_of_wide_field(&module), Some(16));
        }
    }
}

#[test]
#[ignore = "needs LLVM 15 and 19"]
fn earlier_releases_have_the_layouts_of_their_code_generators() {
    const TRIPLES: &str = "x86_64-pc-linux i686-pc-windows-msvc aarch64-unknown-linux mips64-unknown-linux \
        powerpc-ibm-aix powerpc64le-unknown-linux sparcv9-sun-solaris s390x-ibm-linux s390x-ibm-zos \
        wasm32-unknown-wasi nvptx-nvidia-cuda nvptx64-nvidia-cuda amdgcn-amd-amdhsa riscv64-unknown-linux";
    for release in [15, 19] {
        for triple in TRIPLES.split(' ') {
            let text = format!("target triple = \"{triple}\"");
            let mut llc = Command::new(format!("llc-{release}"));
            let printed = run(llc.arg("-stop-after=pre-isel-intrinsic-lowering"), &text).success();
            let stated = printed.split("datalayout = \"").nth(1).unwrap();
            let expected = DataLayout::parse(stated.split('"').next().unwrap()).unwrap();
            let mut module: Module = text.parse().unwrap();
            module.set_release(release);
            assert_eq!(*module.data_layout(), expected, "{triple} in {release}");
        }
    }
}

#[test]
fn a_name_that_only_starts_like_an_architecture_is_unknown() {
    for triple in [
        "armvx-none-eabi",
        "mipsy-unknown-linux",
        "spirvy-unknown-unknown",
    ] {
        assert!(Module::new().set_target(triple).is_err(), "{triple}");
    }
}

#[test]
fn a_layout_is_read_as_strictly_as_by_the_modules_release() {
    for layout in [
        "e-S0",
        "ee",
        "a:0:0",
        "i8:16",
        "p:32:32:32:64",
        "f32:32:32:32",
    ] {
        let source = Source::new("old.ll", format!("target datalayout = \"{layout}\""));
        let errors = Module::parse(source.clone(), Some(22)).unwrap_err();
        assert_eq!(errors[0].code(), Code::InvalidDataLayout);

        let (mut module, _) = Module::parse(source, Some(15)).unwrap();
        let (again, _) = Module::from_bitcode(&module.to_bitcode().unwrap().0).unwrap();
        assert_eq!(again.data_layout(), module.data_layout());
        module.set_release(22);
        let error = Module::from_bitcode(&module.to_bitcode().unwrap().0).unwrap_err();
        assert_eq!(error.code(), Code::InvalidDataLayout);
    }
}
