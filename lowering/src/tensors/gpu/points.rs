//! A thread for each point of the parallel loops, or for a few. It runs the reductions by itself.
//!
//! Neighbouring threads write neighbouring elements, since the loops are in the order of the result.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::launch::{self, Collapsed, Position, THREADS};
use crate::tensors::cpu::nests;
use crate::tensors::generic::computing_ops;
use crate::tensors::kernel::{Counters, Kernel};

/// A thread with this many points has enough loads under way to keep the memory busy.
const POINTS_PER_THREAD: i64 = 4;
/// With fewer points than these, a large GPU needs a thread for each to be full.
const MIN_SHARED_POINTS: i64 = 1 << 20;
/// A longer body is not bound by memory.
const MAX_REPEATED_OPS: usize = 16;
/// The rows and the columns of the patch that a workgroup transposes.
const PATCH: [i64; 2] = [32, 16];

pub(super) fn build(b: &mut Builder, mut kernel: Kernel) {
    let is_streaming = kernel.reduction_loops().is_empty()
        && kernel.likely_points(kernel.parallel_loops()) >= MIN_SHARED_POINTS
        && computing_ops(b, kernel.main.body).count() <= MAX_REPEATED_OPS;
    let repeats = if is_streaming { POINTS_PER_THREAD } else { 1 };
    if is_streaming {
        transpose_by_patches(b, &mut kernel);
    }
    let points = Collapsed::new(b, &kernel, kernel.parallel_loops());
    let groups = launch::divide_up(b, points.count, THREADS * repeats);
    launch::launch(b, "map", groups, THREADS, |b, Position { group, thread }| {
        let first = launch::offset(b, group, THREADS * repeats, thread);
        let mut own = Vec::new();
        for repeat in 0..repeats {
            let point = b.add_const(first, repeat * THREADS);
            own.push((
                launch::is_inside(b, point, points.count, THREADS * repeats),
                points.counters(b, &kernel, point),
            ));
        }
        if let [(is_inside, counters)] = &own[..] {
            return launch::only_if(b, *is_inside, |b| {
                let results = compute(b, &kernel, counters);
                kernel.finish(b, counters, &results);
            });
        }
        // All loads come before the first store, which may go to a buffer that they read.
        let types = b.types_of(scf::yielded(b, kernel.main.body));
        let unused: Values = types.into_iter().map(|ty| b.const_zero(ty)).collect();
        let compute_own = |(is_inside, counters): &(Value, _)| {
            launch::when(b, *is_inside, &unused, |b| compute(b, &kernel, counters))
        };
        let results: Vec<Values> = own.iter().map(compute_own).collect();
        for ((is_inside, counters), results) in own.iter().zip(results) {
            launch::only_if(b, *is_inside, |b| kernel.finish(b, counters, &results));
        }
    });
}

/// The results of the main stage at one point.
fn compute(b: &mut Builder, kernel: &Kernel, counters: &Counters) -> Values {
    let starts = kernel.start(b, counters);
    if kernel.reduction_loops().is_empty() {
        return kernel.main.run(b, counters, &starts);
    }
    let starts: Values = starts.into_iter().flatten().collect();
    let step =
        |b: &mut Builder, counters: &[(usize, Value)], so_far: &[Value]| nests::step(b, kernel, counters, so_far);
    nests::reduce(b, kernel, kernel.reduction_loops(), counters, &starts, &step)
}

/// Where the innermost loop reads across rows, gives each workgroup a patch whose cache lines it uses up.
fn transpose_by_patches(b: &mut Builder, kernel: &mut Kernel) {
    let last = kernel.loops.len() - 1;
    let crossed = kernel.loads().filter(|(_, access)| access.at.depends_on(last));
    let row = crossed.filter_map(|(_, access)| launch::unit_stride_loop(&access.at.strides, 0..last)).min();
    let divides = |each: usize, part| kernel.loops[each].size.known(b).is_some_and(|size| size % part == 0);
    let Some(row) = row.filter(|&row| divides(row, PATCH[0]) && divides(last, PATCH[1])) else { return };
    kernel.split(b, last, PATCH[1]);
    kernel.split(b, row, PATCH[0]);
    let patch = [row + 1, last + 2];
    kernel.reorder(&Vec::from_iter((0..kernel.loops.len()).filter(|each| !patch.contains(each)).chain(patch)));
}
