//! Scores each standard pass by how much of the work of LLVM's it does, and prints the figures of `docs/passes.md`.
//!
//! `cargo build --release && cargo bench --bench scores`

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use irpipe::analysis::{Cfg, DominatorTree, Loops};
use irpipe::{Module, Opcode};
use irpipe_testsuite::IRPIPE;

const OPT: &str = "opt-22";

const PROGRAMS: [&str; 5] = ["lua", "regex", "sqlite", "stl", "zstd"];
const INLINED: &str = "function(sroa),cgscc(inline)";

/// Each pass, after the passes of LLVM's that leave it real work to do.
const PASSES: [(&str, &str); 11] = [
    ("sroa", "mem2reg"),
    ("simplifycfg", "sroa"),
    ("instsimplify", INLINED),
    ("early-cse", "sroa"),
    ("sccp", INLINED),
    ("loop-simplify", "sroa,simplifycfg"),
    ("lcssa", "sroa,simplifycfg,loop-simplify"),
    ("loop-mssa(licm)", "sroa,simplifycfg,loop-simplify,lcssa"),
    ("always-inline", "sroa"),
    ("inline", "sroa,simplifycfg"),
    ("globaldce", INLINED),
];

fn main() {
    let corpus = irpipe_testsuite::corpus().join("front-end");
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("input.ll");
    let output = folder.path().join("output.ll");
    for (pass, preparation) in PASSES {
        let mut work = 0;
        let mut differences = 0;
        for name in PROGRAMS {
            let program = corpus.join(name).with_extension("ll");
            let before = Census::after(OPT, preparation, &program, &input);
            let theirs = Census::after(OPT, pass, &input, &output);
            let ours = Census::after(IRPIPE, pass, &input, &output);
            work += theirs.distance_to(&before);
            differences += theirs.distance_to(&ours);
        }
        let score = 100.0 - 100.0 * differences as f64 / work as f64;
        println!("| `{pass}` | {score:.1}% |");
    }
}

/// A function's name, an opcode and a loop depth.
type Kind = (Vec<u8>, Opcode, usize);

/// How many instructions of each kind a module has.
struct Census(HashMap<Kind, usize>);

impl Census {
    /// Has a tool run passes from one file to another, and counts the result.
    fn after(tool: &str, passes: &str, input: &Path, output: &Path) -> Self {
        let mut command = Command::new(tool);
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
