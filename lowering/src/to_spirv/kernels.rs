//! From the kernels of `gpu.module`s to a `spirv.module`.

use std::sync::LazyLock;

use spirula_dialects::abi::{Access, EntryPoint};
use spirula_dialects::{gpu, memref, spirv};
use spirula_ir::convert::{Converter, Target};
use spirula_ir::prelude::*;

use super::memory_model::adopt_vulkan_model;
use super::{BasicTypeConverter, Environment, SpirvPatterns, patterns, prepare};
use crate::{checks, expand, kernels, transform};

/// How to compile kernels. The default is what MLIR's `convert-gpu-to-spirv` does.
#[derive(Clone, Copy, Debug, Default)]
pub struct KernelOptions {
    /// The room for scalar arguments in push constants. With `None`, each gets a binding of its own.
    pub push_constant_bytes: Option<u32>,
    /// Whether a bad access or division is skipped and reported in a status buffer.
    pub checks: bool,
    /// Whether every float op may be fused, reordered and approximated.
    pub fast_math: bool,
    /// The size of `gpu.dynamic_shared_memory`; by default that of the launches, or else all that the
    /// target has left.
    pub dynamic_shared_bytes: Option<u32>,
    /// Whether two buffers of a launch may overlap.
    pub aliased: bool,
    /// Whether workgroup memory reads as zero until it is written.
    pub zeroes_workgroup_memory: bool,
    /// Whether a float division is accurate for the largest divisors too.
    pub scales_divisors: bool,
}

/// The passes that turn kernels into the entry functions of one `spirv.module`, with ABI attributes.
///
/// They are in three parts, as what a launch must know is read from the IR between those.
pub struct KernelPasses {
    /// These leave signatures as they are written.
    on_shapes: Pipeline,
    to_core: Pipeline,
    to_spirv: Pipeline,
    push_constant_bytes: Option<u32>,
}

impl KernelPasses {
    /// The passes for these options.
    pub fn new(options: &KernelOptions) -> Self {
        let registry =
            PassRegistry::new(&[prepare::PASSES, super::PASSES, expand::PASSES, checks::PASSES, transform::PASSES]);
        let option = |name, value: Option<u32>| value.map_or(String::new(), |value| format!("{{{name}={value}}}"));
        let on_shapes = registry
            .list()
            .pass("lower-affine")
            .pass("spirv-choose-matrices")
            .pass_if(options.checks, "add-checks")
            .pass("spirv-structure-kernels")
            .pass_if(options.fast_math, "allow-fast-math")
            .pass_if(options.checks, "simplify")
            .pass_if(options.checks, "spirv-refine-checks")
            .pass(if options.aliased { "spirv-fence-atomics{aliased}" } else { "spirv-fence-atomics" });
        let to_core = registry
            .list()
            .pass(format!("spirv-place-arguments{}", option("push-constant-bytes", options.push_constant_bytes)))
            .pass("spirv-narrow-divisions")
            .pass_if(options.scales_divisors && !options.fast_math, "spirv-scale-divisors")
            .pass("spirv-share-formulas")
            .pass("spirv-exchange-words")
            .pass(format!("spirv-expand-to-core{}", option("dynamic-shared-bytes", options.dynamic_shared_bytes)))
            .pass_if(options.checks, "spirv-define-values")
            .pass_if(options.zeroes_workgroup_memory, "spirv-zero-workgroup-memory")
            .pass("spirv-widen-indices")
            .pass("spirv-expand-conversions")
            .pass("spirv-split-i64");
        let to_spirv = registry.list().pass("spirv-convert-kernels").pass("spirv-legalize-for-wgsl");
        let [on_shapes, to_core, to_spirv] = [on_shapes, to_core, to_spirv].map(PassList::finish);
        Self { on_shapes, to_core, to_spirv, push_constant_bytes: options.push_constant_bytes }
    }

    /// All of them, in order.
    pub fn pipeline(&self) -> Pipeline {
        self.on_shapes.clone().then(self.to_core.clone()).then(self.to_spirv.clone())
    }

    /// Runs them inside `root`, which holds only what its kernels reach. Returns the module that they
    /// leave there, and how to launch each kernel.
    pub fn run(self, m: &mut Module, root: Op, trace: &Trace) -> Result<(spirv::SpirvModule, Vec<EntryPoint>)> {
        _ = trace.run_shared(self.on_shapes, m, root)?;
        let (kernels, environment) = (kernels::list(m, root), Environment::of(m, root));
        let describe = |&kernel| prepare::entry_point(m, kernel, &environment, self.push_constant_bytes);
        let mut entries: Vec<EntryPoint> = kernels.iter().map(describe).collect::<Result<_>>()?;
        _ = trace.run_shared(self.to_core, m, root)?;
        for (entry, kernel) in entries.iter_mut().zip(kernels) {
            entry.workgroup_bytes = prepare::workgroup_bytes(m, kernel, &environment);
            // A buffer that turns out to be only read is declared so, and WebGPU's bindings must say the same.
            let flat = kernel.parameters(m).into_iter().filter(|&parameter| m.is_memref(m.ty(parameter)));
            entry
                .buffers
                .iter_mut()
                .zip(flat)
                .for_each(|(bound, flat)| bound.access.write &= Access::of(m, flat).write);
        }
        _ = trace.run_shared(self.to_spirv, m, root)?;
        let module = m.last_op(m.body(root)).and_then(|last| m.cast(last));
        Ok((module.expect("the conversion adds it last"), entries))
    }
}

/// Moves the functions of the prepared `gpu.module`s into a `spirv.module` at the end of `root`, and converts them.
pub(super) fn convert_kernels(m: &mut Module, root: Op) -> Result<()> {
    static PATTERNS: LazyLock<SpirvPatterns> = LazyLock::new(|| patterns(|_| true));

    let environment = Environment::of(m, root);
    kernels::list(m, root).into_iter().for_each(|kernel| prepare::state_abi(m, kernel));
    let sources = kernels::modules(m, root);
    // The globals have become variables.
    let functions: Vec<Op> =
        sources.iter().flat_map(|&it| m.children(it)).filter(|&op| !m.is::<memref::Global>(op)).collect();
    let module = build_module(&mut Builder::new(m, Point::End(m.body(root)), m.loc(root)), &environment);
    functions.into_iter().for_each(|function| m.move_op(function, Point::End(m.body(module))));
    sources.into_iter().filter(|source| source.0 != root).for_each(|source| m.erase(source));
    let mut types = BasicTypeConverter::new(m, environment);
    types.atomic_semantics = spirv::MemorySemantics::RELAXED;
    let is_matrix = |value| m.type_as::<gpu::MmaMatrix>(m.ty(value)).is_some();
    let has_matrices = gpu::may_have_matrices(m) && m.descendants(module).any(|op| m.results(op).any(is_matrix));
    Converter { target: &Target::new().legal_dialect("spirv"), patterns: &PATTERNS, types: &types }
        .full(m, module.0)?;
    if has_matrices {
        adopt_vulkan_model(m, module);
    }
    Ok(())
}

/// Builds an empty `spirv.module` that has the environment as its target.
pub fn build_module(b: &mut Builder, environment: &Environment) -> spirv::SpirvModule {
    let (addressing, memory) = environment.models();
    let module = spirv::SpirvModule::build(b, addressing, memory);
    spirv::set_target_env(b, module, environment.target().clone());
    let region = b.region(module, 0);
    b.append_block(region, &[]);
    module
}
