//! Rules that reduce the collective ops of `gpu` to barriers and shuffles, and clusters to workgroups.

mod matrices;

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::IntOp;
use spirula_dialects::gpu::{self, AddressSpace, GpuBuild, ShuffleMode};
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::scf::{self, ScfBuild};
use spirula_ir::prelude::*;

pub use self::matrices::expand_matrices;
use super::{Rule, Support};

pub(super) fn rule(kind: OpKind) -> Option<Rule> {
    Some(match kind {
        gpu::AllReduce::KIND => all_reduce,
        gpu::SubgroupReduce::KIND => reduce_clusters,
        gpu::Rotate::KIND => rotate,
        gpu::ClusterId::KIND | gpu::ClusterDim::KIND | gpu::ClusterBlockId::KIND | gpu::ClusterDimBlocks::KIND => {
            cluster_id
        }
        _ => return None,
    })
}

/// A tree in workgroup memory. It depends on the workgroup's size alone, so that a float sum is the
/// same on every device.
fn all_reduce(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    let op = gpu::AllReduce(op);
    let (value, capacity) = (op.value(b), gpu::most_threads(b, op.0));
    let kind = op.op(b).and_then(|operation| operation.on(b, b.ty(value)));
    if kind.is_none() && b.only_block(op.body(b)).is_none() {
        return Err(b.op_error(op, "has branches that are not structured").help("run lift-cf-to-scf first"));
    }
    let element = b.ty(value);
    let ty = AddressSpace::Workgroup.buffer_type(b, &[capacity], element);
    let (partial, thread, threads) = (b.alloc(ty, &[]), b.linear_thread_id(), b.thread_count());
    b.store(value, partial, &[thread]);
    b.barrier();
    let levels = (capacity as u64).next_power_of_two().ilog2();
    let [zero, one, levels, width] = [0, 1, levels.into(), 1 << levels].map(|number| b.const_index(number));
    b.for_each(zero, levels, one, |b, level| {
        let halvings = b.addi(level, one);
        let distance = b.shrui(width, halvings);
        let partner = b.addi(thread, distance);
        let (is_low, has_partner) =
            (b.cmpi(CmpIPredicate::Ult, thread, distance), b.cmpi(CmpIPredicate::Ult, partner, threads));
        let combines = b.andi(is_low, has_partner);
        b.if_then(combines, |b| {
            let pair = [thread, partner].map(|index| b.load(partial, &[index]));
            let combined = match kind {
                Some(kind) => b.rmw(kind, pair[0], pair[1]),
                None => {
                    let end = scf::Yield::build(b, &[]);
                    let combined = scf::inline_before(b, b.body(op), end, &pair)[0];
                    b.erase(end);
                    combined
                }
            };
            b.store(combined, partial, &[thread]);
        });
        b.barrier();
    });
    let total = b.load(partial, &[zero]);
    // A loop may come round to this op while another thread is still to read the total.
    b.barrier();
    b.replace(op, &[total]);
    Ok(true)
}

fn subgroup_width(b: &mut Builder) -> Value {
    let size = gpu::SubgroupSize::build(b).result(b);
    b.index_cast(size, Type::I32)
}

/// A butterfly of shuffles.
fn reduce_clusters(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    let op = gpu::SubgroupReduce(op);
    let (mut value, stride) = (op.value(b), op.cluster_stride(b) as u32);
    let Some((size, kind)) = op.cluster_size(b).zip(op.op(b).on(b, b.ty(value))) else { return Ok(false) };
    let width = subgroup_width(b);
    for level in 0..(size as u32).ilog2() {
        let offset = b.const_int(Type::I32, i64::from(stride) << level);
        let (other, exists) = b.subgroup_shuffle(ShuffleMode::Xor, value, offset, width);
        let combined = b.rmw(kind, value, other);
        value = b.select(exists, combined, value);
    }
    b.replace(op, &[value]);
    Ok(true)
}

fn rotate(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    let op = gpu::Rotate(op);
    let (lane, width) = (gpu::LaneId::build(b).result(b), op.width(b));
    let lane = b.index_cast(lane, Type::I32);
    let ahead = b.add_const(lane, op.offset(b));
    let (group, within) = (b.with_const(IntOp::And, lane, -width), b.with_const(IntOp::And, ahead, width - 1));
    let (source, lanes) = (b.ori(group, within), subgroup_width(b));
    let (rotated, _) = b.subgroup_shuffle(ShuffleMode::Idx, op.value(b), source, lanes);
    let is_valid = b.with_const(CmpIPredicate::Ult, lane, width);
    b.replace(op, &[rotated, is_valid]);
    Ok(true)
}

/// A cluster has the size that its kernel promises, and otherwise one workgroup.
fn cluster_id(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    let Some(axis) = gpu::axis(b, op) else { return Ok(false) };
    let known = b.enclosing::<gpu::Func>(op).and_then(|kernel| kernel.known_cluster_size(b));
    let size = b.const_index(known.map_or(1, |size| size[axis as usize].max(1)));
    let kind = b.kind(op);
    let whole = if kind == gpu::ClusterDim::KIND { b.grid_dim(axis) } else { b.block_id(axis) };
    let value = match kind {
        gpu::ClusterDimBlocks::KIND => size,
        gpu::ClusterBlockId::KIND => b.remui(whole, size),
        _ => b.divui(whole, size),
    };
    b.replace(op, &[value]);
    Ok(true)
}
