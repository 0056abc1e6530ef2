//! Blocks cut from huge pages.
//!
//! All threads share one `talc` heap, behind a lock. In front of it, each thread keeps a list of free blocks for each
//! small size. A list that grows long, or whose thread ends, goes to the [`Store`], so what one thread frees another can
//! use. Very large blocks are mappings of their own, and only those go back to the system.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ops::Range;
use std::ptr::{NonNull, null_mut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use talc::DefaultBinning;
use talc::base::Talc;
use talc::source::Manual;

use super::Allocator;

const ALIGNMENT: usize = 16;
const HUGE_PAGE: usize = 2 << 20;
/// The largest block that goes on a list, and the largest that the heap holds.
const SMALL: usize = 2 << 10;
const LARGE: usize = 4 * HUGE_PAGE;
/// How much the heap grows by.
const REGION: usize = 4 * LARGE;
/// How much a thread takes from the heap at a time for a list, and how much a list may hold.
const RUN: usize = 4 << 10;
const HOARD: usize = 16 << 10;

/// Sizes rise in steps of 16 bytes up to 128, and then in four steps to each doubling.
const fn class_of(size: usize) -> usize {
    let last = (size - 1) / ALIGNMENT;
    let shift = (last | 4).ilog2() - 2;
    shift as usize * 4 + (last >> shift)
}

const fn size_of_class(class: usize) -> usize {
    let shift = (class / 4).saturating_sub(1);
    ((class - shift * 4 + 1) << shift) * ALIGNMENT
}

const CLASSES: usize = class_of(SMALL) + 1;

/// A free block. Invariant: every block on a list is unused, writable, and as large as its class says.
struct Free {
    next: *mut Free,
    /// In the store, the first block of a list leads to the next list.
    next_list: *mut Free,
}

struct List {
    first: Cell<*mut Free>,
    /// How many more blocks it may take before it goes to the store.
    room: Cell<usize>,
}

/// What no thread holds.
struct Store {
    lists: [*mut Free; CLASSES],
    heap: Talc<Manual, DefaultBinning>,
    /// The addresses of the newest region that no thread has set out to fault in.
    untouched: Range<usize>,
}

// SAFETY: the store owns all that it points to.
unsafe impl Send for Store {}

/// Gives up the lists of a thread that ends.
struct Departure;

thread_local! {
    static LISTS: [List; CLASSES] =
        const { [const { List { first: Cell::new(null_mut()), room: Cell::new(0) } }; CLASSES] };
    static DEPARTURE: Departure = const { Departure };
}

impl Drop for Departure {
    fn drop(&mut self) {
        LISTS.with(|lists| {
            lists
                .iter()
                .enumerate()
                .for_each(|(class, list)| list.give_up(class))
        });
    }
}

/// On Linux a mutex never allocates.
fn store() -> MutexGuard<'static, Store> {
    static STORE: Mutex<Store> = Mutex::new(Store {
        lists: [null_mut(); CLASSES],
        heap: Talc::new(Manual),
        untouched: 0..0,
    });
    STORE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Zeroed memory in whole huge pages, or null.
fn map(size: usize) -> *mut u8 {
    let size = size.next_multiple_of(HUGE_PAGE);
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a new anonymous mapping overlaps nothing, and the advice does not change its contents.
    unsafe {
        let start = libc::mmap(
            null_mut(),
            size,
            access,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
            -1,
            0,
        );
        if start == libc::MAP_FAILED {
            return null_mut();
        }
        libc::madvise(start, size, libc::MADV_HUGEPAGE);
        start.cast()
    }
}

/// A block of the heap, or null. The size must be from 1 to [`LARGE`].
#[inline(never)]
fn cut(layout: Layout) -> *mut u8 {
    let mut store = store();
    // SAFETY: the size is not zero, and a new region is the heap's alone.
    let block = unsafe {
        store.heap.try_allocate(layout).or_else(|| {
            let region = NonNull::new(map(REGION))?.as_ptr();
            store.heap.claim(region, REGION)?;
            store.untouched = region.addr()..region.addr() + REGION;
            store.heap.try_allocate(layout)
        })
    };
    let block = block.map_or(null_mut(), NonNull::as_ptr);
    // Clearing a huge page stops every thread that needs it. So the first to come near one clears it, while the others
    // go on in the page before.
    let ahead = block.addr() + layout.size() + HUGE_PAGE / 2;
    if store.untouched.contains(&ahead) {
        let page = ahead / HUGE_PAGE * HUGE_PAGE;
        store.untouched.start = page + HUGE_PAGE;
        drop(store);
        // SAFETY: the advice changes no contents. Before Linux 5.14 it fails, which does no harm.
        unsafe { libc::madvise(block.with_addr(page).cast(), 1, libc::MADV_POPULATE_WRITE) };
    }
    block
}

impl List {
    #[inline]
    fn take(&self, class: usize) -> *mut u8 {
        let block = if self.first.get().is_null() {
            self.refill(class)
        } else {
            self.first.get()
        };
        if !block.is_null() {
            // SAFETY: by the invariant of `Free`.
            self.first.set(unsafe { (*block).next });
            self.room.set(self.room.get() + 1);
        }
        block.cast()
    }

    /// # Safety
    /// The block must be of this list's class, and no longer in use.
    #[inline]
    unsafe fn put(&self, block: *mut Free, class: usize) {
        if self.room.get() == 0 {
            self.give_up(class);
        }
        // SAFETY: the caller gives the block up.
        unsafe { (*block).next = self.first.replace(block) };
        self.room.set(self.room.get() - 1);
    }

    /// A list from the store, or else one of new blocks; null if memory has run out.
    #[cold]
    fn refill(&self, class: usize) -> *mut Free {
        _ = DEPARTURE.try_with(|_| ());
        let mut store = store();
        let stored = store.lists[class];
        if !stored.is_null() {
            // SAFETY: by the invariant of `Free`.
            store.lists[class] = unsafe { (*stored).next_list };
            self.room.set(0);
            return stored;
        }
        drop(store);
        let size = size_of_class(class);
        let count = RUN / size;
        let Some(run) = Layout::from_size_align(size * count, ALIGNMENT)
            .ok()
            .map(cut)
            .filter(|run| !run.is_null())
        else {
            return null_mut();
        };
        self.room.set(HOARD.div_ceil(size) - count);
        (0..count).rev().fold(null_mut(), |next, at| {
            let block = run.wrapping_add(at * size).cast::<Free>();
            // SAFETY: the block lies in the run, which was just cut off for this thread.
            unsafe { (*block).next = next };
            block
        })
    }

    #[cold]
    fn give_up(&self, class: usize) {
        self.room.set(HOARD.div_ceil(size_of_class(class)));
        let first = self.first.replace(null_mut());
        if !first.is_null() {
            // SAFETY: by the invariant of `Free`.
            unsafe { (*first).next_list = std::mem::replace(&mut store().lists[class], first) };
        }
    }
}

/// Where a block comes from. Its layout alone decides, so it goes back to the same place.
#[derive(PartialEq, Eq)]
enum Home {
    Class(usize),
    Heap,
    /// A mapping of this many bytes.
    Mapping(usize),
    System,
}

#[inline]
fn home(size: usize, alignment: usize) -> Home {
    match size {
        _ if alignment > ALIGNMENT => Home::System,
        ..=SMALL => Home::Class(class_of(size)),
        _ if size <= LARGE => Home::Heap,
        _ => Home::Mapping(size.next_multiple_of(HUGE_PAGE)),
    }
}

// SAFETY: a block is at least as large as asked, is aligned as asked, and is on no list while in use.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match home(layout.size(), layout.align()) {
            Home::Class(class) => LISTS.with(|lists| lists[class].take(class)),
            Home::Heap => cut(layout),
            Home::Mapping(size) => map(size),
            // SAFETY: the caller's promises are passed on.
            Home::System => unsafe { System.alloc(layout) },
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on, and only the new block is written to.
        unsafe {
            let block = self.alloc(layout);
            if !block.is_null() && !matches!(home(layout.size(), layout.align()), Home::Mapping(_))
            {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller gives the block up, with the layout that it was made with.
        unsafe {
            match home(layout.size(), layout.align()) {
                Home::Class(class) => LISTS.with(|lists| lists[class].put(block.cast(), class)),
                Home::Heap => store().heap.deallocate(block, layout),
                Home::Mapping(size) => _ = libc::munmap(block.cast(), size),
                Home::System => System.dealloc(block, layout),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as for `dealloc`; and the caller promises that the new size makes a valid layout.
        unsafe {
            match (
                home(layout.size(), layout.align()),
                home(size, layout.align()),
            ) {
                (Home::System, _) => System.realloc(block, layout, size),
                (Home::Heap, Home::Heap)
                    if store().heap.try_realloc_in_place(block, layout, size) =>
                {
                    block
                }
                (old, new) if old == new && old != Home::Heap => block,
                (Home::Mapping(old), Home::Mapping(new)) => {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_gets_the_smallest_class_that_holds_it() {
        for size in 1..=SMALL {
            let class = class_of(size);
            assert!(
                size_of_class(class) >= size && (class == 0 || size_of_class(class - 1) < size),
                "{size}"
            );
            assert!(
                size_of_class(class).is_multiple_of(ALIGNMENT)
                    && size_of_class(class) >= size_of::<Free>()
            );
        }
    }

    /// A block that holds one byte throughout.
    struct Filled(*mut u8, Layout, u8);

    // SAFETY: it owns its block.
    unsafe impl Send for Filled {}

    impl Filled {
        fn new(size: usize, alignment: usize, byte: u8) -> Self {
            let layout = Layout::from_size_align(size, alignment).unwrap();
            // SAFETY: the size is not zero.
            Self(unsafe { Allocator::new().alloc_zeroed(layout) }, layout, 0).resized(size, byte)
        }

        fn resized(mut self, size: usize, byte: u8) -> Self {
            let kept = size.min(self.1.size());
            // SAFETY: the block has this layout, and the new size is not zero.
            self.0 = unsafe { Allocator::new().realloc(self.0, self.1, size) };
            self.1 = Layout::from_size_align(size, self.1.align()).unwrap();
            self.check(kept);
            // SAFETY: the block has this size.
            unsafe { self.0.write_bytes(byte, size) };
            self.2 = byte;
            self
        }

        fn check(&self, size: usize) {
            assert!(!self.0.is_null() && self.0.addr().is_multiple_of(self.1.align()));
            // SAFETY: this much has been written.
            assert!(unsafe { std::slice::from_raw_parts(self.0, size) } == vec![self.2; size]);
        }
    }

    impl Drop for Filled {
        fn drop(&mut self) {
            self.check(self.1.size());
            // SAFETY: the block has this layout.
            unsafe { Allocator::new().dealloc(self.0, self.1) };
        }
    }

    #[test]
    fn blocks_keep_their_bytes_while_they_grow_shrink_and_change_threads() {
        let shared = Mutex::new(Vec::from_iter((0..200).map(|_| Filled::new(1, 1, 1))));
        let work = |seed: u64| {
            let mut random = fastrand::Rng::with_seed(seed);
            for round in 0..3000 {
                let bits = random.u32(..if round % 50 == 0 { 25 } else { 13 });
                let size = random.usize(1..=1 << bits);
                let byte = random.u8(..);
                let old = shared.lock().unwrap().swap_remove(random.usize(..190));
                let alignment = 1 << random.u32(..8);
                let new = if random.bool() {
                    old.resized(size, byte)
                } else {
                    Filled::new(size, alignment, byte)
                };
                shared.lock().unwrap().push(new);
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|seed| _ = scope.spawn(move || work(seed))));
    }

    #[test]
    fn what_other_threads_free_is_used_again() {
        let make = || Vec::from_iter((0..500).map(|_| Filled::new(2000, 8, 1)));
        let mut addresses = std::collections::HashSet::new();
        for _ in 0..40 {
            let blocks = std::thread::spawn(make).join().unwrap();
            addresses.extend(blocks.iter().map(|block| block.0));
            // A thread that frees much and allocates a little must not end up holding everything.
            blocks
                .into_iter()
                .for_each(|block| drop((block, Filled::new(2000, 8, 2), Filled::new(2000, 8, 3))));
        }
        assert!(
            addresses.len() < 600,
            "500 blocks at a time took {} places",
            addresses.len()
        );
    }
}
