//! `convert-parallel-loops-to-gpu`: turns nests of mapped parallel loops into launches.
//!
//! A launch has a thread for each trip where that is known to fit every device. Elsewhere it has
//! fewer, and each strides through the trips, so no size of loop is too large.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::IntOp;
use spirula_dialects::gpu::{self, GpuBuild, Processor};
use spirula_dialects::scf::{self, ScfBuild, Steps};
use spirula_dialects::shapes::Mixed;
use spirula_ir::prelude::*;
use spirula_ir::rewrite::Effects;

use super::mapping::{is_parallel, outermost_loops, processors};

/// The workgroups along an axis, and the threads of a workgroup, that every Vulkan device has.
pub(super) const MAX_WORKGROUPS: i64 = 65_535;
pub(super) const MAX_THREADS: i64 = 128;

/// Replaces each outermost parallel loop that has a mapping and no results with a `gpu.launch`.
///
/// A loop inside it shares the launch if nothing else in the body touches memory, as every thread
/// runs the rest of the body. Otherwise that loop stays, and each thread runs it whole.
pub fn parallel_loops_to_launches(m: &mut Module, root: Op) {
    for op in outermost_loops(m, root) {
        let nest: Vec<Op> =
            std::iter::successors(Some(op).filter(|&op| is_mapped(m, op)), |&op| inner_loop(m, op)).collect();
        if !nest.is_empty() {
            launch_nest(&mut Builder::before(m, op), &nest);
        }
    }
}

fn is_mapped(m: &Module, op: Op) -> bool {
    is_parallel(m, op) && m.results(op).is_empty() && processors(m, op).is_some()
}

fn inner_loop(m: &Module, outer: Op) -> Option<Op> {
    let mut with_effects = m.children(outer).filter(|&op| m.may_have(op, Effects::all()));
    with_effects.next().filter(|&inner| is_mapped(m, inner) && with_effects.next().is_none())
}

/// How one dimension of a loop is shared out.
#[derive(Clone, Copy)]
struct Share {
    /// Which of the launch's six sizes it has.
    axis: usize,
    /// Whether that size is the number of its trips.
    is_exact: bool,
}

fn launch_nest(b: &mut Builder, nest: &[Op]) {
    let mut sizes = [None; 6];
    let mut threads_left = MAX_THREADS;
    let mut shares = Vec::new();
    for &op in nest {
        let dimensions = dimensions(b, op).into_iter().zip(processors(b, op).unwrap_or_default());
        shares.push(Vec::from_iter(dimensions.map(|(steps, processor)| {
            let axis = processor.bits() as usize;
            let size = sizes.get_mut(axis).filter(|size| size.is_none())?;
            let is_thread = axis >= Processor::ThreadX.bits() as usize;
            let most = if is_thread { threads_left } else { MAX_WORKGROUPS };
            let trips = steps.trip_count().map(|trips| trips.min(i64::MAX as u64) as i64);
            let count = trips.map_or(most, |trips| trips.clamp(1, most));
            threads_left /= if is_thread { count } else { 1 };
            *size = Some(if trips.is_none() && !is_thread && op == nest[0] {
                let trips = count_trips(b, steps);
                b.with_const(IntOp::MinS, trips, most)
            } else {
                b.const_index(if trips.is_some() { count } else { count.min(MAX_THREADS) })
            });
            Some(Share { axis, is_exact: trips == Some(count) })
        })));
    }
    let [gx, gy, gz, tx, ty, tz] = sizes.map(|size| size.unwrap_or_else(|| b.const_index(1)));
    let launch = b.launch([gx, gy, gz], [tx, ty, tz]);
    b.point = Point::End(b.body(launch));
    b.insert(nest[0]);
    gpu::Terminator::build(b);
    for (&op, shares) in nest.iter().zip(shares) {
        b.go_before(op);
        inline_loop(b, op, launch, &shares);
    }
}

/// Replaces a loop inside `launch` with the trips that fall to this thread.
fn inline_loop(b: &mut Builder, op: Op, launch: gpu::Launch, shares: &[Option<Share>]) {
    let ids = [launch.block_ids(b), launch.thread_ids(b)].concat();
    let counts = [launch.grid_dims(b), launch.block_dims(b)].concat();
    let mut counters = Values::new();
    for (steps, share) in dimensions(b, op).into_iter().zip(shares) {
        let Steps { lower, upper, step } = steps.map(|part| part.value(b));
        let (mut first, mut stride) = (lower, step);
        if let Some(Share { axis, .. }) = *share {
            let offset = b.muli(ids[axis], step);
            first = b.addi(lower, offset);
            if share.is_some_and(|share| share.is_exact) {
                counters.push(first);
                continue;
            }
            stride = b.muli(counts[axis], step);
        }
        let trips = b.for_each(first, upper, stride, |_, _| {});
        counters.push(trips.induction_var(b));
        b.point = b.before_terminator(b.body(trips));
    }
    let (body, point) = (b.body(op), b.point);
    b.last_op(body).into_iter().for_each(|terminator| b.erase(terminator));
    b.inline_block(body, point, &counters);
    b.erase(op);
}

pub(super) fn dimensions(m: &Module, op: Op) -> Vec<Steps<Mixed>> {
    let dimensions = match m.cast::<scf::Parallel>(op) {
        Some(parallel) => parallel.dimensions(m).into_iter().map(|steps| steps.map(Mixed::Dynamic)).collect(),
        None => scf::Forall(op).dimensions(m),
    };
    dimensions
        .into_iter()
        .map(|steps: Steps<Mixed>| steps.map(|part| part.known(m).map_or(part, Mixed::Static)))
        .collect()
}

pub(super) fn count_trips(b: &mut Builder, steps: Steps<Mixed>) -> Value {
    let Steps { lower, upper, step } = steps.map(|part| part.value(b));
    let span = b.subi(upper, lower);
    let trips = b.ceildivsi(span, step);
    b.with_const(IntOp::MaxS, trips, 1)
}
