//! Zeroed, aligned bytes that programs read and write through raw pointers.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::NonNull;

/// Every block starts a cache line, so that aligned rows never straddle one.
pub(crate) const MIN_ALIGNMENT: usize = 64;
pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// An owned allocation. No Rust reference to its bytes is kept.
pub(crate) struct Block {
    allocation: NonNull<u8>,
    layout: Layout,
    start: *mut u8,
    bytes: usize,
}

// SAFETY: a block owns its allocation, and gives out only raw pointers to it.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    /// Gives `None` if the system has no such memory.
    pub(crate) fn zeroed(bytes: usize, alignment: usize) -> Option<Self> {
        let alignment = alignment.max(MIN_ALIGNMENT).checked_next_power_of_two()?;
        let stagger = stagger(bytes).next_multiple_of(alignment);
        // Aligning by hand lets the allocator return fresh pages without touching them.
        let padded = bytes.checked_add(alignment)?.checked_add(stagger)?;
        let layout = Layout::from_size_align(padded, 1).ok()?;
        // SAFETY: the layout has at least `alignment` bytes, so it is not empty.
        let allocation = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        let address = allocation.as_ptr().expose_provenance();
        let start = allocation.as_ptr().wrapping_add(address.next_multiple_of(alignment) - address + stagger);
        let block = Self { allocation, layout, start, bytes };
        block.advise(Advice::HugePages);
        Some(block)
    }

    pub(crate) fn addresses(&self) -> Range<usize> {
        self.start.addr()..self.start.addr() + self.bytes
    }

    /// The bytes at addresses that a program gave.
    ///
    /// # Safety
    ///
    /// They must lie in one live allocation, which nothing else uses while the slice does.
    pub(crate) unsafe fn bytes_at<'a>(addresses: Range<usize>) -> &'a mut [u8] {
        if addresses.is_empty() {
            return &mut [];
        }
        // SAFETY: the caller's promise.
        unsafe {
            std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(addresses.start), addresses.len())
        }
    }

    /// As [`Self::bytes_at`], for memory that may be read-only or shared.
    ///
    /// # Safety
    ///
    /// The bytes must lie in one live allocation, and not change while the slice is in use.
    pub(crate) unsafe fn shared_bytes_at<'a>(addresses: Range<usize>) -> &'a [u8] {
        if addresses.is_empty() {
            return &[];
        }
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(addresses.start), addresses.len()) }
    }

    /// Gives most of a large block's memory back to the system. Its addresses stay valid.
    pub(crate) fn discard_contents(&self) {
        self.advise(Advice::Discard);
    }

    /// Applies to the whole huge pages within the block.
    #[cfg(target_os = "linux")]
    fn advise(&self, advice: Advice) {
        let Range { start, end } = self.addresses();
        let (first, last) = (start.next_multiple_of(HUGE_PAGE), end / HUGE_PAGE * HUGE_PAGE);
        let advice = match advice {
            Advice::HugePages => libc::MADV_HUGEPAGE,
            Advice::Discard => libc::MADV_DONTNEED,
        };
        if first < last {
            // SAFETY: the pages lie within this block, and at worst read as zeros afterwards.
            unsafe { libc::madvise(self.start.with_addr(first).cast(), last - first, advice) };
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn advise(&self, _: Advice) {}
}

enum Advice {
    /// Filling a large buffer page by page would spend most of its time in page faults.
    HugePages,
    Discard,
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `zeroed` made this allocation with this layout.
        unsafe { alloc::dealloc(self.allocation.as_ptr(), self.layout) };
    }
}

/// Large allocations all begin at the same place in a page, where a loop over several of them
/// would keep hitting the same cache sets. This moves each to another place.
fn stagger(bytes: usize) -> usize {
    use std::sync::atomic::{AtomicUsize, Ordering};
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    if bytes < 64 << 10 { 0 } else { COUNT.fetch_add(1, Ordering::Relaxed) % 64 * 23 % 64 * 64 }
}
