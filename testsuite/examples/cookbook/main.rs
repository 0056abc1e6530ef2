//! The passes of `docs/cookbook.md`, as one plugin. The call tracer is `../trace.rs`.

mod copy_loop_values;
mod drop_parameters;
mod flatten;
mod simple_inline;
mod simple_licm;
