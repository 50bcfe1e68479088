//! Ops that read or replace elements at given indices.

use spirula_ir::prelude::*;

use super::*;
use crate::interfaces::DestinationStyle;

const COORDINATES: TypeConstraint = TypeConstraint::new("a ranked tensor of signless integers or index", |m, ty| {
    (RANKED_TENSOR.accepts)(m, ty) && (INT_OR_INDEX.accepts)(m, m.element_type(ty))
});

ops! {
    OPS;

    /// The element at `indices`.
    Extract = "tensor.extract" (tensor: RANKED_TENSOR, indices[*]: INDEX) => (result: ANY)
        { traits: NO_EFFECTS, relations: &[Relation::Derived("tensor", "result", element_type)],
          syntax: "$tensor `[` $indices `]` attr-dict `:` type($tensor)", names: named!("extracted"),
          verify: |m, op| verify_indices(m, op, 0), fold: fold_extract }

    /// `dest` with `scalar` at `indices`.
    Insert = "tensor.insert" (scalar: ANY, dest: RANKED_TENSOR, indices[*]: INDEX) => (result: RANKED_TENSOR)
        { traits: NO_EFFECTS, interfaces: &[&DestinationStyle],
          relations: &[Relation::Same(&["dest", "result"]), Relation::Derived("dest", "scalar", element_type)],
          syntax: "$scalar `into` $dest `[` $indices `]` attr-dict `:` type($dest)", names: named!("inserted"),
          verify: |m, op| verify_indices(m, op, 1) }

    /// For each row of `indices`, the slice of `source` that has those coordinates in the `gather_dims`.
    Gather = "tensor.gather" (source: RANKED_TENSOR, indices: COORDINATES) -> (result: RANKED_TENSOR)
        attrs(gather_dims: DenseI64ArrayAttr) flags(unique)
        { traits: NO_EFFECTS, names: named!("gather"), verify: verify_gather,
          syntax: "$source `[` $indices `]` `gather_dims` `(` $gather_dims `)` (`unique` $unique^)? attr-dict
                   `:` functional-type(operands, results)" }

    /// `dest` with the slices of `source` where a [`Gather`] would take them from.
    Scatter = "tensor.scatter" (source: RANKED_TENSOR, dest: RANKED_TENSOR, indices: COORDINATES)
        -> (result: RANKED_TENSOR) attrs(scatter_dims: DenseI64ArrayAttr) flags(unique)
        { traits: NO_EFFECTS, interfaces: &[&DestinationStyle], names: named!("scatter"), verify: verify_scatter,
          syntax: "$source `into` $dest `[` $indices `]` `scatter_dims` `(` $scatter_dims `)` (`unique` $unique^)?
                   attr-dict `:` functional-type(operands, results)" }
}

/// Checks that the operands after the tensor at `position` are one for each of its dimensions.
fn verify_indices(m: &Module, op: Op, position: usize) -> Result<()> {
    let (rank, indices) = (shape_of(m, m.operand(op, position)).len(), m.operands(op).len() - position - 1);
    ensure!(m, op, indices == rank, "needs {rank} indices for a tensor of rank {rank}, but has {indices}");
    Ok(())
}

/// Checks that `slices` holds a slice of `whole` for each row of `indices`, with or without the indexed dimensions.
fn verify_slices(m: &Module, op: Op, [whole, indices, slices]: [Value; 3], dims: &[i64]) -> Result<()> {
    let shape = shape_of(m, whole);
    let is_valid = !dims.is_empty() && dims.is_sorted() && shapes::are_distinct_dims(dims, shape.len());
    ensure!(m, op, is_valid, "needs increasing dimensions below {}", shape.len());
    let Some((_, batch)) = shape_of(m, indices).split_last().filter(|(last, _)| **last == dims.len() as i64) else {
        return Err(m.op_error(op, format!("needs indices whose last dimension has size {}", dims.len())));
    };
    let matches = |indexed: Option<i64>| {
        let slice = (0..).zip(shape).filter_map(|(dim, &size)| if dims.contains(&dim) { indexed } else { Some(size) });
        batch.iter().copied().chain(slice).eq(shape_of(m, slices).iter().copied())
    };
    let found = m.show(m.ty(slices));
    ensure!(m, op, matches(Some(1)) || matches(None), "needs one slice for each row of indices, but has '{found}'");
    verify_same_element(m, op, m.ty(whole), m.ty(slices))
}

fn verify_gather(m: &Module, op: Gather) -> Result<()> {
    verify_slices(m, op.0, [op.source(m), op.indices(m), op.result(m)], &op.gather_dims(m))
}

fn verify_scatter(m: &Module, op: Scatter) -> Result<()> {
    ensure!(m, op, op.unique(m), "needs the promise 'unique'");
    DestinationStyle::verify(m, op.0)?;
    verify_slices(m, op.0, [op.dest(m), op.indices(m), op.source(m)], &op.scatter_dims(m))
}

/// Where constant `indices` lie in the row-major order of a static shape, if they are within it.
fn constant_position(m: &Module, shape: &[i64], indices: &[Value]) -> Option<usize> {
    let step = |position: i64, (&size, &index): (&i64, &Value)| {
        let index = m.constant_int(index).filter(|index| (0..size).contains(index))?;
        position.checked_mul(size)?.checked_add(index)
    };
    shape.iter().zip(indices).try_fold(0, step).map(|position| position as usize)
}

/// An element of a dense constant as an attribute.
fn element_attr(m: &mut Module, dense: &DenseElements, position: usize) -> Option<Attr> {
    let (element, bytes) = (m.element_type(dense.ty), dense.element(position));
    match *m.type_data(element) {
        TypeData::Complex(part) => {
            let (real, imaginary) = bytes.split_at(bytes.len() / 2);
            let parts = [real, imaginary].map(|bytes| m.scalar_attr(part, little_endian(bytes)));
            Some(m.array_attr(&parts))
        }
        _ => (bytes.len() <= 16).then(|| m.scalar_attr(element, little_endian(bytes))),
    }
}

/// Folds only reads that are known to be in range, as the others have to be checked.
fn fold_extract(m: &mut Module, op: Extract) -> Option<Folded> {
    let (tensor, indices) = (op.tensor(m), op.indices(m));
    if let Some(source) = forgetful_cast_source(m, tensor) {
        m.set_operand(op, 0, source);
        return Some(Folded::InPlace);
    }
    let (maker, position) = (m.defining_op(tensor)?, constant_position(m, shape_of(m, tensor), &indices)?);
    match m.kind(maker) {
        Insert::KIND if Insert(maker).indices(m) == indices => Some(m.operand(maker, 0).into()),
        FromElements::KIND => Some(m.operand(maker, position).into()),
        Splat::KIND => Some(m.operand(maker, 0).into()),
        _ => {
            let dense = m.as_dense(m.constant(tensor)?)?.clone();
            element_attr(m, &dense, position).map(Folded::from)
        }
    }
}
