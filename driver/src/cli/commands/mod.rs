//! The root of the command line. Each subcommand defines its flags in its own file.
//!
//! These definitions also give `--help`, the completions and the manual page.

mod bisect;
mod blame;
mod build;
mod check;
mod compare;
mod link;
mod lsp;
mod new_pass;
mod optimize;
mod reduce;
mod run;
mod stress;

use clap::{CommandFactory, Parser, Subcommand};
use irpipe_passes::Registry;

use crate::DiagnosticFormat;
use crate::os::{SUCCESS, UsageError, output};
pub(super) use build::{complete_command_line, stand_in};

const AFTER_HELP: &str = "\
As with opt, long flags take one dash or two: -passes=mem2reg is --passes=mem2reg.

Exit status: 0 on success, 1 if the input or the command line is at fault, 2 if a pass is.";

/// Runs passes over LLVM IR, verifying after each, and reports a mistake where it was made.
#[derive(Debug, Parser)]
#[command(name = "irpipe", version, after_help = AFTER_HELP)]
#[command(args_conflicts_with_subcommands = true, args_override_self = true)]
pub(super) struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    optimize: optimize::OptimizeCommand,
}

// Defining the flags of every subcommand takes as long as a small job.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
enum Command {
    /// Verify and lint files, or explain a pasted LLVM log
    Check(check::CheckCommand),
    /// Run a program that uses LLVM itself, and name the lines of it that made bad IR
    Blame(blame::BlameCommand),
    /// Run a program, and stop at undefined behaviour
    Run(run::RunCommand),
    /// Test or prove that the functions of one module behave as those of another
    Compare(compare::CompareCommand),
    /// Run passes on generated modules until one fails
    Stress(stress::StressCommand),
    /// Shrink a module on which a pass fails, or which a test finds interesting
    Reduce(reduce::ReduceCommand),
    /// Find the first pass, and the function, after which a test fails
    Bisect(bisect::BisectCommand),
    /// Join modules into one
    Link(link::LinkCommand),
    /// Stand in for clang, and run the passes on each file that it compiles
    Cc(build::CcCommand),
    /// Run cargo, and run the passes on each crate of the package and its path dependencies
    Cargo(build::CargoCommand),
    /// Serve an editor: diagnostics, definitions, references, types and an outline
    Lsp {
        /// Some editors pass this. There is no other way to talk.
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Write a crate with a working pass, which builds as a plugin and as a driver
    NewPass(new_pass::NewPassCommand),
    /// Print a completion script for a shell
    Completions {
        /// The shell that will load the script
        shell: clap_complete::Shell,
    },
    /// Print the manual page, in roff
    ManPage,
}

impl Arguments {
    /// Returns the exit status.
    pub(super) fn run(self, registry: Registry) -> Result<u8, UsageError> {
        match self.command {
            None => self.optimize.run(registry),
            Some(Command::Check(check)) => Ok(check.run()),
            Some(Command::Blame(blame)) => blame.run(),
            Some(Command::Run(run)) => run.run(),
            Some(Command::Compare(compare)) => compare.run(),
            Some(Command::Stress(stress)) => stress.run(registry),
            Some(Command::Reduce(reduce)) => reduce.run(registry),
            Some(Command::Bisect(bisect)) => bisect.run(registry),
            Some(Command::Link(link)) => link.run(),
            Some(Command::Cc(cc)) => cc.run(registry),
            Some(Command::Cargo(cargo)) => cargo.run(registry),
            Some(Command::Lsp { .. }) => lsp::run(),
            Some(Command::NewPass(new_pass)) => new_pass.run(&registry),
            Some(Command::Completions { shell }) => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "irpipe", &mut script);
                output::print(script)?;
                Ok(SUCCESS)
            }
            Some(Command::ManPage) => {
                let page = clap_mangen::Man::new(Self::command());
                output::write("-".as_ref(), |file| page.render(file))?;
                Ok(SUCCESS)
            }
        }
    }

    pub(super) fn diagnostics_format(&self) -> DiagnosticFormat {
        match &self.command {
            None => self.optimize.job.diagnostics_format,
            Some(Command::Check(check)) => check.diagnostics_format,
            Some(Command::Blame(blame)) => blame.diagnostics_format,
            Some(Command::Run(run)) => run.diagnostics_format,
            Some(Command::Compare(compare)) => compare.diagnostics_format,
            Some(Command::Stress(stress)) => stress.job.diagnostics_format,
            Some(Command::Reduce(reduce)) => reduce.job.diagnostics_format,
            Some(Command::Bisect(bisect)) => bisect.job.diagnostics_format,
            Some(Command::Link(link)) => link.diagnostics_format,
            Some(Command::Cc(cc)) => cc.build.job.diagnostics_format,
            Some(Command::Cargo(cargo)) => cargo.build.job.diagnostics_format,
            Some(
                Command::Lsp { .. }
                | Command::NewPass(_)
                | Command::Completions { .. }
                | Command::ManPage,
            ) => DiagnosticFormat::default(),
        }
    }
}
