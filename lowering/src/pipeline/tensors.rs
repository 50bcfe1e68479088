//! The passes that take tensors and `linalg` to loops on buffers.
//!
//! They are the same at every level of optimization, since they decide the order of sums.

use spirula_ir::prelude::*;

use crate::cpu::CpuTarget;
use crate::{tensors, transform};

/// How to lower tensors.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct TensorOptions {
    /// Whether shapes that disagree, and indices out of bounds, stop the program with an error.
    pub checks: bool,
    /// The processor to generate code for. With none, each fused op becomes its plain loops.
    pub target: Option<CpuTarget>,
}

/// The passes for a whole module in which tensors [may be present](tensors::may_be_present).
pub fn pipeline(options: &TensorOptions) -> Pipeline {
    let passes = PassRegistry::new(&[tensors::PASSES, transform::PASSES]);
    let fused = passes
        .list()
        .pass("zero-empty-tensors")
        .pass("decompose-tensor-ops")
        .pass_if(options.checks, "add-shape-checks")
        .pass("linalg-fuse-elementwise-ops");
    match options.target {
        Some(target) => fused
            .pass("one-shot-bufferize{mark}")
            .pass("choose-buffer-layouts")
            .pass(format!("linalg-generate-cpu-code{{cpu={}}}", target.level))
            .pass("convert-linalg-to-loops")
            .pass("plan-memory"),
        None => fused.pass("one-shot-bufferize").pass("convert-linalg-to-loops"),
    }
    .finish()
}
