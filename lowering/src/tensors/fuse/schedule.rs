//! Puts a reduction right after its start value, and right before the element-wise op that reads it.
//!
//! No single structured op can hold all three. Side by side they become one
//! [kernel](crate::tensors::kernel), whose sums never leave their registers.

use spirula_dialects::linalg::Structured;
use spirula_dialects::tensor::{self, TensorBuild};
use spirula_ir::prelude::*;

use super::producers::{is_reshape, readers};
use crate::tensors::generic::{Purity, is_copy};

/// The builder stands before the op.
pub(super) fn place_reduction(b: &mut Builder, form: &Structured) {
    if form.is_parallel() {
        return;
    }
    if let Some(reader) = sole_elementwise_reader(b, form) {
        move_with_reshapes(b, form.op, reader);
    }
    b.point = Point::Before(form.op);
    for (position, &dest) in (form.inputs.len()..).zip(&form.outputs) {
        let Some(start) = b.defining_op(dest).and_then(|op| Structured::of(b, op)).filter(|it| is_copy(b, it)) else {
            continue;
        };
        if b.has_one_use(dest) && b.parent_block(start.op) == b.parent_block(form.op) {
            b.insert(start.op);
            continue;
        }
        // Making it again costs no more than the copy that a shared destination would need.
        let mut mapping = Mapping::new();
        if b.defined_by::<tensor::Empty>(start.outputs[0]).is_none() {
            let sizes = b.sizes(start.outputs[0]);
            let empty = b.empty(&sizes, b.element_type(b.ty(dest)));
            mapping.insert(start.outputs[0], b.tensor_cast(empty, b.ty(dest)));
        }
        let own = b.clone_op(start.op, &mut mapping);
        b.set_operand(form.op, position, b.result(own, 0));
    }
}

fn sole_elementwise_reader(m: &Module, form: &Structured) -> Option<Op> {
    let mut readers = m.results(form.op).flat_map(|result| readers(m, result));
    let reader = readers.next().filter(|&first| readers.all(|reader| reader == first))?;
    let is_movable = m.parent_block(reader) == m.parent_block(form.op) && Purity::inside(m, form.op) == Purity::Pure;
    Structured::of(m, reader).filter(|it| is_movable && it.is_parallel()).map(|_| reader)
}

fn move_with_reshapes(b: &mut Builder, op: Op, reader: Op) {
    b.move_op(op, Point::Before(reader));
    let reshapes: Vec<Op> =
        b.results(op).flat_map(|result| b.users(result)).filter(|&user| is_reshape(b, user)).collect();
    reshapes.into_iter().for_each(|reshape| move_with_reshapes(b, reshape, reader));
}
