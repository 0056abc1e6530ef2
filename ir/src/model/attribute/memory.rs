//! What a function may do to memory: `memory(...)`, and the attributes that said so before LLVM 16.

use super::{AttributeKind, Attributes, Term};

/// What a call may do to one part of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryAccess {
    reads: bool,
    writes: bool,
}

impl MemoryAccess {
    pub(crate) const NONE: Self = Self::new(false, false);
    pub(crate) const ANY: Self = Self::new(true, true);

    pub(crate) const fn new(reads: bool, writes: bool) -> Self {
        Self { reads, writes }
    }

    /// Whether it may be read.
    pub fn reads(self) -> bool {
        self.reads
    }

    /// Whether it may be written.
    pub fn writes(self) -> bool {
        self.writes
    }

    fn of(term: &Term) -> Self {
        Self {
            reads: matches!(term.word, "read" | "readwrite"),
            writes: matches!(term.word, "write" | "readwrite"),
        }
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self::new(self.reads || other.reads, self.writes || other.writes)
    }

    pub(crate) fn intersection(self, other: Self) -> Self {
        Self::new(self.reads && other.reads, self.writes && other.writes)
    }
}

/// A part of memory that `memory(...)` tells apart from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryLocation {
    /// `argmem`: what the pointer arguments point into.
    Argument,
    /// `inaccessiblemem`: what the module cannot reach, such as an allocator's state.
    Inaccessible,
    /// `errnomem`
    Errno,
    /// All memory that no other location stands for, such as global variables.
    Other,
    /// `target_mem0`: state whose meaning the target defines.
    Target0,
    /// `target_mem1`
    Target1,
}

impl MemoryLocation {
    pub(crate) const ALL: [Self; 6] = [
        Self::Argument,
        Self::Inaccessible,
        Self::Errno,
        Self::Other,
        Self::Target0,
        Self::Target1,
    ];

    /// The word before the colon in `memory(argmem: read)`.
    pub(crate) fn label(self) -> Option<&'static str> {
        match self {
            Self::Argument => Some("argmem"),
            Self::Inaccessible => Some("inaccessiblemem"),
            Self::Errno => Some("errnomem"),
            Self::Other => None,
            Self::Target0 => Some("target_mem0"),
            Self::Target1 => Some("target_mem1"),
        }
    }

    fn is_named_by(self, term: &Term) -> bool {
        let is_target = matches!(self, Self::Target0 | Self::Target1);
        term.label == self.label() || is_target && term.label == Some("target_mem")
    }
}

impl Attributes {
    /// What these function attributes allow in any memory at all, under the spellings of every
    /// release.
    pub fn memory(&self) -> MemoryAccess {
        let mut all = MemoryAccess::NONE;
        // Most functions may do anything, which the first location shows.
        for location in MemoryLocation::ALL {
            all = all.union(self.memory_at(location));
            if all.reads && all.writes {
                break;
            }
        }
        all
    }

    /// What these function attributes allow in one part of memory, under the spellings of every
    /// release.
    ///
    /// ```
    /// use irpipe::{MemoryLocation, Module, Place};
    ///
    /// for spelling in ["memory(argmem: read)", "argmemonly readonly"] {
    ///     let attributes = Module::new().parse_attributes(spelling, Place::Function)?;
    ///     assert!(attributes.memory_at(MemoryLocation::Argument).reads());
    ///     assert!(!attributes.memory_at(MemoryLocation::Argument).writes());
    ///     assert!(!attributes.memory_at(MemoryLocation::Other).reads());
    /// }
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    pub fn memory_at(&self, location: MemoryLocation) -> MemoryAccess {
        let Some(memory) = self.get(AttributeKind::Memory) else {
            return self.memory_before_release_16(location);
        };
        // A term without a label is the default for the locations that have none of their own.
        let terms = memory.terms();
        let own = terms.iter().rfind(|term| location.is_named_by(term));
        let default = terms.iter().rfind(|term| term.label.is_none());
        own.or(default).map_or(MemoryAccess::NONE, MemoryAccess::of)
    }

    fn memory_before_release_16(&self, location: MemoryLocation) -> MemoryAccess {
        use AttributeKind::*;
        let is_argument = location == MemoryLocation::Argument;
        let is_inaccessible = location == MemoryLocation::Inaccessible;
        let is_excluded = self.has(ReadNone)
            || self.has(ArgMemOnly) && !is_argument
            || self.has(InaccessibleMemOnly) && !is_inaccessible
            || self.has(InaccessibleMemOrArgMemOnly) && !is_argument && !is_inaccessible;
        MemoryAccess {
            reads: !is_excluded && !self.has(WriteOnly),
            writes: !is_excluded && !self.has(ReadOnly),
        }
    }
}
