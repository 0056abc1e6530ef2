//! Builds one small pass twice: as the plugin that `irpipe new-pass` writes, and as a C++ plugin for `opt`.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure::run;
use crate::{IRPIPE, ROOT};

pub const PASS: &str = "mul-to-shift";

/// The build outlives the crate's folder, so that the next run need not repeat it.
const TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/plugin");

/// Writes the crate into `folder`, and returns its library, built as a user would build it.
pub fn for_irpipe(folder: &Path) -> PathBuf {
    run(Command::new(IRPIPE)
        .args(["new-pass", PASS, "--irpipe-path", ROOT])
        .current_dir(folder));
    run(Command::new(env!("CARGO"))
        .args(["build", "--quiet", "--release", "--target-dir", TARGET])
        .current_dir(folder.join(PASS)));
    let library = PASS.replace('-', "_");
    format!("{TARGET}/release/{DLL_PREFIX}{library}{DLL_SUFFIX}").into()
}

/// Builds a library in `folder` from C++ source, whose path starts at `testsuite/`, and returns it.
pub fn for_opt(folder: &Path, source: &str) -> PathBuf {
    let config = Command::new("llvm-config-22").arg("--cxxflags").output();
    let flags = String::from_utf8(config.expect("llvm-config-22 runs").stdout).unwrap();
    let library = folder.join(format!("plugin{DLL_SUFFIX}"));
    run(Command::new("clang++-22")
        .args(flags.split_whitespace())
        .args(["-O2", "-shared", "-fPIC", "-o"])
        .arg(&library)
        .arg(format!("{ROOT}/testsuite/{source}")));
    library
}
