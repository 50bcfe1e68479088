//! What the threads of a workgroup do together. All of them must get there.

use spirula_dialects::gpu::{self, AllReduceOperation, GpuBuild};
use spirula_ir::{Attr, AttrKind, key};

use super::numbers::{Class, Number};
use super::{Kernel, Val};

impl Kernel {
    /// Waits for all threads of the workgroup, and makes their writes visible.
    #[track_caller]
    pub fn barrier(&self) {
        self.build(|b| b.barrier());
    }
}

impl<T: Number> Val<'_, T> {
    /// Combines by the operation for `T`'s class.
    #[track_caller]
    fn over_workgroup(self, [signed, unsigned, float]: [AllReduceOperation; 3]) -> Self {
        let operation = match T::CLASS {
            Class::Signed => signed,
            Class::Unsigned => unsigned,
            Class::Float => float,
        };
        self.kernel.value(|b| {
            let (reduction, operation) = (gpu::AllReduce::build(b, self.value), AllReduceOperation::make(b, operation));
            b.set_attr(reduction, key!("op"), operation);
            b.set_attr(reduction, key!("uniform"), Attr::UNIT);
            reduction.result(b)
        })
    }

    /// The sum over all threads of the workgroup, which must all get here.
    #[track_caller]
    pub fn block_sum(self) -> Self {
        self.over_workgroup([AllReduceOperation::Add; 3])
    }

    /// The least value in any thread of the workgroup, whose threads must all get here.
    #[track_caller]
    pub fn block_min(self) -> Self {
        self.over_workgroup([AllReduceOperation::MinSI, AllReduceOperation::MinUI, AllReduceOperation::MinNumF])
    }

    /// The greatest value in any thread of the workgroup, whose threads must all get here.
    #[track_caller]
    pub fn block_max(self) -> Self {
        self.over_workgroup([AllReduceOperation::MaxSI, AllReduceOperation::MaxUI, AllReduceOperation::MaxNumF])
    }
}
