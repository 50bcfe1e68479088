//! The `tensor` dialect: arrays that are values, so that an op makes a new one where it would change a memref.
//!
//! An op that can fail on its indices or sizes is not `PURE`, so no pass runs it where the program would not.

mod access;
mod build;
mod casts;
mod creation;
mod queries;
mod reshapes;
mod slices;

use spirula_ir::prelude::*;

pub use self::access::*;
pub use self::build::TensorBuild;
pub use self::casts::*;
pub use self::creation::*;
pub use self::queries::*;
pub use self::reshapes::*;
pub use self::slices::*;
use crate::memref::{named, verify_same_element};
use crate::shapes::{self, shape_of};

/// The `tensor` dialect.
pub static DIALECT: Dialect = Dialect {
    ops: &[access::OPS, casts::OPS, creation::OPS, queries::OPS, reshapes::OPS, slices::OPS],
    constant: Some(crate::complex::materialize),
    ..Dialect::new("tensor")
};

/// Accepts a ranked or unranked tensor.
pub const ANY_TENSOR: TypeConstraint = TypeConstraint::new("a ranked or unranked tensor", Module::is_tensor);

/// Accepts a ranked tensor.
pub const RANKED_TENSOR: TypeConstraint =
    TypeConstraint::new("a ranked tensor", |m, ty| matches!(m.type_data(ty), TypeData::Tensor(_)));

/// Accepts a ranked tensor or memref.
pub const TENSOR_OR_MEMREF: TypeConstraint = TypeConstraint::new("a ranked memref or tensor", |m, ty| {
    matches!(m.type_data(ty), TypeData::Tensor(_) | TypeData::MemRef(_))
});

fn element_type(m: &mut Module, ty: Type) -> Option<Type> {
    Some(m.element_type(ty))
}

/// The ranked tensor type of this shape, with the element type and encoding of `like`.
pub fn with_shape(m: &mut Module, like: Type, shape: &[i64]) -> Type {
    let encoding = if let TypeData::Tensor(tensor) = m.type_data(like) { tensor.encoding } else { None };
    m.intern_type(TypeData::Tensor(TensorType { shape: shape.into(), element: m.element_type(like), encoding }))
}

/// Replaces an op with a tensor whose type may know more than its result's, behind a cast.
pub(crate) fn replace_through_cast(b: &mut Builder, op: impl Into<Op>, tensor: Value) -> bool {
    let op = op.into();
    let cast = b.tensor_cast(tensor, b.ty(b.result(op, 0)));
    b.replace(op, &[cast]);
    true
}

/// The constant that `tensor` is, if all its elements are equal, with the static type `ty` instead.
pub(crate) fn resized_splat(m: &mut Module, tensor: Value, ty: Type) -> Option<Attr> {
    let element = m.as_dense(m.constant(tensor)?).filter(|dense| dense.is_splat())?.bytes().to_vec();
    m.element_count(ty).filter(|&count| count > 0).map(|_| m.dense_from_bytes(ty, element))
}
