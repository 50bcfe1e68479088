//! The passes under MLIR's names. Each `convert-*-to-spirv` is a selection from the one set of patterns.

use spirula_dialects::abi::{self, Convention};
use spirula_dialects::spirv::{self, Enumerant, Version};
use spirula_dialects::{memref, rt};
use spirula_ir::convert::{Converter, Target};
use spirula_ir::prelude::*;

use super::environment::attached_target;
use super::{
    AbiOptions, BasicTypeConverter, Environment, KernelOptions, convert_kernels, lower_abi_attrs, patterns,
    storage_class, update_vce,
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
    PassDef::new("spirv-lower-abi-attrs", "Turns ABI attributes into variables and entry points", |m, root, _| {
        spirv_modules(m, root).into_iter().try_for_each(|module| lower_abi_attrs(m, module, AbiOptions::default()))
    }),
    PassDef::new("spirv-update-vce", "States the least version, capabilities and extensions", |m, root, _| {
        spirv_modules(m, root).into_iter().try_for_each(|module| update_vce(m, module, Version::V1_0).map(drop))
    }),
];

fn spirv_modules(m: &Module, root: Op) -> Vec<spirv::SpirvModule> {
    m.cast(root).map_or_else(|| m.find_all(root), |module| vec![module])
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
        let options = KernelOptions::new(environment, Convention::BindingEach);
        let copy = m.clone_op(source, &mut Mapping::new());
        kernels::keep_kernels(m, copy);
        let (module, entries) = convert_kernels(m, copy, &options)?;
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
    for global in m.find_all::<memref::Global>(root) {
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
