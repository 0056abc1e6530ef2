//! The one `talc` heap that all threads share, for blocks of middling size and for the slabs of
//! small ones.

use std::alloc::Layout;
use std::ops::Range;
use std::ptr::{NonNull, null_mut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use talc::DefaultBinning;
use talc::base::Talc;
use talc::source::Manual;

use super::{ALIGNMENT, HUGE_PAGE, map};

/// The largest block that the heap holds.
pub(super) const LARGEST: usize = 4 * HUGE_PAGE;
/// How much the heap grows by.
const REGION: usize = 4 * LARGEST;
/// Less free memory than this is not worth giving back, as it would soon be faulted in again.
pub(super) const WORTH_RETURNING: usize = 32 << 20;

struct Heap {
    talc: Talc<Manual, DefaultBinning>,
    /// The addresses of the newest region that no thread has set out to fault in.
    untouched: Range<usize>,
    /// The bytes that are allocated now, and the most that were since memory was last given back.
    used: usize,
    peak: usize,
}

// SAFETY: the heap owns all that it points to.
unsafe impl Send for Heap {}

/// On Linux a mutex never allocates.
fn heap() -> MutexGuard<'static, Heap> {
    static HEAP: Mutex<Heap> = Mutex::new(Heap {
        talc: Talc::new(Manual),
        untouched: 0..0,
        used: 0,
        peak: 0,
    });
    HEAP.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A block, or null. The size must be from 1 to [`LARGEST`].
#[inline(never)]
pub(super) fn allocate(layout: Layout) -> *mut u8 {
    let mut heap = heap();
    let Some(block) = heap.allocate(layout) else {
        return null_mut();
    };
    // Clearing a huge page stops every thread that needs it. So the first to come near one clears
    // it, while the others go on in the page before.
    let ahead = block.addr() + layout.size() + HUGE_PAGE / 8;
    if heap.untouched.contains(&ahead) {
        let page = ahead / HUGE_PAGE * HUGE_PAGE;
        heap.untouched.start = page + HUGE_PAGE;
        drop(heap);
        // SAFETY: the advice changes no contents. Before Linux 5.14 it fails, which does no harm.
        unsafe { libc::madvise(block.with_addr(page).cast(), 1, libc::MADV_POPULATE_WRITE) };
    }
    block
}

/// # Safety
/// The block must come from [`allocate`] with this layout, and be no longer in use.
#[inline(never)]
pub(super) unsafe fn free(block: *mut u8, layout: Layout) {
    let mut heap = heap();
    // SAFETY: the caller's promise.
    unsafe { heap.talc.deallocate(block, layout) };
    heap.used -= layout.size();
    let idle = heap.peak - heap.used;
    if idle >= WORTH_RETURNING && idle > heap.used {
        heap.return_free_pages();
    }
}

/// Returns whether the block now has this size.
///
/// # Safety
/// The block must come from [`allocate`] with this layout, and the size must not be zero.
pub(super) unsafe fn resize_in_place(block: *mut u8, layout: Layout, size: usize) -> bool {
    let mut heap = heap();
    // SAFETY: the caller's promise.
    let is_resized = unsafe { heap.talc.try_realloc_in_place(block, layout, size) };
    if is_resized {
        heap.used -= layout.size();
        heap.count_use(size);
    }
    is_resized
}

impl Heap {
    fn count_use(&mut self, size: usize) {
        self.used += size;
        self.peak = self.peak.max(self.used);
    }

    fn allocate(&mut self, layout: Layout) -> Option<*mut u8> {
        // SAFETY: the size is not zero, and a new region is the heap's alone.
        let block = unsafe {
            self.talc.try_allocate(layout).or_else(|| {
                let region = NonNull::new(map(REGION))?.as_ptr();
                self.talc.claim(region, REGION)?;
                self.untouched = region.addr()..region.addr() + REGION;
                self.talc.try_allocate(layout)
            })
        }?;
        self.count_use(layout.size());
        Some(block.as_ptr())
    }

    /// Gives the pages of all large gaps back to the system.
    ///
    /// `talc` does not list its gaps, so this fills them with blocks, discards the pages inside
    /// each, and frees them.
    #[cold]
    fn return_free_pages(&mut self) {
        const FILLER: Layout = match Layout::from_size_align(HUGE_PAGE / 2, ALIGNMENT) {
            Ok(layout) => layout,
            Err(_) => panic!("the alignment is a power of two"),
        };
        let page = super::page_size();
        // The first word of each filler points to the one before.
        let mut last: *mut u8 = null_mut();
        // SAFETY: each filler is this function's alone from when it is allocated until it is freed.
        unsafe {
            while let Some(filler) = self.talc.try_allocate(FILLER) {
                filler.cast::<*mut u8>().write(last);
                last = filler.as_ptr();
            }
            while !last.is_null() {
                let previous = last.cast::<*mut u8>().read();
                let start = last.addr().next_multiple_of(page);
                let end = (last.addr() + FILLER.size()) / page * page;
                libc::madvise(
                    last.with_addr(start).cast(),
                    end - start,
                    libc::MADV_DONTNEED,
                );
                self.talc.deallocate(last, FILLER);
                last = previous;
            }
        }
        self.peak = self.used;
    }
}
