//! Facts about code: the cache of analyses, and what is known of effects, memory, values and calls.
//!
//! Users reach all but the cache through [`utilities`](crate::utilities).

pub(crate) mod alias;
pub(crate) mod call_graph;
pub(crate) mod components;
pub(crate) mod conditions;
mod control_flow;
pub(crate) mod global_uses;
pub(crate) mod known_bits;
pub(crate) mod pointers;
pub(crate) mod poison;
mod tbaa;
