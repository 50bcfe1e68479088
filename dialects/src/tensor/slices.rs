//! Ops that take or replace a part of a tensor, given by offsets, sizes and strides.

use smallvec::SmallVec;
use spirula_ir::prelude::*;

use super::*;
use crate::interfaces::DestinationStyle;
use crate::shapes::{DYNAMIC_INDEX_LIST, Slice};

const INSERTION: &str = "$source `into` $dest `` custom<DynamicIndexList>($offsets, $static_offsets)
    custom<DynamicIndexList>($sizes, $static_sizes) custom<DynamicIndexList>($strides, $static_strides)
    attr-dict `:` type($source) `into` type($dest)";

ops! {
    OPS;

    /// A part of a tensor. Its result may leave out dimensions of size 1.
    ExtractSlice = "tensor.extract_slice" (source: RANKED_TENSOR, offsets[*]: INDEX, sizes[*]: INDEX, strides[*]: INDEX)
        -> (result: RANKED_TENSOR)
        attrs(static_offsets: DenseI64ArrayAttr, static_sizes: DenseI64ArrayAttr, static_strides: DenseI64ArrayAttr)
        { traits: NO_EFFECTS, directives: &[DYNAMIC_INDEX_LIST], names: named!("extracted_slice"), verify: verify,
          syntax: "$source `` custom<DynamicIndexList>($offsets, $static_offsets)
                   custom<DynamicIndexList>($sizes, $static_sizes) custom<DynamicIndexList>($strides, $static_strides)
                   attr-dict `:` type($source) `to` type($result)",
          fold: fold_extract, canonicalize: simplify_extract }

    /// `dest` with `source` in place of a part. The source may leave out dimensions of size 1.
    InsertSlice = "tensor.insert_slice"
        (source: RANKED_TENSOR, dest: RANKED_TENSOR, offsets[*]: INDEX, sizes[*]: INDEX, strides[*]: INDEX)
        => (result: RANKED_TENSOR)
        attrs(static_offsets: DenseI64ArrayAttr, static_sizes: DenseI64ArrayAttr, static_strides: DenseI64ArrayAttr)
        { traits: NO_EFFECTS, relations: &[Relation::Same(&["dest", "result"])], interfaces: &[&DestinationStyle],
          directives: &[DYNAMIC_INDEX_LIST], syntax: INSERTION, names: named!("inserted_slice"), verify: verify,
          fold: fold_insert, canonicalize: simplify_insert }

    /// What one run of an `scf.forall`'s body puts into a shared output; see [`InsertSlice`].
    ParallelInsertSlice = "tensor.parallel_insert_slice"
        (source: RANKED_TENSOR, dest: RANKED_TENSOR, offsets[*]: INDEX, sizes[*]: INDEX, strides[*]: INDEX)
        attrs(static_offsets: DenseI64ArrayAttr, static_sizes: DenseI64ArrayAttr, static_strides: DenseI64ArrayAttr)
        { parents: &["scf.forall.in_parallel"], directives: &[DYNAMIC_INDEX_LIST], syntax: INSERTION, verify: verify }
}

/// The part and the whole of any of the three ops.
fn part_and_whole(m: &Module, op: Op) -> (Value, Value) {
    if m.is::<ExtractSlice>(op) { (m.result(op, 0), m.operand(op, 0)) } else { (m.operand(op, 0), m.operand(op, 1)) }
}

/// Pairs the part's dimensions with the slice's, from the last on.
fn match_dims(m: &Module, op: Op) -> Option<SmallVec<[bool; 4]>> {
    let mut kept = shape_of(m, part_and_whole(m, op).0).iter().copied().rev().peekable();
    let is_dropped =
        |size: i64| if kept.next_if_eq(&size).is_some() { Some(false) } else { (size == 1).then_some(true) };
    let mut dropped: SmallVec<_> =
        shapes::static_list(m, op, 1).into_iter().rev().map(is_dropped).collect::<Option<_>>()?;
    dropped.reverse();
    kept.next().is_none().then_some(dropped)
}

/// For each dimension of the whole, whether the part leaves it out. It serves all three ops.
pub fn dropped_dims(m: &Module, op: Op) -> SmallVec<[bool; 4]> {
    match_dims(m, op).expect("the op is verified")
}

fn verify(m: &mut Module, op: Op) -> Result<()> {
    let (part, whole) = part_and_whole(m, op);
    Slice::verify(m, op, [shape_of(m, whole).len(); 3])?;
    verify_same_element(m, op, m.ty(part), m.ty(whole))?;
    if match_dims(m, op).is_none() {
        let expected = with_shape(m, m.ty(whole), &shapes::static_list(m, op, 1));
        let (expected, found) = (m.show(expected), m.show(m.ty(part)));
        let message = format!("needs a slice of '{expected}', or that without dimensions of size 1, but has '{found}'");
        return Err(m.op_error(op, message));
    }
    Slice::of(m, op).verify_within(m, op, m.ty(whole))
}

/// Whether an op's slice is all of the whole, in the same type.
fn covers_whole(m: &Module, op: Op) -> bool {
    let ((part, whole), slice) = (part_and_whole(m, op), Slice::of(m, op));
    let covers = |dim: usize| {
        let (first, step) = (slice.offsets[dim].known(m), slice.strides[dim].known(m));
        (first, step) == (Some(0), Some(1)) && Some(slice.sizes[dim]) == known_size(m, whole, dim)
    };
    m.ty(part) == m.ty(whole) && (0..slice.sizes.len()).all(covers)
}

/// The op of type `T` that made `tensor`, if it has the slice of `op` and a part of the same type.
fn same_slice<T: OpView>(m: &Module, op: Op, tensor: Value) -> Option<T> {
    let other = m.defined_by::<T>(tensor)?;
    let [a, b] = [op, other.into()].map(|op| (m.ty(part_and_whole(m, op).0), Slice::of(m, op)));
    (a == b).then_some(other)
}

fn fold_extract(m: &mut Module, op: ExtractSlice) -> Option<Folded> {
    let source = op.source(m);
    if covers_whole(m, op.0) {
        return Some(source.into());
    }
    if let Some(insertion) = same_slice::<InsertSlice>(m, op.0, source) {
        return Some(insertion.source(m).into());
    }
    // With no values in its lists, the verifier has checked that the slice is within the constant.
    (m.operands(op).len() == 1).then(|| resized_splat(m, source, m.ty(op.result(m))))?.map(Folded::from)
}

fn fold_insert(m: &mut Module, op: InsertSlice) -> Option<Folded> {
    let (source, dest) = (op.source(m), op.dest(m));
    if covers_whole(m, op.0) {
        return Some(source.into());
    }
    let puts_back = same_slice::<ExtractSlice>(m, op.0, source).is_some_and(|it| it.source(m) == dest);
    if puts_back || op.static_sizes(m).contains(&0) {
        return Some(dest.into());
    }
    let overwritten = same_slice::<InsertSlice>(m, op.0, dest)?;
    m.set_operand(op, 1, overwritten.dest(m));
    Some(Folded::InPlace)
}

/// The op's slice with its constants as numbers, and its whole without a cast, if that is news and the op stays valid.
fn better_known(m: &Module, op: Op) -> Option<(Slice, Value)> {
    let (written, written_whole) = (Slice::of(m, op), part_and_whole(m, op).1);
    let (slice, whole) = (written.with_constants(m), forgetful_cast_source(m, written_whole).unwrap_or(written_whole));
    let is_news = slice != written || whole != written_whole;
    (is_news && slice.first_overrun(shape_of(m, whole)).is_none()).then_some((slice, whole))
}

fn simplify_extract(b: &mut Builder, op: ExtractSlice) -> bool {
    let Some((slice, source)) = better_known(b, op.0) else { return false };
    let part = b.extract_slice(source, &slice, &dropped_dims(b, op.0));
    replace_through_cast(b, op, part)
}

fn simplify_insert(b: &mut Builder, op: InsertSlice) -> bool {
    let Some((slice, dest)) = better_known(b, op.0) else { return false };
    let (shape, like) = (shapes::without(&shapes::unmix(&slice.sizes).0, &dropped_dims(b, op.0)), b.ty(op.source(b)));
    let ty = with_shape(b, like, &shape);
    let part = b.tensor_cast(op.source(b), ty);
    let inserted = b.insert_slice(part, dest, &slice);
    replace_through_cast(b, op, inserted)
}
