//! Every integration test, in one binary so that it is linked once.
//!
//! Tests that need LLVM 22 or a browser are `#[ignore]`d; `.ci/run` installs those and runs them.

mod diagnostics;
mod front_end;
mod lit;
mod stories;
mod support;
mod verdicts;
