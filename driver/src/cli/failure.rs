//! The folder that a failed pass leaves behind.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueHint};
use irpipe_ir::{Severity, Source};
use irpipe_passes::Fault;

use super::job::Job;
use super::supervise::{Progress, count_lines, supervise};
use super::{PASS_AT_FAULT, arguments::shell_command};
use crate::Postmortem;
use crate::render::Message;

const BUDGET: Duration = Duration::from_secs(5);
const FILES: [&str; 4] = [BEFORE, AFTER, REDUCED, SCRIPT];
const BEFORE: &str = "before.ll";
const AFTER: &str = "after.ll";
const REDUCED: &str = "reduced.ll";
const SCRIPT: &str = "reproduce.sh";
/// How the script starts, and so how a folder is known to hold irpipe's files.
const MARK: &str = "#!/bin/sh\n# Written by irpipe, which replaces this file and the .ll files of the same failure.\n";

#[derive(Debug, Args)]
#[command(next_help_heading = "When a pass fails")]
pub(super) struct FailureFolder {
    /// Where the IR before and after the pass, a reduced input and the command to reproduce go
    #[arg(long, value_name = "DIR", default_value = "irpipe-failure", value_hint = ValueHint::DirPath)]
    #[arg(overrides_with = "no_failure_dir")]
    failure_dir: PathBuf,

    /// Write no such folder, and do not reduce
    #[arg(long)]
    no_failure_dir: bool,
}

impl FailureFolder {
    /// Removes the files of an earlier failure, and refuses to touch any other of those names.
    fn clear(&self, input: &Path) -> io::Result<()> {
        fs::create_dir_all(&self.failure_dir)?;
        let is_ours = fs::read(self.failure_dir.join(SCRIPT))
            .is_ok_and(|script| script.starts_with(MARK.as_bytes()));
        let input = input.canonicalize().ok();
        let present = FILES
            .map(|name| self.failure_dir.join(name))
            .into_iter()
            .filter(|path| path.symlink_metadata().is_ok());
        let present: Vec<PathBuf> = present.collect();
        for path in &present {
            let obstacle = match () {
                () if !is_ours => "is not irpipe's",
                () if input.is_some() && path.canonicalize().ok() == input => {
                    "is the input of this run"
                }
                () => continue,
            };
            return Err(io::Error::new(
                ErrorKind::AlreadyExists,
                format!("`{}` {obstacle}", path.display()),
            ));
        }
        present.iter().try_for_each(fs::remove_file)
    }

    /// A new file, so that a link that was left in its place is never followed.
    fn put(&self, name: &str, text: &[u8]) -> io::Result<()> {
        let path = self.failure_dir.join(name);
        _ = fs::remove_file(&path);
        fs::File::create_new(path)?.write_all(text)
    }

    /// Writes the script, and returns its command.
    fn put_script(&self, words: impl Iterator<Item = String>) -> io::Result<String> {
        let command = shell_command(words);
        let folder = std::env::current_dir()?;
        let folder = shell_command([folder.display().to_string()].into_iter());
        self.put(
            SCRIPT,
            format!("{MARK}cd {folder} || exit 1\n{command} \"$@\"\n").as_bytes(),
        )?;
        Ok(command)
    }

    /// Writes the folder, reducing for a few seconds, and says so. A folder that cannot be written is only a warning.
    pub(super) fn write(&self, postmortem: &Postmortem, job: &Job) {
        let (true, Some(before)) = (!self.no_failure_dir, postmortem.before().source()) else {
            return;
        };
        let format = job.arguments.diagnostics_format;
        let folder = self.failure_dir.display();
        let path = |name| {
            let path = self.failure_dir.join(name).display().to_string();
            if path.starts_with('-') {
                format!("./{path}")
            } else {
                path
            }
        };
        let flags = job.flags_for(postmortem.blame().pass(), postmortem.before().release());
        let program = std::env::args_os()
            .next()
            .map_or("irpipe".into(), |program| program.display().to_string());
        let command = |first: &[&str], last: &[&str]| {
            let words = first
                .iter()
                .copied()
                .chain(flags.iter().map(String::as_str))
                .chain(last.iter().copied());
            Vec::from_iter(words.map(str::to_owned)).into_iter()
        };
        let put_script = |input| {
            self.put_script(command(
                &[&program],
                &["-disable-output", "-no-failure-dir", &path(input)],
            ))
        };
        let say = |outcome: io::Result<Message>| {
            let warning = |cause| Message {
                help: vec!["`-failure-dir=DIR` chooses another folder".into()],
                ..Message::plain(
                    Severity::Warning,
                    format!("did not write `{folder}`: {cause}"),
                )
            };
            outcome.unwrap_or_else(warning).emit(format);
        };
        let files = if postmortem.after().is_some() {
            format!("{BEFORE}, {AFTER}")
        } else {
            BEFORE.into()
        };
        let note = |files: &str, command| Message {
            help: vec![format!("reproduce: {command}")],
            ..Message::plain(
                Severity::Note,
                format!("wrote {files} and {SCRIPT} to `{folder}`"),
            )
        };

        // All else is safe on disk before the pass is run on inputs that it has never seen.
        let written = self.clear(&job.arguments.input).and_then(|()| {
            let command = put_script(BEFORE)?;
            self.put(BEFORE, before.text())?;
            postmortem
                .after()
                .map(Source::text)
                .map_or(Ok(()), |after| self.put(AFTER, after))?;
            Ok(command)
        });
        if written.is_err() || !postmortem.recurs() || postmortem.blame().fault() == Fault::TimedOut
        {
            return say(written.map(|command| note(&files, command)));
        }
        let conclude = |progress: &Progress| {
            let written = self
                .put(REDUCED, progress.best.text())
                .and_then(|()| put_script(REDUCED));
            say(written.map(|reproduce| {
                let mut note = note(
                    &format!("{files}, {REDUCED} ({} lines)", count_lines(&progress.best)),
                    reproduce,
                );
                if progress.is_cut_short {
                    let command = shell_command(command(&[&program, "reduce"], &[&path(REDUCED)]));
                    note.help
                        .push(format!("reducing was cut short; to go on: {command}"));
                }
                note
            }));
            PASS_AT_FAULT
        };
        let test = |candidate: &_| postmortem.fails_on(candidate);
        supervise(
            before.clone(),
            BUDGET,
            test,
            |test| postmortem.reduce_with(test),
            conclude,
        );
    }
}
