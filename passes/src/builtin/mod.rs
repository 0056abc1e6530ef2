//! The built-in passes. Each registers itself, so nothing here is named from outside.

mod alloca_copy;
mod alloca_copy_elim;
mod break_crit_edges;
mod dce;
mod hoist_allocas;
mod instnamer;
mod lint;
mod mem2reg;
mod reg2mem;
mod repair_ssa;
mod verify;
