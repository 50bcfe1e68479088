//! The last two stages: entry points from ABI attributes, and the requirements of a module.

use rustc_hash::FxHashSet;
use spirula_dialects::abi;
use spirula_dialects::spirv::{
    self, BuiltIn, Capability, Enumerant, ExecutionMode, ExecutionModel, Extension, MemoryModel, MemorySemantics,
    StorageClass, Vce, Version,
};
use spirula_ir::prelude::*;

use super::Environment;
use super::builtins::{BUILT_IN, workgroup_size_constant};
use super::interface::{Declared, Sharing, bind_arguments};

/// What [`lower_abi_attrs`] may assume.
#[derive(Clone, Copy, Debug, Default)]
pub struct AbiOptions {
    /// Two buffers of a launch may overlap.
    pub aliased: bool,
    /// The driver may treat NaN, infinities, subnormals and rounding as it likes.
    pub fast_math: bool,
}

/// The modes that make floats behave as IEEE 754 says, each with the capability that it needs.
const FLOAT_MODES: [(Capability, ExecutionMode); 3] = [
    (Capability::SignedZeroInfNanPreserve, ExecutionMode::SignedZeroInfNanPreserve),
    (Capability::DenormPreserve, ExecutionMode::DenormPreserve),
    (Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE),
];

/// Declares an entry point for each function with a `spirv.entry_point_abi`. In a shader, its
/// arguments become global variables as their `spirv.interface_var_abi`s say.
pub fn lower_abi_attrs(m: &mut Module, module: spirv::SpirvModule, options: AbiOptions) -> Result<()> {
    let environment = environment_of(m, module)?;
    let is_entry = |function: &spirv::Func| spirv::entry_point_abi(m, *function).is_some();
    let functions: Vec<spirv::Func> = m.children(module).filter_map(|op| m.cast(op)).filter(is_entry).collect();
    let Some(body) = m.entry_block(m.region(module, 0)) else { return Ok(()) };
    let has_sizes_by_id = environment.target().version() >= Version::V1_6;
    if !environment.is_opencl() && !has_sizes_by_id {
        specialize_module_size(m, &functions)?;
    }
    let mut declared = Declared::new(m, module);
    let is_wanted = |&(needed, _): &(Capability, _)| !options.fast_math && environment.allows(needed);
    let float_modes: Vec<ExecutionMode> = FLOAT_MODES.into_iter().filter(is_wanted).map(|(_, mode)| mode).collect();
    // OpenCL has no `NoContraction` for single ops.
    let rounds_each_op = environment.is_opencl() && !options.fast_math;
    for function in functions {
        ensure!(m, function, m.has_body(function), "is an entry point, and needs a body");
        let mut uses = Uses::of(m, function, &declared.symbols, rounds_each_op || !float_modes.is_empty());
        if !environment.is_opencl() {
            // WebGPU and Vulkan's memory model have no `Coherent`: their barriers are enough.
            let has_coherent = !environment.is_webgpu() && module.memory_model(m) != MemoryModel::Vulkan;
            let sharing = Sharing { needs_coherence: uses.has_barrier && has_coherent, is_aliased: options.aliased };
            let before = m.prev_op(function);
            bind_arguments(m, function, &mut declared, sharing)?;
            let variables = std::iter::successors(m.prev_op(function), |&op| m.prev_op(op));
            uses.variables.extend(variables.take_while(|&op| Some(op) != before).filter_map(|op| m.symbol_name(op)));
        }
        let b = &mut Builder::new(m, Point::End(body), m.loc(function));
        let name = function.sym_name(b);
        let model = if environment.is_opencl() { ExecutionModel::Kernel } else { ExecutionModel::GLCompute };
        let entry_point = spirv::EntryPoint::build(b, model, name, uses.variables.into_iter().collect());
        trim_interface(b, entry_point, &declared.symbols, environment.target().version());
        let mode =
            |b: &mut Builder, mode, values: &[i64]| spirv::ExecutionModeOp::build(b, name, mode, values.to_vec()).0;
        match abi::workgroup_size(b, function.0) {
            Some(size) => drop(mode(b, ExecutionMode::LocalSize, &size.map(i64::from))),
            None if environment.is_opencl() => {}
            None if has_sizes_by_id => {
                let constants = workgroup_size_constants(b, function)?;
                spirv::ExecutionModeId::build(b, name, ExecutionMode::LocalSizeId, constants.into_iter().collect());
            }
            None => drop(mode(b, ExecutionMode::LocalSize, &[1, 1, 1])),
        }
        let subgroup_size = spirv::entry_point_abi(b, function).and_then(|abi| abi.subgroup_size);
        if let Some(size) = subgroup_size.filter(|_| environment.allows(Capability::SubgroupDispatch)) {
            mode(b, ExecutionMode::SubgroupSize, &[size.into()]);
        }
        // Otherwise the threads of a subgroup need not meet again after a branch, such as that of a check.
        if environment.target().allows_extension(Extension::SPV_KHR_maximal_reconvergence)
            && b.descendants(function)
                .any(|op| spirv::is_subgroup_op(b, op) || b.results(op).any(|it| is_matrix(b, it)))
        {
            mode(b, ExecutionMode::MaximallyReconvergesKHR, &[]);
        }
        if rounds_each_op && uses.float_widths != 0 {
            mode(b, ExecutionMode::ContractionOff, &[]);
        }
        for &float_mode in &float_modes {
            for width in [16, 32, 64].into_iter().filter(|width| uses.float_widths & width != 0) {
                mode(b, float_mode, &[width.into()]);
            }
        }
        b.remove_attr(function, spirv::ENTRY_POINT_ABI);
    }
    Ok(())
}

/// Sets the least version, capabilities and extensions that a module needs, and returns them.
pub fn update_vce(m: &mut Module, module: spirv::SpirvModule, least_version: Version) -> Result<Vce> {
    let environment = environment_of(m, module)?;
    let mut vce = spirv::deduce_vce(m, module.0, environment.target())?;
    // Vulkan has `LocalSizeId` only from the release that has SPIR-V 1.6.
    let has_size_by_id = !environment.is_opencl() && m.children(module).any(|op| m.is::<spirv::ExecutionModeId>(op));
    vce.version =
        vce.version.max(least_version).max(if has_size_by_id { environment.target().version() } else { Version::V1_0 });
    if vce.version < Version::V1_4 && environment.target().version() >= Version::V1_4 {
        let symbols = SymbolTable::new(m, module);
        for entry_point in m.children(module).filter_map(|op| m.cast(op)).collect::<Vec<_>>() {
            trim_interface(m, entry_point, &symbols, vce.version);
        }
    }
    let attr = m.dialect_attr(vce.clone());
    m.set_attr(module, key!("vce_triple"), attr);
    Ok(vce)
}

pub(super) fn environment_of(m: &Module, module: spirv::SpirvModule) -> Result<Environment> {
    let own = m.attr(module, spirv::TARGET_ENV).and_then(|target| m.attr_as(target)).cloned().map(Environment::new);
    let missing = || {
        m.op_error(module, "has no target")
            .help("set 'spirv.target_env' on it or around it, or run spirv-attach-target")
    };
    own.or_else(|| Environment::declared(m, module.0)).ok_or_else(missing)
}

/// Before SPIR-V 1.4 an entry point lists only its inputs and outputs, and from then on every variable.
fn trim_interface(m: &mut Module, entry_point: spirv::EntryPoint, symbols: &SymbolTable, version: Version) {
    if version < Version::V1_4 {
        let mut interface = entry_point.interface(m);
        let storage = |name| Some(m.cast::<spirv::GlobalVariable>(symbols.get(name)?)?.pointer(m).storage);
        interface.retain(|name| matches!(storage(*name), Some(StorageClass::Input | StorageClass::Output)));
        let interface = ArrayOf::<FlatSymbolRefAttr>::make(m, interface);
        m.set_attr(entry_point, key!("interface"), interface);
    }
}

fn workgroup_size_constants(b: &mut Builder, function: spirv::Func) -> Result<[Name; 3]> {
    let inside = b.start_of(b.body(function));
    b.at(inside, |b| {
        Ok([workgroup_size_constant(b, 0)?, workgroup_size_constant(b, 1)?, workgroup_size_constant(b, 2)?])
    })
}

/// Makes specialization constants the workgroup size of the whole module, if its functions have none.
fn specialize_module_size(m: &mut Module, functions: &[spirv::Func]) -> Result<()> {
    let (known, unknown): (Vec<spirv::Func>, Vec<_>) =
        functions.iter().partition(|it| abi::workgroup_size(m, it.0).is_some());
    let Some(&first) = unknown.iter().find(|function| m.entry_block(m.region(**function, 0)).is_some()) else {
        return Ok(());
    };
    if let Some(&other) = known.first() {
        return Err(Diagnostic::error(m.loc(first), "this kernel's workgroup size is not known, but another's is")
            .label(m.loc(other), "before Vulkan 1.3, a size given at run time would replace this kernel's too")
            .help("compile them one by one with --kernel, give every kernel a size, or use --target vulkan1.3"));
    }
    let b = &mut Builder::before(m, first);
    let (constants, name, ty) =
        (workgroup_size_constants(b, first)?, b.name("__workgroup_size__"), b.vector_type(&[3], Type::I32));
    let size = spirv::SpecConstantComposite::build(b, name, ty, constants.into_iter().collect());
    let decoration = b.string_attr(BuiltIn::WorkgroupSize.name());
    b.set_attr(size, BUILT_IN, decoration);
    Ok(())
}

/// What a function and those that it calls use.
#[derive(Default)]
struct Uses {
    variables: Vec<Name>,
    /// Whether it has a barrier for more than workgroup memory, or an atomic that orders memory.
    has_barrier: bool,
    /// The widths of its floats, or-ed together.
    float_widths: u32,
}

impl Uses {
    fn of(m: &Module, function: spirv::Func, symbols: &SymbolTable, with_floats: bool) -> Self {
        let (mut uses, mut seen, mut functions) = (Self::default(), FxHashSet::default(), vec![function.0]);
        while let Some(function) = functions.pop() {
            for op in m.descendants(function) {
                match m.kind(op) {
                    spirv::AddressOf::KIND => {
                        uses.variables.extend(Some(spirv::AddressOf(op).variable(m)).filter(|&it| seen.insert(it)))
                    }
                    spirv::FunctionCall::KIND => {
                        let callee = Some(spirv::FunctionCall(op).callee(m)).filter(|&it| seen.insert(it));
                        functions.extend(callee.and_then(|callee| symbols.get(callee)));
                    }
                    spirv::ControlBarrier::KIND => {
                        let local = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
                        uses.has_barrier |= spirv::ControlBarrier(op).memory_semantics(m) != local;
                    }
                    spirv::MemoryBarrier::KIND => uses.has_barrier = true,
                    _ if spirv::is_atomic(m, op) => {
                        let semantics = m.slot(op, 1).and_then(|it| MemorySemantics::from_attr(m, it));
                        uses.has_barrier |= semantics != Some(MemorySemantics::RELAXED);
                    }
                    _ => {}
                }
                let result = m.results(op).next().filter(|_| with_floats);
                if let Some(float) = result.and_then(|result| m.float_kind(m.element_type(m.ty(result)))) {
                    uses.float_widths |= float.width();
                }
            }
        }
        uses
    }
}

fn is_matrix(m: &Module, value: Value) -> bool {
    m.type_as::<spirv::CooperativeMatrixType>(m.ty(value)).is_some()
}
