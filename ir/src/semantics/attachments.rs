//! The metadata that instructions and functions carry, and what becomes of it when code changes.
//!
//! An attachment that has no row is [binding](Role::Binding).

use crate::Opcode::{self, *};
use crate::model::meaning::Role::{self, *};
use crate::support::keyword::{KeywordIndex, column_of_words};
use crate::{Function, Inst};

/// The instructions that an attachment may stand on.
#[derive(Clone, Copy)]
pub(crate) enum Carriers {
    Any,
    Only(&'static [Opcode]),
    /// These, where their value is a pointer.
    OfPointers(&'static [Opcode]),
}
use Carriers::*;

/// What the inlined copy of an instruction gets.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InCopy {
    /// The same node, or where that tells one run of the callee from another, a new one like it.
    Kept,
    /// Nothing, since the node describes the stack of calls that the original had.
    Dropped,
}
use InCopy::*;

const CALLS: Carriers = Only(&[Call, Invoke, CallBr]);

#[rustfmt::skip]
const ROWS: &[(&str, Carriers, Role, InCopy)] = &[
    ("DIAssignID", Only(&[Alloca, Store, Call]), Hint, Kept),
    ("PGOFuncName", Any, Hint, Kept),
    ("alias.scope", Any, Aliasing, Kept),
    ("align", OfPointers(&[Load]), Poison, Kept),
    ("alloc_token", CALLS, Hint, Kept),
    ("annotation", Any, Hint, Kept),
    ("callback", Any, Hint, Kept),
    ("callee_type", CALLS, Promise, Kept),
    ("callees", Any, Promise, Kept),
    ("callsite", CALLS, Hint, Dropped),
    ("captures", OfPointers(&[Store]), Aliasing, Kept),
    ("coro.outside.frame", Any, Binding, Kept),
    ("dbg", Any, Hint, Kept),
    ("dereferenceable", OfPointers(&[Load, IntToPtr]), Promise, Kept),
    ("dereferenceable_or_null", OfPointers(&[Load, IntToPtr]), Promise, Kept),
    ("fpmath", Any, Poison, Kept),
    ("func_sanitize", Any, Hint, Kept),
    ("heapallocsite", Any, Hint, Kept),
    ("invariant.group", Only(&[Load, Store]), Binding, Kept),
    ("invariant.load", Any, Aliasing, Kept),
    ("irr_loop", Any, Hint, Kept),
    ("kcfi_type", Any, Hint, Kept),
    ("llvm.access.group", Any, Aliasing, Kept),
    ("llvm.loop", Any, Hint, Kept),
    ("llvm.mem.parallel_loop_access", Any, Aliasing, Dropped),
    ("llvm.preserve.access.index", Any, Binding, Kept),
    ("make.implicit", Any, Binding, Kept),
    ("memprof", CALLS, Hint, Dropped),
    ("mmra", Only(&[Load, Store, Call, Invoke, AtomicRmw, CmpXchg, Fence]), Binding, Kept),
    ("noalias", Any, Aliasing, Kept),
    ("noalias.addrspace", Only(&[Load, Store, Call, AtomicRmw, CmpXchg]), Aliasing, Kept),
    ("nofpclass", Any, Poison, Kept),
    ("nofree", OfPointers(&[IntToPtr]), Promise, Kept),
    ("nonnull", OfPointers(&[Load]), Poison, Kept),
    ("nontemporal", Any, Hint, Kept),
    ("nosanitize", Any, Hint, Kept),
    ("noundef", Any, Promise, Kept),
    ("pcsections", Any, Binding, Kept),
    ("prof", Any, Hint, Kept),
    ("range", Only(&[Load, Call, Invoke]), Poison, Kept),
    ("section_prefix", Any, Hint, Kept),
    ("srcloc", Any, Hint, Kept),
    ("tbaa", Only(&[Load, Store, Call, AtomicRmw, CmpXchg, VaArg]), Aliasing, Kept),
    ("tbaa.struct", Any, Aliasing, Kept),
    ("type", Any, Hint, Kept),
    ("unpredictable", Any, Hint, Kept),
];

fn row(name: &[u8]) -> Option<&'static (&'static str, Carriers, Role, InCopy)> {
    const NAMES: [&str; ROWS.len()] = column_of_words!(ROWS);
    static INDEX: KeywordIndex<256> = KeywordIndex::new(&NAMES);
    INDEX.find(name).map(|position| &ROWS[position])
}

pub(super) fn has_row(name: &[u8]) -> bool {
    row(name).is_some()
}

pub(super) fn role(name: &[u8]) -> Role {
    row(name).map_or(Binding, |&(_, _, role, _)| role)
}

pub(crate) fn carriers(name: &[u8]) -> Carriers {
    row(name).map_or(Any, |&(_, carriers, ..)| carriers)
}

impl Carriers {
    pub fn includes(self, opcode: Opcode) -> bool {
        match self {
            Any => true,
            Only(opcodes) | OfPointers(opcodes) => opcodes.contains(&opcode),
        }
    }
}

/// Whether an instruction could lose all its attachments and still do the same. If not, a transform
/// should leave it as it is, and the memory that it accesses too.
pub fn has_only_known_attachments(f: &Function, inst: Inst) -> bool {
    f.attachments(inst).all(|(name, _)| role(name) != Binding)
}

/// Whether the attachment of this name says which other accesses one cannot meet. It must go when
/// two pieces of memory become one.
pub fn is_about_aliasing(name: &[u8]) -> bool {
    role(name) == Aliasing
}

/// Whether the attachment of this name still holds of an instruction's inlined copy.
pub fn survives_inlining(name: &[u8]) -> bool {
    row(name).is_none_or(|&(.., in_copy)| in_copy == Kept)
}
