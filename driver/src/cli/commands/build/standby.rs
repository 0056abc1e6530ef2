//! Starts clang before its arguments are known.
//!
//! Loading clang takes as long as compiling a small source, and a wrapped compilation loads it
//! three times. So it is started early, on another core, with a response file that is a pipe. It
//! loads, and then waits there. If irpipe is killed meanwhile, it finds no arguments and ends.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use wait4::{ResUse, Wait4};

use super::clang::Step;
use super::{read_back, response_file};
use crate::os::cleanup::{self, Tracked};

pub(super) struct Standby {
    program: PathBuf,
    /// The process and its response file, until it is given its arguments.
    waiting: Option<(Tracked<Child>, PipeWriter)>,
    /// Its only argument, which names the pipe.
    argument: String,
    stderr: File,
}

/// A wrapper may do anything when it starts, such as take a lock. `clang-cl` reads response files
/// by other rules.
fn is_plain_clang(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let release = name.strip_prefix("clang-");
    let has_plain_name = name == "clang" || release.is_some_and(|it| it.parse::<u32>().is_ok());
    let mut magic = [0; 4];
    has_plain_name
        && File::open(program).is_ok_and(|mut file| file.read_exact(&mut magic).is_ok())
        && magic == object::elf::ELFMAG
}

impl Standby {
    /// Gives nothing where that cannot be done. The step is then started when its turn comes.
    pub fn start(program: &Path, scratch: &Path) -> Option<Self> {
        if !is_plain_clang(program) {
            return None;
        }
        let stderr = tempfile::tempfile_in(scratch).ok()?;
        let (reader, writer) = io::pipe().ok()?;
        let argument = format!("@{}", name_for_children(&reader)?);
        let mut command = Command::new(program);
        command.arg(&argument);
        let child = cleanup::spawn(command.stderr(stderr.try_clone().ok()?)).ok()?;
        Some(Self {
            program: program.to_owned(),
            waiting: Some((child, writer)),
            argument,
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
    pub fn run(mut self, step: &Step) -> io::Result<(ResUse, String)> {
        let (child, mut pipe) = self.waiting.take().expect("only this takes it");
        // If it has ended already, its status and its stderr say why.
        _ = pipe.write_all(&response_file(&step.arguments));
        drop(pipe);
        let ended = child.inner.wait4()?;
        // The report of a crash quotes the command line.
        let arguments = step.arguments.join(" ".as_ref());
        let stderr = read_back(&self.stderr)?.replace(&self.argument, &arguments.to_string_lossy());
        Ok((ended, stderr))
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
fn name_for_children(pipe: &io::PipeReader) -> Option<String> {
    use std::os::fd::AsRawFd;
    rustix::io::fcntl_setfd(pipe, rustix::io::FdFlags::empty()).ok()?;
    let name = format!("/proc/self/fd/{}", pipe.as_raw_fd());
    Path::new(&name).exists().then_some(name)
}

#[cfg(not(target_os = "linux"))]
fn name_for_children(_: &io::PipeReader) -> Option<String> {
    None
}
