//! An allocator for programs that compile large modules.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;

const LARGE_PAGE_BYTES: usize = 2 << 20;
/// The least alignment of a mapping.
const PAGE_BYTES: usize = 4096;

/// The system's allocator, but that blocks of a megabyte or more get Linux's transparent huge pages.
///
/// A module is a few large tables, and faulting them in 4 KiB at a time is a fifth of the time that
/// it takes to compile. The `spirula` command sets this as its `#[global_allocator]`; the library
/// never does.
#[derive(Clone, Copy, Debug, Default)]
pub struct LargePages;

/// The length of a block's own mapping, if it gets one.
fn mapped_bytes(size: usize, align: usize) -> Option<usize> {
    (size >= LARGE_PAGE_BYTES / 2 && align <= PAGE_BYTES).then(|| size.next_multiple_of(LARGE_PAGE_BYTES))
}

fn or_null(address: *mut libc::c_void) -> *mut u8 {
    if address == libc::MAP_FAILED { null_mut() } else { address.cast() }
}

fn map_zeroed(bytes: usize) -> *mut u8 {
    // SAFETY: a new anonymous mapping touches no other memory, and the advice changes no contents.
    unsafe {
        let address = libc::mmap(
            null_mut(),
            bytes,
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
            -1,
            0,
        );
        if address != libc::MAP_FAILED {
            libc::madvise(address, bytes, libc::MADV_HUGEPAGE);
        }
        or_null(address)
    }
}

// SAFETY: a block's layout alone says whether it is a mapping of its own or the system's, so each is
// grown and freed by what made it. A mapping is long and aligned enough for its layout.
unsafe impl GlobalAlloc for LargePages {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        mapped_bytes(layout.size(), layout.align()).map_or_else(|| unsafe { System.alloc(layout) }, map_zeroed)
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        mapped_bytes(layout.size(), layout.align()).map_or_else(|| unsafe { System.alloc_zeroed(layout) }, map_zeroed)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller promises that the block was allocated here with this layout.
        unsafe {
            match mapped_bytes(layout.size(), layout.align()) {
                Some(bytes) => _ = libc::munmap(block.cast(), bytes),
                None => System.dealloc(block, layout),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the block was allocated here with this layout, and that
        // `size` makes a valid one. A new block is apart from the old, and both hold the bytes copied.
        unsafe {
            match (mapped_bytes(layout.size(), layout.align()), mapped_bytes(size, layout.align())) {
                (None, None) => System.realloc(block, layout, size),
                (Some(old), Some(new)) => or_null(libc::mremap(block.cast(), old, new, libc::MREMAP_MAYMOVE)),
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
