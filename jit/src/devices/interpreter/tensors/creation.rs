//! The ops that make a tensor from sizes, elements or whole other tensors.

use std::rc::Rc;

use spirula_dialects::rt::Fault;
use spirula_dialects::{bufferization, shapes, tensor};
use spirula_ir::prelude::*;

use super::{Handler, Machine, View};

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        tensor::Empty::KIND => empty,
        bufferization::AllocTensor::KIND => |machine, op| match bufferization::AllocTensor(op).copy(machine.m) {
            Some(original) => machine.finish(op, machine.get(original).clone()),
            None => empty(machine, op),
        },
        tensor::Splat::KIND => |machine, op| {
            let (input, sizes) = (machine.m.operand(op, 0), machine.m.operand_group(op, 1));
            filled(machine, op, sizes, std::iter::repeat(input))
        },
        tensor::FromElements::KIND => |machine, op| filled(machine, op, &[], machine.m.operands(op).iter().copied()),
        tensor::Concat::KIND => concat,
        _ => return None,
    })
}

impl Machine<'_> {
    /// A new tensor of the type of the op's result, which has these dynamic sizes.
    pub(super) fn new_result(&mut self, op: Op, dynamic_sizes: &[Value]) -> Result<Rc<View>> {
        let result = self.m.result(op, 0);
        let sizes = self.numbers(op, &shapes::mixed(shapes::shape_of(self.m, result), dynamic_sizes))?;
        self.new_tensor(op, result, sizes)
    }
}

fn empty(machine: &mut Machine, op: Op) -> Result<()> {
    filled(machine, op, machine.m.operand_group(op, 0), std::iter::empty())
}

fn filled(machine: &mut Machine, op: Op, dynamic_sizes: &[Value], elements: impl Iterator<Item = Value>) -> Result<()> {
    let tensor = machine.new_result(op, dynamic_sizes)?;
    for (position, element) in tensor.element_positions().zip(elements) {
        machine.write_element(op, &tensor, position, element)?;
    }
    machine.finish_shaped(op, tensor)
}

fn concat(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, along) = (machine.m, tensor::Concat(op).dim(machine.m) as usize);
    let inputs = m.operands(op).iter().map(|&input| machine.view(op, input)).collect::<Result<Vec<_>>>()?;
    let mut sizes = inputs[0].sizes.clone();
    sizes[along] = DYNAMIC;
    inputs.iter().try_for_each(|input| machine.require_sizes(op, Fault::Shape, &input.sizes, &sizes))?;
    sizes[along] = inputs.iter().fold(0, |sum, input| input.sizes[along].saturating_add(sum));
    let mut first = Ints::from_elem(0, sizes.len());
    let joined = machine.new_tensor(op, m.result(op, 0), sizes)?;
    for input in inputs {
        machine.move_scalars(op, &input, &joined.window(&first, &input.sizes))?;
        first[along] += input.sizes[along];
    }
    machine.finish_shaped(op, joined)
}
