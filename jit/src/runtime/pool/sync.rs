//! All that the pool asks of threads and atomics. The model checker in `benches/pool` puts its own in their place.

pub(super) use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
pub(super) use std::thread;
use std::time::{Duration, Instant};

/// How long a thread polls before it sleeps. Launches tend to come in bursts, and a wake-up costs
/// more than a small launch.
const POLLING_TIME: Duration = Duration::from_micros(200);
const WORKER_STACK_BYTES: usize = 8 << 20;

pub(super) fn spawn(work: impl FnOnce() + Send + 'static) -> Option<thread::Thread> {
    let builder = thread::Builder::new().name("spirula".into()).stack_size(WORKER_STACK_BYTES);
    builder.spawn(work).ok().map(|handle| handle.thread().clone())
}

/// A short sleep that nobody has to end.
pub(super) fn nap() {
    thread::sleep(POLLING_TIME / 4);
}

/// Waits for `ready`: by polling at first, then by calling `sleep`.
pub(super) fn poll_until(ready: impl Fn() -> bool, sleep: impl Fn()) {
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
