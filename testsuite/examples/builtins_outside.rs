//! The built-in passes, compiled in another crate. That this works shows that they need nothing which a plugin lacks.

pub use irpipe::{
    LoopEditor, ModuleAnalysis, PassContext, cgscc_pass, function_pass, loop_pass, module_pass,
    utilities,
};

#[path = "../../passes/src/builtin/mod.rs"]
mod builtin;
