//! From a program to one `spirv.module` that holds its kernels.

use std::str::FromStr;

use spirula_dialects::abi::{self, Convention, Reflection};
use spirula_dialects::gpu;
use spirula_dialects::spirv::{TargetEnv, Vce, Version};
use spirula_ir::prelude::*;

use crate::kernels::{self, Learn};
use crate::to_spirv::{self, AbiOptions, Environment, KernelOptions};

/// The bytes of push constants that every Vulkan device has.
const PUSH_CONSTANT_BYTES: u32 = 128;

/// What kernels are compiled for.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Target {
    /// The target that the program declares, or else Vulkan 1.1.
    #[default]
    Declared,
    /// Vulkan 1.1, with SPIR-V 1.3.
    Vulkan11,
    /// Vulkan 1.2, with SPIR-V 1.5.
    Vulkan12,
    /// Vulkan 1.3, with SPIR-V 1.6.
    Vulkan13,
    /// WebGPU: only 32-bit types, no push constants, and a fixed workgroup size.
    WebGpu,
    /// OpenCL's flavour of SPIR-V, with 64-bit addresses: version 1.0, or 1.3 for subgroup ops.
    OpenCl,
    /// A Vulkan device that has exactly these features. Narrow types are emulated unless the target
    /// that the program declares, if any, has them too.
    Device(Box<TargetEnv>),
}

impl Target {
    /// Each target that has a name, with that name.
    pub const NAMED: [(&str, Target); 5] = [
        ("vulkan1.1", Target::Vulkan11),
        ("vulkan1.2", Target::Vulkan12),
        ("vulkan1.3", Target::Vulkan13),
        ("webgpu", Target::WebGpu),
        ("opencl", Target::OpenCl),
    ];
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let unknown = || {
            Error::new(format!("unknown target '{name}'"))
                .help(format!("use one of {}", Self::NAMED.map(|it| it.0).join(", ")))
        };
        Self::NAMED.into_iter().find(|(known, _)| *known == name).map(|(_, target)| target).ok_or_else(unknown)
    }
}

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
    /// Whether every `index` has 64 bits, as on OpenCL. By default a shader's has 32, and that of a
    /// [`Target::Device`] has 64 only where it may need them.
    pub wide_index: bool,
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
    let root = m.root();
    kernels::outline(m, root)?;
    let kernels = match &options.kernel {
        Some(name) => vec![kernels::find(m, root, name)?],
        None => kernels::list(m, root),
    };
    if kernels.is_empty() {
        return Err(Diagnostic::error(m.loc(root), "there is no kernel to compile")
            .help("add a gpu.launch, or a gpu.func marked 'kernel'"));
    }
    if let Some(size) = options.workgroup_size {
        kernels.iter().try_for_each(|&kernel| fix_workgroup_size(m, kernel, size))?;
    }
    kernels::learn_from_launches(m, root, Learn::WorkgroupSizes)?;
    kernels::keep(m, root, &kernels);
    let is_unsized =
        |kernel: &&gpu::Func| options.target == Target::WebGpu && abi::workgroup_size(m, kernel.0).is_none();
    if let Some(&kernel) = kernels.iter().find(is_unsized) {
        return Err(m
            .op_error(kernel, "has no workgroup size, which WebGPU needs")
            .help("set 'known_block_size', or give one with --block"));
    }

    let environment = environment(m, &kernels, options)?;
    // OpenCL drivers may stop at any version of SPIR-V, so they too get the least that will do.
    let has_own_version = !matches!(options.target, Target::Declared | Target::Device(_) | Target::OpenCl);
    let least_version = if has_own_version { environment.target().version() } else { Version::V1_0 };
    let convention = Convention::PushConstants(if options.target == Target::WebGpu { 0 } else { PUSH_CONSTANT_BYTES });
    let &Options { checks, fast_math, dynamic_shared_bytes, aliased, .. } = options;
    // WebGPU does that itself.
    let zeroes_workgroup_memory = !environment.is_webgpu();
    let kernel_options = KernelOptions {
        environment,
        convention,
        checks,
        fast_math,
        dynamic_shared_bytes,
        aliased,
        zeroes_workgroup_memory,
    };

    let (module, entry_points) = to_spirv::convert_kernels(m, root, &kernel_options)?;
    m.set_root(module);
    to_spirv::lower_abi_attrs(m, module, AbiOptions { aliased, fast_math })?;
    // WebGPU's translators do this themselves.
    if !kernel_options.environment.is_opencl() && !kernel_options.environment.is_webgpu() {
        to_spirv::make_racing_loads_atomic(m, module);
    }
    let Vce { version, capabilities, extensions } = to_spirv::update_vce(m, module, least_version)?;
    if cfg!(debug_assertions) {
        m.verify()?;
    }
    Ok(Reflection { version, capabilities, extensions, entry_points })
}

fn fix_workgroup_size(m: &mut Module, kernel: gpu::Func, size: [u32; 3]) -> Result<()> {
    let own = abi::workgroup_size(m, kernel.0).unwrap_or(size);
    ensure!(m, kernel, own == size, "has workgroups of {own:?} threads, and not of {size:?}");
    let is_possible = size.iter().all(|&threads| threads > 0 && i32::try_from(threads).is_ok());
    ensure!(m, kernel, is_possible, "cannot have workgroups of {size:?} threads");
    kernels::promise_size(m, kernel, gpu::KNOWN_BLOCK_SIZE, size.map(i64::from));
    Ok(())
}

fn environment(m: &Module, kernels: &[gpu::Func], options: &Options) -> Result<Environment> {
    let environment = match &options.target {
        Target::Declared => declared_environment(m, kernels)?,
        Target::Vulkan11 => Environment::vulkan(Version::V1_3),
        Target::Vulkan12 => Environment::vulkan(Version::V1_5),
        Target::Vulkan13 => Environment::vulkan(Version::V1_6),
        Target::WebGpu => Environment::webgpu(),
        Target::OpenCl => Environment::opencl(),
        Target::Device(target) => {
            let declared = kernels.iter().filter_map(|kernel| Environment::declared(m, kernel.0));
            let device = Environment::new(TargetEnv::clone(target)).with_exact_index();
            declared.fold(device, |device, declared| device.narrowed_to(&declared))
        }
    };
    Ok(if options.wide_index { environment.with_wide_index() } else { environment })
}

/// One environment that allows what each kernel's does.
fn declared_environment(m: &Module, kernels: &[gpu::Func]) -> Result<Environment> {
    let mut modules = kernels.chunk_by(|&a, &b| m.parent_op(a) == m.parent_op(b)).map(|siblings| siblings[0]);
    let first = Environment::of(m, modules.next().map_or(m.root(), Op::from));
    modules.try_fold(first, |joined, kernel| {
        joined.joined_with(&Environment::of(m, kernel.0)).ok_or_else(|| {
            m.op_error(kernel, "is for another flavour of SPIR-V than the kernels before it")
                .help("choose with --kernel or --target")
        })
    })
}
