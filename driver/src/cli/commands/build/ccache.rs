//! Keeps a compiler cache from serving an object that has not been through today's passes.
//!
//! A cache cannot know all that decides what passes do: flags from the environment, plugins, and
//! the scripts of `exec<...>`. So nothing is cached, whether it stands before irpipe or after it.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use super::clang::Plan;
use super::write;
use crate::os::UsageError;

/// The programs that take a compiler and its arguments, and may not run it here.
const LAUNCHERS: [&str; 4] = ["ccache", "distcc", "icecc", "sccache"];
/// The settings with which ccache keys an object without a look at what the preprocessor includes.
const BLIND_SETTINGS: [&str; 2] = ["depend_mode = true", "run_second_cpp = false"];

/// The command without the launchers before the compiler.
pub(super) fn without_launchers(mut command: &[OsString]) -> &[OsString] {
    while let [program, _, ..] = command
        && let Some(name) = Path::new(program).file_stem()
        && LAUNCHERS.iter().any(|launcher| name == *launcher)
    {
        command = &command[1..];
    }
    command
}

/// ccache sets this for the compiler, so that no second ccache takes part.
fn is_caller() -> bool {
    std::env::var_os("CCACHE_DISABLE").is_some()
}

/// The arguments to add if this is the run of the preprocessor from which ccache makes its key.
///
/// They include an empty header that has a new name each time, and is gone when ccache looks.
pub(super) fn spoil_key(plan: &Plan, scratch: &Path) -> Result<Option<[OsString; 2]>, UsageError> {
    if !is_caller() {
        return Ok(None);
    }
    let has = |flag| plan.steps.iter().any(|step| step.has(flag));
    if has("-dependency-file") {
        // The header would end up among the dependencies, and ccache seldom asks for them here.
        return refuse_blind_settings().map(|()| None);
    }
    // With `-save-temps` or an assembly source, a real compilation has such a step too.
    if plan.steps.is_empty() || !plan.steps.iter().all(|step| step.has("-E")) {
        return Ok(None);
    }
    let header = scratch.join("uncacheable.h");
    write(&header, b"")?;
    Ok(Some(["-include".into(), header.into()]))
}

fn refuse_blind_settings() -> Result<(), UsageError> {
    let Ok(shown) = Command::new("ccache").arg("--show-config").output() else {
        return Ok(());
    };
    let settings = String::from_utf8_lossy(&shown.stdout);
    match BLIND_SETTINGS.iter().find(|&it| settings.contains(it)) {
        None => Ok(()),
        Some(setting) => Err(UsageError::new(format!(
            "with `{setting}`, ccache would serve objects that other passes have made"
        ))
        .with_help("change that setting, or take ccache out of this build")),
    }
}
