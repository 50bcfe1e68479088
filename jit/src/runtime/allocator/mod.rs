//! An allocator for short-lived processes, which spend a fifth of their time in page faults.
//!
//! It keeps its blocks in huge pages, of which one fault maps 2 MiB.

mod arena;
mod small;

use std::alloc::{GlobalAlloc, Layout, System};

use self::arena::ARENA;
use self::small::SizeClass;
use crate::data::Block;

/// A block of this size is left to the system's allocator, which grows it without a copy.
const LARGE_BYTES: usize = 4 << 20;
/// Zeroed blocks are mostly the buffers of programs, which never grow.
const LARGE_ZEROED_BYTES: usize = 32 << 20;

/// An allocator with few page faults. Its first 64 MiB are never given back to the system. The `spirula` command uses
/// it; the library leaves that choice to its host.
pub struct Prefaulting;

// SAFETY: a block's address tells whether it came from the arena or from `System`, and it goes back there with the
// layout that it was taken with, or one of the same size class.
unsafe impl GlobalAlloc for Prefaulting {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = match SizeClass::of(layout) {
            Some(class) => class.take(),
            None => (layout.size() < LARGE_BYTES).then(|| ARENA.take(layout)).flatten().map(|(block, _)| block),
        };
        // SAFETY: the caller's promises are those that `System` asks for.
        block.unwrap_or_else(|| in_huge_pages(unsafe { System.alloc(layout) }, layout.size()))
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let block = match SizeClass::of(layout) {
            Some(class) => class.take().map(|block| (block, layout.size())),
            None => (layout.size() < LARGE_ZEROED_BYTES).then(|| ARENA.take(layout)).flatten(),
        };
        // SAFETY: as in `alloc`.
        let Some((block, used_bytes)) = block else { return unsafe { System.alloc_zeroed(layout) } };
        // SAFETY: those bytes are the start of the block.
        unsafe { block.write_bytes(0, used_bytes) };
        block
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !ARENA.holds(block) {
            // SAFETY: as in `alloc`.
            return in_huge_pages(unsafe { System.realloc(block, layout, size) }, size);
        }
        // SAFETY: the caller promises that the size fits a layout.
        let resized = unsafe { Layout::from_size_align_unchecked(size, layout.align()) };
        if SizeClass::of(layout).is_some_and(|class| SizeClass::of(resized) == Some(class)) {
            return block;
        }
        // SAFETY: the size is not zero, both blocks have the bytes that are copied, and the caller gives up the old one.
        unsafe {
            let moved = self.alloc(resized);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match SizeClass::of(layout) {
            // SAFETY: as in `alloc`.
            _ if !ARENA.holds(block) => unsafe { System.dealloc(block, layout) },
            // SAFETY: it was taken from this class, and the caller gives it up.
            Some(class) => unsafe { class.give_back(block) },
            None => ARENA.give_back(block, layout),
        }
    }
}

/// Asks for huge pages for a large block of the system's. The advice covers all of its pages, since a mapping that
/// is split could no longer be grown in place.
#[inline]
fn in_huge_pages(block: *mut u8, bytes: usize) -> *mut u8 {
    if bytes >= LARGE_BYTES && !block.is_null() {
        let into_page = block.addr() % Block::page_bytes();
        // SAFETY: the advice changes no byte.
        unsafe { libc::madvise(block.wrapping_sub(into_page).cast(), into_page + bytes, libc::MADV_HUGEPAGE) };
    }
    block
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(bytes: usize) -> Layout {
        Layout::array::<u8>(bytes).unwrap()
    }

    /// # Safety
    ///
    /// The block must have this many bytes.
    unsafe fn is_filled(block: *mut u8, bytes: usize, mark: u8) -> bool {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(block, bytes) == vec![mark; bytes] }
    }

    #[test]
    fn blocks_keep_their_bytes_as_they_grow_into_the_arena_and_out_of_it() {
        let grow = |mark: u8| {
            // SAFETY: each access is within the block's size at that time, and the block is freed once.
            unsafe {
                let (mut block, mut bytes) = (Prefaulting.alloc(layout(1000)), 1000);
                for size in [1010, 20_000, 300_000, 310_000, 100, 700_000, 50_000, 5_000_000, 9_000_000, 10] {
                    block.write_bytes(mark, bytes);
                    block = Prefaulting.realloc(block, layout(bytes), size);
                    assert!(is_filled(block, bytes.min(size), mark));
                    bytes = size;
                }
                Prefaulting.dealloc(block, layout(bytes));
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|mark| _ = scope.spawn(move || (0..20).for_each(|_| grow(mark)))));
    }

    #[test]
    fn a_zeroed_block_shows_nothing_of_an_earlier_one() {
        for bytes in [1, 100, 100, 30_000, 30_000, 40_000, 90_000, 3_000_000, 6_000_000, 50_000] {
            // SAFETY: each access is within the block, which is freed once.
            unsafe {
                let block = Prefaulting.alloc_zeroed(layout(bytes));
                assert!(is_filled(block, bytes, 0));
                block.write_bytes(7, bytes);
                Prefaulting.dealloc(block, layout(bytes));
            }
        }
    }

    #[test]
    fn blocks_are_aligned_and_apart_even_once_the_arena_is_full() {
        let layouts =
            (0..4000_usize).map(|at| Layout::from_size_align(1 + at * 7919 % 60_000, 1 << (at % 14)).unwrap());
        // SAFETY: no layout is empty.
        let mut blocks: Vec<_> = layouts.map(|layout| (unsafe { Prefaulting.alloc(layout) }, layout)).collect();
        blocks.sort_by_key(|&(block, _)| block);
        assert!(blocks.iter().any(|&(block, _)| !ARENA.holds(block)));
        assert!(blocks.iter().all(|(block, layout)| block.addr().is_multiple_of(layout.align())));
        assert!(blocks.is_sorted_by(|(block, layout), (next, _)| block.addr() + layout.size() <= next.addr()));
        // SAFETY: each is freed once.
        blocks.into_iter().for_each(|(block, layout)| unsafe { Prefaulting.dealloc(block, layout) });
    }
}
