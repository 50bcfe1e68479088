//! Arrays that keep one value per thread from one loop over threads to a later one.

use rustc_hash::FxHashMap;
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::rt;
use spirula_dialects::vector::VectorBuild;
use spirula_ir::prelude::*;

use super::memory::allocate_array;

/// One array, for values of one type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Slot {
    array: Value,
    ty: Type,
}

/// The arrays of a workgroup. One whose value is dead is used again.
pub(super) struct Slots {
    body: Block,
    threads: i64,
    free: FxHashMap<Type, Vec<Slot>>,
}

impl Slots {
    pub fn new(body: Block, threads: i64) -> Slots {
        Slots { body, threads, free: FxHashMap::default() }
    }

    pub fn take(&mut self, b: &mut Builder, ty: Type) -> Slot {
        self.free.get_mut(&ty).and_then(Vec::pop).unwrap_or_else(|| {
            let stored = stored_type(b, ty);
            let length = self.threads * b.element_count(stored).unwrap_or(1);
            Slot { array: allocate_array(b, self.body, length, b.element_type(stored), None), ty }
        })
    }

    pub fn release(&mut self, slot: Slot) {
        self.free.entry(slot.ty).or_default().push(slot);
    }
}

/// A buffer is kept as its address, and a boolean as wide as the lane of a mask.
fn stored_type(m: &mut Module, ty: Type) -> Type {
    match m.element_type(ty) {
        _ if m.is_memref(ty) => Type::INDEX,
        Type::I1 => m.with_element_type(ty, Type::I32),
        _ => ty,
    }
}

impl Slot {
    pub fn store(self, b: &mut Builder, thread: Value, value: Value) {
        let ty = stored_type(b, self.ty);
        let stored = match ty == self.ty {
            true => value,
            false if b.is_memref(self.ty) => memref::ExtractAlignedPointerAsIndex::build(b, value).aligned_pointer(b),
            false => b.extsi(value, ty),
        };
        match first_element(b, thread, ty) {
            Some(start) => b.vector_store(stored, self.array, &[start]),
            None => b.store(stored, self.array, &[thread]),
        }
    }

    pub fn load(self, b: &mut Builder, thread: Value) -> Value {
        let ty = stored_type(b, self.ty);
        let stored = match first_element(b, thread, ty) {
            Some(start) => b.vector_load(ty, self.array, &[start]),
            None => b.load(self.array, &[thread]),
        };
        match ty == self.ty {
            true => stored,
            false if b.is_memref(self.ty) => b.create_value(rt::FromAddress::DEF, &[stored], self.ty),
            false => b.trunci(stored, self.ty),
        }
    }
}

/// Where a thread's lanes start, if `ty` is a vector.
fn first_element(b: &mut Builder, thread: Value, ty: Type) -> Option<Value> {
    let lanes = b.const_index(b.as_vector(ty)?.lanes());
    Some(b.muli(thread, lanes))
}
