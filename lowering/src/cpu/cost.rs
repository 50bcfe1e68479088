//! Estimates of how long code runs, and the choice of the loops that get lanes.
//!
//! The unit is one simple instruction. The estimates only have to rank a few alternatives.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_dialects::{arith, cf, math, memref, rt, scf};
use spirula_ir::prelude::*;

use super::CpuTarget;
use super::vectorize::{Access, can_flatten, combines_lanes, is_lanewise};
use crate::analysis::reductions::{lane_bits, reductions};
use crate::analysis::trips;
use crate::analysis::uniformity::{Control, Variation, Variations, is_division, is_repeatable};

/// The trips of a loop whose bounds are not constants.
const ASSUMED_TRIPS: f64 = 32.0;
/// How long after a float op starts its result can be used.
const FLOAT_LATENCY: f64 = 10.0;
/// A branch on data is often mispredicted.
const MISPREDICTION: f64 = 12.0;
/// A lane of an access that is not contiguous: its address, the access, and moving it in or out.
const SCATTERED_LANE: f64 = 3.0;
/// A scalar access that is far from the one before it.
const NEW_CACHE_LINE: f64 = 8.0;
/// With a step of this many 32-bit elements, each access is in a new cache line.
const LONG_STEP: i64 = 16;
/// Beyond these sizes in ops a body gets half the lanes, a quarter, and none.
const BODY_LIMITS: [usize; 3] = [400, 1200, 4000];
/// Each level of nesting may keep a scalar copy of what it holds.
const MAX_NESTING: usize = 10;
/// How many ops of a module are widened at most, since code generation pays for each several times.
const BUDGET: usize = 20_000;

/// Gives an `rt.lanes` attribute to at most one loop of each nest of loops that may run in lockstep.
pub fn choose_lanes(m: &mut Module, root: Op, target: &CpuTarget) -> Result<()> {
    let mut chosen = Vec::new();
    if m.may_contain(scf::For::KIND) {
        plan(m, target, root, &mut chosen);
    }
    let mut spent = 0;
    for Choice { op, lanes, ops } in chosen {
        spent += ops;
        if spent <= BUDGET {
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

fn plan(m: &Module, target: &CpuTarget, op: Op, chosen: &mut Vec<Choice>) -> Estimate {
    let (inner_choices, mut inside) = (chosen.len(), Estimate::default());
    for child in usual_children(m, op) {
        let Estimate { time, ops, nesting, has_threads } = plan(m, target, child, chosen);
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
        candidate.and_then(|it| Some((it, best_width(m, target, it, inside.ops)?)))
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

fn best_width(m: &Module, target: &CpuTarget, op: scf::For, ops: usize) -> Option<(i64, f64)> {
    let halvings = BODY_LIMITS.iter().position(|&limit| ops <= limit).filter(|_| trips::is_regular(m, op))?;
    let trips = trips::constant_trip_count(m, op).unwrap_or(i64::MAX);
    let mut widest =
        (target.max_lanes() >> halvings).min(1 << trips.checked_ilog2()?).min(rt::Parallelism::of(m, op).lanes);
    let is_double = |op: Op| m.results(op).any(|result| matches!(m.ty(result), Type::F64 | Type::I64));
    if m.descendants(op).filter(|&op| is_double(op)).count() * 3 > ops {
        widest = widest.min(target.max_lanes() / 2);
    }
    let halved = std::iter::successors(Some(target.max_lanes()), |lanes| Some(lanes / 2));
    let widths = halved.take_while(|&lanes| lanes >= CpuTarget::BASELINE.lanes(32)).filter(|&lanes| lanes <= widest);
    let timed = widths
        .filter_map(|lanes| Some((lanes, wide_time(m, target, op, lanes)? * assumed_trips(m, op.0) / lanes as f64)));
    timed.min_by(|left, right| left.1.total_cmp(&right.1))
}

/// Whether each value of a loop that would differ between lanes fits a vector.
pub(super) fn can_widen(m: &Module, target: &CpuTarget, op: scf::For, lanes: i64) -> bool {
    trips::is_regular(m, op) && wide_time(m, target, op, lanes).is_some()
}

/// One iteration of the widened loop.
fn wide_time(m: &Module, target: &CpuTarget, op: scf::For, lanes: i64) -> Option<f64> {
    let ordered = reductions(m, op)?.iter().filter(|reduction| reduction.is_ordered(m)).count();
    let variations = Variations::across_iterations(m, op, lanes);
    let body = Wide { m, target, variations: &variations }.block(m.body(op), false)?;
    let chain = if ordered > 0 { FLOAT_LATENCY * lanes as f64 } else { 0.0 };
    Some(chain.max(body + 2.0 * (ordered as i64 * lanes) as f64) + 2.0)
}

fn assumed_trips(m: &Module, op: Op) -> f64 {
    m.cast(op).and_then(|op| trips::constant_trip_count(m, op)).map_or(ASSUMED_TRIPS, |trips| trips as f64)
}

/// An op that holds no loop with lanes.
pub(super) fn scalar_time(m: &Module, op: Op) -> f64 {
    scalar_time_given(m, op, usual_children(m, op).map(|child| scalar_time(m, child)).sum())
}

/// The blocks of an op, but for one that rarely runs.
fn usual_blocks(m: &Module, op: Op) -> impl Iterator<Item = Block> {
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
        memref::AtomicRmw::KIND => 4.0,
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

fn loop_time(m: &Module, op: Op, iteration: f64) -> f64 {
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

/// Whether a condition is made from elements of buffers. One that is made from counters follows a
/// pattern that the processor learns.
pub(super) fn tests_data(m: &Module, condition: Value) -> bool {
    const OPS_LOOKED_AT: usize = 12;
    let mut sources: SmallVec<[Op; OPS_LOOKED_AT]> = m.defining_op(condition).into_iter().collect();
    for next in 0..OPS_LOOKED_AT {
        let Some(&op) = sources.get(next) else { break };
        if m.is::<memref::Load>(op) || m.results(op).any(|result| m.is_float(m.ty(result))) {
            return true;
        }
        sources
            .extend(m.operands(op).iter().filter(|&&it| m.ty(it) != Type::INDEX).filter_map(|&it| m.defining_op(it)));
    }
    false
}

/// Estimates widened code. `None` means that it cannot be built.
struct Wide<'a> {
    m: &'a Module,
    target: &'a CpuTarget,
    variations: &'a Variations,
}

impl Wide<'_> {
    fn lanes(&self) -> f64 {
        self.variations.lanes() as f64
    }

    /// The registers of a value as a vector.
    fn registers(&self, value: Value) -> Option<f64> {
        let bits = lane_bits(self.m.ty(value)).map(|bits| if bits == 1 { 32 } else { bits })?;
        Some((self.lanes() * f64::from(bits) / self.target.vector_bits as f64).max(1.0))
    }

    fn block(&self, block: Block, masked: bool) -> Option<f64> {
        let m = self.m;
        let fits = |value| self.variations.is_uniform(value) || lane_bits(m.ty(value)).is_some();
        m.arguments(block).iter().all(|&argument| fits(argument)).then_some(())?;
        m.ops(block).map(|op| self.op(op, masked).filter(|_| m.results(op).all(fits))).sum()
    }

    fn op(&self, op: Op, masked: bool) -> Option<f64> {
        let m = self.m;
        let is_varying = |value| self.variations.of(value) == Variation::Varying;
        Some(match m.kind(op) {
            _ if !m.regions(op).is_empty() => self.control_flow(op, masked)?,
            rt::Check::KIND | cf::Assert::KIND if is_varying(m.operand(op, 0)) => self.lanes() / 4.0 + 2.0,
            rt::Check::KIND | cf::Assert::KIND => 2.0,
            _ if is_repeatable(m, op) && !m.results(op).any(is_varying) => {
                let is_guess = m.results(op).any(|result| self.variations.of(result).is_guess());
                scalar_time(m, op) * if is_guess { 1.5 } else { 0.7 }
            }
            memref::Load::KIND | memref::Store::KIND | memref::AtomicRmw::KIND => self.access(op, masked)?,
            _ if is_lanewise(m, op) => self.lanewise(op)?,
            _ => self.serial(op),
        })
    }

    fn lanewise(&self, op: Op) -> Option<f64> {
        let m = self.m;
        let values = m.operands(op).iter().copied().chain(m.results(op));
        let registers = values.map(|value| self.registers(value)).try_fold(1.0, |most: f64, it| Some(most.max(it?)))?;
        let has_long_lanes =
            m.operands(op).iter().copied().chain(m.results(op)).any(|value| m.int_width(m.ty(value)) == Some(64));
        let lacks_instruction = match m.kind(op) {
            arith::SIToFP::KIND | arith::UIToFP::KIND | arith::FPToSI::KIND | arith::FPToUI::KIND => has_long_lanes,
            arith::ShLI::KIND | arith::ShRUI::KIND | arith::ShRSI::KIND => {
                !self.variations.is_uniform(m.operand(op, 1))
            }
            math::CountLeadingZeros::KIND | math::CountTrailingZeros::KIND | math::CtPop::KIND => true,
            _ => is_division(m, op) || m.results(op).len() > 1,
        };
        let time = scalar_time(m, op);
        Some(if lacks_instruction {
            self.lanes() * (time + 2.0)
        } else {
            registers * time * if has_long_lanes { 1.5 } else { 1.0 }
        })
    }

    fn access(&self, op: Op, masked: bool) -> Option<f64> {
        let m = self.m;
        let Some(access) = Access::of(m, self.variations, op) else { return Some(self.serial(op)) };
        let registers = self.registers(access.value.unwrap_or_else(|| m.result(op, 0)))?;
        Some(match self.variations.of(access.index).stride() {
            _ if combines_lanes(m, self.variations, op).is_some() => self.lanes(),
            _ if m.is::<memref::AtomicRmw>(op) => self.serial(op),
            Some(0) if access.value.is_none_or(|value| self.variations.is_uniform(value)) => 2.0,
            Some(1) if !masked => registers,
            Some(-1) if !masked => 2.0 * registers,
            Some(1) if access.value.is_none() => 3.0 * registers + 4.0,
            _ => self.lanes() * SCATTERED_LANE * if masked { 1.5 } else { 1.0 },
        })
    }

    fn serial(&self, op: Op) -> f64 {
        self.lanes() * (scalar_time(self.m, op) + 4.0)
    }

    /// The loads and stores in each iteration of a loop for vectors that find no register.
    fn spills(&self, op: Op) -> f64 {
        let vectors = |values: &[Value]| -> f64 {
            let varying = values.iter().filter(|&&value| self.variations.of(value) == Variation::Varying);
            varying.filter_map(|&value| self.registers(value)).sum()
        };
        let (carried, invariant) = (vectors(self.m.arguments(self.m.body(op))), vectors(&self.m.captured_values(op)));
        let lasting = self.target.lasting_registers() as f64;
        (carried + invariant - lasting).max(0.0) + (carried - lasting).max(0.0)
    }

    fn control_flow(&self, op: Op, masked: bool) -> Option<f64> {
        let (m, control) = (self.m, self.variations.control(self.m, op));
        if control == Control::Serial {
            return Some(self.serial(op));
        }
        let is_masked = control == Control::Masked;
        // Under a mask a rare arm is widened too; otherwise it runs lane by lane.
        let blocks: SmallVec<[Block; 2]> = match is_masked {
            true => m.regions(op).iter().flat_map(|&region| m.blocks(region)).collect(),
            false => usual_blocks(m, op).collect(),
        };
        let mut inside = 0.0;
        for block in blocks {
            let test_for_any = if is_masked && !can_flatten(m, block) { self.lanes() / 2.0 } else { 0.0 };
            inside += self.block(block, masked || is_masked)? + test_for_any;
        }
        if is_masked {
            inside += m.results(op).map(|result| self.registers(result)).sum::<Option<f64>>()?;
        }
        // Lanes that have left a masked loop idle until the last one does.
        let idling = if is_masked { 1.0 + self.lanes() / 40.0 } else { 1.0 };
        Some(if m.is::<scf::If>(op) { inside + 2.0 } else { loop_time(m, op, inside + self.spills(op)) * idling })
    }
}
