//! Tensors as values, and `linalg` on tensors and memrefs. Nothing here depends on bufferization, so it checks that.
//!
//! A tensor is a row-major [`View`] of memory that nothing writes while two values share it. An op that changes a
//! tensor works on a copy, unless it holds the last reference. An element that was never written reads as poison.

mod buffers;
mod creation;
mod packing;
mod parts;
mod pointwise;
mod reshapes;
mod sweeps;

use std::rc::Rc;

use spirula_dialects::rt::Fault;
use spirula_dialects::scf;
use spirula_ir::prelude::*;

pub(super) use self::buffers::pass_buffers_to_host;
pub(super) use self::parts::parallel_insert_slice;
pub(super) use self::sweeps::Sweep;
use super::accesses::lane_offsets;
use super::allocation::Owner;
use super::datum::{Datum, Lanes, Scalar};
use super::elementwise::select_whole;
use super::machine::Machine;
use super::steps::{Handler, Step, handled, step};
use super::views::{Element, View};

/// The step of an op of these dialects, or of one of `arith` or `math` on tensors.
pub(super) fn decode(machine: &mut Machine, op: Op) -> Option<Result<Step>> {
    let handlers = [
        buffers::handler,
        creation::handler,
        packing::handler,
        parts::handler,
        pointwise::handler,
        reshapes::handler,
        sweeps::handler,
    ];
    match handlers.iter().find_map(|handler| handler(machine.m.kind(op))) {
        Some(handler) => Some(Ok(handled(handler, op))),
        None => sweeps::decode(machine.m, op).map(Ok).or_else(|| pointwise::decode(machine, op)),
    }
}

impl Machine<'_> {
    /// The tensor or memref that is an operand.
    fn operand_view(&self, op: Op, position: usize) -> Result<Rc<View>> {
        self.view(op, self.m.operand(op, position))
    }

    /// A tensor of these sizes with the element type of `like`, none of whose elements is written yet.
    fn new_tensor(&mut self, op: Op, like: Value, sizes: Ints) -> Result<Rc<View>> {
        self.allocate_dense(op, Element::of(self.m, op, self.m.ty(like))?, sizes, Owner::Heap)
    }

    /// The elements of any view, in new row-major memory.
    pub(super) fn copied(&mut self, op: Op, source: &View) -> Result<Rc<View>> {
        let copy = self.allocate_dense(op, source.element, source.sizes.clone(), Owner::Heap)?;
        self.move_scalars(op, source, &copy).map(|()| copy)
    }

    /// What `op` may write for its destination: a memref itself, or memory that holds a tensor and nothing else.
    pub(super) fn destination(&mut self, op: Op, dest: Value) -> Result<Rc<View>> {
        let view = self.view(op, dest)?;
        if !self.m.is_tensor(self.m.ty(dest)) {
            return Ok(view);
        }
        if self.is_last_use(op, dest) {
            // In a loop, the op's results from the trip before may be this very tensor.
            self.m.results(op).chain([dest]).for_each(|value| self.set(value, Datum::default()));
        }
        let is_unshared = Rc::strong_count(&view) == 1 && Rc::strong_count(&view.allocation) == 1;
        if is_unshared { Ok(view) } else { self.copied(op, &view) }
    }

    /// Whether nothing reads `value` after `op` has fetched it, until it is defined again.
    fn is_last_use(&self, op: Op, value: Value) -> bool {
        let m = self.m;
        let Some(block) = m.defining_block(value).filter(|&block| Some(block) == m.parent_block(op)) else {
            return false;
        };
        // All trips of a parallel loop share one definition of its outputs.
        if m.defining_op(value).is_none() && m.parent_op(op).is_some_and(|owner| m.is::<scf::Forall>(owner)) {
            return false;
        }
        let earlier = m.first_op(block).map_or(0, |first| self.order[first])..self.order[op];
        m.users(value).filter(|&user| !earlier.contains(&self.order[user])).count() == 1
    }

    /// Gives `op` a tensor or memref as its result, if that has the rank and sizes that its type states.
    fn finish_shaped(&mut self, op: Op, view: Rc<View>) -> Result<()> {
        if let Some(stated) = self.m.shape(self.m.ty(self.m.result(op, 0))) {
            self.require_sizes(op, Fault::Size, &view.sizes, stated)?;
        }
        self.finish(op, Datum::MemRef(view))
    }

    /// Fails with `fault` unless `sizes` are the `needed` ones, where those are not [`DYNAMIC`].
    pub(super) fn require_sizes(&self, op: Op, fault: Fault, sizes: &[i64], needed: &[i64]) -> Result<()> {
        if sizes.len() != needed.len() {
            return Err(self.fault(op, Fault::Rank.describe(&[sizes.len() as i64, needed.len() as i64])));
        }
        match sizes.iter().zip(needed).position(|(&size, &needed)| needed != DYNAMIC && size != needed) {
            Some(dim) => Err(self.fault(op, fault.describe(&[sizes[dim], needed[dim], dim as i64]))),
            None => Ok(()),
        }
    }

    /// Sets `value` to the element whose first scalar is at `position`.
    fn read_element(&mut self, op: Op, view: &View, position: i64, value: Value) -> Result<()> {
        let ty = self.m.ty(value);
        if self.m.is_scalar(ty) {
            return self.load_lane(op, view, position).map(|scalar| self.thread.set_scalar(self.slot(value), scalar));
        }
        let lanes = lane_offsets(self.m, ty).into_iter().map(|offset| self.load_lane(op, view, position + offset));
        let lanes = lanes.collect::<Result<Lanes>>()?;
        self.set_lanes(value, &lanes);
        Ok(())
    }

    /// Makes `value` the element whose first scalar is at `position`.
    fn write_element(&self, op: Op, view: &View, position: i64, value: Value) -> Result<()> {
        match self.get(value) {
            &Datum::Scalar(scalar) if view.element.scalars == 1 => self.store(op, view, position, scalar),
            whole => {
                // Poison of any type is one scalar.
                let mut lanes = lane_offsets(self.m, self.m.ty(value)).into_iter().zip(whole.lanes().iter().cycle());
                lanes.try_for_each(|(offset, &lane)| self.store(op, view, position + offset, lane))
            }
        }
    }
}

impl View {
    /// The position of each element's first scalar, in row-major order.
    fn element_positions(&self) -> impl Iterator<Item = i64> {
        self.positions().step_by(self.element.scalars as usize)
    }

    /// The box of these sizes that starts at `first`.
    fn window(&self, first: &[i64], sizes: &[i64]) -> View {
        View {
            offset: self.position(first) / self.element.scalars,
            ..self.reshaped(sizes.into(), self.strides.clone())
        }
    }

    /// The one element at `index`, as a view of rank 0.
    fn at(&self, index: &[i64]) -> View {
        self.window(index, &[])
    }
}
