//! The passes of `docs/cookbook.md`, as one plugin. The call tracer is `../trace.rs`.

mod check_bounds;
mod copy_loop_values;
mod drop_parameters;
mod eliminate_loads;
mod flatten;
mod outline_cold;
mod simple_inline;
mod simple_licm;
mod taint;
mod unroll;
