//! A thread for each point of the parallel loops, or for a few. It runs the reductions by itself.
//!
//! Neighbouring threads write neighbouring elements, since the loops are in the order of the result.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::launch::{self, Collapsed, MAX_REPEATED_OPS, Position, RUN, THREADS};
use crate::tensors::cpu::nests;
use crate::tensors::generic::computing_ops;
use crate::tensors::kernel::{Counters, Kernel};

/// A thread with this many points has enough loads under way to keep the memory busy.
const POINTS_PER_THREAD: i64 = 4;
/// With fewer points than these, a large GPU needs a thread for each to be full.
const MIN_SHARED_POINTS: i64 = 1 << 20;
/// The rows and the columns of the patch that a workgroup transposes.
const PATCH: [i64; 2] = [32, 16];
/// With vectors: the elements of a thread, the threads of a workgroup, and the workgroups that likely run at once.
const NESTED_PATCHES: [[i64; 2]; 3] = [[RUN, RUN], [16, 8], [32, 32]];

pub(super) fn build(b: &mut Builder, mut kernel: Kernel) {
    let is_light =
        kernel.reduction_loops().is_empty() && computing_ops(b, kernel.main.body).count() <= MAX_REPEATED_OPS;
    let is_streaming = is_light && kernel.likely_points(kernel.parallel_loops()) >= MIN_SHARED_POINTS;
    let unrolled = if is_light { arrange(b, &mut kernel, is_streaming) } else { 0 };
    let repeats = if is_streaming && unrolled == 0 { POINTS_PER_THREAD } else { 1 };
    let outer = kernel.parallel_loops().end - unrolled;
    let points = Collapsed::new(b, &kernel, 0..outer);
    let groups = points.count.div_ceil(b, THREADS * repeats);
    launch::launch(b, "map", groups, THREADS, |b, Position { group, thread }| {
        let first = launch::offset(b, group, THREADS * repeats, thread);
        let mut own = Vec::new();
        for repeat in 0..repeats {
            let point = b.add_const(first, repeat * THREADS);
            let is_inside = launch::is_inside(b, point, points.count, THREADS * repeats);
            own.push((is_inside, points.counters(b, &kernel, point)));
        }
        // All loads come before the first store, which may go to a buffer that they read.
        if let [(is_inside, counters)] = &own[..] {
            return launch::only_if(b, *is_inside, |b| {
                let own = launch::unroll(b, &kernel, outer..outer + unrolled, counters.clone());
                let results = Vec::from_iter(own.iter().map(|counters| compute(b, &kernel, counters)));
                own.iter().zip(results).for_each(|(counters, results)| kernel.finish(b, counters, &results));
            });
        }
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

/// Splits and orders the loops of a kernel with no reduction so that it moves vectors, and uses up the cache lines that
/// it reads. Gives the number of innermost loops that each thread then runs by itself.
fn arrange(b: &mut Builder, kernel: &mut Kernel, is_large: bool) -> usize {
    let Some(last) = kernel.loops.len().checked_sub(1) else { return 0 };
    let has_vectors = |each: usize| {
        let accesses = kernel.loads().map(|(_, access)| access).chain(kernel.outer_accesses());
        let mut along = accesses.filter(|access| access.at.strides[each] == 1.into()).peekable();
        along.peek().is_some() && along.all(|access| launch::has_vectors(b, kernel, access, each))
    };
    let crossed = kernel.loads().filter(|(_, access)| access.at.depends_on(last));
    let row = crossed.filter_map(|(_, access)| launch::unit_stride_loop(&access.at.strides, 0..last)).min();
    match row {
        // A thread transposes a block of vectors.
        Some(row) if has_vectors(row) && has_vectors(last) => {
            for (level, most) in NESTED_PATCHES.into_iter().enumerate() {
                let dividing = |each: usize| 1 << kernel.loops[each].size.number().trailing_zeros();
                tile(b, kernel, [row, last], [most[0].min(dividing(row)), most[1].min(dividing(last))], 2 * level);
            }
            2
        }
        Some(row) => {
            let divides = |each: usize, part| kernel.loops[each].size.is_multiple_of(b, part);
            if is_large && divides(row, PATCH[0]) && divides(last, PATCH[1]) {
                tile(b, kernel, [row, last], PATCH, 0);
            }
            0
        }
        None if has_vectors(last) => {
            kernel.split(b, last, RUN);
            1
        }
        None => 0,
    }
}

/// Splits two loops, and moves their inner parts inside all loops but the last `kept`.
fn tile(b: &mut Builder, kernel: &mut Kernel, [first, second]: [usize; 2], sizes: [i64; 2], kept: usize) {
    kernel.split(b, second, sizes[1]);
    kernel.split(b, first, sizes[0]);
    let (parts, end) = ([first + 1, second + 2], kernel.loops.len() - kept);
    kernel.reorder(&Vec::from_iter((0..end).filter(|each| !parts.contains(each)).chain(parts).chain(end..end + kept)));
}
