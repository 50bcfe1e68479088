//! The types of the buffers that stand for tensors, and making such buffers.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::shapes;
use spirula_dialects::tensor::TensorBuild;
use spirula_ir::prelude::*;

use crate::tensors::marks;

/// The row-major memref for a tensor or a memref, and the same in a function type. Any other type stays.
pub(super) fn buffer_type(m: &mut Module, ty: Type) -> Type {
    if let Some(FunctionType { inputs, results }) = m.as_function(ty).cloned() {
        let [inputs, results] = [inputs, results].map(|types| buffer_types(m, &types));
        return m.function_type(&inputs, &results);
    }
    if m.is_tensor(ty) { row_major(m, ty) } else { ty }
}

pub(super) fn buffer_types(m: &mut Module, types: &[Type]) -> Types {
    types.iter().map(|&ty| buffer_type(m, ty)).collect()
}

/// The memref in the default space that has the shape and the elements of a shaped type.
fn row_major(m: &mut Module, ty: Type) -> Type {
    let element = m.element_type(ty);
    match m.shape(ty).map(Ints::from_slice) {
        Some(shape) => m.memref_type(&shape, element, None, None),
        None => m.unranked_memref_type(element, None),
    }
}

/// A buffer for the compiler's own use.
pub(crate) fn allocate(b: &mut Builder, ty: Type, sizes: &[Value]) -> Value {
    let allocation = memref::Alloc::build(b, sizes, &[], ty);
    marks::note_temporary(b, allocation.0);
    allocation.memref(b)
}

/// The sizes of a ranked buffer that its type leaves open.
pub(super) fn dynamic_sizes(b: &mut Builder, buffer: Value) -> Values {
    shapes::unmix(&b.sizes(buffer)).1
}

/// A new row-major buffer of the shape of another.
pub(super) fn allocate_like(b: &mut Builder, model: Value) -> Value {
    let ty = b.ty(model);
    let ty = row_major(b, ty);
    if b.shape(ty).is_some() {
        let sizes = dynamic_sizes(b, model);
        return allocate(b, ty, &sizes);
    }
    if let Some(ranked) = memref::cast_source(b, model).filter(|&source| b.shape(b.ty(source)).is_some()) {
        let buffer = allocate_like(b, ranked);
        return b.memref_cast(buffer, ty);
    }
    let (element, rank) = (b.element_type(ty), memref::Rank::build(b, model).result(b));
    let [list, flat] = [Type::INDEX, element].map(|element| b.memref_type(&[DYNAMIC], element, None, None));
    let (sizes, zero, one) = (b.alloc(list, &[rank]), b.const_index(0), b.const_index(1));
    let count = b.for_loop(zero, rank, one, &[one], |b, dim, count| {
        let size = memref::Dim::build(b, model, dim).result(b);
        b.store(size, sizes, &[dim]);
        Values::from_elem(b.muli(count[0], size), 1)
    });
    let elements = b.alloc(flat, &count);
    let buffer = memref::Reshape::build(b, elements, sizes, ty).result(b);
    b.dealloc(sizes);
    buffer
}

/// A new row-major buffer with the elements of another.
pub(crate) fn duplicate(b: &mut Builder, source: Value) -> Value {
    let copy = allocate_like(b, source);
    memref::Copy::build(b, source, copy);
    copy
}

/// Whether a buffer is known to have the type that a function or a loop takes for its tensor.
pub(super) fn is_plain(m: &Module, buffer: Value) -> bool {
    let ty = m.ty(buffer);
    m.memory_space(ty).is_none() && m.as_memref(ty).is_none_or(|memref| memref.layout.is_none())
}
