//! Loop versioning: which loops are hot enough to copy, and the plain copy that stands by for the
//! rare inputs that fail a test.

use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use crate::ranges::Ranges;

/// A nest whose innermost body runs less often than this is left as it is written.
const FEWEST_HOT_TRIPS: i128 = 512;
/// A loop with more ops is not copied, which keeps compile time linear.
const MOST_COPIED_OPS: usize = 1500;

/// Whether an op lies in a copy that stands by for rare inputs.
pub(crate) fn is_rare(m: &Module, op: Op) -> bool {
    let is_unlikely_arm = |inner: Op| {
        m.parent_op(inner).is_some_and(|it| rt::is_likely(m, it) && m.parent_region(inner) == Some(m.region(it, 1)))
    };
    std::iter::once(op).chain(m.ancestors(op)).any(is_unlikely_arm)
}

/// Whether some block of a function may run often in one call.
pub(crate) fn is_hot(m: &Module, ranges: &mut Ranges, function: Op) -> bool {
    busiest(m, ranges, function) >= FEWEST_HOT_TRIPS
}

/// The most iterations that a loop may have.
pub(crate) fn most_trips(m: &Module, ranges: &mut Ranges, each: scf::For) -> i128 {
    if m.int_width(m.ty(each.step(m))).is_none_or(|width| width > 64) || each.unsigned_cmp(m) {
        return i64::MAX.into();
    }
    let span = ranges.sum(m, each.upper_bound(m)) - ranges.sum(m, each.lower_bound(m));
    let (span, step) = (ranges.sum_interval(m, &span).high.max(0), ranges.interval(m, each.step(m)).low.max(1));
    ((span + step - 1) / step).min(i64::MAX.into())
}

/// How often an op may run its regions, as far as that tells whether it is hot.
fn repeats(m: &Module, ranges: &mut Ranges, op: Op) -> i128 {
    match m.kind(op) {
        scf::For::KIND => most_trips(m, ranges, scf::For(op)),
        scf::While::KIND => FEWEST_HOT_TRIPS,
        _ => 1,
    }
}

/// How often the busiest block inside an op may run each time that the op does.
fn busiest(m: &Module, ranges: &mut Ranges, op: Op) -> i128 {
    let inner =
        m.children(op).filter(|&inner| !m.regions(inner).is_empty()).map(|inner| busiest(m, ranges, inner)).max();
    (repeats(m, ranges, op) * inner.unwrap_or(1)).min(FEWEST_HOT_TRIPS)
}

/// Whether a loop may run long enough to repay the time that it takes to compile it again.
pub(crate) fn is_worth_copying(m: &Module, ranges: &mut Ranges, each: scf::For) -> bool {
    if m.descendants(each).nth(MOST_COPIED_OPS).is_some() {
        return false;
    }
    let inside = busiest(m, ranges, each.0);
    let trips =
        m.ancestors(each).fold(inside, |trips, outer| (trips * repeats(m, ranges, outer)).min(FEWEST_HOT_TRIPS));
    trips >= FEWEST_HOT_TRIPS
}

/// Lets a loop run only if `passes` holds, and otherwise a plain copy of it, which is taken to be rare.
/// Returns the copy.
pub(crate) fn version(m: &mut Module, each: scf::For, passes: Value) -> Op {
    let b = &mut Builder::before(m, each);
    let (copy, results) = (b.clone_op(each, &mut Mapping::new()), b.results(each).to_values());
    clear_marks(b, copy);
    let types = b.result_types(each);
    let branch = scf::If::build(b, passes, &types);
    for (&result, merged) in results.iter().zip(b.results(branch)) {
        b.replace_all_uses(result, merged);
    }
    for (region, op) in [(branch.then_region(b), each.0), (branch.else_region(b), copy)] {
        b.fill_region(region, &[], |b, _| {
            b.insert(op);
            scf::Yield::build(b, &b.results(op).to_values());
        });
    }
    rt::mark_likely(b, branch.0);
    copy
}

/// Makes a loop and those inside it ordinary ones, so that they stay small.
pub(crate) fn clear_marks(m: &mut Module, each: Op) {
    rt::clear_loop_marks(m, each);
    m.walk(each, rt::clear_loop_marks);
}
