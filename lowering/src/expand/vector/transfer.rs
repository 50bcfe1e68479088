//! Transfers, as accesses in the memref's own order of dimensions, whose mask stops at its edges.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::vector::{self, Transfer, VectorBuild, shape_of};
use spirula_ir::prelude::*;

use super::access::{Masking, VectorAccess, both};
use super::rows::{shaped_like, sort_dims, stretch, with_type};

/// The access that a transfer makes, and the dimension of its vector that each of the access's is.
fn access_of(
    b: &mut Builder,
    op: Op,
    transfer: &Transfer,
    masking: Option<Masking>,
) -> Result<(VectorAccess, Vec<usize>)> {
    let (shape, element) = (shape_of(b, transfer.vector), b.element_type(b.ty(transfer.base)));
    let stored = shaped_like(b, transfer.vector, &shape[transfer.dims.len()..]);
    ensure!(
        b,
        op,
        stored == element,
        "can be compiled only on a memref of {}, not of {}",
        b.show(stored),
        b.show(element)
    );

    let order = transfer.memory_order();
    let dims: Ints = order.iter().filter_map(|&dim| transfer.dims[dim]).map(|dim| dim as i64).collect();
    let mut bounds = Values::new();
    let mut is_cut = false;
    for (&dim, &along) in order.iter().zip(&dims) {
        let mut bound = b.const_index(shape[dim]);
        if !transfer.in_bounds[dim] {
            let size = b.dim(transfer.base, along as usize);
            bound = b.subi(size, transfer.indices[along as usize]);
            is_cut |= b.constant_int(bound).is_none_or(|bound| bound < shape[dim]);
        }
        bounds.push(bound);
    }
    let within = is_cut.then(|| {
        let ty = b.vector_type(&order.iter().map(|&dim| shape[dim]).collect::<Shape>(), Type::I1);
        vector::CreateMask::build(b, &bounds, ty).result(b)
    });
    let given = both(b, transfer.mask, masking.map(|masking| masking.mask));
    let mask = both(b, given, within);
    Ok((VectorAccess { base: transfer.base, start: transfer.indices.clone(), dims, distances: None, mask }, order))
}

/// A value whose leading dimensions are the transfer's `order`, in the shape of its vector.
fn in_vector_order(b: &mut Builder, value: Value, transfer: &Transfer, order: &[usize]) -> Value {
    let sorted = sort_dims(b, value, |dim| order.get(dim).copied().unwrap_or(usize::MAX));
    let shape = shape_of(b, transfer.vector);
    stretch(b, sorted, &shape, |dim| transfer.dims.get(dim).is_none_or(Option::is_some))
}

pub(super) fn read(b: &mut Builder, op: vector::TransferRead, masking: Option<Masking>) -> Result<Value> {
    let transfer = Transfer::of(b, op.0);
    let (access, order) = access_of(b, op.0, &transfer, masking)?;
    let shape = shape_of(b, transfer.vector);
    let mut stored: Shape =
        order.iter().map(|&dim| shape[dim]).chain(shape[transfer.dims.len()..].iter().copied()).collect();
    if stored.is_empty() {
        stored.push(1);
    }
    let ty = shaped_like(b, transfer.vector, &stored);
    let padding = access.mask.map(|_| b.broadcast(op.padding(b), ty));
    let loaded = access.read(b, ty, padding);
    let mut value = in_vector_order(b, loaded, &transfer, &order);
    if let Some(Masking { mask, passthru: Some(passthru) }) = masking {
        let mask = sort_dims(b, mask, |dim| order.get(dim).copied());
        let mask = stretch(b, mask, &shape, |dim| transfer.dims.get(dim).is_some_and(Option::is_some));
        let passthru = with_type(b, passthru, b.ty(value));
        value = b.select(mask, value, passthru);
    }
    Ok(with_type(b, value, b.ty(transfer.vector)))
}

pub(super) fn write(b: &mut Builder, op: vector::TransferWrite, masking: Option<Masking>) -> Result<()> {
    let transfer = Transfer::of(b, op.0);
    let (access, _) = access_of(b, op.0, &transfer, masking)?;
    let value = sort_dims(b, transfer.vector, |dim| transfer.dims.get(dim).copied().flatten().unwrap_or(usize::MAX));
    access.write(b, value);
    Ok(())
}
