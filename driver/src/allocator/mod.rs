//! The allocator of the `irpipe` binary.
//!
//! A run lasts tens of milliseconds and touches each page of its module for the first time, so with the system's
//! allocator a quarter of it goes on page faults. Huge pages need one fault in place of 512. The allocators that ask for
//! them are written in C, and irpipe builds with Rust alone.

#[cfg(target_os = "linux")]
mod linux;

/// The allocator that the `irpipe` binary runs on, for a driver of your own to do the same.
///
/// On Linux it takes memory in huge pages, and keeps all but very large blocks until the process ends. Elsewhere it is
/// the system's.
///
/// ```no_run
/// #[global_allocator]
/// static ALLOCATOR: irpipe::Allocator = irpipe::Allocator::new();
///
/// fn main() -> std::process::ExitCode {
///     irpipe::main()
/// }
/// ```
#[derive(Debug, Default)]
pub struct Allocator(());

impl Allocator {
    /// The allocator. All share one heap.
    pub const fn new() -> Self {
        Self(())
    }
}

#[cfg(not(target_os = "linux"))]
#[allow(unsafe_code)]
// SAFETY: every call is passed on as it is.
unsafe impl std::alloc::GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: std::alloc::Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { std::alloc::System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: std::alloc::Layout) {
        // SAFETY: as above.
        unsafe { std::alloc::System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: std::alloc::Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        unsafe { std::alloc::System.realloc(block, layout, size) }
    }
}
