//! Runs another program as a filter, for no longer than it is allowed.

use std::io::{self, ErrorKind, Read, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use super::input::SIZE_LIMIT;

/// The releases that are looked for under names like `opt-22`.
const RELEASES: std::ops::RangeInclusive<u32> = 15..=30;
const MOST_STDERR: u64 = 64 << 20;

/// How a program ended, and what it wrote.
pub(super) struct Finished {
    /// None if it was stopped for taking too long.
    pub(super) status: Option<ExitStatus>,
    pub(super) stdout: Vec<u8>,
    pub(super) stderr: String,
}

/// Reads on a thread that nobody waits for, since a grandchild may hold the pipe open for ever.
fn collect(pipe: Option<impl Read + Send + 'static>, limit: u64) -> io::Result<Receiver<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        // What was read before an error is all that there is to show.
        _ = pipe.map(|pipe| pipe.take(limit).read_to_end(&mut bytes));
        _ = sender.send(bytes);
    })?;
    Ok(receiver)
}

/// Runs a command with `input` on its stdin.
pub(super) fn filter(
    command: &mut Command,
    input: &[u8],
    timeout: Duration,
) -> io::Result<Finished> {
    const LAST_WORDS: Duration = Duration::from_millis(100);
    let start = Instant::now();
    let left = || timeout.saturating_sub(start.elapsed());
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let stdout = collect(child.stdout.take(), SIZE_LIMIT)?;
    let stderr = collect(child.stderr.take(), MOST_STDERR)?;
    let stdin = child.stdin.take();
    let input = input.to_vec();
    // A child that stops reading says why in its status, so a failed write adds nothing.
    std::thread::Builder::new().spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)))?;

    let stdout = stdout.recv_timeout(left()).ok();
    let mut pause = Duration::from_micros(50);
    let status = loop {
        match child.try_wait()? {
            Some(status) if stdout.is_some() => break Some(status),
            _ if left().is_zero() => {
                break child.kill().and_then(|()| child.wait()).map(|_| None)?;
            }
            _ => std::thread::sleep(pause),
        }
        pause = LAST_WORDS.min(pause + pause / 4);
    };
    let stderr = stderr.recv_timeout(10 * LAST_WORDS).unwrap_or_default();
    Ok(Finished {
        status,
        stdout: stdout.unwrap_or_default(),
        stderr: String::from_utf8_lossy(&stderr).into(),
    })
}

/// Has `run` start one of LLVM's tools: that of the given release, else the newest. The bare name comes last, as it is
/// often an old one. There is nothing if no such tool is on the `PATH`.
pub(super) fn with_llvm_tool<T>(
    tool: &str,
    release: Option<u32>,
    mut run: impl FnMut(&str) -> io::Result<T>,
) -> Option<(String, io::Result<T>)> {
    let versioned = release
        .into_iter()
        .chain(RELEASES.rev())
        .map(|release| format!("{tool}-{release}"));
    versioned
        .chain([tool.to_owned()])
        .find_map(|program| match run(&program) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            outcome => Some((program, outcome)),
        })
}
