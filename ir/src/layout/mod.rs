//! Sizes, alignments and offsets of types on the module's target.

mod spec;
mod triple;

pub use spec::DataLayout;
