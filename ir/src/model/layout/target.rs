//! Choosing a module's target by its triple, `architecture-vendor-system-environment`.

use super::triple::{self, architectures};
use crate::Module;
use crate::diagnostic::{Code, Diagnostic, Result};

/// The operating systems that LLVM knows. A version may follow the name.
pub(super) const SYSTEMS: &str = "linux darwin macosx macos ios tvos watchos xros bridgeos driverkit windows win32 mingw32 cygwin uefi \
    freebsd kfreebsd netbsd openbsd dragonfly solaris aix zos haiku hurd fuchsia hermit serenity liteos managarm rtems \
    wasi wasip emscripten cuda nvcl amdhsa amdpal mesa3d vulkan shadermodel ps4 ps5 lv2 elfiamcu";

/// What else may follow the vendor: environments, object formats, and the words for "no system".
const ENVIRONMENTS: &str = "unknown none gnu gnueabi gnueabihf gnuabi gnuabin gnux gnuf gnusf gnu_ilp gnullvm gnuspe \
    eabi eabihf musl musleabi musleabihf muslabi muslabin muslx muslf muslsf android androideabi ohos uclibc llvm mlibc \
    msvc itanium cygnus coreclr simulator macabi threads elf coff macho wasm xcoff goff";

impl Module {
    /// Sets the triple and, with it, the data layout of that target in the module's release. A
    /// triple that LLVM would silently take for no target at all is an error. Call it before any
    /// size is asked for.
    ///
    /// ```
    /// use irpipe::{Module, Type};
    ///
    /// let mut module = Module::new();
    /// module.set_target("aarch64-linux-gnu")?;
    /// assert_eq!(module.triple().unwrap(), "aarch64-unknown-linux-gnu");
    /// assert_eq!(module.alloc_size(module.struct_type(&[Type::I32, Type::I64])?), Some(16));
    /// assert!(module.set_target("arch64-linux-gnu").unwrap_err().helps()[0].contains("`aarch64`"));
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    #[track_caller]
    pub fn set_target(&mut self, triple: &str) -> Result<()> {
        let refuse = |message, help| Diagnostic::error(Code::UnknownTarget, message).help(help);
        if !triple::is_known(triple) {
            let message = format!("`{triple}` does not start with an architecture that LLVM knows");
            return Err(refuse(message, spelling_help(triple)).called_here());
        }
        if let Some(part) = unknown_part(triple) {
            let message =
                format!("`{part}` in `{triple}` is no system or environment that LLVM knows");
            let help = match nearest(part, SYSTEMS.split(' ').chain(ENVIRONMENTS.split(' '))) {
                Some(known) => format!("write `{known}`"),
                None => "write `unknown` for it, or use `set_triple` and `set_data_layout`, which take any".into(),
            };
            return Err(refuse(message, help).called_here());
        }
        let triple = normalized(triple);
        self.set_data_layout(&triple::full_layout(&triple, self.release))?;
        self.set_triple(&triple);
        Ok(())
    }

    /// As [`set_target`](Self::set_target), for the machine that this program runs on.
    #[track_caller]
    pub fn set_host_target(&mut self) -> Result<()> {
        self.set_target(&host_triple())
    }
}

/// What to write for a triple whose architecture is not known.
pub(crate) fn spelling_help(triple: &str) -> String {
    // `x86-64` has a dash of its own.
    let joined = triple.replace("x86-64", "x86_64");
    let architecture = joined.split('-').next().unwrap_or_default();
    match nearest(architecture, architectures()) {
        Some(known) => format!("write the architecture as `{known}`"),
        None => "write a triple such as `x86_64-unknown-linux-gnu`; `clang -dumpmachine` prints that of this machine".into(),
    }
}

fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let most_slips = word.len().div_ceil(5);
    let slips = |candidate: &&str| strsim::osa_distance(&word.to_ascii_lowercase(), candidate);
    known
        .min_by_key(slips)
        .filter(|best| slips(best) <= most_slips)
}

fn is_among(part: &str, names: &str) -> bool {
    let is_version = |rest: &str| {
        rest.bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.')
    };
    names
        .split(' ')
        .any(|name| part.strip_prefix(name).is_some_and(is_version))
}

fn unknown_part(triple: &str) -> Option<&str> {
    let is_known = |part: &&str| is_among(part, SYSTEMS) || is_among(part, ENVIRONMENTS);
    let mut parts = triple.split('-').skip(1);
    // Any word can be a vendor, but the vendor is often left out, and then a misspelt system stands
    // in its place.
    let vendor = parts.next()?;
    if !is_known(&vendor) && nearest(vendor, SYSTEMS.split(' ')).is_some() {
        return Some(vendor);
    }
    parts.find(|part| !is_known(part))
}

/// clang fills in what a triple leaves out, but LLVM reads a module's by position.
fn normalized(triple: &str) -> String {
    let mut parts = Vec::from_iter(triple.split('-').map(|part| match part {
        "mingw32" => "windows-gnu",
        "cygwin" => "windows-cygnus",
        _ => part,
    }));
    let second = triple.split('-').nth(1).unwrap_or_default();
    if is_among(second, SYSTEMS) || second == "none" && parts.len() <= 3 {
        parts.insert(1, "unknown");
    }
    parts.join("-")
}

/// Rust's names for the machine that this was compiled for, in LLVM's spelling.
fn host_triple() -> String {
    let is_little_endian = cfg!(target_endian = "little");
    let architecture = match std::env::consts::ARCH {
        "x86" => "i686",
        "arm" => "armv7",
        "aarch64" if cfg!(target_vendor = "apple") => "arm64",
        "powerpc64" if is_little_endian => "powerpc64le",
        "mips" if is_little_endian => "mipsel",
        "mips64" if is_little_endian => "mips64el",
        "sparc64" => "sparcv9",
        same => same,
    };
    let abi = if cfg!(target_abi = "eabihf") {
        "eabihf"
    } else {
        ""
    };
    let system = match std::env::consts::OS {
        "macos" => "apple-macosx".into(),
        "windows" if cfg!(target_env = "msvc") => "pc-windows-msvc".into(),
        "windows" => "w64-windows-gnu".into(),
        "android" => "unknown-linux-android".into(),
        "illumos" => "pc-solaris".into(),
        "linux" if cfg!(target_env = "musl") => format!("unknown-linux-musl{abi}"),
        "linux" => format!("unknown-linux-gnu{abi}"),
        same => format!("unknown-{same}"),
    };
    format!("{architecture}-{system}")
}
