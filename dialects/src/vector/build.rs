//! Short ways to build the dialect's ops.

use spirula_ir::prelude::*;

use super::shape::{element_of, is_vector, vector_or_scalar};
use super::*;
use crate::arith::ArithBuild;

/// Builds `vector` ops. Each method returns the op's result, and builds nothing if an operand is
/// that result already.
#[allow(clippy::wrong_self_convention, reason = "the methods are named after their ops")]
pub trait VectorBuild {
    /// `source` repeated to fill the type `ty`, which may be its own.
    fn broadcast(&mut self, source: Value, ty: Type) -> Value;
    /// The `vector<lanes x index>` of 0, 1, 2 and so on.
    fn step(&mut self, lanes: i64) -> Value;
    /// The lane or sub-vector at a position. With no position, a scalar or a vector of rank 1 or
    /// more is returned as it is.
    fn extract(&mut self, source: Value, position: &[i64]) -> Value;
    /// The lane of a 1-D vector whose number is known at run time.
    fn extract_at(&mut self, source: Value, lane: Value) -> Value;
    /// `dest` with `value` at a position.
    fn insert_into(&mut self, value: Value, dest: Value, position: &[i64]) -> Value;
    /// A 1-D vector with `value` in a lane whose number is known at run time.
    fn insert_at(&mut self, value: Value, dest: Value, lane: Value) -> Value;
    /// The vector of type `ty` with these lanes.
    fn from_elements(&mut self, elements: &[Value], ty: Type) -> Value;
    /// The lanes of `first` and then `second` that `mask` picks.
    fn shuffle(&mut self, first: Value, second: Value, mask: &[i64]) -> Value;
    /// The vector whose n-th dimension is the source's `permutation[n]`.
    fn transpose(&mut self, source: Value, permutation: &[i64]) -> Value;
    /// The same lanes in another shape. The empty shape gives a scalar, and the source may be one.
    fn reshape(&mut self, source: Value, shape: &[i64]) -> Value;
    /// The same bits as a vector of another type.
    fn vector_bitcast(&mut self, source: Value, ty: Type) -> Value;
    /// `acc`, if given, combined with each lane of a 1-D vector in order.
    fn reduction(&mut self, kind: CombiningKind, source: Value, acc: Option<Value>) -> Value;
    /// Two scalars or vectors combined lane by lane. The kind must apply to their type.
    fn combine_lanes(&mut self, kind: CombiningKind, x: Value, y: Value) -> Value;
    /// `x * y + z` of vectors, rounded once.
    fn vector_fma(&mut self, x: Value, y: Value, z: Value) -> Value;
    /// The vector of type `ty` that starts at `base[indices]`.
    fn vector_load(&mut self, ty: Type, base: Value, indices: &[Value]) -> Value;
    /// Writes a vector from `base[indices]` on.
    fn vector_store(&mut self, value: Value, base: Value, indices: &[Value]);
    /// `pass_thru`, with the lanes that `mask` sets read from `base[indices]` on.
    fn masked_load(&mut self, base: Value, indices: &[Value], mask: Value, pass_thru: Value) -> Value;
    /// Writes the lanes that `mask` sets, from `base[indices]` on.
    fn masked_store(&mut self, value: Value, base: Value, indices: &[Value], mask: Value);
    /// `pass_thru`, with the lanes that `mask` sets read at `distances` from `base[start]`.
    fn gather(&mut self, base: Value, start: &[Value], distances: Value, mask: Value, pass_thru: Value) -> Value;
    /// Writes the lanes that `mask` sets at `distances` from `base[start]`.
    fn scatter(&mut self, value: Value, base: Value, start: &[Value], distances: Value, mask: Value);
    /// Prints a value on a line of its own.
    fn print(&mut self, value: Value);
    /// Prints a value, if given, and then punctuation.
    fn print_with(&mut self, value: Option<Value>, punctuation: Punctuation);
}

impl VectorBuild for Builder<'_> {
    fn broadcast(&mut self, source: Value, ty: Type) -> Value {
        if self.ty(source) == ty { source } else { self.create_value(Broadcast::DEF, &[source], ty) }
    }

    fn step(&mut self, lanes: i64) -> Value {
        let ty = self.vector_type(&[lanes], Type::INDEX);
        self.create_value(Step::DEF, &[], ty)
    }

    fn extract(&mut self, source: Value, position: &[i64]) -> Value {
        let element = element_of(self, source);
        let inner = shape::dims(self, source);
        let ty = vector_or_scalar(self, &inner[position.len()..], element);
        if ty == self.ty(source) { source } else { Extract::build(self, source, &[], position.into(), ty).result(self) }
    }

    fn extract_at(&mut self, source: Value, lane: Value) -> Value {
        let element = element_of(self, source);
        Extract::build(self, source, &[lane], Ints::from_elem(DYNAMIC, 1), element).result(self)
    }

    fn insert_into(&mut self, value: Value, dest: Value, position: &[i64]) -> Value {
        if self.ty(value) == self.ty(dest) {
            value
        } else {
            Insert::build(self, value, dest, &[], position.into()).result(self)
        }
    }

    fn insert_at(&mut self, value: Value, dest: Value, lane: Value) -> Value {
        Insert::build(self, value, dest, &[lane], Ints::from_elem(DYNAMIC, 1)).result(self)
    }

    fn from_elements(&mut self, elements: &[Value], ty: Type) -> Value {
        self.create_value(FromElements::DEF, elements, ty)
    }

    fn shuffle(&mut self, first: Value, second: Value, mask: &[i64]) -> Value {
        Shuffle::build(self, first, second, mask.into()).vector(self)
    }

    fn transpose(&mut self, source: Value, permutation: &[i64]) -> Value {
        if permutation.is_sorted() {
            return source;
        }
        let (shape, element) = (shape_of(self, source), element_of(self, source));
        let ty = self.vector_type(&permutation.iter().map(|&dim| shape[dim as usize]).collect::<Shape>(), element);
        Transpose::build(self, source, permutation.into(), ty).result(self)
    }

    fn reshape(&mut self, source: Value, shape: &[i64]) -> Value {
        if shape.is_empty() {
            return self.extract(source, &Ints::from_elem(0, shape_of(self, source).len()));
        }
        let element = element_of(self, source);
        let ty = self.vector_type(shape, element);
        if is_vector(self, source) && ty != self.ty(source) {
            self.create_value(ShapeCast::DEF, &[source], ty)
        } else {
            self.broadcast(source, ty)
        }
    }

    fn vector_bitcast(&mut self, source: Value, ty: Type) -> Value {
        if self.ty(source) == ty { source } else { self.create_value(BitCast::DEF, &[source], ty) }
    }

    fn reduction(&mut self, kind: CombiningKind, source: Value, acc: Option<Value>) -> Value {
        Reduction::build(self, source, acc, kind).dest(self)
    }

    fn combine_lanes(&mut self, kind: CombiningKind, x: Value, y: Value) -> Value {
        let operation = kind.operation(self, self.ty(x)).expect("the kind applies to the type");
        self.apply(operation, &[x, y])
    }

    fn vector_fma(&mut self, x: Value, y: Value, z: Value) -> Value {
        Fma::build(self, x, y, z).result(self)
    }

    fn vector_load(&mut self, ty: Type, base: Value, indices: &[Value]) -> Value {
        Load::build(self, base, indices, ty).result(self)
    }

    fn vector_store(&mut self, value: Value, base: Value, indices: &[Value]) {
        Store::build(self, value, base, indices);
    }

    fn masked_load(&mut self, base: Value, indices: &[Value], mask: Value, pass_thru: Value) -> Value {
        MaskedLoad::build(self, base, indices, mask, pass_thru).result(self)
    }

    fn masked_store(&mut self, value: Value, base: Value, indices: &[Value], mask: Value) {
        MaskedStore::build(self, base, indices, mask, value);
    }

    fn gather(&mut self, base: Value, start: &[Value], distances: Value, mask: Value, pass_thru: Value) -> Value {
        Gather::build(self, base, start, distances, mask, pass_thru).result(self)
    }

    fn scatter(&mut self, value: Value, base: Value, start: &[Value], distances: Value, mask: Value) {
        Scatter::build(self, base, start, distances, mask, value, None);
    }

    fn print(&mut self, value: Value) {
        Print::build(self, Some(value));
    }

    fn print_with(&mut self, value: Option<Value>, punctuation: Punctuation) {
        let (op, punctuation) = (Print::build(self, value), Punctuation::make(self, punctuation));
        self.set_attr(op, key!("punctuation"), punctuation);
    }
}
