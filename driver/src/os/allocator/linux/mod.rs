//! Blocks cut from huge pages. A block's size decides where it comes from:
//!
//! | Size | Comes from | Goes back to the system |
//! | --- | --- | --- |
//! | Up to 2 KiB | A free list of the thread's, in [`small`] | Through the heap, once its whole slab is free |
//! | Up to 8 MiB | One heap behind a lock, in [`heap`] | Once the heap is more than half empty |
//! | Larger | A mapping of its own | At once |

mod heap;
mod small;
#[cfg(test)]
mod tests;

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;

use small::SizeClass;

/// The alignment of every block. A stricter one is left to the system's allocator.
const ALIGNMENT: usize = 16;
const HUGE_PAGE: usize = 2 << 20;

fn page_size() -> usize {
    // SAFETY: the call only reads a number, which Linux always has.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Zeroed memory in whole huge pages, or null.
fn map(size: usize) -> *mut u8 {
    let size = size.next_multiple_of(HUGE_PAGE);
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let sharing = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new anonymous mapping overlaps nothing, and the advice does not change its
    // contents.
    unsafe {
        let start = libc::mmap(null_mut(), size, access, sharing, -1, 0);
        if start == libc::MAP_FAILED {
            return null_mut();
        }
        libc::madvise(start, size, libc::MADV_HUGEPAGE);
        start.cast()
    }
}

/// Where a block comes from. Its layout alone decides, so it goes back to the same place.
#[derive(PartialEq, Eq)]
enum Origin {
    List(SizeClass),
    Heap,
    /// A mapping of this many bytes.
    Mapping(usize),
    System,
}

impl Origin {
    #[inline]
    fn of(size: usize, alignment: usize) -> Self {
        if alignment > ALIGNMENT {
            Self::System
        } else if size <= small::LARGEST {
            Self::List(SizeClass::of(size))
        } else if size <= heap::LARGEST {
            Self::Heap
        } else {
            Self::Mapping(size.next_multiple_of(HUGE_PAGE))
        }
    }
}

pub(super) struct HugePages;

// SAFETY: a block is at least as large as asked, is aligned as asked, and is on no list while in
// use.
unsafe impl GlobalAlloc for HugePages {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match Origin::of(layout.size(), layout.align()) {
            Origin::List(class) => small::allocate(class),
            Origin::Heap => heap::allocate(layout),
            Origin::Mapping(size) => map(size),
            // SAFETY: the caller's promises are passed on.
            Origin::System => unsafe { System.alloc(layout) },
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let is_zero_already = matches!(
            Origin::of(layout.size(), layout.align()),
            Origin::Mapping(_)
        );
        // SAFETY: the caller's promises are passed on, and only the new block is written to.
        unsafe {
            let block = self.alloc(layout);
            if !block.is_null() && !is_zero_already {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller gives the block up, with the layout that it was made with.
        unsafe {
            match Origin::of(layout.size(), layout.align()) {
                Origin::List(class) => small::free(block, class),
                Origin::Heap => heap::free(block, layout),
                Origin::Mapping(size) => _ = libc::munmap(block.cast(), size),
                Origin::System => System.dealloc(block, layout),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let old = Origin::of(layout.size(), layout.align());
        let new = Origin::of(size, layout.align());
        // SAFETY: as for `dealloc`; and the caller promises that the new size makes a valid layout.
        unsafe {
            match (old, new) {
                (Origin::System, _) => System.realloc(block, layout, size),
                (Origin::List(old), Origin::List(new)) if old == new => block,
                (Origin::Heap, Origin::Heap) if heap::resize_in_place(block, layout, size) => block,
                (Origin::Mapping(old), Origin::Mapping(new)) => {
                    let moved = libc::mremap(block.cast(), old, new, libc::MREMAP_MAYMOVE);
                    if moved == libc::MAP_FAILED {
                        null_mut()
                    } else {
                        moved.cast()
                    }
                }
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}
