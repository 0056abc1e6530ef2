//! Helpers shared by the tests and benchmarks of irpipe.

#[cfg(doctest)]
#[doc = include_str!("../../docs/diagnostics.md")]
struct DiagnosticsPage;

/// The binary that the benchmarks run, which `cargo build --release` makes.
pub const IRPIPE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/release/irpipe");

/// The folder of real programs as IR, which `make-corpus` builds on first use. That needs clang 22 and the network.
pub fn corpus() -> std::path::PathBuf {
    corpus_part("")
}

/// One folder of the corpus, for which the rest need not be built.
pub fn corpus_part(folder: &str) -> std::path::PathBuf {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/make-corpus");
    let output = std::process::Command::new(script)
        .env("ONLY", folder)
        .stderr(std::process::Stdio::inherit())
        .output()
        .unwrap();
    assert!(output.status.success(), "{script} failed");
    std::path::Path::new(str::from_utf8(&output.stdout).unwrap().trim()).join(folder)
}
