//! Where a thread is, and how large its grid is.

use spirula_ir::prelude::*;

use super::Dimension;

/// Declares the ops that take an axis and may promise an upper bound.
macro_rules! along_an_axis {
    ($($(#[$doc:meta])* $op:ident = $name:literal;)* ; $($others:tt)*) => {
        ops! {
            OPS;
            $(
                $(#[$doc])*
                $op = $name () => (result: INDEX) attrs(dimension: Dimension) optional(upper_bound: IndexAttr)
                    { traits: PURE, syntax: "` ` $dimension (`upper_bound` $upper_bound^)? attr-dict",
                      names: name_by_axis }
            )*
            $($others)*
        }
    };
}

const TYPED: &str = "(`upper_bound` $upper_bound^)? attr-dict `:` type($result)";

along_an_axis! {
    /// The thread's position in its workgroup.
    ThreadId = "gpu.thread_id";
    /// The workgroup's position in the grid.
    BlockId = "gpu.block_id";
    /// The thread's position in the grid: `block_id * block_dim + thread_id`.
    GlobalId = "gpu.global_id";
    /// The threads of a workgroup.
    BlockDim = "gpu.block_dim";
    /// The workgroups of the grid.
    GridDim = "gpu.grid_dim";
    /// The position in the grid of the workgroup's cluster.
    ClusterId = "gpu.cluster_id";
    /// The clusters of the grid.
    ClusterDim = "gpu.cluster_dim";
    /// The workgroup's position in its cluster.
    ClusterBlockId = "gpu.cluster_block_id";
    /// The workgroups of a cluster.
    ClusterDimBlocks = "gpu.cluster_dim_blocks";
    ;

    /// The thread's position in its subgroup.
    LaneId = "gpu.lane_id" () => (result: INDEX) optional(upper_bound: IndexAttr)
        { traits: PURE, syntax: "(`upper_bound` $upper_bound^)? attr-dict" }
    /// The subgroup's position in its workgroup.
    SubgroupId = "gpu.subgroup_id" () => (result: INDEX) optional(upper_bound: IndexAttr)
        { traits: PURE, syntax: TYPED }
    /// The subgroups of a workgroup.
    NumSubgroups = "gpu.num_subgroups" () => (result: INDEX) optional(upper_bound: IndexAttr)
        { traits: PURE, syntax: TYPED }
    /// The threads of a subgroup.
    SubgroupSize = "gpu.subgroup_size" () => (result: INDEX) optional(upper_bound: IndexAttr)
        { traits: PURE, syntax: TYPED }
}

/// The axis of an op that takes one, such as `gpu.thread_id`.
pub fn axis(m: &Module, op: Op) -> Option<Dimension> {
    m.attr_value::<Dimension>(op, key!("dimension"))
}

fn name_by_axis(m: &Module, op: Op, hints: &mut NameHints) {
    let mnemonic = m.def(op).name.trim_start_matches("gpu.");
    hints.suggest(m.result(op, 0), format_args!("{mnemonic}_{}", axis(m, op).map_or("", Dimension::keyword)));
}
