//! The passes that take host code to the core that the CPU's code generator reads.

use spirula_ir::prelude::*;

use crate::expand::{self, Support};
use crate::{checks, cpu};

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
}

impl Default for HostOptions {
    fn default() -> HostOptions {
        HostOptions { optimize: 2, checks: true, threads: true }
    }
}

/// Lowers the host code inside `root`, whose kernels must be outlined already.
pub fn lower(m: &mut Module, root: Op, options: &HostOptions) -> Result<()> {
    pipeline(options).run_on(m, root, &mut ())
}

/// The passes of [`lower`].
pub fn pipeline(options: &HostOptions) -> Pipeline {
    let spread = cpu::SpreadOptions { lanes: true, threads: options.threads };
    Pipeline::new()
        .pass("lower-affine", expand::lower_affine)
        .pass_if(options.checks, "add-checks", checks::add)
        .pass("expand-to-core", |m, root| expand::expand(m, root, &Support::cpu()))
        .pass_if(options.optimize >= 2, "spread-loops", move |m, root| cpu::spread_loops(m, root, &spread))
}
