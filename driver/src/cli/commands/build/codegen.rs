//! Does what rustc would with a crate's bitcode, by means of `opt` and `llc`, or of clang.

use std::path::{Path, PathBuf};
use std::process::Command;

use irpipe_ir::{Field, Function, Module, Place};
use serde::{Deserialize, Serialize};

use crate::os::UsageError;
use crate::os::tools::{self, Tool};

/// What rustc always tells LLVM.
const LLVM_ARGUMENTS: [&str; 4] = [
    "-generate-arange-section",
    "-mergefunc-use-aliases",
    "-preserve-alignment-assumptions-during-inlining=false",
    "-import-cold-multiplier=0.1",
];
/// rustc has `unreachable` trap, unless it follows a call that does not return.
const TRAP_ARGUMENTS: [&str; 2] = ["-trap-unreachable", "-no-trap-after-noreturn"];
/// The name that rustc gives a raw profile, in which `%m` tells programs apart.
const PROFILE_NAME: &str = "default_%m.profraw";

/// The tools that take over from rustc.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Generator {
    Llc { llc: PathBuf, opt: PathBuf },
    Clang(PathBuf),
}

/// What rustc was told about the code of one crate, and does not put into the bitcode.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct CodeOptions {
    /// As in `-C opt-level`: a digit, `s` or `z`.
    pub opt_level: String,
    pub vectorizes_loops: bool,
    pub vectorizes_slp: bool,
    pub has_default_passes: bool,
    pub extra_passes: Vec<String>,
    pub profile: Option<Profile>,
    pub llvm_arguments: Vec<String>,
    pub relocation_model: Option<String>,
    pub code_model: Option<String>,
    pub product: Product,
    /// Whether the user has a linker that reads bitcode.
    pub has_linker_lto: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Profile {
    /// With the folder for it.
    Generate(String),
    /// With its file.
    Use(String),
}

/// What becomes of a crate's bitcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Product {
    Object,
    /// An object that link-time optimisation can use too.
    ObjectWithBitcode,
    /// It waits for link-time optimisation.
    Bitcode,
    /// One object for the crate and all its libraries.
    WholeProgram,
}

/// Which of LLVM's pipelines to run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// All of the optimiser, for a crate that becomes an object by itself.
    Alone,
    BeforeLink,
    AfterLink,
}

/// What the code generator must be told again, though rustc has put it into the bitcode.
pub(super) struct Target {
    /// LLVM's name, which may differ from Rust's.
    pub triple: String,
    processor: Option<String>,
    /// Those that hold for the whole module, and so for its assembly and its ABI.
    features: Vec<String>,
    is_position_independent: bool,
    /// The name under which a debugger looks for the split debug info.
    pub split_debug_file: Option<String>,
}

impl Target {
    pub fn of(module: &Module) -> Self {
        let attribute = |f: &Function, key| {
            let value = f.info().attributes(Place::Function).string(key)?;
            Some(value.to_string())
        };
        let lists = module.functions().map(|f| attribute(&f, "target-features"));
        // A function's own features follow those of the crate.
        let shortest = lists.map(Option::unwrap_or_default).min_by_key(String::len);
        let mut features = Vec::from_iter(shortest.iter().flat_map(|it| it.split_terminator(',')));
        // `llc` adds them to each function, where one that is off would undo the function's own.
        if features.iter().any(|feature| feature.starts_with('-')) {
            features.clear();
        }
        let nodes = |name| {
            let listed = module.named_metadata(name).iter();
            listed.filter_map(|&node| module.as_node(node))
        };
        let mut flags =
            nodes("llvm.module.flags").filter_map(|it| module.as_string(it.element(1)?));
        let split = nodes("llvm.dbg.cu").find_map(|unit| unit.string(Field::SplitDebugFilename));
        Self {
            triple: module.triple().unwrap_or_default().to_string(),
            processor: module.functions().find_map(|f| attribute(&f, "target-cpu")),
            features: features.into_iter().map(str::to_owned).collect(),
            is_position_independent: flags.any(|name| name == "PIC Level"),
            split_debug_file: split.map(ToString::to_string),
        }
    }
}

impl CodeOptions {
    fn is_for_size(&self) -> bool {
        matches!(&*self.opt_level, "s" | "z")
    }

    fn merges_functions(&self) -> bool {
        !matches!(&*self.opt_level, "0" | "1")
    }

    fn llvm_arguments(&self) -> impl Iterator<Item = &str> {
        let own = self.llvm_arguments.iter().map(String::as_str);
        LLVM_ARGUMENTS.into_iter().chain(own)
    }

    fn relocation_model(&self, target: &Target) -> &str {
        match self.relocation_model.as_deref() {
            _ if target.is_position_independent => "pic",
            None | Some("default") => "static",
            Some(model) => model,
        }
    }

    /// A profile is made or used once, in the first pipeline.
    fn profile_at(&self, stage: Stage) -> Option<&Profile> {
        match stage {
            Stage::AfterLink => None,
            Stage::Alone | Stage::BeforeLink => self.profile.as_ref(),
        }
    }
}

impl Generator {
    /// Finds tools that read the bitcode of LLVM `release`, which those of that release and later
    /// ones do.
    ///
    /// `own_tools` is where rustup puts the component `llvm-tools`, which is rustc's own LLVM.
    pub fn find(release: u32, own_tools: &Path) -> Result<Self, UsageError> {
        let [llc, opt] = ["llc", "opt"].map(|name| which::which(own_tools.join(name)));
        if let (Ok(llc), Ok(opt)) = (llc, opt) {
            return Ok(Self::Llc { llc, opt });
        }
        let generator = |tool: Tool| match tool.program.strip_prefix("llc") {
            Some(suffix) => Some(Self::Llc {
                opt: which::which(format!("opt{suffix}")).ok()?,
                llc: tool.program.into(),
            }),
            None => Some(Self::Clang(tool.program.into())),
        };
        let found = tools::find(&["llc", "clang"], release);
        let mut recent = found.filter(|tool| tool.release >= Some(release));
        recent.find_map(generator).ok_or_else(|| {
            UsageError::new(format!("found no `llc` or `clang` that reads rustc's bitcode, which is that of LLVM {release}"))
                .with_help(format!("run `rustup component add llvm-tools`, or install clang {release} or later"))
        })
    }

    /// The command that optimises `bitcode` in place.
    pub fn optimise(
        &self,
        bitcode: &Path,
        stage: Stage,
        options: &CodeOptions,
        target: &Target,
    ) -> Result<Command, UsageError> {
        let mut command = match self {
            Self::Llc { opt, .. } => optimise_with_opt(opt, stage, options),
            Self::Clang(_) if !options.extra_passes.is_empty() => {
                return Err(
                    UsageError::new("clang cannot run the passes of `-C passes`")
                        .with_help("run `rustup component add llvm-tools`, which has `opt`"),
                );
            }
            Self::Clang(clang) => optimise_with_clang(clang, stage, options, target),
        };
        command.arg(bitcode).arg("-o").arg(bitcode);
        Ok(command)
    }

    /// The command that adds the summary for ThinLTO to `bitcode`.
    pub fn summarise(&self, bitcode: &Path, target: &Target) -> Command {
        let mut command;
        match self {
            Self::Llc { opt, .. } => {
                command = Command::new(opt);
                command.args(["-passes=name-anon-globals", "-thinlto-bc"]);
            }
            Self::Clang(clang) => {
                command = cc1(clang, target);
                command.args(["-emit-llvm-bc", "-flto=thin"]);
            }
        }
        command.arg(bitcode).arg("-o").arg(bitcode);
        command
    }

    /// The command that makes machine code of `bitcode`. Split debug info goes to `debug_file`.
    pub fn generate(
        &self,
        bitcode: &Path,
        object: &Path,
        debug_file: &Path,
        options: &CodeOptions,
        target: &Target,
    ) -> Command {
        let mut command = match self {
            Self::Llc { llc, .. } => generate_with_llc(llc, options, target),
            Self::Clang(clang) => generate_with_clang(clang, options, target),
        };
        if let Some(name) = &target.split_debug_file {
            command.arg("-split-dwarf-file").arg(name);
            command.arg("-split-dwarf-output").arg(debug_file);
        }
        command.arg(bitcode).arg("-o").arg(object);
        command
    }
}

fn optimise_with_opt(opt: &Path, stage: Stage, options: &CodeOptions) -> Command {
    let pipeline = match stage {
        Stage::Alone => "default",
        Stage::BeforeLink => "thinlto-pre-link",
        Stage::AfterLink => "lto",
    };
    let mut passes = vec![if options.has_default_passes {
        format!("{pipeline}<O{}>", options.opt_level)
    } else {
        "no-op-module".into()
    }];
    if stage != Stage::AfterLink {
        passes.extend(options.extra_passes.iter().cloned());
    }
    let mut command = Command::new(opt);
    command.arg(format!("-passes={}", passes.join(",")));
    command.arg(format!("-vectorize-loops={}", options.vectorizes_loops));
    command.arg(format!("-vectorize-slp={}", options.vectorizes_slp));
    command.arg(format!(
        "-enable-merge-functions={}",
        options.merges_functions()
    ));
    if options.is_for_size() {
        command.args(["-disable-loop-unrolling", "-interleave-loops=false"]);
    }
    match options.profile_at(stage) {
        Some(Profile::Generate(folder)) => {
            command.args(["-pgo-kind=pgo-instr-gen-pipeline", "-profile-file"]);
            command.arg(Path::new(folder).join(PROFILE_NAME));
        }
        Some(Profile::Use(file)) => {
            command.args(["-pgo-kind=pgo-instr-use-pipeline", "-profile-file", file]);
        }
        None => {}
    }
    command.args(options.llvm_arguments());
    command
}

fn generate_with_llc(llc: &Path, options: &CodeOptions, target: &Target) -> Command {
    let mut command = Command::new(llc);
    // For `llc` the wish for small code is in the attributes of each function.
    command.arg(format!("-O{}", options.opt_level.replace(['s', 'z'], "2")));
    command.args(["-filetype=obj", "-function-sections", "-data-sections"]);
    command.arg("-x86-relax-relocations=false");
    command.args(["-relocation-model", options.relocation_model(target)]);
    command.args(
        options
            .code_model
            .iter()
            .map(|it| format!("-code-model={it}")),
    );
    command.args(target.processor.iter().map(|it| format!("-mcpu={it}")));
    command.args(target.features.iter().map(|it| format!("-mattr={it}")));
    command.args(TRAP_ARGUMENTS).args(options.llvm_arguments());
    command
}

/// The driver would add a processor and features of its own choice, and `-cc1` does not.
fn cc1(clang: &Path, target: &Target) -> Command {
    let mut command = Command::new(clang);
    command.args(["-cc1", "-triple", &target.triple, "-x", "ir"]);
    command.args(target.processor.iter().flat_map(|it| ["-target-cpu", it]));
    command.args(
        target
            .features
            .iter()
            .flat_map(|it| ["-target-feature", it]),
    );
    command
}

fn optimise_with_clang(
    clang: &Path,
    stage: Stage,
    options: &CodeOptions,
    target: &Target,
) -> Command {
    let mut command = cc1(clang, target);
    command.args(["-emit-llvm-bc", &format!("-O{}", options.opt_level)]);
    let switches = [
        (stage == Stage::BeforeLink, "-flto=thin"),
        (!options.has_default_passes, "-disable-llvm-passes"),
        (options.vectorizes_loops, "-vectorize-loops"),
        (options.vectorizes_slp, "-vectorize-slp"),
        (options.merges_functions(), "-fmerge-functions"),
        (options.is_for_size(), "-fno-unroll-loops"),
        (!options.is_for_size(), "-funroll-loops"),
    ];
    command.args(
        switches
            .iter()
            .filter(|switch| switch.0)
            .map(|switch| switch.1),
    );
    match options.profile_at(stage) {
        Some(Profile::Generate(folder)) => {
            let file = Path::new(folder).join(PROFILE_NAME);
            command.arg("-fprofile-instrument=llvm");
            command.arg(format!("-fprofile-instrument-path={}", file.display()));
        }
        Some(Profile::Use(file)) => {
            command.arg("-fprofile-instrument-use=llvm");
            command.arg(format!("-fprofile-instrument-use-path={file}"));
        }
        None => {}
    }
    command.args(options.llvm_arguments().flat_map(|it| ["-mllvm", it]));
    command
}

fn generate_with_clang(clang: &Path, options: &CodeOptions, target: &Target) -> Command {
    let mut command = cc1(clang, target);
    command.args([
        "-emit-obj",
        "-disable-llvm-passes",
        &format!("-O{}", options.opt_level),
    ]);
    command.args([
        "-ffunction-sections",
        "-fdata-sections",
        "-mrelax-relocations=no",
    ]);
    command.args(["-mrelocation-model", options.relocation_model(target)]);
    command.args(options.code_model.iter().map(|it| format!("-mcmodel={it}")));
    let arguments = TRAP_ARGUMENTS.into_iter().chain(options.llvm_arguments());
    command.args(arguments.flat_map(|it| ["-mllvm", it]));
    command
}
