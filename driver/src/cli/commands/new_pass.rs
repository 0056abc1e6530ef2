//! `irpipe new-pass`: writes a crate that is a plugin and a driver at once.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum, ValueHint};
use irpipe_passes::Registry;

use crate::os::{SUCCESS, UsageError};

/// A file of the new crate, and the name of its template.
macro_rules! template {
    ($path:literal, $name:literal) => {
        (
            $path,
            include_str!(concat!("../../../template/", $name, ".in")),
        )
    };
}

/// The files for a function pass.
const FILES: [(&str, &str); 8] = [
    template!("Cargo.toml", "Cargo.toml"),
    template!(".gitignore", "gitignore"),
    template!("src/lib.rs", "lib.rs"),
    template!("src/main.rs", "main.rs"),
    template!("tests/pass.rs", "pass.rs"),
    template!(
        "tests/snapshots/pass__rewrites_only_times_eight.snap",
        "pass.snap"
    ),
    template!("lit/lit.cfg", "lit.cfg"),
    template!("lit/times-eight.ll", "times-eight.ll"),
];

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
enum Level {
    /// One function at a time
    #[default]
    Function,
    /// One loop at a time, the innermost first
    Loop,
    /// Callees before their callers
    Cgscc,
    /// The whole module
    Module,
}

impl Level {
    /// The files in which a pass of this level differs from a function pass.
    fn own_files(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Function => &[],
            Self::Loop => &[
                template!("src/lib.rs", "loop/lib.rs"),
                template!("tests/pass.rs", "loop/pass.rs"),
                template!(
                    "tests/snapshots/pass__rewrites_only_times_eight.snap",
                    "loop/pass.snap"
                ),
                template!("lit/times-eight.ll", "loop/times-eight.ll"),
            ],
            Self::Cgscc => &[template!("src/lib.rs", "cgscc/lib.rs")],
            Self::Module => &[template!("src/lib.rs", "module/lib.rs")],
        }
    }
}

/// Rust's keywords, and the names that mean something to Cargo or in a pipeline.
const RESERVED: &str = "\
    abstract as async await become box break const continue crate do dyn else enum extern false final fn for gen if \
    impl in let loop macro match mod move mut override priv pub ref return self static struct super trait true try \
    type typeof unsafe unsized use virtual where while yield \
    alloc build core deps examples incremental proc_macro std test irpipe irpipe_ir irpipe_passes \
    cgscc exec function invalidate loop_mssa module opt print require";

#[derive(Debug, Args)]
pub(super) struct NewPassCommand {
    /// The name of the pass, of the crate and of the new folder
    name: String,

    /// What the pass works on
    #[arg(long, value_enum, default_value_t)]
    level: Level,

    /// Depend on the irpipe checkout in this folder [default: the source of this binary]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, conflicts_with = "irpipe_git")]
    irpipe_path: Option<PathBuf>,

    /// Depend on the irpipe repository at this address
    #[arg(long, value_name = "URL", value_hint = ValueHint::Url)]
    irpipe_git: Option<String>,
}

impl NewPassCommand {
    pub(super) fn run(&self, registry: &Registry) -> Result<u8, UsageError> {
        let name = self.name.as_str();
        let library = name.replace('-', "_");
        check_name(name, &library, registry)?;
        let (source, patches) = dependency(self)?;
        let folder = Path::new(name);
        fs::create_dir(folder).map_err(|cause| UsageError::cannot("create", folder, cause))?;
        let cannot_write = |cause| UsageError::cannot("write", folder, cause);
        let unfinished = crate::os::cleanup::adopt(folder).map_err(cannot_write)?;
        let files =
            irpipe_ir::Map::<_, _>::from_iter(FILES.iter().chain(self.level.own_files()).copied());
        for (path, template) in files {
            // The source goes in last, since a path may hold anything, even a placeholder.
            let text = template
                .replace("$NAME", name)
                .replace("$CRATE", &library)
                .replace("$SOURCE", &source);
            let text = if path == "Cargo.toml" {
                text + &patches
            } else {
                text
            };
            let path = folder.join(path);
            let written = fs::create_dir_all(path.parent().unwrap_or(folder))
                .and_then(|()| fs::write(&path, text));
            if let Err(cause) = written {
                // The folder is new, and half of it would stand in the way of a second try.
                _ = fs::remove_dir_all(folder);
                return Err(cannot_write(cause));
            }
        }
        drop(unfinished);
        crate::os::output::tell(&format!(
            "Created `{name}`, with the pass in src/lib.rs. Next:\n\n  \
         cd {name}\n  \
         cargo test\n  \
         cargo build\n  \
         irpipe -load-pass-plugin=target/debug/{DLL_PREFIX}{library}{DLL_SUFFIX} -passes={name} lit/times-eight.ll\n\n\
         `cargo run --features driver -- -passes={name} FILE` has the pass linked in.\n"
        ));
        Ok(SUCCESS)
    }
}

fn check_name(name: &str, library: &str, registry: &Registry) -> Result<(), UsageError> {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
    let problem = if !library.starts_with(|first: char| first.is_ascii_lowercase())
        || !library.bytes().all(is_allowed)
    {
        "it must be a lower-case letter, then such letters, digits, `-` and `_`"
    } else if RESERVED.split(' ').any(|word| word == library) {
        "Rust, Cargo or irpipe reserves it"
    } else if registry.contains(name) {
        "there is a pass of that name already"
    } else {
        return Ok(());
    };
    Err(
        UsageError::new(format!("`{name}` cannot name a new pass: {problem}"))
            .with_help("choose a name like `my-pass`"),
    )
}

/// The keys that tell Cargo where irpipe is, and any `[patch]` table that they need.
fn dependency(arguments: &NewPassCommand) -> Result<(String, String), UsageError> {
    if let Some(address) = &arguments.irpipe_git {
        return Ok((format!("git = {}", quoted(address)), String::new()));
    }
    let given = arguments.irpipe_path.as_deref();
    let folder = given.unwrap_or(Path::new(env!("CARGO_MANIFEST_DIR")));
    let Some(package) = find_package(folder) else {
        let problem = if given.is_some() {
            "holds no source of irpipe"
        } else {
            "held this binary's source, but is gone"
        };
        return Err(UsageError::new(format!("`{}` {problem}", folder.display()))
            .with_help("say where irpipe is with `--irpipe-path DIR` or `--irpipe-git URL`"));
    };
    let path_key = |path: &Path| match path.to_str() {
        Some(path) => Ok(format!("path = {}", quoted(path))),
        None => Err(UsageError::cannot(
            "depend on",
            path,
            "Cargo needs a path in UTF-8",
        )),
    };

    // `cargo package` turns irpipe's own crates into registry dependencies, and unpacks them side
    // by side.
    let mut patches = String::new();
    for part in ["irpipe-interpret", "irpipe-ir", "irpipe-passes"] {
        let unpacked = package.with_file_name(format!("{part}-{}", env!("CARGO_PKG_VERSION")));
        if unpacked.is_dir() {
            patches += &format!("\n[patch.crates-io.{part}]\n{}\n", path_key(&unpacked)?);
        }
    }
    Ok((path_key(&package)?, patches))
}

/// The folder of the `irpipe` package, given that or the root of a checkout.
fn find_package(folder: &Path) -> Option<PathBuf> {
    let is_package = |folder: &PathBuf| {
        folder.join("Cargo.toml").is_file() && folder.join("template/lib.rs.in").is_file()
    };
    [folder.join("driver"), folder.to_owned()]
        .into_iter()
        .find(is_package)?
        .canonicalize()
        .ok()
}

/// A TOML string, whose escapes are JSON's.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
