//! The threads that share parallel work with a calling thread.

mod parts;
mod sync;
mod workers;

use std::num::NonZero;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{LazyLock, Mutex, TryLockError};
use std::thread;

pub(crate) use self::parts::Parts;
use self::parts::Shares;
use self::workers::Workers;

/// The number of threads that the machine gives this process.
pub(crate) fn available_threads() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    *COUNT
}

/// Covers `0..count` with parts of at least `grain`, on at most `threads` threads.
///
/// `work` runs once on each thread that joins in, and draws parts until none is left. While the workers serve another
/// caller, or an outer loop of this one, it runs on this thread alone.
pub(crate) fn spread(count: u64, grain: u64, threads: usize, work: impl Fn(Parts) + Sync) {
    let shares = Shares::new(count, grain, threads);
    let work = |participant| work(shares.parts(participant));
    match (shares.helpers() > 0).then(|| workers().try_lock()) {
        Some(Ok(mut workers)) => workers.broadcast(shares.helpers(), &work),
        Some(Err(TryLockError::Poisoned(workers))) => workers.into_inner().broadcast(shares.helpers(), &work),
        Some(Err(TryLockError::WouldBlock)) | None => work(0),
    }
}

/// The workers of this process. Whoever holds the lock has all of them.
fn workers() -> &'static Mutex<Workers> {
    static CURRENT: AtomicPtr<Mutex<Workers>> = AtomicPtr::new(ptr::null_mut());
    if CURRENT.load(Ordering::Relaxed).is_null() {
        #[cfg(unix)]
        {
            /// A forked process has none of its parent's threads, one of which may hold the lock.
            extern "C" fn forget() {
                CURRENT.store(ptr::null_mut(), Ordering::Relaxed);
            }
            // SAFETY: the handler only stores to an atomic, which is safe at any time, and any number of times.
            unsafe { libc::pthread_atfork(None, None, Some(forget)) };
        }
        // The loser of a race leaks an empty list.
        _ = CURRENT.compare_exchange(ptr::null_mut(), Box::leak(Box::default()), Ordering::Release, Ordering::Relaxed);
    }
    // SAFETY: it points to a leaked box. It becomes null only in a child, whose one thread is not in this function.
    unsafe { &*CURRENT.load(Ordering::Acquire) }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU64;

    use super::*;

    #[test]
    fn parts_cover_the_range_once_and_respect_the_grain() {
        for (count, grain, threads) in [(0, 1, 4), (1, 8, 4), (1000, 7, 3), (65, 1, 8), (1 << 63, 0, 2)] {
            let drawn = Mutex::new(Vec::new());
            spread(count, grain, threads, |parts| parts.for_each(|part| drawn.lock().unwrap().push(part)));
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

    #[test]
    #[cfg(unix)]
    fn a_forked_process_starts_workers_of_its_own() {
        // The caller holds on to its part until a helper has come.
        let is_helped = || {
            let (helpers, start) = (AtomicU64::new(0), std::time::Instant::now());
            spread(2, 1, 2, |parts| {
                helpers.fetch_add(parts.is_helper().into(), Ordering::Relaxed);
                while helpers.load(Ordering::Relaxed) == 0 && start.elapsed().as_secs() < 10 {
                    thread::yield_now();
                }
            });
            helpers.into_inner() > 0
        };
        spread(2, 1, 2, |parts| parts.for_each(drop));
        let mut status = -1;
        // SAFETY: the child uses only the pool and the allocator, and ends without returning.
        unsafe {
            match libc::fork() {
                0 => libc::_exit(if is_helped() { 0 } else { 1 }),
                child => libc::waitpid(child, &mut status, 0),
            }
        };
        assert_eq!(status, 0);
    }
}
