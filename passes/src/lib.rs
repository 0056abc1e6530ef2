//! The pass manager and the built-in passes of irpipe. Most programs depend on the `irpipe` crate, which re-exports this.
//!
//! [`function_pass!`], [`module_pass!`] and [`analysis!`] register code under a name. A [`Pipeline`] lists names and runs
//! them, verifying after each, and gives back a [`Report`]. Nothing here reads or writes a file or a stream.

#![forbid(unsafe_code)]

mod analysis;
mod builtin;
mod manager;
mod registry;
pub mod utilities;

pub use analysis::{Analysis, Definition};
pub use manager::context::PassContext;
pub use manager::observer::{Observer, Schedule, Unit};
pub use manager::options::Options;
pub use manager::report::{Blame, Event, Failure, Fault, Report};
pub use registry::grammar::PipelineError;
pub use registry::pipeline::{Pipeline, Step};
pub use registry::{External, Level, PassInfo, Registry};

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use inventory;

    pub use crate::registry::define::{Code, FunctionPass, ModulePass, Registration};
}
