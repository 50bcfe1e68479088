//! Unroll-and-jam: several iterations of an outer loop share one run of the loops inside it.
//!
//! ```text
//! for i {                                for i step 2 {
//!   for k { s += a[i, k] * x[k] }   =>     for k { t = x[k];  s0 += a[i, k] * t;  s1 += a[i + 1, k] * t }
//!   y[i] = s                               y[i] = s0;  y[i + 1] = s1
//! }                                      }  and the loop as it was for the rest
//! ```
//!
//! Where an inner loop will have lanes, that makes a register tile: what the copies have in common is loaded once.
//! In scalar code, the copies fill the waits of each other's recurrences. No operation changes its order within
//! a recurrence, so no result changes.

mod legality;
mod plans;
mod triangles;

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::IntOp;
use spirula_dialects::rt::{self, Parallelism};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use self::legality::{has_common_bounds, is_legal, uses_carried_values_last};
use self::plans::{Plan, plans};
use self::triangles::cut_out_rectangle;
use super::Nest;
use super::reshape::{body_ops, empty_loop, end_of, set_bounds, set_inits, set_yields, steps};
use crate::analysis::trips::{is_short, trip_count};

/// A shorter loop overlaps with its next run by itself.
const MIN_INNER_TRIPS: i128 = 16;
/// A longer body is bound by its arithmetic, and not by its loads.
const MAX_INNER_OPS: usize = 48;
/// The most ops that are copied.
const MAX_OUTER_OPS: usize = 160;

pub(super) fn unroll_and_jam(nest: &mut Nest) {
    let mut done: Vec<scf::For> = Vec::new();
    for inner in nest.loops() {
        let m = &*nest.m;
        let is_candidate =
            nest.is_leaf(inner) && !is_short(m, inner) && m.descendants(inner).nth(MAX_INNER_OPS).is_none();
        let mut around: Vec<scf::For> = std::iter::successors(nest.parent(inner), |&it| nest.parent(it)).collect();
        if !is_candidate || nest.max_trips(inner) < MIN_INNER_TRIPS || around.iter().any(|outer| done.contains(outer)) {
            continue;
        }
        around.retain(|&outer| !done.iter().any(|&other| nest.m.contains(outer, other)));
        for plan in plans(nest, inner, &around) {
            let has_known_trips = plan.outer.trip_count(nest.m).is_some();
            if !done.iter().any(|&other| nest.m.contains(plan.outer, other)) && jam(nest, plan).is_some() {
                done.push(plan.outer);
                // What is left of a loop may be all of it, so the loops inside the rest still have their turn.
                if has_known_trips {
                    break;
                }
            }
        }
    }
}

/// Builds the jammed loop before `plan.outer`, which keeps the iterations that do not fill a strip.
fn jam(nest: &mut Nest, plan: Plan) -> Option<()> {
    let Plan { outer, copies, .. } = plan;
    let m = &*nest.m;
    let is_hidden = |op: Op| m.is::<scf::While>(op) || m.is::<scf::For>(op) && nest.parent(scf::For(op)).is_none();
    let is_small = m.descendants(outer).nth(MAX_OUTER_OPS).is_none() && !m.descendants(outer).any(is_hidden);
    (is_small && uses_carried_values_last(m, outer) && nest.is_reorderable(outer) && nest.can_strip_mine(outer))
        .then_some(())?;
    let is_rectangular = !plan.is_skewed && has_common_bounds(nest, outer, outer);
    let is_feasible =
        if is_rectangular { is_legal(nest, outer) } else { nest.m.results(outer).is_empty() && !plan.is_inside_lanes };
    is_feasible.then_some(())?;

    let b = &mut Builder::before(nest.m, outer);
    let [lower, upper, step] = steps(b, outer);
    let trips = trip_count(b, lower, upper, step);
    let left_over = b.with_const(IntOp::RemU, trips, copies);
    let end = b.subi(upper, left_over);
    let strip = scf::For(nest.copy(outer, Point::Before(outer.0), &mut Mapping::new()));
    set_bounds(nest.m, strip, lower, end);
    let strips = nest.strip_mine(strip, copies);
    let Some(strip) = (if is_rectangular { Some(strip) } else { cut_out_rectangle(nest, strip, plan) }) else {
        nest.m.erase(strips);
        return None;
    };
    unroll(nest, strip, copies);

    if rt::may_run_in_lockstep(nest.m, outer) {
        nest.explain(strips, |_| format!("{copies} of its iterations are unrolled and jammed"));
    } else if let Some(marks) = nest.m.discardable_attrs(outer) {
        nest.m.set_discardable_attrs(strips, Some(marks));
    }
    let m = &mut *nest.m;
    Parallelism { threads: rt::is_independent(m, outer), lanes: 1 }.set(m, strips);
    rt::clear_loop_marks(m, outer.0);
    set_bounds(m, outer, end, upper);
    set_inits(m, outer, &m.results(strips).to_values());
    Some(())
}

/// Replaces a loop of exactly `count` iterations with that many copies of its body, whose inner loops are fused.
pub(super) fn unroll(nest: &mut Nest, strip: scf::For, count: i64) {
    let b = &mut Builder::before(nest.m, strip);
    let mut copies: Vec<Mapping> = Vec::new();
    for turn in 0..count {
        let mut copy = Mapping::new();
        copy.insert(strip.induction_var(b), b.add_const(strip.lower_bound(b), turn));
        copies.push(copy);
    }
    let point = Point::Before(strip.0);
    let (last_segment, mut carried) = (fuse_copies(nest, strip, &mut copies, point), strip.init_args(nest.m));
    for copy in &mut copies {
        copy.insert_all(strip.iter_args(nest.m).iter().copied(), carried);
        last_segment.iter().for_each(|&op| _ = nest.copy(op, point, copy));
        carried = copy.values(scf::yielded(nest.m, nest.m.body(strip)));
    }
    nest.replace(strip, &carried);
}

/// Builds the copies of a loop's body up to its last inner loop. Returns the ops after that.
fn fuse_copies(nest: &mut Nest, each: scf::For, copies: &mut [Mapping], point: Point) -> Vec<Op> {
    let mut segment = Vec::new();
    for op in body_ops(nest.m, each) {
        let Some(inner) = nest.m.cast::<scf::For>(op) else {
            segment.push(op);
            continue;
        };
        copy_segment(nest, &std::mem::take(&mut segment), copies, point);
        let b = &mut Builder::new(nest.m, point, Loc::UNKNOWN);
        b.loc = b.loc(inner);
        let inits: Values = copies.iter().flat_map(|copy| copy.values(&inner.init_args(b))).collect();
        let fused = empty_loop(b, steps(b, inner).map(|bound| copies[0].value(bound)), &inits);
        let (marks, width) = (b.discardable_attrs(inner), b.results(inner).len());
        b.set_discardable_attrs(fused, marks);
        for (turn, copy) in copies.iter_mut().enumerate() {
            copy.insert(inner.induction_var(b), fused.induction_var(b));
            copy.insert_all(inner.iter_args(b).iter().copied(), fused.iter_args(b)[turn * width..].iter().copied());
            copy.insert_all(b.results(inner), b.results(fused).skip(turn * width));
        }
        let end = end_of(b, fused);
        let last_segment = fuse_copies(nest, inner, copies, end);
        copy_segment(nest, &last_segment, copies, end);
        let yields: Values =
            copies.iter().flat_map(|copy| copy.values(scf::yielded(nest.m, nest.m.body(inner)))).collect();
        set_yields(nest.m, fused, &yields);
    }
    segment
}

fn copy_segment(nest: &mut Nest, ops: &[Op], copies: &mut [Mapping], point: Point) {
    for copy in copies {
        ops.iter().for_each(|&op| _ = nest.copy(op, point, copy));
    }
}
