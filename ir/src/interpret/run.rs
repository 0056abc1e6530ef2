//! Running a program.

use super::machine::{Machine, Mode, Pause, Scope};
use super::memory::{Fill, Kind};
use super::value::{Shape, Val};
use super::word::Word;
use super::world::{Recipe, World};
use super::{MEMORY_LIMIT, STEP_LIMIT, Step, Stop, unknown};
use crate::diagnostic::{Code, Diagnostic, Result, Site};
use crate::model::float;
use crate::{Constant, Function, Module, Type};
use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;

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

/// The machine, and where its output goes.
struct Session<'m, 'o> {
    machine: Machine<'m>,
    files: [&'o mut dyn Write; 2],
}

impl Session<'_, '_> {
    /// Runs a function in slices, so that output appears while it runs.
    fn call(&mut self, function: &Function<'_>, arguments: &[(Type, Val)]) -> Step<Val> {
        const SLICE: u64 = 1 << 20;
        self.machine.frames.clear();
        self.machine.enter(function, arguments)?;
        loop {
            self.machine.pause_below = self.machine.steps_left.saturating_sub(SLICE);
            let outcome = self.machine.run();
            for (file, text) in self.files.iter_mut().zip(&mut self.machine.output) {
                file.write_all(&std::mem::take(text))
                    .and_then(|()| file.flush())
                    .map_err(|_| Stop::Exit(0))?;
            }
            match outcome? {
                Pause::Returned(value) => return Ok(value),
                Pause::Slice => {}
                _ => return Err(unknown("an exception")),
            }
        }
    }

    /// Runs the functions of `@llvm.global_ctors` or `@llvm.global_dtors`, by priority.
    fn call_listed(&mut self, list: &str) -> Step<()> {
        let module = self.machine.module;
        let entries = module
            .find_global(list)
            .and_then(|list| module.global(list).initializer)
            .into_iter()
            .flat_map(|list| module.constant_operands(list));
        let entry = |entry| match module.constant(entry)? {
            Constant::Aggregate([priority, function, ..]) => Some((
                module.as_int(*priority)?,
                module.function(function.as_global()?)?,
            )),
            _ => None,
        };
        let mut functions: Vec<_> = entries
            .filter_map(entry)
            .filter(|(_, function)| function.arguments().len() == 0)
            .collect();
        functions.sort_by_key(|&(priority, _)| {
            if list.ends_with("dtors") {
                -priority
            } else {
                priority
            }
        });
        functions
            .iter()
            .try_for_each(|(_, function)| self.call(function, &[]).map(drop))
    }
}

impl Machine<'_> {
    fn new_array(&mut self, shape: &Shape, items: &[Val]) -> Step<Val> {
        let array = self.memory.allocate(
            (items.len() as u64 + 1) * shape.size(),
            16,
            Kind::Heap,
            Fill::Zero,
        )?;
        items.iter().zip(0..).try_for_each(|(item, at)| {
            self.store(&self.advanced(&array, at * shape.size()), shape, item)
        })?;
        Ok(array.into())
    }

    fn new_string(&mut self, text: &str) -> Step<Val> {
        self.new_array(
            &Shape::Int(8),
            &text.bytes().map(Val::int).collect::<Vec<_>>(),
        )
    }

    /// An argument from its text: a number, `true`, `false` or `null`; for a pointer, any other text is a C string.
    fn argument(&mut self, ty: Type, text: &str) -> Option<Val> {
        let (digits, radix) = text
            .strip_prefix("0x")
            .map_or((text, 10), |digits| (digits, 16));
        Some(match (self.shape(ty).ok()?, text) {
            (Shape::Int(1), "true" | "false") => Val::int(text == "true"),
            (Shape::Int(bits), _) => {
                let number = Word::from(num_bigint::BigInt::parse_bytes(digits.as_bytes(), radix)?);
                (number.fits(bits, true) || number.fits(bits, false))
                    .then(|| Val::int(number.wrap(bits)))?
            }
            (Shape::Float(kind), _) => Val::int(float::from_f64(kind, text.parse().ok()?)),
            (Shape::Pointer(_), "null") => Val::int(0),
            (Shape::Pointer(_), _) => self.new_string(text).ok()?,
            _ => return None,
        })
    }

    /// `argc`, `argv` and an empty environment.
    fn main_arguments(&mut self, arguments: &[String]) -> Step<[(Type, Val); 3]> {
        let name = self
            .module
            .source()
            .map_or("program", |source| source.name());
        let pointer = Shape::Pointer(self.pointer_bits);
        let strings = [name]
            .into_iter()
            .chain(arguments.iter().map(String::as_str))
            .map(|text| self.new_string(text))
            .collect::<Step<Vec<_>>>()?;
        Ok([
            (Type::I32, Val::int(strings.len() as u32)),
            (Type::PTR, self.new_array(&pointer, &strings)?),
            (Type::PTR, self.new_array(&pointer, &[])?),
        ])
    }

    /// The error for a stop, at the instruction and with the calls that led there.
    fn explain(&self, stop: Stop) -> Diagnostic {
        let (code, message, help) = match stop {
            Stop::Undefined(what) => (
                Code::UndefinedBehavior,
                format!("undefined behaviour: {what}"),
                "LLVM may do anything here; mend the code that led to this",
            ),
            Stop::Abort(how) => (
                Code::Aborted,
                format!("the program ended through {how}"),
                "follow the calls to see why it gave up",
            ),
            Stop::Unknown(what) if what == STEP_LIMIT => (
                Code::Limit,
                format!("the program reached {what}"),
                "raise it with --max-steps, if the program does end",
            ),
            Stop::Unknown(what) if what == MEMORY_LIMIT => (
                Code::Limit,
                format!("the program reached {what}"),
                "raise it with --max-memory",
            ),
            Stop::Unknown(what) => (
                Code::NotModelled,
                format!("the interpreter stops at {what}"),
                "give the module a body for what is missing, or run it with `lli`",
            ),
            Stop::Exit(_) => unreachable!("an exit is no error"),
        };
        let mut error = Diagnostic::error(code, message).help(help);
        if let Some((function, inst)) = self.place() {
            error = error
                .in_function(self.module.display(function))
                .label(Site::Inst(inst), "");
        }
        if self.frames.len() > 1 {
            error = error.note(format!(
                "called from {}",
                super::show::join(
                    self.frames
                        .iter()
                        .rev()
                        .skip(1)
                        .map(|frame| self.module.display(frame.function))
                )
            ));
        }
        self.module.locate(error)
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

    fn entry_arguments(
        &self,
        machine: &mut Machine<'_>,
        entry: &Function<'_>,
    ) -> Result<Vec<(Type, Val)>> {
        let types: Vec<Type> = entry
            .arguments()
            .map(|argument| entry.type_of(argument))
            .collect();
        if self.entry == "main" && [Type::I32, Type::PTR, Type::PTR].starts_with(&types) {
            return machine
                .main_arguments(&self.arguments)
                .map(|all| all[..types.len()].to_vec())
                .map_err(|stop| machine.explain(stop));
        }
        let values = types
            .iter()
            .zip(&self.arguments)
            .map(|(&ty, text)| Some((ty, machine.argument(ty, text)?)));
        values.collect::<Option<_>>().filter(|_| types.len() == self.arguments.len()).ok_or_else(|| {
            let name = entry.display(entry.as_global());
            let wanted = super::show::join(types.iter().map(|&ty| entry.display_type(ty)));
            Diagnostic::error(
                Code::TypeMismatch,
                format!("{name} takes ({wanted}), and cannot be given ({})", self.arguments.join(", ")),
            )
            .help("give one number for each integer or float, and `null` or a string for each pointer")
        })
    }

    /// Runs the program, which prints to `stdout` and `stderr`. The error is its undefined behaviour, its `abort`, a limit,
    /// or something that the interpreter does not model. If a stream is closed, the program ends there with status 0.
    pub fn run(
        &self,
        module: &Module,
        mut stdout: impl Write,
        mut stderr: impl Write,
    ) -> Result<Finished> {
        let Some(entry) = module
            .find_global(&self.entry)
            .and_then(|entry| module.function(entry))
        else {
            let defined = super::show::join(module.functions().map(|f| f.display(f.as_global())));
            let error = Diagnostic::error(
                Code::UndefinedName,
                format!(
                    "the module does not define {}",
                    crate::text::print::spell_name('@', self.entry.as_bytes())
                ),
            );
            return Err(error.help(if defined.is_empty() {
                "it defines no function at all".into()
            } else {
                format!("name one of these as the entry: {defined}")
            }));
        };
        let world = RefCell::new(World::new(Rc::new(Recipe::default()), 0, <_>::default()));
        let scope = Scope::default();
        let mut machine = Machine::new(module, &world, &scope, Mode::Run);
        machine.reset(self.steps, self.bytes, 0);
        let arguments = self.entry_arguments(&mut machine, &entry)?;
        let mut session = Session {
            machine,
            files: [&mut stdout, &mut stderr],
        };
        let ty = entry.return_type();
        let outcome = session
            .call_listed("llvm.global_ctors")
            .and_then(|()| session.call(&entry, &arguments))
            .and_then(|value| {
                let shape = session.machine.shape(ty)?;
                let ending = match (self.entry.as_str(), ty.int_bits()) {
                    ("main", Some(bits)) => (
                        session
                            .machine
                            .decisive(value.scalar(), bits, "the result of `main`")?
                            .low() as i32,
                        None,
                    ),
                    _ => (
                        0,
                        (ty != Type::VOID).then(|| {
                            format!(
                                "{} {}",
                                module.display_type(ty),
                                session.machine.show(&shape, &value)
                            )
                        }),
                    ),
                };
                session.call_listed("llvm.global_dtors").map(|()| ending)
            });
        let (status, result) = match outcome {
            Ok(ending) => ending,
            Err(Stop::Exit(status)) => (status, None),
            Err(stop) => return Err(session.machine.explain(stop)),
        };
        let warning = |(function, inst)| {
            let warning = Diagnostic::warning(
                Code::UndefinedBehavior,
                "this access to a packed struct claims more alignment than it has",
            );
            module.locate(
                warning
                    .in_function(module.display(function))
                    .label(Site::Inst(inst), "")
                    .help("access the member with `align 1`; some targets trap otherwise"),
            )
        };
        let warnings = session
            .machine
            .misaligned
            .into_iter()
            .map(warning)
            .collect();
        Ok(Finished {
            status,
            result,
            warnings,
            steps: self.steps - session.machine.steps_left,
        })
    }
}
