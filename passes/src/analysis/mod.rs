//! Facts about code: what is known of memory, values, loops and calls.
//!
//! Users reach these through [`utilities`](crate::utilities).

pub(crate) mod address;
pub(crate) mod alias;
pub(crate) mod call_graph;
pub(crate) mod components;
pub(crate) mod conditions;
mod control_flow;
pub(crate) mod dataflow;
pub(crate) mod evolution;
pub(crate) mod frequency;
pub(crate) mod global_uses;
pub(crate) mod int;
pub(crate) mod known_bits;
pub(crate) mod memory_ssa;
pub(crate) mod pointers;
pub(crate) mod poison;
pub(crate) mod range;
mod tbaa;
pub(crate) mod weights;
