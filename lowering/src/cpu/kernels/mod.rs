//! Turns a kernel, which one thread runs, into a function that runs the whole grid.
//!
//! The function is a nest of independent loops over workgroups. Inside it the kernel's code is
//! [split at barriers](phases) into loops over the threads of one workgroup.
//!
//! ```text
//! kernel { tile[t] = a[id];  barrier;  b[id] = tile[63 - t] }
//!   =>  for group { for t { tile[t] = a[64 * group + t] };  for t { b[64 * group + t] = tile[63 - t] } }
//! ```

mod converge;
mod hoist;
mod ids;
mod memory;
mod narrow;
mod phases;
mod slots;
mod subgroups;

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::func::FuncBuild;
use spirula_dialects::rt::Parallelism;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::{cf, gpu, memref, rt, scf, vector};
use spirula_ir::prelude::*;

pub use self::hoist::hoist_checks;
use self::ids::Workgroup;
pub(super) use self::memory::is_on_own_stack;
pub use self::memory::make_local_atomics_plain;
pub use self::narrow::narrow_loops;
pub use self::subgroups::expand_subgroup_ops;
use super::CpuTarget;
use crate::analysis::trips;

/// The threads along x that neighbouring workgroups run in one loop, where they can be merged.
const MERGED_THREADS: i64 = 4096;

/// Replaces each kernel with a `func.func` of the same name. Its parameters are the grid's three
/// sizes, the workgroup's three, the kernel's own, and the bytes of dynamic shared memory.
///
/// The kernels must be expanded to the core, with their calls inlined and no subgroup ops left.
pub fn kernels_to_functions(m: &mut Module, root: Op, target: &CpuTarget) -> Result<()> {
    for kernel in m.find_symbols::<gpu::Func>(root) {
        if kernel.is_kernel(m) {
            lower_kernel(&mut Builder::before(m, kernel), kernel, target)?;
        }
        m.erase(kernel);
    }
    match m.descendants(root).find(|&op| m.is::<gpu::Barrier>(op) || ids::is_id(m, op)) {
        Some(op) => Err(m
            .op_error(op, "needs its kernel, but is in a function that cannot be inlined into one")
            .help("remove the recursion, or move this op into the kernel")),
        None => Ok(()),
    }
}

/// How the loops of a kernel's function are arranged.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    /// One workgroup at a time.
    Workgroups,
    /// A run of workgroups along x at a time, with about this many threads in a row.
    Merged(i64),
    /// Workgroups have one thread, so their loops are the only ones. A grid like that comes from a
    /// loop nest, whose outermost loop became x.
    SingleThreads,
}

impl Layout {
    fn of(m: &Module, kernel: gpu::Func, are_threads_free: bool, target: &CpuTarget) -> Layout {
        match kernel.block_size(m) {
            Some([1, 1, 1]) => Layout::SingleThreads,
            _ if !are_threads_free || !ids::sees_only_global_x(m, kernel) => Layout::Workgroups,
            Some([_, 1, 1]) => Layout::Merged(MERGED_THREADS),
            // A thread that loops reads much, and its neighbours in y are likely to read the same.
            _ if holds(m, kernel, &[scf::For::KIND, scf::While::KIND]) => Layout::Merged(target.max_lanes()),
            _ => Layout::Merged(MERGED_THREADS),
        }
    }
}

fn holds(m: &Module, op: impl Into<Op>, kinds: &[OpKind]) -> bool {
    m.descendants(op).any(|inner| kinds.contains(&m.kind(inner)))
}

fn lower_kernel(b: &mut Builder, kernel: gpu::Func, target: &CpuTarget) -> Result<()> {
    let Some(code) = b.only_block(kernel.body(b)) else {
        return Err(b.op_error(kernel, "has branches that are not structured").help("run lift-cf-to-scf first"));
    };
    refuse_rich_types(b, kernel)?;
    let arguments = enter_function(b, kernel);
    let grid = launch_size(b, kernel.grid_size(b), &arguments[..3]);
    let block = launch_size(b, kernel.block_size(b), &arguments[3..6]);
    keep_loops_on_one_thread(b, kernel);

    let has_barriers = holds(b, kernel, &[gpu::Barrier::KIND]);
    // What a kernel prints comes in the order of its threads.
    let is_parallel = !holds(b, kernel, &[gpu::Printf::KIND, vector::Print::KIND]);
    let buffers = memory::LocalBuffers::of(b, kernel)?;
    let layout = Layout::of(b, kernel, is_parallel && !has_barriers && !buffers.has_shared(), target);
    let mut group = enter_grid(b, grid, block, layout, is_parallel);
    group.most_threads = gpu::most_threads(b, kernel.0);
    let (body, group_end) = (b.block(), b.prev_op(b.terminator(b.block()).expect("a loop's body has a terminator")));
    let threads = group.build_thread_ids(b);
    let global_ids = [0, 1, 2].map(|axis| b.addi(group.origin[axis], threads.along[axis]));
    group.replace_ids(b, kernel, &threads, global_ids, grid);
    // Without barriers a thread's memory is free again when its vector of lanes has run.
    group.private_copies = (!has_barriers && buffers.has_private()).then_some(target.max_lanes());
    buffers.place(b, body, &group, &threads, has_barriers, arguments[arguments.len() - 1])?;
    while let Some(op) = b.first_op(code).filter(|&op| !b.has(op, Traits::TERMINATOR)) {
        b.insert(op);
    }
    phases::split(b, group_end.expect("the workgroup's own ops come first"), &group, &threads);
    Ok(())
}

/// Builds the kernel's function, and leaves the builder in it. Returns its arguments, which the
/// kernel's code now uses.
fn enter_function(b: &mut Builder, kernel: gpu::Func) -> Values {
    let parameters = [&[Type::INDEX; 6], &b.signature(kernel).inputs[..], &[Type::INDEX]].concat();
    let name = b.str(kernel.sym_name(b)).to_owned();
    let function = b.function(&name, &parameters, &[], |_, _| Values::new());
    b.set_attr(function, gpu::KERNEL, Attr::UNIT);
    b.point = b.start_of(b.body(function));
    let arguments = Values::from(b.arguments(b.body(function)));
    for (parameter, &argument) in kernel.parameters(b).into_iter().zip(&arguments[6..]) {
        b.replace_all_uses(parameter, argument);
    }
    arguments
}

fn launch_size(b: &mut Builder, known: Option<[i64; 3]>, given: &[Value]) -> [Value; 3] {
    [0, 1, 2].map(|axis| known.map_or(given[axis], |known| b.const_index(known[axis])))
}

/// A kernel's own parallel loops share its workgroup's memory, so they get no threads. They get no
/// lanes either if they have private buffers, of which a thread has one for all iterations.
fn keep_loops_on_one_thread(m: &mut Module, kernel: gpu::Func) {
    for op in m.find_all::<scf::For>(kernel.0) {
        let lanes = Parallelism::of(m, op).lanes;
        rt::clear_loop_marks(m, op.0);
        if lanes > 1 && !holds(m, op, &[memref::Alloca::KIND]) {
            Parallelism::lockstep(lanes).set(m, op);
        }
    }
}

/// Values may have to be kept in buffers, and buffers are laid out anew.
fn refuse_rich_types(m: &Module, kernel: gpu::Func) -> Result<()> {
    let is_core = |ty: Type| {
        m.is_scalar(m.element_type(ty))
            && !m.is_tensor(ty)
            && (m.is_scalar(ty) || m.shape(ty).is_some_and(|shape| shape.len() <= 1))
    };
    let values = m.arguments(m.body(kernel)).iter().copied().chain(m.descendants(kernel).flat_map(|op| m.results(op)));
    match values.into_iter().find(|&value| !is_core(m.ty(value))) {
        Some(value) => Err(Diagnostic::error(
            m.value_loc(value),
            format!("a kernel on the CPU cannot have a value of type {}", m.show(m.ty(value))),
        )
        .help("expand-to-core removes the memrefs and vectors of several dimensions")),
        None => Ok(()),
    }
}

/// Builds the loops over workgroups, and leaves the builder in the innermost.
fn enter_grid(b: &mut Builder, grid: [Value; 3], block: [Value; 3], layout: Layout, is_parallel: bool) -> Workgroup {
    let [zero, one] = [0, 1].map(|value| b.const_index(value));
    let mut counts = grid;
    let run = match layout {
        Layout::Merged(threads) => {
            let threads = b.const_index(threads);
            let fitting = b.divui(threads, block[0]);
            let run = b.maxui(fitting, one);
            counts[0] = trips::trip_count(b, zero, grid[0], run);
            run
        }
        _ => one,
    };
    let mut ids = [zero; 3];
    let order = if layout == Layout::SingleThreads && is_parallel { [0, 1, 2] } else { [2, 1, 0] };
    // The loop along x is always there, to give the workgroup's code a block of its own.
    for axis in
        order.into_iter().filter(|&axis| axis == 0 || b.constant_int(counts[axis]) != Some(1)).collect::<Vec<_>>()
    {
        let op = enter_loop(b, zero, counts[axis]);
        ids[axis] = op.induction_var(b);
        if is_parallel {
            rt::mark_independent(b, op.0);
        }
    }
    let first_thread = b.const_index(0);
    let mut threads = block.map(|size| [first_thread, size]);
    if let Layout::Merged(_) = layout {
        // The whole row of the grid counts as workgroup 0, of which this is a part.
        let (row, length) = (b.muli(grid[0], block[0]), b.muli(run, block[0]));
        let start = b.muli(ids[0], length);
        let end = b.addi(start, length);
        (ids[0], threads[0]) = (zero, [start, b.minui(end, row)]);
    }
    let origin = [0, 1, 2].map(|axis| b.muli(ids[axis], block[axis]));
    Workgroup { ids, origin, size: block, threads, most_threads: 0, is_parallel, private_copies: None }
}

/// Builds an empty loop, and leaves the builder in its body.
fn enter_loop(b: &mut Builder, lower: Value, upper: Value) -> scf::For {
    let step = b.const_index(1);
    let op = b.for_each(lower, upper, step, |_, _| {});
    b.point = b.before_terminator(b.body(op));
    op
}

/// Turns each `cf.assert` into an `rt.check`, as only that can name the thread for which it failed.
pub fn asserts_to_checks(m: &mut Module, root: Op) -> Result<()> {
    for assert in m.find_all::<cf::Assert>(root) {
        let b = &mut Builder::before(m, assert);
        let (ok, reason) = (assert.arg(b), b.attr(assert, key!("msg")).expect("an assertion has a message"));
        let check = rt::Check::build(b, ok, &[], &[], rt::Fault::Assertion);
        b.set_attr(check, key!("reason"), reason);
        b.erase(assert);
    }
    Ok(())
}
