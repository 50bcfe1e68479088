//! Finds two accesses that nothing orders, and of which one writes.
//!
//! Workgroups and the iterations of parallel loops run one after another, and the clock ticks at the start of each and
//! at each barrier. So the time of an earlier access tells whether it is ordered: it is not if it falls in an earlier
//! iteration of a loop that is still running, in an earlier workgroup of the launch, or in another thread since the
//! last barrier. Atomics order nothing else.

use std::ops::Range;

use spirula_dialects::{gpu, rt};
use spirula_ir::prelude::*;

use super::machine::Machine;
use super::parallel::ParallelLoop;

/// The clock, plus the number of the thread that acts.
pub(super) type Time = u64;

/// What the clock advances by, which leaves room for the numbers of the threads.
const TICK: Time = gpu::MAX_WORKGROUP_THREADS as Time;

/// The units of memory that share one allocation of records.
const PAGE: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Access {
    Read,
    Write,
    Atomic,
}

impl Access {
    fn verb(self) -> &'static str {
        match self {
            Self::Read => "reads",
            Self::Write => "writes",
            Self::Atomic => "atomically updates",
        }
    }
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
    fn get(&self, access: Access, unit: usize) -> Option<Record> {
        self.0[access as usize].get(unit / PAGE)?.as_ref()?[unit % PAGE]
    }

    #[inline]
    fn set(&mut self, access: Access, unit: usize, record: Record) {
        match self.0[access as usize].get_mut(unit / PAGE) {
            Some(Some(page)) => page[unit % PAGE] = Some(record),
            _ => self.add_page(access, unit / PAGE)[unit % PAGE] = Some(record),
        }
    }

    #[cold]
    fn add_page(&mut self, access: Access, number: usize) -> &mut Page {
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
    pub(super) fn tick(&mut self) -> Time {
        self.clock += TICK;
        self.clock
    }

    #[inline(always)]
    fn unordered(&self, time: Time) -> Option<Unordered<'_>> {
        match &self.grid {
            Some(grid) if grid.earlier_groups.contains(&time) => Some(Unordered::Threads),
            Some(grid) if time < grid.last_barrier => in_earlier_iteration(&grid.host_loops, time),
            Some(_) if time % TICK != Time::from(self.thread.number) => Some(Unordered::Threads),
            _ => in_earlier_iteration(&self.thread.loops, time),
        }
    }

    /// Notes an access by the current thread, and fails if it races with an earlier one.
    #[inline(never)]
    pub(super) fn note_access(&self, op: Op, access: Access, history: &mut History, units: Range<usize>) -> Result<()> {
        let record = Record { time: self.clock + Time::from(self.thread.number), op };
        let interleaves = self.grid.as_ref().is_some_and(|grid| grid.interleaves);
        for unit in units {
            let keeps_first = self.check_all(op, access, &history.first, unit)?;
            let keeps_second = !interleaves || self.check_all(op, access, &history.second, unit)?;
            if !keeps_first {
                history.first.set(access, unit, record);
            } else if !keeps_second {
                history.second.set(access, unit, record);
            }
        }
        Ok(())
    }

    /// Whether `unit` had an access of the same kind that is unordered with this one. It fails if any conflicts.
    #[inline(always)]
    fn check_all(&self, op: Op, access: Access, records: &Records, unit: usize) -> Result<bool> {
        let has_unordered = [
            self.check(op, access, records, unit, Access::Read)?,
            self.check(op, access, records, unit, Access::Write)?,
            self.check(op, access, records, unit, Access::Atomic)?,
        ];
        Ok(has_unordered[access as usize])
    }

    /// Whether `unit` had an `other` access that is unordered with this one. It fails if the two conflict.
    #[inline(always)]
    fn check(&self, op: Op, access: Access, records: &Records, unit: usize, other: Access) -> Result<bool> {
        let Some(earlier) = records.get(other, unit) else { return Ok(false) };
        let Some(reason) = self.unordered(earlier.time) else { return Ok(false) };
        if other != access || access == Access::Write {
            self.race(op, access, (earlier, other), reason)?;
        }
        Ok(true)
    }

    /// The error for two unordered accesses, unless they are harmless.
    #[cold]
    fn race(&self, op: Op, access: Access, (earlier, other): (Record, Access), reason: Unordered) -> Result<()> {
        // A loop around a compare-and-exchange starts from a plain read, and does not mind if that is stale.
        let has = |kind| access == kind || other == kind;
        if has(Access::Read) && has(Access::Atomic) && self.m.may_contain(rt::CompareExchange::KIND) {
            return Ok(());
        }
        let message = |this: &str, that: &str| {
            format!("data race: {this} {} an element that {that} {}", access.verb(), other.verb())
        };
        let note = |that: &str| format!("{that} {} it here", other.verb());
        Err(match reason {
            Unordered::Iterations(parallel) => {
                let (this, that) = (parallel.name_iteration(), "an earlier iteration");
                self.fault(op, message(&this, that))
                    .label(self.m.loc(earlier.op), note(that))
                    .label(self.m.loc(parallel.op), "the iterations of this loop may run at the same time")
                    .help("make both accesses atomic, or use a loop that runs in order")
            }
            Unordered::Threads => {
                let grid = self.grid.as_ref().expect("threads belong to a launch");
                let group = grid.group_at(earlier.time);
                let this = grid.name_thread(grid.group, self.thread.number);
                let that = grid.name_thread(group, (earlier.time % TICK) as u32);
                let advice = match group == grid.group {
                    true => "put a gpu.barrier between the two, or make both atomic",
                    false => "nothing orders different blocks of a launch: make both atomic, or use two launches",
                };
                Diagnostic::error(self.m.loc(op), message(&this, &that))
                    .label(self.m.loc(earlier.op), note(&that))
                    .help(advice)
            }
        })
    }
}
