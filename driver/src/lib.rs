//! A compiler-pass framework for LLVM IR.

#[cfg(feature = "cli")]
mod cli;
mod render;

#[cfg(feature = "cli")]
pub use cli::main;
pub use irpipe_ir::*;
pub use render::{DiagnosticFormat, render};
