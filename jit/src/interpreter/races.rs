//! Finds accesses by two threads of a launch that nothing orders, and of which one writes.
//!
//! Workgroups run one after another, and within one the clock ticks at each barrier. So two accesses are unordered if
//! they are from different workgroups, or from different threads at the same time. Atomics order nothing else.

use std::ops::Range;

use spirula_dialects::rt;
use spirula_ir::prelude::*;

use super::kernels::Grid;
use super::machine::Machine;

/// The units of memory that share one allocation of records.
const PAGE: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Access {
    Read,
    Write,
    Atomic,
}

impl Access {
    const ALL: [Self; 3] = [Self::Read, Self::Write, Self::Atomic];

    fn verb(self) -> &'static str {
        match self {
            Self::Read => "reads",
            Self::Write => "writes",
            Self::Atomic => "atomically updates",
        }
    }
}

#[derive(Clone, Copy)]
struct Record {
    op: Op,
    time: u32,
    thread: u32,
}

/// For each kind of access to a unit, the one that is unordered with the most later ones.
type Records = [Option<Record>; 3];

/// The [`Records`] of each unit of an allocation, in pages that are made when first touched.
#[derive(Default)]
pub(super) struct History(Vec<Option<Box<[Records]>>>);

impl History {
    fn of(&mut self, unit: usize) -> &mut Records {
        if self.0.len() <= unit / PAGE {
            self.0.resize(unit / PAGE + 1, None);
        }
        &mut self.0[unit / PAGE].get_or_insert_with(|| vec![[None; 3]; PAGE].into())[unit % PAGE]
    }
}

impl Machine<'_> {
    /// Notes an access by the current thread of `grid`, and fails if it races with an earlier one.
    pub(super) fn note_access(
        &self,
        grid: &Grid,
        op: Op,
        access: Access,
        history: &mut History,
        units: Range<usize>,
    ) -> Result<()> {
        let now = Record { op, time: self.clock, thread: self.thread.number };
        let (launched, started) = (grid.start_times[0], grid.start_times[grid.start_times.len() - 1]);
        let is_unordered = |earlier: &Record| {
            (launched..started).contains(&earlier.time) || (earlier.time == now.time && earlier.thread != now.thread)
        };
        for unit in units {
            let records = history.of(unit);
            for other in Access::ALL.into_iter().filter(|&other| other != access || other == Access::Write) {
                if let Some(earlier) = records[other as usize].filter(is_unordered)
                    && !self.is_retried_read([(op, access), (earlier.op, other)])
                {
                    return Err(self.race(grid, op, access, earlier, other));
                }
            }
            let record = &mut records[access as usize];
            *record = record.filter(is_unordered).or(Some(now));
        }
        Ok(())
    }

    /// A loop around a compare-and-exchange starts from a plain read, and does not mind if that is stale.
    fn is_retried_read(&self, accesses: [(Op, Access); 2]) -> bool {
        let has = |wanted| accesses.iter().any(|&(_, access)| access == wanted);
        has(Access::Read) && has(Access::Atomic) && self.m.may_contain(rt::CompareExchange::KIND)
    }

    #[cold]
    fn race(&self, grid: &Grid, op: Op, access: Access, earlier: Record, other: Access) -> Diagnostic {
        let group = grid.start_times.partition_point(|&start| start <= earlier.time) as u64 - 1;
        let (this, that) = (grid.name_thread(grid.group, self.thread.number), grid.name_thread(group, earlier.thread));
        let advice = if group == grid.group {
            "put a gpu.barrier between the two, or make both atomic"
        } else {
            "nothing orders different blocks of a launch: make both atomic, or use two launches"
        };
        Diagnostic::error(
            self.m.loc(op),
            format!("data race: {this} {} an element that {that} {}", access.verb(), other.verb()),
        )
        .label(self.m.loc(earlier.op), format!("{that} {} it here", other.verb()))
        .help(advice)
    }
}
