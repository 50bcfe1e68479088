//! How loops count, and how often they run.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use super::ranges::Ranges;

/// A nest whose innermost body runs less often than this is left as it is written.
const FEWEST_HOT_TRIPS: i128 = 512;
/// A loop with more ops is not copied, which keeps compile time linear.
const MOST_COPIED_OPS: usize = 1500;
/// A loop with at most this many iterations is better unrolled than spread.
const MOST_SHORT_TRIPS: u64 = 7;
/// A sum can be multiplied by a step below this without overflow.
const SMALL_STEP_LIMIT: i64 = 1 << 24;

pub(crate) fn is_short(m: &Module, each: scf::For) -> bool {
    each.trip_count(m).is_some_and(|trips| trips <= MOST_SHORT_TRIPS)
}

pub(crate) fn has_unit_step(m: &Module, each: scf::For) -> bool {
    m.ty(each.step(m)) == Type::INDEX && m.constant_int(each.step(m)) == Some(1) && !each.unsigned_cmp(m)
}

/// A loop's step, if it is a small positive constant.
pub(crate) fn small_step(m: &Module, each: scf::For) -> Option<i64> {
    m.constant_int(each.step(m)).filter(|step| (1..SMALL_STEP_LIMIT).contains(step))
}

/// Whether a loop holds no other loop, and no region but those of `scf.if`.
pub(crate) fn is_innermost(m: &Module, each: scf::For) -> bool {
    m.descendants(each).all(|op| m.regions(op).is_empty() || m.is::<scf::If>(op))
}

/// Whether a loop counts up by a known step, as threads and lanes need.
pub(crate) fn is_regular(m: &Module, op: scf::For) -> bool {
    let is_wide = matches!(m.ty(op.step(m)), Type::INDEX | Type::I64 | Type::I32);
    is_wide && !op.unsigned_cmp(m) && m.constant_int(op.step(m)).is_some_and(|step| (1..1 << 24).contains(&step))
}

/// How often a loop with constant bounds runs.
pub(crate) fn constant_trip_count(m: &Module, op: scf::For) -> Option<i64> {
    op.trip_count(m)?.try_into().ok()
}

/// A loop's counter after `done` of its `trips`; or its upper bound after all of them, since the
/// first value that the counter does not take may be past the largest integer.
pub(crate) fn counter_after(b: &mut Builder, op: scf::For, done: Value, trips: Value) -> Value {
    let distance = b.muli(done, op.step(b));
    let (counter, is_inside) = (b.addi(op.lower_bound(b), distance), b.cmpi(CmpIPredicate::Ult, done, trips));
    b.select(is_inside, counter, op.upper_bound(b))
}

/// How often a loop with a positive step runs, as an unsigned number of the bounds' type.
pub(crate) fn trip_count(b: &mut Builder, lower: Value, upper: Value, step: Value) -> Value {
    let end = b.maxsi(lower, upper);
    let distance = b.subi(end, lower);
    if b.constant_int(step) == Some(1) {
        return distance;
    }
    let [zero, one] = [0, 1].map(|value| b.const_int(b.ty(lower), value));
    let short = b.subi(distance, one);
    let later = b.divui(short, step);
    let (count, is_empty) = (b.addi(later, one), b.cmpi(CmpIPredicate::Eq, distance, zero));
    b.select(is_empty, zero, count)
}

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
