//! Starts clang before its arguments are known.
//!
//! Loading clang takes as long as compiling a small source, and a wrapped compilation loads it
//! three times. So it is started early, on another core, with a response file that is a pipe. It
//! loads, and then waits there. If irpipe is killed meanwhile, it finds no arguments and ends.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use wait4::{ResUse, Wait4};

use super::clang::Step;
use super::response_file;
use crate::os::cleanup::{self, Tracked};

pub(super) struct Standby {
    program: PathBuf,
    /// The process and its response file, until it is given its arguments.
    waiting: Option<(Tracked<Child>, PipeWriter)>,
    stderr: File,
}

/// A wrapper under another name may do anything with its arguments, and `clang-cl` reads response
/// files by other rules.
fn is_plain_clang(program: &Path) -> bool {
    let name = program.file_name().and_then(|name| name.to_str());
    match name.and_then(|name| name.strip_prefix("clang")) {
        Some("") => true,
        Some(suffix) => suffix
            .strip_prefix('-')
            .is_some_and(|it| it.parse::<u32>().is_ok()),
        None => false,
    }
}

impl Standby {
    /// Gives nothing where that cannot be done. The step is then started when its turn comes.
    pub fn start(program: &Path, scratch: &Path) -> Option<Self> {
        if !is_plain_clang(program) {
            return None;
        }
        let stderr = tempfile::tempfile_in(scratch).ok()?;
        let (reader, writer) = io::pipe().ok()?;
        let name = name_for_children(&reader)?;
        let mut command = Command::new(program);
        command.arg(OsString::from_iter(["@".as_ref(), name.as_os_str()]));
        let child = cleanup::spawn(command.stderr(stderr.try_clone().ok()?)).ok()?;
        Some(Self {
            program: program.to_owned(),
            waiting: Some((child, writer)),
            stderr,
        })
    }

    /// Whether it would do just what `step` does. A response file cannot hold an empty word.
    pub fn can_run(&self, step: &Step) -> bool {
        self.program.as_os_str() == step.program
            && step.stdin.is_none()
            && !step.arguments.iter().any(|word| word.is_empty())
    }

    /// Returns how it ended, and its stderr.
    pub fn run(mut self, step: &Step) -> io::Result<(ResUse, File)> {
        let (child, mut pipe) = self.waiting.take().expect("only this takes it");
        // If it has ended already, its status and its stderr say why.
        _ = pipe.write_all(&response_file(&step.arguments));
        drop(pipe);
        Ok((child.inner.wait4()?, self.stderr.try_clone()?))
    }
}

impl Drop for Standby {
    fn drop(&mut self) {
        if let Some((child, _)) = &mut self.waiting {
            // It has done nothing yet, so there is nothing to report.
            _ = cleanup::kill(&mut child.inner);
        }
    }
}

/// Lets children inherit the pipe, and returns the path under which they can open it.
#[cfg(target_os = "linux")]
fn name_for_children(pipe: &io::PipeReader) -> Option<PathBuf> {
    use std::os::fd::AsRawFd;
    rustix::io::fcntl_setfd(pipe, rustix::io::FdFlags::empty()).ok()?;
    let name = PathBuf::from(format!("/proc/self/fd/{}", pipe.as_raw_fd()));
    name.exists().then_some(name)
}

#[cfg(not(target_os = "linux"))]
fn name_for_children(_: &io::PipeReader) -> Option<PathBuf> {
    None
}
