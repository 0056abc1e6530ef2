//! `irpipe cc`: stands in for clang.
//!
//! It gets the [`Plan`] from clang's driver and carries that out itself. Each step that generates
//! code becomes [two halves](super::halves) with the passes between them. A command with no such
//! step is handed to clang.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::Command;

use clap::{Args, ValueHint};
use clap_lex::OsStrExt;
use irpipe_passes::Registry;

use super::clang::{Plan, Step, without_warning};
use super::compile::Compilation;
use super::halves::Halves;
use super::runner::Runner;
use super::standby::Standby;
use super::{
    BuildArguments, Passes, ccache, hand_over, run_tool, scratch_folder, side_files, split_words,
    status_of,
};
use crate::os::{SUCCESS, USER_AT_FAULT, UsageError, output};

/// With one of these the driver runs nothing, or is not the driver at all.
const FLAGS_WITHOUT_PLAN: [&str; 4] = ["-###", "-fdriver-only", "-cc1", "-cc1as"];

#[derive(Debug, Args)]
pub(in crate::cli) struct CcCommand {
    /// clang or clang++, and its arguments
    #[arg(value_name = "COMPILER", last = true, required = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,

    #[command(flatten)]
    pub(in crate::cli) build: BuildArguments,
}

impl CcCommand {
    pub(in crate::cli) fn run(&self, registry: Registry) -> Result<u8, UsageError> {
        let command = ccache::without_launchers(&self.command);
        let compiler = &command[0];
        let mut arguments = without_pipes(&command[1..]);
        let expanded = expand_response_files(&arguments, 0);
        if expanded
            .iter()
            .any(|word| FLAGS_WITHOUT_PLAN.iter().any(|flag| word == flag))
        {
            return hand_over(Command::new(compiler).args(arguments));
        }
        let scratch = scratch_folder()?;
        let standby = start_first_half(compiler, &expanded, scratch.inner.path());
        let mut plan = Plan::ask(compiler, &arguments, scratch.inner.path())?;
        let may_link = plan.steps.iter().any(|step| !step.is_clang());
        if may_link && !self.build.runtime.is_empty() {
            self.add_runtime(&mut arguments);
            plan = Plan::ask(compiler, &arguments, scratch.inner.path())?;
        }
        if let Some(flags) = ccache::spoil_key(&plan, scratch.inner.path())? {
            return status_of(run_tool(Command::new(compiler).args(flags).args(arguments)));
        }
        let point = self.build.at;
        if !plan
            .steps
            .iter()
            .any(|step| plan.is_place_for_passes(step, point))
        {
            drop(standby);
            drop(scratch);
            return hand_over(Command::new(compiler).args(arguments));
        }

        let folder = scratch.inner.path();
        let passes = Passes::new(&self.build, registry)?;
        let driver = Driver {
            compiler,
            compilation: Compilation {
                passes: &passes,
                runner: &Runner::new(folder, &expanded, standby),
                scratch: folder,
            },
            is_verbose: plan
                .steps
                .iter()
                .any(|step| step.is_clang() && step.has("-v")),
        };
        driver.show_messages(&plan);
        if plan.has_error() {
            return Ok(USER_AT_FAULT);
        }
        side_files::write_database(compiler, &arguments, &expanded, folder)?;
        save_stdin(&mut plan, &folder.join("stdin"))?;
        plan.withhold_optnone_before(point);
        Ok(driver.carry_out(&plan, |step| {
            let is_split = plan.is_place_for_passes(step, point);
            is_split.then(|| Halves::new(&plan, step, point, folder))
        }))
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

/// Lets clang load for the first half while its driver makes the plan, if a compilation is likely.
/// The driver names itself by its real path.
fn start_first_half(compiler: &OsStr, arguments: &[OsString], scratch: &Path) -> Option<Standby> {
    if !arguments.iter().any(|word| word == "-c") {
        return None;
    }
    let program = which::which(compiler).ok()?.canonicalize().ok()?;
    Standby::start(&program, scratch)
}

/// A response file that is a pipe can be read only once, and clang is run several times.
fn without_pipes(arguments: &[OsString]) -> Vec<OsString> {
    let words_in = |word: &OsString| {
        let file = Path::new(word.strip_prefix("@")?);
        if file.is_file() {
            return None;
        }
        split_words(&fs::read_to_string(file).ok()?)
    };
    let expand = |word| words_in(word).unwrap_or_else(|| vec![word.clone()]);
    arguments.iter().flat_map(expand).collect()
}

/// The arguments with those in response files, for a look at what the plan does not show.
fn expand_response_files(arguments: &[OsString], depth: usize) -> Vec<OsString> {
    /// Files may name each other, which is clang's to report.
    const DEEPEST: usize = 4;
    let words_in = |word: &OsString| {
        let file = Path::new(word.strip_prefix("@")?);
        if depth == DEEPEST || !file.is_file() {
            return None;
        }
        let words = split_words(&fs::read_to_string(file).ok()?)?;
        Some(expand_response_files(&words, depth + 1))
    };
    let expand = |word| words_in(word).unwrap_or_else(|| vec![word.clone()]);
    arguments.iter().flat_map(expand).collect()
}

/// Copies a source on stdin to a file. A compilation may read it twice, and any command runs in a
/// process group of its own, from which it may not read the terminal.
fn save_stdin(plan: &mut Plan, copy: &Path) -> Result<(), UsageError> {
    let reads_stdin = |step: &&mut Step| {
        if step.is_clang() && step.has("-x") {
            step.input() == "-"
        } else {
            step.has("-") && io::stdin().is_terminal()
        }
    };
    if let Some(step) = plan.steps.iter_mut().find(reads_stdin) {
        File::create(copy)
            .and_then(|mut file| io::copy(&mut io::stdin(), &mut file))
            .map_err(|cause| UsageError::cannot("read", "<stdin>".as_ref(), cause))?;
        step.stdin = Some(copy.to_owned());
    }
    Ok(())
}

/// Does what clang's driver would, for a call that has work for the passes.
struct Driver<'a> {
    compiler: &'a OsStr,
    compilation: Compilation<'a>,
    /// Whether `-v` was given.
    is_verbose: bool,
}

impl Driver<'_> {
    fn show_messages(&self, plan: &Plan) {
        if self.is_verbose {
            plan.lines.iter().for_each(|line| output::tell(line));
        } else {
            plan.diagnostics().for_each(|line| output::tell(line));
        }
    }

    /// Like clang, this goes on after a failure with the steps that do not depend on it, and
    /// returns the first status.
    fn carry_out<'p>(
        &self,
        plan: &'p Plan,
        split: impl Fn(&'p Step) -> Option<Result<Halves<'p>, UsageError>>,
    ) -> u8 {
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
            let status = self.run(step, split(step)).unwrap_or_else(|error| {
                error.emit(self.compilation.passes.job.format());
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

    fn run(
        &self,
        step: &Step,
        halves: Option<Result<Halves, UsageError>>,
    ) -> Result<u8, UsageError> {
        let runner = self.compilation.runner;
        let status = match halves {
            Some(halves) => status_of(self.compilation.run(&halves?))?,
            None => runner.run(step)?,
        };
        if status != SUCCESS && !step.is_clang() {
            self.report_failed_tool(step, status);
        }
        runner.report_usage(step)?;
        Ok(status)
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
