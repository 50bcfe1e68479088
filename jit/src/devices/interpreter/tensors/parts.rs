//! The ops that read or replace elements and slices of a tensor.

use spirula_dialects::rt::Fault;
use spirula_dialects::shapes::{self, Slice};
use spirula_dialects::{tensor, vector};
use spirula_ir::prelude::*;

use super::{Handler, Machine, View};

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        tensor::Extract::KIND => |machine, op| {
            let (tensor, position) = machine.element(op, 0)?;
            machine.read_element(op, &tensor, position, machine.m.result(op, 0))
        },
        tensor::Insert::KIND => |machine, op| {
            let position = machine.element(op, 1)?.1;
            let tensor = machine.destination(op, machine.m.operand(op, 1))?;
            machine.write_element(op, &tensor, position, machine.m.operand(op, 0))?;
            machine.finish_shaped(op, tensor)
        },
        tensor::ExtractSlice::KIND => |machine, op| {
            let part = slice_of(machine, op, &*machine.operand_view(op, 0)?)?;
            let part = machine.copied(op, &part)?;
            machine.finish_shaped(op, part)
        },
        tensor::InsertSlice::KIND => |machine, op| {
            let whole = machine.destination(op, machine.m.operand(op, 1))?;
            insert_slice(machine, op, &whole)?;
            machine.finish_shaped(op, whole)
        },
        tensor::Gather::KIND => gather,
        tensor::Scatter::KIND => scatter,
        _ => return None,
    })
}

/// The slice that `op` names in `whole`, without the dimensions that it leaves out.
fn slice_of(machine: &Machine, op: Op, whole: &View) -> Result<View> {
    let slice = Slice::of(machine.m, op);
    let (first, sizes) = (machine.numbers(op, &slice.offsets)?, machine.numbers(op, &slice.sizes)?);
    let steps = machine.numbers(op, &slice.strides)?;
    for (dim, &bound) in whole.sizes.iter().enumerate() {
        if sizes[dim] < 0 {
            return Err(machine.fault(op, Fault::AllocationSize.describe(&[sizes[dim]])));
        }
        // An empty slice may start just past the end.
        let allowed = 0..bound + i64::from(sizes[dim] == 0);
        let last = first[dim].saturating_add((sizes[dim] - 1).max(0).saturating_mul(steps[dim]));
        if let Some(outside) = [first[dim], last].into_iter().find(|index| !allowed.contains(index)) {
            return Err(machine.fault(op, Fault::Slice.describe(&[outside, bound, dim as i64])));
        }
    }
    let strides: Ints = whole.strides.iter().zip(steps).map(|(stride, step)| stride.wrapping_mul(step)).collect();
    let dropped = tensor::dropped_dims(machine.m, op);
    Ok(whole.at(&first).reshaped(shapes::without(&sizes, &dropped), shapes::without(&strides, &dropped)))
}

fn insert_slice(machine: &mut Machine, op: Op, whole: &View) -> Result<()> {
    let (part, place) = (machine.operand_view(op, 0)?, slice_of(machine, op, whole)?);
    machine.require_sizes(op, Fault::Shape, &part.sizes, &place.sizes)?;
    machine.move_scalars(op, &part, &place)
}

/// Runs an op in `scf.forall.in_parallel`, which writes a result of the loop.
pub(crate) fn parallel_insert_slice(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    ensure!(m, op, m.is::<tensor::ParallelInsertSlice>(op), "cannot be interpreted");
    let Definition::Argument(body, position) = m.definition(m.operand(op, 1)) else {
        unreachable!("the destination is a shared output")
    };
    let forall = m.block_op(body).expect("the body has its loop");
    let counters = m.arguments(body).len() - m.results(forall).len();
    let whole = machine.view(op, m.result(forall, position - counters))?;
    insert_slice(machine, op, &whole)
}

/// The sizes of the slices that a gather or scatter moves, and the place of each in `whole`.
fn indexed_slices(machine: &mut Machine, op: Op, whole: &View, indices: Value) -> Result<(Ints, Vec<View>)> {
    let dims = machine.m.slot_value::<DenseI64ArrayAttr>(op, 0).unwrap_or_default();
    let mut sizes = whole.sizes.clone();
    dims.iter().for_each(|&dim| sizes[dim as usize] = 1);
    let coordinates = machine.signed_elements(op, indices)?;
    let place = |row: &[i64]| {
        let mut first = Ints::from_elem(0, sizes.len());
        for (&dim, &index) in dims.iter().zip(row) {
            let bound = whole.sizes[dim as usize];
            if !(0..bound).contains(&index) {
                return Err(machine.fault(op, Fault::Index.describe(&[index, bound, dim])));
            }
            first[dim as usize] = index;
        }
        Ok(whole.window(&first, &sizes))
    };
    let places = coordinates.chunks(dims.len()).map(place).collect::<Result<_>>()?;
    let mut all_sizes = machine.view(op, indices)?.sizes.clone();
    all_sizes.pop();
    let slices = if machine.m.is::<tensor::Gather>(op) { machine.m.result(op, 0) } else { machine.m.operand(op, 0) };
    let keeps_dims = shapes::shape_of(machine.m, slices).len() == all_sizes.len() + sizes.len();
    all_sizes.extend((0..).zip(&sizes).filter(|(dim, _)| keeps_dims || !dims.contains(dim)).map(|(_, &size)| size));
    Ok((all_sizes, places))
}

/// The slices of `slices`, one for each index of its first `batch_rank` dimensions.
fn rows(slices: &View, batch_rank: usize) -> impl Iterator<Item = View> {
    let (batch, sizes) = slices.sizes.split_at(batch_rank);
    vector::positions(batch).map(move |row| slices.at(&row).reshaped(sizes.into(), slices.strides[batch_rank..].into()))
}

fn gather(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, source, indices) = (machine.m, machine.operand_view(op, 0)?, machine.m.operand(op, 1));
    let (sizes, places) = indexed_slices(machine, op, &source, indices)?;
    let slices = machine.new_tensor(op, m.result(op, 0), sizes)?;
    for (place, row) in places.iter().zip(rows(&slices, shapes::shape_of(m, indices).len() - 1)) {
        machine.move_scalars(op, place, &row)?;
    }
    machine.finish_shaped(op, slices)
}

fn scatter(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, slices, indices) = (machine.m, machine.operand_view(op, 0)?, machine.m.operand(op, 2));
    let whole = machine.destination(op, m.operand(op, 1))?;
    let (sizes, places) = indexed_slices(machine, op, &whole, indices)?;
    machine.require_sizes(op, Fault::Shape, &slices.sizes, &sizes)?;
    for (place, row) in places.iter().zip(rows(&slices, shapes::shape_of(m, indices).len() - 1)) {
        machine.move_scalars(op, &row, place)?;
    }
    machine.finish_shaped(op, whole)
}
