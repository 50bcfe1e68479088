//! Arrays that keep one value per thread from one loop over threads to a later one.

use rustc_hash::FxHashMap;
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::rt;
use spirula_dialects::vector::VectorBuild;
use spirula_ir::prelude::*;

use super::memory::allocate_array;

/// Room for one value of each thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Slot {
    buffer: Value,
    /// Where in the buffer the first thread's value starts.
    start: i64,
    ty: Type,
}

/// The slots of a workgroup. One whose value is dead is used again.
pub(super) struct Slots {
    body: Block,
    threads: i64,
    /// All slots with one type of element share a buffer, so that they take one register.
    buffers: FxHashMap<Type, Value>,
    free: FxHashMap<Type, Vec<Slot>>,
}

impl Slots {
    pub fn new(body: Block, threads: i64) -> Slots {
        Slots { body, threads, buffers: FxHashMap::default(), free: FxHashMap::default() }
    }

    pub fn take(&mut self, b: &mut Builder, ty: Type) -> Slot {
        self.free.get_mut(&ty).and_then(Vec::pop).unwrap_or_else(|| {
            let stored = stored_type(b, ty);
            let element = b.element_type(stored);
            let buffer = *self.buffers.entry(element).or_insert_with(|| allocate_array(b, self.body, 0, element, None));
            let start = b.element_count(b.ty(buffer)).unwrap_or(0);
            let length = start + self.threads * b.element_count(stored).unwrap_or(1);
            let longer = b.memref_type(&[length], element, None, None);
            b.set_type(buffer, longer);
            Slot { buffer, start, ty }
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
        let at = [self.position(b, thread)];
        if b.as_vector(ty).is_some() {
            b.vector_store(stored, self.buffer, &at)
        } else {
            b.store(stored, self.buffer, &at)
        }
    }

    pub fn load(self, b: &mut Builder, thread: Value) -> Value {
        let ty = stored_type(b, self.ty);
        let at = [self.position(b, thread)];
        let stored =
            if b.as_vector(ty).is_some() { b.vector_load(ty, self.buffer, &at) } else { b.load(self.buffer, &at) };
        match ty == self.ty {
            true => stored,
            false if b.is_memref(self.ty) => b.create_value(rt::FromAddress::DEF, &[stored], self.ty),
            false => b.trunci(stored, self.ty),
        }
    }

    fn position(self, b: &mut Builder, thread: Value) -> Value {
        let distance = b.mul_const(thread, b.as_vector(self.ty).map_or(1, |vector| vector.lanes()));
        b.add_const(distance, self.start)
    }
}
