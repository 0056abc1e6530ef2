//! The memory of one function body.
//!
//! This is the only module that touches the `Bump` or a pointer into it. The rest of the crate sees
//! slices and indices. Tables hold `Copy` data only, so nothing needs dropping, and a body is freed
//! in one go.
//!
//! ```text
//! Bump: [ instructions, spare | operands, spare | blocks | arguments | attachments | names, spare ]
//! ```
//!
//! A reader fills a [`Draft`], which has a `Vec` for each table, and [`Arena::new`] copies that
//! into one allocation. Edits append to the spare room. When any table is full, all of them move to
//! a larger allocation and the old one is freed, since a bump cannot free one table by itself.
//! Indices stay good across a move, and the borrow checker sees to it that no slice lives across
//! one.
//!
//! The `arena!` macro only repeats code for each table. The sizes are decided in [`TablePlan`].
#![allow(unsafe_code)]

use super::body::{ArgumentData, BlockData, InstData};
use crate::model::handle::Raw;
use bumpalo::Bump;
use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::Mutex;

/// Indices are 32 bits wide, and their top bit is kept free for a tag, as in `Attachments`.
const MAX_ITEMS: usize = i32::MAX as usize;

/// An array inside the `Bump` of the [`Arena`] that holds it.
///
/// Invariant: `start` is aligned and has room for `capacity` items, of which the first `len` are
/// initialised, and no other table overlaps it.
struct Table<T: Copy> {
    start: NonNull<T>,
    len: u32,
    capacity: u32,
}

// SAFETY: a table owns its items as a `Vec` does, and never leaves the arena that owns their
// memory.
unsafe impl<T: Copy + Send> Send for Table<T> {}
// SAFETY: `&Table` only allows reading the items.
unsafe impl<T: Copy + Sync> Sync for Table<T> {}

impl<T: Copy> Table<T> {
    /// A table in `bump` that starts with `items`, and has room for `capacity` in all.
    fn copy_of(bump: &Bump, items: &[T], capacity: usize) -> Self {
        let capacity = capacity.min(MAX_ITEMS);
        assert!(items.len() <= capacity, "a function body is too large");
        let layout = Layout::array::<T>(capacity).expect("the capacity was just bounded");
        let start = bump.alloc_layout(layout).cast::<T>();
        // SAFETY: the allocation is fresh, so it does not overlap `items`, and has room for at
        // least as many.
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
        // SAFETY: by the invariant. The memory lives as long as the arena, which this borrow keeps
        // alive.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len as usize) }
    }

    #[inline]
    fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: as above, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len as usize) }
    }

    /// Appends the items and returns the index of the first, or nothing if there is no room.
    #[inline]
    fn extend(&mut self, items: &[T]) -> Option<u32> {
        let first = self.len;
        if items.len() > (self.capacity - first) as usize {
            return None;
        }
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

/// Above this many bytes an allocation is a mapping of its own, whose pages cost nothing until they
/// are written to. Moving so much is slow, so each table of such a body gets room to double.
const HUGE_BYTES: usize = 8 << 20;

/// In a move, each table gains room for its own length divided by this, so that growth is
/// geometric.
const OWN_GROWTH_DIVISOR: usize = 4;

/// In a move, each table also gains the size of the whole body divided by this. Otherwise a few
/// items in a small table could make a large body move again and again.
const BODY_GROWTH_DIVISOR: usize = 32;

/// The least number of items that a table has room for after a move.
const MIN_GROWTH: usize = 8;

/// A table that is about to be copied into a new `Bump`.
struct TablePlan<'a, T> {
    items: &'a [T],
    /// How many more items it will have room for.
    spare: usize,
}

impl<'a, T: Copy> TablePlan<'a, T> {
    /// For a new body: room for so many sixteenths more than the table holds.
    fn initial(items: &'a [T], spare_sixteenths: usize) -> Self {
        let spare = items.len() * spare_sixteenths / 16;
        Self { items, spare }
    }

    /// For a body that has to move: room in proportion to the table, and `extra_bytes` besides.
    fn grown(items: &'a [T], extra_bytes: usize) -> Self {
        let spare = items.len() / OWN_GROWTH_DIVISOR + extra_bytes / size_of::<T>() + MIN_GROWTH;
        Self { items, spare }
    }

    fn add_spare_bytes(&mut self, bytes: usize) {
        self.spare += bytes / size_of::<T>();
    }

    fn capacity(&self) -> usize {
        self.items.len() + self.spare
    }

    /// What it takes of a `Bump`, with the padding that aligning it may need.
    fn bytes(&self) -> usize {
        self.capacity() * size_of::<T>() + align_of::<T>()
    }

    fn copy_to(&self, bump: &Bump) -> Table<T> {
        Table::copy_of(bump, self.items, self.capacity())
    }
}

/// Defines [`Arena`] and [`Draft`] with a field for each table. A row names the table, which is
/// also the method that reads it, then the methods that change it and append to it, and its type of
/// item.
///
/// The two numbers give spare room to the tables that passes add to:
///
/// - `spare_sixteenths`: in a new body, the table has room for so many sixteenths more than it
///   holds.
/// - `slack_quarters`: a `Bump` rounds its size up, and the table gets so many quarters of that
///   slack. They must not add up to more than four.
macro_rules! arena {
    ($(
        $table:ident, $mutable:ident, $extend:ident: $item:ty,
        spare_sixteenths $spare_sixteenths:literal, slack_quarters $slack_quarters:literal;
    )*) => {
        /// The tables of a body, in one allocation.
        pub(crate) struct Arena {
            /// It owns the tables' memory, and is not used again once they are made. The mutex is
            /// never locked: it is there because a `Bump` alone is not `Sync`.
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
                Self::allocate($(TablePlan::initial(&draft.$table, $spare_sixteenths)),*)
            }

            /// Copies the tables into a new `Bump`. There is a parameter for each, named after it.
            fn allocate($(mut $table: TablePlan<'_, $item>),*) -> Self {
                let used_bytes = 0 $(+ size_of_val($table.items))*;
                if used_bytes > HUGE_BYTES {
                    $($table.spare += $table.items.len();)*
                }
                let planned_bytes = 0 $(+ $table.bytes())*;
                let bump = Bump::with_capacity(planned_bytes);
                let quarter_of_slack = (bump.chunk_capacity() - planned_bytes) / 4;
                $($table.add_spare_bytes(quarter_of_slack * $slack_quarters);)*
                Self {
                    $($table: $table.copy_to(&bump),)*
                    _bump: Mutex::new(bump),
                }
            }

            /// Moves to a new allocation, in which every table has room for `wanted_bytes` more.
            #[cold]
            fn grow(&mut self, wanted_bytes: usize) {
                let used_bytes = 0 $(+ size_of_val(self.$table()))*;
                let extra_bytes = wanted_bytes + used_bytes / BODY_GROWTH_DIVISOR;
                *self = Self::allocate($(TablePlan::grown(self.$table(), extra_bytes)),*);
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

// `body.rs` says what the items mean. A `Raw` is a value without its owner's stamp, `attachments`
// holds runs of metadata numbers, and `names` holds the bytes of local names.
arena! {
    instructions, instructions_mut, add_instructions: InstData, spare_sixteenths 1, slack_quarters 2;
    operands, operands_mut, add_operands: Raw, spare_sixteenths 6, slack_quarters 1;
    blocks, blocks_mut, add_blocks: BlockData, spare_sixteenths 0, slack_quarters 0;
    arguments, arguments_mut, add_arguments: ArgumentData, spare_sixteenths 0, slack_quarters 0;
    attachments, attachments_mut, add_attachments: u32, spare_sixteenths 0, slack_quarters 0;
    names, names_mut, add_names: u8, spare_sixteenths 4, slack_quarters 1;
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
