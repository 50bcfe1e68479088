//! The passes that take host code to the core that the CPU's code generator reads.

use spirula_ir::prelude::*;

use crate::cpu::{self, loops};
use crate::expand::{self, Support};
use crate::transform::{self, Inlining};
use crate::{checks, residency};

/// How to lower host code.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct HostOptions {
    /// From 0 to 3. Level 0 only lowers, level 1 simplifies and removes the checks that cannot
    /// fail, and the higher ones also inline and optimize loops. No level changes a result.
    pub optimize: u8,
    /// Whether a faulty program stops with an error.
    pub checks: bool,
    /// Whether independent loops are spread over threads.
    pub threads: bool,
    /// Whether kernels run on a device with its own memory, which must hear when the host touches a buffer.
    pub device_memory: bool,
}

impl Default for HostOptions {
    fn default() -> HostOptions {
        HostOptions { optimize: 2, checks: true, threads: true, device_memory: false }
    }
}

/// Lowers the host code inside `root`, whose kernels must be outlined already.
pub fn lower(m: &mut Module, root: Op, options: &HostOptions) -> Result<()> {
    pipeline(options).run_on(m, root, &mut ())
}

/// The passes of [`lower`].
pub fn pipeline(options: &HostOptions) -> Pipeline {
    let (simplifies, optimizes) = (options.optimize >= 1, options.optimize >= 2);
    let spread = cpu::SpreadOptions { lanes: true, threads: options.threads };
    Pipeline::new()
        .pass("lower-affine", expand::lower_affine)
        .pass_if(options.checks, "add-checks", checks::add)
        .pass("lower-control", expand::lower_control)
        .pass_if(optimizes, "inline", |m, root| transform::inline(m, root, Inlining::Profitable))
        .pass("lift-cf-to-scf", transform::lift_cf_to_scf)
        .pass_if(simplifies, "mem2reg", transform::mem2reg)
        .pass_if(simplifies, "simplify", transform::simplify)
        .pass_if(simplifies, "remove-implied-checks", checks::remove_implied)
        .pass_if(optimizes, "optimize-hot-loops", loops::optimize)
        .pass("expand-to-core", |m, root| expand::expand(m, root, &Support::cpu()))
        .pass_if(simplifies, "simplify", transform::simplify)
        .pass_if(optimizes, "licm", transform::licm)
        .pass_if(options.device_memory, "mark-host-accesses", residency::mark_host_accesses)
        .pass_if(optimizes, "spread-loops", move |m, root| cpu::spread_loops(m, root, &spread))
        .pass_if(optimizes, "simplify", transform::simplify)
        .pass("cpu-split-functions", cpu::split_functions)
}
