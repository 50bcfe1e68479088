//! What the threads of a workgroup or a subgroup do together.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::gpu::{self, AllReduceOperation, BroadcastType, GpuBuild, ShuffleMode};
use spirula_ir::{Attr, AttrKind, Type, key};

use super::numbers::{Class, Number};
use super::{IntoVal, Val};

/// The operations for signed numbers, unsigned ones and floats.
type ByClass = [AllReduceOperation; 3];

const SUM: ByClass = [AllReduceOperation::Add; 3];
const MIN: ByClass = [AllReduceOperation::MinSI, AllReduceOperation::MinUI, AllReduceOperation::MinNumF];
const MAX: ByClass = [AllReduceOperation::MaxSI, AllReduceOperation::MaxUI, AllReduceOperation::MaxNumF];

fn for_class<T: Number>([signed, unsigned, float]: ByClass) -> AllReduceOperation {
    match T::CLASS {
        Class::Signed => signed,
        Class::Unsigned => unsigned,
        Class::Float => float,
    }
}

macro_rules! reductions {
    ($($what:literal: $block:ident, $subgroup:ident = $operations:ident;)*) => {$(
        #[doc = concat!("The ", $what, " over all threads of the workgroup, which must all get here.")]
        #[track_caller]
        pub fn $block(self) -> Self {
            self.over_workgroup(for_class::<T>($operations))
        }

        #[doc = concat!("The ", $what, " over the threads of the subgroup that get here.")]
        #[track_caller]
        pub fn $subgroup(self) -> Self {
            self.body.value(|b| gpu::SubgroupReduce::build(b, self.value, for_class::<T>($operations)).result(b))
        }
    )*};
}

macro_rules! shuffles {
    ($($(#[$doc:meta])* $method:ident($offset:ident) = $mode:ident;)*) => {$(
        $(#[$doc])*
        /// It is any number if there is no such lane, or if that does not get here.
        #[track_caller]
        pub fn $method(self, $offset: impl IntoVal<'k, usize>) -> Self {
            self.shuffled(ShuffleMode::$mode, $offset.into_val(self.body))
        }
    )*};
}

impl<'k, T: Number> Val<'k, T> {
    reductions! {
        "sum": block_sum, subgroup_sum = SUM;
        "least value": block_min, subgroup_min = MIN;
        "greatest value": block_max, subgroup_max = MAX;
    }

    shuffles! {
        /// The value in a lane of the subgroup.
        shuffle(lane) = Idx;
        /// The value in the lane whose id differs from this one's in the bits of `mask`.
        shuffle_xor(mask) = Xor;
        /// The value `distance` lanes before this one.
        shuffle_up(distance) = Up;
        /// The value `distance` lanes after this one.
        shuffle_down(distance) = Down;
    }

    /// The value in the first lane of the subgroup that gets here.
    #[track_caller]
    pub fn subgroup_first(self) -> Self {
        self.body
            .value(|b| gpu::SubgroupBroadcast::build(b, self.value, None, BroadcastType::FirstActiveLane).result(b))
    }

    #[track_caller]
    fn over_workgroup(self, operation: AllReduceOperation) -> Self {
        self.body.value(|b| {
            let (reduction, operation) = (gpu::AllReduce::build(b, self.value), AllReduceOperation::make(b, operation));
            b.set_attr(reduction, key!("op"), operation);
            b.set_attr(reduction, key!("uniform"), Attr::UNIT);
            reduction.result(b)
        })
    }

    #[track_caller]
    fn shuffled(self, mode: ShuffleMode, offset: Val<'k, usize>) -> Self {
        self.body.value(|b| {
            let size = gpu::SubgroupSize::build(b).result(b);
            let [offset, width] = [offset.value, size].map(|index| b.resize(index, Type::I32, false));
            b.subgroup_shuffle(mode, self.value, offset, width).0
        })
    }
}

impl Val<'_, bool> {
    /// Whether it holds in any thread of the subgroup that gets here.
    #[track_caller]
    pub fn subgroup_any(self) -> Self {
        self.body.value(|b| gpu::SubgroupReduce::build(b, self.value, AllReduceOperation::Or).result(b))
    }

    /// Whether it holds in all threads of the subgroup that get here.
    #[track_caller]
    pub fn subgroup_all(self) -> Self {
        self.body.value(|b| gpu::SubgroupReduce::build(b, self.value, AllReduceOperation::And).result(b))
    }
}
