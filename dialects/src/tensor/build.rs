//! Short ways to build `tensor` ops.

use spirula_ir::prelude::*;

use super::*;
use crate::arith::ArithBuild;
use crate::memref;
use crate::shapes::{Mixed, MixedList, Slice};

/// Builds `tensor` ops, and returns their values.
pub trait TensorBuild {
    /// The size of a dimension of a ranked tensor or memref. It builds an op only if nothing else tells.
    fn size(&mut self, shaped: Value, dimension: usize) -> Mixed;
    /// Every [`size`](Self::size).
    fn sizes(&mut self, shaped: Value) -> MixedList;
    /// A tensor whose elements are not defined.
    fn empty(&mut self, sizes: &[Mixed], element: Type) -> Value;
    /// The element at `indices`.
    fn extract(&mut self, tensor: Value, indices: &[Value]) -> Value;
    /// The tensor with another element at `indices`.
    fn insert_element(&mut self, element: Value, tensor: Value, indices: &[Value]) -> Value;
    /// The tensor as a compatible type; itself if it has that type.
    fn tensor_cast(&mut self, tensor: Value, ty: Type) -> Value;
    /// A part of a tensor, without the dimensions that are marked in `dropped`. That has one entry for each.
    fn extract_slice(&mut self, tensor: Value, slice: &Slice, dropped: &[bool]) -> Value;
    /// The tensor `dest` with `part` in place of a slice.
    fn insert_slice(&mut self, part: Value, dest: Value, slice: &Slice) -> Value;
    /// The tensor with each group of dimensions merged into one.
    fn collapse_shape(&mut self, tensor: Value, groups: &[std::ops::Range<usize>]) -> Value;
    /// The tensor with each dimension split into a group of those with these sizes.
    fn expand_shape(&mut self, tensor: Value, groups: &[std::ops::Range<usize>], sizes: &[Mixed]) -> Value;
}

impl TensorBuild for Builder<'_> {
    fn size(&mut self, shaped: Value, dimension: usize) -> Mixed {
        let is_memref = self.is_memref(self.ty(shaped));
        let known = if is_memref { memref::known_size } else { known_size };
        match known(self, shaped, dimension) {
            // The type says what is dynamic, so that a tensor of these sizes has that type.
            Some(size) if shape_of(self, shaped).get(dimension) == Some(&DYNAMIC) => size.value(self).into(),
            Some(size) => size,
            None => {
                let dimension = self.const_index(dimension as i64);
                let def = if is_memref { memref::Dim::DEF } else { Dim::DEF };
                self.create_value(def, &[shaped, dimension], Type::INDEX).into()
            }
        }
    }

    fn sizes(&mut self, shaped: Value) -> MixedList {
        (0..shape_of(self, shaped).len()).map(|dimension| self.size(shaped, dimension)).collect()
    }

    fn empty(&mut self, sizes: &[Mixed], element: Type) -> Value {
        let (shape, sizes) = shapes::unmix(sizes);
        let ty = self.tensor_type(&shape, element);
        Empty::build(self, &sizes, ty).result(self)
    }

    fn extract(&mut self, tensor: Value, indices: &[Value]) -> Value {
        Extract::build(self, tensor, indices).result(self)
    }

    fn insert_element(&mut self, element: Value, tensor: Value, indices: &[Value]) -> Value {
        Insert::build(self, element, tensor, indices).result(self)
    }

    fn tensor_cast(&mut self, tensor: Value, ty: Type) -> Value {
        if self.ty(tensor) == ty { tensor } else { Cast::build(self, tensor, ty).dest(self) }
    }

    fn extract_slice(&mut self, tensor: Value, slice: &Slice, dropped: &[bool]) -> Value {
        let ([offsets, sizes, strides], like) = (slice.stated_for(self, tensor).unmixed(), self.ty(tensor));
        let ty = with_shape(self, like, &shapes::without(&sizes.0, dropped));
        ExtractSlice::build(self, tensor, &offsets.1, &sizes.1, &strides.1, offsets.0, sizes.0, strides.0, ty)
            .result(self)
    }

    fn insert_slice(&mut self, part: Value, dest: Value, slice: &Slice) -> Value {
        let [offsets, sizes, strides] = slice.stated_for(self, dest).unmixed();
        InsertSlice::build(self, part, dest, &offsets.1, &sizes.1, &strides.1, offsets.0, sizes.0, strides.0)
            .result(self)
    }

    fn collapse_shape(&mut self, tensor: Value, groups: &[std::ops::Range<usize>]) -> Value {
        let (sizes, like) = (shape_of(self, tensor), self.ty(tensor));
        let shape: Ints = groups.iter().map(|group| shapes::merged_size(&sizes[group.clone()])).collect();
        let ty = with_shape(self, like, &shape);
        CollapseShape::build(self, tensor, shapes::reassociation(groups), ty).result(self)
    }

    fn expand_shape(&mut self, tensor: Value, groups: &[std::ops::Range<usize>], sizes: &[Mixed]) -> Value {
        let ((shape, sizes), like) = (shapes::unmix(sizes), self.ty(tensor));
        let merged: Ints = groups.iter().map(|group| shapes::merged_size(&shape[group.clone()])).collect();
        let [source_type, ty] = [&merged, &shape].map(|shape| with_shape(self, like, shape));
        let source = self.tensor_cast(tensor, source_type);
        ExpandShape::build(self, source, &sizes, shapes::reassociation(groups), shape, ty).result(self)
    }
}
