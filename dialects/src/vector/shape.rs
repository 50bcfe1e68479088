//! Shapes of vectors, and the type constraints and checks that the dialect's ops share.

use spirula_ir::prelude::*;

/// One dimension of a vector.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Dim {
    pub size: i64,
    pub is_scalable: bool,
}

impl Dim {
    pub const ONE: Dim = Dim { size: 1, is_scalable: false };
}

pub(super) type Dims = smallvec::SmallVec<[Dim; 4]>;

pub(super) const FIXED_VECTOR: TypeConstraint =
    TypeConstraint::new("a vector of fixed length", |m, ty| m.as_vector(ty).is_some_and(|it| it.scalable == 0));
pub(super) const MASK: TypeConstraint =
    TypeConstraint::new("a vector of i1 of rank 1 or more", |m, ty| (VECTOR.accepts)(m, ty) && holds_bools(m, ty));
pub(super) const ANY_MASK: TypeConstraint = TypeConstraint::new("a vector of i1", holds_bools);

fn holds_bools(m: &Module, ty: Type) -> bool {
    m.as_vector(ty).is_some_and(|vector| vector.element == Type::I1)
}

/// The shape of a value; empty for a scalar.
pub fn shape_of(m: &Module, value: Value) -> Shape {
    Shape::from_slice(m.shape(m.ty(value)).unwrap_or(&[]))
}

/// The number of lanes of a vector type; any other type has one.
pub fn lane_count(m: &Module, ty: Type) -> usize {
    m.as_vector(ty).map_or(1, |vector| vector.lanes() as usize)
}

/// The position of the lane that has this number in row-major order.
pub(super) fn position_of(mut lane: i64, shape: &[i64]) -> Ints {
    let mut position = Ints::from_elem(0, shape.len());
    for (at, &size) in position.iter_mut().zip(shape).rev() {
        (*at, lane) = (lane % size, lane / size);
    }
    position
}

/// Every position in a shape, in row-major order. The empty shape has one.
pub fn positions(shape: &[i64]) -> impl Iterator<Item = Ints> {
    (0..shape.iter().product()).map(|lane| position_of(lane, shape))
}

/// The dimensions of a vector type; none for another type.
pub(super) fn type_dims(m: &Module, ty: Type) -> Dims {
    let Some(vector) = m.as_vector(ty) else { return Dims::new() };
    vector.shape.iter().enumerate().map(|(dim, &size)| Dim { size, is_scalable: vector.is_scalable_dim(dim) }).collect()
}

pub(super) fn dims(m: &Module, value: Value) -> Dims {
    type_dims(m, m.ty(value))
}

pub(super) fn vector_of(m: &mut Module, dims: &[Dim], element: Type) -> Type {
    let scalable = dims.iter().rev().fold(0, |bits, dim| bits << 1 | u64::from(dim.is_scalable));
    m.intern_type(TypeData::Vector(VectorType { shape: dims.iter().map(|dim| dim.size).collect(), scalable, element }))
}

/// As [`vector_of`], but the element itself if there are no dimensions.
pub(super) fn vector_or_scalar(m: &mut Module, dims: &[Dim], element: Type) -> Type {
    if dims.is_empty() { element } else { vector_of(m, dims, element) }
}

/// Whether a broadcast can turn the dimensions `from` into `to`.
pub(super) fn can_stretch(from: &[Dim], to: &[Dim]) -> bool {
    from.len() <= to.len() && from.iter().rev().zip(to.iter().rev()).all(|(from, to)| from == to || *from == Dim::ONE)
}

pub(super) fn element_of(m: &Module, value: Value) -> Type {
    m.element_type(m.ty(value))
}

pub(super) fn is_vector(m: &Module, value: Value) -> bool {
    m.as_vector(m.ty(value)).is_some()
}

/// Checks that each of `values` has the element type of the first.
pub(super) fn same_elements(m: &Module, op: impl Into<Op>, values: &[Value]) -> Result<()> {
    let element = element_of(m, values[0]);
    match values.iter().find(|&&value| element_of(m, value) != element) {
        None => Ok(()),
        Some(&other) => {
            let (first, second) = (m.show(element), m.show(element_of(m, other)));
            Err(m.op_error(op, format!("needs one element type, but has both {first} and {second}")))
        }
    }
}

/// Checks that a value, which messages call `role`, has a type.
pub(super) fn expect_type(m: &Module, op: impl Into<Op>, role: &str, value: Value, expected: Type) -> Result<()> {
    ensure!(
        m,
        op,
        m.ty(value) == expected,
        "expects its {role} to be {}, not {}",
        m.show(expected),
        m.show(m.ty(value))
    );
    Ok(())
}
