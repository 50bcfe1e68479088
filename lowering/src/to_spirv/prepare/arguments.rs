//! Makes a kernel take its arguments as its [`EntryPoint`] says.

use spirula_dialects::abi::{self, Binding, Convention, EntryPoint, KernelAbi, Parameter, Place, Status, ValueType};
use spirula_dialects::complex::{self, ComplexBuild, Parts};
use spirula_dialects::gpu;
use spirula_dialects::spirv::{self, EntryPointAbi, InterfaceVarAbi, StorageClass};
use spirula_dialects::vector::VectorBuild;
use spirula_ir::prelude::*;

use super::accesses::from_bits;
use super::status;
use crate::to_spirv::Environment;
use crate::to_spirv::signature::set_interface;

/// SPIR-V's limits on the members of a struct, and on the parameters of a function.
const MAX_MEMBERS: u64 = 16_383;
const MAX_PARAMETERS: u64 = 255;

/// On a kernel, from [`place`] to [`state_abi`]: the `spirv.interface_var_abi` of each flat argument.
const PLACES: Key = Key::new("rt.places");

/// How a kernel will be launched, but for its workgroup memory. Its arguments are still as they were written.
pub(in crate::to_spirv) fn entry_point(
    m: &Module,
    kernel: gpu::Func,
    environment: &Environment,
    push_constant_bytes: Option<u32>,
) -> Result<EntryPoint> {
    let convention = match push_constant_bytes {
        _ if environment.is_opencl() => Convention::Arguments,
        Some(_) if environment.is_webgpu() => Convention::PushConstants(0),
        bytes => bytes.map_or(Convention::BindingEach, Convention::PushConstants),
    };
    let mut entry = EntryPoint::new(KernelAbi::of(m, kernel)?, convention, environment.index_type_bits());
    verify(m, kernel, &entry, environment)?;
    entry.launch_bits = environment.launch_bits();
    let sites = status::sites(m, kernel)?;
    if !sites.is_empty() {
        let (binding, workgroup_size) = (entry.free_binding(), entry.abi.workgroup_size);
        entry.status = Some(Status { binding, sites, workgroup_size, has_wide_details: environment.is_for_device() });
    }
    Ok(entry)
}

/// Refuses more arguments than SPIR-V can pass, and attributes that put a buffer where something else is.
fn verify(m: &Module, kernel: gpu::Func, entry: &EntryPoint, environment: &Environment) -> Result<()> {
    let slots =
        entry.abi.scalars().map(|(_, scalar)| u64::from(scalar.ty.lanes)).sum::<u64>() + entry.buffers.len() as u64;
    // One may yet be the status buffer.
    let most = if environment.is_opencl() { MAX_PARAMETERS } else { MAX_MEMBERS } - 1;
    if slots > most {
        return Err(m
            .op_error(kernel, format!("takes {slots} numbers and buffers, but can take at most {most}"))
            .help("pass them in a memref"));
    }
    let mut bindings: Vec<Binding> = entry.bindings().collect();
    bindings.sort_unstable();
    match bindings.windows(2).find(|pair| pair[0] == pair[1]) {
        Some([Binding { set, binding }, _]) => {
            Err(m.op_error(kernel, format!("has two arguments at binding {binding} of descriptor set {set}")))
        }
        _ => Ok(()),
    }
}

/// Replaces each vector argument with its lanes, and each narrow number with the word that holds it.
fn pass_as_words(m: &mut Module, kernel: gpu::Func) -> Result<()> {
    let (entry, parameters) = (m.body(kernel), kernel.parameters(m));
    let is_passed_as_it_is = |m: &Module, ty| m.is_memref(ty) || slot_type(m, ty) == Some(ty);
    if parameters.iter().all(|&parameter| is_passed_as_it_is(m, m.ty(parameter))) {
        return Ok(());
    }
    let b = &mut Builder::new(m, m.start_of(entry), m.loc(kernel));
    let (old, mut inputs) = (Values::from_slice(b.arguments(entry)), Types::new());
    for (position, &argument) in old.iter().enumerate() {
        let (ty, loc) = (b.ty(argument), b.value_loc(argument));
        let replacement =
            if is_passed_as_it_is(b, ty) { b.add_argument(entry, ty, loc) } else { add_slots(b, kernel, ty, loc)? };
        b.replace_all_uses(argument, replacement);
        // Attributions follow the parameters, and are not in the signature.
        if position + 1 == parameters.len() {
            inputs = b.types_of(&b.arguments(entry)[old.len()..]);
        }
    }
    b.retain_arguments(entry, |position| position >= old.len());
    b.remove_attr(kernel, function::ARG_ATTRS);
    b.set_signature(kernel, &inputs, &[]);
    Ok(())
}

/// Adds an argument for each lane of `ty`, and builds the value that they make up.
fn add_slots(b: &mut Builder, kernel: gpu::Func, ty: Type, loc: Loc) -> Result<Value> {
    let (entry, element, lanes) = (b.body(kernel), b.element_type(ty), ValueType::of(b, ty).map_or(1, |ty| ty.lanes));
    let part = complex::part_type(b, ty).filter(|&part| b.is_float(part));
    let element = part.unwrap_or(element);
    let too_wide = || b.op_error(kernel, format!("cannot take {} by value", b.show(ty))).help("pass it in a memref");
    let slot = slot_type(b, element).ok_or_else(too_wide)?;
    let mut add_lane = |_| {
        let word = b.add_argument(entry, slot, loc);
        from_bits(b, word, element)
    };
    let values: Values = (0..lanes).map(&mut add_lane).collect();
    Ok(match part {
        Some(_) => b.complex(Parts { re: values[0], im: values[1] }),
        None if ty == element => values[0],
        None => b.from_elements(&values, ty),
    })
}

/// The type in which a number travels.
fn slot_type(m: &Module, ty: Type) -> Option<Type> {
    match ty {
        Type::INDEX | Type::F32 | Type::F64 => Some(ty),
        _ if !m.is_scalar(ty) => None,
        _ => match m.bit_width(ty)? {
            ..=32 => Some(Type::I32),
            33..=64 => Some(Type::I64),
            _ => None,
        },
    }
}

/// Has a kernel take its arguments in slots, and notes where each will be once memrefs are flat.
pub(super) fn place(m: &mut Module, kernel: gpu::Func, entry: &EntryPoint) -> Result<()> {
    pass_as_words(m, kernel)?;
    let at = |Binding { set, binding }, storage_class| InterfaceVarAbi { descriptor_set: set, binding, storage_class };
    let mut places = vec![None; entry.abi.parameters.len()];
    for buffer in &entry.buffers {
        places[buffer.parameter] = Some(at(buffer.binding, None));
    }
    for block in &entry.blocks {
        let abi = match block.place {
            Place::PushConstants => at(Binding::default(), Some(StorageClass::PushConstant)),
            Place::Buffer(binding) => at(binding, Some(StorageClass::StorageBuffer)),
            Place::Arguments => continue,
        };
        block.members.iter().for_each(|member| places[member.parameter] = Some(abi));
    }
    let each_slot = entry.abi.parameters.iter().zip(places).flat_map(|(parameter, place)| match parameter {
        Parameter::Buffer(_) => std::iter::repeat_n(place, 1),
        Parameter::Scalar(scalar) => std::iter::repeat_n(place, scalar.ty.lanes as usize),
    });
    let each_slot = each_slot.chain(entry.status.iter().map(|status| Some(at(status.binding, None))));
    let places: Vec<Attr> = each_slot.map(|place| place.map_or(Attr::UNIT, |place| m.dialect_attr(place))).collect();
    let places = m.array_attr(&places);
    m.set_attr(kernel, PLACES, places);
    Ok(())
}

/// States the workgroup size, and the place of each flat argument, through ABI attributes.
pub(in crate::to_spirv) fn state_abi(m: &mut Module, kernel: gpu::Func) {
    let places = m.attr(kernel, PLACES).and_then(|places| m.as_array(places)).unwrap_or_default();
    let places: Vec<Option<InterfaceVarAbi>> = places.iter().map(|&place| m.attr_as(place).copied()).collect();
    set_interface(m, kernel.0, places.into_iter());

    let workgroup_size =
        abi::workgroup_size(m, kernel.0).and_then(|size| EntryPointAbi::with_workgroup_size(size).workgroup_size);
    let declared = spirv::entry_point_abi(m, kernel.0).cloned().unwrap_or_default();
    spirv::set_entry_point_abi(m, kernel.0, EntryPointAbi { workgroup_size, ..declared });
}
