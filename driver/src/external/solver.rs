//! `-solver=PROGRAM`: another solver, such as cvc5, z3 or bitwuzla.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::os::{UsageError, process};

/// How long one question may take, under a budget of 1.
const PATIENCE: Duration = Duration::from_secs(10);

/// A larger one would overflow a time.
const MOST_BUDGET: f64 = 1e6;

/// A program that answers the script in SMT-LIB whose file it is given.
pub(crate) struct Solver {
    program: PathBuf,
    timeout: Duration,
}

impl Solver {
    /// Asks it one question, since a solver that never answers would only show in fewer proofs.
    pub(crate) fn new(program: &Path, budget: f64) -> Result<Self, UsageError> {
        const QUESTION: &str = "(set-logic QF_BV)\n(assert (= #b0 #b1))\n(check-sat)\n(exit)\n";
        let mut solver = Self {
            program: program.to_owned(),
            timeout: PATIENCE,
        };
        let fault = match solver.run(QUESTION) {
            Ok(answer) if answer.trim() == "unsat" => {
                solver.timeout = PATIENCE.mul_f64(budget.min(MOST_BUDGET));
                return Ok(solver);
            }
            Ok(_) => "it does not answer a question in SMT-LIB".to_owned(),
            Err(cause) => cause.to_string(),
        };
        let message = format!("cannot use `{}` as a solver: {fault}", program.display());
        let help = "give cvc5, z3 or bitwuzla, or leave out `-solver` for the built-in one";
        Err(UsageError::new(message).with_help(help))
    }

    /// What it prints, which is nothing if it takes too long. The status tells nothing, as asking
    /// for the values of a formula that has none is an error.
    pub(crate) fn run(&self, script: &str) -> io::Result<String> {
        let mut file = tempfile::NamedTempFile::with_suffix(".smt2")?;
        file.write_all(script.as_bytes())?;
        let mut command = Command::new(&self.program);
        let finished = process::filter(command.arg(file.path()), &[], self.timeout)?;
        Ok(String::from_utf8_lossy(&finished.stdout).into())
    }
}
