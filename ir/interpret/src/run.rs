//! Running a program.

use std::cell::RefCell;
use std::io::{self, Read, Write};

use irpipe_ir::internal::from_f64;
use irpipe_ir::semantics::fold::Integer;
use irpipe_ir::{Code, Diagnostic, Site};
use irpipe_ir::{Function, Module, Type};

use super::decode::DecodedModule;
use super::libc::Library;
use super::machine::{KnownGlobals, Machine, Mode};
use super::process::{Exit, Process, find_function};
use super::value::{RuntimeType, RuntimeValue, TypedValue};
use super::{Limit, ProgramPoint, Result, Stop, join, with_label};

/// The settings for running a program.
///
/// ```
/// use irpipe::{Module, interpret::Run};
///
/// let module: Module = "define i32 @twice(i32 %x) {\n  %y = shl nsw i32 %x, 1\n  ret i32 %y\n}".parse()?;
/// let finished = Run::new().entry("twice").arguments(["21"]).run(&module, std::io::sink(), std::io::sink())?;
/// assert_eq!(finished.result(), Some("i32 42"));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[derive(Clone, Debug)]
pub struct Run {
    entry: String,
    arguments: Vec<String>,
    steps: u64,
    bytes: usize,
    zeroes_unwritten: bool,
}

/// How a program ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finished {
    status: i32,
    result: Option<String>,
    steps: u64,
    warnings: Vec<Diagnostic>,
}

impl Finished {
    /// What was wrong, but did not stop the program.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// What `main` returned or `exit` was given; zero when another function returns.
    pub fn status(&self) -> i32 {
        self.status
    }

    /// What a function other than `main` returned, with its type.
    pub fn result(&self) -> Option<&str> {
        self.result.as_deref()
    }

    /// About how many instructions were run.
    pub fn steps(&self) -> u64 {
        self.steps
    }
}

impl Default for Run {
    fn default() -> Self {
        Self {
            entry: "main".into(),
            arguments: Vec::new(),
            steps: 100_000_000,
            bytes: 256 << 20,
            zeroes_unwritten: false,
        }
    }
}

impl Run {
    /// Runs `main` with no arguments, for up to 100 million steps in up to 256 MiB.
    pub fn new() -> Self {
        Self::default()
    }

    /// The function to call, without its `@`.
    #[must_use]
    pub fn entry(self, name: impl Into<String>) -> Self {
        Self {
            entry: name.into(),
            ..self
        }
    }

    /// For `main`, its `argv` after the program's name. For another function, one value for each
    /// parameter: a number, `true`, `false` or `null`; for a pointer, any other text is passed as a
    /// C string.
    #[must_use]
    pub fn arguments(self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            arguments: arguments.into_iter().map(Into::into).collect(),
            ..self
        }
    }

    /// About how many instructions may be run.
    #[must_use]
    pub fn max_steps(self, steps: u64) -> Self {
        Self { steps, ..self }
    }

    /// How many bytes of its memory the program may have written at one time. Each takes eight of
    /// the host's.
    #[must_use]
    pub fn max_memory(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }

    /// Whether memory that was never written holds zeros. The default is that it is undefined, so
    /// that a use is an error.
    #[must_use]
    pub fn zero_unwritten(self, zeroes_unwritten: bool) -> Self {
        Self {
            zeroes_unwritten,
            ..self
        }
    }

    /// Runs the program, which prints to `stdout` and `stderr`. The error is its undefined
    /// behaviour, its `abort`, a limit, or something that the interpreter does not model. If a
    /// stream is closed, the program ends there with status 0.
    pub fn run(
        &self,
        module: &Module,
        stdout: impl Write,
        stderr: impl Write,
    ) -> irpipe_ir::Result<Finished> {
        self.run_with_input(module, io::empty(), stdout, stderr)
    }

    /// As [`run`](Self::run), for a program that reads `stdin`.
    pub fn run_with_input(
        &self,
        module: &Module,
        stdin: impl Read,
        stdout: impl Write,
        stderr: impl Write,
    ) -> irpipe_ir::Result<Finished> {
        let entry = self.find_entry(module)?;
        // A whole program has no environment, and all of its module is known.
        let environment = RefCell::default();
        let known = KnownGlobals::default();
        let decoded = DecodedModule::new(module);
        let mut machine = Machine::new(&decoded, &environment, &known, Mode::Program);
        machine.reset(self.steps, self.bytes, 0);
        machine.memory.zeroes_unwritten = self.zeroes_unwritten;
        machine.attach(Library::new(stdin, stdout, stderr));
        let mut process = Process { machine };

        let arguments = self.entry_arguments(&mut process, &entry)?;
        let exit = process.execute(&entry, &arguments, self.entry == "main");
        // A stream that is closed by now has missed nothing that the program could tell.
        _ = process.machine.library().flush();
        let machine = &process.machine;
        let (status, result) = match exit.map_err(|stop| explain(machine, stop))? {
            Exit::Status(status) => (status, None),
            Exit::Result(value) => (0, describe_result(machine, entry.return_type(), &value)),
        };
        Ok(Finished {
            status,
            result,
            warnings: Vec::from_iter(
                machine
                    .misaligned
                    .map(|at| warn_of_misalignment(module, at)),
            ),
            steps: self.steps - machine.steps_left,
        })
    }

    fn find_entry<'m>(&self, module: &'m Module) -> Result<Function<'m>, Diagnostic> {
        if let Some(entry) = find_function(module, &self.entry) {
            return Ok(entry);
        }
        let name = irpipe_ir::internal::spell_name('@', self.entry.as_bytes());
        let help = match join(module.functions().map(|f| f.display(f.as_global()))).as_str() {
            "" => "it defines no function at all".into(),
            defined => format!("name one of these as the entry: {defined}"),
        };
        Err(Diagnostic::error(
            Code::UndefinedName,
            format!("the module does not define {name}"),
        )
        .help(help))
    }

    fn entry_arguments(
        &self,
        process: &mut Process<'_>,
        entry: &Function<'_>,
    ) -> Result<Vec<TypedValue>, Diagnostic> {
        let types: Vec<Type> = entry
            .arguments()
            .map(|argument| entry.type_of(argument))
            .collect();
        if self.entry == "main" {
            let program = entry.source().map_or("program", |source| source.name());
            let arguments = process.main_arguments(entry, program, &self.arguments);
            if let Some(arguments) = arguments.map_err(|stop| explain(&process.machine, stop))? {
                return Ok(arguments);
            }
        }
        let parse = |(&ty, text): (&Type, &String)| {
            Some(TypedValue::new(ty, parse_argument(process, ty, text)?))
        };
        if types.len() == self.arguments.len()
            && let Some(arguments) = types.iter().zip(&self.arguments).map(parse).collect()
        {
            return Ok(arguments);
        }
        let name = entry.display(entry.as_global());
        let wanted = join(types.iter().map(|&ty| entry.display_type(ty)));
        let given = self.arguments.join(", ");
        Err(Diagnostic::error(
            Code::TypeMismatch,
            format!("{name} takes ({wanted}), and cannot be given ({given})"),
        )
        .help("give one number for each integer or float, and `null` or a string for each pointer"))
    }
}

/// An argument from its text: a number, `true`, `false` or `null`; for a pointer, any other text is
/// a C string.
fn parse_argument(process: &mut Process<'_>, ty: Type, text: &str) -> Option<RuntimeValue> {
    match (process.machine.runtime_type(ty).ok()?, text) {
        (RuntimeType::Int(1), "true" | "false") => Some(RuntimeValue::int(text == "true")),
        (RuntimeType::Int(bits), _) => {
            let (digits, radix) = text
                .strip_prefix("0x")
                .map_or((text, 10), |digits| (digits, 16));
            let number = Integer::from(num_bigint::BigInt::parse_bytes(digits.as_bytes(), radix)?);
            let fits = number.fits(bits, true) || number.fits(bits, false);
            fits.then(|| RuntimeValue::int(number.wrap(bits)))
        }
        (RuntimeType::Float(kind), _) => {
            Some(RuntimeValue::int(from_f64(kind, text.parse().ok()?)))
        }
        (RuntimeType::Pointer(_), "null") => Some(RuntimeValue::int(0)),
        (RuntimeType::Pointer(_), _) => process.new_string(text).ok(),
        _ => None,
    }
}

/// What a function has returned, with its type; nothing for `void`.
fn describe_result(machine: &Machine<'_>, ty: Type, value: &RuntimeValue) -> Option<String> {
    let runtime_type = RuntimeType::of(machine.module, ty)
        .ok()
        .filter(|_| ty != Type::VOID)?;
    Some(format!(
        "{} {}",
        machine.module.display_type(ty),
        machine.show(&runtime_type, value)
    ))
}

/// The error for a stop, at the instruction and with the calls that led there.
fn explain(machine: &Machine<'_>, stop: Stop) -> Diagnostic {
    let module = machine.module;
    let mut error = match &stop {
        Stop::Undefined(fault) => Diagnostic::error(
            Code::UndefinedBehavior,
            format!("undefined behaviour: {}", fault.what),
        ),
        Stop::Abort(how) => aborted(how),
        Stop::Exit(_) => aborted("`exit`"),
        Stop::Limit(limit) => {
            Diagnostic::error(Code::Limit, format!("the program reached {}", limit.name())).help(
                match limit {
                    Limit::Steps => "raise it with --max-steps, if the program does end",
                    Limit::Memory => "raise it with --max-memory",
                },
            )
        }
        Stop::NotModelled(what) => Diagnostic::error(
            Code::NotModelled,
            format!("the interpreter stops at {what}"),
        )
        .help("give the module a body for what is missing, or run it with `lli`"),
    };
    if let Some(at) = machine.program_point() {
        error = with_label(
            error.in_function(module.display(at.function)),
            module,
            at,
            "",
        );
    }
    if let Stop::Undefined(fault) = stop {
        error = match fault.cause {
            Some(cause) => cause.explain(error, module),
            None => error.help("LLVM may do anything here; mend the code that led to this"),
        };
    }
    if let [callers @ .., _] = &machine.frames[..]
        && !callers.is_empty()
    {
        let names = callers
            .iter()
            .rev()
            .map(|frame| module.display(frame.function));
        error = error.note(format!("called from {}", join(names)));
    }
    error
}

fn aborted(how: &str) -> Diagnostic {
    Diagnostic::error(Code::Aborted, format!("the program ended through {how}"))
        .help("follow the calls to see why it gave up")
}

fn warn_of_misalignment(module: &Module, at: ProgramPoint) -> Diagnostic {
    let warning = Diagnostic::warning(
        Code::UndefinedBehavior,
        "this access to a packed struct claims more alignment than it has",
    )
    .in_function(module.display(at.function))
    .label(Site::Inst(at.inst), "")
    .help("access the member with `align 1`; some targets trap otherwise");
    module.locate(warning)
}
