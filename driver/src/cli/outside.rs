//! `opt<...>` and `exec<...>`: passes that are other programs. The module goes out and comes back as text.

use std::fmt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use irpipe_ir::{Code, Diagnostic, Module, Result, Source};
use irpipe_passes::{
    Event, External, Failure, Fault, Level, Options, PassInfo, Registry, Report, Step,
};

use super::process::{Finished, filter, with_llvm_tool};

pub(super) struct Outside {
    pub(super) opt_path: Option<PathBuf>,
    /// The C++ plugins, which `opt` loads.
    pub(super) llvm_plugins: Vec<PathBuf>,
    pub(super) timeout: Duration,
}

const BAD_PLUGIN: [&str; 3] = [
    "Could not load library",
    "Plugin entry point not found",
    "Wrong API version",
];

/// The command line is at fault, not a pass.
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
        [opt, exec]
            .into_iter()
            .try_for_each(|pass| registry.add_external(pass, outside.clone()))
    }

    /// Returns the name of the program too.
    fn run_opt(&self, pass: &str, input: &[u8]) -> Result<(String, Finished), Failure> {
        const HELP: &str = "install LLVM, or name its `opt` with `-opt-path`";
        let run = |program: &std::ffi::OsStr| {
            let mut command = Command::new(program);
            self.llvm_plugins
                .iter()
                .for_each(|plugin| _ = command.arg("-load-pass-plugin").arg(plugin));
            // Its verifier would abort where ours explains, and looking up symbols takes longer than most passes.
            command.args([
                "-S",
                "-disable-verify",
                "-disable-symbolication",
                &format!("-passes={pass}"),
            ]);
            filter(&mut command, input, self.timeout)
        };
        let (program, outcome) = match &self.opt_path {
            Some(path) => (path.display().to_string(), run(path.as_ref())),
            None => with_llvm_tool("opt", None, |program| run(program.as_ref()))
                .ok_or_else(|| misuse("`opt` is not on the PATH".into(), HELP))?,
        };
        let finished =
            outcome.map_err(|cause| misuse(format!("cannot start `{program}`: {cause}"), HELP))?;
        // These are its words before any pass has run: on its flags, its plugins, the pipeline or the input.
        let is_refusal = |line: &&str| {
            line.starts_with(&format!("{program}: "))
                || BAD_PLUGIN.iter().any(|words| line.contains(words))
        };
        match finished.stderr.lines().find(is_refusal) {
            Some(line) if finished.status.is_some_and(|status| !status.success()) => Err(misuse(
                format!("`opt<{pass}>` did not run: {line}"),
                &format!(
                    "`{program} -print-passes` lists its passes, and `-opt-path` chooses another release"
                ),
            )),
            _ => Ok((program, finished)),
        }
    }

    fn run_command(&self, command: &str, input: &[u8]) -> Result<(String, Finished), Failure> {
        const HELP: &str = "write `exec<PROGRAM ARGUMENT...>`; it is split into words as a shell would, but no shell runs";
        let words = shell_words::split(command)
            .map_err(|cause| misuse(format!("`exec<{command}>`: {cause}"), HELP))?;
        let (program, arguments) = words
            .split_first()
            .ok_or_else(|| misuse("`exec` needs a command".into(), HELP))?;
        let finished = filter(Command::new(program).args(arguments), input, self.timeout);
        Ok((
            program.clone(),
            finished.map_err(|cause| misuse(format!("cannot start `{program}`: {cause}"), HELP))?,
        ))
    }

    /// Returns what the program wrote to stderr.
    fn run_step(
        &self,
        step: &Step,
        module: &mut Module,
        options: &Options,
    ) -> Result<String, Failure> {
        let input = module.to_string();
        let argument = step.argument().unwrap_or_default();
        let (
            program,
            Finished {
                status,
                stdout,
                stderr,
            },
        ) = match step.pass().name() {
            "opt" if argument.is_empty() => {
                return Err(misuse("`opt` needs passes".into(), "write `opt<sroa,gvn>`"));
            }
            "opt" => self.run_opt(argument, input.as_bytes())?,
            _ => self.run_command(argument, input.as_bytes())?,
        };
        let blame = |fault, mut diagnostics: Vec<Diagnostic>| {
            if let Some(first) = diagnostics
                .first_mut()
                .filter(|_| !stderr.trim().is_empty())
            {
                *first = with_stderr(first.clone(), &stderr);
            }
            Failure::of_pass(step, fault, diagnostics)
        };
        let stopped =
            |message| Diagnostic::error(Code::PassProcess, format!("`{program}` {message}"));
        match status {
            None => {
                let error = stopped(format!(
                    "did not finish in {} s",
                    self.timeout.as_secs_f64()
                ));
                return Err(blame(
                    Fault::TimedOut,
                    vec![error.help("`-pass-timeout=SECONDS` gives it longer")],
                ));
            }
            Some(status) if !status.success() => {
                return Err(blame(
                    Fault::Crashed,
                    vec![stopped(format!("ended with {status}"))],
                ));
            }
            Some(_) if stdout.trim_ascii().is_empty() && !input.trim_ascii().is_empty() => {
                let error = stopped("wrote nothing".into())
                    .help("a pass writes the whole module to stdout");
                return Err(blame(Fault::Crashed, vec![error]));
            }
            Some(_) => {}
        }
        let output = Source::new(format!("<output of {step}>"), stdout);
        let broken = |faults| blame(Fault::BrokeIr, faults).with_output(output.clone());
        let (result, _) = Module::parse(output.clone(), Some(module.release())).map_err(broken)?;
        match options.faults_of_change(module, &result) {
            faults if faults.is_empty() => *module = result,
            faults => return Err(broken(faults)),
        }
        Ok(stderr)
    }
}

/// Quotes stderr, and takes the function from the stack dump of a crashed `opt`.
fn with_stderr(diagnostic: Diagnostic, stderr: &str) -> Diagnostic {
    const ENDS: usize = 8;
    let is_frame = |line: &&str| {
        line.contains(" 0x0000") || line.starts_with("Stack dump without symbol names")
    };
    let mut lines: Vec<&str> = stderr
        .trim_end()
        .lines()
        .filter(|line| !is_frame(line))
        .collect();
    if lines.len() > 2 * ENDS {
        lines.splice(ENDS..lines.len() - ENDS, ["..."]);
    }
    let function = stderr
        .lines()
        .rev()
        .find_map(|line| line.split_once("\" on function \"")?.1.strip_suffix('"'));
    let diagnostic = diagnostic.note(format!("its stderr:\n{}", lines.join("\n")));
    match function.filter(|_| diagnostic.function().is_none()) {
        Some(name) => diagnostic.in_function(format!("@{name}")),
        None => diagnostic,
    }
}

impl External for Outside {
    fn run(&self, steps: &[Step], module: &mut Module, options: &Options) -> Report {
        let mut report = Report::default();
        let outcome = steps.iter().try_for_each(|step| {
            self.run_step(step, module, options)
                .map(|stderr| report.push(Event::Text(stderr)))
        });
        outcome.unwrap_or_else(|failure| report.fail(failure));
        report
    }
}

impl fmt::Display for Outside {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("irpipe itself")
    }
}
