//! Loop distribution: takes the work that no recurrence holds up out of a loop, so that it can have lanes or threads.
//!
//! ```text
//! for i { x = exp(a[i]);  s = s * d + x;  b[i] = s }    =>    for each strip {
//!                                                              for i in strip { t[i] = exp(a[i]) } {rt.parallel}
//!                                                              for i in strip { s = s * d + t[i];  b[i] = s }
//!                                                            }
//! ```
//!
//! For lanes, strips are short, so the processor works on the next one while it waits for the recurrence of this one.
//! Checks stay with the recurrence, and so fail in their order.

use spirula_dialects::interfaces::is_speculatable;
use spirula_dialects::rt::{self, Parallelism};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::Nest;
use super::reshape::{Leaving, body_ops, end_of};
use super::timing::{LANE_SPEEDUP, busy_time, recurrence_time};
use crate::analysis::accesses::ArrayRef;
use crate::analysis::dependence::may_conflict;
use crate::analysis::reductions::reductions;
use crate::analysis::trips::is_short;

/// Storing a value for the other loop, and loading it there.
const HANDOVER_TIME: f64 = 0.5;
/// The part of its time that a loop must lose, as the estimates are rough.
const MIN_GAIN: f64 = 0.25;
/// A strip of iterations that hold loops is long enough for threads to share it.
const THREADED_STRIP: i64 = 1024;
/// The ops of a body are compared in pairs.
const MAX_OPS: usize = 200;

pub(super) fn distribute_recurrences(nest: &mut Nest) {
    for each in nest.loops() {
        if is_small_and_scalar(nest.m, each)
            && nest.knows_all_accesses(each)
            && nest.can_strip_mine(each)
            && has_something_to_gain(nest, each)
        {
            distribute(nest, each);
        }
    }
}

fn is_small_and_scalar(m: &Module, each: scf::For) -> bool {
    let mut values = m.children(each).flat_map(|op| m.results(op)).chain(each.iter_args(m).iter().copied());
    m.children(each).nth(MAX_OPS).is_none() && values.all(|value| m.is_scalar(m.ty(value)))
}

/// Whether a loop lacks lanes, or has work for threads and lacks those, and no loop around it makes up for that.
fn has_something_to_gain(nest: &mut Nest, each: scf::For) -> bool {
    let carried = reductions(nest.m, each);
    if nest.is_leaf(each) {
        let accesses = nest.accesses_in(each);
        let has_lanes_around = (nest.parent(each))
            .is_some_and(|outer| rt::may_run_in_lockstep(nest.m, outer) && nest.are_contiguous(&accesses, outer));
        let has_lanes = rt::may_run_in_lockstep(nest.m, each) && carried.is_some();
        return !has_lanes && !has_lanes_around && nest.max_trips(each) >= (2 * nest.target.max_lanes()).into();
    }
    let m = &*nest.m;
    let has_threads = rt::is_independent(m, each) && carried.is_some_and(|all| !all.iter().any(|it| it.is_ordered(m)));
    !has_threads && !m.ancestors(each).any(|outer| rt::is_independent(m, outer) && m.results(outer).is_empty())
}

/// An op of the loop's body, with all that it holds.
struct Statement {
    op: Op,
    accesses: Vec<ArrayRef>,
    /// The statements whose results it uses.
    sources: Vec<Op>,
    uses_carried: bool,
    /// Whether it has to stay in the serial loop for its own sake.
    is_pinned: bool,
    may_fail: bool,
}

fn statements(nest: &mut Nest, each: scf::For) -> Vec<Statement> {
    let (ops, all, loop_may_fail) = (body_ops(nest.m, each), nest.accesses_in(each), nest.may_fail(each.0));
    let statement = |op: Op| {
        let accesses = nest.accesses_in(op);
        let recurs = nest.may_carry(each, [&accesses, &all], &[]) || nest.may_carry(each, [&all, &accesses], &[]);
        let m = &*nest.m;
        let inside = || std::iter::once(op).chain(m.descendants(op));
        let operands = || inside().flat_map(|user| m.operands(user));
        // A loop that never ends would hide the error of an earlier iteration.
        let may_fail = nest.may_fail(op) || loop_may_fail && inside().any(|op| m.is::<scf::While>(op));
        let is_checked =
            m.results(op).any(|it| m.ty(it) == Type::I1 && m.users(it).any(|user| m.is::<rt::Check>(user)));
        Statement {
            op,
            accesses,
            sources: operands().filter_map(|&operand| m.defining_op(operand)).collect(),
            uses_carried: operands().any(|operand| each.iter_args(m).contains(operand)),
            is_pinned: recurs || may_fail || is_checked,
            may_fail,
        }
    };
    ops.into_iter().map(statement).collect()
}

impl Statement {
    /// Whether it has to come after an earlier statement of the same iteration.
    fn follows(&self, m: &Module, each: scf::For, earlier: &Statement) -> bool {
        self.sources.contains(&earlier.op)
            || earlier.may_fail && !is_speculatable(m, self.op)
            || self.accesses.iter().any(|own| earlier.accesses.iter().any(|other| may_conflict(m, each, own, other)))
    }
}

/// The ops that depend on no recurrence, and then those of the others on which none depends.
fn free_ops(m: &Module, each: scf::For, statements: &[Statement]) -> [Vec<Op>; 2] {
    let (mut before, mut rest) = (Vec::new(), Vec::<&Statement>::new());
    for it in statements {
        let waits = it.is_pinned || it.uses_carried || rest.iter().any(|earlier| it.follows(m, each, earlier));
        if waits { rest.push(it) } else { before.push(it.op) }
    }
    let (mut after, mut tied) = (Vec::new(), Vec::<&Statement>::new());
    for it in rest.into_iter().rev() {
        let is_yielded = scf::yielded(m, m.body(each)).iter().any(|&next| m.defining_op(next) == Some(it.op));
        let is_awaited = it.is_pinned || is_yielded || tied.iter().any(|later| later.follows(m, each, it));
        if is_awaited { tied.push(it) } else { after.push(it.op) }
    }
    after.reverse();
    [before, after]
}

fn pays(nest: &mut Nest, each: scf::For, statements: &[Statement], free: &[Op]) -> bool {
    let m = &*nest.m;
    let (moved, kept): (Vec<&Statement>, Vec<&Statement>) = statements.iter().partition(|it| free.contains(&it.op));
    let handed = |from: &[&Statement], to: &[&Statement]| {
        from.iter().filter(|source| to.iter().any(|user| user.sources.contains(&source.op))).count()
    };
    let handovers = (handed(&moved, &kept) + handed(&kept, &moved)) as f64 * HANDOVER_TIME;
    let [moved_time, kept_time] = [&moved, &kept].map(|part| busy_time(m, part.iter().map(|it| it.op)));
    let chain = recurrence_time(m, each);
    let distributed = (kept_time + moved_time / LANE_SPEEDUP + handovers).max(chain);
    if kept.is_empty() || distributed >= (1.0 - MIN_GAIN) * (kept_time + moved_time).max(chain) {
        return false;
    }
    if nest.is_leaf(each) {
        return moved.iter().all(|it| nest.are_contiguous(&it.accesses, each));
    }
    // A loop in the serial part would find the data of its iteration gone from the cache.
    kept.iter().all(|it| nest.m.cast(it.op).is_none_or(|inner| is_short(nest.m, inner)))
}

fn distribute(nest: &mut Nest, each: scf::For) {
    let statements = statements(nest, each);
    let free = free_ops(nest.m, each, &statements);
    let [before, after] = free.map(|free| Some(free).filter(|free| pays(nest, each, &statements, free)));
    if before.is_none() && after.is_none() {
        return;
    }
    let (length, parallelism) = match nest.is_leaf(each) {
        true => (2 * nest.target.max_lanes(), Parallelism::lockstep(Parallelism::ANY_LANES)),
        false => (nest.max_trips(each).clamp(1, THREADED_STRIP.into()) as i64, Parallelism::INDEPENDENT),
    };

    nest.strip_mine(each, length);
    let m = &mut *nest.m;
    for &op in before.iter().flatten().rev() {
        m.move_op(op, m.start_of(m.body(each)));
    }
    for &op in after.iter().flatten() {
        m.move_op(op, end_of(m, each));
    }
    let first_kept = before.and_then(|free| m.next_op(*free.last()?));
    let cuts = [first_kept.map(Leaving::Before), after.map(|free| Leaving::From(free[0]))];
    rt::clear_loop_marks(m, each.0);
    for cut in cuts.into_iter().flatten() {
        let loops = nest.distribute(each, cut, length).expect("scalars can be handed over");
        loops.into_iter().filter(|&it| it != each).for_each(|free| parallelism.set(nest.m, free));
    }
}
