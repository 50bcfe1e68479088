//! Times one parallel loop on spirula's pool and on rayon's, for several amounts of work.
//!
//! ```sh
//! cargo run --release --manifest-path benches/pool/Cargo.toml
//! ```

#[path = "../../../jit/src/runtime/pool/mod.rs"]
#[allow(dead_code, reason = "only the engine tells helpers from callers")]
mod pool;

use std::hint::black_box;
use std::time::{Duration, Instant};

use rayon::prelude::*;

const UNITS: u64 = 32;
const LOOPS: usize = 1001;

/// A chain of dependent multiplications, which touches no memory.
#[inline(never)]
fn unit(steps: u64) {
    black_box((0..steps).fold(black_box(3u64), |x, step| x.wrapping_mul(x) ^ step));
}

/// The median time of a loop, in microseconds, among many that follow each other at once.
fn median(run: impl Fn()) -> f64 {
    // Lets the other pool's threads fall asleep.
    std::thread::sleep(Duration::from_millis(5));
    let timed = |_| {
        let start = Instant::now();
        run();
        start.elapsed()
    };
    let mut times: Vec<Duration> = (0..LOOPS).map(timed).collect();
    times.sort_unstable();
    times[LOOPS / 2].as_secs_f64() * 1e6
}

fn main() {
    let threads = pool::available_threads();
    println!("microseconds for a loop of {UNITS} units on {threads} threads");
    println!("{:>12} {:>12} {:>12} {:>14}", "one thread", "spirula", "rayon", "within rayon");
    for steps in [40, 200, 1000, 5000] {
        let alone = median(|| (0..UNITS).for_each(|_| unit(steps)));
        let ours = median(|| pool::spread(UNITS, 1, threads, |parts| parts.flatten().for_each(|_| unit(steps))));
        let parallel = || (0..UNITS).into_par_iter().for_each(|_| unit(steps));
        // An embedder's thread is not one of rayon's. The last column shows a caller that is.
        let (theirs, within) = (median(parallel), rayon::scope(|_| median(parallel)));
        println!("{alone:12.1} {ours:12.1} {theirs:12.1} {within:14.1}");
    }
}
