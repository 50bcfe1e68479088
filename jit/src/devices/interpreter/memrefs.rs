//! Allocating, freeing, filling and copying whole memrefs, on the host or for a device.

use std::rc::Rc;

use spirula_dialects::gpu::{self, AddressSpace};
use spirula_dialects::rt::{self, Fault};
use spirula_dialects::{memref, shapes};
use spirula_ir::prelude::*;

use super::accesses::lane_offsets;
use super::allocation::{Allocation, Owner};
use super::datum::{Datum, Scalar};
use super::machine::Machine;
use super::races::AccessKind;
use super::steps::Handler;
use super::views::{Element, View};
use crate::data::{row_major, span};

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        memref::Alloc::KIND | memref::Alloca::KIND | gpu::Alloc::KIND => allocate,
        memref::Dealloc::KIND | gpu::Dealloc::KIND => |machine, op| {
            let view = machine.view(op, *machine.m.operands(op).last().expect("the op has a memref"))?;
            machine.free(op, &view)
        },
        memref::Realloc::KIND => reallocate,
        memref::GetGlobal::KIND => get_global,
        memref::Copy::KIND => {
            |machine, op| copy(machine, op, memref::Copy(op).source(machine.m), memref::Copy(op).target(machine.m))
        }
        gpu::Memcpy::KIND => {
            |machine, op| copy(machine, op, gpu::Memcpy(op).src(machine.m), gpu::Memcpy(op).dst(machine.m))
        }
        gpu::Memset::KIND => fill,
        rt::CopyElements::KIND => copy_range,
        // Everything happens at once and in one memory, so these have nothing to do.
        memref::Prefetch::KIND
        | spirula_dialects::affine::Prefetch::KIND
        | rt::HostAccess::KIND
        | gpu::Wait::KIND
        | gpu::HostRegister::KIND
        | gpu::HostUnregister::KIND
        | gpu::SetDefaultDevice::KIND => |_, _| Ok(()),
        _ => return None,
    })
}

impl Machine<'_> {
    /// A new memref of type `ty`. `dynamics` are its dynamic sizes, and then the symbols of its layout.
    pub(super) fn allocate(&mut self, op: Op, ty: Type, dynamics: &[i64], owner: Owner) -> Result<Rc<View>> {
        let m = self.m;
        let (element, mut dynamics) = (Element::of(m, op, ty)?, dynamics.iter().copied());
        let mut filled = |numbers: &[i64]| -> Ints {
            numbers
                .iter()
                .map(|&number| if number == DYNAMIC { dynamics.next().unwrap_or(0) } else { number })
                .collect()
        };
        let sizes = filled(m.shape(ty).unwrap_or_default());
        let (offset, strides) = match m.as_memref(ty).and_then(|memref| memref.layout).map(|_| shapes::strides(m, ty)) {
            None => (0, row_major(&sizes)),
            Some(Some(layout)) => (filled(&[layout.offset])[0], filled(&layout.strides)),
            Some(None) => return Err(m.op_error(op, "cannot be interpreted with a layout that is not strided")),
        };
        self.allocate_strided(op, element, (offset, sizes, strides), owner)
    }

    /// A new memref in row-major order.
    pub(super) fn allocate_dense(&mut self, op: Op, element: Element, sizes: Ints, owner: Owner) -> Result<Rc<View>> {
        let strides = row_major(&sizes);
        self.allocate_strided(op, element, (0, sizes, strides), owner)
    }

    pub(super) fn allocate_strided(
        &mut self,
        op: Op,
        element: Element,
        layout: (i64, Ints, Ints),
        owner: Owner,
    ) -> Result<Rc<View>> {
        let (m, (offset, sizes, strides)) = (self.m, layout);
        let least_size = sizes.iter().copied().min().unwrap_or(0);
        let fits = least_size == 0 || sizes.iter().try_fold(1, |count: i64, &size| count.checked_mul(size)).is_some();
        let elements = span(offset, &sizes, &strides).map_or(0, |[_, last]| last.saturating_add(1));
        let bytes = usize::try_from(elements.saturating_mul(element.bytes() as i128)).ok();
        let bytes = bytes
            .filter(|_| least_size >= 0 && fits)
            .ok_or_else(|| self.fault(op, Fault::AllocationSize.describe(&[least_size])))?;

        let alignment = m.attr(op, key!("alignment")).and_then(|it| m.as_int(it)).map_or(1, |it| it.max(1) as usize);
        let allocation = Allocation::new(op, owner, [bytes, element.scalar_bytes, alignment], &self.budget);
        let allocation = allocation.ok_or_else(|| {
            self.fault(op, format!("cannot allocate {bytes} bytes")).or_kind(spirula_ir::ErrorKind::OutOfMemory)
        })?;
        let is_private = matches!(owner, Owner::Heap | Owner::Stack);
        let allocation = Rc::new(allocation.at_depth(if is_private { self.thread.depth } else { 0 }));
        if owner == Owner::Stack {
            self.thread.stack_allocations.push(allocation.clone());
        }
        Ok(Rc::new(View { allocation, base: 0, element, offset, sizes, strides }))
    }

    /// Gives new memory its first contents. They race with nothing, whichever thread or iteration asked for it first.
    pub(super) fn initialize(&mut self, op: Op, view: &View, scalars: impl Iterator<Item = Scalar>) -> Result<()> {
        let depth = std::mem::take(&mut self.thread.depth);
        let written = view.positions().zip(scalars).try_for_each(|(at, scalar)| self.store(op, view, at, scalar));
        self.thread.depth = depth;
        written
    }

    pub(super) fn free(&self, op: Op, view: &View) -> Result<()> {
        let Allocation { origin, owner, ref contents, .. } = *view.allocation;
        let freed_by = contents.borrow().as_ref().err().copied();
        let problem = match (owner, freed_by) {
            (Owner::Workgroup, _) => return Ok(()),
            (Owner::Heap, None) if view.base == 0 => {
                view.allocation.free(op);
                return Ok(());
            }
            (Owner::Heap, Some(first)) => {
                self.fault(op, "double free").label(self.m.loc(first), "it was freed here already")
            }
            _ => self.fault(op, "this frees memory that is not the start of an allocation on the heap"),
        };
        Err(problem.label(self.m.loc(origin), "the memory was allocated here"))
    }

    /// Copies scalars as they are, uninitialized ones too. The two may overlap.
    pub(super) fn move_scalars(&mut self, op: Op, source: &View, target: &View) -> Result<()> {
        let mut scalars =
            source.positions().map(|at| self.poll(op).and_then(|()| self.read(op, source, at, AccessKind::Read)));
        let overlaps = Rc::ptr_eq(&source.allocation, &target.allocation);
        let read_first: Vec<_> = scalars.by_ref().take(if overlaps { source.length() as usize } else { 0 }).collect();
        let mut moves = target.positions().zip(read_first.into_iter().chain(scalars));
        moves.try_for_each(|(at, scalar)| self.write(op, target, at, AccessKind::Write, scalar?))
    }
}

/// Whether `ty` is the memory of the workgroup that is running.
fn is_shared(machine: &Machine, ty: Type) -> bool {
    machine.grid.is_some() && AddressSpace::of(machine.m, ty) == AddressSpace::Workgroup
}

fn allocate(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let (ty, tokens) = (m.ty(m.result(op, 0)), m.cast::<gpu::Alloc>(op).map_or(0, |it| it.async_dependencies(m).len()));
    let dynamics = machine.indices(op, &m.operands(op)[tokens..])?;
    let view = match is_shared(machine, ty) {
        true => machine.workgroup_memory(op, None, ty, &dynamics)?,
        false => {
            machine.allocate(op, ty, &dynamics, if m.is::<memref::Alloca>(op) { Owner::Stack } else { Owner::Heap })?
        }
    };
    machine.finish(op, Datum::MemRef(view))
}

fn reallocate(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let (old, size) = (machine.view(op, m.operand(op, 0))?, machine.indices(op, &m.operands(op)[1..])?);
    let new = machine.allocate(op, m.ty(m.result(op, 0)), &size, Owner::Heap)?;
    let [source, target] =
        [&old, &new].map(|view| View { sizes: old.sizes.clone().min(new.sizes.clone()), ..View::clone(view) });
    machine.move_scalars(op, &source, &target)?;
    machine.free(op, &old)?;
    machine.finish(op, Datum::MemRef(new))
}

fn get_global(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, global) = (machine.m, machine.symbol(op, key!("name")));
    let (ty, initial) = (memref::Global(global).ty(m), memref::Global(global).initial_value(m));
    if let Some(known) = machine.globals.get(&global) {
        return machine.finish(op, known.clone());
    }
    let view = if is_shared(machine, ty) {
        machine.workgroup_memory(global, None, ty, &[])?
    } else {
        ensure!(
            m,
            global,
            initial.is_some() || m.visibility(global) != "public",
            "is external, and nothing defines it"
        );
        let view = machine.allocate(global, ty, &[], Owner::Nobody)?;
        if let Some(initial) = initial.filter(|&initial| initial != Attr::UNIT) {
            machine.initialize(op, &view, machine.elements(global, initial)?)?;
        }
        machine.globals.insert(global, Datum::MemRef(view.clone()));
        view
    };
    machine.finish(op, Datum::MemRef(view))
}

fn copy(machine: &mut Machine, op: Op, source: Value, target: Value) -> Result<()> {
    let (source, target) = (machine.view(op, source)?, machine.view(op, target)?);
    machine.require_sizes(op, Fault::CopySize, &source.sizes, &target.sizes)?;
    machine.move_scalars(op, &source, &target)
}

fn copy_range(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, copy) = (machine.m, rt::CopyElements(op));
    let range = |buffer, start| -> Result<View> {
        let sizes = Ints::from_elem(machine.index(op, copy.count(m))?.max(0), 1);
        Ok(View { offset: machine.index(op, start)?, sizes, ..View::clone(&*machine.view(op, buffer)?) })
    };
    let (source, target) = (range(copy.source(m), copy.source_start(m))?, range(copy.target(m), copy.target_start(m))?);
    machine.move_scalars(op, &source, &target)
}

fn fill(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, value) = (machine.m, gpu::Memset(op).value(machine.m));
    let (view, lanes) = (machine.view(op, gpu::Memset(op).dst(m))?, machine.get(value).clone());
    let offsets = lane_offsets(m, m.ty(value));
    for first in view.positions().step_by(view.element.scalars as usize) {
        offsets
            .iter()
            .zip(lanes.lanes())
            .try_for_each(|(offset, &lane)| machine.store(op, &view, first + offset, lane))?;
    }
    Ok(())
}
