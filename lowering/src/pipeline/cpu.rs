//! The passes that turn kernels into functions of the core that the CPU's code generator reads.

use spirula_ir::prelude::*;

use super::host::HostOptions;
use super::host::promote_small_arrays;
use crate::{checks, cpu, expand, kernels, transform};

/// Lowers the kernels inside `root`, and drops its host code. Returns the function that runs each
/// one's whole grid, in the order of the kernels; see [`cpu::kernels_to_functions`].
pub fn lower_kernels(m: &mut Module, root: Op, options: &HostOptions, trace: &Trace) -> Result<Vec<Op>> {
    let place = |kernel: spirula_dialects::gpu::Func| Some((m.parent_op(kernel)?, kernel.sym_name(m)));
    let places: Vec<(Op, Name)> = kernels::list(m, root).into_iter().filter_map(place).collect();
    trace.run(&pipeline(options), m, root)?;
    let mut symbols = SymbolTables::new();
    Ok(places.into_iter().filter_map(|(module, name)| symbols.lookup_in(m, module, &[name])).collect())
}

/// The passes of [`lower_kernels`].
pub fn pipeline(options: &HostOptions) -> Pipeline {
    let (simplifies, optimizes, cpu) = (options.optimize >= 1, options.optimize >= 2, options.target);
    PassRegistry::new(&[
        transform::PASSES,
        checks::PASSES,
        expand::PASSES,
        kernels::PASSES,
        cpu::PASSES,
        cpu::loops::PASSES,
    ])
    .list()
    .pass("gpu-keep-kernels")
    .pass("lower-affine")
    .pass_if(options.checks, "add-checks")
    .pass("lower-control")
    .pass("inline-all")
    .pass("lift-cf-to-scf")
    .pass_if(simplifies, "simplify")
    .pass_if(simplifies, "remove-implied-checks")
    .pass_if(optimizes, "unroll-short-loops")
    .pass_if(optimizes, "simplify")
    .pass_if(simplifies, promote_small_arrays())
    .pass_if(optimizes, "convert-cheap-branches")
    // Barriers become the only ops that threads run together, while types are still as they were written.
    .pass(format!("cpu-expand-ops{{cpu={cpu} keep-atomics}}"))
    .pass("cpu-expand-subgroups")
    .pass(format!("expand-to-core{{cpu={cpu} keep-atomics}}"))
    .pass_if(simplifies, "simplify")
    .pass("cpu-asserts-to-checks")
    .pass(format!("cpu-kernels-to-functions{{cpu={cpu}}}"))
    .pass_if(simplifies, "simplify")
    .pass_if(optimizes, "loop-invariant-code-motion")
    .pass_if(optimizes, "cpu-narrow-loops")
    .pass_if(optimizes, "cpu-hoist-checks")
    .pass_if(optimizes, format!("cpu-prepare-lanes{{cpu={cpu}}}"))
    .pass_if(optimizes, format!("cpu-choose-lanes{{cpu={cpu}}}"))
    .pass_if(options.threads, "cpu-spread-over-threads")
    .pass_if(options.remarks, options.remarks_pass(options.threads))
    .pass_if(optimizes, format!("cpu-widen-loops{{cpu={cpu}}}"))
    .pass_if(optimizes, "cpu-unconditional-stores")
    .pass(format!("cpu-expand-atomics{{cpu={cpu}}}"))
    .pass_if(optimizes, "simplify")
    .pass("cpu-split-functions")
    .pass(format!("cpu-outline-leaves{{cpu={cpu}}}"))
    .finish()
}
