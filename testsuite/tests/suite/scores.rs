//! Scores each standard pass by how much of the work of LLVM's it does.
//!
//! `cargo test --test suite -- --ignored --nocapture scores::` prints the figures of
//! `docs/passes.md`.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use irpipe::analysis::{Cfg, DominatorTree, Loops};
use irpipe::{Module, Opcode};

use crate::support::{front_end_corpus, irpipe_command};

const PROGRAMS: [&str; 6] = ["lua", "memchr", "regex", "sqlite", "stl", "zstd"];
const INLINED: &str = "function(sroa),cgscc(inline)";

/// Each pass, with the least score that it must have, and the passes of LLVM's that come first to
/// leave it real work to do.
const PASSES: [(&str, f64, &str); 11] = [
    ("sroa", 93.0, "mem2reg"),
    ("simplifycfg", 85.0, "sroa"),
    ("instsimplify", 90.0, INLINED),
    ("early-cse", 90.0, "sroa"),
    ("sccp", 88.0, INLINED),
    ("loop-simplify", 99.0, "sroa,simplifycfg"),
    ("lcssa", 99.0, "sroa,simplifycfg,loop-simplify"),
    (
        "loop-mssa(licm)",
        85.0,
        "sroa,simplifycfg,loop-simplify,lcssa",
    ),
    ("always-inline", 90.0, "sroa"),
    ("inline", 78.0, "sroa,simplifycfg"),
    ("globaldce", 99.0, INLINED),
];

#[test]
#[ignore = "needs LLVM 22, clang 22 and the sources of the corpus"]
fn no_pass_falls_below_its_floor() {
    let corpus = front_end_corpus();
    let mut short = Vec::new();
    for (pass, floor, preparation) in PASSES {
        let score = score(corpus, pass, preparation);
        println!("| `{pass}` | {score:.1}% |");
        if score < floor {
            short.push(format!("{pass} scores {score:.1}%, below {floor}%"));
        }
    }
    assert!(short.is_empty(), "{short:#?}");
}

fn score(corpus: &Path, pass: &str, preparation: &str) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("input.ll");
    let output = folder.path().join("output.ll");
    let opt = || Command::new("opt-22");
    let mut work = 0;
    let mut differences = 0;
    for name in PROGRAMS {
        let program = corpus.join(name).with_extension("ll");
        let before = Census::after(opt(), preparation, &program, &input);
        let theirs = Census::after(opt(), pass, &input, &output);
        let ours = Census::after(irpipe_command(), pass, &input, &output);
        work += theirs.distance_to(&before);
        differences += theirs.distance_to(&ours);
    }
    100.0 - 100.0 * differences as f64 / work as f64
}

/// A function's name, an opcode and a loop depth.
type Kind = (Vec<u8>, Opcode, usize);

/// How many instructions of each kind a module has.
struct Census(HashMap<Kind, usize>);

impl Census {
    /// Has a tool run passes from one file to another, and counts the result.
    fn after(mut command: Command, passes: &str, input: &Path, output: &Path) -> Self {
        command.args(["-S", &format!("-passes={passes}")]);
        command.arg(input).arg("-o").arg(output);
        assert!(command.status().unwrap().success(), "{command:?} failed");
        Self::of(&std::fs::read_to_string(output).unwrap().parse().unwrap())
    }

    fn of(module: &Module) -> Self {
        let mut counts = HashMap::new();
        for f in module.functions() {
            let loops = Loops::new(&DominatorTree::new(&Cfg::new(&f)));
            for inst in f.instructions() {
                let innermost = loops.innermost(f.block_of(inst));
                let depth = innermost.map_or(0, |found| found.depth());
                let kind = (f.name().to_vec(), f.opcode(inst), depth);
                *counts.entry(kind).or_default() += 1;
            }
        }
        Self(counts)
    }

    /// How many instructions must be added or removed to make the two equal.
    fn distance_to(&self, other: &Self) -> usize {
        self.surplus_over(other) + other.surplus_over(self)
    }

    fn surplus_over(&self, other: &Self) -> usize {
        let surplus = |(kind, count): (&Kind, &usize)| {
            count.saturating_sub(other.0.get(kind).copied().unwrap_or(0))
        };
        self.0.iter().map(surplus).sum()
    }
}
