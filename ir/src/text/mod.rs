//! LLVM's text format: the parser and the printer.
//!
//! `#[inline(always)]` marks the functions that callgrind shows as hot calls under a plain `#[inline]`,
//! here and in the typing rules.

pub(crate) mod parse;
pub(crate) mod print;
