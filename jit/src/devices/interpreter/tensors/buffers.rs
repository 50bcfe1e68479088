//! The ops that go between tensors and memrefs. They copy, as a tensor is a value.

use std::rc::Rc;

use spirula_dialects::rt::Fault;
use spirula_dialects::{bufferization, func, shapes};
use spirula_ir::prelude::*;

use super::{Datum, Handler, Machine, Owner, Scalar, View};

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        bufferization::ToTensor::KIND | bufferization::ToBuffer::KIND | bufferization::CloneBuffer::KIND => convert,
        bufferization::MaterializeInDestination::KIND => materialize,
        bufferization::DeallocTensor::KIND => |_, _| Ok(()),
        bufferization::Dealloc::KIND => deallocate,
        _ => return None,
    })
}

/// Hands a memref to each function of the host that is declared with a tensor, as compiled code does.
pub(crate) fn pass_buffers_to_host(m: &mut Module) {
    if !m.all_types().any(|ty| m.is_tensor(ty) && m.may_have_values_of(ty)) {
        return;
    }
    let (root, mut symbols) = (m.root(), SymbolTables::new());
    for call in m.find_all::<func::Call>(root) {
        let callee = symbols.lookup(m, call.0, &[call.callee(m)]).expect("the module verifies");
        if m.entry_block(m.region(callee, 0)).is_some() {
            continue;
        }
        let b = &mut Builder::before(m, call);
        for (position, operand) in Values::from_slice(b.operands(call)).into_iter().enumerate() {
            let ty = match b.type_data(b.ty(operand)).clone() {
                TypeData::Tensor(tensor) => b.memref_type(&tensor.shape, tensor.element, None, None),
                TypeData::UnrankedTensor { element } => b.unranked_memref_type(element, None),
                _ => continue,
            };
            let buffer = bufferization::ToBuffer::build(b, operand, ty).buffer(b);
            b.set_operand(call, position, buffer);
        }
        let (inputs, results) = (b.operand_types(call), b.result_types(call));
        b.set_signature(callee, &inputs, &results);
    }
}

fn convert(machine: &mut Machine, op: Op) -> Result<()> {
    let (source, ty) = (machine.operand_view(op, 0)?, machine.m.ty(machine.m.result(op, 0)));
    let Some(layout) = shapes::strides(machine.m, ty) else {
        let copy = machine.copied(op, &source)?;
        return machine.finish_shaped(op, copy);
    };
    // What the type leaves open is as in a row-major buffer.
    let or = |stated: i64, usual: i64| if stated == DYNAMIC { usual } else { stated };
    let strides = layout.strides.iter().zip(crate::data::row_major(&source.sizes)).map(|(&it, usual)| or(it, usual));
    let layout = (or(layout.offset, 0), source.sizes.clone(), strides.collect());
    let copy = machine.allocate_strided(op, source.element, layout, Owner::Heap)?;
    machine.move_scalars(op, &source, &copy)?;
    machine.finish_shaped(op, copy)
}

fn materialize(machine: &mut Machine, op: Op) -> Result<()> {
    let (source, dest) = (machine.operand_view(op, 0)?, machine.destination(op, machine.m.operand(op, 1))?);
    machine.require_sizes(op, Fault::Shape, &source.sizes, &dest.sizes)?;
    machine.move_scalars(op, &source, &dest)?;
    machine.set_all(machine.m.results(op), [Datum::MemRef(dest)]);
    Ok(())
}

fn deallocate(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, dealloc) = (machine.m, bufferization::Dealloc(op));
    let shares = |views: &[Rc<View>], view: &View| views.iter().any(|it| Rc::ptr_eq(&it.allocation, &view.allocation));
    let retained = dealloc.retained(m).into_iter().map(|it| machine.view(op, it)).collect::<Result<Vec<_>>>()?;
    let mut owned = Vec::new();
    for (memref, condition) in dealloc.memrefs(m).into_iter().zip(dealloc.conditions(m)) {
        let view = machine.view(op, memref)?;
        if machine.decision(op, condition)? != 0 && !shares(&owned, &view) {
            owned.push(view);
        }
    }
    owned.iter().filter(|view| !shares(&retained, view)).try_for_each(|view| machine.free(op, view))?;
    machine.set_all(m.results(op), retained.iter().map(|view| Scalar::new(shares(&owned, view)).into()));
    Ok(())
}
