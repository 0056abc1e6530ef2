//! `irpipe cargo`: runs cargo so that the passes see each crate, on stable Rust.
//!
//! This program takes part four times over:
//!
//! 1. Here it finds the tools, puts the [`Settings`] into the environment, and hands over to cargo.
//! 2. Cargo calls it as its [wrapper for rustc](super::rustc), which has rustc write bitcode in place of object files.
//! 3. For a program, rustc calls it as the [linker](super::link), since that is the only chance to see those files.
//! 4. Either of these two calls `irpipe cargo FLAGS --object ...` to turn one such file into a real [`Object`].
//!
//! The last is a process of its own so that it runs in the user's folder, to which the paths in the flags are relative.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cargo_config2::Config;
use clap::Args;
use clap_lex::OsStrExt;
use irpipe_passes::Registry;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::codegen::{CodeOptions, Generator};
use super::{BuildArguments, Passes, Point, cannot_run, hand_over, hash, read, scratch_folder};
use crate::cli::{SUCCESS, UsageError, output};

/// Holds the [`Settings`].
pub(super) const SETTINGS_VARIABLE: &str = "IRPIPE_CARGO";
/// Changes when a crate that the passes run on must be built again.
pub(super) const PASSES_VARIABLE: &str = "IRPIPE_CARGO_PASSES";
/// Changes when the passes are to run on other crates than before.
pub(super) const PACKAGES_VARIABLE: &str = "IRPIPE_CARGO_PACKAGES";
/// The folder in cargo's target folder that keeps these builds apart from plain ones.
const TARGET_SUBFOLDER: &str = "irpipe";

#[derive(Debug, Args)]
pub(in crate::cli) struct CargoCommand {
    #[command(flatten)]
    pub(in crate::cli) build: BuildArguments,

    /// Also run the passes on these packages from a registry or from git; `*` is all
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    dependencies: Vec<String>,

    /// An [`Object`] to compile, in place of running cargo
    #[arg(long, hide = true)]
    object: Option<String>,

    /// What would follow `cargo`, such as `build --release`
    #[arg(
        value_name = "ARGUMENT",
        last = true,
        required_unless_present = "object"
    )]
    arguments: Vec<OsString>,
}

/// What the wrapper and the linker need to know of the user's command.
#[derive(Serialize, Deserialize)]
pub(super) struct Settings {
    /// The words between `irpipe cargo` and `--`.
    flags: Vec<OsString>,
    /// The folder in which the user gave the command.
    folder: OsString,
    generator: Generator,
    pub point: Point,
    pub dependencies: Vec<String>,
    /// With absolute paths.
    pub runtime: Vec<OsString>,
    /// The user's own wrapper for rustc, such as `sccache`.
    pub wrapper: Option<OsString>,
}

/// A file that rustc has filled with bitcode, and that is to hold machine code.
#[derive(Serialize, Deserialize)]
pub(super) struct Object {
    pub file: OsString,
    /// The root of the crate. There is none for the allocator's glue code, which the passes do not see.
    pub source: Option<OsString>,
    pub options: CodeOptions,
}

pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("these types have no map and no path")
}

pub(super) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, UsageError> {
    serde_json::from_str(text).map_err(|cause| {
        UsageError::new(format!(
            "cannot read what `irpipe cargo` has passed on: {cause}"
        ))
    })
}

pub(super) fn this_program() -> Result<PathBuf, UsageError> {
    std::env::current_exe()
        .map_err(|cause| UsageError::new(format!("cannot find this program: {cause}")))
}

pub(super) fn absolute(path: impl AsRef<Path>) -> Result<OsString, UsageError> {
    let path = path.as_ref();
    std::path::absolute(path)
        .map(OsString::from)
        .map_err(|cause| UsageError::cannot("find", path, cause))
}

impl Settings {
    pub fn from_environment() -> Result<Self, UsageError> {
        from_json(&std::env::var(SETTINGS_VARIABLE).unwrap_or_default())
    }

    /// The command that compiles `object`.
    pub fn command_for(&self, object: &Object) -> Result<Command, UsageError> {
        let mut command = Command::new(this_program()?);
        command
            .current_dir(&self.folder)
            .arg("cargo")
            .args(&self.flags);
        command.arg("--object").arg(to_json(object));
        command.env_remove(super::link::LINK_VARIABLE);
        Ok(command)
    }
}

impl CargoCommand {
    pub(in crate::cli) fn run(&self, registry: Registry) -> Result<u8, UsageError> {
        // A fault in the flags is shown once, and before anything is built.
        let passes = Passes::new(&self.build, registry)?;
        match &self.object {
            Some(object) => self.compile(&passes, &from_json(object)?),
            None => self.run_cargo(),
        }
    }

    fn compile(&self, passes: &Passes<'_>, object: &Object) -> Result<u8, UsageError> {
        let file = Path::new(&object.file);
        let scratch = scratch_folder()?;
        let bitcode = scratch.inner.path().join("module.bc");
        std::fs::copy(file, &bitcode).map_err(|cause| UsageError::cannot("read", file, cause))?;
        if let Some(source) = &object.source {
            let here = absolute(".")?;
            let source = Path::new(source);
            let status = passes.transform(source.strip_prefix(here).unwrap_or(source), &bitcode)?;
            if status != SUCCESS {
                return Ok(status);
            }
        }
        let generator = Settings::from_environment()?.generator;
        generator.compile(&bitcode, file, &object.options, self.build.at)
    }

    fn run_cargo(&self) -> Result<u8, UsageError> {
        let cargo = Cargo::new(&self.arguments)?;
        let host = cargo.host()?;
        let flags = std::env::args_os().skip(2).take_while(|word| word != "--");
        let wrapper = cargo.config.build.rustc_wrapper.clone().map(OsString::from);
        let settings = Settings {
            flags: flags.collect(),
            folder: absolute(".")?,
            generator: Generator::find(host.llvm_release, &host.llvm_tools)?,
            point: self.build.at,
            dependencies: self.dependencies.clone(),
            runtime: self
                .build
                .runtime
                .iter()
                .map(absolute)
                .collect::<Result<_, _>>()?,
            // Inside another `irpipe cargo`, that is this program.
            wrapper: wrapper.filter(|_| std::env::var_os(SETTINGS_VARIABLE).is_none()),
        };

        let mut command = Command::new("cargo");
        command.env(SETTINGS_VARIABLE, to_json(&settings));
        command.env(PASSES_VARIABLE, self.fingerprint(&settings)?);
        command.env(PACKAGES_VARIABLE, format!("{:x}", hash(&self.dependencies)));
        command.env("RUSTC_WRAPPER", this_program()?);
        // Given a target, cargo builds what runs during the build apart, and tells rustc the target only for the rest.
        if cargo.config.build.target.is_none() {
            command.env("CARGO_BUILD_TARGET", &host.triple);
        }
        // The wrapper turns this off for rustc, but does not see rustdoc.
        for profile in cargo.profiles() {
            command.env(format!("CARGO_PROFILE_{profile}_LTO"), "false");
        }
        if !settings.runtime.is_empty() {
            cargo.link_doctests_with(&settings.runtime, &host, &mut command);
        }
        let target_folder = cargo.target_folder()?.join(TARGET_SUBFOLDER);
        command.env("CARGO_TARGET_DIR", &target_folder);
        command.env("CARGO_BUILD_BUILD_DIR", &target_folder);
        hand_over(command.args(cargo.arguments_without("--target-dir")))
    }

    /// A hash of all that decides what becomes of a crate.
    fn fingerprint(&self, settings: &Settings) -> Result<String, UsageError> {
        let mut contents = Vec::new();
        for path in self
            .build
            .job
            .load_pass_plugin
            .iter()
            .chain(&self.build.runtime)
        {
            contents.push(hash(read(path)?));
        }
        // Passes may be linked into this program.
        let built = this_program()?.metadata().and_then(|file| file.modified());
        Ok(format!(
            "{:x}",
            hash((to_json(settings), contents, built.ok()))
        ))
    }
}

/// The user's cargo command, with the configuration that it runs under.
struct Cargo<'a> {
    arguments: &'a [OsString],
    config: Config,
}

/// What rustc says of itself.
struct Host {
    triple: String,
    llvm_release: u32,
    /// Where rustup puts the component `llvm-tools`.
    llvm_tools: PathBuf,
}

impl<'a> Cargo<'a> {
    fn new(arguments: &'a [OsString]) -> Result<Self, UsageError> {
        let config = Config::load().map_err(|cause| {
            UsageError::new(format!("cannot read cargo's configuration: {cause}"))
        })?;
        Ok(Self { arguments, config })
    }

    /// A first word like `+nightly`, which is for rustup.
    fn toolchain(&self) -> Option<&OsString> {
        self.arguments.first().filter(|word| word.starts_with("+"))
    }

    /// Where `flag` stands among cargo's own arguments, and its value.
    fn find(&self, flag: &str) -> Option<(std::ops::Range<usize>, &OsStr)> {
        let mut own = self
            .arguments
            .iter()
            .take_while(|word| *word != "--")
            .enumerate();
        own.find_map(|(at, word)| match word.strip_prefix(flag)? {
            rest if rest.is_empty() => Some((at..at + 2, self.arguments.get(at + 1)?.as_os_str())),
            rest => Some((at..at + 1, rest.strip_prefix("=")?)),
        })
    }

    fn arguments_without(&self, flag: &str) -> Vec<OsString> {
        let mut arguments = self.arguments.to_vec();
        if let Some((place, _)) = self.find(flag) {
            arguments.drain(place);
        }
        arguments
    }

    /// The profiles that the command may use, as they are spelt in the names of variables.
    fn profiles(&self) -> Vec<String> {
        let named = self
            .find("--profile")
            .map(|(_, name)| name.to_string_lossy());
        let all = ["dev", "release", "test", "bench"]
            .into_iter()
            .chain(named.as_deref());
        all.map(|name| name.to_uppercase().replace('-', "_"))
            .collect()
    }

    fn host(&self) -> Result<Host, UsageError> {
        let rustc = self
            .config
            .build
            .rustc
            .as_deref()
            .unwrap_or("rustc".as_ref());
        let ask = |question: &str| answer(Command::new(rustc).args(self.toolchain()).arg(question));
        let version = ask("-vV")?;
        let field = |name: &str| version.lines().find_map(|line| line.strip_prefix(name));
        let llvm_release =
            field("LLVM version: ").and_then(|version| version.split('.').next()?.parse().ok());
        let (Some(triple), Some(llvm_release)) = (field("host: "), llvm_release) else {
            return Err(UsageError::new(format!(
                "`{}` does not use LLVM",
                rustc.display()
            )));
        };
        let sysroot = ask("--print=sysroot")?;
        Ok(Host {
            triple: triple.to_owned(),
            llvm_release,
            llvm_tools: PathBuf::from_iter([sysroot.trim_end(), "lib", "rustlib", triple, "bin"]),
        })
    }

    fn target_folder(&self) -> Result<PathBuf, UsageError> {
        #[derive(Deserialize)]
        struct Metadata {
            target_directory: PathBuf,
        }
        if let Some((_, folder)) = self.find("--target-dir") {
            return Ok(absolute(folder)?.into());
        }
        let mut command = Command::new("cargo");
        command.args(self.toolchain()).args([
            "metadata",
            "--quiet",
            "--no-deps",
            "--format-version=1",
        ]);
        if let Some((_, manifest)) = self.find("--manifest-path") {
            command.arg("--manifest-path").arg(manifest);
        }
        Ok(from_json::<Metadata>(&answer(&mut command)?)?.target_directory)
    }

    /// rustdoc links the tests in documentation without the wrapper.
    fn link_doctests_with(&self, runtime: &[OsString], host: &Host, command: &mut Command) {
        const SEPARATOR: &str = "\x1f";
        let own = self
            .config
            .rustdocflags(host.triple.as_str())
            .ok()
            .flatten();
        let mut flags = own.map(|own| own.flags).unwrap_or_default();
        flags.extend(
            runtime
                .iter()
                .map(|file| format!("-Clink-arg={}", file.display())),
        );
        command.env("CARGO_ENCODED_RUSTDOCFLAGS", flags.join(SEPARATOR));
    }
}

/// What a tool prints when it is asked something.
fn answer(command: &mut Command) -> Result<String, UsageError> {
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(|cause| cannot_run(command, cause))?;
    if !output.status.success() {
        output::tell(&String::from_utf8_lossy(&output.stderr));
        return Err(UsageError::new(format!(
            "`{}` failed",
            command.get_program().display()
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
