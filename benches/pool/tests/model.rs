//! Runs the pool's own source under loom, which tries the interleavings and weak orderings of its atomics.

#![allow(dead_code, reason = "only the engine tells helpers from callers")]

#[path = "../../../jit/src/runtime/pool/parts.rs"]
mod parts;
#[path = "../../../jit/src/runtime/pool/workers.rs"]
mod workers;

use loom::cell::UnsafeCell;

use self::parts::Shares;
use self::workers::Workers;

mod sync {
    pub use loom::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
    pub use loom::thread::{self, yield_now as nap};

    pub fn spawn(work: impl FnOnce() + Send + 'static) -> Option<thread::Thread> {
        Some(thread::spawn(work).thread().clone())
    }

    /// Sleeps at once, so that a lost wake-up is a deadlock.
    pub fn poll_until(ready: impl Fn() -> bool, sleep: impl Fn()) {
        while !ready() {
            sleep();
        }
    }
}

/// Plain memory. loom fails any two accesses to it that nothing orders.
#[derive(Default)]
struct Counter(UnsafeCell<usize>);

// SAFETY: that is what the model checks.
unsafe impl Sync for Counter {}

impl Counter {
    fn increment(&self) -> usize {
        // SAFETY: as above.
        self.0.with_mut(|count| unsafe { std::mem::replace(&mut *count, *count + 1) })
    }
}

/// In each round the threads count every unit once, and then the caller does.
fn check(threads: usize, units: usize, rounds: usize, preemptions: usize) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(move || {
        let mut workers = Workers::default();
        let counters: Vec<Counter> = (0..units).map(|_| Counter::default()).collect();
        for round in 0..rounds {
            let shares = Shares::new(units as u64, 1, threads);
            let work = |thread| shares.parts(thread).flatten().for_each(|unit| _ = counters[unit as usize].increment());
            workers.broadcast(shares.helpers(), &work);
            assert!(counters.iter().all(|counter| counter.increment() == 2 * round + 1));
        }
    });
}

#[test]
fn one_worker_serves_one_loop_after_another() {
    check(2, 2, 2, 4);
}

#[test]
fn two_workers_and_the_caller_share_a_loop() {
    check(3, 3, 1, 2);
}
