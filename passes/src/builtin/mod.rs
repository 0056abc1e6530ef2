//! The built-in passes. Each registers itself, so nothing here is named from outside.
//!
//! They use only what a plugin can use. `testsuite/examples/builtins_outside.rs` holds them to
//! that, by compiling this folder against the public API.

mod alloca_copy;
mod alloca_copy_elim;
mod break_crit_edges;
mod dce;
mod early_cse;
mod globaldce;
mod hoist_allocas;
mod inline;
mod instnamer;
mod instsimplify;
mod licm;
mod lint;
mod loop_forms;
mod mem2reg;
mod reg2mem;
mod repair_ssa;
mod sccp;
mod simplifycfg;
mod sroa;
mod verify;
