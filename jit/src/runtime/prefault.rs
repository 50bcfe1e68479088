//! An allocator for short-lived processes, which spend a fifth of their time in page faults.

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, SyncSender};

use super::huge_pages::ARENA;

/// A smaller block is not worth a message. A larger one may be meant to stay untouched.
const WORTHWHILE_BYTES: Range<usize> = 256 << 10..64 << 20;
/// The blocks take turns in steps of this size, as their owner fills them side by side. It is a
/// multiple of every page size.
const STEP_BYTES: usize = 128 << 10;

/// The system's allocator, with fewer page faults. Blocks of middling size lie in huge pages. A second thread
/// maps the pages of larger ones before their owner gets to them. The `spirula` command uses it; the library leaves
/// that choice to its host.
pub struct Prefaulting;

// SAFETY: every block goes back to where it came from, which is the arena or `System`, with the caller's own layout.
unsafe impl GlobalAlloc for Prefaulting {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ARENA.allocate(layout).unwrap_or_else(|| {
            // SAFETY: the caller's promises are those that `System` asks for.
            let block = unsafe { System.alloc(layout) };
            offer(block, 0..layout.size());
            block
        })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        unsafe { System.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the size fits a layout.
        let resized = unsafe { Layout::from_size_align_unchecked(size, layout.align()) };
        let moved = match ARENA.units_of(block, layout) {
            // SAFETY: the caller promises that the size is not zero.
            Some(_) => Some(unsafe { self.alloc(resized) }),
            None => ARENA.allocate(resized),
        };
        let Some(moved) = moved else {
            // SAFETY: as in `alloc`.
            let block = unsafe { System.realloc(block, layout, size) };
            // On average, a table that doubles goes on to fill half of its new room.
            offer(block, layout.size()..layout.size().midpoint(size));
            return block;
        };
        if !moved.is_null() {
            // SAFETY: both blocks are live and have this many bytes, and the caller gives up the old one.
            unsafe {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
        }
        moved
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match ARENA.units_of(block, layout) {
            Some(units) => ARENA.release(units),
            // SAFETY: as in `alloc`.
            None => unsafe { System.dealloc(block, layout) },
        }
    }
}

#[inline]
fn offer(block: *mut u8, bytes: Range<usize>) {
    if WORTHWHILE_BYTES.contains(&bytes.len()) && !block.is_null() {
        send(block.addr() + bytes.start..block.addr() + bytes.end);
    }
}

/// What this and the thread allocate is too small to come back here.
#[cold]
fn send(addresses: Range<usize>) {
    static QUEUE: OnceLock<SyncSender<Range<usize>>> = OnceLock::new();
    let queue = QUEUE.get_or_init(|| {
        let (queue, offers) = mpsc::sync_channel(64);
        _ = std::thread::Builder::new().stack_size(STEP_BYTES).spawn(move || map_pages(&offers));
        queue
    });
    // If the thread is behind, or did not start, the owner takes its own faults.
    _ = queue.try_send(addresses.start.next_multiple_of(STEP_BYTES)..addresses.end);
}

fn map_pages(offers: &Receiver<Range<usize>>) {
    let mut pending = VecDeque::with_capacity(64);
    while let Some(rest) = pending.pop_front().or_else(|| offers.recv().ok()) {
        let length = rest.len().min(STEP_BYTES);
        // SAFETY: this changes no byte, so it does no harm if the block has been freed or reused since.
        let status = unsafe { libc::madvise(rest.start as *mut libc::c_void, length, libc::MADV_POPULATE_WRITE) };
        if status == 0 && length < rest.len() {
            pending.push_back(rest.start + length..rest.end);
        }
        pending.extend(offers.try_iter().take(pending.capacity() - pending.len()));
    }
}

#[test]
fn blocks_keep_their_bytes_while_they_are_mapped() {
    let (small, large) = (Layout::new::<[u8; 1 << 20]>(), Layout::new::<[u8; 8 << 20]>());
    // SAFETY: each access is within the block's size at that time, and the block is freed once.
    unsafe {
        let block = Prefaulting.alloc(small);
        block.write_bytes(7, small.size());
        let block = Prefaulting.realloc(block, small, large.size());
        block.add(small.size()).write_bytes(7, large.size() - small.size());
        assert!(std::slice::from_raw_parts(block, large.size()).iter().all(|&byte| byte == 7));
        Prefaulting.dealloc(block, large);
    }
}

#[test]
fn blocks_keep_their_bytes_as_they_grow_into_the_arena_and_out_of_it() {
    let layout = |bytes| Layout::array::<u8>(bytes).unwrap();
    let grow = move |mark: u8| {
        // SAFETY: each access is within the block's size at that time, and the block is freed once.
        unsafe {
            let (mut block, mut bytes) = (Prefaulting.alloc(layout(1000)), 1000);
            for size in [20_000, 300_000, 310_000, 100, 700_000, 50_000, 9_000_000] {
                block.write_bytes(mark, bytes);
                block = Prefaulting.realloc(block, layout(bytes), size);
                assert!(std::slice::from_raw_parts(block, bytes.min(size)).iter().all(|&byte| byte == mark));
                bytes = size;
            }
            Prefaulting.dealloc(block, layout(bytes));
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|mark| _ = scope.spawn(move || (0..20).for_each(|_| grow(mark)))));
}
