//! Loop distribution: takes the work that no recurrence holds up out of a loop, so that it can have lanes.
//!
//! ```text
//! for i { x = exp(a[i]);  s = s * d + x;  b[i] = s }    =>    for each strip {
//!                                                              for i in strip { t[i] = exp(a[i]) } {rt.parallel}
//!                                                              for i in strip { s = s * d + t[i];  b[i] = s }
//!                                                            }
//! ```
//!
//! Strips are short, so the processor works on the next one while it waits for the recurrence of this one.

use rustc_hash::FxHashSet;
use spirula_dialects::rt::{self, Parallelism};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::Nest;
use super::reshape::{Leaving, body_ops, end_of};
use super::timing::{busy_time, recurrence_time};
use crate::analysis::dependence::may_conflict;
use crate::analysis::reductions::reductions;

/// The lanes that the free ops are taken to get. Wider vectors divide and gather no faster.
const ASSUMED_LANES: f64 = 4.0;
/// Storing a value for the other loop, and loading it there.
const HANDOVER_TIME: f64 = 0.5;
/// The part of its time that a loop must lose, as the estimates are rough.
const MIN_GAIN: f64 = 0.25;

pub(super) fn distribute_recurrences(nest: &mut Nest) {
    let length = 2 * nest.target.max_lanes();
    for each in nest.loops() {
        let m = &*nest.m;
        let has_lanes = rt::may_run_in_lockstep(m, each) && reductions(m, each).is_some();
        let is_flat =
            m.children(each).all(|op| m.regions(op).is_empty() && m.results(op).all(|it| m.is_scalar(m.ty(it))));
        let is_flat = is_flat && each.iter_args(m).iter().all(|&it| m.is_scalar(m.ty(it)));
        if !has_lanes
            && is_flat
            && nest.is_reorderable(each)
            && nest.can_strip_mine(each)
            && nest.max_trips(each) >= length.into()
            && !has_contiguous_lanes_around(nest, each)
        {
            distribute(nest, each, length);
        }
    }
}

/// Lanes along an outer loop would run the recurrence too.
fn has_contiguous_lanes_around(nest: &mut Nest, each: scf::For) -> bool {
    let accesses = nest.accesses_in(each);
    nest.parent(each)
        .is_some_and(|outer| rt::may_run_in_lockstep(nest.m, outer) && nest.are_contiguous(&accesses, outer))
}

fn distribute(nest: &mut Nest, each: scf::For, length: i64) {
    let ops = body_ops(nest.m, each);
    let mut recurrent = FxHashSet::default();
    let accesses = nest.accesses_in(each);
    for access in accesses.chunks(1) {
        if nest.may_carry(each, [access, &accesses], &[]) || nest.may_carry(each, [&accesses, access], &[]) {
            recurrent.insert(access[0].op);
        }
    }
    let before = free_before(nest, each, &ops, &recurrent);
    let rest: Vec<Op> = ops.iter().copied().filter(|op| !before.contains(op)).collect();
    let after = free_after(nest, each, &rest, &recurrent);
    let [before, after] = [before, after].map(|free| Some(free).filter(|free| pays(nest, each, &ops, free)));
    if before.is_none() && after.is_none() {
        return;
    }

    nest.strip_mine(each, length);
    let m = &mut *nest.m;
    for &op in before.iter().flatten().rev() {
        m.move_op(op, m.start_of(m.body(each)));
    }
    for &op in after.iter().flatten() {
        m.move_op(op, end_of(m, each));
    }
    let cuts = [
        before.and_then(|free| m.next_op(*free.last()?)).map(Leaving::Before),
        after.map(|free| Leaving::From(free[0])),
    ];
    rt::clear_loop_marks(m, each.0);
    for cut in cuts.into_iter().flatten() {
        let loops = nest.distribute(each, cut, length).expect("scalars can be handed over");
        loops.into_iter().filter(|&it| it != each).for_each(|free| Parallelism::lockstep(length).set(nest.m, free));
    }
}

/// Whether two ops of one iteration have to keep their order because of memory.
fn are_ordered(nest: &Nest, each: scf::For, first: Op, second: Op) -> bool {
    nest.access(first).zip(nest.access(second)).is_some_and(|(x, y)| may_conflict(nest.m, each, x, y))
}

/// The ops that depend on no recurrence.
fn free_before(nest: &Nest, each: scf::For, ops: &[Op], recurrent: &FxHashSet<Op>) -> Vec<Op> {
    let (m, mut free, mut tied) = (&*nest.m, Vec::new(), Vec::new());
    for &op in ops {
        let is_tied = |value: &Value| {
            each.iter_args(m).contains(value) || m.defining_op(*value).is_some_and(|source| tied.contains(&source))
        };
        let waits =
            m.operands(op).iter().any(is_tied) || tied.iter().any(|&earlier| are_ordered(nest, each, earlier, op));
        if waits || recurrent.contains(&op) { tied.push(op) } else { free.push(op) }
    }
    free
}

/// The ops on which no recurrence depends.
fn free_after(nest: &Nest, each: scf::For, ops: &[Op], recurrent: &FxHashSet<Op>) -> Vec<Op> {
    let (m, mut free, mut tied) = (&*nest.m, Vec::new(), Vec::new());
    for &op in ops.iter().rev() {
        let is_awaited = m.results(op).flat_map(|result| m.users(result)).any(|user| !free.contains(&user))
            || tied.iter().any(|&later| are_ordered(nest, each, op, later));
        if is_awaited || recurrent.contains(&op) { tied.push(op) } else { free.push(op) }
    }
    free.reverse();
    free
}

fn pays(nest: &mut Nest, each: scf::For, ops: &[Op], free: &[Op]) -> bool {
    let accesses: Vec<_> = free.iter().filter_map(|&op| nest.access(op)).cloned().collect();
    let m = &*nest.m;
    let crosses =
        |op: Op| m.results(op).flat_map(|it| m.users(it)).any(|user| free.contains(&user) != free.contains(&op));
    let handovers = ops.iter().filter(|&&op| crosses(op)).count() as f64 * HANDOVER_TIME;
    let (all, moved, chain) =
        (busy_time(m, ops.iter().copied()), busy_time(m, free.iter().copied()), recurrence_time(m, each));
    let distributed = (all - moved + moved / ASSUMED_LANES + handovers).max(chain);
    free.len() < ops.len() && distributed < (1.0 - MIN_GAIN) * all.max(chain) && nest.are_contiguous(&accesses, each)
}
