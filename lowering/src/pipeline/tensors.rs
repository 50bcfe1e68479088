//! The passes that take tensors and `linalg` to loops on buffers.
//!
//! They are the same at every level of optimization, since they decide the order of sums.

use spirula_ir::prelude::*;

use crate::cpu::CpuTarget;
use crate::tensors::{self, GpuLimits};
use crate::{kernels, transform};

/// How to lower tensors.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct TensorOptions {
    /// Whether shapes that disagree, and indices out of bounds, stop the program with an error.
    pub checks: bool,
    /// The processor to generate code for. With none, each fused op becomes its plain loops.
    pub target: Option<CpuTarget>,
    /// The device to generate kernels for, in place of that.
    pub gpu: Option<GpuLimits>,
}

/// The passes for a whole module in which tensors [may be present](tensors::may_be_present).
pub fn pipeline(options: &TensorOptions) -> Pipeline {
    let passes = PassRegistry::new(&[tensors::PASSES, transform::PASSES, kernels::PASSES]);
    let has_matrices = options.gpu.is_some_and(|limits| limits.matrices.is_some());
    let fused = passes
        .list()
        .pass("zero-empty-tensors")
        .pass("decompose-tensor-ops")
        .pass_if(options.checks, "add-shape-checks")
        .pass(if has_matrices { "linalg-fuse-elementwise-ops{keep-f16}" } else { "linalg-fuse-elementwise-ops" });
    match (options.gpu, options.target) {
        (Some(limits), _) => fused
            .pass("one-shot-bufferize{mark}")
            .pass("gpu-launch-mapped-loops")
            .pass(format!("linalg-generate-gpu-code{{{limits}}}"))
            .pass("convert-linalg-to-loops")
            .pass("plan-memory{for-device}")
            .pass("gpu-allocate-temporaries"),
        (None, Some(target)) => fused
            .pass("one-shot-bufferize{mark}")
            .pass("choose-buffer-layouts")
            .pass(format!("linalg-generate-cpu-code{{cpu={target}}}"))
            .pass("convert-linalg-to-loops")
            .pass("plan-memory"),
        (None, None) => fused.pass("one-shot-bufferize").pass("convert-linalg-to-loops"),
    }
    .finish()
}
