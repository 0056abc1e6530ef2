//! The wrapper that cargo calls in place of rustc.
//!
//! `-C linker-plugin-lto` has stable rustc put bitcode into its object files. Those of a library are then replaced in the
//! archive, and those of a program on their way to the [linker](super::link). What comes out is ordinary machine code, so
//! nothing that uses it needs to know.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap_lex::OsStrExt;

use super::archive::Archive;
use super::cargo::{
    Object, PACKAGES_VARIABLE, PASSES_VARIABLE, SETTINGS_VARIABLE, Settings, absolute,
    this_program, to_json,
};
use super::codegen::CodeOptions;
use super::link::{LINK_VARIABLE, Link};
use super::{Point, cannot_run, read, run_tool, scratch_folder, word_from_bytes, write};
use crate::cli::{SUCCESS, UsageError, cleanup};

/// How the name of an object file ends that rustc has generated.
pub(super) const OBJECT_ENDING: &str = ".rcgu.o";
/// Link-time optimisation needs bitcode in every library, and a transformed one has none.
const LTO_OPTIONS: [&str; 2] = ["lto", "linker-plugin-lto"];
/// The options that the wrapper sets itself. The passes see a crate as one module, and all of it each time.
const REPLACED_OPTIONS: [&str; 4] = ["codegen-units", "embed-bitcode", "incremental", "linker"];

/// Does the work if this is a call from cargo. The programs that cargo runs inherit the settings, and may call irpipe too.
pub(super) fn stand_in(words: &[OsString]) -> Option<Result<u8, UsageError>> {
    std::env::var_os(SETTINGS_VARIABLE)?;
    // A wrapper for the workspace's own crates, such as `clippy-driver`, stands before the compiler.
    let is_from_cargo = words.iter().take(2).any(|word| is_rustc(Path::new(word)));
    is_from_cargo.then(|| wrap(Rustc::new(words)?))
}

fn is_rustc(program: &Path) -> bool {
    let is_module = program
        .extension()
        .is_some_and(|ending| ending == "ll" || ending == "bc");
    let name = program.file_name().unwrap_or_default();
    (name.starts_with("rustc") || name.starts_with("clippy-driver")) && !is_module
}

fn wrap(mut rustc: Rustc) -> Result<u8, UsageError> {
    let settings = Settings::from_environment()?;
    // Without a target this is a build script, a procedural macro, or a library for one of them.
    if !rustc.writes_code() || rustc.value("--target").is_none() {
        return super::hand_over(&mut rustc.command(settings.wrapper.as_deref()));
    }
    rustc.remove_options(&LTO_OPTIONS);
    if !is_chosen(&settings) {
        let status = run_in_foreground(&mut rustc.command(settings.wrapper.as_deref()))?;
        if status == SUCCESS {
            rustc.depend_on(&[PACKAGES_VARIABLE])?;
        }
        return Ok(status);
    }
    let _unfinished = Vec::from_iter(rustc.archives().map(|archive| cleanup::adopt(&archive)));
    let outcome = compile_with_passes(&rustc, &settings);
    if let Ok(SUCCESS) = outcome {
        rustc.depend_on(&[PACKAGES_VARIABLE, PASSES_VARIABLE])?;
    } else {
        // These still hold bitcode. The failure has its report, and a second one would add nothing.
        rustc
            .archives()
            .for_each(|archive| _ = fs::remove_file(archive));
    }
    outcome
}

/// Runs rustc in cargo's own process group, so that it hears Ctrl-C and Ctrl-Z as it would without the wrapper.
fn run_in_foreground(command: &mut Command) -> Result<u8, UsageError> {
    let status = command
        .status()
        .map_err(|cause| cannot_run(command, cause))?;
    super::exit_status(command.get_program(), status)
}

/// Whether the passes run on the package that is being compiled.
fn is_chosen(settings: &Settings) -> bool {
    let package = std::env::var("CARGO_PKG_NAME").unwrap_or_default();
    let folder = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let is_cache =
        |folder: &Path| folder.ends_with("registry/src") || folder.ends_with("git/checkouts");
    let is_vendored = folder.join(".cargo-checksum.json").exists();
    let is_fetched = folder.ancestors().any(is_cache) || is_vendored;
    !is_fetched
        || settings
            .dependencies
            .iter()
            .any(|name| name == "*" || *name == package)
}

fn compile_with_passes(rustc: &Rustc, settings: &Settings) -> Result<u8, UsageError> {
    let scratch = scratch_folder()?;
    let link = Link {
        linker: rustc.option("linker").unwrap_or("cc".as_ref()).into(),
        source: absolute(rustc.source())?,
        options: rustc.code_options(),
        scratch: scratch.inner.path().into(),
    };
    let status = run_in_foreground(
        rustc
            .writing_bitcode(settings)?
            .env(LINK_VARIABLE, to_json(&link)),
    )?;
    // The linker leaves it to this process to show what the passes have said.
    let status = link.report().unwrap_or(status);
    if status != SUCCESS {
        return Ok(status);
    }
    for archive in rustc.archives() {
        let status = compile_members(&archive, &rustc.file_stem(), &link, settings)?;
        if status != SUCCESS {
            return Ok(status);
        }
    }
    Ok(SUCCESS)
}

/// Replaces the bitcode in an archive. A static library also has the members of other crates, which start otherwise.
fn compile_members(
    path: &Path,
    stem: &str,
    link: &Link,
    settings: &Settings,
) -> Result<u8, UsageError> {
    let bytes = read(path)?;
    let mut archive =
        Archive::parse(&bytes).map_err(|cause| UsageError::cannot("read", path, cause))?;
    let prefix = format!("{stem}.");
    for member in &mut archive.members {
        if !member.name.starts_with(&prefix) {
            continue;
        }
        let file = Path::new(&link.scratch).join(&member.name);
        write(&file, &member.content)?;
        if let Some(object) = object_in(&file, link)? {
            let status = run_tool(&mut settings.command_for(&object)?)?;
            if status != SUCCESS {
                return Ok(status);
            }
            member.content = read(&file)?.into();
        }
    }
    archive.write(path)?;
    Ok(SUCCESS)
}

/// The work to do on a file, if it is one of rustc's objects and holds bitcode.
pub(super) fn object_in(file: &Path, link: &Link) -> Result<Option<Object>, UsageError> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    if !name.ends_with(OBJECT_ENDING) {
        return Ok(None);
    }
    if !irpipe_ir::Source::new(name.as_ref(), read(file)?).is_bitcode() {
        return Ok(None);
    }
    let is_code_of_crate = name.contains("-cgu.");
    Ok(Some(Object {
        file: absolute(file)?,
        source: is_code_of_crate.then(|| link.source.clone()),
        options: link.options.clone(),
    }))
}

/// A command line of rustc, in which each `-C` is joined to its option.
#[derive(Clone)]
struct Rustc {
    /// Starts with the program.
    words: Vec<OsString>,
}

impl Rustc {
    fn new(given: &[OsString]) -> Result<Self, UsageError> {
        let mut expanded = Vec::new();
        for word in given {
            // Cargo puts a command that is too long into a file, with a word on each line.
            match word.strip_prefix("@") {
                Some(file) => {
                    let text = read(file.as_ref())?;
                    let lines = text.trim_ascii_end().split(|&byte| byte == b'\n');
                    expanded.extend(lines.map(|line| word_from_bytes(line.to_vec())));
                }
                None => expanded.push(word.clone()),
            }
        }
        let mut words: Vec<OsString> = Vec::new();
        for word in expanded {
            match words.last_mut() {
                Some(last) if last == "-C" || last == "--codegen" => {
                    *last = OsString::from_iter(["-C".into(), word])
                }
                _ => words.push(word),
            }
        }
        Ok(Self { words })
    }

    /// The values of a flag like `--crate-type`, in either spelling.
    fn values(&self, flag: &str) -> impl Iterator<Item = &OsStr> {
        self.words.iter().enumerate().filter_map(move |(at, word)| {
            match word.strip_prefix(flag)? {
                rest if rest.is_empty() => self.words.get(at + 1).map(OsString::as_os_str),
                rest => rest.strip_prefix("="),
            }
        })
    }

    fn value(&self, flag: &str) -> Option<&OsStr> {
        self.values(flag).last()
    }

    /// The value of the last `-C name=value`.
    fn option(&self, name: &str) -> Option<&OsStr> {
        self.words
            .iter()
            .rev()
            .find_map(|word| option_in(word, name))
    }

    fn remove_options(&mut self, names: &[&str]) {
        self.words
            .retain(|word| !names.iter().any(|name| option_in(word, name).is_some()));
    }

    /// `cargo check` and cargo's questions about the target do not.
    fn writes_code(&self) -> bool {
        self.values("--emit")
            .any(|kinds| kinds.split(",").any(|kind| kind == "link"))
    }

    fn source(&self) -> &OsStr {
        let source = self
            .words
            .iter()
            .find(|word| word.as_encoded_bytes().ends_with(b".rs"));
        source.map_or("<crate>".as_ref(), OsString::as_os_str)
    }

    /// How the names of the output files start, apart from a `lib`.
    fn file_stem(&self) -> String {
        let name = self.value("--crate-name").unwrap_or_default();
        let suffix = self.option("extra-filename").unwrap_or_default();
        format!("{}{}", name.display(), suffix.display())
    }

    fn output(&self, name: String) -> PathBuf {
        Path::new(self.value("--out-dir").unwrap_or_default()).join(name)
    }

    fn archives(&self) -> impl Iterator<Item = PathBuf> {
        self.values("--crate-type").filter_map(|kind| {
            let ending = match kind.to_str()? {
                "lib" | "rlib" => "rlib",
                "staticlib" => "a",
                _ => return None,
            };
            Some(self.output(format!("lib{}.{ending}", self.file_stem())))
        })
    }

    fn code_options(&self) -> CodeOptions {
        let is_bare_metal = self
            .value("--target")
            .is_some_and(|target| target.contains("-none") || target.starts_with("wasm"));
        let is_position_independent = self
            .option("relocation-model")
            .map_or(!is_bare_metal, |model| model != "static");
        let opt_level = self.option("opt-level").unwrap_or("0".as_ref());
        CodeOptions {
            opt_level: opt_level.to_string_lossy().into(),
            is_position_independent,
        }
    }

    fn command(&self, wrapper: Option<&OsStr>) -> Command {
        let mut words = wrapper
            .into_iter()
            .chain(self.words.iter().map(OsString::as_os_str));
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words);
        command
    }

    /// The command that stops at bitcode. It goes past the user's wrapper, since a cache cannot know of the passes.
    fn writing_bitcode(&self, settings: &Settings) -> Result<Command, UsageError> {
        let mut rustc = self.clone();
        rustc.remove_options(&REPLACED_OPTIONS);
        let mut command = rustc.command(None);
        command.args(["-Clinker-plugin-lto", "-Ccodegen-units=1"]);
        if settings.point == Point::Start {
            // The summary that rustc adds to the bitcode needs a name for each global.
            command.args(["-Cno-prepopulate-passes", "-Cpasses=name-anon-globals"]);
        }
        command.arg(OsString::from_iter([
            "-Clinker=".into(),
            OsString::from(this_program()?),
        ]));
        for file in &settings.runtime {
            command.arg(OsString::from_iter([OsStr::new("-Clink-arg="), file]));
        }
        Ok(command)
    }

    /// Has cargo build the crate again when one of these variables changes, as if its source had read them with `env!`.
    fn depend_on(&self, variables: &[&str]) -> Result<(), UsageError> {
        let path = self.output(format!("{}.d", self.file_stem()));
        let append = || {
            let mut file = File::options().append(true).open(&path)?;
            variables.iter().try_for_each(|name| {
                writeln!(
                    file,
                    "# env-dep:{name}={}",
                    std::env::var(name).unwrap_or_default()
                )
            })
        };
        append().map_err(|cause| UsageError::cannot("write", &path, cause))
    }
}

/// The value, if the word is `-Cname` or `-Cname=value`. rustc takes `_` for `-` in the name.
fn option_in<'a>(word: &'a OsStr, name: &str) -> Option<&'a OsStr> {
    let option = word
        .strip_prefix("-C")
        .or(word.strip_prefix("--codegen="))?;
    let (given, value) = option.split_once("=").unwrap_or((option, OsStr::new("")));
    (given.to_str()?.replace('_', "-") == name).then_some(value)
}
