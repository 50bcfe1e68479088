//! Which kernels are compiled, and for what.

use std::str::FromStr;

use spirula_dialects::eval::Operation;
use spirula_dialects::spirv::{TargetEnv, Version};
use spirula_dialects::{abi, gpu};
use spirula_ir::prelude::*;

use super::Environment;
use super::prepare::may_have_i64;
use crate::kernels::{self, Learn};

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

pub(super) const SELECT_KERNELS: PassDef =
    PassDef::new("spirv-select-kernels", "Erases all but the kernels to compile and what they reach", select_kernels)
        .with_options(&[
            ("kernel", "The one kernel to keep, as NAME or MODULE::NAME"),
            ("workgroup-size", "X,Y,Z, for the kernels that declare none"),
        ]);

pub(super) const SET_TARGET: PassDef =
    PassDef::new("spirv-set-target", "States one target for all kernels, on the root", set_target).with_options(&[
        ("target", "vulkan1.1, vulkan1.2, vulkan1.3, webgpu or opencl; by default what the kernels declare"),
        ("device", "The #spirv.target_env of a Vulkan device, in place of that"),
        ("use-64bit-index", "Gives every index 64 bits"),
        ("use-32bit-index", "Lets an index wrap around at 32 bits in a shader, as in MLIR"),
    ]);

fn usage_error(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Loc::UNKNOWN, message.into())
}

fn select_kernels(m: &mut Module, root: Op, options: &PassOptions) -> Result<()> {
    let kernels = match options.text("kernel") {
        Some(name) => vec![kernels::find(m, root, name)?],
        None => kernels::list(m, root),
    };
    if kernels.is_empty() {
        return Err(Diagnostic::error(m.loc(root), "there is no kernel to compile")
            .help("add a gpu.launch, or a gpu.func marked 'kernel'"));
    }
    if let Some(text) = options.text("workgroup-size") {
        let size: Option<Vec<u32>> = text.split(',').map(|threads| threads.parse().ok()).collect();
        let size = size.and_then(|size| size.try_into().ok());
        let size = size.ok_or_else(|| usage_error(format!("the workgroup size '{text}' is not three numbers")))?;
        kernels.iter().try_for_each(|&kernel| fix_workgroup_size(m, kernel, size))?;
    }
    kernels::learn_from_launches(m, root, Learn::WorkgroupSizes)?;
    kernels::keep(m, root, &kernels);
    // With its launches gone, a private kernel would count as dead.
    kernels.into_iter().for_each(|kernel| m.remove_attr(kernel, SYM_VISIBILITY));
    Ok(())
}

fn fix_workgroup_size(m: &mut Module, kernel: gpu::Func, size: [u32; 3]) -> Result<()> {
    let own = abi::workgroup_size(m, kernel.0).unwrap_or(size);
    ensure!(m, kernel, own == size, "has workgroups of {own:?} threads, and not of {size:?}");
    let is_possible = size.iter().all(|&threads| threads > 0 && i32::try_from(threads).is_ok());
    ensure!(m, kernel, is_possible, "cannot have workgroups of {size:?} threads");
    kernels::promise_size(m, kernel, gpu::KNOWN_BLOCK_SIZE, size.map(i64::from));
    Ok(())
}

fn set_target(m: &mut Module, root: Op, options: &PassOptions) -> Result<()> {
    let target = match options.text("device") {
        Some(text) => {
            let device = m.parse_attr(text)?;
            let device =
                m.attr_as::<TargetEnv>(device).ok_or_else(|| usage_error("a device is a #spirv.target_env"))?;
            Target::Device(Box::new(device.clone()))
        }
        None => options.get("target")?.unwrap_or_default(),
    };
    let kernels = kernels::list(m, root);
    let environment = environment(m, &kernels, target)?;
    let is_unsized = |kernel: &&gpu::Func| environment.is_webgpu() && abi::workgroup_size(m, kernel.0).is_none();
    if let Some(&kernel) = kernels.iter().find(is_unsized) {
        return Err(m
            .op_error(kernel, "has no workgroup size, which WebGPU needs")
            .help("set 'known_block_size', or give one with --block"));
    }
    let environment = match (options.flag("use-64bit-index", false)?, options.flag("use-32bit-index", false)?) {
        (true, true) => return Err(usage_error("an index cannot have both 32 and 64 bits")),
        (true, false) => environment.with_wide_index(),
        (false, true) => environment,
        _ if environment.is_opencl() || environment.is_for_device() => environment,
        _ if may_have_i64(m) && computes_with_i64(m, root) => environment.with_exact_index(),
        // Whoever launches the binary need not enable a feature for the sake of `index`.
        _ => environment.with_exact_index().sparing_int64(),
    };
    environment.attach(m, root);
    Ok(())
}

/// Whether an `i64` is more than a step between an index and another type.
fn computes_with_i64(m: &Module, root: Op) -> bool {
    let gives_i64 = |op| m.results(op).any(|result| m.element_type(m.ty(result)) == Type::I64);
    m.descendants(root).any(|op| gives_i64(op) && !matches!(Operation::of(m, op, 0), Some(Operation::Cast(_))))
}

fn environment(m: &Module, kernels: &[gpu::Func], target: Target) -> Result<Environment> {
    Ok(match target {
        Target::Declared => declared_environment(m, kernels)?,
        Target::Vulkan11 => Environment::vulkan(Version::V1_3),
        Target::Vulkan12 => Environment::vulkan(Version::V1_5),
        Target::Vulkan13 => Environment::vulkan(Version::V1_6),
        Target::WebGpu => Environment::webgpu(),
        Target::OpenCl => Environment::opencl(),
        Target::Device(target) => {
            let declared = kernels.iter().filter_map(|kernel| Environment::declared(m, kernel.0));
            let device = Environment::new(*target).for_device();
            declared.fold(device, |device, declared| device.narrowed_to(&declared))
        }
    })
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
