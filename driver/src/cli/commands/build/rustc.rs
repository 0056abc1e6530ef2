//! The wrapper that cargo calls in place of rustc.
//!
//! `-C linker-plugin-lto` has stable rustc put bitcode into its object files. Those of a library
//! are then replaced in the archive, and those of a program on their way to the
//! [linker](super::link). What comes out is what rustc would have left there, so nothing that uses
//! it needs to know.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap_lex::OsStrExt;

use super::cargo::{
    HOST_FLAGS_VARIABLE, PACKAGES_VARIABLE, PASSES_VARIABLE, SETTINGS_VARIABLE, Settings, absolute,
    this_program, to_json,
};
use super::link::{self, LINK_VARIABLE};
use super::objects::Crate;
use super::rustc_options::Rustc;
use super::{Halt, Outcome, hand_over, outcome_of, scratch_folder, status_of};
use crate::os::{UsageError, cleanup, output};

/// The options that the wrapper sets itself, or has other tools act on.
const REPLACED_OPTIONS: [&str; 9] = [
    "codegen-units",
    "embed-bitcode",
    "incremental",
    "linker",
    "linker-plugin-lto",
    "lto",
    "no-prepopulate-passes",
    "passes",
    "remark",
];
/// The passes see a crate as one module, straight from the front end. The summary that rustc adds
/// to the bitcode needs a name for each global.
const STOP_AT_BITCODE: [&str; 3] = [
    "-Ccodegen-units=1",
    "-Cno-prepopulate-passes",
    "-Cpasses=name-anon-globals",
];

/// Does the work if this is a call from cargo. The programs that cargo runs inherit the settings,
/// and may call irpipe too.
pub(super) fn stand_in(words: &[OsString]) -> Option<Result<u8, UsageError>> {
    std::env::var_os(SETTINGS_VARIABLE)?;
    let chosen = Settings::from_environment()
        .ok()
        .and_then(|settings| settings.compiler);
    let is_compiler = |word: &OsString| is_rustc(Path::new(word)) || Some(word) == chosen.as_ref();
    // A wrapper for the workspace's own crates, such as `clippy-driver`, stands before the
    // compiler.
    let is_from_cargo = words.iter().take(2).any(is_compiler);
    is_from_cargo.then(|| status_of(wrap(Rustc::new(words)?)))
}

fn is_rustc(program: &Path) -> bool {
    let is_module = program
        .extension()
        .is_some_and(|ending| ending == "ll" || ending == "bc");
    let name = program.file_name().unwrap_or_default();
    (name.starts_with("rustc") || name.starts_with("clippy-driver")) && !is_module
}

fn wrap(rustc: Rustc) -> Outcome<()> {
    let settings = Settings::from_environment()?;
    let mut plain = command(&rustc, settings.wrapper.as_deref());
    if !rustc.builds_crate() {
        return Err(Halt::Status(hand_over(&mut plain)?));
    }
    // Without a target this is a build script, a procedural macro, or a library for one of them.
    if rustc.value("--target").is_none() {
        run_in_foreground(plain.args(&settings.host_flags))?;
        return Ok(depend_on(&rustc, &[HOST_FLAGS_VARIABLE])?);
    }
    if !is_chosen(&rustc, &settings) {
        run_in_foreground(&mut plain)?;
        return Ok(depend_on(&rustc, &[PACKAGES_VARIABLE])?);
    }
    let _unfinished = Vec::from_iter(rustc.archives().map(|archive| cleanup::adopt(&archive)));
    if let Err(halt) = compile_with_passes(&rustc, &settings) {
        // These still hold bitcode. The failure has its report, and a second one would add nothing.
        rustc
            .archives()
            .for_each(|archive| _ = fs::remove_file(archive));
        return Err(halt);
    }
    Ok(depend_on(&rustc, &[PACKAGES_VARIABLE, PASSES_VARIABLE])?)
}

fn command(rustc: &Rustc, wrapper: Option<&OsStr>) -> Command {
    let mut words = wrapper
        .into_iter()
        .chain(rustc.words.iter().map(OsString::as_os_str));
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    command
}

/// Runs rustc in cargo's own process group, so that it hears Ctrl-C and Ctrl-Z as it would without
/// the wrapper.
fn run_in_foreground(command: &mut Command) -> Outcome<()> {
    let status = command.status();
    outcome_of(command, status)
}

/// Whether the passes run on the package that is being compiled.
fn is_chosen(rustc: &Rustc, settings: &Settings) -> bool {
    let package = std::env::var("CARGO_PKG_NAME").unwrap_or_default();
    let is_named = |name: &String| name == "*" || *name == package;
    let is_installed = settings.is_install && std::env::var_os("CARGO_PRIMARY_PACKAGE").is_some();
    is_installed || !is_fetched(rustc, settings) || settings.dependencies.iter().any(is_named)
}

/// Whether the package is from a registry or git. Cargo caps the lints of just those, but the
/// user's flags may do so too, so its folder must agree.
fn is_fetched(rustc: &Rustc, settings: &Settings) -> bool {
    let folder = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let is_cached = settings.caches.iter().any(|it| folder.starts_with(it));
    let is_vendored = folder.join(".cargo-checksum.json").exists();
    rustc.value("--cap-lints").is_some() && (is_cached || is_vendored)
}

fn compile_with_passes(rustc: &Rustc, settings: &Settings) -> Outcome<()> {
    let scratch = scratch_folder()?;
    let krate = Crate {
        linker: rustc.linker().into(),
        source: absolute(rustc.source())?,
        stem: rustc.file_stem(),
        output_folder: rustc.output_folder().into(),
        options: rustc.code_options()?,
        scratch: scratch.inner.path().into(),
    };
    let compiled = run_in_foreground(&mut writing_bitcode(rustc, &krate, settings)?);
    let outcome = match link::failure(&krate) {
        Some(status) => Err(Halt::Status(status)),
        None => compiled.and_then(|()| {
            rustc
                .archives()
                .try_for_each(|it| krate.finish_archive(&it))
        }),
    };
    if rustc
        .option("split-debuginfo")
        .is_some_and(|it| it == "packed")
    {
        krate.remove_debug_files();
    }
    output::tell(&krate.messages());
    outcome
}

/// The command that stops at bitcode. It goes past the user's wrapper, since a cache cannot know of
/// the passes.
fn writing_bitcode(
    rustc: &Rustc,
    krate: &Crate,
    settings: &Settings,
) -> Result<Command, UsageError> {
    let joined = |flag: &str, value: &OsStr| OsString::from_iter([flag.as_ref(), value]);
    let mut changed = rustc.clone();
    changed.remove_options(&REPLACED_OPTIONS);
    let mut command = command(&changed, None);
    command.args(STOP_AT_BITCODE);
    // The user's own may name the linker's plugin.
    command.arg(match rustc.option("linker-plugin-lto") {
        Some(plugin) if plugin.contains(".") => joined("-Clinker-plugin-lto=", plugin),
        _ => "-Clinker-plugin-lto".into(),
    });
    command.arg(joined("--emit=llvm-bc=", krate.spare_bitcode().as_ref()));
    command.arg(joined("-Clinker=", stand_in_linker(krate)?.as_ref()));
    command.args(
        settings
            .runtime
            .iter()
            .map(|file| joined("-Clink-arg=", file)),
    );
    command.env(LINK_VARIABLE, to_json(krate));
    Ok(command)
}

/// This program under the real linker's name, from which rustc tells what arguments it takes.
fn stand_in_linker(krate: &Crate) -> Result<PathBuf, UsageError> {
    let folder = krate.scratch_file("linker");
    let path = folder.join(Path::new(&krate.linker).file_name().unwrap_or_default());
    let program = this_program()?;
    #[cfg(unix)]
    let make = || std::os::unix::fs::symlink(&program, &path);
    #[cfg(not(unix))]
    let make = || fs::copy(&program, path.with_extension("exe")).map(drop);
    let made = fs::create_dir(&folder).and_then(|()| make());
    made.map_err(|cause| UsageError::cannot("write", &path, cause))?;
    Ok(path)
}

/// Has cargo build the crate again when one of these variables changes, as if its source had read
/// them with `env!`.
fn depend_on(rustc: &Rustc, variables: &[&str]) -> Result<(), UsageError> {
    let path = rustc
        .output_folder()
        .join(format!("{}.d", rustc.file_stem()));
    let append = || {
        let mut file = File::options().append(true).open(&path)?;
        variables.iter().try_for_each(|name| {
            let value = std::env::var(name).unwrap_or_default();
            writeln!(file, "# env-dep:{name}={value}")
        })
    };
    append().map_err(|cause| UsageError::cannot("write", &path, cause))
}
