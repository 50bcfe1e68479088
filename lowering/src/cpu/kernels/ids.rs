//! The ids of threads and workgroups, as values of the loops that run them.

use spirula_dialects::arith;
use spirula_dialects::gpu::{self, Dimension, GpuBuild};
use spirula_ir::prelude::*;

/// The workgroup that the innermost loop over the grid is at. Arrays go by axis.
pub(super) struct Workgroup {
    pub ids: [Value; 3],
    /// The global id of thread 0.
    pub origin: [Value; 3],
    pub size: [Value; 3],
    /// The first thread to run, and the one past the last.
    pub threads: [[Value; 2]; 3],
    /// A bound on the product of `size`.
    pub most_threads: i64,
    /// Whether the threads may run in another order than that of their ids.
    pub is_parallel: bool,
    /// How many copies of the private buffers there are, if not one for each thread. Only so many
    /// neighbours along x may then run side by side. It is a power of two.
    pub private_copies: Option<i64>,
}

/// The only `gpu.thread_id`s left in a workgroup's code, until that is put in loops.
pub(super) struct ThreadIds {
    pub along: [Value; 3],
    /// The position in the workgroup, with x changing fastest.
    pub linear: Value,
}

impl Workgroup {
    pub fn build_thread_ids(&self, b: &mut Builder) -> ThreadIds {
        let along = [0, 1, 2].map(|axis| match self.threads[axis].map(|bound| b.constant_int(bound)) {
            [Some(0), Some(1)] => self.threads[axis][0],
            _ => b.thread_id(Dimension::ALL[axis]),
        });
        ThreadIds { along, linear: gpu::linearize(b, along, self.size) }
    }

    /// Replaces the ids and sizes that the kernel's code asks for.
    pub fn replace_ids(
        &self,
        b: &mut Builder,
        kernel: gpu::Func,
        threads: &ThreadIds,
        global: [Value; 3],
        grid: [Value; 3],
    ) {
        for op in b.descendants(kernel).filter(|&op| is_id(b, op)).collect::<Vec<_>>() {
            let values = match b.kind(op) {
                gpu::ThreadId::KIND => threads.along,
                gpu::BlockId::KIND => self.ids,
                gpu::BlockDim::KIND => self.size,
                gpu::GridDim::KIND => grid,
                _ => global,
            };
            let axis = gpu::axis(b, op).expect("ids have an axis");
            b.replace(op, &[values[axis as usize]]);
        }
    }
}

pub(super) fn is_id(m: &Module, op: Op) -> bool {
    matches!(
        m.kind(op),
        gpu::ThreadId::KIND | gpu::BlockId::KIND | gpu::GlobalId::KIND | gpu::BlockDim::KIND | gpu::GridDim::KIND
    )
}

/// Says whether a kernel cannot tell its workgroups apart along x: it uses its ids along x only as
/// `block_id * block_dim + thread_id`, in any integer type. That sum then means the same if the
/// whole row counts as workgroup 0.
pub(super) fn sees_only_global_x(m: &Module, kernel: gpu::Func) -> bool {
    let is = |kind: OpKind, value: Value| {
        let op =
            m.defining_op(value).and_then(|op| if is_cast(m, op) { m.defining_op(m.operand(op, 0)) } else { Some(op) });
        op.is_some_and(|op| m.kind(op) == kind && gpu::axis(m, op) == Some(Dimension::X))
    };
    let known_size = kernel.block_size(m).map(|size| size[0]);
    let is_size = |value| is(gpu::BlockDim::KIND, value) || known_size.is_some() && m.constant_int(value) == known_size;
    let is_pair = |op: Op, first: &dyn Fn(Value) -> bool, second: &dyn Fn(Value) -> bool| {
        let (left, right) = (m.operand(op, 0), m.operand(op, 1));
        first(left) && second(right) || first(right) && second(left)
    };
    let is_origin = |op: Op| m.is::<arith::MulI>(op) && is_pair(op, &|it| is(gpu::BlockId::KIND, it), &is_size);
    let is_global_id = |op: Op| {
        let from_origin = |value| m.defining_op(value).is_some_and(is_origin);
        m.is::<arith::AddI>(op) && is_pair(op, &from_origin, &|it| is(gpu::ThreadId::KIND, it))
    };
    let sees_one_id = |value| {
        is(gpu::ThreadId::KIND, value) || is(gpu::BlockId::KIND, value) || m.defining_op(value).is_some_and(is_origin)
    };
    m.descendants(kernel).all(|op| {
        let is_cast_of_id = is_cast(m, op) && m.defining_op(m.operand(op, 0)).is_some_and(|source| is_id(m, source));
        !m.operands(op).iter().any(|&operand| sees_one_id(operand))
            || is_cast_of_id
            || is_origin(op)
            || is_global_id(op)
    })
}

fn is_cast(m: &Module, op: Op) -> bool {
    m.is::<arith::IndexCast>(op) || m.is::<arith::IndexCastUI>(op)
}
