//! Launches: one workgroup after another, and in each, every thread in turn until it has to wait.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use rustc_hash::FxHashMap;
use spirula_dialects::gpu::{self, MAX_WORKGROUP_THREADS};
use spirula_dialects::{memref, rt};
use spirula_ir::prelude::*;

use super::allocation::Owner;
use super::datum::{Datum, Scalar};
use super::machine::Machine;
use super::ordering::Ordering;
use super::parallel::ParallelLoop;
use super::races::Time;
use super::steps::{Decoder, Handler, Step, step};
use super::thread::{State, Thread};
use super::views::View;

/// A launch that is running.
#[derive(Default)]
pub(super) struct Grid {
    pub groups: [u64; 3],
    pub block: [u64; 3],
    pub shared_bytes: u64,
    /// The number of the workgroup that is running, counted along x first.
    pub group: u64,
    /// Its position along each axis.
    group_id: [u64; 3],
    /// When each workgroup so far started.
    start_times: Vec<Time>,
    /// When the workgroups before this one ran.
    pub earlier_groups: Range<Time>,
    /// When the threads of the workgroup last met, or else started.
    pub last_barrier: Time,
    pub ordering: RefCell<Ordering>,
    /// Whether each atomic releases and acquires, as MLIR's do. That matters only if some thread looks at a result.
    pub atomics_order: bool,
    /// Whether a thread may get several turns between two barriers.
    pub interleaves: bool,
    /// The parallel loops that the host is in.
    pub host_loops: Vec<ParallelLoop>,
    /// The workgroup's memory, by what declares it: an op, and for an attribution its argument.
    shared: FxHashMap<(Op, Option<Value>), Rc<View>>,
}

fn coordinates(number: u64, [x, y, _]: [u64; 3]) -> [u64; 3] {
    [number % x, number / x % y, number / x / y]
}

impl Grid {
    pub fn new(groups: [u64; 3], block: [u64; 3], shared_bytes: u64) -> Self {
        Self { groups, block, shared_bytes, ..Self::default() }
    }

    fn start_group(&mut self, group: u64, now: Time) {
        self.start_times.push(now);
        (self.group, self.group_id) = (group, coordinates(group, self.groups));
        (self.earlier_groups, self.last_barrier) = (self.start_times[0]..now, now);
        self.shared.clear();
        self.ordering.borrow_mut().start_group(self.threads() as usize, now);
    }

    /// The number of the workgroup that ran at `time`.
    pub fn group_at(&self, time: Time) -> u64 {
        self.start_times.partition_point(|&start| start <= time) as u64 - 1
    }

    pub fn name_thread(&self, group: u64, thread: u32) -> String {
        let ([a, b, c], [x, y, z]) = (coordinates(group, self.groups), coordinates(thread.into(), self.block));
        format!("thread ({x}, {y}, {z}) of block ({a}, {b}, {c})")
    }

    fn threads(&self) -> u64 {
        self.block.into_iter().fold(1, u64::saturating_mul)
    }
}

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        gpu::LaunchFunc::KIND => launch_function,
        gpu::Launch::KIND => launch_region,
        rt::Fence::KIND => fence,
        gpu::DynamicSharedMemory::KIND => |machine, op| {
            let bytes = machine.running_grid(op)?.shared_bytes as i64;
            let view = machine.workgroup_memory(
                machine.thread.frames[0].op,
                None,
                machine.m.ty(machine.m.result(op, 0)),
                &[bytes],
            )?;
            machine.finish(op, Datum::MemRef(view))
        },
        _ => return None,
    })
}

pub(super) fn decoder(kind: OpKind) -> Option<Decoder> {
    Some(match kind {
        gpu::ThreadId::KIND
        | gpu::BlockId::KIND
        | gpu::GlobalId::KIND
        | gpu::BlockDim::KIND
        | gpu::GridDim::KIND
        | gpu::ClusterId::KIND
        | gpu::ClusterDim::KIND
        | gpu::ClusterBlockId::KIND
        | gpu::ClusterDimBlocks::KIND
        | gpu::LaneId::KIND
        | gpu::SubgroupId::KIND
        | gpu::NumSubgroups::KIND
        | gpu::SubgroupSize::KIND => identify,
        _ => return None,
    })
}

impl Machine<'_> {
    #[inline]
    pub(super) fn running_grid(&mut self, op: Op) -> Result<&mut Grid> {
        self.grid.as_mut().ok_or_else(|| self.m.op_error(op, "can run only in a kernel"))
    }

    /// The memory that `op`, or its `attribution`, gives all threads of the workgroup.
    pub(super) fn workgroup_memory(
        &mut self,
        op: Op,
        attribution: Option<Value>,
        ty: Type,
        dynamics: &[i64],
    ) -> Result<Rc<View>> {
        if let Some(view) = self.running_grid(op)?.shared.get(&(op, attribution)) {
            return Ok(view.clone());
        }
        let view = self.allocate(op, ty, dynamics, Owner::Workgroup)?;
        self.running_grid(op)?.shared.insert((op, attribution), view.clone());
        Ok(view)
    }

    /// Runs a whole launch for `op`. `start` takes the current thread to the start of the kernel.
    fn launch(&mut self, op: Op, grid: Grid, start: impl Fn(&mut Self, &Thread) -> Result<()>) -> Result<()> {
        ensure!(self.m, op, self.grid.is_none(), "cannot launch a kernel from a kernel");
        let (groups, threads) = (grid.groups.into_iter().fold(1, u64::saturating_mul), grid.threads());
        if groups == 0 || threads == 0 {
            return Ok(());
        } else if threads > MAX_WORKGROUP_THREADS as u64 {
            return Err(
                self.fault(op, format!("a block has {threads} threads, where the limit is {MAX_WORKGROUP_THREADS}"))
            );
        }
        let (host, launched) = (std::mem::replace(&mut self.thread, Thread::new(op)), Instant::now());
        let (mut pool, count) = (std::mem::take(&mut self.idle_threads), threads as usize);
        pool.resize_with(pool.len().max(count), || Thread::new(op));
        let threads = &mut pool[..count];
        for (thread, number) in threads.iter_mut().zip(0..) {
            (thread.number, thread.depth) = (number, host.depth + 1);
            thread.id = coordinates(number.into(), grid.block).map(|at| at as u32);
        }
        let interleaves = gpu::may_have_subgroup_ops(self.m);
        let atomics_order = !self.is_shader && *self.reads_atomics.get_or_insert_with(|| reads_atomics(self.m));
        self.grid = Some(Grid { host_loops: host.loops.clone(), atomics_order, interleaves, ..grid });
        for group in 0..groups {
            let now = self.tick();
            self.running_grid(op)?.start_group(group, now);
            for thread in &mut *threads {
                (thread.state, thread.window) = (State::Running, 0..0);
                self.as_thread(thread, |machine| start(machine, &host))?;
            }
            self.run_workgroup(threads)?;
        }
        (self.thread, self.grid, self.idle_threads) = (host, None, pool);
        self.is_shader = false;
        self.kernel_time += launched.elapsed();
        Ok(())
    }

    /// Gives the current thread the workgroup and private memory of `kernel`.
    fn attribute(&mut self, kernel: Op, shared: &[Value], private: &[Value]) -> Result<()> {
        for &buffer in shared.iter().chain(private) {
            let view = match shared.contains(&buffer) {
                true => self.workgroup_memory(kernel, Some(buffer), self.m.ty(buffer), &[])?,
                false => self.allocate(kernel, self.m.ty(buffer), &[], Owner::Stack)?,
            };
            self.set(buffer, Datum::MemRef(view));
        }
        Ok(())
    }

    /// Has `op` run `kernel` on `grid`.
    pub(super) fn run_kernel(&mut self, op: Op, kernel: gpu::Func, grid: Grid, arguments: &[Datum]) -> Result<()> {
        let (shared, private) = (kernel.workgroup_attributions(self.m), kernel.private_attributions(self.m));
        for (what, known, given) in
            [("grid", kernel.grid_size(self.m), grid.groups), ("block", kernel.block_size(self.m), grid.block)]
        {
            if let Some(known) = known.filter(|known| known.map(i64::cast_unsigned) != given) {
                return Err(self.fault(
                    op,
                    format!("the kernel is declared with the {what} size {known:?}, but launched with {given:?}"),
                ));
            }
        }
        self.is_shader = self.m.attr(kernel, rt::SHADER).is_some();
        self.launch(op, grid, |machine, _| {
            machine.call(op, kernel.0, arguments)?;
            machine.attribute(kernel.0, &shared, &private)
        })
    }

    fn grid_of(&self, op: Op, groups: [Value; 3], block: [Value; 3], shared_bytes: Option<Value>) -> Result<Grid> {
        let (groups, block) = (self.indices(op, &groups)?, self.indices(op, &block)?);
        if let Some(size) = groups.iter().chain(&block).find(|&&size| size < 0) {
            return Err(self.fault(op, format!("cannot launch with a size of {size}")));
        }
        let [groups, block] = [groups, block].map(|sizes| [0, 1, 2].map(|axis| sizes[axis] as u64));
        Ok(Grid::new(groups, block, shared_bytes.map_or(Ok(0), |bytes| self.index(op, bytes))? as u64))
    }
}

fn launch_function(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, launch) = (machine.m, gpu::LaunchFunc(op));
    let kernel = machine.symbols.lookup(m, op, &launch.kernel(m)).and_then(|kernel| m.cast::<gpu::Func>(kernel));
    let grid = machine.grid_of(op, launch.grid_size(m), launch.block_size(m), launch.dynamic_shared_memory_size(m))?;
    let Some(kernel) = kernel else { return machine.launch_binary(launch, &grid) };
    machine.run_kernel(op, kernel, grid, &machine.get_all(&launch.kernel_operands(m)))
}

fn launch_region(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, launch) = (machine.m, gpu::Launch(op));
    let grid = machine.grid_of(op, launch.grid_size(m), launch.block_size(m), launch.dynamic_shared_memory_size(m))?;
    let (shared, private) = (launch.workgroup_attributions(m), launch.private_attributions(m));
    let captured: Vec<_> = m.captured_values(op).into_iter().map(|value| machine.slot(value)).collect();
    let slot_count = machine.slot_count(op);
    machine.launch(op, grid, |machine, host| {
        machine.thread.open_window(slot_count);
        captured.iter().for_each(|&slot| machine.thread.set(slot, host[slot].clone()));
        let (thread, grid) = (machine.thread.id.map(u64::from), machine.running_grid(op)?);
        // Each cluster is one workgroup.
        let ids = [grid.group_id, thread, grid.groups, grid.block, grid.group_id, [1; 3]];
        let ids = ids.into_iter().flatten().take(launch.id_argument_count(m));
        machine.enter(op, launch.body(m), ids.map(|id| Scalar::new(id).into()))?;
        machine.attribute(op, &shared, &private)
    })
}

fn reads_atomics(m: &Module) -> bool {
    let kinds = [memref::AtomicRmw::KIND, memref::GenericAtomicRmw::KIND, rt::CompareExchange::KIND];
    m.descendants(m.root()).any(|op| kinds.contains(&m.kind(op)) && m.has_used_results(op))
}

fn fence(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, fence, thread, now) = (machine.m, rt::Fence(op), machine.thread.number, machine.tick());
    let ordering = machine.running_grid(op)?.ordering.get_mut();
    if fence.acquire(m) {
        ordering.acquire(thread, now);
    }
    if fence.release(m) {
        ordering.release(thread, fence.local(m), now);
    }
    Ok(())
}

fn identify(machine: &mut Machine, op: Op) -> Result<Step> {
    let m = machine.m;
    let (kind, axis) = (m.kind(op), gpu::axis(m, op).map_or(0, |axis| axis as usize));
    let cluster = m.enclosing::<gpu::Func>(op).and_then(|kernel| kernel.known_cluster_size(m));
    let (cluster, result) = (cluster.map_or(1, |size| size[axis].max(1) as u64), machine.slot(m.result(op, 0)));
    let lanes = u64::from(machine.options.subgroup_size);
    Ok(step(move |machine| {
        let (number, thread) = (u64::from(machine.thread.number), u64::from(machine.thread.id[axis]));
        let grid = machine.running_grid(op)?;
        let group = grid.group_id[axis];
        let answer = match kind {
            gpu::ThreadId::KIND => thread,
            gpu::BlockId::KIND => group,
            gpu::GlobalId::KIND => group * grid.block[axis] + thread,
            gpu::BlockDim::KIND => grid.block[axis],
            gpu::GridDim::KIND => grid.groups[axis],
            gpu::ClusterId::KIND => group / cluster,
            gpu::ClusterDim::KIND => grid.groups[axis] / cluster,
            gpu::ClusterBlockId::KIND => group % cluster,
            gpu::ClusterDimBlocks::KIND => cluster,
            gpu::LaneId::KIND => number % lanes,
            gpu::SubgroupId::KIND => number / lanes,
            gpu::NumSubgroups::KIND => grid.threads().div_ceil(lanes),
            _ => lanes,
        };
        machine.thread.set_scalar(result, Scalar::new(answer));
        Ok(())
    }))
}
