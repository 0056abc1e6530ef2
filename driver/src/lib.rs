//! A compiler-pass framework for LLVM IR that needs no LLVM, and reports a mistake where it was
//! made.
//!
//! A pass is a function and one statement that registers it:
//!
//! ```
//! use irpipe::prelude::*;
//!
//! irpipe::function_pass!("mul-to-shift", "Rewrites x * 8 as x << 3", mul_to_shift);
//!
//! fn mul_to_shift(f: &mut FunctionEditor) -> Result<()> {
//!     for inst in f.instructions() {
//!         if let Op::Mul { lhs, rhs, .. } = f.op(inst) && f.equals_int(rhs, 8) {
//!             let shifted = f.before(inst).shl(lhs, 3)?;
//!             f.replace(inst, shifted)?;
//!         }
//!     }
//!     Ok(())
//! }
//!
//! let mut module: Module = "define i32 @f(i32 %x) {\n  %y = mul i32 %x, 8\n  ret i32 %y\n}".parse()?;
//! "mem2reg,mul-to-shift".parse::<Pipeline>()?.run(&mut module).into_result()?;
//! assert!(module.to_string().contains("%y = shl i32 %x, 3"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Built as a `cdylib`, a crate with such passes is a plugin for `irpipe -load-pass-plugin`. With a
//! `main` that calls `irpipe::main`, it is the whole driver.
//!
//! | To | Start at |
//! | --- | --- |
//! | read, build or change IR | [`Module`], [`Function`], [`FunctionEditor`], [`Builder`] |
//! | write a pass or an analysis | [`function_pass!`], [`loop_pass!`], [`cgscc_pass!`], [`module_pass!`], [`analysis!`], [`PassContext`], [`utilities`] |
//! | run passes | [`Pipeline`], [`Report`] |
//! | show what went wrong | [`Diagnostic`], [`render()`], [`Postmortem`] |
//! | shrink a module | [`reduce()`] |
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `cli`, the default | `irpipe::main`, and the next two |
//! | `backend` | `irpipe::Backend`, for object files and executables |
//! | `allocator` | `irpipe::Allocator`, on which large modules go faster |
//! | `global-allocator` | That as the `#[global_allocator]`, for a plugin or program that has none of its own |
//! | `demangle` | `irpipe::demangle`, and those names in messages. `cli` turns it on. |
//! | `interpret` | `irpipe::interpret` and `irpipe::CheckBehavior`. `cli` and `testing` turn it on. |
//! | `testing` | `irpipe::testing` |

#[cfg(feature = "cli")]
mod cli;
mod external;
mod failure;
#[cfg(feature = "cli")]
mod log;
mod os;
pub mod prelude;
mod render;
#[cfg(feature = "testing")]
pub mod testing;

#[cfg(feature = "cli")]
pub use cli::main;
#[cfg(feature = "backend")]
pub use external::backend::Backend;
#[cfg(feature = "interpret")]
pub use failure::behavior::CheckBehavior;
pub use failure::postmortem::Postmortem;
pub use failure::reduce::reduce;
#[cfg(feature = "interpret")]
pub use irpipe_interpret as interpret;
pub use irpipe_ir::{
    Attribute, AttributeKind, Attributes, BStr, Block, Builder, CallingConvention, Captures, Code,
    ComdatKind, Constant, DataLayout, DebugInfo, DebugKeyword, DebugScope, DebugType,
    DebugVariable, Diagnostic, DllStorage, Encoding, Expression, Field, FieldValue, Flags,
    FloatKind, Function, FunctionData, FunctionEditor, Global, GlobalInfo, GlobalKind, GlobalText,
    InlineAsm, Inst, IntRange, Intrinsic, IntrinsicKind, Label, Linkage, Linker, Map, MemoryAccess,
    MemoryLocation, Metadata, MetadataKind, Module, Node, NodeKind, Op, Opcode, Operand, Ordering,
    Place, Predicate, Record, RecordKind, Result, RmwOperation, Sanitizer, Set, Severity, Site,
    Source, Span, TailKind, ThreadLocal, Type, TypeKind, UnnamedAddr, Use, Value, ValueMap,
    Visibility, analysis,
};
pub use irpipe_passes::{
    Analysis, Blame, Definition, Event, Failure, Fault, Level, LoopEditor, ModuleAnalysis,
    Observer, Options, PassContext, PassInfo, Pipeline, PipelineError, Report, Schedule, Step,
    Unit, analysis, cgscc_pass, function_pass, loop_pass, module_analysis, module_pass, user_error,
    utilities,
};
#[cfg(feature = "allocator")]
pub use os::allocator::Allocator;
#[cfg(feature = "demangle")]
pub use render::demangle::demangle;
pub use render::{DiagnosticFormat, render};
