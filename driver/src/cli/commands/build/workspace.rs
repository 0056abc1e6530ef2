//! The user's cargo command, and what cargo and rustc say of the place in which it runs.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cargo_config2::Config;
use clap_lex::OsStrExt;
use serde::Deserialize;

use super::cannot_run;
use super::cargo::{absolute, from_json};
use crate::os::{UsageError, output};

/// The settings that `irpipe cargo` reads or replaces, which `--config` would do behind its back.
const OWN_SETTINGS: [&str; 4] = ["build-dir", "rustc-wrapper", "rustflags", "target-dir"];

/// What `cargo metadata` says.
#[derive(Deserialize)]
pub(super) struct Workspace {
    workspace_root: PathBuf,
    target_directory: PathBuf,
}

/// The user's cargo command, with the configuration that it runs under.
pub(super) struct Cargo<'a> {
    arguments: &'a [OsString],
    pub config: Config,
}

/// What rustc says of itself.
pub(super) struct Host {
    pub triple: String,
    pub llvm_release: u32,
    /// Where rustup puts the component `llvm-tools`.
    pub llvm_tools: PathBuf,
}

impl<'a> Cargo<'a> {
    pub fn new(arguments: &'a [OsString]) -> Result<Self, UsageError> {
        let config = Config::load().map_err(bad_configuration)?;
        let cargo = Self { arguments, config };
        cargo.refuse_hidden_settings()?;
        Ok(cargo)
    }

    fn refuse_hidden_settings(&self) -> Result<(), UsageError> {
        for (_, value) in self.find_all("--config") {
            // It is a setting, or the name of a file of them.
            let text = std::fs::read_to_string(value);
            let text = text.unwrap_or_else(|_| value.to_string_lossy().into_owned());
            // With a target, build scripts get no flags, and irpipe need not know them.
            let matters = |key: &str| key != "rustflags" || !self.has_target();
            if let Some(key) = OWN_SETTINGS
                .iter()
                .find(|key| text.contains(**key) && matters(key))
            {
                return Err(
                    UsageError::new(format!("cannot take `{key}` from `--config`"))
                        .with_help("set it in `.cargo/config.toml` or in the environment"),
                );
            }
        }
        Ok(())
    }

    fn own_arguments(&self) -> impl Iterator<Item = &OsString> {
        self.arguments.iter().take_while(|word| *word != "--")
    }

    pub fn is_install(&self) -> bool {
        let is_subcommand = |word: &&OsString| !word.starts_with("+") && !word.starts_with("-");
        let subcommand = self.own_arguments().find(is_subcommand);
        subcommand.is_some_and(|word| word == "install")
    }

    pub fn has_target(&self) -> bool {
        self.config.build.target.is_some() || self.find("--target").is_some()
    }

    /// The flags that cargo gives to build scripts and macros unless it is given a target.
    pub fn host_flags(&self, host: &Host) -> Result<Vec<String>, UsageError> {
        if self.has_target() {
            return Ok(Vec::new());
        }
        let flags = self.config.rustflags(host.triple.as_str());
        Ok(flags.map_err(bad_configuration)?.unwrap_or_default().flags)
    }

    /// The folders in which cargo keeps the packages that it has fetched.
    pub fn caches(&self) -> Vec<OsString> {
        let in_home = |name| Some(self.config.cargo_home()?.join(name).into());
        ["registry", "git"]
            .into_iter()
            .filter_map(in_home)
            .collect()
    }

    /// A first word like `+nightly`, which is for rustup.
    fn toolchain(&self) -> Option<&OsString> {
        self.arguments.first().filter(|word| word.starts_with("+"))
    }

    fn find(&self, flag: &str) -> Option<(std::ops::Range<usize>, &OsStr)> {
        self.find_all(flag).next()
    }

    /// Where `flag` stands among cargo's own arguments, and its value.
    fn find_all(&self, flag: &str) -> impl Iterator<Item = (std::ops::Range<usize>, &OsStr)> {
        let own = self.own_arguments().enumerate();
        own.filter_map(move |(at, word)| match word.strip_prefix(flag)? {
            rest if rest.is_empty() => Some((at..at + 2, self.arguments.get(at + 1)?.as_os_str())),
            rest => Some((at..at + 1, rest.strip_prefix("=")?)),
        })
    }

    pub fn arguments_without(&self, flag: &str) -> Vec<OsString> {
        let mut arguments = self.arguments.to_vec();
        if let Some((place, _)) = self.find(flag) {
            arguments.drain(place);
        }
        arguments
    }

    pub fn host(&self) -> Result<Host, UsageError> {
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

    /// Another command of cargo's, about the same package.
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("cargo");
        command
            .args(self.toolchain())
            .args(arguments)
            .arg("--quiet");
        let is_about_network = |word: &&OsString| {
            ["--frozen", "--locked", "--offline"]
                .iter()
                .any(|flag| word == flag)
        };
        command.args(self.own_arguments().filter(is_about_network));
        for (_, setting) in self.find_all("--config") {
            command.arg("--config").arg(setting);
        }
        let given = self.find("--manifest-path").map(|(_, file)| file.into());
        let installed = self
            .find("--path")
            .map(|(_, it)| Path::new(it).join("Cargo.toml"));
        if let Some(manifest) = given.or(installed) {
            command.arg("--manifest-path").arg(manifest);
        }
        command
    }

    /// There is none for the installation of a package that cargo is to fetch.
    pub fn workspace(&self) -> Result<Option<Workspace>, UsageError> {
        if self.is_install() && self.find("--path").is_none() {
            return Ok(None);
        }
        let mut command = self.command(&["metadata", "--no-deps", "--format-version=1"]);
        from_json(&answer(&mut command)?).map(Some)
    }

    /// There is none if cargo would build in a temporary folder.
    pub fn target_folder(
        &self,
        workspace: Option<&Workspace>,
    ) -> Result<Option<PathBuf>, UsageError> {
        if let Some((_, folder)) = self.find("--target-dir") {
            return Ok(Some(absolute(folder)?.into()));
        }
        let of_workspace = workspace.map(|it| it.target_directory.clone());
        Ok(of_workspace.or_else(|| self.config.build.target_dir.clone()))
    }

    /// Fails for a name that is no package of the build, on which the passes would never run.
    pub fn check_packages(
        &self,
        names: &[String],
        workspace: &Workspace,
    ) -> Result<(), UsageError> {
        let lock = workspace.workspace_root.join("Cargo.lock");
        let first_unknown = || {
            let text = std::fs::read_to_string(&lock).unwrap_or_default();
            let is_locked = |name: &str| text.lines().any(|it| it == format!("name = \"{name}\""));
            names.iter().find(|name| *name != "*" && !is_locked(name))
        };
        if first_unknown().is_some() {
            // The lock file may be missing or behind, and the build would mend that in the same
            // way.
            answer(&mut self.command(&["update", "--workspace"]))?;
        }
        match first_unknown() {
            None => Ok(()),
            Some(name) => Err(UsageError::new(format!(
                "`-dependencies` names `{name}`, which is no package of this build"
            ))
            .with_help("`cargo tree` lists them")),
        }
    }

    /// rustdoc links the tests in documentation without the wrapper.
    pub fn link_doctests_with(&self, runtime: &[OsString], host: &Host, command: &mut Command) {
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

fn bad_configuration(cause: cargo_config2::Error) -> UsageError {
    UsageError::new(format!("cannot read cargo's configuration: {cause}"))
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
