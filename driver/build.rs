//! Compiles `preload/`, the library that `irpipe blame` loads into other programs.
//!
//! Cargo cannot make one crate's library a file of another, so this calls the compiler itself.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=preload");
    println!("cargo::rustc-check-cfg=cfg(has_preload)");
    let target = env::var("TARGET").expect("cargo sets it");
    // A plugin leaves the command line out, and has no use for the library.
    if env::var_os("CARGO_FEATURE_CLI").is_none() || target != "x86_64-unknown-linux-gnu" {
        return;
    }
    let folder = env::var_os("OUT_DIR").expect("cargo sets it");
    let mut rustc = Command::new(env::var_os("RUSTC").expect("cargo sets it"));
    rustc.args(["preload/lib.rs", "--edition=2024", "--crate-type=cdylib"]);
    rustc.args(["-Copt-level=2", "-Cpanic=unwind", "-Cstrip=symbols"]);
    rustc.args(["--crate-name=irpipe_preload", "--target", &target]);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    rustc.arg("-o").arg(Path::new(&folder).join("preload.so"));
    let status = rustc.status().expect("rustc starts");
    assert!(status.success(), "`preload/` did not compile");
    println!("cargo::rustc-cfg=has_preload");
}
