//! Runs kernels and independent loops on the CPU's threads and SIMD lanes.
//!
//! A kernel first becomes [a function of ordinary loops](kernels_to_functions), marked as free to run
//! in parallel. From there on kernels and host code share one mechanism: a cost
//! model [picks](choose_lanes) the loop of each nest that gets lanes, the outermost loops
//! [move to the thread pool](spread_over_threads), and the picked loops are [widened](widen_loops).
//! Every stage is IR that prints, parses and runs.

mod cost;
mod expand;
mod instructions;
mod kernels;
mod leaves;
pub mod loops;
pub(crate) mod outline;
mod remarks;
mod split;
mod target;
mod threads;
mod vectorize;

use spirula_ir::prelude::*;

pub use self::cost::choose_lanes;
pub use self::expand::expand_atomics;
pub use self::kernels::{
    asserts_to_checks, expand_subgroup_ops, hoist_checks, kernels_to_functions, make_local_atomics_plain, narrow_loops,
};
pub use self::leaves::outline_leaves;
pub use self::split::split_functions;
pub(crate) use self::target::targeted_pass;
pub use self::target::{CpuLevel, CpuTarget};
pub use self::threads::spread_over_threads;
pub use self::vectorize::{prepare_lanes, summed_bytes, widen_loops};
pub use crate::analysis::addresses::WrappingSum;

/// The passes of this folder.
pub static PASSES: &[PassDef] = &[
    PassDef::new("cpu-expand-subgroups", "Turns subgroup ops into exchanges through workgroup memory", |m, root, _| {
        expand_subgroup_ops(m, root)
    }),
    expand::OPS,
    expand::TO_CORE,
    PassDef::new(
        "cpu-asserts-to-checks",
        "Turns assertions into checks, which name the failing thread",
        |m, root, _| asserts_to_checks(m, root),
    ),
    targeted_pass!(
        "cpu-kernels-to-functions",
        "Turns kernels into loops over workgroups and threads",
        kernels_to_functions
    ),
    PassDef::new("cpu-narrow-loops", "Turns guards on thread ids into loop bounds", |m, root, _| narrow_loops(m, root)),
    PassDef::new("cpu-hoist-checks", "Tests checks once before each loop over threads", |m, root, _| {
        hoist_checks(m, root)
    }),
    targeted_pass!(
        "cpu-prepare-lanes",
        "Reshapes inner loops and groups accesses, so that lanes keep together",
        prepare_lanes
    ),
    targeted_pass!("cpu-choose-lanes", "Picks the loops that run on SIMD lanes", choose_lanes),
    split::PASS,
    remarks::PASS,
    targeted_pass!(
        "cpu-outline-leaves",
        "Moves loops with vectors into functions for the x86 generator",
        outline_leaves
    ),
    PassDef::new("cpu-spread-over-threads", "Moves independent loops to the thread pool", |m, root, _| {
        spread_over_threads(m, root)
    }),
    vectorize::PASS,
    targeted_pass!("cpu-expand-atomics", "Expands the atomics that the processor lacks", expand_atomics),
];
