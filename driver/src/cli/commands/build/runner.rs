//! Starts the commands of a plan as clang's driver would, and reports what they have used.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use clap_lex::OsStrExt;
use wait4::{ResUse, Wait4};

use super::clang::Step;
use super::standby::Standby;
use super::{exit_status, read_back, response_file, write};
use crate::os::{UsageError, cleanup, output};

pub(super) struct Runner<'a> {
    scratch: &'a Path,
    /// Where `-fproc-stat-report` wants its lines, with `-` for stdout.
    report: Option<PathBuf>,
    /// What has been used since the last line of that.
    usage: Cell<Usage>,
    /// The one that was started first comes first.
    standbys: RefCell<Vec<Standby>>,
}

/// A command that has run.
pub(super) struct Captured {
    /// An error if a signal has ended it.
    pub status: Result<u8, UsageError>,
    pub stderr: String,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    total: Duration,
    user: Duration,
    peak_kilobytes: u64,
}

impl<'a> Runner<'a> {
    /// `arguments` are those of the driver.
    pub fn new(scratch: &'a Path, arguments: &[OsString], standby: Option<Standby>) -> Self {
        let from_flags = arguments.iter().rev().find_map(|word| {
            let rest = word.strip_prefix("-fproc-stat-report")?;
            Some(rest.strip_prefix("=").unwrap_or("-".as_ref()).to_owned())
        });
        let from_variables = || {
            std::env::var_os("CC_PRINT_PROC_STAT")?;
            Some(std::env::var_os("CC_PRINT_PROC_STAT_FILE").unwrap_or("-".into()))
        };
        Self {
            scratch,
            report: from_flags.or_else(from_variables).map(PathBuf::from),
            usage: Cell::default(),
            standbys: RefCell::new(Vec::from_iter(standby)),
        }
    }

    /// Starts a program now for a later call of [`ask`](Self::ask).
    pub fn start_early(&self, program: &Path) {
        let standby = Standby::start(program, self.scratch);
        self.standbys.borrow_mut().extend(standby);
    }

    /// Returns the exit status. A signal that ends this process ends the command first.
    pub fn run(&self, step: &Step) -> Result<u8, UsageError> {
        let ended = self.start_and_wait(step, None)?;
        self.conclude(step, ended)
    }

    /// As [`run`](Self::run), but keeps the command's stderr in place of showing it.
    pub fn ask(&self, step: &Step) -> Result<Captured, UsageError> {
        let standby = (self.standbys.borrow_mut())
            .extract_if(.., |standby| standby.can_run(step))
            .next();
        let (ended, stderr) = match standby {
            Some(standby) => standby.run(step).map_err(|cause| cannot_run(step, cause))?,
            None => {
                let unusable = |cause| UsageError::cannot("write in", self.scratch, cause);
                let file = tempfile::tempfile_in(self.scratch).map_err(unusable)?;
                let ended = self.start_and_wait(step, Some(&file))?;
                (ended, read_back(&file).map_err(unusable)?)
            }
        };
        let status = self.conclude(step, ended);
        Ok(Captured { status, stderr })
    }

    fn start_and_wait(&self, step: &Step, stderr: Option<&File>) -> Result<ResUse, UsageError> {
        let attempt = |arguments: &[OsString]| {
            let mut command = Command::new(&step.program);
            if let Some(file) = &step.stdin {
                command.stdin(File::open(file)?);
            }
            if let Some(file) = stderr {
                command.stderr(file.try_clone()?);
            }
            let child = cleanup::spawn(command.args(arguments))?;
            child.inner.wait4()
        };
        let outcome = match attempt(&step.arguments) {
            Err(error) if error.kind() == ErrorKind::ArgumentListTooLong => {
                let file = self.scratch.join("arguments");
                write(&file, &response_file(&step.arguments))?;
                attempt(&[OsString::from_iter(["@".as_ref(), file.as_os_str()])])
            }
            outcome => outcome,
        };
        outcome.map_err(|cause| cannot_run(step, cause))
    }

    /// Counts what a command has used, and returns its exit status.
    fn conclude(&self, step: &Step, ended: ResUse) -> Result<u8, UsageError> {
        let (before, used) = (self.usage.get(), ended.rusage);
        self.usage.set(Usage {
            total: before.total + used.utime + used.stime,
            user: before.user + used.utime,
            peak_kilobytes: before.peak_kilobytes.max(used.maxrss / 1024),
        });
        exit_status(&step.program, ended.status)
    }

    /// Writes the line of `-fproc-stat-report` for a step, in the driver's two formats.
    pub fn report_usage(&self, step: &Step) -> Result<(), UsageError> {
        let Usage {
            total,
            user,
            peak_kilobytes,
        } = self.usage.take();
        let Some(report) = &self.report else {
            return Ok(());
        };
        let program = Path::new(&step.program).file_name().unwrap_or_default();
        let program = program.display();
        let product = step.output().unwrap_or(Path::new("")).display();
        if report == "-" {
            let [total, user] = [total, user].map(|time| time.as_secs_f64() * 1000.0);
            return output::print(format!(
                "{program}: output={product}, total={total:.3} ms, user={user:.3} ms, mem={peak_kilobytes} Kb\n"
            ));
        }
        let [total, user] = [total, user].map(|time| time.as_micros());
        let line = format!("\"{program}\",\"{product}\",{total},{user},{peak_kilobytes}\n");
        // Compilations that run at once share the file, so each adds its line in one write.
        let append = || -> io::Result<()> {
            let mut file = File::options().create(true).append(true).open(report)?;
            file.write_all(line.as_bytes())
        };
        append().map_err(|cause| UsageError::cannot("write", report, cause))
    }
}

fn cannot_run(step: &Step, cause: io::Error) -> UsageError {
    UsageError::cannot("run", Path::new(&step.program), cause)
}
