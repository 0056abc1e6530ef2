use std::alloc::{GlobalAlloc, Layout};
use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Allocator;

/// A block that holds one byte throughout.
struct Filled {
    start: *mut u8,
    layout: Layout,
    byte: u8,
}

// SAFETY: it owns its block.
unsafe impl Send for Filled {}

impl Filled {
    fn new(size: usize, alignment: usize, byte: u8) -> Self {
        let layout = Layout::from_size_align(size, alignment).unwrap();
        // SAFETY: the size is not zero.
        let start = unsafe { Allocator::new().alloc_zeroed(layout) };
        Self {
            start,
            layout,
            byte: 0,
        }
        .resized(size, byte)
    }

    fn resized(mut self, size: usize, byte: u8) -> Self {
        let kept = size.min(self.layout.size());
        // SAFETY: the block has this layout, and the new size is not zero.
        self.start = unsafe { Allocator::new().realloc(self.start, self.layout, size) };
        self.layout = Layout::from_size_align(size, self.layout.align()).unwrap();
        self.check(kept);
        // SAFETY: the block has this size.
        unsafe { self.start.write_bytes(byte, size) };
        self.byte = byte;
        self
    }

    fn check(&self, size: usize) {
        assert!(!self.start.is_null() && self.start.addr().is_multiple_of(self.layout.align()));
        // SAFETY: this much has been written.
        assert!(unsafe { std::slice::from_raw_parts(self.start, size) } == vec![self.byte; size]);
    }
}

impl Drop for Filled {
    fn drop(&mut self) {
        self.check(self.layout.size());
        // SAFETY: the block has this layout.
        unsafe { Allocator::new().dealloc(self.start, self.layout) };
    }
}

/// The tests share one heap, and some of them count what it does.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
fn blocks_keep_their_bytes_while_they_grow_shrink_and_change_threads() {
    let _turn = alone();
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
    let _turn = alone();
    let make = || Vec::from_iter((0..500).map(|_| Filled::new(2000, 8, 1)));
    let mut addresses = HashSet::new();
    for _ in 0..40 {
        let blocks = std::thread::spawn(make).join().unwrap();
        addresses.extend(blocks.iter().map(|block| block.start));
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

#[test]
fn a_thread_that_only_frees_keeps_nothing() {
    let _turn = alone();
    let mut addresses = HashSet::new();
    for _ in 0..300 {
        let blocks = Vec::from_iter((0..8).map(|_| Filled::new(900, 8, 1)));
        addresses.extend(blocks.iter().map(|block| block.start));
        std::thread::spawn(move || drop(blocks)).join().unwrap();
    }
    assert!(
        addresses.len() < 200,
        "8 blocks at a time took {} places",
        addresses.len()
    );
}

fn is_resident(address: *mut u8) -> bool {
    let page = address.map_addr(|address| address & !(super::page_size() - 1));
    let mut state = 0;
    // SAFETY: the call only writes one byte for the one page.
    unsafe { libc::mincore(page.cast(), 1, &mut state) == 0 && state & 1 == 1 }
}

#[test]
fn memory_that_was_freed_goes_back_to_the_system() {
    const TOTAL: usize = 256 << 20;
    let _turn = alone();
    for size in [1000, 100_000] {
        let blocks = Vec::from_iter((0..TOTAL / size).map(|_| Filled::new(size, 8, 1)));
        let addresses = Vec::from_iter(blocks.iter().map(|block| block.start));
        drop(blocks);
        let kept = addresses
            .iter()
            .filter(|&&address| is_resident(address))
            .count();
        assert!(
            kept < addresses.len() / 2,
            "{kept} of {} blocks of {size} bytes",
            addresses.len()
        );
    }
}
