//! A compiler-pass framework for LLVM IR.

#[cfg(feature = "cli")]
mod cli;

#[cfg(feature = "cli")]
pub use cli::main;
