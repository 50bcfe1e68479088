//! Checking many programs, on several threads.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use spirula::Module;

use crate::{Failure, Harness, Program};

/// A run over the programs of consecutive seeds.
#[derive(Clone, Copy, Debug)]
pub struct Campaign {
    /// What makes a program of a seed, such as [`Program::from_seed`].
    pub programs: fn(u64) -> Program,
    /// The seed of the first program.
    pub seed: u64,
    /// How many programs.
    pub cases: u64,
    /// How many are checked at once.
    pub jobs: usize,
    /// Whether to go on after a failure.
    pub keep_going: bool,
}

/// How often each op occurred in the programs of a campaign.
#[derive(Clone, Default, Debug)]
pub struct Coverage(pub BTreeMap<&'static str, u64>);

impl Campaign {
    /// Checks the programs, and calls `progress` with each seed before it does. Returns the failures by
    /// seed, not yet shrunk.
    pub fn run(&self, harness: &Harness, progress: impl Fn(u64) + Sync) -> (Coverage, BTreeMap<u64, Failure>) {
        let (started, stops) = (AtomicU64::new(0), AtomicBool::new(false));
        let results = Mutex::new((Coverage::default(), BTreeMap::new()));
        let next_seed = || {
            let number = started.fetch_add(1, Ordering::Relaxed);
            (number < self.cases && !stops.load(Ordering::Relaxed)).then(|| self.seed.wrapping_add(number))
        };
        let lock = || results.lock().expect("no holder of the lock panics");
        let work = || {
            while let Some(seed) = next_seed() {
                progress(seed);
                let failure = harness.check_and_show(&(self.programs)(seed), |m| lock().0.add(m)).err();
                stops.fetch_or(failure.is_some() && !self.keep_going, Ordering::Relaxed);
                lock().1.extend(failure.map(|failure| (seed, failure)));
            }
        };
        std::thread::scope(|scope| (0..self.jobs.max(1)).for_each(|_| _ = scope.spawn(work)));
        results.into_inner().expect("no holder of the lock panics")
    }
}

impl Coverage {
    fn add(&mut self, m: &Module) {
        m.descendants(m.root()).for_each(|op| *self.0.entry(m.def(op).name).or_default() += 1);
    }
}

impl Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} kinds of op covered:", self.0.len())?;
        let mut current = "";
        for (name, count) in &self.0 {
            let (dialect, mnemonic) = name.split_once('.').unwrap_or(("", name));
            let is_first = std::mem::replace(&mut current, dialect) != dialect;
            write!(f, "{}{mnemonic} {count}", if is_first { format!("\n  {dialect}: ") } else { ", ".into() })?;
        }
        Ok(())
    }
}
