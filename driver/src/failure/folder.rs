//! The folder that a failed pass leaves behind.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use irpipe_ir::{Severity, Source};
use irpipe_passes::Fault;

use super::supervise::{Progress, count_lines, supervise};
use crate::Postmortem;
use crate::os::{PASS_AT_FAULT, output, shell};
use crate::render::{DiagnosticFormat, Message};

/// How long a failure is reduced for, unasked.
const REDUCTION_BUDGET: Duration = Duration::from_secs(5);

const BEFORE: &str = "before.ll";
const AFTER: &str = "after.ll";
const REDUCED: &str = "reduced.ll";
const SCRIPT: &str = "reproduce.sh";
/// The script is last, since it is what marks the others as irpipe's while they are being removed.
const FILES: [&str; 4] = [BEFORE, AFTER, REDUCED, SCRIPT];

/// How the script starts, and so how a folder is known to hold irpipe's files.
const MARK: &str = "#!/bin/sh\n# Written by irpipe, which replaces this file and the .ll files of the same failure.\n";

/// The command that runs the faulty pass alone, less its input.
#[derive(Clone)]
pub(crate) struct PassCommand {
    pub program: OsString,
    pub flags: Vec<OsString>,
}

/// Writes the folder, reducing for a few seconds, and says so. A folder that cannot be written is
/// only a warning.
pub(crate) fn write_for_pass(
    path: &Path,
    postmortem: &Postmortem,
    command: &PassCommand,
    format: DiagnosticFormat,
) {
    let Some(before) = postmortem.before().source() else {
        return;
    };
    let say = |outcome| announce(path, outcome, format);

    // All else is safe on disk before the pass is run on inputs that it has never seen.
    let reproducer = Reproducer::Pass(command.clone());
    let folder = match FailureFolder::create(path, reproducer, before, postmortem.after()) {
        Ok(folder) => folder,
        Err(cause) => return say(Err(cause)),
    };
    if !postmortem.recurs() || postmortem.blame().fault() == Fault::TimedOut {
        return say(Ok(folder.note(None, BEFORE)));
    }
    supervise(
        before.clone(),
        REDUCTION_BUDGET,
        |candidate| postmortem.fails_on(candidate),
        |test| postmortem.reduce_with(test),
        |progress| {
            say(folder.add_reduced(progress, command));
            PASS_AT_FAULT
        },
    );
}

/// Writes the folder for a pass after which the user's `test` fails. Nothing is reduced, as a test
/// may take minutes.
pub(crate) fn write_for_test(
    path: &Path,
    postmortem: &Postmortem,
    test: &[OsString],
    format: DiagnosticFormat,
) {
    let Some(before) = postmortem.before().source() else {
        return;
    };
    let folder = FailureFolder::create(
        path,
        Reproducer::Test(test.to_vec()),
        before,
        postmortem.after(),
    );
    announce(path, folder.map(|folder| folder.note(None, BEFORE)), format);
}

fn announce(path: &Path, outcome: io::Result<Message>, format: DiagnosticFormat) {
    let message = outcome.unwrap_or_else(|cause| {
        Message::plain(
            Severity::Warning,
            format!("did not write `{}`: {cause}", path.display()),
        )
        .with_help("`-failure-dir=DIR` chooses another folder")
    });
    message.emit(format);
}

/// What shows a failure again.
enum Reproducer {
    Pass(PassCommand),
    /// The command that fails on what the pass has left.
    Test(Vec<OsString>),
}

/// A folder that this run has to itself.
struct FailureFolder {
    path: PathBuf,
    /// Tells other runs that the folder is taken, until this one ends.
    _lock: Option<File>,
    reproducer: Reproducer,
    has_after: bool,
}

impl FailureFolder {
    /// Writes the script and the modules from before and after the pass: all of them, or none.
    fn create(
        path: &Path,
        reproducer: Reproducer,
        before: &Source,
        after: Option<&Source>,
    ) -> io::Result<Self> {
        let (path, lock) = claim(path)?;
        let folder = Self {
            path,
            _lock: lock,
            reproducer,
            has_after: after.is_some(),
        };
        folder.clear()?;
        let write_all = || {
            folder.put_script(BEFORE)?;
            folder.put(BEFORE, before.text())?;
            after.map_or(Ok(()), |after| folder.put(AFTER, after.text()))
        };
        if let Err(cause) = write_all() {
            _ = folder.clear();
            return Err(cause);
        }
        Ok(folder)
    }

    /// Removes the files of an earlier failure, and refuses to touch any other of those names.
    fn clear(&self) -> io::Result<()> {
        let is_ours = fs::read(self.path.join(SCRIPT))
            .is_ok_and(|script| script.starts_with(MARK.as_bytes()));
        let mut present = FILES.map(|name| self.path.join(name)).to_vec();
        present.retain(|path| path.symlink_metadata().is_ok());
        for path in &present {
            if !is_ours {
                return Err(io::Error::other(format!(
                    "`{}` is not irpipe's",
                    path.display()
                )));
            }
            if output::is_input(path) {
                return Err(io::Error::other(format!(
                    "`{}` is the input of this run",
                    path.display()
                )));
            }
        }
        present.iter().try_for_each(fs::remove_file)
    }

    fn put(&self, name: &str, text: &[u8]) -> io::Result<()> {
        output::replace(&self.path.join(name), |file| file.write_all(text))
    }

    /// Writes the script that runs the pass on one of the folder's modules.
    fn put_script(&self, input: &str) -> io::Result<()> {
        let change_folder = shell::script_line(&[std::env::current_dir()?]);
        let command = shell::script_line(&self.reproduce_command(input));
        let script = [
            MARK.as_bytes(),
            b"cd ",
            &change_folder,
            b" || exit 1\n",
            &command,
            b" \"$@\"\n",
        ];
        self.put(SCRIPT, &script.concat())
    }

    fn reproduce_command(&self, input: &str) -> Vec<OsString> {
        let pass = match &self.reproducer {
            Reproducer::Pass(pass) => pass,
            Reproducer::Test(test) => return [test, &[self.argument_for(AFTER)][..]].concat(),
        };
        let mut words = vec![pass.program.clone()];
        words.extend(pass.flags.iter().cloned());
        words.extend([
            "-disable-output".into(),
            "-no-failure-dir".into(),
            self.argument_for(input),
        ]);
        words
    }

    /// The path of one of the files, in a form that cannot be taken for a flag.
    fn argument_for(&self, name: &str) -> OsString {
        let path = self.path.join(name);
        if path.as_os_str().as_encoded_bytes().starts_with(b"-") {
            Path::new(".").join(path).into()
        } else {
            path.into()
        }
    }

    /// Saves the result of the reduction, points the script at it, and returns the note on the
    /// whole folder.
    fn add_reduced(&self, progress: &Progress, pass: &PassCommand) -> io::Result<Message> {
        self.put(REDUCED, progress.best.text())?;
        self.put_script(REDUCED)?;
        let note = self.note(Some(count_lines(&progress.best)), REDUCED);
        if !progress.is_cut_short {
            return Ok(note);
        }
        let mut command = vec![pass.program.clone(), "reduce".into()];
        command.extend_from_slice(&pass.flags);
        command.push(self.argument_for(REDUCED));
        Ok(note.with_help(format!(
            "reducing was cut short; to go on: {}",
            shell::display(&command)
        )))
    }

    fn note(&self, reduced_lines: Option<usize>, input: &str) -> Message {
        let mut files = BEFORE.to_owned();
        if self.has_after {
            files += &format!(", {AFTER}");
        }
        if let Some(lines) = reduced_lines {
            files += &format!(", {REDUCED} ({lines} lines)");
        }
        let command = shell::display(&self.reproduce_command(input));
        Message::plain(
            Severity::Note,
            format!("wrote {files} and {SCRIPT} to `{}`", self.path.display()),
        )
        .with_help(format!("reproduce: {command}"))
    }
}

/// Creates and locks the folder or, while another run holds that, the first free one of `run-2`,
/// `run-3`, ... inside it.
fn claim(root: &Path) -> io::Result<(PathBuf, Option<File>)> {
    let mut path = root.to_owned();
    let mut number = 1;
    loop {
        fs::create_dir_all(&path)?;
        // Where a folder cannot be locked, as on Windows, the report still matters more than the
        // risk of a mix.
        let Ok(lock) = File::open(&path) else {
            return Ok((path, None));
        };
        if !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
            return Ok((path, Some(lock)));
        }
        number += 1;
        path = root.join(format!("run-{number}"));
    }
}
