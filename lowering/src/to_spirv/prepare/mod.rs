//! The passes that bring kernels into the part of the core that SPIR-V has instructions for.
//!
//! Each rewrites core ops into core ops, so that the patterns stay one to one. Afterwards a kernel has
//! structured control flow, calls only math routines, and takes only buffers and scalars of 32 or 64 bits.
//! Each access names its variable or argument directly.
//!
//! They read their target from the root, and run in the order of [`KernelPasses`](super::KernelPasses).

mod accesses;
mod arguments;
mod conversions;
mod definedness;
mod divisors;
mod fences;
mod guards;
mod indices;
mod matrices;
mod pairs;
mod pointers;
mod routines;
mod status;
mod storage;
mod structure;
mod subgroups;
mod variables;
mod zeroing;

use spirula_dialects::gpu;
use spirula_ir::prelude::*;

pub(super) use self::arguments::{entry_point, state_abi};
pub(super) use self::pairs::may_have_i64;
pub(super) use self::variables::workgroup_bytes;
use super::{ALIASED, Environment};
use crate::{checks, expand, kernels};

/// The passes of this folder.
pub static PASSES: &[PassDef] = &[
    PassDef::new("spirv-choose-matrices", "Expands subgroup matrices, unless the target has them", |m, root, _| {
        matrices::choose_matrices(m, root)
    }),
    PassDef::new("spirv-structure-kernels", "Inlines, structures and gathers kernels in one module", |m, root, _| {
        structure::structure(m, root)?;
        expand::vector::print_with_formats(m, root);
        Ok(())
    }),
    PassDef::new("spirv-refine-checks", "Removes the checks that cannot fail, and checks loop steps", |m, root, _| {
        checks::remove_proven(m, root, Environment::of(m, root).index_bits())?;
        guards::check_steps(m, root);
        Ok(())
    }),
    PassDef::new("spirv-fence-atomics", "Orders memory around the atomics that can pass data", |m, root, options| {
        let is_aliased = options.flag(ALIASED.0, false)?;
        // WGSL's atomics are all relaxed.
        each_kernel(
            m,
            root,
            |it| !it.is_webgpu(),
            |m, kernel, environment| {
                fences::order_atomics(m, kernel, environment, is_aliased);
                Ok(())
            },
        )
    })
    .with_options(&[ALIASED]),
    PassDef::new(
        "spirv-place-arguments",
        "Gives each argument a place, and adds the status buffer",
        |m, root, options| {
            let push_constant_bytes = options.get("push-constant-bytes")?;
            each_kernel(
                m,
                root,
                |_| true,
                |m, kernel, environment| {
                    let entry = entry_point(m, kernel, environment, push_constant_bytes)?;
                    entry.status.iter().for_each(|status| status::report_through_buffer(m, kernel, status));
                    arguments::place(m, kernel, &entry)
                },
            )
        },
    )
    .with_options(&[("push-constant-bytes", "The room for scalars; without it, each gets a binding of its own")]),
    PassDef::new("spirv-narrow-divisions", "Divides indices as i32 where that gives the same", |m, root, _| {
        each_kernel(m, root, Environment::widens_indices, |m, kernel, environment| {
            indices::narrow_divisions(m, kernel, environment.launch_bits());
            Ok(())
        })
    }),
    PassDef::new("spirv-scale-divisors", "Keeps float divisors where a GPU divides accurately", |m, root, _| {
        if Environment::of(m, root).is_opencl() { Ok(()) } else { divisors::scale(m, root) }
    }),
    PassDef::new("spirv-share-formulas", "Lets alike math ops call one copy of their formula", |m, root, _| {
        let support = Environment::of(m, root).support();
        kernels::modules(m, root).into_iter().for_each(|module| routines::share_formulas(m, module, &support.math));
        Ok(())
    }),
    PassDef::new("spirv-exchange-words", "Has subgroup ops exchange only scalars of 32 or 64 bits", |m, root, _| {
        subgroups::exchange_words(m, root, &Environment::of(m, root).support())
    }),
    PassDef::new("spirv-expand-to-core", "Expands rich ops, and stores buffers as the target can", expand_to_core)
        .with_options(&[("dynamic-shared-bytes", "The size of gpu.dynamic_shared_memory")]),
    PassDef::new("spirv-define-values", "Replaces poison with some one number", |m, root, _| {
        definedness::define_all_values(m, root, Environment::of(m, root).index_bits());
        Ok(())
    }),
    PassDef::new("spirv-zero-workgroup-memory", "Zeroes what may be read before it is written", |m, root, _| {
        // WebGPU does that itself.
        each_kernel(
            m,
            root,
            |it| !it.is_webgpu(),
            |m, kernel, _| {
                zeroing::zero_workgroup_memory(m, kernel);
                Ok(())
            },
        )
    }),
    PassDef::new("spirv-widen-indices", "Computes as i64 each index that may need it", |m, root, _| {
        each_kernel(m, root, Environment::widens_indices, |m, kernel, environment| {
            indices::widen(m, kernel, environment.launch_bits());
            Ok(())
        })
    }),
    PassDef::new("spirv-expand-conversions", "Converts floats to i64 with shifts", |m, root, _| {
        let environment = Environment::of(m, root);
        if !environment.is_opencl() {
            conversions::rewrite(m, root, environment.index_type());
        }
        Ok(())
    }),
    PassDef::new("spirv-split-i64", "Holds each i64 as two words, in place of using Int64", |m, root, _| {
        each_kernel(m, root, |it| it.widens_indices() && !it.prefers_int64(), pairs::split_into_words)
    }),
];

/// Rewrites each kernel inside `root`, if the target `needs` that.
fn each_kernel(
    m: &mut Module,
    root: Op,
    needs: impl Fn(&Environment) -> bool,
    mut rewrite: impl FnMut(&mut Module, gpu::Func, &Environment) -> Result<()>,
) -> Result<()> {
    let environment = Environment::of(m, root);
    if !needs(&environment) {
        return Ok(());
    }
    kernels::list(m, root).into_iter().try_for_each(|kernel| rewrite(m, kernel, &environment))
}

/// How a buffer is stored depends on its elements as they are written, so that is settled before they are emulated.
fn expand_to_core(m: &mut Module, root: Op, options: &PassOptions) -> Result<()> {
    let (environment, dynamic_shared_bytes) = (Environment::of(m, root), options.get("dynamic-shared-bytes")?);
    let support = environment.support();
    expand::expand_with(m, root, &support, |m| {
        let (mut symbols, mut has_rewritten_accesses) = (SymbolTables::new(), false);
        for kernel in kernels::list(m, root) {
            let variables = variables::hoist(m, kernel, &mut symbols, &environment, dynamic_shared_bytes)?;
            pointers::resolve(m, kernel, &variables)?;
            has_rewritten_accesses |= storage::lay_out(m, kernel, &variables, &environment)?;
        }
        if has_rewritten_accesses { expand::expand_ops(m, root, &support) } else { Ok(()) }
    })
}
