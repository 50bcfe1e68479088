//! Where flat buffers come from: allocations, globals, and a kernel's own memory.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::shapes::{self, Mixed, MixedList};
use spirula_dialects::{gpu, rt};
use spirula_ir::prelude::*;

use super::descriptor::{Descriptor, flat_type};
use super::flatten::Descriptors;
use super::flatten::refuse_unsupported;
use super::{MemorySupport, copies};
use crate::expand::Retyper;

/// The most bytes that a sparse initial value may stand for.
const MAX_SPARSE_BYTES: usize = 1 << 30;

/// The flat type that holds all of a static, row-major memref. A length that overflows becomes one
/// that no allocator grants.
fn whole_type(m: &mut Module, ty: Type) -> Type {
    let (_, scalars) = flat_type(m, ty, DYNAMIC);
    let length = m.element_count(ty).and_then(|count| count.checked_mul(scalars));
    flat_type(m, ty, length.unwrap_or(i64::MAX)).0
}

/// Defines a static, row-major memref as a whole buffer.
fn define_whole(cx: &mut Retyper, memref: Value, buffer: Value) {
    let length = cx.element_count(cx.ty(buffer)).expect("the buffer is static");
    cx.define_memref(memref, &Descriptor::row_major(buffer, length.into(), 1, MixedList::new()));
}

/// Builds a copy of an op whose first result has another type.
fn clone_as(b: &mut Builder, op: Op, ty: Type) -> (Op, Value) {
    let copy = b.clone_op(op, &mut Mapping::new());
    let buffer = b.result(copy, 0);
    b.set_type(buffer, ty);
    (copy, buffer)
}

pub(super) fn flatten_allocation(cx: &mut Retyper, op: Op) -> Result<()> {
    let (result, sizes_group) = (cx.result(op, 0), usize::from(cx.is::<gpu::Alloc>(op)));
    let ty = cx.ty(result);
    let layout = cx.as_memref(ty).and_then(|memref| memref.layout).map(|layout| cx.attr_data(layout));
    let has_map_symbols = matches!(layout, Some(AttrData::AffineMap(map)) if map.symbols > 0);
    ensure!(
        cx,
        op,
        !has_map_symbols,
        "cannot be compiled with symbols in an affine map; write the layout as 'strided<...>'"
    );

    // The symbols are the dynamic offset and then the dynamic strides; sizes stand between them.
    let (sizes, symbols) = (cx.operand_group(op, sizes_group), cx.operand_group(op, sizes_group + 1));
    let (offset, strides) = symbols.split_at(usize::from(shapes::parts(cx, ty).contains(&shapes::Part::Offset)));
    let parts: Values = [&[result], offset, sizes, strides].into_iter().flatten().copied().collect();
    let mut memref = Descriptor::from_parts(cx, ty, &parts);
    memref.length = memref.span(cx);

    let flat = match memref.length {
        _ if cx.is_static_row_major(ty) => whole_type(cx, ty),
        Mixed::Static(length @ 0..) => flat_type(cx, ty, length).0,
        _ => flat_type(cx, ty, DYNAMIC).0,
    };
    let length: Values = cx.element_count(flat).is_none().then(|| memref.length.value(cx)).into_iter().collect();
    let (allocation, buffer) = clone_as(cx, op, flat);
    cx.set_operand_group(allocation, "dynamic_sizes", &length);
    cx.set_operand_group(allocation, "symbol_operands", &[]);
    cx.define_memref(result, &Descriptor { buffer, ..memref });
    for (token, new) in cx.results(op).zip(cx.results(allocation)).skip(1) {
        cx.define(token, &[new]);
    }
    Ok(())
}

pub(super) fn flatten_realloc(cx: &mut Retyper, op: memref::Realloc, support: &MemorySupport) {
    let (old, result) = (cx.descriptor(op.source(cx)), op.result(cx));
    let ty = cx.ty(result);
    let size = op.dynamic_result_size(cx).unwrap_or_else(|| cx.dim(result, 0));
    let (length, (flat, _)) = (cx.mul_const(size, old.scalars), flat_type(cx, ty, DYNAMIC));
    let allocation = memref::Alloc::build(cx, &[length], &[], flat);
    if let Some(alignment) = cx.attr(op, key!("alignment")) {
        cx.set_attr(allocation, key!("alignment"), alignment);
    }
    let new = |size: Value| MixedList::from_elem(size.into(), 1);
    let grown = Descriptor::row_major(allocation.memref(cx), length.into(), old.scalars, new(size));
    let old_size = old.sizes[0].value(cx);
    let kept = new(cx.minui(old_size, size));
    let [source, target] = [&old, &grown].map(|whole| Descriptor { sizes: kept.clone(), ..whole.clone() });
    copies::copy(cx, &source, &target, support);
    cx.dealloc(old.buffer);
    cx.define_memref(result, &grown);
}

pub(super) fn flatten_get_global(cx: &mut Retyper, op: Op) {
    let result = cx.result(op, 0);
    let ty = cx.ty(result);
    let flat = whole_type(cx, ty);
    let (_, buffer) = clone_as(cx, op, flat);
    define_whole(cx, result, buffer);
}

/// Flattens an op that is handed a buffer of one dimension from outside.
pub(super) fn flatten_given_buffer(cx: &mut Retyper, op: Op) {
    let result = cx.result(op, 0);
    let ty = cx.ty(result);
    let (flat, scalars) = flat_type(cx, ty, DYNAMIC);
    let (_, buffer) = clone_as(cx, op, flat);
    let length = if cx.is::<rt::FromAddress>(op) { shapes::MAX_SIZE.into() } else { cx.dim(buffer, 0).into() };
    cx.define_memref(result, &Descriptor::row_major(buffer, length, scalars, MixedList::from_elem(length, 1)));
}

pub(super) fn flatten_attribution(cx: &mut Retyper, entry: Block, attribution: Value) -> Result<()> {
    let (ty, loc) = (cx.ty(attribution), cx.loc);
    if !cx.is_static_row_major(ty) {
        let message =
            format!("a kernel's own memory needs a static shape and the identity layout, unlike '{}'", cx.show(ty));
        return Err(Diagnostic::error(loc, message).help("use 'gpu.dynamic_shared_memory' for a size that varies"));
    }
    let flat = whole_type(cx, ty);
    let buffer = cx.add_argument(entry, flat, loc);
    define_whole(cx, attribution, buffer);
    Ok(())
}

pub(super) fn flatten_globals(m: &mut Module, root: Op) -> Result<()> {
    for global in m.find_symbols::<memref::Global>(root) {
        let ty = global.ty(m);
        refuse_unsupported(m, global.0, ty)?;
        ensure!(m, global, m.is_static_row_major(ty), "can be compiled only with the identity layout");
        let flat = whole_type(m, ty);
        if let Some(value) = global.initial_value(m).filter(|&value| value != Attr::UNIT) {
            let Some(value) = flatten_value(m, value, flat) else {
                m.require_resources(root)?;
                return Err(m.op_error(global, "has an initial value whose numbers are missing or too many"));
            };
            m.set_attr(global, key!("initial_value"), value);
        }
        if global.initial_value(m).is_none() && m.visibility(global) == "private" {
            // Nothing outside can define it.
            m.set_attr(global, key!("initial_value"), Attr::UNIT);
        }
        let flat = m.type_attr(flat);
        m.set_attr(global, key!("type"), flat);
    }
    Ok(())
}

fn flatten_value(m: &mut Module, value: Attr, flat: Type) -> Option<Attr> {
    let (length, scalar) = (m.element_count(flat)?, m.element_type(flat));
    let tensor = m.tensor_type(&[length], scalar);
    if m.as_dense(value).is_some_and(|dense| dense.ty == tensor) {
        return Some(value);
    }
    let dense = m.densify(value, MAX_SPARSE_BYTES)?;
    if let AttrData::Resource { key, .. } = *m.attr_data(value) {
        return Some(m.intern_attr(AttrData::Resource { ty: tensor, key }));
    }
    // One complex number that stands for all is two scalars that do not.
    let is_repeated = dense.is_splat() && m.element_type(dense.ty) != scalar;
    let copies = if is_repeated { usize::try_from(m.element_count(dense.ty)?).ok()? } else { 1 };
    dense.bytes().len().checked_mul(copies).filter(|&bytes| !is_repeated || bytes <= MAX_SPARSE_BYTES)?;
    Some(m.dense_from_bytes(tensor, dense.bytes().repeat(copies)))
}
