//! Timing commands beside each other on a noisy machine.

use std::ffi::OsStr;
use std::process::{Command, Stdio};
use std::time::Instant;

use wait4::Wait4;

/// How often each command runs. The least cost counts, since noise only ever adds.
pub const ROUNDS: usize = 7;

#[derive(Clone, Copy)]
pub struct Cost {
    pub milliseconds: f64,
    pub peak_mebibytes: f64,
}

impl Cost {
    const UNKNOWN: Self = Self {
        milliseconds: f64::INFINITY,
        peak_mebibytes: f64::INFINITY,
    };

    fn least(self, other: Self) -> Self {
        Self {
            milliseconds: self.milliseconds.min(other.milliseconds),
            peak_mebibytes: self.peak_mebibytes.min(other.peak_mebibytes),
        }
    }
}

pub fn command(program: impl AsRef<OsStr>, flags: &[&str], file: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.args(flags).arg(file);
    command
}

/// Runs a command that has to succeed, with its output thrown away.
pub fn run(command: &mut Command) -> Cost {
    let start = Instant::now();
    let child = command.stdout(Stdio::null()).spawn();
    let child = child.unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let used = child.wait4().unwrap();
    assert!(used.status.success(), "{command:?} failed");
    Cost {
        milliseconds: milliseconds_since(start),
        peak_mebibytes: used.rusage.maxrss as f64 / f64::from(1 << 20),
    }
}

/// Each command's least cost over rounds in which they take turns, so that all meet the same noise.
pub fn race<const N: usize>(mut commands: [Command; N], rounds: usize) -> [Cost; N] {
    let mut best = [Cost::UNKNOWN; N];
    for _ in 0..rounds {
        for (command, best) in commands.iter_mut().zip(&mut best) {
            *best = best.least(run(command));
        }
    }
    best
}

pub fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}

pub fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp()
}
