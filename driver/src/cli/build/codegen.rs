//! Turns rustc's bitcode into an object file, with `llc` or clang.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::{Point, run_tool};
use crate::cli::process::RELEASES;
use crate::cli::{SUCCESS, UsageError, input};

/// The tools that take over from rustc.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Generator {
    Llc { llc: PathBuf, opt: PathBuf },
    Clang(PathBuf),
}

/// What rustc was told about the code of one crate. The processor and its features are in the bitcode.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct CodeOptions {
    /// As in `-C opt-level`: a digit, `s` or `z`.
    pub opt_level: String,
    pub is_position_independent: bool,
}

impl Generator {
    /// Finds tools that read the bitcode of LLVM `release`, which those of that release and later ones do.
    ///
    /// `own_tools` is where rustup puts the component `llvm-tools`, which is rustc's own LLVM.
    pub fn find(release: u32, own_tools: &Path) -> Result<Self, UsageError> {
        let llc = |folder: &Path, suffix: &str| Self::Llc {
            llc: folder.join(format!("llc{suffix}")),
            opt: folder.join(format!("opt{suffix}")),
        };
        let suffixes =
            (release..=release.max(*RELEASES.end())).map(|release| format!("-{release}"));
        let on_path = suffixes.chain([String::new()]).flat_map(|suffix| {
            [
                llc(Path::new(""), &suffix),
                Self::Clang(format!("clang{suffix}").into()),
            ]
        });
        let mut candidates = std::iter::once(llc(own_tools, "")).chain(on_path);
        candidates.find(|candidate| candidate.reads(release)).ok_or_else(|| {
            UsageError::new(format!("found no `llc` or `clang` that reads rustc's bitcode, which is that of LLVM {release}"))
                .with_help(format!("run `rustup component add llvm-tools`, or install clang {release} or later"))
        })
    }

    fn reads(&self, release: u32) -> bool {
        let is_recent = |tool: &Path| release_of(tool).is_some_and(|own| own >= release);
        match self {
            Self::Llc { llc, opt } => is_recent(llc) && is_recent(opt),
            Self::Clang(clang) => is_recent(clang),
        }
    }

    /// Compiles `bitcode` to `object`, and optimises it first unless that was done before `point`.
    pub fn compile(
        &self,
        bitcode: &Path,
        object: &Path,
        options: &CodeOptions,
        point: Point,
    ) -> Result<u8, UsageError> {
        let level = format!("-O{}", options.opt_level);
        match self {
            Self::Clang(clang) => {
                let mut command = Command::new(clang);
                // The driver would add a processor and features of its own choice, and `-cc1` does not.
                command.args([
                    "-cc1",
                    "-emit-obj",
                    &level,
                    "-ffunction-sections",
                    "-fdata-sections",
                ]);
                command.args(["-triple", &triple_of(bitcode)?]);
                command.args(["-mrelocation-model", options.relocation_model()]);
                match point {
                    Point::Start if options.is_for_speed() => {
                        command.args(["-vectorize-loops", "-vectorize-slp"])
                    }
                    Point::Start => &mut command,
                    Point::End => command.arg("-disable-llvm-passes"),
                };
                run_tool(
                    command
                        .args(["-x", "ir"])
                        .arg(bitcode)
                        .arg("-o")
                        .arg(object),
                )
            }
            Self::Llc { llc, opt } => {
                if point == Point::Start {
                    let status = run_tool(
                        Command::new(opt)
                            .arg(level)
                            .arg(bitcode)
                            .arg("-o")
                            .arg(bitcode),
                    )?;
                    if status != SUCCESS {
                        return Ok(status);
                    }
                }
                // For `llc` the wish for small code is in the attributes of each function.
                let level = format!("-O{}", options.opt_level.replace(['s', 'z'], "2"));
                let mut command = Command::new(llc);
                command.args([
                    "-filetype=obj",
                    &level,
                    "-function-sections",
                    "-data-sections",
                ]);
                command.args(["-relocation-model", options.relocation_model()]);
                run_tool(command.arg(bitcode).arg("-o").arg(object))
            }
        }
    }
}

impl CodeOptions {
    fn is_for_speed(&self) -> bool {
        matches!(&*self.opt_level, "2" | "3")
    }

    fn relocation_model(&self) -> &'static str {
        if self.is_position_independent {
            "pic"
        } else {
            "static"
        }
    }
}

/// LLVM's name for the target, which may differ from Rust's.
fn triple_of(bitcode: &Path) -> Result<String, UsageError> {
    let module = input::parse(bitcode, None)?.module;
    Ok(module.triple().unwrap_or_default().to_string())
}

/// The major release in what a tool says of itself, such as `Debian LLVM version 22.1.8`.
fn release_of(tool: &Path) -> Option<u32> {
    let output = Command::new(tool).arg("--version").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let (_, version) = text.split_once(" version ")?;
    version.split('.').next()?.parse().ok()
}
