//! One mapping of huge pages, which is handed out in units by first fit.

use std::alloc::Layout;
use std::ptr;
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::data::HUGE_PAGE;

/// The arena is never given back, so this bounds what it can waste.
const ARENA_BYTES: usize = 64 << 20;
/// A block takes whole units of this size, and is aligned to it.
const UNIT_BYTES: usize = 16 << 10;

pub(super) static ARENA: Arena =
    Arena { start: OnceLock::new(), units: Mutex::new(Units { is_taken: [false; _], first_unused: 0 }) };

pub(super) struct Arena {
    /// Its address, or `None` if the system has no huge pages.
    start: OnceLock<Option<usize>>,
    units: Mutex<Units>,
}

struct Units {
    is_taken: [bool; ARENA_BYTES / UNIT_BYTES],
    /// From here on, no unit has ever been taken.
    first_unused: usize,
}

impl Arena {
    /// A block, if there is room and it fills a unit, with the number of its first bytes that may not be zero.
    #[cold]
    pub fn take(&self, layout: Layout) -> Option<(*mut u8, usize)> {
        let start = self.start.get_or_init(map).filter(|_| (layout.align()..=layout.size()).contains(&UNIT_BYTES))?;
        let mut units = self.units.lock().unwrap_or_else(PoisonError::into_inner);
        let (count, mut first) = (layout.size().div_ceil(UNIT_BYTES), 0);
        while let Some(last_taken) = units.is_taken.get(first..first + count)?.iter().rposition(|&is_taken| is_taken) {
            first += last_taken + 1;
        }
        units.is_taken[first..first + count].fill(true);
        let used_bytes = layout.size().min((units.first_unused - first) * UNIT_BYTES);
        units.first_unused = units.first_unused.max(first + count);
        Some((ptr::with_exposed_provenance_mut(start + first * UNIT_BYTES), used_bytes))
    }

    #[inline]
    pub fn holds(&self, block: *mut u8) -> bool {
        self.offset(block).is_some()
    }

    #[cold]
    pub fn give_back(&self, block: *mut u8, layout: Layout) {
        let Some(first) = self.offset(block).map(|offset| offset / UNIT_BYTES) else { return };
        let mut units = self.units.lock().unwrap_or_else(PoisonError::into_inner);
        units.is_taken[first..first + layout.size().div_ceil(UNIT_BYTES)].fill(false);
    }

    #[inline]
    fn offset(&self, block: *mut u8) -> Option<usize> {
        Some(block.addr().wrapping_sub((*self.start.get()?)?)).filter(|&offset| offset < ARENA_BYTES)
    }
}

fn map() -> Option<usize> {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: this maps fresh memory, which is never unmapped.
    let region = unsafe { libc::mmap(ptr::null_mut(), ARENA_BYTES + HUGE_PAGE, access, flags, -1, 0) };
    let start = (region != libc::MAP_FAILED).then(|| region.expose_provenance().next_multiple_of(HUGE_PAGE))?;
    // SAFETY: the advice changes no byte.
    (unsafe { libc::madvise(region.with_addr(start), ARENA_BYTES, libc::MADV_HUGEPAGE) } == 0).then_some(start)
}
