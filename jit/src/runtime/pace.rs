//! Corrects the compiler's estimate of a parallel loop's work by the clock.
//!
//! The estimate counts instructions, and one takes anything from a tenth of a nanosecond to several. For a short loop
//! that decides whether other threads help, or only cost the time of telling them.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// The least work for a part. Handing one to a distant core and waiting for it takes about as long.
const PART_TIME: Duration = Duration::from_micros(2);
/// Corrections are in parts of this.
const UNCHANGED: u64 = 16;
/// A run may meet page faults or lose its core, so a measurement moves the grain only so far.
const MIN_CORRECTION: u64 = UNCHANGED / 2;
const MAX_CORRECTION: u64 = UNCHANGED * 32;
/// One in so many runs is timed. It is a prime, so that loops which take turns all get theirs.
const RUNS_PER_MEASUREMENT: u32 = 13;

/// What one loop's grain is multiplied by.
pub(crate) struct Pace(AtomicU64);

impl Default for Pace {
    fn default() -> Self {
        Pace(AtomicU64::new(UNCHANGED))
    }
}

impl Pace {
    /// The fewest units that are worth a part, given the compiler's estimate of that.
    pub(super) fn grain(&self, estimate: u64) -> u64 {
        (estimate.saturating_mul(self.0.load(Ordering::Relaxed)) / UNCHANGED).max(1)
    }

    /// Starts the clock now and then, for a loop of `count` units that a correction could send either way.
    pub(super) fn start(count: u64, estimate: u64) -> Option<Instant> {
        thread_local!(static RUNS: Cell<u32> = const { Cell::new(0) });
        let parts = count.saturating_mul(UNCHANGED) / estimate.max(1);
        let is_open = (2 * MIN_CORRECTION..2 * MAX_CORRECTION).contains(&parts);
        (is_open && RUNS.replace((RUNS.get() + 1) % RUNS_PER_MEASUREMENT) == 0).then(Instant::now)
    }

    /// Learns that one thread took `time` for so many units.
    pub(super) fn record(&self, units: u64, time: Duration, estimate: u64) {
        let grain = PART_TIME.as_secs_f64() / time.as_secs_f64() * units as f64;
        let correction = (grain / estimate as f64 * UNCHANGED as f64) as u64;
        if units > 0 {
            self.0.store(correction.clamp(MIN_CORRECTION, MAX_CORRECTION), Ordering::Relaxed);
        }
    }
}

#[test]
fn the_grain_follows_the_clock_within_limits() {
    let grain_after = |units, micros| {
        let pace = Pace::default();
        pace.record(units, Duration::from_micros(micros), 100);
        pace.grain(100)
    };
    assert_eq!([grain_after(400, 2), grain_after(400, 8), grain_after(0, 8)], [400, 100, 100]);
    assert_eq!([grain_after(400, 0), grain_after(400, 5000)], [3200, 50]);
}
