//! The root of the command line. Each subcommand defines its flags in its own file.
//!
//! These definitions also give `--help`, the completions and the manual page.

use clap::{Parser, Subcommand};

use super::{build, check, interpret, new_pass, optimize, reduce};
use crate::DiagnosticFormat;

const AFTER_HELP: &str = "\
As with opt, long flags take one dash or two: -passes=mem2reg is --passes=mem2reg.

Exit status: 0 on success, 1 if the input or the command line is at fault, 2 if a pass is.";

/// Runs passes over LLVM IR, verifying after each, and reports a mistake where it was made.
#[derive(Debug, Parser)]
#[command(name = "irpipe", version, after_help = AFTER_HELP)]
#[command(args_conflicts_with_subcommands = true, args_override_self = true)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub(super) command: Option<Command>,
    #[command(flatten)]
    pub(super) optimize: optimize::OptimizeCommand,
}

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// Verify and lint files, or explain a pasted LLVM log
    Check(check::CheckCommand),
    /// Run a program, and stop at undefined behaviour
    Run(interpret::RunCommand),
    /// Test that the functions of one module behave as those of another
    Compare(interpret::CompareCommand),
    /// Run passes on generated modules until one fails
    Stress(super::stress::StressCommand),
    /// Shrink a module on which a pass fails, or which a test finds interesting
    Reduce(reduce::ReduceCommand),
    /// Find the first pass, and the function, after which a test fails
    Bisect(super::bisect::BisectCommand),
    /// Join modules into one
    Link(super::link::LinkCommand),
    /// Stand in for clang, and run the passes on each file that it compiles
    Cc(build::CcCommand),
    /// Run cargo, and run the passes on each crate of the package and its path dependencies
    Cargo(build::CargoCommand),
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
    pub(super) fn diagnostics_format(&self) -> DiagnosticFormat {
        match &self.command {
            None => self.optimize.job.diagnostics_format,
            Some(Command::Check(check)) => check.diagnostics_format,
            Some(Command::Run(run)) => run.diagnostics_format,
            Some(Command::Compare(compare)) => compare.diagnostics_format,
            Some(Command::Stress(stress)) => stress.job.diagnostics_format,
            Some(Command::Reduce(reduce)) => reduce.job.diagnostics_format,
            Some(Command::Bisect(bisect)) => bisect.job.diagnostics_format,
            Some(Command::Link(link)) => link.diagnostics_format,
            Some(Command::Cc(cc)) => cc.build.job.diagnostics_format,
            Some(Command::Cargo(cargo)) => cargo.build.job.diagnostics_format,
            Some(Command::NewPass(_) | Command::Completions { .. } | Command::ManPage) => {
                DiagnosticFormat::default()
            }
        }
    }
}
