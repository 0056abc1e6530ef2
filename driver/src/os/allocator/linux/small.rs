//! Small blocks, on a free list for each thread and size.
//!
//! A thread takes a *slab* from the heap and cuts it into blocks of one size. A list that grows
//! long, or whose thread ends, goes to the [`Pool`], so what one thread frees another can use. When
//! the pool has grown large, the slabs whose blocks are all in it go back to the heap.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{ALIGNMENT, heap};

/// The largest block that goes on a list.
pub(super) const LARGEST: usize = 2 << 10;
/// A slab starts at a multiple of this, so a block's address tells its slab.
const SLAB_ALIGNMENT: usize = 16 << 10;
/// A slab stops short of the next multiple, which leaves the heap room for its own records between
/// two.
const SLAB: Layout = match Layout::from_size_align(SLAB_ALIGNMENT - 4 * ALIGNMENT, SLAB_ALIGNMENT) {
    Ok(layout) => layout,
    Err(_) => panic!("the alignment is a power of two"),
};
/// How many bytes a thread may keep on one list.
const LIST_LIMIT: usize = 2 * SLAB_ALIGNMENT;

/// A size that requests are rounded up to. Sizes rise in steps of 16 bytes up to 128, then in four
/// steps to a doubling.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct SizeClass(usize);

const CLASS_COUNT: usize = SizeClass::of(LARGEST).0 + 1;

impl SizeClass {
    #[inline]
    pub(super) const fn of(size: usize) -> Self {
        // As in a floating-point number, the class is an exponent followed by the two bits below
        // the leading one.
        let units = (size - 1) / ALIGNMENT;
        let exponent = (units | 4).ilog2() - 2;
        Self(exponent as usize * 4 + (units >> exponent))
    }

    const fn size(self) -> usize {
        let exponent = (self.0 / 4).saturating_sub(1);
        ((self.0 - exponent * 4 + 1) << exponent) * ALIGNMENT
    }

    fn blocks_per_slab(self) -> usize {
        (SLAB.size() - size_of::<SlabHeader>()) / self.size()
    }

    fn blocks_per_list(self) -> usize {
        LIST_LIMIT / self.size()
    }
}

/// A free block. Invariant: every block on a list is unused, writable, and in a slab of the list's
/// class.
struct FreeBlock {
    next: *mut FreeBlock,
    /// In the pool, the first block of a list leads to the next list.
    next_list: *mut FreeBlock,
}

/// The start of a slab, which only [`Pool::sweep`] uses.
#[repr(align(16))]
struct SlabHeader {
    /// How many of its blocks the sweep has met. Zero at other times.
    pooled: usize,
    next_empty: *mut SlabHeader,
}

fn slab_of(block: *mut FreeBlock) -> *mut SlabHeader {
    block
        .map_addr(|address| address & !(SLAB_ALIGNMENT - 1))
        .cast()
}

/// A thread's free blocks of one class.
struct FreeList {
    first: Cell<*mut FreeBlock>,
    /// How many more blocks it may take before it goes to the pool.
    room: Cell<usize>,
}

/// Sends the lists of a thread to the pool when that thread ends.
struct FlushOnExit;

thread_local! {
    // The lists have no destructor of their own, so that reaching them takes no check.
    static LISTS: [FreeList; CLASS_COUNT] =
        const { [const { FreeList { first: Cell::new(null_mut()), room: Cell::new(0) } }; CLASS_COUNT] };
    static FLUSH_ON_EXIT: FlushOnExit = const { FlushOnExit };
}

impl Drop for FlushOnExit {
    fn drop(&mut self) {
        LISTS.with(|lists| {
            for (class, list) in lists.iter().enumerate() {
                list.flush(SizeClass(class));
            }
        });
    }
}

/// Sets up [`FlushOnExit`] for this thread. Returns false if it has run already, or is running.
fn will_flush_on_exit() -> bool {
    FLUSH_ON_EXIT.try_with(|_| ()).is_ok()
}

/// This thread's list for a class. Where code is optimised for size, `with` is inlined only if its
/// closure does next to nothing.
#[inline(always)]
fn own_list(class: SizeClass) -> &'static FreeList {
    let lists = LISTS.with(std::ptr::from_ref);
    // SAFETY: the lists have no destructor, so they last as long as the thread. A reference to a
    // `Cell` cannot leave it.
    unsafe { &(*lists)[class.0] }
}

/// A block, or null.
#[inline]
pub(super) fn allocate(class: SizeClass) -> *mut u8 {
    let list = own_list(class);
    let mut block = list.first.get();
    if block.is_null() {
        block = list.refill(class);
    }
    if !block.is_null() {
        // SAFETY: by the invariant of `FreeBlock`.
        list.first.set(unsafe { (*block).next });
        list.room.set(list.room.get() + 1);
    }
    block.cast()
}

/// # Safety
/// The block must come from [`allocate`] with this class, and be no longer in use.
#[inline]
pub(super) unsafe fn free(block: *mut u8, class: SizeClass) {
    let list = own_list(class);
    let block = block.cast::<FreeBlock>();
    // SAFETY: the caller gives the block up.
    unsafe { (*block).next = list.first.replace(block) };
    match list.room.get() {
        0 => list.flush(class),
        room => list.room.set(room - 1),
    }
}

impl FreeList {
    /// The first block of a list from the pool, or else of a new slab; null if memory has run out.
    #[cold]
    fn refill(&self, class: SizeClass) -> *mut FreeBlock {
        will_flush_on_exit();
        let pooled = pool().pop(class);
        if !pooled.is_null() {
            self.room.set(0);
            return pooled;
        }
        self.room
            .set(class.blocks_per_list() - class.blocks_per_slab());
        new_slab(class)
    }

    /// Hands the whole list to the pool. A list starts with no room, so a thread that only frees
    /// comes here too.
    #[cold]
    fn flush(&self, class: SizeClass) {
        self.room.set(if will_flush_on_exit() {
            class.blocks_per_list()
        } else {
            0
        });
        let first = self.first.replace(null_mut());
        if first.is_null() {
            return;
        }
        let mut pool = pool();
        // SAFETY: the list was this thread's, and no longer is.
        unsafe { pool.push(first, class) };
        if pool.list_count >= pool.next_sweep {
            pool.sweep();
        }
    }
}

/// The blocks of a new slab as a list, or null.
fn new_slab(class: SizeClass) -> *mut FreeBlock {
    let slab = heap::allocate(SLAB).cast::<SlabHeader>();
    let mut first = null_mut();
    if slab.is_null() {
        return first;
    }
    // SAFETY: the header and all the blocks lie in the slab, which is this thread's alone.
    unsafe {
        slab.write(SlabHeader {
            pooled: 0,
            next_empty: null_mut(),
        });
        for index in (0..class.blocks_per_slab()).rev() {
            let block = slab
                .add(1)
                .byte_add(index * class.size())
                .cast::<FreeBlock>();
            (*block).next = first;
            first = block;
        }
    }
    first
}

/// The lists that no thread holds.
struct Pool {
    lists: [*mut FreeBlock; CLASS_COUNT],
    list_count: usize,
    /// The count at which to sweep. It is twice what the last sweep left, so sweeping takes linear
    /// time in all.
    next_sweep: usize,
}

// SAFETY: the pool owns all that it points to.
unsafe impl Send for Pool {}

const FEWEST_LISTS_TO_SWEEP: usize = heap::WORTH_RETURNING / LIST_LIMIT;

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> = Mutex::new(Pool {
        lists: [null_mut(); CLASS_COUNT],
        list_count: 0,
        next_sweep: FEWEST_LISTS_TO_SWEEP,
    });
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pool {
    /// # Safety
    /// `first` must start a list of this class that nothing else holds.
    unsafe fn push(&mut self, first: *mut FreeBlock, class: SizeClass) {
        // SAFETY: by the invariant of `FreeBlock`.
        unsafe { (*first).next_list = self.lists[class.0] };
        self.lists[class.0] = first;
        self.list_count += 1;
    }

    /// A list, or null.
    fn pop(&mut self, class: SizeClass) -> *mut FreeBlock {
        let first = self.lists[class.0];
        if !first.is_null() {
            // SAFETY: by the invariant of `FreeBlock`.
            self.lists[class.0] = unsafe { (*first).next_list };
            self.list_count -= 1;
        }
        first
    }

    /// Returns to the heap each slab whose blocks are all in the pool.
    fn sweep(&mut self) {
        for class in (0..CLASS_COUNT).map(SizeClass) {
            let blocks = self.drain_and_count(class);
            // SAFETY: these are all the blocks that were just counted, and an empty slab has none
            // elsewhere.
            unsafe {
                let mut empty = self.refill_from_used_slabs(blocks, class);
                while !empty.is_null() {
                    let next = (*empty).next_empty;
                    heap::free(empty.cast(), SLAB);
                    empty = next;
                }
            }
        }
        self.next_sweep = FEWEST_LISTS_TO_SWEEP.max(2 * self.list_count);
    }

    /// Takes all blocks of a class out as one list, and counts each in the header of its slab.
    fn drain_and_count(&mut self, class: SizeClass) -> *mut FreeBlock {
        let mut all = null_mut();
        while !self.lists[class.0].is_null() {
            let mut block = self.pop(class);
            while !block.is_null() {
                // SAFETY: by the invariant of `FreeBlock`; and headers are touched only under the
                // pool's lock.
                unsafe {
                    (*slab_of(block)).pooled += 1;
                    let next = std::mem::replace(&mut (*block).next, all);
                    all = block;
                    block = next;
                }
            }
        }
        all
    }

    /// Puts back the blocks whose slabs are partly in use, and returns the other slabs as a chain.
    ///
    /// # Safety
    /// `block` must be the list that [`Self::drain_and_count`] has just returned for this class.
    unsafe fn refill_from_used_slabs(
        &mut self,
        mut block: *mut FreeBlock,
        class: SizeClass,
    ) -> *mut SlabHeader {
        const CHAINED: usize = usize::MAX;
        let mut empty = null_mut();
        let mut kept = null_mut();
        let mut kept_count = 0;
        while !block.is_null() {
            // SAFETY: by the invariant of `FreeBlock`; and headers are touched only under the
            // pool's lock.
            unsafe {
                let next = (*block).next;
                let slab = slab_of(block);
                if (*slab).pooled == class.blocks_per_slab() {
                    slab.write(SlabHeader {
                        pooled: CHAINED,
                        next_empty: empty,
                    });
                    empty = slab;
                } else if (*slab).pooled != CHAINED {
                    (*slab).pooled = 0;
                    (*block).next = kept;
                    kept = block;
                    kept_count += 1;
                }
                if kept_count == class.blocks_per_list() || next.is_null() && kept_count > 0 {
                    self.push(kept, class);
                    kept = null_mut();
                    kept_count = 0;
                }
                block = next;
            }
        }
        empty
    }
}

#[test]
fn every_size_gets_the_smallest_class_that_holds_it() {
    for size in 1..=LARGEST {
        let class = SizeClass::of(size);
        assert!(class.size() >= size, "{size}");
        assert!(
            class.0 == 0 || SizeClass(class.0 - 1).size() < size,
            "{size}"
        );
        assert!(class.size().is_multiple_of(ALIGNMENT));
        assert!(class.size() >= size_of::<FreeBlock>());
    }
}
