//! `gpu-launch-mapped-loops`: makes a kernel of each `scf.forall` that is mapped to workgroups or threads.
//!
//! ```text
//! scf.forall (%i) in (8) {                         gpu.launch blocks(8) threads(64) {
//!   scf.forall (%j) in (64) { A } {#gpu.thread}      for %j = thread to 64 step threads { A }
//!   memref.store ...                          =>     gpu.barrier
//! } {mapping = [#gpu.block<x>]}                      if thread == 0 { memref.store ... }
//! ```
//!
//! The trips are strided over the workgroups and threads that there are, so any launch is right.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::IntOp;
use spirula_dialects::gpu::{self, AddressSpace, GpuBuild};
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::scf::{self, ScfBuild, Steps};
use spirula_dialects::shapes::Mixed;
use spirula_dialects::{func, rt};
use spirula_ir::prelude::*;
use spirula_ir::rewrite::Effects;

use super::mapping::{MAPPING, outermost_loops};
use super::parallel::{MAX_THREADS, MAX_WORKGROUPS, count_trips, dimensions};

/// Replaces each outermost mapped `scf.forall` on buffers with a `gpu.launch`. One that no kernel could
/// run stays, which means the same.
pub fn launch_mapped_loops(m: &mut Module, root: Op) {
    if !m.may_contain(scf::Forall::KIND) {
        return;
    }
    let mut symbols = SymbolTables::new();
    for op in outermost_loops(m, root) {
        let is_mapped = axes(m, op, &gpu::BLOCK_MAPPING).is_some() || is_for_threads(m, op);
        if is_mapped && m.descendants(op).all(|inner| can_be_in_kernel(m, inner, &mut symbols)) {
            launch(&mut Builder::before(m, op), op);
        }
    }
}

/// The axis of each dimension of a loop on buffers that has this kind of mapping. Linear ones are from 3 on.
fn axes(m: &Module, op: Op, kind: &EnumDef) -> Option<Vec<u32>> {
    let rank = m.cast::<scf::Forall>(op).filter(|_| m.results(op).is_empty())?.dimensions(m).len();
    m.as_array(m.attr(op, MAPPING)?)?.get(..rank)?.iter().map(|&axis| kind.decode(m, axis)).collect()
}

fn is_for_threads(m: &Module, op: Op) -> bool {
    axes(m, op, &gpu::THREAD_MAPPING).is_some()
}

fn can_be_in_kernel(m: &Module, op: Op, symbols: &mut SymbolTables) -> bool {
    match m.kind(op) {
        func::Call::KIND => {
            let callee = symbols.lookup(m, op, &[func::Call(op).callee(m)]);
            callee.is_some_and(|callee| m.has_body(callee) && m.attr(callee, rt::SCHEDULED).is_none())
        }
        memref::Alloc::KIND | memref::Alloca::KIND => m.is_static_row_major(m.ty(m.result(op, 0))),
        kind => {
            !matches!(kind, gpu::Launch::KIND | gpu::LaunchFunc::KIND | gpu::Alloc::KIND | func::CallIndirect::KIND)
        }
    }
}

/// The trips of a loop along each of x, y and z. Linear dimensions all go along x.
fn extent(b: &mut Builder, op: Op, axes: &[u32]) -> [Value; 3] {
    let mut extent = [b.const_index(1); 3];
    for (steps, &axis) in dimensions(b, op).into_iter().zip(axes) {
        let (axis, trips) = (if axis < 3 { axis as usize } else { 0 }, count_trips(b, steps));
        extent[axis] = b.muli(extent[axis], trips);
    }
    extent
}

fn launch(b: &mut Builder, op: Op) {
    let block_axes = axes(b, op, &gpu::BLOCK_MAPPING);
    let mut steps = Vec::new();
    let is_shared_out = block_axes.is_none() || collect_steps(b, op, &mut steps);
    let thread_loops = if block_axes.is_none() {
        vec![op]
    } else {
        steps.iter().copied().filter(|&it| is_for_threads(b, it)).collect()
    };
    let threads = if is_shared_out { workgroup_size(b, &thread_loops) } else { [1; 3] };
    let grid = extent(b, op, block_axes.as_deref().unwrap_or_default())
        .map(|trips| b.with_const(IntOp::MinS, trips, MAX_WORKGROUPS));
    let block = threads.map(|threads| b.const_index(threads));
    let launch = b.launch(grid, block);

    b.point = Point::End(b.body(launch));
    let (thread_ids, block_ids, grid) = (launch.thread_ids(b), launch.block_ids(b), launch.grid_dims(b));
    let (thread, thread_count) = (gpu::linearize(b, thread_ids, block), b.const_index(threads.iter().product()));
    let (group, plane) = (gpu::linearize(b, block_ids, grid), b.muli(grid[0], grid[1]));
    let group_count = b.muli(plane, grid[2]);
    b.insert(op);
    gpu::Terminator::build(b);
    if threads != [1; 3] {
        let needs_barriers = steps.len() > 1 || steps.iter().any(|&step| b.parent_op(step) != Some(op));
        steps.into_iter().for_each(|step| share_step(b, step, thread, needs_barriers));
        thread_loops.into_iter().for_each(|each| distribute(b, each, &gpu::THREAD_MAPPING, thread, thread_count));
    }
    if block_axes.is_some() {
        distribute(b, op, &gpu::BLOCK_MAPPING, group, group_count);
    }
}

/// Lists the ops with effects that a workgroup does one after another. Returns whether several threads
/// can: they all compute each value, so none may come from a write.
fn collect_steps(m: &Module, parent: Op, steps: &mut Vec<Op>) -> bool {
    m.children(parent).filter(|&op| m.may_have(op, Effects::all())).all(|op| {
        let holds_more = |inner| is_for_threads(m, inner) || m.is::<gpu::Barrier>(inner);
        if !is_for_threads(m, op) && m.descendants(op).any(holds_more) {
            return collect_steps(m, op, steps);
        }
        steps.push(op);
        is_allocation(m, op) || m.results(op).is_empty() || !m.may_have(op, Effects::all() - Effects::READ)
    })
}

fn is_allocation(m: &Module, op: Op) -> bool {
    m.is::<memref::Alloc>(op) || m.is::<memref::Alloca>(op)
}

/// The least workgroup that has a thread for each trip of each loop, if there is such a one.
fn workgroup_size(m: &Module, loops: &[Op]) -> [i64; 3] {
    let mut size = [1; 3];
    for &op in loops {
        let mut own = [1i64; 3];
        for (steps, axis) in dimensions(m, op).into_iter().zip(axes(m, op, &gpu::THREAD_MAPPING).unwrap_or_default()) {
            let trips = steps.trip_count().map_or(i64::MAX, |trips| trips.try_into().unwrap_or(i64::MAX));
            let along = &mut own[if axis < 3 { axis as usize } else { 0 }];
            *along = along.saturating_mul(trips);
        }
        size = [0, 1, 2].map(|axis| size[axis].max(own[axis]));
    }
    // Devices allow only 64 threads along z.
    let fits = size.into_iter().fold(1, i64::saturating_mul) <= gpu::MAX_WORKGROUP_THREADS && size[2] <= 64;
    if fits { size } else { [MAX_THREADS, 1, 1] }
}

/// Makes one step of a workgroup right for all its threads to reach.
fn share_step(b: &mut Builder, step: Op, thread: Value, needs_barrier: bool) {
    b.go_before(step);
    if is_allocation(b, step) {
        let ty = b.ty(b.result(step, 0));
        if AddressSpace::of(b, ty) != AddressSpace::Workgroup {
            let (shape, element) = (Ints::from_slice(b.shape(ty).unwrap_or_default()), b.element_type(ty));
            let shared = AddressSpace::Workgroup.buffer_type(b, &shape, element);
            let shared = b.alloc(shared, &[]);
            let cast = memref::MemorySpaceCast::build(b, shared, ty);
            b.replace_with(step, cast);
        }
        return;
    } else if b.is::<memref::Dealloc>(step) {
        return b.erase(step);
    } else if b.is::<gpu::Barrier>(step) {
        return;
    }
    b.point = b.after(step);
    if b.results(step).is_empty() && !is_for_threads(b, step) {
        let is_first = b.with_const(CmpIPredicate::Eq, thread, 0);
        b.if_then(is_first, |b| _ = b.insert(step));
    }
    if needs_barrier {
        b.barrier();
    }
}

/// Replaces a loop with the trips that fall to one of `count` workers. Those along x lie next to each other.
fn distribute(b: &mut Builder, op: Op, kind: &EnumDef, worker: Value, count: Value) {
    b.go_before(op);
    let (axes, steps) = (axes(b, op, kind).unwrap_or_default(), dimensions(b, op));
    let steps: Vec<Steps<Value>> = steps.into_iter().map(|steps| steps.map(|part: Mixed| part.value(b))).collect();
    let mut trips = Values::new();
    for &Steps { lower, upper, step } in &steps {
        let end = b.maxsi(lower, upper);
        let span = b.subi(end, lower);
        trips.push(b.ceildivui(span, step));
    }
    let total = trips.iter().fold(b.const_index(1), |total, &trips| b.muli(total, trips));
    let each = b.for_each(worker, total, count, |_, _| {});
    b.point = b.before_terminator(b.body(each));
    let (mut order, mut counters, mut rest) = (Vec::from_iter(0..steps.len()), trips.clone(), each.induction_var(b));
    order.sort_by_key(|&dim| axes[dim]);
    for dim in order {
        let trip = b.remui(rest, trips[dim]);
        rest = b.divui(rest, trips[dim]);
        let distance = b.muli(trip, steps[dim].step);
        counters[dim] = b.addi(steps[dim].lower, distance);
    }
    let (body, point) = (b.body(op), b.point);
    b.last_op(body).into_iter().for_each(|terminator| b.erase(terminator));
    b.inline_block(body, point, &counters);
    b.erase(op);
}
