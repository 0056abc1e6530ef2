//! `irpipe cc`: stands in for clang.
//!
//! It gets the [`Plan`] from clang's driver and carries that out itself. Each step that generates code becomes three:
//! clang up to the chosen point, the passes, and clang from there on. A command with no such step is handed to clang.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal};
use std::path::Path;
use std::process::{Command, Stdio};

use clap::{Args, ValueHint};
use clap_lex::OsStrExt;
use irpipe_passes::Registry;

use super::clang::{Plan, Step, without_warning};
use super::{
    BuildArguments, Passes, Point, exit_status, hand_over, response_file, run_tool, scratch_folder,
    wait_for,
};
use crate::cli::{SUCCESS, USER_AT_FAULT, UsageError, output};

/// With one of these the driver runs nothing, or is not the driver at all.
const FLAGS_WITHOUT_PLAN: [&str; 4] = ["-###", "-fdriver-only", "-cc1", "-cc1as"];

#[derive(Debug, Args)]
pub(in crate::cli) struct CcCommand {
    #[command(flatten)]
    pub(in crate::cli) build: BuildArguments,

    /// clang or clang++, and its arguments
    #[arg(value_name = "COMPILER", last = true, required = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl CcCommand {
    pub(in crate::cli) fn run(&self, registry: Registry) -> Result<u8, UsageError> {
        let compiler = &self.command[0];
        let mut arguments = self.command[1..].to_vec();
        if arguments
            .iter()
            .any(|word| FLAGS_WITHOUT_PLAN.iter().any(|flag| word == flag))
        {
            return hand_over(Command::new(compiler).args(arguments));
        }
        let scratch = scratch_folder()?;
        let mut plan = Plan::ask(compiler, &arguments, scratch.inner.path())?;
        let may_link = plan.steps.iter().any(|step| !step.is_clang());
        if may_link && !self.build.runtime.is_empty() {
            self.add_runtime(&mut arguments);
            plan = Plan::ask(compiler, &arguments, scratch.inner.path())?;
        }
        let point = self.build.at;
        if !plan
            .steps
            .iter()
            .any(|step| plan.is_place_for_passes(step, point))
        {
            drop(scratch);
            return hand_over(Command::new(compiler).args(arguments));
        }

        let compilation = Compilation {
            compiler,
            passes: Passes::new(&self.build, registry)?,
            point,
            scratch: scratch.inner.path(),
            is_verbose: plan
                .steps
                .iter()
                .any(|step| step.is_clang() && step.has("-v")),
        };
        compilation.show_driver_messages(&plan);
        if plan.has_error() {
            return Ok(USER_AT_FAULT);
        }
        write_compilation_database(compiler, &arguments)?;
        Ok(compilation.carry_out(&plan))
    }

    /// The runtime goes after the objects that call it, where a library must be.
    fn add_runtime(&self, arguments: &mut Vec<OsString>) {
        let end_of_flags = arguments
            .iter()
            .position(|word| word == "--")
            .unwrap_or(arguments.len());
        let flags = self
            .build
            .runtime
            .iter()
            .flat_map(|file| ["-Xlinker".into(), file.into()]);
        arguments.splice(end_of_flags..end_of_flags, without_warning(flags));
    }
}

/// The file of `-MJ` is the driver's own work, which it skips under `-###`.
fn write_compilation_database(compiler: &OsStr, arguments: &[OsString]) -> Result<(), UsageError> {
    if arguments.iter().any(|word| word.starts_with("-MJ")) {
        let mut command = Command::new(compiler);
        run_tool(
            command
                .arg("-fdriver-only")
                .args(arguments)
                .stderr(Stdio::null()),
        )?;
    }
    Ok(())
}

/// One call of the compiler that has work for the passes.
struct Compilation<'a> {
    compiler: &'a OsStr,
    passes: Passes<'a>,
    point: Point,
    scratch: &'a Path,
    /// Whether `-v` was given.
    is_verbose: bool,
}

impl Compilation<'_> {
    fn show_driver_messages(&self, plan: &Plan) {
        if self.is_verbose {
            plan.lines.iter().for_each(|line| output::tell(line));
        } else {
            plan.diagnostics().for_each(|line| output::tell(line));
        }
    }

    /// Like clang, this goes on after a failure with the steps that do not depend on it, and returns the first status.
    fn carry_out(&self, plan: &Plan) -> u8 {
        let mut first_failure = None;
        let mut missing: Vec<&Path> = Vec::new();
        for step in &plan.steps {
            if step
                .arguments
                .iter()
                .any(|word| missing.contains(&Path::new(word)))
            {
                missing.extend(step.output());
                continue;
            }
            if self.is_verbose {
                output::tell(&step.display());
            }
            let outcome = if plan.is_place_for_passes(step, self.point) {
                self.run_with_passes(step)
            } else {
                self.run(step)
            };
            let status = outcome.unwrap_or_else(|error| {
                error.emit(self.passes.job.format());
                USER_AT_FAULT
            });
            if status != SUCCESS {
                first_failure.get_or_insert(status);
                missing.extend(step.output().filter(|&file| file != "-"));
                remove_output(step);
            }
        }
        first_failure.unwrap_or(SUCCESS)
    }

    fn run_with_passes(&self, step: &Step) -> Result<u8, UsageError> {
        let source = step.input();
        output::protect(source);
        let bitcode = self.scratch.join("module.bc");
        let mut status = self.run(&step.until(self.point, &bitcode))?;
        if status == SUCCESS {
            let name = if source == "-" {
                Path::new("<stdin>")
            } else {
                source
            };
            status = self.passes.transform(name, &bitcode)?;
        }
        if status == SUCCESS {
            status = self.run(&step.after(self.point, &bitcode))?;
        }
        Ok(status)
    }

    fn run(&self, step: &Step) -> Result<u8, UsageError> {
        let attempt = |arguments: &[OsString]| {
            let stdin = self.stdin_for(step)?;
            wait_for(Command::new(&step.program).args(arguments).stdin(stdin))
        };
        let outcome = match attempt(&step.arguments) {
            Err(error) if error.kind() == ErrorKind::ArgumentListTooLong => {
                let file = self.scratch.join("arguments");
                super::write(&file, &response_file(&step.arguments))?;
                attempt(&[OsString::from_iter(["@".as_ref(), file.as_os_str()])])
            }
            outcome => outcome,
        };
        let status =
            outcome.map_err(|cause| UsageError::cannot("run", Path::new(&step.program), cause))?;
        let status = exit_status(&step.program, status)?;
        if status != SUCCESS && !step.is_clang() {
            self.report_failed_tool(step, status);
        }
        Ok(status)
    }

    /// A tool runs in a process group of its own, and from there it may not read the terminal.
    fn stdin_for(&self, step: &Step) -> io::Result<Stdio> {
        if !(step.has("-") && io::stdin().is_terminal()) {
            return Ok(Stdio::inherit());
        }
        let copy = self.scratch.join("stdin");
        io::copy(&mut io::stdin(), &mut File::create(&copy)?)?;
        Ok(File::open(copy)?.into())
    }

    /// Says what clang's driver would say.
    fn report_failed_tool(&self, step: &Step, status: u8) {
        let name = |program| {
            Path::new(program)
                .file_name()
                .unwrap_or_default()
                .display()
                .to_string()
        };
        let driver = name(self.compiler);
        let tool = name(&step.program);
        let role = match &tool {
            tool if tool.contains("ld") || tool.contains("link") => "linker",
            tool if tool.ends_with("as") => "assembler",
            tool => tool,
        };
        output::tell(&format!(
            "{driver}: error: {role} command failed with exit code {status} (use -v to see invocation)\n"
        ));
    }
}

/// An object from an earlier run would let `make` take the failure for a success.
fn remove_output(step: &Step) {
    if let Some(file) = step.output()
        && file != "-"
        && file.is_file()
        && !output::is_input(file)
    {
        // The failure has been reported, and a second one would add nothing.
        _ = fs::remove_file(file);
    }
}
