//! The passes that turn kernels into functions of the core that the CPU's code generator reads.

use spirula_dialects::{cf, memref, rt};
use spirula_ir::prelude::*;

use super::host::HostOptions;
use crate::cpu::{self, loops};
use crate::expand::{self, Support};
use crate::{checks, kernels, transform};

/// Lowers the kernels inside `root`, which holds no host code. Returns the function that runs each
/// one's whole grid, in the order of the kernels; see [`cpu::kernels_to_functions`].
pub fn lower_kernels(m: &mut Module, root: Op, options: &HostOptions) -> Result<Vec<Op>> {
    let mut places = Vec::new();
    for kernel in kernels::list(m, root) {
        // Their launches are gone, and the inliner erases what is private and unused.
        m.remove_attr(kernel, SYM_VISIBILITY);
        places.extend(m.parent_op(kernel).map(|module| (module, kernel.sym_name(m))));
    }
    pipeline(options).run_on(m, root, &mut ())?;
    let mut symbols = SymbolTables::new();
    Ok(places.into_iter().filter_map(|(module, name)| symbols.lookup_in(m, module, &[name])).collect())
}

/// The passes of [`lower_kernels`].
pub fn pipeline(options: &HostOptions) -> Pipeline {
    let (simplifies, spreads) = (options.optimize >= 1, options.optimize >= 2);
    let spread = cpu::SpreadOptions { lanes: spreads, threads: options.threads };
    Pipeline::new()
        .pass("lower-affine", expand::lower_affine)
        .pass_if(options.checks, "add-checks", checks::add)
        .pass("lower-control", expand::lower_control)
        .pass("inline", transform::inline_all)
        .pass("lift-cf-to-scf", transform::lift_cf_to_scf)
        .pass_if(simplifies, "simplify", transform::simplify)
        .pass_if(simplifies, "remove-implied-checks", checks::remove_implied)
        .pass_if(spreads, "unroll-short-loops", loops::unroll_short_loops)
        .pass_if(spreads, "simplify", transform::simplify)
        .pass_if(simplifies, "mem2reg", transform::mem2reg)
        .pass_if(spreads, "convert-cheap-branches", loops::convert_branches)
        .pass("expand-collectives", expand_collectives)
        .pass("expand-to-core", |m, root| expand::expand(m, root, &keeping_atomics()))
        .pass_if(simplifies, "simplify", transform::simplify)
        .pass("asserts-to-checks", asserts_to_checks)
        .pass("cpu-kernels-to-functions", cpu::kernels_to_functions)
        .pass_if(simplifies, "simplify", transform::simplify)
        .pass_if(spreads, "licm", transform::licm)
        .pass_if(spreads, "cpu-narrow-loops", cpu::narrow_loops)
        .pass_if(spreads, "cpu-hoist-checks", cpu::hoist_checks)
        .pass("spread-loops", move |m, root| cpu::spread_loops(m, root, &spread))
        .pass_if(spreads, "cpu-unconditional-stores", cpu::make_stores_unconditional)
        .pass("expand-atomics", expand_atomics)
        .pass_if(spreads, "simplify", transform::simplify)
        .pass("cpu-split-functions", cpu::split_functions)
}

/// Atomics stay whole until lanes are settled, since those on workgroup memory then need no loop.
fn keeping_atomics() -> Support {
    let mut support = Support::cpu();
    support.memory.all_atomics = true;
    support
}

/// Leaves barriers as the only ops that threads run together. Types are still as they were written.
fn expand_collectives(m: &mut Module, root: Op) -> Result<()> {
    expand::expand_ops(m, root, &keeping_atomics())?;
    cpu::expand_subgroup_ops(m, root)
}

/// Only a check can name the thread for which it failed.
fn asserts_to_checks(m: &mut Module, root: Op) -> Result<()> {
    for assert in m.find_all::<cf::Assert>(root) {
        let b = &mut Builder::before(m, assert);
        let (ok, reason) = (assert.arg(b), b.attr(assert, key!("msg")).expect("an assertion has a message"));
        let check = rt::Check::build(b, ok, &[], &[], rt::Fault::Assertion);
        b.set_attr(check, key!("reason"), reason);
        b.erase(assert);
    }
    Ok(())
}

fn expand_atomics(m: &mut Module, root: Op) -> Result<()> {
    if !m.may_contain(memref::AtomicRmw::KIND) {
        return Ok(());
    }
    cpu::make_local_atomics_plain(m, root);
    expand::expand_ops(m, root, &Support::cpu())
}
