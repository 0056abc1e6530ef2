//! Counts what `irpipe compare` makes of the pairs of `@src` and `@tgt` in the tests of Alive2.
//!
//! `cargo build --release && cargo bench --bench alive2 -- FOLDER`, with the absolute path of `tests/alive-tv` in a checkout
//! of <https://github.com/AliveToolkit/alive2>. The pairs were written and labelled by the authors of Alive2.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use irpipe_testsuite::IRPIPE;

/// Pairs that differ, although their tests expect no error. The first rounds a `half` differently, the next two say so
/// in their comments, and in the last a callee may write through its argument.
const UNLABELLED: [&str; 4] = [
    "attrs/init-bb.srctgt.ll",
    "bugs/pr1014.srctgt.ll",
    "bugs/pr11390.srctgt.ll",
    "calls/nocapture.srctgt.ll",
];

#[derive(Default)]
struct Tally {
    pairs: usize,
    reported: usize,
}

fn main() {
    // Cargo adds `--bench` to the arguments.
    let Some(folder) = std::env::args().skip(1).find(|word| word != "--bench") else {
        println!("Skipped: name the folder of Alive2's tests.");
        return;
    };
    let mut right = Tally::default();
    let mut wrong = Tally::default();
    let mut unread = 0;
    for file in pairs_in(Path::new(&folder)) {
        let Some(is_reported) = differs(&file) else {
            unread += 1;
            continue;
        };
        let tally = if is_wrong(&file) {
            &mut wrong
        } else {
            &mut right
        };
        tally.pairs += 1;
        tally.reported += usize::from(is_reported);
    }
    println!("Caught: {} of {} wrong pairs", wrong.reported, wrong.pairs);
    println!("Accused: {} of {} right pairs", right.reported, right.pairs);
    println!("Not compared: {unread}");
}

fn pairs_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(pairs_in(&path));
        } else if path.to_string_lossy().ends_with(".srctgt.ll") {
            files.push(path);
        }
    }
    files
}

/// Whether irpipe reports a difference. It gives no verdict on a file that is not valid IR.
fn differs(file: &Path) -> Option<bool> {
    let mut compare = Command::new(IRPIPE);
    compare.arg("compare").arg(file).stderr(Stdio::null());
    match compare.status().unwrap().code() {
        Some(0) => Some(false),
        Some(2) => Some(true),
        _ => None,
    }
}

fn is_wrong(file: &Path) -> bool {
    let text = std::fs::read_to_string(file).unwrap();
    text.lines().any(|line| line.starts_with("; ERROR:"))
        || UNLABELLED.iter().any(|name| file.ends_with(name))
}
