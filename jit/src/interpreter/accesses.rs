//! Reading and writing single elements, with every check that memory has.

use std::ops::Range;
use std::rc::Rc;

use spirula_dialects::rt::{self, Fault};
use spirula_dialects::{affine, memref};
use spirula_ir::prelude::*;

use super::allocation::{Contents, Owner};
use super::datum::{Data, Scalar};
use super::machine::{Handler, Machine};
use super::races::Access;
use super::views::View;

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        memref::Load::KIND | affine::Load::KIND => load_element,
        memref::Store::KIND | affine::Store::KIND => store_element,
        memref::AtomicRmw::KIND => update,
        rt::CompareExchange::KIND => compare_exchange,
        memref::GenericAtomicRmw::KIND => |machine, op| {
            let (view, position) = machine.element(op, 0)?;
            let old = machine.initialized(op, &view, position, Access::Atomic)?;
            machine.set(machine.m.result(op, 0), old);
            machine.enter(op, machine.m.region(op, 0), [old.into()])
        },
        memref::AtomicYield::KIND => |machine, end| {
            let op = machine.frame().op;
            let (view, position) = machine.element(op, 0)?;
            let new = machine.get(machine.m.operand(end, 0)).scalar();
            machine.leave(end, Data::new());
            machine.write(op, &view, position, Access::Atomic, Some(new))
        },
        _ => return None,
    })
}

/// Where each lane of an element of type `ty` lies, from its start: rows are padded to a power of two.
pub(super) fn lane_offsets(m: &Module, ty: Type) -> Ints {
    let row = m.shape(ty).and_then(|shape| shape.last().copied()).unwrap_or(1);
    let padded = (row as u64).next_power_of_two() as i64;
    (0..m.element_count(ty).unwrap_or(1)).map(|lane| lane / row * padded + lane % row).collect()
}

impl Machine<'_> {
    /// Runs `touch` on the bytes and the units of the scalar at `position`, if the thread may access it so.
    #[inline]
    pub(super) fn access<T>(
        &self,
        op: Op,
        view: &View,
        position: i64,
        access: Access,
        touch: impl FnOnce(&mut Contents, Range<usize>, Range<usize>) -> T,
    ) -> Result<T> {
        let bytes = view
            .bytes_of(position)
            .ok_or_else(|| self.fault(op, Fault::Access.describe(&[position, view.length(), 1])))?;
        let (units, mut contents) = (view.allocation.units(&bytes), view.allocation.contents.borrow_mut());
        let contents = contents.as_mut().map_err(|&mut freed_by| self.use_after_free(op, view, freed_by))?;
        if let Some(grid) = &self.grid {
            self.note_access(grid, op, access, &mut contents.history, units.clone())?;
        }
        Ok(touch(contents, bytes, units))
    }

    #[cold]
    fn use_after_free(&self, op: Op, view: &View, freed_by: Op) -> Diagnostic {
        let how = if view.allocation.owner == Owner::Stack { "its scope ended here" } else { "it was freed here" };
        let error = self.fault(op, "use after free").label(self.m.loc(freed_by), how);
        error.label(self.m.loc(view.allocation.origin), "the memory was allocated here")
    }

    /// The scalar at `position`; `None` if it is uninitialized.
    #[inline]
    pub(super) fn read(&self, op: Op, view: &View, position: i64, access: Access) -> Result<Option<Scalar>> {
        let scalar = self.access(op, view, position, access, |contents, bytes, units| contents.read(bytes, units))?;
        Ok(scalar.map(|scalar| Scalar { bits: scalar.bits & view.element.mask, ..scalar }))
    }

    #[inline]
    pub(super) fn write(
        &self,
        op: Op,
        view: &View,
        position: i64,
        access: Access,
        scalar: Option<Scalar>,
    ) -> Result<()> {
        self.access(op, view, position, access, |contents, bytes, units| contents.write(bytes, units, scalar))
    }

    #[inline]
    fn initialized(&self, op: Op, view: &View, position: i64, access: Access) -> Result<Scalar> {
        self.read(op, view, position, access)?.ok_or_else(|| {
            let error = self.fault(op, format!("read of uninitialized memory, at position {position} of its buffer"));
            error.label(self.m.loc(view.allocation.origin), "the memory was allocated here")
        })
    }

    /// The scalar at `position`, which must be initialized.
    #[inline]
    pub(super) fn load(&self, op: Op, view: &View, position: i64) -> Result<Scalar> {
        self.initialized(op, view, position, Access::Read)
    }

    /// A lane of a vector. It is poison if it is uninitialized, as programs often load more lanes than they use.
    pub(super) fn load_lane(&mut self, op: Op, view: &View, position: i64) -> Result<Scalar> {
        Ok(self
            .read(op, view, position, Access::Read)?
            .unwrap_or_else(|| self.poison(op, "this read of uninitialized memory")))
    }

    #[inline]
    pub(super) fn store(&self, op: Op, view: &View, position: i64, scalar: Scalar) -> Result<()> {
        self.write(op, view, position, Access::Write, Some(scalar))
    }

    /// The memref that is operand `at` of an access, and the subscripts that the operands after it give.
    #[inline]
    pub(super) fn subscripts(&self, op: Op, at: usize) -> Result<(Rc<View>, Ints)> {
        let indices = match self.m.kind(op) {
            affine::Load::KIND | affine::Store::KIND | affine::VectorLoad::KIND | affine::VectorStore::KIND => {
                self.own_results(op)
            }
            _ => self.indices(op, &self.m.operands(op)[at + 1..]),
        };
        Ok((self.view(op, self.m.operand(op, at))?, indices?))
    }

    /// As [`Self::subscripts`], but gives the element's position, and requires it to be in bounds.
    #[inline]
    fn element(&self, op: Op, at: usize) -> Result<(Rc<View>, i64)> {
        let (view, indices) = self.subscripts(op, at)?;
        if let Some(dim) = indices.iter().zip(&view.sizes).position(|(index, &size)| !(0..size).contains(index)) {
            return Err(self.fault(op, Fault::Index.describe(&[indices[dim], view.sizes[dim], dim as i64])));
        }
        let position = view.position(&indices);
        Ok((view, position))
    }
}

fn load_element(machine: &mut Machine, op: Op) -> Result<()> {
    let (view, position) = machine.element(op, 0)?;
    let ty = machine.m.ty(machine.m.result(op, 0));
    if machine.m.is_scalar(ty) {
        return machine.finish(op, machine.load(op, &view, position)?);
    }
    let lanes = lane_offsets(machine.m, ty).into_iter().map(|offset| machine.load_lane(op, &view, position + offset));
    let lanes = lanes.collect::<Result<Vec<_>>>()?;
    machine.finish_lanes(op, &lanes)
}

fn store_element(machine: &mut Machine, op: Op) -> Result<()> {
    let ((view, position), value) = (machine.element(op, 1)?, machine.m.operand(op, 0));
    match machine.get(value).lanes() {
        &[only] => machine.store(op, &view, position, only),
        lanes => {
            let offsets = lane_offsets(machine.m, machine.m.ty(value));
            offsets.iter().zip(lanes).try_for_each(|(offset, &lane)| machine.store(op, &view, position + offset, lane))
        }
    }
}

fn update(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, (view, position)) = (machine.m, machine.element(op, 1)?);
    let (value, operation) = (m.operand(op, 0), memref::AtomicRmw(op).kind(m).operation());
    let given = machine.get(value).scalar();
    let old = match operation {
        Some(_) => machine.initialized(op, &view, position, Access::Atomic)?,
        None => machine
            .read(op, &view, position, Access::Atomic)?
            .unwrap_or_else(|| machine.poison(op, "this read of uninitialized memory")),
    };
    let new = operation.map_or(Ok(given), |operation| machine.combine(op, operation, value, &[old, given]))?;
    machine.write(op, &view, position, Access::Atomic, Some(new))?;
    machine.finish(op, old)
}

fn compare_exchange(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, (view, position)) = (machine.m, machine.element(op, 2)?);
    let old = machine.initialized(op, &view, position, Access::Atomic)?;
    if machine.defined(op, old, "a branch")? == machine.decision(op, m.operand(op, 0))? {
        machine.write(op, &view, position, Access::Atomic, Some(machine.get(m.operand(op, 1)).scalar()))?;
    }
    machine.finish(op, old)
}
