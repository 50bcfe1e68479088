//! The passes that a program takes whole, before it is split into host code and kernels.

use spirula_ir::prelude::*;

use crate::kernels::{self, Learn};
use crate::{expand, transform};

/// Makes kernels of the program's launches and mapped loops. Subgroup matrices become plain code, unless the device
/// `has_matrices`.
pub fn outlining(fast_math: bool, has_matrices: bool) -> Pipeline {
    let passes = PassRegistry::new(&[transform::PASSES, kernels::PASSES, expand::PASSES]);
    passes
        .list()
        .pass_if(fast_math, "allow-fast-math")
        .pass("gpu-launch-mapped-loops")
        .pass("gpu-kernel-outlining")
        .pass_if(!has_matrices, "gpu-expand-mma")
        .finish()
}

/// Tells the kernels what their launches agree on.
pub fn learning(learn: Learn) -> Pipeline {
    let text = match learn {
        Learn::WorkgroupSizes => "gpu-learn-from-launches{only-workgroups}",
        Learn::Everything => "gpu-learn-from-launches",
    };
    PassRegistry::new(&[kernels::PASSES]).list().pass(text).finish()
}
