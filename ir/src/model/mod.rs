//! What a module is made of: handles, types, constants, attributes, metadata, globals and
//! instructions, how they are stored, and the tables and typing rules of the language.

pub(crate) mod assembler;
pub(crate) mod attribute;
pub(crate) mod constant;
pub(crate) mod float;
pub(crate) mod function;
pub(crate) mod global;
pub(crate) mod handle;
pub(crate) mod instruction;
pub(crate) mod intrinsic;
pub(crate) mod layout;
pub(crate) mod meaning;
pub(crate) mod metadata;
pub(crate) mod module;
pub(crate) mod opcode;
mod predicate;
pub(crate) mod release;
pub(crate) mod types;
pub(crate) mod typing;
mod workload;
