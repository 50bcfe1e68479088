//! Which element of a memref an access names.

use std::rc::Rc;

use spirula_dialects::affine;
use spirula_dialects::rt::{self, Fault};
use spirula_ir::prelude::*;

use super::machine::Machine;
use super::thread::Slot;
use super::views::View;

#[derive(Clone, Copy)]
enum Subscript {
    /// A value, plus a constant.
    Shifted(Slot, i64),
    /// Any other result of the op's affine map.
    Mapped,
}

/// The memref and the subscripts of an access, with their slots looked up.
pub(super) struct Address {
    op: Op,
    memref: Slot,
    subscripts: Box<[Subscript]>,
}

fn has_map(m: &Module, op: Op) -> bool {
    matches!(
        m.kind(op),
        affine::Load::KIND | affine::Store::KIND | affine::VectorLoad::KIND | affine::VectorStore::KIND
    )
}

impl Address {
    /// The address in `op`, whose operand `at` is the memref. Its subscripts follow that.
    pub fn of(machine: &Machine, op: Op, at: usize) -> Self {
        let m = machine.m;
        let (memref, operands) = (machine.slot(m.operand(op, at)), &m.operands(op)[at + 1..]);
        let shifted = |position: u32, shift| Subscript::Shifted(machine.slot(operands[position as usize]), shift);
        if !has_map(m, op) {
            return Self { op, memref, subscripts: (0..operands.len() as u32).map(|it| shifted(it, 0)).collect() };
        }
        let (map, _) = affine::map_and_operands(m, op);
        let subscripts =
            map.results.iter().map(|it| match it.as_binary_with_constant(AffineOp::Add).unwrap_or((it, 0)) {
                (&AffineExpr::Dim(position), shift) => shifted(position, shift),
                (&AffineExpr::Symbol(position), shift) => shifted(map.dims + position, shift),
                _ => Subscript::Mapped,
            });
        Self { op, memref, subscripts: subscripts.collect() }
    }

    /// The address that a pointer holds.
    pub fn of_pointer(machine: &Machine, op: Op, pointer: Value) -> Self {
        Self { op, memref: machine.slot(pointer), subscripts: Box::default() }
    }

    /// The memref, and the position of the element, which must be in bounds.
    #[inline(always)]
    pub fn locate<'a>(&self, machine: &'a Machine) -> Result<(&'a Rc<View>, i64)> {
        let view = machine.view_at(self.op, self.memref)?;
        let (mut element, strides) = (view.offset, &*view.strides);
        for (dim, ((&subscript, &size), &stride)) in self.subscripts.iter().zip(&*view.sizes).zip(strides).enumerate() {
            let index = match subscript {
                Subscript::Shifted(slot, shift) => machine.index_at(self.op, slot)?.checked_add(shift),
                Subscript::Mapped => Some(self.mapped(machine, dim)?),
            };
            let index = index.ok_or_else(|| machine.undefined_expression(self.op))?;
            if !(0..size).contains(&index) {
                return Err(self.out_of_bounds(machine, [index, size, dim as i64]));
            }
            element = element.wrapping_add(index.wrapping_mul(stride));
        }
        Ok((view, element.wrapping_mul(view.element.scalars)))
    }

    #[inline(never)]
    fn mapped(&self, machine: &Machine, dim: usize) -> Result<i64> {
        machine.own_results(self.op).map(|results| results[dim])
    }

    #[cold]
    fn out_of_bounds(&self, machine: &Machine, details: [i64; 3]) -> Diagnostic {
        let access = machine.m.attr_value::<StrAttr>(self.op, rt::ACCESS).map(|it| format!(": {}", machine.m.str(it)));
        machine
            .fault(self.op, Fault::Index.describe(&details) + &access.unwrap_or_default())
            .or_kind(spirula_ir::ErrorKind::OutOfBounds)
    }
}

impl Machine<'_> {
    /// The memref that is operand `at` of an access, and the position of its element, which must be in bounds.
    pub(super) fn element(&self, op: Op, at: usize) -> Result<(Rc<View>, i64)> {
        Address::of(self, op, at).locate(self).map(|(view, position)| (view.clone(), position))
    }

    /// As [`Self::element`], for a position that may be out of bounds.
    pub(super) fn first_element(&self, op: Op, at: usize) -> Result<(Rc<View>, i64)> {
        let view = self.view(op, self.m.operand(op, at))?;
        let indices =
            if has_map(self.m, op) { self.own_results(op) } else { self.indices(op, &self.m.operands(op)[at + 1..]) };
        let position = view.position(&indices?);
        Ok((view, position))
    }
}
