//! Running a program.

use std::cell::RefCell;
use std::io::Write;

use super::machine::{KnownGlobals, Machine, Mode, Pause};
use super::memory::{ObjectKind, Unwritten};
use super::value::{RuntimeType, RuntimeValue, TypedValue};
use super::{Limit, ProgramPoint, Result, Stop, join, not_modelled};
use crate::diagnostic::{Code, Diagnostic, Site};
use crate::fold::Integer;
use crate::model::float;
use crate::{Constant, Function, Module, Type, Value};

/// After this many steps, what the program has printed is passed on.
const STEPS_PER_SLICE: u64 = 1 << 20;

/// The settings for running a program.
///
/// ```
/// use irpipe_ir::{Module, interpret::Run};
///
/// let module: Module = "define i32 @twice(i32 %x) {\n  %y = shl nsw i32 %x, 1\n  ret i32 %y\n}".parse()?;
/// let finished = Run::new().entry("twice").arguments(["21"]).run(&module, std::io::sink(), std::io::sink())?;
/// assert_eq!(finished.result(), Some("i32 42"));
/// # Ok::<(), irpipe_ir::Diagnostic>(())
/// ```
#[derive(Clone, Debug)]
pub struct Run {
    entry: String,
    arguments: Vec<String>,
    steps: u64,
    bytes: usize,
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

    /// For `main`, its `argv` after the program's name. For another function, one value for each parameter: a number,
    /// `true`, `false` or `null`; for a pointer, any other text is passed as a C string.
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

    /// How many bytes of its memory the program may have written at one time. Each takes eight of the host's.
    #[must_use]
    pub fn max_memory(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }

    /// Runs the program, which prints to `stdout` and `stderr`. The error is its undefined behaviour, its `abort`, a limit,
    /// or something that the interpreter does not model. If a stream is closed, the program ends there with status 0.
    pub fn run(
        &self,
        module: &Module,
        mut stdout: impl Write,
        mut stderr: impl Write,
    ) -> crate::Result<Finished> {
        let entry = self.find_entry(module)?;
        // A whole program has no environment, and all of its module is known.
        let environment = RefCell::default();
        let known = KnownGlobals::default();
        let mut machine = Machine::new(module, &environment, &known, Mode::Program);
        machine.reset(self.steps, self.bytes, 0);
        let mut process = Process {
            machine,
            stdout: &mut stdout,
            stderr: &mut stderr,
        };

        let arguments = self.entry_arguments(&mut process, &entry)?;
        let (status, result) = match process.execute(&entry, &arguments) {
            Ok(ending) => ending,
            Err(Stop::Exit(status)) => (status, None),
            Err(stop) => return Err(process.explain(stop)),
        };
        let Machine {
            misaligned,
            steps_left,
            ..
        } = process.machine;
        let warnings = misaligned
            .into_iter()
            .map(|at| warn_of_misalignment(module, at))
            .collect();
        Ok(Finished {
            status,
            result,
            warnings,
            steps: self.steps - steps_left,
        })
    }

    fn find_entry<'m>(&self, module: &'m Module) -> Result<Function<'m>, Diagnostic> {
        if let Some(entry) = module
            .find_global(&self.entry)
            .and_then(|entry| module.function(entry))
        {
            return Ok(entry);
        }
        let name = crate::text::print::spell_name('@', self.entry.as_bytes());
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
        if self.entry == "main" && [Type::I32, Type::PTR, Type::PTR].starts_with(&types) {
            let all = process
                .main_arguments(&self.arguments)
                .map_err(|stop| process.explain(stop))?;
            return Ok(all[..types.len()].to_vec());
        }
        let parse = |(&ty, text): (&Type, &String)| {
            Some(TypedValue::new(ty, process.parse_argument(ty, text)?))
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

/// A running program: the machine, and where its output goes.
struct Process<'a> {
    machine: Machine<'a>,
    stdout: &'a mut dyn Write,
    stderr: &'a mut dyn Write,
}

impl Process<'_> {
    /// Runs the constructors, the entry and the destructors. Returns the exit status, and any result in words.
    fn execute(
        &mut self,
        entry: &Function<'_>,
        arguments: &[TypedValue],
    ) -> Result<(i32, Option<String>)> {
        let module = self.machine.module;
        let mut constructors = listed_functions(module, "llvm.global_ctors");
        constructors.sort_by_key(|&(priority, _)| priority);
        for (_, constructor) in constructors {
            self.call(&constructor, &[])?;
        }
        let value = self.call(entry, arguments)?;
        let ending = self.ending(entry, &value)?;
        let mut destructors = listed_functions(module, "llvm.global_dtors");
        destructors.sort_by_key(|&(priority, _)| std::cmp::Reverse(priority));
        for (_, destructor) in destructors {
            self.call(&destructor, &[])?;
        }
        Ok(ending)
    }

    fn ending(
        &mut self,
        entry: &Function<'_>,
        value: &RuntimeValue,
    ) -> Result<(i32, Option<String>)> {
        let ty = entry.return_type();
        let runtime_type = self.machine.runtime_type(ty)?;
        if let Some(bits) = ty.int_bits().filter(|_| entry.name() == "main") {
            let status = self
                .machine
                .concrete(value.scalar(), bits, "the result of `main`")?;
            return Ok((status.low() as i32, None));
        }
        let describe = || {
            format!(
                "{} {}",
                entry.display_type(ty),
                self.machine.show(&runtime_type, value)
            )
        };
        Ok((0, (ty != Type::VOID).then(describe)))
    }

    /// Runs a function in slices, so that output appears while it runs.
    fn call(&mut self, function: &Function<'_>, arguments: &[TypedValue]) -> Result<RuntimeValue> {
        self.machine.frames.clear();
        self.machine.enter(function, arguments)?;
        loop {
            self.machine.pause_below = self.machine.steps_left.saturating_sub(STEPS_PER_SLICE);
            let outcome = self.machine.run();
            self.flush().map_err(|_| Stop::Exit(0))?;
            match outcome? {
                Pause::Returned(value) => return Ok(value),
                Pause::TimeSlice => {}
                Pause::Unwound(_) | Pause::Call(_) => return Err(not_modelled("an exception")),
            }
        }
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.stdout
            .write_all(&std::mem::take(&mut self.machine.stdout))?;
        self.stdout.flush()?;
        self.stderr
            .write_all(&std::mem::take(&mut self.machine.stderr))?;
        self.stderr.flush()
    }

    /// A pointer to these items, followed by a zero.
    fn new_array(&mut self, ty: &RuntimeType, items: &[RuntimeValue]) -> Result<RuntimeValue> {
        const ALIGNMENT: u64 = 16;
        let machine = &mut self.machine;
        let size = (items.len() as u64 + 1) * ty.size();
        let array = machine
            .memory
            .allocate(size, ALIGNMENT, ObjectKind::Heap, Unwritten::Zero)?;
        for (item, index) in items.iter().zip(0..) {
            machine.store(&machine.advanced(&array, index * ty.size()), ty, item)?;
        }
        Ok(array.into())
    }

    fn new_string(&mut self, text: &str) -> Result<RuntimeValue> {
        let bytes: Vec<_> = text.bytes().map(RuntimeValue::int).collect();
        self.new_array(&RuntimeType::Int(8), &bytes)
    }

    /// An argument from its text: a number, `true`, `false` or `null`; for a pointer, any other text is a C string.
    fn parse_argument(&mut self, ty: Type, text: &str) -> Option<RuntimeValue> {
        match (self.machine.runtime_type(ty).ok()?, text) {
            (RuntimeType::Int(1), "true" | "false") => Some(RuntimeValue::int(text == "true")),
            (RuntimeType::Int(bits), _) => {
                let (digits, radix) = text
                    .strip_prefix("0x")
                    .map_or((text, 10), |digits| (digits, 16));
                let number =
                    Integer::from(num_bigint::BigInt::parse_bytes(digits.as_bytes(), radix)?);
                let fits = number.fits(bits, true) || number.fits(bits, false);
                fits.then(|| RuntimeValue::int(number.wrap(bits)))
            }
            (RuntimeType::Float(kind), _) => {
                Some(RuntimeValue::int(float::from_f64(kind, text.parse().ok()?)))
            }
            (RuntimeType::Pointer(_), "null") => Some(RuntimeValue::int(0)),
            (RuntimeType::Pointer(_), _) => self.new_string(text).ok(),
            _ => None,
        }
    }

    /// `argc`, `argv` and an empty `envp`.
    fn main_arguments(&mut self, arguments: &[String]) -> Result<[TypedValue; 3]> {
        let name = self
            .machine
            .module
            .source()
            .map_or("program", |source| source.name());
        let mut strings = vec![self.new_string(name)?];
        for argument in arguments {
            strings.push(self.new_string(argument)?);
        }
        let pointer = self.machine.pointer_type();
        Ok([
            TypedValue::new(Type::I32, RuntimeValue::int(strings.len() as u32)),
            TypedValue::new(Type::PTR, self.new_array(&pointer, &strings)?),
            TypedValue::new(Type::PTR, self.new_array(&pointer, &[])?),
        ])
    }

    /// The error for a stop, at the instruction and with the calls that led there.
    fn explain(&self, stop: Stop) -> Diagnostic {
        let module = self.machine.module;
        let mut error = match stop {
            Stop::Undefined(what) => Diagnostic::error(
                Code::UndefinedBehavior,
                format!("undefined behaviour: {what}"),
            )
            .help("LLVM may do anything here; mend the code that led to this"),
            Stop::Abort(how) => aborted(&how),
            Stop::Exit(_) => aborted("`exit`"),
            Stop::Limit(limit) => {
                Diagnostic::error(Code::Limit, format!("the program reached {}", limit.name()))
                    .help(match limit {
                        Limit::Steps => "raise it with --max-steps, if the program does end",
                        Limit::Memory => "raise it with --max-memory",
                    })
            }
            Stop::NotModelled(what) => Diagnostic::error(
                Code::NotModelled,
                format!("the interpreter stops at {what}"),
            )
            .help("give the module a body for what is missing, or run it with `lli`"),
        };
        if let Some(at) = self.machine.program_point() {
            error = error
                .in_function(module.display(at.function))
                .label(Site::Inst(at.inst), "");
        }
        if let [callers @ .., _] = &self.machine.frames[..]
            && !callers.is_empty()
        {
            let names = callers
                .iter()
                .rev()
                .map(|frame| module.display(frame.function));
            error = error.note(format!("called from {}", join(names)));
        }
        module.locate(error)
    }
}

fn aborted(how: &str) -> Diagnostic {
    Diagnostic::error(Code::Aborted, format!("the program ended through {how}"))
        .help("follow the calls to see why it gave up")
}

/// The functions of `@llvm.global_ctors` or `@llvm.global_dtors`, each with its priority.
fn listed_functions<'m>(module: &'m Module, list: &str) -> Vec<(i64, Function<'m>)> {
    let read_entry = |entry: Value| {
        let Constant::Aggregate([priority, function, ..]) = module.constant(entry)? else {
            return None;
        };
        let function = module
            .function(function.as_global()?)
            .filter(|f| f.arguments().len() == 0)?;
        Some((module.as_int(*priority)?, function))
    };
    let array = module
        .find_global(list)
        .and_then(|list| module.global(list).initializer());
    array
        .into_iter()
        .flat_map(|array| module.constant_operands(array))
        .filter_map(read_entry)
        .collect()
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
