//! The files beside a compilation's output that both of its halves write, or that the driver does.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use clap_lex::OsStrExt;
use serde_json::Value;

use super::halves::Halves;
use super::{read, run_tool, status_of};
use crate::os::{UsageError, output};

/// The value of the driver's last `FLAG VALUE` or `FLAGVALUE`.
fn value_of<'a>(arguments: &'a [OsString], flag: &str) -> Option<&'a Path> {
    let at = arguments.iter().rposition(|word| word.starts_with(flag))?;
    match arguments[at].strip_prefix(flag)? {
        rest if rest.is_empty() => arguments.get(at + 1).map(Path::new),
        rest => Some(Path::new(rest)),
    }
}

/// Writes the entries of a compilation database, which the driver skips under `-###`.
///
/// `expanded` are the driver's `arguments` with those in response files.
pub(super) fn write_database(
    compiler: &OsStr,
    arguments: &[OsString],
    expanded: &[OsString],
    scratch: &Path,
) -> Result<(), UsageError> {
    const DRIVER_ONLY: &str = "-fdriver-only";
    const FRAGMENTS: &str = "-gen-cdb-fragment-path";
    let drafts = scratch.join("database");
    let (flag, draft, folder) = match (value_of(expanded, "-MJ"), value_of(expanded, FRAGMENTS)) {
        (Some(file), _) => {
            let name = file.file_name().unwrap_or_default();
            ("-MJ", drafts.join(name), file.parent().unwrap_or(file))
        }
        (None, Some(folder)) => {
            fs::create_dir_all(folder)
                .map_err(|cause| UsageError::cannot("make", folder, cause))?;
            (FRAGMENTS, drafts.clone(), folder)
        }
        (None, None) => return Ok(()),
    };
    let cannot_draft = |cause| UsageError::cannot("write", &drafts, cause);
    fs::create_dir(&drafts).map_err(cannot_draft)?;
    let end_of_flags = arguments.iter().position(|word| word == "--");
    let (flags, files) = arguments.split_at(end_of_flags.unwrap_or(arguments.len()));
    let mut command = Command::new(compiler);
    command
        .arg(DRIVER_ONLY)
        .args(flags)
        .arg(flag)
        .arg(draft)
        .args(files);
    status_of(run_tool(command.stderr(Stdio::null())))?;
    for draft in fs::read_dir(&drafts).map_err(cannot_draft)? {
        let draft = draft.map_err(cannot_draft)?;
        // Each entry has the command, in which irpipe's flag has no place.
        let text = String::from_utf8_lossy(&read(&draft.path())?).into_owned();
        let text = text.replace(&format!(" \"{DRIVER_ONLY}\","), "");
        output::write(&folder.join(draft.file_name()), |file| {
            file.write_all(text.as_bytes())
        })?;
    }
    Ok(())
}

/// Adds what the first half has written to the files of the second.
pub(super) fn join(halves: &Halves) -> Result<(), UsageError> {
    let first = halves.first_output();
    let line = &halves.line;
    if let Some(record) = line.path("-opt-record-file")
        && line
            .value("-opt-record-format")
            .is_none_or(|it| it == "yaml")
    {
        let concatenate = |first: &[u8], second: &[u8]| Some([first, second].concat());
        join_files(&first.with_extension("yaml"), record, concatenate)?;
    }
    if line.has("-ftime-trace -ftime-trace=*")
        && let Some(output) = line.path("-o")
    {
        // Release 15 names it after the output.
        let beside_output = output.with_extension("json");
        let trace = line.path("-ftime-trace").unwrap_or(&beside_output);
        join_files(&first.with_extension("json"), trace, join_traces)?;
    }
    Ok(())
}

fn join_files(
    first: &Path,
    second: &Path,
    join: impl FnOnce(&[u8], &[u8]) -> Option<Vec<u8>>,
) -> Result<(), UsageError> {
    if !(first.is_file() && second.is_file()) {
        return Ok(());
    }
    let joined = join(&read(first)?, &read(second)?);
    let joined = joined.ok_or_else(|| UsageError::cannot("add to", second, "it is no trace"))?;
    output::write(second, |file| file.write_all(&joined))
}

/// One trace in Chrome's format, in which each half is a process and the second starts later.
fn join_traces(first: &[u8], second: &[u8]) -> Option<Vec<u8>> {
    let mut trace: Value = serde_json::from_slice(first).ok()?;
    let mut later: Value = serde_json::from_slice(second).ok()?;
    let start = |trace: &Value| trace["beginningOfTime"].as_i64();
    let delay = start(&later)? - start(&trace)?;
    let events = trace.get_mut("traceEvents")?.as_array_mut()?;
    for mut event in later.get_mut("traceEvents")?.as_array_mut()?.drain(..) {
        if let Some(time) = event["ts"].as_i64() {
            event["ts"] = (time + delay).into();
        }
        events.push(event);
    }
    serde_json::to_vec(&trace).ok()
}
