//! Runs kernels and independent loops on the CPU's threads and SIMD lanes.
//!
//! A kernel first becomes [a function of ordinary loops](kernels_to_functions), marked as free to run
//! in parallel. From there on kernels and host code share one mechanism, [`spread_loops`]: a cost
//! model picks the loop of each nest that gets lanes, the outermost loops move to the thread pool,
//! and the picked loops are widened. Every stage is IR that prints, parses and runs.

mod cost;
mod kernels;
pub mod loops;
mod outline;
mod split;
mod stores;
mod threads;
mod vectorize;

use spirula_ir::prelude::*;

pub use self::cost::choose_lanes;
pub use self::kernels::{
    expand_subgroup_ops, hoist_checks, kernels_to_functions, make_local_atomics_plain, narrow_loops,
};
pub use self::split::split_functions;
pub use self::stores::make_stores_unconditional;
pub use self::threads::spread_over_threads;
pub use self::vectorize::widen_loops;

/// The passes of this folder.
pub static PASSES: &[PassDef] = &[
    PassDef::new("cpu-expand-subgroups", "Turns subgroup ops into exchanges through workgroup memory", |m, root, _| {
        expand_subgroup_ops(m, root)
    }),
    PassDef::new("cpu-kernels-to-functions", "Turns kernels into loops over workgroups and threads", |m, root, _| {
        kernels_to_functions(m, root)
    }),
    PassDef::new("cpu-narrow-loops", "Turns guards on thread ids into loop bounds", |m, root, _| narrow_loops(m, root)),
    PassDef::new("cpu-hoist-checks", "Tests checks once before each loop over threads", |m, root, _| {
        hoist_checks(m, root)
    }),
    PassDef::new("cpu-choose-lanes", "Picks the loops that run on SIMD lanes", |m, root, _| choose_lanes(m, root)),
    split::PASS,
    PassDef::new("cpu-spread-over-threads", "Moves independent loops to the thread pool", |m, root, _| {
        spread_over_threads(m, root)
    }),
    PassDef::new("cpu-unconditional-stores", "Removes branches on data around stores", |m, root, _| {
        make_stores_unconditional(m, root)
    }),
    PassDef::new("cpu-widen-loops", "Runs the picked loops on SIMD lanes", |m, root, _| widen_loops(m, root)),
];

/// What [`spread_loops`] may use.
#[derive(Clone, Copy, Debug)]
pub struct SpreadOptions {
    /// The lanes of vectors.
    pub lanes: bool,
    /// The thread pool.
    pub threads: bool,
}

/// Spreads the marked loops of expanded, simplified code over threads and lanes. No result changes
/// by a bit. It leaves repeated and dead ops for a simplification to remove.
pub fn spread_loops(m: &mut Module, root: Op, options: &SpreadOptions) -> Result<()> {
    if options.lanes {
        choose_lanes(m, root)?;
    }
    if options.threads {
        spread_over_threads(m, root)?;
    }
    if options.lanes {
        widen_loops(m, root)?;
    }
    Ok(())
}
