//! How loops count, and how often they run.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::{self, IntOp, Operation};
use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use super::ranges::{Interval, Ranges};

/// A nest whose innermost body runs less often than this is left as it is written.
pub(crate) const MIN_HOT_TRIPS: i128 = 512;
/// A nest with more ops is copied only at its innermost loops, which keeps compile time linear.
const MAX_COPIED_OPS: usize = 1500;
/// A loop with fewer iterations would leave lanes of a 256-bit register empty.
const MIN_LONG_TRIPS: u64 = 8;
/// How many values are followed back from the next count of an `scf.while`.
const MAX_STEP_OPS: usize = 32;
/// A sum can be multiplied by a step below this without overflow.
const MAX_STEP: i64 = 1 << 24;

/// The most iterations with which a loop is better unrolled than given lanes. Those of a reduction must meet again,
/// which takes longer than filling one register saves.
pub(crate) fn max_short_trips(m: &Module, each: scf::For) -> u64 {
    MIN_LONG_TRIPS - u64::from(m.results(each).is_empty())
}

pub(crate) fn is_short(m: &Module, each: scf::For) -> bool {
    each.trip_count(m).is_some_and(|trips| trips <= max_short_trips(m, each))
}

pub(crate) fn is_loop(m: &Module, op: Op) -> bool {
    matches!(m.kind(op), scf::For::KIND | scf::While::KIND)
}

pub(crate) fn is_in_loop(m: &Module, op: Op) -> bool {
    m.ancestors(op).any(|outer| is_loop(m, outer))
}

/// A loop's step, if it is a small positive constant and the loop compares as signed.
pub(crate) fn constant_step(m: &Module, each: scf::For) -> Option<i64> {
    m.constant_int(each.step(m)).filter(|step| (1..MAX_STEP).contains(step) && !each.unsigned_cmp(m))
}

/// Whether a loop counts indices one by one.
pub(crate) fn has_unit_step(m: &Module, each: scf::For) -> bool {
    m.ty(each.step(m)) == Type::INDEX && constant_step(m, each) == Some(1)
}

/// Whether a loop holds no other loop, and no region but those of `scf.if`.
pub(crate) fn is_innermost(m: &Module, each: scf::For) -> bool {
    m.descendants(each).all(|op| m.regions(op).is_empty() || m.is::<scf::If>(op))
}

/// Whether a loop counts up by a known step, as threads and lanes need.
pub(crate) fn is_regular(m: &Module, op: scf::For) -> bool {
    matches!(m.ty(op.step(m)), Type::INDEX | Type::I64 | Type::I32) && constant_step(m, op).is_some()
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

/// The constants that a trip of an `scf.while` may add to the value that it carries at a position.
pub(crate) fn while_steps(m: &Module, each: scf::While, position: usize) -> Option<Interval> {
    let (carried, next) = (m.arguments(m.body(each))[position], scf::yielded(m, each.after_block(m))[position]);
    let (mut pending, mut steps) = (vec![(next, 0_i128)], None::<Interval>);
    matches!(m.ty(carried), Type::INDEX | Type::I64 | Type::I32).then_some(())?;
    for _ in 0..MAX_STEP_OPS {
        let Some((value, sum)) = pending.pop() else { return steps };
        match (m.definition(value), eval::producer(m, value)) {
            _ if value == carried => {
                steps = Some(Interval::new(sum, sum)).map(|it| steps.map_or(it, |all| all.hull(it)))
            }
            (Definition::Argument(block, at), _) if block == each.after_block(m) => {
                pending.push((scf::yielded(m, m.body(each))[1 + at], sum));
            }
            (_, Some((Operation::Int(op @ (IntOp::Add | IntOp::Sub)), &[source, amount]))) => {
                let amount = i128::from(i32::try_from(m.constant_int(amount)?).ok()?);
                pending.push((source, if op == IntOp::Add { sum + amount } else { sum - amount }));
            }
            (_, Some((Operation::Select, &[_, x, y]))) => pending.extend([(x, sum), (y, sum)]),
            (Definition::Result(op, at), _) => {
                let branch = m.cast::<scf::If>(op)?;
                pending
                    .extend([branch.then_block(m), branch.else_block(m)?].map(|arm| (scf::yielded(m, arm)[at], sum)));
            }
            _ => return None,
        }
    }
    None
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
    busiest(m, ranges, function, MIN_HOT_TRIPS) == MIN_HOT_TRIPS
}

/// The most iterations that a loop may have.
pub(crate) fn max_trips(m: &Module, ranges: &mut Ranges, each: scf::For) -> i128 {
    if m.int_width(m.ty(each.step(m))).is_none_or(|width| width > 64) || each.unsigned_cmp(m) {
        return i64::MAX.into();
    }
    // A tile ends at the lesser of two bounds, of which one is near its start.
    let upper = each.upper_bound(m);
    let [first, second] = eval::operands_if(m, upper, IntOp::MinS).unwrap_or([upper; 2]).map(|end| {
        let span = ranges.sum(m, end) - ranges.sum(m, each.lower_bound(m));
        ranges.sum_interval(m, &span).high
    });
    let (span, step) = (first.min(second).max(0), ranges.interval(m, each.step(m)).low.max(1));
    ((span + step - 1) / step).min(i64::MAX.into())
}

/// Bounds the trips of loops for a code generator, and remembers what it has found out about one module.
#[derive(Default)]
pub struct TripCounts(Ranges);

impl TripCounts {
    /// The most iterations that a loop may have.
    pub fn max(&mut self, m: &Module, each: scf::For) -> u64 {
        each.trip_count(m).unwrap_or_else(|| max_trips(m, &mut self.0, each) as u64)
    }
}

/// How often an op may run its regions.
fn repeats(m: &Module, ranges: &mut Ranges, op: Op) -> i128 {
    match m.kind(op) {
        scf::For::KIND => max_trips(m, ranges, scf::For(op)),
        scf::While::KIND => i64::MAX.into(),
        _ => 1,
    }
}

/// How often the busiest block inside an op may run each time that the op does, up to a limit.
fn busiest(m: &Module, ranges: &mut Ranges, op: Op, limit: i128) -> i128 {
    let with_regions = m.children(op).filter(|&inner| !m.regions(inner).is_empty());
    let inner = with_regions.map(|inner| busiest(m, ranges, inner, limit)).max();
    (repeats(m, ranges, op) * inner.unwrap_or(1)).min(limit)
}

/// How often the busiest block inside an op may run in one call of its function, up to a limit.
pub(crate) fn max_runs(m: &Module, ranges: &mut Ranges, op: Op, limit: i128) -> i128 {
    let inside = busiest(m, ranges, op, limit);
    m.ancestors(op).fold(inside, |runs, outer| (runs * repeats(m, ranges, outer)).min(limit))
}

/// Whether a loop may run long enough to repay the time that it takes to compile it again.
pub(crate) fn is_worth_copying(m: &Module, ranges: &mut Ranges, each: scf::For) -> bool {
    (m.descendants(each).nth(MAX_COPIED_OPS).is_none() || is_innermost(m, each))
        && max_runs(m, ranges, each.0, MIN_HOT_TRIPS) == MIN_HOT_TRIPS
}
