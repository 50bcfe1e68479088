//! Launching a number of workgroups, and turning numbers into the counters of loops.

use std::ops::Range;

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::IntOp;
use spirula_dialects::gpu::{self, AddressSpace, GpuBuild};
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::shapes::Mixed;
use spirula_dialects::{rt, spirv};
use spirula_ir::prelude::*;

use crate::tensors::kernel::{AffineAccess, Counters, Kernel};

/// The threads of a workgroup that every device has.
pub(super) const THREADS: i64 = 128;
/// The neighbouring elements that become one vector access.
pub(super) const RUN: i64 = spirv::VECTOR_ACCESS_LANES as i64;
/// A longer body is not bound by memory, so it is not repeated for several loads.
pub(super) const MAX_REPEATED_OPS: usize = 16;
/// Each axis of a grid holds 65,535 workgroups, so a longer row of them is folded at this length.
const MAX_ROW: i64 = 1 << 15;

/// Where a thread is in its launch.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub group: Value,
    pub thread: Value,
}

/// Launches `groups` workgroups that run `body`, which gets no checks.
pub(super) fn launch(
    b: &mut Builder,
    stem: &str,
    groups: Mixed,
    threads: i64,
    body: impl FnOnce(&mut Builder, Position),
) {
    let (count, one, threads) = (groups.value(b), b.const_index(1), b.const_index(threads));
    let (columns, rows) = (b.with_const(IntOp::MinS, count, MAX_ROW), groups.div_ceil(b, MAX_ROW).value(b));
    let launch = b.launch([columns, rows, one], [threads, one, one]);
    let name = b.name(stem);
    let name = FlatSymbolRefAttr::make(b, name);
    b.set_attr(launch, key!("function"), name);
    b.set_attr(launch, rt::TRUSTED, Attr::UNIT);
    b.at(Point::End(b.body(launch)), |b| {
        let ([column, row, _], thread) = (launch.block_ids(b), launch.thread_ids(b)[0]);
        if groups.known(b).is_some_and(|groups| groups <= MAX_ROW) {
            b.at(b.point, |b| body(b, Position { group: column, thread }));
        } else {
            // No memory holds the points of more rows. Saying so lets the workgroup's number fit 32 bits.
            let row = b.with_const(IntOp::MinU, row, MAX_ROW - 1);
            let group = offset(b, row, MAX_ROW, column);
            let exists = b.cmpi(CmpIPredicate::Slt, group, count);
            b.if_then(exists, |b| b.at(b.point, |b| body(b, Position { group, thread })));
        }
        gpu::Terminator::build(b);
    });
}

/// `row * length + column`
pub(super) fn offset(b: &mut Builder, row: Value, length: i64, column: Value) -> Value {
    let start = b.mul_const(row, length);
    b.addi(start, column)
}

/// The quotient and the remainder.
pub(super) fn divide(b: &mut Builder, number: Value, by: impl Into<Mixed>) -> (Value, Value) {
    let by = by.into().value(b);
    (b.divui(number, by), b.remui(number, by))
}

/// Whether `number` is below `count`, where it is below the next multiple of `part` for sure.
pub(super) fn is_inside(b: &mut Builder, number: Value, count: Mixed, part: i64) -> Value {
    if count.is_multiple_of(b, part) {
        return b.const_bool(true);
    }
    let count = count.value(b);
    b.cmpi(CmpIPredicate::Slt, number, count)
}

/// What `then` gives if `condition` holds, and else `otherwise`.
pub(super) fn when(
    b: &mut Builder,
    condition: Value,
    otherwise: &[Value],
    then: impl FnOnce(&mut Builder) -> Values,
) -> Values {
    match b.constant(condition) {
        Some(Attr::TRUE) => then(b),
        _ => b.if_else(condition, &b.types_of(otherwise), then, |_| otherwise.into()),
    }
}

/// Runs `then` if `condition` holds.
pub(super) fn only_if(b: &mut Builder, condition: Value, then: impl FnOnce(&mut Builder)) {
    when(b, condition, &[], |b| {
        then(b);
        Values::new()
    });
}

pub(super) fn workgroup_buffer(b: &mut Builder, length: i64, element: Type) -> Value {
    let ty = AddressSpace::Workgroup.buffer_type(b, &[length], element);
    b.alloc(ty, &[])
}

/// Threads pass nothing through buffers, so a barrier need not wait for the loads and stores that are under way there.
pub(super) fn barrier(b: &mut Builder) {
    let barrier = gpu::Barrier::build(b);
    b.set_attr(barrier, rt::LOCAL_BARRIER, Attr::UNIT);
}

/// Some loops of a kernel, taken as one whose counter runs through the last of them fastest.
#[derive(Clone)]
pub(super) struct Collapsed {
    pub loops: Vec<usize>,
    /// Its number of points, which the host computes.
    pub count: Mixed,
}

impl Collapsed {
    pub fn new(b: &mut Builder, kernel: &Kernel, loops: impl IntoIterator<Item = usize>) -> Self {
        let loops = Vec::from_iter(loops);
        let count = loops.iter().fold(Mixed::Static(1), |count, &each| count.times(b, kernel.loops[each].size));
        Self { loops, count }
    }

    /// A point, or the last in place of one beyond it. Where sizes are dynamic, that shows it to be small enough for
    /// divisions of 32 bits, which are many times as fast as those of 64.
    fn bounded(&self, b: &mut Builder, point: Value) -> Value {
        let (Mixed::Dynamic(count), 2..) = (self.count, self.loops.len()) else { return point };
        let count = b.with_const(IntOp::MaxS, count, 1);
        let last = b.add_const(count, -1);
        b.minui(point, last)
    }

    /// The counter of each loop at one point.
    pub fn counters(&self, b: &mut Builder, kernel: &Kernel, point: Value) -> Counters {
        let (mut counters, mut rest) = (Counters::new(), self.bounded(b, point));
        for (position, &each) in self.loops.iter().enumerate().rev() {
            let counter;
            // An empty loop leaves no point, and must not be divided by.
            let size = match kernel.loops[each].size {
                Mixed::Static(size) => Mixed::Static(size.max(1)),
                dynamic => dynamic,
            };
            (rest, counter) = if position == 0 { (rest, rest) } else { divide(b, rest, size) };
            counters.insert(0, (each, counter));
        }
        counters
    }
}

/// Whether a loop's trips come in whole runs.
pub(super) fn has_whole_runs(m: &Module, kernel: &Kernel, each: usize) -> bool {
    kernel.loops[each].size.known(m).is_some_and(|size| size > 0 && size % RUN == 0)
}

/// Whether each run of a loop's trips reaches elements that are one aligned vector.
pub(super) fn has_vectors(m: &Module, kernel: &Kernel, access: &AffineAccess, each: usize) -> bool {
    let others = access.at.strides.iter().enumerate().filter(|stride| stride.0 != each).map(|stride| stride.1);
    has_whole_runs(m, kernel, each)
        && access.at.strides[each] == Mixed::Static(1)
        && others.chain([&access.at.offset]).all(|distance| distance.is_multiple_of(m, RUN))
}

/// The counters of each point of some short loops, after those of the others.
pub(super) fn unroll(b: &mut Builder, kernel: &Kernel, loops: Range<usize>, others: Counters) -> Vec<Counters> {
    loops.fold(vec![others], |points, each| {
        let trips = Values::from_iter((0..kernel.loops[each].size.number()).map(|trip| b.const_index(trip)));
        let extended =
            |point: &Counters| Vec::from_iter(trips.iter().map(|&trip| [&point[..], &[(each, trip)]].concat()));
        points.iter().flat_map(extended).map(Counters::from_vec).collect()
    })
}

/// The loop among `loops` along which a load of the kernel reads neighbouring elements.
pub(super) fn unit_stride_loop(strides: &[Mixed], mut loops: Range<usize>) -> Option<usize> {
    loops.find(|&each| strides[each] == Mixed::Static(1))
}
