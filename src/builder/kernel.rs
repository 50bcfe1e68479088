//! What only a kernel has: the ids of its threads, and memory of their own.

use spirula_dialects::gpu::{self, AddressSpace, GpuBuild};
use spirula_ir::{AttrKind, Builder, Type};

use super::{Axis, Body, Buf, Element, Val};

/// The kernel that is being built. Each thread of a launch runs it once. All that a [`Body`] has works in it too.
pub struct Kernel(pub(super) Body);

impl std::ops::Deref for Kernel {
    type Target = Body;

    fn deref(&self) -> &Body {
        &self.0
    }
}

impl Kernel {
    /// The thread's position in the whole launch.
    #[track_caller]
    pub fn global_id(&self, axis: Axis) -> Val<'_, usize> {
        self.value(|b| b.global_id(axis))
    }

    /// The thread's position in its workgroup.
    #[track_caller]
    pub fn thread_id(&self, axis: Axis) -> Val<'_, usize> {
        self.value(|b| b.thread_id(axis))
    }

    /// The workgroup's position in the launch.
    #[track_caller]
    pub fn block_id(&self, axis: Axis) -> Val<'_, usize> {
        self.value(|b| b.block_id(axis))
    }

    /// The number of threads in a workgroup.
    #[track_caller]
    pub fn block_dim(&self, axis: Axis) -> Val<'_, usize> {
        self.value(|b| b.block_dim(axis))
    }

    /// The number of workgroups in the launch.
    #[track_caller]
    pub fn grid_dim(&self, axis: Axis) -> Val<'_, usize> {
        self.value(|b| b.grid_dim(axis))
    }

    /// The thread's position in its subgroup.
    #[track_caller]
    pub fn lane_id(&self) -> Val<'_, usize> {
        self.value(|b| gpu::LaneId::build(b).result(b))
    }

    /// The subgroup's position in its workgroup.
    #[track_caller]
    pub fn subgroup_id(&self) -> Val<'_, usize> {
        self.value(|b| gpu::SubgroupId::build(b).result(b))
    }

    /// The number of threads in a subgroup, which the device chooses.
    #[track_caller]
    pub fn subgroup_size(&self) -> Val<'_, usize> {
        self.value(|b| gpu::SubgroupSize::build(b).result(b))
    }

    /// Waits for all threads of the workgroup, and makes their writes visible.
    #[track_caller]
    pub fn barrier(&self) {
        self.build(|b| b.barrier());
    }

    /// An array that the threads of a workgroup share. It starts with no defined contents.
    #[track_caller]
    pub fn shared<T: Element, const RANK: usize>(&self, shape: [u32; RANK]) -> Buf<'_, T, RANK> {
        self.memref(|b| {
            let (ty, loc) = (fixed_type(b, &shape, T::TYPE, AddressSpace::Workgroup), b.loc);
            gpu::Func(self.function).add_workgroup_attribution(b, ty, loc)
        })
    }

    /// An array of each thread's own. It starts with no defined contents.
    #[track_caller]
    pub fn private<T: Element, const RANK: usize>(&self, shape: [u32; RANK]) -> Buf<'_, T, RANK> {
        self.memref(|b| {
            let (ty, loc) = (fixed_type(b, &shape, T::TYPE, AddressSpace::Private), b.loc);
            gpu::Func(self.function).add_private_attribution(b, ty, loc)
        })
    }
}

fn fixed_type<const RANK: usize>(b: &mut Builder, shape: &[u32; RANK], element: Type, space: AddressSpace) -> Type {
    let space = AddressSpace::make(b, space);
    b.memref_type(&shape.map(i64::from), element, None, Some(space))
}
