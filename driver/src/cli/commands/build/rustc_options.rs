//! The command line of rustc, and what becomes of each option when LLVM's tools finish its work.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap_lex::OsStrExt;

use super::codegen::{CodeOptions, Product, Profile};
use super::{read, word_from_bytes};
use crate::os::UsageError;

/// The `-C` options that rustc acts on after it has written bitcode. [`Rustc::code_options`]
/// carries them on.
const CARRIED: &str = "
    code-model embed-bitcode linker linker-plugin-lto llvm-args lto no-prepopulate-passes
    no-vectorize-loops no-vectorize-slp opt-level passes profile-generate profile-use
    relocation-model remark";

/// Those whose whole effect is in the bitcode, on the link, or on how fast rustc is.
const LEFT_TO_RUSTC: &str = "
    ar codegen-units collapse-macro-debuginfo control-flow-guard debug-assertions debuginfo
    default-linker-libraries dlltool dwarf-version extra-filename force-frame-pointers
    force-unwind-tables incremental inline-threshold instrument-coverage jump-tables link-arg
    link-args link-dead-code link-self-contained linker-features linker-flavor metadata no-redzone
    no-stack-check overflow-checks panic prefer-dynamic relro-level rpath save-temps split-debuginfo
    strip symbol-mangling-version target-cpu target-feature unsafe-allow-abi-mismatch";

/// The same, of the `-Z` options.
const UNSTABLE_LEFT_TO_RUSTC: &str = "
    allow-features always-encode-mir binary-dep-depinfo branch-protection cf-protection
    checksum-hash-algorithm coverage-options crate-attr embed-metadata fmt-debug
    force-unstable-if-unmarked inline-mir location-detail macro-backtrace mir-opt-level next-solver
    on-broken-pipe polonius proc-macro-backtrace randomize-layout remap-cwd-prefix sanitizer
    sanitizer-memory-track-origins sanitizer-recover share-generics stack-protector threads
    time-passes ub-checks unstable-options";

/// The kinds of `--emit` that hold no code, or that the passes reach.
const EMITTED: &str = "dep-info link metadata mir";

fn is_among(name: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == name)
}

fn refuse(option: &str, reason: &str) -> UsageError {
    UsageError::new(format!(
        "cannot run passes on a crate with `{option}`: {reason}"
    ))
    .with_help("leave it out of `RUSTFLAGS`, the profile or the command")
}

/// A command line of rustc, in which each `-C` and `-Z` is joined to its option.
#[derive(Clone)]
pub(super) struct Rustc {
    /// Starts with the program.
    pub words: Vec<OsString>,
}

impl Rustc {
    pub fn new(given: &[OsString]) -> Result<Self, UsageError> {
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
                Some(last) if last == "-C" || last == "-Z" => last.push(word),
                Some(last) if last == "--codegen" => {
                    *last = OsString::from_iter(["-C".into(), word]);
                }
                _ if word == "-O" => words.push("-Copt-level=3".into()),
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

    pub fn value(&self, flag: &str) -> Option<&OsStr> {
        self.values(flag).last()
    }

    /// The items of a flag that takes a list, such as `--emit=dep-info,link`.
    fn items(&self, flag: &str) -> impl Iterator<Item = &OsStr> {
        self.values(flag).flat_map(|list| list.split(","))
    }

    /// The value of each `-C name=value`.
    fn options(&self, name: &str) -> impl Iterator<Item = &OsStr> {
        let all = self.words.iter().filter_map(|word| codegen_option(word));
        all.filter_map(move |(given, value)| (given == name).then_some(value))
    }

    pub fn option(&self, name: &str) -> Option<&OsStr> {
        self.options(name).last()
    }

    /// The words of an option that is a list with spaces, and may be repeated.
    fn words_of(&self, name: &str) -> Vec<String> {
        let text = Vec::from_iter(self.options(name).map(OsStr::to_string_lossy)).join(" ");
        text.split_whitespace().map(str::to_owned).collect()
    }

    fn switch(&self, name: &str) -> Option<bool> {
        let value = self.option(name)?;
        Some(!["n", "no", "off", "false"].iter().any(|off| value == *off))
    }

    pub fn remove_options(&mut self, names: &[&str]) {
        let is_named = |word: &OsString| {
            codegen_option(word).is_some_and(|(name, _)| names.contains(&name.as_str()))
        };
        self.words.retain(|word| !is_named(word));
    }

    /// Whether this is cargo's call for a crate's code. `cargo check` makes none, and the questions
    /// of cargo and of build scripts track no dependencies.
    pub fn builds_crate(&self) -> bool {
        let emits = |wanted| self.items("--emit").any(|kind| kind == wanted);
        emits("link") && emits("dep-info")
    }

    pub fn source(&self) -> &OsStr {
        let source = self
            .words
            .iter()
            .find(|word| word.as_encoded_bytes().ends_with(b".rs"));
        source.map_or("<crate>".as_ref(), OsString::as_os_str)
    }

    /// How the names of the output files start, apart from a `lib`.
    pub fn file_stem(&self) -> String {
        let name = self.value("--crate-name").unwrap_or_default();
        let suffix = self.option("extra-filename").unwrap_or_default();
        format!("{}{}", name.display(), suffix.display())
    }

    pub fn output_folder(&self) -> &Path {
        Path::new(self.value("--out-dir").unwrap_or_default())
    }

    fn is_for(&self, parts_of_triple: &[&str]) -> bool {
        let target = self.value("--target").unwrap_or_default();
        parts_of_triple.iter().any(|part| target.contains(part))
    }

    /// The libraries that rustc writes without a linker.
    pub fn archives(&self) -> impl Iterator<Item = PathBuf> {
        let stem = self.file_stem();
        self.items("--crate-type").filter_map(move |kind| {
            let name = match kind.to_str()? {
                "lib" | "rlib" => format!("lib{stem}.rlib"),
                "staticlib" if self.is_for(&["-msvc", "-uefi"]) => format!("{stem}.lib"),
                "staticlib" => format!("lib{stem}.a"),
                _ => return None,
            };
            Some(self.output_folder().join(name))
        })
    }

    /// The linker that rustc would call.
    pub fn linker(&self) -> &OsStr {
        let default = if self.is_for(&["-msvc"]) {
            "link.exe"
        } else if self.is_for(&["-none", "-uefi", "wasm"]) {
            "rust-lld"
        } else {
            "cc"
        };
        self.option("linker").unwrap_or(default.as_ref())
    }

    /// What the tools after rustc must know. Fails for an option that they cannot be told.
    pub fn code_options(&self) -> Result<CodeOptions, UsageError> {
        self.refuse_unknown()?;
        let text = |name| Some(self.option(name)?.to_string_lossy().into_owned());
        let is_on = |name| self.switch(name) == Some(true);
        let opt_level = text("opt-level").unwrap_or("0".into());
        let is_rlib = self
            .items("--crate-type")
            .any(|it| it == "lib" || it == "rlib");
        let product = if is_on("lto") && !is_rlib {
            Product::WholeProgram
        } else if is_on("linker-plugin-lto") {
            Product::Bitcode
        } else if is_rlib && self.switch("embed-bitcode") != Some(false) {
            Product::ObjectWithBitcode
        } else {
            Product::Object
        };
        let generate = text("profile-generate").map(Profile::Generate);
        Ok(CodeOptions {
            vectorizes_loops: is_among(&opt_level, "2 3") && !is_on("no-vectorize-loops"),
            vectorizes_slp: opt_level == "3" && !is_on("no-vectorize-slp"),
            opt_level,
            has_default_passes: !is_on("no-prepopulate-passes"),
            extra_passes: self.words_of("passes"),
            profile: generate.or(text("profile-use").map(Profile::Use)),
            llvm_arguments: [self.remark_arguments(), self.words_of("llvm-args")].concat(),
            relocation_model: text("relocation-model"),
            code_model: text("code-model"),
            product,
            has_linker_lto: is_on("linker-plugin-lto"),
        })
    }

    fn remark_arguments(&self) -> Vec<String> {
        let passes = self.words_of("remark");
        if passes.is_empty() {
            return Vec::new();
        }
        let is_all = passes.iter().any(|pass| pass == "all");
        let pattern = if is_all {
            ".*".into()
        } else {
            passes.join("|")
        };
        let kinds = ["", "-missed", "-analysis"];
        Vec::from(kinds.map(|kind| format!("-pass-remarks{kind}=^({pattern})$")))
    }

    fn refuse_unknown(&self) -> Result<(), UsageError> {
        const UNKNOWN: &str = "irpipe cannot tell it to LLVM's tools";
        for word in &self.words {
            if let Some((name, _)) = codegen_option(word)
                && !is_among(&name, CARRIED)
                && !is_among(&name, LEFT_TO_RUSTC)
            {
                return Err(refuse(&format!("-C {name}"), UNKNOWN));
            }
            if let Some((name, _)) = word.strip_prefix("-Z").map(name_and_value)
                && !is_among(&name, UNSTABLE_LEFT_TO_RUSTC)
            {
                return Err(refuse(&format!("-Z {name}"), UNKNOWN));
            }
        }
        for (kind, _) in self.items("--emit").map(name_and_value) {
            if !is_among(&kind, EMITTED) {
                let reason = "rustc would write that file without the passes";
                return Err(refuse(&format!("--emit={kind}"), reason));
            }
        }
        Ok(())
    }
}

/// The name and the value, if the word is `-Cname` or `-Cname=value`.
fn codegen_option(word: &OsStr) -> Option<(String, &OsStr)> {
    let option = word.strip_prefix("-C").or(word.strip_prefix("--codegen="));
    option.map(name_and_value)
}

/// rustc takes `_` for `-` in a name.
fn name_and_value(option: &OsStr) -> (String, &OsStr) {
    let (name, value) = option.split_once("=").unwrap_or((option, OsStr::new("")));
    (name.to_string_lossy().replace('_', "-"), value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_static_library_has_the_name_that_its_target_gives_it() {
        for (target, name) in [
            ("x86_64-pc-windows-msvc", "p.lib"),
            ("x86_64-pc-windows-gnu", "libp.a"),
        ] {
            let line = format!("rustc --crate-name p --crate-type staticlib --target {target}");
            let rustc = Rustc::new(&Vec::from_iter(line.split(' ').map(OsString::from))).unwrap();
            assert_eq!(Vec::from_iter(rustc.archives()), [Path::new(name)]);
        }
    }
}
