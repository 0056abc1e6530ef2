//! An interpreter with LLVM's semantics, and a comparison of two versions of a module that is built on it.
//!
//! [`Run`] runs a program. [`Compare`] looks for an input on which a function's new version does what its old one could
//! not. Neither calls into the host, and both are bounded in steps and memory. The module must be valid.

mod access;
mod calls;
mod compare;
mod constants;
mod evaluate;
mod format;
mod frames;
mod integer;
mod intrinsics;
mod library;
mod machine;
mod memory;
mod promises;
mod real;
mod run;
mod show;
mod value;
mod word;
mod world;

use std::borrow::Cow;

pub use compare::{Compare, Comparison};
pub use run::{Finished, Run};

/// Why a machine cannot go on.
#[derive(Clone, Debug)]
enum Stop {
    /// The program has undefined behaviour.
    Undefined(Cow<'static, str>),
    /// It needs this, which is not modelled, or it has reached this limit.
    Unknown(Cow<'static, str>),
    Exit(i32),
    /// It ends abnormally, through this.
    Abort(String),
}

type Step<T> = Result<T, Stop>;

const STEP_LIMIT: &str = "the step limit";
const MEMORY_LIMIT: &str = "the memory limit";

#[cold]
fn undefined(what: impl Into<Cow<'static, str>>) -> Stop {
    Stop::Undefined(what.into())
}

#[cold]
fn unknown(what: impl Into<Cow<'static, str>>) -> Stop {
    Stop::Unknown(what.into())
}
