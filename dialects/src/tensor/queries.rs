//! Ops that ask about a tensor's shape.

use spirula_ir::prelude::*;

use super::*;
use crate::interfaces::{DefinedWhen, DestinationStyle};
use crate::memref;
use crate::shapes::{Mixed, Slice};

const HAS_DIMENSIONS: TypeConstraint = TypeConstraint::new("an unranked tensor, or one of rank 1 or more", |m, ty| {
    m.is_tensor(ty) && m.shape(ty).is_none_or(|shape| !shape.is_empty())
});

ops! {
    OPS;

    /// The size of one dimension.
    Dim = "tensor.dim" (source: HAS_DIMENSIONS, index: INDEX) => (result: INDEX)
        { traits: NO_EFFECTS, syntax: "attr-dict $source `,` $index `:` type($source)", names: named!("dim"),
          fold: fold_dim, interfaces: &[&DefinedWhen(memref::has_dimension)] }

    /// The number of dimensions.
    Rank = "tensor.rank" (tensor: ANY_TENSOR) => (result: INDEX)
        { traits: PURE, syntax: "$tensor attr-dict `:` type($tensor)", names: named!("rank"), fold: memref::fold_rank }
}

/// A ranked tensor that `tensor` was made from, and that has its shape at run time.
fn same_shaped_source(m: &Module, tensor: Value) -> Option<Value> {
    DestinationStyle::tied(m, tensor).or_else(|| cast_source(m, tensor))
}

/// The size of a dimension, if the type has it or the op that made the tensor was given it.
pub fn known_size(m: &Module, tensor: Value, dimension: usize) -> Option<Mixed> {
    let shape = m.shape(m.ty(tensor))?;
    if *shape.get(dimension)? != DYNAMIC {
        return Some(shape[dimension].into());
    }
    let op = m.defining_op(tensor)?;
    let sizes = match m.kind(op) {
        ExtractSlice::KIND => shapes::without(&Slice::of(m, op).sizes, &dropped_dims(m, op)),
        ExpandShape::KIND => ExpandShape(op).mixed_output_shape(m),
        _ => shapes::mixed(shape, DynamicSizes::of(m, op)?),
    };
    // An allocation that copies a tensor is given no sizes.
    sizes.get(dimension).copied().filter(|_| sizes.len() == shape.len())
}

fn fold_dim(m: &mut Module, op: Dim) -> Option<Folded> {
    let dimension = usize::try_from(m.constant_int(op.index(m))?).ok()?;
    match known_size(m, op.source(m), dimension) {
        Some(Mixed::Static(size)) => Some(m.int_attr(Type::INDEX, size).into()),
        Some(Mixed::Dynamic(size)) => Some(size.into()),
        None => {
            let source = same_shaped_source(m, op.source(m)).filter(|&it| dimension < shape_of(m, it).len())?;
            m.set_operand(op, 0, source);
            Some(Folded::InPlace)
        }
    }
}
