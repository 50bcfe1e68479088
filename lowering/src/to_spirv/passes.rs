//! The passes under MLIR's names. Each `convert-*-to-spirv` is a selection from the one set of patterns.

use spirula_dialects::spirv::{self, Enumerant, Version};
use spirula_dialects::{abi, memref, rt};
use spirula_ir::convert::{Converter, Target};
use spirula_ir::prelude::*;

use super::abi_attrs::environment_of;
use super::environment::attached_target;
use super::kernels::convert_kernels;
use super::racing_loads::make_racing_loads_atomic;
use super::vector_accesses::vectorize_accesses;
use super::{
    ALIASED, AbiOptions, BasicTypeConverter, Environment, KernelOptions, KernelPasses, lower_abi_attrs, patterns,
    selection, storage_class, update_vce, wgsl,
};
use crate::expand::{self, Retyper, Retyping, Rewritten};
use crate::kernels::{self, Learn};

const WIDE_INDEX: &[(&str, &str)] = &[("use-64bit-index", "Gives index 64 bits, where a shader's has 32")];

/// A pass that converts the ops of `dialects`, and leaves all others.
macro_rules! selection {
    ($name:literal, $summary:literal, $dialects:expr) => {
        PassDef::new($name, $summary, |m, root, options| convert_selection(m, root, $dialects, options))
            .with_options(WIDE_INDEX)
    };
}

/// The passes of this folder.
pub static PASSES: &[PassDef] = &[
    PassDef::new("convert-gpu-to-spirv", "Adds a spirv.module for each gpu.module", |m, root, options| {
        convert_gpu_to_spirv(m, root, options.flag("use-64bit-index", false)?)
    })
    .with_options(WIDE_INDEX),
    selection!("convert-arith-to-spirv", "Converts arith ops to SPIR-V", &["arith", "ub"]),
    selection!("convert-math-to-spirv", "Converts math ops to SPIR-V", &["math"]),
    selection!("convert-index-to-spirv", "Converts index ops to SPIR-V", &["index"]),
    selection!("convert-func-to-spirv", "Converts functions, calls and returns to SPIR-V", &["func"]),
    selection!("convert-cf-to-spirv", "Converts cf branches to SPIR-V", &["cf"]),
    selection!("convert-memref-to-spirv", "Converts allocations and accesses to SPIR-V", &["memref"]),
    selection!("convert-vector-to-spirv", "Converts ops on short vectors to SPIR-V", &["vector"]),
    selection!("convert-ub-to-spirv", "Converts ub ops to SPIR-V", &["ub"]),
    selection!(
        "convert-scf-to-spirv",
        "Converts scf ops, with the arith, func and memref ops around them",
        &["scf", "arith", "index", "func", "memref"]
    ),
    PassDef::new("map-memref-spirv-storage-class", "Replaces memory spaces with storage classes", map_storage_classes)
        .with_options(&[("client-api", "vulkan (the default) or opencl")]),
    super::attach::PASS,
    selection::SELECT_KERNELS,
    selection::SET_TARGET,
    PassDef::new("spirv-convert-kernels", "Converts prepared kernels into one spirv.module", |m, root, _| {
        convert_kernels(m, root)
    }),
    PassDef::new("spirv-legalize-for-wgsl", "Leaves a module for WebGPU as naga reads it rightly", |m, root, _| {
        each_module(m, root, |m, module| {
            let environment = environment_of(m, module)?;
            if environment.is_webgpu() { wgsl::legalize(m, module, &environment) } else { Ok(()) }
        })
    }),
    PassDef::new(
        "spirv-lower-abi-attrs",
        "Turns ABI attributes into variables and entry points",
        |m, root, options| {
            let options =
                AbiOptions { aliased: options.flag(ALIASED.0, false)?, fast_math: options.flag("fast-math", false)? };
            each_module(m, root, |m, module| lower_abi_attrs(m, module, options))
        },
    )
    .with_options(&[ALIASED, ("fast-math", "The driver may treat NaN, subnormals and rounding as it likes")]),
    PassDef::new("spirv-make-racing-loads-atomic", "Makes the loads atomic that may meet an atomic", |m, root, _| {
        each_module(m, root, |m, module| {
            let environment = environment_of(m, module)?;
            // WebGPU's translators do this themselves.
            if !environment.is_opencl() && !environment.is_webgpu() {
                make_racing_loads_atomic(m, module);
            }
            Ok(())
        })
    }),
    PassDef::new("spirv-vectorize-accesses", "Loads and stores four neighbouring elements at once", |m, root, _| {
        each_module(m, root, |m, module| {
            let environment = environment_of(m, module)?;
            // OpenCL's buffers are pointers, and a module for WebGPU has been made fit for naga by now.
            if !environment.is_opencl() && !environment.is_webgpu() {
                vectorize_accesses(m, module);
            }
            Ok(())
        })
    }),
    PassDef::new("spirv-update-vce", "States the least version, capabilities and extensions", |m, root, options| {
        let keeps_version = options.flag("target-version", false)?;
        each_module(m, root, |m, module| {
            let least = if keeps_version { environment_of(m, module)?.target().version() } else { Version::V1_0 };
            update_vce(m, module, least).map(drop)
        })
    })
    .with_options(&[("target-version", "States the target's version, even if a lower one would do")]),
];

/// Runs `pass` on each `spirv.module` inside `root`, or on `root` if it is one.
fn each_module(
    m: &mut Module,
    root: Op,
    mut pass: impl FnMut(&mut Module, spirv::SpirvModule) -> Result<()>,
) -> Result<()> {
    m.find_symbols(root).into_iter().try_for_each(|module| pass(m, module))
}

/// Adds a `spirv.module` for each `gpu.module` that has kernels, which stays as it is.
///
/// The new module goes inside one that has a SPIR-V target attached or is for OpenCL, where
/// `gpu-module-to-binary` looks for it, and else before it. Each argument of a kernel that has no ABI
/// attributes gets a binding of its own.
pub fn convert_gpu_to_spirv(m: &mut Module, root: Op, has_wide_index: bool) -> Result<()> {
    kernels::learn_from_launches(m, root, Learn::WorkgroupSizes)?;
    for source in kernels::modules(m, root) {
        if kernels::list(m, source.0).is_empty() {
            continue;
        }
        let environment = environment(m, source.0, has_wide_index);
        let is_nested = attached_target(m, source).is_some() || environment.is_opencl() || source.0 == root;
        let copy = m.clone_op(source, &mut Mapping::new());
        kernels::keep_kernels(m, copy);
        environment.attach(m, copy);
        let (module, entries) = KernelPasses::new(&KernelOptions::default()).run(m, copy, &Trace::new())?;
        m.detach(module);
        if let Some(reports) = abi::reports_attr(m, &entries) {
            m.set_attr(module, abi::REPORTS, reports);
        }
        m.erase(copy);
        let name = m.name(format!("__spv__{}", m.str(source.sym_name(m))));
        m.set_symbol_name(module, name);
        m.move_op(module, if is_nested { m.start_of(m.body(source)) } else { Point::Before(source.0) });
    }
    Ok(())
}

fn environment(m: &Module, op: Op, has_wide_index: bool) -> Environment {
    let environment = Environment::of(m, op);
    if has_wide_index { environment.with_wide_index() } else { environment }
}

/// Expands the ops of `dialects`, and converts them along with what they expand to.
fn convert_selection(m: &mut Module, root: Op, dialects: &[&str], options: &PassOptions) -> Result<()> {
    let environment = environment(m, root, options.flag("use-64bit-index", false)?);
    let (support, first_new) = (environment.support(), m.ops_created());
    let is_selected = |m: &Module, op: Op| op.index() >= first_new || dialects.contains(&m.def(op).dialect());
    Builder::before(m, root)
        .rewrite_all(root, &mut |b, op| Ok(is_selected(b, op) && expand::expand_op(b, op, &support)?))?;

    let patterns = patterns(|dialect| dialect != "gpu");
    let target = Target::new().legal_dialect("spirv").only_where(is_selected);
    let types = BasicTypeConverter::new(m, environment);
    Converter { target: &target, patterns: &patterns, types: &types }.partial(m, root)
}

fn map_storage_classes(m: &mut Module, root: Op, options: &PassOptions) -> Result<()> {
    let is_opencl = options.choice("client-api", &[("vulkan", false), ("opencl", true)])?;
    let is_opencl = is_opencl.unwrap_or_else(|| Environment::of(m, root).is_opencl());
    let mapping = StorageClasses { is_opencl };
    for global in m.find_symbols::<memref::Global>(root) {
        if let Some(types) = mapping.part_types(m, global.ty(m)) {
            let ty = m.type_attr(types[0]);
            m.set_attr(global, key!("type"), ty);
        }
    }
    expand::retype(m, root, &mapping)?;
    // Nothing is called by its old signature, so the record of that can go.
    m.walk(root, |m, op| m.remove_attr(op, rt::SIGNATURE));
    Ok(())
}

struct StorageClasses {
    is_opencl: bool,
}

impl Retyping for StorageClasses {
    fn part_types(&self, m: &mut Module, ty: Type) -> Option<Types> {
        let space = m.memory_space(ty);
        let class = storage_class(m, space, self.is_opencl).filter(|_| m.is_memref(ty))?;
        let class = Some(class.to_attr(m)).filter(|&class| Some(class) != space)?;
        let mapped = match m.as_memref(ty).cloned() {
            Some(memref) => m.memref_type(&memref.shape, memref.element, memref.layout, Some(class)),
            None => m.unranked_memref_type(m.element_type(ty), Some(class)),
        };
        Some(Types::from_elem(mapped, 1))
    }

    fn rewrite(&self, _: &mut Retyper, _: Op) -> Result<Rewritten> {
        Ok(Rewritten::Forward)
    }
}
