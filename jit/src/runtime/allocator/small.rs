//! Small blocks. Each thread cuts them from slabs of the arena, and keeps those that it frees in a list for each size.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr;

use super::arena::ARENA;

/// The least size of a block, and the alignment of all.
const STEP_BYTES: usize = 16;
const MAX_BYTES: usize = 32 << 10;
const SLAB: Layout = Layout::new::<[u8; 4 * MAX_BYTES]>();
/// There are four classes for each doubling of the size, so a block is at most a quarter too large.
const CLASS_COUNT: usize = 4 * (MAX_BYTES / STEP_BYTES).ilog2() as usize - 4;

thread_local! {
    // It has no destructor, so it can be used at any time in the life of a thread.
    static CACHE: Cache = const {
        Cache { freed: [const { Cell::new(ptr::null_mut()) }; _], slab: Cell::new(Some((ptr::null_mut(), 0))) }
    };
}

struct Cache {
    /// The last block of each class that was freed. It holds the address of the one before.
    freed: [Cell<*mut u8>; CLASS_COUNT],
    /// The rest of the current slab, and its size. `None` once the arena has had no room for another.
    slab: Cell<Option<(*mut u8, usize)>>,
}

/// The blocks of one size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct SizeClass {
    index: usize,
    bytes: usize,
}

impl SizeClass {
    /// The class for a layout that is not empty, if it is small.
    #[inline]
    pub fn of(layout: Layout) -> Option<SizeClass> {
        (layout.size() <= MAX_BYTES && layout.align() <= STEP_BYTES).then(|| {
            let last_step = (layout.size() - 1) / STEP_BYTES;
            let dropped_bits = (last_step | 4).ilog2() as usize - 2;
            let leading_bits = last_step >> dropped_bits;
            SizeClass {
                index: 4 * dropped_bits + leading_bits,
                bytes: ((leading_bits + 1) << dropped_bits) * STEP_BYTES,
            }
        })
    }

    /// A block, unless the arena is full.
    #[inline]
    pub fn take(self) -> Option<*mut u8> {
        CACHE.with(|cache| {
            let block = cache.freed[self.index].get();
            if block.is_null() {
                return self.cut(cache);
            }
            // SAFETY: `give_back` wrote an address there, and nothing has used the block since.
            cache.freed[self.index].set(unsafe { block.cast::<*mut u8>().read() });
            Some(block)
        })
    }

    fn cut(self, cache: &Cache) -> Option<*mut u8> {
        let (mut block, mut room) = cache.slab.take()?;
        if room < self.bytes {
            (block, room) = (ARENA.take(SLAB)?.0, SLAB.size());
        }
        cache.slab.set(Some((block.wrapping_add(self.bytes), room - self.bytes)));
        Some(block)
    }

    /// # Safety
    ///
    /// The block must have been taken from this class, on any thread, and not be used again.
    #[inline]
    pub unsafe fn give_back(self, block: *mut u8) {
        // SAFETY: every block has room for an address, and is aligned for one.
        CACHE.with(|cache| unsafe { block.cast::<*mut u8>().write(cache.freed[self.index].replace(block)) });
    }
}
