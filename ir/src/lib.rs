//! LLVM IR in Rust, with no LLVM: storage, parser, printer, editor, verifier and interpreter.
//!
//! Start at [`Module`]. A [`Function`] reads a body, a [`FunctionEditor`] changes one, and a [`Builder`] adds
//! instructions. Most programs depend on the `irpipe` crate, which re-exports all of this.

pub mod analysis;
mod attribute;
mod constant;
mod diagnostic;
mod edit;
mod float;
mod function;
mod global;
mod handle;
mod hash;
mod instruction;
mod intern;
pub mod interpret;
mod intrinsic;
mod keyword;
mod layout;
mod limits;
mod lint;
mod memo;
mod metadata;
mod module;
mod parallel;
mod parse;
mod print;
mod scan;
mod types;
mod typing;
mod verify;

pub use attribute::{Attribute, AttributeKind, Attributes, MemoryAccess, Place};
pub use bstr::BStr;
pub use constant::{Constant, Expression, InlineAsm};
pub use diagnostic::{Code, Diagnostic, Label, Result, Severity, Site, Span};
pub use edit::{Builder, FunctionEditor};
pub use float::FloatKind;
pub use function::{Assignment, Author, Function, Op, Use};
pub use global::{
    ComdatKind, DllStorage, FunctionData, GlobalInfo, GlobalKind, GlobalText, Linkage, Sanitizer,
    ThreadLocal, UnnamedAddr, Visibility,
};
pub use handle::{Block, Global, Inst, Metadata, Record, Value};
pub use hash::{FoldedHasher, Map, Set};
pub use instruction::{
    CallingConvention, Flags, Opcode, Ordering, Predicate, RecordKind, RmwOperation, TailKind,
};
pub use intrinsic::Intrinsic;
pub use layout::DataLayout;
pub use metadata::{DebugKeyword, Field, FieldValue, MetadataKind, Node, NodeKind};
pub use module::{Module, Source};
pub use types::{Type, TypeKind};
