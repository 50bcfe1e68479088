//! Kernels, their ids and their barriers.

use spirula_dialects::spirv::{self, BuiltIn, MemorySemantics, Scope};
use spirula_dialects::{abi, gpu, rt};
use spirula_ir::prelude::*;

use super::{Lowering, SpirvPatterns, constant, finish, functions, resize};
use crate::to_spirv::{builtin_component, builtin_value};

pub(super) fn add(patterns: &mut SpirvPatterns) {
    patterns
        .add_for(gpu::Func::KIND, functions::function)
        .add_for(gpu::Return::KIND, functions::lower_return)
        .add(|cx, op: gpu::ThreadId| along_axis(cx, op.0, op.dimension(cx), BuiltIn::LocalInvocationId))
        .add(|cx, op: gpu::BlockId| along_axis(cx, op.0, op.dimension(cx), BuiltIn::WorkgroupId))
        .add(|cx, op: gpu::GlobalId| along_axis(cx, op.0, op.dimension(cx), BuiltIn::GlobalInvocationId))
        .add(|cx, op: gpu::GridDim| along_axis(cx, op.0, op.dimension(cx), BuiltIn::NumWorkgroups))
        .add(|cx, op: gpu::LaneId| scalar(cx, op.0, BuiltIn::SubgroupLocalInvocationId))
        .add(|cx, op: gpu::SubgroupId| scalar(cx, op.0, BuiltIn::SubgroupId))
        .add(|cx, op: gpu::SubgroupSize| scalar(cx, op.0, BuiltIn::SubgroupSize))
        .add(|cx, op: gpu::NumSubgroups| scalar(cx, op.0, BuiltIn::NumSubgroups))
        .add(block_dim)
        .add(barrier);
}

fn along_axis(cx: &mut Lowering, op: Op, axis: gpu::Dimension, builtin: BuiltIn) -> Result<()> {
    let environment = &cx.types.environment;
    let value = builtin_component(cx, environment, builtin, axis as usize)?;
    finish(cx, op, value)
}

fn scalar(cx: &mut Lowering, op: Op, builtin: BuiltIn) -> Result<()> {
    let environment = &cx.types.environment;
    let value = builtin_value(cx, environment, builtin)?;
    let index = resize(cx, value, environment.index_type(), false);
    finish(cx, op, index)
}

fn block_dim(cx: &mut Lowering, op: gpu::BlockDim) -> Result<()> {
    let (axis, ty) = (op.dimension(cx), cx.result_type(op)?);
    match cx.enclosing::<spirv::Func>(op.0).and_then(|kernel| abi::workgroup_size(cx, kernel.0)) {
        Some(size) => {
            let threads = constant(cx, ty, size[axis as usize].into());
            finish(cx, op, threads)
        }
        None => along_axis(cx, op.0, axis, BuiltIn::WorkgroupSize),
    }
}

/// A barrier orders the accesses to buffers too, and SPIR-V's covers only the memory that it names.
fn barrier(cx: &mut Lowering, op: gpu::Barrier) -> Result<()> {
    let is_local = cx.attr(op, rt::LOCAL_BARRIER).is_some();
    let memory = if is_local { MemorySemantics::WORKGROUP_MEMORY } else { cx.types.environment.shared_memory() };
    let semantics = MemorySemantics::ACQUIRE_RELEASE | memory;
    spirv::ControlBarrier::build(cx, Scope::Workgroup, Scope::Workgroup, semantics);
    cx.erase(op);
    Ok(())
}
