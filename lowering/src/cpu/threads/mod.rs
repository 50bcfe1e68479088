//! Moves independent loops into functions that `rt.spread` calls on the thread pool.
//!
//! The loops of a perfect nest share one range of units, numbered in the order in which they would
//! run. The function keeps the nest as it is, and clips each loop to the part that it is given.
//!
//! ```text
//! for i in 0..n { b[i] = a[i] }    =>    rt.spread @part(a, b) over n
//!                                        func @part(first, end, a, b) { for i in first..end { b[i] = a[i] } }
//! ```

use smallvec::SmallVec;
use spirula_dialects::arith::{ArithBuild, AtomicRmwKind};
use spirula_dialects::eval::{IntOp, Operation};
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::{func, rt, scf};
use spirula_ir::prelude::*;

use super::cost::scalar_time;
use super::outline::{function_after, is_copied, pass_captured_except};
use crate::analysis::reductions::{Reduction, reductions};
use crate::analysis::trips;
use crate::analysis::uniformity::is_decrement;

/// The least work, in instructions, that is worth handing to another thread.
const GRAIN_TIME: i64 = 20_000;
/// A nest with this many units keeps any pool busy without its inner loops.
const ENOUGH_UNITS: i64 = 256;
/// An inner loop shorter than this is left whole, with its constant bounds.
const SHORT_LOOP_TIME: f64 = 2000.0;
/// How deep the estimate of an iteration's work follows bounds that are known only at run time.
const MAX_ESTIMATE_DEPTH: usize = 4;

/// Spreads each outermost independent loop that may have enough work.
pub fn spread_over_threads(m: &mut Module, root: Op) -> Result<()> {
    if !m.may_contain(scf::For::KIND) {
        return Ok(());
    }
    let mut outermost = Vec::new();
    let mut walk = m.descendants(root);
    while let Some(op) = walk.next() {
        if let Some(op) = m.cast(op).filter(|&op| can_spread(m, op)) {
            outermost.push(op);
            walk.skip_regions();
        }
    }
    let mut symbols = SymbolTables::default();
    for op in outermost {
        spread(&mut Builder::before(m, op), op, &mut symbols);
    }
    Ok(())
}

fn can_spread(m: &Module, op: scf::For) -> bool {
    let is_constant = |op: Op| m.cast(op).is_none_or(|op| trips::constant_trip_count(m, op).is_some());
    let is_small = || {
        let has_unknown_time = |op| m.is::<scf::While>(op) || m.is::<func::Call>(op) || !is_constant(op);
        is_constant(op.0) && !m.descendants(op).any(has_unknown_time) && scalar_time(m, op.0) < 2.0 * GRAIN_TIME as f64
    };
    rt::is_independent(m, op.0)
        && trips::is_regular(m, op)
        && reductions(m, op).is_some_and(|all| all.iter().all(|it| atomic_kind(m, *it).is_some()))
        && !is_small()
}

/// Parts add their results up in any order, which leaves only integers unchanged.
fn atomic_kind(m: &Module, reduction: Reduction) -> Option<AtomicRmwKind> {
    let operation =
        Operation::of(m, reduction.op, 0).filter(|it| matches!(it, Operation::Int(it) if *it != IntOp::Mul))?;
    AtomicRmwKind::ALL.iter().copied().find(|kind| kind.operation() == Some(operation))
}

/// The loops that share the range of units, outermost first.
fn perfect_nest(m: &Module, outer: scf::For) -> SmallVec<[scf::For; 3]> {
    let (mut nest, mut units) = (SmallVec::new(), 1i64);
    let mut next = Some(outer);
    while let Some(op) = next {
        nest.push(op);
        units = units.saturating_mul(trips::constant_trip_count(m, op).unwrap_or(1));
        let mut with_effects = m.ops(m.body(op)).filter(|&op| !m.has(op, Traits::PURE));
        next = with_effects.next().and_then(|inner| m.cast::<scf::For>(inner)).filter(|&inner| {
            let is_short = trips::constant_trip_count(m, inner).is_some() && scalar_time(m, inner.0) < SHORT_LOOP_TIME;
            let wants_more = units < ENOUGH_UNITS && rt::lanes(m, op.0).is_none() && !is_short;
            let is_rectangular = m.operands(inner).iter().all(|&bound| !m.is_defined_inside(bound, outer));
            let carries_nothing = m.results(op).is_empty() && m.results(inner).is_empty();
            let is_free = rt::is_independent(m, inner.0) && trips::is_regular(m, inner);
            wants_more && is_rectangular && carries_nothing && is_free && with_effects.next().is_none()
        });
    }
    nest
}

/// One loop of a nest, measured in units: iterations, or whole vectors of them.
struct Level {
    op: scf::For,
    trips: Value,
    trips_per_unit: Value,
    units: Value,
}

impl Level {
    fn measure(b: &mut Builder, op: scf::For) -> Level {
        let trips = trips::trip_count(b, op.lower_bound(b), op.upper_bound(b), op.step(b));
        let trips = b.resize(trips, Type::INDEX, false);
        let trips_per_unit = b.const_index(rt::lanes(b, op.0).unwrap_or(1));
        Level { op, trips, trips_per_unit, units: ceil_div(b, trips, trips_per_unit) }
    }

    /// Limits the loop to the units from `first` up to `end`.
    fn clip(&self, b: &mut Builder, first: Value, end: Value) {
        let bounds = [first, end].map(|unit| {
            let done = b.muli(unit, self.trips_per_unit);
            let done = b.minui(done, self.trips);
            let [done, trips] = [done, self.trips].map(|count| b.resize(count, b.ty(self.op.step(b)), false));
            trips::counter_after(b, self.op, done, trips)
        });
        (0..2).for_each(|position| b.set_operand(self.op, position, bounds[position]));
    }
}

/// For a dividend far from the largest integer.
fn ceil_div(b: &mut Builder, dividend: Value, divisor: Value) -> Value {
    let one = b.const_index(1);
    let almost = b.subi(divisor, one);
    let raised = b.addi(dividend, almost);
    b.divui(raised, divisor)
}

fn spread(b: &mut Builder, outer: scf::For, symbols: &mut SymbolTables) {
    let nest = perfect_nest(b, outer);
    let levels: Vec<Level> = nest.iter().map(|&op| Level::measure(b, op)).collect();
    let one = b.const_index(1);
    let count = levels.iter().fold(one, |count, level| b.muli(count, level.units));
    let unit_time = block_time(b, b.body(nest[nest.len() - 1]), outer, MAX_ESTIMATE_DEPTH);
    let grain_time = b.const_index(GRAIN_TIME);
    let unit_time = b.maxsi(unit_time, one);
    let grain = b.divui(grain_time, unit_time);
    let grain = b.maxui(grain, one);
    let totals = share_reductions(b, outer);

    let caller = b.ancestors(outer).find(|&op| b.has(op, Traits::FUNCTION)).expect("loops lie in functions");
    let call_site = b.after(outer);
    let worker = function_after(b, caller, ("part", symbols), &[Type::INDEX; 2], |b| {
        b.insert(outer);
        for Total { cell, kind, part } in totals {
            let first = b.const_index(0);
            memref::AtomicRmw::build(b, part, cell, &[first], kind);
        }
        Values::new()
    });
    let body = b.body(worker);
    clip_nest(b, &levels, [b.arguments(body)[0], b.arguments(body)[1]]);
    hoist_stack_buffers(b, nest[nest.len() - 1], body);
    // The vectorizer must still see which masks are runs of low ones.
    let arguments = pass_captured_except(b, worker, |m, op| is_copied(m, op) || is_decrement(m, op));
    b.point = call_site;
    rt::Spread::build(b, count, grain, &arguments, worker.sym_name(b));
}

/// Where the parts of a loop combine one of their results.
struct Total {
    cell: Value,
    kind: AtomicRmwKind,
    part: Value,
}

/// Turns each result of a loop into a cell that starts as its initial value, and that every part
/// will add to. The loop itself starts from the identity.
fn share_reductions(b: &mut Builder, op: scf::For) -> Vec<Total> {
    let mut totals = Vec::new();
    for (position, reduction) in reductions(b, op).into_iter().flatten().enumerate() {
        let (kind, result) = (atomic_kind(b, reduction).expect("the loop can be spread"), b.result(op, position));
        let element = b.ty(result);
        let (ty, zero) = (b.memref_type(&[1], element, None, None), b.const_index(0));
        let cell = b.alloca(ty, &[]);
        b.store(b.operand(op, 3 + position), cell, &[zero]);
        let identity = kind.operation().and_then(|it| b.neutral(it, b.ty(result))).expect("reductions have identities");
        b.set_operand(op, 3 + position, identity);
        let total = b.at(b.after(op), |b| b.load(cell, &[zero]));
        b.replace_all_uses(result, total);
        totals.push(Total { cell, kind, part: result });
    }
    totals
}

/// Clips each loop to the units from `part[0]` up to `part[1]`.
fn clip_nest(b: &mut Builder, levels: &[Level], mut part: [Value; 2]) {
    for (depth, level) in levels.iter().enumerate() {
        b.go_before(level.op);
        let (one, lower, step) = (b.const_index(1), level.op.lower_bound(b), level.op.step(b));
        let inner_units = levels[depth + 1..].iter().fold(one, |units, inner| b.muli(units, inner.units));
        let (first, end) = (b.divui(part[0], inner_units), ceil_div(b, part[1], inner_units));
        level.clip(b, first, end);
        if let Some(inner) = levels.get(depth + 1) {
            b.go_before(inner.op);
            let distance = b.subi(level.op.induction_var(b), lower);
            let trips = b.divui(distance, step);
            let trips = b.resize(trips, Type::INDEX, false);
            let units_before = b.muli(trips, inner_units);
            let (first, end) = (b.maxui(part[0], units_before), b.subi(part[1], units_before));
            part = [b.subi(first, units_before), b.minui(end, inner_units)];
        }
    }
}

/// The iterations of one part can share their stack buffers.
fn hoist_stack_buffers(b: &mut Builder, innermost: scf::For, function_body: Block) {
    let is_static = |&op: &Op| b.is::<memref::Alloca>(op) && b.operands(op).is_empty();
    for buffer in b.ops(b.body(innermost)).filter(is_static).collect::<Vec<_>>() {
        b.move_op(buffer, b.start_of(function_body));
    }
}

/// Builds an estimate of a block's time, from the bounds of its loops that `outer` does not define.
fn block_time(b: &mut Builder, block: Block, outer: scf::For, depth: usize) -> Value {
    let (mut fixed, mut time) = (0.0, b.const_index(0));
    for op in b.ops(block).collect::<Vec<_>>() {
        let is_known = |op: &scf::For| b.operands(*op)[..3].iter().all(|&bound| !b.is_defined_inside(bound, outer));
        match b.cast::<scf::For>(op).filter(|op| depth > 0 && trips::is_regular(b, *op) && is_known(op)) {
            Some(inner) => {
                let (units, unit_time) =
                    (Level::measure(b, inner).units, block_time(b, b.body(inner), outer, depth - 1));
                let loop_time = b.muli(units, unit_time);
                time = b.addi(time, loop_time);
            }
            None => fixed += scalar_time(b, op),
        }
    }
    // A unit of a widened loop takes about as long as four of its iterations.
    let is_wide = b.block_op(block).is_some_and(|op| rt::lanes(b, op).is_some());
    let fixed = b.const_index((fixed.min(GRAIN_TIME as f64) as i64 + 1) * if is_wide { 4 } else { 1 });
    b.addi(time, fixed)
}
