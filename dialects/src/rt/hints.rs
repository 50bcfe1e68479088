//! What passes tell each other about functions, loops and branches.
//!
//! Each hint is a discardable attribute, and it is always right to ignore or drop one.

use spirula_ir::prelude::*;

const PARALLEL: Key = Key::new("rt.parallel");
const LANES: Key = Key::new("rt.lanes");
const LIKELY: Key = Key::new("rt.likely");
const HOT: Key = Key::new("rt.hot");
const LEAF: Key = Key::new("rt.leaf");

/// How version 0.1 spelt [`Parallelism`]. Text that it wrote is still understood.
const OLD_MARKS: [Key; 3] = [Key::new("rt.independent"), Key::new("rt.threads_only"), Key::new("rt.lockstep")];
/// The lanes that `rt.lockstep` stood for.
const OLD_LOCKSTEP_LANES: i64 = 16;

/// Which iterations of an `scf.for` may run at the same time, as far as the values that it carries allow.
///
/// It is the attribute `rt.parallel = {lanes, threads}`, or `{lanes = 16}` for a limited distance. Each entry
/// only permits something, so each may be dropped.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Parallelism {
    /// No iteration touches memory that another writes, so they may run in any order, on several threads.
    pub threads: bool,
    /// The safe dependence distance: so many consecutive iterations may run in lockstep, each op for
    /// all of them before the next. It says what is legal, and not what is fast.
    pub lanes: i64,
}

impl Parallelism {
    /// The `lanes` of a loop that may have any number.
    pub const ANY_LANES: i64 = i64::MAX;
    /// One iteration after another.
    pub const SERIAL: Parallelism = Parallelism { threads: false, lanes: 1 };
    /// Any threads and lanes.
    pub const INDEPENDENT: Parallelism = Parallelism { threads: true, lanes: Self::ANY_LANES };
    /// Threads, but no lanes.
    pub const THREADS_ONLY: Parallelism = Parallelism { threads: true, lanes: 1 };

    /// Up to so many lanes of one thread.
    pub const fn lockstep(lanes: i64) -> Parallelism {
        Parallelism { threads: false, lanes }
    }

    /// What a loop is marked with.
    pub fn of(m: &Module, op: impl Into<Op>) -> Parallelism {
        let op = op.into();
        if m.discardable_attrs(op).is_none() {
            return Self::SERIAL;
        }
        let Some(entries) = m.attr(op, PARALLEL).map(|mark| m.entries(mark)) else {
            return match OLD_MARKS.map(|mark| m.attr(op, mark).is_some()) {
                [true, false, _] => Self::INDEPENDENT,
                [threads, _, true] => Parallelism { threads, lanes: OLD_LOCKSTEP_LANES },
                [threads, _, false] => Parallelism { threads, lanes: 1 },
            };
        };
        let entry = |wanted: &str| entries.iter().find(|&&(name, _)| m.str(name) == wanted).map(|&(_, value)| value);
        let lanes = match entry("lanes") {
            Some(Attr::UNIT) => Self::ANY_LANES,
            count => count.and_then(|count| m.as_int(count)).unwrap_or(1).max(1),
        };
        Parallelism { threads: entry("threads").is_some(), lanes }
    }

    /// Marks a loop, in place of what it had.
    pub fn set(self, m: &mut Module, op: impl Into<Op>) {
        let op = op.into();
        if m.discardable_attrs(op).is_some() {
            OLD_MARKS.into_iter().chain([PARALLEL]).for_each(|mark| m.remove_attr(op, mark));
        }
        let mut entries = Vec::new();
        if self.lanes > 1 {
            let count = if self.lanes == Self::ANY_LANES { Attr::UNIT } else { m.int_attr(Type::I64, self.lanes) };
            entries.push((m.name("lanes"), count));
        }
        if self.threads {
            entries.push((m.name("threads"), Attr::UNIT));
        }
        if !entries.is_empty() {
            let mark = m.dictionary(entries);
            m.set_attr(op, PARALLEL, mark);
        }
    }
}

/// Marks a loop as [`Parallelism::INDEPENDENT`].
pub fn mark_independent(m: &mut Module, op: impl Into<Op>) {
    Parallelism::INDEPENDENT.set(m, op);
}

/// Whether a loop's iterations may run in any order.
pub fn is_independent(m: &Module, op: impl Into<Op>) -> bool {
    Parallelism::of(m, op).threads
}

/// Whether a loop's iterations may run on lanes.
pub fn may_run_in_lockstep(m: &Module, op: impl Into<Op>) -> bool {
    Parallelism::of(m, op).lanes > 1
}

/// Whether a loop's iterations may run on lanes but not on threads, as those over a workgroup's threads do.
pub fn is_lockstep(m: &Module, op: impl Into<Op>) -> bool {
    matches!(Parallelism::of(m, op), Parallelism { threads: false, lanes: 2.. })
}

/// Says on how many lanes a loop is to run.
pub fn set_lanes(m: &mut Module, op: Op, lanes: i64) {
    let lanes = m.int_attr(Type::I64, lanes);
    m.set_attr(op, LANES, lanes);
}

/// What [`set_lanes`] said.
pub fn lanes(m: &Module, op: Op) -> Option<i64> {
    m.attr_value::<I64Attr>(op, LANES)
}

/// Makes a loop an ordinary one, which no pass spreads over threads or lanes.
pub fn clear_loop_marks(m: &mut Module, op: Op) {
    if m.discardable_attrs(op).is_some() {
        Parallelism::SERIAL.set(m, op);
        m.remove_attr(op, LANES);
    }
}

/// Marks an `scf.if` whose else branch is rarely taken.
pub fn mark_likely(m: &mut Module, op: Op) {
    m.set_attr(op, LIKELY, Attr::UNIT);
}

/// Whether [`mark_likely`] marked a branch.
pub fn is_likely(m: &Module, op: Op) -> bool {
    m.attr(op, LIKELY).is_some()
}

/// Marks a function in which some block may run often in one call, with the attribute `rt.hot`.
pub fn mark_hot(m: &mut Module, function: Op) {
    m.set_attr(function, HOT, Attr::UNIT);
}

/// Marks a function that calls nothing, and whose ops all have instructions in the generator for x86-64.
pub fn mark_leaf(m: &mut Module, function: Op) {
    m.set_attr(function, LEAF, Attr::UNIT);
}

/// Whether [`mark_leaf`] marked a function.
pub fn is_leaf(m: &Module, function: Op) -> bool {
    m.attr(function, LEAF).is_some()
}
