//! The threads that share parallel work with a calling thread.
//!
//! Work is offered, never handed over: the caller starts on it at once, and withdraws each offer
//! that is still untaken when it runs out. So a sleeping or descheduled worker delays nobody.

use std::any::Any;
use std::num::NonZero;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, TryLockError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::lock;

/// How long a thread polls before it sleeps. Launches tend to come in bursts, and a wake-up costs
/// more than a small launch.
const POLLING_TIME: Duration = Duration::from_micros(200);
const WORKER_STACK_BYTES: usize = 8 << 20;
/// More parts even out irregular work; fewer cost less to hand out.
const PARTS_PER_THREAD: u64 = 16;

/// Started on demand. Whoever holds the lock has all of them.
static WORKERS: Mutex<Vec<Worker>> = Mutex::new(Vec::new());

/// The number of threads that the machine gives this process.
pub(crate) fn available_threads() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    *COUNT
}

/// Covers `0..count` with parts of at least `grain`, on at most `threads` threads.
///
/// `work` runs once on each thread that joins in, and draws parts until none is left.
pub(crate) fn spread(count: u64, grain: u64, threads: usize, work: impl Fn(Parts) + Sync) {
    let grain = grain.max(1);
    let threads = (threads as u64).min(count / grain).max(1);
    let part_length = if threads == 1 { count } else { grain.max(count / (threads * PARTS_PER_THREAD)) };
    let boundary = |share: u64| (u128::from(count) * u128::from(share) / u128::from(threads)) as u64;
    let shares: SmallVec<[Share; 4]> =
        (0..threads).map(|share| Share { next: AtomicU64::new(boundary(share)), end: boundary(share + 1) }).collect();
    broadcast(shares.len() - 1, &|home| {
        work(Parts { shares: &shares, part_length, home, unvisited: shares.len() });
    });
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

/// Calls `work(0)`, and offers `work(n)` to the n-th of `helpers` workers.
///
/// While the workers serve another caller, or an outer loop of this one, only `work(0)` runs.
fn broadcast(helpers: usize, work: &(dyn Fn(usize) + Sync)) {
    if helpers == 0 {
        return work(0);
    }
    let mut workers = match WORKERS.try_lock() {
        Ok(workers) => workers,
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => return work(0),
    };
    while workers.len() < helpers
        && let Some(worker) = Worker::start(workers.len() + 1)
    {
        workers.push(worker);
    }

    let task = Task { work, panic: Mutex::new(None) };
    let invited = &workers[..helpers.min(workers.len())];
    let offer = ptr::from_ref(&task).cast::<()>().cast_mut();
    for worker in invited {
        worker.mailbox.0.store(offer, Ordering::Release);
        worker.thread.unpark();
    }
    task.run(0);
    for worker in invited {
        worker.mailbox.withdraw(offer);
    }
    if let Some(payload) = lock(&task.panic).take() {
        panic::resume_unwind(payload);
    }
}

struct Task<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Task<'_> {
    /// Never unwinds: the task must outlive every worker's use of it.
    fn run(&self, participant: usize) {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| (self.work)(participant))) {
            *lock(&self.panic) = Some(payload);
        }
    }
}

struct Worker {
    mailbox: Arc<Mailbox>,
    thread: Thread,
}

impl Worker {
    /// Gives `None` if the system refuses another thread; the work is then shared among fewer.
    fn start(participant: usize) -> Option<Self> {
        let mailbox = Arc::new(Mailbox(AtomicPtr::new(EMPTY)));
        let own = Arc::clone(&mailbox);
        let builder = thread::Builder::new().name("spirula".into()).stack_size(WORKER_STACK_BYTES);
        let handle = builder.spawn(move || own.serve(participant)).ok()?;
        Some(Self { mailbox, thread: handle.thread().clone() })
    }
}

/// Holds [`EMPTY`], [`TAKEN`], or the address of a [`Task`] on offer.
#[repr(align(128))]
struct Mailbox(AtomicPtr<()>);

const EMPTY: *mut () = ptr::null_mut();
const TAKEN: *mut () = ptr::without_provenance_mut(1);

impl Mailbox {
    fn serve(&self, participant: usize) -> ! {
        loop {
            poll_until(|| self.0.load(Ordering::Relaxed) != EMPTY, thread::park);
            let take = |offer| (offer != EMPTY).then_some(TAKEN);
            if let Ok(offer) = self.0.fetch_update(Ordering::Acquire, Ordering::Relaxed, take) {
                // SAFETY: only `broadcast` makes offers, and it keeps its task alive until
                // `withdraw` has seen this mailbox empty again.
                unsafe { &*offer.cast::<Task>() }.run(participant);
                self.0.store(EMPTY, Ordering::Release);
            }
        }
    }

    /// Takes `offer` back or, if the worker has accepted it, waits until it is done.
    fn withdraw(&self, offer: *mut ()) {
        if self.0.compare_exchange(offer, EMPTY, Ordering::Acquire, Ordering::Acquire).is_err() {
            let nap = || thread::sleep(POLLING_TIME / 4);
            poll_until(|| self.0.load(Ordering::Acquire) == EMPTY, nap);
        }
    }
}

/// Waits for `ready`: by polling at first, then by calling `sleep`.
fn poll_until(ready: impl Fn() -> bool, sleep: impl Fn()) {
    let start = Instant::now();
    loop {
        for _ in 0..256 {
            if ready() {
                return;
            }
            std::hint::spin_loop();
        }
        if start.elapsed() < POLLING_TIME { thread::yield_now() } else { sleep() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_cover_the_range_once_and_respect_the_grain() {
        for (count, grain, threads) in [(0, 1, 4), (1, 8, 4), (1000, 7, 3), (65, 1, 8), (1 << 63, 0, 2)] {
            let drawn = Mutex::new(Vec::new());
            spread(count, grain, threads, |parts| parts.for_each(|part| lock(&drawn).push(part)));
            let mut drawn = drawn.into_inner().unwrap();
            drawn.sort_by_key(|part| part.start);
            let end = drawn.iter().fold(0, |start, part| {
                assert_eq!(part.start, start);
                assert!(part.end - part.start >= grain.min(count));
                part.end
            });
            assert_eq!(end, count);
        }
    }

    #[test]
    fn nested_work_runs_on_the_thread_that_asks() {
        let total = AtomicU64::new(0);
        let inner = |parts: Parts| _ = total.fetch_add(parts.flatten().sum(), Ordering::Relaxed);
        spread(8, 1, 4, |parts| parts.flatten().for_each(|_| spread(100, 1, 4, inner)));
        assert_eq!(total.into_inner(), 8 * 4950);
    }
}
