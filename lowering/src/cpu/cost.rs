//! Estimates of how long code runs, and the choice of the loops that get lanes.
//!
//! The unit is one simple instruction. The estimates only have to rank a few alternatives.

use rustc_hash::FxHashMap;
use spirula_dialects::{arith, math, memref, rt, scf};
use spirula_ir::prelude::*;

use super::CpuTarget;
use super::vectorize::wide_time;
use crate::analysis::branches::tests_data;
use crate::analysis::ranges::Ranges;
use crate::analysis::reductions::{lane_bits, reductions};
use crate::analysis::trips;
use crate::analysis::uniformity::is_division;

/// The trips of a loop whose bounds are not constants.
const ASSUMED_TRIPS: f64 = 32.0;
/// How long after a float op starts its result can be used.
pub(super) const FLOAT_LATENCY: f64 = 10.0;
/// A branch on data is often mispredicted.
pub(super) const MISPREDICTION: f64 = 12.0;
/// A scalar access that is far from the one before it.
const NEW_CACHE_LINE: f64 = 8.0;
/// With a step of this many 32-bit elements, each access is in a new cache line.
const LONG_STEP: i64 = 16;
/// Beyond these sizes in ops a body gets half the lanes, and a quarter. It has enough to do without them.
const BODY_LIMITS: [usize; 2] = [400, 1200];
/// The most ops times lanes of a body. All of its values may be spilled at once, and must fit a thread's stack.
const MAX_LANE_OPS: usize = 1 << 17;
/// Each level of nesting may keep a scalar copy of what it holds.
const MAX_NESTING: usize = 10;
/// How many ops of a module are widened whether that pays or not. Code generation pays for each several times.
const BUDGET: usize = 20_000;
/// Compiling an op again takes about as long as running it so many times.
const RUNS_THAT_PAY: i128 = 10_000;

/// Gives an `rt.lanes` attribute to at most one loop of each nest of loops that may run in lockstep.
pub fn choose_lanes(m: &mut Module, root: Op, target: &CpuTarget) -> Result<()> {
    let (mut chosen, ranges) = (Vec::new(), &mut Ranges::default());
    if m.may_contain(scf::For::KIND) {
        plan(m, target, ranges, root, &mut chosen);
    }
    let mut spent = 0;
    for Choice { op, lanes, ops } in chosen {
        spent += ops;
        if spent <= BUDGET || trips::max_runs(m, ranges, op.0, RUNS_THAT_PAY) == RUNS_THAT_PAY {
            rt::set_lanes(m, op.0, lanes);
        }
    }
    Ok(())
}

struct Choice {
    op: scf::For,
    lanes: i64,
    ops: usize,
}

/// An op with all that it holds, at its best.
#[derive(Clone, Copy, Default)]
struct Estimate {
    time: f64,
    ops: usize,
    nesting: usize,
    /// Whether it is or holds a loop over the threads of a workgroup, which is then the place for lanes.
    has_threads: bool,
}

fn plan(m: &Module, target: &CpuTarget, ranges: &mut Ranges, op: Op, chosen: &mut Vec<Choice>) -> Estimate {
    let (inner_choices, mut inside) = (chosen.len(), Estimate::default());
    for child in usual_children(m, op) {
        let Estimate { time, ops, nesting, has_threads } = plan(m, target, ranges, child, chosen);
        inside = Estimate {
            time: inside.time + time,
            ops: inside.ops + ops,
            nesting: inside.nesting.max(nesting),
            has_threads: inside.has_threads || has_threads,
        };
    }
    let mut time = scalar_time_given(m, op, inside.time);
    let is_threads = m.is::<scf::For>(op) && rt::is_lockstep(m, op);
    let may_have_lanes = is_threads || m.is::<scf::For>(op) && rt::may_run_in_lockstep(m, op) && !inside.has_threads;
    // An outer loop's accesses are further apart than the estimate knows.
    let margin = if chosen.len() > inner_choices { 0.8 } else { 1.0 };
    let candidate = m.cast::<scf::For>(op).filter(|_| may_have_lanes && inside.nesting <= MAX_NESTING);
    if let Some((candidate, (lanes, wide_time))) =
        candidate.and_then(|it| Some((it, best_width(m, target, ranges, it, inside.ops)?)))
        && wide_time < time * margin
    {
        time = wide_time;
        chosen.truncate(inner_choices);
        chosen.push(Choice { op: candidate, lanes, ops: inside.ops });
    }
    Estimate {
        time,
        ops: inside.ops + 1,
        nesting: inside.nesting + usize::from(!m.regions(op).is_empty()),
        has_threads: is_threads || inside.has_threads,
    }
}

fn best_width(m: &Module, target: &CpuTarget, ranges: &mut Ranges, op: scf::For, ops: usize) -> Option<(i64, f64)> {
    let halvings = trips::is_regular(m, op).then(|| BODY_LIMITS.iter().filter(|&&limit| ops > limit).count())?;
    let most = trips::max_trips(m, ranges, op).clamp(1, i64::MAX.into()) as i64;
    let widest = (widest_lanes(m, target, op) >> halvings).min(most).min(rt::Parallelism::of(m, op).lanes);
    let widest = widest.min((MAX_LANE_OPS / ops.max(1)) as i64);
    let doubled = std::iter::successors(Some(CpuTarget::BASELINE.lanes(32)), |lanes| Some(lanes * 2));
    let mut timed = Vec::new();
    for lanes in doubled.take_while(|&lanes| lanes <= widest) {
        let Some(strip) = wide_time(m, target, ranges, op, lanes) else { continue };
        // Iterations that fill no strip cost about twice as much.
        let tail = trips::constant_trip_count(m, op).map_or(0, |trips| trips % lanes) as f64;
        timed.push((lanes, strip * (assumed_trips(m, op.0) + tail) / lanes as f64));
    }
    timed.into_iter().min_by(|left, right| left.1.total_cmp(&right.1))
}

/// The lanes with which a value of the narrowest element that a loop accesses takes its most registers.
fn widest_lanes(m: &Module, target: &CpuTarget, op: scf::For) -> i64 {
    // Longer runs of one chain would keep the processor from overlapping it with other work.
    if reductions(m, op).is_some_and(|all| all.iter().any(|it| it.is_ordered(m))) {
        return CpuTarget::BASELINE.max_lanes();
    }
    let element = |op| lane_bits(m.element_type(m.ty(memref::accessed_element(m, op)?.0)));
    let bits = m.descendants(op).filter_map(element).min().unwrap_or(32).max(8);
    (target.max_lanes() * 32 / i64::from(bits)).min(target.max_byte_lanes())
}

fn assumed_trips(m: &Module, op: Op) -> f64 {
    m.cast(op).and_then(|op| trips::constant_trip_count(m, op)).map_or(ASSUMED_TRIPS, |trips| trips as f64)
}

/// An op that holds no loop with lanes.
pub(super) fn scalar_time(m: &Module, op: Op) -> f64 {
    scalar_time_given(m, op, usual_children(m, op).map(|child| scalar_time(m, child)).sum())
}

/// The blocks of an op, but for one that rarely runs.
pub(super) fn usual_blocks(m: &Module, op: Op) -> impl Iterator<Item = Block> {
    let count = if m.is::<scf::If>(op) && rt::is_likely(m, op) { 1 } else { usize::MAX };
    m.regions(op).iter().take(count).flat_map(|&region| m.blocks(region))
}

fn usual_children(m: &Module, op: Op) -> impl Iterator<Item = Op> {
    usual_blocks(m, op).flat_map(|block| m.ops(block))
}

fn scalar_time_given(m: &Module, op: Op, inside: f64) -> f64 {
    match m.kind(op) {
        scf::For::KIND => loop_time(m, op, inside + NEW_CACHE_LINE * striding_accesses(m, scf::For(op)) as f64),
        scf::While::KIND => loop_time(m, op, inside),
        scf::If::KIND if tests_data(m, m.operand(op, 0)) => inside / 2.0 + MISPREDICTION,
        scf::If::KIND => inside + 1.0,
        _ if m.has(op, Traits::TERMINATOR) || m.has(op, Traits::CONSTANT) => 0.0,
        arith::DivF::KIND | math::Sqrt::KIND => 10.0,
        _ if is_division(m, op) => m.constant(m.operand(op, 1)).map_or(20.0, |_| 4.0),
        memref::AtomicRmw::KIND | arith::MaxNumF::KIND | arith::MinNumF::KIND => 4.0,
        _ => inside + 1.0,
    }
}

/// The accesses at the counter of a loop that takes long steps, as one over the whole grid does. Lanes
/// would share the cache line that each of them fetches.
fn striding_accesses(m: &Module, op: scf::For) -> usize {
    let is_striding = m.constant_int(op.step(m)).is_none_or(|step| step >= LONG_STEP);
    let is_access = |&user: &Op| m.is::<memref::Load>(user) || m.is::<memref::Store>(user);
    if is_striding { m.users(op.induction_var(m)).filter(is_access).count() } else { 0 }
}

pub(super) fn loop_time(m: &Module, op: Op, iteration: f64) -> f64 {
    assumed_trips(m, op) * (iteration + 2.0).max(carried_latency(m, op))
}

/// The longest chain of float ops from what an iteration gets to what it hands on. No number of
/// lanes makes an iteration shorter than that.
fn carried_latency(m: &Module, op: Op) -> f64 {
    let mut chains = FxHashMap::default();
    let mut longest = 0.0_f64;
    for block in m.regions(op).iter().filter_map(|&region| m.entry_block(region)) {
        chains.extend(m.arguments(block).iter().filter(|&&it| m.is_float(m.ty(it))).map(|&it| (it, 0.0)));
        for op in m.ops(block) {
            let Some(chain) = m.operands(op).iter().filter_map(|it| chains.get(it).copied()).reduce(f64::max) else {
                continue;
            };
            chains.extend(m.results(op).map(|result| (result, chain + FLOAT_LATENCY)));
            longest = if m.has(op, Traits::TERMINATOR) { longest.max(chain) } else { longest };
        }
    }
    longest
}
