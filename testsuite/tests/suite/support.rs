//! Builds and runs the programs under test.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

/// The root of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The files in a folder and in all folders below it.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(&path));
        } else {
            files.push(path);
        }
    }
    files
}

/// The folder of the `irpipe` binary, with the examples below it, all up to date.
///
/// Cargo builds for a test only the binaries of its own package, so this asks for the rest.
pub fn binaries() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = std::env::current_exe()
            .unwrap()
            .ancestors()
            .nth(2)
            .unwrap()
            .to_owned();
        let mut build = Command::new(env!("CARGO"));
        build
            .current_dir(root())
            .args(["build", "--workspace", "--bins", "--examples"]);
        build.args(folder.ends_with("release").then_some("--release"));
        run(build.arg("--target-dir").arg(folder.parent().unwrap()), "").success();
        folder
    });
    &FOLDER
}

/// How a program ended. A signal fails the test.
#[derive(Debug)]
pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// The stdout of a run that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.status, 0, "{}{}", self.stderr, self.stdout);
        self.stdout
    }

    /// The stderr of a run that must have ended with `status`, and written no output.
    #[track_caller]
    pub fn failure(self, status: i32) -> String {
        assert_eq!(
            (self.status, self.stdout.as_str()),
            (status, ""),
            "{}",
            self.stderr
        );
        self.stderr
    }
}

/// Runs a command with `input` on its stdin.
#[track_caller]
pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Outcome {
    let child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child = child.unwrap_or_else(|error| panic!("{command:?} did not start: {error}"));
    let mut stdin = child.stdin.take().unwrap();
    let input = input.as_ref();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let status = output
        .status
        .code()
        .unwrap_or_else(|| panic!("{command:?} was killed: {}", text(&output.stderr)));
    Outcome {
        status,
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

/// The stock binary, to be given arguments.
pub fn irpipe_command() -> Command {
    Command::new(binaries().join("irpipe"))
}

/// Runs the stock binary with `input` on its stdin.
#[track_caller]
pub fn irpipe(arguments: &[&str], input: impl AsRef<[u8]>) -> Outcome {
    run(irpipe_command().args(arguments), input)
}

/// LLVM's own `lit`, with its `FileCheck` and `not` on the path.
pub fn llvm_lit() -> Command {
    let tools = run(Command::new("llvm-config-22").arg("--bindir"), "").success();
    let mut lit = Command::new(Path::new(tools.trim_end()).join("lit"));
    lit.args(["--verbose", "--path", tools.trim_end()]);
    lit
}

/// Real programs as their front ends print them. The first use builds them.
pub fn front_end_corpus() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| irpipe_testsuite::corpus_part("front-end"));
    &FOLDER
}
