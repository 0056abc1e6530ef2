//! What follows the name of an attribute, and the rules that it keeps in either format.

use crate::{AttributeKind, Module, Type, Value};

/// The words of `allockind("...")`. Each stands for the bit at its position.
pub(crate) const ALLOCATION_KINDS: [&str; 6] = [
    "alloc",
    "realloc",
    "free",
    "uninitialized",
    "zeroed",
    "aligned",
];

/// The words of `nofpclass(...)` with the classes that each stands for, in the order in which LLVM
/// prints them: a group comes before its members.
#[rustfmt::skip]
pub const FLOAT_CLASS_MASKS: [(&str, u32); 16] = [
    ("all", 0x3ff),
    ("nan", 0x003), ("snan", 0x001), ("qnan", 0x002),
    ("inf", 0x204), ("ninf", 0x004), ("pinf", 0x200),
    ("zero", 0x060), ("nzero", 0x020), ("pzero", 0x040),
    ("sub", 0x090), ("nsub", 0x010), ("psub", 0x080),
    ("norm", 0x108), ("nnorm", 0x008), ("pnorm", 0x100),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub enum Argument {
    None,
    Int(u64),
    Pair(u32, Option<u32>),
    Type(Type),
    Text(Box<[u8]>),
    /// Two integer constants: the first value inside and the first one outside.
    Range(Value, Value),
    Ranges(Box<[(i64, i64)]>),
    Terms(Box<[Term]>),
    KeyValue(Box<[u8]>, Box<[u8]>),
}

/// `word`, `label: word` or `label: word|second`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub struct Term {
    pub label: Option<&'static str>,
    pub word: &'static str,
    pub second: Option<&'static str>,
}

impl Term {
    pub fn new(label: Option<&'static str>, word: &'static str) -> Self {
        Self {
            label,
            word,
            second: None,
        }
    }
}

impl Argument {
    /// What the argument of this attribute should be, where it is well formed but has no meaning.
    pub fn fault(&self, kind: AttributeKind, module: &Module) -> Option<&'static str> {
        let (is_valid, help) = match self {
            Self::Int(number) => (*number != 0, "use a number above zero"),
            Self::Pair(first, second) if kind == AttributeKind::AllocSize => {
                (Some(*first) != *second, "name two different parameters")
            }
            Self::Text(kinds) => (
                are_allocation_kinds(kinds),
                "list some of alloc, realloc, free, uninitialized, zeroed and aligned",
            ),
            Self::Range(low, high) => (
                low != high || module.as_int(*low) == Some(0),
                "give different bounds, or 0 and 0 for the empty range",
            ),
            Self::Ranges(ranges) => (
                are_apart_and_rising(ranges),
                "list ranges that are not empty, in rising order, with gaps between them",
            ),
            Self::Terms(terms) if kind == AttributeKind::Memory => (
                terms.is_sorted_by_key(|term| term.label.is_some()),
                "put the default access first",
            ),
            Self::Terms(terms) if kind == AttributeKind::Captures => (
                are_captures(terms),
                "`none` stands alone, and `ret:` at most once",
            ),
            _ => return None,
        };
        (!is_valid).then_some(help)
    }
}

fn are_allocation_kinds(list: &[u8]) -> bool {
    let is_known = |word| ALLOCATION_KINDS.map(str::as_bytes).contains(&word);
    list.split(|&byte| byte == b',').all(is_known)
}

fn are_apart_and_rising(ranges: &[(i64, i64)]) -> bool {
    ranges.iter().all(|(start, end)| start < end)
        && ranges.is_sorted_by(|(_, end), (next_start, _)| end < next_start)
}

fn are_captures(terms: &[Term]) -> bool {
    // The label `ret:` starts a second list.
    let mut lists = terms.chunk_by(|_, next| next.label.is_none());
    let label_count = terms.iter().filter(|term| term.label.is_some()).count();
    label_count < 2
        && lists.all(|list| list.len() == 1 || list.iter().all(|term| term.word != "none"))
}
