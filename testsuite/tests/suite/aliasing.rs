//! The answers of the alias analysis on seeded random functions, held against the addresses that the interpreter sees.

use std::fmt::Write;

use irpipe::prelude::*;
use irpipe::utilities::{Alias, AliasAnalysis, MemoryRange};

use crate::support::irpipe;

const CASES: u64 = 400;
const POINTERS: usize = 14;
const ACCESSES: usize = 10;

/// Each object has room for a pointer that has been moved by every step.
const PRELUDE: &str = "
    @first = global [256 x i8] zeroinitializer
    @second = global [256 x i8] zeroinitializer
    @other_name = alias i8, ptr @second
    @mailbox = global ptr @first
    declare noalias ptr @malloc(i64)
    declare void @exit(i32)
    define ptr @identity(ptr %pointer) { ret ptr %pointer }
    define ptr @fetch() {
      %pointer = load ptr, ptr @mailbox
      ret ptr %pointer
    }
    define void @post(ptr %pointer) {
      store ptr %pointer, ptr @mailbox
      ret void
    }
    define void @require(i1 %holds, i32 %case) {
      br i1 %holds, label %fine, label %wrong
    wrong:
      call void @exit(i32 %case)
      unreachable
    fine:
      ret void
    }
";

/// One line or more that define `%p{number}`, perhaps from the pointers before it.
fn pointer(random: &mut fastrand::Rng, number: usize) -> String {
    let new = format!("%p{number}");
    let [old, other] = [(); 2].map(|()| match random.usize(..number + 2) {
        0 => "%left".to_owned(),
        1 => random
            .choice(["%right", "@first", "@second", "@other_name"])
            .unwrap()
            .to_owned(),
        earlier => format!("%p{}", earlier - 2),
    });
    match random.u8(..15) {
        0 | 1 => format!("{new} = alloca [256 x i8]"),
        2 => format!("{new} = call ptr @malloc(i64 256)"),
        3 | 4 => format!(
            "{new} = getelementptr inbounds i8, ptr {old}, i64 {}",
            random.u8(..9)
        ),
        5 => format!("{new} = getelementptr i32, ptr {old}, i64 %index"),
        6 => format!("{new} = select i1 %choice, ptr {old}, ptr {other}"),
        7 => format!("{new} = call ptr @identity(ptr {old})"),
        8 => format!("store ptr {old}, ptr @mailbox\n{new} = load ptr, ptr @mailbox"),
        9 => format!("call void @post(ptr {old})\n{new} = call ptr @fetch()"),
        10 => format!(
            "%n{number} = ptrtoint ptr {old} to i64\n{new} = inttoptr i64 %n{number} to ptr"
        ),
        11 | 12 => format!(
            "%n{number} = {} i8 %narrow, {}
             {new} = getelementptr i16, ptr {old}, i8 %n{number}",
            random
                .choice(["add nsw", "add", "mul nsw", "shl nsw", "or"])
                .unwrap(),
            random.u8(..3)
        ),
        13 => format!(
            "{new} = getelementptr {{ i32, i32 }}, ptr {old}, i8 %narrow, i32 {}",
            random.u8(..2)
        ),
        _ => format!("{new} = getelementptr {{ i32, i32 }}, ptr {old}, i32 0, i32 1"),
    }
}

/// A function without its end, and the pointer and the size of each of the stores that come last in it.
fn generate(case: u64) -> (String, Vec<(usize, u64)>) {
    let mut random = fastrand::Rng::with_seed(case);
    let mut text = format!(
        "define void @case{case}(ptr %left, ptr %right, i64 %index, i8 %narrow, i1 %choice) {{\n"
    );
    for number in 0..POINTERS {
        writeln!(text, "{}", pointer(&mut random, number)).unwrap();
    }
    let accesses =
        Vec::from_iter((0..ACCESSES).map(|_| (random.usize(..POINTERS), 1 << random.u8(..4))));
    for (pointer, size) in &accesses {
        writeln!(text, "store i{} 0, ptr %p{pointer}, align 1", 8 * size).unwrap();
    }
    (text, accesses)
}

/// The answer for each pair of the stores.
fn answers(function: &str) -> Vec<(usize, usize, Alias)> {
    let module: Module = format!("{PRELUDE}{function}ret void\n}}").parse().unwrap();
    let f = module.functions().last().unwrap();
    let all = Vec::from_iter(
        f.instructions()
            .filter_map(|inst| MemoryRange::of(&f, inst)),
    );
    let ranges = &all[all.len() - ACCESSES..];
    let mut aliases = AliasAnalysis::default();
    let pairs = (0..ACCESSES).flat_map(|second| (0..second).map(move |first| (first, second)));
    pairs
        .map(|(first, second)| {
            (
                first,
                second,
                aliases.alias(&f, &ranges[first], &ranges[second]),
            )
        })
        .collect()
}

#[test]
fn the_interpreter_contradicts_no_answer() {
    let mut program = PRELUDE.to_owned();
    let mut main = "define i32 @main() {\n".to_owned();
    let mut claims = 0;
    for case in 1..=CASES {
        let (mut function, accesses) = generate(case);
        let answers = answers(&function);
        for (access, (pointer, _)) in accesses.iter().enumerate() {
            writeln!(function, "%a{access} = ptrtoint ptr %p{pointer} to i64").unwrap();
        }
        for (first, second, answer) in answers {
            // They overlap if the second starts less than its own size before the first, or within it.
            let (first_size, second_size) = (accesses[first].1, accesses[second].1);
            let test = match answer {
                Alias::No => format!("uge i64 %shifted{claims}, {}", first_size + second_size - 1),
                Alias::Must => format!("eq i64 %gap{claims}, 0"),
                _ => continue,
            };
            writeln!(
                function,
                "%gap{claims} = sub i64 %a{second}, %a{first}
                 %shifted{claims} = add i64 %gap{claims}, {}
                 %holds{claims} = icmp {test}
                 call void @require(i1 %holds{claims}, i32 {})",
                second_size - 1,
                1 + case % 200,
            )
            .unwrap();
            claims += 1;
        }
        writeln!(program, "{function}ret void\n}}").unwrap();
        for arguments in [
            "ptr @first, ptr @first, i64 0, i8 1, i1 true",
            "ptr @second, ptr @first, i64 1, i8 2, i1 false",
        ] {
            writeln!(main, "call void @case{case}({arguments})").unwrap();
        }
    }
    assert!(claims > 5000, "only {claims} answers said anything");
    irpipe(&["run", "-"], format!("{program}{main}ret i32 0\n}}")).success();
}

#[test]
fn a_call_reads_only_what_it_can_reach() {
    let module: Module = "
        declare void @look(ptr) memory(argmem: read)
        define void @f() {
          %shown = alloca i32
          %hidden = alloca i32
          call void @look(ptr %shown)
          ret void
        }"
    .parse()
    .unwrap();
    let f = module.functions().next().unwrap();
    let call = f.instructions().nth(2).unwrap();
    let is_read = |name| {
        let range = MemoryRange::new(&f, f.find(name).unwrap(), Some(4));
        AliasAnalysis::default().may_reference(&f, call, &range)
    };
    assert!(is_read("shown") && !is_read("hidden"));
}
