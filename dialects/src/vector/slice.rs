//! Ops on a box of lanes within a vector.

use spirula_ir::prelude::*;

use super::fold;
use super::shape::*;

ops! {
    OPS;

    /// The box of `sizes` at `offsets`. Dimensions that they leave out are kept whole.
    ExtractStridedSlice = "vector.extract_strided_slice" (source: VECTOR) -> (result: VECTOR)
        attrs(offsets: ArrayOf<I64Attr>, sizes: ArrayOf<I64Attr>, strides: ArrayOf<I64Attr>)
        { traits: PURE, syntax: "$source attr-dict `:` type($source) `to` type($result)",
          verify: verify_extract, fold: fold::rearrangement, canonicalize: fold::make_broadcast }

    /// A vector with the box at `offsets` replaced.
    InsertStridedSlice = "vector.insert_strided_slice" (value_to_store: VECTOR, dest: VECTOR) => (result: VECTOR)
        attrs(offsets: ArrayOf<I64Attr>, strides: ArrayOf<I64Attr>)
        { traits: PURE, relations: &[Relation::Same(&["dest", "result"])],
          syntax: "$value_to_store `,` $dest attr-dict `:` type($value_to_store) `into` type($dest)",
          verify: verify_insert, fold: fold::rearrangement, canonicalize: fold::make_broadcast }

    /// The lanes of a scalable vector from `pos` on.
    ScalableExtract = "vector.scalable.extract" (source: SCALABLE_ROW) -> (result: ROW) attrs(pos: I64Attr)
        { traits: PURE, syntax: "$source `[` $pos `]` attr-dict `:` type($result) `from` type($source)",
          verify: verify_scalable_extract }

    /// A scalable vector with the lanes from `pos` on replaced.
    ScalableInsert = "vector.scalable.insert" (value_to_store: ROW, dest: SCALABLE_ROW) => (result: SCALABLE_ROW)
        attrs(pos: I64Attr)
        { traits: PURE, relations: &[Relation::Same(&["dest", "result"])], verify: verify_scalable_insert,
          syntax: "$value_to_store `,` $dest `[` $pos `]` attr-dict `:` type($value_to_store) `into` type($dest)" }
}

const ROW: TypeConstraint = TypeConstraint::new("a vector of rank 1", |m, ty| type_dims(m, ty).len() == 1);
const SCALABLE_ROW: TypeConstraint = TypeConstraint::new("a scalable vector of rank 1", |m, ty| {
    matches!(*type_dims(m, ty), [Dim { is_scalable: true, .. }])
});

/// Checks that a box of `sizes` at `offsets` lies within the leading dimensions of `whole`.
fn verify_box(m: &Module, op: Op, whole: &[Dim], offsets: &[i64], sizes: &[i64], strides: &[i64]) -> Result<()> {
    ensure!(m, op, strides.iter().all(|&stride| stride == 1), "takes only strides of 1");
    for ((&Dim { size: limit, is_scalable }, &offset), &size) in whole.iter().zip(offsets).zip(sizes) {
        let fits = offset >= 0 && size > 0 && size <= limit - offset;
        ensure!(m, op, fits, "has a slice of size {size} at offset {offset} in a dimension of size {limit}");
        ensure!(m, op, !is_scalable || size == limit, "must keep each scalable dimension whole");
    }
    Ok(())
}

fn verify_extract(m: &mut Module, op: ExtractStridedSlice) -> Result<()> {
    let (mut dims, offsets, sizes, strides) = (dims(m, op.source(m)), op.offsets(m), op.sizes(m), op.strides(m));
    let count = offsets.len();
    ensure!(m, op, sizes.len() == count && strides.len() == count, "needs as many sizes and strides as offsets");
    ensure!(m, op, count <= dims.len(), "has {count} offsets for a vector of rank {}", dims.len());
    verify_box(m, op.0, &dims, &offsets, &sizes, &strides)?;
    dims.iter_mut().zip(sizes).for_each(|(dim, size)| dim.size = size);
    let expected = vector_of(m, &dims, element_of(m, op.source(m)));
    expect_type(m, op, "result", op.result(m), expected)
}

fn verify_insert(m: &Module, op: InsertStridedSlice) -> Result<()> {
    same_elements(m, op, &[op.value_to_store(m), op.dest(m)])?;
    let (slice, whole, offsets) = (dims(m, op.value_to_store(m)), dims(m, op.dest(m)), op.offsets(m));
    ensure!(m, op, offsets.len() == whole.len(), "needs an offset for each dimension of its destination");
    ensure!(m, op, op.strides(m).len() == slice.len(), "needs a stride for each dimension of the inserted value");
    ensure!(
        m,
        op,
        slice.len() <= whole.len(),
        "cannot insert a vector of rank {} into rank {}",
        slice.len(),
        whole.len()
    );
    let leading = whole.len() - slice.len();
    let fixed: Dims = whole[..leading].iter().map(|&dim| Dim { is_scalable: false, ..dim }).collect();
    verify_box(m, op.0, &fixed, &offsets, &Ints::from_elem(1, leading), &[])?;
    let agree = slice.iter().zip(&whole[leading..]).all(|(part, whole)| part.is_scalable == whole.is_scalable);
    ensure!(m, op, agree, "needs the same dimensions to be scalable in both operands");
    verify_box(m, op.0, &whole[leading..], &offsets[leading..], &shape_of(m, op.value_to_store(m)), &op.strides(m))
}

fn verify_scalable(m: &Module, op: Op, part: Value, whole: Value, position: i64) -> Result<()> {
    same_elements(m, op, &[part, whole])?;
    let length = shape_of(m, part)[0];
    ensure!(m, op, (position as u64).is_multiple_of(length as u64), "needs a position that is a multiple of {length}");
    Ok(())
}

fn verify_scalable_extract(m: &Module, op: ScalableExtract) -> Result<()> {
    verify_scalable(m, op.0, op.result(m), op.source(m), op.pos(m))
}

fn verify_scalable_insert(m: &Module, op: ScalableInsert) -> Result<()> {
    verify_scalable(m, op.0, op.value_to_store(m), op.dest(m), op.pos(m))
}
