//! Zeroed, aligned bytes that programs read and write through raw pointers.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::NonNull;

use spirula_ir::{Error, ErrorKind};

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
        #[cfg(target_os = "linux")]
        block.ask_for_huge_pages();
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

    pub(crate) fn page_bytes() -> usize {
        #[cfg(unix)]
        // SAFETY: it only reads a constant of the system.
        return unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        #[cfg(not(unix))]
        4096
    }

    /// The pages that lie wholly within `addresses`.
    pub(crate) fn whole_pages(addresses: Range<usize>) -> Range<usize> {
        let page = Self::page_bytes();
        addresses.start.next_multiple_of(page)..addresses.end / page * page
    }

    /// Gives the whole pages within `addresses` back to the system. They stay valid, and read as before or as zeros.
    ///
    /// # Safety
    ///
    /// The addresses must lie in a live block, and nothing may rely on their contents.
    pub(crate) unsafe fn discard(addresses: Range<usize>) {
        let pages = Self::whole_pages(addresses);
        let start = std::ptr::with_exposed_provenance_mut::<std::ffi::c_void>(pages.start);
        #[cfg(unix)]
        // SAFETY: the caller's promise.
        unsafe {
            libc::madvise(start, pages.len(), libc::MADV_DONTNEED)
        };
        #[cfg(windows)]
        {
            #[link(name = "kernel32")]
            unsafe extern "system" {
                fn DiscardVirtualMemory(start: *mut std::ffi::c_void, bytes: usize) -> u32;
            }
            // SAFETY: the caller's promise.
            unsafe { DiscardVirtualMemory(start, pages.len()) };
        }
    }

    /// Filling a large buffer page by page would spend most of its time in page faults.
    #[cfg(target_os = "linux")]
    fn ask_for_huge_pages(&self) {
        let Range { start, end } = self.addresses();
        let (first, last) = (start.next_multiple_of(HUGE_PAGE), end / HUGE_PAGE * HUGE_PAGE);
        if first < last {
            // SAFETY: the pages lie within this block, and keep their contents.
            unsafe { libc::madvise(self.start.with_addr(first).cast(), last - first, libc::MADV_HUGEPAGE) };
        }
    }
}

#[cold]
pub(crate) fn out_of_memory(bytes: impl std::fmt::Display) -> Error {
    ErrorKind::OutOfMemory.error(format!("out of memory: cannot allocate {bytes} bytes"))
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
