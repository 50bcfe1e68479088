//! Chooses the element type that each buffer has in SPIR-V.
//!
//! A shader's variable has one type for good, the target may not be able to store a narrow one, and
//! atomics compare only integers of 32 or 64 bits. So some buffers are stored as integers.

use spirula_dialects::arith::{ArithBuild, AtomicRmwKind};
use spirula_dialects::spirv::{Capability, Enumerant, StorageClass};
use spirula_dialects::{gpu, memref, rt, shapes};
use spirula_ir::prelude::*;

use super::accesses::{Atomics, Layout, Stored};
use crate::to_spirv::patterns::INITIAL_VALUE;
use crate::to_spirv::types::is_internal;
use crate::to_spirv::{Environment, storage_class};

/// Retypes a kernel's buffer arguments and `variables`, and rewrites the accesses to them. Says
/// whether it rewrote any.
pub(super) fn lay_out(
    m: &mut Module,
    kernel: gpu::Func,
    variables: &[Value],
    environment: &Environment,
) -> Result<bool> {
    let mut has_rewritten = false;
    let parameters = kernel.parameters(m);
    for &buffer in parameters.iter().chain(variables) {
        let ty = m.ty(buffer);
        if m.is_memref(ty) {
            // Whatever space the host has it in, an argument arrives as a buffer.
            let space = m.memory_space(ty).filter(|_| m.defining_op(buffer).is_some());
            let storage = storage_class(m, space, environment.is_opencl()).unwrap_or(StorageClass::Function);
            has_rewritten |= lay_out_buffer(m, buffer, storage, environment)?;
        }
    }
    m.set_signature(kernel, &m.types_of(parameters), &[]);
    Ok(has_rewritten)
}

/// The ops that use a buffer.
#[derive(Default)]
struct Usage {
    views: Vec<Op>,
    accesses: Vec<Op>,
    atomics: Vec<Op>,
}

impl Usage {
    fn of(m: &Module, buffer: Value) -> Result<Self> {
        let (mut usage, mut buffers) = (Self::default(), vec![buffer]);
        while let Some(buffer) = buffers.pop() {
            for user in m.users(buffer) {
                match m.kind(user) {
                    memref::Load::KIND
                    | memref::Store::KIND
                    | gpu::SubgroupMmaLoadMatrix::KIND
                    | gpu::SubgroupMmaStoreMatrix::KIND => usage.accesses.push(user),
                    memref::AtomicRmw::KIND | rt::CompareExchange::KIND => usage.atomics.push(user),
                    memref::View::KIND => {
                        usage.views.push(user);
                        buffers.push(m.result(user, 0));
                    }
                    _ => return Err(m.op_error(user, "is not supported in a kernel on a GPU")),
                }
            }
        }
        Ok(usage)
    }

    /// In WGSL a buffer's atomics are all signed or all unsigned, and wgpu 29 cannot read the result of a
    /// compare-exchange.
    fn how_atomics_are_done(&self, m: &Module, environment: &Environment) -> Atomics {
        let kinds = || self.atomics.iter().map(|&op| rmw_kind(m, op));
        let has_unsigned = kinds().any(|kind| matches!(kind, Some(AtomicRmwKind::MinU | AtomicRmwKind::MaxU)));
        let is_reduction =
            kinds().all(|kind| Some(kind) == kinds().next()) && !self.atomics.iter().any(|&op| m.has_used_results(op));
        let is_wgsl = environment.is_webgpu();
        Atomics {
            has_signed: !(is_wgsl && has_unsigned),
            by_exchanges: is_wgsl && is_reduction && self.views.is_empty(),
        }
    }
}

/// `None` for a compare-exchange.
fn rmw_kind(m: &Module, atomic: Op) -> Option<AtomicRmwKind> {
    m.cast::<memref::AtomicRmw>(atomic).map(|rmw| rmw.kind(m))
}

fn lay_out_buffer(m: &mut Module, buffer: Value, storage: StorageClass, environment: &Environment) -> Result<bool> {
    let (ty, usage) = (m.ty(buffer), Usage::of(m, buffer)?);
    let (element, count) = (m.element_type(ty), m.element_count(ty));
    let layout = choose_layout(m, buffer, storage, &usage, environment);
    let bytes = shapes::element_bytes(m, element).unwrap_or(1);
    let (stored, count) = match layout {
        Layout::Elements(stored) => (stored, count),
        Layout::Words => (Type::I32, count.map(|count| (count as u64).saturating_mul(bytes).div_ceil(4) as i64)),
    };
    let is_private = storage == StorageClass::Function;
    let atomics = usage.how_atomics_are_done(m, environment);
    let mut rewritten = if layout == Layout::Elements(element) { Vec::new() } else { usage.accesses };
    let is_native = |&op: &Op| {
        let is_signed = matches!(rmw_kind(m, op), Some(AtomicRmwKind::MinS | AtomicRmwKind::MaxS));
        layout == Layout::Elements(element)
            && !is_private
            && has_instruction(m, op, environment)
            && (atomics.has_signed || !is_signed)
    };
    rewritten.extend(usage.atomics.into_iter().filter(|op| !is_native(op)));
    // Accesses are read as they were, before the buffer changes its type.
    let accesses: Vec<_> = rewritten.into_iter().map(|op| super::accesses::BufferAccess::of(m, op)).collect();

    let space = storage.to_attr(m);
    let ty = m.memref_type(&[count.unwrap_or(DYNAMIC)], stored, None, Some(space));
    m.set_type(buffer, ty);
    if let Some(allocation) = m.defining_op(buffer) {
        convert_initial_value(m, allocation, layout, environment)?;
    }
    let stored = Stored { layout, is_private, index_bits: environment.index_bits(), atomics };
    for access in &accesses {
        stored.rewrite(m, access)?;
    }
    usage.views.into_iter().for_each(|view| m.erase(view));
    if let Some(count) = count {
        redirect_stray_accesses(m, buffer, count);
    }
    Ok(!accesses.is_empty())
}

/// Points each constant index beyond a variable at its first element. Such an access is dead or
/// undefined, but some consumers refuse the whole module for it.
fn redirect_stray_accesses(m: &mut Module, variable: Value, count: i64) {
    let last_operand = |op| m.operands(op).len() - 1;
    let is_stray =
        |&op: &Op| m.constant_int(m.operand(op, last_operand(op))).is_some_and(|index| !(0..count).contains(&index));
    for (op, position) in m.users(variable).filter(is_stray).map(|op| (op, last_operand(op))).collect::<Vec<_>>() {
        let first = Builder::before(m, op).const_index(0);
        m.set_operand(op, position, first);
    }
}

fn choose_layout(
    m: &mut Module,
    buffer: Value,
    storage: StorageClass,
    usage: &Usage,
    environment: &Environment,
) -> Layout {
    let element = m.element_type(m.ty(buffer));
    let bytes = shapes::element_bytes(m, element).unwrap_or(4) as u32;
    let is_shader_buffer = storage == StorageClass::StorageBuffer;
    let is_storable = |ty| {
        let needs =
            |arithmetic, access| environment.allows(arithmetic) && (!is_shader_buffer || environment.allows(access));
        match ty {
            Type::I32 | Type::F32 | Type::I64 | Type::F64 => true,
            Type::I8 => needs(Capability::Int8, Capability::StorageBuffer8BitAccess),
            Type::I16 => needs(Capability::Int16, Capability::StorageBuffer16BitAccess),
            Type::F16 => needs(Capability::Float16, Capability::StorageBuffer16BitAccess),
            Type::INDEX if environment.widens_indices() => false,
            Type::INDEX => is_internal(storage) || environment.index_bits() == 64,
            _ => false,
        }
    };
    let atomics = if storage == StorageClass::Function { &[] } else { &usage.atomics[..] };
    // WGSL has no literal for NaN or infinity.
    let lacks_literals =
        environment.is_webgpu() && m.defining_op(buffer).is_some_and(|op| m.attr(op, INITIAL_VALUE).is_some());
    let needs_integers =
        m.is_float(element) && (lacks_literals || !atomics.iter().all(|&op| has_instruction(m, op, environment)));
    let integer = m.int_type(bytes * 8);
    if !usage.views.is_empty() || (bytes < 4 && !atomics.is_empty()) {
        Layout::Words
    } else if bytes > 8 || (is_storable(element) && !needs_integers) {
        Layout::Elements(element)
    } else if element == Type::INDEX
        && atomics.is_empty()
        && !(environment.widens_indices() && environment.prefers_int64())
    {
        // Two words need no 64-bit capability.
        Layout::Words
    } else if is_storable(integer) {
        Layout::Elements(integer)
    } else if storage == StorageClass::Function {
        Layout::Elements(Type::I32)
    } else {
        Layout::Words
    }
}

/// Whether an atomic is one instruction, on a buffer that is stored as its own elements.
fn has_instruction(m: &Module, op: Op, environment: &Environment) -> bool {
    let ty = m.ty(m.result(op, 0));
    match rmw_kind(m, op) {
        Some(AtomicRmwKind::AddF) => ty == Type::F32 && environment.allows(Capability::AtomicFloat32AddEXT),
        Some(AtomicRmwKind::MulI) => false,
        _ => !m.is_float(ty),
    }
}

fn convert_initial_value(m: &mut Module, allocation: Op, layout: Layout, environment: &Environment) -> Result<()> {
    let Some(values) = m.attr(allocation, INITIAL_VALUE) else { return Ok(()) };
    let ty = m.ty(m.result(allocation, 0));
    let (stored, count) = (m.element_type(ty), m.element_count(ty).unwrap_or(0));
    // An `OpConstantComposite` has at most 65,535 words, three of which are its own.
    if count > 65_532 {
        return Err(m
            .op_error(allocation, "is a table of more than 65532 elements, which SPIR-V cannot hold")
            .help("pass it as a memref"));
    }
    let dense =
        m.densify(values, usize::MAX).ok_or_else(|| m.op_error(allocation, "has initial values that are not known"))?;
    let given = m.element_count(dense.ty).unwrap_or(0) as usize;
    let bits: Vec<u128> = match layout {
        Layout::Elements(_) => (0..given).map(|position| dense.bits(position)).collect(),
        Layout::Words => {
            let bytes: Vec<u8> = (0..given).flat_map(|position| dense.element(position)).copied().collect();
            bytes.chunks(4).map(little_endian).collect()
        }
    };
    let tensor = m.tensor_type(&[count], if stored == Type::INDEX { environment.index_type() } else { stored });
    let values = m.dense_attr(tensor, bits);
    if count == 0 {
        m.remove_attr(allocation, INITIAL_VALUE)
    } else {
        m.set_attr(allocation, INITIAL_VALUE, values)
    }
    Ok(())
}
