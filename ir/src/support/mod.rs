//! Hashing, interning, scanning, parallel batches and limits. Nothing here knows LLVM.

pub(crate) mod hash;
pub(crate) mod intern;
pub(crate) mod keyword;
pub(crate) mod limits;
pub(crate) mod memo;
pub(crate) mod name;
pub(crate) mod parallel;
pub(crate) mod scan;
