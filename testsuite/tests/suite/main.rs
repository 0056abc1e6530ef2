//! Every integration test, in one binary so that it is linked once.
//!
//! Tests that need LLVM 22 or a browser are `#[ignore]`d; `.ci/run` installs those and runs them.

mod aliasing;
mod behavior;
mod bitcode;
mod blind_spots;
mod cargo;
mod cc;
mod cli;
mod comparisons;
mod diagnostics;
mod editor;
mod failures;
mod files;
mod fold;
mod front_end;
mod fuzz;
mod language;
mod layers;
mod levels;
mod limits;
mod link;
mod lints;
mod lit;
mod logs;
mod manager;
mod new_pass;
mod output;
mod outside;
mod page;
mod passes;
mod plugins;
mod programs;
mod promises;
mod random_programs;
mod release;
mod running;
mod standard;
mod stories;
mod stress;
mod support;
mod toolkit;
mod triples;
mod verdicts;
mod watching;
mod whole_programs;
