//! A quick, seeded run of the fuzzer's checks, and the same checks on inputs that irpipe once mishandled.

#[path = "../../fuzz/src/exercise.rs"]
mod exercise;

use std::panic::catch_unwind;

use exercise::exercise;

use crate::support::{files_under, root};

const EXTREMES: &[&str] = &[
    "0",
    "-1",
    "4294967296",
    "18446744073709551615",
    "i1",
    "i8388608",
    "ptr",
    "{}",
    "token",
    "void",
    "label",
    "null",
    "poison",
    "!{}",
    "!0",
    "%0",
    "\"",
    "\\",
    "<vscale x 2 x i8>",
    "[4000000000 x i8]",
    "\0",
    "/*",
];

fn seeds() -> Vec<String> {
    let mut paths = Vec::new();
    for folder in ["testsuite/language", "testsuite/cases", "lit/passes"] {
        paths.extend(files_under(&root().join(folder)));
    }
    paths.sort();
    let texts = paths
        .iter()
        .filter_map(|path| std::fs::read_to_string(path).ok());
    texts
        .map(|text| {
            text.split_inclusive('\n')
                .filter(|line| !line.trim_start().starts_with(';'))
                .collect()
        })
        .collect()
}

/// Drops, copies, swaps or replaces one line or word, or cuts the text there.
fn mutate(text: &str, random: &mut fastrand::Rng) -> String {
    let separators: &[char] = if random.bool() {
        &['\n']
    } else {
        &['\n', ' ', ',', '(', ')']
    };
    let mut parts: Vec<&str> = text.split_inclusive(separators).chain([""]).collect();
    let [here, there] = [(); 2].map(|()| random.usize(..parts.len()));
    match random.u8(..10) {
        0 | 1 => parts[here] = "",
        2 | 3 => parts.insert(here, parts[there]),
        4 | 5 => parts.swap(here, there),
        6 => parts.truncate(here),
        _ => {
            parts[here] = parts[here].trim_start_matches(|letter| !separators.contains(&letter));
            parts.insert(here, EXTREMES[random.usize(..EXTREMES.len())]);
        }
    }
    parts.concat()
}

#[test]
fn mutants_are_refused_or_survive_printing_and_passes() {
    let mut random = fastrand::Rng::with_seed(0);
    let mut valid = 0;
    for seed in seeds().iter().cycle().take(6000) {
        let text = (0..random.u8(1..3)).fold(seed.clone(), |text, _| mutate(&text, &mut random));
        valid += usize::from(
            catch_unwind(|| exercise(text.as_bytes())).unwrap_or_else(|_| panic!("on:\n{text}")),
        );
    }
    assert!((200..5000).contains(&valid), "{valid} mutants were valid");
}

/// Flips a bit, overwrites a byte, or cuts the file.
fn damage(bitcode: &mut Vec<u8>, random: &mut fastrand::Rng) {
    const MAGIC_BYTES: usize = 4;
    let at = random.usize(MAGIC_BYTES..bitcode.len());
    match random.u8(..20) {
        0 => bitcode.truncate(at + 1),
        1..5 => bitcode[at] = random.u8(..),
        _ => bitcode[at] ^= 1 << random.u8(..8),
    }
}

#[test]
fn damaged_bitcode_is_refused_or_survives_printing_and_passes() {
    let written = |text: &String| Some(text.parse::<irpipe::Module>().ok()?.to_bitcode().ok()?.0);
    let seeds: Vec<Vec<u8>> = seeds().iter().filter_map(written).collect();
    let mut random = fastrand::Rng::with_seed(0);
    let mut valid = 0;
    for seed in seeds.iter().cycle().take(6000) {
        let mut bitcode = seed.clone();
        for _ in 0..random.u8(1..3) {
            damage(&mut bitcode, &mut random);
        }
        let is_valid = catch_unwind(|| exercise(&bitcode))
            .unwrap_or_else(|_| panic!("on: {}", bitcode.escape_ascii()));
        valid += usize::from(is_valid);
    }
    assert!((200..5000).contains(&valid), "{valid} mutants were valid");
}

/// The fuzzer's comparison of layouts once passed over any text with a comment.
#[test]
fn comments_may_hold_quotes_and_spaces() {
    let text = "; ModuleID = 'a b'\n; one \" quote\n@s = global [3 x i8] c\"a ;\" /* \" */\n@t = global [2 x i8] c\"/ \"";
    assert!(exercise(text.as_bytes()));
}

/// The parser's short cuts meet each of these lines with one byte changed, dropped or followed by a line break.
#[test]
fn near_misses_of_plain_instructions_are_read_as_in_any_layout() {
    let lines = [
        "%v = load i32, ptr %p, align 4",
        "store i8 255, ptr %0, align 1, !k !0",
        "%2 = alloca %s, align 8",
        "%v = getelementptr inbounds nuw %\"s\", ptr %p, i32 0, i64 %n",
        "%v = add nuw nsw i64 %n, 9999999",
        "%v = icmp slt i64 %n, %n",
        "%v = inttoptr i64 %n to ptr",
        "%v = call noundef ptr @f(ptr noundef %p, i64 noundef 1, ptr align 8 %0, i1 %c)",
        "br i1 %c, label %next, label %7\n\n7:\n  br label %next\n\nnext:",
    ];
    let mut valid = 0;
    for (line, at) in lines
        .into_iter()
        .flat_map(|line| (0..=line.len()).map(move |at| (line, at)))
    {
        for insert in [
            "",
            "0",
            "a",
            "*",
            ",",
            "$",
            "\"",
            "\n  ",
            "\r\n",
            "\n  addrspace(1)",
            "\n  , align 2",
        ] {
            for rest in [&line[at..], line.get(at + 1..).unwrap_or("")] {
                let start = "%s = type [1 x i8]\n!0 = !{}\ndefine ptr @f(ptr %p, i64 %n, ptr %0, i1 %c) {\n  ";
                let text = format!("{start}{}{insert}{rest}\n  ret ptr %p\n}}\n", &line[..at]);
                let is_valid = catch_unwind(|| exercise(text.as_bytes()))
                    .unwrap_or_else(|_| panic!("on:\n{text}"));
                assert!(
                    is_valid || !insert.is_empty() || rest.len() + at < line.len(),
                    "{text}"
                );
                valid += usize::from(is_valid);
            }
        }
    }
    assert!((500..4000).contains(&valid), "{valid} were valid");
}

/// Each line of `finds.txt` is `valid: IR` or `invalid: IR`.
#[test]
fn earlier_finds_stay_mended() {
    for line in include_str!("../../fuzz/finds.txt").lines() {
        let (verdict, ir) = line.split_once(": ").unwrap();
        // The length picks the pipeline.
        for padding in 0..6 {
            let text = format!("{ir}{:padding$}", "");
            let is_valid = catch_unwind(|| exercise(text.as_bytes()))
                .unwrap_or_else(|_| panic!("on:\n{text}"));
            assert_eq!(is_valid, verdict == "valid", "{ir}");
        }
    }
}
