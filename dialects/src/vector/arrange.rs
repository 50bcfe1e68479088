//! Ops that repeat, reorder or reinterpret a whole vector.

use spirula_ir::prelude::*;

use super::shape::*;
use super::{POISON_INDEX, fold};
use crate::arith::declared_names;

ops! {
    OPS;

    /// Repeats a scalar or a vector along new leading dimensions, and along those of size 1.
    Broadcast = "vector.broadcast" (source: ANY) -> (vector: ANY_VECTOR)
        { traits: PURE, syntax: "$source attr-dict `:` type($source) `to` type($vector)",
          verify: verify_broadcast, fold: fold::broadcast }

    /// Picks lanes, or rows of the leading dimension, from two vectors laid end to end.
    Shuffle = "vector.shuffle" (v1: FIXED_VECTOR, v2: FIXED_VECTOR) => (vector: VECTOR) attrs(mask: DenseI64ArrayAttr)
        { traits: PURE, infer: infer_shuffle, syntax: "operands $mask attr-dict `:` type(operands)",
          verify: verify_shuffle, fold: fold::rearrangement, canonicalize: fold::make_broadcast }

    /// Alternates the lanes of two vectors along the last dimension.
    Interleave = "vector.interleave" (lhs: ANY_VECTOR, rhs: ANY_VECTOR) => (result: VECTOR)
        { traits: PURE | SAME_OPERAND_TYPES, relations: &[Relation::Derived("lhs", "result", doubled)],
          syntax: "$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)" }

    /// The even lanes and the odd lanes of the last dimension.
    Deinterleave = "vector.deinterleave" (source: VECTOR) => (res1: VECTOR, res2: VECTOR)
        { traits: PURE, relations: &[Relation::Derived("source", "res1", halved), Relation::Same(&["res1", "res2"])],
          syntax: "$source attr-dict `:` type($source) `->` type($res1)", names: declared_names }

    /// Reorders the dimensions: the result's n-th is the operand's `permutation[n]`.
    Transpose = "vector.transpose" (vector: ANY_VECTOR) -> (result: ANY_VECTOR) attrs(permutation: DenseI64ArrayAttr)
        { traits: PURE, syntax: "$vector `,` $permutation attr-dict `:` type($vector) `to` type($result)",
          verify: verify_transpose, fold: fold::transpose, canonicalize: fold::make_broadcast }

    /// The same lanes in the same row-major order, in another shape.
    ShapeCast = "vector.shape_cast" (source: ANY_VECTOR) -> (result: ANY_VECTOR)
        { traits: PURE, syntax: "$source attr-dict `:` type($source) `to` type($result)",
          verify: verify_shape_cast, fold: fold::shape_cast, canonicalize: fold::make_broadcast }

    /// The bits of each row, read as lanes of another type. Lower lanes hold lower bits.
    BitCast = "vector.bitcast" (source: ANY_VECTOR) -> (result: ANY_VECTOR)
        { traits: PURE, syntax: "$source attr-dict `:` type($source) `to` type($result)",
          verify: verify_bitcast, fold: fold::bitcast }
}

fn verify_broadcast(m: &Module, op: Broadcast) -> Result<()> {
    let (source, result) = (op.source(m), op.vector(m));
    same_elements(m, op, &[source, result])?;
    let is_lane = m.ty(source) == element_of(m, result);
    ensure!(m, op, is_lane || is_vector(m, source), "takes a scalar or a vector, not {}", m.show(m.ty(source)));
    let stretches = can_stretch(&dims(m, source), &dims(m, result));
    ensure!(m, op, stretches, "cannot stretch {} to {}", m.show(m.ty(source)), m.show(m.ty(result)));
    Ok(())
}

fn infer_shuffle(m: &mut Module, op: Shuffle) -> Result<Types> {
    let (first, count) = (op.v1(m), op.mask(m).len() as i64);
    ensure!(m, op, count > 0, "needs at least one entry in its mask");
    let shape: Shape = std::iter::once(count).chain(shape_of(m, first).into_iter().skip(1)).collect();
    let element = element_of(m, first);
    Ok(Types::from_elem(m.vector_type(&shape, element), 1))
}

fn verify_shuffle(m: &Module, op: Shuffle) -> Result<()> {
    same_elements(m, op, &[op.v1(m), op.v2(m)])?;
    let (first, second) = (shape_of(m, op.v1(m)), shape_of(m, op.v2(m)));
    ensure!(m, op, first.get(1..) == second.get(1..), "needs operands that differ in their leading dimension at most");
    let rows = first.first().unwrap_or(&1).saturating_add(*second.first().unwrap_or(&1));
    for entry in op.mask(m) {
        ensure!(m, op, (POISON_INDEX..rows).contains(&entry), "has mask entry {entry}, but only {rows} to pick from");
    }
    Ok(())
}

fn doubled(m: &mut Module, ty: Type) -> Option<Type> {
    let (element, mut dims) = (m.as_vector(ty)?.element, type_dims(m, ty));
    let last = dims.pop().unwrap_or(Dim::ONE);
    dims.push(Dim { size: last.size.checked_mul(2)?, ..last });
    Some(vector_of(m, &dims, element))
}

fn halved(m: &mut Module, ty: Type) -> Option<Type> {
    let (element, mut dims) = (m.element_type(ty), type_dims(m, ty));
    dims.last_mut().filter(|dim| dim.size % 2 == 0)?.size /= 2;
    Some(vector_of(m, &dims, element))
}

fn verify_transpose(m: &mut Module, op: Transpose) -> Result<()> {
    let (source, permutation) = (dims(m, op.vector(m)), op.permutation(m));
    let mut sorted = permutation.clone();
    sorted.sort_unstable();
    let is_permutation = sorted.into_iter().eq(0..source.len() as i64);
    ensure!(m, op, is_permutation, "must list each of its operand's {} dimensions once", source.len());
    let turned: Dims = permutation.iter().map(|&dim| source[dim as usize]).collect();
    let expected = vector_of(m, &turned, element_of(m, op.vector(m)));
    expect_type(m, op, "result", op.result(m), expected)
}

fn verify_shape_cast(m: &Module, op: ShapeCast) -> Result<()> {
    let values = [op.source(m), op.result(m)];
    same_elements(m, op, &values)?;
    let [from, to] = values.map(|value| lane_count(m, m.ty(value)));
    ensure!(m, op, from == to, "cannot turn {from} lanes into {to}");
    let [from, to] = values.map(|value| dims(m, value).iter().filter(|dim| dim.is_scalable).count());
    ensure!(m, op, from == to, "cannot turn {from} scalable dimensions into {to}");
    Ok(())
}

fn verify_bitcast(m: &Module, op: BitCast) -> Result<()> {
    let [(from_rows, from_bits), (to_rows, to_bits)] = [op.source(m), op.result(m)].map(|value| {
        let mut rows = shape_of(m, value);
        let lanes = rows.pop();
        let width = m.bit_width(element_of(m, value)).unwrap_or(0);
        ((rows, lanes.is_some()), i128::from(lanes.unwrap_or(1)) * i128::from(width))
    });
    ensure!(m, op, from_rows == to_rows, "may change only the size of the last dimension");
    ensure!(m, op, from_bits == to_bits, "cannot turn rows of {from_bits} bits into rows of {to_bits}");
    Ok(())
}
