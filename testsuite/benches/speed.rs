//! Times irpipe beside `opt-22` on real programs, prints the tables of `docs/performance.md`, and draws its chart.
//!
//! `cargo build --release && cargo bench --bench speed`

use std::fmt::Write as _;
use std::fs::File;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use irpipe::{Module, Options, Pipeline, Source};
use wait4::Wait4;

#[global_allocator]
static ALLOCATOR: irpipe::Allocator = irpipe::Allocator::new();

const ROUNDS: usize = 7;
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const LONG_PIPELINE: &str = "-passes=mem2reg,reg2mem,mem2reg,dce";

/// Milliseconds and MiB.
#[derive(Clone, Copy)]
struct Cost(f64, f64);

fn measure(words: &[&str], file: &Path) -> Cost {
    let start = Instant::now();
    let child = Command::new(words[0])
        .args(&words[1..])
        .arg(file)
        .stdout(Stdio::null())
        .spawn();
    let used = child
        .unwrap_or_else(|error| panic!("{}: {error}", words[0]))
        .wait4()
        .unwrap();
    assert!(
        used.status.success(),
        "{words:?} failed on {}",
        file.display()
    );
    Cost(
        start.elapsed().as_secs_f64() * 1e3,
        used.rusage.maxrss as f64 / f64::from(1 << 20),
    )
}

/// Each command's least cost over rounds in which they take turns, so that all meet the same noise.
fn best<const N: usize>(commands: [&[&str]; N], file: &Path, rounds: usize) -> [Cost; N] {
    let least = |a: [Cost; N], b: [Cost; N]| {
        std::array::from_fn(|at| Cost(a[at].0.min(b[at].0), a[at].1.min(b[at].1)))
    };
    (0..rounds)
        .map(|_| commands.map(|words| measure(words, file)))
        .reduce(least)
        .unwrap()
}

/// The milliseconds of reading, parsing, verifying, mem2reg and printing, in this process.
fn phases(file: &Path) -> [f64; 5] {
    let mut clock = Instant::now();
    let mut lap = || {
        std::mem::replace(&mut clock, Instant::now())
            .elapsed()
            .as_secs_f64()
            * 1e3
    };
    let source = Source::new("", std::fs::read(file).unwrap());
    let read = lap();
    let mut module = Module::parse(source, None).unwrap().0;
    let parse = lap();
    let _ = module.verify();
    let verify = lap();
    let pipeline: Pipeline = "mem2reg".parse().unwrap();
    let _ = pipeline.run_with(&mut module, &Options::default().verify(false), &[]);
    let pass = lap();
    module.write_to(std::io::sink()).unwrap();
    [read, parse, verify, pass, lap()]
}

/// Functions that each hold a row of `if` statements with a variable of their own.
fn write_diamonds(file: &Path, functions: usize, each: usize) -> std::io::Result<()> {
    let mut body = String::new();
    (0..each).for_each(|n| _ = writeln!(body, "  %v{n} = alloca i32"));
    for n in 0..each {
        _ = writeln!(body, "  br i1 %c, label %t{n}, label %e{n}");
        _ = writeln!(body, "t{n}:\n  store i32 1, ptr %v{n}\n  br label %j{n}");
        _ = writeln!(body, "e{n}:\n  store i32 2, ptr %v{n}\n  br label %j{n}");
        _ = writeln!(
            body,
            "j{n}:\n  %l{n} = load i32, ptr %v{n}\n  call void @use(i32 %l{n})"
        );
    }
    // It is written as it is made, since the peak memory of a child starts at that of its parent.
    let mut out = File::create(file)?;
    out.write_all(b"declare void @use(i32)\n")?;
    (0..functions).try_for_each(|n| {
        write!(
            out,
            "define void @f{n}(i1 %c) {{\nentry:\n{body}  ret void\n}}\n"
        )
    })
}

fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp()
}

/// A pair of bars for each file: how many times as fast as `opt`, on all cores and on one.
fn chart(rows: &[(String, f64, f64)]) -> String {
    let scale = 440.0 / rows.iter().map(|row| row.1.max(row.2)).fold(1.0, f64::max);
    let mut shapes = String::new();
    for (row, (name, all, one)) in rows.iter().enumerate() {
        let top = 40 + 34 * row;
        _ = writeln!(
            shapes,
            r#"<text x="112" y="{}" text-anchor="end">{name}</text>"#,
            top + 18
        );
        for (ratio, top, colour) in [(all, top, "#1f6feb"), (one, top + 14, "#9ec5fe")] {
            let width = ratio * scale;
            _ = writeln!(
                shapes,
                r#"<rect x="120" y="{top}" width="{width:.0}" height="13" fill="{colour}"/>"#
            );
            _ = writeln!(
                shapes,
                r#"<text x="{:.0}" y="{}">{ratio:.1}x</text>"#,
                width + 125.0,
                top + 11
            );
        }
    }
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="620" height="{}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="120" y="22" font-size="14">Times as fast as opt: <tspan fill="#1f6feb">all cores</tspan> and <tspan fill="#6ea8fe">one thread</tspan></text>
{shapes}</svg>
"##,
        46 + 34 * rows.len()
    )
}

fn main() {
    let irpipe = format!("{ROOT}/target/release/irpipe");
    // opt verifies its input and output anyway, and its `verify` pass is slow on debug info, so this is its best case.
    let theirs = ["opt-22", "-S", "-passes=mem2reg"];
    let ours = [&*irpipe, "-passes=mem2reg,verify"];
    let corpus = irpipe_testsuite::corpus();
    let mut files: Vec<PathBuf> = corpus
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    let megabytes = |file: &Path| file.metadata().unwrap().len() as f64 / 1e6;
    files.retain(|file| {
        file.extension().is_some_and(|extension| extension == "ll") && megabytes(file) > 1.0
    });
    files.sort();
    let name = |file: &Path| file.file_stem().unwrap().display().to_string();

    println!(
        "| File | MB | opt, ms | irpipe, ms | Speed | With `-j1` | Memory | Cost of verifying |"
    );
    println!("| --- | --: | --: | --: | --: | --: | --: | --: |");
    let mut rows = Vec::new();
    let mut memory = Vec::new();
    let mut overheads = Vec::new();
    for file in &files {
        let commands = [
            &theirs[..],
            &ours,
            &[&irpipe, ours[1], "-j1"],
            &[&irpipe, LONG_PIPELINE],
            &[&irpipe, LONG_PIPELINE, "-disable-verify"],
        ];
        let [opt, all, one, checked, unchecked] = best(commands, file, ROUNDS);
        let speed = opt.0 / all.0;
        let alone = opt.0 / one.0;
        let share = all.1 / opt.1;
        let overhead = checked.0 / unchecked.0;
        println!(
            "| {} | {:.1} | {:.0} | {:.0} | {speed:.1}x | {alone:.1}x | {share:.2} | {:+.0}% |",
            name(file),
            megabytes(file),
            opt.0,
            all.0,
            overhead * 100.0 - 100.0
        );
        rows.push((name(file), speed, alone));
        memory.push(share);
        overheads.push(overhead);
    }
    let [speed, alone] = [
        geometric_mean(rows.iter().map(|row| row.1)),
        geometric_mean(rows.iter().map(|row| row.2)),
    ];
    let [share, overhead] = [memory, overheads].map(|values| geometric_mean(values.into_iter()));
    println!(
        "| **Geometric mean** | | | | **{speed:.1}x** | **{alone:.1}x** | **{share:.2}** | **{:+.0}%** |",
        overhead * 100.0 - 100.0
    );
    std::fs::write(format!("{ROOT}/docs/performance.svg"), chart(&rows)).unwrap();

    let [opt, small] = best(
        [&theirs[..], &ours],
        &corpus.join("stl-windows.ll"),
        8 * ROUNDS,
    );
    println!(
        "\nA 5 KB file: opt {:.1} ms, irpipe {:.1} ms.",
        opt.0, small.0
    );
    let idle = [
        [&*irpipe, "-passes=mem2reg"],
        [&irpipe, "-passes=mem2reg,mem2reg,mem2reg,mem2reg,mem2reg"],
    ];
    let [once, five] = best([&idle[0], &idle[1]], &corpus.join("sqlite.ll"), 4 * ROUNDS);
    println!(
        "SQLite: mem2reg once {:.0} ms; five times, of which four change nothing, {:.0} ms.\n",
        once.0, five.0
    );

    println!(
        "| Functions | `if` statements in each | MB | ms | Peak, MiB |\n| --: | --: | --: | --: | --: |"
    );
    for (functions, each) in [(1, 20_000), (1, 200_000), (2000, 100), (20_000, 100)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        write_diamonds(file.path(), functions, each).unwrap();
        let [Cost(time, peak)] = best([&ours], file.path(), ROUNDS);
        println!(
            "| {functions} | {each} | {:.0} | {time:.0} | {peak:.0} |",
            megabytes(file.path())
        );
    }

    println!(
        "\n| File | Read | Parse | Verify | mem2reg | Print |\n| --- | --: | --: | --: | --: | --: |"
    );
    for file in &files {
        let least = (0..ROUNDS)
            .map(|_| phases(file))
            .reduce(|a, b| std::array::from_fn(|at| a[at].min(b[at])))
            .unwrap();
        println!(
            "| {} | {} |",
            name(file),
            least.map(|time| format!("{time:.1}")).join(" | ")
        );
    }
}
