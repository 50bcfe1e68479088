//! The pointers and structs of `spirv` ops that stand among others. A pointer is the memref that it was cast from.
//!
//! Computations are raised before the program starts, and control flow is that of `cf` and `func`.

use spirula_dialects::spirv::{self, StructType};
use spirula_ir::prelude::*;
use spirula_lowering::from_spirv::atomic_kind;

use super::accesses;
use super::addresses::Address;
use super::allocation::Owner;
use super::datum::Datum;
use super::machine::Machine;
use super::steps::{Decoder, Handler, Step};
use super::views::{Element, View};

pub(super) fn decoder(kind: OpKind) -> Option<Decoder> {
    Some(match kind {
        spirv::Load::KIND => |machine, op| Ok(accesses::load_step(machine, op, address(machine, op)?)),
        spirv::Store::KIND => {
            |machine, op| Ok(accesses::store_step(machine, op, address(machine, op)?, machine.m.operand(op, 1)))
        }
        spirv::AtomicStore::KIND => return None,
        _ => atomic_kind(kind).map(|_| update)?,
    })
}

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    match kind {
        spirv::Variable::KIND => Some(variable),
        spirv::AccessChain::KIND => Some(access_chain),
        spirv::CompositeConstruct::KIND => Some(construct),
        spirv::CompositeExtract::KIND => Some(extract),
        _ => None,
    }
}

fn pointee(m: &Module, pointer: Value) -> Type {
    spirv::pointee(m, m.ty(pointer)).expect("the value is a pointer")
}

fn address(machine: &Machine, op: Op) -> Result<Address> {
    let pointer = machine.m.operand(op, 0);
    Element::of_type(machine.m, op, pointee(machine.m, pointer))?;
    Ok(Address::of_pointer(machine, op, pointer))
}

fn update(machine: &mut Machine, op: Op) -> Result<Step> {
    let kind = atomic_kind(machine.m.kind(op)).expect("the op is an update");
    accesses::update_step(machine, op, address(machine, op)?, machine.m.operand(op, 1), kind)
}

/// Makes the struct in which a function returns several values.
fn construct(machine: &mut Machine, op: Op) -> Result<()> {
    machine.finish(op, Datum::object(machine.get_all(machine.m.operands(op))))
}

fn extract(machine: &mut Machine, op: Op) -> Result<()> {
    let (whole, path) = (machine.get(machine.m.operand(op, 0)).clone(), spirv::CompositeExtract(op).indices(machine.m));
    let part = path.iter().try_fold(whole, |whole, &position| whole.part(position as usize));
    machine.finish(op, part.ok_or_else(|| machine.m.op_error(op, "cannot be interpreted on this composite"))?)
}

fn variable(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let ty = pointee(m, m.result(op, 0));
    let array = m.type_as::<spirv::ArrayType>(ty).filter(|_| m.operands(op).is_empty());
    let element = Element::of_type(m, op, array.map_or(ty, |array| array.element))?;
    let sizes = array.map(|array| array.count.into()).into_iter().collect();
    let view = machine.allocate_dense(op, element, sizes, Owner::Stack)?;
    for &initial in m.operands(op) {
        let mut lanes = machine.get(initial).lanes().iter().zip(0..);
        lanes.try_for_each(|(&lane, position)| machine.store(op, &view, position, lane))?;
    }
    machine.finish(op, Datum::MemRef(view))
}

/// Conversion gives each memref the type of one flat array, alone or in a struct, and counts from its buffer's start.
fn access_chain(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let (view, operands) = (machine.view(op, m.operand(op, 0))?, m.operands(op));
    let (whole, element) = (pointee(m, operands[0]), Element::of_type(m, op, pointee(m, m.result(op, 0)))?);
    let (array, depth) = match m.type_as::<StructType>(whole).map(|it| &it.members[..]) {
        Some([only]) => (only.ty, 2),
        _ => (whole, 1),
    };
    let is_array =
        m.type_as::<spirv::ArrayType>(array).is_some() || m.type_as::<spirv::RuntimeArrayType>(array).is_some();
    ensure!(
        m,
        op,
        is_array && operands.len() == 1 + depth && element.bytes() == view.element.bytes(),
        "can be interpreted only if it picks one element of the memref that it was cast from"
    );
    let offset = machine.signed_index(op, operands[depth])?;
    machine.finish(op, View { element, offset, ..view.reshaped(Ints::new(), Ints::new()) })
}
