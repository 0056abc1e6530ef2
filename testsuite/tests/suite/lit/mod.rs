//! Runs the files of `lit/`, both without LLVM and with its own `lit` and `FileCheck`.
//!
//! A `RUN:` line has the form `[not] irpipe ARGUMENTS [< %s] [2>&1] | FileCheck %s`, with perhaps a
//! `--check-prefix=NAME`. Any other form fails the test.

mod file_check;

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::Stdio;

use crate::support::{binaries, files_under, irpipe_command, llvm_lit, root, run};

/// Runs the left side of a pipe, and returns what goes through it.
fn output_of(words: &[&str], file: &Path) -> Result<String, String> {
    let (expected_to_fail, arguments) = match words {
        ["irpipe", arguments @ ..] => (false, arguments),
        ["not", "irpipe", arguments @ ..] => (true, arguments),
        _ => return Err("the command is not `irpipe`".into()),
    };
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut command = irpipe_command();
    command.stdin(Stdio::null()).stderr(Stdio::null());
    let mut arguments = arguments.iter();
    while let Some(&argument) = arguments.next() {
        match argument {
            "%s" => command.arg(file),
            "<" if arguments.next() == Some(&"%s") => command.stdin(File::open(file).unwrap()),
            "2>&1" => command.stderr(writer.try_clone().unwrap()),
            _ if argument.contains('%') || argument.starts_with(['<', '>', '|', '&']) => {
                return Err(format!("`{argument}` is not supported"));
            }
            _ => command.arg(argument),
        };
    }
    let mut child = command.stdout(writer).spawn().unwrap();
    // The command holds the pipe open.
    drop(command);
    let mut output = String::new();
    reader.read_to_string(&mut output).unwrap();
    let status = child.wait().unwrap();
    match status.code() {
        Some(code) if (code != 0) == expected_to_fail => Ok(output),
        _ => Err(format!("irpipe ended with {status}\n{output}")),
    }
}

/// The prefix that the right side of a pipe asks for.
fn check_prefix<'a>(words: &[&'a str]) -> Option<&'a str> {
    match words {
        ["FileCheck", "%s"] => Some("CHECK"),
        ["FileCheck", "%s", flag] | ["FileCheck", flag, "%s"] => {
            flag.strip_prefix("--check-prefix=")
        }
        _ => None,
    }
}

fn run_line(line: &str, file: &Path, text: &str) -> Result<(), String> {
    let words = shell_words::split(line).map_err(|error| error.to_string())?;
    let words = Vec::from_iter(words.iter().map(String::as_str));
    let pipe = words.iter().position(|&word| word == "|");
    let pipe = pipe.ok_or("nothing checks the output")?;
    let prefix =
        check_prefix(&words[pipe + 1..]).ok_or("the pipe does not end in `FileCheck %s`")?;
    let output = output_of(&words[..pipe], file)?;
    file_check::check(text, prefix, &output).map_err(|error| format!("{error}\n{output}"))
}

#[test]
fn without_llvm() {
    let mut files = files_under(&root().join("lit"));
    files.retain(|file| file.extension().is_some_and(|extension| extension == "ll"));
    assert!(!files.is_empty());
    let mut failures = String::new();
    for file in files {
        let text = fs::read_to_string(&file).unwrap();
        let lines = Vec::from_iter(text.lines().filter_map(|line| line.split_once("RUN:")));
        assert!(!lines.is_empty(), "{} runs nothing", file.display());
        for (_, line) in lines {
            if let Err(error) = run_line(line, &file, &text) {
                failures += &format!("--- {}:{line}\n{error}\n", file.display());
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn under_llvm_lit() {
    let mut lit = llvm_lit();
    lit.arg("--path").arg(binaries()).arg(root().join("lit"));
    run(&mut lit, "").success();
}
