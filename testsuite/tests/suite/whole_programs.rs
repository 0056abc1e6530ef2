//! From the builder to an executable: targets, debug info and the backend.

use std::path::Path;
use std::process::Command;

use irpipe::prelude::*;
use irpipe::{Backend, DebugInfo, Encoding, Field, NodeKind};

use crate::support::{binaries, root, run};

#[test]
fn a_target_is_checked_and_completed() {
    let triple_for = |triple: &str| {
        let mut module = Module::new();
        match module.set_target(triple) {
            Ok(()) => module.triple().unwrap().to_string(),
            Err(error) => error.helps()[0].clone(),
        }
    };
    assert_eq!(triple_for("x86_64-linux-gnu"), "x86_64-unknown-linux-gnu");
    assert_eq!(triple_for("x86_64-w64-mingw32"), "x86_64-w64-windows-gnu");
    assert_eq!(
        triple_for("thumbv7em-none-eabi"),
        "thumbv7em-unknown-none-eabi"
    );
    assert_eq!(
        triple_for("arm64-apple-macosx14.0"),
        "arm64-apple-macosx14.0"
    );
    assert_eq!(
        triple_for("x86-64-linux-gnu"),
        "write the architecture as `x86_64`"
    );
    assert_eq!(triple_for("x86_64-linxu-gnu"), "write `linux`");
    assert_eq!(triple_for("x86_64-pc-windows-mscv"), "write `msvc`");
}

#[test]
#[ignore = "needs clang 22"]
fn a_target_has_the_layout_that_clang_writes() {
    const TRIPLES: &str = "x86_64-linux-gnu x86_64-linux-gnux32 x86_64-apple-macosx x86_64-pc-windows-msvc \
        x86_64-w64-mingw32 x86_64-unknown-uefi x86_64-unknown-freebsd i686-linux-gnu i686-pc-windows-msvc \
        i686-w64-mingw32 i386-apple-darwin aarch64-linux-android21 aarch64_be-linux-gnu arm64-apple-ios \
        arm64_32-apple-watchos aarch64-pc-windows-msvc armv7-linux-gnueabihf thumbv7em-none-eabi \
        thumbv7-pc-windows-msvc armv7-apple-ios riscv32-unknown-elf riscv64-linux-gnu wasm32-wasip1 \
        wasm32-unknown-emscripten wasm64-unknown-unknown powerpc64le-linux-gnu powerpc64-linux-gnu \
        powerpc64-linux-musl powerpc64-unknown-freebsd powerpc-linux-gnu powerpc64-ibm-aix s390x-linux-gnu \
        loongarch64-linux-gnu mips-linux-gnu mips64el-linux-gnuabi64 sparcv9-linux-gnu nvptx64-nvidia-cuda \
        amdgcn-amd-amdhsa avr bpfel msp430 hexagon m68k-linux-gnu xtensa";
    let layout = |ir: &str| {
        ir.lines()
            .find(|line| line.starts_with("target datalayout"))
            .map(str::to_owned)
    };
    for triple in TRIPLES.split(' ') {
        let mut clang = Command::new("clang-22");
        clang.args([
            "-target",
            triple,
            "-nogpulib",
            "-S",
            "-emit-llvm",
            "-xc",
            "-",
            "-o",
            "-",
        ]);
        let mut module = Module::new();
        module.set_target(triple).unwrap();
        assert_eq!(
            layout(&module.to_string()),
            layout(&run(&mut clang, "").success()),
            "{triple}"
        );
    }
}

/// A program with one of each thing that can be described. It exits with 7.
fn described_program() -> Result<Module> {
    let mut module = Module::new();
    module.set_host_target()?;
    let unit = module.add_compile_unit("DW_LANG_C", "test", "demo.toy", ".")?;
    let debug = DebugInfo::new(&module, unit)?;
    let main = module.declare_function("main", Type::I32, &[Type::I32])?;
    let mut f = module.define(main)?;

    let int = debug.basic_type("int", Type::I32, Encoding::Signed)?;
    let colour = debug.enum_type("colour", 1, int, &[("red", 0), ("green", 1)])?;
    let pair = debug.typedef("pair", 2, debug.array_type(int, 2)?)?;
    let layout = module.struct_type(&[Type::I32, module.array_type(Type::I32, 2)?, Type::PTR])?;
    let node = debug.struct_type("node", 3, layout)?;
    let link = debug.pointer_type(Some(node))?;
    debug.set_members(node, &[("colour", colour), ("sizes", pair), ("next", link)])?;

    let ring = module.declare(&GlobalInfo::variable("ring", layout))?;
    debug.global(ring, "ring", 4, node)?;
    let number = |value| module.int(Type::I32, value);
    let sizes = module.aggregate(module.array_type(Type::I32, 2)?, &[number(3), number(4)])?;
    module.set_initializer(
        ring,
        module.aggregate(layout, &[number(1), sizes, ring.into()])?,
    )?;

    let scope = debug.function(main, "main", 5, Some(int), &[int])?;
    let inner = debug.block(scope, 6, 3)?;
    let entry = f.add_block("entry");
    let variables = [
        (debug.parameter(scope, 0, "count", 5, int)?, f.argument(0)),
        (debug.local(inner, "status", 6, int)?, number(7)),
    ];
    f.set_current_location(Some(debug.location(inner, 6, 5)?))?;
    for (variable, value) in variables {
        let slot = f.entry_alloca(Type::I32, "")?;
        f.at_end(entry).store(value, slot)?;
        f.at_end(entry).declare_variable(slot, variable)?;
    }
    f.set_current_location(Some(debug.location(inner, 7, 5)?))?;
    f.at_end(entry).ret(number(7))?;
    assert_eq!(f.finish()?, []);
    drop(debug);
    Ok(module)
}

#[test]
fn what_is_described_while_a_function_is_open_survives_every_copy() -> Result<()> {
    let module = described_program()?;
    assert_eq!([module.verify(), module.lint()].concat(), []);
    let text = module.to_string();
    assert!(
        text.contains("name: \"next\"") && text.contains("offset: 128"),
        "{text}"
    );
    assert_eq!(module.clone().to_string(), text);
    let (reread, _) = Module::from_bitcode(&module.to_bitcode()?.0)?;
    assert_eq!([reread.verify(), reread.lint()].concat(), []);
    assert!(reread.to_string().contains("name: \"next\""));
    Ok(())
}

#[test]
fn a_description_that_does_not_fit_is_refused_at_its_line() -> Result<()> {
    let mut module = Module::new();
    let unit = module.add_compile_unit("DW_LANG_C", "test", "demo.toy", ".")?;
    let debug = DebugInfo::new(&module, unit)?;
    let int = debug.basic_type("int", Type::I32, Encoding::Signed)?;
    let boxed = debug.struct_type("box", 1, module.struct_type(&[Type::I64])?)?;
    let wide = module.declare(&GlobalInfo::variable("wide", Type::I64))?;
    module.set_initializer(wide, module.int(Type::I64, 1))?;
    let errors = [
        debug.set_members(boxed, &[("content", int)]),
        debug.set_members(boxed, &[]),
        debug.set_members(int, &[]),
        debug.global(wide, "wide", 1, int),
        debug.function(wide, "wide", 1, None, &[]).map(drop),
        debug
            .struct_type("late", 1, module.named_struct("late"))
            .map(drop),
        module.set_initializer(wide, module.int(Type::I64, 2)),
        module.complete_node(int.into(), &[]),
    ];
    let messages = errors.map(|outcome| {
        let error = outcome.unwrap_err();
        assert_eq!(error.caller().unwrap().file(), file!());
        error.message().to_owned()
    });
    insta::assert_snapshot!(messages.join("\n"));
    Ok(())
}

#[test]
fn a_completed_node_can_be_changed_again() -> Result<()> {
    let mut module = Module::new();
    let node = module.distinct_node(NodeKind::Subprogram, &[])?;
    module.complete_node(node, &[(Field::Line, 1.into())])?;
    module.set_field(node, Field::ScopeLine, Some(2.into()))?;
    let read = |field| module.as_node(node).unwrap().int(field);
    assert_eq!(
        [Field::Line, Field::ScopeLine].map(read),
        [Some(1), Some(2)]
    );
    Ok(())
}

#[test]
fn a_call_repeats_how_its_callee_takes_arguments() -> Result<()> {
    let module: Module =
        "declare zeroext i1 @g(ptr noundef byval(i64) align 8, ptr align 4)".parse()?;
    let mut f = module.define(module.declare_function("f", Type::I1, &[Type::PTR])?)?;
    let entry = f.add_block("entry");
    let pointer = f.argument(0);
    let result = f
        .at_end(entry)
        .call(module.find_global("g").unwrap(), &[pointer, pointer])?;
    f.at_end(entry).ret(result)?;
    assert!(
        f.to_string()
            .contains("call zeroext i1 @g(ptr byval(i64) align 8 %0, ptr %0)")
    );
    assert_eq!(f.finish()?, []);
    Ok(())
}

fn tally(program: &Path, executable: &Path) -> Command {
    let mut command = Command::new(binaries().join("examples/tally"));
    command.args([program, executable]);
    command
}

#[test]
fn without_a_compiler_the_error_says_what_to_install() {
    let folder = tempfile::tempdir().unwrap();
    let program = root().join("testsuite/examples/tally/list.tally");
    let mut command = tally(&program, &folder.path().join("list"));
    let message = run(command.env("PATH", folder.path()), "").failure(1);
    assert!(
        message.contains("found no `clang` or `llc`") && message.contains("install clang 22"),
        "{message}"
    );
}

/// What gdb prints for `commands`, with the program stopped at `line`.
fn debug_at(executable: &Path, line: u32, commands: &[&str]) -> String {
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch", "-ex", "set print address off"]);
    gdb.args(["-ex", &format!("break {line}"), "-ex", "run"]);
    for command in commands {
        gdb.args(["-ex", command]);
    }
    let output = run(gdb.arg(executable), "").success();
    let values = output
        .lines()
        .filter_map(|line| line.strip_prefix('$')?.split_once(" = "));
    Vec::from_iter(values.map(|parts| parts.1)).join("\n")
}

#[test]
#[ignore = "needs clang and gdb"]
fn gdb_prints_the_linked_struct_of_the_tutorial() {
    let folder = tempfile::tempdir().unwrap();
    let executable = folder.path().join("list");
    let program = root().join("testsuite/examples/tally/list.tally");
    assert_eq!(run(&mut tally(&program, &executable), "").stderr, "");
    assert_eq!(run(&mut Command::new(&executable), "").success(), "4\n");
    assert_eq!(
        debug_at(
            &executable,
            11,
            &[
                "print *head",
                "print head->next->value",
                "print *second->next"
            ]
        ),
        "{value = 9, next = }\n4\n{value = 1, next = }"
    );
}

#[test]
#[ignore = "needs LLVM 22, clang and gdb"]
fn clang_and_llc_each_make_a_program_that_gdb_understands() -> Result<()> {
    let module = described_program()?;
    let folder = tempfile::tempdir().unwrap();
    for program in ["clang-22", "llc-22"] {
        let executable = folder.path().join(program);
        Backend::default()
            .program(program)
            .write_executable(&module, &executable)?;
        assert_eq!(run(&mut Command::new(&executable), "").status, 7);
        assert_eq!(
            debug_at(
                &executable,
                7,
                &["print *ring.next", "print count + status", "print main"]
            ),
            "{colour = green, sizes = {3, 4}, next = <ring>}\n8\n{int (int)} <main>"
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs LLVM 22 and clang"]
fn an_object_file_links_and_a_missing_one_is_named() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let [object, executable] = ["five.o", "five"].map(|name| folder.path().join(name));
    let library: Module = "define i32 @five() {\n  ret i32 5\n}".parse()?;
    let main: Module =
        "declare i32 @five()\ndefine i32 @main() {\n  %n = call i32 @five()\n  ret i32 %n\n}"
            .parse()?;
    for backend in [Backend::default(), Backend::default().program("llc-22")] {
        let error = backend.write_executable(&main, &executable).unwrap_err();
        assert!(
            error.notes()[0].contains("five") && error.helps()[0].contains("Backend::link"),
            "{error}"
        );
        backend.write_object(&library, &object)?;
        backend
            .optimize(2)
            .link(&object)
            .write_executable(&main, &executable)?;
        assert_eq!(run(&mut Command::new(&executable), "").status, 5);
    }
    Ok(())
}
