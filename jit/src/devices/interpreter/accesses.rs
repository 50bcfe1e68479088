//! Reading and writing single elements, with every check that memory has.

use std::ops::Range;

use spirula_dialects::arith::AtomicRmwKind;
use spirula_dialects::eval::Evaluator;
use spirula_dialects::rt::{self, Fault};
use spirula_dialects::{affine, complex, memref};
use spirula_ir::prelude::*;

use super::addresses::Address;
use super::allocation::{Contents, Owner};
use super::datum::{Lanes, Scalar};
use super::machine::Machine;
use super::races::{AccessKind, Attempt};
use super::steps::{Decoder, Handler, Step, step};
use super::views::View;

pub(super) fn decoder(kind: OpKind) -> Option<Decoder> {
    Some(match kind {
        memref::Load::KIND | affine::Load::KIND => {
            |machine, op| Ok(load_step(machine, op, Address::of(machine, op, 0)))
        }
        memref::Store::KIND | affine::Store::KIND => {
            |machine, op| Ok(store_step(machine, op, Address::of(machine, op, 1), machine.m.operand(op, 0)))
        }
        memref::AtomicRmw::KIND => |machine, op| {
            let (value, kind) = (machine.m.operand(op, 0), memref::AtomicRmw(op).kind(machine.m));
            update_step(machine, op, Address::of(machine, op, 1), value, kind)
        },
        _ => return None,
    })
}

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        rt::CompareExchange::KIND => |machine, op| {
            let (view, position) = machine.element(op, 2)?;
            compare_exchange(machine, op, &view, position)
        },
        memref::GenericAtomicRmw::KIND => |machine, op| {
            let (view, position) = machine.element(op, 0)?;
            let old = machine.initialized(op, &view, position, AccessKind::Atomic)?;
            machine.set(machine.m.result(op, 0), old);
            machine.enter(op, machine.m.region(op, 0), [old.into()])
        },
        memref::AtomicYield::KIND => |machine, end| {
            let op = machine.thread.frame().op;
            let (view, position) = machine.element(op, 0)?;
            let new = machine.get(machine.m.operand(end, 0)).scalar();
            machine.leave(end, &[]);
            machine.write(op, &view, position, AccessKind::Atomic, Some(new))
        },
        _ => return None,
    })
}

/// Where each lane of an element of type `ty` lies, from its start: rows are padded to a power of two.
pub(super) fn lane_offsets(m: &Module, ty: Type) -> Ints {
    if complex::part_type(m, ty).is_some() {
        return Ints::from_slice(&[0, 1]);
    }
    let row = m.shape(ty).and_then(|shape| shape.last().copied()).unwrap_or(1);
    let padded = (row as u64).next_power_of_two() as i64;
    (0..m.element_count(ty).unwrap_or(1)).map(|lane| lane / row * padded + lane % row).collect()
}

impl Machine<'_> {
    /// Runs `touch` on the bytes and the units of the scalar at `position`, if the thread may access it so.
    #[inline(always)]
    pub(super) fn access<T>(
        &self,
        op: Op,
        view: &View,
        position: i64,
        (access, written): (AccessKind, Option<Scalar>),
        touch: impl FnOnce(&mut Contents, Range<usize>, Range<usize>) -> T,
    ) -> Result<T> {
        let bytes = view.bytes_of(position).ok_or_else(|| self.outside_allocation(op, view, position))?;
        let (units, mut contents) = (view.allocation.units(&bytes), view.allocation.contents.borrow_mut());
        let contents = contents.as_mut().map_err(|&mut freed_by| self.use_after_free(op, view, freed_by))?;
        if self.thread.depth > view.allocation.depth {
            self.note_access(&Attempt { op, access, bytes: bytes.clone(), units: units.clone(), written }, contents)?;
        }
        Ok(touch(contents, bytes, units))
    }

    #[cold]
    fn outside_allocation(&self, op: Op, view: &View, position: i64) -> Diagnostic {
        self.fault(op, Fault::Access.describe(&[position, view.length(), 1]))
            .or_kind(spirula_ir::ErrorKind::OutOfBounds)
    }

    #[cold]
    fn use_after_free(&self, op: Op, view: &View, freed_by: Op) -> Diagnostic {
        let how = if view.allocation.owner == Owner::Stack { "its scope ended here" } else { "it was freed here" };
        let error = self.fault(op, "use after free").label(self.m.loc(freed_by), how);
        error.label(self.m.loc(view.allocation.origin), "the memory was allocated here")
    }

    /// The scalar at `position`; `None` if it is uninitialized.
    #[inline(always)]
    pub(super) fn read(&self, op: Op, view: &View, position: i64, access: AccessKind) -> Result<Option<Scalar>> {
        let scalar =
            self.access(op, view, position, (access, None), |contents, bytes, units| contents.read(bytes, units))?;
        Ok(scalar.map(|it| if it.poison.is_some() { it } else { Scalar::new(it.bits & view.element.mask) }))
    }

    #[inline(always)]
    pub(super) fn write(
        &self,
        op: Op,
        view: &View,
        position: i64,
        access: AccessKind,
        scalar: Option<Scalar>,
    ) -> Result<()> {
        let scalar = match scalar {
            Some(Scalar { poison: Some(poison), .. }) if self.is_shader && view.allocation.owner == Owner::Nobody => {
                self.note_finding((op, op, "undefined"), || self.poisoned(op, poison, "a buffer"))?;
                Some(Scalar::default())
            }
            other => other,
        };
        self.access(op, view, position, (access, scalar), |contents, bytes, units| contents.write(bytes, units, scalar))
    }

    #[inline(always)]
    fn initialized(&self, op: Op, view: &View, position: i64, access: AccessKind) -> Result<Scalar> {
        self.read(op, view, position, access)?.map_or_else(|| self.uninitialized(op, view, position), Ok)
    }

    /// Lists a read of uninitialized memory, and gives the zero that the program goes on with.
    #[cold]
    fn uninitialized(&self, op: Op, view: &View, position: i64) -> Result<Scalar> {
        let describe = || {
            let error = self.fault(op, format!("read of uninitialized memory, at position {position} of its buffer"));
            error.label(self.m.loc(view.allocation.origin), "the memory was allocated here")
        };
        self.note_finding((op, op, "uninitialized"), describe).map(|()| Scalar::default())
    }

    /// The scalar at `position`, which must be initialized.
    #[inline(always)]
    pub(super) fn load(&self, op: Op, view: &View, position: i64) -> Result<Scalar> {
        self.initialized(op, view, position, AccessKind::Read)
    }

    /// A lane of a vector. It is poison if it is uninitialized, as programs often load more lanes than they use.
    pub(super) fn load_lane(&mut self, op: Op, view: &View, position: i64) -> Result<Scalar> {
        Ok(self
            .read(op, view, position, AccessKind::Read)?
            .unwrap_or_else(|| self.poison(op, "this read of uninitialized memory")))
    }

    #[inline(always)]
    pub(super) fn store(&self, op: Op, view: &View, position: i64, scalar: Scalar) -> Result<()> {
        self.write(op, view, position, AccessKind::Write, Some(scalar))
    }
}

/// The step of `op`, whose result is the element at `address`.
pub(super) fn load_step(machine: &Machine, op: Op, address: Address) -> Step {
    let (m, result) = (machine.m, machine.m.result(op, 0));
    if m.is_scalar(m.ty(result)) && machine.is_shader {
        let result = machine.slot(result);
        return step(move |machine| {
            let (view, position) = address.locate(machine)?;
            let scalar = machine.read(op, view, position, AccessKind::Read)?;
            let scalar = scalar.unwrap_or_else(|| machine.poison(op, "this read of uninitialized memory"));
            machine.thread.set_scalar(result, scalar);
            Ok(())
        });
    } else if m.is_scalar(m.ty(result)) {
        let result = machine.slot(result);
        return step(move |machine| {
            let (view, position) = address.locate(machine)?;
            let scalar = machine.load(op, view, position)?;
            machine.thread.set_scalar(result, scalar);
            Ok(())
        });
    }
    let offsets = lane_offsets(m, m.ty(result));
    step(move |machine| {
        let (view, position) = address.locate(machine).map(|(view, position)| (view.clone(), position))?;
        let lanes = offsets.iter().map(|offset| machine.load_lane(op, &view, position + offset));
        let lanes = lanes.collect::<Result<Lanes>>()?;
        machine.finish_lanes(op, &lanes)
    })
}

/// The step of `op`, which makes `value` the element at `address`.
pub(super) fn store_step(machine: &Machine, op: Op, address: Address, value: Value) -> Step {
    let (offsets, value) = (lane_offsets(machine.m, machine.m.ty(value)), machine.slot(value));
    step(move |machine| {
        let (view, position) = address.locate(machine)?;
        for (offset, &lane) in offsets.iter().zip(machine.thread[value].lanes().iter().cycle()) {
            machine.store(op, view, position + offset, lane)?;
        }
        Ok(())
    })
}

/// The step of `op`, which combines `value` with the element at `address`, and gives the old one.
pub(super) fn update_step(
    machine: &Machine,
    op: Op,
    address: Address,
    value: Value,
    kind: AtomicRmwKind,
) -> Result<Step> {
    let number = machine.number(op, value)?;
    let evaluator = kind.operation().map(|it| Evaluator::new(it, number, number));
    Ok(step(move |machine| {
        let (view, position) = address.locate(machine).map(|(view, position)| (view.clone(), position))?;
        let given = machine.get(value).scalar();
        let (old, new) = match (machine.read(op, &view, position, AccessKind::Atomic)?, &evaluator) {
            (Some(old), Some(evaluator)) => (old, machine.evaluate(op, evaluator, &[old, given])?),
            (None, Some(_)) => (machine.uninitialized(op, &view, position)?, given),
            (old, None) => (old.unwrap_or_else(|| machine.poison(op, "this read of uninitialized memory")), given),
        };
        machine.write(op, &view, position, AccessKind::Atomic, Some(new))?;
        machine.finish(op, old)
    }))
}

/// The first two operands of `op` are the expected scalar and the new one.
pub(super) fn compare_exchange(machine: &mut Machine, op: Op, view: &View, position: i64) -> Result<()> {
    let m = machine.m;
    let old = machine.initialized(op, view, position, AccessKind::Atomic)?;
    if machine.defined(op, old, "a branch")? == machine.decision(op, m.operand(op, 0))? {
        machine.write(op, view, position, AccessKind::Atomic, Some(machine.get(m.operand(op, 1)).scalar()))?;
    }
    machine.finish(op, old)
}
