//! From a module to an object file or an executable, through the user's clang or `llc`.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use irpipe_ir::{Code, Diagnostic, Module, Result};

use crate::os::tools;

/// The C compiler that links what `llc` has compiled.
const LINKER: &str = "cc";

/// Turns modules into machine code, with a clang or `llc` that is installed.
///
/// It looks on the `PATH` for those of the module's [release](Module::release), such as `clang-22`,
/// then for later ones, and last for earlier ones. What `llc` compiles is linked by `cc`.
///
/// ```no_run
/// use irpipe::{Backend, Module};
///
/// let mut module: Module = "define i32 @main() {\n  ret i32 0\n}".parse()?;
/// module.set_host_target()?;
/// Backend::default().optimize(2).link("-lm").write_executable(&module, "demo")?;
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Backend {
    program: Option<PathBuf>,
    level: u8,
    link_arguments: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Product {
    Object,
    Executable,
}

impl Backend {
    /// Uses this program, and looks for no other. It is taken for `llc` if its name starts so, and
    /// else for clang.
    #[must_use]
    pub fn program(mut self, program: impl Into<PathBuf>) -> Self {
        self.program = Some(program.into());
        self
    }

    /// Compiles as with `-O0` to `-O3`. The default is 0. `llc` optimizes only the machine code,
    /// not the IR.
    #[must_use]
    pub fn optimize(mut self, level: u8) -> Self {
        self.level = level.min(3);
        self
    }

    /// Adds an argument for linking an executable, such as `-lm` or an object file.
    #[must_use]
    pub fn link(mut self, argument: impl Into<OsString>) -> Self {
        self.link_arguments.push(argument.into());
        self
    }

    /// Verifies the module, and compiles it to a position-independent object file.
    pub fn write_object(&self, module: &Module, path: impl AsRef<Path>) -> Result<()> {
        self.write(module, Product::Object, path.as_ref())
    }

    /// Verifies the module, compiles it, and links it with the C library.
    pub fn write_executable(&self, module: &Module, path: impl AsRef<Path>) -> Result<()> {
        self.write(module, Product::Executable, path.as_ref())
    }

    fn write(&self, module: &Module, product: Product, output: &Path) -> Result<()> {
        Diagnostic::first_error(module.verify())?;
        let compiler = self.find_compiler(module.release())?;
        let cannot_write =
            |cause: io::Error| error(format!("cannot write a temporary file: {cause}"));
        let folder = tempfile::tempdir().map_err(cannot_write)?;
        let text = folder.path().join("module.ll");
        std::fs::write(&text, module.to_string()).map_err(cannot_write)?;
        // A bare name could be taken for a flag.
        let output = Path::new(".").join(output);

        let mut compile = Command::new(&compiler);
        compile.arg(format!("-O{}", self.level)).arg(&text);
        if !is_llc(&compiler) {
            compile.args(["-Wno-override-module", "-Qunused-arguments"]);
            // clang refuses this flag for Windows, where all code is position-independent.
            let triple = module
                .triple()
                .map_or(std::env::consts::OS.into(), |it| it.to_string());
            compile.args((!triple.contains("windows")).then_some("-fPIC"));
            compile.args(module.triple().map(|triple| format!("--target={triple}")));
            match product {
                Product::Object => compile.arg("-c"),
                Product::Executable => compile.args(&self.link_arguments),
            };
            return run(compile.arg("-o").arg(output));
        }
        compile.args(["-filetype=obj", "-relocation-model=pic", "-o"]);
        if product == Product::Object {
            return run(compile.arg(output));
        }
        let object = folder.path().join("module.o");
        run(compile.arg(&object))?;
        run(Command::new(LINKER)
            .arg(object)
            .args(&self.link_arguments)
            .arg("-o")
            .arg(output))
    }

    fn find_compiler(&self, release: u32) -> Result<PathBuf> {
        if let Some(program) = &self.program {
            return Ok(program.clone());
        }
        let tool = tools::find(&["clang", "llc"], release).next();
        tool.map(|tool| tool.program.into()).ok_or_else(|| {
            error("found no `clang` or `llc` on the PATH to make machine code with".into()).help(
                format!("install clang {release} or later, or name one with `Backend::program`"),
            )
        })
    }
}

fn is_llc(program: &Path) -> bool {
    let name = program.file_name().map(OsStr::as_encoded_bytes);
    name.is_some_and(|name| name.starts_with(b"llc"))
}

fn error(message: String) -> Diagnostic {
    Diagnostic::error(Code::Backend, message)
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().map_err(|cause| {
        error(format!("cannot start `{program}`: {cause}"))
            .help("install it, or name a clang with `Backend::program`")
    })?;
    if output.status.success() {
        return Ok(());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let help = if stderr.contains("undefined reference") || stderr.contains("ndefined symbol") {
        "define what is missing, or add its library or object file with `Backend::link`"
    } else {
        "if it cannot read the module, tell `Module::set_release` its release before building, or name a newer one"
    };
    let failure = error(format!("`{program}` ended with {}", output.status));
    Err(failure
        .note(format!("its stderr:\n{}", stderr.trim_end()))
        .help(help))
}
