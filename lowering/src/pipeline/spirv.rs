//! From a program to one `spirv.module` that holds its kernels.

use spirula_dialects::abi::Reflection;
use spirula_dialects::spirv::{TargetEnv, Vce};
use spirula_ir::prelude::*;

use super::tensors::TensorOptions;
use crate::kernels;
use crate::tensors::{self, GpuLimits};
pub use crate::to_spirv::Target;
use crate::to_spirv::{self, Environment, KernelOptions, KernelPasses};

/// The bytes of push constants that every Vulkan device has.
const PUSH_CONSTANT_BYTES: u32 = 128;

/// How to compile kernels to SPIR-V.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What to compile for.
    pub target: Target,
    /// The one kernel to compile, as `kernel` or `module::kernel`. By default, all.
    pub kernel: Option<String>,
    /// Whether a bad access or division is skipped and reported in a status buffer.
    pub checks: bool,
    /// Whether every float op may be fused, reordered and approximated.
    pub fast_math: bool,
    /// The workgroup size of the kernels that declare none. A kernel that declares another is an error.
    pub workgroup_size: Option<[u32; 3]>,
    /// The size of `gpu.dynamic_shared_memory`. By default that of the launches, or else all that the
    /// target has left.
    pub dynamic_shared_bytes: Option<u32>,
    /// Whether two buffers of a launch may overlap.
    pub aliased: bool,
    /// Whether every `index` has 64 bits, as on OpenCL. By default a shader takes index arguments of 32
    /// bits, and computes with 64 only where it may need them.
    pub wide_index: bool,
    /// Whether a shader's `index` wraps around at 32 bits, as it does in MLIR.
    pub narrow_index: bool,
    /// What to report on the passes as they run.
    pub trace: Trace,
}

/// Kernels in the `spirv` dialect, ready to be serialized.
#[derive(Debug)]
pub struct Lowered {
    /// What owns the ops.
    pub module: Module,
    /// The `spirv.module`, which is also the root of `module`.
    pub spirv_module: Op,
    /// How to launch each kernel.
    pub reflection: Reflection,
}

/// Compiles the kernels of a verified program, and drops its host code.
pub fn lower(mut module: Module, options: &Options) -> Result<Lowered, Error> {
    match lower_in_place(&mut module, options) {
        Ok(reflection) => Ok(Lowered { spirv_module: module.root(), module, reflection }),
        Err(diagnostic) => Err(module.report(diagnostic)),
    }
}

fn lower_in_place(m: &mut Module, options: &Options) -> Result<Reflection> {
    let (root, trace) = (m.root(), &options.trace);
    let (opening, kernel_passes, closing) = (opening(m, options)?, kernel_passes(options), closing(options));
    if trace.dumps_pipeline() {
        trace.announce(&opening.clone().then(kernel_passes.pipeline()).then(closing.clone()), m.op_name(root));
    }
    _ = trace.run_shared(opening, m, root)?;
    let (module, entry_points) = kernel_passes.run(m, root, trace)?;
    _ = trace.run_shared(closing, m, root)?;
    m.detach(module);
    m.set_root(module);
    if cfg!(debug_assertions) {
        m.verify()?;
    }
    let needs = m.attr(module, key!("vce_triple")).and_then(|needs| m.attr_as::<Vce>(needs));
    let Vce { version, capabilities, extensions } = needs.expect("the last pass states them").clone();
    Ok(Reflection { version, capabilities, extensions, entry_points })
}

/// The passes that [`lower`] runs on a module. They leave the `spirv.module` inside its root.
pub fn pipeline(m: &mut Module, options: &Options) -> Result<Pipeline> {
    Ok(opening(m, options)?.then(kernel_passes(options).pipeline()).then(closing(options)))
}

/// Leaves the kernels to compile, and their target on the root.
fn opening(m: &mut Module, options: &Options) -> Result<Pipeline> {
    let kernel = options.kernel.iter().map(|name| {
        let quote = if name.contains('"') { '\'' } else { '"' };
        format!("kernel={quote}{name}{quote}")
    });
    let size = options.workgroup_size.map(|[x, y, z]| format!("workgroup-size={x},{y},{z}"));
    let target = match &options.target {
        Target::Device(device) => {
            let device = m.dialect_attr(TargetEnv::clone(device));
            Some(format!("device='{}'", m.show(device)))
        }
        target => Target::NAMED.iter().find(|named| named.1 == *target).map(|named| format!("target={}", named.0)),
    };
    let index = [(options.wide_index, "use-64bit-index"), (options.narrow_index, "use-32bit-index")];
    let index = index.into_iter().filter(|it| it.0).map(|it| it.1.to_owned());
    let registry = PassRegistry::new(&[kernels::PASSES, to_spirv::PASSES]);
    // A device gets kernels whose tensors are lowered already.
    let has_tensors = !matches!(options.target, Target::Device(_)) && tensors::may_be_present(m);
    let declared = Environment::declared(m, m.root()).filter(|_| options.target == Target::Declared);
    let limits = declared.map_or(GpuLimits::LEAST, |declared| GpuLimits::of(declared.target()));
    let tensor_options = TensorOptions { checks: options.checks, target: None, gpu: Some(limits) };
    Ok((if has_tensors { super::tensors::pipeline(&tensor_options) } else { Pipeline::new() })
        .then(registry.list().pass("gpu-launch-mapped-loops").pass("gpu-kernel-outlining").finish())
        .then(registry.single("spirv-select-kernels", &Vec::from_iter(kernel.chain(size)).join(" "))?)
        .then(registry.single("spirv-set-target", &Vec::from_iter(target.into_iter().chain(index)).join(" "))?))
}

fn kernel_passes(&Options { checks, fast_math, dynamic_shared_bytes, aliased, .. }: &Options) -> KernelPasses {
    KernelPasses::new(&KernelOptions {
        push_constant_bytes: Some(PUSH_CONSTANT_BYTES),
        checks,
        fast_math,
        dynamic_shared_bytes,
        aliased,
        zeroes_workgroup_memory: true,
        scales_divisors: true,
    })
}

/// Gives the `spirv.module` its entry points, and states what it needs.
fn closing(options: &Options) -> Pipeline {
    // OpenCL drivers may stop at any version of SPIR-V, so they too get the least that will do.
    let has_own_version = !matches!(options.target, Target::Declared | Target::Device(_) | Target::OpenCl);
    PassRegistry::new(&[to_spirv::PASSES])
        .list()
        .pass(format!("spirv-lower-abi-attrs{{aliased={} fast-math={}}}", options.aliased, options.fast_math))
        .pass("spirv-vectorize-accesses")
        .pass("spirv-make-racing-loads-atomic")
        .pass(if has_own_version { "spirv-update-vce{target-version}" } else { "spirv-update-vce" })
        .finish()
}
