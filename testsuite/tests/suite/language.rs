//! The textual language: what is read comes back as it was, in the spelling of its release.
//!
//! The files of `testsuite/language/` go through LLVM 22's reference, and are laid out as LLVM prints them.

use std::process::Command;

use irpipe::{Code, Module, Source};

use crate::support::{irpipe, root, run};

/// The text of each file of `testsuite/language/`.
pub fn samples() -> Vec<String> {
    let files = [
        "attributes",
        "constants",
        "debug-info",
        "globals",
        "instructions",
    ];
    files
        .map(|name| {
            std::fs::read_to_string(root().join(format!("testsuite/language/{name}.ll"))).unwrap()
        })
        .into()
}

/// Without comments, and with a blank or a block comment wherever there was a blank outside quotes.
fn scramble(text: &str, random: &mut fastrand::Rng) -> String {
    let mut scrambled = String::new();
    let mut is_quoted = false;
    let mut is_comment = false;
    for letter in text.chars() {
        is_quoted ^= letter == '"' && !is_comment;
        is_comment = letter != '\n' && (is_comment || letter == ';' && !is_quoted);
        match letter {
            _ if is_comment => {}
            ' ' | '\n' if !is_quoted => {
                scrambled += [
                    " ",
                    " ",
                    "\t",
                    "\n",
                    "\r\n",
                    " ; } \"\n",
                    " /* \n}\n@x = \" */ ",
                ][random.usize(..7)];
            }
            _ => scrambled.push(letter),
        }
    }
    scrambled
}

#[test]
fn the_language_is_valid_and_comes_back_byte_for_byte() {
    for text in samples() {
        let (module, warnings) =
            Module::parse(Source::new("sample.ll", text.as_str()), None).unwrap();
        assert_eq!(
            irpipe::render(warnings.iter().chain(&module.verify()), <_>::default()),
            ""
        );
        assert_eq!(module.to_string().trim_start(), text);
    }
}

#[test]
fn layout_and_comments_make_no_difference() {
    let mut random = fastrand::Rng::with_seed(0);
    for text in samples().iter().cycle().take(50) {
        let scrambled = scramble(text, &mut random);
        let module: Module = scrambled
            .parse()
            .unwrap_or_else(|error| panic!("{error}\n{scrambled}"));
        assert_eq!(module.to_string().trim_start(), text);
    }
}

/// The words of a module, without the lines in which `opt` names its input.
fn words(text: &str) -> Vec<&str> {
    text.lines()
        .filter(|line| !line.contains("<stdin>"))
        .flat_map(str::split_whitespace)
        .collect()
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_prints_the_same() {
    for text in samples() {
        let outcome = run(Command::new("opt-22").arg("-S"), &text);
        assert_eq!(outcome.stderr, "");
        assert_eq!(words(&outcome.success()), words(&text));
    }
}

/// A spelling, and the one that is printed for it.
const NORMALISED: &[(&str, &str)] = &[
    ("@g = global i8 255", "@g = global i8 -1"),
    ("@g = global i1 1", "@g = global i1 true"),
    ("@g = global i16 u0x8000", "@g = global i16 -32768"),
    (
        "@\"g\" = global double 0x3FF0000000000000",
        "@g = global double 1.000000e+00",
    ),
    ("@g = global half 1.0", "@g = global half 0xH3C00"),
    (
        "@g = default global ptr addrspace(0) null",
        "@g = global ptr null",
    ),
    (
        "@g = external global i32 (i8*)* addrspace(2)*",
        "@g = external global ptr addrspace(2)",
    ),
    ("%word = type i16 @g = global %word 1", "@g = global i16 1"),
    (
        "@g = global [2 x i8] c\"\\41\\5c\"",
        "@g = global [2 x i8] c\"A\\\\\"",
    ),
    ("declare external ccc void @f()", "declare void @f()"),
    ("declare cc 8 void @f()", "declare fastcc void @f()"),
    ("!n = !{!7} !7 = !{!{}}", "!n = !{!0} !0 = !{!1} !1 = !{}"),
    (
        "define i8 @f(i8 %4) { %9 = add i8 %4, 1 ret i8 %9 }",
        "define i8 @f(i8 %0) { %2 = add i8 %0, 1 ret i8 %2 }",
    ),
];

#[test]
fn other_spellings_are_normalised() {
    for (written, printed) in NORMALISED {
        assert_eq!(
            words(&written.parse::<Module>().unwrap().to_string()),
            words(printed)
        );
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_normalises_alike() {
    for (written, printed) in NORMALISED {
        assert_eq!(
            words(&run(Command::new("opt-22").arg("-S"), written).success()),
            words(printed)
        );
    }
}

/// The release that a module is taken to be for, whether LLVM 22 reads it, and its text, which must come back.
const DIALECTS: &[(u32, bool, &str)] = &[
    (22, true, "declare void @f()"),
    (
        15,
        true,
        "; Function Attrs: argmemonly readonly\ndeclare void @f() #0 attributes #0 = { argmemonly readonly }",
    ),
    (
        16,
        false,
        "@g = global i64 select (i1 icmp eq (ptr @g, ptr null), i64 1, i64 2)",
    ),
    (
        17,
        false,
        "@g = global i128 zext (i64 ptrtoint (ptr @g to i64) to i128)",
    ),
    (18, false, "@g = global i1 icmp ult (ptr @g, ptr null)"),
    (
        18,
        false,
        "@g = global ptr getelementptr inbounds ({ [2 x i8] }, ptr @g, i32 0, inrange i32 0, i32 1)",
    ),
    (
        20,
        false,
        "@g = global i64 mul (i64 ptrtoint (ptr @g to i64), i64 3)",
    ),
    (20, true, "declare void @f(ptr nocapture)"),
    (
        21,
        true,
        "declare void @llvm.lifetime.start.p0(i64 immarg, ptr captures(none))",
    ),
    (
        22,
        true,
        "declare void @llvm.lifetime.start.p0(ptr captures(none))",
    ),
    (23, false, "@g = global float +inf"),
    (23, false, "@g = global b8 poison"),
    (
        16,
        true,
        "!llvm.ident = !{!0} !0 = !{!\"Debian clang version 16.0.6\"}",
    ),
    (
        19,
        true,
        "!llvm.ident = !{!0} !0 = !{!\"rustc version 1.84.0\"}",
    ),
    (
        22,
        true,
        "!llvm.ident = !{!0} !0 = !{!\"Apple clang version 15.0.0\"}",
    ),
    (
        21,
        true,
        "declare void @f(ptr captures(none)) !llvm.ident = !{!0} !0 = !{!\"clang version 17.0.1\"}",
    ),
    (
        23,
        false,
        "@g = global float 1.000000e-01 !llvm.ident = !{!0} !0 = !{!\"clang version 23.1.0\"}",
    ),
];

#[test]
fn each_release_is_recognised_and_keeps_its_spelling() {
    for &(release, _, text) in DIALECTS {
        let (module, warnings) = Module::parse(Source::new("dialect.ll", text), None).unwrap();
        assert_eq!(
            (module.release(), warnings.len(), module.verify().len()),
            (release, 0, 0),
            "{text}"
        );
        assert_eq!(words(&module.to_string()), words(text));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_reads_the_dialects_that_it_is_said_to() {
    for &(_, is_read, text) in DIALECTS {
        assert_eq!(
            run(Command::new("opt-22").arg("-disable-output"), text).status == 0,
            is_read,
            "{text}"
        );
    }
}

#[test]
fn a_spelling_that_the_release_cannot_read_is_warned_of() {
    for (text, last_without, first_with) in [
        ("declare void @f() memory(none)", 15, 16),
        ("declare void @f(float nofpclass(nan))", 16, 17),
        (
            "define void @f(i8 %x) { or disjoint i8 %x, 1 ret void }",
            17,
            18,
        ),
        (
            "define void @f(i8 %x) { trunc nuw i8 %x to i1 ret void }",
            18,
            19,
        ),
        (
            "define void @f(i8 %x) { icmp samesign ult i8 %x, 1 ret void }",
            19,
            20,
        ),
        ("declare void @f(ptr captures(none))", 20, 21),
        ("declare void @llvm.lifetime.end.p0(ptr)", 21, 22),
        ("@g = global float 0.1", 22, 23),
        (
            "@g = global i64 shl (i64 ptrtoint (ptr @g to i64), i64 1)",
            19,
            18,
        ),
    ] {
        let codes = |release| {
            let (_, warnings) =
                Module::parse(Source::new("dialect.ll", text), Some(release)).unwrap();
            Vec::from_iter(warnings.iter().map(|warning| warning.code()))
        };
        assert_eq!(
            (codes(last_without), codes(first_with)),
            (vec![Code::ReleaseMismatch], vec![]),
            "{text}"
        );
    }
}

#[test]
fn the_flag_decides_how_floats_are_printed() {
    let printed = |flag| irpipe(&[flag], "@g = global double 0x7FF0000000000000").success();
    assert!(printed("-llvm-version=22").contains("double 0x7FF0000000000000"));
    assert!(printed("-llvm-version=23").contains("double +inf"));
}

#[test]
fn names_and_strings_may_hold_any_byte() {
    for byte in 1..=u8::MAX {
        let name = format!("\"a\\{byte:02X}\"");
        let text = format!("define void @{name}(i8 %{name}) section {name} {{ ret void }}");
        let module: Module = text.parse::<Module>().unwrap().to_string().parse().unwrap();
        let f = module.functions().next().unwrap();
        assert_eq!(
            [f.name().to_vec(), f.name_of(f.argument(0)).to_vec()],
            [[b'a', byte]; 2]
        );
    }
}

#[test]
fn random_floats_keep_their_bits_in_both_spellings() {
    let mut random = fastrand::Rng::with_seed(0);
    let mut globals = |number| {
        // Few digits make the numbers that are printed in decimal.
        let double = random.u64(..) & u64::MAX << random.u32(..64);
        let float = f64::from(f32::from_bits(random.u32(..))).to_bits();
        let short = random.u16(..);
        let long = random.u128(..) & !(0x7FFF << 48) | 0x3FFF << 48;
        format!(
            "@g{number} = global {{ double, float, half, bfloat, fp128 }} {{ double 0x{double:016X}, \
             float 0x{float:016X}, half 0xH{short:04X}, bfloat 0xR{short:04X}, fp128 0xL{long:032X} }}\n"
        )
    };
    let print = |text: &str, release| {
        Module::parse(Source::new("floats.ll", text), Some(release))
            .unwrap()
            .0
            .to_string()
    };
    let text: String = (0..200).map(&mut globals).collect();
    let classic = print(&text, 22);
    let new = print(&text, 23);
    assert_ne!(classic, new);
    assert_eq!((print(&new, 22), print(&classic, 23)), (classic, new));
}

#[test]
fn empty_brackets_are_poison_as_in_llvm() {
    let text = "@a = global [0 x i8] []\n@b = global {} {}\n@c = global [0 x i8] c\"\"\n";
    let module: irpipe::Module = text.parse().unwrap();
    assert_eq!(
        module.to_string().trim(),
        "@a = global [0 x i8] poison\n\
         @b = global {} zeroinitializer\n\
         @c = global [0 x i8] zeroinitializer"
    );
}
