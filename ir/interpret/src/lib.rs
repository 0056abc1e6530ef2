//! An interpreter with LLVM's semantics, and a comparison of two versions of a module that is built
//! on it.
//!
//! [`Run`] runs a program. [`Compare`] looks for an input on which a function's new version does
//! what its old one could not, and tries to prove that there is none. Neither calls into the host,
//! and both are bounded in steps and memory. The module must be valid.

// `semantics` lists what is modelled, and `decode` prepares each function once. `machine/` steps
// through instructions, and asks `fold` for their arithmetic. `libc/` is the C library that it
// calls. `environment` makes up what a function under test reads from outside, and `compare/`
// drives two machines on that. `prove/` puts two functions to a solver.
mod compare;
mod decode;
mod environment;
mod libc;
mod machine;
mod memory;
mod process;
mod prove;
mod random;
mod run;
mod semantics;
mod value;
mod x86;

use std::borrow::Cow;

pub use compare::{Compare, Comparison};
pub use run::{Finished, Run};

use irpipe_ir::{Diagnostic, Global, Inst, Module, Site};

/// Something that the old code and the new each have one of.
#[derive(Clone, Copy, Default)]
struct Sides<T> {
    old: T,
    new: T,
}

impl<T> Sides<T> {
    fn both(self) -> [T; 2] {
        [self.old, self.new]
    }

    fn map<U>(self, change: impl FnMut(T) -> U) -> Sides<U> {
        let [old, new] = self.both().map(change);
        Sides { old, new }
    }
}

/// Why a machine cannot go on.
#[derive(Clone, Debug)]
enum Stop {
    /// The program has undefined behaviour.
    Undefined(Box<Fault>),
    /// It needs this, which the interpreter does not model.
    NotModelled(Cow<'static, str>),
    Limit(Limit),
    Exit(i32),
    /// It ends abnormally, through this.
    Abort(String),
}

/// An act whose behaviour is undefined.
#[derive(Clone, Debug)]
struct Fault {
    what: Cow<'static, str>,
    cause: Option<Cause>,
}

impl Fault {
    /// The error with a label on the cause and its cure, where that is known.
    fn explain(&self, error: Diagnostic, module: &Module) -> Diagnostic {
        match &self.cause {
            Some(cause) => cause.explain(error, module),
            None => error,
        }
    }
}

/// The earlier instruction that led to a fault, such as the one that made poison or ended an
/// object.
#[derive(Clone, Debug)]
struct Cause {
    at: ProgramPoint,
    label: String,
    help: String,
}

impl Cause {
    fn explain(&self, error: Diagnostic, module: &Module) -> Diagnostic {
        with_label(error, module, self.at, &self.label).help(&self.help)
    }
}

#[derive(Clone, Copy, Debug)]
enum Limit {
    Steps,
    Memory,
}

impl Limit {
    fn name(self) -> &'static str {
        match self {
            Self::Steps => "the step limit",
            Self::Memory => "the memory limit",
        }
    }
}

type Result<T, E = Stop> = std::result::Result<T, E>;

#[cold]
fn undefined(what: impl Into<Cow<'static, str>>) -> Stop {
    undefined_because(what, None)
}

#[cold]
fn undefined_because(what: impl Into<Cow<'static, str>>, cause: Option<Cause>) -> Stop {
    let what = what.into();
    Stop::Undefined(Box::new(Fault { what, cause }))
}

#[cold]
fn not_modelled(what: impl Into<Cow<'static, str>>) -> Stop {
    Stop::NotModelled(what.into())
}

/// For what the verifier would have refused.
#[cold]
fn invalid_ir() -> Stop {
    not_modelled("invalid IR")
}

/// An instruction, with the function that it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct ProgramPoint {
    function: Global,
    inst: Inst,
}

/// Joins the items of a list for a message, and ends a long one with `...`.
fn join(items: impl IntoIterator<Item = String>) -> String {
    const MOST_SHOWN: usize = 16;
    let mut items: Vec<String> = items.into_iter().take(MOST_SHOWN + 1).collect();
    if let Some(excess) = items.get_mut(MOST_SHOWN) {
        *excess = "...".into();
    }
    items.join(", ")
}

/// The error with a label on an instruction, which may be in another function or module than its
/// other labels.
fn with_label(error: Diagnostic, module: &Module, at: ProgramPoint, text: &str) -> Diagnostic {
    module.locate(error.label(Site::Inst(at.inst), text))
}
