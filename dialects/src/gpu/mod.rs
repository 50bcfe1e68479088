//! The `gpu` dialect: kernels, their launches, and what threads do together.

mod attributions;
mod attrs;
mod build;
mod collectives;
mod host;
mod ids;
mod kernels;
mod launch;
mod launch_func;
mod matrices;
mod objects;

use spirula_ir::prelude::*;

pub use self::attrs::*;
pub use self::build::{GpuBuild, linearize};
pub use self::collectives::*;
pub use self::host::*;
pub use self::ids::*;
pub use self::kernels::*;
pub use self::launch::*;
pub use self::launch_func::*;
pub use self::matrices::*;
pub use self::objects::*;

/// The `gpu` dialect.
pub static DIALECT: Dialect = Dialect {
    ops: &[
        ids::OPS,
        kernels::OPS,
        launch::OPS,
        launch_func::OPS,
        collectives::OPS,
        host::OPS,
        objects::OPS,
        matrices::OPS,
    ],
    types: &[TypeDef::of::<AsyncToken>(), TypeDef::of::<MmaMatrix>()],
    attrs: &[
        AttrDef::of::<ObjectAttr>(),
        AttrDef::of::<SelectObjectAttr>(),
        AttrDef::of::<KernelMetadata>(),
        AttrDef::of::<KernelTable>(),
        AttrDef::of::<LoopDimMap>(),
        AttrDef::of::<MappingMask>(),
    ],
    enums: &[
        Dimension::DEF,
        AddressSpace::DEF,
        AllReduceOperation::DEF,
        ShuffleMode::DEF,
        BroadcastType::DEF,
        MmaElementwiseOp::DEF,
        &BLOCK_MAPPING,
        &WARPGROUP_MAPPING,
        &WARP_MAPPING,
        &THREAD_MAPPING,
        &LANE_MAPPING,
        &MEMORY_SPACE_MAPPING,
    ],
    verify_attr: Some(verify_attr),
    ..Dialect::new("gpu")
};

/// The unit attribute of a `builtin.module` whose functions launch kernels.
pub const CONTAINER_MODULE: Key = Key::new("gpu.container_module");

fn verify_attr(m: &mut Module, op: Op, name: Name, attr: Attr) -> Result<()> {
    let name = m.str(name);
    if matches!(name, "gpu.known_block_size" | "gpu.known_grid_size" | "gpu.known_cluster_size") {
        ensure!(
            m,
            op,
            LaunchSizeAttr::read(m, attr).is_some(),
            "{name} must be a dense i32 array of exactly 3 elements"
        );
    } else if name == CONTAINER_MODULE.name && attr == Attr::UNIT {
        ensure!(m, op, m.is::<builtin::ModuleOp>(op), "expected '{name}' attribute to be attached to 'builtin.module'");
    }
    Ok(())
}
