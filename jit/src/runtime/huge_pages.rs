//! Memory in huge pages, of which one fault maps 2 MiB.

use std::alloc::Layout;
use std::ops::Range;
use std::ptr;
use std::sync::{Mutex, OnceLock, PoisonError};

const HUGE_PAGE_BYTES: usize = 2 << 20;
/// The arena is never given back, so this bounds what it can waste.
const ARENA_BYTES: usize = 16 << 20;
/// A block takes whole units of this size.
const UNIT_BYTES: usize = 16 << 10;
/// The system's allocator reuses smaller blocks, and grows larger ones without a copy.
const BLOCK_BYTES: Range<usize> = 2 * UNIT_BYTES..2 * HUGE_PAGE_BYTES;
/// A process that needs no block of this size is quicker without a huge page.
const FIRST_BLOCK_BYTES: usize = 256 << 10;
/// No system has smaller pages.
const MAX_ALIGNMENT: usize = 4096;

/// Huge pages that blocks of middling size share, such as the tables of a module.
pub(super) static ARENA: Arena = Arena { start: OnceLock::new(), is_taken: Mutex::new([false; _]) };

pub(super) struct Arena {
    /// Its address, or `None` if the system has no huge pages.
    start: OnceLock<Option<usize>>,
    is_taken: Mutex<[bool; ARENA_BYTES / UNIT_BYTES]>,
}

impl Arena {
    /// A block, if this size belongs here and there is room.
    #[inline]
    pub fn allocate(&self, layout: Layout) -> Option<*mut u8> {
        (BLOCK_BYTES.contains(&layout.size()) && layout.align() <= MAX_ALIGNMENT)
            .then(|| self.first_fit(layout.size()))?
    }

    #[cold]
    fn first_fit(&self, bytes: usize) -> Option<*mut u8> {
        let start =
            (*if bytes >= FIRST_BLOCK_BYTES { self.start.get_or_init(map_arena) } else { self.start.get()? })?;
        let mut is_taken = self.is_taken.lock().unwrap_or_else(PoisonError::into_inner);
        let (units, mut first) = (bytes.div_ceil(UNIT_BYTES), 0);
        while let Some(last_taken) = is_taken.get(first..first + units)?.iter().rposition(|&is_taken| is_taken) {
            first += last_taken + 1;
        }
        is_taken[first..first + units].fill(true);
        Some(ptr::with_exposed_provenance_mut(start + first * UNIT_BYTES))
    }

    /// The units of a block, if it came from here.
    #[inline]
    pub fn units_of(&self, block: *mut u8, layout: Layout) -> Option<Range<usize>> {
        let start = BLOCK_BYTES.contains(&layout.size()).then(|| *self.start.get()?)??;
        let first = block.addr().checked_sub(start).filter(|&offset| offset < ARENA_BYTES)? / UNIT_BYTES;
        Some(first..first + layout.size().div_ceil(UNIT_BYTES))
    }

    #[cold]
    pub fn release(&self, units: Range<usize>) {
        self.is_taken.lock().unwrap_or_else(PoisonError::into_inner)[units].fill(false);
    }
}

fn map_arena() -> Option<usize> {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: this maps fresh memory, which is never unmapped.
    let region = unsafe { libc::mmap(ptr::null_mut(), ARENA_BYTES + HUGE_PAGE_BYTES, access, flags, -1, 0) };
    let start = (region != libc::MAP_FAILED).then(|| region.expose_provenance().next_multiple_of(HUGE_PAGE_BYTES))?;
    // SAFETY: the advice changes no byte.
    (unsafe { libc::madvise(region.with_addr(start), ARENA_BYTES, libc::MADV_HUGEPAGE) } == 0).then_some(start)
}
