//! Finds out how to launch the entry points of a module that someone else compiled.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_dialects::abi::*;
use spirula_dialects::spirv::{self, Decoration, Enumerant, ExecutionMode, ExecutionModel, StorageClass};
use spirula_ir::prelude::*;

use super::layout::{Layout, scalar_count};
use super::names::{self, Names};

/// The most buffers in one array, or that are passed by address. An access that may go to any has code for each.
const MAX_BUFFERS: u32 = 256;

/// How many buffers a shader takes where it leaves that open.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct BufferCounts {
    /// In each array of buffers that has no length. The default is 1.
    pub in_open_arrays: u32,
    /// After its push constants, for its buffer references to point into. The default is none.
    pub by_address: u32,
}

impl Default for BufferCounts {
    fn default() -> Self {
        Self { in_open_arrays: 1, by_address: 0 }
    }
}

/// Describes the entry points of a verified `spirv.module`.
///
/// A shader takes its buffers in the order of set and binding, each as a flat array, and then every
/// scalar of its push constants. An OpenCL kernel takes the arguments of its function.
pub fn reflect(m: &mut Module, module: spirv::SpirvModule, counts: BufferCounts) -> Result<Reflection> {
    let symbols = SymbolTable::new(m, module);
    let entries: Vec<_> = m.children(module).filter_map(|op| m.cast::<spirv::EntryPoint>(op)).collect();
    let is_compute =
        |it: &&spirv::EntryPoint| matches!(it.execution_model(m), ExecutionModel::GLCompute | ExecutionModel::Kernel);
    let compute: Vec<_> = entries.iter().filter(is_compute).copied().collect();
    if let ([], [other, ..]) = (&compute[..], &entries[..]) {
        let stage = other.execution_model(m).name();
        return Err(m.op_error(
            *other,
            format!("is a {stage} shader, but graphics stages are not supported: only compute shaders run"),
        ));
    }
    let has_references = module.addressing_model(m) == spirv::AddressingModel::PhysicalStorageBuffer64;
    let counts = BufferCounts { by_address: if has_references { counts.by_address } else { 0 }, ..counts };
    ensure!(m, module, counts.by_address <= MAX_BUFFERS, "cannot take more than {MAX_BUFFERS} buffers by address");
    let (mut entry_points, sizes) = (Vec::new(), workgroup_sizes(m, module, &symbols));
    for entry in compute {
        let function = spirv::Func(symbols.get(entry.function(m)).expect("the module is verified"));
        let mut variables = used_variables(m, &symbols, function);
        // A buffer keeps its place among the arguments even if the only shader does not use it.
        if entries.len() == 1 {
            variables.extend(m.children(module).filter_map(|op| Some((m.cast::<spirv::GlobalVariable>(op)?, None))));
        }
        let workgroup_size = sizes.get(&None).or(sizes.get(&Some(entry.function(m)))).copied();
        let abi = KernelAbi { name: m.str(entry.function(m)).into(), workgroup_size, parameters: Vec::new() };
        let mut described = match entry.execution_model(m) {
            ExecutionModel::Kernel => of_kernel(m, function, abi)?,
            _ => of_shader(m, &variables, abi, counts)?,
        };
        described.workgroup_bytes = workgroup_bytes(m, &variables);
        described.spec_constants = names::spec_constants(m, module);
        entry_points.push(described);
    }
    let vce = module.vce_triple(m).unwrap_or_else(|| spirv::TargetEnv::default().vce);
    Ok(Reflection { version: vce.version, capabilities: vce.capabilities, extensions: vce.extensions, entry_points })
}

/// A global variable, and one pointer to it that a function takes.
type Mention = (spirv::GlobalVariable, Option<Value>);

fn used_variables(m: &Module, symbols: &SymbolTable, entry: spirv::Func) -> Vec<Mention> {
    let (mut mentions, mut pending, mut seen) = (Vec::new(), vec![entry.0], FxHashSet::default());
    while let Some(function) = pending.pop() {
        for op in m.descendants(function) {
            if let Some(address) = m.cast::<spirv::AddressOf>(op) {
                mentions.extend(
                    symbols.get(address.variable(m)).map(|it| (spirv::GlobalVariable(it), Some(address.pointer(m)))),
                );
            } else if let Some(call) = m.cast::<spirv::FunctionCall>(op) {
                pending.extend(symbols.get(call.callee(m)).filter(|&callee| seen.insert(callee)));
            }
        }
    }
    mentions
}

/// The workgroup size of each function that has one. The `WorkgroupSize` built-in is listed under
/// `None`, as it holds for all.
fn workgroup_sizes(m: &Module, module: spirv::SpirvModule, symbols: &SymbolTable) -> FxHashMap<Option<Name>, [u32; 3]> {
    let default = |name| m.as_int(m.attr(symbols.get(name)?, key!("default_value"))?);
    let defaults = |names: Vec<Name>| names.into_iter().map(default).collect::<Option<Vec<_>>>();
    let declared = |op| {
        let (function, size) = if let Some(mode) = m.cast::<spirv::ExecutionModeOp>(op) {
            (mode.execution_mode(m) == ExecutionMode::LocalSize).then(|| (Some(mode.function(m)), mode.values(m)))?
        } else if let Some(mode) = m.cast::<spirv::ExecutionModeId>(op) {
            (mode.execution_mode(m) == ExecutionMode::LocalSizeId)
                .then_some((Some(mode.function(m)), defaults(mode.values(m))?))?
        } else {
            let (composite, built_in) =
                (m.cast::<spirv::SpecConstantComposite>(op)?, m.as_string(m.attr(op, key!("built_in"))?)?);
            (m.str(built_in) == "WorkgroupSize").then_some((None, defaults(composite.constituents(m))?))?
        };
        let [x, y, z] =
            <[i64; 3]>::try_from(size).ok()?.map(|threads| u32::try_from(threads).ok().filter(|&it| it > 0));
        Some((function, [x?, y?, z?]))
    };
    m.children(module).filter_map(declared).collect()
}

/// Whether a variable is a block of workgroup memory. All such blocks start at one address.
pub fn is_workgroup_block(m: &Module, variable: spirv::GlobalVariable) -> bool {
    let spirv::PointerType { pointee, storage } = variable.pointer(m);
    storage == StorageClass::Workgroup
        && m.type_as::<spirv::StructType>(pointee).is_some_and(|it| it.has(Decoration::Block))
}

fn workgroup_bytes(m: &mut Module, variables: &[Mention]) -> u32 {
    let used: FxHashSet<_> = variables.iter().filter(|it| it.1.is_some()).map(|it| it.0.0).collect();
    let (mut separate, mut largest_block) = (0, 0);
    for variable in used.into_iter().map(spirv::GlobalVariable) {
        let spirv::PointerType { pointee, storage } = variable.pointer(m);
        if is_workgroup_block(m, variable) {
            largest_block = Layout::explicit(pointee).size(m).unwrap_or(0).max(largest_block);
        } else if storage == StorageClass::Workgroup {
            // A bool has no size of its own, and counts as a word.
            let bytes = spirv::size_in_bytes(m, pointee)
                .map_or(scalar_count(m, pointee, super::Subgroup::DEFAULT).saturating_mul(4), i64::from);
            separate = bytes.saturating_add(separate);
        }
    }
    separate.saturating_add(largest_block).try_into().unwrap_or(u32::MAX)
}

/// The one type of a buffer's scalars. If it has several, bytes or words stand for them.
fn element_type(m: &Module, ty: Type) -> Type {
    let parts = m.type_as::<spirv::StructType>(ty).map_or(1, |structure| structure.members.len() as u32);
    let elements = (0..parts).filter_map(|index| spirv::component_type(m, ty, index)).map(|part| element_type(m, part));
    let common = |a, b| {
        if a == b {
            a
        } else if m.bit_width(a).min(m.bit_width(b)) < Some(32) {
            Type::I8
        } else {
            Type::I32
        }
    };
    elements.reduce(common).unwrap_or(if m.is_scalar(ty) { ty } else { Type::I32 })
}

fn value_type(m: &mut Module, op: Op, ty: Type) -> Result<ValueType> {
    let signless = m.int_width(ty).map_or(ty, |width| m.int_type(width));
    ValueType::of(m, signless)
        .ok_or_else(|| m.op_error(op, format!("takes {}, which cannot be passed to it", m.show(ty))))
}

/// Adds a buffer, and after it the parameter for its length, which no shader reads.
fn add_buffer(entry: &mut EntryPoint, element: ValueType, binding: Binding, access: Access, is_uniform: bool) {
    let (parameter, argument) = (entry.abi.parameters.len(), next_argument(entry));
    let (offset, sizes) = (Quantity::Static(0), vec![Quantity::Parameter(parameter + 1)]);
    let buffer = Buffer { argument, element, offset, sizes, strides: None, access, binding: Some(binding) };
    let length = Scalar { argument, role: Role::Size(0), ty: ValueType::INDEX, binding: None };
    entry.abi.parameters.extend([Parameter::Buffer(buffer), Parameter::Scalar(length)]);
    entry.buffers.push(BoundBuffer { parameter, binding, access, is_uniform });
}

fn add_scalar(entry: &mut EntryPoint, ty: ValueType, place: Place, offset: u32) {
    let (member, argument) = (Member { parameter: entry.abi.parameters.len(), offset }, next_argument(entry));
    entry.abi.parameters.push(Parameter::Scalar(Scalar { argument, role: Role::Value, ty, binding: None }));
    if entry.blocks.is_empty() {
        entry.blocks.push(ScalarBlock { place, bytes: 0, members: Vec::new() });
    }
    entry.blocks[0].bytes = entry.blocks[0].bytes.max(offset + ty.bytes);
    entry.blocks[0].members.push(member);
}

fn next_argument(entry: &EntryPoint) -> usize {
    entry.abi.parameters.last().map_or(0, |last| last.argument() + 1)
}

/// Whether a variable is a uniform buffer. Before SPIR-V 1.3, storage buffers shared its storage class.
pub fn is_uniform_buffer(m: &Module, pointer: spirv::PointerType) -> bool {
    let is_storage =
        m.type_as::<spirv::StructType>(block_of(m, pointer.pointee)).is_some_and(|it| it.has(Decoration::BufferBlock));
    pointer.storage == StorageClass::Uniform && !is_storage
}

/// The block that a buffer variable of this type has, or has an array of.
pub fn block_of(m: &Module, ty: Type) -> Type {
    spirv::component_type(m, ty, 0).filter(|_| m.type_as::<spirv::StructType>(ty).is_none()).unwrap_or(ty)
}

/// Where a buffer is bound.
pub fn binding_of(m: &Module, variable: spirv::GlobalVariable) -> Result<Binding> {
    let is_block = m.type_as::<spirv::StructType>(block_of(m, variable.pointer(m).pointee)).is_some();
    ensure!(m, variable, is_block, "is neither a buffer nor an array of buffers");
    let binding = variable.binding(m).ok_or_else(|| m.op_error(variable, "is a buffer with no binding"))?;
    Ok(Binding { set: variable.descriptor_set(m).unwrap_or(0) as u32, binding: binding as u32 })
}

fn of_shader(m: &mut Module, variables: &[Mention], abi: KernelAbi, counts: BufferCounts) -> Result<EntryPoint> {
    /// More than any device has, and little enough to allocate.
    const MAX_PUSH_CONSTANT_BYTES: i64 = 1 << 16;
    let (mut buffers, mut constants) = (BTreeMap::new(), None);
    for &(variable, pointer) in variables {
        match variable.pointer(m).storage {
            StorageClass::StorageBuffer | StorageClass::Uniform => {
                let binding = binding_of(m, variable)?;
                let (views, all): &mut (Vec<_>, Access) = buffers.entry(binding).or_default();
                views.extend(Some(variable).filter(|variable| !views.contains(variable)));
                let access = pointer.map_or(Access::default(), |pointer| Access::through_pointer(m, pointer));
                *all = Access { read: all.read || access.read, write: all.write || access.write };
            }
            StorageClass::PushConstant => constants = constants.or(Some(variable)),
            _ => {}
        }
    }
    let mut entry = EntryPoint::new(abi, Convention::BindingEach, 32);
    for (binding, (views, access)) in buffers {
        let (variable, pointer) = (views[0], views[0].pointer(m));
        let (block, element) = (block_of(m, pointer.pointee), element_type(m, pointer.pointee));
        let mut label = Names(m, variable).buffer(block, element);
        label.names.extend(
            views[1..].iter().flat_map(|&it| Names(m, it).buffer(block_of(m, it.pointer(m).pointee), element).names),
        );
        let length = (block != pointer.pointee)
            .then(|| spirv::component_count(m, pointer.pointee).unwrap_or(counts.in_open_arrays));
        ensure!(m, variable, length <= Some(MAX_BUFFERS), "is an array of more than {MAX_BUFFERS} buffers");
        let element = value_type(m, variable.0, element)?;
        for position in 0..length.unwrap_or(1) {
            add_buffer(&mut entry, element, binding, access, is_uniform_buffer(m, pointer));
            let name = |name: &String| if length.is_some() { format!("{name}[{position}]") } else { name.clone() };
            entry.labels.push(Label { names: label.names.iter().map(name).collect(), ..label });
        }
    }
    if let Some(variable) = constants {
        let scalars = Layout::explicit(variable.pointer(m).pointee).scalars(m);
        for (ty, offset) in
            scalars.map_err(|what| m.op_error(variable, format!("needs {what}, which is not supported")))?
        {
            ensure!(m, variable, offset < MAX_PUSH_CONSTANT_BYTES, "has more push constants than any device");
            add_scalar(&mut entry, value_type(m, variable.0, ty)?, Place::PushConstants, offset as u32);
        }
        entry.labels.extend(Names(m, variable).push_constants());
    }
    for position in 0..counts.by_address {
        add_buffer(&mut entry, value_type(m, m.root(), Type::I8)?, Binding::BY_ADDRESS, Access::READ_WRITE, false);
        entry.labels.push(Label { names: vec![format!("by_address[{position}]")], is_signed: false });
    }
    Ok(entry)
}

fn of_kernel(m: &mut Module, function: spirv::Func, abi: KernelAbi) -> Result<EntryPoint> {
    let mut entry = EntryPoint::new(abi, Convention::Arguments, 64);
    for (position, ty) in (0..).zip(m.signature(function).inputs.clone()) {
        if let Some(pointee) = spirv::pointee(m, ty) {
            let element = value_type(m, function.0, element_type(m, pointee))?;
            add_buffer(&mut entry, element, Binding { set: 0, binding: position }, Access::READ_WRITE, false);
        } else {
            let offset = entry.blocks.first().map_or(0, |block| block.bytes.next_multiple_of(8));
            add_scalar(&mut entry, value_type(m, function.0, ty)?, Place::Arguments, offset);
        }
    }
    Ok(entry)
}
