//! Places in the tables of one body. Each table has a type of its own, so that no index can be used
//! for the wrong one.
//!
//! The lists of a body end in `NONE`, which lies past the end of any table. So a step along a list
//! is one `get`.

use crate::model::handle::{Raw, Tag};

macro_rules! indices {
    ($($(#[$meta:meta])* $name:ident;)*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) struct $name(pub u32);

        impl $name {
            /// The end of a list.
            pub const NONE: Self = Self(u32::MAX);

            #[inline(always)]
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline(always)]
            pub const fn index(self) -> usize {
                self.0 as usize
            }

            /// This place and all after it.
            #[inline(always)]
            pub fn onwards(self) -> impl Iterator<Item = Self> + Clone {
                (self.0..).map(Self)
            }
        }

        impl From<u32> for $name {
            #[inline(always)]
            fn from(index: u32) -> Self {
                Self(index)
            }
        }

        impl From<$name> for u32 {
            #[inline(always)]
            fn from(id: $name) -> Self {
                id.0
            }
        }
    )*};
}

indices! {
    /// A row of the instruction table, which is an instruction or a debug record.
    RowId;
    /// An entry of the block table.
    BlockId;
    /// An entry of the operand table, in which each row has a run of slots.
    SlotId;
}

impl RowId {
    /// The row as an operand.
    #[inline(always)]
    pub const fn raw(self) -> Raw {
        Raw::new(Tag::Inst, self.0)
    }
}

impl BlockId {
    /// The block as an operand.
    #[inline(always)]
    pub const fn raw(self) -> Raw {
        Raw::new(Tag::Block, self.0)
    }
}

impl SlotId {
    /// The slot that lies `count` further on.
    #[inline(always)]
    pub const fn after(self, count: usize) -> Self {
        Self::new(self.index() + count)
    }
}

impl Raw {
    /// The row of an operand that is an instruction.
    #[inline(always)]
    pub(crate) const fn row(self) -> RowId {
        RowId(self.payload())
    }

    /// The entry of an operand that is a block.
    #[inline(always)]
    pub(crate) const fn block(self) -> BlockId {
        BlockId(self.payload())
    }
}
