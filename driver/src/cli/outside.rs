//! `opt<...>` and `exec<...>`: passes that are other programs. The module goes out and comes back as text.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use irpipe_ir::{Code, Diagnostic, Module, Result, Source};
use irpipe_passes::{
    Event, External, Failure, Fault, Level, Options, PassInfo, Registry, Report, Step,
};

use super::output;
use super::process::{Finished, filter, with_llvm_tool};

/// What `opt` says of a plugin that it cannot use. Some releases abort after it.
const BAD_PLUGIN: [&str; 3] = [
    "Could not load library",
    "Plugin entry point not found",
    "Wrong API version",
];

/// The settings for passes that are other programs.
pub(super) struct Outside {
    pub(super) opt_path: Option<PathBuf>,
    /// The C++ plugins, which `opt` loads.
    pub(super) llvm_plugins: Vec<PathBuf>,
    pub(super) timeout: Duration,
    /// The release of `opt`, once that has been asked.
    pub(super) opt_release: OnceLock<Option<u32>>,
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
    pub(super) fn register(self, registry: &mut Registry) -> Result<()> {
        let outside = Arc::new(self);
        let opt = PassInfo::new(
            "opt",
            "Runs LLVM's passes, one at a time, through `opt`",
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

    fn run_opt(&self, pass: &str, input: &[u8], output: Format) -> Result<Execution, Failure> {
        const HELP: &str = "install LLVM, or name its `opt` with `-opt-path`";
        if pass.is_empty() {
            return Err(misuse("`opt` needs passes".into(), "write `opt<sroa,gvn>`"));
        }
        let run = |program: &OsStr| {
            filter(
                &mut self.opt_command(program, pass, output),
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
        // Its verifier would abort where ours explains, and looking up symbols takes longer than most passes.
        command.args(["-disable-verify", "-disable-symbolication"]);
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
            let execution = self.run_opt("verify", b"", Format::Bitcode).ok()?;
            let (empty, _) = Module::from_bitcode(&execution.finished.stdout).ok()?;
            Some(empty.release())
        })
    }

    /// As [`run_step`](Self::run_step), for `opt` on a large module of its own release. Only text can show
    /// what a faulty pass has written, so a result that is not sound gives `None`, and leaves the module
    /// for a second run on text.
    fn run_opt_on_bitcode(
        &self,
        step: &Step,
        module: &mut Module,
        options: &Options,
    ) -> Result<Option<Vec<Event>>, Failure> {
        let size: usize = module.functions().map(|f| f.instruction_capacity()).sum();
        if step.pass().name() != "opt"
            || size < LARGE_MODULE
            || self.opt_release() != Some(module.release())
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
        let execution =
            self.run_opt(step.argument().unwrap_or_default(), &input, Format::Bitcode)?;
        let fault = self.find_fault(&execution, &input);
        let Finished { stdout, stderr, .. } = execution.finished;
        match fault {
            Some((Fault::TimedOut, error)) => {
                return Err(blame(step, Fault::TimedOut, vec![error], &stderr));
            }
            // It may be the writer of bitcode that crashed, on what the pass had broken.
            Some(_) => return Ok(None),
            None => {}
        }
        match Module::from_bitcode(&stdout) {
            Ok((result, _)) if options.faults_of_change(module, &result).is_empty() => {
                *module = result;
                Ok(Some(vec![Event::Text(stderr)]))
            }
            _ => Ok(None),
        }
    }

    /// Replaces the module by the program's output, and returns what there is to tell of the run.
    fn run_step(
        &self,
        step: &Step,
        module: &mut Module,
        options: &Options,
    ) -> Result<Vec<Event>, Failure> {
        if let Some(events) = self.run_opt_on_bitcode(step, module, options)? {
            return Ok(events);
        }
        let input = module.to_string();
        let argument = step.argument().unwrap_or_default();
        let execution = match step.pass().name() {
            "opt" => self.run_opt(argument, input.as_bytes(), Format::Text)?,
            _ => self.run_command(argument, input.as_bytes())?,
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
        *module = result;

        let mut events = vec![Event::Text(stderr)];
        let too_new = warnings
            .into_iter()
            .filter(|warning| warning.code() == Code::ReleaseMismatch);
        events
            .extend(too_new.map(|warning| {
                Event::Diagnostic(name_the_writer(warning, step, module.release()))
            }));
        Ok(events)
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
        is_error && status.code().is_some() || BAD_PLUGIN.iter().any(|words| line.contains(words))
    })
}

/// A newer `opt` writes in its own spelling, which the release that the module is for may be unable to read.
fn name_the_writer(warning: Diagnostic, step: &Step, release: u32) -> Diagnostic {
    if step.pass().name() == "opt" {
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
        .filter(|line| !is_frame(line))
        .collect();
    if lines.len() > 2 * LINES_AT_EACH_END {
        lines.splice(LINES_AT_EACH_END..lines.len() - LINES_AT_EACH_END, ["..."]);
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
        let mut report = Report::default();
        // A spelling that one step brings in is still there after the next, and is reported once.
        let mut warned = irpipe_ir::Set::default();
        for step in steps {
            let events = match self.run_step(step, module, options) {
                Ok(events) => events,
                Err(failure) => {
                    report.fail(failure);
                    break;
                }
            };
            for event in events {
                match &event {
                    Event::Diagnostic(warning) if !warned.insert(warning.message().to_owned()) => {}
                    _ => report.push(event),
                }
            }
        }
        report
    }
}

impl fmt::Display for Outside {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("irpipe itself")
    }
}
