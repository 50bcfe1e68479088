//! Loads and stores on flat buffers.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::complex::{ComplexBuild, Parts, part_type};
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::vector::{self, VectorBuild};
use spirula_dialects::{gpu, rt, shapes};
use spirula_ir::prelude::*;

use super::descriptor::buffer_of;
use super::flatten::Descriptors;
use crate::expand::{Retyper, Rewritten};

/// Gives an access its buffer and one index. An element of several scalars is moved piece by piece.
pub(super) fn flatten_access(cx: &mut Retyper, op: Op) -> Result<Rewritten> {
    let at = match cx.kind(op) {
        memref::Store::KIND | memref::AtomicRmw::KIND | vector::Store::KIND | gpu::SubgroupMmaStoreMatrix::KIND => 1,
        rt::CompareExchange::KIND => 2,
        _ => 0,
    };
    let old = cx.operand(op, at);
    if cx.as_memref(cx.ty(old)).is_some_and(|ty| ty.shape.len() == 1 && ty.layout.is_none() && cx.is_scalar(ty.element))
    {
        let buffer = buffer_of(cx, cx.part(old));
        cx.set_operand(op, at, buffer);
        return Ok(Rewritten::Forward);
    }
    let mut operands = Values::from_slice(cx.operands(op));
    let memref = cx.descriptor(operands[at]);
    let (element, indices) = (cx.element_type(cx.ty(operands[at])), at + 1..at + 1 + memref.sizes.len());
    let position = memref.position(cx, &operands[indices.clone()]);
    if cx.is_scalar(element) {
        operands.drain(indices);
        operands[at] = memref.buffer;
        operands.insert(at + 1, position);
        cx.set_operands(op, &operands);
        return Ok(Rewritten::Forward);
    }
    let place = FlatElement { buffer: memref.buffer, position };
    let is_supported = cx.is_memref(element)
        || cx.as_vector(element).is_some()
        || part_type(cx, element).is_some_and(|part| cx.is_float(part));
    match cx.kind(op) {
        memref::Load::KIND | vector::Load::KIND if is_supported => {
            let parts = place.load(cx, element);
            cx.define(cx.result(op, 0), &parts);
        }
        memref::Store::KIND | vector::Store::KIND if is_supported => place.store(cx, operands[0]),
        _ => return Err(cx.op_error(op, format!("cannot be compiled for elements of type '{}'", cx.show(element)))),
    }
    Ok(Rewritten::Replaced)
}

/// The first scalar of an element.
#[derive(Clone, Copy)]
struct FlatElement {
    buffer: Value,
    position: Value,
}

impl FlatElement {
    fn index(self, b: &mut Builder, distance: i64) -> [Value; 1] {
        [b.add_const(self.position, distance)]
    }

    fn load(self, cx: &mut Retyper, element: Type) -> Values {
        if part_type(cx, element).is_some() {
            let [re, im] = [0, 1].map(|distance| {
                let index = self.index(cx, distance);
                cx.load(self.buffer, &index)
            });
            return Values::from_elem(cx.complex(Parts { re, im }), 1);
        }
        let Some(vector) = cx.as_vector(element).cloned() else {
            let types = cx.part_types(element);
            let load_part = |(word, ty)| {
                let index = self.index(cx, word);
                let part = cx.load(self.buffer, &index);
                if ty == Type::INDEX { part } else { rt::FromAddress::build(cx, part, ty).result(cx) }
            };
            return (0..).zip(types).map(load_part).collect();
        };
        let loaded = match vector.shape[..] {
            [] => {
                let lane = cx.load(self.buffer, &[self.position]);
                cx.broadcast(lane, element)
            }
            [_] => cx.vector_load(element, self.buffer, &[self.position]),
            [.., lanes] => rows(&vector.shape).fold(cx.const_zero(element), |whole, (place, distance)| {
                let (row_type, index) = (cx.vector_type(&[lanes], vector.element), self.index(cx, distance));
                let row = cx.vector_load(row_type, self.buffer, &index);
                cx.insert_into(row, whole, &place)
            }),
        };
        Values::from_elem(loaded, 1)
    }

    fn store(self, cx: &mut Retyper, value: Value) {
        match cx.as_vector(cx.ty(value)).map(|vector| vector.shape.clone()).as_deref() {
            None if part_type(cx, cx.ty(value)).is_some() => {
                let Parts { re, im } = cx.complex_parts(value);
                for (distance, part) in [(0, re), (1, im)] {
                    let index = self.index(cx, distance);
                    cx.store(part, self.buffer, &index);
                }
            }
            None => {
                for (word, part) in (0..).zip(cx.parts(value)) {
                    let part = if word > 0 {
                        part
                    } else {
                        memref::ExtractAlignedPointerAsIndex::build(cx, part).aligned_pointer(cx)
                    };
                    let index = self.index(cx, word);
                    cx.store(part, self.buffer, &index);
                }
            }
            Some([]) => {
                let lane = cx.extract(value, &[]);
                cx.store(lane, self.buffer, &[self.position]);
            }
            Some([_]) => cx.vector_store(value, self.buffer, &[self.position]),
            Some(shape) => {
                for (place, distance) in rows(shape) {
                    let (row, index) = (cx.extract(value, &place), self.index(cx, distance));
                    cx.vector_store(row, self.buffer, &index);
                }
            }
        }
    }
}

/// Each row's place in a vector of two dimensions or more, and its distance from the first in memory.
fn rows(shape: &[i64]) -> impl Iterator<Item = (Ints, i64)> {
    let (outer, padded) = (&shape[..shape.len() - 1], (shape[shape.len() - 1] as u64).next_power_of_two() as i64);
    let strides = shapes::row_major_strides(outer);
    (0..outer.iter().product()).map(move |row: i64| {
        (strides.iter().zip(outer).map(|(stride, size)| row / stride % size).collect(), row * padded)
    })
}
