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
//!
//! If an inner loop's bounds follow the outer counter, the counts that all copies have are jammed, and the
//! triangles at the ends run on their own. If each row needs the one before, the copies are skewed first.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::IntOp;
use spirula_dialects::rt::{self, Parallelism};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::Nest;
use super::reshape::{Leaving, body_ops, empty_loop, end_of, set_bounds, set_inits, set_yields, steps};
use super::timing::{busy_time, has_slow_recurrence, recurrence_time};
use crate::analysis::accesses::ArrayRef;
use crate::analysis::dependence::Distance;
use crate::analysis::ranges::End;
use crate::analysis::strides::Stride;
use crate::analysis::trips::{is_short, trip_count};
use crate::transform::versioning::clear_marks;

/// The rows of a register tile. More would save few further loads.
const MAX_TILE_ROWS: i64 = 4;
/// The vector registers that each row of a tile should have for one value.
const MIN_TILE_WIDTH: i64 = 2;
/// Each copy of scalar code needs integer registers for its addresses.
const MAX_SCALAR_COPIES: i64 = 6;
/// A shorter loop overlaps with its next run by itself.
const MIN_INNER_TRIPS: i128 = 16;
/// A longer body is bound by its arithmetic, and not by its loads.
const MAX_INNER_OPS: usize = 48;
/// The most ops that are copied.
const MAX_OUTER_OPS: usize = 160;
/// How many iterations each skewed copy lags behind the one before. One more than a stencil's reach lets
/// it use results that are ready.
const SKEW: i64 = 2;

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

#[derive(Clone, Copy)]
struct Plan {
    outer: scf::For,
    copies: i64,
    is_skewed: bool,
    /// Whether a loop around `outer` will have lanes, which leaves no room for a stack buffer.
    is_inside_lanes: bool,
}

/// What would pay for an innermost loop, best first.
fn plans(nest: &mut Nest, inner: scf::For, around: &[scf::For]) -> Vec<Plan> {
    let accesses = nest.accesses_in(inner);
    let mut suits_lanes =
        |each: scf::For| rt::may_run_in_lockstep(nest.m, each) && nest.are_contiguous(&accesses, each);
    let (suits_itself, suited_around) = (suits_lanes(inner), around.iter().copied().find(|&outer| suits_lanes(outer)));
    let own_lanes = (suits_itself && !has_slow_recurrence(nest.m, inner)).then_some(inner);
    // Lanes along an outer loop spare a reduction the adding up of its lanes.
    let lanes =
        if nest.m.results(inner).is_empty() { own_lanes.or(suited_around) } else { suited_around.or(own_lanes) };

    let registers = |ty: Type| {
        let bits = nest.m.bit_width(nest.m.element_type(ty)).unwrap_or(64);
        (nest.m.element_count(ty).unwrap_or(1).saturating_mul(bits.into()) - 1) / nest.target.vector_bits + 1
    };
    let carried = nest.m.result_types(inner).into_iter().map(registers).fold(0, i64::saturating_add);
    let room = nest.target.lasting_registers() / carried.max(1);
    let mut plans = Vec::new();
    let mut candidates: Vec<scf::For> =
        around.iter().copied().filter(|&outer| Some(outer) != suited_around).take(2).collect();
    // A matrix that the second loop out reads again and again comes from far away in memory, unlike the row
    // that the first one repeats. Sharing that saves more.
    if let [near, far] = candidates[..]
        && !nest.m.results(inner).is_empty()
        && accesses
            .iter()
            .any(|it| [inner, near, far].map(|each| nest.stride(it, each) == Stride::ZERO) == [false, false, true])
    {
        candidates.reverse();
    }
    for outer in candidates {
        let shared: Vec<&ArrayRef> = accesses.iter().filter(|it| nest.stride(it, outer) == Stride::ZERO).collect();
        let plan = Plan { outer, copies: 0, is_skewed: false, is_inside_lanes: false };
        if let Some(lanes) = lanes {
            let mut is_vector = |access: &&ArrayRef| nest.stride(access, lanes) != Stride::ZERO;
            let (saved, all) =
                (shared.into_iter().filter(&mut is_vector).count(), accesses.iter().filter(is_vector).count());
            let copies = (room / MIN_TILE_WIDTH).min(MAX_TILE_ROWS);
            let is_inside_lanes = nest.m.contains(lanes, outer);
            plans.extend((saved > 0 && 3 * saved >= all).then_some(Plan { copies, is_inside_lanes, ..plan }));
        } else if has_slow_recurrence(nest.m, inner) {
            let own = nest.m.descendants(inner).filter(|&op| !shared.iter().any(|access| access.op == op));
            let filling = (recurrence_time(nest.m, inner) / busy_time(nest.m, own)).round() as i64;
            let copies = filling.min(room).min(MAX_SCALAR_COPIES);
            plans.push(Plan { copies, ..plan });
            plans.extend((nest.parent(inner) == Some(outer)).then_some(Plan { copies, is_skewed: true, ..plan }));
        }
    }
    plans.retain(|plan| plan.copies > 1 && nest.max_trips(plan.outer) >= (2 * plan.copies).into());
    plans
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

/// Whether only the ops after the last inner loop use what a loop carries. The copies run those in turn.
fn uses_carried_values_last(m: &Module, outer: scf::For) -> bool {
    let last: Vec<Op> = m.ops(m.body(outer)).rev().take_while(|&op| !m.is::<scf::For>(op)).collect();
    let mut users = outer.iter_args(m).iter().flat_map(|&carried| m.users(carried));
    users.all(|user| last.iter().any(|&op| op == user || m.contains(op, user)))
}

/// Whether the loops that `part` is or holds have the same bounds in all iterations of `outer`.
fn has_common_bounds(nest: &Nest, outer: scf::For, part: scf::For) -> bool {
    let m = &*nest.m;
    let loops: Vec<scf::For> = m.find_all(part.0).into_iter().chain((part != outer).then_some(part)).collect();
    let counters: Values = loops.iter().map(|each| each.induction_var(m)).collect();
    loops.into_iter().all(|each| nest.slice(outer, &steps(m, each), &counters).is_some())
}

/// The accesses of a run of ops between loops. The copies run it one after another.
struct Segment {
    loops: Vec<scf::For>,
    accesses: Vec<ArrayRef>,
}

fn find_segments(nest: &Nest, each: scf::For, loops: &[scf::For], segments: &mut Vec<Segment>) {
    for ops in body_ops(nest.m, each).split_inclusive(|&op| nest.m.is::<scf::For>(op)) {
        let inner = ops.last().and_then(|&op| nest.m.cast::<scf::For>(op));
        let accesses = ops[..ops.len() - usize::from(inner.is_some())].iter().flat_map(|&op| nest.accesses_in(op));
        segments.push(Segment { loops: loops.to_vec(), accesses: accesses.collect() });
        if let Some(inner) = inner {
            find_segments(nest, inner, &[loops, &[inner]].concat(), segments);
        }
    }
}

/// Whether no later iteration of `outer` would overtake one that it depends on, and the inner loops stay as parallel
/// as they are marked.
fn is_legal(nest: &mut Nest, outer: scf::For) -> bool {
    let mut segments = Vec::new();
    find_segments(nest, outer, &[], &mut segments);
    for (first_position, first) in segments.iter().enumerate() {
        for (second_position, second) in segments.iter().enumerate() {
            let accesses = [&first.accesses[..], &second.accesses[..]];
            let mut same = Vec::new();
            for (&each, _) in first.loops.iter().zip(&second.loops).take_while(|(x, y)| x == y) {
                let is_marked = Parallelism::of(nest.m, each) != Parallelism::SERIAL;
                let mut forbidden =
                    [Distance::earlier(each)].into_iter().chain(is_marked.then(|| Distance::later(each)));
                if forbidden.any(|distance| nest.may_carry(outer, accesses, &[&same[..], &[distance]].concat())) {
                    return false;
                }
                same.push(Distance::same(each));
            }
            if second_position < first_position && nest.may_carry(outer, accesses, &same) {
                return false;
            }
        }
    }
    true
}

/// Distributes a strip so that one of its parts runs the counts of an inner loop that all its iterations have.
/// Returns that part, if all of this is legal and it can be jammed.
fn cut_out_rectangle(nest: &mut Nest, mut strip: scf::For, plan: Plan) -> Option<scf::For> {
    let loops = body_ops(nest.m, strip).into_iter().filter_map(|op| nest.m.cast::<scf::For>(op));
    let uneven: Vec<scf::For> = loops.filter(|&each| plan.is_skewed || !has_common_bounds(nest, strip, each)).collect();
    let [mut middle] = uneven[..] else { return None };
    nest.can_strip_mine(middle).then_some(())?;
    if plan.is_skewed {
        middle = skew(nest, strip, middle);
    }

    let b = &mut Builder::before(nest.m, strip);
    let (first, [lower, upper, _]) = (strip.lower_bound(b), steps(b, middle));
    let counts = [first, b.add_const(first, plan.copies - 1)];
    let (start, end) = (nest.extreme(strip, lower, End::High, counts)?, nest.extreme(strip, upper, End::Low, counts)?);
    let has_head = nest.trend(strip, lower)? != 0;
    let tail = (nest.trend(strip, upper)? != 0).then(|| {
        let b = &mut Builder::before(nest.m, middle);
        let beyond = b.maxsi(start, end);
        let from = b.maxsi(lower, beyond);
        let tail = scf::For(nest.copy(middle, nest.m.after(middle), &mut Mapping::new()));
        let results = nest.m.results(middle).to_values();
        nest.substitute(strip, &results, &nest.m.results(tail).to_values());
        set_inits(nest.m, tail, &results);
        set_bounds(nest.m, tail, from, upper);
        clear_marks(nest.m, tail.0);
        tail
    });
    if has_head {
        let until = Builder::before(nest.m, middle).minsi(upper, start);
        let head = scf::For(nest.copy(middle, Point::Before(middle.0), &mut Mapping::new()));
        let results = nest.m.results(head).to_values();
        set_inits(nest.m, middle, &results);
        set_bounds(nest.m, head, lower, until);
        clear_marks(nest.m, head.0);
    }
    set_bounds(nest.m, middle, start, end);
    nest.facts.ranges.forget_sums();

    if let Some(tail) = tail {
        [strip, _] = distribute_at(nest, strip, tail, plan.copies)?;
    }
    if has_head {
        [_, strip] = distribute_at(nest, strip, middle, plan.copies)?;
    }
    let can_jam = has_common_bounds(nest, strip, strip) && is_legal(nest, strip);
    let parts: Vec<Op> = nest.m.children(nest.m.parent_op(strip)?).collect();
    parts.into_iter().for_each(|part| rt::clear_loop_marks(nest.m, part));
    can_jam.then_some(strip)
}

fn distribute_at(nest: &mut Nest, strip: scf::For, cut: scf::For, trips: i64) -> Option<[scf::For; 2]> {
    let ops = body_ops(nest.m, strip);
    let (before, from) = ops.split_at(ops.iter().position(|&op| op == cut.0)?);
    let [first, second] = [before, from].map(|ops| ops.iter().flat_map(|&op| nest.accesses_in(op)).collect::<Vec<_>>());
    (!nest.may_carry(strip, [&second, &first], &[])).then_some(())?;
    nest.distribute(strip, Leaving::From(cut.0), trips)
}

/// Replaces `inner` with a loop whose counts are later by [`SKEW`] in each iteration of the strip.
fn skew(nest: &mut Nest, strip: scf::For, inner: scf::For) -> scf::For {
    let b = &mut Builder::before(nest.m, inner);
    let row = b.subi(strip.induction_var(b), strip.lower_bound(b));
    let (lag, [lower, upper, step]) = (b.mul_const(row, SKEW), steps(b, inner));
    let bounds = [b.addi(lower, lag), b.addi(upper, lag), step];
    let skewed = empty_loop(b, bounds, &inner.init_args(b));
    let marks = b.discardable_attrs(inner);
    b.set_discardable_attrs(skewed, marks);
    rt::clear_loop_marks(b, skewed.0);
    b.point = end_of(b, skewed);
    let mut mapping = Mapping::new();
    mapping.insert(inner.induction_var(b), b.subi(skewed.induction_var(b), lag));
    mapping.insert_all(inner.iter_args(b).iter().copied(), skewed.iter_args(b).iter().copied());
    for op in body_ops(nest.m, inner) {
        nest.copy(op, end_of(nest.m, skewed), &mut mapping);
    }
    let yields = mapping.values(scf::yielded(nest.m, nest.m.body(inner)));
    set_yields(nest.m, skewed, &yields);
    nest.replace(inner, &nest.m.results(skewed).to_values());
    skewed
}

/// Replaces a loop of exactly `count` iterations with that many copies of its body, whose inner loops are fused.
fn unroll(nest: &mut Nest, strip: scf::For, count: i64) {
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
    nest.m.replace(strip, &carried);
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
