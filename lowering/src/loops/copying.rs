//! When a loop may be copied, and the copy that stands by for rare inputs.

use spirula_dialects::rt;
use spirula_dialects::scf::{self, ScfBuild};
use spirula_ir::prelude::*;

use crate::ranges::Ranges;

/// A nest whose innermost body runs less often than this is left as it is written.
const FEWEST_HOT_TRIPS: i128 = 400;
/// A loop with more ops is not copied, which keeps compile time linear.
const MOST_COPIED_OPS: usize = 1500;

/// The most iterations that a loop may have.
pub(super) fn most_trips(m: &Module, ranges: &mut Ranges, each: scf::For) -> i128 {
    if m.int_width(m.ty(each.step(m))).is_none_or(|width| width > 64) || each.unsigned_cmp(m) {
        return i64::MAX.into();
    }
    let span = ranges.sum(m, each.upper_bound(m)) - ranges.sum(m, each.lower_bound(m));
    let (span, step) = (ranges.sum_interval(m, &span).high.max(0), ranges.interval(m, each.step(m)).low.max(1));
    ((span + step - 1) / step).min(i64::MAX.into())
}

/// How often the busiest block inside an op may run each time that the op does.
fn busiest(m: &Module, ranges: &mut Ranges, op: Op) -> i128 {
    let inner =
        m.children(op).filter(|&inner| !m.regions(inner).is_empty()).map(|inner| busiest(m, ranges, inner)).max();
    let own = match m.kind(op) {
        scf::For::KIND => most_trips(m, ranges, scf::For(op)),
        scf::While::KIND => FEWEST_HOT_TRIPS,
        _ => 1,
    };
    (own * inner.unwrap_or(1)).min(FEWEST_HOT_TRIPS)
}

/// Whether a loop may run long enough to repay the time that it takes to compile it again.
pub(crate) fn is_worth_copying(m: &Module, ranges: &mut Ranges, each: scf::For) -> bool {
    if m.descendants(each).nth(MOST_COPIED_OPS).is_some() {
        return false;
    }
    let mut trips = busiest(m, ranges, each.0);
    for outer in m.ancestors(each) {
        trips *= m
            .cast(outer)
            .map_or(if m.is::<scf::While>(outer) { FEWEST_HOT_TRIPS } else { 1 }, |outer| most_trips(m, ranges, outer));
        trips = trips.min(FEWEST_HOT_TRIPS);
    }
    trips >= FEWEST_HOT_TRIPS
}

/// Lets a loop run only if `passes` holds, and otherwise a plain copy of it, which is taken to be rare.
pub(crate) fn version(m: &mut Module, each: scf::For, passes: Value) {
    let b = &mut Builder::before(m, each);
    let (types, results) = (b.result_types(each), b.results(each).to_values());
    let copy = |b: &mut Builder| {
        let copy = b.clone_op(each, &mut Mapping::new());
        for op in std::iter::once(copy).chain(b.descendants(copy)).collect::<Vec<_>>() {
            rt::clear_loop_marks(b, op);
        }
        b.results(copy).to_values()
    };
    let merged = b.if_else(passes, &types, |_| results.clone(), copy);
    let branch = scf::If(b.prev_op(each).expect("the branch stands before the loop"));
    let then_end = b.last_op(branch.then_block(b)).expect("the branch yields");
    for (result, merged) in results.into_iter().zip(merged) {
        b.replace_uses_if(result, merged, |m, at| m.user(at) != then_end);
    }
    b.move_op(each, Point::Before(then_end));
    rt::mark_likely(b, branch.0);
}
