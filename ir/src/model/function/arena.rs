//! The memory of one function body.
//!
//! This is the only module that touches the `Bump` or a pointer into it. The rest of the crate sees slices and indices.
//! Tables hold `Copy` data only, so nothing needs dropping, and a body is freed in one go.
#![allow(unsafe_code)]

use super::body::{ArgumentData, BlockData, InstData};
use crate::model::handle::Raw;
use bumpalo::Bump;
use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::Mutex;

/// An array inside the `Bump` of the [`Arena`] that holds it.
///
/// Invariant: `start` is aligned and has room for `capacity` items, of which the first `len` are initialised, and no
/// other table overlaps it.
struct Table<T: Copy> {
    start: NonNull<T>,
    len: u32,
    capacity: u32,
}

// SAFETY: a table owns its items as a `Vec` does, and never leaves the arena that owns their memory.
unsafe impl<T: Copy + Send> Send for Table<T> {}
// SAFETY: `&Table` only allows reading the items.
unsafe impl<T: Copy + Sync> Sync for Table<T> {}

impl<T: Copy> Table<T> {
    fn copy_of(bump: &Bump, items: &[T], capacity: usize) -> Self {
        let capacity = capacity.min(i32::MAX as usize);
        assert!(items.len() <= capacity, "a function body is too large");
        let layout = Layout::array::<T>(capacity).expect("the capacity was just bounded");
        let start = bump.alloc_layout(layout).cast::<T>();
        // SAFETY: the allocation is fresh, so it does not overlap `items`, and has room for at least as many.
        unsafe {
            start
                .as_ptr()
                .copy_from_nonoverlapping(items.as_ptr(), items.len())
        };
        Self {
            start,
            len: items.len() as u32,
            capacity: capacity as u32,
        }
    }

    #[inline]
    fn as_slice(&self) -> &[T] {
        // SAFETY: by the invariant. The memory lives as long as the arena, which this borrow keeps alive.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len as usize) }
    }

    #[inline]
    fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: as above, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len as usize) }
    }

    /// Returns the index of the first item, or nothing if there is no room.
    #[inline]
    fn extend(&mut self, items: &[T]) -> Option<u32> {
        let first = self.len;
        (items.len() <= (self.capacity - first) as usize).then_some(())?;
        // SAFETY: there is room, and `items` cannot overlap a table that is borrowed exclusively.
        unsafe {
            self.start
                .as_ptr()
                .add(first as usize)
                .copy_from_nonoverlapping(items.as_ptr(), items.len())
        };
        self.len += items.len() as u32;
        Some(first)
    }
}

/// From this many bytes on, an allocation is a mapping of its own.
const HUGE: usize = 8 << 20;

macro_rules! arena {
    ($($table:ident $mutable:ident $extend:ident: $item:ty, spare $spare:literal and $quarters:literal;)*) => {
        pub(crate) struct Arena {
            /// Only kept alive. The mutex is what makes a `Bump` `Sync`.
            _bump: Mutex<Bump>,
            $($table: Table<$item>,)*
        }

        /// The tables of a body while it is being put together. A parser keeps one and reuses it.
        #[derive(Default)]
        pub(crate) struct Draft {
            $(pub $table: Vec<$item>,)*
        }

        impl Draft {
            pub fn clear(&mut self) {
                $(self.$table.clear();)*
            }
        }

        impl Arena {
            /// One allocation that fits the draft, with a little room for what passes usually add.
            pub fn new(draft: &Draft) -> Self {
                Self::holding($((&draft.$table, draft.$table.len() * $spare / 16)),*)
            }

            /// Each table's items, and how many more it has room for.
            fn holding($(mut $table: (&[$item], usize)),*) -> Self {
                // Room in a huge allocation costs nothing until it is written to, and moving it costs much.
                if 0 $(+ size_of_val($table.0))* > HUGE {
                    $($table.1 += $table.0.len();)*
                }
                let bytes = 0 $(+ ($table.0.len() + $table.1) * size_of::<$item>() + align_of::<$item>())*;
                let bump = Bump::with_capacity(bytes);
                // A bump rounds its size up, and the tables that passes add to share what that leaves.
                let share = (bump.chunk_capacity() - bytes) / 4;
                $($table.1 += share * $quarters / size_of::<$item>();)*
                Self { $($table: Table::copy_of(&bump, $table.0, $table.0.len() + $table.1),)* _bump: Mutex::new(bump) }
            }

            /// Moves to a new allocation, since a bump would keep the room that a table has left. Every table gains
            /// room in proportion to the whole, so that the items that fill it pay for the next move.
            #[cold]
            fn grow(&mut self, wanted: usize) {
                let share = (0 $(+ size_of_val(self.$table()))*) / 32;
                *self = Self::holding($((self.$table(), self.$table().len() / 4 + (wanted + share) / size_of::<$item>() + 8)),*);
            }

            pub fn to_draft(&self) -> Draft {
                Draft { $($table: self.$table().to_vec(),)* }
            }

            $(
                #[inline]
                pub fn $table(&self) -> &[$item] {
                    self.$table.as_slice()
                }

                #[inline]
                #[allow(dead_code, reason = "names are never changed in place")]
                pub fn $mutable(&mut self) -> &mut [$item] {
                    self.$table.as_mut_slice()
                }

                /// Appends the items and returns the index of the first.
                #[inline]
                #[allow(dead_code, reason = "the arguments are only ever replaced together")]
                pub fn $extend(&mut self, items: &[$item]) -> u32 {
                    self.$table.extend(items).unwrap_or_else(|| {
                        self.grow(size_of_val(items));
                        self.$table.extend(items).expect("there is room now")
                    })
                }
            )*
        }
    };
}

// Each table starts with room for so many sixteenths more, and so many quarters of what its bump has left.
arena! {
    instructions instructions_mut add_instructions: InstData, spare 1 and 2;
    operands operands_mut add_operands: Raw, spare 6 and 1;
    blocks blocks_mut add_blocks: BlockData, spare 0 and 0;
    arguments arguments_mut add_arguments: ArgumentData, spare 0 and 0;
    attachments attachments_mut add_attachments: u32, spare 0 and 0;
    names names_mut add_names: u8, spare 4 and 1;
}

#[cfg(test)]
mod tests {
    use super::{Arena, Draft};
    use crate::model::handle::Raw;

    #[test]
    fn tables_keep_their_items_while_they_grow_past_each_other_and_change_threads() {
        let mut arena = Arena::new(&Draft {
            names: vec![7; 3],
            ..Draft::default()
        });
        let mut names = vec![7; 3];
        let mut operands = Vec::new();
        for round in 0..3000u32 {
            let bytes = vec![round as u8; round as usize % 9];
            assert_eq!(arena.add_names(&bytes) as usize, names.len());
            names.extend(bytes);
            arena.add_operands(&[Raw(round)]);
            operands.push(Raw(round));
            arena.operands_mut()[round as usize / 2].0 += 1;
            operands[round as usize / 2].0 += 1;
        }
        let copy = std::thread::spawn(move || Arena::new(&arena.to_draft()))
            .join()
            .unwrap();
        assert_eq!((copy.names(), copy.operands()), (&names[..], &operands[..]));
        assert!(copy.instructions().is_empty());
    }
}
