//! Divides a range among the threads that work on it.

use std::ops::Range;

use smallvec::SmallVec;

use super::sync::{AtomicU64, Ordering};

/// More parts even out irregular work; fewer cost less to hand out.
const PARTS_PER_THREAD: u64 = 16;

/// A range, with a share for each thread.
pub(super) struct Shares {
    shares: SmallVec<[Share; 4]>,
    part_length: u64,
}

impl Shares {
    /// Covers `0..count` with parts of at least `grain`, for at most `threads` threads.
    pub(super) fn new(count: u64, grain: u64, threads: usize) -> Self {
        let grain = grain.max(1);
        let threads = (threads as u64).min(count / grain).max(1);
        let part_length = if threads == 1 { count } else { grain.max(count / (threads * PARTS_PER_THREAD)) };
        let boundary = |share: u64| (u128::from(count) * u128::from(share) / u128::from(threads)) as u64;
        let shares: SmallVec<[Share; 4]> = (0..threads)
            .map(|share| Share { next: AtomicU64::new(boundary(share)), end: boundary(share + 1) })
            .collect();
        Self { shares, part_length }
    }

    /// How many threads it can keep busy besides the caller.
    pub(super) fn helpers(&self) -> usize {
        self.shares.len() - 1
    }

    /// The parts for the caller, who is 0, or for a helper.
    pub(super) fn parts(&self, home: usize) -> Parts<'_> {
        Parts { shares: &self.shares, part_length: self.part_length, home, unvisited: self.shares.len() }
    }
}

/// The range that one thread starts on. A thread gets the same share of each launch, which keeps
/// its data in that core's cache.
#[repr(align(128))]
struct Share {
    next: AtomicU64,
    end: u64,
}

/// The parts that one thread draws: those of its own share, then what is left of the others.
pub(crate) struct Parts<'a> {
    shares: &'a [Share],
    part_length: u64,
    home: usize,
    unvisited: usize,
}

impl Parts<'_> {
    /// Whether this thread is a worker, which may leave all parts to the caller.
    pub(crate) fn is_helper(&self) -> bool {
        self.home != 0
    }
}

impl Iterator for Parts<'_> {
    type Item = Range<u64>;

    fn next(&mut self) -> Option<Range<u64>> {
        while self.unvisited > 0 {
            let share = &self.shares[(self.home + self.shares.len() - self.unvisited) % self.shares.len()];
            // The last part takes the remainder too, so that none is below the grain.
            let end_of = |start: u64| {
                let is_last = (share.end - start) / 2 < self.part_length;
                if is_last { share.end } else { start + self.part_length }
            };
            let advance = |start| (start < share.end).then(|| end_of(start));
            if let Ok(start) = share.next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance) {
                return Some(start..end_of(start));
            }
            self.unvisited -= 1;
        }
        None
    }
}
