//! Variables, globals, arrays and pointers. The offset of a view says which element it points at.

use spirula_dialects::emitc::{self, ArrayType, LValueType, PointerType};
use spirula_dialects::shapes::Part;
use spirula_ir::prelude::*;

use super::{CNumber, literals};
use crate::devices::interpreter::allocation::Owner;
use crate::devices::interpreter::datum::{Datum, Scalar};
use crate::devices::interpreter::machine::Machine;
use crate::devices::interpreter::steps::Handler;
use crate::devices::interpreter::views::{Element, View};

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        emitc::Variable::KIND => |machine, op| {
            let place = declare(machine, op, machine.m.ty(machine.m.result(op, 0)), machine.m.slot(op, 0))?;
            machine.finish(op, place)
        },
        emitc::GetGlobal::KIND => get_global,
        emitc::Load::KIND => load,
        emitc::Assign::KIND => assign,
        emitc::Subscript::KIND => subscript,
        emitc::AddressOf::KIND | emitc::Dereference::KIND => {
            |machine, op| machine.finish(op, machine.get(machine.m.operand(op, 0)).clone())
        }
        emitc::Apply::KIND => |machine, op| match machine.m.str(emitc::Apply(op).applicable_operator(machine.m)) {
            "&" => machine.finish(op, machine.get(machine.m.operand(op, 0)).clone()),
            _ => load(machine, op),
        },
        _ => return None,
    })
}

/// How what a pointer of type `ty` points at lies in memory. Anything but a number counts as bytes.
pub(super) fn pointee(m: &Module, ty: Type) -> Option<Element> {
    let &PointerType(pointee) = m.type_as(ty)?;
    Some(CNumber::of(m, pointee).map_or(Element { scalar_bytes: 1, mask: u8::MAX.into(), scalars: 1 }, element_of))
}

fn element_of(ty: CNumber) -> Element {
    Element { scalar_bytes: ty.bytes(), mask: ty.number.mask(), scalars: 1 }
}

/// A pointer to the element that lies `distance` after the one that `view` starts at.
pub(super) fn pointer_into(view: &View, distance: i64) -> View {
    View { offset: view.offset.wrapping_add(distance), ..view.reshaped(Ints::new(), Ints::new()) }
}

/// The same address, as a pointer to `element`s.
pub(super) fn reinterpreted(view: &View, element: Element) -> View {
    let base = view.base.wrapping_add((view.offset as usize).wrapping_mul(view.element.bytes()));
    View { base, element, offset: 0, ..pointer_into(view, 0) }
}

/// A variable or an array. It lasts for as long as anything points at it.
fn declare(machine: &mut Machine, op: Op, ty: Type, initial: Option<Attr>) -> Result<Datum> {
    let m = machine.m;
    let (held, sizes) = match (m.type_as::<ArrayType>(ty), m.type_as::<LValueType>(ty)) {
        (Some(array), _) => (array.element, array.shape.clone()),
        (_, lvalue) => (lvalue.map_or(ty, |lvalue| lvalue.0), Ints::new()),
    };
    let initial = initial.filter(|&initial| literals::text_of(m, initial) != Some(""));
    let Some(number) = CNumber::of(m, held) else {
        ensure!(m, op, sizes.is_empty() && initial.is_none(), "cannot be interpreted on {}", m.show(ty));
        let unset = machine.poison(op, "this variable, which nothing was assigned to");
        return Ok(Datum::object([unset.into()]));
    };
    let view = machine.allocate_dense(op, element_of(number), sizes, Owner::Nobody)?;
    // What an initializer leaves out is zero, and so is a global that has none.
    if initial.is_some() || m.is::<emitc::Global>(op) {
        let listed = initial.map_or(Ok(Vec::new()), |initial| literals::numbers(machine, op, initial, number))?;
        machine.initialize(op, &view, listed.into_iter().chain(std::iter::repeat(Scalar::default())))?;
    }
    Ok(Datum::MemRef(view))
}

fn get_global(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let global: emitc::Global = emitc::resolve(m, op, emitc::GetGlobal(op).name(m), &mut machine.symbols)?;
    if !machine.globals.contains_key(&global.0) {
        let initial = m.attr(global, key!("initial_value"));
        ensure!(m, global, initial.is_some() || !global.extern_specifier(m), "is external, and nothing defines it");
        let place = declare(machine, global.0, global.ty(m), initial)?;
        machine.globals.insert(global.0, place);
    }
    machine.finish(op, machine.globals[&global.0].clone())
}

fn load(machine: &mut Machine, op: Op) -> Result<()> {
    let place = machine.m.operand(op, 0);
    let loaded = match machine.get(place).part(0) {
        Some(held) => held,
        None => machine.view(op, place).and_then(|view| machine.load(op, &view, view.offset))?.into(),
    };
    machine.finish(op, loaded)
}

fn assign(machine: &mut Machine, op: Op) -> Result<()> {
    let (place, value) = (machine.m.operand(op, 0), machine.m.operand(op, 1));
    if let Datum::Object(variable) = machine.get(place) {
        variable.borrow_mut()[0] = machine.get(value).clone();
        return Ok(());
    }
    // Memory holds only numbers.
    CNumber::of_value(machine.m, op, value)?;
    let view = machine.view(op, place)?;
    machine.store(op, &view, view.offset, machine.get(value).scalar())
}

fn subscript(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let (view, mut distance) = (machine.view(op, m.operand(op, 0))?, 0_i64);
    let shape = m.type_as::<ArrayType>(m.ty(m.operand(op, 0))).map_or(&[0][..], |array| &array.shape);
    for (&size, &index) in shape.iter().zip(&m.operands(op)[1..]) {
        distance = distance.wrapping_mul(size).wrapping_add(machine.c_index(op, index)?);
    }
    machine.finish(op, pointer_into(&view, distance))
}

/// Adds a number to a pointer, or takes one from it.
pub(super) fn advance(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let at = usize::from(CNumber::of(m, m.ty(m.operand(op, 0))).is_some());
    let (view, distance) = (machine.view(op, m.operand(op, at))?, machine.c_index(op, m.operand(op, 1 - at))?);
    machine.finish(op, pointer_into(&view, if m.is::<emitc::Sub>(op) { distance.wrapping_neg() } else { distance }))
}

/// Casts a pointer to another, or to its address.
pub(super) fn cast(machine: &mut Machine, op: Op) -> Result<()> {
    let view = machine.view(op, machine.m.operand(op, 0))?;
    match pointee(machine.m, machine.m.ty(machine.m.result(op, 0))) {
        Some(element) => machine.finish(op, reinterpreted(&view, element)),
        None => {
            let address = reinterpreted(&view, view.element).word(Part::Buffer);
            machine.finish_as(op, Scalar::new(address), CNumber::SIZE)
        }
    }
}

impl Machine<'_> {
    /// An integer of any type that is part of an address or a size.
    pub(super) fn c_index(&self, op: Op, value: Value) -> Result<i64> {
        if CNumber::of_value(self.m, op, value)?.is_signed {
            self.signed_index(op, value)
        } else {
            self.index(op, value)
        }
    }
}
