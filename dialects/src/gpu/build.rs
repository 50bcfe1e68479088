//! Shorthands that build `gpu` ops.

use spirula_ir::prelude::*;

use super::*;
use crate::arith::ArithBuild;

/// Builds `gpu` ops at the builder's place.
pub trait GpuBuild {
    /// The thread's position in its workgroup.
    fn thread_id(&mut self, axis: Dimension) -> Value;
    /// The workgroup's position in the grid.
    fn block_id(&mut self, axis: Dimension) -> Value;
    /// The thread's position in the grid.
    fn global_id(&mut self, axis: Dimension) -> Value;
    /// The threads of a workgroup.
    fn block_dim(&mut self, axis: Dimension) -> Value;
    /// The workgroups of the grid.
    fn grid_dim(&mut self, axis: Dimension) -> Value;
    /// Waits for all threads of the workgroup.
    fn barrier(&mut self);
    /// The value of another lane, and whether there is such a lane.
    fn subgroup_shuffle(&mut self, mode: ShuffleMode, value: Value, offset: Value, width: Value) -> (Value, Value);
    /// An empty `gpu.module`.
    fn gpu_module(&mut self, name: Name) -> GpuModule;
    /// A kernel whose body has its arguments, and no ops yet.
    fn kernel(&mut self, name: Name, parameters: &[Type]) -> Func;
    /// A launch whose body has its ids and sizes, and no ops yet.
    fn launch(&mut self, grid: [Value; 3], block: [Value; 3]) -> Launch;
    /// Launches `@module::@name`, and marks the module around the builder as one that launches.
    fn launch_func(
        &mut self,
        kernel: [Name; 2],
        grid: [Value; 3],
        block: [Value; 3],
        arguments: &[Value],
    ) -> LaunchFunc;
    /// The workgroup's size along each axis, as constants if the kernel around the builder promises it.
    fn block_size(&mut self) -> [Value; 3];
    /// The threads of a workgroup, along all axes together.
    fn thread_count(&mut self) -> Value;
    /// The thread's position in its workgroup, with x changing fastest.
    fn linear_thread_id(&mut self) -> Value;
}

const AXES: [Dimension; 3] = [Dimension::X, Dimension::Y, Dimension::Z];

fn enclosing<T: OpView>(b: &Builder) -> Option<T> {
    let holder = b.block_op(b.block())?;
    b.cast(holder).or_else(|| b.enclosing(holder))
}

impl GpuBuild for Builder<'_> {
    fn thread_id(&mut self, axis: Dimension) -> Value {
        ThreadId::build(self, axis).result(self)
    }

    fn block_id(&mut self, axis: Dimension) -> Value {
        BlockId::build(self, axis).result(self)
    }

    fn global_id(&mut self, axis: Dimension) -> Value {
        GlobalId::build(self, axis).result(self)
    }

    fn block_dim(&mut self, axis: Dimension) -> Value {
        BlockDim::build(self, axis).result(self)
    }

    fn grid_dim(&mut self, axis: Dimension) -> Value {
        GridDim::build(self, axis).result(self)
    }

    fn barrier(&mut self) {
        Barrier::build(self);
    }

    fn subgroup_shuffle(&mut self, mode: ShuffleMode, value: Value, offset: Value, width: Value) -> (Value, Value) {
        let op = Shuffle::build(self, value, offset, width, mode);
        (op.shuffle_result(self), op.valid(self))
    }

    fn gpu_module(&mut self, name: Name) -> GpuModule {
        let op = GpuModule::build(self, name);
        let body = op.body_region(self);
        self.append_block(body, &[]);
        op
    }

    fn kernel(&mut self, name: Name, parameters: &[Type]) -> Func {
        let ty = self.function_type(parameters, &[]);
        let op = Func::build(self, ty);
        self.set_symbol_name(op, name);
        self.set_attr(op, KERNEL, Attr::UNIT);
        let body = op.body(self);
        self.append_block(body, parameters);
        attributions::set_workgroup_count(self, op.0, 0);
        op
    }

    fn launch(&mut self, [gx, gy, gz]: [Value; 3], [bx, by, bz]: [Value; 3]) -> Launch {
        let op = Launch::build(self, &[], gx, gy, gz, bx, by, bz, None, None, None, None, None);
        let body = op.body(self);
        self.append_block(body, &[Type::INDEX; 12]);
        attributions::set_workgroup_count(self, op.0, 0);
        op
    }

    fn launch_func(
        &mut self,
        kernel: [Name; 2],
        grid: [Value; 3],
        block: [Value; 3],
        arguments: &[Value],
    ) -> LaunchFunc {
        if let Some(module) = enclosing::<builtin::ModuleOp>(self) {
            self.set_attr(module, CONTAINER_MODULE, Attr::UNIT);
        }
        let ([gx, gy, gz], [bx, by, bz]) = (grid, block);
        LaunchFunc::build(
            self,
            &[],
            gx,
            gy,
            gz,
            bx,
            by,
            bz,
            None,
            None,
            None,
            None,
            arguments,
            None,
            kernel.into(),
            None,
        )
    }

    fn block_size(&mut self) -> [Value; 3] {
        match enclosing::<Func>(self).and_then(|kernel| kernel.block_size(self)) {
            Some(known) => known.map(|threads| self.const_index(threads)),
            None => AXES.map(|axis| self.block_dim(axis)),
        }
    }

    fn thread_count(&mut self) -> Value {
        let [x, y, z] = self.block_size();
        let plane = self.muli(x, y);
        self.muli(plane, z)
    }

    fn linear_thread_id(&mut self) -> Value {
        let (size, zero) = (self.block_size(), self.const_index(0));
        let ids = AXES
            .map(|axis| if self.constant_int(size[axis as usize]) == Some(1) { zero } else { self.thread_id(axis) });
        linearize(self, ids, size)
    }
}

/// The position of a thread with these ids in a workgroup of this size, with x changing fastest.
pub fn linearize(b: &mut Builder, ids: [Value; 3], size: [Value; 3]) -> Value {
    [1, 0].into_iter().fold(ids[2], |outer, axis| {
        let start = b.muli(outer, size[axis]);
        b.addi(start, ids[axis])
    })
}
