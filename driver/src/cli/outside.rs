//! `opt<...>` and `exec<...>`: passes that are other programs. The module goes out and comes back as text.
//!
//! LLVM's passes in a row run in one `opt`, so that they share analyses. Where the module between two of them is needed,
//! to show it or to find the one at fault, that `opt` is started again with one more pass each time.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use irpipe_ir::{Code, Diagnostic, Global, Module, Result, Source};
use irpipe_passes::{
    Event, External, Failure, Fault, Level, Options, PassInfo, Registry, Report, Step,
};

use super::output;
use super::process::{Finished, filter, with_llvm_tool};
use crate::limit;

/// What `opt` says of a plugin that it cannot use. Some releases abort after it.
const BAD_PLUGIN: [&str; 3] = [
    "Could not load library",
    "Plugin entry point not found",
    "Wrong API version",
];

/// What `opt` dies of when a loop pass such as `licm` follows a function pass in one list.
const NEEDS_OWN_LIST: &str = "requires MemorySSA";

/// The settings for passes that are other programs.
pub(super) struct Outside {
    opt_path: Option<PathBuf>,
    /// The C++ plugins, which `opt` loads.
    llvm_plugins: Vec<PathBuf>,
    timeout: Duration,
    /// The release of `opt`, once that has been asked.
    opt_release: OnceLock<Option<u32>>,
    /// What the last step has run, if that was `opt`.
    row: Mutex<Option<Row>>,
}

/// LLVM's passes that have run in a row, and that the next step may join.
struct Row {
    input: Module,
    passes: String,
    /// What they have written, which a longer run writes again.
    stderr: String,
    /// The place in the pipeline that a step must have to join, and the module that it must be given.
    next: (usize, Identity),
}

/// Tells a module, as it is at one moment, from any other. A handle has its module's stamp.
type Identity = (Option<Global>, u64);

fn identity(module: &Module) -> Identity {
    (module.globals().next(), module.change_count())
}

/// One run of a program.
struct Task<'a> {
    /// The step that a fault is laid to.
    step: &'a Step,
    /// The passes for `opt`, or the command for `exec`.
    argument: &'a str,
    /// Further flags for `opt`.
    flags: Vec<String>,
}

impl<'a> Task<'a> {
    fn new(step: &'a Step, argument: &'a str) -> Self {
        // Its verifier would abort where ours explains.
        let flags = vec!["-disable-verify".into()];
        Self {
            step,
            argument,
            flags,
        }
    }
}

/// What a program has made of a module.
struct Product {
    module: Module,
    stderr: String,
    warnings: Vec<Diagnostic>,
}

fn is_opt(step: &Step) -> bool {
    step.pass().name() == "opt"
}

/// From this many instructions on, what `opt` saves on bitcode pays for asking it its release.
const LARGE_MODULE: usize = 10_000;

/// What `opt` is asked to write.
#[derive(Clone, Copy)]
enum Format {
    Text,
    Bitcode,
}

/// A program that has run.
struct Execution {
    program: String,
    finished: Finished,
}

/// A failure that is the fault of the command line, not of a pass.
fn misuse(message: String, help: &str) -> Failure {
    Failure::new(
        None,
        vec![Diagnostic::error(Code::InvalidPass, message).help(help)],
    )
}

impl Outside {
    pub(super) fn new(
        opt_path: Option<PathBuf>,
        llvm_plugins: Vec<PathBuf>,
        timeout: Duration,
    ) -> Self {
        Self {
            opt_path,
            llvm_plugins,
            timeout,
            opt_release: OnceLock::new(),
            row: Mutex::default(),
        }
    }

    pub(super) fn register(self, registry: &mut Registry) -> Result<()> {
        let outside = Arc::new(self);
        let opt = PassInfo::new(
            "opt",
            "Runs LLVM's passes through `opt`",
            Level::Module,
            "...,...",
        );
        let exec = PassInfo::new(
            "exec",
            "Runs a command that reads IR and writes IR",
            Level::Module,
            "...",
        );
        registry.add_external(opt, outside.clone())?;
        registry.add_external(exec, outside)
    }

    fn run_opt(
        &self,
        pass: &str,
        flags: &[String],
        input: &[u8],
        output: Format,
    ) -> Result<Execution, Failure> {
        const HELP: &str = "install LLVM, or name its `opt` with `-opt-path`";
        if pass.is_empty() {
            return Err(misuse("`opt` needs passes".into(), "write `opt<sroa,gvn>`"));
        }
        let run = |program: &OsStr| {
            filter(
                self.opt_command(program, pass, output).args(flags),
                input,
                self.timeout,
            )
        };
        let (program, outcome) = match &self.opt_path {
            Some(path) => (path.display().to_string(), run(path.as_ref())),
            None => with_llvm_tool("opt", None, |program| run(program.as_ref()))
                .ok_or_else(|| misuse("`opt` is not on the PATH".into(), HELP))?,
        };
        let finished =
            outcome.map_err(|cause| misuse(format!("cannot start `{program}`: {cause}"), HELP))?;
        if let Some(line) = refusal(&program, &finished) {
            let help = format!(
                "`{program} -print-passes` lists its passes, and `-opt-path` chooses another release"
            );
            return Err(misuse(format!("`opt<{pass}>` did not run: {line}"), &help));
        }
        Ok(Execution { program, finished })
    }

    fn opt_command(&self, program: &OsStr, pass: &str, output: Format) -> Command {
        let mut command = Command::new(program);
        for plugin in &self.llvm_plugins {
            command.arg("-load-pass-plugin").arg(plugin);
        }
        // Looking up symbols takes longer than most passes.
        command.arg("-disable-symbolication");
        command.args(match output {
            Format::Text => &["-S"][..],
            Format::Bitcode => &["-f", "-preserve-bc-uselistorder=false"],
        });
        command.arg(format!("-passes={pass}"));
        command
    }

    fn run_command(&self, command: &str, input: &[u8]) -> Result<Execution, Failure> {
        const HELP: &str = "write `exec<PROGRAM ARGUMENT...>`; it is split into words as a shell would, but no shell runs";
        let words = shell_words::split(command)
            .map_err(|cause| misuse(format!("`exec<{command}>`: {cause}"), HELP))?;
        let Some((program, arguments)) = words.split_first() else {
            return Err(misuse("`exec` needs a command".into(), HELP));
        };
        // Any of the words may be the script that does the work.
        for word in words.iter().filter(|word| *word != "-") {
            output::protect(Path::new(word));
        }
        let finished = filter(Command::new(program).args(arguments), input, self.timeout)
            .map_err(|cause| misuse(format!("cannot start `{program}`: {cause}"), HELP))?;
        Ok(Execution {
            program: program.clone(),
            finished,
        })
    }

    /// What is wrong with the way in which a program ended, if anything is.
    fn find_fault(&self, execution: &Execution, input: &[u8]) -> Option<(Fault, Diagnostic)> {
        let Execution { program, finished } = execution;
        let error =
            |message: &str| Diagnostic::error(Code::PassProcess, format!("`{program}` {message}"));
        let Some(status) = finished.status else {
            let error = error(&format!(
                "did not finish in {} s",
                self.timeout.as_secs_f64()
            ));
            return Some((
                Fault::TimedOut,
                error.help("`-pass-timeout=SECONDS` gives it longer"),
            ));
        };
        if !status.success() {
            return Some((Fault::Crashed, error(&format!("ended with {status}"))));
        }
        if finished.stdout.trim_ascii().is_empty() && !input.trim_ascii().is_empty() {
            let error = error("wrote nothing").help("a pass writes the whole module to stdout");
            return Some((Fault::Crashed, error));
        }
        None
    }

    /// The release that `opt` names in the bitcode of an empty module.
    fn opt_release(&self) -> Option<u32> {
        *self.opt_release.get_or_init(|| {
            let execution = self.run_opt("verify", &[], b"", Format::Bitcode).ok()?;
            let (empty, _) = Module::from_bitcode(&execution.finished.stdout).ok()?;
            Some(empty.release())
        })
    }

    /// As [`transform`](Self::transform), for `opt` on a large module of its own release. Only text can show
    /// what a faulty pass has written, so a result that is not sound gives `None`, for a second run on text.
    fn transform_bitcode(
        &self,
        task: &Task,
        module: &Module,
        options: &Options,
    ) -> Result<Option<Product>, Failure> {
        let size: usize = module.functions().map(|f| f.instruction_capacity()).sum();
        if !is_opt(task.step) || size < LARGE_MODULE || self.opt_release() != Some(module.release())
        {
            return Ok(None);
        }
        let Some((input, _)) = module
            .to_bitcode()
            .ok()
            .filter(|(_, dropped)| dropped.is_empty())
        else {
            return Ok(None);
        };
        let execution = self.run_opt(task.argument, &task.flags, &input, Format::Bitcode)?;
        let fault = self.find_fault(&execution, &input);
        let Finished { stdout, stderr, .. } = execution.finished;
        match fault {
            Some((Fault::TimedOut, error)) => {
                return Err(blame(task.step, Fault::TimedOut, vec![error], &stderr));
            }
            // It may be the writer of bitcode that crashed, on what the pass had broken.
            Some(_) => return Ok(None),
            None => {}
        }
        let result = Module::from_bitcode(&stdout).ok().map(|(result, _)| result);
        let sound = result.filter(|result| options.faults_of_change(module, result).is_empty());
        Ok(sound.map(|module| Product {
            module,
            stderr,
            warnings: Vec::new(),
        }))
    }

    /// Runs a program on the module, and reads and verifies its output.
    fn transform(
        &self,
        task: &Task,
        module: &Module,
        options: &Options,
    ) -> Result<Product, Failure> {
        if let Some(product) = self.transform_bitcode(task, module, options)? {
            return Ok(product);
        }
        let step = task.step;
        let input = module.to_string();
        let execution = if is_opt(step) {
            self.run_opt(task.argument, &task.flags, input.as_bytes(), Format::Text)?
        } else {
            self.run_command(task.argument, input.as_bytes())?
        };
        let fault = self.find_fault(&execution, input.as_bytes());
        let Finished { stdout, stderr, .. } = execution.finished;
        if let Some((fault, error)) = fault {
            return Err(blame(step, fault, vec![error], &stderr));
        }

        let output = Source::new(format!("<output of {step}>"), stdout);
        let broken =
            |faults| blame(step, Fault::BrokeIr, faults, &stderr).with_output(output.clone());
        let (result, warnings) =
            Module::parse(output.clone(), Some(module.release())).map_err(broken)?;
        let faults = options.faults_of_change(module, &result);
        if !faults.is_empty() {
            return Err(broken(faults));
        }
        let too_new = warnings
            .into_iter()
            .filter(|warning| warning.code() == Code::ReleaseMismatch);
        Ok(Product {
            warnings: too_new
                .map(|warning| name_the_writer(warning, step, module.release()))
                .collect(),
            module: result,
            stderr,
        })
    }

    /// Runs LLVM's passes in one go. Unless they are to be limited, LLVM verifies between them.
    fn run_together(
        &self,
        steps: &[Step],
        module: &Module,
        options: &Options,
    ) -> Result<Product, Failure> {
        let passes =
            Vec::from_iter(steps.iter().map(|step| step.argument().unwrap_or_default())).join(",");
        let mut task = Task::new(&steps[steps.len() - 1], &passes);
        match options.wanted_bisect_limit() {
            Some(limit) => task.flags.push(format!("-opt-bisect-limit={limit}")),
            None if options.verifies() => task.flags = vec!["-verify-each".into()],
            None => {}
        }
        self.transform(&task, module, options)
    }

    /// Runs one step, with those of LLVM's passes that stand right before it, and replaces the module.
    fn run_step(
        &self,
        step: &Step,
        module: &mut Module,
        options: &Options,
    ) -> Result<Vec<Event>, Failure> {
        let argument = step.argument().unwrap_or_default();
        let mut last_row = self
            .row
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        let is_joined = |row: &Row| {
            is_opt(step) && !argument.is_empty() && row.next == (step.position(), identity(module))
        };
        if let Some(mut row) = last_row.take().filter(is_joined) {
            row.passes = format!("{},{argument}", row.passes);
            match self.transform(&Task::new(step, &row.passes), &row.input, options) {
                // `opt` takes no module pass after a function pass, so a new row starts here.
                Err(failure) if failure.blame().is_none() => {}
                Err(failure) => return Err(failure),
                Ok(mut product) => {
                    let said_before = std::mem::replace(&mut row.stderr, product.stderr.clone());
                    product.stderr = row
                        .stderr
                        .strip_prefix(&said_before)
                        .unwrap_or(&row.stderr)
                        .into();
                    let (_, events) = product.replace(module);
                    row.next = (step.position() + 1, identity(module));
                    *last_row = Some(row);
                    return Ok(events);
                }
            }
        }
        let product = self.transform(&Task::new(step, argument), module, options)?;
        let stderr = product.stderr.clone();
        let (input, events) = product.replace(module);
        *last_row = (is_opt(step) && step.position() < step.pipeline_length()).then(|| Row {
            input,
            passes: argument.into(),
            stderr,
            next: (step.position() + 1, identity(module)),
        });
        Ok(events)
    }

    /// Runs one `exec`, or LLVM's passes in a row, and adds what there is to tell of it to `events`.
    fn run_row(
        &self,
        steps: &[Step],
        module: &mut Module,
        options: &Options,
        events: &mut Vec<Event>,
    ) -> Result<(), Failure> {
        let is_limited = is_opt(&steps[0]) && options.wanted_bisect_limit().is_some();
        if steps.len() > 1 || is_limited {
            match self.run_together(steps, module, options) {
                Ok(product) => {
                    events.extend(product.replace(module).1);
                    return Ok(());
                }
                Err(failure) if is_limited => return Err(failure),
                // Step by step shows which of them it was.
                Err(_) => {}
            }
        }
        for step in steps {
            events.extend(self.run_step(step, module, options)?);
        }
        Ok(())
    }
}

impl Product {
    /// Puts the result in the place of `module`, and returns the old one with what there is to tell of the run.
    fn replace(self, module: &mut Module) -> (Module, Vec<Event>) {
        let warnings = self.warnings.into_iter().map(Event::Diagnostic);
        let events = [Event::Text(self.stderr)].into_iter().chain(warnings);
        (std::mem::replace(module, self.module), events.collect())
    }
}

/// The line in which `opt` refuses its flags, its plugins, the pipeline or the input, before any pass has run.
fn refusal<'a>(program: &str, finished: &'a Finished) -> Option<&'a str> {
    let status = finished.status.filter(|status| !status.success())?;
    finished.stderr.lines().find(|line| {
        let own_words = line
            .strip_prefix(program)
            .and_then(|rest| rest.strip_prefix(": "));
        let is_error = own_words.is_some_and(|words| !words.starts_with("warning: "));
        // A crash ends in a signal, whatever was said before it.
        is_error && status.code().is_some()
            || line.contains(NEEDS_OWN_LIST)
            || BAD_PLUGIN.iter().any(|words| line.contains(words))
    })
}

/// A newer `opt` writes in its own spelling, which the release that the module is for may be unable to read.
fn name_the_writer(warning: Diagnostic, step: &Step, release: u32) -> Diagnostic {
    if is_opt(step) {
        warning.help(format!(
            "`-opt-path=opt-{release}` runs the passes of LLVM {release}"
        ))
    } else {
        warning
    }
}

fn blame(step: &Step, fault: Fault, mut diagnostics: Vec<Diagnostic>, stderr: &str) -> Failure {
    if let Some(first) = diagnostics.first_mut()
        && !stderr.trim().is_empty()
    {
        *first = with_stderr(first.clone(), stderr);
    }
    Failure::of_pass(step, fault, diagnostics)
}

/// Quotes stderr, and takes the function from the stack dump of a crashed `opt`.
fn with_stderr(diagnostic: Diagnostic, stderr: &str) -> Diagnostic {
    const LINES_AT_EACH_END: usize = 8;
    let is_frame = |line: &str| {
        line.contains(" 0x0000") || line.starts_with("Stack dump without symbol names")
    };
    let mut lines: Vec<&str> = stderr
        .trim_end()
        .lines()
        .filter(|line| !is_frame(line) && !line.starts_with(limit::MARK))
        .collect();
    if lines.len() > 2 * LINES_AT_EACH_END {
        lines.splice(LINES_AT_EACH_END..lines.len() - LINES_AT_EACH_END, ["..."]);
    }
    if lines.is_empty() {
        return diagnostic;
    }
    let diagnostic = diagnostic.note(format!("its stderr:\n{}", lines.join("\n")));
    match stderr.lines().rev().find_map(function_in_stack_dump) {
        Some(name) if diagnostic.function().is_none() => diagnostic.in_function(format!("@{name}")),
        _ => diagnostic,
    }
}

/// Reads a line like `2. Running pass "gvn" on function "main"`.
fn function_in_stack_dump(line: &str) -> Option<&str> {
    let (_, name) = line.split_once("\" on function \"")?;
    name.strip_suffix('"')
}

impl External for Outside {
    fn run(&self, steps: &[Step], module: &mut Module, options: &Options) -> Report {
        let mut events = Vec::new();
        let mut rows = steps.chunk_by(|first, second| is_opt(first) && is_opt(second));
        let outcome = rows.try_for_each(|row| self.run_row(row, module, options, &mut events));

        let mut report = Report::default();
        // A spelling that one step brings in is still there after the next, and is reported once.
        let mut warned = irpipe_ir::Set::default();
        for event in events {
            match &event {
                Event::Diagnostic(warning) if !warned.insert(warning.message().to_owned()) => {}
                _ => report.push(event),
            }
        }
        if let Err(failure) = outcome {
            report.fail(failure);
        }
        report
    }
}

impl fmt::Display for Outside {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("irpipe itself")
    }
}
