//! How long an iteration of scalar code takes, and what holds it up.
//!
//! The numbers are cycles, and are round ones that are typical of x86-64 cores. They only have to rank a few choices.

use rustc_hash::FxHashMap;
use spirula_dialects::eval::{IntOp, Operation};
use spirula_dialects::{arith, math, memref, scf, vector};
use spirula_ir::prelude::*;

use crate::analysis::reductions::reductions;

/// Four simple ops start in each cycle.
const SIMPLE_OP: f64 = 0.25;
/// How long a float addition or multiplication takes.
const FLOAT_LATENCY: f64 = 4.0;
/// Moving one element between memory and a lane.
pub(super) const STRIDED_LANE: f64 = 1.0;
/// The same where each lane reads along a row of its own, so that pieces of the rows can be transposed.
pub(super) const TRANSPOSED_LANE: f64 = 0.25;
/// How much faster lanes are taken to make code. Wider vectors divide no faster.
pub(super) const LANE_SPEEDUP: f64 = 4.0;
/// The trips of a loop whose bounds are not constants.
const ASSUMED_TRIPS: f64 = 32.0;
/// A loop that carries more values is not looked at.
const MAX_CARRIED: usize = 16;

/// How long an op keeps the processor busy, and how long after its start its result is there.
fn timing(m: &Module, op: Op) -> (f64, f64) {
    match (m.kind(op), Operation::of(m, op, 0)) {
        _ if m.has(op, Traits::CONSTANT) || m.has(op, Traits::TERMINATOR) => (0.0, 0.0),
        (arith::DivF::KIND | math::Sqrt::KIND, _) => (5.0, 14.0),
        (memref::Load::KIND | vector::Load::KIND, _) => (SIMPLE_OP, 5.0),
        (math::Fma::KIND | vector::Fma::KIND, _) | (_, Some(Operation::Float(_))) => (SIMPLE_OP, FLOAT_LATENCY),
        (_, Some(Operation::Function(_))) => (20.0, 50.0),
        (_, Some(Operation::Int(IntOp::DivS | IntOp::DivU | IntOp::RemS | IntOp::RemU))) => (4.0, 12.0),
        (_, Some(Operation::Int(IntOp::Mul))) => (SIMPLE_OP, 3.0),
        // Most arithmetic on indices ends up in the address of an access.
        _ if m.results(op).any(|result| m.ty(result) == Type::INDEX) => (0.0, 1.0),
        _ => (SIMPLE_OP, 1.0),
    }
}

/// How long some ops take if none has to wait for another.
pub(super) fn busy_time(m: &Module, ops: impl IntoIterator<Item = Op>) -> f64 {
    ops.into_iter().map(|op| time_with_regions(m, op)).sum()
}

fn time_with_regions(m: &Module, op: Op) -> f64 {
    let runs = match m.kind(op) {
        scf::For::KIND => scf::For(op).trip_count(m).map_or(ASSUMED_TRIPS, |trips| trips as f64),
        scf::While::KIND => ASSUMED_TRIPS,
        _ => 1.0,
    };
    timing(m, op).0 + runs * m.children(op).map(|inner| time_with_regions(m, inner)).sum::<f64>()
}

/// The longest chain from a value that a loop carries to its next value. No iteration is faster than that.
/// It is 0 if the loop carries only reductions whose terms lanes may regroup.
pub(super) fn recurrence_time(m: &Module, each: scf::For) -> f64 {
    let (body, carried) = (m.body(each), each.iter_args(m));
    if carried.len() > MAX_CARRIED || reductions(m, each).is_some_and(|all| all.iter().all(|it| !it.is_ordered(m))) {
        return 0.0;
    }
    let cycle = |(&start, next): (&Value, &Value)| {
        let mut ready = FxHashMap::from_iter([(start, 0.0)]);
        for op in m.ops(body) {
            let inputs = std::iter::once(op).chain(m.descendants(op)).flat_map(|user| m.operands(user));
            if let Some(start) = inputs.filter_map(|input| ready.get(input).copied()).reduce(f64::max) {
                ready.extend(m.results(op).map(|result| (result, start + timing(m, op).1)));
            }
        }
        ready.get(next).copied().unwrap_or(0.0)
    };
    carried.iter().zip(scf::yielded(m, body)).map(cycle).fold(0.0, f64::max)
}

/// Whether a loop's recurrence is at least as slow as a float addition. Lanes along the loop then gain little.
pub(super) fn has_slow_recurrence(m: &Module, each: scf::For) -> bool {
    recurrence_time(m, each) >= FLOAT_LATENCY
}
