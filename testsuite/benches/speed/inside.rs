//! irpipe on its own: how it scales, and what each phase of a run takes.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::Instant;

use irpipe::{Module, Options, Pipeline, Source};

use crate::measure::{ROUNDS, command, milliseconds_since, race};
use crate::{IRPIPE, megabytes, name_of, print_heading, programs};

/// How many functions a generated module has, and how many `if` statements each of them.
const SIZES: [(usize, usize); 4] = [(1, 20_000), (1, 200_000), (2000, 100), (20_000, 100)];

const PHASES: [&str; 6] = [
    "Parse",
    "Verify",
    "mem2reg",
    "Print",
    "Write bitcode",
    "Read bitcode",
];

pub fn large_modules() {
    print_heading(&[
        "Functions",
        "`if` statements in each",
        "MB",
        "ms",
        "Peak, MiB",
    ]);
    for (functions, statements) in SIZES {
        let file = tempfile::NamedTempFile::new().unwrap();
        write_diamonds(file.path(), functions, statements).unwrap();
        let job = command(IRPIPE, &["-passes=mem2reg,verify"], file.path());
        let [cost] = race([job], ROUNDS);
        println!(
            "| {functions} | {statements} | {:.0} | {:.0} | {:.0} |",
            megabytes(file.path()),
            cost.milliseconds,
            cost.peak_mebibytes
        );
    }
}

/// Functions that each hold a row of `if` statements with a variable of their own.
///
/// The text is written as it is made, since the peak memory of a child starts at that of its parent.
fn write_diamonds(file: &Path, functions: usize, statements: usize) -> io::Result<()> {
    let mut out = BufWriter::new(File::create(file)?);
    writeln!(out, "declare void @use(i32)")?;
    for function in 0..functions {
        writeln!(out, "define void @f{function}(i1 %c) {{\nentry:")?;
        for n in 0..statements {
            writeln!(out, "  %v{n} = alloca i32")?;
        }
        for n in 0..statements {
            writeln!(out, "  br i1 %c, label %t{n}, label %e{n}")?;
            writeln!(out, "t{n}:\n  store i32 1, ptr %v{n}\n  br label %j{n}")?;
            writeln!(out, "e{n}:\n  store i32 2, ptr %v{n}\n  br label %j{n}")?;
            writeln!(out, "j{n}:\n  %l{n} = load i32, ptr %v{n}")?;
            writeln!(out, "  call void @use(i32 %l{n})")?;
        }
        writeln!(out, "  ret void\n}}")?;
    }
    out.flush()
}

pub fn phases() {
    print_heading(&[&["File"], &PHASES[..]].concat());
    for file in programs() {
        let mut best = [f64::INFINITY; PHASES.len()];
        for _ in 0..ROUNDS {
            for (best, time) in best.iter_mut().zip(time_phases(&file)) {
                *best = best.min(time);
            }
        }
        let cells = best.map(|time| format!("{time:.1}"));
        println!("| {} | {} |", name_of(&file), cells.join(" | "));
    }
}

/// The milliseconds that each of [`PHASES`] takes in this process.
fn time_phases(file: &Path) -> [f64; PHASES.len()] {
    let text = Source::new("text", std::fs::read(file).unwrap());
    let mem2reg: Pipeline = "mem2reg".parse().unwrap();
    let unchecked = Options::default().verify(false);

    let ((mut module, _), parse) = timed(|| Module::parse(text, None).unwrap());
    let (_, verify) = timed(|| module.verify());
    let (input, _) = module.to_bitcode().unwrap();
    let (_, pass) = timed(|| mem2reg.run_with(&mut module, &unchecked, &[]));
    let ((), print) = timed(|| module.write_to(io::sink()).unwrap());
    let (_, write) = timed(|| module.to_bitcode().unwrap());
    drop(module);
    let (_, read) = timed(|| Module::read(Source::new("bitcode", input), None).unwrap());
    [parse, verify, pass, print, write, read]
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    let result = work();
    (result, milliseconds_since(start))
}
