//! Taking vectors apart and putting them together, in terms of ops that splitting removes.

use spirula_dialects::vector::{self, VectorBuild, shape_of};
use spirula_ir::prelude::*;

/// The type with a value's element type and this shape; a scalar for the empty shape.
pub(super) fn shaped_like(m: &mut Module, value: Value, shape: &[i64]) -> Type {
    let element = m.element_type(m.ty(value));
    if shape.is_empty() { element } else { m.vector_type(shape, element) }
}

/// The type with a value's shape and this element type.
pub(crate) fn with_lanes(m: &mut Module, value: Value, element: Type) -> Type {
    m.with_element_type(m.ty(value), element)
}

/// Every lane of a vector, in row-major order.
pub(crate) fn lanes_of(b: &mut Builder, source: Value) -> Values {
    vector::positions(&shape_of(b, source)).map(|position| b.extract(source, &position)).collect()
}

/// The vector of type `ty` that holds the lanes of `parts`, one part after the other. The parts are
/// scalars, or vectors of one type.
pub(super) fn stack(b: &mut Builder, parts: &[Value], ty: Type) -> Value {
    if b.as_vector(b.ty(parts[0])).is_none() {
        return b.from_elements(parts, ty);
    }
    let joined = if let [only] = parts { *only } else { join(b, parts) };
    with_type(b, joined, ty)
}

/// Stacks by halves. A chain of inserts would make as many whole vectors as there are parts.
fn join(b: &mut Builder, parts: &[Value]) -> Value {
    if let [only] = *parts {
        let mut shape = shape_of(b, only);
        shape.insert(0, 1);
        return b.reshape(only, &shape);
    }
    let (front, back) = parts.split_at(parts.len() / 2);
    let (front, back) = (join(b, front), join(b, back));
    b.shuffle(front, back, &(0..parts.len() as i64).collect::<Ints>())
}

/// The same lanes as a value of type `ty`, which may be a scalar or have rank 0.
pub(super) fn with_type(b: &mut Builder, value: Value, ty: Type) -> Value {
    let shape = Shape::from_slice(b.shape(ty).unwrap_or(&[]));
    let reshaped = b.reshape(value, &shape);
    b.broadcast(reshaped, ty)
}

/// Orders the dimensions of a vector by a key that each has.
pub(super) fn sort_dims<K: Ord>(b: &mut Builder, source: Value, key: impl Fn(usize) -> K) -> Value {
    let mut permutation: Ints = (0..shape_of(b, source).len() as i64).collect();
    permutation.sort_by_key(|&dim| key(dim as usize));
    b.transpose(source, &permutation)
}

/// Stretches `source` to `shape`. Its dimensions are, in order, those for which `has` holds.
pub(super) fn stretch(b: &mut Builder, source: Value, shape: &[i64], has: impl Fn(usize) -> bool) -> Value {
    let sizes = shape.iter().enumerate().skip_while(|&(dim, _)| !has(dim));
    let padded: Shape = sizes.map(|(dim, &size)| if has(dim) { size } else { 1 }).collect();
    let (padded, ty) = (b.reshape(source, &padded), shaped_like(b, source, shape));
    b.broadcast(padded, ty)
}
