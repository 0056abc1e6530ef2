//! The pass manager and the built-in passes of irpipe. Most programs depend on the `irpipe` crate, which re-exports this.
//!
//! [`function_pass!`], [`module_pass!`] and [`analysis!`] register code under a name. A [`Pipeline`] lists names and runs
//! them, verifying after each, and gives back a [`Report`]. Nothing here reads or writes a file or a stream.

#![forbid(unsafe_code)]

mod analysis;
mod builtin;
mod context;
mod define;
mod grammar;
mod manager;
mod observer;
mod options;
mod panic;
mod parameters;
mod pipeline;
mod registry;
mod report;
pub mod utilities;

pub use analysis::{Analysis, Definition};
pub use context::PassContext;
pub use grammar::PipelineError;
pub use observer::{Observer, Schedule, Unit};
pub use options::Options;
pub use pipeline::{Pipeline, Step};
pub use registry::{External, Level, PassInfo, Registry};
pub use report::{Blame, Event, Failure, Fault, Report};

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use inventory;

    pub use crate::define::{Code, FunctionPass, ModulePass, Registration};
}
