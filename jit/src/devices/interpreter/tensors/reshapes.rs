//! The ops that show a tensor's memory under another type or shape.

use std::rc::Rc;

use spirula_dialects::eval::signed;
use spirula_dialects::rt::Fault;
use spirula_dialects::{shapes, tensor};
use spirula_ir::prelude::*;

use super::{Handler, Machine, View};

use crate::data::row_major;

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        tensor::Cast::KIND | tensor::Bitcast::KIND => {
            |machine, op| machine.finish_shaped(op, machine.operand_view(op, 0)?)
        }
        tensor::Reshape::KIND => |machine, op| {
            let sizes = machine.signed_elements(op, machine.m.operand(op, 1))?;
            rearrange(machine, op, sizes.into())
        },
        tensor::CollapseShape::KIND => |machine, op| {
            let source = machine.operand_view(op, 0)?;
            let sizes = shapes::groups(machine.m, op).into_iter().map(|group| count(&source.sizes[group])).collect();
            rearrange(machine, op, sizes)
        },
        tensor::ExpandShape::KIND => |machine, op| {
            let sizes = machine.numbers(op, &tensor::ExpandShape(op).mixed_output_shape(machine.m))?;
            for (group, &size) in shapes::groups(machine.m, op).into_iter().zip(&machine.operand_view(op, 0)?.sizes) {
                require_count(machine, op, size, &sizes[group])?;
            }
            rearrange(machine, op, sizes)
        },
        _ => return None,
    })
}

impl Machine<'_> {
    /// The elements of a tensor of sizes or indices.
    pub(super) fn signed_elements(&mut self, op: Op, tensor: Value) -> Result<Vec<i64>> {
        let (view, width) = (self.view(op, tensor)?, self.number(op, tensor)?.width());
        let element = |position| {
            let scalar = self.load_lane(op, &view, position)?;
            Ok(signed(self.defined(op, scalar, "an address")?, width) as i64)
        };
        view.positions().map(element).collect()
    }
}

fn count(sizes: &[i64]) -> i64 {
    sizes.iter().fold(1, |count, &size| size.saturating_mul(count))
}

fn require_count(machine: &Machine, op: Op, elements: i64, sizes: &[i64]) -> Result<()> {
    match sizes.iter().find(|&&size| size < 0) {
        Some(&negative) => Err(machine.fault(op, Fault::AllocationSize.describe(&[negative]))),
        None if count(sizes) != elements => Err(machine.fault(op, Fault::Reshape.describe(&[elements, count(sizes)]))),
        None => Ok(()),
    }
}

fn rearrange(machine: &mut Machine, op: Op, sizes: Ints) -> Result<()> {
    let source: Rc<View> = machine.operand_view(op, 0)?;
    require_count(machine, op, count(&source.sizes), &sizes)?;
    let strides = row_major(&sizes);
    machine.finish_shaped(op, Rc::new(source.reshaped(sizes, strides)))
}
