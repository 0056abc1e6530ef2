//! What nearly every pass and front end names: `use irpipe::prelude::*;`.

pub use irpipe_ir::analysis::{Cfg, DominanceFrontiers, DominatorTree, Loops, PostDominatorTree};
pub use irpipe_ir::{
    Attribute, AttributeKind, Block, Builder, Code, Constant, Diagnostic, Flags, Function,
    FunctionEditor, Global, GlobalInfo, Inst, Linkage, Map, Metadata, Module, Op, Opcode, Place,
    Predicate, Result, Set, Site, Type, TypeKind, Use, Value, ValueMap,
};
pub use irpipe_passes::{LoopEditor, PassContext, Pipeline, user_error};
