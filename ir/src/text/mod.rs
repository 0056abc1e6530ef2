//! LLVM's text format: the parser and the printer.

pub(crate) mod parse;
pub(crate) mod print;
