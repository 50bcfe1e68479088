//! Finds two accesses that nothing orders, and of which one writes.
//!
//! Workgroups and the iterations of parallel loops run one after another, and the clock ticks at the start of each and
//! at each barrier. So the time of an earlier access tells whether it is ordered: it is not if it falls in an earlier
//! iteration of a loop that is still running, in an earlier workgroup of the launch, or in another thread since the
//! last barrier, unless [something else](super::ordering) orders the two.

use std::ops::Range;

use spirula_dialects::{gpu, rt};
use spirula_ir::prelude::*;

use super::allocation::Contents;
use super::datum::Scalar;
use super::kernels::Grid;
use super::machine::Machine;
use super::parallel::ParallelLoop;

/// The clock, plus the number of the thread that acts.
pub(super) type Time = u64;

/// What the clock advances by, which leaves room for the numbers of the threads.
const TICK: Time = gpu::MAX_WORKGROUP_THREADS as Time;

/// The number of the thread that acted at `time`.
pub(super) fn thread_at(time: Time) -> u32 {
    (time % TICK) as u32
}

/// The units of memory that share one allocation of records.
const PAGE: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum AccessKind {
    Read,
    Write,
    Atomic,
}

impl AccessKind {
    fn verb(self) -> &'static str {
        match self {
            Self::Read => "reads",
            Self::Write => "writes",
            Self::Atomic => "atomically updates",
        }
    }
}

/// An access that a thread is about to make.
pub(super) struct Attempt {
    pub op: Op,
    pub access: AccessKind,
    pub bytes: Range<usize>,
    pub units: Range<usize>,
    /// What it writes, if that is known.
    pub written: Option<Scalar>,
}

#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
struct Record {
    time: Time,
    op: Op,
}

type Page = [Option<Record>; PAGE];

/// For each kind of access and each unit of an allocation, the access that is unordered with the most later ones.
///
/// Pages are made when first touched, so memory that is only read has no records of writes.
#[derive(Default)]
struct Records([Vec<Option<Box<Page>>>; 3]);

/// What is known of the accesses to an allocation.
#[derive(Default)]
pub(super) struct History {
    first: Records,
    /// Those of a second thread, in case the first gets another turn before the next barrier.
    second: Records,
}

impl Records {
    #[inline]
    fn get(&self, access: AccessKind, unit: usize) -> Option<Record> {
        self.0[access as usize].get(unit / PAGE)?.as_ref()?[unit % PAGE]
    }

    #[inline]
    fn set(&mut self, access: AccessKind, unit: usize, record: Record) {
        match self.0[access as usize].get_mut(unit / PAGE) {
            Some(Some(page)) => page[unit % PAGE] = Some(record),
            _ => self.add_page(access, unit / PAGE)[unit % PAGE] = Some(record),
        }
    }

    #[cold]
    fn add_page(&mut self, access: AccessKind, number: usize) -> &mut Page {
        let pages = &mut self.0[access as usize];
        pages.resize(pages.len().max(number + 1), None);
        pages[number].insert(Box::new([None; PAGE]))
    }
}

/// Why nothing orders an earlier access with the current thread's next.
enum Unordered<'a> {
    Threads,
    Iterations(&'a ParallelLoop),
}

#[inline]
fn in_earlier_iteration(loops: &[ParallelLoop], time: Time) -> Option<Unordered<'_>> {
    loops.iter().find(|it| it.earlier.contains(&time)).map(Unordered::Iterations)
}

impl Machine<'_> {
    /// Starts a new stretch of time.
    pub(super) fn tick(&self) -> Time {
        self.clock.update(|time| time + TICK);
        self.clock.get()
    }

    #[inline(always)]
    fn unordered(&self, time: Time) -> Option<Unordered<'_>> {
        let of_threads =
            |grid: &Grid| (!grid.ordering.borrow().orders(time, self.thread.number)).then_some(Unordered::Threads);
        match &self.grid {
            Some(grid) if grid.earlier_groups.contains(&time) => of_threads(grid),
            Some(grid) if time < grid.last_barrier => in_earlier_iteration(&grid.host_loops, time),
            Some(grid) if thread_at(time) != self.thread.number => of_threads(grid),
            _ => in_earlier_iteration(&self.thread.loops, time),
        }
    }

    /// Notes an access by the current thread, and its races with earlier ones.
    #[inline(never)]
    pub(super) fn note_access(&self, attempt: &Attempt, contents: &mut Contents) -> Result<()> {
        let record = Record { time: self.clock.get() + Time::from(self.thread.number), op: attempt.op };
        let interleaves = self.grid.as_ref().is_some_and(|grid| grid.interleaves);
        for unit in attempt.units.clone() {
            let keeps_first = self.check_all(attempt, contents, &contents.history.first, unit)?;
            let keeps_second = !interleaves || self.check_all(attempt, contents, &contents.history.second, unit)?;
            if !keeps_first {
                contents.history.first.set(attempt.access, unit, record);
            } else if !keeps_second {
                contents.history.second.set(attempt.access, unit, record);
            }
        }
        if let Some(grid) = self.grid.as_ref().filter(|_| attempt.access == AccessKind::Atomic) {
            let (ordering, thread) = (&mut grid.ordering.borrow_mut(), self.thread.number);
            if grid.atomics_order && attempt.written.is_some() {
                ordering.release(thread, false, self.tick());
            }
            ordering.atomic(thread, contents.address_of(attempt.bytes.start), self.clock.get());
            if grid.atomics_order {
                ordering.acquire(thread, self.clock.get());
            }
        }
        Ok(())
    }

    /// Whether `unit` had an access of the same kind that is unordered with this one. Those that conflict are findings.
    #[inline(always)]
    fn check_all(&self, attempt: &Attempt, contents: &Contents, records: &Records, unit: usize) -> Result<bool> {
        let mut has_unordered = false;
        for other in [AccessKind::Read, AccessKind::Write, AccessKind::Atomic] {
            let Some(earlier) = records.get(other, unit) else { continue };
            let Some(reason) = self.unordered(earlier.time) else { continue };
            has_unordered |= other == attempt.access;
            if other != attempt.access || other == AccessKind::Write {
                self.race(attempt, contents, (earlier, other), reason)?;
            }
        }
        Ok(has_unordered)
    }

    /// Lists two unordered accesses, unless they are harmless.
    #[cold]
    fn race(
        &self,
        attempt: &Attempt,
        contents: &Contents,
        earlier: (Record, AccessKind),
        reason: Unordered,
    ) -> Result<()> {
        let (&Attempt { op, access, written, .. }, (Record { op: other_op, time }, other)) = (attempt, earlier);
        // A loop around a compare-and-exchange starts from a plain read, and does not mind if that is stale.
        let has = |kind| access == kind || other == kind;
        if has(AccessKind::Read) && has(AccessKind::Atomic) && self.m.may_contain(rt::CompareExchange::KIND) {
            return Ok(());
        }
        let defined_bits = |scalar: Option<Scalar>| scalar.filter(|it| it.poison.is_none()).map(|it| it.bits);
        let stored = || defined_bits(contents.read(attempt.bytes.clone(), attempt.units.clone()));
        let is_same_value =
            other == AccessKind::Write && defined_bits(written).is_some_and(|bits| stored() == Some(bits));
        let remark = if is_same_value { ", both with the same value" } else { "" };
        let message = |this: &str, that: &str| {
            format!("data race: {this} {} an element that {that} {}{remark}", access.verb(), other.verb())
        };
        let note = |that: &str| format!("{that} {} it here", other.verb());
        self.note_finding((op.min(other_op), op.max(other_op), remark), || match reason {
            Unordered::Iterations(parallel) => {
                let (this, that) = (parallel.name_iteration(), "an earlier iteration");
                self.fault(op, message(&this, that))
                    .label(self.m.loc(other_op), note(that))
                    .label(self.m.loc(parallel.op), "the iterations of this loop may run at the same time")
                    .help("make both accesses atomic, or use a loop that runs in order")
            }
            Unordered::Threads => {
                let grid = self.grid.as_ref().expect("threads belong to a launch");
                let group = grid.group_at(time);
                let this = grid.name_thread(grid.group, self.thread.number);
                let that = grid.name_thread(group, thread_at(time));
                let advice = match group == grid.group {
                    true => "put a gpu.barrier between the two, or make both atomic",
                    false => "nothing orders different blocks of a launch: make both atomic, or use two launches",
                };
                Diagnostic::error(self.m.loc(op), message(&this, &that))
                    .label(self.m.loc(other_op), note(&that))
                    .help(advice)
            }
        })
    }
}
