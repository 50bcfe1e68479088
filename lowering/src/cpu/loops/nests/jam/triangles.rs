//! Prepares a strip whose inner loop has other bounds in each iteration. The counts that all have are jammed, and the
//! triangles at the ends run on their own.
//!
//! ```text
//! for i in i0..i0 + 4 { for k in 0..i { .. } }    =>    for i in i0..i0 + 4 { for k in 0..i0 { .. } }
//!                                                       for i in i0..i0 + 4 { for k in i0..i { .. } }
//! ```
//!
//! If each row needs the one before, the rows are skewed first, which leaves a triangle at each end.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use super::Plan;
use super::legality::{has_common_bounds, is_legal};
use crate::analysis::ranges::End;
use crate::cpu::loops::nests::Nest;
use crate::cpu::loops::nests::reshape::{
    Leaving, body_ops, empty_loop, end_of, set_bounds, set_inits, set_yields, steps,
};
use crate::transform::versioning::clear_marks;

/// How many iterations each skewed copy lags behind the one before. One more than a stencil's reach lets
/// it use results that are ready.
const SKEW: i64 = 2;

/// Distributes a strip so that one of its parts runs the counts of an inner loop that all its iterations have.
/// Returns that part, if all of this is legal and it can be jammed.
pub(super) fn cut_out_rectangle(nest: &mut Nest, mut strip: scf::For, plan: Plan) -> Option<scf::For> {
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
