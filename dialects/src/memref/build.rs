//! Short ways to build `memref` ops.

use spirula_ir::prelude::*;

use super::{Alloc, Alloca, Cast, Dealloc, Dim, Load, Store};
use crate::arith::ArithBuild;

/// Builds `memref` ops, and returns their values.
pub trait MemRefBuild {
    /// The element at `indices`.
    fn load(&mut self, memref: Value, indices: &[Value]) -> Value;
    /// Writes the element at `indices`.
    fn store(&mut self, value: Value, memref: Value, indices: &[Value]);
    /// The size of a dimension; a constant if the type has it.
    fn dim(&mut self, memref: Value, dimension: usize) -> Value;
    /// A buffer on the heap, with a size for each dynamic dimension.
    fn alloc(&mut self, ty: Type, sizes: &[Value]) -> Value;
    /// A buffer on the stack, with a size for each dynamic dimension.
    fn alloca(&mut self, ty: Type, sizes: &[Value]) -> Value;
    /// Frees a buffer on the heap.
    fn dealloc(&mut self, memref: Value);
    /// The memref as a compatible type; itself if it has that type.
    fn memref_cast(&mut self, memref: Value, ty: Type) -> Value;
}

impl MemRefBuild for Builder<'_> {
    fn load(&mut self, memref: Value, indices: &[Value]) -> Value {
        Load::build(self, memref, indices).result(self)
    }

    fn store(&mut self, value: Value, memref: Value, indices: &[Value]) {
        Store::build(self, value, memref, indices);
    }

    fn dim(&mut self, memref: Value, dimension: usize) -> Value {
        match self.shape(self.ty(memref)).map_or(DYNAMIC, |shape| shape[dimension]) {
            DYNAMIC => {
                let dimension = self.const_index(dimension as i64);
                Dim::build(self, memref, dimension).result(self)
            }
            size => self.const_index(size),
        }
    }

    fn alloc(&mut self, ty: Type, sizes: &[Value]) -> Value {
        Alloc::build(self, sizes, &[], ty).memref(self)
    }

    fn alloca(&mut self, ty: Type, sizes: &[Value]) -> Value {
        Alloca::build(self, sizes, &[], ty).memref(self)
    }

    fn dealloc(&mut self, memref: Value) {
        Dealloc::build(self, memref);
    }

    fn memref_cast(&mut self, memref: Value, ty: Type) -> Value {
        if self.ty(memref) == ty { memref } else { Cast::build(self, memref, ty).dest(self) }
    }
}
